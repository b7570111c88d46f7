/* SPDX-License-Identifier: MIT */
/* One row for each event, as RFC 4180 has it. */
#include <errno.h>
#include <stdlib.h>

#include "common/memo.h"
#include "common/render.h"
#include "output-csv/columns.h"

enum { LINE_ENDING_CRLF, LINE_ENDING_LF };

struct csv {
	const struct tapline_host *host;
	struct writer out;
	struct writer cell; /* a cell's text, before it is quoted */
	struct columns columns;
	const char *line_ending;
	const struct tapline_trace *trace;
	struct memo memo; /* types, locations and frames */
};

static int csv_create(const struct tapline_host *host, void **instance, struct tapline_error *error)
{
	struct csv *csv = render_allocate(sizeof(*csv), error);

	if (!csv)
		return -1;
	csv->host = host;
	csv->line_ending =
		host->option_number(host, "line_ending") == LINE_ENDING_LF ? "\n" : "\r\n";
	*instance = csv;
	return 0;
}

static void csv_destroy(void *instance)
{
	struct csv *csv = instance;

	writer_release(&csv->out);
	writer_release(&csv->cell);
	columns_release(&csv->columns);
	memo_release(&csv->memo);
	free(csv);
}

/* Some spreadsheets trim a cell before they look at its first character. */
static bool looks_like_formula(const char *text, size_t length)
{
	size_t at = 0;

	if (text[0] == '\t' || text[0] == '\r')
		return true;
	while (at < length && (text[at] == ' ' || (text[at] >= '\t' && text[at] <= '\r')))
		at++;
	return at < length &&
	       (text[at] == '=' || text[at] == '+' || text[at] == '-' || text[at] == '@');
}

enum { NEEDS_QUOTES = 1, NEEDS_CARE = 2 };

static unsigned classify(const char *text, size_t length)
{
	enum { BOTH = NEEDS_QUOTES | NEEDS_CARE };
	static const unsigned char needs_of[256] = {
		[0 ... 8] = NEEDS_CARE,
		['\t'] = BOTH,
		['\n'] = BOTH,
		[11 ... 12] = NEEDS_CARE,
		['\r'] = BOTH,
		[14 ... 31] = NEEDS_CARE,
		['"'] = BOTH,
		[','] = NEEDS_QUOTES,
		[127 ... 255] = NEEDS_CARE,
	};
	unsigned needs = 0;

	for (size_t i = 0; i < length; i++)
		needs |= needs_of[(unsigned char)text[i]];
	return needs;
}

/* Quotes are doubled; tabs and line breaks stay; what else cannot be printed is escaped. */
static void write_carefully(struct csv *csv, const char *text, size_t length)
{
	size_t start = 0;

	for (size_t i = 0; i < length; i++) {
		if (text[i] != '"' && text[i] != '\n' && text[i] != '\r' && text[i] != '\t')
			continue;
		render_bytes(&csv->out, csv->host, text + start, i - start);
		writer_repeat(&csv->out, text[i], text[i] == '"' ? 2 : 1);
		start = i + 1;
	}
	render_bytes(&csv->out, csv->host, text + start, length - start);
}

static void write_cell(struct csv *csv, const char *text, size_t length)
{
	if (length == 0)
		return;
	unsigned needs = classify(text, length);

	if (needs & NEEDS_QUOTES)
		writer_char(&csv->out, '"');
	if (looks_like_formula(text, length))
		writer_char(&csv->out, '\'');
	if (needs & NEEDS_CARE)
		write_carefully(csv, text, length);
	else
		writer_bytes(&csv->out, text, length);
	if (needs & NEEDS_QUOTES)
		writer_char(&csv->out, '"');
}

static void write_text_cell(struct csv *csv, const char *text)
{
	writer_char(&csv->out, ',');
	if (text)
		write_cell(csv, text, strlen(text));
}

static void write_prepared_cell(struct csv *csv)
{
	write_cell(csv, csv->cell.bytes, csv->cell.length);
	csv->cell.length = 0;
	if (csv->cell.failure)
		csv->out.failure = csv->cell.failure;
}

static void write_value(struct csv *csv, const struct tapline_value *value)
{
	if (value->status > TAPLINE_TRUNCATED || value->kind < TAPLINE_VALUE_STRING) {
		render_value(&csv->out, csv->host, value, TAPLINE_STYLE_PLAIN);
		return;
	}
	render_value(&csv->cell, csv->host, value, TAPLINE_STYLE_PLAIN);
	/* Databases tell an empty string from a missing value by the quotes. */
	if (csv->cell.length == 0)
		writer_text(&csv->out, "\"\"");
	write_prepared_cell(csv);
}

static void write_label_heading(struct csv *csv, const char *heading)
{
	writer_char(&csv->out, ',');
	writer_format(&csv->cell, "%s_label", heading);
	write_prepared_cell(csv);
}

static void write_id(struct csv *csv, int32_t id)
{
	writer_char(&csv->out, ',');
	if (id >= 0)
		writer_unsigned(&csv->out, (uint32_t)id);
}

static void write_event_name(void *context, struct writer *out, const void *type)
{
	(void)out;
	write_text_cell(context, ((const struct tapline_event_type *)type)->name);
}

static void write_location(void *context, struct writer *out, const void *location)
{
	(void)out;
	write_text_cell(context, ((const struct tapline_location *)location)->text);
}

static void write_frame(void *context, struct writer *out, const void *frame)
{
	render_frame_name(out, ((struct csv *)context)->host, frame);
	writer_char(out, ';');
}

