/* SPDX-License-Identifier: MIT */
#include "stream/stacks/inlined-calls.h"

#include "plan/copies.h"

static uint32_t find_in_range(struct object *kernel, const struct range *range, uint64_t *addresses,
                              uint32_t room)
{
	const struct tapline_arch *arch = object_describe(kernel)->arch;
	struct tapline_code code = { .size = sizeof(code), .in_kernel = true };
	struct tapline_instruction instruction = { .size = sizeof(instruction) };
	struct symbol around;
	uint32_t count = 0;

	if (!arch->decode || !object_symbol_at(kernel, range->start, &around))
		return 0;
	code.symbol_value = around.value;
	for (code.address = range->start; code.address < range->end && count < room;
	     code.address += instruction.length) {
		struct tapline_place place = { .size = sizeof(place) };
		struct tapline_error error;

		code.bytes = object_bytes_at(kernel, code.address, &code.length);
		if (!code.bytes || !arch->decode(&code, &instruction))
			break;
		if (instruction.flow == TAPLINE_FLOW_CALL && !instruction.has_target &&
		    object_place(kernel, code.address, &place, &error) == 0 &&
		    place.run_time_address)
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
