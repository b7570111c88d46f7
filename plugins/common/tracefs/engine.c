/* SPDX-License-Identifier: MIT */
#include "common/tracefs/engine.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/tracefs/attach.h"
#include "common/tracefs/sources.h"

#define CPU_CHECK_INTERVAL (100 * MILLISECOND)

#define OPTION(kind, name, value, text)                                                            \
	const struct tapline_option name##_option = {                                              \
		sizeof(struct tapline_option), TAPLINE_OPTION_##kind, #name, value, text, NULL     \
	}

OPTION(NUMBER, ring_size, "0", "bytes of ring for each CPU; 0 picks 4M to 16M by the trace");
OPTION(NUMBER, string_size, "256", "bytes read of a string in a program, up to 4096");
OPTION(NUMBER, max_active, "0",
       "calls in progress for each kernel return probe; 0 picks up to 4096");
OPTION(SWITCH, rcu_expedited, "no", "arm and remove faster, by hurrying RCU on the whole system");

int engine_init(struct engine *engine, const struct tapline_host *host, struct handlers *handlers,
                struct tapline_error *error)
{
	uint64_t string_size = host->option_number(host, "string_size");

	if (string_size == 0 || string_size > MAX_CAPTURE_BYTES)
		return tapline_fail(error, EINVAL, "string_size must be from 1 to %d",
		                    MAX_CAPTURE_BYTES);
	if (host->option_number(host, "max_active") > MAX_ACTIVE)
		return tapline_fail(error, EINVAL, "max_active must be at most %d", MAX_ACTIVE);
	*engine = (struct engine){
		.host = host,
		.options = { .string_size = (uint32_t)string_size,
		             .guards = true,
		             .handlers = handlers },
		.tracefs = TRACEFS_CLOSED,
		.probes = { .host = host, .tracefs = &engine->tracefs, .owner.lock = -1 },
		.streams = { .host = host, .handlers = handlers, .poller = -1 },
		.backlog = -1,
	};
	return 0;
}

static void expedite(struct engine *engine)
{
	janitor_expedite(&engine->janitor,
	                 engine->host->option_number(engine->host, "rcu_expedited"));
}

void engine_release(struct engine *engine)
{
	expedite(engine);
	follower_stop(&engine->follower);
	copies_stop(&engine->copies);
	notices_show_alerts(&engine->streams.notices, engine->host);
	swap_guards_release(&engine->swap_guards);
	merge_release(&engine->merge);
	samples_release(&engine->samples);
	streams_close(&engine->streams);
	if (engine->streams.handlers)
		engine->streams.handlers->detach(engine->streams.handlers, EVERY_EVENT);
	tracepoints_release(&engine->tracepoints);
	function_tracer_release(&engine->functions);
	breakpoints_free(engine->breakpoints);
	optimizer_release(&engine->optimizer);
	probes_remove(&engine->probes);
	chain_probes_release(&engine->chain_probes);
	janitor_dismiss(&engine->janitor);
	if (engine->backlog >= 0)
		close(engine->backlog);
	tracefs_close(&engine->tracefs);
}

int engine_check_capture(void *instance, const struct tapline_place *place,
                         const struct tapline_capture *capture, struct tapline_error *error)
{
	const struct engine *engine = instance;
	struct recipe_options options = engine->options;
	struct tapline_site site = {
		.size = sizeof(site), .place = place, .captures = &capture, .capture_count = 1
	};
	struct recipe recipe;

	options.kernel = place->object->arch;

	int result = recipe_make(&recipe, &site, NULL, &options, error);

	recipe_release(&recipe);
	return result;
}

int engine_open(struct engine *engine, struct tapline_error *error)
{
	if (engine->tracefs.root >= 0)
		return 0;
	if (perf_check_kernel(error) != 0 || tracefs_open(&engine->tracefs, error) != 0)
		return -1;
	owner_sweep(&engine->tracefs, engine->host);
	return 0;
}

static int watch_backlog(struct engine *engine, struct tapline_error *error)
{
	struct epoll_event interest = { .events = EPOLLIN };

	engine->backlog = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (engine->backlog < 0 ||
	    epoll_ctl(engine->streams.poller, EPOLL_CTL_ADD, engine->backlog, &interest) != 0)
		return tapline_fail(error, errno, "cannot watch the rings: %s", strerror(errno));
	return 0;
}

static int arm_all(struct engine *engine, const struct tapline_request *request,
                   const struct tapline_setup *setup, struct tapline_error *error)
{
	const struct tapline_host *host = engine->host;
	struct streams *streams = &engine->streams;

	if (tracepoints_find(&engine->tracepoints, &engine->tracefs, host, request, error) != 0 ||
	    chain_probes_add(&engine->chain_probes, request, &engine->tracepoints, &engine->tracefs,
	                     setup, error) != 0 ||
	    probes_arm(&engine->probes, &engine->chain_probes.request, &engine->options,
	               (uint32_t)host->option_number(host, "max_active"), setup, error) != 0 ||
	    sources_add(streams, &engine->probes, &engine->tracepoints, setup, error) != 0 ||
	    breakpoints_add(&engine->breakpoints, streams, error) != 0 ||
	    streams_open_rings(streams, host->option_number(host, "ring_size"), error) != 0 ||
	    attach_scope(streams, error) != 0 ||
	    function_tracer_arm(&engine->functions, &engine->tracefs, &engine->probes.owner,
	                        streams, setup, error) != 0 ||
	    samples_prepare(&engine->samples, &engine->probes, streams, engine->options.string_size,
	                    error) != 0 ||
	    merge_prepare(&engine->merge, streams, &engine->samples, error) != 0)
		return -1;
	breakpoints_add_types(engine->breakpoints, streams, setup);
	engine->samples.chain_probes = &engine->chain_probes;
	probes_end_trials(&engine->probes);
	tracepoints_end_trials(&engine->tracepoints);
	if (copies_start(&engine->copies, &engine->probes, streams, &engine->swap_guards, error) !=
	    0)
		return -1;
	return watch_backlog(engine, error);
}

