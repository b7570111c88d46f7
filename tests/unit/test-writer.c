/* SPDX-License-Identifier: MIT */
/* The writer and the memo, which the outputs share. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/memo.h"
#include "unit/unit.h"

static void check_and_clear(struct writer *writer, const char *expected)
{
	writer_char(writer, '\0');
	assert_string_equal(writer->bytes, expected);
	writer->length = 0;
}

static void check_number(struct writer *writer, uint64_t number)
{
	char expected[128];

	writer_unsigned(writer, number);
	writer_signed(writer, (int64_t)number);
	writer_padded(writer, number, 9, '0');
	writer_hex(writer, number);
	snprintf(expected, sizeof(expected), "%" PRIu64 "%" PRId64 "%09" PRIu64 "0x%" PRIx64,
	         number, (int64_t)number, number, number);
	check_and_clear(writer, expected);
}

static void numbers_equal_printf_around_every_power(void **state)
{
	struct writer writer = { 0 };
	uint64_t ten = 1;

	(void)state;
	for (unsigned i = 0; i < 64; i++, ten *= 10) {
		for (int step = -1; step <= 1; step++) {
			check_number(&writer, ten + step);
			check_number(&writer, (UINT64_C(1) << i) + step);
		}
	}
	check_number(&writer, UINT64_MAX);
	writer_release(&writer);
}

static void formatted_text_may_be_long(void **state)
{
	struct writer writer = { 0 };

	(void)state;
	writer_format(&writer, "%100000d", 7);
	assert_int_equal(writer.length, 100000);
	assert_int_equal(writer.bytes[99999], '7');
	writer_release(&writer);
}

static void a_full_disk_is_reported_from_then_on(void **state)
{
	struct tapline_trace trace = { .descriptor = open("/dev/full", O_WRONLY), .path = "out" };
	struct tapline_error error;
	struct writer writer = { 0 };

	(void)state;
	writer_open(&writer, &trace);
	writer_text(&writer, "held");
	assert_int_equal(writer_commit(&writer, &error), 0);
	assert_int_equal(writer_flush(&writer, &error), -1);
	assert_int_equal(error.code, ENOSPC);
	assert_non_null(strstr(error.message, "cannot write to out"));
	assert_int_equal(writer_commit(&writer, &error), -1);
	writer_release(&writer);
	close(trace.descriptor);
}

static void a_non_blocking_pipe_loses_nothing(void **state)
{
	enum { SIZE = 1 << 20 };
	struct tapline_error error;
	int ends[2];
	int status;

	(void)state;
	assert_int_equal(pipe(ends), 0);
	pid_t reader = fork();

	if (reader == 0) {
		char bytes[512];
		size_t total = 0;

		close(ends[1]);
		for (ssize_t count; (count = read(ends[0], bytes, sizeof(bytes))) > 0;)
			total += (size_t)count;
		_exit(total != SIZE);
	}
	struct writer writer = { .descriptor = ends[1] };

	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	writer_repeat(&writer, 'x', SIZE);
	assert_int_equal(writer_commit(&writer, &error), 0);
	assert_int_equal(writer.flushed, SIZE);
	close(ends[0]);
	close(ends[1]);
	assert_int_equal(waitpid(reader, &status, 0), reader);
	assert_int_equal(status, 0);
	writer_release(&writer);
}

static void write_key(void *context, struct writer *writer, const void *key)
{
	++*(unsigned *)context;
	writer_unsigned(writer, (uintptr_t)key);
}

static void the_memo_asks_once_and_stays_right_when_full(void **state)
{
	static struct memo memo;
	struct writer writer = { 0 };
	unsigned asked = 0;
	char expected[64];

	(void)state;
	for (uintptr_t key = 1; key <= 3 * MEMO_SLOTS; key++) {
		memo_write(&memo, &writer, (void *)key, write_key, &asked);
		memo_write(&memo, &writer, (void *)key, write_key, &asked);
		snprintf(expected, sizeof(expected), "%zu%zu", (size_t)key, (size_t)key);
		check_and_clear(&writer, expected);
	}
	assert_int_equal(asked, 3 * MEMO_SLOTS);
	assert_true(memo.count <= MEMO_SLOTS / 2);
	memo_release(&memo);
	writer_release(&writer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_equal_printf_around_every_power),
		cmocka_unit_test(formatted_text_may_be_long),
		cmocka_unit_test(a_full_disk_is_reported_from_then_on),
		cmocka_unit_test(a_non_blocking_pipe_loses_nothing),
		cmocka_unit_test(the_memo_asks_once_and_stays_right_when_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
