/* SPDX-License-Identifier: MIT */
#include "backend-kmod/reader.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#include "backend-kmod/device.h"
#include "backend-kmod/sample.h"
#include "backend-kmod/side.h"
#include "lib/time-heap.h"

#define BATCH 4096
#define NEVER UINT64_MAX
/* Covers the time for which one CPU's `writing` may not be seen by another, without a barrier. */
#define SLACK_NS 1000000

/* What a CPU has next; at equal times, in this order. With SOURCE_NONE all must wait for it. */
enum cpu_ring { SOURCE_LOSS, SOURCE_SIDE, SOURCE_SAMPLE, SOURCE_NONE };

struct loss {
	uint64_t total, since, until;
};

struct cpu {
	int32_t number;
	struct kmod_ring_state *shared;
	const unsigned char *data;
	uint32_t size, head, tail;
	uint64_t floor; /* nothing that is not yet in the ring will be older */
	struct loss loss, announced;
	struct side_ring side;
	enum cpu_ring next;
};

struct reader {
	const struct tapline_host *host;
	const struct tapline_request *request;
	int device;
	struct kmod_control *control;
	size_t control_size;
	bool finished;
	uint64_t time;         /* nothing older may be delivered */
	uint64_t clock_offset; /* from the kernel's times, which are used here, to the host's */

	struct kmod_notice notice;
	bool has_notice;
	uint32_t refusals_told; /* a bit for each kind, since a module last came */
	uint64_t task_gaps;
	struct time_heap heap; /* of the CPUs */

	struct decoded_sample decoded;
	struct perf_decoded side;
	uint32_t cpu_count;
	struct cpu cpus[];
};

static uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static void *map(const struct reader *reader, size_t size, int protection, uint64_t offset,
                 struct tapline_error *error)
{
	void *memory = mmap(NULL, size, protection, MAP_SHARED, reader->device, (off_t)offset);

	if (memory == MAP_FAILED) {
		tapline_error_set(error, errno, "cannot map the module's rings: %s",
		                  strerror(errno));
		return NULL;
	}
	madvise(memory, size, MADV_DONTFORK);
	return memory;
}

static int map_rings(struct reader *reader, struct tapline_error *error)
{
	reader->control = map(reader, reader->control_size, PROT_READ | PROT_WRITE, 0, error);
	if (!reader->control)
		return -1;
	reader->clock_offset = (uint64_t)reader->control->clock_offset;
	for (uint32_t i = 0; i < reader->cpu_count; i++) {
		struct cpu *cpu = &reader->cpus[i];

		cpu->number = (int32_t)i;
		cpu->shared = &reader->control->rings[i];
		cpu->size = cpu->shared->size;
		if (cpu->size == 0)
			continue;
		cpu->data = map(reader, cpu->size + KMOD_MAX_RECORD, PROT_READ, KMOD_RING_OFFSET(i),
		                error);
		if (!cpu->data)
			return -1;
	}
	return 0;
}

/* Samples carry their task's name, so only stacks need the side records badly. */
static void open_side_rings(struct reader *reader)
{
	const struct tapline_request *request = reader->request;
	struct tapline_error error;
	char message[sizeof(error.message) + 128];

	for (uint32_t i = 0; i < reader->cpu_count; i++) {
		if (reader->cpus[i].size == 0 ||
		    side_open(&reader->cpus[i].side, request, (int)i, &error) == 0)
			continue;
		snprintf(message, sizeof(message),
		         "programs' mappings cannot be followed, so frames may lack names: %s",
		         error.message);
		if (request->wants_mappings || request->stack_mode != TAPLINE_STACK_NONE)
			reader->host->warn(reader->host, message);
		return;
	}
}

struct reader *reader_create(const struct tapline_host *host, const struct tapline_request *request,
                             int device, uint32_t cpu_count, struct tapline_error *error)
{
	struct reader *reader = calloc(1, sizeof(*reader) + cpu_count * sizeof(struct cpu));

	if (!reader || !time_heap_reserve(&reader->heap, cpu_count)) {
		reader_destroy(reader);
		tapline_error_set(error, ENOMEM, "out of memory");
		return NULL;
	}
	reader->host = host;
	reader->request = request;
	reader->device = device;
	reader->cpu_count = cpu_count;
	reader->control_size =
		sizeof(struct kmod_control) + cpu_count * sizeof(struct kmod_ring_state);
	if (map_rings(reader, error)) {
		reader_destroy(reader);
		return NULL;
	}
	open_side_rings(reader);
	return reader;
}

