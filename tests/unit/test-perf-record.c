/* SPDX-License-Identifier: MIT */
/* perf's rings, records and tracepoint payloads, as plugins/common reads them. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <tapline/cursor.h>

#include "common/perf-record.h"
#include "common/perf-ring.h"
#include "common/tracepoint-format.h"
#include "unit/unit.h"

struct bytes {
	bool big_endian;
	size_t length;
	unsigned char data[512] __attribute__((aligned(8)));
};

static struct perf_decoded decoded;

static void put(struct bytes *bytes, uint64_t number, size_t width)
{
	for (size_t i = 0; i < width; i++)
		bytes->data[bytes->length++] =
			(unsigned char)(number >> 8 * (bytes->big_endian ? width - 1 - i : i));
}

static void put_text(struct bytes *bytes, const char *text, size_t room)
{
	memcpy(bytes->data + bytes->length, text, strlen(text));
	bytes->length += room;
}

#define PUT_ALL(bytes, width, ...)                                                                 \
	do {                                                                                       \
		const uint64_t all[] = { __VA_ARGS__ };                                            \
		for (size_t i = 0; i < sizeof(all) / sizeof(all[0]); i++)                          \
			put(bytes, all[i], width);                                                 \
	} while (0)

static struct bytes start_record(bool big_endian, uint32_t type, uint16_t misc)
{
	struct bytes bytes = { .big_endian = big_endian };

	put(&bytes, type, 4);
	PUT_ALL(&bytes, 2, misc, 0);
	return bytes;
}

static struct perf_layout full_layout(bool big_endian)
{
	return (struct perf_layout){
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
		               PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |
		               PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
		               PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
		               PERF_SAMPLE_STACK_USER,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
		.sample_regs_user = 0x180,
		.sample_max_stack = 2,
		.sample_id_all = true,
		.big_endian = big_endian,
	};
}

static struct bytes full_sample(bool big_endian)
{
	struct bytes bytes = start_record(big_endian, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);

	put(&bytes, 0xc0001234, 8);
	PUT_ALL(&bytes, 4, 10, 11);
	PUT_ALL(&bytes, 8, 5000, 0xadd, 77);
	PUT_ALL(&bytes, 4, 3, 0);
	PUT_ALL(&bytes, 8, 9, /* counters */ 2, 1, 77, 1, 78);
	PUT_ALL(&bytes, 8, 3, TAPLINE_CHAIN_KERNEL, 0xc0001234, 0xc0005678);
	put(&bytes, 4, 4);
	put_text(&bytes, "raw", 4);
	PUT_ALL(&bytes, 8, /* branches */ 1, 0, 0, 0, PERF_SAMPLE_REGS_ABI_32, 0x7000, 0x8000, 16);
	put_text(&bytes, "stack", 16);
	put(&bytes, 8, 8);
	return bytes;
}

static void put_trailer(struct bytes *bytes)
{
	PUT_ALL(bytes, 4, 10, 11);
	PUT_ALL(bytes, 8, 6000, 77);
	PUT_ALL(bytes, 4, 3, 0);
}

static void a_sample_is_read_in_either_byte_order(void **state)
{
	(void)state;
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		struct perf_layout layout = full_layout(big_endian);
		struct bytes bytes = full_sample(big_endian);
		const struct tapline_sample *sample = &decoded.sample;

		assert_int_equal(perf_decode(&layout, bytes.data, bytes.length, &decoded),
		                 PERF_DECODED);
		assert_int_equal(sample->record.context, TAPLINE_CONTEXT_KERNEL);
		assert_int_equal(sample->record.tid, 11);
		assert_int_equal(sample->record.cpu, 3);
		assert_int_equal(sample->address, 0xc0001234);
		assert_int_equal(decoded.period, 9);
		assert_int_equal(sample->chain_length, 3);
		assert_int_equal(sample->chain[2], 0xc0005678);
		assert_true(sample->chain_cut);
		assert_string_equal((const char *)decoded.raw, "raw");
		assert_int_equal(sample->user_word_size, 4);
		assert_int_equal(sample->user_registers[1], 0x8000);
		assert_int_equal(sample->user_stack_length, 8);
		assert_string_equal((const char *)sample->user_stack, "stack");
		assert_int_equal(perf_record_id(&layout, bytes.data, bytes.length), 77);
		assert_int_equal(perf_record_time(&layout, bytes.data, bytes.length), 5000);
	}
}

