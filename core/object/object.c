/* SPDX-License-Identifier: MIT */
/* An object's life, and its sections. */
#include <stdlib.h>

#include "host/registry.h"
#include "object/private.h"

static const struct tapline_arch *arch_of(struct target *target, const struct image *code,
                                          struct tapline_error *error)
{
	struct registry *registry = target->options.registry;

	if (!code)
		return registry_arch_of_machine(registry, target->machine.machine_name, error);
	return registry_arch_of_elf(registry, code->header.e_machine, image_word_size(code),
	                            image_is_big_endian(code), error);
}

struct object *object_create(struct target *target, enum tapline_object_kind kind, const char *name,
                             struct image *code, struct tapline_error *error)
{
	const struct tapline_arch *arch = arch_of(target, code, error);

	if (!arch) {
		image_close(code);
		return NULL;
	}
	struct object *object = heap_alloc(1, sizeof(*object));

	object->target = target;
	object->root = "";
	object->code = code;
	object->description = (struct tapline_object){
		.size = sizeof(object->description),
		.kind = kind,
		.name = arena_string(&object->arena, name),
		.path = code ? code->path : NULL,
		.arch = arch,
	};
	if (code)
		object_set_build_id(object, code->build_id);
	if (code && code->header.e_type == ET_REL)
		image_lay_out(code, NULL);
	return object;
}

void object_destroy(struct object *object)
{
	if (!object)
		return;
	dwarf_cfi_end(object->exception_frames);
	LIST_EACH (excerpt, &object->frame_excerpts)
		dwarf_end(excerpt->dwarf);
	/* A module's DWARF belongs to its relocator. */
	if (object->dwarf && !object->debug->relocator)
		dwarf_end(object->dwarf);
	if (object->debug != object->code)
		image_close(object->debug);
	image_close(object->packed_symbols);
	image_close(object->code);
	dwp_release(object->dwp);
	dwarf_end(object->supplement_dwarf);
	image_close(object->supplement);
	map_release(&object->references);
	map_release(&object->symbols.plain_names);
	map_release(&object->symbols.by_district);
	map_release(&object->symbols.by_name);
	arena_release(&object->arena);
	free(object);
}

struct build_id object_build_id(const struct object *object)
{
	return (struct build_id){ object->description.build_id,
		                  object->description.build_id_length };
}

void object_set_build_id(struct object *object, struct build_id id)
{
	object->description.build_id = id.bytes;
	object->description.build_id_length = (uint32_t)id.length;
}

const struct tapline_object *object_describe(const struct object *object)
{
	return &object->description;
}

bool object_is_running(const struct object *object)
{
	return object->is_running;
}

uint32_t object_elf_flags(const struct object *object)
{
	return object->code ? object->code->header.e_flags : 0;
}

struct target *object_target(const struct object *object)
{
	return object->target;
}

const char *object_root(const struct object *object)
{
	return object->root;
}

const unsigned char *object_bytes_at(struct object *object, uint64_t address, size_t *length)
{
	const struct section *section = image_section_at(object->code, address);

	*length = 0;
	if (!section || section->type == SHT_NOBITS)
		return NULL;
	struct tapline_cursor bytes = image_read_section(object->code, section);

	tapline_take_bytes(&bytes, address - section->address);
	*length = bytes.left;
	return bytes.at;
}

const unsigned char *object_section(struct object *object, const char *name, uint64_t *address,
                                    size_t *length)
{
	const struct section *section = image_section_named(object->code, name);

	if (!section || section->type == SHT_NOBITS)
		return NULL;
	if (address)
		*address = section->address;
	*length = (size_t)section->size;
	if (object->code->header.e_type == ET_REL)
		return image_relocated_section(object->code, section);
	return image_read_section(object->code, section).at;
}

const char *object_section_at(struct object *object, uint64_t address)
{
	const struct section *section = image_section_at(object->code, address);

	return section ? section->name : NULL;
}

bool object_is_code(struct object *object, uint64_t address)
{
	const struct section *section = image_section_at(object->code, address);
	struct symbol symbol;

	if (object->code)
		return section && section->flags & SHF_EXECINSTR;
	return object_symbol_at(object, address, &symbol) && symbol.kind != SYMBOL_DATA;
}

static bool is_between(struct object *object, uint64_t address, const char *first, const char *last)
{
	struct arena arena = { 0 };
	symbol_list bounds = { 0 };

	object_find_symbols(object, first, false, &arena, &bounds);
	object_find_symbols(object, last, false, &arena, &bounds);
	bool inside = bounds.count == 2 && address >= bounds.items[0].address &&
	              address < bounds.items[1].address;

	arena_release(&arena);
	return inside;
}

bool object_is_init_code(struct object *object, uint64_t address)
{
	enum tapline_object_kind kind = object->description.kind;
	const char *section = object_section_at(object, address);

	if (kind == TAPLINE_OBJECT_PROGRAM)
		return false;
	if (!object->code)
		return is_between(object, address, "_sinittext", "_einittext");
	/* What is built in never exits, so the kernel frees that code as well. */
	return section && (text_starts_with(section, ".init") ||
	                   (kind == TAPLINE_OBJECT_KERNEL && text_starts_with(section, ".exit")));
}

const char *object_compiler(struct object *object)
{
	struct tapline_cursor comments =
		image_read_section(object->code, image_section_named(object->code, ".comment"));
	string_list parts = { 0 };

	for (const char *part; (part = tapline_take_string(&comments));)
		LIST_ADD(&object->arena, &parts, part);
	if (parts.count > 0 || (!object->is_running && object->target->options.offline))
		return text_join(&object->arena, &parts, " ");
	const char *version =
		target_read_kernel_file(object->target, &object->arena, "/proc/version", NULL);

	return version ? version : "";
}
