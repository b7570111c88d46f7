/* SPDX-License-Identifier: MIT */
/* Binds the names of a --where, and tests events with it. */
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <tapline/cursor.h>

#include "base/quantity.h"
#include "base/text.h"
#include "filter/where-tree.h"

/* Besides enum ordering: the values differ but have no order, or cannot be compared. */
enum { UNEQUAL = OUTCOME_LESS | OUTCOME_GREATER, UNDECIDED = 0 };

static bool is_text(const struct where_node *node)
{
	if (node->kind == NODE_NAME)
		return node->selector.is_text;
	return node->kind == NODE_CONSTANT && node->constant.kind == TAPLINE_VALUE_STRING;
}

static bool is_number(const struct where_node *node)
{
	return node->kind == NODE_NAME ? node->selector.is_number : !is_text(node);
}

/* Makes the node a constant if it names some bits of the value that it is set against. */
static bool resolve_flag(struct where_node *node, const struct where_node *value,
                         const type_list *types)
{
	while (value->kind == NODE_MASK)
		value = value->left;
	if (node->kind != NODE_NAME || value->kind != NODE_NAME ||
	    !selector_find_flag(&value->selector, types, node->name, &node->constant.number))
		return false;
	node->kind = NODE_CONSTANT;
	return true;
}

static int bind_value(struct where *where, struct where_node *node, const type_list *types,
                      struct tapline_error *error)
{
	if (node->kind == NODE_NAME &&
	    selector_bind(&node->selector, where->arena, node->name, types, error) < 0 &&
	    !node_resolve_constant(node))
		return where_point_at(where, node->column, error);
	if (node->kind != NODE_MASK)
		return 0;
	if (bind_value(where, node->left, types, error) < 0 ||
	    (bind_value(where, node->right, types, error) < 0 &&
	     !resolve_flag(node->right, node->left, types)))
		return -1;
	if (!is_text(node->left) && !is_text(node->right))
		return 0;
	tapline_error_set(error, EINVAL, "'&' takes numbers, not strings");
	return where_point_at(where, node->column, error);
}

/* The shell often eats the quotes of `comm == "dd"`, and an enumerator never had any. */
static bool may_be_bare_word(const struct where_node *comparison)
{
	const struct where_node *word = comparison->right;

	if (comparison->left->kind != NODE_NAME || word->kind != NODE_NAME ||
	    outcomes_are_ordered(comparison->outcomes))
		return false;
	return is_text(comparison->left) || isupper((unsigned char)*word->name);
}

static bool is_named(const struct where_node *node, const char *names)
{
	return node->kind == NODE_NAME && text_matches_any(names, node->name);
}

static void fail_for_name(struct tapline_error *error, const char *id, const char *command)
{
	tapline_error_set(error, EINVAL, "%s is a number", id);
	tapline_error_hint(error, "this gives it: %s", command);
}

static int check_kinds(struct where *where, const struct where_node *node,
                       struct tapline_error *error)
{
	const struct where_node *left = node->left;
	const struct where_node *right = node->right;

	/* A number may be compared with its label, and a string by itself asks if it is empty. */
	if (is_text(left) && is_number(right) && right->column != left->column)
		tapline_error_set(error, EINVAL, "a string is compared with a number; quote it");
	else if (is_number(left) && is_text(right) && outcomes_are_ordered(node->outcomes) &&
	         right->constant.length != 1)
		tapline_error_set(error, EINVAL, "a number is neither less nor more than a string");
	else if (is_named(left, "cgroup|$cgroup") && is_number(left) && is_text(right))
		fail_for_name(error, "cgroup", "stat -c %i /sys/fs/cgroup/PATH");
	else if (is_named(left, "uid|$uid") && is_number(left) && is_text(right))
		fail_for_name(error, "uid", "id -u USER");
	else
		return 0;
	return where_point_at(where, right->column, error);
}

static int bind_comparison(struct where *where, struct where_node *node, const type_list *types,
                           struct tapline_error *error)
{
	struct where_node *right = node->right;

	if (bind_value(where, node->left, types, error) < 0)
		return -1;
	if (is_text(node->left) && may_be_bare_word(node) &&
	    selector_bind(&right->selector, where->arena, right->name, types, error) < 0)
		node_set_text(right, right->name, strlen(right->name));
	if (bind_value(where, right, types, error) < 0 && !resolve_flag(right, node->left, types)) {
		if (!may_be_bare_word(node))
			return -1;
		node_set_text(right, right->name, strlen(right->name));
	}
	if (node->left->kind == NODE_CONSTANT && right->kind != NODE_CONSTANT) {
		node->right = node->left;
		node->left = right;
		if (outcomes_are_ordered(node->outcomes))
			node->outcomes ^= UNEQUAL;
	}
	return check_kinds(where, node, error);
}

static int bind_test(struct where *where, struct where_node *node, const type_list *types,
                     struct tapline_error *error)
{
	if (node->kind == NODE_COMPARISON)
		return bind_comparison(where, node, types, error);
	if (bind_test(where, node->left, types, error) < 0)
		return -1;
	return node->right ? bind_test(where, node->right, types, error) : 0;
}

