/* SPDX-License-Identifier: MIT */
/* What an A64 instruction does to the flow of control, and whether a probe may sit on it. */
#include <errno.h>

#include "arch-arm/arm.h"

#define NOP 0xd503201fU

/* 0, which is no instruction, where the code ends before it. */
static uint32_t word_at(const struct tapline_code *code, size_t offset)
{
	struct tapline_cursor cursor = tapline_cursor_over(code->bytes, code->length, false);

	tapline_take_bytes(&cursor, offset);
	return (uint32_t)tapline_take_unsigned(&cursor, 4);
}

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
	} else if ((word & 0xfe1f0000) == 0xd61f0000) {
		instruction->flow = flow_through_register(word);
	} else if ((word & 0xffe0001f) == 0xd4200000 || word >> 16 == 0) { /* brk, udf */
		instruction->flow = TAPLINE_FLOW_TRAP;
	} else if ((word & 0xffffff3f) == 0xd503241f) { /* bti */
		instruction->flow = TAPLINE_FLOW_LANDING;
	} else if (word == NOP) {
		instruction->flow = TAPLINE_FLOW_NOP;
	}
}

bool arm64_decode(const struct tapline_code *code, struct tapline_instruction *instruction)
{
	if (code->length < 4 || code->address % 4)
		return false;
	classify(word_at(code, 0), code->address, instruction);
	return true;
}

bool arm64_ends_with_call(const struct tapline_code *code)
{
	struct tapline_instruction instruction;

	if (code->length < 4 || code->symbol_value % 4)
		return false;
	classify(word_at(code, code->length - 4), 0, &instruction);
	return instruction.flow == TAPLINE_FLOW_CALL;
}

/* A kernel function starts with two nops, after any `bti`. The second becomes ftrace's call. */
static bool is_ftrace_site(const struct tapline_code *code)
{
	uint64_t offset = code->address - code->symbol_value;

	if (code->length == 0)
		return offset == 4;
	return (offset == 4 || offset == 8) && word_at(code, 0) == NOP && word_at(code, 4) != NOP;
}

int arm64_check_site(const struct tapline_code *code, struct tapline_error *error)
{
	if (code->address % 4)
		return tapline_fail(error, EINVAL,
		                    "not an instruction boundary: arm64 instructions take 4 bytes");
	if (code->in_kernel && is_ftrace_site(code)) {
		tapline_error_set(error, EINVAL, "arm64 keeps this instruction for ftrace's call");
		return tapline_fail_hint(error,
		                         "probe the function's start, or 4 bytes further on");
	}
	/* The trap clears the exclusive monitor, so the loop around the store would never end. */
	if ((word_at(code, 0) & 0x3fa00000) == 0x08000000) {
		tapline_error_set(error, ENOTSUP, "an exclusive load or store cannot be probed");
		return tapline_fail_hint(error, "probe before or after the atomic sequence");
	}
	return 0;
}
