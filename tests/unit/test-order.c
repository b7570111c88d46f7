/* SPDX-License-Identifier: MIT */
/* Records leave in order of time, whole, whatever the backend does with its own memory. */
#include <string.h>

#include "base/memory.h"
#include "stream/order.h"
#include "unit/unit.h"

enum { CPUS = 4, LARGER_THAN_A_BLOCK = 300000 };

struct seen {
	uint64_t count, last_time, last_serial, watermark;
	bool in_order;
};

static void check_hit(void *context, const struct tapline_record *record)
{
	const struct tapline_sample *sample = (const struct tapline_sample *)record;
	const struct tapline_captured *captured = sample->captured;
	struct seen *seen = context;

	assert_string_equal(sample->comm, "task");
	for (uint32_t i = 0; i < captured->length; i += 97)
		assert_int_equal(captured->bytes[i], (unsigned char)captured->number);
	seen->in_order &= record->time > seen->last_time ||
	                  (record->time == seen->last_time && captured->number > seen->last_serial);
	seen->in_order &= record->time <= seen->watermark;
	seen->last_time = record->time;
	seen->last_serial = captured->number;
	seen->count++;
}

static void add_hit(struct order *order, uint64_t time, uint64_t serial, uint32_t length)
{
	static unsigned char bytes[LARGER_THAN_A_BLOCK];
	char comm[] = "task";
	struct tapline_captured captured = { TAPLINE_OK, length, serial, bytes };
	struct tapline_sample sample = {
		.record = { sizeof(sample), TAPLINE_RECORD_SAMPLE, .time = time },
		.comm = comm,
		.captured = &captured,
		.captured_stride = sizeof(captured),
	};

	memset(bytes, (unsigned char)serial, length);
	order_add(order, &sample.record, 1);
	memset(bytes, 0, length);
	explicit_bzero(comm, sizeof(comm));
}

static void rings_are_merged_by_time(void **state)
{
	struct seen seen = { .in_order = true };
	struct order *order = order_create(SIZE_MAX, check_hit, &seen);
	uint64_t clocks[CPUS] = { 0 };
	uint64_t seed = 1;
	uint64_t serial = 0;

	(void)state;
	for (int round = 0; round < 300; round++) {
		uint64_t watermark = UINT64_MAX;

		for (int cpu = 0; cpu < CPUS; cpu++) {
			for (uint32_t left = next_random(&seed) % 100; left > 0; left--) {
				clocks[cpu] += next_random(&seed) % 3;
				serial++;
				add_hit(order, clocks[cpu], serial,
				        serial % 9973 ? next_random(&seed) % 500
				                      : LARGER_THAN_A_BLOCK);
			}
			watermark = MIN(watermark, clocks[cpu]);
		}
		seen.watermark = watermark;
		order_release(order, watermark);
	}
	assert_true(seen.count > serial / 2 && seen.count < serial);
	seen.watermark = UINT64_MAX;
	order_release(order, UINT64_MAX);
	assert_int_equal(seen.count, serial);
	assert_true(seen.in_order);
	assert_int_equal(order_late(order), 0);
	order_destroy(order);
}

static void a_stalled_watermark_costs_order_not_memory(void **state)
{
	struct seen seen = { .in_order = true, .watermark = UINT64_MAX };
	struct order *order = order_create(1 << 20, check_hit, &seen);

	(void)state;
	for (uint64_t i = 1; i <= 5000; i++)
		add_hit(order, 10 + i, i, 1000);
	assert_true(seen.count >= 4000 && seen.in_order);
	add_hit(order, 1, 1, 0);
	order_release(order, 1);
	assert_int_equal(order_late(order), 1);
	order_destroy(order);
}

static void check_typed(void *context, const struct tapline_record *record)
{
	const struct tapline_sample *sample = (const struct tapline_sample *)record;
	const struct tapline_value *member = sample->values[0]->children[0];

	assert_string_equal(member->name, "abc");
	assert_memory_equal(member->bytes, "abc", 3);
	assert_int_equal(sample->chain[0], 7);
	assert_int_equal(sample->stack->addresses[0], 7);
	*(bool *)context = true;
}

static void values_and_stacks_are_copied(void **state)
{
	static const struct tapline_frame frame = { .size = sizeof(frame) };
	static const struct tapline_event_type type = { sizeof(type), .field_count = 1 };
	char text[] = "abc";
	uint64_t address = 7;
	struct tapline_value member = { sizeof(member), .kind = TAPLINE_VALUE_STRING, .length = 3,
		                        .bytes = text, .name = text };
	struct tapline_value whole = { sizeof(whole), .kind = TAPLINE_VALUE_STRUCT, .length = 1,
		                       .children = (const struct tapline_value *[]){ &member } };
	struct tapline_stack stack = { sizeof(stack), 1, (const struct tapline_frame *[]){ &frame },
		                       .addresses = &address };
	struct tapline_sample sample = {
		.record = { .size = sizeof(sample), .kind = TAPLINE_RECORD_SAMPLE },
		.type = &type,
		.values = (const struct tapline_value *[]){ &whole },
		.chain = &address,
		.chain_length = 1,
		.stack = &stack,
	};
	bool checked = false;
	struct order *order = order_create(SIZE_MAX, check_typed, &checked);

	(void)state;
	order_add(order, &sample.record, 0);
	explicit_bzero(text, sizeof(text));
	explicit_bzero(&address, sizeof(address));
	explicit_bzero(&member, sizeof(member));
	order_release(order, 0);
	assert_true(checked);
	order_destroy(order);
}

static void short_records_are_completed_and_unknown_ones_skipped(void **state)
{
	struct tapline_lost lost = { { .size = offsetof(struct tapline_lost, until),
		                       .kind = TAPLINE_RECORD_LOST },
		                     5,
		                     .until = 99 };
	union any_record spare;

	(void)state;
	assert_ptr_equal(record_complete(&lost.record, &spare), &spare);
	assert_int_equal(spare.lost.count, 5);
	assert_int_equal(spare.lost.until, 0);
	lost.record.kind = 1000;
	assert_null(record_complete(&lost.record, &spare));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rings_are_merged_by_time),
		cmocka_unit_test(a_stalled_watermark_costs_order_not_memory),
		cmocka_unit_test(values_and_stacks_are_copied),
		cmocka_unit_test(short_records_are_completed_and_unknown_ones_skipped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
