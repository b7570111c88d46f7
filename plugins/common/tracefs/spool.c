/* SPDX-License-Identifier: MIT */
#include "common/tracefs/spool.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/tracefs/streams.h"

/* Pages are given back in runs of this size. */
#define CHUNK ((size_t)256 * 1024)
/* Stacks are compared in steps of this size, and a folded one keeps at least one. */
#define STEP 128U

/* How a folded sample ends. The first word is the kernel's, and a decoder ignores the second. */
struct fold {
	uint64_t kept, shared;
};

struct spool *spool_new(struct perf_ring *source, size_t largest, size_t size)
{
	struct spool *spool = calloc(1, sizeof(*spool));
	struct tapline_error ignored;

	if (!spool || perf_ring_map(&spool->ring, -1, MAX(size, 2 * CHUNK), &ignored) != 0) {
		free(spool);
		return NULL;
	}
	spool->source = source;
	spool->largest = largest;
	return spool;
}

void spool_free(struct spool *spool)
{
	if (spool)
		perf_ring_unmap(&spool->ring);
	free(spool);
}

static unsigned char *byte_at(const struct spool *spool, uint64_t position)
{
	return (unsigned char *)spool->ring.data + (position & (spool->ring.size - 1));
}

static void append(struct spool *spool, const void *bytes, size_t length)
{
	size_t first = MIN(length, spool->ring.size - (spool->head & (spool->ring.size - 1)));

	memcpy(byte_at(spool, spool->head), bytes, first);
	memcpy(byte_at(spool, 0), (const unsigned char *)bytes + first, length - first);
	spool->head += length;
}

/* Replaces the inner `length` bytes of the image, and keeps `shared` outer ones. */
static const unsigned char *overlay(struct stack_image *image, const unsigned char *inner,
                                    uint32_t length, uint32_t shared)
{
	image->length = length + shared;
	return memcpy(image->bytes + sizeof(image->bytes) - image->length, inner, length);
}

static void append_folded(struct spool *spool, const struct perf_event_header *record,
                          const unsigned char *stack, uint32_t length)
{
	const unsigned char *before = spool->written.bytes + sizeof(spool->written.bytes);
	const unsigned char *body = (const unsigned char *)(record + 1);
	size_t body_length = (size_t)(stack - body) - sizeof(uint64_t);
	uint32_t shared = 0;

	while (shared + STEP < length && shared + STEP <= spool->written.length &&
	       memcmp(stack + length - shared - STEP, before - shared - STEP, STEP) == 0)
		shared += STEP;

	struct fold fold = { length - shared, shared };
	struct perf_event_header header = *record;

	header.size = (uint16_t)(sizeof(header) + body_length + sizeof(uint64_t) + fold.kept +
	                         sizeof(fold));
	append(spool, &header, sizeof(header));
	append(spool, body, body_length);
	append(spool, &fold.kept, sizeof(fold.kept));
	append(spool, stack, fold.kept);
	append(spool, &fold, sizeof(fold));
	overlay(&spool->written, stack, length - shared, shared);
}

void spool_unfold(struct spool *spool, const struct perf_event_header *record,
                  struct tapline_sample *sample)
{
	if (!sample->user_stack)
		return;

	const struct fold *fold = (const struct fold *)((const char *)record + record->size) - 1;

	sample->user_stack = overlay(&spool->read, sample->user_stack, (uint32_t)fold->kept,
	                             (uint32_t)fold->shared);
	sample->user_stack_length = spool->read.length;
}

static void move_record(struct streams *streams, struct spool *spool,
                        const struct perf_event_header *record, struct stream *stream)
{
	struct perf_decoded *decoded = streams->spooler.decoded;
	const struct tapline_sample *sample = &decoded->sample;

	if (record->type == PERF_RECORD_SAMPLE &&
	    streams_decode_sample(streams, record, stream, decoded) && sample->user_stack) {
		/* A record's size has 16 bits, and a fold adds a word. */
		uint32_t room = UINT16_MAX - sizeof(struct fold) -
		                (uint32_t)(sample->user_stack - (const unsigned char *)record);

		append_folded(spool, record, sample->user_stack,
		              MIN(sample->user_stack_length, room) & ~7U);
	} else {
		append(spool, record, record->size);
	}
}

static void give_back_pages(struct spool *spool)
{
	uint64_t tail = __atomic_load_n(&spool->ring.page->data_tail, __ATOMIC_ACQUIRE);

	for (; spool->freed + CHUNK <= tail; spool->freed += CHUNK)
		madvise(byte_at(spool, spool->freed), CHUNK, MADV_DONTNEED);
}

void spool_fill(struct streams *streams, struct spool *spool)
{
	struct perf_ring *source = spool->source;
	struct stream stream = { 0 };

	pthread_mutex_lock(&streams->spooler.lock);
	give_back_pages(spool);
	perf_ring_sync(source);

	uint64_t released = source->tail;

	for (const struct perf_event_header *record;
	     (record = perf_ring_peek(source)) &&
	     spool->head + record->size + sizeof(struct fold) <= spool->freed + spool->ring.size;) {
		move_record(streams, spool, record, &stream);
		perf_ring_consume(source, record);
	}
	__atomic_store_n(&spool->ring.page->data_head, spool->head, __ATOMIC_RELEASE);
	perf_ring_sync(source);
	if (perf_ring_may_have_lost(source, released, spool->largest))
		spool->was_full = true;
	pthread_mutex_unlock(&streams->spooler.lock);
}

static void *run_spooler(void *context)
{
	struct streams *streams = context;
	struct sched_param priority = { .sched_priority = sched_get_priority_min(SCHED_FIFO) };

	/* Where that is denied, the thread is only slower. */
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority);
	for (struct epoll_event ready;;) {
		if (epoll_wait(streams->spooler.poller, &ready, 1, -1) != 1)
			continue;
		if (!ready.data.ptr)
			return NULL;
		spool_fill(streams, ready.data.ptr);
	}
}

static void release(struct spooler *spooler)
{
	if (spooler->poller >= 0)
		close(spooler->poller);
	if (spooler->bell >= 0)
		close(spooler->bell);
	pthread_mutex_destroy(&spooler->lock);
	free(spooler->decoded);
	spooler->decoded = NULL;
}

int spooler_start(struct streams *streams, struct tapline_error *error)
{
	struct spooler *spooler = &streams->spooler;
	struct epoll_event end = { .events = EPOLLIN };
	pthread_mutexattr_t kind;

	if (TAPLINE_HAS(streams->request, saves_memory) && streams->request->saves_memory)
		return 0;
	/* The host's thread fills spools too, and on a busy machine must not be stopped there. */
	pthread_mutexattr_init(&kind);
	pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&spooler->lock, &kind);
	spooler->decoded = malloc(sizeof(*spooler->decoded));
	spooler->poller = epoll_create1(EPOLL_CLOEXEC);
	spooler->bell = eventfd(0, EFD_CLOEXEC);

	int code =
		!spooler->decoded || spooler->poller < 0 || spooler->bell < 0 ||
				epoll_ctl(spooler->poller, EPOLL_CTL_ADD, spooler->bell, &end) != 0
			? errno
			: thread_start(&spooler->thread, run_spooler, streams);

	if (code == 0)
		return 0;
	release(spooler);
	return tapline_fail(error, code, "cannot start a thread to empty the rings: %s",
	                    strerror(code));
}

void spooler_stop(struct spooler *spooler)
{
	if (!spooler_is_running(spooler))
		return;
	eventfd_write(spooler->bell, 1);
	pthread_join(spooler->thread, NULL);
	release(spooler);
}
