/* SPDX-License-Identifier: MIT */
/* Creating, planning and destroying a run. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "run/state.h"
#include "unwind/inlined-calls.h"

static struct run *run_of_setup(const struct tapline_setup *setup)
{
	return CONTAINER_OF(setup, struct run, setup);
}

static void refuse_site(const struct tapline_setup *setup, uint32_t site, const char *reason)
{
	struct run *run = run_of_setup(setup);

	if (run->arming)
		arming_refuse_site(run->arming, site, reason);
}

static void add_type(const struct tapline_setup *setup, struct tapline_event_type *type)
{
	struct run *run = run_of_setup(setup);

	type->id = (uint32_t)run->types.count;
	LIST_ADD(&run->arena, &run->types, type);
}

static uint32_t find_inlined_calls(const struct tapline_setup *setup, const char *function,
                                   uint64_t *addresses, uint32_t room)
{
	return inlined_calls_find(run_of_setup(setup)->request.target, function, addresses, room);
}

static void describe(const struct tapline_setup *setup, const struct tapline_system *system,
                     bool has_stacks)
{
	struct run *run = run_of_setup(setup);

	memcpy(&run->system, system, MIN(system->size, sizeof(run->system)));
	run->system.size = sizeof(run->system);
	if (!has_stacks)
		run->stack_mode = TAPLINE_STACK_NONE;
	else if (!run->request.no_stacks && !run->stack_mode)
		run->stack_mode = TAPLINE_STACK_DWARF;
}

static int backend_lacks(const struct run *run, const char *what, struct tapline_error *error)
{
	tapline_error_set(error, EOPNOTSUPP, "the backend %s cannot %s", run->backend->plugin.name,
	                  what);
	return tapline_fail_hint(error, "choose another with -b; 'tapline plugins' lists them");
}

static int check_abilities(const struct run *run, struct tapline_error *error)
{
	const struct run_request *request = &run->request;
	uint32_t abilities = run->backend->abilities;

	if (request->recording)
		return run->backend->open ? 0 : backend_lacks(run, "read recordings", error);
	if (!run->backend->arm)
		return backend_lacks(run, "arm probes", error);
	LIST_EACH (probe, &request->probes) {
		if (probe->kind == TAPLINE_OBJECT_PROGRAM &&
		    !(abilities & TAPLINE_CAN_PROBE_PROGRAMS))
			return backend_lacks(run, "probe user-space programs", error);
		if (probe->kind != TAPLINE_OBJECT_PROGRAM &&
		    !(abilities & TAPLINE_CAN_PROBE_KERNEL))
			return backend_lacks(run, "probe the kernel", error);
	}
	if ((request->tracepoints.count || run->leader) && !(abilities & TAPLINE_CAN_TRACEPOINTS))
		return backend_lacks(run, "record static tracepoints", error);
	if (request->stack_mode && !(abilities & TAPLINE_CAN_STACKS))
		return backend_lacks(run, "record stacks", error);
	return 0;
}

static int set_up(struct run *run, struct tapline_error *error)
{
	const struct run_request *request = &run->request;

	if (request->command && !(run->inputs.command_path = run->traced->find_command(
					  run->traced, &run->arena, request->command[0], error)))
		return -1;
	LIST_EACH (analysis, &request->analyses) {
		(*analysis)->target = request->target;
		run->leader = (*analysis)->ops->end_round ? *analysis : run->leader;
		run->traits.replaces_events |= (*analysis)->replaces_events;
		run->traits.takes_unchosen |= (*analysis)->takes_unchosen;
		run->traits.needs_stacks |= (*analysis)->needs_stacks;
	}
	if (check_abilities(run, error) < 0 || outputs_create(&run->outputs, request, error) < 0)
		return -1;
	run->traits.needs_stacks |= (run->outputs.needs & TAPLINE_NEEDS_STACKS) != 0;
	if (run->traits.needs_stacks && !run->stack_mode && !request->no_stacks &&
	    (run->backend->abilities & TAPLINE_CAN_STACKS))
		run->stack_mode = TAPLINE_STACK_DWARF;
	run->backend_instance = instance_create(request->services, request->backend, error);
	return run->backend_instance ? 0 : -1;
}

struct run *run_create(const struct run_request *request, struct tapline_error *error)
{
	struct run *run = heap_alloc(1, sizeof(*run));

	run->request = *request;
	run->traced = target_system(request->target);
	run->reporter = request->services->reporter;
	run->backend = &request->backend->backend;
	run->stack_mode = request->stack_mode;
	run->inputs = (struct inputs){ &run->request, &run->plan_request, &run->resolver,
		                       .arena = &run->arena };
	run->relays.wake_signal = request->wake_signal;
	run->system.size = sizeof(run->system);
	run->setup = (struct tapline_setup){ .size = sizeof(run->setup),
		                             .refuse_site = refuse_site,
		                             .add_type = add_type,
		                             .describe = describe,
		                             .find_inlined_calls = find_inlined_calls };
	if (set_up(run, error) == 0)
		return run;
	run_destroy(run);
	return NULL;
}

void run_end_backend(struct run *run)
{
	struct plugin_instance *backend = run->backend_instance;

	/* These may have been left in the middle of a change. */
	if (!run->abandoned) {
		events_destroy(run->events);
		unwinder_destroy(run->unwinder);
		symbolizer_destroy(run->symbolizer);
		order_destroy(run->order);
	}
	run->events = NULL;
	run->unwinder = NULL;
	run->symbolizer = NULL;
	run->order = NULL;
	run->backend_instance = NULL;
	instance_destroy(backend);
}

