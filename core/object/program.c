/* SPDX-License-Identifier: MIT */
/* Opening programs and libraries. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "object/remote-program.h"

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

	if (program && !target->system->is_remote)
		program->root = root_of(&program->arena, image->path);
	if (program && !*program->root)
		program->root = sysroot_path(target->options.sysroot);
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

/* It keeps the path that it has there, since that is what a backend opens. */
static struct object *open_remote(struct target *target, const struct program_file *file,
                                  const char *copy, struct tapline_error *error)
{
	LIST_EACH (known, &target->objects)
		if (text_equal((*known)->description.path, file->path) &&
		    (!file->build_id.length ||
		     build_id_equal(object_build_id(*known), file->build_id)))
			return *known;
	struct object *program =
		adopt_image(target, remote_program_open(target, file, copy, error), error);

	if (!program)
		return NULL;
	program->description.path = file->path;
	program->description.name = path_last_component(file->path);
	if (copy)
		LIST_ADD(&program->arena, &program->debug_candidates, copy);
	return program;
}

static int find_here(struct target *target, struct program_query query, struct program_file *file,
                     struct tapline_error *error)
{
	const struct system *system = target->system;
	struct program_query copied = { query.name, .root = sysroot_path(target->options.sysroot) };

	/* If nothing is to be armed, a sysroot stands for the machine that is meant. */
	if (target->options.offline && *copied.root &&
	    (*query.name == '/' || !file_is_regular(query.name)) &&
	    system->find_program(system, &target->arena, &copied, file, error) == 0)
		return 0;
	return system->find_program(system, &target->arena, &query, file, error);
}

struct object *target_program(struct target *target, const char *name, struct tapline_error *error)
{
	const struct target_options *options = &target->options;
	struct program_query query = { name, options->command, options->pids,
		                       (uint32_t)options->pid_count,
		                       .namespace_pid = options->namespace_pid };
	bool is_remote = target->system->is_remote;
	struct program_file file = { 0 };
	const char *copy = NULL;

	if ((is_remote ? remote_program_find(target, query, &file, &copy, error)
	               : find_here(target, query, &file, error)) < 0)
		return NULL;
	size_t known = target->objects.count;
	struct object *program = is_remote ? open_remote(target, &file, copy, error)
	                                   : open_path(target, file.path, error);

	if (program && file.stand_in)
		program->description.name = file.stand_in;
	if (program && file.stand_in && target->objects.count > known && strchr(name, '/'))
		report_warning(options->reporter,
		               "probing %s, which the traced process runs in place of %s",
		               file.path, name);
	else if (program && !strchr(name, '/'))
		report_detail(options->reporter, "%s is %s", name, file.path);
	return program;
}

struct object *target_copied_program(struct target *target, const char *path, struct build_id id)
{
	struct program_file file = { path, .build_id = id };
	const char *copy = remote_program_copy(target, &file);
	struct tapline_error ignored;

	return copy ? open_path(target, copy, &ignored) : NULL;
}

struct object *target_remote_program(struct target *target, const char *path, struct build_id id,
                                     uint64_t inode)
{
	const struct system *system = target->system;
	struct program_query query = { .name = path };
	struct program_file file = { 0 };
	struct tapline_error ignored;

	if (system->find_program(system, &target->arena, &query, &file, &ignored) < 0 ||
	    (id.length ? !build_id_equal(id, file.build_id) : inode != file.inode))
		return NULL;
	return open_remote(target, &file, remote_program_copy(target, &file), &ignored);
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
