/* SPDX-License-Identifier: MIT */
#include "analysis/why/marks.h"

#include <tapline/cursor.h>

enum {
	LONGEST_LOOP = 48,
	/* The compiler may put the marks of a few other statements between a line and its call. */
	CALL_REACH = 4,
};

int64_t result_number(const struct tapline_value *result)
{
	return result ? tapline_sign_extend(result->number, result->width * 8) : 0;
}

bool result_is_errno(const struct tapline_value *result)
{
	return is_negative_errno(result_number(result));
}

bool result_is_number(const struct tapline_value *result)
{
	return result && result->status == TAPLINE_OK && result->kind <= TAPLINE_VALUE_HEX;
}

static bool returned_the_same(const struct step *step, const struct tapline_value *result)
{
	enum result_kind kind = step->call->result;

	if (!result_is_number(result))
		return false;
	/* An error may pass from an int to a long or a pointer. */
	if (result_is_errno(result))
		return kind != RESULT_BOOL && (uint32_t)step->result == (uint32_t)result->number;
	if ((result->kind == TAPLINE_VALUE_HEX) != (kind == RESULT_POINTER) ||
	    (result->width == 1) != (kind == RESULT_BOOL))
		return false;
	return tapline_low_bits(step->result ^ result->number, result->width * 8) == 0;
}

/* The low byte survives every conversion, except to true. */
static bool returned_another(const struct step *step, const struct tapline_value *result)
{
	return result_is_number(result) && (uint8_t)step->result != (uint8_t)result->number &&
	       !(result->width == 1 && result->number == 1);
}

/* The compiler may make one call of those on several lines: it counts for the one that just ran. */
static void attach_call(mark_list *marks, size_t earlier_marks, const struct inner_call *call,
                        bool agrees)
{
	for (size_t back = 1; back <= MIN(earlier_marks, (size_t)CALL_REACH); back++) {
		struct mark *mark = &marks->items[earlier_marks - back];

		if (mark->location->line >= call->first_line &&
		    mark->location->line <= call->line) {
			*(agrees ? &mark->agreeing : &mark->differing) = call;
			return;
		}
	}
}

static bool same_marks(const struct mark *a, const struct mark *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i].location != b[i].location || a[i].agreeing != b[i].agreeing ||
		    a[i].differing != b[i].differing)
			return false;
	return true;
}

/* So that trails which differ only in how often a loop ran are one. */
static void fold_loops(mark_list *marks)
{
	struct mark *items = marks->items;
	size_t kept = 0;

	for (size_t i = 0; i < marks->count; i++) {
		items[kept++] = items[i];
		for (size_t length = 1; length <= LONGEST_LOOP && 2 * length <= kept; length++) {
			if (!same_marks(items + kept - 2 * length, items + kept - length, length))
				continue;
			kept -= length;
			/* One line may take several hits in one pass, as a test with || does. */
			if (length > 1)
				items[kept - length].loop_length = length;
			break;
		}
	}
	marks->count = kept;
}

void marks_make(struct arena *arena, mark_list *marks, const struct steps *steps,
                const struct tapline_value *result)
{
	size_t earlier_marks = 0; /* made by hits before this one */
	const struct inner_call *departed = NULL;

	marks->count = 0;
	for (size_t i = 0; i < steps->count; i++)
		if (steps->items[i].location)
			LIST_ADD(arena, marks, { .location = steps->items[i].location });
	for (size_t i = 0, passed = 0; i < steps->count; i++) {
		const struct step *step = &steps->items[i];

		if (i > 0 && step->time != step[-1].time)
			earlier_marks = passed;
		passed += step->location != NULL;
		const struct inner_call *call = step->call;

		if (!call)
			continue;
		if (step->is_departure) {
			departed = call;
		} else if (call->is_tail_call) {
			attach_call(marks, marks->count, call, true);
		} else if (!call->departure || departed == call) {
			departed = departed == call ? NULL : departed;
			if (returned_the_same(step, result) || returned_another(step, result))
				attach_call(marks, earlier_marks, call,
				            returned_the_same(step, result));
		}
	}
	fold_loops(marks);
}
