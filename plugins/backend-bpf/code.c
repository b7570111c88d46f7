/* SPDX-License-Identifier: MIT */
#include "backend-bpf/code.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/tracefs/support.h"

struct jump {
	uint32_t position;
	label target;
};

struct target {
	uint32_t position;
	bool is_used;
};

static void add(struct code *code, struct bpf_insn instruction)
{
	if (!code->is_unreachable && !APPEND(code->instructions, code->count, instruction))
		code->has_failed = true;
}

static void emit(struct code *code, uint8_t opcode, enum reg to, enum reg from, int32_t offset,
                 int32_t number)
{
	add(code, (struct bpf_insn){ opcode, to, from, (int16_t)offset, number });
}

label code_label(struct code *code)
{
	if (!APPEND(code->targets, code->target_count, (struct target){ 0 }))
		code->has_failed = true;
	return code->target_count - 1;
}

void code_place(struct code *code, label target)
{
	if (code->has_failed)
		return;
	code->targets[target].position = code->count;
	code->is_unreachable &= !code->targets[target].is_used;
}

int code_finish(struct code *code)
{
	if (code->has_failed)
		return ENOMEM;
	for (const struct jump *at = code->jumps; at < code->jumps + code->jump_count; at++) {
		int64_t distance = (int64_t)code->targets[at->target].position - at->position - 1;

		if (distance != (int16_t)distance)
			return E2BIG;
		code->instructions[at->position].off = (int16_t)distance;
	}
	return 0;
}

void code_append(struct code *code, const struct code *other)
{
	for (uint32_t i = 0; i < other->count; i++)
		add(code, other->instructions[i]);
	code->is_unreachable = true;
}

bool code_equal(const struct code *a, const struct code *b)
{
	return a->count == b->count &&
	       memcmp(a->instructions, b->instructions, a->count * sizeof(*a->instructions)) == 0;
}

void code_release(struct code *code)
{
	free(code->instructions);
	free(code->jumps);
	free(code->targets);
	*code = (struct code){ 0 };
}

void emit_alu(struct code *code, uint8_t operation, enum reg to, enum reg from)
{
	emit(code, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

void emit_alu_with(struct code *code, uint8_t operation, enum reg to, int32_t number)
{
	emit(code, BPF_ALU64 | operation | BPF_K, to, R0, 0, number);
}

/* The one instruction that is twice as long. `kind` says what the number stands for. */
static void emit_wide(struct code *code, enum reg to, uint8_t kind, uint64_t number)
{
	/* NOLINTNEXTLINE(misc-redundant-expression): BPF_LD and BPF_IMM are both 0. */
	emit(code, BPF_LD | BPF_DW | BPF_IMM, to, (enum reg)kind, 0, (int32_t)number);
	emit(code, 0, R0, R0, 0, (int32_t)(number >> 32));
}

void emit_constant(struct code *code, enum reg to, uint64_t number)
{
	if ((int64_t)number == (int32_t)number)
		emit_alu_with(code, BPF_MOV, to, (int32_t)number);
	else
		emit_wide(code, to, 0, number);
}

void emit_cut(struct code *code, enum reg value, uint32_t width)
{
	if (width == sizeof(uint32_t))
		emit(code, BPF_ALU | BPF_MOV | BPF_X, value, value, 0, 0);
}

void emit_pointer(struct code *code, enum reg to, enum reg base, int32_t offset)
{
	emit_alu(code, BPF_MOV, to, base);
	emit_alu_with(code, BPF_ADD, to, offset);
}

void emit_map(struct code *code, enum reg to, int map)
{
	emit_wide(code, to, BPF_PSEUDO_MAP_FD, (uint32_t)map);
}

void emit_map_value(struct code *code, enum reg to, int map)
{
	emit_wide(code, to, BPF_PSEUDO_MAP_VALUE, (uint32_t)map);
}

static uint8_t size_code(uint32_t width)
{
	static const uint8_t sizes[] = { [1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [8] = BPF_DW };

	return sizes[width];
}

void emit_load(struct code *code, uint32_t width, enum reg to, enum reg base, int32_t offset)
{
	emit(code, BPF_LDX | BPF_MEM | size_code(width), to, base, offset, 0);
}

void emit_store(struct code *code, uint32_t width, enum reg base, int32_t offset, enum reg from)
{
	emit(code, BPF_STX | BPF_MEM | size_code(width), base, from, offset, 0);
}

void emit_store_constant(struct code *code, uint32_t width, enum reg base, int32_t offset,
                         int32_t number)
{
	emit(code, BPF_ST | BPF_MEM | size_code(width), base, R0, offset, number);
}

void emit_increment(struct code *code, enum reg base, int32_t offset)
{
	emit_load(code, 8, R1, base, offset);
	emit_alu_with(code, BPF_ADD, R1, 1);
	emit_store(code, 8, base, offset, R1);
}

void emit_atomic_add(struct code *code, enum reg base, int32_t offset, int32_t number)
{
	emit_alu_with(code, BPF_MOV, R1, number);
	emit(code, BPF_STX | BPF_XADD | BPF_W, base, R1, offset, 0);
}

static void emit_jump(struct code *code, uint8_t opcode, enum reg left, enum reg right,
                      int32_t number, label target)
{
	if (code->is_unreachable || code->has_failed)
		return;
	code->targets[target].is_used = true;
	if (!APPEND(code->jumps, code->jump_count, (struct jump){ code->count, target }))
		code->has_failed = true;
	emit(code, BPF_JMP | opcode, left, right, 0, number);
}

void emit_if(struct code *code, enum reg left, uint8_t test, int32_t right, label target)
{
	emit_jump(code, test | BPF_K, left, R0, right, target);
}

void emit_if_register(struct code *code, enum reg left, uint8_t test, enum reg right, label target)
{
	emit_jump(code, test | BPF_X, left, right, 0, target);
}

void emit_goto(struct code *code, label target)
{
	emit_jump(code, BPF_JA, R0, R0, 0, target);
	code->is_unreachable = true;
}

void emit_call(struct code *code, enum bpf_func_id helper)
{
	emit(code, BPF_JMP | BPF_CALL, R0, R0, 0, (int32_t)helper);
}

void emit_map_call(struct code *code, enum bpf_func_id helper, int map, enum reg base, int32_t key)
{
	emit_pointer(code, R2, base, key);
	emit_map(code, R1, map);
	emit_call(code, helper);
}

void emit_return(struct code *code, int32_t result)
{
	emit_alu_with(code, BPF_MOV, R0, result);
	emit(code, BPF_JMP | BPF_EXIT, R0, R0, 0, 0);
	code->is_unreachable = true;
}
