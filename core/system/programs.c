/* SPDX-License-Identifier: MIT */
/* Which file on this machine a program's or a library's name stands for. */
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "system/local.h"
#include "system/mapped.h"

#define USUAL_COMMANDS "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define USUAL_LIBRARIES "/usr/local/lib:/lib64:/usr/lib64:/lib:/usr/lib"

/* The linker's name for our own ELF header. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

struct path_lookup {
	struct arena arena;
	const char *root;
	const char *name;
};

static void add_folders(struct arena *arena, string_list *folders, const char *list)
{
	char *rest = arena_string(arena, list);

	for (const char *folder; (folder = strsep(&rest, ":\n"));)
		if (folder[0] == '/')
			LIST_ADD(arena, folders, folder);
}

static const char *existing(struct path_lookup *search, const char *folder, const char *file)
{
	struct arena *arena = &search->arena;
	const char *path =
		path_reach(arena, search->root, arena_format(arena, "%s/%s", folder, file));

	return file_is_regular(path) ? path : NULL;
}

static const char *find_command(struct path_lookup *search)
{
	string_list folders = { 0 };

	add_folders(&search->arena, &folders, getenv("PATH"));
	add_folders(&search->arena, &folders, USUAL_COMMANDS);
	LIST_EACH (folder, &folders) {
		const char *path = existing(search, *folder, search->name);

		if (path)
			return path;
	}
	return NULL;
}

static string_list library_folders(struct path_lookup *search)
{
	struct arena *arena = &search->arena;
	string_list folders = { 0 };
	string_list files = { 0 };
	string_list multiarch = { 0 };

	add_folders(arena, &folders, getenv("LD_LIBRARY_PATH"));
	LIST_ADD(arena, &files, arena_format(arena, "%s/etc/ld.so.conf", search->root));
	path_expand(arena, arena_format(arena, "%s/etc/ld.so.conf.d/*.conf", search->root), &files);
	LIST_EACH (file, &files)
		add_folders(arena, &folders, file_read(arena, *file, NULL));
	path_expand(arena, arena_format(arena, "%s/lib/*-linux-*", search->root), &multiarch);
	path_expand(arena, arena_format(arena, "%s/usr/lib/*-linux-*", search->root), &multiarch);
	LIST_EACH (folder, &multiarch)
		LIST_ADD(arena, &folders, *folder + strlen(search->root));
	add_folders(arena, &folders, USUAL_LIBRARIES);
	return folders;
}

static int newest_first(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)b, *(const char *const *)a);
}

/* libc.so may be a linker script, and a folder may hold another architecture's libraries. */
static bool is_library(struct arena *arena, const char *path, bool *native)
{
	struct elf_outline file = elf_outline_of(arena, path);

	*native = file.machine == own_header.e_machine && file.word_size == sizeof(void *);
	return file.word_size != 0;
}

static const char *find_library(struct path_lookup *search, const char *name)
{
	struct arena *arena = &search->arena;
	string_list folders = library_folders(search);
	const char *foreign = NULL;

	LIST_EACH (folder, &folders) {
		const char *start = arena_format(arena, "%s%s/%s", search->root, *folder, name);
		string_list files = { 0 };
		bool native;

		path_expand(arena,
		            arena_format(arena, "%s%s", start, strstr(name, ".so") ? "" : ".so"),
		            &files);
		path_expand(
			arena,
			arena_format(arena, "%s%s.[0-9]*", start, strstr(name, ".so") ? "" : ".so"),
			&files);
		LIST_SORT(&files, newest_first);
		LIST_EACH (file, &files) {
			const char *path = existing(search, *folder, path_last_component(*file));

			if (!is_library(arena, path, &native))
				continue;
			if (native)
				return path;
			foreign = foreign ? foreign : path;
		}
	}
	return foreign;
}

static const char *find_path(struct path_lookup *search, int pid)
{
	struct arena *arena = &search->arena;
	const char *name = search->name;
	char folder[PATH_MAX] = "";

	/*
	 * These links lead into other namespaces and to deleted files: only the kernel can follow.
	 */
	if (!pid && text_starts_with(name, "/proc/") && file_is_regular(name)) {
		const char *path = path_resolve(arena, "", name);

		return file_is_same(name, path) ? path : name;
	}
	if (pid && name[0] != '/' &&
	    readlink(arena_format(arena, "/proc/%d/cwd", pid), folder, sizeof(folder) - 1) > 0)
		name = arena_format(arena, "%s/%s", folder, name);
	return path_reach(arena, search->root, name);
}

