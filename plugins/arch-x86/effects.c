/* SPDX-License-Identifier: MIT */
/* Which registers an instruction writes, and whether it writes memory. */
#include "arch-x86/effects.h"

#include "arch-x86/x86.h"

/*
 * What each opcode writes, sixteen to a row. A small letter is for an operand of one byte.
 *   .  nothing, or only flags and vector registers      ?  unknown
 *   E  the register or memory in ModRM                  G  the register in ModRM's middle field
 *   X  both             M  the memory in ModRM, if any  R  the register in the opcode
 *   A  ax               D  dx                           C  cx
 *   U  pushes           O  pops the register in the opcode
 *   L  leave            *  depends on more than the opcode
 */
static const char plain_effects[] = "eEgGAA??eEgGAA??"
				    "eEgGAA??eEgGAA??"
				    "eEgGAA??eEgGAA??"
				    "eEgGAA??......??"
				    "RRRRRRRRRRRRRRRR"
				    "UUUUUUUUOOOOOOOO"
				    "???*????UGUG????"
				    "................"
				    "****..xXeEgG?G??"
				    "????????AD?.U?.A"
				    "AA??????..??????"
				    "rrrrrrrrRRRRRRRR"
				    "eE????**?L??????"
				    "eEeE????????????"
				    "CCC.?????.?.????"
				    "?????.**..????**";

static const char escaped_effects[] = "?????????????.??"
				      ".M.M...M.???????"
				      "????????.M.MGG.."
				      "????????????????"
				      "GGGGGGGGGGGGGGGG"
				      "G..............."
				      "................"
				      "........????..*M"
				      "................"
				      "eeeeeeeeeeeeeeee"
				      "???.EE?????EEE?G"
				      "???E??GGG?*EGGGG"
				      "xX.M.G.?RRRRRRRR"
				      "......MG........"
				      ".......M........"
				      ".......?.......?";

int32_t x86_register_numbered(unsigned number, bool extended)
{
	static const int32_t positions[] = { X86_AX, X86_CX, X86_DX, X86_BX,
		                             X86_SP, X86_BP, X86_SI, X86_DI };

	return extended ? X86_R8 + (int32_t)number : positions[number];
}

static char effect_of_group(const struct x86_encoding *encoding, bool long_mode)
{
	unsigned extension = x86_extension(encoding);
	char operand = encoding->opcode & 1 ? 'E' : 'e';

	switch (encoding->opcode) {
	case 0x63: /* movsxd, or arpl */
		return long_mode ? 'G' : '?';
	case 0x80 ... 0x83: /* arithmetic, or cmp */
		return (char)(extension == 7 ? '.' : operand);
	case 0xc6 ... 0xc7: /* mov, or a transaction */
		return (char)(extension == 0 ? operand : '?');
	case 0xf6 ... 0xf7: /* test, not, neg, or products and quotients */
		return (char)(extension < 2 ? '.' : extension < 4 ? operand : '?');
	default: /* inc, dec, call, jmp, push */
		return (char)(extension < 2 ? operand : "??.?U?"[extension - 2]);
	}
}

static char effect_after_0f(const struct x86_encoding *encoding)
{
	char effect = escaped_effects[encoding->opcode];

	if (encoding->vector && (encoding->opcode & 0xf0) == 0x40) /* logic on mask registers */
		return '.';
	if (encoding->vector && (encoding->opcode & 0xf0) == 0x90) /* kmov, kortest */
		return (char)(encoding->opcode == 0x93   ? 'G'
		              : encoding->opcode == 0x91 ? 'M'
		                                         : '.');
	if (effect != '*')
		return effect;
	if (encoding->opcode == 0xba) /* bt, or bts and the like */
		return x86_extension(encoding) == 4 ? '.' : 'E';
	return encoding->repeat ? '.' : 'E'; /* movq into a vector register, or out of one */
}

static char effect_after_0f38(uint8_t opcode)
{
	switch (opcode) {
	case 0x10 ... 0x15: /* with one prefix, these narrow into memory */
	case 0x20 ... 0x25:
	case 0x2e ... 0x35:
	case 0x63:
	case 0x8a ... 0x8e:
	case 0xa0 ... 0xa3:
		return 'M';
	case 0xf2: /* andn, bzhi, shlx and the like */
	case 0xf7:
		return 'G';
	case 0x4b:
	case 0x80 ... 0x82:
		return '?';
	default:
		return opcode < 0xc0 ? '.' : '?';
	}
}

