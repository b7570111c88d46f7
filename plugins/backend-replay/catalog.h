/* SPDX-License-Identifier: MIT */
/* What a stock recording says about its events, its files and its machine. */
#ifndef REPLAY_CATALOG_H
#define REPLAY_CATALOG_H

#include <tapline/backend.h>

#include "backend-replay/input.h"
#include "common/perf-record.h"
#include "common/tracepoint-format.h"
#include "lib/arena.h"
#include "lib/array.h"

struct catalog_event {
	uint32_t index;
	uint32_t source; /* perf_event_attr.type */
	uint64_t config;
	uint64_t period; /* of the samples that do not state theirs */
	struct perf_layout layout;
	const char *name;                 /* as perf had it; may be NULL */
	struct tracepoint_format *format; /* NULL for a counter */
	struct tapline_event_type *type;  /* NULL if it has no samples */
};

struct catalog_file {
	const char *path;
	uint32_t build_id_length;
	unsigned char build_id[PERF_BUILD_ID_ROOM];
};

/* Set `input`, and zero the rest. */
struct catalog {
	struct input *input;
	struct arena arena;
	struct pointers events;  /* struct catalog_event */
	struct pointers formats; /* struct tracepoint_format */
	struct pointers files;   /* struct catalog_file; by path, once announced */
	struct catalog_id {
		uint64_t id;
		const struct catalog_event *event;
	} * ids; /* by id, once announced */
	size_t id_count;
	struct tapline_system system;
	bool cut; /* the file ends before its features do */
};

void catalog_release(struct catalog *catalog);

/* The cursors are over a perf_event_attr, and over the ids that its records carry. */
int catalog_add_event(struct catalog *catalog, struct tapline_cursor attr,
                      struct tapline_cursor ids, struct tapline_error *error);
/* Gives each event its type, and tells the host. Nothing is added afterwards. */
int catalog_announce(struct catalog *catalog, const struct tapline_setup *setup,
                     struct tapline_error *error);

/* NULL if a sample names no event of the recording. */
const struct catalog_event *catalog_event_of(const struct catalog *catalog,
                                             const struct raw_record *record);
/* NULL unless exactly one build of it is listed. */
const struct catalog_file *catalog_find_file(const struct catalog *catalog, const char *path);

#endif
