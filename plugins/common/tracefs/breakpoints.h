/* SPDX-License-Identifier: MIT */
/*
 * The event breakpoint:0xADDRESS: a task has come to that instruction of the kernel's. Its fields
 * are the registers. It takes one of the processor's few debug registers and changes no code, so it
 * also works in notrace functions. The kernel refuses it where a trap is unsafe, and on ARM.
 */
#ifndef TRACEFS_BREAKPOINTS_H
#define TRACEFS_BREAKPOINTS_H

#include "common/tracefs/streams.h"

#define BREAKPOINT_PREFIX "breakpoint:"

struct breakpoint {
	uint64_t address;
	const struct tapline_arch *arch;
	uint32_t binding; /* its position */
	struct tapline_event_type type;
	struct tapline_field fields[TAPLINE_MAX_REGISTERS];
	const struct tapline_field *field_list[TAPLINE_MAX_REGISTERS];
	struct tapline_value values[TAPLINE_MAX_REGISTERS];
	const struct tapline_value *value_list[TAPLINE_MAX_REGISTERS];
	struct breakpoint *next;
};

/* Adds a source for each that the request names and the kernel allows. */
int breakpoints_add(struct breakpoint **first, struct streams *streams,
                    struct tapline_error *error);
/* Once they are attached: only those that are have a type. */
void breakpoints_add_types(struct breakpoint *first, const struct streams *streams,
                           const struct tapline_setup *setup);
void breakpoints_free(struct breakpoint *first);

void breakpoint_describe(const struct breakpoint *breakpoint, struct perf_event_attr *attr);
/* Completes a decoded sample, until the next. */
void breakpoint_finish(struct breakpoint *breakpoint, struct tapline_sample *sample);

#endif
