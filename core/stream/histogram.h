/* SPDX-License-Identifier: MIT */
/* --hist: how one value is distributed, for each event type, in bounded memory. */
#ifndef STREAM_HISTOGRAM_H
#define STREAM_HISTOGRAM_H

#include "stream/selector.h"

struct histogram;

/* The types must outlive it. */
struct histogram *histogram_create(const char *name, const type_list *types,
                                   struct tapline_error *error);
void histogram_destroy(struct histogram *histogram);
/* Has each event count by this value of it, and not once. The name must outlive the histogram. */
int histogram_weigh(struct histogram *histogram, const char *name, struct tapline_error *error);

void histogram_add(struct histogram *histogram, const struct tapline_event *event);
/* Lines of text, safe on a terminal. */
const char *histogram_draw(const struct histogram *histogram, struct arena *arena);

#endif
