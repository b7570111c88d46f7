/* SPDX-License-Identifier: MIT */
/* Finding the file that holds an object's debuginfo, and making sure that it is the right one. */
#include "base/checksum.h"
#include "object/private.h"

struct debug_search {
	struct object *object;
	struct arena arena;
	string_list folders;
	struct build_id build_id;
	bool is_supplement;
	bool has_checksum;
	uint32_t checksum; /* from the debuglink */
	struct image *found;
	struct image *stripped; /* has only symbols, and will do if nothing has more */
};

string_list target_debug_folders(struct target *target, struct arena *arena)
{
	string_list folders = { 0 };

	LIST_EACH (folder, &target->options.debug_paths)
		LIST_ADD(arena, &folders, *folder);
	if (target->options.sysroot)
		LIST_ADD(arena, &folders,
		         arena_format(arena, "%s" SYSTEM_DEBUG_FOLDER,
		                      sysroot_path(target->options.sysroot)));
	if (!string_list_has(&folders, SYSTEM_DEBUG_FOLDER))
		LIST_ADD(arena, &folders, SYSTEM_DEBUG_FOLDER);
	return folders;
}

/* Why the image is not the one sought; NULL if it is. */
static const char *mismatch(struct debug_search *search, const struct image *image)
{
	struct arena *arena = &search->arena;
	struct build_id id = image->build_id;

	if (search->build_id.length == 0 || (id.length == 0 && search->has_checksum)) {
		if (search->has_checksum &&
		    checksum_of(image->bytes, image->size) == search->checksum)
			return NULL;
		return arena_format(arena, "%s is from another build: its checksum differs",
		                    image->path);
	}
	if (build_id_equal(id, search->build_id))
		return NULL;
	return arena_format(arena, "%s is from another build: its build-id is %s, not %s",
	                    image->path, build_id_text(arena, id),
	                    build_id_text(arena, search->build_id));
}

static void try_file(struct debug_search *search, const char *path)
{
	struct object *object = search->object;
	struct tapline_error error;

	bool is_own = object->code && text_equal(path, object->code->path) &&
	              object->code->status.st_nlink > 0;

	/* A fetched file has the path that it has there, and no link here. */
	if (search->found || !file_is_regular(path) || is_own)
		return;
	struct image *image = image_open(path, &error);
	const char *refusal = image ? mismatch(search, image) : error.message;

	if (!refusal && (search->is_supplement || image_has_dwarf(image))) {
		search->found = image;
		return;
	}
	if (!refusal && !search->stripped && !object_has_own_symbols(object) &&
	    image_section_of_type(image, SHT_SYMTAB)) {
		search->stripped = image;
		return;
	}
	if (refusal) {
		report_detail(object->target->options.reporter, "%s", refusal);
		if (!object->debug_refusal)
			object->debug_refusal = arena_string(&object->arena, refusal);
	}
	image_close(image);
}

/* Looks in the object's mount namespace, and then in ours. */
TAPLINE_PRINTF(2, 3) static void try_path(struct debug_search *search, const char *format, ...)
{
	const char *root = search->object->root;
	va_list arguments;

	if (search->found)
		return;
	va_start(arguments, format);
	const char *path = arena_vformat(&search->arena, format, arguments);

	va_end(arguments);
	if (*root)
		try_file(search, path_reach(&search->arena, root, path));
	try_file(search, path_reach(&search->arena, "", path));
}

static void try_build_id_folders(struct debug_search *search)
{
	const char *id = build_id_text(&search->arena, search->build_id);

	if (search->build_id.length < 2)
		return;
	LIST_EACH (folder, &search->folders) {
		try_path(search, "%s/.build-id/%.2s/%s.debug", *folder, id, id + 2);
		try_path(search, "%s/.build-id/%.2s/%s", *folder, id, id + 2);
	}
}

/* The folder of a file, as the object's mount namespace has it. */
static const char *folder_within_root(struct debug_search *search, const char *path)
{
	const char *root = search->object->root;

	return path_folder(&search->arena,
	                   text_starts_with(path, root) ? path + strlen(root) : path);
}