void run_disarm(struct run *run)
{
	relays_divert(&run->relays);
	outputs_destroy(&run->outputs);
	run_end_backend(run);
}

bool run_deliver(struct run *run)
{
	return relays_end(&run->relays);
}

void run_drop_readers(struct run *run)
{
	relays_release(&run->relays);
}

void run_abandon(struct run *run)
{
	struct tapline_error ignored;

	run->abandoned = true;
	relays_divert(&run->relays);
	if (run->flowing)
		run->backend->stop(run->backend_instance->state, &ignored);
	run->flowing = false;
	if (run->streaming)
		stream_end(run, &ignored);
	run_disarm(run);
	run->traced->finish_command(run->traced, &run->command, 0, run->reporter);
}

void run_destroy(struct run *run)
{
	if (!run)
		return;
	run_disarm(run);
	relays_release(&run->relays);
	free(run->reserve);
	arming_destroy(run->arming);
	plan_destroy(run->plan);
	resolver_release(&run->resolver);
	consumers_release(&run->consumers);
	map_release(&run->locations);
	known_stacks_release(&run->known_stacks);
	arena_release(&run->arena);
	free(run);
}

const struct run_outcome *run_outcome(const struct run *run)
{
	return &run->outcome;
}

static struct object *open_object(struct run *run, const struct run_probe *probe,
                                  struct tapline_error *error)
{
	if (probe->kind == TAPLINE_OBJECT_PROGRAM)
		return target_program(run->request.target, probe->object, error);
	if (probe->kind == TAPLINE_OBJECT_MODULE)
		return target_module(run->request.target, probe->object, error);
	return target_kernel(run->request.target, error);
}

static int blame(const struct run_probe *probe, struct tapline_error *error)
{
	return probe->origin ? error_prefix(error, probe->origin) : -1;
}

/* An event's name is a C identifier; a section's need not be. */
static const char *event_name(struct arena *arena, const char *section_name)
{
	char *name = arena_format(arena, "%s%.62s",
	                          isdigit((unsigned char)*section_name) ? "_" : "", section_name);

	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	return name;
}

static const struct probe_spec *with_task_ids(struct run *run, const struct probe_spec *spec)
{
	static const char *const names[] = { "$uid", "$cgroup", "uid", "cgroup" };

	for (size_t i = 0; run->request.where && i < COUNT_OF(names); i++)
		if (where_mentions(run->request.where, names[i]))
			spec = spec_with_task_id(&run->arena, spec, names[i]);
	return spec;
}

static int parse_probes(struct run *run, struct plan_probe *probes, struct tapline_error *error)
{
	const struct run_probe *wanted = run->request.probes.items;
	size_t count = run->request.probes.count;

	/* All the text first, since a typing mistake should not wait for a kernel to be opened. */
	for (size_t i = 0; i < count; i++) {
		struct probe_spec *spec = ARENA_NEW(&run->arena, struct probe_spec);

		if (spec_parse(&run->arena, wanted[i].text, spec, error) < 0)
			return blame(&wanted[i], error);
		if (!spec->event && wanted[i].name && !spec->point.is_glob)
			spec->event = event_name(&run->arena, wanted[i].name);
		probes[i].spec = with_task_ids(run, spec);
		probes[i].stacks = run->stack_mode != TAPLINE_STACK_NONE;
	}
	for (size_t i = 0; i < count; i++) {
		bool is_same = i && wanted[i].kind == wanted[i - 1].kind &&
		               text_equal(wanted[i].object, wanted[i - 1].object);

		probes[i].object =
			is_same ? probes[i - 1].object : open_object(run, &wanted[i], error);
		if (!probes[i].object)
			return blame(&wanted[i], error);
	}
	return 0;
}

