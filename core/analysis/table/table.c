/* SPDX-License-Identifier: MIT */
/*
 * An event's row is found by its type and the hash of its keys. Whether the summed value could be
 * read counts as one more key, so that no sum leaves out an event of its row. A report sorts the
 * rows, hands them to the outputs as one record, and starts afresh.
 */
#include "analysis/table/table.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/table/distribution.h"
#include "analysis/table/keys.h"
#include "base/text.h"

enum { MAX_ROWS = 100000, SUM_COLUMNS = 3 };

struct table_row {
	const struct tapline_event_type *type;
	const struct tapline_value **keys;
	uint32_t key_count;
	uint64_t count;
	enum tapline_status sum_status;
	bool has_floats;
	struct measure sum;
	struct distribution *distributions; /* one for each histogram */
};

struct table {
	struct analysis analysis;
	struct grouping grouping;
	uint64_t top;
	const struct reporter *reporter;

	struct arena arena;
	struct table_key *keys;
	struct selector sum, *histograms;
	struct tapline_event_type columns;

	struct arena scratch; /* for one event */
	struct arena current; /* for the rows since the last report */
	struct map rows;
	uint64_t overflow; /* events that found no room for a row of their own */
};

static const struct tapline_value absent = { sizeof(absent), .status = TAPLINE_ABSENT };

static struct table *table_of(struct analysis *analysis)
{
	return CONTAINER_OF(analysis, struct table, analysis);
}

static int choose_probes(struct analysis *analysis, probe_list *probes, struct tapline_error *error)
{
	struct table *table = table_of(analysis);

	(void)error;
	LIST_EACH (probe, probes)
		LIST_EACH (key, &table->grouping.keys)
			probe->spec = spec_with_task_id(&table->arena, probe->spec, *key);
	return 0;
}

static void name_columns(struct table *table)
{
	static const char *const sum_prefixes[SUM_COLUMNS] = { "sum", "min", "max" };
	const struct grouping *grouping = &table->grouping;
	struct arena *arena = &table->arena;
	string_list names = { 0 };

	LIST_ADD(arena, &names, "event");
	LIST_EACH (key, &grouping->keys) {
		const char *name = *key + (**key == '$');
		bool is_taken =
			string_list_has(&names, name) || text_matches_any("count|time", name);

		LIST_ADD(arena, &names, is_taken ? arena_format(arena, "arg_%s", name) : name);
	}
	LIST_ADD(arena, &names, "count");
	for (size_t i = 0; grouping->sum && i < SUM_COLUMNS; i++)
		LIST_ADD(arena, &names,
		         arena_format(arena, "%s_%s", sum_prefixes[i],
		                      grouping->sum + (*grouping->sum == '$')));
	LIST_EACH (name, &grouping->histograms)
		LIST_ADD(arena, &names, arena_format(arena, "hist_%s", *name + (**name == '$')));

	const struct tapline_field **fields =
		ARENA_ARRAY(arena, const struct tapline_field *, names.count);

	for (size_t i = 0; i < names.count; i++) {
		struct tapline_field field = { sizeof(field), .name = names.items[i] };

		if (i > 0 && i <= grouping->keys.count && table->keys[i - 1].selector.is_labelled)
			field.traits = TAPLINE_FIELD_LABELLED;
		fields[i] = arena_copy(arena, &field, sizeof(field));
	}
	table->columns = (struct tapline_event_type){ sizeof(table->columns), .name = "table",
		                                      .fields = fields,
		                                      .field_count = (uint32_t)names.count };
}

static int bind(struct analysis *analysis, const type_list *types, struct tapline_error *error)
{
	struct table *table = table_of(analysis);
	const struct grouping *grouping = &table->grouping;
	struct arena *arena = &table->arena;

	table->keys = ARENA_ARRAY(arena, struct table_key, grouping->keys.count);
	table->histograms = ARENA_ARRAY(arena, struct selector, grouping->histograms.count);
	for (size_t i = 0; i < grouping->keys.count; i++)
		if (key_bind(&table->keys[i], arena, grouping->keys.items[i], types, error) < 0)
			return error_prefix(error, "--by");
	if (grouping->sum &&
	    selector_bind_number(&table->sum, arena, grouping->sum, types, error) < 0)
		return error_prefix(error, "--sum");
	for (size_t i = 0; i < grouping->histograms.count; i++)
		if (selector_bind(&table->histograms[i], arena, grouping->histograms.items[i],
		                  types, error) < 0)
			return error_prefix(error, "--hist");
	name_columns(table);
	return 0;
}

