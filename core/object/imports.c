/* SPDX-License-Identifier: MIT */
/* Symbols that the dynamic linker binds. */
#include "object/imports.h"

#include "object/private.h"
#include "object/tls.h"

/* A word that the dynamic linker fills in. */
struct binding {
	const struct section *table;
	GElf_Rela relocation;
	GElf_Sym symbol;
	const char *name; /* NULL if it names no symbol */
};

typedef bool binding_test(struct object *object, const struct binding *binding, const void *wanted);

static bool find_binding(struct object *object, binding_test *fits, const void *wanted,
                         struct binding *binding)
{
	const struct image *image = object->code;
	const struct section *dynamic = image_section_of_type(image, SHT_DYNSYM);
	Elf_Data *symbols = dynamic ? image_table(image, dynamic) : NULL;

	if (!image)
		return false;
	LIST_EACH (section, &image->sections) {
		bool is_table = section->type == SHT_RELA || section->type == SHT_REL;
		Elf_Data *table = is_table && (section->flags & SHF_ALLOC)
		                          ? image_table(image, section)
		                          : NULL;

		binding->table = section;
		for (int i = 0;
		     table && image_table_relocation(table, section->type, i, &binding->relocation);
		     i++) {
			int index = (int)GELF_R_SYM(binding->relocation.r_info);

			binding->name =
				index && symbols && gelf_getsym(symbols, index, &binding->symbol)
					? elf_strptr(image->elf, dynamic->link,
			                             binding->symbol.st_name)
					: NULL;
			if (fits(object, binding, wanted))
				return true;
		}
	}
	return false;
}

static bool find_named_slot(struct object *object, binding_test *fits, const char *name,
                            uint64_t *slot)
{
	struct binding binding;

	if (!find_binding(object, fits, name, &binding))
		return false;
	*slot = binding.relocation.r_offset;
	return true;
}

static bool binds_variable(struct object *object, const struct binding *binding, const void *name)
{
	return text_equal(binding->name, name) && binding->relocation.r_addend == 0 &&
	       GELF_ST_TYPE(binding->symbol.st_info) == STT_OBJECT &&
	       text_equal(object_section_at(object, binding->relocation.r_offset), ".got");
}

bool object_import_slot(struct object *object, const char *name, uint64_t *slot)
{
	return find_named_slot(object, binds_variable, name, slot);
}

static bool binds_slot(struct object *object, const struct binding *binding, const void *slot)
{
	(void)object;
	return binding->relocation.r_offset == *(const uint64_t *)slot;
}

struct lookup {
	struct object *object;
	const char *name;
	struct arena *arena;
	definition_list found;
};

static void add_definition(struct lookup *lookup, const struct symbol *symbol)
{
	uint64_t address = symbol->address;
	struct tapline_error ignored;

	if (symbol->kind == SYMBOL_FUNCTION ||
	    (symbol->kind == SYMBOL_IFUNC &&
	     object_resolve_ifunc(lookup->object, symbol, &address, &ignored) == 0))
		LIST_ADD(lookup->arena, &lookup->found, { lookup->object, address });
}

static bool consider_export(void *context, const struct symbol *symbol)
{
	struct lookup *lookup = context;

	if (strcmp(symbol->name, lookup->name) == 0)
		add_definition(lookup, symbol);
	return true;
}

static void look_in_libraries(struct object *object, struct lookup *lookup)
{
	const struct section *section = image_section_of_type(object->code, SHT_DYNAMIC);
	Elf_Data *table = section ? image_table(object->code, section) : NULL;
	struct tapline_error ignored;
	GElf_Dyn entry;

	for (int i = 0; table && lookup->found.count == 0 && gelf_getdyn(table, i, &entry); i++) {
		const char *name = entry.d_tag == DT_NEEDED
		                           ? elf_strptr(object->code->elf, section->link,
		                                        (size_t)entry.d_un.d_val)
		                           : NULL;

		lookup->object = name ? target_program(object->target, name, &ignored) : NULL;
		if (lookup->object && lookup->object->description.arch == object->description.arch)
			object_each_exported_symbol(lookup->object, consider_export, lookup);
	}
}

static uint64_t addend_of(struct object *object, const struct binding *binding)
{
	return binding->table->type == SHT_RELA
	               ? (uint64_t)binding->relocation.r_addend
	               : object_word_at(object, binding->relocation.r_offset);
}

const char *object_slot_content(struct object *object, uint64_t slot, uint64_t *address)
{
	struct binding binding;

	if (!find_binding(object, binds_slot, &slot, &binding)) {
		*address = object_word_at(object, slot);
		return NULL;
	}
	*address = binding.name ? 0 : addend_of(object, &binding);
	return binding.name;
}

/* In the PLT's table, what names no symbol holds the address of an IFUNC's resolver. */
static void look_up_resolver(struct object *object, const struct binding *binding,
                             struct lookup *lookup)
{
	uint64_t value = addend_of(object, binding);

	if (strstr(binding->table->name, "plt"))
		add_definition(lookup, &(struct symbol){ "", SYMBOL_IFUNC, .value = value });
}

