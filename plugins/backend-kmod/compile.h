/* SPDX-License-Identifier: MIT */
/* Turns the SDK's sites into the module's. */
#ifndef KMOD_COMPILE_H
#define KMOD_COMPILE_H

#include <tapline/site.h>

#include "backend-kmod/module/program.h"

/* A string without a limit of its own is cut where tracefs cuts it. */
#define DEFAULT_STRING_LIMIT 4095

/* Large: keep one, and reuse it. `site` points into the rest. */
struct compiled_site {
	struct kmod_site site;
	struct kmod_place places[KMOD_MAX_PLACES];
	struct kmod_op ops[2 * KMOD_MAX_OPS];
	uint32_t op_count; /* goes on counting when `ops` is full */
};

/*
 * Each capture stores one value, except the task's name, which every record has. The caller sets
 * the site's number and max_active.
 */
int compile_site(const struct tapline_site *site, struct compiled_site *compiled,
                 struct tapline_error *error);

#endif
