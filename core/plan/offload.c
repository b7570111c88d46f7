/* SPDX-License-Identifier: MIT */
#include "plan/offload.h"

#include "base/map.h"
#include "object/run-time.h"

/* NULL if the site has several, or its one depends on other hits than its call's entry. */
static const struct plan_action *sole_action(const struct plan_site *site)
{
	if (site->actions.count != 1)
		return NULL;

	const struct plan_action *action = site->actions.items[0];

	return !action->branch && !action->guard.memo ? action : NULL;
}

/* Whether a call is just its entry and its return, told from others by its frame. */
static bool is_plain_call(const struct plan_memo *memo)
{
	const struct plan_action *entry = memo->site->refusal ? NULL : sole_action(memo->site);

	return entry && entry->kind == ACTION_REMEMBER && !entry->body && !entry->keeps_stack &&
	       !memo->callers && !memo->by_registers && !memo->site->in_goroutine;
}

static bool is_paired_return(const struct plan_action *report)
{
	return report && report->entry.memo && action_reports_return(report);
}

struct offload offload_begin(struct arena *arena, const struct plan *plan)
{
	struct offload offload = { arena, plan,
		                   ARENA_ARRAY(arena, struct site_offload, plan->sites.count) };
	struct map needed = { 0 }; /* the entries that the host must see */

	LIST_EACH (site, &plan->sites) {
		const struct plan_action *sole = sole_action(*site);

		if (sole && sole->event && !sole->own.memo)
			offload.sites[(*site)->index].report = sole;
		LIST_EACH (action, &(*site)->actions)
			if ((*action)->entry.memo &&
			    (*action != offload.sites[(*site)->index].report ||
			     (*action)->kind != ACTION_REPORT_RETURN ||
			     !is_plain_call((*action)->entry.memo)))
				map_first_sight(&needed, (uintptr_t)(*action)->entry.memo, 0);
	}
	for (struct site_offload *site = offload.sites; site < offload.sites + plan->sites.count;
	     site++)
		if (is_paired_return(site->report) &&
		    map_get(&needed, (uintptr_t)site->report->entry.memo, 0))
			site->report = NULL;
	map_release(&needed);
	return offload;
}

static const struct tapline_pairing *pairing_of(const struct offload *offload,
                                                const struct plan_recall *recall)
{
	const struct tapline_expression *frame = expression_of_term(offload, recall->frame);
	struct tapline_pairing pairing = {
		sizeof(pairing), recall->memo->site->index,
		frame ? frame : expression_make(offload->arena, (struct tapline_expression){ 0 })
	};

	return arena_copy(offload->arena, &pairing, sizeof(pairing));
}

void offload_pair_calls(struct offload *offload)
{
	struct site_offload *end = offload->sites + offload->plan->sites.count;

	for (struct site_offload *site = offload->sites; site < end; site++) {
		if (!is_paired_return(site->report) || (!site->filter && !site->aggregation))
			continue;
		const struct plan_site *entry = site->report->entry.memo->site;

		offload->sites[entry->index].pairing =
			pairing_of(offload, &entry->actions.items[0]->own);
	}
	/* Every return of such a call must look for its entry. */
	for (struct site_offload *site = offload->sites; site < end; site++)
		if (is_paired_return(site->report) &&
		    offload->sites[site->report->entry.memo->site->index].pairing)
			site->pairing = pairing_of(offload, &site->report->entry);
}

const struct tapline_expression *expression_make(struct arena *arena,
                                                 struct tapline_expression parts)
{
	parts.size = sizeof(parts);
	return arena_copy(arena, &parts, sizeof(parts));
}

const struct tapline_expression *expression_constant(struct arena *arena, uint64_t number)
{
	return expression_make(arena,
	                       (struct tapline_expression){ .kind = TAPLINE_EXPRESSION_CONSTANT,
	                                                    .number = number });
}

static const struct tapline_expression *arithmetic(struct arena *arena, enum tapline_opcode opcode,
                                                   const struct tapline_expression *left,
                                                   const struct tapline_expression *right)
{
	struct tapline_expression parts = { .kind = TAPLINE_EXPRESSION_ARITHMETIC,
		                            .left = left,
		                            .right = right,
		                            .number = opcode };

	return left && right ? expression_make(arena, parts) : NULL;
}

