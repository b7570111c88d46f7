/* SPDX-License-Identifier: MIT */
/*
 * On 32-bit ARM the kernel gives a tracepoint's sample too few registers to unwind from. So each
 * tracepoint gets hidden kprobes with stacks, just before its handlers are called. The chain of
 * such a hit is kept for its CPU, and lent to the tracepoint's sample if that comes next, from the
 * same thread and the same call.
 */
#include "common/tracefs/chain-probes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/tracefs/support.h"
#include "common/tracepoint-format.h"

/* Each takes a search of the kernel's symbols to define, and a grace period to remove. */
#define MAX_CHAIN_PROBES 256U
/* The first instruction, a push, is mostly all the prologue. */
#define SECOND_INSTRUCTION 4
#define MAX_INLINED_CALLS 32U
#define LONGEST_CALL 4
/* The scheduler takes no kprobe, but it calls this before each switch. */
#define BEFORE_SWITCH "rcu_note_context_switch"
#define SCHEDULER_SIZE 8192

struct kept_chain {
	int32_t cpu, tid;
	uint32_t length; /* 0 once it has been lent */
	bool cut;
	uint64_t *addresses;
};

struct chain_probe {
	struct tapline_site site;
	struct tapline_place place;
	const struct tapline_event_type *type;
	char symbol[128];
	bool is_sibling; /* its function is not on the tracepoint's stack, but its caller is */
	struct kept_chain *chains; /* one for each CPU that has had a hit */
	uint32_t chain_count;
};

static bool wants_chain_probe(const struct tapline_event_type *type)
{
	/* System calls have no kernel chain. The others fire where a kprobe's trap is not safe. */
	static const char *const groups[] = { "syscalls", "context_tracking", "ipi", "lock",
		                              "power",    "preemptirq",       "rcu" };

	for (size_t i = 0; i < COUNT_OF(groups); i++)
		if (strcmp(type->group, groups[i]) == 0)
			return false;
	return type->kind == TAPLINE_EVENT_TRACEPOINT;
}

static struct chain_probe *add_chain_probe(struct chain_probes *probes,
                                           const struct tapline_event_type *type)
{
	struct chain_probe *probe = &probes->items[probes->count++];

	probe->type = type;
	probe->place =
		(struct tapline_place){ .size = sizeof(probe->place), .object = &probes->kernel };
	probe->site = (struct tapline_site){ .size = sizeof(probe->site),
		                             .flags = TAPLINE_SITE_STACK | SITE_IS_CHAIN_PROBE,
		                             .place = &probe->place };
	probes->sites[probes->request.site_count++] = &probe->site;
	return probe;
}

static void add_chain_probes_of(struct chain_probes *probes, const struct tapline_event_type *type,
                                const struct tapline_setup *setup)
{
	/* The chain at the start may be junk. Where both have one, the later of these wins. */
	static const int64_t offsets[] = { SECOND_INSTRUCTION, 0 };
	bool is_switch = strcmp(type->name, "sched_switch") == 0;
	uint64_t calls[MAX_INLINED_CALLS];
	struct chain_probe *probe = NULL;

	for (size_t i = 0; i < COUNT_OF(offsets); i++) {
		probe = add_chain_probe(probes, type);
		if (is_switch)
			strcpy(probe->symbol, BEFORE_SWITCH);
		else
			snprintf(probe->symbol, sizeof(probe->symbol), "__traceiter_%s",
			         type->name);
		probe->is_sibling = is_switch;
		probe->place.anchor = probe->symbol;
		probe->place.anchor_offset = offsets[i];
		probe->site.flags |= offsets[i] ? 0 : TAPLINE_SITE_FUNCTION_START;
	}
	uint32_t room = MIN(MAX_CHAIN_PROBES - probes->count, MAX_INLINED_CALLS);
	uint32_t count =
		is_switch ? 0 : setup->find_inlined_calls(setup, probe->symbol, calls, room);

	for (uint32_t i = 0; i < count; i++)
		add_chain_probe(probes, type)->place.run_time_address = calls[i];
}

