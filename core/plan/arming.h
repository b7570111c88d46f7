/* SPDX-License-Identifier: MIT */
/* A plan on one running system: its sites as the backend gets them, and those that it refused. */
#ifndef PLAN_ARMING_H
#define PLAN_ARMING_H

#include "base/map.h"
#include "base/reporter.h"
#include "plan/offload.h"

struct arming {
	const struct plan *plan;
	struct arena arena;
	const struct tapline_site **sites; /* one for each of the plan's, as are the refusals */
	const char **refusals;
	uint32_t refused_count;
	uint64_t *addresses; /* where each of the plan's is now */
	struct map leaks;    /* the bodies that a refusal has made leak */
};

typedef LIST_OF(const struct tapline_location *) location_list;

/* The offload may be NULL. */
struct arming *arming_create(const struct plan *plan, const struct offload *offload);
void arming_destroy(struct arming *arming);

void arming_refuse_site(struct arming *arming, uint32_t site, const char *reason);
/* Warns of the sites left out, by reason. Fails if nothing is left to trace. */
int arming_check(struct arming *arming, const struct reporter *reporter,
                 struct tapline_error *error);
/* Where the probe with this number would have fired, but is not armed. */
location_list arming_unarmed_locations(struct arming *arming, size_t probe);

static inline bool arming_body_leaks(const struct arming *arming, const struct plan_body *body)
{
	return body->leaks || map_get(&arming->leaks, (uintptr_t)body, 0);
}

/* Fails if nothing would be left to trace, even if the backend armed every site. */
int plan_check(const struct plan *plan, struct tapline_error *error);
size_t count_guards(const struct plan_site *site);
/* A copy of a site and its captures, with the given function's copy of each place. */
struct tapline_site
site_copy(struct arena *arena, const struct tapline_site *site,
          const struct tapline_place *(*copy_place)(struct arena *arena,
                                                    const struct tapline_place *place));

#endif
