/* SPDX-License-Identifier: MIT */
/* The kernel module's checker and interpreter, and the plugin's compiler for them. */
#include <stdlib.h>
#include <string.h>

#include "backend-kmod/compile.h"
#include "backend-kmod/module/program.h"
#include "unit/unit.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define OP(code, size, operand) ((struct kmod_op){ KMOD_OP_##code, 0, size, (__u64)(operand) })
#define PUSH(number) OP(IMMEDIATE, 0, number)
#define STORE OP(STORE_NUMBER, 0, 0)
#define OPS(...)                                                                                   \
	(const struct kmod_op[]){ __VA_ARGS__ }, COUNT(((const struct kmod_op[]){ __VA_ARGS__ }))

/* The only memory there is. */
#define BASE 0x10000UL
#define END (BASE + sizeof(memory))
static unsigned char memory[16 * 4096];
static unsigned reads;
static bool last_read_was_user;

bool memory_read(void *to, unsigned long address, size_t size, enum memory_kind kind)
{
	reads++;
	last_read_was_user = kind == MEMORY_USER;
	if (address < BASE || address > END || size > END - address)
		return false;
	memcpy(to, memory + (address - BASE), size);
	return true;
}

static uint64_t registers[3];
static const __u64 places[] = { BASE + 64, 0 };
static const struct program_input input = { registers, places, "worker\0leftovers",
	                                    .state = { 42 } };
static uint64_t values[(KMOD_MAX_FIXED + KMOD_MAX_TEXT) / 8];

static struct program program_of(const struct kmod_op *ops, size_t count, bool is_filter)
{
	return (struct program){ .ops = ops,
		                 .count = (uint32_t)count,
		                 .is_filter = is_filter,
		                 .registers_size = sizeof(registers),
		                 .place_count = COUNT(places) };
}

static enum program_flaw flaw_of(const struct kmod_op *ops, size_t count)
{
	struct program program = program_of(ops, count, false);

	return program_check(&program);
}

/* Runs in a buffer of just the promised size, for the sanitizers' sake. Returns the first value. */
static const struct kmod_value *run(const struct kmod_op *ops, size_t count)
{
	struct program program = program_of(ops, count, false);

	assert_int_equal(program_check(&program), PROGRAM_SOUND);

	void *exact = malloc(program.max_size);
	uint32_t size = program_capture(&program, &input, exact);

	assert_in_range(size, 1, program.max_size);
	memcpy(values, exact, size);
	free(exact);
	return (const void *)values;
}

static const struct kmod_value *after(const struct kmod_value *value)
{
	return (const void *)((const char *)(value + 1) + KMOD_ALIGN(value->length));
}

static uint64_t number_in(const struct kmod_value *value)
{
	assert_int_equal(value->status, KMOD_OK);
	assert_int_equal(value->length, 8);
	return *(const uint64_t *)(value + 1);
}

static void assert_text(const struct kmod_value *value, uint32_t status, const char *text)
{
	assert_int_equal(value->status, status);
	assert_int_equal(value->length, strlen(text));
	assert_memory_equal(value + 1, text, value->length);
}

