/* SPDX-License-Identifier: MIT */
#include "plan/resolver.h"

#include "debug/btf.h"
#include "plan/discover.h"

struct btf_attempt {
	struct btf_file *file;
	struct tapline_error failure;
};

void resolver_release(struct resolver *resolver)
{
	MAP_EACH (entry, &resolver->debugs)
		debug_close(entry->value);
	MAP_EACH (entry, &resolver->btfs)
		btf_file_close(((struct btf_attempt *)entry->value)->file);
	map_release(&resolver->btfs);
	map_release(&resolver->debugs);
	map_release(&resolver->flows);
	map_release(&resolver->bodies);
	map_release(&resolver->exit_maps);
	map_release(&resolver->branches);
	map_release(&resolver->copies);
	map_release(&resolver->flags);
	map_release(&resolver->source_flows);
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

struct btf_file *resolver_btf(struct resolver *resolver, struct object *object,
                              struct tapline_error *error)
{
	struct btf_attempt *attempt = map_get(&resolver->btfs, (uintptr_t)object, 0);

	if (!attempt) {
		attempt = ARENA_NEW(&resolver->arena, struct btf_attempt);
		map_put(&resolver->btfs, (uintptr_t)object, 0, attempt);
		attempt->file = btf_file_open(object, &attempt->failure);
		if (attempt->file && !object_dwarf(object, error))
			report_warning(resolver_reporter(resolver),
			               "%s; using BTF"
			               "\ndebuginfo would add inlined calls, lines "
			               "and locals: %s",
			               error->message, error->hint);
	}
	if (!attempt->file)
		*error = attempt->failure;
	return attempt->file;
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

struct flow *resolver_flow_from(struct resolver *resolver, struct object *object, uint64_t start)
{
	struct flow *flow = map_get(&resolver->flows, (uintptr_t)object, start);

	if (!flow) {
		flow = flow_discover(&resolver->arena, object, start);
		map_put(&resolver->flows, (uintptr_t)object, start, flow);
	}
	return flow;
}
