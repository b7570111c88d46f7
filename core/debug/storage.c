/* SPDX-License-Identifier: MIT */
#include "debug/storage.h"

#include <tapline/cursor.h>

const struct storage *storage_of_piece(struct arena *arena, bool big_endian, struct piece piece)
{
	struct storage *storage = ARENA_NEW(arena, struct storage);

	storage->big_endian = big_endian;
	piece.bit_size = WHOLE_PIECE;
	LIST_ADD(arena, &storage->pieces, piece);
	return storage;
}

const struct storage *storage_in_memory(struct arena *arena, bool big_endian,
                                        const struct term *address, bool user)
{
	return storage_of_piece(arena, big_endian,
	                        (struct piece){ PIECE_MEMORY, .term = address, .user = user });
}

const struct storage *storage_of_number(struct arena *arena, bool big_endian,
                                        const struct term *number, size_t length)
{
	return storage_of_piece(arena, big_endian,
	                        (struct piece){ PIECE_NUMBER, .term = number, .length = length });
}

void storage_append(struct arena *arena, struct storage *storage, uint64_t bit_offset,
                    struct piece piece)
{
	uint64_t filled = 0;

	LIST_EACH (earlier, &storage->pieces)
		filled += earlier->bit_size;
	if (bit_offset > filled)
		LIST_ADD(arena, &storage->pieces,
		         { PIECE_NUMBER, bit_offset - filled, .term = term_optimized_out(arena) });
	if (piece.bit_size > 0)
		LIST_ADD(arena, &storage->pieces, piece);
}

/* The piece that holds this bit. Makes the offset relative to it. */
static const struct piece *piece_around(const struct storage *storage, uint64_t *bit_offset)
{
	LIST_EACH (piece, &storage->pieces) {
		if (*bit_offset < piece->bit_size)
			return piece;
		*bit_offset -= piece->bit_size;
	}
	return NULL;
}

const struct piece *storage_piece_at(const struct storage *storage, uint64_t *bit_offset,
                                     uint64_t bit_size)
{
	const struct piece *piece = piece_around(storage, bit_offset);

	if (!piece || bit_size > piece->bit_size - *bit_offset)
		return NULL;
	*bit_offset += piece->bit_offset;
	return piece;
}

static const struct term *read_bytes(struct arena *arena, const struct storage *storage,
                                     const struct piece *piece, uint64_t offset, uint32_t width)
{
	if (piece->kind == PIECE_MEMORY)
		return term_load(arena, term_with(arena, TERM_ADD, piece->term, offset), width,
		                 piece->user);
	if (piece->kind == PIECE_BLOCK)
		return term_make(arena, (struct term){ TERM_SLICE, width, .number = offset,
		                                       .a = piece->term });
	struct tapline_cursor bytes =
		tapline_cursor_over(piece->bytes, piece->length, storage->big_endian);

	tapline_take_bytes(&bytes, offset);
	uint64_t number = tapline_take_unsigned(&bytes, width);

	return bytes.overrun ? term_optimized_out(arena) : term_constant(arena, number);
}

/* Reads what one access can give of `*bit_size` bits, and says how many that was. */
static const struct term *read_piece(struct arena *arena, const struct storage *storage,
                                     const struct piece *piece, uint64_t bit_offset,
                                     unsigned *bit_size)
{
	if (piece->kind == PIECE_POINTER)
		return term_missing(arena, TAPLINE_OPTIMIZED_OUT,
		                    "the pointer is optimized out, though not what it points to");
	if (piece->kind == PIECE_NUMBER) {
		if (piece->term->kind != TERM_MISSING && bit_offset + *bit_size > 8 * piece->length)
			return term_unavailable(arena, "the debuginfo describes only part of it");
		if (storage->big_endian && bit_offset != 0)
			return term_unavailable(arena, "it is part of a big-endian register");
		if (!piece->high)
			return term_with(arena, TERM_SHIFT_RIGHT, piece->term, bit_offset);
		*bit_size = MIN(*bit_size, 64 - (unsigned)bit_offset % 64);
		return term_with(arena, TERM_SHIFT_RIGHT,
		                 bit_offset < 64 ? piece->term : piece->high, bit_offset % 64);
	}
	/* Never a byte more than it occupies: the next may be on an unmapped page. */
	unsigned skipped = bit_offset % 8;
	unsigned needed = (skipped + *bit_size + 7) / 8;
	unsigned width = 8;

	while (width > needed)
		width /= 2;
	*bit_size = MIN(*bit_size, 8 * width - skipped);
	return term_with(arena, TERM_SHIFT_RIGHT,
	                 read_bytes(arena, storage, piece, bit_offset / 8, width),
	                 storage->big_endian ? 8 * width - skipped - *bit_size : skipped);
}

const struct term *storage_read(struct arena *arena, const struct storage *storage,
                                uint64_t bit_offset, unsigned bit_size)
{
	const struct term *whole = term_constant(arena, 0);

	for (unsigned done = 0; done < bit_size;) {
		uint64_t offset = bit_offset + done;
		const struct piece *piece = piece_around(storage, &offset);

		if (!piece)
			return term_optimized_out(arena);
		unsigned size = (unsigned)MIN(bit_size - done, piece->bit_size - offset);
		const struct term *part =
			read_piece(arena, storage, piece, offset + piece->bit_offset, &size);

		part = term_with(arena, TERM_SHIFT_LEFT, term_extend(arena, part, size, false),
		                 storage->big_endian ? bit_size - done - size : done);
		whole = term_binary(arena, TERM_OR, whole, part);
		done += size;
	}
	return whole;
}

const struct term *storage_absence(const struct storage *storage)
{
	const struct term *absence = NULL;

	LIST_EACH (piece, &storage->pieces) {
		if (!piece->term || piece->term->kind != TERM_MISSING)
			return NULL;
		if (!absence || piece->term->status == TAPLINE_UNAVAILABLE)
			absence = piece->term;
	}
	return absence;
}

bool storage_depends_on_frame(const struct storage *storage)
{
	LIST_EACH (piece, &storage->pieces)
		if (term_contains(piece->term, TERM_REGISTER) ||
		    term_contains(piece->term, TERM_FLOAT_REGISTER) ||
		    (piece->term && piece->term->kind == TERM_MISSING))
			return true;
	return false;
}

bool storage_is_in_registers(const struct storage *storage)
{
	LIST_EACH (piece, &storage->pieces)
		if (piece->kind != PIECE_NUMBER || (piece->term->kind != TERM_REGISTER &&
		                                    piece->term->kind != TERM_FLOAT_REGISTER))
			return false;
	return true;
}