static const char *find(struct path_lookup *search, int pid, struct tapline_error *error)
{
	const char *name = search->name;

	if (pid && access(search->root, X_OK) != 0) {
		tapline_error_set(error, errno, "cannot see the files of process %d: %s", pid,
		                  errno == ENOENT ? "there is no such process" : strerror(errno));
		return NULL;
	}
	const char *path = find_path(search, pid);

	if (strchr(name, '/')) {
		if (!path)
			tapline_error_set(error, errno, "cannot open %s: %s", name,
			                  strerror(errno));
		return path;
	}
	if (file_is_regular(path) ||
	    (!text_matches_any("lib*.so*", name) && (path = find_command(search))) ||
	    (path = find_library(search, name)) ||
	    (path = find_library(search, arena_format(&search->arena, "lib%s", name))))
		return path;
	tapline_error_set(error, ENOENT, "there is no file, command or library named %s", name);
	tapline_error_hint(error, "give its path");
	return NULL;
}

static bool is_library_name(const char *name)
{
	return text_matches_any("*.so|*.so.*", name);
}

static mapped_list files_in_scope(struct path_lookup *search, const struct program_query *query,
                                  const char *found)
{
	struct arena *arena = &search->arena;
	struct path_lookup command = { .root = "", .name = query->command };
	mapped_list files = { 0 };

	for (size_t i = 0; i < query->pid_count; i++)
		mapped_by_process(arena, query->pids[i], &files);
	/* A file that was named by its path may be one that the command comes to later. */
	if (!query->command || query->namespace_pid || strchr(search->name, '/'))
		return files;

	const char *program = path_resolve(
		arena, "",
		strchr(command.name, '/') ? command.name : (find_command(&command) ?: ""));

	arena_release(&command.arena);
	if (program && !found)
		LIST_ADD(arena, &files, { path_last_component(program), program });
	if (program && (!found || is_library_name(found)))
		mapped_by_loader(arena, program, &files);
	return files;
}

static bool answers_to(struct path_lookup *search, const char *found, const char *file)
{
	const char *name = path_last_component(search->name);
	const char *suffix = strstr(name, ".so");
	int stem = (int)(suffix ? (size_t)(suffix - name) : strlen(name));

	if (text_equal(file, name) || (found && text_equal(file, path_last_component(found))))
		return true;
	if (!is_library_name(found ?: file) || (!suffix && strchr(search->name, '/')))
		return false;
	/* Such as libz.so.1.3 or libc-2.31.so, for libz, z or libc.so.6. */
	return text_matches_any(arena_format(&search->arena,
	                                     "%s.*|%.*s-[0-9]*.so|%s.so*|lib%s.so*|lib%s-[0-9]*.so",
	                                     suffix ? name : "", stem, name, name, name, name),
	                        file);
}

/* The probes for one then fit the other, and the backend arms both. */
static bool is_same_build(struct arena *arena, const char *path, const char *other)
{
	struct elf_outline first = elf_outline_of(arena, path),
			   second = elf_outline_of(arena, other);

	return build_id_equal(first.build_id, second.build_id) && first.layout == second.layout;
}

/* The file that is run in place of the one found, which may be NULL; or one with no path. */
static struct mapped_file find_stand_in(struct path_lookup *search,
                                        const struct program_query *query, const char *found)
{
	mapped_list files = files_in_scope(search, query, found);
	struct mapped_file best = { 0 };

	LIST_EACH (file, &files) {
		if (file_is_same(file->path, found))
			return (struct mapped_file){ 0 };
		if (!best.path && answers_to(search, found, file->name))
			best = *file;
	}
	if (best.path && found && text_equal(best.name, path_last_component(found)) &&
	    is_same_build(&search->arena, found, best.path))
		return (struct mapped_file){ 0 };
	return best;
}

int local_find_program(const struct system *system, struct arena *arena,
                       const struct program_query *query, struct program_file *file,
                       struct tapline_error *error)
{
	int pid = query->namespace_pid;
	struct path_lookup search = { .name = query->name };

	(void)system;
	search.root = pid ? arena_format(&search.arena, "/proc/%d/root", pid) : query->root ?: "";
	const char *path = find(&search, pid, error);
	struct mapped_file stand_in = find_stand_in(&search, query, path);

	file->path = arena_string(arena, stand_in.path ?: path);
	file->stand_in = arena_string(arena, stand_in.name);
	struct elf_outline outline = elf_outline_of(arena, file->path);
	struct stat status;

	file->build_id = outline.build_id;
	file->layout = outline.layout;
	file->inode = file->path && stat(file->path, &status) == 0 ? status.st_ino : 0;
	arena_release(&search.arena);
	return file->path ? 0 : -1;
}
