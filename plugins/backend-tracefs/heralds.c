/* SPDX-License-Identifier: MIT */
#include "backend-tracefs/heralds.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend-tracefs/support.h"
#include "common/tracepoint-format.h"

/* Each takes a search of the kernel's symbols to define, and a grace period to remove. */
#define MOST_HERALDS 256U
/* The first instruction, a push, is mostly all the prologue. */
#define SECOND_INSTRUCTION 4
#define MOST_INLINED_CALLS 32U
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

struct herald {
	struct tapline_site site;
	struct tapline_place place;
	const struct tapline_event_type *type;
	char symbol[128];
	bool is_sibling; /* its function is not on the tracepoint's stack, but its caller is */
	struct kept_chain *chains; /* one for each CPU that has had a hit */
	uint32_t chain_count;
};

static bool wants_herald(const struct tapline_event_type *type)
{
	/* System calls have no kernel chain. The others fire where a kprobe's trap is not safe. */
	static const char *const groups[] = { "syscalls", "context_tracking", "ipi", "lock",
		                              "power",    "preemptirq",       "rcu" };

	for (size_t i = 0; i < COUNT_OF(groups); i++)
		if (strcmp(type->group, groups[i]) == 0)
			return false;
	return type->kind == TAPLINE_EVENT_TRACEPOINT;
}

static struct herald *add_herald(struct heralds *heralds, const struct tapline_event_type *type)
{
	struct herald *herald = &heralds->items[heralds->count++];

	herald->type = type;
	herald->place =
		(struct tapline_place){ .size = sizeof(herald->place), .object = &heralds->kernel };
	herald->site = (struct tapline_site){ .size = sizeof(herald->site),
		                              .flags = TAPLINE_SITE_STACK | SITE_IS_HERALD,
		                              .place = &herald->place };
	heralds->sites[heralds->request.site_count++] = &herald->site;
	return herald;
}

static void add_heralds_of(struct heralds *heralds, const struct tapline_event_type *type,
                           const struct tapline_setup *setup)
{
	/* The chain at the start may be junk. Where both have one, the later of these wins. */
	static const int64_t offsets[] = { SECOND_INSTRUCTION, 0 };
	bool is_switch = strcmp(type->name, "sched_switch") == 0;
	uint64_t calls[MOST_INLINED_CALLS];
	struct herald *herald = NULL;

	for (size_t i = 0; i < COUNT_OF(offsets); i++) {
		herald = add_herald(heralds, type);
		if (is_switch)
			strcpy(herald->symbol, BEFORE_SWITCH);
		else
			snprintf(herald->symbol, sizeof(herald->symbol), "__traceiter_%s",
			         type->name);
		herald->is_sibling = is_switch;
		herald->place.anchor = herald->symbol;
		herald->place.anchor_offset = offsets[i];
		herald->site.flags |= offsets[i] ? 0 : TAPLINE_SITE_FUNCTION_START;
	}
	uint32_t room = LESSER(MOST_HERALDS - heralds->count, MOST_INLINED_CALLS);
	uint32_t count =
		is_switch ? 0 : setup->find_inlined_calls(setup, herald->symbol, calls, room);

	for (uint32_t i = 0; i < count; i++)
		add_herald(heralds, type)->place.run_time_address = calls[i];
}

