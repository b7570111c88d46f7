/* SPDX-License-Identifier: MIT */
/*
 * A callee is often known only once it has been called, so its result is read as bare registers.
 * The value is then made from those as $retval would be, but without what lies in memory.
 * Where nothing says that there is a result, what the caller does with the register decides.
 */
#include <tapline/cursor.h>

#include "analysis/calls/calls.h"
#include "base/errno-names.h"
#include "debug/code.h"
#include "debug/convention.h"
#include "object/imports.h"
#include "plan/libc-errors.h"
#include "plan/lvalue.h"
#include "stream/finish.h"

enum { MAX_INSTRUCTIONS = 64, MAX_RETURNS_FOLLOWED = 16 };

static const struct term *over_registers(const struct position *pos, const struct term *term)
{
	if (!term || term->kind == TERM_MISSING || term->kind == TERM_CONSTANT)
		return term;
	uint32_t roles =
		term->kind == TERM_REGISTER && term->number < position_arch(pos)->register_count
			? tapline_register_at(position_arch(pos), (uint32_t)term->number)->roles
			: 0;

	if (roles & (TAPLINE_REGISTER_RESULT | TAPLINE_REGISTER_RESULT_HIGH))
		return term_make(pos->arena,
		                 (struct term){ TERM_CAPTURED,
		                                .number = !(roles & TAPLINE_REGISTER_RESULT) });
	if (term->kind != TERM_SELECT && term->kind < TERM_ADD)
		return term_unavailable(pos->arena, "it is not in the registers of a result");
	struct term lowered = *term;

	lowered.a = over_registers(pos, term->a);
	lowered.b = over_registers(pos, term->b);
	lowered.c = over_registers(pos, term->c);
	return term_make(pos->arena, lowered);
}

static void lower_to_registers(const struct position *pos, struct shape *shape)
{
	shape->term = over_registers(pos, shape->term);
	shape->pointer = over_registers(pos, shape->pointer);
	LIST_EACH (child, &shape->children)
		lower_to_registers(pos, *child);
}

/* The library's own debuginfo may describe an import that the program's does not. */
static struct callee *described_by(struct callees *callees, struct callee *callee)
{
	definition_list definitions = { 0 };

	if (callee->importer && !callee->declared_result)
		definitions = object_slot_targets(callee->importer, callee->slot, true,
		                                  &callees->resolver.arena);
	return definitions.count
	               ? callee_at(callees, definitions.items->object, definitions.items->address)
	               : callee;
}

/* NULL if it is void. `caller` is any function of the same machine. */
static const struct shape *shape_of_result(struct callees *callees, struct callee *callee,
                                           const struct callee *caller)
{
	struct arena *arena = &callees->resolver.arena;
	struct function *function = callee_function(callees, callee);
	struct point point = { .pos = { arena, .object = caller->object },
		               .function = callee->name };
	struct tapline_error ignored;
	struct lvalue result = { callee->declared_result, .is_result = true };

	if (callee->object)
		point = point_at_address(&callees->resolver, callee->object, callee->start);
	if (function)
		point = point_in_instance(&callees->resolver, function_load(function),
		                          function->entry, 0);
	struct lexical_scope scope = scope_of_point(&point, true, &ignored);

	if (function && function_may_lose_result(function)) {
		callee->result_doubt = RESULT_MAY_BE_LOST;
		result.type = callee_result(callees, callee);
	} else if (!callee_result(callees, callee) && !libc_result_type(&point)) {
		callee->result_doubt = RESULT_IS_UNTYPED;
	}
	if (result.type ? result.type->kind == TYPE_VOID : lvalue_of_result(&scope, &result) != 0)
		return NULL;
	if (!result.storage)
		result.storage = convention_result(&point.pos, result.type);
	struct shape *shape = shape_of_lvalue(&scope, &result, &(struct display_type){ 0 }, 0);

	if (shape)
		lower_to_registers(&point.pos, shape);
	return shape;
}

/* What the code after a call does with the register. Where paths differ, the later here holds. */
enum result_use { RESULT_IGNORED, RESULT_RETURNED, RESULT_MAY_BE_READ, RESULT_READ };

struct use_search {
	struct callees *callees;
	const struct callee *caller;
	const struct tapline_arch *arch;
	int result; /* the register */
	int instructions_left;
};

static bool is_first_argument(const struct use_search *search)
{
	uint32_t registers[MAX_ARGUMENT_REGISTERS];

	return argument_registers(object_describe(search->caller->object), registers) > 0 &&
	       (int)registers[0] == search->result;
}

static bool names_result(const struct use_search *search, const struct tapline_datum *datum)
{
	return datum->kind >= TAPLINE_DATUM_REGISTER && datum->base == search->result;
}

static bool reads_result(const struct use_search *search, const struct tapline_effect *effect)
{
	bool in_a = names_result(search, &effect->a), in_b = names_result(search, &effect->b);

	/* That is how a register is cleared. */
	if (in_a && in_b && effect->a.kind == effect->b.kind &&
	    (effect->kind == TAPLINE_EFFECT_XOR || effect->kind == TAPLINE_EFFECT_SUBTRACT))
		return false;
	return in_a || in_b ||
	       (effect->to.kind == TAPLINE_DATUM_MEMORY && names_result(search, &effect->to));
}

static enum result_use use_by(const struct use_search *search, const struct node *node)
{
	struct tapline_code code =
		code_at(search->caller->object, search->caller->start, node->address);
	struct tapline_effects effects = { .size = sizeof(effects) };

