/* SPDX-License-Identifier: MIT */
#include "plan/resolver.h"

void resolver_release(struct resolver *resolver)
{
	MAP_EACH (entry, &resolver->debugs)
		debug_close(entry->value);
	map_release(&resolver->debugs);
	map_release(&resolver->flows);
	arena_release(&resolver->arena);
}

const struct reporter *resolver_reporter(const struct resolver *resolver)
{
	return target_options(resolver->target)->reporter;
}

struct debug *resolver_debug(struct resolver *resolver, struct object *object,
                             struct tapline_error *error)
{
	struct debug *debug = map_get(&resolver->debugs, (uintptr_t)object, 0);

	if (!debug && (debug = debug_open(object, error)))
		map_put(&resolver->debugs, (uintptr_t)object, 0, debug);
	return debug;
}

struct flow *resolver_flow(struct resolver *resolver, struct function *function)
{
	struct flow *flow = map_get(&resolver->flows, (uintptr_t)function, 0);

	if (!flow) {
		flow = flow_build(&resolver->arena, function);
		map_put(&resolver->flows, (uintptr_t)function, 0, flow);
	}
	return flow;
}
