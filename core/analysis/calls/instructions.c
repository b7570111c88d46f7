/* SPDX-License-Identifier: MIT */
/*
 * Lists a function's calls. The code says where they are, since only optimised code has them in its
 * debuginfo. That list adds which jumps are tail calls, and how imports are declared.
 */
#include <inttypes.h>

#include "analysis/calls/functions.h"
#include "base/text.h"
#include "debug/call-sites.h"
#include "debug/type-dwarf.h"
#include "plan/discover.h"
#include "plan/points.h"

struct listing {
	struct callees *callees;
	struct arena *arena;
	struct callee *caller;
	struct function *function; /* may be NULL */
	call_site_list listed;
	bool lists_tail_calls;
};

static const struct call_site *listed_site(const struct listing *listing, const struct node *node)
{
	LIST_EACH (site, &listing->listed)
		if (site->address ==
		    node->address + (site->address_is_after ? node->instruction.length : 0))
			return site;
	return NULL;
}

static const struct term *word_in(const struct listing *listing, int32_t index)
{
	if (index == TAPLINE_NONE)
		return term_constant(listing->arena, 0);
	return term_extend(listing->arena, term_register(listing->arena, (uint32_t)index),
	                   8 * object_describe(listing->caller->object)->arch->word_size, false);
}

/* What an instruction jumps to, or moves into a register. */
static const struct term *source_of(const struct listing *listing, const struct node *node)
{
	struct arena *arena = listing->arena;
	struct object *object = listing->caller->object;
	const struct tapline_arch *arch = object_describe(object)->arch;
	struct tapline_code code = code_at(object, listing->caller->start, node->address);
	struct tapline_operand operand = { .size = sizeof(operand) };
	struct reference reference;
	int thunk = callee_thunk_register(listing->callees, listing->caller, node->address,
	                                  &node->instruction);

	if (thunk != TAPLINE_NONE)
		return word_in(listing, thunk);
	if (!arch->source_operand || !arch->source_operand(&code, &operand) ||
	    object_reference_in(object, node->address, node->instruction.length, &reference))
		return term_unavailable(arena, "the instruction's operand is not understood");
	const struct term *sum = term_constant(arena, (uint64_t)operand.displacement);

	if (node->instruction.data_address)
		sum = term_make(arena, (struct term){ TERM_ADDRESS, .object = object,
		                                      .number = node->instruction.data_address });
	else if (operand.base == TAPLINE_NONE && code.in_kernel)
		return term_unavailable(arena, "the kernel has relocated the instruction");
	else
		sum = term_binary(arena, TERM_ADD, word_in(listing, operand.base), sum);
	if (operand.index != TAPLINE_NONE)
		sum = term_binary(arena, TERM_ADD, sum,
		                  term_with(arena, TERM_MULTIPLY, word_in(listing, operand.index),
		                            operand.scale));
	return operand.in_memory ? term_load(arena, sum, arch->word_size, false) : sum;
}

/* If the call can take no probe, the instruction before it may be the one that loads the pointer.
 */
static void find_target(const struct listing *listing, struct call_instruction *call)
{
	const struct node *node = call->node;
	const struct node *before = node->in.count == 1 ? node->in.items[0]->from : NULL;
	struct object *object = listing->caller->object;

	call->target = source_of(listing, node);
	if (!before || before->instruction.flow != TAPLINE_FLOW_NEXT ||
	    __builtin_popcountll(before->instruction.writes) != 1 ||
	    is_safe_site(object, listing->caller->start, node->address) ||
	    !is_safe_site(object, listing->caller->start, before->address) ||
	    !term_equal(call->target,
	                word_in(listing, __builtin_ctzll(before->instruction.writes))))
		return;
	call->target = source_of(listing, before);
	call->target_address = before->address;
}

static struct tapline_location locate(const struct listing *listing, uint64_t address)
{
	struct tapline_location location = {
		sizeof(location),
		.text = address_symbol_text(listing->arena, listing->caller->object, address),
		.function = listing->caller->name
	};
	source_frame_list frames = { 0 };

	if (listing->function)
		debug_frames_at(listing->function->unit->debug, address, listing->arena, &frames);
	LIST_EACH (frame, &frames) {
		if (!frame->line || !text_equal(frame->file, frames.items[frames.count - 1].file))
			continue;
		location.function = frame->function;
		location.file = frame->file;
		location.line = frame->line;
		location.text = arena_format(listing->arena, "%s %s:%" PRIu32, location.text,
		                             frame->file, frame->line);
		break;
	}
	return location;
}