static void a_sample_cut_anywhere_is_malformed(void **state)
{
	struct perf_layout layout = full_layout(false);
	struct bytes bytes = full_sample(false);

	(void)state;
	for (size_t length = 0; length < bytes.length; length++)
		assert_int_equal(perf_decode(&layout, bytes.data, length, &decoded),
		                 PERF_MALFORMED);
}

static enum perf_outcome decode_mapping(uint16_t misc, uint32_t protection, const char *path)
{
	static struct bytes bytes;
	struct perf_layout layout = full_layout(true);

	bytes = start_record(true, PERF_RECORD_MMAP2, misc);
	PUT_ALL(&bytes, 4, 20, 21);
	PUT_ALL(&bytes, 8, 0x1000, 0x2000, 0x3000, /* device */ 8, /* inode */ 99, 0);
	PUT_ALL(&bytes, 4, protection, 0);
	put_text(&bytes, path, 32);
	put_trailer(&bytes);
	return perf_decode(&layout, bytes.data, bytes.length, &decoded);
}

static void only_mappings_of_code_are_kept(void **state)
{
	(void)state;
	assert_int_equal(decode_mapping(PERF_RECORD_MISC_USER, PROT_READ, "/a"), PERF_SKIPPED);
	assert_int_equal(decode_mapping(PERF_RECORD_MISC_USER, PROT_EXEC, "/a"), PERF_DECODED);
	assert_string_equal(decoded.mapping.path, "/a");
	assert_int_equal(decoded.mapping.inode, 99);
	assert_int_equal(decoded.record.pid, 20);
	assert_int_equal(decoded.record.time, 6000);

	assert_int_equal(decode_mapping(PERF_RECORD_MISC_KERNEL, 0, "[kernel.kallsyms]_stext"),
	                 PERF_DECODED);
	assert_string_equal(decoded.mapping.path, "[kernel]");
	assert_string_equal(decoded.mapping.reference, "_stext");
	assert_int_equal(decoded.mapping.reference_address, 0x3000);
}

static void a_fork_names_the_new_task(void **state)
{
	struct perf_layout layout = full_layout(false);
	struct bytes bytes = start_record(false, PERF_RECORD_FORK, 0);

	(void)state;
	PUT_ALL(&bytes, 4, 30, 10, 31, 11);
	put(&bytes, 5999, 8);
	put_trailer(&bytes);
	assert_int_equal(perf_decode(&layout, bytes.data, bytes.length, &decoded), PERF_DECODED);
	assert_int_equal(decoded.record.pid, 30);
	assert_int_equal(decoded.record.tid, 31);
	assert_int_equal(decoded.fork.parent_tid, 11);
	assert_int_equal(perf_record_id(&layout, bytes.data, bytes.length), 77);
}

static void a_record_that_wraps_is_whole_past_four_gibibytes(void **state)
{
	static struct perf_event_mmap_page page;
	uint64_t data[8] = { 0x22, 0, 0, 0, 0, 0, 0, 0x11 };
	uint64_t joined[8];
	struct perf_event_header header = { .size = 24 };
	uint64_t tail = (UINT64_C(1) << 32) - 16;
	struct perf_ring ring = { &page, (unsigned char *)data,  sizeof(data), tail,
		                  tail,  (unsigned char *)joined };

	(void)state;
	memcpy(&data[6], &header, sizeof(header));
	page.data_head = 8; /* as a 32-bit kernel has it */
	assert_null(perf_ring_peek(&ring));
	perf_ring_sync(&ring);

	const struct perf_event_header *record = perf_ring_peek(&ring);

	assert_ptr_equal(record, joined);
	assert_int_equal(joined[1], 0x11);
	assert_int_equal(joined[2], 0x22);
	perf_ring_consume(&ring, record);
	assert_null(perf_ring_peek(&ring));
}

