/* SPDX-License-Identifier: MIT */
/*
 * Each number goes into a bucket between two powers of two, and also into a tally of distinct
 * values while those are few. Strings, pointers, names of constants and statuses are only tallied.
 */
#include "analysis/table/distribution.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "host/format.h"

enum { MAX_BARS = 32, MAX_TEXTS = 10000, MAX_LABEL = 256, BAR_WIDTH = 40, LABEL_WIDTH = 48 };

bool is_time_name(const char *name)
{
	return text_ends_with(name, "_ns");
}

bool value_as_number(const struct tapline_value *value, long double *number)
{
	double real = 0;

	if (parse_long_number(value, number))
		return isfinite(*number);
	if (value->status != TAPLINE_OK || value->kind > TAPLINE_VALUE_FLOAT)
		return false;
	memcpy(&real, &value->number, sizeof(real));
	if (value->kind == TAPLINE_VALUE_FLOAT)
		*number = real;
	else if (value->kind == TAPLINE_VALUE_SIGNED)
		*number = (long double)(int64_t)value->number;
	else
		*number = (long double)value->number;
	return isfinite(*number);
}

uint64_t value_hash(const struct tapline_value *value)
{
	uint64_t parts[3] = { value->status };

	if (tapline_value_reason(value))
		return hash_bytes(value->label, strlen(value->label));
	if (value->status > TAPLINE_TRUNCATED)
		return value->status;
	if (value->kind == TAPLINE_VALUE_STRING) {
		parts[1] = hash_bytes(value->bytes, value->length);
	} else if (value->kind == TAPLINE_VALUE_ARRAY || value->kind == TAPLINE_VALUE_STRUCT) {
		for (uint32_t i = 0; i < value->length; i++) {
			parts[2] = value_hash(value->children[i]);
			parts[1] = hash_bytes(parts, sizeof(parts));
		}
	} else {
		parts[1] = value->label ? hash_bytes(value->label, strlen(value->label)) : 0;
		parts[2] = value->label ? 0 : value->number;
	}
	return hash_bytes(parts, sizeof(parts));
}

void measure_add(struct measure *measure, bool is_empty, const struct measure *more)
{
	measure->sum += more->sum;
	measure->least = is_empty ? more->least : MIN(measure->least, more->least);
	measure->most = is_empty ? more->most : MAX(measure->most, more->most);
}

struct measure measure_of(const char *name, long double number, const struct repeats *repeats)
{
	for (uint32_t i = 0; repeats && i < repeats->measure_count; i++)
		if (text_equal(repeats->measures[i].name, name))
			return repeats->measures[i];
	return (struct measure){ name, repeats ? number * repeats->count : number, number, number };
}

static size_t bucket_of(long double number)
{
	int exponent = 0;

	if (number == 0)
		return ZERO_BUCKET;
	frexpl(number, &exponent);
	int distance = MAX(MIN(exponent - 1, MAX_POWER), -MAX_POWER) + MAX_POWER + 1;

	return number < 0 ? ZERO_BUCKET - (size_t)distance : ZERO_BUCKET + (size_t)distance;
}

/* The value's bar; NULL if it has none, and there are `limit` already. */
static struct bar *tally(struct map *bars, size_t limit, struct arena *arena,
                         const struct tapline_value *value, uint64_t key, uint64_t subkey)
{
	struct bar *bar = map_get(bars, key, subkey);
	char text[MAX_LABEL];

	if (bar || bars->count >= limit)
		return bar;
	size_t length = format_value(value, TAPLINE_STYLE_READABLE, text, sizeof(text));

	bar = ARENA_NEW(arena, struct bar);
	bar->label = arena_format(arena, "%s%s", text, length < sizeof(text) ? "" : "...");
	map_put(bars, key, subkey, bar);
	return bar;
}

void distribution_add(struct distribution *distribution, struct arena *arena, const char *name,
                      const struct tapline_value *value, uint64_t weight,
                      const struct repeats *repeats)
{
	uint64_t count = repeats ? repeats->count : 1;
	long double number = 0;
	struct bar *bar;

	distribution->count += count;
	if (!value_as_number(value, &number) || value->kind == TAPLINE_VALUE_HEX ||
	    (value->label && value->kind != TAPLINE_VALUE_STRING && !is_time_name(name))) {
		bar = tally(&distribution->texts, MAX_TEXTS, arena, value, value_hash(value), 0);
		*(bar ? &bar->weight : &distribution->other_texts) += weight;
		return;
	}
	struct measure more = measure_of(name, number, repeats);

	measure_add(&distribution->numbers, distribution->number_count == 0, &more);
	distribution->number_count += count;
	distribution->buckets[bucket_of(number)] += weight;
	bar = tally(&distribution->exact, MAX_BARS, arena, value,
	            value->kind == TAPLINE_VALUE_STRING ? value_hash(value) : value->number,
	            value->kind);
	distribution->has_many |= !bar || more.least != more.most;
	if (bar)
		*bar = (struct bar){ bar->label, bar->weight + weight, BAR_NUMBER, .low = number };
}

void distribution_release(struct distribution *distribution)
{
	map_release(&distribution->exact);
	map_release(&distribution->texts);
}

