/* SPDX-License-Identifier: MIT */
/* The order of records, the place of losses, and the joining of a hit's parts, on made-up rings. */
#include "common/tracefs/attributes.h"
#include "common/tracefs/merge.h"
#include "unit/tracefs-sites.h"

#define CPUS 2
#define RING_SIZE ((size_t)128 * 1024)
#define LONG_AGO UINT64_C(1000)

/* A kernel site with two strings, and so with two parts: source and stream N carry part N - 1. */
static struct bench {
	struct made_site made;
	struct recipe recipe;
	struct part *parts[2];
	struct probes probes;
	struct tapline_request request;
	struct source sources[3];
	struct stream items[3];
	struct cpu_rings cpus[CPUS];
	struct streams streams;
	struct samples samples;
	struct merge merge;
	struct perf_event_mmap_page pages[CPUS];
	uint64_t data[CPUS][RING_SIZE / 8];
	struct line seen;
} bench;

static void lay_out_site(const struct tapline_arch *arch)
{
	struct recipe_options options = { .kernel = arch };
	struct tapline_error error;

	make_site(&bench.made, arch, TAPLINE_OBJECT_KERNEL);
	add_capture(&bench.made, TAPLINE_STORE_STRING, "di");
	add_capture(&bench.made, TAPLINE_STORE_STRING, "si");
	assert_int_equal(recipe_make(&bench.recipe, &bench.made.site, NULL, &options, &error), 0);
	assert_int_equal(bench.recipe.part_count, 2);
	bench.probes = (struct probes){
		.recipes = &bench.recipe, .recipe_count = 1, .parts = bench.parts, .part_count = 2
	};
	assert_int_equal(layout_place(&bench.probes.events, &bench.recipe, &error), 0);
	for (uint32_t i = 0; i < 2; i++) {
		bench.parts[i] = &bench.recipe.parts[i];
		layout_finish(bench.parts[i]->event);
		bench.sources[i + 1] =
			(struct source){ .event = bench.parts[i]->event, .is_extra = i };
	}
}

static int set_up(void **state)
{
	struct tapline_error error;

	memset(&bench, 0, sizeof(bench));
	lay_out_site(arch_named(state, "x86_64"));
	bench.sources[SIDE_SOURCE].ring = SIDE_RING;
	bench.streams = (struct streams){ .request = &bench.request,
		                          .sources = bench.sources,
		                          .source_count = 3,
		                          .cpus = bench.cpus,
		                          .cpu_count = CPUS,
		                          .items = bench.items,
		                          .count = 3 };
	for (uint32_t i = 0; i < 3; i++) {
		struct perf_event_attr attr = attributes_of_source(&bench.streams, i);

		bench.sources[i].layout = attributes_layout(&attr);
		bench.items[i] = (struct stream){ .id = i, .descriptor = -1, .source = i };
	}
	for (int i = 0; i < CPUS; i++) {
		bench.cpus[i].number = i;
		bench.cpus[i].rings[SAMPLE_RING] =
			(struct perf_ring){ .page = &bench.pages[i],
			                    .data = (unsigned char *)bench.data[i],
			                    .size = RING_SIZE };
	}
	return samples_prepare(&bench.samples, &bench.probes, &bench.streams, 1, &error) ||
	       merge_prepare(&bench.merge, &bench.streams, &bench.samples, &error);
}

static int tear_down(void **state)
{
	(void)state;
	merge_release(&bench.merge);
	samples_release(&bench.samples);
	layout_release(&bench.probes.events);
	recipe_release(&bench.recipe);
	return 0;
}

static void write_record(int cpu, uint32_t type, const void *body, size_t length, size_t padding)
{
	struct perf_event_header header = { type, 0,
		                            (uint16_t)(sizeof(header) + length + padding) };
	unsigned char *at = (unsigned char *)bench.data[cpu] + bench.pages[cpu].data_head;

	memcpy(at, &header, sizeof(header));
	if (length > 0)
		memcpy(at + sizeof(header), body, length);
	bench.pages[cpu].data_head += header.size;
}

