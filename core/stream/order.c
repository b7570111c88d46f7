/* SPDX-License-Identifier: MIT */
#include "stream/order.h"

#include "base/memory.h"
#include "lib/sorter.h"

struct order {
	record_handler handler;
	void *context;
	struct sorter sorter;
	size_t max_bytes;
	uint64_t last_time, late;
};

struct order *order_create(size_t max_bytes, record_handler handler, void *context)
{
	struct order *order = heap_alloc(1, sizeof(*order));

	*order = (struct order){ .handler = handler, .context = context, .max_bytes = max_bytes };
	return order;
}

void order_destroy(struct order *order)
{
	if (order)
		sorter_release(&order->sorter);
	free(order);
}

static bool pass_on_oldest(struct order *order, uint64_t limit)
{
	const struct sorted *oldest = sorter_take(&order->sorter, limit);

	if (!oldest)
		return false;

	const struct tapline_record *record = (const void *)oldest->bytes;

	if (record->kind == TAPLINE_RECORD_SAMPLE) {
		order->late += record->time < order->last_time;
		order->last_time = MAX(order->last_time, record->time);
	}
	order->handler(order->context, record);
	return true;
}

void order_add(struct order *order, const struct tapline_record *record, uint32_t capture_count)
{
	size_t size = 0;

	record_copy(record, capture_count, NULL, &size);
	record_copy(record, capture_count,
	            memory_required(sorter_add(&order->sorter, record->time, 0, (uint32_t)size)),
	            &size);
	while (order->sorter.held > order->max_bytes && pass_on_oldest(order, UINT64_MAX))
		continue;
}

void order_release(struct order *order, uint64_t watermark)
{
	while (pass_on_oldest(order, watermark))
		continue;
}

uint64_t order_late(const struct order *order)
{
	return order->late;
}
