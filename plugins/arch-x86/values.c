/* SPDX-License-Identifier: MIT */
/* What the common integer instructions of x86-64 do with values. */
#include "arch-x86/effects.h"
#include "arch-x86/encoding.h"
#include "arch-x86/x86.h"
#include "common/effects.h"

/* In the order of their opcodes. */
enum arithmetic { ADD, OR, ADC, SBB, AND, SUB, XOR, CMP };

struct operands {
	unsigned width;
	struct tapline_datum middle, other; /* the two that ModRM names */
};

/* Second bytes, such as ah, are not described. */
static struct tapline_datum numbered(const struct x86_encoding *encoding, unsigned field,
                                     uint8_t rex_bit, unsigned width)
{
	field &= 7;
	if (width == 1 && !encoding->rex && field >= 4)
		return UNKNOWN_OPERAND;
	return register_operand((uint32_t)x86_register_numbered(field, encoding->rex & rex_bit));
}

static struct tapline_datum other_operand(const struct x86_encoding *encoding, unsigned width)
{
	unsigned mode = encoding->modrm >> 6;
	bool has_sib = (encoding->modrm & 7) == 4;
	unsigned base = (has_sib ? encoding->sib : encoding->modrm) & 7;

	if (mode == 3)
		return numbered(encoding, encoding->modrm, X86_REX_BASE, width);
	if ((has_sib && ((encoding->sib >> 3 & 7) != 4 || (encoding->rex & X86_REX_INDEX))) ||
	    (mode == 0 && base == 5) || encoding->based_segment || encoding->short_address)
		return memory_operand(TAPLINE_NONE, 0);
	return memory_operand(numbered(encoding, base, X86_REX_BASE, 8).base,
	                      encoding->displacement);
}

static struct operands operands_of(const struct x86_encoding *encoding, bool are_bytes)
{
	unsigned width = are_bytes                      ? 1
	                 : encoding->rex & X86_REX_WIDE ? 8
	                 : encoding->short_operand      ? 2
	                                                : 4;

	return (struct operands){
		width, numbered(encoding, x86_extension(encoding), X86_REX_MIDDLE, width),
		other_operand(encoding, width)
	};
}

/* Each is followed by its opposite. Parity is not described. */
static uint16_t condition_of(uint8_t opcode)
{
	static const uint16_t opposites[] = { (uint16_t)~TAPLINE_WHEN_OVERFLOW,
		                              TAPLINE_WHEN_CARRY,
		                              (uint16_t)~TAPLINE_WHEN_ZERO,
		                              WHEN_ABOVE,
		                              (uint16_t)~TAPLINE_WHEN_NEGATIVE,
		                              0,
		                              (uint16_t)~WHEN_LESS,
		                              WHEN_GREATER };
	uint16_t opposite = opposites[opcode >> 1 & 7];

	return opcode & 1 || !opposite ? opposite : (uint16_t)~opposite;
}

static bool describe_arithmetic(struct tapline_effects *effects, enum arithmetic operation,
                                unsigned width, struct tapline_datum to, struct tapline_datum from)
{
	static const enum tapline_effect_kind kinds[] = {
		[ADD] = TAPLINE_EFFECT_ADD, [OR] = TAPLINE_EFFECT_OR,
		[AND] = TAPLINE_EFFECT_AND, [SUB] = TAPLINE_EFFECT_SUBTRACT,
		[XOR] = TAPLINE_EFFECT_XOR,
	};
	bool is_same =
		to.kind == TAPLINE_DATUM_REGISTER && from.kind == to.kind && from.base == to.base;

	if (operation == CMP || operation == SUB)
		add_comparison(effects, width, to, from);
	if (operation == CMP)
		return true;
	if (to.kind == TAPLINE_DATUM_UNKNOWN || operation == ADC || (operation == SBB && !is_same))
		return false;
	if (operation == SBB) {
		effects->condition = TAPLINE_WHEN_CARRY;
		add_move(effects, width, to, constant_operand(0))->when = TAPLINE_IF_TRUE;
		add_move(effects, width, to, constant_operand(-1))->when = TAPLINE_IF_FALSE;
	} else if (is_same && (operation == XOR || operation == SUB)) {
		add_move(effects, width, to, constant_operand(0));
	} else if (width < 4 && to.kind == TAPLINE_DATUM_REGISTER) {
		add_move(effects, width, to, UNKNOWN_OPERAND);
	} else {
		add_effect(effects, kinds[operation], width, to, to, from);
	}
	if (operation == ADD || operation == SBB)
		add_unknown_flags(effects);
	else if (operation != SUB)
		add_test(effects, width, to, to);
	return true;
}

