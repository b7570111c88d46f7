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

struct call_search {
	struct callees *callees;
	struct arena *arena;
	struct callee *caller;
	struct function *function; /* may be NULL */
	call_site_list listed;
	bool lists_calls;
};

static const struct call_site *listed_site(const struct call_search *search,
                                           const struct node *node)
{
	LIST_EACH (site, &search->listed)
		if (site->address ==
		    node->address + (site->address_is_after ? node->instruction.length : 0))
			return site;
	return NULL;
}

static const struct term *word_in(const struct call_search *search, int32_t index)
{
	if (index == TAPLINE_NONE)
		return term_constant(search->arena, 0);
	return term_extend(search->arena, term_register(search->arena, (uint32_t)index),
	                   8 * object_describe(search->caller->object)->arch->word_size, false);
}

/* What an instruction jumps to, or moves into a register. */
static const struct term *source_of(const struct call_search *search, const struct node *node)
{
	struct arena *arena = search->arena;
	struct object *object = search->caller->object;
	const struct tapline_arch *arch = object_describe(object)->arch;
	struct tapline_code code = code_at(object, search->caller->start, node->address);
	struct tapline_operand operand = { .size = sizeof(operand) };
	struct reference reference;
	int thunk = callee_thunk_register(search->callees, search->caller, node->address,
	                                  &node->instruction);

	if (thunk != TAPLINE_NONE)
		return word_in(search, thunk);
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
		sum = term_binary(arena, TERM_ADD, word_in(search, operand.base), sum);
	if (operand.index != TAPLINE_NONE)
		sum = term_binary(arena, TERM_ADD, sum,
		                  term_with(arena, TERM_MULTIPLY, word_in(search, operand.index),
		                            operand.scale));
	return operand.in_memory ? term_load(arena, sum, arch->word_size, false) : sum;
}

/* If the call can take no probe, the instruction before it may load the pointer. */
static void find_target(const struct call_search *search, struct call_instruction *call)
{
	const struct node *node = call->node;
	const struct node *before = node->in.count == 1 ? node->in.items[0]->from : NULL;
	struct object *object = search->caller->object;

	call->target = source_of(search, node);
	if (!before || before->instruction.flow != TAPLINE_FLOW_NEXT ||
	    __builtin_popcountll(before->instruction.writes) != 1 ||
	    is_safe_site(object, search->caller->start, node->address) ||
	    !is_safe_site(object, search->caller->start, before->address) ||
	    !term_equal(call->target, word_in(search, __builtin_ctzll(before->instruction.writes))))
		return;
	call->target = source_of(search, before);
	call->target_address = before->address;
}

static struct tapline_location locate(const struct call_search *search, uint64_t address)
{
	struct tapline_location location = {
		sizeof(location),
		.text = address_symbol_text(search->arena, search->caller->object, address),
		.function = search->caller->name
	};
	source_frame_list frames = { 0 };

	if (search->function)
		debug_frames_at(search->function->unit->debug, address, search->arena, &frames);
	LIST_EACH (frame, &frames) {
		if (!frame->line || !text_equal(frame->file, frames.items[frames.count - 1].file))
			continue;
		location.function = frame->function;
		location.file = frame->file;
		location.line = frame->line;
		location.text = arena_format(search->arena, "%s %s:%" PRIu32, location.text,
		                             frame->file, frame->line);
		break;
	}
	return location;
}

static int64_t frame_size_at(const struct call_search *search, const struct call_instruction *call)
{
	struct position pos = { search->arena, search->caller->object,
		                .address = call->node->address };
	const struct tapline_arch *arch = position_arch(&pos);
	int64_t offset;
	const struct term *base = term_split_offset(position_frame_address(&pos), &offset);

	if (call->is_tail_call)
		return 0;
	if (base->kind != TERM_REGISTER ||
	    (int)base->number != tapline_register_with_role(arch, TAPLINE_REGISTER_SP))
		return TAPLINE_NONE;
	return offset - arch->return_frame_offset;
}