int where_bind(struct where *where, const type_list *types, struct tapline_error *error)
{
	return bind_test(where, where->root, types, error);
}

static bool is_integer(const struct tapline_value *value)
{
	return value->kind >= TAPLINE_VALUE_SIGNED && value->kind <= TAPLINE_VALUE_HEX;
}

/* NULL if there is none to be had. */
static const struct tapline_value *value_of(const struct where_node *node,
                                            const struct tapline_event *event,
                                            struct tapline_value *spare)
{
	if (node->kind == NODE_CONSTANT)
		return &node->constant;
	if (node->kind == NODE_NAME) {
		const struct tapline_value *value = selector_value(&node->selector, event, spare);

		return value && value->status <= TAPLINE_TRUNCATED ? value : NULL;
	}
	struct tapline_value other;
	const struct tapline_value *left = value_of(node->left, event, spare);
	const struct tapline_value *right = value_of(node->right, event, &other);

	if (!left || !right || !is_integer(left) || !is_integer(right))
		return NULL;
	bool negative = value_is_negative(left) && value_is_negative(right);

	*spare = (struct tapline_value){
		.kind = negative ? TAPLINE_VALUE_SIGNED : TAPLINE_VALUE_UNSIGNED,
		.width = left->width,
		.number = left->number & right->number,
	};
	return spare;
}

static unsigned outcome_of(int order)
{
	if (order == 0)
		return OUTCOME_EQUAL;
	return order < 0 ? OUTCOME_LESS : OUTCOME_GREATER;
}

static double as_double(const struct tapline_value *value)
{
	double number = 0;

	if (value->kind != TAPLINE_VALUE_FLOAT)
		return value_is_negative(value) ? (double)(int64_t)value->number
		                                : (double)value->number;
	memcpy(&number, &value->number, sizeof(number));
	return number;
}

static unsigned compare_floats(const struct tapline_value *left, const struct tapline_value *right)
{
	double a = as_double(left);
	double b = as_double(right);

	/* So that a float equals the 0.1 that it is printed as. */
	if (left->kind == TAPLINE_VALUE_FLOAT && left->width == sizeof(float))
		b = (float)b;
	return a == b || a < b || a > b ? outcome_of(COMPARE(a, b)) : UNEQUAL;
}

/* By value, whatever their signs; but a pointer or an unsigned number can equal -EINVAL. */
static unsigned compare_integers(const struct where_node *node, const struct tapline_value *left,
                                 const struct tapline_value *right)
{
	bool negative = value_is_negative(left);
	unsigned bits = left->width * 8;

	if (negative == value_is_negative(right))
		return outcome_of(COMPARE(left->number, right->number));
	if (left->kind != TAPLINE_VALUE_SIGNED && !outcomes_are_ordered(node->outcomes) &&
	    tapline_sign_extend(left->number, bits ? bits : 64) == (int64_t)right->number)
		return OUTCOME_EQUAL;
	return negative ? OUTCOME_LESS : OUTCOME_GREATER;
}

static bool matches_glob(struct where *where, const char *glob, const struct tapline_value *string)
{
	if (string->length >= where->subject_size) {
		where->subject_size = 2 * (size_t)string->length + 1;
		where->subject = arena_alloc(where->arena, where->subject_size, 1);
	}
	if (string->length)
		memcpy(where->subject, string->bytes, string->length);
	where->subject[string->length] = '\0';
	return fnmatch(glob, where->subject, 0) == 0;
}

static unsigned compare_strings(struct where *where, const struct where_node *node,
                                const struct tapline_value *left, const struct tapline_value *right)
{
	uint32_t common = MIN(left->length, right->length);
	int order = common ? memcmp(left->bytes, right->bytes, common) : 0;
	bool cut = left->status == TAPLINE_TRUNCATED;

	if (node->right->is_glob && !outcomes_are_ordered(node->outcomes)) {
		bool matches = (order == 0 && left->length == right->length) ||
		               matches_glob(where, right->bytes, left);

		/* The rest of a string that was cut could change the answer. */
		if (cut && !(matches && text_ends_with(right->bytes, "*")))
			return UNDECIDED;
		return matches ? OUTCOME_EQUAL : UNEQUAL;
	}
	if (order == 0 && ((cut && left->length == common) ||
	                   (right->status == TAPLINE_TRUNCATED && right->length == common)))
		return UNDECIDED;
	return outcome_of(order ? order : COMPARE(left->length, right->length));
}

static unsigned compare_with_text(struct where *where, const struct where_node *node,
                                  const struct tapline_value *left,
                                  const struct tapline_value *right)
{
	struct tapline_value other = { .kind = TAPLINE_VALUE_UNSIGNED };

	if (left->kind == TAPLINE_VALUE_STRING) {
		unsigned outcome = compare_strings(where, node, left, right);

		node->right->was_found |= outcome == OUTCOME_EQUAL;
		return outcome;
	}
	node->right->was_tried = true;
	if (left->label && !outcomes_are_ordered(node->outcomes)) {
		other.bytes = left->label;
		other.length = (uint32_t)strlen(left->label);
		if (compare_strings(where, node, &other, right) == OUTCOME_EQUAL) {
			node->right->was_found = true;
			return OUTCOME_EQUAL;
		}
	}
	if (!is_integer(left) || right->length != 1 || node->right->name)
		return outcomes_are_ordered(node->outcomes) ? UNDECIDED : UNEQUAL;
	other.number = (unsigned char)right->bytes[0]; /* a character, such as 'x' */
	return compare_integers(node, left, &other);
}

