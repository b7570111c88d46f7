/* SPDX-License-Identifier: MIT */
/* Filters of names: globs joined by '!', '&', '|' and brackets. */
#ifndef SPEC_FILTER_H
#define SPEC_FILTER_H

#include "base/memory.h"

struct filter;

/* The result lives in the arena. An error's hint points at the column. */
const struct filter *filter_parse(struct arena *arena, const char *text,
                                  struct tapline_error *error);
bool filter_matches(const struct filter *filter, const char *name);
/* For a thing with several names: a glob holds if it matches any of them. */
bool filter_matches_any(const struct filter *filter, const char *const *names, size_t count);

#endif
