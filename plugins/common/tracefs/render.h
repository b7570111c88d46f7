/* SPDX-License-Identifier: MIT */
/* Writes persistent definitions in the kernel's syntax, laid out as `perf probe -D` prints them. */
#ifndef TRACEFS_RENDER_H
#define TRACEFS_RENDER_H

#include <tapline/backend.h>

#include "common/tracefs/support.h"

int render_definition(const struct tapline_definition *definition, struct line *line,
                      struct tapline_error *error);
/* Adds [NAME=]FETCH[:TYPE] to the line. */
int render_argument(const struct tapline_place *site, const struct tapline_capture *capture,
                    struct line *line, struct tapline_error *error);

void render_program_place(const char *path, const struct tapline_site *site, struct line *line);
/* False, with nothing written, if the place has no anchor that the syntax takes. */
bool render_anchored_place(const struct tapline_place *place, struct line *line);

#endif
