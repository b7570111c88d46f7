/* SPDX-License-Identifier: MIT */
#include "debug/floats.h"

#include "debug/long-number.h"

static const struct tapline_float_bank *bank_at(const struct tapline_arch *arch, uint64_t offset)
{
	for (uint32_t i = 0; i < arch->float_bank_count; i++) {
		const struct tapline_float_bank *bank = &arch->float_banks[i];

		if (offset - bank->offset < (uint64_t)bank->count * bank->width &&
		    (bank->width > 8 || offset % bank->width == 0))
			return bank;
	}
	return NULL;
}

const struct tapline_float_bank *float_bank_of_dwarf(const struct tapline_arch *arch,
                                                     uint64_t number, uint32_t *offset)
{
	for (uint32_t i = 0; i < arch->float_bank_count; i++) {
		const struct tapline_float_bank *bank = &arch->float_banks[i];

		if (number - bank->dwarf_number < bank->count) {
			*offset = bank->offset +
			          (uint32_t)(number - bank->dwarf_number) * bank->width;
			return bank;
		}
	}
	return NULL;
}

const struct term *float_register_numbered(struct arena *arena, const struct tapline_arch *arch,
                                           uint32_t number)
{
	const struct tapline_float_bank *bank = arch->float_banks;

	if (arch->float_bank_count == 0 || number >= bank->count)
		return term_unavailable(arena, "it is in a register that probes cannot read");
	return term_float_register(arena, bank->offset + (uint64_t)number * bank->width);
}

struct piece float_register_piece(struct arena *arena, const struct tapline_arch *arch,
                                  uint32_t offset, uint64_t size)
{
	const struct tapline_float_bank *bank = bank_at(arch, offset);
	struct piece piece = { PIECE_NUMBER, .term = term_float_register(arena, offset),
		               .length = 8 };

	if (size > 0 && size <= 4 && bank->width <= 8)
		piece.term =
			term_make(arena, (struct term){ TERM_FLOAT_REGISTER, 4, .number = offset });
	if (bank->width > 8) {
		piece.high = term_float_register(arena, offset + 8);
		piece.length = 16;
	}
	if (!bank->is_extended || size > 8)
		return piece;
	const struct term *number =
		size == 4 || size == 8
			? term_binary(arena, TERM_FLOAT_OF_EXTENDED, piece.term, piece.high)
			: term_unavailable(arena, "its register holds it in another format");

	piece.term = size == 4 ? term_convert(arena, number, NUMBER_DOUBLE, NUMBER_FLOAT) : number;
	piece.high = NULL;
	piece.length = size;
	return piece;
}

uint32_t float_register_units(const struct tapline_arch *arch, const struct term *term)
{
	uint32_t unit = UINT32_MAX, units = 0;

	for (uint32_t i = 0; i < arch->float_bank_count; i++)
		unit = MIN(unit, arch->float_banks[i].width);
	for (uint64_t at = term->number; at < term->number + (term->width ? term->width : 8); at++)
		units |= UINT32_C(1) << MIN(at / unit, 31U);
	return units;
}

const char *float_register_name(struct arena *arena, const struct tapline_arch *arch,
                                uint64_t offset)
{
	const struct tapline_float_bank *bank = bank_at(arch, offset);
	uint32_t within = (uint32_t)offset - bank->offset;

	return arena_format(arena, "%%%s%u%s", bank->name, within / bank->width,
	                    within % bank->width ? ".high" : "");
}

union bits {
	uint64_t integer;
	double wide;
	uint32_t half;
	float narrow;
};

static uint64_t bits_of(double number)
{
	return (union bits){ .wide = number }.integer;
}

static uint64_t bits_of_float(float number)
{
	return (union bits){ .narrow = number }.half;
}

/* False where C leaves the result undefined. */
static bool convert(uint64_t bits, enum number_format from, enum number_format to, uint64_t *result)
{
	double number = from == NUMBER_FLOAT    ? (union bits){ .half = (uint32_t)bits }.narrow
	                : from == NUMBER_DOUBLE ? (union bits){ bits }.wide
	                : from == NUMBER_SIGNED ? (double)(int64_t)bits
	                                        : (double)bits;

	if (to == NUMBER_DOUBLE)
		*result = bits_of(number);
	else if (to == NUMBER_FLOAT) /* an integer must not be rounded twice */
		*result = bits_of_float(from == NUMBER_SIGNED     ? (float)(int64_t)bits
		                        : from == NUMBER_UNSIGNED ? (float)bits
		                                                  : (float)number);
	else if (to == NUMBER_SIGNED && number >= -0x1p63 && number < 0x1p63)
		*result = (uint64_t)(int64_t)number;
	else if (to == NUMBER_UNSIGNED && number > -1 && number < 0x1p64)
		*result = (uint64_t)number;
	else
		return false;
	return true;
}

bool float_apply(enum term_kind kind, uint64_t a, uint64_t b, uint64_t *result)
{
	double left = (union bits){ a }.wide;
	double right = (union bits){ b }.wide;

	switch (kind) {
	case TERM_FLOAT_ADD:
		*result = bits_of(left + right);
		break;
	case TERM_FLOAT_SUBTRACT:
		*result = bits_of(left - right);
		break;
	case TERM_FLOAT_MULTIPLY:
		*result = bits_of(left * right);
		break;
	case TERM_FLOAT_DIVIDE:
		*result = bits_of(left / right);
		break;
	case TERM_FLOAT_EQUAL:
		*result = left == right;
		break;
	case TERM_FLOAT_LESS:
		*result = left < right;
		break;
	case TERM_FLOAT_OF_EXTENDED:
		*result = extended_as_double(a, b);
		break;
	default:
		return convert(a, (enum number_format)(b >> 4), (enum number_format)(b & 15),
		               result);
	}
	return true;
}
