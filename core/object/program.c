/* SPDX-License-Identifier: MIT */
/* Finding and opening programs and libraries. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "object/mapped.h"
#include "object/private.h"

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
static bool is_library(const char *path, bool *native)
{
	struct tapline_error ignored;
	struct image *image = path ? image_open(path, &ignored) : NULL;

	if (!image)
		return false;
	*native = image->header.e_machine == own_header.e_machine &&
	          image_word_size(image) == sizeof(void *);
	image_close(image);
	return true;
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

			if (!is_library(path, &native))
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

/* The "/proc/PID/root" that a path starts with, or "". */
static const char *root_of(struct arena *arena, const char *path)
{
	if (!text_starts_with(path, "/proc/"))
		return "";
	const char *rest = path + strlen("/proc/");

	rest += strspn(rest, "0123456789");
	if (!text_starts_with(rest, "/root/"))
		return "";
	return arena_substring(arena, path, (size_t)(rest - path) + strlen("/root"));
}

static struct object *adopt_image(struct target *target, struct image *image,
                                  struct tapline_error *error)
{
	if (!image)
		return NULL;
	if (image->header.e_type != ET_EXEC && image->header.e_type != ET_DYN) {
		tapline_error_set(error, ENOEXEC, "%s is not a program or a shared library",
		                  image->path);
		if (image_section_named(image, ".modinfo"))
			tapline_error_hint(error, "name a kernel module with -m");
		image_close(image);
		return NULL;
	}
	struct object *program = object_create(target, TAPLINE_OBJECT_PROGRAM,
	                                       path_last_component(image->path), image, error);

	if (program)
		program->root = root_of(&program->arena, image->path);
	return target_adopt(target, program);
}

static struct object *open_path(struct target *target, const char *path,
                                struct tapline_error *error)
{
	struct object *program = target_object_of_file(target, TAPLINE_OBJECT_PROGRAM, path);

	if (program)
		return program;
	return adopt_image(target, image_open(path, error), error);
}

static bool is_library_name(const char *name)
{
	return text_matches_any("*.so|*.so.*", name);
}

static mapped_list files_in_scope(struct path_lookup *search, const struct target_options *options,
                                  const char *found)
{
	struct arena *arena = &search->arena;
	struct path_lookup command = { .root = "", .name = options->command };
	mapped_list files = { 0 };

	for (size_t i = 0; i < options->pid_count; i++)
		mapped_by_process(arena, options->pids[i], &files);
	/* A file that was named by its path may be one that the command comes to later. */
	if (!options->command || options->namespace_pid || strchr(search->name, '/'))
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
static bool is_same_build(const char *path, const char *other)
{
	struct tapline_error ignored;
	struct image *first = image_open(path, &ignored), *second = image_open(other, &ignored);
	bool is_same = first && second && build_id_equal(first->build_id, second->build_id) &&
	               first->segments.count == second->segments.count;

	for (size_t i = 0; is_same && i < first->segments.count; i++)
		is_same = first->segments.items[i].p_offset == second->segments.items[i].p_offset;
	image_close(first);
	image_close(second);
	return is_same;
}

/* The file that is run in place of the one found, which may be NULL; or one with no path. */
static struct mapped_file find_stand_in(struct path_lookup *search,
                                        const struct target_options *options, const char *found)
{
	mapped_list files = files_in_scope(search, options, found);
	struct mapped_file best = { 0 };

	LIST_EACH (file, &files) {
		if (file_is_same(file->path, found))
			return (struct mapped_file){ 0 };
		if (!best.path && answers_to(search, found, file->name))
			best = *file;
	}
	if (best.path && found && text_equal(best.name, path_last_component(found)) &&
	    is_same_build(found, best.path))
		return (struct mapped_file){ 0 };
	return best;
}

struct object *target_program(struct target *target, const char *name, struct tapline_error *error)
{
	int pid = target->options.namespace_pid;
	struct path_lookup search = { .name = name };

	search.root = pid ? arena_format(&search.arena, "/proc/%d/root", pid) : "";
	const char *path = find(&search, pid, error);
	struct mapped_file stand_in = find_stand_in(&search, &target->options, path);
	const char *chosen = stand_in.path ?: path;
	bool is_new = chosen && !target_object_of_file(target, TAPLINE_OBJECT_PROGRAM, chosen);
	struct object *program = chosen ? open_path(target, chosen, error) : NULL;

	if (program && stand_in.path)
		program->description.name = arena_string(&program->arena, stand_in.name);
	if (program && stand_in.path && is_new && strchr(name, '/'))
		report_warning(target->options.reporter,
		               "probing %s, which the traced process runs in place of %s", chosen,
		               name);
	else if (program && !strchr(name, '/'))
		report_detail(target->options.reporter, "%s is %s", name, chosen);
	arena_release(&search.arena);
	return program;
}

struct object *target_open_descriptor(struct target *target, int fd, const char *shown_path,
                                      struct tapline_error *error)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	struct object *program = target_object_of_file(target, TAPLINE_OBJECT_PROGRAM, path);

	if (program)
		return program;
	return adopt_image(target,
	                   image_of_descriptor(fcntl(fd, F_DUPFD_CLOEXEC, 0), shown_path, error),
	                   error);
}
