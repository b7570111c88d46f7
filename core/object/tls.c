/* SPDX-License-Identifier: MIT */
#include "object/tls.h"

#include "object/private.h"

bool object_tls_segment(struct object *object, struct tls_segment *segment)
{
	GElf_Phdr header;

	for (int i = 0; object->code && gelf_getphdr(object->code->elf, i, &header); i++) {
		if (header.p_type != PT_TLS)
			continue;
		*segment = (struct tls_segment){ header.p_vaddr, header.p_filesz, header.p_memsz,
			                         MAX(header.p_align, 1U) };
		return true;
	}
	return false;
}

/* `globs` is NULL unless the entry's value is a name. */
static bool has_dynamic_entry(const struct image *image, int64_t tag, const char *globs)
{
	const struct section *section = image_section_of_type(image, SHT_DYNAMIC);
	Elf_Data *table = section ? image_table(image, section) : NULL;
	GElf_Dyn entry;

	for (int i = 0; table && gelf_getdyn(table, i, &entry); i++) {
		if (entry.d_tag != tag)
			continue;
		const char *name =
			globs ? elf_strptr(image->elf, section->link, (size_t)entry.d_un.d_val)
			      : NULL;

		if (!globs || (name && text_matches_any(globs, name)))
			return true;
	}
	return false;
}

/* libc has an interpreter too, but only a program has a word for debuggers. */
bool object_is_executable(struct object *object)
{
	return object->code && (object->code->header.e_type == ET_EXEC ||
	                        has_dynamic_entry(object->code, DT_DEBUG, NULL));
}

bool object_needs(struct object *object, const char *globs)
{
	return has_dynamic_entry(object->code, DT_NEEDED, globs);
}

static size_t count_in(const struct image *image, uint32_t type, const char *wanted,
                       const char *file, uint64_t *offset)
{
	const struct section *section = image_section_of_type(image, type);
	Elf_Data *table = section ? image_table(image, section) : NULL;
	bool is_in_file = false;
	size_t count = 0;
	GElf_Sym symbol;

	for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
		unsigned kind = GELF_ST_TYPE(symbol.st_info);
		const char *name = kind == STT_FILE || kind == STT_TLS
		                           ? elf_strptr(image->elf, section->link, symbol.st_name)
		                           : NULL;

		if (name && kind == STT_FILE)
			is_in_file = file && strcmp(path_last_component(name), file) == 0;
		else if (text_equal(name, wanted) && symbol.st_shndx != SHN_UNDEF &&
		         (!file || (is_in_file && GELF_ST_BIND(symbol.st_info) == STB_LOCAL)) &&
		         count++ == 0)
			*offset = symbol.st_value;
	}
	return count;
}

bool object_tls_symbol(struct object *object, const char *name, const char *file, uint64_t *offset)
{
	struct tls_segment segment;

	if (!object_tls_segment(object, &segment))
		return false;
	size_t count = file ? 0 : count_in(object->code, SHT_DYNSYM, name, NULL, offset);

	count = count ? count : count_in(object->code, SHT_SYMTAB, name, file, offset);
	count = count ? count
	              : count_in(object_debug_image(object), SHT_SYMTAB, name, file, offset);
	return count == 1;
}
