/* SPDX-License-Identifier: MIT */
/* The model of nested calls, from which `graph` prints and in which `why` searches. */
#ifndef ANALYSIS_CALLS_TREE_H
#define ANALYSIS_CALLS_TREE_H

#include "analysis/calls/functions.h"

enum call_end {
	CALL_UNDER_WAY,
	CALL_RETURNED,
	CALL_END_UNSEEN, /* no probe waited for its return */
	CALL_LEFT,       /* as by longjmp or an exception, or its task ended */
	CALL_END_LOST,   /* events were lost while it was under way */
	CALL_UNFINISHED, /* the trace ended first */
};

enum call_view {
	CALL_SEEN_WHOLE,   /* its children are all the calls that it made */
	CALL_SEEN_IN_PART, /* it may have made more */
	CALL_NOT_ENTERED,  /* nothing inside it was probed */
};

struct call {
	struct call *parent, *first_child, *last_child, *next;
	struct callee *callee; /* "?" if a pointer could not be read */
	/* NULL for an outermost call, and for one that its parent made through unseen others. */
	const struct call_instruction *instruction;
	const struct tapline_location *location; /* of that, or else of its own start */
	uint32_t depth;
	bool is_continuation;  /* the rest of its parent, which gcc has split; it has that depth */
	bool has_deeper_calls; /* which are left out */
	enum call_end end;
	enum call_view view;
	int32_t cpu;           /* on which it began */
	bool is_timed;         /* else it has only an end, and `began` is that too */
	uint64_t began, ended; /* the latter only if it has returned */
	bool has_registers;
	uint64_t registers[2]; /* those of the result; see call_result() */

	/* The rest is the tracker's. */
	struct call_tree *tree;
	struct call *open_child;
	uint64_t frame;
	bool was_entered, is_kept, is_awaited;
};

/* A call made under `parent`, which may be NULL. It is not yet among the parent's children. */
struct call call_under(struct call *parent, struct callee *callee);
/* Makes it the last of them. */
void call_attach(struct call *call);
/* The call after this one in order of entry, or NULL. */
const struct call *call_after(const struct call *call);

#endif