int engine_arm(void *instance, const struct tapline_request *request,
               const struct tapline_setup *setup, struct tapline_error *error)
{
	struct engine *engine = instance;

	if (engine_open(engine, error) != 0 ||
	    optimizer_pause(&engine->optimizer, request, error) != 0)
		return -1;
	janitor_start(&engine->janitor);
	if (engine->streams.handlers)
		engine->streams.handlers->idle_pid = engine->janitor.pid;
	expedite(engine);
	streams_allow_many_descriptors();
	engine->streams.request = request;
	engine->options.kernel = request->arch;
	engine->options.stacks = request->stack_mode != TAPLINE_STACK_NONE;

	int result = arm_all(engine, request, setup, error);

	janitor_expedite(&engine->janitor, false);
	return result;
}

int engine_start(void *instance, struct tapline_error *error)
{
	struct engine *engine = instance;

	engine->counts_before = probes_counted(&engine->probes);
	function_tracer_switch(&engine->functions, true);
	if (streams_switch(&engine->streams, true, error) != 0)
		return -1;
	return follower_start(&engine->follower, &engine->streams, &engine->copies,
	                      &engine->swap_guards, error);
}

int engine_stop(void *instance, struct tapline_error *error)
{
	struct engine *engine = instance;

	follower_stop(&engine->follower);

	int result = streams_switch(&engine->streams, false, error);

	function_tracer_switch(&engine->functions, false);
	probes_check_modules(&engine->probes, &engine->streams.notices);
	engine->counts = probes_counted(&engine->probes);
	engine->is_stopped = true;
	/* A disabled event still traps, and reading the rest may take long. */
	copies_stop(&engine->copies);
	expedite(engine);
	streams_drop_all(&engine->streams);
	janitor_expedite(&engine->janitor, false);
	return result;
}

int engine_descriptor(void *instance)
{
	return ((struct engine *)instance)->streams.poller;
}

static void show_backlog(struct engine *engine, bool has_backlog)
{
	eventfd_t count;

	if (has_backlog && !engine->has_backlog)
		eventfd_write(engine->backlog, 1);
	else if (!has_backlog && engine->has_backlog)
		eventfd_read(engine->backlog, &count);
	engine->has_backlog = has_backlog;
}

/* Puts the function tracer's calls among the records of the rings. */
struct interleaving {
	struct tapline_sink sink;
	struct function_tracer *functions;
	const struct tapline_sink *host;
};

static bool interleave(const struct tapline_sink *sink, const struct tapline_record *record)
{
	const struct interleaving *both = (const struct interleaving *)sink;

	function_tracer_drain(both->functions, record->time, both->host);
	return both->host->deliver(both->host, record);
}

int engine_drain(void *instance, const struct tapline_sink *sink, uint64_t *watermark,
                 struct tapline_error *error)
{
	struct engine *engine = instance;
	struct interleaving both = { { sizeof(both.sink), interleave }, &engine->functions, sink };
	uint64_t now = monotonic_now();

	(void)error;
	if (now - engine->cpus_checked_at > CPU_CHECK_INTERVAL) {
		attach_new_cpus(&engine->streams);
		if (!engine->is_stopped)
			probes_check_modules(&engine->probes, &engine->streams.notices);
		engine->cpus_checked_at = now;
	}
	notices_show_alerts(&engine->streams.notices, engine->host);
	show_backlog(engine,
	             merge_drain(&engine->merge, engine->functions.feeds ? &both.sink : sink,
	                         engine->is_stopped));
	*watermark = engine->merge.watermark;
	function_tracer_drain(&engine->functions, *watermark, sink);
	return 0;
}

int engine_count(void *instance, struct tapline_totals *totals, struct tapline_error *error)
{
	struct engine *engine = instance;
	struct probe_counts counts =
		engine->is_stopped ? engine->counts : probes_counted(&engine->probes);

	(void)error;
	notices_show_alerts(&engine->streams.notices, engine->host);
	totals->lost = merge_lost(&engine->merge) + engine->functions.lost;
	totals->task_gaps = engine->merge.task_gaps;
	totals->untraced = engine->streams.notices.untraced;
	totals->missed_returns = counts.missed_returns -
	                         MIN(counts.missed_returns, engine->counts_before.missed_returns);
	totals->missed_hits =
		counts.missed_hits - MIN(counts.missed_hits, engine->counts_before.missed_hits);
	totals->misses_are_bounds =
		counts.are_bounds && (totals->missed_returns || totals->missed_hits);
	return 0;
}
