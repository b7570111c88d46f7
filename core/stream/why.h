/* SPDX-License-Identifier: MIT */
/*
 * tapline why: gathers the lines that failing calls of one function ran, and counts equal trails.
 */
#ifndef STREAM_WHY_H
#define STREAM_WHY_H

#include "plan/arming.h"
#include "plan/request.h"
#include "stream/selector.h"

struct why;

struct why_options {
	struct plan_probe function; /* FUNC, with any arguments to show in place of $params */
	bool has_own_test;          /* so the result's type need not tell what a failure is */
	bool tests_result;          /* that test asks about retval */
	bool whole_trails;          /* with the lines after the deciding test */
	const struct reporter *reporter;
};

struct why_counts {
	uint64_t calls, failures, trails;
};

struct why *why_create(const struct why_options *options, struct tapline_error *error);
void why_destroy(struct why *why);

/* What to plan. The first gives the events of whole calls. */
const struct plan_probe *why_probes(const struct why *why, size_t *count);
/* Adds what else to try, if they could not be planned. */
void why_advise(const struct why *why, struct tapline_error *error);
/* Returns the types of what it reports, which live as long as it does. */
type_list why_bind(struct why *why, struct arming *arming);

/* Whether the call failed, as its result's type suggests. */
bool why_is_failure(const struct why *why, const struct tapline_event *call);
void why_take_call(struct why *why, const struct tapline_event *call, bool failed);
/* Takes any other event of its probes. */
void why_take_step(struct why *why, const struct tapline_event *event);
/* Takes losses and side records. */
void why_note(struct why *why, const struct tapline_record *record);

/* Gives each distinct trail as one failure and then its lines, the earliest first. */
void why_report(struct why *why, void (*emit)(void *context, const struct tapline_event *event),
                void *context);
struct why_counts why_counts(const struct why *why);

#endif
