/* SPDX-License-Identifier: MIT */
/* The order of the kmod backend's records. A file in memory stands in for the device. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend-kmod/module/abi.h"
#include "backend-kmod/reader.h"
#include "backend-kmod/side.h"
#include "unit/unit.h"

#define CPUS 2
#define RING_SIZE 4096
#define FILE_SIZE KMOD_RING_OFFSET(CPUS)

/* No perf event is opened. */
int side_open(struct side_ring *side, const struct tapline_request *request, int cpu,
              struct tapline_error *error)
{
	(void)side, (void)request, (void)cpu, (void)error;
	return 0;
}

void side_close(struct side_ring *side)
{
	(void)side;
}

void side_sync(struct side_ring *side)
{
	(void)side;
}

uint64_t side_next_time(struct side_ring *side)
{
	(void)side;
	return UINT64_MAX;
}

bool side_take(struct side_ring *side, struct perf_decoded *decoded)
{
	(void)side, (void)decoded;
	return false;
}

static const struct tapline_object kernel = { sizeof(kernel), .kind = TAPLINE_OBJECT_KERNEL };
static const struct tapline_place place = { sizeof(place), .object = &kernel };
static const struct tapline_site site = { sizeof(site), .place = &place };
static const struct tapline_site *const sites[] = { &site };
static const struct tapline_request request = { .sites = sites, .site_count = 1 };

static int device;
static char *file;
static struct kmod_ring_state *rings;
static struct reader *reader;
static char delivered[256];
static uint64_t watermark;

static int set_up(void **state)
{
	struct tapline_error error;

	(void)state;
	device = memfd_create("rings", 0);
	assert_int_equal(ftruncate(device, FILE_SIZE), 0);
	file = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
	rings = ((struct kmod_control *)file)->rings;
	rings[0].size = rings[1].size = RING_SIZE;
	reader = reader_create(NULL, &request, device, CPUS, &error);
	return reader ? 0 : -1;
}

static int tear_down(void **state)
{
	(void)state;
	reader_destroy(reader);
	munmap(file, FILE_SIZE);
	return close(device);
}

static struct kmod_record *hit(int cpu, uint64_t time)
{
	struct kmod_record *record =
		(void *)(file + KMOD_RING_OFFSET(cpu) + rings[cpu].head % RING_SIZE);

	*record = (struct kmod_record){ .size = sizeof(*record), .time = time };
	rings[cpu].head += record->size;
	return record;
}

static void lose(int cpu, uint64_t time)
{
	if (rings[cpu].lost_seen == rings[cpu].lost++)
		rings[cpu].lost_since = time;
	rings[cpu].lost_until = time;
}

static bool note(const struct tapline_sink *sink, const struct tapline_record *record)
{
	const struct tapline_lost *lost = (const void *)record;
	size_t used = strlen(delivered);

	(void)sink;
	if (record->kind == TAPLINE_RECORD_LOST)
		snprintf(delivered + used, sizeof(delivered) - used, "[%d lost %d-%d] ",
		         (int)lost->count, (int)record->time, (int)lost->until);
	else
		snprintf(delivered + used, sizeof(delivered) - used, "%d ", (int)record->time);
	return true;
}

static const char *drain(void)
{
	static const struct tapline_sink sink = { sizeof(sink), note };
	static struct tapline_error error;

	delivered[0] = '\0';
	return reader_drain(reader, &sink, &watermark, &error) ? error.message : delivered;
}

static void test_cpus_are_merged_and_a_loss_comes_before_later_samples(void **state)
{
	(void)state;
	hit(0, 10), hit(0, 30), hit(0, 50);
	hit(1, 20), lose(1, 25), lose(1, 40), hit(1, 60);
	assert_string_equal(drain(), "10 20 [2 lost 25-40] 30 50 60 ");
	assert_int_equal(rings[1].tail, rings[1].head);
	assert_in_range(watermark, 61, TAPLINE_FINISHED - 1);
}

static void test_a_hit_under_way_holds_the_others_back(void **state)
{
	(void)state;
	hit(0, 10), hit(0, 30), hit(1, 20);
	rings[1].writing = true;
	assert_string_equal(drain(), "10 20 ");
	assert_int_equal(watermark, 20);
	hit(1, 25);
	rings[1].writing = false;
	assert_string_equal(drain(), "25 30 ");
}

static void test_losses_at_the_very_end_are_announced(void **state)
{
	(void)state;
	rings[0].writing = true;
	lose(0, 10);
	assert_string_equal(drain(), "[1 lost 10-10] ");
	lose(0, 20), lose(0, 30);
	rings[0].writing = false;
	reader_finish(reader);
	assert_string_equal(drain(), "[2 lost 20-30] ");
	assert_int_equal(watermark, TAPLINE_FINISHED);
	struct tapline_totals totals = { .size = sizeof(totals) };

	reader_count(reader, &totals);
	assert_int_equal(totals.lost, 3);
}

static void test_a_record_runs_on_past_the_end_of_its_ring(void **state)
{
	(void)state;
	rings[0].writing = true;
	for (uint64_t time = 1; time < 3 * (RING_SIZE / sizeof(struct kmod_record)); time++) {
		hit(0, time);
		assert_int_equal(strlen(drain()), snprintf(NULL, 0, "%d ", (int)time));
		assert_int_equal(watermark, time);
	}
}

static void test_a_malformed_record_is_an_error(void **state)
{
	(void)state;
	hit(1, 10)->site = 1;
	assert_string_equal(drain(), "the ring of CPU 1 holds a malformed record");
}

#define READER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		READER_TEST(test_cpus_are_merged_and_a_loss_comes_before_later_samples),
		READER_TEST(test_a_hit_under_way_holds_the_others_back),
		READER_TEST(test_losses_at_the_very_end_are_announced),
		READER_TEST(test_a_record_runs_on_past_the_end_of_its_ring),
		READER_TEST(test_a_malformed_record_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
