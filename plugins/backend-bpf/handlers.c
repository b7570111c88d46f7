/* SPDX-License-Identifier: MIT */
#include "backend-bpf/handlers.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "backend-bpf/kernel.h"
#include "backend-bpf/rows.h"
#include "backend-bpf/stacks.h"
#include "common/tracefs/streams.h"

/* Some sites need a kernel event each for a handler, and every event is slow to close. */
#define MAX_LONE_SITES 256
/* An entry with longer strings is delivered. */
#define MAX_KEPT_SIZE 512U
#define MAX_CLOSERS 64

/* A perf event that holds a program on a kernel event. */
struct attachment {
	uint32_t trace_id;
	int descriptor;
};

static struct bpf_handlers *own_of(struct handlers *public)
{
	return (struct bpf_handlers *)public;
}

static int attach_program(struct bpf_handlers *handlers, int program, uint32_t trace_id)
{
	struct attachment attachment = { trace_id,
		                         streams_open_idle(trace_id, handlers->public.idle_pid) };
	int code = 0;

	if (attachment.descriptor < 0 ||
	    ioctl(attachment.descriptor, PERF_EVENT_IOC_SET_BPF, program) != 0)
		code = errno;
	else if (!APPEND(handlers->attachments, handlers->attachment_count, attachment))
		code = ENOMEM;
	if (code != 0)
		kernel_close(&attachment.descriptor);
	return code;
}

/* An event's programs run in the order that they were attached in. */
static int attach(struct handlers *public, uint32_t number, uint32_t trace_id)
{
	struct bpf_handlers *handlers = own_of(public);
	const struct group *group = &handlers->groups.items[number - 1];
	int code = group->pager < 0 ? 0 : attach_program(handlers, group->pager, trace_id);

	return code ? code : attach_program(handlers, group->handler, trace_id);
}

static void *close_attachment(void *context)
{
	kernel_close(&((struct attachment *)context)->descriptor);
	return NULL;
}

/* Newer kernels wait for a grace period after each, and many can wait for the same one. */
static void detach(struct handlers *public, uint32_t trace_id)
{
	struct bpf_handlers *handlers = own_of(public);
	pthread_t threads[MAX_CLOSERS];
	uint32_t count = 0;

	for (uint32_t i = 0; i < handlers->attachment_count; i++) {
		struct attachment *attachment = &handlers->attachments[i];

		if (attachment->descriptor < 0 ||
		    (attachment->trace_id != trace_id && trace_id != EVERY_EVENT))
			continue;
		if (count < MAX_CLOSERS &&
		    thread_start(&threads[count], close_attachment, attachment) == 0)
			count++;
		else
			close_attachment(attachment);
	}
	while (count > 0)
		pthread_join(threads[--count], NULL);
}

static int connect_output(struct handlers *public, int32_t cpu, int descriptor)
{
	return bpf_map_update_elem(own_of(public)->memory.output_map, &cpu, &descriptor, BPF_ANY)
	               ? errno
	               : 0;
}

/* Until a command's exec, only its perf events know which hits are wanted. */
static void note_exec(struct handlers *public)
{
	struct control *control = own_of(public)->memory.control;
	unsigned none = 0;

	if (control && control->is_open)
		atomic_compare_exchange_strong(&control->generation, &none, 1);
}

static struct record_header header_of(const unsigned char *record, uint32_t length)
{
	struct record_header header = { 0 };

	if (length >= sizeof(header))
		memcpy(&header, record, sizeof(header));
	header.length = MIN(header.length, length);
	return header;
}

static void decode(struct handlers *public, const unsigned char *record, uint32_t length,
                   bool module_has_moved, struct tapline_sample *sample,
                   struct tapline_captured *captured)
{
	struct bpf_handlers *handlers = own_of(public);
	const struct site *site = &handlers->sites[sample->site];
	struct record_header header = header_of(record, length);

	graph_decode(&site->graph, record, header.length, module_has_moved, captured);
	if (!site->entry || site->entry == site || !header.has_entry ||
	    header.length < site->graph.strings_at)
		return;

	struct record_header entry = header_of(record + ENTRY_AT, handlers->memory.kept_size);

	graph_decode(&site->entry->graph, record + ENTRY_AT, entry.length, module_has_moved,
	             handlers->entry_captured);
	handlers->entry = (struct tapline_sample){ sample->record, .site = site->entry->position,
		                                   .captured_stride = sizeof(*captured),
		                                   .captured = handlers->entry_captured };
	/* So that the host finds the duration that the filter has tested. */
	handlers->entry.record.time -= header.time - entry.time;
	sample->entry = &handlers->entry;
}

