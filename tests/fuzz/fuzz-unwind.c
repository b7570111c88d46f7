/* SPDX-License-Identifier: MIT */
/* Unwind tables: the input is read as DWARF's frame instructions, and as ARM's index and tables. */
#include <elf.h>
#include <stdlib.h>

#include "unit/made-up-memory.h"
#include "unwind/cfi.h"

#define MAX_BYTES 512

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An ELF file whose .eh_frame describes all the made-up code with one entry. */
struct file {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3];
	char names[16];
	struct __attribute__((packed)) frames {
		uint32_t common_length, common_id;
		uint8_t version, augmentation, code_scale, data_scale, return_column, padding[3];
		uint32_t length, distance_to_common;
		uint64_t start, range;
		uint8_t instructions[MAX_BYTES];
	} frames;
};

static void make_file(struct file *file, const struct tapline_arch *arch, const uint8_t *data,
                      size_t size)
{
	*file = (struct file){
		.header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		            .e_machine = arch->elf_machine,
		            .e_shoff = offsetof(struct file, sections),
		            .e_shentsize = sizeof(Elf64_Shdr),
		            .e_shnum = 3,
		            .e_shstrndx = 1 },
		.sections = { { 0 },
		              { 0, SHT_STRTAB, .sh_offset = offsetof(struct file, names),
		                .sh_size = sizeof(file->names) },
		              { 1, SHT_PROGBITS, .sh_offset = offsetof(struct file, frames),
		                .sh_size = sizeof(file->frames) } },
		.names = "\0.eh_frame",
		.frames = { .common_length = 12,
		            .version = 1,
		            .code_scale = 1,
		            .data_scale = 0x78, /* -8 */
		            .return_column = 30,
		            .length = 20 + MAX_BYTES,
		            .distance_to_common = 20,
		            .start = MADE_UP_CODE,
		            .range = MADE_UP_INDEX - MADE_UP_CODE },
	};
	memcpy(file->frames.instructions, data, size);
}

static void stand(struct made_up *memory, const struct tapline_arch *arch)
{
	for (uint32_t i = 0; i < arch->register_count; i++)
		tapline_register_set(&memory->registers, i,
		                     tapline_register_at(arch, i)->roles & TAPLINE_REGISTER_PC
		                             ? MADE_UP_CODE + 64
		                             : MADE_UP_STACK + 16 * i);
}

static void step_by_dwarf(struct made_up *memory, const struct tapline_arch *arch,
                          const uint8_t *data, size_t size)
{
	struct arena arena = { 0 };
	Dwarf_Frame *frame = NULL;
	struct file file;

	make_file(&file, arch, data, size);
	elf_version(EV_CURRENT);
	Elf *elf = elf_memory((char *)&file, sizeof(file));
	Dwarf_CFI *table = dwarf_getcfi_elf(elf);

	if (!table)
		abort();
	if (dwarf_cfi_addrframe(table, MADE_UP_CODE + 64, &frame) == 0) {
		const struct cfi *rules = cfi_compile(&arena, arch, frame);

		stand(memory, arch);
		if (rules)
			cfi_step(rules, &memory->walk);
		free(frame);
	}
	arena_release(&arena);
	dwarf_cfi_end(table);
	elf_end(elf);
}

/* libdw makes room for every register up to the highest named, which would take gigabytes. */
static bool may_name_huge_register(const uint8_t *data, size_t size)
{
	for (size_t i = 1; i < size; i++)
		if (data[i - 1] & data[i] & 0x80)
			return true;
	return false;
}

/* It is linked with the ARM plugin, which gives arm and then arm64. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct tapline_arch *arm = (const struct tapline_arch *)tapline_plugins()[0];
	static struct made_up memory;

	if (size == 0 || size > MAX_BYTES)
		return -1;
	made_up_open(&memory);
	for (uint32_t at = MADE_UP_STACK; at < MADE_UP_END; at += 8)
		made_up_write(&memory, at, 8, at % 16 ? MADE_UP_CODE + at % 0x1000 : at + 32);
	if (!may_name_huge_register(data, size))
		step_by_dwarf(&memory, (const struct tapline_arch *)tapline_plugins()[1], data,
		              size);

	memcpy(memory.bytes + MADE_UP_INDEX, data, size);
	memory.index_length = size % 32;
	stand(&memory, arm);
	arm->step_by_table(&memory.walk);
	return 0;
}
