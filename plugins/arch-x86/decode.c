/* SPDX-License-Identifier: MIT */
/* What an instruction does to the flow of control. */
#include "arch-x86/effects.h"
#include "arch-x86/encoding.h"
#include "arch-x86/x86.h"

static void set_branch(struct tapline_instruction *instruction, enum tapline_flow flow,
                       bool conditional)
{
	instruction->flow = flow;
	instruction->conditional = conditional;
	instruction->has_target = true;
}

static void classify_plain(const struct x86_encoding *encoding,
                           struct tapline_instruction *instruction)
{
	unsigned extension = x86_extension(encoding);

	switch (encoding->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: /* loop, jcxz */
		set_branch(instruction, TAPLINE_FLOW_JUMP, true);
		break;
	case 0xc7:
		if (encoding->modrm == 0xf8) /* xbegin */
			set_branch(instruction, TAPLINE_FLOW_JUMP, true);
		break;
	case 0xe8:
		set_branch(instruction, TAPLINE_FLOW_CALL, false);
		break;
	case 0xe9:
	case 0xeb:
		set_branch(instruction, TAPLINE_FLOW_JUMP, false);
		break;
	case 0x9a:
		instruction->flow = TAPLINE_FLOW_CALL;
		break;
	case 0xea:
		instruction->flow = TAPLINE_FLOW_JUMP;
		break;
	case 0xff:
		if (extension >= 2 && extension <= 5)
			instruction->flow = extension < 4 ? TAPLINE_FLOW_CALL : TAPLINE_FLOW_JUMP;
		break;
	case 0xc2:
	case 0xc3:
		instruction->flow = TAPLINE_FLOW_RETURN;
		instruction->knows_effects = true;
		break;
	case 0xca:
	case 0xcb:
	case 0xcf:
		instruction->flow = TAPLINE_FLOW_RETURN;
		break;
	case 0xcc:
		instruction->flow = TAPLINE_FLOW_TRAP;
		break;
	case 0x90:
		if (!encoding->repeat && !(encoding->rex & 1)) /* not pause, nor xchg with r8 */
			instruction->flow = TAPLINE_FLOW_NOP;
		break;
	default:
		break;
	}
}

static void classify_escaped(const struct x86_encoding *encoding,
                             struct tapline_instruction *instruction)
{
	switch (encoding->opcode) {
	case 0x80 ... 0x8f:
		set_branch(instruction, TAPLINE_FLOW_JUMP, true);
		break;
	case 0x07: /* sysret */
	case 0x35: /* sysexit */
		instruction->flow = TAPLINE_FLOW_RETURN;
		break;
	case 0x0b: /* ud2 */
	case 0xb9: /* ud1 */
	case 0xff: /* ud0 */
		instruction->flow = TAPLINE_FLOW_TRAP;
		break;
	case 0x1e:
		if (encoding->repeat && (encoding->modrm | 1) == 0xfb) /* endbr64, endbr32 */
			instruction->flow = TAPLINE_FLOW_LANDING;
		break;
	case 0x1f:
		instruction->flow = TAPLINE_FLOW_NOP;
		break;
	default:
		break;
	}
}

/* In long mode that is relative to the next instruction, and otherwise it is absolute. */
static bool has_bare_displacement(const struct x86_encoding *encoding)
{
	return (encoding->modrm & 0xc7) == 0x05 && !encoding->based_segment &&
	       !encoding->short_address;
}

static bool decode(const struct tapline_code *code, bool long_mode,
                   struct tapline_instruction *instruction)
{
	struct x86_encoding encoding;

	if (!x86_split(code->bytes, code->length, long_mode, &encoding))
		return false;
	uint64_t next = code->address + encoding.length;

	*instruction = (struct tapline_instruction){ .size = instruction->size,
		                                     .length = encoding.length };
	x86_describe_effects(&encoding, long_mode, instruction);
	if (encoding.map == X86_MAP_PLAIN)
		classify_plain(&encoding, instruction);
	else if (encoding.map == X86_MAP_0F && !encoding.vector)
		classify_escaped(&encoding, instruction);
	if (instruction->flow == TAPLINE_FLOW_NOP || instruction->flow == TAPLINE_FLOW_LANDING)
		instruction->knows_effects = true;
	if (instruction->flow == TAPLINE_FLOW_RETURN)
		instruction->pops = long_mode ? 8 : 4;
	if (instruction->has_target)
		instruction->target =
			tapline_low_bits(next + (uint64_t)encoding.immediate, long_mode ? 64 : 32);
	if (long_mode && has_bare_displacement(&encoding))
		instruction->data_address = next + (uint64_t)encoding.displacement;
	return true;
}