const char *number_text(struct arena *arena, const char *name, long double number)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	long double size = number < 0 ? -number : number;
	size_t unit = 0;

	if (!is_time_name(name)) {
		bool whole = size >= 1e6L || size == (long double)(uint64_t)size;

		return whole && size < 1e20L ? arena_format(arena, "%.0Lf", number)
		                             : arena_format(arena, "%.6Lg", number);
	}
	for (; unit + 1 < COUNT_OF(units) && size >= 999.5L; unit++) {
		number /= 1000;
		size /= 1000;
	}
	return arena_format(arena, "%.*Lg %s", size < 999.5L ? 3 : 12, number, units[unit]);
}

static struct bar bar_of_bucket(struct arena *arena, const char *name, size_t bucket,
                                uint64_t weight)
{
	bool is_negative = bucket < ZERO_BUCKET;
	int power =
		(int)(is_negative ? ZERO_BUCKET - bucket : bucket - ZERO_BUCKET) - MAX_POWER - 1;
	long double inner = power == -MAX_POWER ? 0 : ldexpl(1, power);
	long double outer = power == MAX_POWER ? INFINITY : ldexpl(2, power);
	struct bar bar = { NULL, weight, BAR_RANGE, is_negative ? -outer : inner,
		           is_negative ? -inner : outer };

	if (bucket == ZERO_BUCKET)
		return (struct bar){ "0", weight, .kind = BAR_NUMBER };
	bar.label =
		arena_format(arena, is_negative ? "(%s, %s]" : "[%s, %s)",
	                     number_text(arena, name, bar.low), number_text(arena, name, bar.high));
	return bar;
}

/* Empty buckets show the shape, but only between others of the same sign. */
static bar_list bars_of_buckets(const uint64_t *buckets, struct arena *arena, const char *name)
{
	size_t previous = BUCKET_COUNT;
	bar_list bars = { 0 };

	for (size_t i = 0; i < BUCKET_COUNT; i++) {
		if (!buckets[i])
			continue;
		bool same_sign = previous < i && (i < ZERO_BUCKET || previous > ZERO_BUCKET);

		for (size_t shown = same_sign ? previous + 1 : i; shown <= i; shown++)
			LIST_ADD(arena, &bars, bar_of_bucket(arena, name, shown, buckets[shown]));
		previous = i;
	}
	return bars;
}

/* Numbers go in order, and texts by weight. */
static int compare_bars(const void *a, const void *b)
{
	const struct bar *left = a;
	const struct bar *right = b;

	if (left->kind == BAR_NUMBER)
		return COMPARE(left->low, right->low);
	return left->weight != right->weight ? COMPARE(right->weight, left->weight)
	                                     : strcmp(left->label, right->label);
}

static bar_list sorted_bars(const struct map *map, struct arena *arena)
{
	bar_list bars = { 0 };

	MAP_EACH (entry, map)
		LIST_ADD(arena, &bars, *(const struct bar *)entry->value);
	LIST_SORT(&bars, compare_bars);
	return bars;
}

bar_list distribution_bars(const struct distribution *distribution, struct arena *arena,
                           const char *name)
{
	bar_list texts = sorted_bars(&distribution->texts, arena);
	uint64_t others = distribution->other_texts;
	bar_list bars = is_time_name(name) || distribution->has_many
	                        ? bars_of_buckets(distribution->buckets, arena, name)
	                        : sorted_bars(&distribution->exact, arena);

	for (size_t i = 0; i < texts.count; i++) {
		if (i < MAX_BARS)
			LIST_ADD(arena, &bars, texts.items[i]);
		else
			others += texts.items[i].weight;
	}
	if (others)
		LIST_ADD(arena, &bars, { "(others)", .weight = others });
	return bars;
}

const char *distribution_describe(const struct distribution *distribution, struct arena *arena,
                                  const char *name)
{
	const struct measure *numbers = &distribution->numbers;
	const char *count = text_counted(arena, distribution->count, "value");

	if (distribution->number_count == 0)
		return count;
	return arena_format(arena, "%s, min %s, mean %s, max %s", count,
	                    number_text(arena, name, numbers->least),
	                    number_text(arena, name, numbers->sum / distribution->number_count),
	                    number_text(arena, name, numbers->most));
}

const char *bars_draw(const bar_list *bars, struct arena *arena)
{
	static const char full[BAR_WIDTH + 1] = "########################################";
	string_list lines = { 0 };
	uint64_t most = 1;
	size_t width = 0;

	LIST_EACH (bar, bars) {
		most = MAX(most, bar->weight);
		width = MAX(width, MIN(strlen(bar->label), (size_t)LABEL_WIDTH));
	}
	int digits = snprintf(NULL, 0, "%" PRIu64, most);

	LIST_EACH (bar, bars) {
		int blank = (int)((long double)(most - bar->weight) * BAR_WIDTH / most);

		LIST_ADD(arena, &lines,
		         arena_format(arena, "  %-*s  %*" PRIu64 " |%.*s\n", (int)width, bar->label,
		                      digits, bar->weight, BAR_WIDTH - blank, full));
	}
	return text_join(arena, &lines, "");
}
