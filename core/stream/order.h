/* SPDX-License-Identifier: MIT */
/* Holds copies of records until nothing older can come, and passes them on in order of time. */
#ifndef STREAM_ORDER_H
#define STREAM_ORDER_H

#include <tapline/record.h>

struct order;

/* Any record, with zero in what a backend built on an older SDK does not know. */
union any_record {
	struct tapline_record record;
	struct tapline_sample sample;
	struct tapline_lost lost;
	struct tapline_mapping mapping;
	struct tapline_comm comm;
	struct tapline_fork fork;
};

/* The record itself, or its completed copy in `spare`. NULL for a kind that no backend sends. */
const struct tapline_record *record_complete(const struct tapline_record *record,
                                             union any_record *spare);

typedef void (*record_handler)(void *context, const struct tapline_record *record);

/* Beyond `most_bytes`, the oldest records are passed on without waiting for the watermark. */
struct order *order_create(size_t most_bytes, record_handler handler, void *context);
void order_destroy(struct order *order);

/* Takes a complete record and, for a hit, its number of captures. Equal times keep their order. */
void order_add(struct order *order, const struct tapline_record *record, uint32_t capture_count);
/* Passes on those that are no later than the watermark. */
void order_release(struct order *order, uint64_t watermark);
/* Samples that came after a later one had been passed on. */
uint64_t order_late(const struct order *order);

#endif
