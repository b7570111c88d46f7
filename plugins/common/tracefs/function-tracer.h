/* SPDX-License-Identifier: MIT */
/*
 * The event ftrace:function: each call of a traceable kernel function, with its return address.
 *
 * Through perf, the kernel would register a tracer for each CPU and each new task, and patch every
 * function again for the second. So this uses a tracefs instance of its own, which leaves other
 * users of ftrace alone, and reads its pages.
 */
#ifndef TRACEFS_FUNCTION_TRACER_H
#define TRACEFS_FUNCTION_TRACER_H

#include "common/tracefs/owner.h"
#include "common/tracefs/streams.h"

#define FUNCTION_EVENT "ftrace:function"

/* A zeroed one is off. */
struct function_tracer {
	const struct tracefs *tracefs; /* NULL until the instance exists */
	char folder[64];
	struct tapline_event_type type;
	struct call_feed *feeds; /* one for each CPU */
	uint32_t feed_count;
	uint32_t word_size;
	size_t page_size;
	int64_t clock_offset;
	uint64_t watermark, lost;
};

/* Does nothing unless the request names the event. If the kernel refuses, it only warns. */
int function_tracer_arm(struct function_tracer *tracer, const struct tracefs *tracefs,
                        struct owner *owner, const struct streams *streams,
                        const struct tapline_setup *setup, struct tapline_error *error);
void function_tracer_switch(const struct function_tracer *tracer, bool on);
/* Delivers all the calls up to a time, in order. */
void function_tracer_drain(struct function_tracer *tracer, uint64_t until,
                           const struct tapline_sink *sink);
void function_tracer_release(struct function_tracer *tracer);

#endif
