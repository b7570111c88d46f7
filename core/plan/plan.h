/* SPDX-License-Identifier: MIT */
/*
 * A plan: the sites to arm, and what to do with each hit. It is plain data that never changes. It
 * points to nothing outside itself but the descriptions of objects, and holds no address that
 * depends on where the kernel or a module is loaded: arming.h adds those.
 */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "plan/shape.h"

/* What comes of a probe none of whose sites can be armed. */
enum probe_need {
	PROBE_WANTED,    /* a warning; a failure if nothing else is left to trace */
	PROBE_ESSENTIAL, /* a failure */
	PROBE_OPTIONAL,  /* nothing */
};

/* One kind of note about a call, kept while the call lasts. Its address is its identity. */
struct plan_memo {
	const struct plan_site *site; /* whose hit it keeps; NULL for a flag or a step's values */
	const struct plan_memo
		*callers;  /* if calls are followed: where a site awaits their return */
	bool by_registers; /* calls are told apart by those, and not by their frames */
};

/* Which call a hit belongs to, and what to look up for it. */
struct plan_recall {
	const struct plan_memo *memo; /* NULL: nothing */
	const struct term *frame;
};

/* The code from one start to a return or a tail call. Its address is its identity. */
struct plan_body {
	bool leaks; /* control can leave it at a place that has no probe */
};

/* In the order that they are done at one instruction. */
enum action_kind {
	ACTION_ALLOW,    /* forgets `own` */
	ACTION_ARRIVE,   /* the call `own` may have come to the start of `body` */
	ACTION_REMEMBER, /* keeps this hit as `own` */
	ACTION_REPORT,
	ACTION_REPORT_RETURN,
	ACTION_REPORT_FOLLOWED, /* a return, if the call is in `body` or has `return_address` */
	ACTION_LEAVE,           /* the call `own` jumps from `body` to one of `targets` */
	ACTION_CALL,            /* forgets `own`, and notes that a site awaits the next one */
	ACTION_SUPPRESS,        /* sets the flag `own` */
};

enum field_rule { FIELD_PLAIN, FIELD_IF_CHANGED, FIELD_DURATION };

struct plan_action {
	enum action_kind kind;
	const struct plan_site *site;
	/* Not NULL: it acts only if this conditional jump, given `flags`, goes the one way. */
	const struct tapline_code *branch;
	bool when_taken;
	const struct term *flags;
	struct plan_recall own;
	struct plan_recall guard; /* if this flag is set, clear it and do nothing */
	bool keeps_stack;

	/* For following calls. */
	const struct plan_body *body;
	LIST_OF(const struct plan_body *) targets;
	bool may_loop; /* a jump to its own body is no new call */
	const struct term *return_address;

	/* For reports. */
	const struct plan_event *event;
	struct plan_recall entry; /* the hit at the call's entry */
	bool needs_entry;         /* without it, this is no return of a call at all */
	bool begins_call;         /* of a step: no value has been shown yet */
	bool stack_from_entry;
	bool hides_own_frame; /* the function is still on the stack as it returns */
	struct tapline_location location;
	const char *site_name;       /* such as "vfs_read+4" */
	const char *remark;          /* on where a return is seen; may be empty */
	const struct shape **shapes; /* one for each field; NULL where it is absent */
};

static inline bool action_reports_return(const struct plan_action *action)
{
	return action->kind == ACTION_REPORT_RETURN || action->kind == ACTION_REPORT_FOLLOWED;
}

struct plan_site {
	struct tapline_site public;
	const char *refusal;       /* NULL unless it cannot be armed */
	uint32_t index;            /* otherwise, its position in the plan */
	const struct term **terms; /* what each capture reads */
	LIST_OF(const struct plan_action *) actions;
	bool in_goroutine; /* its calls go from thread to thread */
};

struct plan_event {
	struct tapline_event_type type; /* its id is its position in the plan */
	const enum field_rule *rules;   /* one for each field */
	const char *object_name;
	LIST_OF(const struct plan_action *) reports;
};

/* What a probe of the request became. */
struct planned_probe {
	const char *text;
	enum probe_need need;
	LIST_OF(const struct plan_event *) events;
};

/* A TERM_ADDRESS has the position of one of these as its number, and a name as its reason. */
struct plan_address {
	const struct tapline_object *object;
	uint64_t address;
};

struct plan {
	struct arena arena;
	LIST_OF(const struct plan_site *) sites; /* those that can be armed */
	LIST_OF(const struct plan_event *) events;
	LIST_OF(struct planned_probe) probes;
	LIST_OF(struct plan_address) addresses;
	size_t refused_guards;
	bool has_other_events;
	bool is_complete;    /* every argument can be had at some site */
	bool wants_mappings; /* values name code, which takes the mappings */
};

void plan_destroy(struct plan *plan);
/* Each site, and how each argument is read. */
const char *plan_explain(const struct plan *plan, struct arena *arena);

#endif
