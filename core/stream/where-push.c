/* SPDX-License-Identifier: MIT */
/*
 * Turns a --where into conditions for a backend. NULL stands for "true". A condition may let
 * through too much, since the host tests again, but never too little.
 */
#include <string.h>
#include <tapline/cursor.h>

#include "stream/where-tree.h"

struct pushing {
	struct arena *arena;
	const struct plan *plan;
	uint32_t site;
	const struct tapline_event_type *type; /* NULL if the site serves more than one event */
};

static bool find_subject(const struct pushing *pushing, const struct selector *selector,
                         struct tapline_condition *condition)
{
	const struct tapline_event_type *type = pushing->type;

	if (type && selector->fields[type->id] != TAPLINE_NONE)
		return plan_field_as_capture(pushing->plan, pushing->site,
		                             (uint32_t)selector->fields[type->id], condition);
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

static bool set_text(struct tapline_condition *condition, const struct node *constant)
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

static const struct tapline_condition *push_comparison(const struct pushing *pushing,
                                                       const struct node *node, unsigned outcomes)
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
	const struct node *constant = node->right;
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

static const struct tapline_condition *push(const struct pushing *pushing, const struct node *node,
                                            bool negated)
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

void where_push_down(const struct where *where, struct plan *plan)
{
	uint32_t count = 0;

	plan_sites(plan, &count);
	for (uint32_t site = 0; site < count; site++) {
		struct pushing pushing = { where->arena, plan, site, plan_sole_type(plan, site) };
		const struct tapline_condition *condition = push(&pushing, where->root, false);

		if (condition)
			plan_set_condition(plan, site, condition);
	}
}
