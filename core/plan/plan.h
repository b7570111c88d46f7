/* SPDX-License-Identifier: MIT */
/* Planning: from probes and a target to sites, captures, and how to finish their values. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include <tapline/backend.h>

#include "object/target.h"
#include "spec/spec.h"

struct plan;

typedef LIST_OF(const struct tapline_location *) location_list;

/* What comes of a probe none of whose sites can be armed. */
enum probe_need {
	PROBE_WANTED,    /* a warning; a failure if nothing else is left to trace */
	PROBE_ESSENTIAL, /* a failure */
	PROBE_OPTIONAL,  /* nothing */
};

struct plan_probe {
	const struct probe_spec *spec;
	struct object *object;
	enum probe_need need;
};

/* All that it points to must outlive the plan. */
struct plan_request {
	struct target *target;
	const struct plan_probe *probes;
	size_t probe_count;
	const struct tapline_backend *backend;
	void *backend_instance;
	bool stacks;
	bool has_other_events; /* the trace has tracepoints too */
	bool no_inlines;
	size_t max_sites; /* for one probe; 0: the default */
};

/* Warnings go to the target's reporter. */
struct plan *plan_create(const struct plan_request *request, struct tapline_error *error);
void plan_destroy(struct plan *plan);

/* Their ids count from 0. */
const struct tapline_event_type *const *plan_types(const struct plan *plan, uint32_t *count);
/* The first type of the request's probe with this number; NULL if it has none. */
const struct tapline_event_type *plan_probe_type(const struct plan *plan, size_t probe);
const struct tapline_site *const *plan_sites(const struct plan *plan, uint32_t *count);

/* Notes that the backend did not arm a site. */
void plan_refuse_site(struct plan *plan, uint32_t site, const char *reason);
/* After arming: warns of the sites left out, by reason. Fails if nothing is left to trace. */
int plan_check_armed(struct plan *plan, struct tapline_error *error);
/* After arming: where the request's probe with this number would have fired, but is not armed. */
location_list plan_unarmed_locations(struct plan *plan, size_t probe);

/* Each site, and how each argument is read. The text lives as long as the plan. */
const char *plan_explain(struct plan *plan);
/* Whether every argument can be had at some site. */
bool plan_is_complete(const struct plan *plan);
/* Whether values name code in programs, which takes their mappings. */
bool plan_wants_mappings(const struct plan *plan);

/*
 * For filtering in the kernel. Returns the type of the one event that a site feeds, or NULL if its
 * hits serve anything else too and must all be kept.
 */
const struct tapline_event_type *plan_sole_type(const struct plan *plan, uint32_t site);
/* If at such a site the field is just a capture, sets the capture, width and sign of `subject`. */
bool plan_field_as_capture(const struct plan *plan, uint32_t site, uint32_t field,
                           struct tapline_condition *subject);
void plan_set_condition(struct plan *plan, uint32_t site,
                        const struct tapline_condition *condition);

#endif
