/* SPDX-License-Identifier: MIT */
/* Finding and opening kernel modules. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "object/private.h"

enum { DEEPEST_FOLDER = 12 };

struct module_search {
	struct target *target;
	struct arena arena;
	const char *name;
	struct suggestions near;
	bool has_failed;
	struct tapline_error failure; /* of the first file that would not do */
	struct object *found;
};

/* The length without ".ko" and any suffix of compression; 0 if it is no module's file. */
static size_t stem_length(const char *file)
{
	static const char *const suffixes[] = { ".ko", ".ko.xz", ".ko.zst", ".ko.gz", ".ko.debug" };

	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (text_ends_with(file, suffixes[i]))
			return strlen(file) - strlen(suffixes[i]);
	return 0;
}

static const char *name_of_file(struct arena *arena, const char *path)
{
	const char *file = path_last_component(path);
	size_t length = stem_length(file);
	char *name = arena_substring(arena, file, length ? length : strlen(file));

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static const char *module_info(const struct image *image, const char *key)
{
	struct tapline_cursor entries =
		image_read_section(image, image_section_named(image, ".modinfo"));

	for (const char *entry; (entry = tapline_take_string(&entries));)
		if (text_starts_with(entry, key))
			return entry + strlen(key);
	return NULL;
}

/* The file that another machine would load: one that the command names, or else depmod's. */
static const char *path_there(const struct target *target, struct arena *arena, const char *name)
{
	const char *folder = arena_format(arena, "/lib/modules/%s", target->machine.kernel_release);

	for (char *const *word = target->options.command_words; word && *word; word++)
		for (char *rest = arena_string(arena, *word), *part;
		     (part = strsep(&rest, " \t\n;&|()'\""));)
			if (stem_length(part) && text_equal(name_of_file(arena, part), name))
				return part;
	char *rest = target_read_kernel_file(target, arena,
	                                     arena_format(arena, "%s/modules.dep", folder), NULL);

	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *file = strsep(&line, ":");

		if (text_equal(name_of_file(arena, file), name))
			return *file == '/' ? file : arena_format(arena, "%s/%s", folder, file);
	}
	return NULL;
}

/* A copy here is easily rebuilt and not sent over, and its probes would land inside instructions.
 */
static int check_file_there(const struct object *module, struct tapline_error *error)
{
	const struct target *target = module->target;
	struct arena arena = { 0 };
	const char *path = path_there(target, &arena, module->description.name);
	struct image *there =
		path ? image_of_descriptor(target->system->open_file(target->system, path), path,
	                                   error)
		     : NULL;
	bool differs = there && there->build_id.length &&
	               !build_id_equal(there->build_id, module->code->build_id);

	if (differs) {
		tapline_error_set(error, ESTALE,
		                  "%s does not match %s on %s: its build-id is %s, not %s",
		                  module->code->path, path, target->machine.host_name,
		                  build_id_text(&arena, module->code->build_id),
		                  build_id_text(&arena, there->build_id));
		tapline_error_hint(
			error, "copy it over; to load it from another place, add: -- insmod PATH");
	}
	if (there)
		image_close(there);
	arena_release(&arena);
	return differs ? -1 : 0;
}

/* A kernel tests nothing when a probe waits for a module, so we must. */
static int check_fits_kernel(struct object *module, struct tapline_error *error)
{
	const struct target *target = module->target;
	const struct image *image = module->code;
	const char *name = module->description.name;
	const char *release = target->machine.kernel_release;
	const char *magic = module_info(image, "vermagic=");
	struct arena *arena = &module->arena;
	struct build_id loaded = running_build_id(target, arena, name);

	module->is_running =
		loaded.length ? build_id_equal(loaded, image->build_id)
			      : !target->options.offline && running_has_module(target, arena, name);
	if (target->options.offline)
		return 0;
	if (loaded.length && !module->is_running) {
		tapline_error_set(error, ESTALE,
		                  "%s does not match the loaded module: its build-id is %s, not %s",
		                  image->path, build_id_text(arena, image->build_id),
		                  build_id_text(arena, loaded));
		return tapline_fail_hint(error, "give -m the file that was loaded, or reload %s",
		                         name);
	}
	if (loaded.length)
		return 0;
	if (!magic || text_starts_with(magic, arena_format(arena, "%s ", release)))
		return target->system->is_remote ? check_file_there(module, error) : 0;
	tapline_error_set(error, ESTALE, "%s was built for kernel %.*s, but %s is running",
	                  image->path, (int)strcspn(magic, " "), magic, release);
	return tapline_fail_hint(error, "build the module for this kernel");
}

