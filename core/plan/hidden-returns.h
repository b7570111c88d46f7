/* SPDX-License-Identifier: MIT */
#ifndef PLAN_HIDDEN_RETURNS_H
#define PLAN_HIDDEN_RETURNS_H

#include "debug/source.h"
#include "plan/points.h"
#include "syntax/cfg.h"

struct hidden_return {
	const char *macro; /* one that may hold a `return`; may be NULL */
	bool is_sure;      /* some statement holds one, or a `goto` */
};

/* `cfg` is the instance's, from `source`. */
struct hidden_return hidden_return_find(struct resolver *resolver, struct instance *instance,
                                        const struct cfg *cfg, const struct source *source);

#endif
