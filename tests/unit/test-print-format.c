/* SPDX-License-Identifier: MIT */
#include <string.h>

#include "common/print-format.h"
#include "lib/c-expression.h"
#include "unit/unit.h"

static struct arena arena;

static void constants_have_their_types(void **state)
{
	static const struct {
		const char *text;
		int64_t value;
	} cases[] = {
		{ "1 + 2 * 3 << 1 | 1", 15 },
		{ "~0U", UINT32_MAX },
		{ "~0UL >> 31", 1 },
		{ "-1 >> 4", -1 },
		{ "-1 < 0U", 0 },
		{ "0x80000000 + 1LL", 0x80000001 },
		{ "(( gfp_t)0x40u) | (unsigned char)0x1ff", 0xff },
		{ "(long long)1 << 40", INT64_C(1) << 40 },
		{ "(s8)255 == -1 ? 010 : 1 / 0", 8 },
		{ "0 && 1 / 0 || !'a'", 0 },
		{ "7 % 4 >= 3", 1 },
	};
	struct c_integer result = { 0 };

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		const char *text = cases[i].text;
		const struct c_expression *parsed = c_parse(&arena, &text, 4);

		assert_true(parsed && !*text && c_evaluate(parsed, NULL, NULL, &result));
		assert_int_equal(result.value, cases[i].value);
	}
	for (const char *const *bad = (const char *[]){ "1 << 32", "1 / 0", "name", "\"", NULL };
	     *bad; bad++) {
		const struct c_expression *parsed = c_parse(&arena, &(const char *){ *bad }, 4);

		assert_false(parsed && c_evaluate(parsed, NULL, NULL, &result));
	}
	arena_release(&arena);
}

static const char *label_of(const char *format, const char *type, const struct tapline_value *value)
{
	struct tapline_field field = { sizeof(field), value->kind, value->width, .name = "x" };
	struct field_printer *printer =
		print_format_find(&arena, print_format_parse(&arena, format, 8), type, &field);
	const char *label =
		printer ? field_printer_label(printer, value, (const unsigned char *)value->bytes,
	                                      value->length)
			: NULL;

	return label ? label : tapline_field_is(&field, TAPLINE_FIELD_KERNEL_CODE) ? "code" : "";
}

static void a_number_is_labelled_by_its_own_part(void **state)
{
	static const struct {
		const char *format;
		uint32_t number;
		const char *label;
	} cases[] = {
		{ "\"x=%s\", __print_flags(REC->x, \"|\", {3, \"RW\"}, {1, \"R\"}, {4, \"X\"})", 13,
		  "R|X|0x8" },
		{ "\"x=%s\", REC->x ? __print_flags(REC->x, \"|\", {1, \"R\"}) : \"none\"", 0,
		  "none" },
		{ "\"x=%u [%s]\", REC->x, __print_symbolic(REC->x, {UNKNOWN, \"A\"}, {2, \"B\"})",
		  2, "B" },
		{ "\"%s\", __print_symbolic((REC)->x, {2, \"B\"}, {-1, ((void *)0)})", 3, "" },
		{ "\"x=%s%s y=%d\", REC->x & 1 ? \"S\" : \"R\", REC->x & 2 ? \"+\" : \"\", REC->y",
		  2, "R+" },
		{ "\"a=%*d x=0x%04x\", 3, ({ 1; }), REC->x", 255, "0xff" },
		{ "\"100%% x 0%o\", REC->x", 0644, "0644" },
		{ "\"x=%d\", REC->x", UINT32_MAX, "-1" },
		{ "\"x=%d\", REC->x", 5, "" },
		{ "\"x=%u\", (__builtin_constant_p(REC->x) ? 0 : __fswab16((__u16)REC->x))", 0x901f,
		  "8080" },
		{ "\"x=0x%x:0x%x\", REC->x >> 8, REC->x & 255", 0x1011, "0x10:0x11" },
		{ "\"x=%u(%s)\", REC->x, __print_symbolic(REC->x, {1, \"A\"})", 1, "1(A)" },
		{ "\"x=%pS\", (void *)REC->x", 1, "code" },
		/* These would tell a part of it, or another unit. */
		{ "\"x=%u KB\", REC->x >> 10", 4096, "" },
		{ "\"sync=%s\", REC->x & 1 ? \"yes\" : \"no\"", 3, "" },
		{ "\"x=%s%s\", REC->x ? \"a\" : \"b\", ({ 1; })", 3, "" },
		{ "\"x=%s\", REC->x > REC->y ? \"a\" : \"b\"", 3, "" },
		{ "\"x=%hhx\", REC->x", 0x1ff, "" },
	};
	struct tapline_value value = { sizeof(value), .kind = TAPLINE_VALUE_UNSIGNED, .width = 4 };

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		value.number = cases[i].number;
		assert_string_equal(label_of(cases[i].format, "u32", &value), cases[i].label);
	}
	value.number = 8 << 20 | 1;
	assert_string_equal(label_of("\"%d,%d\", REC->x >> 20, REC->x & 255", "dev_t", &value),
	                    "8,1");
	arena_release(&arena);
}

static void bytes_are_labelled_as_addresses(void **state)
{
	struct tapline_value value = { sizeof(value), .kind = TAPLINE_VALUE_ARRAY, .length = 8,
		                       .bytes = "\2\0\x1f\x90\x7f\0\0\1" };

	(void)state;
	assert_string_equal(label_of("\"%pISpc\", REC->x", "u8", &value), "127.0.0.1:8080");
	assert_string_equal(label_of("\"%pI4\", REC->x", "u8", &value), "2.0.31.144");
	assert_string_equal(label_of("\"%pM\", REC->x", "u8", &value), "02:00:1f:90:7f:00");
	assert_string_equal(label_of("\"%pI6c\", REC->x", "u8", &value), "");
	arena_release(&arena);
}

static void a_pointer_is_labelled_by_its_constant_string(void **state)
{
	struct tapline_field field = { sizeof(field), TAPLINE_VALUE_HEX, 8, .name = "s" };
	struct tapline_value value = { sizeof(value), .kind = TAPLINE_VALUE_HEX, .number = 0xc0de };
	struct constants strings = print_format_strings(
		&arena, "0x1 : \"a \\\"b\\\"\"\n\njunk\n0xc0de : \"Start tick\"\n0x2 : \"cut");
	struct field_printer *printer = print_format_find(
		&arena, print_format_parse(&arena, "\"%s\", REC->s", 8), "const char *", &field);

	(void)state;
	assert_int_equal(strings.count, 1);
	assert_true(field_printer_use_strings(printer, &strings));
	assert_string_equal(field_printer_label(printer, &value, NULL, 0), "Start tick");
	arena_release(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(constants_have_their_types),
		cmocka_unit_test(a_number_is_labelled_by_its_own_part),
		cmocka_unit_test(a_pointer_is_labelled_by_its_constant_string),
		cmocka_unit_test(bytes_are_labelled_as_addresses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
