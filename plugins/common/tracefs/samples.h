/* SPDX-License-Identifier: MIT */
/* Turns the kernel's samples into the SDK's: hits of sites, and events of tracepoints. */
#ifndef TRACEFS_SAMPLES_H
#define TRACEFS_SAMPLES_H

#include "common/tracefs/chain-probes.h"
#include "common/tracefs/join.h"
#include "common/tracefs/probes.h"
#include "common/tracefs/streams.h"

struct samples {
	const struct probes *probes;
	const struct streams *streams;
	struct joiner joiner;
	struct chain_probes *chain_probes; /* may be NULL */
	struct module_watch *modules;
	struct last_sample *last; /* for each CPU and source */
	struct members members;   /* kept only if a source fires for threads out of scope */
	bool keeps_members;
	struct payload *payloads;
	struct tapline_captured *captured;
	unsigned char *room;
	uint64_t kernel_stack[KERNEL_STACK_WORDS];
	uint32_t string_size;
	bool has_told_of_cut, has_told_of_doubt;
};

int samples_prepare(struct samples *samples, struct probes *probes, const struct streams *streams,
                    uint32_t string_size, struct tapline_error *error);
/* Completes the decoded sample, until the next call. False if it is not one to deliver. */
bool samples_finish(struct samples *samples, const struct stream *stream,
                    struct perf_decoded *decoded);
/* Takes each side record, and each loss of them. */
void samples_note(struct samples *samples, const struct tapline_record *record);
/* Records were lost: what waits for a later one may wait in vain. */
void samples_forget(struct samples *samples);
void samples_release(struct samples *samples);

#endif