	bool writes = node->instruction.writes >> search->result & 1;
	/* What is written in a way that is not known may come from the old value, as by a shift. */
	enum result_use if_unknown =
		writes && !node->instruction.data_address ? RESULT_MAY_BE_READ : RESULT_IGNORED;
	enum result_use use = RESULT_IGNORED;

	if (!search->arch->describe_effects || !search->arch->describe_effects(&code, &effects))
		return if_unknown;
	for (uint32_t i = 0; i < effects.count; i++) {
		if (reads_result(search, &effects.items[i]))
			return RESULT_READ;
		use = effects.items[i].a.kind == TAPLINE_DATUM_UNKNOWN ? if_unknown : use;
	}
	return use;
}

static enum result_use use_after(struct use_search *search, const struct node *from);

static enum result_use use_from(struct use_search *search, const struct node *node)
{
	struct callee *callee;
	enum transfer transfer = callee_transfer(search->callees, search->caller, node->address,
	                                         &node->instruction, &callee);

	if (transfer == TRANSFER_RETURN)
		return RESULT_RETURNED;
	if (transfer == TRANSFER_INDIRECT || search->instructions_left-- <= 0)
		return RESULT_MAY_BE_READ;
	if (transfer == TRANSFER_DIRECT)
		return is_first_argument(search) || node->instruction.conditional
		               ? RESULT_MAY_BE_READ
		               : RESULT_IGNORED;
	enum result_use own = use_by(search, node);

	if (own == RESULT_READ || (node->instruction.writes >> search->result & 1))
		return own;
	return use_after(search, node);
}

static enum result_use use_after(struct use_search *search, const struct node *from)
{
	enum result_use most = RESULT_IGNORED;

	LIST_EACH (edge, &from->out) {
		enum result_use use = use_from(search, (*edge)->to);

		most = MAX(most, use);
	}
	return most;
}

static enum result_use use_of_result(struct callees *callees, const struct call_instruction *call)
{
	const struct tapline_arch *arch = object_describe(call->caller->object)->arch;
	struct use_search search = { callees, call->caller, arch,
		                     tapline_register_with_role(arch, TAPLINE_REGISTER_RESULT),
		                     MAX_INSTRUCTIONS };

	if (call->is_tail_call)
		return RESULT_RETURNED;
	return search.result == TAPLINE_NONE ? RESULT_MAY_BE_READ : use_after(&search, call->node);
}

static const struct callee *with_result(struct callees *callees, const struct call *call)
{
	struct callee *callee = call->callee;

	if (callee->has_result_shape)
		return callee;
	struct callee *described = described_by(callees, callee);

	callee->result_shape = shape_of_result(callees, described, call->tree->outermost.callee);
	callee->result_doubt = described->result_doubt;
	callee->has_result_shape = true;
	return callee;
}

/* It follows a result that is returned, for as long as that tells nothing. */
static enum result_use final_use(struct callees *callees, const struct call *call)
{
	for (int i = 0; i < MAX_RETURNS_FOLLOWED && call->instruction; i++) {
		enum result_use use = use_of_result(callees, call->instruction);

		if (use != RESULT_RETURNED)
			return use;
		call = call->parent;
		if (!with_result(callees, call)->result_shape)
			return RESULT_IGNORED;
		if (call->callee->result_doubt == RESULT_IS_SURE)
			return RESULT_READ;
	}
	return RESULT_MAY_BE_READ;
}

/* A function whose address is taken keeps its result. */
static bool is_called_by_name(const struct call *call)
{
	return call->instruction && call->instruction->callee;
}

struct tapline_value call_result(struct callees *callees, struct symbolizer *symbolizer,
                                 const struct call *call, struct arena *arena)
{
	const struct callee *callee = with_result(callees, call);
	const struct callee *outermost = call->tree->outermost.callee;
	struct tapline_value value = { sizeof(value), TAPLINE_ABSENT, .kind = TAPLINE_VALUE_HEX };
	struct tapline_captured registers[] = { { .number = call->registers[0] },
		                                { .number = call->registers[1] } };
	struct finisher finisher = {
		arena, symbolizer, &call->tree->record, object_describe(outermost->object),
		.hit = { call->has_registers ? registers : NULL, sizeof(*registers) }
	};

	if (!callee->result_shape || (callee->result_doubt == RESULT_IS_UNTYPED &&
	                              final_use(callees, call) == RESULT_IGNORED))
		return value;
	if (callee->result_doubt == RESULT_MAY_BE_LOST && is_called_by_name(call) &&
	    final_use(callees, call) != RESULT_READ)
		value.status = TAPLINE_UNAVAILABLE;
	else
		finish_value(&finisher, callee->result_shape, &value);
	return value;
}

bool result_is_error(const struct tapline_value *result, bool in_kernel)
{
	if (result->status != TAPLINE_OK || result->kind > TAPLINE_VALUE_HEX ||
	    result->width == 0 || result->width > sizeof(result->number))
		return false;
	int64_t number = tapline_sign_extend(result->number, 8 * result->width);

	if (in_kernel)
		return result->width >= 4 && is_negative_errno(number) &&
		       (result->kind != TAPLINE_VALUE_UNSIGNED || number != -1);
	return result->kind == TAPLINE_VALUE_SIGNED
	               ? number < 0
	               : result->kind == TAPLINE_VALUE_HEX && number == -1;
}
