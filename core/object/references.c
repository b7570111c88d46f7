/* SPDX-License-Identifier: MIT */
/*
 * Where branches lead that the file's code does not show: a module's, until the kernel has
 * relocated them, and those that are only in the kernel's tables.
 */
#include "object/kernel-tables.h"
#include "object/private.h"

/* The map is by address and kind: these, and enum listed_branch. */
enum { RELOCATION = 0, LISTED_TARGET = 3, TABLES_READ = 4 };

#define FIXUPS "__ex_table"
#define KEYS "__jump_table"

static void read_references(struct object *object, const struct section *section)
{
	const struct image *image = object->code;
	const struct section *sections = image->sections.items;
	const struct section *table = &sections[section->link];
	Elf_Data *entries = image_table(image, section);
	Elf_Data *symbols = image_table(image, table);
	GElf_Rela entry;
	GElf_Sym symbol;

	/* An addend that is in the instruction is counted by whoever decodes that. */
	for (int i = 0; image_table_relocation(entries, section->type, i, &entry); i++) {
		uint64_t address = sections[section->info].address + entry.r_offset;

		if (!gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol) ||
		    symbol.st_shndx >= image->sections.count)
			continue;
		struct reference *reference = ARENA_NEW(&object->arena, struct reference);
		const char *name = elf_strptr(image->elf, table->link, symbol.st_name);

		if (symbol.st_shndx == SHN_UNDEF)
			reference->import = name ? name : "";
		else
			reference->distance =
				(int64_t)(sections[symbol.st_shndx].address + symbol.st_value +
			                  (uint64_t)entry.r_addend - address);
		map_put(&object->references, address, RELOCATION, reference);
	}
}

static bool relocates_branches(const struct image *image, const struct section *section)
{
	if ((section->type != SHT_RELA && section->type != SHT_REL) ||
	    section->link >= image->sections.count || section->info >= image->sections.count)
		return false;
	const struct section *subject = &image->sections.items[section->info];

	return (subject->flags & SHF_EXECINSTR) || strcmp(subject->name, FIXUPS) == 0 ||
	       strcmp(subject->name, KEYS) == 0;
}

static void read_relocations(struct object *object)
{
	if (object->has_read_references)
		return;
	object->has_read_references = true;
	LIST_EACH (section, &object->code->sections)
		if (object->code->header.e_type == ET_REL &&
		    relocates_branches(object->code, section))
			read_references(object, section);
}

bool object_reference_in(struct object *object, uint64_t address, size_t length,
                         struct reference *reference)
{
	if (!object->code || object->code->header.e_type != ET_REL)
		return false;
	read_relocations(object);
	for (size_t i = 0; i < length; i++) {
		const struct reference *found =
			map_get(&object->references, address + i, RELOCATION);

		if (found) {
			*reference = *found;
			return true;
		}
	}
	return false;
}

/* A table names code by four bytes: its address, or its distance from those bytes. */
static uint64_t take_code_address(struct object *object, struct tapline_cursor *table, uint64_t at)
{
	uint64_t word = tapline_take_unsigned(table, 4);
	uint64_t address = at + (uint64_t)tapline_sign_extend(word, 32);
	unsigned bits = 8U * object->description.arch->word_size;
	struct reference reference;

	if (object_reference_in(object, at, 1, &reference))
		return address + (uint64_t)reference.distance;
	return bits == 32 && object_is_code(object, word) ? word : tapline_low_bits(address, bits);
}

/* Each entry starts with the instruction and its target. */
static void read_table(struct object *object, uint64_t start, uint64_t end, uint32_t entry_size,
                       enum listed_branch kind)
{
	size_t length;
	const unsigned char *bytes = object_bytes_at(object, start, &length);
	struct tapline_cursor table = tapline_cursor_over(bytes, MIN(length, end - start),
	                                                  object->description.arch->big_endian);

	for (uint64_t at = start; entry_size >= 8 && table.left >= entry_size; at += entry_size) {
		uint64_t from = take_code_address(object, &table, at);
		uint64_t to = take_code_address(object, &table, at + 4);
		uint64_t *target = arena_copy(&object->arena, &to, sizeof(to));

		tapline_take_bytes(&table, entry_size - 8);
		map_put(&object->references, from, kind, target);
		map_put(&object->references, to, LISTED_TARGET, target);
	}
}

static uint64_t address_of(struct object *object, const char *name)
{
	symbol_list found = { 0 };

	object_find_symbols(object, name, false, &object->arena, &found);
	return found.count ? found.items->address : 0;
}

static void read_tables(struct object *object)
{
	const struct tapline_arch *arch = object->description.arch;

	if (!object->code || !map_first_sight(&object->references, 0, TABLES_READ))
		return;
	const struct section *fixups = image_section_named(object->code, FIXUPS);
	const struct section *keys = image_section_named(object->code, KEYS);
	uint32_t key_size = 8U + arch->word_size;

	if (fixups)
		read_table(object, fixups->address, fixups->address + fixups->size,
		           arch->exception_entry_size, LISTED_FIXUP);
	if (keys)
		read_table(object, keys->address, keys->address + keys->size, key_size, LISTED_KEY);
	else if (object->description.kind == TAPLINE_OBJECT_KERNEL && arch->optimized_probe_length)
		read_table(object, address_of(object, "__start_" KEYS),
		           address_of(object, "__stop_" KEYS), key_size, LISTED_KEY);
}

uint64_t object_listed_target(struct object *object, enum listed_branch kind, uint64_t address)
{
	read_tables(object);
	const uint64_t *target = map_get(&object->references, address, kind);

	return target ? *target : 0;
}

bool object_is_listed_target(struct object *object, uint64_t address)
{
	read_tables(object);
	return map_get(&object->references, address, LISTED_TARGET) != NULL;
}