int heralds_add(struct heralds *heralds, const struct tapline_request *request,
                const struct tracepoints *tracepoints, const struct tracefs *tracefs,
                const struct tapline_setup *setup, struct tapline_error *error)
{
	heralds->request = *request;
	if (tracepoints->count == 0 || request->stack_mode == TAPLINE_STACK_NONE ||
	    !(request->arch->flags & TAPLINE_ARCH_NO_TRACEPOINT_CHAIN) ||
	    faccessat(tracefs->root, "kprobe_events", F_OK, 0) != 0)
		return 0;
	heralds->kernel = (struct tapline_object){ .size = sizeof(heralds->kernel),
		                                   .kind = TAPLINE_OBJECT_KERNEL,
		                                   .name = "vmlinux",
		                                   .arch = request->arch };
	heralds->items = calloc(MOST_HERALDS, sizeof(*heralds->items));
	heralds->sites = calloc(request->site_count + MOST_HERALDS, sizeof(void *));
	if (!heralds->items || !heralds->sites)
		return fail_for_memory(error);
	heralds->request.sites = heralds->sites;
	for (uint32_t i = 0; i < request->site_count; i++)
		heralds->sites[i] = request->sites[i];
	for (uint32_t i = 0; i < tracepoints->count && heralds->count + 2 <= MOST_HERALDS; i++) {
		const struct tapline_event_type *type =
			tracepoint_format_type(tracepoints->items[i].format);

		if (wants_herald(type))
			add_heralds_of(heralds, type, setup);
	}
	return 0;
}

void heralds_release(struct heralds *heralds)
{
	for (uint32_t i = 0; i < heralds->count; i++) {
		for (uint32_t j = 0; j < heralds->items[i].chain_count; j++)
			free(heralds->items[i].chains[j].addresses);
		free(heralds->items[i].chains);
	}
	free(heralds->items);
	free(heralds->sites);
}

static struct kept_chain *chain_of(const struct herald *herald, int32_t cpu)
{
	for (uint32_t i = 0; i < herald->chain_count; i++)
		if (herald->chains[i].cpu == cpu)
			return &herald->chains[i];
	return NULL;
}

void heralds_keep(const struct tapline_site *site, const struct tapline_sample *sample)
{
	struct herald *herald = (struct herald *)site;
	int32_t cpu = sample->record.cpu;

	if (!chain_of(herald, cpu) &&
	    !APPEND(herald->chains, herald->chain_count, (struct kept_chain){ .cpu = cpu }))
		return;

	struct kept_chain *kept = chain_of(herald, cpu);
	size_t bytes = sample->chain_length * sizeof(uint64_t);
	/* After its marker, a sound chain at the start has the function and then its caller. */
	bool is_sound = (!(site->flags & TAPLINE_SITE_FUNCTION_START) && !herald->is_sibling) ||
	                (sample->chain_length > 2 && sample->chain[2] == sample->link_register);
	uint64_t *room = bytes && is_sound ? realloc(kept->addresses, bytes) : NULL;

	kept->length = 0;
	if (room)
		*kept = (struct kept_chain){ cpu, sample->record.tid, sample->chain_length,
			                     sample->chain_cut,
			                     memcpy(room, sample->chain, bytes) };
}

/* A handler's sample has the address that the handler returns to. */
static bool announces(const struct herald *herald, const struct kept_chain *kept,
                      const struct tapline_sample *sample)
{
	if (!kept || kept->length == 0 || kept->tid != sample->record.tid)
		return false;
	if (herald->is_sibling)
		return sample->address - kept->addresses[2] + SCHEDULER_SIZE / 2 < SCHEDULER_SIZE;
	return herald->place.anchor ||
	       sample->address - herald->place.run_time_address <= LONGEST_CALL;
}

void heralds_lend(struct heralds *heralds, struct tapline_sample *sample)
{
	for (uint32_t i = 0; i < heralds->count; i++) {
		const struct herald *herald = &heralds->items[i];
		struct kept_chain *kept =
			herald->type == sample->type ? chain_of(herald, sample->record.cpu) : NULL;

		if (!announces(herald, kept, sample))
			continue;
		/* The chain then starts in the caller, at its call of the handler. */
		if (herald->is_sibling) {
			kept->addresses[1] = kept->addresses[0];
			kept->addresses[2] = sample->address - LONGEST_CALL;
		}
		sample->chain = kept->addresses + herald->is_sibling;
		sample->chain_length = kept->length - herald->is_sibling;
		sample->chain_cut = kept->cut;
		kept->length = 0;
	}
}

void heralds_forget(struct heralds *heralds)
{
	for (uint32_t i = 0; i < heralds->count; i++)
		for (uint32_t j = 0; j < heralds->items[i].chain_count; j++)
			heralds->items[i].chains[j].length = 0;
}
