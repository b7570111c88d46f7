/* SPDX-License-Identifier: MIT */
/* Has a backend count events in an analysis's place, and turns its rows back into events. */
#ifndef ANALYSIS_COUNTING_H
#define ANALYSIS_COUNTING_H

#include "analysis/analysis.h"
#include "analysis/known-stacks.h"
#include "plan/offload.h"
#include "stream/finish.h"

struct counting;

/*
 * Gives an aggregation to each site whose events the backend can tell apart as finely as the
 * grouping does. `is_filtered`: only those with a filter. It lives in the offload's arena.
 * `stacks` is NULL if the backend cannot learn any.
 */
struct counting *counting_create(struct offload *offload, const struct grouping *grouping,
                                 const type_list *types, bool is_filtered,
                                 struct known_stacks *stacks);
/* The finisher needs its arena and its stacks. False if the row belongs to no aggregation. */
bool counting_read_row(const struct counting *counting, const struct tapline_counts *row,
                       struct finisher finisher, struct tapline_event *event,
                       struct repeats *repeats);

#endif
