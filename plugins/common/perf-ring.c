/* SPDX-License-Identifier: MIT */
#include "common/perf-ring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LARGEST_RECORD 65536
#define OLDEST_KERNEL "5.10"

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

bool perf_kernel_is_before(const char *release)
{
	struct utsname system;

	return uname(&system) == 0 && strverscmp(system.release, release) < 0;
}

int perf_check_kernel(struct tapline_error *error)
{
	struct utsname system;

	if (!perf_kernel_is_before(OLDEST_KERNEL) || uname(&system) != 0)
		return 0;
	tapline_error_set(error, ENOTSUP, "tracing needs Linux " OLDEST_KERNEL " or later, not %s",
	                  system.release);
	return tapline_fail_hint(error, "boot a newer kernel; reading recordings works on any");
}

void perf_ask_for_build_ids(struct perf_event_attr *attr, bool wanted)
{
	char *at = (char *)attr + offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t);
	struct {
		uint64_t earlier : 34, build_id : 1, later : 29;
	} flags;

	memcpy(&flags, at, sizeof(flags));
	flags.build_id = wanted;
	memcpy(at, &flags, sizeof(flags));
}

int perf_open(struct perf_event_attr *attr, int pid, int cpu)
{
	attr->size = sizeof(*attr);
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_ring_map(struct perf_ring *ring, int descriptor, size_t size, struct tapline_error *error)
{
	unsigned char *joined = malloc(LARGEST_RECORD);
	void *memory = MAP_FAILED;

	if (joined)
		memory = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE,
		              descriptor >= 0 ? MAP_SHARED
		                              : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		              descriptor, 0);
	if (memory == MAP_FAILED) {
		int code = errno;

		free(joined);
		return tapline_fail(error, code, "cannot map a ring of %zu KiB: %s", size / 1024,
		                    strerror(code));
	}
	*ring = (struct perf_ring){ .page = memory,
		                    .data = (unsigned char *)memory + page_size(),
		                    .size = size,
		                    .joined = joined };
	return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->page)
		munmap(ring->page, page_size() + ring->size);
	free(ring->joined);
	*ring = (struct perf_ring){ 0 };
}

void perf_ring_release(struct perf_ring *ring)
{
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}

void perf_ring_sync(struct perf_ring *ring)
{
	if (!ring->page)
		return;
	perf_ring_release(ring);
	/* A 32-bit kernel stores the head as two words, and keeps only the low one. */
	uint32_t head = (uint32_t)__atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);

	ring->head = ring->tail + (uint32_t)(head - (uint32_t)ring->tail);
}

static const struct perf_event_header *join(struct perf_ring *ring, size_t start, size_t length)
{
	size_t first = MIN(length, ring->size - start);

	memcpy(ring->joined, ring->data + start, first);
	memcpy(ring->joined + first, ring->data, length - first);
	return (const void *)ring->joined;
}

const struct perf_event_header *perf_ring_peek(struct perf_ring *ring)
{
	if (ring->tail == ring->head)
		return NULL;

	size_t start = (size_t)ring->tail & (ring->size - 1);
	/* One odd copy of a stack shifts all later records; see tracefs/stack-copy.c. */
	bool is_aligned = start % 8 == 0;
	const struct perf_event_header *record = is_aligned ? (const void *)(ring->data + start)
	                                                    : join(ring, start, sizeof(*record));

	if (record->size < sizeof(*record) || record->size > ring->head - ring->tail) {
		ring->tail = ring->head;
		return NULL;
	}
	return is_aligned && record->size <= ring->size - start ? record
	                                                        : join(ring, start, record->size);
}
