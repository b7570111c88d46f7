/* SPDX-License-Identifier: MIT */
/* Follows tasks and their mappings, and turns what a sample has of a stack into named frames. */
#ifndef STREAM_STACKS_H
#define STREAM_STACKS_H

#include <tapline/backend.h>

#include "object/target.h"

struct stacks;

struct stacks_options {
	struct target *target;
	const struct tapline_system *system;
	bool live; /* the records are this machine's, now */
	enum tapline_stack_mode mode;
	uint32_t depth;
	const char *recording; /* its path, in a replay */
	/*
	 * Optional. Gets the mappings found after the survey, as of a module that was loaded since.
	 */
	const struct tapline_sink *discoveries;
};

struct stacks *stacks_create(const struct stacks_options *options);
void stacks_destroy(struct stacks *stacks);
/* Before a live trace starts: does the slow work that its first stack would otherwise wait for. */
void stacks_prepare(struct stacks *stacks, const struct tapline_request *request);

/*
 * Delivers side records for what runs now: the names of the request's tasks and, if asked, their
 * mappings, the kernel's and its modules'. They go the way of any other record.
 */
void stacks_survey(struct stacks *stacks, const struct tapline_request *request, bool mappings,
                   const struct tapline_sink *sink);

/* Takes every record, in order of time. */
void stacks_note(struct stacks *stacks, const struct tapline_record *record);

/* Never NULL. It lives until the next record is noted. */
const char *stacks_comm(struct stacks *stacks, const struct tapline_record *record);
/* NULL if the sample has no stack. The list of frames lives until the next call. */
const struct tapline_stack *stacks_walk(struct stacks *stacks, const struct tapline_sample *sample);
/* The real (not inlined) function at an address in the kernel or a process. Never NULL. */
const struct tapline_frame *stacks_frame_at(struct stacks *stacks, enum tapline_context context,
                                            int32_t pid, uint64_t address);

#endif
