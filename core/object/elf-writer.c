/* SPDX-License-Identifier: MIT */
#include "object/elf-writer.h"

#include <unistd.h>

#include "base/files.h"

struct writer {
	struct arena arena;
	Elf *elf;
	LIST_OF(char) names;
};

static Elf_Data *add_section(struct writer *writer, uint32_t type, struct new_section wanted)
{
	Elf_Scn *section = elf_newscn(writer->elf);
	Elf_Data *data = elf_newdata(section);

	if (!data)
		memory_exhausted();
	gelf_update_shdr(section,
	                 &(GElf_Shdr){ (GElf_Word)writer->names.count, type, .sh_addralign = 1 });
	do
		LIST_ADD(&writer->arena, &writer->names, *wanted.name);
	while (*wanted.name++);
	*data = (Elf_Data){ (void *)wanted.bytes, ELF_T_BYTE, EV_CURRENT, wanted.size,
		            .d_align = 1 };
	return data;
}

int elf_write_sections(const struct image *model, const struct new_section *sections, size_t count)
{
	int file = file_in_memory(NULL, 0);
	struct writer writer = { .elf = elf_begin(file, ELF_C_WRITE, NULL) };
	GElf_Ehdr header = model->header;
	bool is_written = writer.elf && gelf_newehdr(writer.elf, header.e_ident[EI_CLASS]);

	if (is_written) {
		LIST_ADD(&writer.arena, &writer.names, '\0');
		for (size_t i = 0; i < count; i++)
			add_section(&writer, SHT_PROGBITS, sections[i]);
		Elf_Data *names = add_section(&writer, SHT_STRTAB,
		                              (struct new_section){ .name = ".shstrtab" });

		names->d_buf = writer.names.items;
		names->d_size = writer.names.count;
		header.e_shstrndx = (GElf_Half)(count + 1);
		header.e_phnum = 0;
		is_written = gelf_update_ehdr(writer.elf, &header) &&
		             elf_update(writer.elf, ELF_C_WRITE) > 0;
	}
	elf_end(writer.elf);
	arena_release(&writer.arena);
	if (!is_written && file >= 0)
		close(file);
	return is_written ? file : -1;
}
