/* SPDX-License-Identifier: MIT */
/*
 * All that is known of an address of code: its frames, its unwinding rules, whether a call returns
 * there. Each is worked out once, when first asked for, and shared by all processes.
 */
#ifndef STREAM_STACKS_LANDMARKS_H
#define STREAM_STACKS_LANDMARKS_H

#include "stream/stacks/binaries.h"
#include "stream/stacks/rules.h"

enum answer { ANSWER_UNKNOWN, ANSWER_NO, ANSWER_YES };

/* Kernel functions that bear on the rest of a stack. */
enum landmark_role {
	LANDMARK_PLAIN,
	LANDMARK_TRAMPOLINE, /* where return probes send returns */
	LANDMARK_EXCEPTION,  /* the frame after it was interrupted, not in a call */
	LANDMARK_LOADER,     /* puts a new program in the place of the old */
};

struct landmark {
	struct binary *binary; /* NULL: nothing is mapped there */
	struct object *object; /* NULL: it was not found, or has no such address */
	uint64_t address;      /* in the object */
	uint64_t shown_address;
	uint16_t context;
	bool returned_to; /* the code that matters is just before the address */
	bool after_call;  /* that is a call, as far as can be seen */
	bool has_symbol;
	struct symbol symbol;

	const struct tapline_frame *frames; /* NULL until landmarks_name() */
	uint32_t frame_count;
	enum landmark_role role; /* known once named */

	bool rules_searched;
	const struct rules *rules;

	/* What the walkers have learnt. */
	enum answer is_signal_return;
	enum answer chain_has_caller;
	enum answer is_outermost;
	enum answer frame_is_complete;
	const struct tail_calls *last_tail_calls;
	struct landmark *somewhere; /* at a function's start: the function, with no line */
};

#define LANDMARKS_RECENT 4096

/* Set `binaries` and zero the rest. */
struct landmarks {
	struct binaries *binaries;
	struct arena arena;
	struct map by_place;
	struct map tail_calls; /* by the caller's landmark and the callee's */
	/* By run-time address: it saves the search for the mapping, and cannot grow. */
	struct recent_landmark {
		uint64_t space, address;
		struct landmark *landmark;
	} recent[LANDMARKS_RECENT];
};

/* Where to look addresses up. */
struct scope {
	enum tapline_context context;
	const struct space *space;     /* NULL if there is none */
	const struct process *process; /* may be NULL */
};

void landmarks_release(struct landmarks *landmarks);

/* Never NULL. A return address keeps its mode bits. */
struct landmark *landmarks_find(struct landmarks *landmarks, const struct scope *scope,
                                uint64_t address, bool returned_to);
void landmarks_name(struct landmarks *landmarks, struct landmark *landmark);
struct landmark *landmarks_find_named(struct landmarks *landmarks, const struct scope *scope,
                                      uint64_t address, bool returned_to);
/* NULL if there is no call frame information. */
const struct rules *landmarks_rules(struct landmarks *landmarks, struct landmark *landmark);

static inline bool landmark_starts_function(const struct landmark *landmark)
{
	return landmark->has_symbol && !landmark->returned_to &&
	       landmark->symbol.address == landmark->address;
}

static inline bool landmarks_share_function(const struct landmark *a, const struct landmark *b)
{
	return a->has_symbol && b->has_symbol && a->object == b->object &&
	       a->symbol.address == b->symbol.address;
}

#endif
