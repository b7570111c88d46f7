/* SPDX-License-Identifier: MIT */
/* Some kernels cannot unwind a function until its prologue is done. This finds such sites. */
#ifndef PLAN_PROLOGUE_H
#define PLAN_PROLOGUE_H

#include "plan/points.h"

/* Moves the entries that `spec` asks for past their prologues, if the start gives no chain. */
void points_move_for_stacks(point_list *points, const struct probe_spec *spec);

/* Whether, at an address, the function's prologue has ended and no epilogue has begun. */
bool prologue_is_complete(struct object *object, const struct symbol *function, uint64_t address);
/* Whether the site wants a stack that only a copy of the kernel's can give. */
bool prologue_spoils_chain(struct object *object, const struct tapline_site *site);

/* Kernels whose return trampoline has this name, those before 5.16, cannot unwind through it. */
#define OLD_TRAMPOLINE "kretprobe_trampoline"

/* Whether a return's stack must be taken at the function's entry. */
bool return_spoils_chain(struct object *object);

#endif
