/* SPDX-License-Identifier: MIT */
/*
 * A compiled function, decoded for following values through it. That takes only its symbol and its
 * bytes, since one failure runs hundreds of functions and debuginfo is slow to read.
 */
#ifndef ANALYSIS_ORIGIN_ROUTINES_H
#define ANALYSIS_ORIGIN_ROUTINES_H

#include "analysis/calls/functions.h"

/* Where a value can be: a register, by its position, or one of these. Sets of them are masks. */
enum {
	CELL_FLAGS = 40,
	CELL_OUT,   /* a caller's variable, which the routine has a pointer to */
	CELL_SLOTS, /* the first of its own on the stack */
	CELL_COUNT = 64,
};

#define CELL_BIT(cell) (UINT64_C(1) << (cell))

/* In an effect, a slot appears as a register, and this kind gives an offset in the frame. */
enum { DATUM_FRAME_ADDRESS = 16 };
/* Where CELL_OUT is taken to be. */
enum { OUT_OFFSET = 1 << 24 };
enum { MAX_ARGUMENTS = MAX_ARGUMENT_REGISTERS };

enum op_kind {
	OP_PLAIN,
	OP_JUMP,
	OP_CALL,
	OP_TAIL_CALL, /* through a pointer, it may be a switch */
	OP_RETURN,
	OP_STOP,
};

typedef LIST_OF(struct op *) op_list;

/* An instruction. */
struct op {
	struct routine *routine;
	uint64_t address;
	uint32_t length;
	enum op_kind kind;
	bool is_conditional, has_own_test;
	bool is_predicated; /* a probe on it fires only if its condition holds */
	bool is_patched;    /* a call that the kernel may have replaced */
	bool is_switch;
	bool is_jumped_to;
	uint16_t condition;
	struct callee *callee; /* NULL for a call through a pointer */
	struct op *next, *target;
	struct op *detour; /* where a static key or a fault may lead */
	bool may_fault;
	op_list previous;
	struct tapline_effect *effects;
	uint32_t effect_count;
	uint64_t live;     /* what is read from here on */
	uint64_t returned; /* the part of that which can become the result */
};

struct frame_slot {
	int64_t offset;
	int64_t owner; /* the start of the variable around it, if its address is taken; else 0 */
};

struct routine {
	struct callee *callee;
	const struct tapline_arch *arch;
	struct op *entry; /* NULL if it cannot be decoded */
	op_list ops, calls;
	op_list cases; /* what nothing but a switch leads to */
	bool is_notrace;
	uint32_t result;
	uint64_t preserved;
	uint32_t arguments[MAX_ARGUMENTS], argument_count; /* registers */
	struct frame_slot slots[CELL_COUNT];               /* from CELL_OUT on */
	uint32_t cell_count;
	bool has_liveness;
};

/* Set the target of the callees' resolver, and zero the rest. */
struct routines {
	struct callees callees;
	struct map by_callee;
	struct map calls;     /* by object and return address */
	struct map traceable; /* by callee */
};

static inline struct arena *routines_arena(struct routines *routines)
{
	return &routines->callees.resolver.arena;
}

void routines_release(struct routines *routines);
struct routine *routine_of(struct routines *routines, struct callee *callee);
/* Without decoding it. */
bool routines_is_notrace(struct routines *routines, struct callee *callee);
/* The call that returns to an address, among the routines that have been asked for; or NULL. */
struct op *routines_call_before(const struct routines *routines, struct object *object,
                                uint64_t address);

/* frames.c: gives cells to the slots, and finds what is live. Call it before reading effects. */
void routine_prepare(struct routine *routine, struct arena *arena);

static inline bool op_is_call(const struct op *op)
{
	return op->kind == OP_CALL || op->kind == OP_TAIL_CALL;
}

#endif
