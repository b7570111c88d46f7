/* SPDX-License-Identifier: MIT */
/* The answer of `why`: the failure, the test where its error began, and then the way up. */
#include "common/render.h"
#include "output-text/printer.h"

#define INDENT "    "

struct columns {
	size_t function, place;
};

static void put(struct printer *printer, const char *colour, const char *text)
{
	writer_text(&printer->out, printer->colour ? colour : "");
	render_text(&printer->out, printer->host, text);
	writer_text(&printer->out, printer->colour && *colour ? PLAIN : "");
}

static void put_column(struct printer *printer, const char *colour, const char *text, size_t width)
{
	put(printer, colour, text);
	writer_repeat(&printer->out, ' ', width > strlen(text) ? width - strlen(text) : 0);
	writer_text(&printer->out, "  ");
}

struct place {
	char text[256];
};

/* A whole path would leave no room for the source. */
static struct place place_of(const struct tapline_origin_line *line)
{
	struct place place = { "" };

	if (line->file)
		snprintf(place.text, sizeof(place.text), "%s:%u",
		         *line->file == '/' ? strrchr(line->file, '/') + 1 : line->file,
		         line->line);
	return place;
}

static void widen(struct columns *columns, const struct tapline_origin_line *const *lines,
                  uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		size_t function = strlen(lines[i]->function),
		       place = strlen(place_of(lines[i]).text);

		columns->function = function > columns->function ? function : columns->function;
		columns->place = place > columns->place ? place : columns->place;
	}
}

static void put_source(struct printer *printer, const char *source)
{
	for (size_t length; *source; source += length + strspn(source + length, "\t")) {
		length = strcspn(source, "\t");
		render_bytes(&printer->out, printer->host, source, length);
		writer_char(&printer->out, ' ');
	}
	writer_text(&printer->out, "   ");
}

static void put_line(struct printer *printer, const struct tapline_origin_line *line,
                     struct columns columns)
{
	struct writer *out = &printer->out;

	writer_text(out, INDENT);
	if (columns.function)
		put_column(printer, "", line->function, columns.function);
	put_column(printer, DIM, place_of(line).text, columns.place);
	if (line->source)
		put_source(printer, line->source);
	if (line->values)
		put_column(printer, CYAN, line->values, 0);
	if (line->note) {
		put(printer, YELLOW, "(");
		put(printer, YELLOW, line->note);
		put(printer, YELLOW, ")");
	}
	while (out->length > 0 && out->bytes[out->length - 1] == ' ')
		out->length--;
	writer_char(out, '\n');
}

static void put_test(struct printer *printer, const char *heading,
                     const struct tapline_origin_line *line,
                     const struct tapline_origin_line *const *details, uint32_t count)
{
	struct columns columns = { 0 };

	widen(&columns, &line, 1);
	widen(&columns, details, count);
	columns.function = 0;
	writer_text(&printer->out, heading);
	put(printer, BOLD, line->function);
	writer_char(&printer->out, '\n');
	put_line(printer, line, columns);
	for (uint32_t i = 0; i < count; i++)
		put_line(printer, details[i], columns);
}

static void put_failure(struct printer *printer, const struct tapline_origin *origin)
{
	struct writer *out = &printer->out;

	put(printer, "", origin->call);
	writer_text(out, origin->is_reply ? " got the netlink reply " : " = ");
	put(printer, RED, origin->result);
	if (origin->message) {
		writer_text(out, ": ");
		put(printer, "", origin->message);
	}
	writer_char(out, '\n');
}

static void put_beginning(struct printer *printer, const struct tapline_origin *origin)
{
	struct columns columns = { 0 };
	const char *heading = origin->is_sure              ? "began in "
	                      : origin->omitted_candidates ? "may have begun in "
	                                                   : "probably began in ";

	if (origin->read)
		heading = origin->stored            ? "and read in "
		          : origin->candidate_count ? "may have been stored earlier, and read in "
		                                    : "was stored earlier, and read in ";
	if (origin->stored)
		put_test(printer, "was stored earlier, probably by ", origin->stored, NULL, 0);
	put_test(printer, heading, origin->read ? origin->read : origin->began, origin->details,
	         origin->detail_count);
	writer_text(&printer->out, origin->candidate_count ? "or else in\n" : "");
	widen(&columns, origin->candidates, origin->candidate_count);
	for (uint32_t i = 0; i < origin->candidate_count; i++)
		put_line(printer, origin->candidates[i], columns);
	if (origin->omitted_candidates)
		writer_format(&printer->out, INDENT "and up to %u more\n",
		              origin->omitted_candidates);
}

void print_answer(struct printer *printer, const struct tapline_origin *origin)
{
	struct writer *out = &printer->out;
	uint32_t callers = origin->chain_length ? origin->chain_length - 1 : 0;
	struct columns columns = { 0 };

	writer_text(out, printer->has_printed ? "\n" : "");
	printer->has_printed = true;
	put_failure(printer, origin);
	if (origin->began)
		put_beginning(printer, origin);
	else
		writer_text(out, "where it began is not known\n");
	if (origin->remark) {
		put(printer, YELLOW, origin->remark);
		writer_char(out, '\n');
	}
	writer_text(out, callers ? "came up through\n" : "");
	widen(&columns, origin->chain, callers);
	while (callers-- > 0)
		put_line(printer, origin->chain[callers], columns);
}
