/* SPDX-License-Identifier: MIT */
/* Naming the Debian package that holds missing debuginfo. */
#include "object/private.h"

#define PACKAGE_LISTS "/var/lib/dpkg/info/*.list"

static bool is_packaged(const char *path)
{
	static const char *const folders[] = { "/usr/", "/lib", "/bin/", "/sbin/", "/opt/" };

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (text_starts_with(path, folders[i]))
			return !text_starts_with(path, "/usr/local/");
	return false;
}

/* Lists are named PACKAGE.list or PACKAGE:ARCH.list, and may give /usr/lib as /lib. */
static const char *package_of(struct arena *arena, const char *path)
{
	const char *line = arena_format(arena, "\n%s\n", path);
	const char *short_line =
		text_starts_with(path, "/usr/") ? arena_format(arena, "\n%s\n", path + 4) : line;
	struct arena scratch = { 0 };
	string_list lists = { 0 };
	const char *package = NULL;

	path_expand(arena, PACKAGE_LISTS, &lists);
	for (size_t i = 0; !package && i < lists.count; i++) {
		const char *files = file_read(&scratch, lists.items[i], NULL);
		const char *name = path_last_component(lists.items[i]);

		if (files && (strstr(files, line) || strstr(files, short_line)))
			package = arena_substring(
				arena, name,
				LESSER(strcspn(name, ":"), strlen(name) - strlen(".list")));
		arena_reset(&scratch);
	}
	arena_release(&scratch);
	return package;
}

static const char *hint_for_program(struct arena *arena, const char *path)
{
	const char *package = is_packaged(path) ? package_of(arena, path) : NULL;

	if (!package)
		return "build it with -g, or add the folder with its debuginfo to the "
		       "configuration";
	if (strcmp(package, "libc6") == 0)
		return "install the package libc6-dbg";
	return arena_format(arena,
	                    "install the package %s-dbgsym from the debian-debug archive, or set "
	                    "DEBUGINFOD_URLS",
	                    package);
}

static const char *make_hint(struct object *object)
{
	const struct tapline_object *description = &object->description;
	const char *release = object->target->system.release;
	struct arena *arena = &object->arena;

	if (description->kind == TAPLINE_OBJECT_PROGRAM)
		return hint_for_program(arena, description->path);
	if (description->kind == TAPLINE_OBJECT_KERNEL && object->is_running)
		return arena_format(arena,
		                    "install the package linux-image-%s-dbg, or give -k VMLINUX",
		                    release);
	if (description->kind == TAPLINE_OBJECT_KERNEL)
		return "give -k the vmlinux of the kernel's -dbg package, or build with "
		       "CONFIG_DEBUG_INFO";
	if (description->path && !strstr(description->path, release))
		return "give -m a copy of the module that has not been stripped";
	return arena_format(
		arena,
		"install the package linux-image-%s-dbg, or give -m a copy of the module "
		"that has not been stripped",
		release);
}

const char *object_debuginfo_hint(struct object *object)
{
	if (!object->debug_hint)
		object->debug_hint = make_hint(object);
	return object->debug_hint;
}
