/* SPDX-License-Identifier: MIT */
/*
 * Turns a --where into conditions for a backend. NULL stands for "true". A condition may let
 * through too much, since the host tests again, but never too little.
 */
#include <string.h>
#include <tapline/cursor.h>

#include "filter/where-tree.h"

struct pushing {
	struct arena *arena;
	const struct plan_site *site;
	const struct tapline_event_type *type; /* NULL if the site serves more than one event */
};

/* The one event that a site feeds; NULL if its hits serve anything else too. */
static const struct tapline_event_type *sole_type(const struct plan_site *site)
{
	const struct plan_action *action = site->actions.count == 1 ? site->actions.items[0] : NULL;

	if (!action || !action->event || action->guard.memo || action->own.memo ||
	    (action->entry.memo && action_reports_return(action)))
		return NULL;
	return &action->event->type;
}

/* False unless the field is just a capture. */
static bool find_capture(const struct plan_site *site, int field, struct tapline_condition *subject)
{
	const struct shape *shape = site->actions.items[0]->shapes[field];

	if (!shape || shape->form != FORM_NUMBER || shape->kind == TAPLINE_VALUE_FLOAT)
		return false;
	const struct term *term = term_low_bits(shape->term, 8 * shape->width);

	if (term->kind == TERM_SLICE && term->number == 0 && term->width == shape->width)
		term = term->a;
	if (term->kind != TERM_CAPTURED || term->at_entry ||
	    site->terms[term->number]->kind == TERM_BLOCK ||
	    site->public.captures[term->number]->length < shape->width)
		return false;
	subject->subject = TAPLINE_SUBJECT_CAPTURE;
	subject->capture = (uint32_t)term->number;
	subject->width = shape->width;
	subject->is_signed = shape->kind == TAPLINE_VALUE_SIGNED;
	return true;
}

static bool find_subject(const struct pushing *pushing, const struct selector *selector,
                         struct tapline_condition *condition)
{
	const struct tapline_event_type *type = pushing->type;

	if (type && selector->fields[type->id] != TAPLINE_NONE)
		return find_capture(pushing->site, selector->fields[type->id], condition);
	/* A task may be renamed between the two hits that make a call, but keeps its pid. */
	if (type && selector->property == PROPERTY_COMM) {
		condition->subject = TAPLINE_SUBJECT_COMM;
		return true;
	}
	condition->subject = TAPLINE_SUBJECT_PID;
	condition->width = sizeof(int32_t);
	condition->is_signed = true;
	return selector->property == PROPERTY_PID && (type || !selector->is_field);
}

static bool set_number(struct tapline_condition *condition, const struct tapline_value *constant)
{
	unsigned bits = condition->width * 8;
	uint64_t number = constant->number;

	if (constant->kind != TAPLINE_VALUE_SIGNED && constant->kind != TAPLINE_VALUE_UNSIGNED)
		return false;
	condition->number = number;
	if (!condition->is_signed)
		return !value_is_negative(constant) && tapline_low_bits(number, bits) == number;
	return tapline_sign_extend(number, bits) == (int64_t)number &&
	       value_is_negative(constant) == ((int64_t)number < 0);
}

static bool set_text(struct tapline_condition *condition, const struct where_node *constant)
{
	condition->text = constant->constant.bytes;
	if (!constant->is_glob)
		return condition->test == TAPLINE_TEST_EQUAL ||
		       condition->test == TAPLINE_TEST_NOT_EQUAL;
	/* Matchers disagree on classes and escapes. */
	if (condition->test != TAPLINE_TEST_EQUAL || strpbrk(condition->text, "[\\"))
		return false;
	condition->test = TAPLINE_TEST_GLOB;
	return true;
}

static const struct tapline_condition *
push_comparison(const struct pushing *pushing, const struct where_node *node, unsigned outcomes)
{
	static const uint32_t tests[] = {
		[OUTCOME_LESS] = TAPLINE_TEST_LESS,
		[OUTCOME_EQUAL] = TAPLINE_TEST_EQUAL,
		[OUTCOME_GREATER] = TAPLINE_TEST_GREATER,
		[OUTCOME_LESS | OUTCOME_EQUAL] = TAPLINE_TEST_LESS_OR_EQUAL,
		[OUTCOME_GREATER | OUTCOME_EQUAL] = TAPLINE_TEST_GREATER_OR_EQUAL,
		[OUTCOME_LESS | OUTCOME_GREATER] = TAPLINE_TEST_NOT_EQUAL,
	};
	const struct selector *selector = &node->left->selector;
	const struct where_node *constant = node->right;
	struct tapline_condition condition = { .size = sizeof(condition) };

	if (node->left->kind != NODE_NAME || constant->kind != NODE_CONSTANT ||
	    !find_subject(pushing, selector, &condition))
		return NULL;
	condition.test = tests[outcomes];
	if (constant->constant.kind == TAPLINE_VALUE_STRING
	            ? !selector->is_text || !set_text(&condition, constant)
	            : !selector->is_number || !set_number(&condition, &constant->constant))
		return NULL;
	return arena_copy(pushing->arena, &condition, sizeof(condition));
}

static const struct tapline_condition *push(const struct pushing *pushing,
                                            const struct where_node *node, bool negated)
{
	if (node->kind == NODE_NOT)
		return push(pushing, node->left, !negated);
	if (node->kind == NODE_COMPARISON)
		return push_comparison(pushing, node, node->outcomes ^ (negated ? OUTCOME_ANY : 0));
	bool both = (node->kind == NODE_AND) != negated;
	struct tapline_condition condition = {
		.size = sizeof(condition),
		.test = both ? TAPLINE_TEST_AND : TAPLINE_TEST_OR,
		.left = push(pushing, node->left, negated),
		.right = push(pushing, node->right, negated),
	};

	if (condition.left && condition.right)
		return arena_copy(pushing->arena, &condition, sizeof(condition));
	if (!both)
		return NULL;
	return condition.left ? condition.left : condition.right;
}

const struct tapline_condition **where_conditions(const struct where *where,
                                                  const struct plan *plan)
{
	const struct tapline_condition **conditions =
		ARENA_ARRAY(where->arena, const struct tapline_condition *, plan->sites.count);

	LIST_EACH (site, &plan->sites)
		conditions[(*site)->index] =
			push(&(struct pushing){ where->arena, *site, sole_type(*site) },
		             where->root, false);
	return conditions;
}
