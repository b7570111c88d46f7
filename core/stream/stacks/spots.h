/* SPDX-License-Identifier: MIT */
/*
 * All that is known of an address of code: its frames, its unwinding rules, whether a call returns
 * there. Each is worked out once, when first asked for, and shared by all processes.
 */
#ifndef STREAM_STACKS_SPOTS_H
#define STREAM_STACKS_SPOTS_H

#include "stream/stacks/binaries.h"
#include "stream/stacks/rules.h"

enum answer { ANSWER_UNKNOWN, ANSWER_NO, ANSWER_YES };

struct spot {
	struct binary *binary; /* NULL: nothing is mapped there */
	struct object *object; /* NULL: it was not found, or has no such address */
	uint64_t address;      /* in the object */
	uint64_t shown_address;
	uint16_t context;
	bool returned_to; /* the code that matters is just before the address */
	bool after_call;  /* that is a call, as far as can be seen */
	bool has_symbol;
	struct symbol symbol;

	const struct tapline_frame *frames; /* NULL until spots_name() */
	uint32_t frame_count;
	bool is_trampoline; /* the kernel's, for return probes; known once named */

	bool rules_searched;
	const struct rules *rules;

	/* What the walkers have learnt. */
	enum answer is_signal_return;
	enum answer chain_has_caller;
	enum answer is_outermost;
	enum answer frame_is_complete;
	const struct tail_calls *last_tail_calls;
};

#define SPOTS_RECENT 4096

/* Set `binaries` and zero the rest. */
struct spots {
	struct binaries *binaries;
	struct arena arena;
	struct map by_place;
	struct map tail_calls; /* by the caller's spot and the callee's */
	/* By run-time address: it saves the search for the mapping, and cannot grow. */
	struct recent_spot {
		uint64_t space, address;
		struct spot *spot;
	} recent[SPOTS_RECENT];
};

/* Where to look addresses up. */
struct scope {
	enum tapline_context context;
	const struct space *space;     /* NULL if there is none */
	const struct process *process; /* may be NULL */
};

void spots_release(struct spots *spots);

/* Never NULL. A return address keeps its mode bits. */
struct spot *spots_find(struct spots *spots, const struct scope *scope, uint64_t address,
                        bool returned_to);
void spots_name(struct spots *spots, struct spot *spot);
/* NULL if there is no call frame information. */
const struct rules *spots_rules(struct spots *spots, struct spot *spot);

static inline bool spot_starts_function(const struct spot *spot)
{
	return spot->has_symbol && !spot->returned_to && spot->symbol.address == spot->address;
}

static inline bool spots_share_function(const struct spot *a, const struct spot *b)
{
	return a->has_symbol && b->has_symbol && a->object == b->object &&
	       a->symbol.address == b->symbol.address;
}

#endif
