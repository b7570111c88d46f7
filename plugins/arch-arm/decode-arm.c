/* SPDX-License-Identifier: MIT */
/* What an ARM or Thumb instruction does to the flow of control. */
#include "arch-arm/arm.h"

enum { ALWAYS = 14, UNCONDITIONAL = 15 };

/* Loading pc from the stack, or from an APCS frame, is a return. */
static enum tapline_flow flow_of_load(uint32_t base)
{
	return base == ARM_SP || base == ARM_FP ? TAPLINE_FLOW_RETURN : TAPLINE_FLOW_JUMP;
}

static enum tapline_flow flow_of_move(uint32_t source)
{
	return source == ARM_LR ? TAPLINE_FLOW_RETURN : TAPLINE_FLOW_JUMP;
}

static bool computes_pc(uint32_t word)
{
	bool is_compare_or_special = (word & 0x01800000) == 0x01000000;
	bool is_multiply_or_load = (word & 0x02000090) == 0x00000090;

	return (word & 0x0c00f000) == 0x0000f000 && !is_compare_or_special && !is_multiply_or_load;
}

static enum tapline_flow arm_flow(uint32_t word)
{
	if ((word & 0x0ffffff0) == 0x012fff30) /* blx register */
		return TAPLINE_FLOW_CALL;
	if ((word & 0x0ffffff0) == 0x012fff10 || (word & 0x0feffff0) == 0x01a0f000) /* bx, mov */
		return flow_of_move(word & 15);
	if ((word & 0x0ff000f0) == 0x07f000f0 || (word & 0x0ff000f0) == 0x01200070) /* udf, bkpt */
		return TAPLINE_FLOW_TRAP;
	if ((word & 0x0e108000) == 0x08108000) /* ldm with pc */
		return flow_of_load(bit_field(word, 16, 4));
	if ((word & 0x0c50f000) == 0x0410f000 && (word & 0x02000010) != 0x02000010) /* ldr pc */
		return flow_of_load(bit_field(word, 16, 4));
	if (computes_pc(word))
		return TAPLINE_FLOW_JUMP;
	return word == 0xe320f000 || word == 0xe1a00000 ? TAPLINE_FLOW_NOP : TAPLINE_FLOW_NEXT;
}

static int32_t signed_offset(uint32_t word, uint32_t offset)
{
	return bit_field(word, 23, 1) ? (int32_t)offset : -(int32_t)offset;
}

/* What an instruction names relative to pc, which is 8 bytes past it. */
static uint32_t data_address_of(uint32_t word, uint32_t pc)
{
	if (bit_field(word, 16, 4) != ARM_PC)
		return 0;
	if ((word & 0x0f200000) == 0x05000000) /* ldr, ldrb */
		return pc + (uint32_t)signed_offset(word, word & 0xfff);
	if ((word & 0x0f600090) == 0x01400090 && (word & 0x60)) /* ldrd, ldrh */
		return pc + (uint32_t)signed_offset(word, bit_field(word, 8, 4) << 4 | (word & 15));
	if ((word & 0x0f300c00) == 0x0d100800) /* vldr */
		return pc + (uint32_t)signed_offset(word, 4 * (word & 0xff));
	if ((word & 0x0ff00000) == 0x02800000) /* adr */
		return pc + arm_constant_of(word);
	return (word & 0x0ff00000) == 0x02400000 ? pc - arm_constant_of(word) : 0;
}

/* Of ldr, str, ldm and stm. */
static void describe_transfer(uint32_t word, struct tapline_instruction *instruction)
{
	bool multiple = bit_field(word, 27, 1), loads = bit_field(word, 20, 1);
	bool moves_base = bit_field(word, 21, 1) || (!multiple && !bit_field(word, 24, 1));
	bool pops = instruction->flow == TAPLINE_FLOW_RETURN && moves_base &&
	            bit_field(word, 16, 4) == ARM_SP && bit_field(word, 23, 1) &&
	            !bit_field(word, 25, 1);

	instruction->writes_memory = !loads;
	if (loads)
		instruction->writes = multiple ? word & 0xffff : register_bit(word, 12, 4);
	if (pops)
		instruction->pops =
			multiple ? 4 * (uint32_t)__builtin_popcount(word & 0xffff) : word & 0xfff;
	else if (moves_base)
		instruction->writes |= register_bit(word, 16, 4);
}

