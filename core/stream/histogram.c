/* SPDX-License-Identifier: MIT */
/*
 * Each number goes into a bucket between two powers of two, and also into a tally of distinct
 * values while those are few. Strings, names of constants and statuses are only tallied.
 */
#include "stream/histogram.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "host/format.h"

enum {
	MOST_ROWS = 32,
	MOST_TEXTS = 10000,
	LONGEST_TEXT = 256,
	BAR_WIDTH = 40,
	WIDEST_LABEL = 48,
	/* Floats need buckets below 1. Beyond this power, the outermost bucket takes them. */
	MOST_POWER = 64,
	ZERO_BUCKET = 2 * MOST_POWER + 1,
	BUCKET_COUNT = 2 * ZERO_BUCKET + 1,
};

struct row {
	const char *label;
	uint64_t count;
	long double number;
};

typedef LIST_OF(struct row) row_list;

struct distribution {
	uint64_t count, number_count;
	uint64_t weight;    /* of all; rows and buckets hold weights too */
	uint64_t unweighed; /* events left out */
	long double least, most, sum;
	uint64_t buckets[BUCKET_COUNT];
	struct map numbers; /* of rows; one more than MOST_ROWS means too many */
	struct map texts;
	uint64_t other_texts;
};

struct histogram {
	struct arena arena;
	const char *name;
	bool is_duration;
	type_list types;
	struct selector selector;
	const char *weight_name; /* NULL: each event counts once */
	struct selector weight;
	struct distribution **distributions; /* by type; NULL until it has a value */
};

struct histogram *histogram_create(const char *name, const type_list *types,
                                   struct tapline_error *error)
{
	struct histogram *histogram = heap_alloc(1, sizeof(*histogram));
	struct arena *arena = &histogram->arena;

	histogram->name = arena_string(arena, name);
	histogram->is_duration = text_ends_with(name, "_ns");
	histogram->types = *types;
	histogram->distributions = ARENA_ARRAY(arena, struct distribution *, types->count);
	if (selector_bind(&histogram->selector, arena, name, types, error) == 0)
		return histogram;
	histogram_destroy(histogram);
	return NULL;
}

void histogram_destroy(struct histogram *histogram)
{
	if (!histogram)
		return;
	for (size_t i = 0; i < histogram->types.count; i++) {
		if (!histogram->distributions[i])
			continue;
		map_release(&histogram->distributions[i]->numbers);
		map_release(&histogram->distributions[i]->texts);
	}
	arena_release(&histogram->arena);
	free(histogram);
}

int histogram_weigh(struct histogram *histogram, const char *name, struct tapline_error *error)
{
	histogram->weight_name = name;
	if (selector_bind(&histogram->weight, &histogram->arena, name, &histogram->types, error) <
	    0)
		return -1;
	if (histogram->weight.is_text)
		return tapline_fail(error, EINVAL, "cannot weigh by '%s': it is not a number",
		                    name);
	return 0;
}

/* False for what has no place on an axis, a pointer above all. */
static bool as_number(const struct tapline_value *value, long double *number)
{
	double real = 0;

	if (value->status != TAPLINE_OK || value->label)
		return false;
	if (value->kind == TAPLINE_VALUE_FLOAT) {
		memcpy(&real, &value->number, sizeof(real));
		*number = real;
		return isfinite(real);
	}
	if (value->kind == TAPLINE_VALUE_SIGNED)
		*number = (long double)(int64_t)value->number;
	else
		*number = (long double)value->number;
	return value->kind == TAPLINE_VALUE_SIGNED || value->kind == TAPLINE_VALUE_UNSIGNED;
}

static size_t bucket_of(long double number)
{
	int exponent = 0;

	if (number == 0)
		return ZERO_BUCKET;
	frexpl(number, &exponent);
	int power = GREATER(LESSER(exponent - 1, MOST_POWER), -MOST_POWER);
	int distance = power + MOST_POWER + 1;

	return number < 0 ? ZERO_BUCKET - (size_t)distance : ZERO_BUCKET + (size_t)distance;
}

static struct row *new_row(struct arena *arena, const struct tapline_value *value)
{
	struct row *row = ARENA_NEW(arena, struct row);
	char text[LONGEST_TEXT];
	size_t length = format_value(value, TAPLINE_STYLE_READABLE, text, sizeof(text));

	row->label = arena_format(arena, "%s%s", text, length < sizeof(text) ? "" : "...");
	return row;
}

