/* SPDX-License-Identifier: MIT */
/* What each thread has done in the function, until its call returns. Memory is bounded. */
#ifndef ANALYSIS_WHY_THREADS_H
#define ANALYSIS_WHY_THREADS_H

#include <tapline/record.h>

#include "analysis/why/outline.h"
#include "base/map.h"

/* A line has run, or an inner call is made or has returned. */
struct step {
	uint64_t time;
	const struct tapline_location *location; /* NULL for a call */
	const struct inner_call *call;
	bool is_departure; /* the call is only being made */
	uint64_t result;
};

/* A zeroed one is empty and ready. */
struct threads {
	struct map by_task;
	struct why_thread *spare;
	size_t room; /* for steps, in all threads */
	uint64_t lost_until, forgotten_until;
};

/* Valid until the next step is added. */
struct steps {
	const struct step *items;
	size_t count;
	bool lacks_start; /* it was too long to keep */
	bool has_gaps;    /* events were lost meanwhile */
};

void threads_release(struct threads *threads);

void threads_add(struct threads *threads, const struct tapline_record *record,
                 const struct step *step);
/* Takes away those of the call that began at `since`, which leaves any outer call's own. */
struct steps threads_take(struct threads *threads, const struct tapline_record *record,
                          uint64_t since);
/* Takes losses and exits. */
void threads_note(struct threads *threads, const struct tapline_record *record);

#endif