static void try_name(struct debug_search *search, const char *name)
{
	const char *own = folder_within_root(search, search->object->code->path);

	try_path(search, "%s/%s", own, name);
	try_path(search, "%s/.debug/%s", own, name);
	LIST_EACH (folder, &search->folders) {
		try_path(search, "%s%s/%s", *folder, own, name);
		/* /lib is a link to /usr/lib, but the folders of debuginfo stay apart. */
		if (text_starts_with(own, "/usr/"))
			try_path(search, "%s%s/%s", *folder, own + strlen("/usr"), name);
		try_path(search, "%s/%s", *folder, name);
	}
}

static void try_debuglink(struct debug_search *search)
{
	const struct image *code = search->object->code;
	struct tapline_cursor link =
		image_read_section(code, image_section_named(code, ".gnu_debuglink"));
	const char *name = tapline_take_string(&link);

	if (!name)
		return;
	tapline_take_bytes(&link, 3 - strlen(name) % 4);
	search->checksum = (uint32_t)tapline_take_unsigned(&link, 4);
	search->has_checksum = !link.overrun;
	try_name(search, path_last_component(name));
}

static struct image *finish(struct debug_search *search)
{
	struct object *object = search->object;
	string_list copies = { 0 };

	if (!search->found)
		sysroot_find_build(object->target->options.sysroot, search->build_id,
		                   &search->arena, &copies);
	LIST_EACH (copy, &copies)
		try_file(search, *copy);
	if (!search->found && search->build_id.length)
		try_file(search, debuginfod_fetch(object->target, search->build_id,
		                                  object->description.name));
	if (search->found)
		image_close(search->stripped);
	else
		search->found = search->stripped;
	if (search->found)
		report_detail(object->target->options.reporter, "debuginfo for %s: %s",
		              object->description.name, search->found->path);
	arena_release(&search->arena);
	return search->found;
}

static struct image *find_separate_file(struct object *object)
{
	struct debug_search search = { .object = object, .build_id = object_build_id(object) };

	search.folders = target_debug_folders(object->target, &search.arena);
	try_build_id_folders(&search);
	if (object->code)
		try_debuglink(&search);
	if (search.build_id.length == 0)
		return finish(&search);
	LIST_EACH (path, &object->debug_candidates)
		try_path(&search, "%s", *path);
	if (object->code) {
		const char *name = path_last_component(object->code->path);

		try_name(&search, arena_format(&search.arena, "%s.debug", name));
		try_name(&search, name);
	}
	return finish(&search);
}

struct image *object_debug_image(struct object *object)
{
	if (object->has_sought_debug)
		return object->debug;
	object->has_sought_debug = true;
	object->debug = image_has_dwarf(object->code) ? object->code : find_separate_file(object);
	if (object->debug && object->debug != object->code &&
	    object->debug->header.e_type == ET_REL)
		image_lay_out(object->debug, object->code);
	return object->debug;
}

struct image *target_find_debug_image(struct target *target, struct build_id id, const char *name)
{
	struct object wanted = { .target = target, .root = "", .description.name = name };

	object_set_build_id(&wanted, id);
	struct image *image = find_separate_file(&wanted);

	arena_release(&wanted.arena);
	return image;
}

struct image *object_find_supplement(struct object *object, const char *path, struct build_id id)
{
	struct debug_search search = { .object = object, .build_id = id, .is_supplement = true };
	const char *own = folder_within_root(&search, object->debug->path);

	search.folders = target_debug_folders(object->target, &search.arena);
	try_path(&search, "%s/%s", path[0] == '/' ? "" : own, path);
	try_build_id_folders(&search);
	if (text_starts_with(path, SYSTEM_DEBUG_FOLDER "/"))
		LIST_EACH (folder, &search.folders)
			try_path(&search, "%s%s", *folder, path + strlen(SYSTEM_DEBUG_FOLDER));
	try_path(&search, "%s/%s", own, path_last_component(path));
	return finish(&search);
}

const char *object_btf_path(struct object *object)
{
	const char *name = object->description.kind == TAPLINE_OBJECT_KERNEL
	                           ? "vmlinux"
	                           : object->description.name;
	const struct system *system = object->target->system;
	const char *path =
		object->is_running ? system->find_btf(system, &object->arena, name) : NULL;

	if (path)
		return path;
	/* With .BTF.base, a module's types are renumbered as it is loaded. */
	if (object->description.kind == TAPLINE_OBJECT_PROGRAM ||
	    !image_section_named(object->code, ".BTF") ||
	    image_section_named(object->code, ".BTF.base"))
		return NULL;
	return arena_format(&object->arena, "/proc/self/fd/%d", object->code->fd);
}