static void add_number(struct arena *arena, struct distribution *distribution,
                       const struct tapline_value *value, long double number, uint64_t weight)
{
	struct row *row = map_get(&distribution->numbers, value->number, value->kind);

	if (distribution->number_count++ == 0)
		distribution->least = distribution->most = number;
	distribution->least = LESSER(distribution->least, number);
	distribution->most = GREATER(distribution->most, number);
	distribution->sum += number;
	distribution->buckets[bucket_of(number)] += weight;
	if (!row && distribution->numbers.count <= MOST_ROWS) {
		row = new_row(arena, value);
		row->number = number;
		map_put(&distribution->numbers, value->number, value->kind, row);
	}
	if (row)
		row->count += weight;
}

static uint64_t hash_value(const struct tapline_value *value)
{
	uint64_t parts[3] = { value->status };

	if (value->status > TAPLINE_TRUNCATED)
		return value->status;
	if (value->kind == TAPLINE_VALUE_STRING) {
		parts[1] = hash_bytes(value->bytes, value->length);
	} else if (value->kind == TAPLINE_VALUE_ARRAY || value->kind == TAPLINE_VALUE_STRUCT) {
		for (uint32_t i = 0; i < value->length; i++) {
			parts[2] = hash_value(value->children[i]);
			parts[1] = hash_bytes(parts, sizeof(parts));
		}
	} else {
		parts[1] = value->label ? hash_bytes(value->label, strlen(value->label)) : 0;
		parts[2] = value->label ? 0 : value->number;
	}
	return hash_bytes(parts, sizeof(parts));
}

static void add_text(struct arena *arena, struct distribution *distribution,
                     const struct tapline_value *value, uint64_t weight)
{
	uint64_t hash = hash_value(value);
	struct row *row = map_get(&distribution->texts, hash, 0);

	if (!row && distribution->texts.count < MOST_TEXTS) {
		row = new_row(arena, value);
		map_put(&distribution->texts, hash, 0, row);
	}
	if (row)
		row->count += weight;
	else
		distribution->other_texts += weight;
}

static bool weigh(const struct histogram *histogram, const struct tapline_event *event,
                  uint64_t *weight)
{
	struct tapline_value spare;
	const struct tapline_value *value = selector_value(&histogram->weight, event, &spare);
	long double number = 0;

	if (!value)
		return false;
	spare = *value;
	spare.label = NULL;
	spare.kind = spare.kind == TAPLINE_VALUE_HEX ? TAPLINE_VALUE_UNSIGNED : spare.kind;
	if (!as_number(&spare, &number) || number < 0 || number >= 0x1p63L)
		return false;
	*weight = spare.kind == TAPLINE_VALUE_FLOAT ? (uint64_t)(number + 0.5L) : spare.number;
	return true;
}

void histogram_add(struct histogram *histogram, const struct tapline_event *event)
{
	struct tapline_value spare;
	const struct tapline_value *value = selector_value(&histogram->selector, event, &spare);
	struct distribution **distribution = &histogram->distributions[event->type->id];
	long double number = 0;
	uint64_t weight = 1;

	if (!value)
		return;
	if (!*distribution)
		*distribution = ARENA_NEW(&histogram->arena, struct distribution);
	if ((histogram->weight_name && !weigh(histogram, event, &weight)) ||
	    weight > UINT64_MAX - (*distribution)->weight) {
		(*distribution)->unweighed++;
		return;
	}
	(*distribution)->weight += weight;
	(*distribution)->count++;
	struct tapline_value bare = *value;

	if (histogram->is_duration)
		bare.label = NULL;
	if (as_number(&bare, &number))
		add_number(&histogram->arena, *distribution, &bare, number, weight);
	else
		add_text(&histogram->arena, *distribution, value, weight);
}

