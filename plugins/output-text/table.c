/* SPDX-License-Identifier: MIT */
/* Lays out a table: each cell is rendered twice, once to find its column's width. */
#include <errno.h>
#include <stdlib.h>

#include "common/render.h"
#include "output-text/printer.h"

#define CLEAR_SCREEN "\033[H\033[J"

struct column {
	size_t width; /* 0: it is not shown */
	bool is_number;
};

/* A histogram or a stack, which goes below its row. */
static bool has_lines(const struct tapline_value *value)
{
	return value->kind >= TAPLINE_VALUE_STRING && value->label && strchr(value->label, '\n');
}

static void write_cell(struct printer *printer, const struct tapline_value *value)
{
	/* A column needs no quotes to tell where a whole string ends. */
	if (value->kind == TAPLINE_VALUE_STRING && value->status == TAPLINE_OK && value->length > 0)
		render_bytes(&printer->out, printer->host, value->bytes, value->length);
	else
		render_value(&printer->out, printer->host, value, TAPLINE_STYLE_READABLE);
}

static size_t width_of(struct printer *printer, const struct tapline_value *value)
{
	size_t start = printer->out.length;

	if (!has_lines(value))
		write_cell(printer, value);
	size_t width = render_width_since(&printer->out, start);

	printer->out.length = start;
	return width;
}

static struct tapline_value heading_of(const struct printer *printer, uint32_t column)
{
	const char *name = printer->trace->columns->fields[column]->name;

	return (struct tapline_value){ sizeof(struct tapline_value), .kind = TAPLINE_VALUE_STRING,
		                       .length = (uint32_t)strlen(name), .bytes = name };
}

static struct column measure(struct printer *printer, const struct tapline_table *table,
                             uint32_t index)
{
	struct tapline_value heading = heading_of(printer, index);
	struct column column = { 0 };

	for (uint32_t i = 0; i < table->row_count; i++) {
		const struct tapline_value *value = table->rows[i][index];
		size_t width = width_of(printer, value);

		column.width = width > column.width ? width : column.width;
		column.is_number |=
			value->status == TAPLINE_OK && value->kind < TAPLINE_VALUE_STRING;
	}
	/* With one event, its name on each row would only be in the way. */
	if (index == 0 && printer->trace->type_count == 1 &&
	    printer->trace->columns->field_count > 2)
		column.width = 0;
	if (column.width && column.width < heading.length)
		column.width = heading.length;
	return column;
}

/* With no cells, the headings. */
static void print_cells(struct printer *printer, const struct column *columns,
                        const struct tapline_value *const *cells)
{
	struct writer *out = &printer->out;
	size_t line = out->length;

	for (uint32_t i = 0; i < printer->trace->columns->field_count; i++) {
		struct tapline_value heading = heading_of(printer, i);
		const struct tapline_value *value = cells ? cells[i] : &heading;

		if (columns[i].width == 0)
			continue;
		size_t padding = columns[i].width - width_of(printer, value);

		writer_repeat(out, ' ', columns[i].is_number ? padding : 0);
		if (!has_lines(value))
			write_cell(printer, value);
		writer_repeat(out, ' ', (columns[i].is_number ? 0 : padding) + 2);
	}
	while (out->length > line && out->bytes[out->length - 1] == ' ')
		out->length--;
	writer_char(out, '\n');
}

static void print_lines_below(struct printer *printer, const struct tapline_value *const *cells)
{
	bool any = false;

	for (uint32_t i = 0; i < printer->trace->columns->field_count; i++) {
		for (const char *line = has_lines(cells[i]) ? cells[i]->label : ""; *line;
		     any = true) {
			size_t length = strcspn(line, "\n");

			writer_format(&printer->out, "    %.*s\n", (int)length, line);
			line += length + (line[length] != '\0');
		}
	}
	writer_bytes(&printer->out, "\n", any);
}

/* The largest rows come first, so they would be the ones to scroll away. */
static void fit_screen(struct printer *printer, size_t start)
{
	struct writer *out = &printer->out;
	unsigned lines = 2; /* for the mark, and the cursor */

	for (size_t at = start; printer->screen_lines && at + 1 < out->length; at++) {
		if (out->bytes[at] == '\n' && ++lines >= printer->screen_lines) {
			out->length = at + 1;
			writer_text(out, "...\n");
			return;
		}
	}
}

void print_table(struct printer *printer, const struct tapline_table *table)
{
	uint32_t count = printer->trace->columns->field_count;
	struct column *columns = calloc(count, sizeof(*columns));
	struct writer *out = &printer->out;
	size_t start = out->length;

	if (!columns) {
		out->failure = ENOMEM;
		return;
	}
	if (printer->trace->interval) {
		writer_text(out, printer->redraws       ? CLEAR_SCREEN
		                 : printer->has_printed ? "\n"
		                                        : "");
		print_time(printer, table->record.time);
		writer_text(out, "  the last ");
		render_seconds(out, table->record.time - table->start, 0, 3);
		writer_text(out, " s\n");
	}
	for (uint32_t i = 0; i < count; i++)
		columns[i] = measure(printer, table, i);
	if (table->row_count)
		print_cells(printer, columns, NULL);
	else
		writer_text(out, "(no events)\n");
	for (uint32_t i = 0; i < table->row_count; i++) {
		print_cells(printer, columns, table->rows[i]);
		print_lines_below(printer, table->rows[i]);
	}
	if (table->omitted_rows)
		writer_format(out, "(%u more row%s)\n", table->omitted_rows,
		              table->omitted_rows == 1 ? "" : "s");
	if (printer->redraws && !table->is_last)
		fit_screen(printer, start);
	free(columns);
}
