/* SPDX-License-Identifier: MIT */
/* Opening an object's DWARF. */
#include <errno.h>
#include <sys/mman.h>

#include "object/private.h"

enum { SHED_INTERVAL = 16 << 20 };

static int unreadable(const struct image *image, const char *reason, struct tapline_error *error)
{
	tapline_error_set(error, ENOEXEC, "cannot read the debuginfo in %s: %s", image->path,
	                  reason);
	return tapline_fail_hint(error, "install, copy or build the file again");
}

/*
 * dwz may share nothing but strings, and libdw 0.188 takes such a file for one without DWARF.
 * A table of frames is enough for it, so the table of section names poses as one.
 */
static void disguise_as_dwarf(struct image *image)
{
	static const char name[] = ".debug_frame";
	size_t number;
	GElf_Shdr header;
	Elf_Scn *names =
		elf_getshdrstrndx(image->elf, &number) == 0 ? elf_getscn(image->elf, number) : NULL;
	Elf_Data *data = elf_getdata(names, NULL);

	if (!data || !data->d_buf || !gelf_getshdr(names, &header))
		return;
	char *longer = arena_alloc(&image->arena, data->d_size + sizeof(name), 1);

	memcpy(mempcpy(longer, data->d_buf, data->d_size), name, sizeof(name));
	header.sh_name = (GElf_Word)data->d_size;
	header.sh_size = data->d_size += sizeof(name);
	data->d_buf = longer;
	gelf_update_shdr(names, &header);
}

/* dwz moves what several objects have in common to a file that they share. */
static int attach_supplement(struct object *object, struct tapline_error *error)
{
	const struct image *image = object->debug;
	struct tapline_cursor link =
		image_read_section(image, image_section_named(image, ".gnu_debugaltlink"));
	const char *path = tapline_take_string(&link);

	/* libdw would look up references to the shared file in this one, and find wrong types. */
	if (image_section_named(image, ".debug_sup")) {
		tapline_error_set(error, ENOTSUP,
		                  "libdw cannot read %s, which was made by dwz --dwarf-5",
		                  image->path);
		return tapline_fail_hint(error, "run dwz without that option");
	}
	if (!path)
		return 0;
	object->debug_refusal = NULL;
	object->supplement =
		object_find_supplement(object, path, (struct build_id){ link.at, link.left });
	if (!object->supplement) {
		tapline_error_set(error, ENOENT, "part of the debuginfo of %s is in %s, but %s",
		                  object->description.name, path,
		                  object->debug_refusal ? object->debug_refusal
		                                        : "that is missing");
		return tapline_fail_hint(error,
		                         "that file was made by dwz: install or copy it too");
	}
	if (!image_has_dwarf(object->supplement))
		disguise_as_dwarf(object->supplement);
	object->supplement_dwarf = dwarf_begin_elf(object->supplement->elf, DWARF_C_READ, NULL);
	if (!object->supplement_dwarf)
		return unreadable(object->supplement, dwarf_errmsg(-1), error);
	dwarf_setalt(object->dwarf, object->supplement_dwarf);
	return 0;
}

/* libdw passes over a section that it cannot unpack, and then finds nothing. */
static int check_units(struct object *object, struct tapline_error *error)
{
	Dwarf_CU *unit;
	Dwarf_Die die = { 0 };

	if (dwarf_get_units(object->dwarf, NULL, &unit, NULL, NULL, &die, NULL) == 0 && die.addr &&
	    dwarf_tag(&die) > 0)
		return 0;
	return unreadable(object->debug, "its first unit is corrupt", error);
}

static int open_dwarf(struct object *object, struct tapline_error *error)
{
	struct image *image = object->debug;
	bool is_module = image->header.e_type == ET_REL;

	object->dwarf = is_module ? image_relocated_dwarf(image)
	                          : dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	if (!object->dwarf)
		return unreadable(image, is_module ? dwfl_errmsg(-1) : dwarf_errmsg(-1), error);
	return check_units(object, error) == 0 ? attach_supplement(object, error) : -1;
}

static void explain_absence(struct object *object, struct tapline_error *error)
{
	const struct tapline_object *description = &object->description;
	const char *refusal = object->debug_refusal;
	const char *kind = description->kind == TAPLINE_OBJECT_MODULE ? "module " : "";
	const char *name = *kind ? description->name : description->path;

	tapline_error_set(error, ENOENT, "no debuginfo for %s%s%s%s", kind,
	                  name ? name : "the running kernel", refusal ? ": " : "",
	                  refusal ? refusal : "");
	tapline_error_hint(error, "%s", object_debuginfo_hint(object));
}

Dwarf *object_dwarf(struct object *object, struct tapline_error *error)
{
	struct tapline_error failure;

	if (object->dwarf && !object->dwarf_failure)
		return object->dwarf;
	if (!image_has_dwarf(object_debug_image(object))) {
		if (error)
			explain_absence(object, error);
		return NULL;
	}
	if (!object->dwarf_failure) {
		if (open_dwarf(object, &failure) == 0)
			return object->dwarf;
		object->dwarf_failure = arena_copy(&object->arena, &failure, sizeof(failure));
	}
	if (error)
		*error = *object->dwarf_failure;
	return NULL;
}

Dwarf *object_open_dwarf_again(struct object *object)
{
	if (!object_dwarf(object, NULL) || object->debug->relocator || object->supplement ||
	    object_has_dwp(object))
		return NULL;
	const struct section *units = image_section_named(object->debug, ".debug_info");

	if (!units || units->flags & SHF_COMPRESSED)
		return NULL;
	return dwarf_begin(object->debug->fd, DWARF_C_READ);
}

void object_close_dwarf(struct object *object, Dwarf *dwarf)
{
	if (dwarf != object->dwarf)
		dwarf_end(dwarf);
}

void object_shed_dwarf(const struct object *object, Dwarf *dwarf, Dwarf_Off offset,
                       Dwarf_Off *shed_at)
{
	size_t size = 0;

	/* A module's pages hold its relocations; any other mapping is read-only. */
	if (offset - *shed_at < SHED_INTERVAL || object->debug->relocator)
		return;
	char *file = elf_rawfile(dwarf_getelf(dwarf), &size);

	madvise(file, size, MADV_DONTNEED);
	*shed_at = offset;
}

const char *object_debug_path(struct object *object)
{
	return image_has_dwarf(object_debug_image(object)) ? object->debug->path : NULL;
}