static bool jump_slot(const struct tapline_code *stub, bool long_mode, uint64_t *slot)
{
	struct tapline_code code = { .address = stub->address,
		                     .bytes = stub->bytes,
		                     .length = stub->length };
	struct tapline_instruction first = { .size = sizeof(first) };
	struct x86_encoding jump;

	if (decode(&code, long_mode, &first) && first.flow == TAPLINE_FLOW_LANDING) {
		code.address += first.length;
		code.bytes += first.length;
		code.length -= first.length;
	}
	if (!x86_split(code.bytes, code.length, long_mode, &jump) || jump.map != X86_MAP_PLAIN ||
	    jump.opcode != 0xff || x86_extension(&jump) != 4 || !has_bare_displacement(&jump))
		return false;
	*slot = long_mode ? code.address + jump.length + (uint64_t)jump.displacement
	                  : (uint32_t)jump.displacement;
	return true;
}

static bool source_operand(const struct tapline_code *code, bool long_mode,
                           struct tapline_operand *operand)
{
	struct x86_encoding at;

	if (!x86_split(code->bytes, code->length, long_mode, &at) || at.map != X86_MAP_PLAIN ||
	    at.short_operand || at.short_address || at.based_segment)
		return false;
	bool branches = at.opcode == 0xff && (x86_extension(&at) == 2 || x86_extension(&at) == 4);
	bool moves = at.opcode == 0x8b && (!long_mode || (at.rex & X86_REX_WIDE));
	unsigned mode = at.modrm >> 6;
	bool has_sib = mode != 3 && (at.modrm & 7) == 4;
	unsigned base = (has_sib ? at.sib : at.modrm) & 7;
	int32_t index = x86_register_numbered(at.sib >> 3 & 7, at.rex & X86_REX_INDEX);

	operand->base = mode == 0 && base == 5 ? TAPLINE_NONE
	                                       : x86_register_numbered(base, at.rex & X86_REX_BASE);
	operand->index = has_sib && index != X86_SP ? index : TAPLINE_NONE;
	operand->scale = 1U << (at.sib >> 6);
	operand->displacement = at.displacement;
	operand->in_memory = mode != 3;
	return branches || moves;
}

bool x86_64_source_operand(const struct tapline_code *code, struct tapline_operand *operand)
{
	return source_operand(code, true, operand);
}

bool i386_source_operand(const struct tapline_code *code, struct tapline_operand *operand)
{
	return source_operand(code, false, operand);
}

bool x86_jump_is_taken(const struct tapline_code *code, uint64_t flags, bool *taken)
{
	bool carry = flags & 0x1, parity = flags & 0x4, zero = flags & 0x40;
	bool sign = flags & 0x80, overflow = flags & 0x800, less = sign != overflow;
	/* In the order of the opcodes. Each is followed by its opposite. */
	const bool holds[] = { overflow, carry,  zero, carry || zero,
		               sign,     parity, less, less || zero };
	struct x86_encoding jump;

	/* These jumps look the same in both modes. */
	if (!x86_split(code->bytes, code->length, true, &jump) || jump.vector ||
	    jump.map > X86_MAP_0F || (jump.opcode & 0xf0) != (jump.map == X86_MAP_0F ? 0x80 : 0x70))
		return false;
	*taken = holds[jump.opcode >> 1 & 7] != (jump.opcode & 1);
	return true;
}

/* Code cannot be read backwards, so this accepts any length at which a call fits. */
static bool ends_with_call(const struct tapline_code *code, bool long_mode)
{
	for (size_t length = 2; length <= 7 && length <= code->length; length++) {
		struct tapline_code last = { .bytes = code->bytes + code->length - length,
			                     .length = length };
		struct tapline_instruction instruction = { .size = sizeof(instruction) };

		if (decode(&last, long_mode, &instruction) && instruction.length == length &&
		    instruction.flow == TAPLINE_FLOW_CALL)
			return true;
	}
	return false;
}

bool x86_64_decode(const struct tapline_code *code, struct tapline_instruction *instruction)
{
	return decode(code, true, instruction);
}

bool i386_decode(const struct tapline_code *code, struct tapline_instruction *instruction)
{
	return decode(code, false, instruction);
}

bool x86_64_jump_slot(const struct tapline_code *code, uint64_t *slot)
{
	return jump_slot(code, true, slot);
}

bool i386_jump_slot(const struct tapline_code *code, uint64_t *slot)
{
	return jump_slot(code, false, slot);
}

bool x86_64_ends_with_call(const struct tapline_code *code)
{
	return ends_with_call(code, true);
}

bool i386_ends_with_call(const struct tapline_code *code)
{
	return ends_with_call(code, false);
}