void handlers_init(struct bpf_handlers *handlers)
{
	*handlers = (struct bpf_handlers){ .public = { .attach = attach,
		                                       .detach = detach,
		                                       .connect = connect_output,
		                                       .note_exec = note_exec,
		                                       .decode = decode } };
	handlers->memory = NO_MEMORY;
	handlers->scope = NO_SCOPE;
	handlers->switcher = NO_SWITCHER;
}

static bool needs_handler(const struct tapline_site *site)
{
	for (uint32_t i = 0; i < site->capture_count; i++)
		if (!capture_is_plain(site->place, site->captures[i]) &&
		    !capture_needs_symbol(site->captures[i]))
			return true;
	return false;
}

static bool is_worth_evaluating(const struct tapline_request *request)
{
	uint32_t lone = 0;

	if (request->site_count <= MAX_LONE_SITES)
		return true;
	bool names_returns = kernel_names_returns();

	for (uint32_t i = 0; i < request->site_count; i++)
		lone += groups_leave_alone(request->sites[i], names_returns);
	return lone <= MAX_LONE_SITES;
}

static const struct tapline_aggregation *aggregation_of(const struct tapline_request *request,
                                                        const struct tapline_site *site,
                                                        bool reaches_programs)
{
	/* Only the host can tell if a module that is loaded later is the planned build. */
	if (site->place->object->kind == TAPLINE_OBJECT_MODULE &&
	    site->place->run_time_address == 0)
		return NULL;
	return stacks_can_count(site, request->arch, reaches_programs) ? site->aggregation : NULL;
}

static void take_on_work(struct bpf_handlers *handlers, const struct tapline_request *request)
{
	bool reaches_programs = stacks_reach_programs(request);

	for (uint32_t i = 0; i < request->site_count; i++) {
		const struct tapline_site *public = request->sites[i];

		if (!TAPLINE_HAS(public, aggregation))
			continue;
		handlers->sites[i].filter = public->filter;
		handlers->sites[i].pairing = public->pairing;
		handlers->sites[i].aggregation = aggregation_of(request, public, reaches_programs);
	}
}

static int make_graph(struct site *site, const struct tapline_request *request,
                      uint32_t string_size, struct saved_layout *saved, struct tapline_error *error)
{
	const struct tapline_site *public = request->sites[site->position];

	if (!site->filter && !site->pairing && !site->aggregation && !needs_handler(public))
		return 0;
	if (graph_make(&site->graph, public, request->arch, string_size, saved, error) != 0)
		return -1;
	graph_lay_out(&site->graph, sizeof(struct record_header));
	return 0;
}

/* Its own sample is never written, so the handler must have all that the host wants of it. */
static bool can_be_kept(const struct site *site)
{
	const struct graph *graph = &site->graph;

	if (!site->pairing || site->pairing->entry_site != site->position ||
	    (graph->site->flags & TAPLINE_SITE_STACK) || graph->strings_at > MAX_KEPT_SIZE)
		return false;
	for (uint32_t i = 0; i < graph->site->capture_count; i++)
		if (graph->results[i] == LEFT_TO_EVENT)
			return false;
	return true;
}

/* Returns the most captures that a kept entry has. */
static uint32_t find_entries(struct bpf_handlers *handlers)
{
	struct memory *memory = &handlers->memory;
	uint32_t most_captures = 0;

	for (struct site *site = handlers->sites; site < handlers->sites + handlers->site_count;
	     site++) {
		if (!can_be_kept(site))
			continue;
		site->entry = site;
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a paired site has a graph */
		most_captures = MAX(most_captures, site->graph.site->capture_count);
		memory->kept_size = MAX(memory->kept_size,
		                        MIN((site->graph.record_size + 7) / 8 * 8, MAX_KEPT_SIZE));
	}
	return most_captures;
}

static void pair_return(struct bpf_handlers *handlers, struct site *site)
{
	if (!site->pairing || site->entry)
		return;
	if (site->pairing->entry_site < handlers->site_count)
		site->entry = handlers->sites[site->pairing->entry_site].entry;
	if (site->entry) {
		graph_lay_out(&site->graph, ENTRY_AT + handlers->memory.kept_size);
	} else {
		/* The host awaits every return of the entries that it gets. */
		site->filter = NULL;
		site->aggregation = NULL;
	}
}

