/* SPDX-License-Identifier: MIT */
/* Holds copies of records until nothing older can come, and passes them on in order of time. */
#ifndef STREAM_ORDER_H
#define STREAM_ORDER_H

#include "base/records.h"

struct order;

typedef void (*record_handler)(void *context, const struct tapline_record *record);

/* Beyond `max_bytes`, the oldest records are passed on without waiting for the watermark. */
struct order *order_create(size_t max_bytes, record_handler handler, void *context);
void order_destroy(struct order *order);

/* Takes a complete record and, for a hit, its number of captures. Equal times keep their order. */
void order_add(struct order *order, const struct tapline_record *record, uint32_t capture_count);
/* Passes on those that are no later than the watermark. */
void order_release(struct order *order, uint64_t watermark);
/* Samples that came after a later one had been passed on. */
uint64_t order_late(const struct order *order);

#endif
