/* SPDX-License-Identifier: MIT */
/* The language of --where, and the histograms of --hist. */
#include <string.h>

#include "analysis/table/table.h"
#include "filter/where.h"
#include "unit/sample-event.h"
#include "unit/unit.h"

#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr(text, part))                                                           \
			fail_msg("no \"%s\" in:\n%s", part, text);                                 \
	} while (0)

/* -1 if the text is refused. */
static int judge(const char *text, struct tapline_error *error)
{
	struct arena arena = { 0 };
	struct sample_event *sample = sample_event_create(&arena);
	struct where *where = where_parse(&arena, text, error);
	int verdict = where && where_bind(where, &sample->types, error) == 0
	                      ? (int)where_test(where, &sample->event)
	                      : -1;

	arena_release(&arena);
	return verdict;
}

static void expect(const char *text, enum verdict expected)
{
	struct tapline_error error = { 0 };
	char negated[256];

	snprintf(negated, sizeof(negated), "!(%s)", text);
	if (judge(text, &error) != (int)expected ||
	    judge(negated, &error) != (int)(VERDICT_TRUE - expected))
		fail_msg("%s is not %d %s", text, expected, error.message);
}

static void true_tests(void **state)
{
	static const char *const texts[] = {
		"count == 4096",
		"count==0x1000",
		"count == 010000",
		"count >= 4K",
		"4095 < count",
		"count",
		"count & 0x1000",
		"count & 3 == 0",
		"(count & 0x1800) == 4096",
		"retval < 0",
		"$retval == -22",
		"retval == -EINVAL",
		"retval == \"-EINV*\"",
		"restart == -ERESTARTSYS",
		"retval < count",
		"retval < huge",
		"huge > 9223372036854775807",
		"huge == -1",
		"file == -ENOENT",
		"file != NULL",
		"state == STATE_DONE",
		"state == 2",
		"state != STATE_IDLE",
		"letter == 'x'",
		"letter > 'a'",
		"ratio == 1.5",
		"ratio > 1",
		"ratio > -2e-3",
		"ratio < 1E+5",
		"duration_ns > 1ms",
		"duration_ns == 1.5ms",
		"duration_ns < 1s",
		"comm == \"dd\"",
		"comm == dd",
		"comm == 'd?'",
		"comm ~ \"d*\"",
		"comm !~ \"x*\"",
		"\"d*\" == comm",
		"comm < \"de\"",
		"name == \"a[1].txt\"",
		"name == \"*.txt\"",
		"name == \"a\\[1\\]*\"",
		"name",
		"!empty",
		"empty == \"\"",
		"path == \"/usr/*\"",
		"path != \"/etc\"",
		"pid == 100",
		"tid == 5",
		"arg_tid == 5",
		"$tid == 101",
		"event == work",
		"count == 1 && pid == 1 || pid == 100",
		"broken || count",
		"true",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		expect(texts[i], VERDICT_TRUE);
}

static void false_tests(void **state)
{
	static const char *const texts[] = {
		"count < 4096",
		"count < -1",
		"huge < 0",
		"retval == 4294967274",
		"retval == EINVAL",
		"file == -EINVAL",
		"comm == \"d\"",
		"comm == \"ddd\"",
		"state == STATE_IDLE",
		"count == 1 && (pid == 1 || pid == 100)",
		"broken && count == 1",
		"path == \"/usr\"",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		expect(texts[i], VERDICT_FALSE);
}

static void what_was_not_read_decides_nothing(void **state)
{
	static const char *const texts[] = {
		"broken == 0",          "broken != 0",         "broken & 1",
		"broken && count",      "broken || !count",    "cpu == -1",
		"path == \"/usr/lib\"", "path == \"/usr/li\"", "path == \"*.so\"",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		expect(texts[i], VERDICT_UNKNOWN);
}

static void mistakes_are_pointed_at(void **state)
{
	static const char *const cases[][3] = {
		{ "count = 1", "column 7: write ==", "count = 1\n      ^" },
		{ "count >", "column 8: expected a name", "" },
		{ "(count > 1", "column 11: expected ')'", "" },
		{ "count > 1 pid", "column 11: expected &&", "" },
		{ "1 < count < 5", "column 11: expected &&", "" },
		{ "comm == \"dd", "column 9: this string has no closing", "" },
		{ "count > 12q", "column 9: expected a number", "" },
		{ "count > 18446744073709551616", "at most 64 bits", "" },
		{ "count > 089", "expected a number", "" },
		{ "coutn > 1", "no event has a value called 'coutn'", "did you mean count?" },
		{ "count > limit_of_it", "column 9", "add it to the probe's arguments" },
		{ "job->id == 1", "column 4", "" },
		{ "comm == 5", "a string is compared with a number", "" },
		{ "count < \"abc\"", "neither less nor more", "" },
		{ "comm & 1", "takes numbers", "" },
		{ "!count == 1", "this is a test", "" },
	};
	struct tapline_error error;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		if (judge(cases[i][0], &error) != -1)
			fail_msg("%s was accepted", cases[i][0]);
		assert_contains(error.message, cases[i][1]);
		assert_contains(error.hint, cases[i][2]);
		assert_contains(error.hint, "^");
	}
}

static void size_is_limited(void **state)
{
	static char text[100000];
	struct tapline_error error;

	(void)state;
	memset(text, '(', sizeof(text) - 1);
	assert_int_equal(judge(text, &error), -1);
	assert_contains(error.message, "nested more than 64");
	for (size_t i = 0; i < sizeof(text) - 1; i++)
		text[i] = "1||"[i % 3];
	assert_int_equal(judge(text, &error), -1);
	assert_contains(error.message, "more than 4096 parts");
}

/* The histogram of a field that takes each of these numbers in turn. */
static const char *draw(struct arena *arena, const char *name, const int64_t *numbers, size_t count)
{
	struct sample_event *sample = sample_event_create(arena);
	struct tapline_error error;
	struct analysis *histogram = histograms_create(&(string_list){ &name, 1, 1 }, NULL);

	assert_int_equal(histogram->ops->bind(histogram, &sample->types, &error), 0);
	for (size_t i = 0; i < count; i++) {
		for (uint32_t field = 0; field < sample->type.field_count; field++)
			((struct tapline_value *)sample->event.values[field])->number =
				(uint64_t)numbers[i];
		histogram->ops->take(histogram, &sample->event, true, NULL);
	}
	const char *text = histogram->ops->summarize(histogram, arena).text;

	histogram->ops->destroy(histogram);
	return text;
}

static void few_values_are_counted_exactly(void **state)
{
	struct arena arena = { 0 };

	(void)state;
	assert_string_equal(draw(&arena, "count", (int64_t[]){ 777, 5, 777, 777, 777 }, 5),
	                    "count of work: 5 values, min 5, mean 622.6, max 777\n"
	                    "  5    1 |##########\n"
	                    "  777  4 |########################################\n");
	assert_contains(draw(&arena, "retval", (int64_t[]){ -22, -22 }, 2), "  -EINVAL  2 |#");
	assert_contains(draw(&arena, "comm", (int64_t[]){ 0 }, 1), "  \"dd\"  1 |#");
	assert_contains(draw(&arena, "broken", (int64_t[]){ 1, 2 }, 2), "  <fault>  2 |#");
	assert_string_equal(draw(&arena, "count", NULL, 0), "count: no values\n");
	arena_release(&arena);
}

static void many_values_fall_between_powers_of_two(void **state)
{
	struct arena arena = { 0 };
	int64_t numbers[100];

	(void)state;
	for (int i = 0; i < 100; i++)
		numbers[i] = i - 5;
	const char *text = draw(&arena, "letter", numbers, COUNT_OF(numbers));

	assert_contains(text, "min -5, mean 44.5, max 94\n  (-8, -4]    2 |");
	assert_contains(text, "  0           1 |##\n  [1, 2)      1 |");
	assert_contains(text, "  [32, 64)   32 |");
	assert_contains(text, "  [64, 128)  31 |");
	text = draw(&arena, "duration_ns", (int64_t[]){ 1024, 2047, 5000 }, 3);
	assert_contains(text, "[1.02 us, 2.05 us)  2 |");
	assert_contains(text, "[2.05 us, 4.1 us)   0 |\n");
	arena_release(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(true_tests),
		cmocka_unit_test(false_tests),
		cmocka_unit_test(what_was_not_read_decides_nothing),
		cmocka_unit_test(mistakes_are_pointed_at),
		cmocka_unit_test(size_is_limited),
		cmocka_unit_test(few_values_are_counted_exactly),
		cmocka_unit_test(many_values_fall_between_powers_of_two),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
