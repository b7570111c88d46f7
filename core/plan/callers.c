/* SPDX-License-Identifier: MIT */
/*
 * Finds a function's direct calls by decoding its whole section, once. Data among the code can
 * decode as anything, so a branch counts only if decoding its own function leads to it too.
 */
#include "plan/discover.h"
#include "plan/exits.h"
#include "plan/neighbours.h"

enum { MAX_CALLS = 500, MAX_TAIL_CALLERS = 32 };

enum branch_kind { BRANCH_CALL, BRANCH_JUMP, BRANCH_ADDRESS_TAKEN };

/* As offsets in the section, since a large program has millions. */
struct branch {
	uint32_t to, from;
	uint8_t length, kind;
};

struct branches {
	struct object *object;
	uint64_t base;
	LIST_OF(struct branch) by_target;
};

static int compare_branches(const void *a, const void *b)
{
	return COMPARE(((const struct branch *)a)->to, ((const struct branch *)b)->to);
}

static void decode_section(struct arena *arena, struct branches *branches, uint64_t start,
                           size_t size)
{
	struct object *object = branches->object;
	struct tapline_code code = code_at(object, start, branches->base);
	struct tapline_instruction at;

	while (code.length > 0) {
		if (!code_decode(object, &code, &at))
			at = (struct tapline_instruction){
				.length = (uint32_t)LESSER(
					object_describe(object)->arch->instruction_alignment,
					code.length)
			};
		uint64_t to = (at.has_target ? at.target : at.data_address) - branches->base;
		enum branch_kind kind = at.flow == TAPLINE_FLOW_CALL ? BRANCH_CALL : BRANCH_JUMP;

		if (to < size && (at.has_target || at.data_address))
			LIST_ADD(arena, &branches->by_target,
			         { (uint32_t)to, (uint32_t)(code.address - branches->base),
			           (uint8_t)at.length,
			           at.has_target ? kind : BRANCH_ADDRESS_TAKEN });
		at.length = GREATER(at.length, 1U);
		code_advance(&code, &at);
	}
	LIST_SORT(&branches->by_target, compare_branches);
}

static const struct branches *branches_around(struct resolver *resolver, struct object *object,
                                              uint64_t start)
{
	const char *name = object_section_at(object, start);
	uint64_t base = 0;
	size_t size = 0;
	bool has_code = name && object_section(object, name, &base, &size) && size <= UINT32_MAX;
	struct branches *branches = map_get(&resolver->branches, (uintptr_t)object, base);

	if (branches)
		return branches;
	branches = ARENA_NEW(&resolver->arena, struct branches);
	*branches = (struct branches){ object, .base = base };
	if (has_code)
		decode_section(&resolver->arena, branches, start, size);
	map_put(&resolver->branches, (uintptr_t)object, base, branches);
	return branches;
}

/* The first branch to an address, or the one after `previous`; NULL after the last. */
static const struct branch *next_branch(const struct branches *branches, uint64_t address,
                                        const struct branch *previous)
{
	const struct branch *items = branches->by_target.items;
	size_t low = previous ? (size_t)(previous - items) + 1 : 0;

	for (size_t high = previous ? low : branches->by_target.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (branches->base + items[middle].to < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low < branches->by_target.count && branches->base + items[low].to == address
	               ? &items[low]
	               : NULL;
}

/* Whether a probe can go there, in the function that has the branch at `from`. */
static bool is_sure_site(struct object *object, uint64_t from, uint64_t address)
{
	struct range extent = function_extent(object, from);
	struct tapline_code code = code_at(object, extent.start, extent.start);
	struct tapline_instruction instruction;

	while (extent.end && code.address < address && code_decode(object, &code, &instruction)) {
		if (instruction.data_address == address)
			return false;
		code_advance(&code, &instruction);
	}
	return address < extent.end && code.address == address &&
	       is_safe_site(object, extent.start, address);
}

/*
 * An exception can leave a call awaited for ever. So the call instruction, and any jump to the
 * return address, must be watched too, or what they lead to would pass for the return.
 */
static bool add_call(struct arena *arena, const struct branches *branches,
                     const struct branch *call, struct callers_found *found)
{
	uint64_t address = branches->base + call->from;
	uint64_t after = address + call->length;
	size_t reset_count = found->resets.count;

	if (found->return_addresses.count >= MAX_CALLS ||
	    !is_sure_site(branches->object, address, address) ||
	    !is_sure_site(branches->object, address, after))
		return false;
	LIST_ADD(arena, &found->resets, address);
	for (const struct branch *jump = NULL; (jump = next_branch(branches, after, jump));) {
		uint64_t from = branches->base + jump->from;

		if (jump->kind != BRANCH_JUMP || !is_sure_site(branches->object, from, from)) {
			found->resets.count = reset_count;
			return false;
		}
		LIST_ADD(arena, &found->resets, from);
	}
	LIST_ADD(arena, &found->return_addresses, after);
	return true;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* A function that ends in a jump to this one lends it its own callers. */
static bool add_tail_caller(struct arena *arena, struct object *object, uint64_t jump,
                            address_list *starts)
{
	struct range extent = function_extent(object, jump);

	LIST_EACH (known, starts)
		if (*known == extent.start)
			return true;
	if (!extent.end || starts->count >= MAX_TAIL_CALLERS)
		return false;
	LIST_ADD(arena, starts, extent.start);
	return true;
}

struct callers_found callers_find(struct resolver *resolver, struct object *object, uint64_t start)
{
	const struct branches *branches = branches_around(resolver, object, start);
	struct arena *arena = &resolver->arena;
	struct callers_found found = { .are_all = true };
	address_list starts = { 0 };

	LIST_ADD(arena, &starts, start);
	for (size_t i = 0; i < starts.count; i++) {
		uint64_t callee = starts.items[i];
		const struct branch *branch = next_branch(branches, callee, NULL);

		found.are_all = found.are_all && branch && !object_may_hold_address(object, callee);
		for (; branch; branch = next_branch(branches, callee, branch)) {
			if (branch->kind == BRANCH_CALL)
				found.are_all &= add_call(arena, branches, branch, &found);
			else
				found.are_all &=
					branch->kind == BRANCH_JUMP &&
					add_tail_caller(arena, object,
				                        branches->base + branch->from, &starts);
		}
	}
	LIST_SORT(&found.return_addresses, compare_addresses);
	return found;
}