/* ROOT/lib/modules/REST has its debuginfo in ROOT/usr/lib/debug/lib/modules/REST. */
static void add_candidates(struct object *module)
{
	struct arena *arena = &module->arena;
	const char *path = module->code->path;
	const char *stem = arena_substring(arena, path, stem_length(path));
	const char *rest = strstr(stem, "/lib/modules/");
	string_list folders = target_debug_folders(module->target, arena);

	LIST_EACH (folder, &folders)
		LIST_ADD(arena, &module->debug_candidates,
		         arena_format(arena, "%s/%s.ko", *folder, path_last_component(stem)));
	if (!rest)
		return;
	const char *root = arena_substring(arena, stem, (size_t)(rest - stem));
	const char *below = text_ends_with(root, "/usr") ? "/lib/debug" : SYSTEM_DEBUG_FOLDER;

	LIST_ADD(arena, &folders, arena_format(arena, "%s%s", root, below));
	LIST_EACH (folder, &folders) {
		LIST_ADD(arena, &module->debug_candidates,
		         arena_format(arena, "%s%s.ko", *folder, rest));
		LIST_ADD(arena, &module->debug_candidates,
		         arena_format(arena, "%s%s.ko.debug", *folder, rest));
	}
}

static struct object *open_file(struct target *target, const char *path,
                                struct tapline_error *error)
{
	struct object *module = target_object_of_file(target, TAPLINE_OBJECT_MODULE, path);

	if (module)
		return module;
	const char *resolved = path_resolve(&target->arena, "", path);
	struct image *image = image_open(resolved ? resolved : path, error);

	if (!image)
		return NULL;
	if (image->header.e_type != ET_REL) {
		tapline_error_set(error, ENOEXEC, "%s is not a kernel module", path);
		tapline_error_hint(error, "name a program or library with -x, a kernel with -k");
		image_close(image);
		return NULL;
	}
	const char *name = module_info(image, "name=");

	if (!name || strchr(name, '/'))
		name = name_of_file(&target->arena, image->path);
	module = object_create(target, TAPLINE_OBJECT_MODULE, name, image, error);
	if (!module || check_fits_kernel(module, error) != 0) {
		object_destroy(module);
		return NULL;
	}
	add_candidates(module);
	return target_adopt(target, module);
}

static void consider(struct module_search *search, const char *folder, const char *file)
{
	struct tapline_error error;

	if (search->found || stem_length(file) == 0)
		return;
	const char *name = name_of_file(&search->arena, file);

	if (strcmp(name, search->name) != 0) {
		suggestions_offer(&search->near, name);
		return;
	}
	const char *path =
		file[0] == '/' ? file : arena_format(&search->arena, "%s/%s", folder, file);

	if (!file_is_regular(path))
		return;
	search->found = open_file(search->target, path, &error);
	if (!search->found && !search->has_failed) {
		search->has_failed = true;
		search->failure = error;
	}
}

