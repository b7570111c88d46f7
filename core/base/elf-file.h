/* SPDX-License-Identifier: MIT */
/* The little that the agent, which has no libelf, reads of an ELF file: headers and notes. */
#ifndef BASE_ELF_FILE_H
#define BASE_ELF_FILE_H

#include <elf.h>
#include <tapline/cursor.h>

#include "base/memory.h"

enum { LONGEST_BUILD_ID = 64 };

struct build_id {
	const unsigned char *bytes;
	size_t length; /* 0: there is none */
};

struct note {
	const char *owner;
	uint32_t type;
	struct tapline_cursor content;
};

bool note_next(struct tapline_cursor *notes, struct note *note);
struct build_id build_id_in_notes(struct tapline_cursor notes);
bool build_id_equal(struct build_id a, struct build_id b);
const char *build_id_text(struct arena *arena, struct build_id id);

/* A segment, or a section of notes as if it were one. */
struct elf_part {
	uint32_t type;
	uint64_t offset, address, length;
};

struct elf_outline {
	unsigned word_size; /* 0: it is no ELF file, and the rest is empty */
	unsigned machine;
	LIST_OF(struct elf_part) segments;
	uint64_t layout; /* a digest of where in the file the loaded segments are */
	struct build_id build_id;
	const char *interpreter; /* may be NULL */
};

struct elf_outline elf_outline_read(struct arena *arena, int descriptor);
/* The same by path, which may be NULL. Opens nothing but a regular file. */
struct elf_outline elf_outline_of(struct arena *arena, const char *path);

#endif
