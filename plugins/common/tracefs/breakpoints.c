/* SPDX-License-Identifier: MIT */
#include "common/tracefs/breakpoints.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdlib.h>
#include <string.h>

#include "common/tracefs/attributes.h"

static uint64_t bit_of(const struct tapline_arch *arch, uint32_t position)
{
	int32_t index = tapline_register_at(arch, position)->perf_index;

	return index >= 0 && index < 64 ? UINT64_C(1) << index : 0;
}

void breakpoint_describe(const struct breakpoint *breakpoint, struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_type = HW_BREAKPOINT_X;
	attr->bp_addr = breakpoint->address;
	attr->bp_len = breakpoint->arch->word_size;
	attr->sample_period = 1;
	attr->sample_type |= PERF_SAMPLE_REGS_INTR;
	for (uint32_t i = 0; i < breakpoint->type.field_count; i++)
		attr->sample_regs_intr |= bit_of(breakpoint->arch, i);
}

static struct breakpoint *create(const struct tapline_arch *arch, const char *address)
{
	struct breakpoint *breakpoint = calloc(1, sizeof(*breakpoint));

	if (!breakpoint)
		return NULL;
	breakpoint->address = strtoull(address, NULL, 16);
	breakpoint->arch = arch;
	breakpoint->type = (struct tapline_event_type){ sizeof(breakpoint->type),
		                                        0,
		                                        TAPLINE_EVENT_TRACEPOINT,
		                                        "breakpoint",
		                                        address,
		                                        breakpoint->field_list,
		                                        MIN(arch->register_count,
		                                            (uint32_t)TAPLINE_MAX_REGISTERS) };
	for (uint32_t i = 0; i < breakpoint->type.field_count; i++) {
		breakpoint->fields[i] =
			(struct tapline_field){ sizeof(struct tapline_field), TAPLINE_VALUE_HEX, 8,
			                        .name = tapline_register_at(arch, i)->name };
		breakpoint->field_list[i] = &breakpoint->fields[i];
		breakpoint->value_list[i] = &breakpoint->values[i];
	}
	return breakpoint;
}

int breakpoints_add(struct breakpoint **first, struct streams *streams, struct tapline_error *error)
{
	const struct tapline_request *request = streams->request;

	for (uint32_t i = 0; i < request->tracepoint_count; i++) {
		const char *name = request->tracepoints[i];

		if (strncmp(name, BREAKPOINT_PREFIX, strlen(BREAKPOINT_PREFIX)) != 0)
			continue;
		struct breakpoint *breakpoint =
			create(request->arch, name + strlen(BREAKPOINT_PREFIX));
		struct perf_event_attr trial = attributes_plain(PERF_TYPE_BREAKPOINT, 0);

		if (!breakpoint)
			return fail_for_memory(error);
		breakpoint_describe(breakpoint, &trial);
		if (!attributes_open(trial)) {
			free(breakpoint);
			continue;
		}
		breakpoint->binding = streams->binding_count;
		breakpoint->next = *first;
		*first = breakpoint;
		if (streams_add_source(streams, &(struct source){ .breakpoint = breakpoint },
		                       (struct binding){ 0 }, error) != 0)
			return -1;
	}
	return 0;
}

void breakpoints_add_types(struct breakpoint *first, const struct streams *streams,
                           const struct tapline_setup *setup)
{
	for (; first; first = first->next)
		if (!streams->bindings[first->binding].is_dropped)
			setup->add_type(setup, &first->type);
}

void breakpoints_free(struct breakpoint *first)
{
	for (struct breakpoint *next; first; first = next) {
		next = first->next;
		free(first);
	}
}

/* The registers have been decoded as if they were the program's, which have the same layout. */
void breakpoint_finish(struct breakpoint *breakpoint, struct tapline_sample *sample)
{
	uint64_t mask = sample->user_register_mask;

	for (uint32_t i = 0; i < breakpoint->type.field_count; i++) {
		uint64_t bit = bit_of(breakpoint->arch, i) & mask;

		breakpoint->values[i] = (struct tapline_value){
			sizeof(struct tapline_value), bit ? TAPLINE_OK : TAPLINE_UNAVAILABLE,
			TAPLINE_VALUE_HEX, .width = 8,
			.number =
				bit ? sample->user_registers[__builtin_popcountll(mask & (bit - 1))]
				    : 0
		};
	}
	sample->user_register_mask = 0;
	sample->user_registers = NULL;
	sample->type = &breakpoint->type;
	sample->values = breakpoint->value_list;
}
