/* SPDX-License-Identifier: MIT */
/*
 * A whole trace through tracefs and perf rings: the tracefs backend is this alone, and the bpf
 * backend adds handlers to it. The functions that take a `void *` have the meaning and the type of
 * those in a backend's descriptor.
 */
#ifndef TRACEFS_ENGINE_H
#define TRACEFS_ENGINE_H

#include "common/optimizer.h"
#include "common/tracefs/breakpoints.h"
#include "common/tracefs/follow.h"
#include "common/tracefs/function-tracer.h"
#include "common/tracefs/janitor.h"
#include "common/tracefs/merge.h"

#define ENGINE_ABILITIES                                                                           \
	(TAPLINE_CAN_PROBE_KERNEL | TAPLINE_CAN_PROBE_PROGRAMS | TAPLINE_CAN_TRACEPOINTS |         \
	 TAPLINE_CAN_STACKS | TAPLINE_CAN_ORDER)

extern const struct tapline_option ring_size_option, string_size_option, max_active_option,
	rcu_expedited_option;

#define ENGINE_OPTIONS                                                                             \
	&ring_size_option, &string_size_option, &max_active_option, &rcu_expedited_option

struct engine {
	const struct tapline_host *host;
	struct recipe_options options;
	struct tracefs tracefs;
	struct probes probes;
	struct tracepoints tracepoints;
	struct function_tracer functions;
	struct breakpoint *breakpoints;
	struct chain_probes chain_probes;
	struct streams streams;
	struct samples samples;
	struct merge merge;
	struct swap_guards swap_guards;
	struct copies copies;
	struct follower follower;
	struct janitor janitor;
	struct optimizer_pause optimizer;
	int backlog; /* an eventfd, readable while a drain has left work; or -1 */
	bool has_backlog;
	bool is_stopped;
	uint64_t cpus_checked_at;
	struct probe_counts counts_before, counts;
};

/* `handlers` may be NULL. The engine must not move afterwards. */
int engine_init(struct engine *engine, const struct tapline_host *host, struct handlers *handlers,
                struct tapline_error *error);
void engine_release(struct engine *engine);
/* Opens tracefs, and removes the probes of runs that are dead. */
int engine_open(struct engine *engine, struct tapline_error *error);

int engine_check_capture(void *instance, const struct tapline_place *place,
                         const struct tapline_capture *capture, struct tapline_error *error);
int engine_arm(void *instance, const struct tapline_request *request,
               const struct tapline_setup *setup, struct tapline_error *error);
int engine_start(void *instance, struct tapline_error *error);
int engine_stop(void *instance, struct tapline_error *error);
int engine_descriptor(void *instance);
int engine_drain(void *instance, const struct tapline_sink *sink, uint64_t *watermark,
                 struct tapline_error *error);
int engine_count(void *instance, struct tapline_totals *totals, struct tapline_error *error);

#endif
