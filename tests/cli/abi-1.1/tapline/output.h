/* SPDX-License-Identifier: MIT */
/* Outputs. The host calls: create, begin, record and flush many times, end, destroy. */
#ifndef TAPLINE_OUTPUT_H
#define TAPLINE_OUTPUT_H

#include <tapline/record.h>

enum tapline_output_need {
	TAPLINE_NEEDS_SIDE_RECORDS = 1 << 0, /* mappings, names, forks and exits too */
	TAPLINE_NEEDS_STACKS = 1 << 1,       /* says little without them, so it implies -g */
	TAPLINE_NEEDS_FILE = 1 << 2,         /* a seekable file: no terminal, no pipe */
	TAPLINE_NEEDS_PRIVACY = 1 << 3,      /* the file gets mode 0600 */
	TAPLINE_NEEDS_BACKUP = 1 << 4,       /* an existing file is kept as NAME.old */
	TAPLINE_TAKES_TABLES = 1 << 5,       /* with --by, it gets tables in place of events */
	TAPLINE_TAKES_ORIGINS = 1 << 6,      /* likewise, from `why` */
	/* It goes only by events' types, locations, process names, stacks and weights. */
	TAPLINE_TAKES_REPEATS = 1 << 7,
};

/* Lives, with all that it points to, until destroy(). */
struct tapline_trace {
	uint32_t size;
	int descriptor;   /* where to write; the host opens and closes it */
	const char *path; /* NULL for standard output */
	const struct tapline_system *system;
	const struct tapline_event_type *const *types;
	uint32_t type_count;
	bool has_stacks;
	const char *weight; /* the field to weigh events by; NULL: each counts once */

	/* Not NULL: tables come in place of events. Its fields are `event`, the keys, and the rest.
	 */
	const struct tapline_event_type *columns;
	uint64_t interval; /* between tables, in nanoseconds; 0: there is one, at the end */
	bool is_live;      /* as against a replay */
	bool has_origins;  /* they come in place of events */
};

/*
 * A record of the kind TAPLINE_RECORD_TABLE, which covers the time from `start` to its own. A cell
 * that is no number may have a label too: lines that draw it, and are safe on a terminal.
 */
struct tapline_table {
	struct tapline_record record;
	uint64_t start;
	const struct tapline_value *const *const
		*rows; /* the largest first; a cell for each column */
	uint32_t row_count;
	uint32_t omitted_rows; /* beyond --top */
	bool is_last;
};

/* A line of source that an error has passed. Any text but the function may be NULL. */
struct tapline_origin_line {
	uint32_t size;
	uint32_t line; /* 0 if it is not known */
	const char *function;
	const char *file;
	const char *source;
	const char *values; /* such as: length=12 name="a" */
	const char *note;
};

/* A record of the kind TAPLINE_RECORD_ORIGIN: one failure, and where its error began. */
struct tapline_origin {
	struct tapline_record record;
	const char *comm;
	const char *call;    /* with its arguments */
	const char *result;  /* such as "-EINVAL" */
	const char *syscall; /* each of these four may be NULL */
	const char *error;   /* such as "EINVAL" */
	const char *message; /* that came with a reply */
	const char *remark;
	bool is_reply; /* the call succeeded, and the error came in a netlink reply */
	bool is_sure;
	uint32_t runs;

	const struct tapline_origin_line *began; /* the likeliest place; NULL if none is known */
	/* Not NULL: the error was stored earlier, and read here. Then `began` is this, or `stored`.
	 */
	const struct tapline_origin_line *read, *stored;
	/* From the call down to `began`, or to `read`. */
	const struct tapline_origin_line *const *chain;
	/* More about `began`: the test within a helper, and the lines that ran before. */
	const struct tapline_origin_line *const *details;
	/* The other places where it may have begun. */
	const struct tapline_origin_line *const *candidates;
	uint32_t chain_length, detail_count, candidate_count, omitted_candidates;
};

struct tapline_output {
	struct tapline_plugin plugin;
	uint32_t needs;         /* enum tapline_output_need */
	const char *extensions; /* endings of file names that choose it, such as ".svg|.html" */

	/* When a write fails, put errno in the error's code: a closed pipe is no failure. */
	int (*begin)(void *instance, const struct tapline_trace *trace,
	             struct tapline_error *error);
	/* Events and losses, in order of time. */
	int (*record)(void *instance, const struct tapline_record *record,
	              struct tapline_error *error);
	/* Optional: the host is about to wait, so write out what is held. */
	int (*flush)(void *instance, struct tapline_error *error);
	int (*end)(void *instance, const struct tapline_totals *totals,
	           struct tapline_error *error);
};

#endif
