/* SPDX-License-Identifier: MIT */
/* Stacks come out of a spool as they went in, however they differ and however full it gets. */
#include <tapline/cursor.h>

#include "common/tracefs/streams.h"
#include "unit/tracefs-sites.h"

enum { ROOM = 4096, RING_SIZE = 128 * 1024, SAMPLES = 4000 };

struct __attribute__((aligned(8))) made_sample {
	struct perf_event_header header;
	uint64_t id, time, room;
	unsigned char stack[ROOM];
	uint64_t filled;
};

static struct bench {
	struct source source;
	struct stream stream;
	struct streams streams;
	struct perf_ring ring;
	struct spool *spool;
	struct perf_decoded decoded;
	uint64_t written, read;
} bench;

static int set_up(void **state)
{
	static const struct tapline_request request = { .size = sizeof(request) };
	struct tapline_error error;

	(void)state;
	bench = (struct bench){
		.source.layout = { PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME |
		                           PERF_SAMPLE_STACK_USER,
		                   .big_endian = TAPLINE_HOST_IS_BIG_ENDIAN },
		.stream.id = 1,
		.streams = { .sources = &bench.source, .items = &bench.stream, .count = 1 },
	};
	bench.streams.request = &request;
	bench.spool = spool_new(&bench.ring, sizeof(struct made_sample), 0);
	return perf_ring_map(&bench.ring, -1, RING_SIZE, &error) ||
	       spooler_start(&bench.streams, &error);
}

static int tear_down(void **state)
{
	(void)state;
	spooler_stop(&bench.streams.spooler);
	spool_free(bench.spool);
	perf_ring_unmap(&bench.ring);
	return 0;
}

/* With a seed, of any depth and with one byte changed anywhere; else always the same. */
static struct made_sample sample_of(unsigned seed)
{
	struct made_sample sample = {
		{ PERF_RECORD_SAMPLE, 0, sizeof(sample) }, 1, seed, ROOM, .filled = ROOM
	};

	if (seed)
		sample.filled = (uint64_t)rand_r(&seed) % (ROOM / 8 + 1) * 8;
	for (uint64_t i = 0; i < sample.filled; i++)
		sample.stack[i] = (unsigned char)((sample.filled - i) % 251);
	sample.stack[rand_r(&seed) % ROOM] ^= sample.time != 0;
	return sample;
}

static bool write_sample(unsigned seed)
{
	struct made_sample sample = sample_of(seed);
	struct perf_event_mmap_page *page = bench.ring.page;

	if (page->data_head + sizeof(sample) > page->data_tail + RING_SIZE)
		return false;
	for (size_t i = 0; i < sizeof(sample); i += 8, page->data_head += 8)
		memcpy((char *)bench.ring.data + page->data_head % RING_SIZE, (char *)&sample + i,
		       8);
	bench.written++;
	return true;
}

static void read_samples(uint64_t count)
{
	struct tapline_sample *sample = &bench.decoded.sample;
	struct perf_ring *ring = &bench.spool->ring;

	perf_ring_sync(ring);
	for (const struct perf_event_header *record; count-- && (record = perf_ring_peek(ring));) {
		assert_true(streams_decode_sample(&bench.streams, record, &(struct stream){ 0 },
		                                  &bench.decoded));
		spool_unfold(bench.spool, record, sample);

		struct made_sample wanted = sample_of((unsigned)sample->record.time);

		assert_int_equal(sample->user_stack_length, wanted.filled);
		assert_memory_equal(sample->user_stack, wanted.stack, wanted.filled);
		perf_ring_consume(ring, record);
		bench.read++;
	}
	perf_ring_release(ring);
}

static void a_loop_takes_little_room(void **state)
{
	(void)state;
	for (int i = 0; i < SAMPLES / 2; i++) {
		assert_true(write_sample(0));
		spool_fill(&bench.streams, bench.spool);
	}
	assert_false(bench.spool->was_full);
	read_samples(SAMPLES);
	assert_int_equal(bench.read, SAMPLES / 2);
}

static void a_slow_reader_gets_all_that_the_kernel_wrote(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= SAMPLES; seed++) {
		write_sample(seed);
		spool_fill(&bench.streams, bench.spool);
		read_samples(seed % 2);
	}
	assert_true(bench.spool->was_full);
	assert_in_range(bench.written, SAMPLES / 2, SAMPLES - 1);
	for (int round = 0; round < 3; round++) {
		spool_fill(&bench.streams, bench.spool);
		read_samples(SAMPLES);
	}
	assert_int_equal(bench.read, bench.written);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_loop_takes_little_room, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_slow_reader_gets_all_that_the_kernel_wrote,
		                                set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