/* The single registers from `first` on. The last bit stands for all the upper doubles too. */
static uint32_t singles(uint32_t first, uint32_t count)
{
	uint32_t bits = 0;

	for (uint32_t i = first; i < first + count; i++)
		bits |= UINT32_C(1) << (i < 31 ? i : 31);
	return bits;
}

/* A register is named by four bits and one more: a single's lowest, or a double's highest. */
static uint32_t first_single(uint32_t word, unsigned four_at, unsigned one_at, bool is_double)
{
	return 2 * bit_field(word, four_at, 4) + bit_field(word, one_at, 1) * (is_double ? 32 : 1);
}

static uint32_t computed_floats(uint32_t word)
{
	enum { COMPARE = 2, TO_HALF = 1, TO_INTEGER = 6 };
	bool is_double = bit_field(word, 8, 1);
	bool has_one_operand = (word & 0x00b00040) == 0x00b00040;
	uint32_t group = bit_field(word, 17, 3);
	uint32_t single = singles(first_single(word, 12, 22, false), 1);
	uint32_t pair = singles(first_single(word, 12, 22, true), 2);

	if (has_one_operand && group == COMPARE)
		return 0;
	if (has_one_operand && group == TO_HALF)
		return single | pair;
	if (has_one_operand && group == TO_INTEGER)
		return single;
	if (has_one_operand && (word & 0x000f0080) == 0x00070080) /* to the other precision */
		return is_double ? single : pair;
	return is_double ? pair : single;
}

/* No probe can go on one of these, so what they leave as it is matters most. */
static void describe_floats(uint32_t word, struct tapline_instruction *instruction)
{
	bool is_double = bit_field(word, 8, 1);
	bool loads = bit_field(word, 20, 1);
	uint32_t changed = 0;

	if ((word & 0x0f000010) == 0x0e000000) {
		changed = computed_floats(word);
	} else if (bit_field(word, 24, 4) == 0xe) { /* a move of one word */
		instruction->writes = loads ? register_bit(word, 12, 4) : 0;
		if (!loads)
			changed = word & 0x00e00100 ? UINT32_MAX
			                            : singles(first_single(word, 16, 7, false), 1);
	} else if (bit_field(word, 21, 4) == 2) { /* and of two */
		instruction->writes =
			loads ? register_bit(word, 12, 4) | register_bit(word, 16, 4) : 0;
		changed = loads ? 0 : singles(first_single(word, 0, 5, is_double), 2);
	} else {
		bool is_one = (word & 0x01200000) == 0x01000000;

		instruction->writes = bit_field(word, 21, 1) ? register_bit(word, 16, 4) : 0;
		instruction->writes_memory = !loads;
		if (loads)
			changed = singles(first_single(word, 12, 22, is_double),
			                  is_one ? 1U + is_double : bit_field(word, 0, 8));
	}
	instruction->keeps_floats = ~changed;
}

static void describe_effects(uint32_t word, struct tapline_instruction *instruction)
{
	bool is_special = (word & 0x01900000) == 0x01000000;
	bool is_multiply_or_load = (word & 0x02000090) == 0x00000090;

	instruction->knows_effects = true;
	instruction->keeps_floats = UINT32_MAX;
	if ((word & 0x0c000e00) == 0x0c000a00 && bit_field(word, 24, 4) != 0xf)
		describe_floats(word, instruction);
	else if ((bit_field(word, 26, 2) == 1 && (word & 0x02000010) != 0x02000010) ||
	         bit_field(word, 25, 3) == 4)
		describe_transfer(word, instruction);
	else if ((word & 0x0fb00000) == 0x03000000) /* movw, movt */
		instruction->writes = register_bit(word, 12, 4);
	else if (bit_field(word, 26, 2) == 0 && !is_special && !is_multiply_or_load)
		instruction->writes = bit_field(word, 23, 2) == 2 ? 0 : register_bit(word, 12, 4);
	else
		instruction->knows_effects = instruction->flow == TAPLINE_FLOW_JUMP ||
		                             instruction->flow == TAPLINE_FLOW_RETURN;
	instruction->writes &= ~(UINT64_C(1) << ARM_PC);
}

