/* SPDX-License-Identifier: MIT */
/* Follows an error back along the paths of a call, and down into its callees, to where it began. */
#ifndef ANALYSIS_ORIGIN_CAUSES_H
#define ANALYSIS_ORIGIN_CAUSES_H

#include "analysis/origin/paths.h"

enum cause_kind {
	CAUSE_CALL,     /* see `inner` */
	CAUSE_TEST,     /* a constant, which this branch has chosen */
	CAUSE_CONSTANT, /* one that no branch has */
	CAUSE_FAULT,
	CAUSE_COMPUTED,
	CAUSE_STORED,   /* it was loaded from memory */
	CAUSE_UNOPENED, /* a call that has not been looked into */
	CAUSE_ARGUMENT, /* the caller has passed it, in `cell` */
};

typedef LIST_OF(struct cause *) cause_list;

/* One way in which a call can have come by an error. */
struct cause {
	enum cause_kind kind;
	struct activation *activation;
	struct op *op;
	uint32_t position; /* among the activation's steps */
	int64_t number;    /* the value there */
	bool is_doubtful;

	struct op *constant;   /* of a test: where the error was set */
	struct op *supplier;   /* of a test: the call whose result it tests; may be NULL */
	struct callee *callee; /* of that call, or of this one; NULL if it is not known */
	/* Of a test: that call, if its result is known; and the result. */
	struct activation *helper;
	int64_t verdict;
	/* Of a call whose error was replaced: the test that found it. */
	const struct cause *change;
	cause_list inner;
	int32_t cell;
	int64_t offset; /* of a load, from the start of its structure */
};

/* Set the explorer's first members, and zero the rest. */
struct cause_search {
	struct explorer explorer;
	unsigned look_ahead; /* how many calls deep to go where nothing was seen */
	struct map causes;
	unsigned unseen_depth, depth;
};

void search_release(struct cause_search *search);
/* The likeliest first. */
cause_list causes_of(struct cause_search *search, struct activation *activation, struct goal goal);
/* The same, but goes up to the callers for an error that they have passed down. */
cause_list causes_above(struct cause_search *search, struct activation *activation,
                        struct goal goal);

#endif
