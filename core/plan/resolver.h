/* SPDX-License-Identifier: MIT */
/* What finding probe points keeps between one question and the next. */
#ifndef PLAN_RESOLVER_H
#define PLAN_RESOLVER_H

#include "object/target.h"
#include "plan/flow.h"

/* Set the first three members and zero the rest. What is worked out lives until it is released. */
struct resolver {
	struct target *target;
	bool no_inlines;
	bool is_for_trace; /* else for persistent definitions, which have no hidden sites */
	struct arena arena;
	struct map debugs;            /* by object */
	struct map btfs;              /* by object */
	struct map flows;             /* by function, or by object and start */
	struct map bodies, exit_maps; /* by object and start */
	struct map branches;          /* by object and section */
	struct map copies;            /* by object and the hash of what was asked */
	struct map source_flows;      /* by instance */
	struct map flags;             /* by unit or object, and the hash of a prefix */
};

/* Leaves it empty. */
void resolver_release(struct resolver *resolver);
const struct reporter *resolver_reporter(const struct resolver *resolver);
/* NULL without debuginfo. The error may be NULL. */
struct debug *resolver_debug(struct resolver *resolver, struct object *object,
                             struct tapline_error *error);
/* For a kernel or a module without debuginfo. Says, once, what that would add. */
struct btf_file *resolver_btf(struct resolver *resolver, struct object *object,
                              struct tapline_error *error);
struct flow *resolver_flow(struct resolver *resolver, struct function *function);
/* For code that no debuginfo describes. */
struct flow *resolver_flow_from(struct resolver *resolver, struct object *object, uint64_t start);

#endif
