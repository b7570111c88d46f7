/* SPDX-License-Identifier: MIT */
/*
 * Names tasks and addresses. Side records tell which threads exist and what each process has mapped
 * (tasks.h); a mapping leads to the very file that was mapped (binaries.h); and an address in that
 * file leads to its function, line and inlined calls (pc-cache.h).
 */
#ifndef SYMBOLIZE_SYMBOLIZER_H
#define SYMBOLIZE_SYMBOLIZER_H

#include "symbolize/gaps.h"
#include "symbolize/pc-cache.h"

/* A recorded stack, with what recorded.c has added. */
struct filled_stack {
	struct tapline_stack stack;
	LIST_OF(const struct tapline_frame *) frames;
	LIST_OF(uint64_t) addresses;
};

struct symbolizer {
	struct symbolizer_options options;
	const struct tapline_request *request; /* NULL in a replay */
	struct tasks tasks;
	struct pc_cache cache;
	uint64_t losses;      /* how many records have told of one */
	bool knows_all_tasks; /* otherwise, those outside our namespace have the id 0 too */

	/* The rest is private. */
	struct tapline_sink own_sink, quiet_sink;
	const struct system *traced;
	struct gaps gaps;
	struct binaries binaries;
	bool knows_kernel;
	uint64_t modules_digest, modules_time;
	char comm[16];
	struct filled_stack filled;
	struct map filled_locations;
};

struct symbolizer *symbolizer_create(const struct symbolizer_options *options);
void symbolizer_destroy(struct symbolizer *symbolizer);
/* Before a live trace starts: does the slow work that its first stack would otherwise wait for. */
void symbolizer_prepare(struct symbolizer *symbolizer, const struct tapline_request *request);

/*
 * Delivers side records for what runs now: the names of the request's tasks and, if asked, their
 * mappings, the kernel's and its modules'. They go the way of any other record.
 */
void symbolizer_synthesize(struct symbolizer *symbolizer, const struct tapline_request *request,
                           bool mappings, const struct tapline_sink *sink);
/* Takes every side record, in order of time. */
void symbolizer_note(struct symbolizer *symbolizer, const struct tapline_record *record);
/* Makes sure that the kernel's mappings are up to date, as far as these addresses go. */
void symbolizer_refresh_kernel(struct symbolizer *symbolizer, const uint64_t *addresses,
                               uint32_t count, uint64_t time);

/* Never NULL. It lives until the next record is noted. */
const char *symbolizer_comm(struct symbolizer *symbolizer, const struct tapline_record *record);
struct address_context symbolizer_context(struct symbolizer *symbolizer,
                                          enum tapline_context context, int32_t pid);
/* Such as "kmalloc+0x1c", or NULL. It reads no debuginfo, and lives as long as the symbolizer. */
const char *symbolizer_kernel_symbol(struct symbolizer *symbolizer, uint64_t address,
                                     uint64_t time);
/* The real (not inlined) function at an address in the kernel or a process. Never NULL. */
const struct tapline_frame *symbolizer_frame_at(struct symbolizer *symbolizer,
                                                enum tapline_context context, int32_t pid,
                                                uint64_t address);

#endif