void reader_destroy(struct reader *reader)
{
	if (!reader)
		return;
	for (uint32_t i = 0; i < reader->cpu_count; i++) {
		struct cpu *cpu = &reader->cpus[i];

		if (cpu->data)
			munmap((void *)cpu->data, cpu->size + KMOD_MAX_RECORD);
		side_close(&cpu->side);
	}
	if (reader->control)
		munmap(reader->control, reader->control_size);
	free(reader->heap.entries);
	free(reader);
}

static struct loss read_loss(const volatile struct kmod_ring_state *shared)
{
	for (;;) {
		uint32_t sequence = __atomic_load_n(&shared->loss_sequence, __ATOMIC_ACQUIRE);
		struct loss loss = { shared->lost, shared->lost_since, shared->lost_until };

		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (sequence % 2 == 0 && sequence == shared->loss_sequence)
			return loss;
		sched_yield();
	}
}

static void take_notice(struct reader *reader)
{
	if (!reader->has_notice && __atomic_load_n(&reader->control->notices, __ATOMIC_ACQUIRE))
		reader->has_notice = ioctl(reader->device, KMOD_TAKE_NOTICE, &reader->notice) == 0;
}

/* The order matters: a CPU that is not writing after `now` has published all that is older. */
static void look(struct reader *reader, uint64_t now)
{
	for (uint32_t i = 0; i < reader->cpu_count; i++) {
		struct cpu *cpu = &reader->cpus[i];

		if (!__atomic_load_n(&cpu->shared->writing, __ATOMIC_ACQUIRE))
			cpu->floor = now;
		cpu->loss = read_loss(cpu->shared);
		cpu->head = __atomic_load_n(&cpu->shared->head, __ATOMIC_ACQUIRE);
		cpu->floor = later(cpu->floor, cpu->loss.until);
		side_sync(&cpu->side);
	}
	take_notice(reader);
}

void reader_finish(struct reader *reader)
{
	reader->finished = true;
	look(reader, NEVER);
}

static const struct kmod_record *oldest_record(const struct cpu *cpu)
{
	return (const void *)(cpu->data + (cpu->tail & (cpu->size - 1)));
}

static struct time_entry next_of(struct cpu *cpu)
{
	bool has_sample = cpu->tail != cpu->head;
	/* If losses went on while the last were being announced, `since` is still theirs. */
	const uint64_t times[] = {
		[SOURCE_LOSS] = cpu->loss.total != cpu->announced.total
		                        ? later(cpu->loss.since, cpu->announced.until)
		                        : NEVER,
		[SOURCE_SIDE] = side_next_time(&cpu->side),
	};
	uint64_t time = has_sample ? oldest_record(cpu)->time : cpu->floor;

	cpu->next = has_sample ? SOURCE_SAMPLE : SOURCE_NONE;
	for (int source = SOURCE_SIDE; source >= SOURCE_LOSS; source--) {
		if (times[source] <= time && times[source] != NEVER) {
			time = times[source];
			cpu->next = (enum cpu_ring)source;
		}
	}
	return (struct time_entry){ time, cpu->next, cpu };
}

/* The kernel's lock-free clock can step back by nanoseconds while it is being adjusted. */
static bool deliver(struct reader *reader, const struct tapline_sink *sink,
                    struct tapline_record *record)
{
	reader->time = later(reader->time, record->time);
	record->time = reader->time + reader->clock_offset;
	return sink->deliver(sink, record);
}

static bool deliver_loss(struct reader *reader, const struct tapline_sink *sink, struct cpu *cpu,
                         uint64_t time)
{
	struct tapline_lost lost = {
		.record = { sizeof(lost), TAPLINE_RECORD_LOST, time, TAPLINE_NONE, TAPLINE_NONE,
		            cpu->number, TAPLINE_CONTEXT_KERNEL },
		.count = cpu->loss.total - cpu->announced.total,
		.until = later(cpu->loss.until, reader->time) + reader->clock_offset,
	};

	cpu->announced = cpu->loss;
	__atomic_store_n(&cpu->shared->lost_seen, (uint32_t)cpu->loss.total, __ATOMIC_RELEASE);
	return deliver(reader, sink, &lost.record);
}

static uint64_t settled_time(const struct reader *reader)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec - reader->clock_offset -
	       SLACK_NS;
}

