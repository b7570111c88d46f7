/* SPDX-License-Identifier: MIT */
#include "common/tracefs/filter.h"

#include <ctype.h>
#include <inttypes.h>
#include <tapline/cursor.h>

/* Each test costs every hit of the event, whichever site it is for. */
#define MAX_SITE_TESTS 32
#define LONGEST_PATTERN 200

static bool is_joint(const struct tapline_condition *condition)
{
	return condition->test == TAPLINE_TEST_AND || condition->test == TAPLINE_TEST_OR;
}

/* The expression that yields just the number compared; false if there is none. */
static bool number_field(const struct recipe *recipe, const struct tapline_condition *condition,
                         struct fetch_text *expression, struct slot_type *type)
{
	uint32_t width = condition->width;

	if (condition->subject != TAPLINE_SUBJECT_CAPTURE || condition->text ||
	    condition->capture >= recipe->site->capture_count || width == 0 || width > 8 ||
	    (width & (width - 1)))
		return false;

	const struct reading *reading = &recipe->readings[condition->capture];
	const struct fetch *fetch = &reading->fetch;

	if (reading->store >= TAPLINE_STORE_STRING || reading->data_count == 0 ||
	    (fetch->load_count > 0 && (width > reading->length || reading->length > 8)))
		return false;
	*expression = fetch_write(fetch, fetch->load_count,
	                          TAPLINE_HOST_IS_BIG_ENDIAN ? reading->length - width : 0);
	*type = (struct slot_type){ condition->is_signed ? SLOT_SIGNED : SLOT_UNSIGNED,
		                    (uint8_t)width, 0 };
	return true;
}

static void prepare(struct recipe *recipe, const struct tapline_condition *condition)
{
	struct tapline_error ignored; /* without its field, a test is left to the host */
	struct fetch_text expression;
	struct slot_type type;

	if (is_joint(condition)) {
		prepare(recipe, condition->left);
		prepare(recipe, condition->right);
	} else if (number_field(recipe, condition, &expression, &type)) {
		recipe_add_slot(recipe, expression.text, type, &ignored);
	}
}

void filter_prepare(struct recipe *recipe)
{
	if (recipe->site->condition)
		prepare(recipe, recipe->site->condition);
}

static const char *operator_of(uint32_t test)
{
	static const char *const operators[] = {
		[TAPLINE_TEST_EQUAL] = "==",  [TAPLINE_TEST_NOT_EQUAL] = "!=",
		[TAPLINE_TEST_LESS] = "<",    [TAPLINE_TEST_LESS_OR_EQUAL] = "<=",
		[TAPLINE_TEST_GREATER] = ">", [TAPLINE_TEST_GREATER_OR_EQUAL] = ">=",
		[TAPLINE_TEST_GLOB] = "~",
	};

	return test < COUNT_OF(operators) ? operators[test] : NULL;
}

static bool write_number_test(const struct recipe *recipe,
                              const struct tapline_condition *condition, struct line *line)
{
	struct fetch_text expression;
	struct slot_type type;

	if (condition->test == TAPLINE_TEST_GLOB ||
	    !number_field(recipe, condition, &expression, &type))
		return false;

	int32_t slot = recipe_find_slot(recipe, expression.text, type);
	unsigned bits = 8U * type.width;
	uint64_t number = condition->number;
	uint64_t as_field = condition->is_signed ? (uint64_t)tapline_sign_extend(number, bits)
	                                         : tapline_low_bits(number, bits);

	/* The kernel would cut the number to the field's width. */
	if (slot == NO_SLOT || recipe->slots[slot].part != 0 || as_field != number)
		return false;
	layout_write_name(&recipe->slots[slot], line);
	if (condition->is_signed)
		line_add(line, "%s%" PRId64, operator_of(condition->test), (int64_t)number);
	else
		line_add(line, "%s%" PRIu64, operator_of(condition->test), number);
	return true;
}

