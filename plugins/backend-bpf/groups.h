/* SPDX-License-Identifier: MIT */
/*
 * Handlers. Closing a kernel event is slow, so many sites share one, and its handler must find out
 * which was hit. It goes by the address: the whole of it in the kernel proper, and elsewhere the
 * low 12 bits, which are the same wherever the code is loaded. Sites that this could confuse go to
 * different groups.
 */
#ifndef BPF_GROUPS_H
#define BPF_GROUPS_H

#include "backend-bpf/scope.h"
#include "backend-bpf/site.h"

struct group {
	struct choice *choices; /* by rising address */
	uint32_t count;
	uint32_t instruction_count;
	int handler;
	int pager; /* runs first, and may sleep; or -1 */
};

/* A zeroed one is empty. */
struct groups {
	struct group *items;
	uint32_t count;
};

/* Whether no address could tell its hits from those of other sites. */
bool groups_leave_alone(const struct tapline_site *site, bool names_returns);
/* Puts each compiled site in a group, and gives its handling the position of that, plus 1. */
int groups_form(struct groups *groups, const struct site *sites, struct handling *handlings,
                uint32_t site_count, struct tapline_error *error);
int group_load(struct group *group, const struct memory *memory, const struct scope *scope,
               struct tapline_error *error);
void groups_release(struct groups *groups);

#endif
