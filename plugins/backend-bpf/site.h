/* SPDX-License-Identifier: MIT */
/* What a handler does at one site. */
#ifndef BPF_SITE_H
#define BPF_SITE_H

#include "backend-bpf/memory.h"
#include "backend-bpf/reads.h"

/* A return's record holds its entry's here. */
#define ENTRY_AT ((uint32_t)sizeof(struct record_header))

struct site {
	struct graph graph; /* zeroed if the site has no handler */
	uint32_t position;
	/* Those of the request's that the handler takes on; each may be NULL. */
	const struct tapline_expression *filter;
	const struct tapline_aggregation *aggregation;
	const struct tapline_pairing *pairing;
	const struct site *entry; /* of a pairing; at the entry, the site itself */

	bool has_paging; /* its pages are to be touched first, by a program that may sleep */
	struct code body, paging;
};

/* What the instructions of one site are made with. */
struct compiler {
	struct code *code;
	const struct site *site;
	const struct memory *memory;
	const struct switcher *switcher;
	bool ids_are_global;
	label drop, deliver;
};

/* Makes the site's body and its paging. Both end by leaving the program. */
int site_compile(struct site *site, const struct memory *memory, const struct switcher *switcher,
                 bool ids_are_global, struct tapline_error *error);
void site_release(struct site *site);

/* Gives up the lane, and leaves the program. `delivers`: the event's own sample is to follow. */
void emit_leave(struct code *code, bool in_program, bool delivers);

#endif
