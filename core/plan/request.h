/* SPDX-License-Identifier: MIT */
/* Planning: from probes and a target to sites, captures, and how to finish their values. */
#ifndef PLAN_REQUEST_H
#define PLAN_REQUEST_H

#include <tapline/backend.h>

#include "plan/plan.h"
#include "plan/resolver.h"
#include "spec/spec.h"

struct plan_probe {
	const struct probe_spec *spec;
	struct object *object;
	enum probe_need need;
	bool stacks;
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
