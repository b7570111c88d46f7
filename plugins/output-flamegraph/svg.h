/* SPDX-License-Identifier: MIT */
/* Draws a profile as one SVG element, which is whole without its script. */
#ifndef OUTPUT_FLAMEGRAPH_SVG_H
#define OUTPUT_FLAMEGRAPH_SVG_H

#include "common/profile.h"

/* The text of viewer.js, which make puts into a C file. */
extern const char viewer_script[];

/* A failure stays in the profile's writer. */
void svg_draw(struct profile *profile, const struct tapline_totals *totals);
/* Writes the graph's title, as text that is safe in XML and HTML. */
void svg_write_title(struct profile *profile);

#endif
