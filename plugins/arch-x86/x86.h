/* SPDX-License-Identifier: MIT */
/* What the files of the x86 plugin share. */
#ifndef ARCH_X86_H
#define ARCH_X86_H

#include <tapline/arch.h>

/* Positions in the register tables. The two modes agree up to X86_R8. */
enum {
	X86_AX,
	X86_DX,
	X86_CX,
	X86_BX,
	X86_SI,
	X86_DI,
	X86_BP,
	X86_SP,
	X86_IP,
	X86_R8,
	X86_R9,
};

/* Where FXSAVE stores a floating-point register. */
#define X86_ST(number) (32 + 16 * (number))
#define X86_XMM(number) (160 + 16 * (number))

#define X86_BIT(position) (UINT64_C(1) << (position))

bool x86_64_locate_argument(const struct tapline_signature *signature, uint32_t index,
                            struct tapline_argument_place *place);
bool x86_64_locate_result(const struct tapline_signature *signature,
                          struct tapline_argument_place *place);
bool i386_locate_result(const struct tapline_signature *signature,
                        struct tapline_argument_place *place);
bool i386_locate_argument(const struct tapline_signature *signature, uint32_t index,
                          struct tapline_argument_place *place);

bool x86_64_decode(const struct tapline_code *code, struct tapline_instruction *instruction);
bool i386_decode(const struct tapline_code *code, struct tapline_instruction *instruction);
bool x86_64_jump_slot(const struct tapline_code *code, uint64_t *slot);
bool i386_jump_slot(const struct tapline_code *code, uint64_t *slot);
bool x86_64_source_operand(const struct tapline_code *code, struct tapline_operand *operand);
bool i386_source_operand(const struct tapline_code *code, struct tapline_operand *operand);
bool x86_jump_is_taken(const struct tapline_code *code, uint64_t flags, bool *taken);
bool x86_64_describe_values(const struct tapline_code *code, struct tapline_effects *effects);
uint32_t x86_flag_state(uint64_t flags);
int x86_64_check_site(const struct tapline_code *code, struct tapline_error *error);
int i386_check_site(const struct tapline_code *code, struct tapline_error *error);
bool x86_64_ends_with_call(const struct tapline_code *code);
bool i386_ends_with_call(const struct tapline_code *code);

bool x86_64_step(const struct tapline_walk *walk);
bool i386_step(const struct tapline_walk *walk);
bool i386_step_over_signal(const struct tapline_walk *walk);

#endif
