/* SPDX-License-Identifier: MIT */
/*
 * What a walk of a stack rested on, besides the kernel's chain and the process. Any other hit that
 * agrees in all of that has the same stack, and a backend can tell so without unwinding. Only what
 * decides a frame is listed: a saved register counts once a rule goes by it.
 */
#ifndef UNWIND_EVIDENCE_H
#define UNWIND_EVIDENCE_H

#include <tapline/backend.h>

#include "unwind/cfi.h"

/* So many of the kernel's addresses are all but sure to hold a function and its caller. */
#define CHAIN_TO_CALLER 4

struct backtrace;
struct pc_cache;

struct stack_evidence {
	bool ends_at_caller; /* what lies beyond does not matter */
	bool is_enough;      /* else the walk used something that no check can stand for */
	bool has_met_module; /* in this walk or an earlier one */
	uint32_t count;
	struct tapline_stack_check checks[TAPLINE_MAX_STACK_CHECKS];
	/* Where each register's value came from; the kind is 0 once that has been listed. */
	struct tapline_stack_check sources[TAPLINE_MAX_REGISTERS];
	uint64_t untraceable; /* a bit for each register that an expression gave */
};

/* Each of these does nothing unless the backtrace has evidence, and still wants entries. */
void evidence_add(struct backtrace *trace, enum tapline_check_kind kind, uint64_t where,
                  uint64_t value);
void evidence_spoil(struct backtrace *trace);
void evidence_use_chain(struct backtrace *trace, uint32_t length);
void evidence_begin_program(struct backtrace *trace, const struct tapline_registers *registers);
void evidence_use_register(struct backtrace *trace, int index);
/* Before a step by these rules, and after one that has succeeded. */
void evidence_use_rules(struct backtrace *trace, const struct cfi *rules);
void evidence_follow_rules(struct backtrace *trace, const struct cfi *rules, uint64_t old_sp,
                           const struct tapline_registers *registers);

/* After the walk. */
void evidence_finish(struct backtrace *trace, struct pc_cache *cache);

#endif
