/* SPDX-License-Identifier: MIT */
/*
 * Where a tracepoint's own chain is junk, a kprobe lends it one. This herald sits on the function
 * that calls the tracepoint's handlers, or on the call itself where that function is inlined, so it
 * fires just before, on the same CPU.
 */
#ifndef TRACEFS_HERALDS_H
#define TRACEFS_HERALDS_H

#include "backend-tracefs/tracepoints.h"

/* A flag of sites that the host knows nothing of. */
#define SITE_IS_HERALD (1U << 31)

/* A zeroed one is empty. */
struct heralds {
	struct tapline_request request; /* the host's, with the heralds after its sites */
	const struct tapline_site **sites;
	struct tapline_object kernel;
	struct herald *items;
	uint32_t count;
};

/* Arm `heralds->request` afterwards. */
int heralds_add(struct heralds *heralds, const struct tapline_request *request,
                const struct tracepoints *tracepoints, const struct tracefs *tracefs,
                const struct tapline_setup *setup, struct tapline_error *error);
void heralds_release(struct heralds *heralds);

/* Keeps the chain of a hit of this site. */
void heralds_keep(const struct tapline_site *site, const struct tapline_sample *sample);
/* Gives a tracepoint's sample the chain that its herald has just had, if there is one. */
void heralds_lend(struct heralds *heralds, struct tapline_sample *sample);
/* After a loss, what is kept may belong to an event that never comes. */
void heralds_forget(struct heralds *heralds);

#endif
