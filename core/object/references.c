/* SPDX-License-Identifier: MIT */
/* Where a module's branches will lead once the kernel has relocated them. */
#include "object/private.h"

static bool read_entry(Elf_Data *entries, uint32_t type, int index, GElf_Rela *entry)
{
	GElf_Rel plain;

	if (type == SHT_RELA)
		return gelf_getrela(entries, index, entry) != NULL;
	/* The addend is in the instruction, so whoever decodes that has counted it. */
	if (!gelf_getrel(entries, index, &plain))
		return false;
	*entry = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

static void read_references(struct object *object, const struct section *section)
{
	const struct image *image = object->code;
	const struct section *sections = image->sections.items;
	const struct section *table = &sections[section->link];
	Elf_Data *entries = image_table(image, section);
	Elf_Data *symbols = image_table(image, table);
	GElf_Rela entry;
	GElf_Sym symbol;

	for (int i = 0; read_entry(entries, section->type, i, &entry); i++) {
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
		map_put(&object->references, address, 0, reference);
	}
}

static bool relocates_code(const struct image *image, const struct section *section)
{
	return (section->type == SHT_RELA || section->type == SHT_REL) &&
	       section->link < image->sections.count && section->info < image->sections.count &&
	       image->sections.items[section->info].flags & SHF_EXECINSTR;
}

bool object_reference_in(struct object *object, uint64_t address, size_t length,
                         struct reference *reference)
{
	if (!object->code || object->code->header.e_type != ET_REL)
		return false;
	if (!object->has_read_references)
		LIST_EACH (section, &object->code->sections)
			if (relocates_code(object->code, section))
				read_references(object, section);
	object->has_read_references = true;
	for (size_t i = 0; i < length; i++) {
		const struct reference *found = map_get(&object->references, address + i, 0);

		if (found) {
			*reference = *found;
			return true;
		}
	}
	return false;
}