static void walk(struct module_search *search, const char *folder, int depth)
{
	DIR *entries = depth < DEEPEST_FOLDER ? opendir(folder) : NULL;

	if (!entries)
		return;
	for (struct dirent *entry; !search->found && (entry = readdir(entries));) {
		const char *name = entry->d_name;

		consider(search, folder, name);
		if (name[0] != '.' && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
			walk(search, arena_format(&search->arena, "%s/%s", folder, name),
			     depth + 1);
	}
	closedir(entries);
}

/* depmod's list is quicker than a walk, and tells which of two files the system would load. */
static void search_folder(struct module_search *search, const char *folder)
{
	struct arena *arena = &search->arena;

	if (search->found)
		return;
	char *rest = file_read(arena, arena_format(arena, "%s/modules.dep", folder), NULL);

	/* Comparing first letters spares most of the work. */
	for (char *line; !search->found && (line = strsep(&rest, "\n"));) {
		const char *file = strsep(&line, ":");

		if (path_last_component(file)[0] == search->name[0])
			consider(search, folder, file);
	}
	if (!search->found)
		walk(search, folder, 0);
}

static void search_release(struct module_search *search, const char *root, const char *release)
{
	struct arena *arena = &search->arena;
	string_list folders = { 0 };

	LIST_ADD(arena, &folders, root);
	LIST_ADD(arena, &folders, arena_format(arena, "%s%s", root, SYSTEM_DEBUG_FOLDER));
	LIST_EACH (folder, &search->target->options.debug_paths)
		LIST_ADD(arena, &folders, *folder);
	LIST_EACH (folder, &folders)
		search_folder(search, arena_format(arena, "%s/lib/modules/%s", *folder, release));
}

/* A vmlinux lies in a build tree, or in a package that was unpacked somewhere. */
static void search_beside_kernel(struct module_search *search, const char *kernel)
{
	struct arena *arena = &search->arena;
	const char *folder = path_folder(arena, kernel);
	const char *file = path_last_component(kernel);
	const char *debug = strstr(kernel, SYSTEM_DEBUG_FOLDER "/");
	const char *release = text_starts_with(file, "vmlinux-") ? file + strlen("vmlinux-")
	                                                         : path_last_component(folder);

	search_release(search,
	               debug ? arena_substring(arena, kernel, (size_t)(debug - kernel))
	                     : path_folder(arena, folder),
	               release);
	if (file_is_regular(arena_format(arena, "%s/modules.order", folder)))
		search_folder(search, folder);
	consider(search, folder, arena_format(arena, "%s.ko", search->name));
}

static bool is_built_in(struct module_search *search)
{
	struct arena *arena = &search->arena;
	const char *release = search->target->machine.kernel_release;
	char *rest = target_read_kernel_file(
		search->target, arena,
		arena_format(arena, "/lib/modules/%s/modules.builtin", release), NULL);

	for (const char *line; (line = strsep(&rest, "\n"));)
		if (strcmp(name_of_file(arena, line), search->name) == 0)
			return true;
	return !search->target->system->is_remote &&
	       access(arena_format(arena, "/sys/module/%s", search->name), F_OK) == 0;
}

/* A loaded module whose file is lost still has its symbols in kallsyms. */
static struct object *open_loaded(struct module_search *search, struct tapline_error *error)
{
	struct target *target = search->target;
	struct object *module =
		object_create(target, TAPLINE_OBJECT_MODULE, search->name, NULL, error);

	if (!module)
		return NULL;
	module->is_running = true;
	object_set_build_id(module, running_build_id(module->target, &module->arena, search->name));
	if (search->has_failed)
		module->debug_refusal = arena_string(&module->arena, search->failure.message);
	module->code = object_debug_image(module);
	if (module->code)
		module->description.path = module->code->path;
	if (module->code || !search->has_failed || !target->system->is_remote)
		return target_adopt(target, module);
	*error = search->failure;
	object_destroy(module);
	return NULL;
}

static struct object *find_by_name(struct module_search *search, struct tapline_error *error)
{
	struct target *target = search->target;
	const char *kernel = target->options.kernel_path;
	const char *sysroot = sysroot_path(target->options.sysroot);
	bool elsewhere = kernel && target->options.offline;

	LIST_EACH (object, &target->objects)
		if ((*object)->description.kind == TAPLINE_OBJECT_MODULE &&
		    strcmp((*object)->description.name, search->name) == 0)
			return *object;
	if (elsewhere) {
		const struct object *named = target_kernel(target, error);

		if (!named)
			return NULL;
		elsewhere = !named->is_running;
	}
	if (*sysroot && !elsewhere)
		search_release(search, sysroot, target->machine.kernel_release);
	if (!elsewhere && !target->system->is_remote)
		search_release(search, "", target->machine.kernel_release);
	if (kernel && (kernel = path_resolve(&search->arena, "", kernel)))
		search_beside_kernel(search, kernel);
	if (*sysroot)
		search_folder(search, sysroot);
	if (!elsewhere && target->system->is_remote)
		search_release(search, "", target->machine.kernel_release);
	if (search->found)
		return search->found;
	if (!elsewhere && running_has_module(target, &search->arena, search->name))
		return open_loaded(search, error);
	if (search->has_failed) {
		*error = search->failure;
		return NULL;
	}
	tapline_error_set(error, ENOENT, "there is no module %s for kernel %s", search->name,
	                  elsewhere ? target->options.kernel_path : target->machine.kernel_release);
	if (!elsewhere && is_built_in(search))
		tapline_error_hint(error, "it is built into the kernel: leave out -m");
	else if (!suggestions_hint(&search->near, error))
		tapline_error_hint(error, "give -m the path of its .ko file");
	return NULL;
}

struct object *target_module(struct target *target, const char *name, struct tapline_error *error)
{
	if (strchr(name, '/') || (stem_length(name) && file_is_regular(name)))
		return open_file(target, name, error);
	struct module_search search = { .target = target };

	search.name = search.near.wanted = name_of_file(&search.arena, name);
	struct object *module = find_by_name(&search, error);

	arena_release(&search.arena);
	return module;
}

/* Text that starts with the kernel's release and a space; NULL if it is not known. */
static const char *release_of(struct object *kernel)
{
	static const char start[] = "Linux version ";
	symbol_list found = { 0 };
	size_t length = 0;

	if (kernel->is_running)
		return arena_format(&kernel->arena, "%s ", kernel->target->machine.kernel_release);
	object_find_symbols(kernel, "linux_banner", false, &kernel->arena, &found);
	const char *banner =
		found.count ? (const char *)object_bytes_at(kernel, found.items->address, &length)
			    : NULL;

	return banner && memchr(banner, 0, length) && text_starts_with(banner, start)
	               ? banner + strlen(start)
	               : NULL;
}

struct object *target_kernel_of(struct object *module, struct tapline_error *error)
{
	struct object *kernel = target_kernel(module->target, error);

	if (!kernel || (module->is_running && kernel->is_running) || module->fits_kernel)
		return kernel;
	const char *magic = module_info(module->code, "vermagic=");
	const char *release = release_of(kernel);

	module->fits_kernel =
		kernel->description.arch == module->description.arch &&
		(!magic || !release || strncmp(magic, release, strcspn(magic, " ") + 1) == 0);
	if (module->fits_kernel)
		return kernel;
	tapline_error_set(error, ESTALE, "module %s was built for another kernel",
	                  module->description.name);
	tapline_error_hint(error, "name that kernel's vmlinux with -k");
	return NULL;
}