/* Settles what each site does, and returns the size of the largest record; 0 if there is none. */
static uint32_t settle_sites(struct bpf_handlers *handlers, bool *has_uprobes)
{
	struct memory *memory = &handlers->memory;
	uint32_t largest = 0;

	for (struct site *site = handlers->sites; site < handlers->sites + handlers->site_count;
	     site++) {
		if (!site->graph.site)
			continue;
		pair_return(handlers, site);

		uint32_t key_size = site->aggregation ? rows_key_size(site, site->aggregation) : 0;

		if (key_size == 0)
			site->aggregation = NULL;
		memory->counts_stacks |= stack_key_of(site->aggregation) != NULL;
		memory->key_size = MAX(memory->key_size, key_size);
		largest = MAX(largest, MAX(site->graph.record_size, memory->kept_size));
		*(graph_is_in_program(&site->graph) ? has_uprobes : &handlers->has_kprobes) = true;
	}
	return largest;
}

static int compile_sites(struct bpf_handlers *handlers, bool may_sleep, struct tapline_error *error)
{
	for (uint32_t i = 0; i < handlers->site_count; i++) {
		struct site *site = &handlers->sites[i];

		if (!site->graph.site)
			continue;

		bool needs_paging = graph_needs_paging(&site->graph);

		site->has_paging = needs_paging && may_sleep;
		handlers->handlings[i].needs_paging = needs_paging && !may_sleep;
		handlers->handlings[i].results = site->graph.results;
		if (site->graph.switch_limit > 0 && !handlers->switcher.waiters &&
		    switcher_start(&handlers->switcher, handlers->memory.cpu_count,
		                   &handlers->saved, error) != 0)
			return -1;
		if (site_compile(site, &handlers->memory, &handlers->switcher,
		                 handlers->scope.own.is_global, error) != 0)
			return -1;
	}
	return 0;
}

int handlers_load(struct bpf_handlers *handlers, const struct tapline_request *request,
                  uint32_t string_size, struct tapline_error *error)
{
	bool has_uprobes = false;

	handlers->sites = calloc(request->site_count + 1, sizeof(*handlers->sites));
	handlers->handlings = calloc(request->site_count + 1, sizeof(*handlers->handlings));
	if (!handlers->sites || !handlers->handlings)
		return fail_for_memory(error);
	handlers->site_count = request->site_count;
	if (is_worth_evaluating(request))
		take_on_work(handlers, request);
	for (uint32_t i = 0; i < request->site_count; i++) {
		handlers->sites[i].position = i;
		if (make_graph(&handlers->sites[i], request, string_size, &handlers->saved,
		               error) != 0)
			return -1;
	}
	handlers->entry_captured =
		calloc(find_entries(handlers) + 1, sizeof(*handlers->entry_captured));
	if (!handlers->entry_captured)
		return fail_for_memory(error);

	uint32_t record_size = settle_sites(handlers, &has_uprobes);

	if (record_size == 0)
		return 0;
	kernel_allow_memory();
	if (memory_create(&handlers->memory, record_size, has_uprobes, error) != 0 ||
	    scope_open(&handlers->scope, request, &handlers->memory, handlers->has_kprobes,
	               error) != 0 ||
	    compile_sites(handlers, has_uprobes && kernel_lets_uprobes_sleep(), error) != 0 ||
	    groups_form(&handlers->groups, handlers->sites, handlers->handlings,
	                handlers->site_count, error) != 0)
		return -1;
	for (uint32_t i = 0; i < handlers->groups.count; i++)
		if (group_load(&handlers->groups.items[i], &handlers->memory, &handlers->scope,
		               error) != 0)
			return -1;
	handlers->public.sites = handlers->handlings;
	handlers->public.site_count = handlers->site_count;
	return 0;
}

void handlers_release(struct bpf_handlers *handlers)
{
	detach(&handlers->public, EVERY_EVENT);
	groups_release(&handlers->groups);
	switcher_stop(&handlers->switcher);
	scope_close(&handlers->scope);
	memory_release(&handlers->memory);
	for (uint32_t i = 0; i < handlers->site_count; i++)
		site_release(&handlers->sites[i]);
	free(handlers->attachments);
	free(handlers->entry_captured);
	free(handlers->handlings);
	free(handlers->sites);
}

uint64_t handlers_missed(const struct bpf_handlers *handlers)
{
	const struct memory *memory = &handlers->memory;

	return memory->control ? memory_sum(memory, IN_LANE(missed)) + memory->control->without_lane
	                       : 0;
}

uint64_t handlers_skipped(const struct bpf_handlers *handlers)
{
	uint64_t count = 0;

	for (uint32_t i = 0; i < handlers->groups.count; i++)
		count += kernel_skipped_runs(handlers->groups.items[i].handler);
	return count;
}
