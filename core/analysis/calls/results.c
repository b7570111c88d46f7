/* SPDX-License-Identifier: MIT */
/*
 * A callee is often known only once it has been called, so its result is read as bare registers.
 * The value is then made from those as $retval would be, but without what lies in memory.
 */
#include <tapline/cursor.h>

#include "analysis/calls/calls.h"
#include "debug/convention.h"
#include "object/imports.h"
#include "plan/lvalue.h"
#include "stream/finish.h"

enum { MAX_ERRNO = 4095 };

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
	struct point point = { .pos = { arena, caller->object }, .function = callee->name };
	struct tapline_error ignored;
	struct lvalue result = { callee->declared_result, .is_result = true };

	if (callee->object)
		point = point_at_address(&callees->resolver, callee->object, callee->start);
	if (function)
		point = point_in_instance(&callees->resolver, function_load(function),
		                          function->entry, 0);
	struct lexical_scope scope = scope_of_point(&point, true, &ignored);

	if (result.type ? result.type->kind == TYPE_VOID : lvalue_of_result(&scope, &result) != 0)
		return NULL;
	if (!result.storage)
		result.storage = convention_result(&point.pos, result.type);
	struct shape *shape = shape_of_lvalue(&scope, &result, &(struct display_type){ 0 }, 0);

	if (shape)
		lower_to_registers(&point.pos, shape);
	return shape;
}

struct tapline_value call_result(struct callees *callees, struct symbolizer *symbolizer,
                                 const struct call *call, struct arena *arena)
{
	struct callee *callee = call->callee;
	const struct callee *outermost = call->tree->outermost.callee;
	struct tapline_value value = { sizeof(value), TAPLINE_ABSENT, .kind = TAPLINE_VALUE_HEX };
	struct tapline_captured registers[] = { { .number = call->registers[0] },
		                                { .number = call->registers[1] } };
	struct finisher finisher = {
		arena, symbolizer, &call->tree->record, object_describe(outermost->object),
		.hit = { call->has_registers ? registers : NULL, sizeof(*registers) }
	};

	if (!callee->has_result_shape)
		callee->result_shape =
			shape_of_result(callees, described_by(callees, callee), outermost);
	callee->has_result_shape = true;
	if (callee->result_shape)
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
		return result->width >= 4 && number < 0 && number >= -MAX_ERRNO &&
		       (result->kind != TAPLINE_VALUE_UNSIGNED || number != -1);
	return result->kind == TAPLINE_VALUE_SIGNED
	               ? number < 0
	               : result->kind == TAPLINE_VALUE_HEX && number == -1;
}