static void write_part(int cpu, uint32_t part, uint64_t time, char letter)
{
	struct __attribute__((packed)) {
		uint64_t id, address, task, time;
		uint32_t length, common_type, thread;
		uint64_t probe_address;
		uint32_t part, location, slack;
		char text[8];
	} sample = { part + 1, 0, 0, time, 36, 0, 7, 0, part, 2 << 16 | 28, 0, { letter } };

	write_record(cpu, PERF_RECORD_SAMPLE, &sample, sizeof(sample), 0);
}

static void write_hit(int cpu, uint64_t time, char letter)
{
	write_part(cpu, 1, time, letter);
	write_part(cpu, 0, time, letter);
}

static void write_loss(int cpu, uint64_t count, uint64_t time)
{
	const uint64_t body[] = { 1, count, 0, time, 1 };

	write_record(cpu, PERF_RECORD_LOST, body, sizeof(body), 0);
}

static bool note(const struct tapline_sink *sink, const struct tapline_record *record)
{
	const struct tapline_sample *sample = (const struct tapline_sample *)record;

	(void)sink;
	if (record->kind == TAPLINE_RECORD_LOST) {
		line_add(&bench.seen, "lost%d", (int)((const struct tapline_lost *)record)->count);
	} else {
		for (int i = 0; i < 2; i++)
			line_add(&bench.seen, "%c",
			         sample->captured[i].status ? '?' : sample->captured[i].bytes[0]);
	}
	line_add(&bench.seen, record->time < LONG_AGO ? "@%d " : "@now ", (int)record->time);
	return true;
}

static const char *drained(bool is_stopped)
{
	const struct tapline_sink sink = { sizeof(sink), note };

	line_clear(&bench.seen);
	while (merge_drain(&bench.merge, &sink, is_stopped))
		continue;
	return bench.seen.text;
}

static void rings_are_merged_by_time_up_to_the_watermark(void **state)
{
	(void)state;
	write_hit(0, 1, 'a');
	write_hit(0, 4, 'c');
	write_hit(0, UINT64_MAX / 2, 'z');
	write_hit(1, 2, 'b');
	write_hit(1, 5, 'd');
	assert_string_equal(drained(false), "aa@1 bb@2 cc@4 dd@5 ");
	assert_in_range(bench.merge.watermark, LONG_AGO, monotonic_now());
	write_hit(1, 6, 'e');
	assert_string_equal(drained(false), "ee@now ");
	assert_string_equal(drained(true), "zz@now ");
	assert_true(bench.merge.watermark == TAPLINE_FINISHED);
}

static void a_loss_comes_before_later_samples_of_other_cpus(void **state)
{
	(void)state;
	write_hit(0, 1, 'a');
	write_loss(0, 3, 9);
	write_hit(0, 9, 'c');
	write_hit(1, 5, 'b');
	assert_string_equal(drained(true), "aa@1 lost3@1 bb@5 cc@9 ");
	assert_int_equal(merge_lost(&bench.merge), 3);
}

static void a_full_ring_is_a_loss_before_the_kernel_says_so(void **state)
{
	(void)state;
	write_hit(0, 1, 'a');
	for (int i = 0; i < 3; i++)
		write_record(0, PERF_RECORD_THROTTLE, NULL, 0, RING_SIZE / 4);
	write_hit(1, 5, 'b');
	assert_string_equal(drained(true), "aa@1 lost0@1 bb@5 ");
}

static void parts_of_different_hits_are_never_joined(void **state)
{
	(void)state;
	write_part(0, 1, 1, 'x'); /* its main part was filtered out */
	write_hit(0, 2, 'a');
	write_part(0, 1, 3, 'y');
	write_loss(0, 2, 4);
	write_part(0, 0, 4, 'b');
	write_part(0, 1, 5, 'z');
	write_part(1, 0, 6, 'c');
	assert_string_equal(drained(true), "aa@2 lost2@3 b?@4 c?@6 ");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(rings_are_merged_by_time_up_to_the_watermark),
		TEST(a_loss_comes_before_later_samples_of_other_cpus),
		TEST(a_full_ring_is_a_loss_before_the_kernel_says_so),
		TEST(parts_of_different_hits_are_never_joined),
	};

	return cmocka_run_group_tests(tests, open_registry, close_registry);
}
