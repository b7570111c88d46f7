/* SPDX-License-Identifier: MIT */
/*
 * A copy of the stack makes a sample so large that a tight loop fills its ring in a millisecond,
 * long before the host has unwound the first. So a real-time thread moves each ring's records into
 * a spool: a larger ring of our own, which takes memory only for what is waiting in it.
 *
 * There a sample is folded. It keeps only the inner part of its stack, up to where the rest is the
 * same as in the sample before. In a loop that is a few words.
 */
#ifndef TRACEFS_SPOOL_H
#define TRACEFS_SPOOL_H

#include <pthread.h>
#include <stdatomic.h>

#include "common/perf-record.h"
#include "common/perf-ring.h"
#include "common/tracefs/stack-copy.h"

struct streams;

/* The latest stack, at the end of the array: the outer frames of all stacks then line up. */
struct stack_image {
	uint32_t length;
	unsigned char bytes[LARGEST_STACK_COPY] __attribute__((aligned(8)));
};

struct spool {
	struct perf_ring ring;
	struct perf_ring *source;
	uint64_t head;
	uint64_t freed; /* the pages before this have been given back */
	size_t largest; /* the most room that the kernel needs for one record */
	atomic_bool
		was_full; /* the source was, so it may have lost records. The reader clears it */
	struct stack_image written, read;
};

/* Zeroed, it is not running. */
struct spooler {
	struct perf_decoded *decoded;
	pthread_t thread;
	pthread_mutex_t lock; /* over the filling of any spool */
	int poller, bell;
};

static inline bool spooler_is_running(const struct spooler *spooler)
{
	return spooler->decoded != NULL;
}

/* Does nothing if the request saves memory. */
int spooler_start(struct streams *streams, struct tapline_error *error);
void spooler_stop(struct spooler *spooler);

/* `size` is a power of two. NULL if there is no memory. */
struct spool *spool_new(struct perf_ring *source, size_t largest, size_t size);
void spool_free(struct spool *spool);
/* Gives back what has been read, and moves in all that the source has. */
void spool_fill(struct streams *streams, struct spool *spool);
/* Call it for each sample that is taken from the spool, in order, once it has been decoded. */
void spool_unfold(struct spool *spool, const struct perf_event_header *record,
                  struct tapline_sample *sample);

#endif
