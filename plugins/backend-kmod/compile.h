/* SPDX-License-Identifier: MIT */
/* Turns the SDK's sites into the module's. */
#ifndef KMOD_COMPILE_H
#define KMOD_COMPILE_H

#include <tapline/site.h>

#include "backend-kmod/module/abi.h"

/* Large: keep one, and reuse it. `site` points into the rest. */
struct compiled_site {
	struct kmod_site site;
	struct kmod_place places[KMOD_MAX_PLACES];
	struct kmod_op ops[2 * KMOD_MAX_OPS];
	uint32_t op_count; /* goes on counting when `ops` is full */
};

/*
 * Each capture stores one value, except the task's name, which every record has. The caller sets
 * the site's number, max_active and file. `string_size` is for strings that have no limit.
 */
int compile_site(const struct tapline_site *site, uint32_t string_size,
                 struct compiled_site *compiled, struct tapline_error *error);

#endif
