/* SPDX-License-Identifier: MIT */
/* Makes a small ELF file in memory, for libdw to read in the place of a large one. */
#ifndef OBJECT_ELF_WRITER_H
#define OBJECT_ELF_WRITER_H

#include "object/image.h"

struct new_section {
	const char *name;
	const void *bytes;
	size_t size;
};

/* The file is for the same machine as `model`. Returns a descriptor, or -1. */
int elf_write_sections(const struct image *model, const struct new_section *sections, size_t count);

#endif