static void begin(struct analysis *analysis, struct arming *arming, struct tapline_trace *trace)
{
	(void)arming;
	trace->columns = &table_of(analysis)->columns;
}

static struct tapline_value *new_value(struct arena *arena, struct tapline_value value)
{
	value.size = sizeof(value);
	return arena_copy(arena, &value, sizeof(value));
}

static struct tapline_value *copy_value(struct arena *arena, const struct tapline_value *value)
{
	struct tapline_value *copy = new_value(arena, *value);

	if (value->status > TAPLINE_TRUNCATED)
		return new_value(arena,
		                 (struct tapline_value){
					 .status = value->status,
					 .kind = value->kind,
					 .label = arena_string(arena, tapline_value_reason(value)),
					 .name = arena_string(arena, value->name) });
	copy->name = arena_string(arena, value->name);
	copy->label = arena_string(arena, value->label);
	if (value->kind == TAPLINE_VALUE_STRING) {
		copy->bytes = arena_copy(arena, value->bytes, value->length);
	} else if (value->kind > TAPLINE_VALUE_STRING) {
		const struct tapline_value **children =
			ARENA_ARRAY(arena, const struct tapline_value *, value->length);

		for (uint32_t i = 0; i < value->length; i++)
			children[i] = copy_value(arena, value->children[i]);
		copy->children = children;
	}
	return copy;
}

static struct table_row *add_row(struct table *table, const struct tapline_event *event,
                                 const struct tapline_value **keys, enum tapline_status sum_status)
{
	struct arena *arena = &table->current;
	struct table_row *row = ARENA_NEW(arena, struct table_row);
	size_t count = table->grouping.keys.count;

	*row = (struct table_row){
		event->type,
		ARENA_ARRAY(arena, const struct tapline_value *, count),
		(uint32_t)count,
		.sum_status = sum_status,
		.distributions =
			ARENA_ARRAY(arena, struct distribution, table->grouping.histograms.count),
	};
	for (size_t i = 0; i < count; i++)
		row->keys[i] = keys ? copy_value(arena, keys[i])
		                    : new_value(arena, text_as_value("(others)"));
	return row;
}

static struct table_row *find_row(struct table *table, const struct tapline_event *event,
                                  enum tapline_status sum_status, uint64_t count)
{
	size_t key_count = table->grouping.keys.count;
	const struct tapline_value **keys =
		ARENA_ARRAY(&table->scratch, const struct tapline_value *, key_count);
	uint64_t group = (uint64_t)event->type->id << 32 | sum_status << 1;
	uint64_t hashes[2] = { 0 };

	for (size_t i = 0; i < key_count; i++) {
		keys[i] = key_value(&table->keys[i], event, &table->scratch);
		keys[i] = keys[i] ? keys[i] : &absent;
		/* Two numbers may have one label, as the addresses of namesakes do. */
		struct tapline_value unlabelled = *keys[i];

		unlabelled.label = tapline_value_reason(keys[i]);
		hashes[1] = value_hash(&unlabelled);
		hashes[0] = hash_bytes(hashes, sizeof(hashes));
	}
	struct table_row *row = map_get(&table->rows, hashes[0], group);

	if (!row && table->rows.count >= MAX_ROWS) {
		table->overflow += count;
		keys = NULL;
		hashes[0] = 0;
		row = map_get(&table->rows, hashes[0], ++group);
	}
	if (!row) {
		row = add_row(table, event, keys, sum_status);
		map_put(&table->rows, hashes[0], group, row);
	}
	return row;
}

static void take(struct analysis *analysis, const struct tapline_event *event, bool is_chosen,
                 const struct repeats *repeats)
{
	struct table *table = table_of(analysis);
	const struct grouping *grouping = &table->grouping;
	struct tapline_value spare;
	const struct tapline_value *value =
		grouping->sum ? selector_value(&table->sum, event, &spare) : NULL;
	enum tapline_status status = value ? value->status : TAPLINE_ABSENT;
	uint64_t count = repeats ? repeats->count : 1;
	long double number = 0;

	(void)is_chosen;
	if (value && status <= TAPLINE_TRUNCATED && !value_as_number(value, &number))
		status = TAPLINE_UNAVAILABLE;
	arena_reset(&table->scratch);
	struct table_row *row = find_row(table, event, status, count);

	if (value && status == TAPLINE_OK) {
		struct measure more = measure_of(grouping->sum, number, repeats);

		measure_add(&row->sum, row->count == 0, &more);
		row->has_floats |= value->kind >= TAPLINE_VALUE_FLOAT;
	}
	row->count += count;
	for (size_t i = 0; i < grouping->histograms.count; i++)
		if ((value = selector_value(&table->histograms[i], event, &spare)))
			distribution_add(&row->distributions[i], &table->current,
			                 grouping->histograms.items[i], value, count, repeats);
}