static void test_checker_names_each_flaw(void **state)
{
	static struct kmod_op many[KMOD_MAX_OPS + 2];
	struct program filter = program_of(OPS(PUSH(1), STORE), true);

	(void)state;
	assert_int_equal(program_check(&filter), PROGRAM_UNKNOWN_OPERATION);
	assert_int_equal(flaw_of(OPS({ 0 })), PROGRAM_UNKNOWN_OPERATION);
	assert_int_equal(flaw_of(OPS({ .code = 22 })), PROGRAM_UNKNOWN_OPERATION);
	assert_int_equal(flaw_of(OPS(OP(REGISTER, 8, 16), STORE)), PROGRAM_SOUND);
	assert_int_equal(flaw_of(OPS(OP(REGISTER, 8, 17), STORE)), PROGRAM_BAD_OPERAND);
	assert_int_equal(flaw_of(OPS(OP(REGISTER, 8, -8), STORE)), PROGRAM_BAD_OPERAND);
	assert_int_equal(flaw_of(OPS(OP(PLACE, 2, 0), STORE)), PROGRAM_BAD_OPERAND);
	assert_int_equal(flaw_of(OPS(OP(COMM, 0, 2), STORE)), PROGRAM_BAD_OPERAND);
	assert_int_equal(flaw_of(OPS(PUSH(0), OP(LOAD, 3, 0), STORE)), PROGRAM_BAD_OPERAND);
	assert_int_equal(flaw_of(OPS(PUSH(0), OP(STORE_BYTES, ~0U, 0))), PROGRAM_BAD_OPERAND);
	assert_int_equal(flaw_of(OPS(PUSH(0), OP(STORE_STRING, 0, 0))), PROGRAM_BAD_OPERAND);
	assert_int_equal(flaw_of(OPS(PUSH(0))), PROGRAM_UNBALANCED);
	assert_int_equal(flaw_of(OPS(OP(LOAD, 1, 0), STORE)), PROGRAM_UNBALANCED);
	assert_int_equal(flaw_of(OPS(PUSH(0), OP(ADD, 0, 0), STORE)), PROGRAM_UNBALANCED);
	assert_int_equal(flaw_of(OPS(PUSH(0), PUSH(0), STORE, STORE)), PROGRAM_UNBALANCED);
	assert_int_equal(flaw_of(OPS(PUSH(0), OP(STORE_BYTES, KMOD_MAX_FIXED, 0))),
	                 PROGRAM_TOO_MUCH_DATA);
	for (size_t i = 0; i < COUNT(many); i++)
		many[i] = PUSH(0);
	assert_int_equal(flaw_of(many, KMOD_MAX_DEPTH + 1), PROGRAM_TOO_DEEP);
	assert_int_equal(flaw_of(many, COUNT(many)), PROGRAM_TOO_LONG);
}

