/* SPDX-License-Identifier: MIT */
/*
 * Turns a --where into expressions for a backend. Where one is true or false, the host's own test
 * would say the same. What cannot be put so is unknown, which leaves the hit to the host.
 */
#include <string.h>
#include <tapline/cursor.h>

#include "filter/where-tree.h"

/* NULL stands for unknown. */
typedef const struct tapline_expression *expression;

struct offloader {
	const struct offload *offload;
	struct arena *arena;
	const struct plan_action *report; /* NULL if the site serves more than one event */
};

struct operand {
	expression value;
	bool is_signed;
	uint32_t width;
	const struct shape *shape; /* may be NULL */
};

static expression join(const struct offloader *offloader, uint32_t kind, expression left,
                       expression right)
{
	expression unknown = expression_make(offloader->arena, (struct tapline_expression){ 0 });

	if (!left && !right)
		return NULL;
	return expression_make(offloader->arena,
	                       (struct tapline_expression){ .kind = kind,
	                                                    .left = left ? left : unknown,
	                                                    .right = right ? right : unknown });
}

static expression negate(const struct offloader *offloader, expression test)
{
	return join(offloader, TAPLINE_EXPRESSION_NOT, test, NULL);
}

static bool is_text(expression value)
{
	return value->kind == TAPLINE_EXPRESSION_COMM || value->kind == TAPLINE_EXPRESSION_STRING;
}

static struct operand named_operand(const struct offloader *offloader,
                                    const struct selector *selector)
{
	const struct plan_action *report = offloader->report;
	int field = report ? selector->fields[report->event->type.id] : TAPLINE_NONE;

	if (field != TAPLINE_NONE) {
		const struct shape *shape = report->shapes[field];
		expression value = expression_of_field(offloader->offload, report, field);

		return (struct operand){ value, value && value->is_signed,
			                 shape ? shape->width : sizeof(uint64_t), shape };
	}
	/* A task may be renamed or moved between the hits that make an event, but keeps its pid. */
	if (!report && (selector->property != PROPERTY_PID || selector->is_field))
		return (struct operand){ 0 };
	return (struct operand){ expression_of_property(selector->property), true, sizeof(int32_t),
		                 NULL };
}

static struct operand operand_of(const struct offloader *offloader, const struct where_node *node)
{
	const struct tapline_value *constant = &node->constant;

	if (node->kind == NODE_NAME)
		return named_operand(offloader, &node->selector);
	if (node->kind == NODE_CONSTANT)
		return (struct operand){ constant->kind >= TAPLINE_VALUE_FLOAT
			                         ? NULL
			                         : expression_constant(offloader->arena,
			                                               constant->number),
			                 value_is_negative(constant), sizeof(uint64_t), NULL };
	struct operand left = operand_of(offloader, node->left);
	struct operand right = operand_of(offloader, node->right);

	/* Whether the result has a sign would depend on the numbers. */
	if (!left.value || !right.value || is_text(left.value) || is_text(right.value) ||
	    (left.is_signed && right.is_signed))
		return (struct operand){ 0 };
	return (struct operand){ expression_make(offloader->arena,
		                                 (struct tapline_expression){
							 .kind = TAPLINE_EXPRESSION_ARITHMETIC,
							 .left = left.value,
							 .right = right.value,
							 .number = TAPLINE_OP_AND }),
		                 false, left.width, NULL };
}

static bool fits_signed(const struct operand *operand)
{
	if (operand->value->kind == TAPLINE_EXPRESSION_CONSTANT)
		return operand->is_signed || operand->value->number <= INT64_MAX;
	return operand->is_signed || operand->width < sizeof(uint64_t);
}

static expression compare_numbers(const struct offloader *offloader, unsigned outcomes,
                                  struct operand left, struct operand right)
{
	bool is_ordered = outcomes_are_ordered(outcomes);
	bool is_greater = outcomes == OUTCOME_GREATER || outcomes == (OUTCOME_LESS | OUTCOME_EQUAL);
	struct tapline_expression test = {
		.kind = is_ordered ? TAPLINE_EXPRESSION_LESS : TAPLINE_EXPRESSION_EQUAL,
		.is_signed = left.is_signed || right.is_signed,
	};

	/* A pointer or an unsigned number can equal -EINVAL. */
	if (!is_ordered && !left.is_signed && right.is_signed) {
		if (right.value->kind != TAPLINE_EXPRESSION_CONSTANT || left.width == 0)
			return NULL;
		left.value = expression_sign_extend(offloader->arena, left.value, 8 * left.width);
	} else if (test.is_signed && (!fits_signed(&left) || !fits_signed(&right))) {
		return NULL;
	}
	test.left = is_greater ? right.value : left.value;
	test.right = is_greater ? left.value : right.value;