static int compare_values(const struct tapline_value *a, const struct tapline_value *b)
{
	long double left = 0;
	long double right = 0;

	if (a->status != b->status || a->kind != b->kind)
		return a->status != b->status ? COMPARE(a->status, b->status)
		                              : COMPARE(a->kind, b->kind);
	if (value_as_number(a, &left) && value_as_number(b, &right))
		return COMPARE(left, right);
	if (a->kind != TAPLINE_VALUE_STRING || a->status > TAPLINE_TRUNCATED)
		return COMPARE(value_hash(a), value_hash(b));
	int order = memcmp(a->bytes, b->bytes, MIN(a->length, b->length));

	return order ? order : COMPARE(a->length, b->length);
}

/* Ties go by the keys, so that the order does not depend on who has counted. */
static int compare_rows(const void *left, const void *right)
{
	const struct table_row *a = *(const struct table_row *const *)left;
	const struct table_row *b = *(const struct table_row *const *)right;
	int order = COMPARE(a->sum_status, b->sum_status);

	order = order ? order : COMPARE(b->sum.sum, a->sum.sum);
	order = order ? order : COMPARE(b->count, a->count);
	order = order ? order : COMPARE(a->type->id, b->type->id);
	for (uint32_t i = 0; !order && i < a->key_count; i++)
		order = compare_values(a->keys[i], b->keys[i]);
	return order;
}

/* It is an integer only where it is exact. */
static struct tapline_value *number_value(struct arena *arena, const char *name, long double number,
                                          bool is_float)
{
	struct tapline_value value = { .kind = TAPLINE_VALUE_FLOAT, .width = sizeof(double) };
	long double exact = ldexpl(1, MIN(LDBL_MANT_DIG, 64));
	double real = (double)number;

	memcpy(&value.number, &real, sizeof(real));
	if (!is_float && number < exact && number >= -exact / 2) {
		value.kind = number < 0 ? TAPLINE_VALUE_SIGNED : TAPLINE_VALUE_UNSIGNED;
		value.number = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
	}
	if (is_time_name(name))
		value.label = number_text(arena, name, number);
	return new_value(arena, value);
}

static bool has_fraction(long double number)
{
	return fabsl(number) < 0x1p62L && number != (long double)(int64_t)number;
}

static const struct tapline_value *bar_value(struct arena *arena, const struct bar *bar)
{
	const struct tapline_value **members = ARENA_ARRAY(arena, const struct tapline_value *, 3);
	struct tapline_value *parts[3];
	const char *names[3] = { bar->kind == BAR_RANGE ? "from" : "value", "to", "count" };
	uint32_t count = 0;

	parts[0] = bar->kind == BAR_TEXT
	                   ? new_value(arena, text_as_value(bar->label))
	                   : number_value(arena, "", bar->low, has_fraction(bar->low));
	parts[1] = bar->kind == BAR_RANGE
	                   ? number_value(arena, "", bar->high, has_fraction(bar->high))
	                   : NULL;
	parts[2] = number_value(arena, "", bar->weight, false);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		if (!parts[i])
			continue;
		parts[i]->name = names[i];
		members[count++] = parts[i];
	}
	return new_value(arena, (struct tapline_value){ .kind = TAPLINE_VALUE_STRUCT,
	                                                .length = count,
	                                                .children = members });
}

static const struct tapline_value *histogram_value(struct arena *arena, const char *name,
                                                   const struct distribution *distribution)
{
	bar_list bars = distribution_bars(distribution, arena, name);
	const struct tapline_value **children =
		ARENA_ARRAY(arena, const struct tapline_value *, bars.count);

	if (distribution->count == 0)
		return &absent;
	for (size_t i = 0; i < bars.count; i++)
		children[i] = bar_value(arena, &bars.items[i]);
	return new_value(arena, (struct tapline_value){
					.kind = TAPLINE_VALUE_ARRAY,
					.length = (uint32_t)bars.count,
					.children = children,
					.label = arena_format(
						arena, "%s: %s\n%s", name,
						distribution_describe(distribution, arena, name),
						bars_draw(&bars, arena)) });
}