static const char *show_number(const struct histogram *histogram, struct arena *arena,
                               long double number)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	long double size = number < 0 ? -number : number;
	size_t unit = 0;

	if (!histogram->is_duration) {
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

static const char *bucket_label(const struct histogram *histogram, struct arena *arena,
                                size_t bucket)
{
	int distance = abs((int)bucket - ZERO_BUCKET);
	int power = distance - MOST_POWER - 1;
	long double inner = power == -MOST_POWER ? 0 : ldexpl(1, power);
	long double outer = power == MOST_POWER ? INFINITY : ldexpl(2, power);

	if (distance == 0)
		return "0";
	if (bucket < ZERO_BUCKET)
		return arena_format(arena, "(%s, %s]", show_number(histogram, arena, -outer),
		                    show_number(histogram, arena, -inner));
	return arena_format(arena, "[%s, %s)", show_number(histogram, arena, inner),
	                    show_number(histogram, arena, outer));
}

/* Empty buckets show the shape, but only between others of the same sign. */
static void add_bucket_rows(const struct histogram *histogram, const uint64_t *buckets,
                            struct arena *arena, row_list *rows)
{
	size_t previous = BUCKET_COUNT;

	for (size_t i = 0; i < BUCKET_COUNT; i++) {
		if (!buckets[i])
			continue;
		bool same_sign = previous < i && (i < ZERO_BUCKET || previous > ZERO_BUCKET);

		for (size_t shown = same_sign ? previous + 1 : i; shown <= i; shown++)
			LIST_ADD(arena, rows,
			         { bucket_label(histogram, arena, shown), buckets[shown], 0 });
		previous = i;
	}
}

static int by_number(const void *a, const void *b)
{
	return COMPARE(((const struct row *)a)->number, ((const struct row *)b)->number);
}

static int by_count(const void *a, const void *b)
{
	const struct row *left = a;
	const struct row *right = b;

	return left->count != right->count ? COMPARE(right->count, left->count)
	                                   : strcmp(left->label, right->label);
}

static row_list sorted_rows(const struct map *map, struct arena *arena,
                            int (*compare)(const void *, const void *))
{
	row_list rows = { 0 };

	MAP_EACH (entry, map)
		LIST_ADD(arena, &rows, *(const struct row *)entry->value);
	LIST_SORT(&rows, compare);
	return rows;
}

static row_list all_rows(const struct histogram *histogram, const struct distribution *distribution,
                         struct arena *arena)
{
	row_list texts = sorted_rows(&distribution->texts, arena, by_count);
	uint64_t others = distribution->other_texts;
	row_list rows = { 0 };

	if (histogram->is_duration || distribution->numbers.count > MOST_ROWS)
		add_bucket_rows(histogram, distribution->buckets, arena, &rows);
	else
		rows = sorted_rows(&distribution->numbers, arena, by_number);
	for (size_t i = 0; i < texts.count; i++) {
		if (i < MOST_ROWS)
			LIST_ADD(arena, &rows, texts.items[i]);
		else
			others += texts.items[i].count;
	}
	if (others)
		LIST_ADD(arena, &rows, { "(others)", others, 0 });
	return rows;
}

static void draw_rows(const row_list *rows, struct arena *arena, string_list *lines)
{
	static const char bar[BAR_WIDTH + 1] = "########################################";
	uint64_t most = 1;
	size_t width = 0;

	LIST_EACH (row, rows) {
		most = GREATER(most, row->count);
		width = GREATER(width, LESSER(strlen(row->label), (size_t)WIDEST_LABEL));
	}
	int digits = snprintf(NULL, 0, "%" PRIu64, most);

	LIST_EACH (row, rows) {
		int length = (int)((long double)row->count * BAR_WIDTH / most + 0.999999L);

		length = row->count ? GREATER(length, 1) : 0;

		LIST_ADD(arena, lines,
		         arena_format(arena, "  %-*s  %*" PRIu64 " |%.*s\n", (int)width, row->label,
		                      digits, row->count, length, bar));
	}
}

static const char *heading(const struct histogram *histogram, size_t type, struct arena *arena)
{
	const struct distribution *distribution = histogram->distributions[type];
	const char *type_name = histogram->types.items[type]->name;
	const char *range = "";
	char escaped[LONGEST_TEXT];

	escape_text(type_name, strlen(type_name), escaped, sizeof(escaped));
	if (distribution->number_count > 0)
		range = arena_format(arena, ", min %s, mean %s, max %s",
		                     show_number(histogram, arena, distribution->least),
		                     show_number(histogram, arena,
		                                 distribution->sum / distribution->number_count),
		                     show_number(histogram, arena, distribution->most));
	if (histogram->weight_name)
		range = arena_format(arena, "%s; weighed by %s, %" PRIu64 " in all", range,
		                     histogram->weight_name, distribution->weight);
	if (distribution->unweighed)
		range = arena_format(
			arena, "%s; left out %s whose weight was missing, negative or too large",
			range, text_counted(arena, distribution->unweighed, "event"));
	return arena_format(arena, "%s of %s: %" PRIu64 " value%s%s\n", histogram->name, escaped,
	                    distribution->count, distribution->count == 1 ? "" : "s", range);
}

const char *histogram_draw(const struct histogram *histogram, struct arena *arena)
{
	string_list lines = { 0 };

	for (size_t type = 0; type < histogram->types.count; type++) {
		if (!histogram->distributions[type])
			continue;
		row_list rows = all_rows(histogram, histogram->distributions[type], arena);

		LIST_ADD(arena, &lines, heading(histogram, type, arena));
		draw_rows(&rows, arena, &lines);
	}
	return lines.count ? text_join(arena, &lines, "")
	                   : arena_format(arena, "%s: no values\n", histogram->name);
}