int chain_probes_add(struct chain_probes *probes, const struct tapline_request *request,
                     const struct tracepoints *tracepoints, const struct tracefs *tracefs,
                     const struct tapline_setup *setup, struct tapline_error *error)
{
	probes->request = *request;
	if (tracepoints->count == 0 || request->stack_mode == TAPLINE_STACK_NONE ||
	    !(request->arch->flags & TAPLINE_ARCH_NO_TRACEPOINT_CHAIN) ||
	    faccessat(tracefs->root, "kprobe_events", F_OK, 0) != 0)
		return 0;
	probes->kernel = (struct tapline_object){ .size = sizeof(probes->kernel),
		                                  .kind = TAPLINE_OBJECT_KERNEL,
		                                  .name = "vmlinux",
		                                  .arch = request->arch };
	probes->items = calloc(MAX_CHAIN_PROBES, sizeof(*probes->items));
	probes->sites = calloc(request->site_count + MAX_CHAIN_PROBES, sizeof(void *));
	if (!probes->items || !probes->sites)
		return fail_for_memory(error);
	probes->request.sites = probes->sites;
	for (uint32_t i = 0; i < request->site_count; i++)
		probes->sites[i] = request->sites[i];
	for (uint32_t i = 0; i < tracepoints->count && probes->count + 2 <= MAX_CHAIN_PROBES; i++) {
		const struct tapline_event_type *type =
			tracepoint_format_type(tracepoints->items[i].format);

		if (wants_chain_probe(type))
			add_chain_probes_of(probes, type, setup);
	}
	return 0;
}

void chain_probes_release(struct chain_probes *probes)
{
	for (uint32_t i = 0; i < probes->count; i++) {
		for (uint32_t j = 0; j < probes->items[i].chain_count; j++)
			free(probes->items[i].chains[j].addresses);
		free(probes->items[i].chains);
	}
	free(probes->items);
	free(probes->sites);
}

static struct kept_chain *chain_of(const struct chain_probe *probe, int32_t cpu)
{
	for (uint32_t i = 0; i < probe->chain_count; i++)
		if (probe->chains[i].cpu == cpu)
			return &probe->chains[i];
	return NULL;
}

void chain_probes_keep(const struct tapline_site *site, const struct tapline_sample *sample)
{
	struct chain_probe *probe = (struct chain_probe *)site;
	int32_t cpu = sample->record.cpu;

	if (!chain_of(probe, cpu) &&
	    !APPEND(probe->chains, probe->chain_count, (struct kept_chain){ .cpu = cpu }))
		return;

	struct kept_chain *kept = chain_of(probe, cpu);
	size_t bytes = sample->chain_length * sizeof(uint64_t);
	/* After its marker, a sound chain at the start has the function and then its caller. */
	bool is_sound = (!(site->flags & TAPLINE_SITE_FUNCTION_START) && !probe->is_sibling) ||
	                (sample->chain_length > 2 && sample->chain[2] == sample->link_register);
	uint64_t *room = bytes && is_sound ? realloc(kept->addresses, bytes) : NULL;

	kept->length = 0;
	if (room)
		*kept = (struct kept_chain){ cpu, sample->record.tid, sample->chain_length,
			                     sample->chain_cut,
			                     memcpy(room, sample->chain, bytes) };
}

/* A handler's sample has the address that the handler returns to. */
static bool announces(const struct chain_probe *probe, const struct kept_chain *kept,
                      const struct tapline_sample *sample)
{
	if (!kept || kept->length == 0 || kept->tid != sample->record.tid)
		return false;
	if (probe->is_sibling)
		return sample->address - kept->addresses[2] + SCHEDULER_SIZE / 2 < SCHEDULER_SIZE;
	return probe->place.anchor ||
	       sample->address - probe->place.run_time_address <= LONGEST_CALL;
}

void chain_probes_lend(struct chain_probes *probes, struct tapline_sample *sample)
{
	for (uint32_t i = 0; i < probes->count; i++) {
		const struct chain_probe *probe = &probes->items[i];
		struct kept_chain *kept =
			probe->type == sample->type ? chain_of(probe, sample->record.cpu) : NULL;

		if (!announces(probe, kept, sample))
			continue;
		/* The chain then starts in the caller, at its call of the handler. */
		if (probe->is_sibling) {
			kept->addresses[1] = kept->addresses[0];
			kept->addresses[2] = sample->address - LONGEST_CALL;
		}
		sample->chain = kept->addresses + probe->is_sibling;
		sample->chain_length = kept->length - probe->is_sibling;
		sample->chain_cut = kept->cut;
		kept->length = 0;
	}
}

void chain_probes_forget(struct chain_probes *probes)
{
	for (uint32_t i = 0; i < probes->count; i++)
		for (uint32_t j = 0; j < probes->items[i].chain_count; j++)
			probes->items[i].chains[j].length = 0;
}