static const struct tapline_value *const *cells_of(struct table *table, const struct table_row *row)
{
	const struct grouping *grouping = &table->grouping;
	const long double sums[SUM_COLUMNS] = { row->sum.sum, row->sum.least, row->sum.most };
	struct arena *arena = &table->current;
	const struct tapline_value **cells =
		ARENA_ARRAY(arena, const struct tapline_value *, table->columns.field_count);
	const struct tapline_value **next = cells;

	*next++ = new_value(arena, text_as_value(row->type->name));
	for (size_t i = 0; i < row->key_count; i++)
		*next++ = key_shown(&table->keys[i], row->keys[i], arena);
	*next++ = number_value(arena, "", row->count, false);
	for (size_t i = 0; grouping->sum && i < SUM_COLUMNS; i++)
		*next++ =
			row->sum_status == TAPLINE_OK
				? number_value(arena, grouping->sum, sums[i], row->has_floats)
				: new_value(arena,
		                            (struct tapline_value){ .status = row->sum_status,
		                                                    .kind = TAPLINE_VALUE_SIGNED });
	for (size_t i = 0; i < grouping->histograms.count; i++)
		*next++ = histogram_value(arena, grouping->histograms.items[i],
		                          &row->distributions[i]);
	return cells;
}

static void forget_rows(struct table *table)
{
	MAP_EACH (entry, &table->rows)
		for (size_t i = 0; i < table->grouping.histograms.count; i++)
			distribution_release(&((struct table_row *)entry->value)->distributions[i]);
	map_release(&table->rows);
	arena_release(&table->current);
	table->overflow = 0;
}

static void report(struct analysis *analysis, const struct results *results)
{
	struct table *table = table_of(analysis);
	struct arena *arena = &table->current;
	LIST_OF(const struct table_row *) rows = { 0 };

	MAP_EACH (entry, &table->rows)
		LIST_ADD(arena, &rows, entry->value);
	/* An empty end of the last interval would only hide the table before it. */
	if (rows.count == 0 && results->is_periodic && results->is_last)
		return;
	LIST_SORT(&rows, compare_rows);
	size_t shown = table->top && table->top < rows.count ? (size_t)table->top : rows.count;
	const struct tapline_value *const **cells =
		ARENA_ARRAY(arena, const struct tapline_value *const *, shown);
	struct tapline_table record = {
		{ sizeof(record), TAPLINE_RECORD_TABLE, results->end, TAPLINE_NONE, TAPLINE_NONE,
		  .cpu = TAPLINE_NONE },
		.start = results->start,
		.rows = cells,
		.row_count = (uint32_t)shown,
		.omitted_rows = (uint32_t)(rows.count - shown),
		.is_last = results->is_last,
	};

	for (size_t i = 0; i < shown; i++)
		cells[i] = cells_of(table, rows.items[i]);
	results->emit(results->context, &record.record);
	if (table->overflow)
		report_alert(table->reporter,
		             "the table is full at %d rows, so %s of further keys are counted as "
		             "(others)\n"
		             "narrow the trace with --where, or use fewer keys",
		             MAX_ROWS, text_counted(arena, table->overflow, "event"));
	forget_rows(table);
}

static void destroy(struct analysis *analysis)
{
	struct table *table = table_of(analysis);

	forget_rows(table);
	arena_release(&table->scratch);
	arena_release(&table->arena);
	free(table);
}

struct analysis *table_create(const struct grouping *grouping, uint64_t top,
                              const struct reporter *reporter)
{
	static const struct analysis_ops ops = { .choose_probes = choose_probes,
		                                 .bind = bind,
		                                 .begin = begin,
		                                 .take = take,
		                                 .report = report,
		                                 .destroy = destroy };
	struct table *table = heap_alloc(1, sizeof(*table));

	*table = (struct table){ .grouping = *grouping, .top = top, .reporter = reporter };
	table->analysis = (struct analysis){ &ops, .grouping = &table->grouping };
	/* Every row has its event anyway. */
	table->grouping.keys = (string_list){ 0 };
	LIST_EACH (key, &grouping->keys) {
		table->analysis.needs_stacks |= key_needs_stacks(*key);
		if (!text_equal(*key, "event"))
			LIST_ADD(&table->arena, &table->grouping.keys, *key);
	}
	return &table->analysis;
}
