/* SPDX-License-Identifier: MIT */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/format.h"
#include "unit/unit.h"

#define VALUE(...)                                                                                 \
	(&(const struct tapline_value){ .size = sizeof(struct tapline_value), __VA_ARGS__ })
#define NUMBER(value_kind, value)                                                                  \
	VALUE(.kind = TAPLINE_VALUE_##value_kind, .number = (uint64_t)(value))
#define STRING(text, ...)                                                                          \
	VALUE(.kind = TAPLINE_VALUE_STRING, .bytes = (text), .length = sizeof(text) - 1,           \
	      __VA_ARGS__)

static void check(const struct tapline_value *value, const char *plain, const char *readable)
{
	char text[256];

	assert_int_equal(format_value(value, TAPLINE_STYLE_PLAIN, text, sizeof(text)),
	                 strlen(plain));
	assert_string_equal(text, plain);
	format_value(value, TAPLINE_STYLE_READABLE, text, sizeof(text));
	assert_string_equal(text, readable ? readable : plain);
}

static void integers_are_exact_at_their_limits(void **state)
{
	(void)state;
	check(NUMBER(SIGNED, 0), "0", NULL);
	check(NUMBER(SIGNED, INT64_MIN), "-9223372036854775808", NULL);
	check(NUMBER(UNSIGNED, UINT64_MAX), "18446744073709551615", NULL);
	check(NUMBER(HEX, 0), "0x0", NULL);
	check(NUMBER(HEX, UINT64_MAX), "0xffffffffffffffff", NULL);
}

static void labels_are_for_people_only(void **state)
{
	(void)state;
	check(VALUE(.kind = TAPLINE_VALUE_SIGNED, .number = (uint64_t)-22, .label = "-EINVAL"),
	      "-22", "-EINVAL");
	check(VALUE(.kind = TAPLINE_VALUE_HEX, .number = 1, .label = "f\033[2J"), "0x1",
	      "f\\x1b[2J");
}

static void a_status_hides_the_number_and_the_label(void **state)
{
	static const char *const shown[] = { "<optimized out>", "<fault>", "<unavailable>", "",
		                             "<unavailable>" };

	(void)state;
	for (uint16_t i = 0; i < 5; i++)
		check(VALUE(.status = TAPLINE_OPTIMIZED_OUT + i, .kind = TAPLINE_VALUE_SIGNED,
		            .number = 7, .label = "x"),
		      shown[i], NULL);
	check(VALUE(.kind = 99, .number = 7), "<unavailable>", NULL);
}

static void strings_are_quoted_for_people(void **state)
{
	(void)state;
	check(STRING("a\"b\\\n"), "a\"b\\\n", "\"a\\\"b\\\\\\n\"");
	check(STRING("abc", .status = TAPLINE_TRUNCATED), "abc<truncated>", "\"abc\"...");
	check(VALUE(.kind = TAPLINE_VALUE_STRING), "", "\"\"");
}

static void arrays_and_structures_nest(void **state)
{
	const struct tapline_value *numbers[] = { NUMBER(SIGNED, 1), NUMBER(SIGNED, -2),
		                                  VALUE(.status = TAPLINE_FAULT) };
	const struct tapline_value *members[] = {
		VALUE(.name = "a", .kind = TAPLINE_VALUE_ARRAY, .children = numbers, .length = 3),
		STRING("x, y", .name = "b"),
		VALUE(.kind = TAPLINE_VALUE_UNSIGNED, .number = 1, .label = "true"),
	};

	(void)state;
	check(VALUE(.kind = TAPLINE_VALUE_STRUCT, .children = members, .length = 3),
	      "{a={1,-2,<fault>}, b=\"x, y\", 1}", "{a={1,-2,<fault>}, b=\"x, y\", true}");
	check(VALUE(.status = TAPLINE_TRUNCATED, .kind = TAPLINE_VALUE_ARRAY, .children = numbers,
	            .length = 2),
	      "{1,-2,...}", NULL);
}

static const char *float_text(double number, uint32_t width, char *text, size_t capacity)
{
	struct tapline_value value = { .kind = TAPLINE_VALUE_FLOAT, .width = width };

	memcpy(&value.number, &number, sizeof(number));
	format_value(&value, TAPLINE_STYLE_PLAIN, text, capacity);
	return text;
}

static void floats_take_the_fewest_digits_of_their_width(void **state)
{
	static const struct {
		double number;
		uint32_t width;
		const char *text;
	} cases[] = {
		{ 0.1F, 4, "0.1" },       { 0.1F, 8, "0.10000000149011612" },
		{ 0.1, 8, "0.1" },        { -0.0, 8, "-0" },
		{ 1500, 8, "1500" },      { 16777216, 4, "16777216" },
		{ 5e-324, 8, "5e-324" },  { FLT_MAX, 4, "3.4028235e+38" },
		{ -INFINITY, 4, "-inf" }, { NAN, 8, "nan" },
	};
	char text[64];

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		assert_string_equal(float_text(cases[i].number, cases[i].width, text, sizeof(text)),
		                    cases[i].text);
}

static void random_floats_read_back(void **state)
{
	uint64_t bits = 1;
	char text[64];

	(void)state;
	for (int i = 0; i < 5000; i++) {
		double wide;
		float narrow;

		bits = bits * 6364136223846793005ULL + 1442695040888963407ULL;
		memcpy(&wide, &bits, sizeof(wide));
		memcpy(&narrow, &bits, sizeof(narrow));
		assert_true(isnan(wide) ||
		            strtod(float_text(wide, 8, text, sizeof(text)), NULL) == wide);
		assert_true(isnan(narrow) ||
		            strtof(float_text(narrow, 4, text, sizeof(text)), NULL) == narrow);
	}
}

static void only_printable_utf8_passes(void **state)
{
	static const char *const cases[][2] = {
		{ "caf\xc3\xa9 \xf0\x9f\x98\x80 \"\\", "caf\xc3\xa9 \xf0\x9f\x98\x80 \"\\" },
		{ "\033[2J\a\x7f\r\t", "\\x1b[2J\\x07\\x7f\\r\\t" },
		{ "\xc2\x9b", "\\xc2\\x9b" },                   /* the one-character CSI */
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },          /* a line separator */
		{ "\xc0\xaf", "\\xc0\\xaf" },                   /* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },          /* a surrogate */
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, /* beyond Unicode */
		{ "\xe2\x82", "\\xe2\\x82" },                   /* cut short */
	};
	char text[64];

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		escape_text(cases[i][0], strlen(cases[i][0]), text, sizeof(text));
		assert_string_equal(text, cases[i][1]);
	}
	escape_text("a\0b", 3, text, sizeof(text));
	assert_string_equal(text, "a\\x00b");
}

static void a_small_buffer_gets_what_fits(void **state)
{
	static const char whole[] = "\"ab\\ncd\"";

	(void)state;
	for (size_t capacity = 0; capacity <= sizeof(whole); capacity++) {
		char text[16];

		memset(text, '#', sizeof(text));
		assert_int_equal(
			format_value(STRING("ab\ncd"), TAPLINE_STYLE_READABLE, text, capacity),
			strlen(whole));
		assert_int_equal(text[capacity], '#');
		if (capacity) {
			assert_int_equal(strlen(text), capacity - 1);
			assert_memory_equal(text, whole, capacity - 1);
		}
	}
	assert_int_equal(escape_text("\n", 1, NULL, 0), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(integers_are_exact_at_their_limits),
		cmocka_unit_test(labels_are_for_people_only),
		cmocka_unit_test(a_status_hides_the_number_and_the_label),
		cmocka_unit_test(strings_are_quoted_for_people),
		cmocka_unit_test(arrays_and_structures_nest),
		cmocka_unit_test(floats_take_the_fewest_digits_of_their_width),
		cmocka_unit_test(random_floats_read_back),
		cmocka_unit_test(only_printable_utf8_passes),
		cmocka_unit_test(a_small_buffer_gets_what_fits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
