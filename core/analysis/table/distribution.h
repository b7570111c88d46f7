/* SPDX-License-Identifier: MIT */
/* How one value is distributed, in bounded memory. */
#ifndef ANALYSIS_TABLE_DISTRIBUTION_H
#define ANALYSIS_TABLE_DISTRIBUTION_H

#include "analysis/analysis.h"
#include "base/map.h"

/* Floats need buckets below 1. Beyond this power of two, the outermost bucket takes them. */
enum { MAX_POWER = 64, ZERO_BUCKET = 2 * MAX_POWER + 1, BUCKET_COUNT = 2 * ZERO_BUCKET + 1 };

/* A zeroed one is empty and ready. */
struct distribution {
	uint64_t count, number_count;
	struct measure numbers;
	uint64_t buckets[BUCKET_COUNT]; /* these and the tallies hold weights */
	struct map exact;               /* tallies of numbers, while they are few */
	bool has_many;
	struct map texts;
	uint64_t other_texts;
};

/* One line of a histogram. */
struct bar {
	const char *label;
	uint64_t weight;
	enum { BAR_TEXT, BAR_NUMBER, BAR_RANGE } kind;
	long double low, high; /* a number is in `low` */
};

typedef LIST_OF(struct bar) bar_list;

/* False unless it is a finite number, of any kind and with any label. */
bool value_as_number(const struct tapline_value *value, long double *number);
uint64_t value_hash(const struct tapline_value *value);
/* A name that ends in _ns is a time, and is shown with a unit. */
bool is_time_name(const char *name);
const char *number_text(struct arena *arena, const char *name, long double number);
/* Adds the numbers that `more` tells of. */
void measure_add(struct measure *measure, bool is_empty, const struct measure *more);
/* Of the value with this name, which an event holds: once, unless it repeats. */
struct measure measure_of(const char *name, long double number, const struct repeats *repeats);

void distribution_add(struct distribution *distribution, struct arena *arena, const char *name,
                      const struct tapline_value *value, uint64_t weight,
                      const struct repeats *repeats);
void distribution_release(struct distribution *distribution);

bar_list distribution_bars(const struct distribution *distribution, struct arena *arena,
                           const char *name);
/* Such as "3 values, min 1, mean 2, max 4". */
const char *distribution_describe(const struct distribution *distribution, struct arena *arena,
                                  const char *name);
/* Lines of text, safe on a terminal. */
const char *bars_draw(const bar_list *bars, struct arena *arena);

#endif
