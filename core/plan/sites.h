/* SPDX-License-Identifier: MIT */
/* The inside of a plan: its sites, and what is done with each hit. */
#ifndef PLAN_SITES_H
#define PLAN_SITES_H

#include "plan/plan.h"
#include "plan/shape.h"

/* One kind of thing to remember about a call, while it lasts. Its address is its identity. */
struct memo {
	struct action *action;      /* whose hit it keeps; NULL for a flag or a step's values */
	const struct route *route;  /* along which the call is followed; may be NULL */
	const struct memo *callers; /* with a route: at which return address a site waits */
};

/* Which call a hit belongs to, and what to look up for it. */
struct recall {
	const struct memo *memo;  /* NULL: nothing */
	const struct term *frame; /* lowered */
};

/* In the order that they are done at one site. */
enum action_kind {
	ACTION_ALLOW,    /* forgets `own` */
	ACTION_ARRIVE,   /* the call `own` may have come to the start of `body` */
	ACTION_REMEMBER, /* keeps this hit as `own` */
	ACTION_REPORT,
	ACTION_REPORT_RETURN,
	ACTION_REPORT_FOLLOWED, /* a return, if the call has been followed to here */
	ACTION_LEAVE,           /* the call `own` makes `tail_call` */
	ACTION_CALL,            /* forgets `own`, and notes that a site awaits the next one */
	ACTION_SUPPRESS,        /* sets the flag `own` */
};

struct action {
	enum action_kind kind;
	struct site *site;
	struct neighbour neighbour;
	const struct term *flags; /* lowered; for the neighbour's branch */
	struct recall own;
	struct recall guard; /* if this flag is set, clear it and do nothing */

	/* For following calls. */
	struct body *body;
	const struct tail_call *tail_call;
	const struct term *return_address; /* lowered */
	bool is_at_start;                  /* of the function: entry values are the present ones */
	bool keeps_stack;

	/* The rest is for reports. */
	struct recall entry; /* the hit at the call's entry */
	bool needs_entry;    /* without it, this is no return of a call at all */
	bool begins_call;    /* of a step: no value has been shown yet */
	bool stack_from_entry;
	struct event *event;
	const struct point *point;
	struct tapline_location location;
	LIST_OF(struct shape *) shapes; /* one for each field; NULL where it is absent */
};

struct site {
	struct tapline_site public;
	struct tapline_place place;
	struct object *object;
	const char *refusal; /* NULL unless it is not armed */
	LIST_OF(const struct tapline_capture *) captures;
	LIST_OF(const struct term *) terms; /* what each capture reads */
	LIST_OF(struct action *) actions;
	struct memo by_frame, by_registers;
};

struct field {
	struct tapline_field public;
	const struct argument_spec *argument; /* NULL if the user did not name it singly */
	bool is_had;                          /* at some site */
	bool is_meaningless;                  /* its names mean nothing at any site */
	bool only_if_changed;
	bool is_duration;
	const struct term *absence; /* why not, at a site that lacks it */
};

struct event {
	struct tapline_event_type type;
	const struct plan_probe *probe;
	LIST_OF(struct field *) fields;
	LIST_OF(struct action *) reports;
	struct memo shown; /* of steps */
};

struct plan {
	struct plan_request request;
	struct resolver resolver;
	struct arena *arena;
	struct map sites_by_place;
	struct map guard_memos; /* by guard list, and the action that it serves */
	LIST_OF(struct site *) sites;
	LIST_OF(struct event *) events;
	/* For the backend and the outputs. */
	LIST_OF(const struct tapline_site *) offered;
	LIST_OF(const struct tapline_event_type *) types;
	bool wants_mappings;
};

static inline struct site *plan_site(const struct plan *plan, uint32_t index)
{
	return CONTAINER_OF(plan->offered.items[index], struct site, public);
}

/* sites.c */
struct site *site_in(struct plan *plan, struct object *object, uint64_t start, uint64_t address,
                     bool is_return);
/* In the point's function. */
struct site *site_at(struct plan *plan, const struct point *point, uint64_t address,
                     bool is_return);
struct action *add_action(struct plan *plan, struct site *site, enum action_kind kind,
                          const struct neighbour *neighbour);
/* Replaces a term with one over the captures of the action's site. */
const struct term *lower_for(struct plan *plan, struct action *action, const struct term *term);
/* Adds the action that reports hits of a point, with the hidden sites that it needs. */
struct action *report_point(struct plan *plan, struct event *event, const struct point *point);
/* Replaces a shape's terms with ones over captures. `at_entry`: read it as the call begins. */
void lower_shape(struct plan *plan, struct action *report, struct shape *shape, bool at_entry);
void offer_sites(struct plan *plan);

/* pairing.c */
const struct term *lower_frame(struct plan *plan, struct action *action, struct spot spot);
/* Hidden sites set and clear a flag for the call; the guarded action looks at it. */
void add_guards(struct plan *plan, const struct point *point, const guard_list *guards,
                struct action *guarded, const void *user);
/* Pairs a report with a hidden site at the entry of its call. Returns why it cannot, or NULL. */
const struct term *pair_with_entry(struct plan *plan, struct action *report);
bool has_partial_registers(const struct point *point);

/* refusals.c: fails if nothing is left to trace. */
int plan_check_sites(struct plan *plan, struct tapline_error *error);

/* fields.c: gives each of an event's reports its shapes. */
int add_fields(struct plan *plan, struct event *event, struct tapline_error *error);
void warn_of_absent_fields(struct plan *plan, const struct event *event);

#endif
