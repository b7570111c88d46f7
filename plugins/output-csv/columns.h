/* SPDX-License-Identifier: MIT */
/* Gives each field of each event type a column. Fields of one name share theirs. */
#ifndef OUTPUT_CSV_COLUMNS_H
#define OUTPUT_CSV_COLUMNS_H

#include <tapline/output.h>

#define LEADING_COLUMNS "time,cpu,pid,tid,comm,event,location"

struct columns {
	char **headings; /* of those between `location` and `source` or `stack` */
	uint32_t count;
	bool *is_labelled; /* for each: some field in it is, so its labels have a column too */
	bool has_source;
	/* For each type, by its id: for each column, the field in it or -1. */
	int32_t **fields;
	uint32_t type_count;
};

/* Fails only for want of memory. Release the columns either way. */
int columns_lay_out(struct columns *columns, const struct tapline_trace *trace);
void columns_release(struct columns *columns);

#endif