static void classify_arm(uint32_t word, uint64_t address, struct tapline_instruction *instruction)
{
	uint32_t condition = word >> 28;
	uint32_t offset = bit_field(word, 0, 24) << 2;
	uint32_t link = bit_field(word, 24, 1);

	start_instruction(instruction, 4);
	if (bit_field(word, 25, 3) == 5 && condition == UNCONDITIONAL) /* blx, to Thumb */
		set_branch(instruction, TAPLINE_FLOW_CALL, address + 8, offset | link << 1, 26);
	else if (bit_field(word, 25, 3) == 5)
		set_branch(instruction, link ? TAPLINE_FLOW_CALL : TAPLINE_FLOW_JUMP, address + 8,
		           offset, 26);
	else if (condition != UNCONDITIONAL)
		instruction->flow = arm_flow(word);
	instruction->conditional = condition < ALWAYS && instruction->flow != TAPLINE_FLOW_NEXT;
	instruction->predicated = condition < ALWAYS;
	if (instruction->flow == TAPLINE_FLOW_NOP) {
		instruction->knows_effects = true;
		instruction->keeps_floats = UINT32_MAX;
	} else if (condition != UNCONDITIONAL) {
		describe_effects(word, instruction);
		instruction->data_address = data_address_of(word, (uint32_t)address + 8);
	}
}

static void classify_narrow(uint32_t half, uint64_t pc, struct tapline_instruction *instruction)
{
	start_instruction(instruction, 2);
	if (half >> 8 == 0xde || half >> 8 == 0xbe) { /* udf, bkpt */
		instruction->flow = TAPLINE_FLOW_TRAP;
	} else if (half >> 12 == 0xd && half >> 8 != 0xdf) {
		set_branch(instruction, TAPLINE_FLOW_JUMP, pc, bit_field(half, 0, 8) << 1, 9);
		instruction->conditional = true;
	} else if (half >> 11 == 0x1c) {
		set_branch(instruction, TAPLINE_FLOW_JUMP, pc, bit_field(half, 0, 11) << 1, 12);
	} else if ((half & 0xf500) == 0xb100) { /* cbz, cbnz */
		set_branch(instruction, TAPLINE_FLOW_JUMP, pc,
		           bit_field(half, 9, 1) << 6 | bit_field(half, 3, 5) << 1, 8);
		instruction->conditional = true;
	} else if ((half & 0xff87) == 0x4780) { /* blx register */
		instruction->flow = TAPLINE_FLOW_CALL;
	} else if ((half & 0xff87) == 0x4700 || (half & 0xff87) == 0x4687) { /* bx, mov pc */
		instruction->flow = flow_of_move(bit_field(half, 3, 4));
	} else if ((half & 0xff87) == 0x4487) { /* add pc */
		instruction->flow = TAPLINE_FLOW_JUMP;
	} else if (half >> 8 == 0xbd) { /* pop with pc */
		instruction->flow = TAPLINE_FLOW_RETURN;
	} else if (half == 0xbf00 || half == 0x46c0) {
		instruction->flow = TAPLINE_FLOW_NOP;
	}
}

static void classify_wide_branch(uint32_t word, uint64_t pc,
                                 struct tapline_instruction *instruction)
{
	uint32_t sign = bit_field(word, 26, 1);
	uint32_t j1 = bit_field(word, 13, 1);
	uint32_t j2 = bit_field(word, 11, 1);
	uint32_t low = bit_field(word, 0, 11) << 1;
	uint32_t far = sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22 |
	               bit_field(word, 16, 10) << 12 | low;