/* gcc declares its built-in functions with no type at all. */
static void take_declaration(const struct listing *listing, struct callee *import, Dwarf_Die *die)
{
	if (die_flag(die, DW_AT_prototyped) || dwarf_hasattr_integrate(die, DW_AT_type) ||
	    (die_is_in_cxx(&listing->function->unit->die) &&
	     !text_starts_with(die_string(die, DW_AT_name) ?: "", "__builtin_")))
		import->declared_result = debug_type_of(listing->function->unit->debug, die);
}

static void find_declaration(const struct listing *listing, struct callee *import,
                             const struct call_site *listed)
{
	if (listed && listed->callee_symbol) {
		Dwarf_Die die = listed->callee;

		take_declaration(listing, import, &die);
		return;
	}
	DIE_EACH_CHILD (child, &listing->function->unit->die)
		if (dwarf_tag(child) == DW_TAG_subprogram &&
		    text_equal(die_string(child, DW_AT_linkage_name)
		                       ?: die_string(child, DW_AT_name),
		               import->symbol))
			take_declaration(listing, import, child);
}

static bool is_tail_call(const struct listing *listing, struct call_instruction *call,
                         const struct call_site *listed)
{
	const struct node *node = call->node;

	if (listed)
		return listed->is_tail_call;
	call->may_be_switch = !node->instruction.has_target && !call->callee;
	return !(call->may_be_switch && listing->lists_tail_calls) &&
	       frame_state_at(listing->arena, listing->caller->object, node->address) ==
	               FRAME_AS_AT_ENTRY;
}

static void consider(const struct listing *listing, const struct node *node)
{
	const struct tapline_instruction *instruction = &node->instruction;
	struct callee *caller = listing->caller;
	struct call_instruction call = { caller, node, instruction->flow == TAPLINE_FLOW_JUMP,
		                         .target_address = node->address };
	bool in_kernel = object_describe(caller->object)->kind != TAPLINE_OBJECT_PROGRAM;

	if (call.is_tail_call && instruction->has_target &&
	    flow_node_at(caller->flow, instruction->target))
		return;
	enum transfer transfer =
		callee_transfer(listing->callees, caller, node->address, instruction, &call.callee);

	caller->has_way_out |= transfer == TRANSFER_RETURN || call.is_tail_call;
	if ((transfer != TRANSFER_DIRECT && transfer != TRANSFER_INDIRECT) ||
	    object_is_data_among_code(caller->object, node->address))
		return;
	const struct call_site *listed = listed_site(listing, node);

	/* The kernel patches its calls in assembly, and its static calls, into anything. */
	if ((call.is_tail_call && !is_tail_call(listing, &call, listed)) ||
	    (in_kernel && !listed && (listing->lists_tail_calls || listing->listed.count)) ||
	    (!call.callee && instruction->has_target &&
	     callee_thunk_register(listing->callees, caller, node->address, instruction) ==
	             TAPLINE_NONE))
		return;
	call.never_returns =
		(call.callee && callee_never_returns(call.callee)) ||
		(!call.is_tail_call &&
	         (node->out.count == 0 ||
	          object_is_data_among_code(caller->object, node->address + instruction->length)));
	if (!call.callee)
		find_target(listing, &call);
	else if (call.callee->importer && !call.callee->declared_result && listing->function)
		find_declaration(listing, call.callee, listed);
	call.location = locate(listing, node->address);
	LIST_ADD(listing->arena, &caller->calls, call);
}

const call_instruction_list *callee_calls(struct callees *callees, struct callee *callee)
{
	struct resolver *resolver = &callees->resolver;

	if (callee->flow || !callee->object)
		return &callee->calls;
	struct listing listing = { callees, &resolver->arena, callee,
		                   .function = callee_function(callees, callee) };

	callee->flow = listing.function
	                       ? resolver_flow(resolver, listing.function)
	                       : resolver_flow_from(resolver, callee->object, callee->start);
	callee->hides_calls =
		!callee->flow->is_decoded || callee->flow->is_partial || !callee->flow->entry;
	if (listing.function)
		listing.lists_tail_calls =
			function_call_sites(listing.function, listing.arena, &listing.listed);
	LIST_EACH (site, &listing.listed)
		listing.lists_tail_calls &= site->address || !site->is_tail_call;
	LIST_EACH (node, &callee->flow->nodes)
		consider(&listing, node);
	return &callee->calls;
}
