/* SPDX-License-Identifier: MIT */
/* Sites' conditions as the kernel's event filters. What cannot be said there counts as true. */
#ifndef TRACEFS_FILTER_H
#define TRACEFS_FILTER_H

#include "common/tracefs/layout.h"

/* Before the layout: adds fields with the width and sign that the site's condition compares. */
void filter_prepare(struct recipe *recipe);
/* Adds the event's tests to those in the line, as far as they fit. */
void filter_write(const struct probe_event *event, struct line *line);
/* Opens one more test that must hold. */
void filter_begin_test(struct line *line);

#endif
