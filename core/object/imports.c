/* SPDX-License-Identifier: MIT */
/* Symbols that the dynamic linker binds. */
#include "object/private.h"

static bool relocation_at(Elf_Data *table, uint32_t type, int index, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (type == SHT_RELA)
		return gelf_getrela(table, index, relocation) != NULL;
	if (!gelf_getrel(table, index, &plain))
		return false;
	*relocation = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

bool object_import_slot(struct object *object, const char *name, uint64_t *slot)
{
	const struct image *image = object->code;
	const struct section *got = image_section_named(image, ".got");
	const struct section *dynamic = image_section_of_type(image, SHT_DYNSYM);
	Elf_Data *symbols = got && dynamic ? image_table(image, dynamic) : NULL;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!symbols)
		return false;
	LIST_EACH (section, &image->sections) {
		bool is_table = section->type == SHT_RELA || section->type == SHT_REL;
		Elf_Data *table = is_table && (section->flags & SHF_ALLOC)
		                          ? image_table(image, section)
		                          : NULL;

		for (int i = 0; table && relocation_at(table, section->type, i, &relocation); i++) {
			*slot = relocation.r_offset;
			if (*slot - got->address < got->size && relocation.r_addend == 0 &&
			    gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) &&
			    GELF_ST_TYPE(symbol.st_info) == STT_OBJECT &&
			    text_equal(elf_strptr(image->elf, dynamic->link, symbol.st_name), name))
				return true;
		}
	}
	return false;
}
