/* SPDX-License-Identifier: MIT */
/* Moves a kernel function's probe past its prologue, where the start would give no stack. */
#ifndef PLAN_PROLOGUE_H
#define PLAN_PROLOGUE_H

#include "plan/points.h"

/* Leaves the points as they are unless they are the entries that `spec` asks for. */
void points_move_for_stacks(point_list *points, const struct probe_spec *spec);

#endif
