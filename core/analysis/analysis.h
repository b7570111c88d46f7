/* SPDX-License-Identifier: MIT */
/*
 * An analysis turns a trace's events into results of its own. A subcommand creates it and hands it
 * to the run, which knows it only by the table of functions below. The run calls, in this order:
 * choose_probes, bind, begin, then take and note for each record, report, summarize and destroy.
 *
 * An analysis with end_round() may ask for further rounds. Each starts again from choose_probes,
 * with a new plan and a new backend, and runs the command anew if that is what is traced. The
 * outputs carry on, with the types of the first round.
 */
#ifndef ANALYSIS_ANALYSIS_H
#define ANALYSIS_ANALYSIS_H

#include <tapline/output.h>

#include "filter/selector.h"
#include "plan/arming.h"
#include "plan/request.h"

typedef LIST_OF(struct plan_probe) probe_list;

/* All that an analysis needs of events, if a backend may count them in its place. */
struct grouping {
	string_list keys;
	const char *sum; /* may be NULL */
	string_list histograms;
	bool is_profile; /* the stack is a key too, and negative numbers have sums of their own */
};

/*
 * An event that a backend has counted stands for many. It has only the keys and the measured
 * values, each of which holds the least. For a histogram, all lie between two powers of two.
 */
struct repeats {
	uint64_t count;
	struct measure {
		const char *name;
		long double sum, least, most;
	} measures[2];
	uint32_t measure_count;
};

/* Where results go, and the time that they cover. */
struct results {
	void (*emit)(void *context, const struct tapline_record *record);
	void *context;
	uint64_t start, end;
	bool is_periodic, is_last;
};

/* For standard error, as the run ends. Either text may be NULL. */
struct summary {
	const char *text;   /* whole lines */
	const char *counts; /* in place of the number of hits */
	string_list notes;
};

/* How a round has ended. Its probes are gone. */
struct round {
	bool has_run; /* else it could not be armed */
	bool can_be_repeated;
	int command_status;
};

struct analysis;
struct symbolizer;

/* Only `take` and `destroy` are required. */
struct analysis_ops {
	/* May change the user's probes, and add more. Their events are never chosen. */
	int (*choose_probes)(struct analysis *analysis, probe_list *probes,
	                     struct tapline_error *error);
	/* Adds what else to try, if they could not be planned. */
	void (*advise)(const struct analysis *analysis, struct tapline_error *error);
	/* Checks its names against the user's event types, before arming if they are known. */
	int (*bind)(struct analysis *analysis, const type_list *types, struct tapline_error *error);
	/* After arming: changes what the outputs are to expect. `arming` is NULL with no probes. */
	void (*begin)(struct analysis *analysis, struct arming *arming,
	              struct tapline_trace *trace);

	/* Whether one of the user's events is for this analysis alone, and so never chosen. */
	bool (*claims)(const struct analysis *analysis, const struct tapline_event *event);
	/* Chooses among the user's events if there is no --where. */
	bool (*selects)(const struct analysis *analysis, const struct tapline_event *event);
	/* `repeats` is NULL for a single event. */
	void (*take)(struct analysis *analysis, const struct tapline_event *event, bool is_chosen,
	             const struct repeats *repeats);
	/* Takes losses and side records. */
	void (*note)(struct analysis *analysis, const struct tapline_record *record);

	/* Returns whether to begin another round. */
	bool (*end_round)(struct analysis *analysis, const struct round *round);

	/* At the end, and after each --interval. */
	void (*report)(struct analysis *analysis, const struct results *results);
	struct summary (*summarize)(struct analysis *analysis, struct arena *arena);
	void (*destroy)(struct analysis *analysis);
};

/* A member of each analysis's own structure. */
struct analysis {
	const struct analysis_ops *ops;
	bool replaces_events; /* the outputs get its results alone */
	bool takes_unchosen;  /* and the events of the probes that it has added */
	bool needs_stacks;
	const struct grouping *grouping; /* NULL if it needs each event */

	/* Of the round at hand. */
	string_list tracepoints; /* choose_probes() may ask for some */
	bool has_enough;         /* it ends the round */

	/* The run sets the first at once, and the others before the first event. */
	struct target *target;
	struct symbolizer *symbolizer;
	struct results results; /* for those that need not wait for report(); it has no times */
};

typedef LIST_OF(struct analysis *) analysis_list;

#endif