object_list target_traced_programs(struct target *target, struct arena *arena)
{
	const struct target_options *options = &target->options;
	object_list programs = { 0 };
	struct tapline_error ignored;

	for (size_t i = 0; i <= options->pid_count; i++) {
		const char *name = i < options->pid_count
		                           ? arena_format(arena, "/proc/%d/exe", options->pids[i])
		                           : options->command;
		struct object *program = name ? target_program(target, name, &ignored) : NULL;

		LIST_EACH (known, &programs)
			program = program == *known ? NULL : program;
		if (program)
			LIST_ADD(arena, &programs, program);
	}
	return programs;
}

definition_list object_slot_targets(struct object *object, uint64_t slot, bool in_libraries,
                                    struct arena *arena)
{
	struct lookup lookup = { object, .arena = arena };
	struct binding binding;

	if (!find_binding(object, binds_slot, &slot, &binding))
		return lookup.found;
	lookup.name = binding.name;
	if (!binding.name) {
		look_up_resolver(object, &binding, &lookup);
		return lookup.found;
	}
	if (binding.symbol.st_shndx != SHN_UNDEF)
		object_each_exported_symbol(object, consider_export, &lookup);
	else if (in_libraries)
		look_in_libraries(object, &lookup);
	else
		return lookup.found;
	object_list programs = target_traced_programs(object->target, arena);

	LIST_EACH (program, &programs) {
		lookup.object = *program;
		if (*program != object && (*program)->description.arch == object->description.arch)
			object_each_exported_symbol(*program, consider_export, &lookup);
	}
	return lookup.found;
}

struct slot_search {
	struct object *object;
	const address_list *functions;
	struct arena *arena;
	address_list slots;
};

static bool binds_function(struct object *object, const struct binding *binding, const void *name)
{
	const char *section = text_equal(binding->name, name)
	                              ? object_section_at(object, binding->relocation.r_offset)
	                              : NULL;

	return section && text_starts_with(section, ".got");
}

bool object_function_slot(struct object *object, const char *name, uint64_t *slot)
{
	return find_named_slot(object, binds_function, name, slot);
}

static bool binds_thread_local(struct object *object, const struct binding *binding,
                               const void *wanted)
{
	const struct tls_slot *slot = wanted;

	(void)object;
	if (GELF_R_TYPE(binding->relocation.r_info) != slot->type)
		return false;
	if (!slot->has_symbol)
		return GELF_R_SYM(binding->relocation.r_info) == 0;
	if (slot->name)
		return text_equal(binding->name, slot->name);
	return binding->name && GELF_ST_TYPE(binding->symbol.st_info) == STT_TLS &&
	       binding->symbol.st_shndx != SHN_UNDEF && binding->symbol.st_value == slot->offset;
}

bool object_find_tls_slot(struct object *object, struct tls_slot *slot)
{
	struct binding binding;

	if (!find_binding(object, binds_thread_local, slot, &binding))
		return false;
	slot->address = binding.relocation.r_offset;
	slot->located = addend_of(object, &binding) + (slot->has_symbol ? slot->offset : 0);
	slot->distance = slot->offset - slot->located;
	return true;
}

static bool add_slots(void *context, const struct symbol *symbol)
{
	struct slot_search *search = context;
	struct binding binding;
	bool is_wanted = false;

	LIST_EACH (function, search->functions)
		is_wanted |= symbol->address == *function && symbol->kind == SYMBOL_FUNCTION;
	if (!is_wanted || !find_binding(search->object, binds_function, symbol->name, &binding))
		return true;
	/* Each version of a symbol has the same name. */
	LIST_EACH (known, &search->slots)
		if (*known == binding.relocation.r_offset)
			return true;
	LIST_ADD(search->arena, &search->slots, binding.relocation.r_offset);
	return true;
}

address_list object_slots_for(struct object *object, struct object *library,
                              const address_list *functions, struct arena *arena)
{
	struct slot_search search = { object, functions, .arena = arena };

	object_each_exported_symbol(library, add_slots, &search);
	return search.slots;
}

uint64_t object_word_at(struct object *object, uint64_t address)
{
	size_t length = 0;
	const unsigned char *bytes = object_bytes_at(object, address, &length);
	struct tapline_cursor cursor =
		tapline_cursor_over(bytes, length, image_is_big_endian(object->code));

	return tapline_take_unsigned(&cursor, image_word_size(object->code));
}

bool object_may_hold_address(struct object *object, uint64_t address)
{
	unsigned char low_bytes[4];

	for (unsigned i = 0; i < sizeof(low_bytes); i++)
		low_bytes[image_is_big_endian(object->code) ? 3 - i : i] =
			(unsigned char)(address >> 8 * i);
	LIST_EACH (section, &object->code->sections) {
		struct tapline_cursor bytes = image_read_section(object->code, section);

		if ((section->flags & SHF_ALLOC) && bytes.left > 0 &&
		    memmem(bytes.at, bytes.left, low_bytes, sizeof(low_bytes)))
			return true;
	}
	return false;
}
