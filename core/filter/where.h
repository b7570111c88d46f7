/* SPDX-License-Identifier: MIT */
/* --where: a C-like test of events. */
#ifndef FILTER_WHERE_H
#define FILTER_WHERE_H

#include "base/reporter.h"
#include "filter/selector.h"
#include "plan/offload.h"

struct where;

/* A test of a value that the event lacks, or that could not be read, is neither true nor false. */
enum verdict { VERDICT_FALSE, VERDICT_UNKNOWN, VERDICT_TRUE };

/* It lives in the arena. An error's hint points at the column. */
struct where *where_parse(struct arena *arena, const char *text, struct tapline_error *error);
bool where_mentions(const struct where *where, const char *name);
/* Finds each name among the types. Call it once, before any of those below. */
int where_bind(struct where *where, const type_list *types, struct tapline_error *error);
enum verdict where_test(struct where *where, const struct tapline_event *event);
/* False if the type lacks values without which the test is never true. */
bool where_can_match(const struct where *where, const struct tapline_event_type *type);
/* Warns of names such as TASK_RUNNING that were compared with numbers, and named none. */
void where_warn_of_names(const struct where *where, const struct reporter *reporter);
/* For each site, what a backend can test of it. The plan's types must be the first bound. */
const struct tapline_condition **where_conditions(const struct where *where,
                                                  const struct plan *plan);
/* Likewise, as a filter for a backend that evaluates expressions. */
void where_offload(const struct where *where, struct offload *offload);

#endif
