/* SPDX-License-Identifier: MIT */
/* Planning: from probes and a target to sites, captures, and how to finish their values. */
#ifndef PLAN_REQUEST_H
#define PLAN_REQUEST_H

#include <tapline/backend.h>

#include "plan/plan.h"
#include "plan/resolver.h"
#include "spec/spec.h"

enum code_point_kind {
	CODE_INSTRUCTION, /* just before it runs */
	CODE_ENTRY,       /* of the function that starts there, once for each call */
	CODE_RETURN,      /* of that function; ahead of any other probe's report of it */
};

/* A point that an analysis has found in the code, and the numbers to read there. */
struct code_point {
	enum code_point_kind kind;
	struct object *object;
	uint64_t address;
	bool if_taken;               /* of a conditional jump */
	const struct term *terms[3]; /* each may be NULL */
};

/* The fields of the one event that a list of them makes. */
enum {
	CODE_FIELD_INDEX, /* of the point, in its list */
	CODE_FIELD_FRAME, /* the canonical frame address */
	CODE_FIELD_TERMS,
	CODE_FIELD_COUNT = CODE_FIELD_TERMS + 3
};

typedef LIST_OF(struct code_point) code_point_list;

struct plan_probe {
	const struct probe_spec *spec;
	struct object *object;
	enum probe_need need;
	bool stacks;
	bool infers_lines;             /* the analysis works out which steps ran unseen */
	const code_point_list *points; /* if not NULL, the spec gives only names */
};

struct plan_request {
	const struct plan_probe *probes;
	size_t probe_count;
	const struct tapline_backend *backend;
	void *backend_instance;
	bool has_other_events; /* the trace has tracepoints too */
	size_t max_sites;      /* for one probe; 0: the default */
};

/* The plan outlives the resolver and the request. Warnings go to the target's reporter. */
struct plan *plan_create(struct resolver *resolver, const struct plan_request *request,
                         struct tapline_error *error);

#endif
