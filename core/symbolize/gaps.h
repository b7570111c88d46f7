/* SPDX-License-Identifier: MIT */
/*
 * After side records were lost, any name or mapping may be out of date. So a task is blanked at its
 * next sample, and read again from /proc. That tells of the present, while the stream is behind, so
 * the reading waits until the stream has caught up. Both steps are made of ordinary side records,
 * which a recording keeps.
 */
#ifndef SYMBOLIZE_GAPS_H
#define SYMBOLIZE_GAPS_H

#include <tapline/backend.h>

#include "symbolize/tasks.h"
#include "system/system.h"

/* Set the first four, and zero the rest. */
struct gaps {
	const struct system *system;
	struct tasks *tasks;
	const struct tapline_sink *sink; /* must note the records in `tasks` */
	bool has_mappings;
	uint64_t until;               /* the end of the last gap; 0 if there was none */
	struct reading *first, *last; /* those that wait, the oldest first */
};

/* `reads_all`: there are few enough processes to read them all at once. */
void gaps_begin(struct gaps *gaps, uint64_t until, bool reads_all);
/* Comes before each record is noted or used. */
void gaps_advance(struct gaps *gaps, const struct tapline_record *record);
void gaps_release(struct gaps *gaps);

#endif
