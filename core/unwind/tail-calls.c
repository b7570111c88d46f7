/* SPDX-License-Identifier: MIT */
#include "unwind/tail-calls.h"

#include "debug/call-sites.h"

/* Beyond this many functions looked at, there is hardly just one way. */
#define MAX_VISITS 64

struct located_function {
	struct binary *binary;
	struct function *function;
};

struct tail_search {
	struct arena arena;
	struct located_function goal;
	unsigned visits, ways;
	bool in_doubt;
	struct pc_info jumps[MAX_TAIL_CALLS]; /* of the way being tried, the outermost first */
	struct pc_info found[MAX_TAIL_CALLS];
	uint32_t found_count;
};

static struct located_function function_at(struct binary *binary, uint64_t address)
{
	struct debug *debug = binaries_debug(binary);
	struct function *function = debug ? debug_function_at(debug, address) : NULL;

	if (debug && !function)
		function = debug_function_starting_at(debug, address);
	return (struct located_function){ binary, function };
}

/* Returns whether the binary has the name at all. */
static bool find_by_symbol(struct tail_search *search, struct binary *binary, const char *name,
                           struct located_function *found)
{
	symbol_list symbols = { 0 };

	object_find_symbols(binary->object, name, false, &search->arena, &symbols);
	if (symbols.count == 1 && symbols.items->kind == SYMBOL_FUNCTION)
		*found = function_at(binary, symbols.items->address);
	return symbols.count > 0;
}

/* Its function is NULL if the callee is not known for sure. */
static struct located_function callee_of(struct tail_search *search, struct binary *binary,
                                         const struct call_site *site)
{
	struct located_function callee = { 0 };

	if (site->callee_address)
		return function_at(binary, site->callee_address);
	if (site->callee_symbol && !find_by_symbol(search, binary, site->callee_symbol, &callee))
		find_by_symbol(search, search->goal.binary, site->callee_symbol, &callee);
	return callee;
}

static void explore(struct tail_search *search, struct located_function from, uint32_t depth)
{
	call_site_list sites = { 0 };

	if (from.function == search->goal.function) {
		search->ways++;
		search->found_count = depth;
		for (uint32_t i = 0; i < depth; i++)
			search->found[i] = search->jumps[depth - 1 - i];
		return;
	}
	search->in_doubt |= !from.function || depth == MAX_TAIL_CALLS ||
	                    ++search->visits > MAX_VISITS ||
	                    !function_call_sites(from.function, &search->arena, &sites);
	LIST_EACH (site, &sites) {
		if (search->in_doubt || !site->is_tail_call)
			continue;
		search->jumps[depth] = (struct pc_info){ .binary = from.binary,
			                                 .object = from.binary->object,
			                                 .address = site->address,
			                                 .shown_address = site->address,
			                                 .context = TAPLINE_CONTEXT_USER,
			                                 .returned_to = site->address_is_after,
			                                 .after_call = true };
		explore(search, callee_of(search, from.binary, site), depth + 1);
	}
}

static void search_between(struct tail_search *search, const struct pc_info *caller,
                           const struct pc_info *callee)
{
	struct located_function start = function_at(caller->binary, caller->address - 1);
	call_site_list sites = { 0 };

	search->goal = function_at(callee->binary, callee->address - callee->returned_to);
	if (!start.function || !search->goal.function)
		return;
	function_call_sites(start.function, &search->arena, &sites);
	LIST_EACH (site, &sites) {
		if (site->address == caller->address && !site->is_tail_call) {
			explore(search, callee_of(search, caller->binary, site), 0);
			return;
		}
	}
}

static struct tail_calls *work_out(struct pc_cache *cache, const struct pc_info *caller,
                                   const struct pc_info *callee)
{
	struct tail_calls *calls = ARENA_NEW(&cache->arena, struct tail_calls);
	struct tail_search search = { 0 };

	calls->callee = callee;
	if (caller->object && callee->object && caller->returned_to && caller->after_call)
		search_between(&search, caller, callee);
	arena_release(&search.arena);
	if (search.in_doubt || search.ways != 1 || search.found_count == 0)
		return calls;
	calls->count = search.found_count;
	calls->jumps =
		arena_copy(&cache->arena, search.found, calls->count * sizeof(struct pc_info));
	for (struct pc_info *jump = calls->jumps; jump < calls->jumps + calls->count; jump++)
		jump->has_symbol = object_symbol_at(jump->object, jump->address - jump->returned_to,
		                                    &jump->symbol);
	return calls;
}

const struct tail_calls *tail_calls_between(struct pc_cache *cache, struct map *known,
                                            struct pc_info *caller, const struct pc_info *callee)
{
	struct unwind_info *info = unwind_info_of(cache, caller);

	if (info->last_tail_calls && info->last_tail_calls->callee == callee)
		return info->last_tail_calls;
	struct tail_calls *calls = map_get(known, (uintptr_t)caller, (uintptr_t)callee);

	if (!calls) {
		calls = work_out(cache, caller, callee);
		map_put(known, (uintptr_t)caller, (uintptr_t)callee, calls);
	}
	info->last_tail_calls = calls;
	return calls;
}