const struct tapline_expression *expression_with(struct arena *arena, enum tapline_opcode opcode,
                                                 const struct tapline_expression *left,
                                                 uint64_t right)
{
	return arithmetic(arena, opcode, left, expression_constant(arena, right));
}

const struct tapline_expression *
expression_sign_extend(struct arena *arena, const struct tapline_expression *number, unsigned bits)
{
	return expression_with(arena, TAPLINE_OP_SHIFT_RIGHT_SIGNED,
	                       expression_with(arena, TAPLINE_OP_SHIFT_LEFT, number, 64 - bits),
	                       64 - bits);
}

static const struct tapline_expression *captured(struct arena *arena, uint32_t kind,
                                                 const struct term *capture, uint64_t offset,
                                                 uint32_t width)
{
	struct tapline_expression parts = { .kind = kind,
		                            .number = offset,
		                            .capture = (uint32_t)capture->number,
		                            .width = width,
		                            .at_entry = capture->at_entry };

	return capture->kind == TERM_CAPTURED ? expression_make(arena, parts) : NULL;
}

static const struct tapline_expression *
swap_bytes(struct arena *arena, const struct tapline_expression *number, uint64_t count)
{
	const struct tapline_expression *swapped = expression_constant(arena, 0);

	for (uint64_t i = 0; i < count; i++)
		swapped = arithmetic(arena, TAPLINE_OP_OR,
		                     expression_with(arena, TAPLINE_OP_SHIFT_LEFT, swapped, 8),
		                     expression_with(arena, TAPLINE_OP_AND,
		                                     expression_with(arena, TAPLINE_OP_SHIFT_RIGHT,
		                                                     number, 8 * i),
		                                     UINT8_MAX));
	return swapped;
}

const struct tapline_expression *expression_of_term(const struct offload *offload,
                                                    const struct term *term)
{
	struct arena *arena = offload->arena;

	if (term->kind >= TERM_ADD && term->kind <= TERM_SHIFT_RIGHT_SIGNED)
		return arithmetic(arena, TAPLINE_OP_ADD + (term->kind - TERM_ADD),
		                  expression_of_term(offload, term->a),
		                  expression_of_term(offload, term->b));
	switch (term->kind) {
	case TERM_CONSTANT:
		return expression_constant(arena, term->number);
	case TERM_ADDRESS: {
		const struct plan_address *place = &offload->plan->addresses.items[term->number];
		uint64_t address = object_run_time_address(place->object, place->address);

		return address ? expression_constant(arena, address) : NULL;
	}
	case TERM_CAPTURED:
		return captured(arena, TAPLINE_EXPRESSION_CAPTURED, term, 0, 0);
	case TERM_SLICE:
		if (term->a->kind != TERM_CAPTURED)
			return NULL;
		return captured(arena, TAPLINE_EXPRESSION_CAPTURED, term->a, term->number,
		                term->width);
	case TERM_SIGN_EXTEND:
		return expression_sign_extend(arena, expression_of_term(offload, term->a),
		                              (unsigned)term->b->number);
	case TERM_SWAP_BYTES:
		return swap_bytes(arena, expression_of_term(offload, term->a), term->b->number);
	default:
		return NULL;
	}
}

const struct tapline_expression *expression_of_string(const struct offload *offload,
                                                      const struct term *term)
{
	return captured(offload->arena, TAPLINE_EXPRESSION_STRING, term, 0, 0);
}

const struct tapline_expression *expression_of_field(const struct offload *offload,
                                                     const struct plan_action *report, int field)
{
	const struct shape *shape = report->shapes[field];

	if (!shape && report->event->rules[field] == FIELD_DURATION)
		return expression_make(
			offload->arena,
			(struct tapline_expression){ .kind = TAPLINE_EXPRESSION_DURATION });
	if (shape && shape->form == FORM_STRING)
		return expression_of_string(offload, shape->term);
	if (!shape || shape->form != FORM_NUMBER || shape->kind == TAPLINE_VALUE_FLOAT)
		return NULL;
	const struct tapline_expression *number = expression_of_term(offload, shape->term);
	struct tapline_expression typed = number ? *number : (struct tapline_expression){ 0 };

	typed.is_signed = shape->kind == TAPLINE_VALUE_SIGNED;
	return number ? expression_make(offload->arena, typed) : NULL;
}