static char effect_after_0f3a(uint8_t opcode)
{
	switch (opcode) {
	case 0x14 ... 0x17: /* extracts an element */
		return 'E';
	case 0x19: /* extracts a part */
	case 0x1b:
	case 0x1d:
	case 0x39:
	case 0x3b:
		return 'M';
	case 0x60 ... 0x63: /* compares strings */
		return 'C';
	case 0xf0: /* rorx */
		return 'G';
	default:
		return '.';
	}
}

static char effect_of(const struct x86_encoding *encoding, bool long_mode)
{
	char effect = plain_effects[encoding->opcode];

	switch (encoding->map) {
	case X86_MAP_PLAIN:
		return (char)(effect == '*' ? effect_of_group(encoding, long_mode) : effect);
	case X86_MAP_0F:
		return effect_after_0f(encoding);
	case X86_MAP_0F38:
		return effect_after_0f38(encoding->opcode);
	case X86_MAP_0F3A:
		return effect_after_0f3a(encoding->opcode);
	default:
		return '?';
	}
}

/* Without a REX prefix, the upper four byte registers are the second bytes of the lower four. */
static uint64_t bit_of(const struct x86_encoding *encoding, unsigned field, uint8_t rex_bit,
                       bool is_byte)
{
	return X86_BIT(x86_register_numbered(field & (is_byte && !encoding->rex ? 3 : 7),
	                                     encoding->rex & rex_bit));
}

static uint32_t unit_of_vector(unsigned number, bool is_extended)
{
	return UINT32_C(1) << X86_XMM((number & 7) + 8 * is_extended) / 16;
}

static bool is_on_integers(const struct x86_encoding *encoding, char effect)
{
	uint8_t opcode = encoding->opcode;

	if (encoding->map == X86_MAP_PLAIN || strchr("GX", effect))
		return true;
	return encoding->map == X86_MAP_0F && !encoding->vector &&
	       ((opcode >= 0x18 && opcode < 0x20) || opcode == 0x0d ||
	        (opcode >= 0x80 && opcode < 0xc2) || (opcode & 0xf8) == 0xc8);
}

/*
 * A vector instruction writes the register in ModRM's middle field, or the other if it is a store.
 * Any may be the MMX's, which uses the x87's registers.
 */
static uint32_t floats_kept(const struct x86_encoding *encoding, char effect)
{
	const uint32_t vectors = UINT32_C(0xffff) << X86_XMM(0) / 16;
	uint8_t opcode = encoding->opcode;
	uint32_t middle = unit_of_vector(encoding->modrm >> 3, encoding->rex & X86_REX_MIDDLE);
	uint32_t other = unit_of_vector(encoding->modrm, encoding->rex & X86_REX_BASE);

	if (is_on_integers(encoding, effect))
		return UINT32_MAX;
	/* Shifts by a constant, vzeroall, gathers and comparisons of strings write others. */
	if (encoding->map == X86_MAP_0F ? (opcode >= 0x71 && opcode <= 0x73) || opcode == 0x77
	                                : (opcode & 0xfc) == 0x90 || (opcode & 0xfc) == 0x60)
		return 0;
	if (!strchr("ME", effect))
		return vectors & ~middle;
	/* In the map after 0f 38, the same opcode is a load with one prefix and a store with
	 * another. */
	if (encoding->map == X86_MAP_0F38)
		return vectors & ~middle & ~other;
	return effect == 'M' && encoding->modrm >= 0xc0 ? vectors & ~other : vectors;
}

void x86_describe_effects(const struct x86_encoding *encoding, bool long_mode,
                          struct tapline_instruction *instruction)
{
	char effect = effect_of(encoding, long_mode);
	bool is_byte = strchr("egxr", effect), names_memory = encoding->modrm < 0xc0;

	instruction->knows_effects = effect != '?';
	instruction->keeps_floats = floats_kept(encoding, effect);
	instruction->writes_memory = effect == 'U' || (strchr("EeXxM", effect) && names_memory);
	if (strchr("EeXx", effect) && !names_memory)
		instruction->writes |= bit_of(encoding, encoding->modrm, X86_REX_BASE, is_byte);
	if (strchr("GgXx", effect))
		instruction->writes |=
			bit_of(encoding, encoding->modrm >> 3, X86_REX_MIDDLE, is_byte);
	if (strchr("RrO", effect))
		instruction->writes |= bit_of(encoding, encoding->opcode, X86_REX_BASE, is_byte);
	if (strchr("UOL", effect))
		instruction->writes |= X86_BIT(X86_SP);
	if (strchr("ADCL", effect))
		instruction->writes |= X86_BIT(effect == 'A'   ? X86_AX
		                               : effect == 'D' ? X86_DX
		                               : effect == 'C' ? X86_CX
		                                               : X86_BP);
}