static bool describe_move(struct tapline_effects *effects, unsigned width, struct tapline_datum to,
                          struct tapline_datum from)
{
	/* It leaves the rest of a register as it is. */
	bool is_partial = width < 4 && to.kind == TAPLINE_DATUM_REGISTER;

	add_move(effects, width, to, is_partial ? UNKNOWN_OPERAND : from);
	return to.kind != TAPLINE_DATUM_UNKNOWN;
}

static void describe_push(struct tapline_effects *effects, struct tapline_datum from)
{
	add_move(effects, 8, memory_operand(X86_SP, -8), from);
	add_offset(effects, 8, X86_SP, -8);
}

static void describe_pop(struct tapline_effects *effects, struct tapline_datum to)
{
	add_move(effects, 8, to, memory_operand(X86_SP, 0));
	add_offset(effects, 8, X86_SP, 8);
}

static bool describe_unary(const struct x86_encoding *encoding, struct operands in,
                           struct tapline_effects *effects)
{
	unsigned extension = x86_extension(encoding);

	if (extension == 0) {
		add_test(effects, in.width, in.other, constant_operand(encoding->immediate));
	} else if (extension == 2 && in.width >= 4) { /* not */
		add_effect(effects, TAPLINE_EFFECT_XOR, in.width, in.other, in.other,
		           constant_operand(-1));
	} else if (extension == 3 && in.width >= 4) { /* neg */
		add_comparison(effects, in.width, constant_operand(0), in.other);
		add_effect(effects, TAPLINE_EFFECT_SUBTRACT, in.width, in.other,
		           constant_operand(0), in.other);
	}
	return effects->count > 0;
}

static bool describe_plain(const struct x86_encoding *encoding, struct tapline_effects *effects)
{
	uint8_t opcode = encoding->opcode;
	struct operands in = operands_of(encoding, !(opcode & 1)),
			wide = operands_of(encoding, false);
	struct tapline_datum immediate = constant_operand(encoding->immediate);
	struct tapline_datum ax = register_operand(X86_AX);
	struct tapline_datum named = numbered(encoding, opcode, X86_REX_BASE, 8);

	if (opcode < 0x40 && (opcode & 7) < 6)
		return describe_arithmetic(effects, opcode >> 3, in.width,
		                           opcode & 4   ? ax
		                           : opcode & 2 ? in.middle
		                                        : in.other,
		                           opcode & 4   ? immediate
		                           : opcode & 2 ? in.other
		                                        : in.middle);
	switch (opcode) {
	case 0x50 ... 0x57:
		describe_push(effects, named);
		return true;
	case 0x58 ... 0x5f:
		describe_pop(effects, named);
		return true;
	case 0x63:
		add_widening(effects, in.width, in.middle, in.other, 4, true);
		return true;
	case 0x68:
	case 0x6a:
	case 0x9c:
		describe_push(effects, UNKNOWN_OPERAND);
		return true;
	case 0x70 ... 0x7f:
		effects->condition = condition_of(opcode);
		return true;
	case 0x80 ... 0x83:
		return describe_arithmetic(effects, x86_extension(encoding), in.width, in.other,
		                           immediate);
	case 0x84 ... 0x85:
		add_test(effects, in.width, in.other, in.middle);
		return true;
	case 0x87: /* xchg */
		add_move(effects, in.width, in.middle, in.other);
		add_move(effects, in.width, in.other, UNKNOWN_OPERAND);
		return true;
	case 0x88 ... 0x89:
		return describe_move(effects, in.width, in.other, in.middle);
	case 0x8a ... 0x8b:
		return describe_move(effects, in.width, in.middle, in.other);
	case 0x8d: /* lea */
		if (in.other.base == TAPLINE_NONE)
			return describe_move(effects, in.width, in.middle, UNKNOWN_OPERAND);
		add_effect(effects, TAPLINE_EFFECT_ADD, in.width, in.middle,
		           register_operand((uint32_t)in.other.base),
		           constant_operand(in.other.number));
		return true;
	case 0x98:
		add_widening(effects, wide.width, ax, ax, wide.width / 2, true);
		return true;
	case 0xa8 ... 0xa9:
		add_test(effects, in.width, ax, immediate);
		return true;
	case 0xb8 ... 0xbf:
		return describe_move(effects, wide.width, named, immediate);
	case 0xc6 ... 0xc7:
		return x86_extension(encoding) == 0 &&
		       describe_move(effects, in.width, in.other, immediate);
	case 0xc9: /* leave */
		add_move(effects, 8, register_operand(X86_SP), register_operand(X86_BP));
		describe_pop(effects, register_operand(X86_BP));
		return true;
	case 0xa4 ... 0xa5: /* movs and stos */
	case 0xaa ... 0xab:
		add_move(effects, 8, register_operand(X86_DI), UNKNOWN_OPERAND);
		add_move(effects, 8, register_operand(X86_CX), UNKNOWN_OPERAND);
		if (opcode < 0xaa)
			add_move(effects, 8, register_operand(X86_SI), UNKNOWN_OPERAND);
		return true;
	case 0xf6 ... 0xf7:
		if (x86_extension(encoding) < 4)
			return describe_unary(encoding, in, effects);
		add_move(effects, 8, ax, UNKNOWN_OPERAND);
		add_move(effects, 8, register_operand(X86_DX), UNKNOWN_OPERAND);
		add_unknown_flags(effects);
		return true;
	case 0xff:
		if (x86_extension(encoding) == 6)
			describe_push(effects, in.other);
		return x86_extension(encoding) >= 2;
	default:
		return opcode == 0xc3 || opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb;
	}
}