static void test_arithmetic(void **state)
{
	static const struct {
		uint16_t code;
		int64_t a, b, result;
	} cases[] = {
		{ KMOD_OP_ADD, -1, 3, 2 },
		{ KMOD_OP_SUBTRACT, 2, 5, -3 },
		{ KMOD_OP_MULTIPLY, -4, 6, -24 },
		{ KMOD_OP_AND, 12, 10, 8 },
		{ KMOD_OP_OR, 12, 10, 14 },
		{ KMOD_OP_XOR, 12, 10, 6 },
		{ KMOD_OP_SHIFT_LEFT, 3, 33, 0x600000000 },
		{ KMOD_OP_SHIFT_LEFT, 3, 64, 0 },
		{ KMOD_OP_SHIFT_RIGHT, -1, 60, 15 },
		{ KMOD_OP_SHIFT_RIGHT, -1, 64, 0 },
		{ KMOD_OP_SHIFT_RIGHT_SIGNED, -32, 2, -8 },
		{ KMOD_OP_SHIFT_RIGHT_SIGNED, -32, -1, -1 },
		{ KMOD_OP_EQUAL, 7, 7, 1 },
		{ KMOD_OP_BELOW, -1, 7, 0 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++)
		assert_int_equal(number_in(run(OPS(PUSH(cases[i].a), PUSH(cases[i].b),
		                                   { .code = cases[i].code }, STORE))),
		                 cases[i].result);
}

static void test_an_element_by_a_computed_index(void **state)
{
	const uint16_t element = 0xfedc;

	(void)state;
	memcpy(memory + 76, &element, sizeof(element));
	registers[1] = 5;
	assert_int_equal(
		number_in(run(OPS(OP(PLACE, 0, 0), OP(REGISTER, 8, 8), PUSH(2), OP(MULTIPLY, 0, 0),
	                          OP(ADD, 0, 0), OP(LOAD, 2, 2), STORE))),
		element);
	assert_false(last_read_was_user);
	run(OPS(PUSH(BASE), { KMOD_OP_STORE_BYTES, KMOD_READ_USER, 3, 0 }));
	assert_true(last_read_was_user);
}

static void test_a_failure_ends_one_value_only(void **state)
{
	(void)state;
	reads = 0;

	const struct kmod_value *value = run(
		OPS(PUSH(4096), OP(LOAD, 8, 0), OP(LOAD, 8, BASE), STORE, OP(PLACE, 1, BASE),
	            OP(STORE_STRING, 9, 0), PUSH(END - 2), OP(STORE_BYTES, 3, 0), PUSH(9), STORE));

	assert_text(value, KMOD_FAULT, "");
	assert_text(value = after(value), KMOD_UNAVAILABLE, "");
	assert_text(value = after(value), KMOD_FAULT, "");
	assert_int_equal(number_in(after(value)), 9);
	assert_int_equal(reads, 2);
}

static const struct kmod_value *string_at(unsigned long address, uint32_t limit)
{
	return run(OPS(PUSH(address), OP(STORE_STRING, limit, 0)));
}

static void test_strings(void **state)
{
	(void)state;
	memcpy(memory + 60, "across pieces", 14);
	assert_text(string_at(BASE + 60, 100), KMOD_OK, "across pieces");
	assert_text(string_at(BASE + 60, 13), KMOD_OK, "across pieces");
	assert_text(string_at(BASE + 60, 12), KMOD_TRUNCATED, "across piece");
	assert_text(string_at(BASE + 73, 12), KMOD_OK, "");
	assert_text(string_at(0, 12), KMOD_FAULT, "");

	memcpy(memory + sizeof(memory) - 4, "end", 4);
	assert_text(string_at(END - 4, 100), KMOD_OK, "end");
	memory[sizeof(memory) - 1] = 's';
	assert_text(string_at(END - 4, 100), KMOD_FAULT, "");
	assert_text(string_at(END - 4, 4), KMOD_TRUNCATED, "ends");
}

static void test_strings_share_their_room(void **state)
{
	(void)state;
	memset(memory, 'x', sizeof(memory));

	const struct kmod_value *value = run(OPS(PUSH(BASE), OP(STORE_STRING, KMOD_MAX_TEXT - 3, 0),
	                                         PUSH(BASE), OP(STORE_STRING, 9, 0), PUSH(BASE),
	                                         OP(STORE_STRING, 9, 0), PUSH(9), STORE));

	assert_int_equal(value->length, KMOD_MAX_TEXT - 3);
	assert_text(value = after(value), KMOD_TRUNCATED, "xxx");
	assert_text(value = after(value), KMOD_TRUNCATED, "");
	assert_int_equal(number_in(after(value)), 9);
}

static const struct tapline_register register_table[] = {
	{ .name = "result", .pt_regs_offset = 0, .width = 8, .roles = TAPLINE_REGISTER_RESULT },
	{ .name = "sp", .pt_regs_offset = 8, .width = 8, .roles = TAPLINE_REGISTER_SP },
	{ .name = "pc", .pt_regs_offset = 16, .width = 8, .roles = TAPLINE_REGISTER_PC },
};
static const struct tapline_arch arch = { .plugin.name = "test",
	                                  .flags = TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS,
	                                  .registers = register_table,
	                                  .register_count = COUNT(register_table),
	                                  .register_stride = sizeof(*register_table) };
static const struct tapline_object kernel = { .kind = TAPLINE_OBJECT_KERNEL,
	                                      .name = "vmlinux",
	                                      .arch = &arch };
static const struct tapline_place place = { .object = &kernel, .anchor = "_stext" };
static struct compiled_site compiled;

static int compile(struct tapline_site site, struct tapline_op op)
{
	const struct tapline_capture capture = {
		.store = TAPLINE_STORE_NUMBER, .ops = &op, .op_count = 1, .op_stride = sizeof(op)
	};
	const struct tapline_capture *captures[] = { &capture };
	struct tapline_error error;

	site.place = site.place ? site.place : &place;
	site.captures = captures;
	site.capture_count = 1;
	return compile_site(&site, 100, &compiled, &error);
}

static const struct kmod_value *capture_register(uint32_t flags, int64_t index)
{
	assert_int_equal(compile((struct tapline_site){ .flags = flags },
	                         (struct tapline_op){ TAPLINE_OP_REGISTER, .operand = index }),
	                 0);
	return run(compiled.ops, compiled.site.capture_count);
}

static void test_registers_that_a_probe_does_not_save_rightly(void **state)
{
	(void)state;
	registers[0] = 10, registers[1] = 11, registers[2] = 12;
	assert_int_equal(number_in(capture_register(0, 1)), 11);
	assert_int_equal(number_in(capture_register(0, 2)), places[0]);
	assert_int_equal(number_in(capture_register(TAPLINE_SITE_RETURN, 0)), 10);
	assert_int_equal(capture_register(TAPLINE_SITE_RETURN, 1)->status, KMOD_UNAVAILABLE);
}

static void test_addresses_that_the_kernel_hides(void **state)
{
	const struct tapline_site site = { 0 };
	struct tapline_place variable = { .object = &kernel,
		                          .anchor = "_stext",
		                          .anchor_offset = 7 };
	const struct tapline_op op = { TAPLINE_OP_ADDRESS, .place = &variable };

	(void)state;
	assert_int_equal(compile(site, op), 0);
	assert_int_equal(number_in(run(compiled.ops, compiled.site.capture_count)), places[0] + 7);
	variable.anchor = "other";
	assert_int_equal(compile(site, op), -1);
	assert_int_equal(compile(site, (struct tapline_op){ .code = TAPLINE_OP_ARGUMENT }), -1);
	assert_int_equal(compile(site, (struct tapline_op){ .code = 999 }), -1);
}

static bool passes(struct tapline_condition condition)
{
	assert_int_equal(compile((struct tapline_site){ .condition = &condition },
	                         (struct tapline_op){ .code = TAPLINE_OP_REGISTER }),
	                 0);

	struct program filter = program_of(compiled.ops, compiled.site.filter_count, true);

	assert_int_equal(program_check(&filter), PROGRAM_SOUND);
	return program_accepts(&filter, &input);
}

#define COMPARISONS(a, b)                                                                          \
	{                                                                                          \
		(a) == (b), (a) != (b), (a)<(b), (a) <= (b), (a)>(b), (a) >= (b)                   \
	}

static void test_filters_compare_as_c_does(void **state)
{
	static const int64_t numbers[] = { INT64_MIN, INT32_MIN, -22, -1, 0, 1, 777, UINT32_MAX };

	(void)state;
	for (size_t i = 0; i < COUNT(numbers) * COUNT(numbers); i++) {
		int64_t a = numbers[i / COUNT(numbers)], b = numbers[i % COUNT(numbers)];
		const bool as_int[] = COMPARISONS((int32_t)a, b);
		const bool as_unsigned[] = COMPARISONS((uint64_t)a, (uint64_t)b);

		registers[0] = (uint64_t)a;
		for (uint32_t test = 0; test < COUNT(as_int); test++) {
			struct tapline_condition condition = { .test = TAPLINE_TEST_EQUAL + test,
				                               .width = 8,
				                               .number = (uint64_t)b };

			assert_int_equal(passes(condition), as_unsigned[test]);
			condition.width = 4;
			condition.is_signed = true;
			assert_int_equal(passes(condition), as_int[test]);
		}
	}
}

static void test_filters_keep_what_they_cannot_judge(void **state)
{
	struct tapline_condition name = { .test = TAPLINE_TEST_EQUAL,
		                          .subject = TAPLINE_SUBJECT_COMM,
		                          .text = "worker" };
	struct tapline_condition pid = { .test = TAPLINE_TEST_EQUAL,
		                         .subject = TAPLINE_SUBJECT_PID,
		                         .number = 42 };
	struct tapline_condition both = { .test = TAPLINE_TEST_AND, .left = &name, .right = &pid };
	struct program faulting = program_of(OPS(PUSH(0), OP(LOAD, 8, 0)), true);

	(void)state;
	assert_true(program_accepts(&faulting, &input));
	assert_true(passes(both));
	name.text = "work";
	assert_false(passes(both));
	name.test = TAPLINE_TEST_GLOB, name.text = "x*";
	assert_true(passes(both));
	pid.number = 43;
	assert_false(passes(both));
	both.test = TAPLINE_TEST_OR;
	assert_true(passes(both));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_checker_names_each_flaw),
		cmocka_unit_test(test_arithmetic),
		cmocka_unit_test(test_an_element_by_a_computed_index),
		cmocka_unit_test(test_a_failure_ends_one_value_only),
		cmocka_unit_test(test_strings),
		cmocka_unit_test(test_strings_share_their_room),
		cmocka_unit_test(test_registers_that_a_probe_does_not_save_rightly),
		cmocka_unit_test(test_addresses_that_the_kernel_hides),
		cmocka_unit_test(test_filters_compare_as_c_does),
		cmocka_unit_test(test_filters_keep_what_they_cannot_judge),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
