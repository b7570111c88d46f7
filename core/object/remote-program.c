/* SPDX-License-Identifier: MIT */
/*
 * The agent tells a program's path, build-id and layout. A file here with that build-id gives the
 * debuginfo, and the code too unless a tool such as patchelf has moved it, as a probe is placed by
 * its offset in the file. With no such file the program is fetched, which gives its symbols at
 * least.
 */
#include "object/remote-program.h"

#include <errno.h>

static bool is_build(struct arena *arena, const char *path, struct build_id id)
{
	return id.length && build_id_equal(elf_outline_of(arena, path).build_id, id);
}

static const char *in_sysroot(struct target *target, const char *path)
{
	const char *root = sysroot_path(target->options.sysroot);

	return *root && *path == '/' ? path_reach(&target->arena, root, path) : NULL;
}

const char *remote_program_copy(struct target *target, const struct program_file *file)
{
	struct arena *arena = &target->arena;
	const char *mirrored = in_sysroot(target, file->path);
	string_list others = { 0 };

	if (is_build(arena, mirrored, file->build_id))
		return mirrored;
	if (*file->path == '/' && is_build(arena, file->path, file->build_id))
		return file->path;
	sysroot_find_build(target->options.sysroot, file->build_id, arena, &others);
	LIST_EACH (other, &others)
		if (elf_outline_of(arena, *other).layout == file->layout)
			return *other;
	return others.count ? others.items[0] : NULL;
}

static int refuse(struct target *target, const char *here, const struct program_file *there,
                  struct tapline_error *error)
{
	struct arena *arena = &target->arena;

	tapline_error_set(error, ESTALE, "%s does not match %s on %s: its build-id is %s, not %s",
	                  here, there->path, target->machine.host_name,
	                  build_id_text(arena, elf_outline_of(arena, here).build_id),
	                  build_id_text(arena, there->build_id));
	return tapline_fail_hint(error, "give the build that runs there, or copy this one over");
}

static int ask(struct target *target, struct program_query query, const char *name,
               struct program_file *file, struct tapline_error *error)
{
	query.name = name;
	return target->system->find_program(target->system, &target->arena, &query, file, error);
}

/* What the other machine may call a file of ours: by its name, or as what is to be traced. */
static string_list names_there(struct target *target, struct program_query query, size_t *by_name)
{
	struct arena *arena = &target->arena;
	const char *root = sysroot_path(target->options.sysroot);
	const char *whole = path_resolve(arena, "", query.name) ?: "";
	string_list names = { 0 };

	if (*root && text_starts_with(whole, root) && whole[strlen(root)] == '/')
		LIST_ADD(arena, &names, whole + strlen(root));
	LIST_ADD(arena, &names, query.name);
	if (text_equal(path_last_component(query.command ?: ""), path_last_component(query.name)))
		LIST_ADD(arena, &names, query.command);
	LIST_ADD(arena, &names, path_last_component(query.name));
	*by_name = names.count;
	if (query.command)
		LIST_ADD(arena, &names, query.command);
	for (uint32_t i = 0; i < query.pid_count; i++)
		LIST_ADD(arena, &names, arena_format(arena, "/proc/%d/exe", query.pids[i]));
	return names;
}

static int find_counterpart(struct target *target, struct program_query query, struct build_id id,
                            struct program_file *file, struct tapline_error *error)
{
	struct program_file namesake = { 0 };
	size_t by_name;
	string_list names = names_there(target, query, &by_name);

	for (size_t i = 0; i < names.count; i++) {
		if (ask(target, query, names.items[i], file, error) < 0)
			continue;
		if (build_id_equal(file->build_id, id))
			return 0;
		if (!namesake.path && i < by_name)
			namesake = *file;
	}
	*file = namesake;
	if (namesake.path)
		return id.length || namesake.build_id.length
		               ? refuse(target, query.name, file, error)
		               : 0;
	tapline_error_set(error, ESTALE,
	                  "%s has no program called %s, and runs none with its build-id",
	                  target->machine.host_name, path_last_component(query.name));
	return tapline_fail_hint(error,
	                         "give -x its path there, and --sysroot the folder with the copy");
}

int remote_program_find(struct target *target, struct program_query query,
                        struct program_file *file, const char **copy, struct tapline_error *error)
{
	const char *name = query.name;
	struct elf_outline here = elf_outline_of(&target->arena, name);
	bool is_there = *name == '/' && ask(target, query, name, file, error) == 0;

	/* An absolute path that both machines have, such as /bin/ls, means the other's. */
	if (here.word_size && !is_there && !text_starts_with(name, "/proc/")) {
		*copy = here.build_id.length ? path_resolve(&target->arena, "", name) : NULL;
		return find_counterpart(target, query, here.build_id, file, error);
	}
	if (!is_there && ask(target, query, name, file, error) < 0)
		return error_prefix(error, target->machine.host_name);
	*copy = remote_program_copy(target, file);
	if (*copy || !file->build_id.length)
		return 0;
	const char *stale = in_sysroot(target, file->path);

	if (!elf_outline_of(&target->arena, stale).word_size)
		stale = sysroot_find_name(target->options.sysroot, path_last_component(file->path));
	return stale ? refuse(target, stale, file, error) : 0;
}

struct image *remote_program_open(struct target *target, const struct program_file *file,
                                  const char *copy, struct tapline_error *error)
{
	const struct system *system = target->system;

	if (copy && elf_outline_of(&target->arena, copy).layout == file->layout)
		return image_open(copy, error);
	report_detail(target->options.reporter, "fetching %s from %s", file->path,
	              target->machine.host_name);
	struct image *image =
		image_of_descriptor(system->open_file(system, file->path), file->path, error);

	if (!image || !file->build_id.length || build_id_equal(image->build_id, file->build_id))
		return image;
	tapline_error_set(error, ESTALE, "%s has just been replaced", file->path);
	image_close(image);
	return NULL;
}