static void write_stack(struct csv *csv, const struct tapline_stack *stack)
{
	for (uint32_t i = 0; i < stack->frame_count; i++)
		memo_write(&csv->memo, &csv->cell, stack->frames[i], write_frame, csv);
	if (stack->cut)
		writer_text(&csv->cell, RENDER_CUT_MARK);
	else if (csv->cell.length)
		csv->cell.length--;
	write_prepared_cell(csv);
}

static void write_row(struct csv *csv, const struct tapline_event *event)
{
	const int32_t *fields = csv->columns.fields[event->type->id];
	const char *source = event->location ? event->location->source : NULL;
	struct writer *out = &csv->out;

	render_seconds(out, event->record.time, 0, 9);
	write_id(csv, event->record.cpu);
	write_id(csv, event->record.pid);
	write_id(csv, event->record.tid);
	write_text_cell(csv, event->comm);
	memo_write(&csv->memo, out, event->type, write_event_name, csv);
	if (event->location)
		memo_write(&csv->memo, out, event->location, write_location, csv);
	else
		writer_char(out, ',');
	for (uint32_t column = 0; column < csv->columns.count; column++) {
		writer_char(out, ',');
		if (fields[column] >= 0)
			write_value(csv, event->values[fields[column]]);
	}
	if (csv->columns.has_source)
		write_text_cell(csv, source ? source + strspn(source, " \t") : NULL);
	if (csv->trace->has_stacks)
		writer_char(out, ',');
	if (csv->trace->has_stacks && event->stack)
		write_stack(csv, event->stack);
	for (uint32_t column = 0; column < csv->columns.count; column++)
		if (csv->columns.is_labelled[column])
			write_text_cell(csv, fields[column] < 0
			                             ? NULL
			                             : value_label(event->values[fields[column]]));
	writer_text(out, csv->line_ending);
}

static void write_table_headings(struct csv *csv)
{
	const struct tapline_event_type *columns = csv->trace->columns;

	writer_text(&csv->out, columns->fields[0]->name);
	for (uint32_t i = 1; i < columns->field_count; i++)
		write_text_cell(csv, columns->fields[i]->name);
	if (csv->trace->interval)
		write_text_cell(csv, "time");
	for (uint32_t i = 0; i < columns->field_count; i++)
		if (tapline_field_is(columns->fields[i], TAPLINE_FIELD_LABELLED))
			write_label_heading(csv, columns->fields[i]->name);
	writer_text(&csv->out, csv->line_ending);
}

static void write_table(struct csv *csv, const struct tapline_table *table)
{
	for (uint32_t row = 0; row < table->row_count; row++) {
		for (uint32_t i = 0; i < csv->trace->columns->field_count; i++) {
			writer_bytes(&csv->out, ",", i > 0);
			write_value(csv, table->rows[row][i]);
		}
		if (csv->trace->interval) {
			writer_char(&csv->out, ',');
			render_seconds(&csv->out, table->record.time, 0, 9);
		}
		for (uint32_t i = 0; i < csv->trace->columns->field_count; i++)
			if (tapline_field_is(csv->trace->columns->fields[i],
			                     TAPLINE_FIELD_LABELLED))
				write_text_cell(csv, value_label(table->rows[row][i]));
		writer_text(&csv->out, csv->line_ending);
	}
}

static int csv_begin(void *instance, const struct tapline_trace *trace, struct tapline_error *error)
{
	struct csv *csv = instance;

	writer_open(&csv->out, trace);
	csv->trace = trace;
	if (TAPLINE_HAS(trace, columns) && trace->columns) {
		write_table_headings(csv);
		return writer_flush(&csv->out, error);
	}
	if (columns_lay_out(&csv->columns, trace) < 0)
		return tapline_fail(error, ENOMEM, "out of memory");
	writer_text(&csv->out, LEADING_COLUMNS);
	for (uint32_t i = 0; i < csv->columns.count; i++)
		write_text_cell(csv, csv->columns.headings[i]);
	if (csv->columns.has_source)
		write_text_cell(csv, "source");
	if (csv->trace->has_stacks)
		write_text_cell(csv, "stack");
	for (uint32_t i = 0; i < csv->columns.count; i++)
		if (csv->columns.is_labelled[i])
			write_label_heading(csv, csv->columns.headings[i]);
	writer_text(&csv->out, csv->line_ending);
	return writer_flush(&csv->out, error);
}

static int csv_record(void *instance, const struct tapline_record *record,
                      struct tapline_error *error)
{
	struct csv *csv = instance;

	if (record->kind == TAPLINE_RECORD_EVENT)
		write_row(csv, (const struct tapline_event *)record);
	else if (record->kind == TAPLINE_RECORD_TABLE)
		write_table(csv, (const struct tapline_table *)record);
	return writer_commit(&csv->out, error);
}

static int csv_flush(void *instance, struct tapline_error *error)
{
	return writer_flush(&((struct csv *)instance)->out, error);
}

static int csv_end(void *instance, const struct tapline_totals *totals, struct tapline_error *error)
{
	(void)totals;
	return csv_flush(instance, error);
}

static const struct tapline_option *const options[] = {
	OUTPUT_CHOICE("line_ending", "crlf", "crlf|lf", "RFC 4180 asks for crlf; awk likes lf"),
	NULL,
};

static const struct tapline_output csv_output = {
	.plugin = {
		TAPLINE_DESCRIBE(struct tapline_output, TAPLINE_PLUGIN_OUTPUT),
		.name = "csv",
		.summary = "one row for each event, one column for each argument",
		.options = options,
		.create = csv_create,
		.destroy = csv_destroy,
	},
	.needs = TAPLINE_TAKES_TABLES,
	.extensions = ".csv",
	.begin = csv_begin,
	.record = csv_record,
	.flush = csv_flush,
	.end = csv_end,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &csv_output.plugin, NULL };

	return plugins;
}