static int plan_probes(struct run *run, struct tapline_error *error)
{
	const struct run_request *request = &run->request;
	size_t count = request->probes.count;
	probe_list probes = { ARENA_ARRAY(&run->arena, struct plan_probe, count), count, count };

	if (parse_probes(run, probes.items, error) < 0)
		return -1;
	LIST_EACH (analysis, &request->analyses)
		if ((*analysis)->ops->choose_probes &&
		    (*analysis)->ops->choose_probes(*analysis, &probes, error) < 0)
			return -1;
	if (run->leader && run->leader->tracepoints.count)
		run->tracepoints = run->leader->tracepoints;
	if (probes.count == 0)
		return 0;
	run->plan_request = (struct plan_request){
		.probes = probes.items,
		.probe_count = probes.count,
		.backend = run->backend,
		.backend_instance = run->backend_instance->state,
		.max_sites = request->max_sites,
		.has_other_events = run->tracepoints.count > 0,
	};
	run->resolver =
		(struct resolver){ request->target, request->no_inlines, .is_for_trace = true };
	run->plan = plan_create(&run->resolver, &run->plan_request, error);
	if (!run->plan) {
		LIST_EACH (analysis, &request->analyses)
			if ((*analysis)->ops->advise)
				(*analysis)->ops->advise(*analysis, error);
		return -1;
	}
	/* Events are numbered in the order of their probes, so the user's come first. */
	size_t own_events = run->plan->events.count;

	for (size_t i = count; i < probes.count; i++)
		LIST_EACH (event, &run->plan->probes.items[i].events)
			own_events = MIN(own_events, (*event)->type.id);
	for (size_t i = 0; i < own_events; i++)
		LIST_ADD(&run->arena, &run->types, &run->plan->events.items[i]->type);
	return 0;
}

/* Whoever forgot -x is told of a missing kernel function or debuginfo, which would mislead. */
static int suggest_program(struct run *run, struct tapline_error *error)
{
	const char *command = run->request.command ? run->request.command[0] : "";
	bool all_in_kernel = true;

	LIST_EACH (probe, &run->request.probes)
		all_in_kernel &= probe->kind == TAPLINE_OBJECT_KERNEL;
	if (error->code == ENOENT && all_in_kernel && strchr(command, '/'))
		tapline_error_hint(error, "%s%sto probe %s itself and not the kernel, add: -x %s",
		                   arena_string(&run->arena, error->hint), *error->hint ? "\n" : "",
		                   command, command);
	return -1;
}

int run_plan(struct run *run, struct tapline_error *error)
{
	run->tracepoints = run->request.tracepoints;
	if ((run->request.probes.count || run->leader) && plan_probes(run, error) < 0)
		return run->request.probes.count ? suggest_program(run, error) : -1;
	if (run->round == 0 && inputs_check(&run->inputs, &run->outputs, error) < 0)
		return -1;
	resolver_release(&run->resolver);
	/* The fields of tracepoints are known only once they are armed. */
	if (!run->tracepoints.count && stream_bind(run, error) < 0)
		return -1;
	if (run->plan)
		run->arming = arming_create(run->plan, run_offload(run));
	return 0;
}

int run_plan_again(struct run *run, struct tapline_error *error)
{
	arming_destroy(run->arming);
	plan_destroy(run->plan);
	map_release(&run->locations);
	run->arming = NULL;
	run->plan = NULL;
	run->types = (type_list){ 0 };
	run->bound = false;
	run->round++;
	run->backend_instance = instance_create(run->request.services, run->request.backend, error);
	return run->backend_instance ? run_plan(run, error) : -1;
}

const char *run_explain(struct run *run, bool *complete)
{
	const char *text = run->plan ? plan_explain(run->plan, &run->arena) : "";

	LIST_EACH (tracepoint, &run->tracepoints)
		text = arena_format(&run->arena, "%stracepoint %s\n", text, *tracepoint);
	*complete = !run->plan || run->plan->is_complete;
	return text;
}