static bool deliver_side(struct reader *reader, const struct tapline_sink *sink, struct cpu *cpu)
{
	if (!side_take(&cpu->side, &reader->side))
		return true;
	if (reader->side.record.kind == TAPLINE_RECORD_LOST) {
		reader->side.lost.until = settled_time(reader) + SLACK_NS + reader->clock_offset;
		if (reader->task_gaps++ == 0)
			reader->host->warn(
				reader->host,
				"some changes to tasks and their mappings were lost: for a "
				"moment, frames have no names");
	}
	return deliver(reader, sink, &reader->side.record);
}

static void tell_refusal(struct reader *reader, const struct kmod_notice *notice)
{
	uint32_t kind = UINT32_C(1) << (notice->outcome.refusal % 32);
	char message[256];

	if (reader->refusals_told & kind)
		return;
	reader->refusals_told |= kind;
	snprintf(message, sizeof(message),
	         "module %s was loaded, but sites in it are not armed: %s", notice->module,
	         device_refusal_text(&notice->outcome));
	reader->host->warn(reader->host, message);
}

static bool deliver_notice(struct reader *reader, const struct tapline_sink *sink)
{
	const struct kmod_notice notice = reader->notice;
	char path[sizeof(notice.module) + 2];
	struct tapline_mapping mapping = {
		.record = { sizeof(mapping), TAPLINE_RECORD_MAPPING, notice.time, TAPLINE_NONE,
		            TAPLINE_NONE, TAPLINE_NONE, TAPLINE_CONTEXT_KERNEL },
		.start = notice.start,
		.length = notice.size,
		.path = path,
		.build_id = notice.build_id,
		.build_id_length = notice.build_id_size,
	};

	reader->has_notice = false;
	take_notice(reader);
	if (notice.outcome.refusal) {
		tell_refusal(reader, &notice);
		return true;
	}
	reader->refusals_told = 0;
	snprintf(path, sizeof(path), "[%s]", notice.module);
	return deliver(reader, sink, &mapping.record);
}

/* Returns whether the host wants more, or -1. */
static int deliver_sample(struct reader *reader, const struct tapline_sink *sink, struct cpu *cpu,
                          struct tapline_error *error)
{
	const struct kmod_record *record = oldest_record(cpu);

	if (record->size > KMOD_MAX_RECORD || record->size > cpu->head - cpu->tail ||
	    !sample_decode(reader->request, record, cpu->number, &reader->decoded))
		return tapline_fail(error, EBADMSG, "the ring of CPU %d holds a malformed record",
		                    cpu->number);

	bool wants_more = deliver(reader, sink, &reader->decoded.sample.record);

	cpu->floor = later(cpu->floor, record->time);
	cpu->tail += record->size;
	__atomic_store_n(&cpu->shared->tail, cpu->tail, __ATOMIC_RELEASE);
	return wants_more;
}

int reader_drain(struct reader *reader, const struct tapline_sink *sink, uint64_t *watermark,
                 struct tapline_error *error)
{
	uint64_t now = reader->finished ? NEVER : settled_time(reader);
	int going_on = true;

	if (!reader->finished)
		look(reader, now);
	reader->heap.count = 0;
	for (uint32_t i = 0; i < reader->cpu_count; i++)
		time_heap_add(&reader->heap, next_of(&reader->cpus[i]));
	for (unsigned count = 0; going_on > 0 && count < BATCH; count++) {
		struct cpu *cpu = time_heap_first(&reader->heap, now);
		uint64_t time = cpu ? reader->heap.entries->time : now;

		if (reader->has_notice && reader->notice.time <= time) {
			going_on = deliver_notice(reader, sink);
			continue;
		}
		if (!cpu || cpu->next == SOURCE_NONE) {
			reader->time = later(reader->time, time);
			break;
		}
		if (cpu->next == SOURCE_LOSS)
			going_on = deliver_loss(reader, sink, cpu, time);
		else if (cpu->next == SOURCE_SIDE)
			going_on = deliver_side(reader, sink, cpu);
		else
			going_on = deliver_sample(reader, sink, cpu, error);
		time_heap_replace(&reader->heap, next_of(cpu));
	}
	*watermark = reader->time == NEVER ? TAPLINE_FINISHED : reader->time + reader->clock_offset;
	return going_on < 0 ? -1 : 0;
}

void reader_count(const struct reader *reader, struct tapline_totals *totals)
{
	totals->lost = 0;
	for (uint32_t i = 0; i < reader->cpu_count; i++)
		totals->lost += read_loss(reader->cpus[i].shared).total;
	totals->task_gaps = reader->task_gaps;
}
