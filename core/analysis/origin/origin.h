/* SPDX-License-Identifier: MIT */
/* tapline why -- COMMAND: follows a failure down to the test where it began. */
#ifndef ANALYSIS_ORIGIN_ORIGIN_H
#define ANALYSIS_ORIGIN_ORIGIN_H

#include "analysis/analysis.h"

struct where;

struct origin_options {
	const char *syscall; /* may be NULL */
	struct where *where; /* parsed, but not bound; may be NULL */
	uint64_t count;      /* of answers, where failures recur; 0: no limit */
	bool reruns;         /* the command is what fails, so each round runs it again */
	bool watches_all;    /* every process */
	bool whole_trails;
	const char *command_line; /* that would allow more runs */
	const struct reporter *reporter;

	/* Whether the command may run again. It is asked once, and told what is known so far. */
	bool (*may_rerun)(void *context, const char *so_far);
	/* Tells how far it has come. */
	void (*tell)(void *context, const char *progress);
	void *context;
};

/* The trace has one probe, FUNC, or none. */
struct analysis *origin_create(const struct origin_options *options);

#endif
