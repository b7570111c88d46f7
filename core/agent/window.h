/* SPDX-License-Identifier: MIT */
/*
 * How much may be on its way to the host: about what it takes in half a second. That keeps a fast
 * link full, and on a slow one no reply waits long behind what was sent before it.
 */
#ifndef AGENT_WINDOW_H
#define AGENT_WINDOW_H

#include <sys/param.h>

#include "base/clock.h"

enum { SMALLEST_WINDOW = 32 << 10, WINDOW_PERIOD = 500 * MILLISECOND };

/* Set `largest` and zero the rest. Add to `in_flight` what is sent. */
struct send_window {
	uint64_t largest;
	uint64_t in_flight;
	uint64_t period_start, taken, taken_before;
};

static inline size_t window_room(const struct send_window *window)
{
	uint64_t recent = MAX(window->taken, window->taken_before);
	uint64_t size = MIN(MAX(recent, (uint64_t)SMALLEST_WINDOW), window->largest);

	return (size_t)(size - MIN(size, window->in_flight));
}

static inline void window_note_taken(struct send_window *window, uint64_t count)
{
	uint64_t now = clock_now();

	if (now - window->period_start >= WINDOW_PERIOD) {
		window->taken_before =
			window->taken / ((now - window->period_start) / WINDOW_PERIOD);
		window->taken = 0;
		window->period_start = now;
	}
	window->taken += count;
	window->in_flight -= MIN(count, window->in_flight);
}

#endif
