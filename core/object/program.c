/* SPDX-License-Identifier: MIT */
/* Opening programs and libraries. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "object/private.h"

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

struct object *target_program(struct target *target, const char *name, struct tapline_error *error)
{
	const struct target_options *options = &target->options;
	struct program_query query = { name, options->command, options->pids,
		                       (uint32_t)options->pid_count, options->namespace_pid };
	struct program_file file = { 0 };

	if (target->system->find_program(target->system, &target->arena, &query, &file, error) < 0)
		return NULL;
	size_t known = target->objects.count;
	struct object *program = open_path(target, file.path, error);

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
