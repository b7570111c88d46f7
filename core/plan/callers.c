/* SPDX-License-Identifier: MIT */
/*
 * Finds a function's direct calls by decoding its whole section, once. Data among the code can
 * decode as anything, so a branch counts only if decoding its own function leads to it too.
 */
#include "plan/discover.h"
#include "plan/exits.h"
#include "plan/neighbours.h"

enum { MAX_CALLERS = 1000, MAX_TAIL_CALLERS = 32 };

enum branch_kind { BRANCH_CALL, BRANCH_JUMP, BRANCH_ADDRESS_TAKEN };

/* As offsets in the section, since a large program has millions. */
struct branch {
	int32_t to; /* for a branch through a slot, as by way of the PLT, that slot */
	uint32_t from;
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

/* 0 if it is nothing that could be a function, or the slot of one. */
static uint64_t target_of(const struct branches *branches, const struct tapline_instruction *at,
                          uint64_t start, size_t size)
{
	bool is_branch = at->flow == TAPLINE_FLOW_CALL || at->flow == TAPLINE_FLOW_JUMP;
	uint64_t to = at->has_target ? at->target : at->data_address;
	uint64_t slot;

	if (to - branches->base < size || (is_branch && !at->has_target))
		return to;
	return at->has_target && is_slot_jump(branches->object, start, to, &slot) ? slot : 0;
}

static void decode_section(struct arena *arena, struct branches *branches, uint64_t start,
                           size_t size)
{
	struct object *object = branches->object;
	uint32_t alignment = MAX(object_describe(object)->arch->instruction_alignment, 1U);
	struct tapline_code code = code_at(object, start, branches->base);
	struct tapline_instruction at;

	for (; code.length >= alignment; code_advance(&code, &at)) {
		if (!code_decode(object, &code, &at))
			at = (struct tapline_instruction){ .length = alignment };
		uint64_t to = target_of(branches, &at, start, size);
		int64_t offset = (int64_t)(to - branches->base);
		enum branch_kind kind = at.flow == TAPLINE_FLOW_CALL   ? BRANCH_CALL
		                        : at.flow == TAPLINE_FLOW_JUMP ? BRANCH_JUMP
		                                                       : BRANCH_ADDRESS_TAKEN;

		if (to && offset == (int32_t)offset)
			LIST_ADD(arena, &branches->by_target,
			         { (int32_t)offset, (uint32_t)(code.address - branches->base),
			           (uint8_t)at.length, kind });
	}
	LIST_SORT(&branches->by_target, compare_branches);
}

/* `start` is that of any function in the section. */
static const struct branches *branches_around(struct resolver *resolver, struct object *object,
                                              uint64_t start)
{
	const char *name = object_section_at(object, start);
	uint64_t base = 0;
	size_t size = 0;
	bool has_code = name && object_section(object, name, &base, &size) && size <= INT32_MAX;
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
	size_t low = previous ? (size_t)(previous - items) + 1
	                      : BISECT(branches->by_target.count, i,
	                               branches->base + items[i].to < address);

	return low < branches->by_target.count && branches->base + items[low].to == address
	               ? &items[low]
	               : NULL;
}

/* Whether a probe can go there, by decoding its function from the start. */
static bool is_sure_site(struct object *object, struct range extent, uint64_t address)
{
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

/* A call must not be the last thing in its function. */
static bool add_caller(struct arena *arena, struct object *object, uint64_t address,
                       uint32_t length, caller_list *callers)
{
	struct range extent = function_extent(object, address);

	LIST_ADD(arena, callers, { object, extent.start, address, length });
	return callers->count <= MAX_CALLERS && is_sure_site(object, extent, address) &&
	       (!length || is_sure_site(object, extent, address + length));
}

/*
 * An exception can leave a call awaited for ever. So any jump to the return address must be watched
 * too, or it would pass for the return.
 */
static bool add_call(struct arena *arena, const struct branches *branches,
                     const struct branch *call, caller_list *callers)
{
	uint64_t address = branches->base + call->from;
	size_t count = callers->count;
	bool is_sure = add_caller(arena, branches->object, address, call->length, callers);

	for (const struct branch *jump = NULL;
	     is_sure && (jump = next_branch(branches, address + call->length, jump));)
		is_sure = jump->kind == BRANCH_JUMP &&
		          add_caller(arena, branches->object, branches->base + jump->from, 0,
		                     callers);
	if (!is_sure)
		callers->count = count;
	return is_sure;
}

/* A function that ends in a jump to another lends it its own callers. */
static bool add_tail_caller(struct arena *arena, struct object *object, uint64_t jump,
                            address_list *callees)
{
	struct range extent = function_extent(object, jump);

	LIST_EACH (known, callees)
		if (*known == extent.start)
			return true;
	if (!extent.end || callees->count >= MAX_TAIL_CALLERS)
		return false;
	LIST_ADD(arena, callees, extent.start);
	return true;
}

/* `callees` has functions or slots, and gains the functions that jump to those. */
static bool add_calls_of(struct arena *arena, const struct branches *branches,
                         address_list *callees, caller_list *callers)
{
	bool are_all = true;

	for (size_t i = 0; i < callees->count; i++) {
		uint64_t callee = callees->items[i];
		const struct branch *branch = next_branch(branches, callee, NULL);

		are_all = are_all && branch && !object_may_hold_address(branches->object, callee);
		for (; branch; branch = next_branch(branches, callee, branch)) {
			if (branch->kind == BRANCH_CALL)
				are_all &= add_call(arena, branches, branch, callers);
			else
				are_all &= branch->kind == BRANCH_JUMP &&
				           add_tail_caller(arena, branches->object,
				                           branches->base + branch->from, callees);
		}
	}
	return are_all;
}

static void add_calls_from(struct resolver *resolver, struct object *program,
                           struct object *library, const address_list *callees,
                           caller_list *callers)
{
	address_list slots = object_slots_for(program, library, callees, &resolver->arena);
	uint64_t text;
	size_t size;

	if (slots.count > 0 && object_section(program, ".text", &text, &size))
		add_calls_of(&resolver->arena, branches_around(resolver, program, text), &slots,
		             callers);
}

bool callers_find(struct resolver *resolver, struct object *object, uint64_t start,
                  caller_list *callers)
{
	object_list programs = target_traced_programs(resolver->target, &resolver->arena);
	address_list callees = { 0 };

	LIST_ADD(&resolver->arena, &callees, start);
	if (add_calls_of(&resolver->arena, branches_around(resolver, object, start), &callees,
	                 callers))
		return true;
	/* A library calls its own exports through slots too. */
	add_calls_from(resolver, object, object, &callees, callers);
	LIST_EACH (program, &programs)
		if (*program != object &&
		    object_describe(*program)->arch == object_describe(object)->arch)
			add_calls_from(resolver, *program, object, &callees, callers);
	return false;
}
