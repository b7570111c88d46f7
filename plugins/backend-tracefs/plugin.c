/* SPDX-License-Identifier: MIT */
/* The backend that defines probes in tracefs, and reads them through perf rings. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "backend-tracefs/attach.h"
#include "backend-tracefs/follow.h"
#include "backend-tracefs/janitor.h"
#include "backend-tracefs/lasting.h"
#include "backend-tracefs/merge.h"
#include "backend-tracefs/render.h"
#include "backend-tracefs/sources.h"
#include "common/optimizer.h"

#define CPU_CHECK_INTERVAL (100 * MILLISECOND)

struct backend {
	const struct tapline_host *host;
	struct recipe_options options;
	struct tracefs tracefs;
	struct probes probes;
	struct tracepoints tracepoints;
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
	struct probe_misses missed_before, missed;
};

static int create(const struct tapline_host *host, void **instance, struct tapline_error *error)
{
	uint64_t string_size = host->option_number(host, "string_size");

	if (string_size == 0 || string_size > MAX_CAPTURE_BYTES)
		return tapline_fail(error, EINVAL, "string_size must be from 1 to %d",
		                    MAX_CAPTURE_BYTES);
	if (host->option_number(host, "max_active") > MOST_ACTIVE)
		return tapline_fail(error, EINVAL, "max_active must be at most %d", MOST_ACTIVE);

	struct backend *backend = malloc(sizeof(*backend));

	if (!backend)
		return fail_for_memory(error);
	*backend = (struct backend){
		.host = host,
		.options = { .string_size = (uint32_t)string_size,
		             .guards = host->option_number(host, "guards") },
		.tracefs = TRACEFS_CLOSED,
		.probes = { .host = host, .tracefs = &backend->tracefs, .owner.lock = -1 },
		.streams = { .host = host, .poller = -1 },
		.backlog = -1,
	};
	*instance = backend;
	return 0;
}

static void expedite(struct backend *backend)
{
	janitor_expedite(&backend->janitor,
	                 backend->host->option_number(backend->host, "rcu_expedited"));
}

static void destroy(void *instance)
{
	struct backend *backend = instance;

	expedite(backend);
	follower_stop(&backend->follower);
	copies_stop(&backend->copies);
	notices_show_alerts(&backend->streams.notices, backend->host);
	swap_guards_release(&backend->swap_guards);
	merge_release(&backend->merge);
	samples_release(&backend->samples);
	streams_close(&backend->streams);
	tracepoints_release(&backend->tracepoints);
	optimizer_release(&backend->optimizer);
	probes_remove(&backend->probes);
	chain_probes_release(&backend->chain_probes);
	janitor_dismiss(&backend->janitor);
	if (backend->backlog >= 0)
		close(backend->backlog);
	tracefs_close(&backend->tracefs);
	free(backend);
}

static int check_capture(void *instance, const struct tapline_place *place,
                         const struct tapline_capture *capture, struct tapline_error *error)
{
	const struct backend *backend = instance;
	struct recipe_options options = backend->options;
	struct tapline_site site = {
		.size = sizeof(site), .place = place, .captures = &capture, .capture_count = 1
	};
	struct recipe recipe;
	struct line line;

	if (capture->name || capture->notation || capture->store == TAPLINE_STORE_TEXT) {
		line_clear(&line);
		return render_argument(place, capture, &line, error);
	}
	options.kernel = place->object->arch;

	int result = recipe_make(&recipe, &site, &options, error);

	recipe_release(&recipe);
	return result;
}

static int open_and_sweep(struct backend *backend, struct tapline_error *error)
{
	if (backend->tracefs.root >= 0)
		return 0;
	if (perf_check_kernel(error) != 0 || tracefs_open(&backend->tracefs, error) != 0)
		return -1;
	owner_sweep(&backend->tracefs, backend->host);
	return 0;
}

static int watch_backlog(struct backend *backend, struct tapline_error *error)
{
	struct epoll_event interest = { .events = EPOLLIN };

	backend->backlog = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (backend->backlog < 0 ||
	    epoll_ctl(backend->streams.poller, EPOLL_CTL_ADD, backend->backlog, &interest) != 0)
		return tapline_fail(error, errno, "cannot watch the rings: %s", strerror(errno));
	return 0;
}

static int arm_all(struct backend *backend, const struct tapline_request *request,
                   const struct tapline_setup *setup, struct tapline_error *error)
{
	const struct tapline_host *host = backend->host;
	struct streams *streams = &backend->streams;

	if (tracepoints_find(&backend->tracepoints, &backend->tracefs, host, request, error) != 0 ||
	    chain_probes_add(&backend->chain_probes, request, &backend->tracepoints,
	                     &backend->tracefs, setup, error) != 0 ||
	    probes_arm(&backend->probes, &backend->chain_probes.request, &backend->options,
	               (uint32_t)host->option_number(host, "max_active"), setup, error) != 0 ||
	    sources_add(streams, &backend->probes, &backend->tracepoints, setup, error) != 0 ||
	    streams_open_rings(streams, host->option_number(host, "ring_size"), error) != 0 ||
	    attach_scope(streams, error) != 0 ||
	    samples_prepare(&backend->samples, &backend->probes, streams,
	                    backend->options.string_size, error) != 0 ||
	    merge_prepare(&backend->merge, streams, &backend->samples, error) != 0)
		return -1;
	backend->samples.chain_probes = &backend->chain_probes;
	probes_end_trials(&backend->probes);
	tracepoints_end_trials(&backend->tracepoints);
	if (copies_start(&backend->copies, &backend->probes, streams, &backend->swap_guards,
	                 error) != 0)
		return -1;
	return watch_backlog(backend, error);
}

static int arm(void *instance, const struct tapline_request *request,
               const struct tapline_setup *setup, struct tapline_error *error)
{
	struct backend *backend = instance;

	if (open_and_sweep(backend, error) != 0 ||
	    optimizer_pause(&backend->optimizer, request, error) != 0)
		return -1;
	janitor_start(&backend->janitor);
	expedite(backend);
	streams_allow_many_descriptors();
	backend->streams.request = request;
	backend->options.kernel = request->arch;
	backend->options.stacks = request->stack_mode != TAPLINE_STACK_NONE;

	int result = arm_all(backend, request, setup, error);

	janitor_expedite(&backend->janitor, false);
	return result;
}

static int start(void *instance, struct tapline_error *error)
{
	struct backend *backend = instance;

	backend->missed_before = probes_missed(&backend->probes);
	if (streams_switch(&backend->streams, true, error) != 0)
		return -1;
	return follower_start(&backend->follower, &backend->streams, &backend->copies,
	                      &backend->swap_guards, error);
}

static int stop(void *instance, struct tapline_error *error)
{
	struct backend *backend = instance;

	follower_stop(&backend->follower);

	int result = streams_switch(&backend->streams, false, error);

	probes_check_modules(&backend->probes, &backend->streams.notices);
	backend->missed = probes_missed(&backend->probes);
	backend->is_stopped = true;
	return result;
}

static int descriptor(void *instance)
{
	return ((struct backend *)instance)->streams.poller;
}

static void show_backlog(struct backend *backend, bool has_backlog)
{
	eventfd_t count;

	if (has_backlog && !backend->has_backlog)
		eventfd_write(backend->backlog, 1);
	else if (!has_backlog && backend->has_backlog)
		eventfd_read(backend->backlog, &count);
	backend->has_backlog = has_backlog;
}

static int drain(void *instance, const struct tapline_sink *sink, uint64_t *watermark,
                 struct tapline_error *error)
{
	struct backend *backend = instance;
	uint64_t now = monotonic_now();

	(void)error;
	if (now - backend->cpus_checked_at > CPU_CHECK_INTERVAL) {
		attach_new_cpus(&backend->streams);
		if (!backend->is_stopped)
			probes_check_modules(&backend->probes, &backend->streams.notices);
		backend->cpus_checked_at = now;
	}
	notices_show_alerts(&backend->streams.notices, backend->host);
	show_backlog(backend, merge_drain(&backend->merge, sink, backend->is_stopped));
	*watermark = backend->merge.watermark;
	return 0;
}

static int count(void *instance, struct tapline_totals *totals, struct tapline_error *error)
{
	struct backend *backend = instance;
	struct probe_misses missed =
		backend->is_stopped ? backend->missed : probes_missed(&backend->probes);

	(void)error;
	notices_show_alerts(&backend->streams.notices, backend->host);
	totals->lost = merge_lost(&backend->merge);
	totals->task_gaps = backend->merge.task_gaps;
	totals->untraced = backend->streams.notices.untraced;
	totals->missed_returns =
		missed.returns - LESSER(missed.returns, backend->missed_before.returns);
	totals->missed_hits = missed.hits - LESSER(missed.hits, backend->missed_before.hits);
	totals->misses_are_bounds =
		missed.are_bounds && (totals->missed_returns || totals->missed_hits);
	return 0;
}

static int render(void *instance, const struct tapline_definition *definition, char *buffer,
                  size_t capacity, struct tapline_error *error)
{
	struct line line;

	(void)instance;
	if (render_definition(definition, &line, error) != 0)
		return -1;
	if (line.length >= capacity)
		return tapline_fail(error, ERANGE, "the definition of %s does not fit in %zu bytes",
		                    definition->event, capacity);
	memcpy(buffer, line.text, line.length + 1);
	return 0;
}

static int define(void *instance, const struct tapline_definition *const *definitions,
                  uint32_t definition_count, struct tapline_error *error)
{
	struct backend *backend = instance;

	if (open_and_sweep(backend, error) != 0)
		return -1;
	return lasting_define(&backend->tracefs, backend->host, definitions, definition_count,
	                      error);
}

static int list(void *instance, void (*visit)(void *context, const struct tapline_listed *listed),
                void *context, struct tapline_error *error)
{
	struct backend *backend = instance;

	if (open_and_sweep(backend, error) != 0)
		return -1;
	return lasting_list(&backend->tracefs, visit, context, error);
}

static int undefine(void *instance, const char *group, const char *event,
                    struct tapline_error *error)
{
	struct backend *backend = instance;

	if (open_and_sweep(backend, error) != 0)
		return -1;
	return lasting_undefine(&backend->tracefs, group, event, error);
}

#define OPTION(kind, name, value, text)                                                            \
	&(const struct tapline_option)                                                             \
	{                                                                                          \
		sizeof(struct tapline_option), TAPLINE_OPTION_##kind, name, value, text, NULL      \
	}

static const struct tapline_option *const options[] = {
	OPTION(NUMBER, "ring_size", "0",
	       "bytes of ring for each CPU; 0 picks 4M to 64M by the trace"),
	OPTION(NUMBER, "string_size", "256", "bytes read of a string in a program, up to 4096"),
	OPTION(SWITCH, "guards", "yes",
	       "detect every faulting load; if not, only impossible pointers"),
	OPTION(NUMBER, "max_active", "0",
	       "calls in progress for each kernel return probe; 0 picks up to 4096"),
	OPTION(SWITCH, "rcu_expedited", "no",
	       "arm and remove faster, by hurrying RCU on the whole system"),
	NULL,
};

static const struct tapline_backend tracefs_backend = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_backend, TAPLINE_PLUGIN_BACKEND),
	            .name = "tracefs",
	            .summary = "kprobes, uprobes and tracepoints, through tracefs and perf rings",
	            .options = options, .create = create, .destroy = destroy },
	.abilities = TAPLINE_CAN_PROBE_KERNEL | TAPLINE_CAN_PROBE_PROGRAMS |
	             TAPLINE_CAN_TRACEPOINTS | TAPLINE_CAN_STACKS | TAPLINE_CAN_ORDER,
	.max_capture_bytes = MAX_CAPTURE_BYTES,
	.check_capture = check_capture,
	.arm = arm,
	.start = start,
	.stop = stop,
	.descriptor = descriptor,
	.drain = drain,
	.count = count,
	.render = render,
	.define = define,
	.list = list,
	.undefine = undefine,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &tracefs_backend.plugin, NULL };

	return plugins;
}
