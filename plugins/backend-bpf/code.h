/* SPDX-License-Identifier: MIT */
/* An assembler for BPF instructions. It leaves out what cannot be reached, as the verifier demands.
 */
#ifndef BPF_CODE_H
#define BPF_CODE_H

#include <linux/bpf.h>
#include <tapline/plugin.h>

/* A call takes its arguments in R1 to R5, spoils them, and leaves its result in R0. */
enum reg { R0, R1, R2, R3, R4, R5, R6, R7, R8, R9, FP };

typedef uint32_t label;

/* A zeroed one is empty. */
struct code {
	struct bpf_insn *instructions;
	uint32_t count;
	struct jump *jumps;
	uint32_t jump_count;
	struct target *targets; /* by label */
	uint32_t target_count;
	bool is_unreachable;
	bool has_failed; /* memory ran out */
};

label code_label(struct code *code);
void code_place(struct code *code, label target);
/* Fills in the jumps. Returns 0 or an errno value. */
int code_finish(struct code *code);
/* Adds finished code, which ends by leaving the program. */
void code_append(struct code *code, const struct code *other);
bool code_equal(const struct code *a, const struct code *b);
void code_release(struct code *code);

/* `operation` is BPF_ADD, BPF_MOV or the like. */
void emit_alu(struct code *code, uint8_t operation, enum reg to, enum reg from);
void emit_alu_with(struct code *code, uint8_t operation, enum reg to, int32_t number);
void emit_constant(struct code *code, enum reg to, uint64_t number);
/* Keeps the low `width` bytes, which is 4 or 8. */
void emit_cut(struct code *code, enum reg value, uint32_t width);
void emit_pointer(struct code *code, enum reg to, enum reg base, int32_t offset);
void emit_map(struct code *code, enum reg to, int map);
/* A pointer to the only value of an array. */
void emit_map_value(struct code *code, enum reg to, int map);

void emit_load(struct code *code, uint32_t width, enum reg to, enum reg base, int32_t offset);
void emit_store(struct code *code, uint32_t width, enum reg base, int32_t offset, enum reg from);
void emit_store_constant(struct code *code, uint32_t width, enum reg base, int32_t offset,
                         int32_t number);
/* Both spoil R1. The second is for memory that others may change meanwhile. */
void emit_increment(struct code *code, enum reg base, int32_t offset);
void emit_atomic_add(struct code *code, enum reg base, int32_t offset, int32_t number);

/* `test` is BPF_JEQ, BPF_JSLT or the like. */
void emit_if(struct code *code, enum reg left, uint8_t test, int32_t right, label target);
void emit_if_register(struct code *code, enum reg left, uint8_t test, enum reg right, label target);
void emit_goto(struct code *code, label target);
void emit_call(struct code *code, enum bpf_func_id helper);
/* Calls a helper that takes a map and a key. */
void emit_map_call(struct code *code, enum bpf_func_id helper, int map, enum reg base, int32_t key);
void emit_return(struct code *code, int32_t result);

#endif
