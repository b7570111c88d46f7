/* SPDX-License-Identifier: MIT */
/*
 * Lets a backend count hits by their stacks, though it cannot unwind. A hit whose stack it does not
 * know is delivered, and unwound as any other. The backend is then taught what that walk rested
 * on, with an id for the result, and counts later hits that agree under that id.
 */
#ifndef ANALYSIS_KNOWN_STACKS_H
#define ANALYSIS_KNOWN_STACKS_H

#include "base/map.h"
#include "symbolize/symbolizer.h"
#include "unwind/evidence.h"

/* Set the first two members and zero the rest. */
struct known_stacks {
	const struct tapline_backend *backend;
	void *instance;

	bool is_used;
	struct stack_evidence evidence; /* of the last walk */
	struct arena arena;
	LIST_OF(struct tapline_stack) stacks; /* by id */
	struct map ids;                       /* by the frames: the id plus 1 */
	struct map processes;                 /* those that have had lessons */
	uint64_t modules_digest;
};

void known_stacks_release(struct known_stacks *known);
/* The event has the stack of the last walk, which was the sample's. */
void known_stacks_teach(struct known_stacks *known, const struct tapline_sample *sample,
                        const struct tapline_event *event);
/* Takes side records: what ends a process's mappings ends its stacks. */
void known_stacks_note(struct known_stacks *known, const struct tapline_record *record);
/* Call it often: one module may come to lie where another did, and no record tells. */
void known_stacks_watch_modules(struct known_stacks *known, struct symbolizer *symbolizer,
                                uint64_t time);
/* NULL for an id that was never given. */
const struct tapline_stack *known_stack(const struct known_stacks *known, uint64_t id);

#endif
