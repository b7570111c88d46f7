/* SPDX-License-Identifier: MIT */
/* All the paths through a routine that fit what was seen of one call. */
#ifndef ANALYSIS_ORIGIN_PATHS_H
#define ANALYSIS_ORIGIN_PATHS_H

#include "analysis/origin/activations.h"

/* How much is taken for granted. */
enum rigour {
	/* Pointers lead to no notrace function, and only switches lead to cases. */
	ASSUME_USUAL,
	ASSUME_NOTHING,
	/* For when nothing fits: calls may have gone unseen, and values may have been misjudged. */
	ASSUME_GAPS,
};

/* A way from one visit to the next: the first one's instruction has run. */
struct way {
	struct way *next;
	struct path_visit *from;
	bool holds; /* its condition */
	bool is_detour;
	struct activation *child; /* that it has called; may be NULL */
};

/* An instruction, reached with so many steps behind and with these facts. */
struct path_visit {
	struct op *op; /* NULL after the return */
	uint32_t position;
	struct way *ways;   /* to here */
	struct facts facts; /* only as long as they need */
};

typedef LIST_OF(struct path_visit *) visit_list;

struct paths {
	struct activation *activation;
	visit_list visits, ends;
	bool is_cut;      /* there were too many */
	bool is_doubtful; /* they fit only with gaps */
};

/* Set the first four members and zero the rest. */
struct explorer {
	struct routines *routines;
	struct arena *arena;
	const struct coverage *coverage;
	enum rigour rigour;
	struct map paths;    /* by activation and pointer */
	struct map unopened; /* activations without steps, by callee */
	size_t visit_count;
	unsigned depth;
};

/* The register through which a call can reach a variable of its caller's, and where that points. */
struct out_pointer {
	int32_t cell; /* TAPLINE_NONE if that is of no interest */
	int32_t offset;
};

#define NO_OUT_POINTER ((struct out_pointer){ TAPLINE_NONE, 0 })

void explorer_release(struct explorer *explorer);
const struct paths *paths_of(struct explorer *explorer, struct activation *activation,
                             struct out_pointer out);
/* Stands for any call of a routine of which nothing was seen. */
struct activation *activation_unseen(struct explorer *explorer, struct callee *callee);

static inline struct facts visit_facts(const struct path_visit *visit)
{
	struct facts facts;

	__builtin_memcpy(&facts, &visit->facts, facts_size(&visit->facts));
	return facts;
}

/* Runs its instruction on other facts. False if they rule it out. */
bool way_run(const struct way *way, struct facts *facts);

/* A value in a cell: before an instruction, or for NULL, after the return. */
struct goal {
	const struct op *op;
	int32_t cell; /* TAPLINE_NONE: to get there is enough */
	int64_t number;
};

/* In rising order of interest. */
enum prospect { PROSPECT_SAME, PROSPECT_OTHER_ERROR, PROSPECT_NO_ERROR };

/* The best that could have come of it, had a path not gone this way. */
enum prospect outcome_otherwise(const struct way *way, const struct op *taken, struct goal goal);

#endif
