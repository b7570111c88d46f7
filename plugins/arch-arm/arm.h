/* SPDX-License-Identifier: MIT */
/* What the files of the ARM plugin share. */
#ifndef ARCH_ARM_H
#define ARCH_ARM_H

#include <tapline/arch.h>
#include <tapline/cursor.h>

/* A general register's position in its table is its number. */
enum { ARM_THUMB_FP = 7, ARM_FP = 11, ARM_SP = 13, ARM_LR = 14, ARM_PC = 15 };
enum { ARM64_FP = 29, ARM64_LR = 30, ARM64_SP = 31, ARM64_PC = 32 };

#define ARM_THUMB_BIT UINT64_C(1)
#define ARM64_NOP 0xd503201fU

static inline const char *mapping_symbol_of(const struct tapline_code *code)
{
	return code->size > offsetof(struct tapline_code, mapping_symbol) ? code->mapping_symbol
	                                                                  : NULL;
}

/* A label without a type has no Thumb bit. */
static inline bool arm_is_thumb(const struct tapline_code *code)
{
	const char *mark = mapping_symbol_of(code);

	return (code->symbol_value & ARM_THUMB_BIT) || (mark && mark[0] && mark[1] == 't');
}

static inline uint32_t bit_field(uint32_t word, unsigned lowest, unsigned count)
{
	return word >> lowest & ((1U << count) - 1);
}

/* The constant of a 32-bit ARM arithmetic instruction: a byte, rotated. */
static inline uint32_t arm_constant_of(uint32_t word)
{
	uint32_t byte = word & 0xff, turn = 2 * bit_field(word, 8, 4);

	return turn ? byte >> turn | byte << (32 - turn) : byte;
}

/* 0, which is no instruction, where the code ends before it. */
static inline uint32_t word_at(const struct tapline_code *code, size_t offset)
{
	struct tapline_cursor cursor = tapline_cursor_over(code->bytes, code->length, false);

	tapline_take_bytes(&cursor, offset);
	return (uint32_t)tapline_take_unsigned(&cursor, 4);
}

/* The register that a field of an instruction names, as a bit of `writes`. */
static inline uint64_t register_bit(uint32_t word, unsigned lowest, unsigned count)
{
	return UINT64_C(1) << bit_field(word, lowest, count);
}

/* Starts off a decoded instruction as one that just goes on to the next. */
static inline void start_instruction(struct tapline_instruction *instruction, uint32_t length)
{
	*instruction = (struct tapline_instruction){ .size = instruction->size, .length = length };
}

/* The target is `offset`, a signed number of so many bits, from `base`. */
static inline void set_branch(struct tapline_instruction *instruction, enum tapline_flow flow,
                              uint64_t base, uint32_t offset, unsigned bits)
{
	instruction->flow = flow;
	instruction->has_target = true;
	instruction->target = base + (uint64_t)tapline_sign_extend(offset, bits);
}

static inline void set_register_operand(struct tapline_operand *operand, uint32_t number)
{
	*operand =
		(struct tapline_operand){ operand->size, (int32_t)number, .index = TAPLINE_NONE };
}

bool arm_locate_argument(const struct tapline_signature *signature, uint32_t index,
                         struct tapline_argument_place *place);
bool arm_decode(const struct tapline_code *code, struct tapline_instruction *instruction);
bool arm_describe_values(const struct tapline_code *code, struct tapline_effects *effects);
uint32_t arm_flag_state(uint64_t flags);
bool arm_jump_slot(const struct tapline_code *code, uint64_t *slot);
bool arm_source_operand(const struct tapline_code *code, struct tapline_operand *operand);
int arm_check_site(const struct tapline_code *code, struct tapline_error *error);
bool arm_ends_with_call(const struct tapline_code *code);
bool arm_step(const struct tapline_walk *walk);
bool arm_step_by_table(const struct tapline_walk *walk);
bool arm_chain_holds_at_start(const struct tapline_walk *walk);
bool arm_step_over_signal(const struct tapline_walk *walk);

bool arm_locate_result(const struct tapline_signature *signature,
                       struct tapline_argument_place *place);
bool arm64_locate_result(const struct tapline_signature *signature,
                         struct tapline_argument_place *place);
bool arm64_locate_argument(const struct tapline_signature *signature, uint32_t index,
                           struct tapline_argument_place *place);
bool arm64_decode(const struct tapline_code *code, struct tapline_instruction *instruction);
bool arm64_describe_values(const struct tapline_code *code, struct tapline_effects *effects);
bool arm64_jump_slot(const struct tapline_code *code, uint64_t *slot);
bool arm64_source_operand(const struct tapline_code *code, struct tapline_operand *operand);
int arm64_check_site(const struct tapline_code *code, struct tapline_error *error);
bool arm64_ends_with_call(const struct tapline_code *code);
bool arm64_step(const struct tapline_walk *walk);
bool arm64_step_over_signal(const struct tapline_walk *walk);

#endif
