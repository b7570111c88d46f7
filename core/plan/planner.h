/* SPDX-License-Identifier: MIT */
/* A plan in the making, which still points into the debuginfo. plan.h has the finished one. */
#ifndef PLAN_PLANNER_H
#define PLAN_PLANNER_H

#include "plan/lvalue.h"
#include "plan/request.h"

struct memo {
	struct action *action; /* whose hit it keeps; NULL for a flag or a step's values */
	const struct exit_map *exit_map; /* along which the call is followed; may be NULL */
};

struct recall {
	const struct memo *memo;  /* NULL: nothing */
	const struct term *frame; /* lowered */
};

struct action {
	enum action_kind kind;
	struct site *site;
	struct neighbour neighbour;
	const struct term *flags;
	struct recall own;
	struct recall guard;
	struct body *body;
	const struct tail_call *tail_call;
	const struct term *return_address;
	bool is_at_start; /* of the function: entry values are the present ones */
	bool keeps_stack;
	struct recall entry;
	bool needs_entry;
	bool begins_call;
	bool stack_from_entry;
	struct event *event;
	const struct point *point;
	struct tapline_location location;
	const char *site_name;
	LIST_OF(struct shape *) shapes;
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
	bool in_goroutine;
};

struct field {
	struct tapline_field public;
	const struct argument_spec *argument; /* NULL if the user did not name it singly */
	bool is_had;                          /* at some site */
	bool is_meaningless;                  /* its names mean nothing at any site */
	enum field_rule rule;
	const struct term *absence; /* why not, at a site that lacks it */
};

struct event {
	struct tapline_event_type type;
	const struct plan_probe *probe;
	LIST_OF(struct field *) fields;
	LIST_OF(struct action *) reports;
	struct memo shown; /* of steps */
};

struct planner {
	const struct plan_request *request;
	struct resolver *resolver;
	struct arena *arena;
	struct map sites_by_place;
	struct map event_names; /* by their hashes */
	struct map missing_sources;
	struct map guard_memos; /* by guard list, and the action that it serves */
	LIST_OF(struct site *) sites;
	LIST_OF(struct event *) events;
	bool wants_mappings;
};

/* sites.c */
struct site *site_in(struct planner *planner, struct object *object, uint64_t start,
                     uint64_t address, bool is_return);
/* In the point's function. */
struct site *site_at(struct planner *planner, const struct point *point, uint64_t address,
                     bool is_return);
struct action *add_action(struct planner *planner, struct site *site, enum action_kind kind,
                          const struct neighbour *neighbour);
/* Replaces a term with one over the captures of the action's site. */
const struct term *lower_for(struct planner *planner, struct action *action,
                             const struct term *term);
/* Adds the action that reports hits of a point, with the hidden sites that it needs. */
struct action *report_point(struct planner *planner, struct event *event,
                            const struct point *point);
/* Replaces a shape's terms with ones over captures. `at_entry`: read it as the call begins. */
void lower_shape(struct planner *planner, struct action *report, struct shape *shape,
                 bool at_entry);

/* pairing.c */
const struct term *lower_frame(struct planner *planner, struct action *action, struct position pos);
/* Hidden sites set and clear a flag for the call; the guarded action looks at it. */
void add_guards(struct planner *planner, const struct point *point, const guard_list *guards,
                struct action *guarded, const void *user);
/* Pairs a report with a hidden site at the entry of its call. Returns why it cannot, or NULL. */
const struct term *pair_with_entry(struct planner *planner, struct action *report);

/* export.c */
struct plan *planner_export(const struct planner *planner);

/* fields.c: gives each of an event's reports its shapes. */
int add_fields(struct planner *planner, struct event *event, struct tapline_error *error);
void warn_of_absent_fields(struct planner *planner, const struct event *event);

#endif
