/* SPDX-License-Identifier: MIT */
/*
 * Where a tracepoint's own chain is junk, a kprobe lends it one. This chain probe sits on the
 * function that calls the tracepoint's handlers, or on the call itself where that function is
 * inlined, so it fires just before, on the same CPU.
 */
#ifndef TRACEFS_CHAIN_PROBES_H
#define TRACEFS_CHAIN_PROBES_H

#include "common/tracefs/tracepoints.h"

/* A flag of sites that the host knows nothing of. */
#define SITE_IS_CHAIN_PROBE (1U << 31)

/* A zeroed one is empty. */
struct chain_probes {
	struct tapline_request request; /* the host's, with the chain probes after its sites */
	const struct tapline_site **sites;
	struct tapline_object kernel;
	struct chain_probe *items;
	uint32_t count;
};

/* Arm `probes->request` afterwards. */
int chain_probes_add(struct chain_probes *probes, const struct tapline_request *request,
                     const struct tracepoints *tracepoints, const struct tracefs *tracefs,
                     const struct tapline_setup *setup, struct tapline_error *error);
void chain_probes_release(struct chain_probes *probes);

/* Keeps the chain of a hit of this site. */
void chain_probes_keep(const struct tapline_site *site, const struct tapline_sample *sample);
/* Gives a tracepoint's sample the chain that its chain probe has just had, if there is one. */
void chain_probes_lend(struct chain_probes *probes, struct tapline_sample *sample);
/* After a loss, what is kept may belong to an event that never comes. */
void chain_probes_forget(struct chain_probes *probes);

#endif