static bool as_long_double(const struct tapline_value *value, long double *number)
{
	if (parse_long_number(value, number))
		return true;
	*number = value->kind == TAPLINE_VALUE_FLOAT ? as_double(value)
	          : value_is_negative(value)         ? (long double)(int64_t)value->number
	                                             : (long double)value->number;
	return value->kind <= TAPLINE_VALUE_FLOAT;
}

static unsigned compare_long(const struct tapline_value *left, const struct tapline_value *right)
{
	long double a, b;

	if (!as_long_double(left, &a) || !as_long_double(right, &b))
		return UNDECIDED;
	/* So that it equals the 0.1 that it is printed as. */
	if (right->kind == TAPLINE_VALUE_FLOAT)
		a = (double)a;
	return a == b || a < b || a > b ? outcome_of(COMPARE(a, b)) : UNEQUAL;
}

static unsigned compare(struct where *where, const struct where_node *node,
                        const struct tapline_value *left, const struct tapline_value *right)
{
	long double number;

	if (parse_long_number(right, &number) ||
	    (right->kind != TAPLINE_VALUE_STRING && parse_long_number(left, &number)))
		return compare_long(left, right);
	if (right->kind == TAPLINE_VALUE_STRING)
		return compare_with_text(where, node, left, right);
	if (left->kind == TAPLINE_VALUE_STRING && node->left->column == node->right->column)
		return left->length ? UNEQUAL : OUTCOME_EQUAL;
	if (is_integer(left) && is_integer(right))
		return compare_integers(node, left, right);
	if (left->kind <= TAPLINE_VALUE_FLOAT && right->kind <= TAPLINE_VALUE_FLOAT)
		return compare_floats(left, right);
	return UNDECIDED;
}

static enum verdict test_comparison(struct where *where, const struct where_node *node,
                                    const struct tapline_event *event)
{
	struct tapline_value spare[2];
	const struct tapline_value *left = value_of(node->left, event, &spare[0]);
	const struct tapline_value *right = value_of(node->right, event, &spare[1]);
	unsigned outcome = left && right ? compare(where, node, left, right) : UNDECIDED;

	if (outcome == UNDECIDED)
		return VERDICT_UNKNOWN;
	return (node->outcomes & outcome) == outcome ? VERDICT_TRUE : VERDICT_FALSE;
}

static enum verdict test(struct where *where, const struct where_node *node,
                         const struct tapline_event *event)
{
	if (node->kind == NODE_COMPARISON)
		return test_comparison(where, node, event);
	enum verdict left = test(where, node->left, event);

	if (node->kind == NODE_NOT)
		return VERDICT_TRUE - left;
	if (left == (node->kind == NODE_AND ? VERDICT_FALSE : VERDICT_TRUE))
		return left;
	enum verdict right = test(where, node->right, event);

	return node->kind == NODE_AND ? MIN(left, right) : MAX(left, right);
}

enum verdict where_test(struct where *where, const struct tapline_event *event)
{
	return test(where, where->root, event);
}

static bool can_be(const struct where_node *node, const struct tapline_event_type *type,
                   bool wanted)
{
	if (node->kind == NODE_CONSTANT)
		return true;
	if (node->kind == NODE_NAME)
		return node->selector.property || node->selector.fields[type->id] != TAPLINE_NONE;
	if (node->kind == NODE_NOT)
		return can_be(node->left, type, !wanted);
	if (node->kind == (wanted ? NODE_OR : NODE_AND))
		return can_be(node->left, type, wanted) || can_be(node->right, type, wanted);
	return can_be(node->left, type, wanted) && can_be(node->right, type, wanted);
}

bool where_can_match(const struct where *where, const struct tapline_event_type *type)
{
	return can_be(where->root, type, true);
}

static bool mentions(const struct where_node *node, const char *name)
{
	return node && ((node->kind == NODE_NAME && text_equal(node->name, name)) ||
	                mentions(node->left, name) || mentions(node->right, name));
}

bool where_mentions(const struct where *where, const char *name)
{
	return mentions(where->root, name);
}

static void warn_of_names(const struct where_node *node, const struct reporter *reporter)
{
	if (!node)
		return;
	if (node->name && node->was_tried && !node->was_found)
		report_warning(reporter,
		               "--where: no value was called %s\n"
		               "if that is a macro, give its number: only enumerators have names",
		               node->name);
	warn_of_names(node->left, reporter);
	warn_of_names(node->right, reporter);
}

void where_warn_of_names(const struct where *where, const struct reporter *reporter)
{
	warn_of_names(where->root, reporter);
}