/* The kernel has no escapes, and gives a leading digit or '!' a meaning of its own. */
static bool means_the_same(const struct tapline_condition *condition)
{
	const char *text = condition->text;

	if (text[0] == '\0' || text[0] == '!' || strlen(text) > LONGEST_PATTERN ||
	    strpbrk(text, "\"\\[\n"))
		return false;
	if (condition->test != TAPLINE_TEST_GLOB)
		return condition->test == TAPLINE_TEST_EQUAL ||
		       condition->test == TAPLINE_TEST_NOT_EQUAL;
	/* It matches the end of a task's name against the end of its buffer. */
	return !isdigit((unsigned char)text[0]) &&
	       !(condition->subject == TAPLINE_SUBJECT_COMM && text[0] == '*');
}

static bool write_text_test(const struct recipe *recipe, const struct tapline_condition *condition,
                            struct line *line)
{
	if (!means_the_same(condition))
		return false;
	if (condition->subject == TAPLINE_SUBJECT_COMM) {
		line_add(line, "COMM");
	} else if (condition->subject == TAPLINE_SUBJECT_CAPTURE &&
	           condition->capture < recipe->site->capture_count) {
		const struct reading *reading = &recipe->readings[condition->capture];
		const struct slot *slot =
			reading->data_count ? &recipe->slots[reading->data[0]] : NULL;

		if (!slot || slot->type.kind != SLOT_STRING || slot->part != 0 || reading->length)
			return false;
		layout_write_name(slot, line);
	} else {
		return false;
	}
	line_add(line, "%s\"%s\"", operator_of(condition->test), condition->text);
	return true;
}

/* False, with nothing written, if every hit must pass. */
static bool write_condition(const struct recipe *recipe, const struct tapline_condition *condition,
                            struct line *line)
{
	if (!is_joint(condition)) {
		if (!operator_of(condition->test))
			return false;
		return condition->text ? write_text_test(recipe, condition, line)
		                       : write_number_test(recipe, condition, line);
	}

	bool is_and = condition->test == TAPLINE_TEST_AND;
	size_t start = line->length;

	line_add(line, "(");

	bool has_left = write_condition(recipe, condition->left, line);
	size_t middle = line->length;

	if (has_left)
		line_add(line, is_and ? "&&" : "||");

	bool has_right = write_condition(recipe, condition->right, line);

	if (line->overflowed)
		return true;
	if (is_and ? !has_left && !has_right : !has_left || !has_right) {
		line_cut(line, start);
		return false;
	}
	if (!has_right)
		line_cut(line, middle);
	line_add(line, ")");
	return true;
}

static bool write_site_test(const struct part *part, struct line *test)
{
	const struct recipe *recipe = part->recipe;

	line_clear(test);
	return recipe->site->condition && write_condition(recipe, recipe->site->condition, test) &&
	       !test->overflowed;
}

void filter_begin_test(struct line *line)
{
	if (line->length > 0)
		line_add(line, "&&");
}

static bool write_common_test(const struct probe_event *event, struct line *line)
{
	struct line first, other;

	if (!write_site_test(event->parts[0], &first))
		return false;
	for (uint32_t i = 1; i < event->part_count; i++)
		if (!write_site_test(event->parts[i], &other) ||
		    strcmp(first.text, other.text) != 0)
			return false;
	filter_begin_test(line);
	line_add(line, "%s", first.text);
	return true;
}

static void write_site_tests(const struct probe_event *event, struct line *line)
{
	struct line test;

	for (uint32_t i = 0, written = 0; i < event->part_count && written < MAX_SITE_TESTS; i++) {
		size_t start = line->length;

		if (!write_site_test(event->parts[i], &test))
			continue;
		filter_begin_test(line);
		line_add(line, "(" ID_FIELD "!=%u||%s)", event->parts[i]->id, test.text);
		if (line->overflowed)
			line_cut(line, start);
		written++;
	}
}

void filter_write(const struct probe_event *event, struct line *line)
{
	bool has_primer = false;

	for (uint32_t i = 0; i < event->part_count; i++)
		has_primer |= event->parts[i]->needs_primer;
	if (has_primer) {
		filter_begin_test(line);
		line_add(line, ID_FIELD "<%u", PRIMER_BIT);
	}
	if (event->class.is_extra)
		return;

	size_t start = line->length;

	if (!write_common_test(event, line))
		write_site_tests(event, line);
	if (line->overflowed)
		line_cut(line, start);
}
