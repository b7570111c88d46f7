/* SPDX-License-Identifier: MIT */
#include "unwind/inlined-calls.h"

#include "debug/code.h"
#include "plan/copies.h"

static uint32_t find_in_range(struct object *kernel, const struct range *range, uint64_t *addresses,
                              uint32_t room)
{
	struct tapline_instruction instruction;
	uint32_t count = 0;

	for (uint64_t at = range->start; at < range->end && count < room;
	     at += instruction.length) {
		struct tapline_code code = code_at(kernel, range->start, at);
		struct tapline_place place = { .size = sizeof(place) };
		struct tapline_error error;

		if (!code_decode(kernel, &code, &instruction))
			break;
		if (instruction.flow == TAPLINE_FLOW_CALL && !instruction.has_target &&
		    object_place(kernel, at, &place, &error) == 0 && place.run_time_address)
			addresses[count++] = place.run_time_address;
	}
	return count;
}

uint32_t inlined_calls_find(struct target *target, const char *function, uint64_t *addresses,
                            uint32_t room)
{
	struct resolver resolver = { .target = target };
	struct tapline_error error;
	struct object *kernel = target_kernel(target, &error);
	copy_list copies = { 0 };
	uint32_t count = 0;

	if (kernel && resolver_debug(&resolver, kernel, NULL))
		copies_find(&resolver, kernel, &(struct probe_point){ .function = function },
		            &copies, &error);
	LIST_EACH (copy, &copies) {
		if (!copy->instance || !copy->instance->caller)
			continue;
		LIST_EACH (range, &copy->instance->ranges)
			count += find_in_range(kernel, range, addresses + count, room - count);
	}
	resolver_release(&resolver);
	return count;
}
