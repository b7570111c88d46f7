/* SPDX-License-Identifier: MIT */
/* Where a value's bits are: in memory, in registers, nowhere, or in pieces of each. */
#ifndef DEBUG_STORAGE_H
#define DEBUG_STORAGE_H

#include "debug/term.h"

#define WHOLE_PIECE UINT64_MAX

enum piece_kind {
	PIECE_MEMORY,  /* term: its address */
	PIECE_BLOCK,   /* term: a TERM_BLOCK, read at once */
	PIECE_NUMBER,  /* term: `length` bytes of value; or missing */
	PIECE_BYTES,   /* `length` constant bytes */
	PIECE_POINTER, /* a pointer that was optimised away, to `pointee` + `pointee_offset` */
};

struct piece {
	enum piece_kind kind;
	uint64_t bit_size;   /* of the value that it supplies; WHOLE_PIECE if it is the only one */
	uint64_t bit_offset; /* skipped in the source */
	const struct term *term;
	const struct term *high; /* of a number of more than 8 bytes: the rest */
	bool user;
	const unsigned char *bytes;
	size_t length;
	const struct storage *pointee;
	int64_t pointee_offset;
};

struct storage {
	bool big_endian;
	LIST_OF(struct piece) pieces;
};

const struct storage *storage_of_piece(struct arena *arena, bool big_endian, struct piece piece);
const struct storage *storage_in_memory(struct arena *arena, bool big_endian,
                                        const struct term *address, bool user);
const struct storage *storage_of_number(struct arena *arena, bool big_endian,
                                        const struct term *number, size_t length);
/* Adds a piece at an offset past the others. What lies between is padding. */
void storage_append(struct arena *arena, struct storage *storage, uint64_t bit_offset,
                    struct piece piece);

/* The piece that holds all these bits, with *bit_offset made relative to its source; or NULL. */
const struct piece *storage_piece_at(const struct storage *storage, uint64_t *bit_offset,
                                     uint64_t bit_size);
/* Up to 64 bits, zero-extended. */
const struct term *storage_read(struct arena *arena, const struct storage *storage,
                                uint64_t bit_offset, unsigned bit_size);
/* If no part of it can be had, a missing term that says why; else NULL. */
const struct term *storage_absence(const struct storage *storage);
/* Whether any part needs a register, or is missing. */
bool storage_depends_on_frame(const struct storage *storage);
bool storage_is_in_registers(const struct storage *storage);

#endif