static void a_header_that_wraps_after_an_odd_record_is_whole(void **state)
{
	static struct perf_event_mmap_page page = { .data_head = 76 };
	struct perf_event_header header = { .type = PERF_RECORD_SAMPLE, .size = 16 };
	uint64_t data[9] = { 0 }; /* the last is beyond the ring */
	uint64_t joined[8], body = 0x1122334455667788;
	unsigned char *bytes = (unsigned char *)data;
	struct perf_ring ring = { &page, bytes, 64, 60, 60, (unsigned char *)joined };

	(void)state;
	memcpy(bytes + 60, &header, 4);
	memcpy(bytes, (unsigned char *)&header + 4, 4);
	memcpy(bytes + 4, &body, sizeof(body));
	perf_ring_sync(&ring);
	assert_ptr_equal(perf_ring_peek(&ring), joined);
	assert_memory_equal(joined, &header, sizeof(header));
	assert_int_equal(joined[1], body);
}

static const char format_text[] =
	"name: sample\nID: 321\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
	"\tfield:short level;\toffset:8;\tsize:2;\tsigned:1;\n"
	"\tfield:char tag[2];\toffset:10;\tsize:2;\tsigned:0;\n"
	"\tfield:__u8 saddr[4];\toffset:12;\tsize:4;\tsigned:0;\n"
	"\tfield:int dfd;\toffset:16;\tsize:8;\tsigned:0;\n"
	"\tfield:unsigned long site;\toffset:24;\tsize:8;\tsigned:0;\n"
	"\tfield:__data_loc char[] name;\toffset:32;\tsize:4;\tsigned:0;\n"
	"\tfield:__rel_loc char[] near;\toffset:36;\tsize:4;\tsigned:0;\n\n"
	"print fmt: \"site=%pS %s\", (void *)REC->site, __unknown_helper(REC->level / 0)\n";

static void check_payload(struct tracepoint_format *format, bool big_endian)
{
	struct bytes bytes = { .big_endian = big_endian, .length = 8 };

	put(&bytes, 0xfffe, 2);
	put_text(&bytes, "ab", 2);
	PUT_ALL(&bytes, 1, 127, 0, 0, 1);
	PUT_ALL(&bytes, 8, 0xffffff9c, 0xc0de);
	PUT_ALL(&bytes, 4, 4 << 16 | 40, 3 << 16 | 4);
	put_text(&bytes, "one", 4);
	put_text(&bytes, "by", 3);

	const struct tapline_value *const *values =
		tracepoint_format_decode(format, bytes.data, bytes.length);

	assert_int_equal(values[0]->number, (uint64_t)-2);
	assert_int_equal(values[1]->length, 2);
	assert_int_equal(values[2]->kind, TAPLINE_VALUE_ARRAY);
	assert_int_equal(values[2]->children[3]->number, 1);
	assert_int_equal(values[3]->number, (uint64_t)-100);
	assert_int_equal(values[4]->kind, TAPLINE_VALUE_HEX);
	assert_string_equal(values[5]->bytes, "one");
	assert_string_equal(values[6]->bytes, "by");

	values = tracepoint_format_decode(format, bytes.data, bytes.length - 1);
	assert_int_equal(values[5]->status, TAPLINE_OK);
	assert_int_equal(values[6]->status, TAPLINE_UNAVAILABLE);
}

static void a_payload_is_read_by_its_format(void **state)
{
	struct tapline_error error;

	(void)state;
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		struct tracepoint_format *format = tracepoint_format_parse(
			"group", format_text, strlen(format_text), 8, big_endian, &error);

		if (!format && error.code == ENOTSUP)
			skip();
		assert_non_null(format);
		assert_int_equal(tracepoint_format_id(format), 321);
		assert_int_equal(tracepoint_format_type(format)->field_count, 7);
		check_payload(format, big_endian);
		tracepoint_format_free(format);
	}
	assert_null(tracepoint_format_parse("group", format_text, 60, 8, false, &error));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_is_read_in_either_byte_order),
		cmocka_unit_test(a_sample_cut_anywhere_is_malformed),
		cmocka_unit_test(only_mappings_of_code_are_kept),
		cmocka_unit_test(a_fork_names_the_new_task),
		cmocka_unit_test(a_record_that_wraps_is_whole_past_four_gibibytes),
		cmocka_unit_test(a_header_that_wraps_after_an_odd_record_is_whole),
		cmocka_unit_test(a_payload_is_read_by_its_format),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
