/* SPDX-License-Identifier: MIT */
/* Opening the kernel: the file that was named, the running kernel's vmlinux, or kallsyms. */
#include <errno.h>
#include <string.h>

#include "object/private.h"

/* Where distributions and `make install` leave a vmlinux: around the kernel's release. */
static const struct {
	const char *before, *after;
} usual_places[] = {
	{ "/boot/vmlinux-", "" },
	{ "/lib/modules/", "/vmlinux" },
	{ "/vmlinux-", "" },
	{ "/boot/vmlinux-", ".debug" },
	{ "/lib/modules/", "/build/vmlinux" },
	{ "/usr/lib/modules/", "/vmlinux" },
	{ "/usr/lib/modules/", "/vmlinux.debug" },
};

static void add_candidates(struct object *kernel)
{
	struct arena *arena = &kernel->arena;
	string_list folders = target_debug_folders(kernel->target, arena);

	LIST_EACH (folder, &folders)
		LIST_ADD(arena, &kernel->debug_candidates,
		         arena_format(arena, "%s/vmlinux", *folder));
	if (kernel->target->options.sysroot)
		LIST_ADD(arena, &folders, sysroot_path(kernel->target->options.sysroot));
	LIST_ADD(arena, &folders, "");
	LIST_EACH (folder, &folders)
		for (size_t i = 0; i < COUNT_OF(usual_places); i++)
			LIST_ADD(arena, &kernel->debug_candidates,
			         arena_format(arena, "%s%s%s%s", *folder, usual_places[i].before,
			                      kernel->target->machine.kernel_release,
			                      usual_places[i].after));
}

static bool has_code(const struct image *image)
{
	const struct section *text = image_section_named(image, ".text");

	return text && text->type != SHT_NOBITS;
}

/* SUSE and Arch keep a kernel's debuginfo in a file without code, and the code in a stripped one.
 */
static struct image *find_code(struct object *kernel)
{
	static const char *const packings[] = { "", ".gz", ".xz", ".zst" };
	struct tapline_error ignored;

	LIST_EACH (candidate, &kernel->debug_candidates)
		for (size_t i = 0; i < COUNT_OF(packings); i++) {
			const char *path =
				arena_format(&kernel->arena, "%s%s", *candidate, packings[i]);
			struct image *image =
				file_is_regular(path) ? image_open(path, &ignored) : NULL;

			if (image && has_code(image) &&
			    build_id_equal(image->build_id, object_build_id(kernel)))
				return image;
			image_close(image);
		}
	return NULL;
}

static struct object *open_running(struct target *target, struct tapline_error *error)
{
	struct object *kernel =
		object_create(target, TAPLINE_OBJECT_KERNEL, "vmlinux", NULL, error);

	if (!kernel)
		return NULL;
	kernel->is_running = true;
	object_set_build_id(kernel, running_build_id(kernel->target, &kernel->arena, NULL));
	add_candidates(kernel);
	/* Only a build-id can tell that a file is this kernel's. */
	if (object_build_id(kernel).length == 0) {
		kernel->has_sought_debug = true;
		kernel->debug_refusal = "/sys/kernel/notes tells no build-id to look for";
	}
	struct image *debug = object_debug_image(kernel);
	struct image *code = debug && !has_code(debug) ? find_code(kernel) : NULL;

	kernel->code = code ? code : debug;
	if (kernel->code)
		kernel->description.path = kernel->code->path;
	return kernel;
}

static int check_named(struct object *kernel, struct tapline_error *error)
{
	const struct target *target = kernel->target;
	const struct image *image = kernel->code;
	struct arena *arena = &kernel->arena;
	struct build_id running = running_build_id(target, arena, NULL);

	if (image->header.e_type == ET_REL) {
		tapline_error_set(error, ENOEXEC, "%s is not a kernel", image->path);
		return tapline_fail_hint(error, "name a module with -m");
	}
	kernel->is_running = build_id_equal(running, image->build_id);
	if (kernel->is_running || target->options.offline)
		return 0;
	if (running.length == 0) {
		report_warning(target->options.reporter,
		               "the running kernel tells no build-id, so %s is taken on trust",
		               image->path);
		kernel->is_running = true;
		return 0;
	}
	tapline_error_set(
		error, ESTALE, "%s does not match the running kernel: its build-id is %s, not %s",
		image->path, build_id_text(arena, image->build_id), build_id_text(arena, running));
	if (target->system->is_remote)
		return tapline_fail_hint(error, "give -k the vmlinux of the %s that runs on %s",
		                         target->machine.kernel_release, target->machine.host_name);
	return tapline_fail_hint(error, "%s, and leave out -k",
	                         kernel_debuginfo_advice(arena, target->machine.kernel_release));
}

/* The code of a named file that has none may lie beside it, or where it would without .debug. */
static void take_code_from_elsewhere(struct object *kernel)
{
	struct arena *arena = &kernel->arena;
	const char *path = kernel->code->path;
	const char *dot = strrchr(path_last_component(path), '.');
	const char *stem = dot ? arena_substring(arena, path, (size_t)(dot - path)) : path;
	const char *below = strstr(stem, SYSTEM_DEBUG_FOLDER "/");

	LIST_ADD(arena, &kernel->debug_candidates, stem);
	LIST_ADD(arena, &kernel->debug_candidates,
	         arena_format(arena, "%s/vmlinux", path_folder(arena, path)));
	if (below)
		LIST_ADD(arena, &kernel->debug_candidates,
		         arena_format(arena, "%.*s%s", (int)(below - stem), stem,
		                      below + strlen(SYSTEM_DEBUG_FOLDER)));
	struct image *code = object_build_id(kernel).length ? find_code(kernel) : NULL;

	if (!code)
		return;
	kernel->debug = kernel->code;
	kernel->has_sought_debug = true;
	kernel->code = code;
	kernel->description.path = code->path;
}

static struct object *open_named(struct target *target, const char *path,
                                 struct tapline_error *error)
{
	const char *resolved = path_resolve(&target->arena, "", path);
	struct image *image = image_open(resolved ? resolved : path, error);

	if (!image)
		return NULL;
	struct object *kernel = object_create(target, TAPLINE_OBJECT_KERNEL,
	                                      path_last_component(path), image, error);

	if (kernel && check_named(kernel, error) != 0) {
		object_destroy(kernel);
		return NULL;
	}
	if (kernel && kernel->is_running)
		add_candidates(kernel);
	if (kernel && !has_code(image) && image_has_dwarf(image))
		take_code_from_elsewhere(kernel);
	return kernel;
}

struct object *target_kernel(struct target *target, struct tapline_error *error)
{
	const char *path = target->options.kernel_path;

	if (!target->kernel)
		target->kernel = target_adopt(target, path ? open_named(target, path, error)
		                                           : open_running(target, error));
	return target->kernel;
}
