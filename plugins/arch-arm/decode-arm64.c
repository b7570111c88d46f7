/* SPDX-License-Identifier: MIT */
/* What an A64 instruction does to the flow of control. */
#include "arch-arm/arm.h"

static enum tapline_flow flow_through_register(uint32_t word)
{
	switch (bit_field(word, 21, 3)) {
	case 0:
		return TAPLINE_FLOW_JUMP;
	case 1:
		return TAPLINE_FLOW_CALL;
	default:
		return TAPLINE_FLOW_RETURN;
	}
}

static void classify(uint32_t word, uint64_t address, struct tapline_instruction *instruction)
{
	start_instruction(instruction, 4);
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		set_branch(instruction, word >> 31 ? TAPLINE_FLOW_CALL : TAPLINE_FLOW_JUMP, address,
		           bit_field(word, 0, 26) << 2, 28);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
		/* b.cond, cbz, cbnz */
		set_branch(instruction, TAPLINE_FLOW_JUMP, address, bit_field(word, 5, 19) << 2,
		           21);
		instruction->conditional = true;
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		set_branch(instruction, TAPLINE_FLOW_JUMP, address, bit_field(word, 5, 14) << 2,
		           16);
		instruction->conditional = true;
	} else if ((word & 0x7e000000) == 0x74000000) { /* cbgt and the like */
		set_branch(instruction, TAPLINE_FLOW_JUMP, address, bit_field(word, 5, 9) << 2, 11);
		instruction->conditional = true;
	} else if ((word & 0xfe1f0000) == 0xd61f0000) {
		instruction->flow = flow_through_register(word);
	} else if ((word & 0xffc0001f) == 0x5500001f) { /* retaasppc, retabsppc */
		instruction->flow = TAPLINE_FLOW_RETURN;
	} else if ((word & 0xffe0001f) == 0xd4200000 || word >> 16 == 0) { /* brk, udf */
		instruction->flow = TAPLINE_FLOW_TRAP;
	} else if ((word & 0xffffff3f) == 0xd503241f) { /* bti */
		instruction->flow = TAPLINE_FLOW_LANDING;
	} else if (word == ARM64_NOP) {
		instruction->flow = TAPLINE_FLOW_NOP;
	}
}

/* Where a field cannot name the stack pointer, 31 is the zero register. */
static uint64_t unless_zero(uint64_t registers)
{
	return registers & ~(UINT64_C(1) << ARM64_SP);
}

/* Of ldr, str, ldp and stp in their plain forms. False for any other. */
static bool describe_transfer(uint32_t word, struct tapline_instruction *instruction)
{
	bool is_pair = (word & 0x3a000000) == 0x28000000, is_vector = bit_field(word, 26, 1);
	bool is_scaled = (word & 0x3b000000) == 0x39000000;
	bool is_unscaled = (word & 0x3b200000) == 0x38000000;
	bool is_indexed = (word & 0x3b200c00) == 0x38200800;
	bool loads = bit_field(word, 22, is_pair || is_vector ? 1 : 2);

	if (!is_pair && !is_scaled && !is_unscaled && !is_indexed)
		return false;
	instruction->writes_memory = !loads;
	if (loads && !is_vector)
		instruction->writes = unless_zero(register_bit(word, 0, 5) |
		                                  (is_pair ? register_bit(word, 10, 5) : 0));
	if (is_pair ? bit_field(word, 23, 1) : is_unscaled && bit_field(word, 10, 1))
		instruction->writes |= register_bit(word, 5, 5);
	return true;
}

static bool describe_effects(uint32_t word, struct tapline_instruction *instruction)
{
	if (instruction->flow != TAPLINE_FLOW_NEXT)
		return instruction->flow != TAPLINE_FLOW_CALL &&
		       instruction->flow != TAPLINE_FLOW_TRAP;
	if ((word & 0xffffff1f) == 0xd503231f) { /* paciasp, autiasp and the like */
		instruction->writes = UINT64_C(1) << ARM64_LR;
		return true;
	}
	if ((word & 0x1fe00000) == 0x1a400000) /* ccmp */
		return true;
	/* Arithmetic; the one-operand kind includes some that sign x17 or x30 and name neither. */
	if (bit_field(word, 26, 3) == 4 || (bit_field(word, 25, 3) == 5 && word >> 16 != 0xdac1)) {
		bool sets_flags =
			(word & 0x3f000000) == 0x31000000 || (word & 0x3f000000) == 0x2b000000 ||
			(word & 0x7f800000) == 0x72000000 || (word & 0x1f000000) == 0x0a000000;

		instruction->writes = sets_flags ? unless_zero(register_bit(word, 0, 5))
		                                 : register_bit(word, 0, 5);
		return true;
	}
	return describe_transfer(word, instruction);
}

static int64_t adr_offset(uint32_t word)
{
	return tapline_sign_extend(bit_field(word, 5, 19) << 2 | bit_field(word, 29, 2), 21);
}

static uint64_t data_address_of(uint32_t word, uint64_t address)
{
	if ((word & 0x9f000000) == 0x10000000) /* adr */
		return address + (uint64_t)adr_offset(word);
	if ((word & 0x3b000000) == 0x18000000) /* ldr of a literal */
		return address + (uint64_t)tapline_sign_extend(bit_field(word, 5, 19) << 2, 21);
	return 0;
}

bool arm64_decode(const struct tapline_code *code, struct tapline_instruction *instruction)
{
	if (code->length < 4 || code->address % 4)
		return false;
	uint32_t word = word_at(code, 0);

	classify(word, code->address, instruction);
	instruction->knows_effects = describe_effects(word, instruction);
	instruction->keeps_floats = UINT32_MAX;
	if ((word & 0x0e000000) == 0x0c000000 &&
	    !instruction->writes_memory) /* a load of vectors */
		instruction->keeps_floats = 0;
	instruction->data_address = data_address_of(word, code->address);
	return true;
}

/* A stub is: [bti c]; adrp x16; ldr x17, [x16, #N]; add x16, x16, #N; [autia1716]; br x17. */
bool arm64_jump_slot(const struct tapline_code *code, uint64_t *slot)
{
	size_t start = word_at(code, 0) == 0xd503245f ? 4 : 0;
	size_t end = start + (word_at(code, start + 12) == 0xd503219f ? 16 : 12);
	uint32_t page = word_at(code, start), load = word_at(code, start + 4);

	*slot = ((code->address + start) & ~UINT64_C(0xfff)) + ((uint64_t)adr_offset(page) << 12) +
	        UINT64_C(8) * bit_field(load, 10, 12);
	return (page & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211 &&
	       (word_at(code, start + 8) & 0xffc003ff) == 0x91000210 &&
	       word_at(code, end) == 0xd61f0220;
}

bool arm64_source_operand(const struct tapline_code *code, struct tapline_operand *operand)
{
	uint32_t word = word_at(code, 0);

	set_register_operand(operand, bit_field(word, 5, 5));
	return (word & 0xfedf0000) == 0xd61f0000; /* br, blr, and those that check a signature */
}

bool arm64_ends_with_call(const struct tapline_code *code)
{
	struct tapline_instruction instruction = { .size = sizeof(instruction) };

	if (code->length < 4 || code->symbol_value % 4)
		return false;
	classify(word_at(code, code->length - 4), 0, &instruction);
	return instruction.flow == TAPLINE_FLOW_CALL;
}