	if (word & 0x4000) { /* bl; or blx, to aligned ARM code */
		set_branch(instruction, TAPLINE_FLOW_CALL, word & 0x1000 ? pc : pc & ~UINT64_C(3),
		           far, 25);
	} else if (word & 0x1000) {
		set_branch(instruction, TAPLINE_FLOW_JUMP, pc, far, 25);
	} else if (bit_field(word, 22, 4) < ALWAYS) {
		set_branch(instruction, TAPLINE_FLOW_JUMP, pc,
		           sign << 20 | j2 << 19 | j1 << 18 | bit_field(word, 16, 6) << 12 | low,
		           21);
		instruction->conditional = true;
	} else if ((word & 0xfff0f000) == 0xf7f0a000) { /* udf.w */
		instruction->flow = TAPLINE_FLOW_TRAP;
	} else if (word == 0xf3af8000) {
		instruction->flow = TAPLINE_FLOW_NOP;
	}
}

static void classify_wide(uint32_t word, uint64_t pc, struct tapline_instruction *instruction)
{
	start_instruction(instruction, 4);
	if ((word & 0xf8008000) == 0xf0008000)
		classify_wide_branch(word, pc, instruction);
	else if ((word & 0xfff0ffe0) == 0xe8d0f000) /* tbb, tbh */
		instruction->flow = TAPLINE_FLOW_JUMP;
	else if ((word & 0xfe508000) == 0xe8108000 || (word & 0xff70f000) == 0xf850f000)
		instruction->flow = flow_of_load(bit_field(word, 16, 4)); /* ldm or ldr, of pc */
}

bool arm_decode(const struct tapline_code *code, struct tapline_instruction *instruction)
{
	struct tapline_cursor cursor = tapline_cursor_over(code->bytes, code->length, false);
	bool thumb = arm_is_thumb(code);
	uint32_t first = (uint32_t)tapline_take_unsigned(&cursor, thumb ? 2 : 4);

	if (!thumb)
		classify_arm(first, code->address, instruction);
	else if (first < 0xe800)
		classify_narrow(first, code->address + 4, instruction);
	else
		classify_wide(first << 16 | (uint32_t)tapline_take_unsigned(&cursor, 2),
		              code->address + 4, instruction);
	instruction->target = tapline_low_bits(instruction->target, 32);
	return !cursor.overrun && code->address % (thumb ? 2 : 4) == 0;
}

/* A stub adds the distance to its slot to pc, a few bits at a time, and loads pc from there. */
bool arm_jump_slot(const struct tapline_code *code, uint64_t *slot)
{
	uint32_t address = (uint32_t)code->address + 8;
	size_t offset = 0;

	if (arm_is_thumb(code))
		return false;
	for (uint32_t add = 0xe28fc000; (word_at(code, offset) & ~0xfffU) == add;
	     add = 0xe28cc000) {
		address += arm_constant_of(word_at(code, offset));
		offset += 4;
	}
	uint32_t load = word_at(code, offset);

	*slot = address + (uint32_t)signed_offset(load, load & 0xfff);
	return (load & 0xff5ff000) == (offset ? 0xe51cf000 : 0xe51ff000);
}

bool arm_source_operand(const struct tapline_code *code, struct tapline_operand *operand)
{
	uint32_t word = word_at(code, 0);

	set_register_operand(operand, word & 15);
	return !arm_is_thumb(code) && (word & 0x0fffffd0) == 0x012fff10; /* bx, blx */
}

bool arm_ends_with_call(const struct tapline_code *code)
{
	for (size_t length = 2; length <= 4 && length <= code->length; length += 2) {
		struct tapline_code last = { .address = code->address + code->length - length,
			                     .symbol_value = code->symbol_value,
			                     .bytes = code->bytes + code->length - length,
			                     .length = length };
		struct tapline_instruction instruction = { .size = sizeof(instruction) };

		if (arm_decode(&last, &instruction) && instruction.length == length &&
		    instruction.flow == TAPLINE_FLOW_CALL)
			return true;
	}
	return false;
}
