/* SPDX-License-Identifier: MIT */
#include "object/run-time.h"

#include "object/private.h"

uint64_t object_run_time_address(const struct tapline_object *description, uint64_t address)
{
	struct tapline_place place;
	struct tapline_error ignored;

	if (description->kind == TAPLINE_OBJECT_PROGRAM ||
	    object_place(CONTAINER_OF(description, struct object, description), address, &place,
	                 &ignored) != 0)
		return 0;
	return place.run_time_address;
}
