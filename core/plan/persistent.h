/* SPDX-License-Identifier: MIT */
/*
 * Sites for probes that outlive tapline. Nobody finishes their values, so each argument must be one
 * capture that is right as it stands.
 */
#ifndef PLAN_PERSISTENT_H
#define PLAN_PERSISTENT_H

#include "plan/lvalue.h"

struct persistent_site {
	const struct tapline_site *site;
	const char *function; /* or the marker's name; NULL if there is neither */
	const char *provider; /* of a marker; else NULL */
};

typedef LIST_OF(struct persistent_site) persistent_site_list;

/*
 * Adds at least one site, those with the most captures first. An argument that only some sites can
 * have is left out of the others, with a warning.
 */
int persistent_sites(struct resolver *resolver, struct object *object,
                     const struct probe_spec *spec, size_t max_sites, persistent_site_list *sites,
                     struct tapline_error *error);

/* persistent-capture.c. `is_typed`: the place's type is the source's, not just a machine word. */
int persistent_capture(const struct lexical_scope *scope, const struct lvalue *lvalue,
                       const struct display_type *display, bool is_typed,
                       struct tapline_capture *capture);

#endif
