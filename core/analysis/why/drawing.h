/* SPDX-License-Identifier: MIT */
/* Turns the marks of a failed call into the lines and notes to show. */
#ifndef ANALYSIS_WHY_DRAWING_H
#define ANALYSIS_WHY_DRAWING_H

#include "analysis/why/trails.h"

/* Sets the trail's label and lines, from the marks at hand. */
void trail_draw(const struct trails *trails, struct arena *arena, struct trail *trail,
                const struct tapline_value *result, const struct steps *steps);

#endif
