/* SPDX-License-Identifier: MIT */
/* --by, --sum and --hist: events counted by their values. */
#ifndef ANALYSIS_TABLE_TABLE_H
#define ANALYSIS_TABLE_TABLE_H

#include "analysis/analysis.h"

/* One row for each event type and key, for the outputs. A `top` of 0 shows all rows. */
struct analysis *table_create(const struct grouping *grouping, uint64_t top,
                              const struct reporter *reporter);
/* One histogram for each event type and name, for standard error. The weight may be NULL. */
struct analysis *histograms_create(const string_list *names, const char *weight);

#endif