	expression made = expression_make(offloader->arena, test);

	return is_ordered && (outcomes & OUTCOME_EQUAL) ? negate(offloader, made) : made;
}

static expression match_text(const struct offloader *offloader, expression text,
                             const struct where_node *pattern)
{
	const char *wanted = pattern->constant.bytes;
	size_t plain = pattern->is_glob ? strcspn(wanted, "*?[\\") : strlen(wanted);
	struct tapline_expression test = {
		.kind = wanted[plain] ? TAPLINE_EXPRESSION_STARTS_WITH : TAPLINE_EXPRESSION_IS_TEXT,
		.left = text,
		.text = arena_format(offloader->arena, "%.*s", (int)plain, wanted),
	};

	if (strlen(wanted) != pattern->constant.length)
		return NULL;
	if (!wanted[plain] || strcmp(wanted + plain, "*") == 0)
		return expression_make(offloader->arena, test);
	return plain ? join(offloader, TAPLINE_EXPRESSION_BOTH,
	                    expression_make(offloader->arena, test), NULL)
	             : NULL;
}

/* Of enumerators that share a number, only the first is its label. */
static expression match_enumerator(const struct offloader *offloader, struct operand left,
                                   const struct where_node *name)
{
	uint64_t mask = tapline_low_bits(UINT64_MAX, 8 * left.width);

	if (!left.shape || left.shape->label != LABEL_ENUM || name->is_glob ||
	    (!name->name && name->constant.length == 1))
		return NULL;
	LIST_EACH (wanted, &left.shape->enumeration->enumerators) {
		if (strcmp(wanted->name, name->constant.bytes) != 0)
			continue;
		LIST_EACH (earlier, &left.shape->enumeration->enumerators)
			if (earlier < wanted && ((earlier->value ^ wanted->value) & mask) == 0)
				return NULL;
		return join(offloader, TAPLINE_EXPRESSION_EQUAL,
		            expression_with(offloader->arena, TAPLINE_OP_AND, left.value, mask),
		            expression_constant(offloader->arena, wanted->value & mask));
	}
	return NULL;
}

static expression match_event(const struct offloader *offloader, const struct where_node *node)
{
	const struct selector *selector = &node->left->selector;
	const struct tapline_event_type *type =
		offloader->report ? &offloader->report->event->type : NULL;

	if (!type || node->left->kind != NODE_NAME || selector->property != PROPERTY_EVENT ||
	    selector->fields[type->id] != TAPLINE_NONE || node->right->is_glob)
		return NULL;
	return expression_constant(offloader->arena,
	                           strcmp(type->name, node->right->constant.bytes) == 0);
}

/* For a test of equality or inequality, whether the two are equal. */
static expression compare(const struct offloader *offloader, const struct where_node *node)
{
	struct operand left = operand_of(offloader, node->left);
	struct operand right = operand_of(offloader, node->right);

	if (node->right->kind == NODE_CONSTANT &&
	    node->right->constant.kind == TAPLINE_VALUE_STRING) {
		if (outcomes_are_ordered(node->outcomes))
			return NULL;
		if (!left.value)
			return match_event(offloader, node);
		return is_text(left.value) ? match_text(offloader, left.value, node->right)
		                           : match_enumerator(offloader, left, node->right);
	}
	if (!left.value || !right.value || is_text(left.value) || is_text(right.value))
		return NULL;
	return compare_numbers(offloader, node->outcomes, left, right);
}

static expression lower(const struct offloader *offloader, const struct where_node *node)
{
	if (node->kind == NODE_NOT)
		return negate(offloader, lower(offloader, node->left));
	if (node->kind != NODE_COMPARISON)
		return join(offloader,
		            node->kind == NODE_AND ? TAPLINE_EXPRESSION_BOTH
		                                   : TAPLINE_EXPRESSION_EITHER,
		            lower(offloader, node->left), lower(offloader, node->right));
	expression test = compare(offloader, node);

	return node->outcomes == (OUTCOME_LESS | OUTCOME_GREATER) ? negate(offloader, test) : test;
}

void where_offload(const struct where *where, struct offload *offload)
{
	for (size_t i = 0; i < offload->plan->sites.count; i++) {
		struct offloader offloader = { offload, offload->arena, offload->sites[i].report };

		offload->sites[i].filter = lower(&offloader, where->root);
	}
}
