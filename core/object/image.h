/* SPDX-License-Identifier: MIT */
/* One ELF file, mapped and checked for truncation. An object has one or two. */
#ifndef OBJECT_IMAGE_H
#define OBJECT_IMAGE_H

#include <elfutils/libdwfl.h>
#include <gelf.h>
#include <sys/stat.h>

#include "base/elf-file.h"

struct section {
	const char *name;
	uint32_t type, link, info;
	uint64_t flags, address, size, offset, alignment;
};

struct image {
	struct arena arena;
	const char *path;
	int fd;
	struct stat status;
	Elf *elf;
	GElf_Ehdr header;
	const unsigned char *bytes; /* the whole file, unpacked */
	size_t size;
	LIST_OF(struct section) sections; /* by their ELF numbers */
	LIST_OF(GElf_Phdr) segments;      /* those that are loaded */
	struct build_id build_id;
	Dwfl *relocator;
	Dwfl_Module *relocated;
};

struct image *image_open(const char *path, struct tapline_error *error);
/* Takes the descriptor. If that is negative, fails with errno. */
struct image *image_of_descriptor(int fd, const char *path, struct tapline_error *error);
void image_close(struct image *image);

/* The image may be NULL in these four. */
const struct section *image_section_named(const struct image *image, const char *name);
const struct section *image_section_of_type(const struct image *image, uint32_t type);
const struct section *image_section_at(const struct image *image, uint64_t address);
bool image_has_dwarf(const struct image *image);

/* The bytes as they are in the file; none for a section that takes no room there. */
struct tapline_cursor image_read_section(const struct image *image, const struct section *section);
/* The entries of a table, in the host's byte order. May be NULL. */
Elf_Data *image_table(const struct image *image, const struct section *section);
/* An entry of a table of SHT_RELA or SHT_REL. The latter's addend is in place, and 0 here. */
bool image_table_relocation(Elf_Data *table, uint32_t type, int index, GElf_Rela *relocation);
bool image_file_offset(const struct image *image, uint64_t address, uint64_t *offset);
unsigned image_word_size(const struct image *image);
bool image_is_big_endian(const struct image *image);

/* unpack.c. Both replace the image's descriptor with that of an unpacked copy. */
int image_unpack_file(struct image *image, struct tapline_error *error);
int image_unpack_sections(struct image *image, struct tapline_error *error);
bool image_has_zstd_sections(const struct image *image);

/* relocate.c, for modules. Gives each section an address: that of its twin in `model`, if any. */
void image_lay_out(struct image *image, const struct image *model);
Dwarf *image_relocated_dwarf(struct image *image);
const unsigned char *image_relocated_section(struct image *image, const struct section *section);

#endif
