/* SPDX-License-Identifier: MIT */
#include <stdlib.h>

#include "object/private.h"

struct target *target_create(const struct target_options *options)
{
	struct target *target = heap_alloc(1, sizeof(*target));

	target->options = *options;
	target->system = options->system ? options->system : &local_system;
	target->machine = target->system->describe(target->system, &target->arena);
	return target;
}

void target_destroy(struct target *target)
{
	if (!target)
		return;
	LIST_EACH (object, &target->objects)
		object_destroy(*object);
	debuginfod_release(target->debuginfod);
	arena_release(&target->arena);
	free(target);
}

const struct target_options *target_options(const struct target *target)
{
	return &target->options;
}

const struct system *target_system(const struct target *target)
{
	return target->system;
}

char *target_read_kernel_file(const struct target *target, struct arena *arena, const char *path,
                              size_t *length)
{
	return target->system->read_kernel_file(target->system, arena, path, length);
}

struct object *target_adopt(struct target *target, struct object *object)
{
	if (object)
		LIST_ADD(&target->arena, &target->objects, object);
	return object;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

struct object *target_object_of_file(struct target *target, enum tapline_object_kind kind,
                                     const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return NULL;
	LIST_EACH (object, &target->objects)
		if ((*object)->description.kind == kind && (*object)->code &&
		    is_same_file(&(*object)->code->status, &status))
			return *object;
	return NULL;
}

static bool has_build_id(const struct object *object, struct build_id id)
{
	return object && build_id_equal(object_build_id(object), id);
}

struct object *target_by_build_id(struct target *target, enum tapline_object_kind kind,
                                  const unsigned char *id, size_t length, const char *name)
{
	struct build_id wanted = { id, length };
	struct tapline_error ignored;
	struct object *object = NULL;

	if (length == 0)
		return NULL;
	LIST_EACH (open, &target->objects)
		if ((*open)->description.kind == kind && has_build_id(*open, wanted))
			return *open;
	if (kind == TAPLINE_OBJECT_KERNEL)
		object = target_kernel(target, &ignored);
	else if (kind == TAPLINE_OBJECT_MODULE && name)
		object = target_module(target, name, &ignored);
	if (has_build_id(object, wanted))
		return object;
	name = name ? name : "";
	struct image *image = target_find_debug_image(target, wanted, name);

	if (!image)
		return NULL;
	return target_adopt(
		target, object_create(target, kind, path_last_component(name), image, &ignored));
}