/* gcc declares its built-in functions with no type at all. */
static void take_declaration(const struct call_search *search, struct callee *import,
                             Dwarf_Die *die)
{
	if (die_flag(die, DW_AT_prototyped) || dwarf_hasattr_integrate(die, DW_AT_type) ||
	    (die_is_in_cxx(&search->function->unit->die) &&
	     !text_starts_with(die_string(die, DW_AT_name) ?: "", "__builtin_")))
		import->declared_result = debug_type_of(search->function->unit->debug, die);
}

static void find_declaration(const struct call_search *search, struct callee *import,
                             const struct call_site *listed)
{
	if (listed && listed->callee_symbol) {
		Dwarf_Die die = listed->callee;

		take_declaration(search, import, &die);
		return;
	}
	DIE_EACH_CHILD (child, &search->function->unit->die)
		if (dwarf_tag(child) == DW_TAG_subprogram &&
		    text_equal(die_string(child, DW_AT_linkage_name)
		                       ?: die_string(child, DW_AT_name),
		               import->symbol))
			take_declaration(search, import, child);
}

static bool is_tail_call(const struct call_search *search, struct call_instruction *call,
                         const struct call_site *listed)
{
	const struct node *node = call->node;

	if (listed)
		return listed->is_tail_call;
	call->may_be_switch = !node->instruction.has_target && !call->callee;
	return frame_state_at(search->arena, search->caller->object, node->address) ==
	       FRAME_AS_AT_ENTRY;
}

/*
 * The kernel turns its static calls, and its calls in assembly, into anything. The compiler lists
 * its own calls, except some through a register.
 */
static bool may_be_patched(const struct call_search *search, const struct call_instruction *call,
                           const struct call_site *listed)
{
	const struct node *node = call->node;

	if (call->callee)
		return !listed && search->lists_calls;
	if (!node->instruction.has_target)
		return !listed && node->instruction.data_address;
	return callee_thunk_register(search->callees, search->caller, node->address,
	                             &node->instruction) == TAPLINE_NONE;
}

static void consider(const struct call_search *search, const struct node *node)
{
	const struct tapline_instruction *instruction = &node->instruction;
	struct callee *caller = search->caller;
	struct call_instruction call = { caller, node, instruction->flow == TAPLINE_FLOW_JUMP,
		                         .target_address = node->address };
	bool in_kernel = !callee_is_in_program(caller);

	if (call.is_tail_call && instruction->has_target &&
	    flow_node_at(caller->flow, instruction->target))
		return;
	enum transfer transfer =
		callee_transfer(search->callees, caller, node->address, instruction, &call.callee);

	caller->has_way_out |= transfer == TRANSFER_RETURN || call.is_tail_call;
	if ((transfer != TRANSFER_DIRECT && transfer != TRANSFER_INDIRECT) ||
	    object_is_data_among_code(caller->object, node->address))
		return;
	const struct call_site *listed = listed_site(search, node);

	if ((call.is_tail_call && !is_tail_call(search, &call, listed)) ||
	    (in_kernel && may_be_patched(search, &call, listed)))
		return;
	call.never_returns =
		(call.callee && callee_never_returns(call.callee)) ||
		(!call.is_tail_call &&
	         (node->out.count == 0 ||
	          object_is_data_among_code(caller->object, node->address + instruction->length)));
	if (!call.callee)
		find_target(search, &call);
	else if (call.callee->importer && !call.callee->declared_result && search->function)
		find_declaration(search, call.callee, listed);
	call.frame_size = frame_size_at(search, &call);
	call.location = locate(search, node->address);
	LIST_ADD(search->arena, &caller->calls, call);
}

const call_instruction_list *callee_calls(struct callees *callees, struct callee *callee)
{
	struct resolver *resolver = &callees->resolver;

	if (callee->flow || !callee->object)
		return &callee->calls;
	struct call_search search = { callees, &resolver->arena, callee,
		                      .function = callee_function(callees, callee) };

	callee->flow = search.function
	                       ? resolver_flow(resolver, search.function)
	                       : resolver_flow_from(resolver, callee->object, callee->start);
	callee->hides_calls =
		!callee->flow->is_decoded || callee->flow->is_partial || !callee->flow->entry;
	if (search.function)
		search.lists_calls =
			function_call_sites(search.function, search.arena, &search.listed) ||
			search.listed.count > 0;
	LIST_EACH (node, &callee->flow->nodes)
		consider(&search, node);
	return &callee->calls;
}
