/* SPDX-License-Identifier: MIT */
/* Where a failure can have begun, as far as one run has shown. */
#ifndef ANALYSIS_ORIGIN_FINDINGS_H
#define ANALYSIS_ORIGIN_FINDINGS_H

#include "analysis/origin/causes.h"
#include "analysis/origin/failures.h"

#define REPLY_FUNCTION "netlink_ack"
enum { REPLY_ERROR_ARGUMENT = 2 };

/* A cause, under the calls that lead to it. */
struct finding {
	const struct finding *above; /* NULL for the outermost */
	const struct cause *cause;
	bool is_doubtful;
};

typedef LIST_OF(const struct finding *) finding_list;

/* Release it before the failure. */
struct findings {
	struct arena arena;
	struct cause_search searches[ASSUME_GAPS + 1];
	struct activation *root; /* NULL if not even that is known */
	struct op *reply;        /* the call that sent a netlink reply */
	finding_list ends;       /* one for each instruction, the likeliest first */
	/* If those are few: the others that fit when nothing is assumed. */
	bool is_compared;
	finding_list unusual;
	/* Of the likeliest, if it tests a helper's verdict: where the helper may have reached that.
	 */
	finding_list verdicts;
	/* Of an error that was loaded from memory: what may have stored it. May be NULL. */
	const struct finding *store;
};

/* `entry` stands in for a call of which nothing was seen, and may be NULL. */
void findings_make(struct findings *findings, struct routines *routines, struct coverage *coverage,
                   const struct failure *failure, struct callee *entry);
void findings_release(struct findings *findings);

#endif
