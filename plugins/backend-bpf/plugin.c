/* SPDX-License-Identifier: MIT */
/*
 * The backend that reads values with BPF. It defines, scopes and reads probes as the tracefs
 * backend does, and puts a handler before each that has more to do than copy registers: see
 * handlers.h.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "backend-bpf/handlers.h"
#include "backend-bpf/kernel.h"
#include "backend-bpf/rows.h"
#include "backend-bpf/skips.h"
#include "backend-bpf/stacks.h"
#include "common/tracefs/engine.h"

/* The hits that the kernel has dropped without running a handler. */
struct skipped {
	struct skip_bounds bounds;
	uint64_t counted;
};

struct backend {
	struct engine engine; /* first, so that the engine's functions can serve as ours */
	struct bpf_handlers handlers;
	struct skipped skipped_before;
	uint64_t skipped;
};

static int create(const struct tapline_host *host, void **instance, struct tapline_error *error)
{
	struct backend *backend = calloc(1, sizeof(*backend));

	if (!backend)
		return fail_for_memory(error);
	handlers_init(&backend->handlers);
	if (engine_init(&backend->engine, host, &backend->handlers.public, error) != 0) {
		free(backend);
		return -1;
	}
	*instance = backend;
	return 0;
}

static void destroy(void *instance)
{
	struct backend *backend = instance;

	engine_release(&backend->engine);
	handlers_release(&backend->handlers);
	free(backend);
}

static int check_system(void *instance, struct tapline_error *error)
{
	(void)instance;
	return kernel_check(error);
}

static int check_capture(void *instance, const struct tapline_place *place,
                         const struct tapline_capture *capture, struct tapline_error *error)
{
	struct backend *backend = instance;
	struct tapline_site site = {
		.size = sizeof(site), .place = place, .captures = &capture, .capture_count = 1
	};
	struct graph graph;

	if (capture_needs_symbol(capture))
		return engine_check_capture(instance, place, capture, error);

	int result =
		graph_make(&graph, &site, place->object->arch, backend->engine.options.string_size,
	                   &backend->handlers.saved, error);

	graph_release(&graph);
	return result;
}

static int arm(void *instance, const struct tapline_request *request,
               const struct tapline_setup *setup, struct tapline_error *error)
{
	struct backend *backend = instance;

	if (engine_open(&backend->engine, error) != 0 ||
	    handlers_load(&backend->handlers, request, backend->engine.options.string_size,
	                  error) != 0)
		return -1;
	if (backend->handlers.switcher.lacks_priority)
		host_warn(backend->engine.host,
		          "tapline may not use real-time priority, so some floats in registers may "
		          "be "
		          "unavailable\ngive it CAP_SYS_NICE, and its cgroup real-time runtime");
	return engine_arm(instance, request, setup, error);
}

static struct skipped skipped_so_far(const struct backend *backend)
{
	if (!backend->handlers.has_kprobes)
		return (struct skipped){ 0 };
	return (struct skipped){ skips_measure(&backend->engine.probes, &backend->handlers.memory),
		                 handlers_skipped(&backend->handlers) };
}

static int start(void *instance, struct tapline_error *error)
{
	struct backend *backend = instance;
	struct control *control = backend->handlers.memory.control;

	backend->skipped_before = skipped_so_far(backend);
	if (control) {
		control->generation =
			backend->engine.streams.request->scope != TAPLINE_SCOPE_COMMAND;
		control->is_open = true;
	}
	return engine_start(instance, error);
}

static int stop(void *instance, struct tapline_error *error)
{
	struct backend *backend = instance;
	struct control *control = backend->handlers.memory.control;

	if (control)
		control->is_open = false;

	struct skipped now = skipped_so_far(backend);

	backend->skipped = MAX(skips_between(backend->skipped_before.bounds, now.bounds),
	                       now.counted - backend->skipped_before.counted);
	return engine_stop(instance, error);
}

static int collect(void *instance, const struct tapline_sink *sink, struct tapline_error *error)
{
	struct backend *backend = instance;

	return rows_collect(&backend->handlers.memory, backend->handlers.sites,
	                    backend->engine.is_stopped, sink, error);
}

static void learn_stack(void *instance, const struct tapline_stack_lesson *lesson)
{
	const struct bpf_handlers *handlers = &((struct backend *)instance)->handlers;

	if (handlers->memory.steps)
		stacks_learn(handlers->memory.steps, &handlers->sites[lesson->sample->site],
		             handlers->scope.own.is_global, lesson);
}

static void forget_stacks(void *instance, int32_t pid)
{
	const struct bpf_handlers *handlers = &((struct backend *)instance)->handlers;

	if (handlers->memory.steps)
		stacks_forget(handlers->memory.steps, pid);
}

static int count(void *instance, struct tapline_totals *totals, struct tapline_error *error)
{
	struct backend *backend = instance;
	const struct memory *memory = &backend->handlers.memory;
	uint64_t uncounted = memory_sum(memory, IN_LANE(uncounted));

	if (memory->control && memory->control->without_membership)
		notices_alert(&backend->engine.streams.notices,
		              "%u threads were not traced, because too many ran at once\n"
		              "to see them, trace with -a",
		              memory->control->without_membership);
	if (uncounted > 0)
		host_warn(backend->engine.host,
		          "the kernel's table was full, so %" PRIu64
		          " hits came one by one, to be counted here",
		          uncounted);
	if (engine_count(instance, totals, error) != 0)
		return -1;
	totals->missed_hits += backend->skipped + handlers_missed(&backend->handlers);
	return 0;
}

static const struct tapline_option *const options[] = { ENGINE_OPTIONS, NULL };

static const struct tapline_backend bpf_backend = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_backend, TAPLINE_PLUGIN_BACKEND), .name = "bpf",
	            .summary =
	                    "kprobes, uprobes and tracepoints, with BPF to read, filter and count",
	            .options = options, .create = create, .destroy = destroy },
	.abilities = ENGINE_ABILITIES | TAPLINE_CAN_COMPUTE | TAPLINE_CAN_EVALUATE |
	             TAPLINE_CAN_READ_STATE,
	.max_capture_bytes = MAX_CAPTURE_BYTES,
	.check_capture = check_capture,
	.arm = arm,
	.start = start,
	.stop = stop,
	.descriptor = engine_descriptor,
	.drain = engine_drain,
	.count = count,
	.collect = collect,
	.check_system = check_system,
	.options_from = "tracefs",
	.learn_stack = learn_stack,
	.forget_stacks = forget_stacks,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &bpf_backend.plugin, NULL };

	return plugins;
}
