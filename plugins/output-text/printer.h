/* SPDX-License-Identifier: MIT */
/* Lays out records as lines for people. */
#ifndef OUTPUT_TEXT_PRINTER_H
#define OUTPUT_TEXT_PRINTER_H

#include "common/memo.h"

#define PLAIN "\033[0m"
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"

/* In the order of the option's choices. */
enum clock_style { CLOCK_STYLE_MONOTONIC, CLOCK_STYLE_RELATIVE, CLOCK_STYLE_WALL };

struct printer {
	const struct tapline_host *host;
	const struct tapline_trace *trace;
	struct writer out;
	bool redraws;          /* each table replaces the last */
	unsigned screen_lines; /* 0 if unknown */
	unsigned screen_width; /* 0 unless it is a terminal */
	bool colour;
	bool shows_location;
	enum clock_style clock;
	int64_t wall_clock_offset;

	size_t name_width;  /* of the longest event name */
	size_t place_width; /* of the longest FILE:LINE so far */
	uint64_t first_time;
	bool has_printed;

	/* Events come in runs from one thread, so its columns are kept. */
	struct {
		bool known;
		char comm[32];
		int32_t tid, cpu;
		struct writer text;
	} task;
	/* Types, fields, locations and frames: no two of them have one address. */
	struct memo memo;
};

/* A tracepoint goes by GROUP:EVENT, as it was asked for. */
static inline bool shows_group(const struct tapline_event_type *type)
{
	return type->kind == TAPLINE_EVENT_TRACEPOINT && type->group && *type->group;
}

void print_event(struct printer *printer, const struct tapline_event *event);
void print_loss(struct printer *printer, const struct tapline_lost *lost);
void print_table(struct printer *printer, const struct tapline_table *table);
void print_answer(struct printer *printer, const struct tapline_origin *origin);
void print_time(struct printer *printer, uint64_t time);

#endif
