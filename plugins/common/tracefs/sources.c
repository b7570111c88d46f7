/* SPDX-License-Identifier: MIT */
#include "common/tracefs/sources.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/tracefs/filter.h"
#include "common/tracefs/tasks.h"
#include "common/tracepoint-format.h"

/* Each costs every hit a test. Samples of further threads are dropped when they are read. */
#define MAX_EXCLUDED_THREADS 64

/* Without this, tracing write() would trace our own output, for ever. */
static void write_exclusions(const struct tapline_request *request, struct line *line)
{
	uint32_t count = 0;

	line_clear(line);
	if (request->scope == TAPLINE_SCOPE_COMMAND || !tasks_ids_are_global())
		return;
	for (uint32_t i = 0; i < request->excluded_pid_count; i++) {
		PROC_EACH (threads, request->excluded_pids[i], "task") {
			if (count++ >= MAX_EXCLUDED_THREADS)
				return;
			filter_begin_test(line);
			line_add(line, "common_pid!=%d", (int)threads.id);
		}
	}
}

static int add_source(struct streams *streams, struct source source, struct binding binding,
                      const struct line *filter, struct tapline_error *error)
{
	if (filter->length > 0) {
		source.filter = strdup(filter->text);
		if (!source.filter)
			return fail_for_memory(error);
	}
	return streams_add_source(streams, &source, binding, error);
}

static int add_event(struct streams *streams, const struct probe_event *event,
                     const struct line *exclusions, struct tapline_error *error)
{
	struct source source = { .event = event,
		                 .has_stack = event->class.has_stack,
		                 .in_program = event->class.in_program,
		                 .is_extra = event->class.is_extra,
		                 .in_switch = event->class.in_switch };
	struct binding binding = { .trace_id = event->trace_id, .program = event->program };
	struct line filter = *exclusions;

	filter_write(event, &filter);
	return add_source(streams, source, binding, &filter, error);
}

static int add_tracepoint(struct streams *streams, struct tracepoint_format *format,
                          const struct line *exclusions, struct tapline_error *error)
{
	const struct tapline_request *request = streams->request;
	/* The event may be somebody's persistent return probe, as unsafe to unwind as our own. */
	bool is_unsafe = tracepoint_format_type(format)->kind == TAPLINE_EVENT_RETURN &&
	                 (request->arch->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS);
	struct source source = { .format = format,
		                 .has_stack =
		                         request->stack_mode != TAPLINE_STACK_NONE && !is_unsafe };
	struct binding binding = { .trace_id = tracepoint_format_id(format) };

	return add_source(streams, source, binding, exclusions, error);
}

int sources_add(struct streams *streams, const struct probes *probes,
                const struct tracepoints *tracepoints, const struct tapline_setup *setup,
                struct tapline_error *error)
{
	const struct source side = { .ring = SIDE_RING }, watch = { .ring = WATCH_RING };
	const struct source output = { .is_output = true };
	const struct binding none = { 0 };
	struct line exclusions;

	streams->is_watched =
		streams->request->scope != TAPLINE_SCOPE_ALL || probes->programs.first;
	/* Before the exclusions, which must name its thread. A size that the user chose is all. */
	if (streams->request->user_stack_size > 0 &&
	    streams->host->option_number(streams->host, "ring_size") == 0 &&
	    spooler_start(streams, error) != 0)
		return -1;
	write_exclusions(streams->request, &exclusions);
	if (streams_add_source(streams, &side, none, error) != 0 ||
	    (streams->is_watched && streams_add_source(streams, &watch, none, error) != 0))
		return -1;
	if (streams->handlers && streams->handlers->sites &&
	    streams_add_source(streams, &output, none, error) != 0)
		return -1;
	for (uint32_t i = 0; i < probes->events.count; i++)
		if (probes->events.items[i]->is_defined &&
		    add_event(streams, probes->events.items[i], &exclusions, error) != 0)
			return -1;
	for (uint32_t i = 0; i < tracepoints->count; i++) {
		if (add_tracepoint(streams, tracepoints->items[i].format, &exclusions, error) != 0)
			return -1;
		setup->add_type(setup, tracepoint_format_type(tracepoints->items[i].format));
	}
	return 0;
}