static bool describe_escaped(const struct x86_encoding *encoding, struct tapline_effects *effects)
{
	uint8_t opcode = encoding->opcode;
	struct operands in = operands_of(encoding, false);
	struct tapline_datum byte = other_operand(encoding, 1);

	switch (opcode) {
	case 0x40 ... 0x4f: /* cmov */
		effects->condition = condition_of(opcode);
		add_move(effects, in.width, in.middle, in.other)->when = TAPLINE_IF_TRUE;
		return effects->condition != 0;
	case 0x80 ... 0x8f:
		effects->condition = condition_of(opcode);
		return true;
	case 0x90 ... 0x9f: /* set; compilers use no more of the register than that byte */
		effects->condition = condition_of(opcode);
		add_move(effects, 1, byte, constant_operand(1))->when = TAPLINE_IF_TRUE;
		add_move(effects, 1, byte, constant_operand(0))->when = TAPLINE_IF_FALSE;
		return effects->condition != 0 && byte.kind != TAPLINE_DATUM_UNKNOWN;
	case 0xb0 ... 0xb1: /* cmpxchg */
		add_move(effects, 8, register_operand(X86_AX), UNKNOWN_OPERAND);
		add_unknown_flags(effects);
		return true;
	case 0xb6 ... 0xb7:
	case 0xbe ... 0xbf:
		add_widening(effects, in.width, in.middle, opcode & 1 ? in.other : byte,
		             opcode & 1 ? 2 : 1, opcode & 8);
		return true;
	default:
		return opcode == 0x1e || opcode == 0x1f || opcode == 0xae;
	}
}

bool x86_64_describe_values(const struct tapline_code *code, struct tapline_effects *effects)
{
	struct x86_encoding encoding;

	if (!x86_split(code->bytes, code->length, true, &encoding) || encoding.vector)
		return false;
	if (encoding.map == X86_MAP_PLAIN)
		return describe_plain(&encoding, effects);
	return encoding.map == X86_MAP_0F && describe_escaped(&encoding, effects);
}

uint32_t x86_flag_state(uint64_t flags)
{
	return (flags & 0x1 ? 0 : TAPLINE_FLAG_CARRY) | (flags & 0x40 ? TAPLINE_FLAG_ZERO : 0) |
	       (flags & 0x80 ? TAPLINE_FLAG_NEGATIVE : 0) |
	       (flags & 0x800 ? TAPLINE_FLAG_OVERFLOW : 0);
}
