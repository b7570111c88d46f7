/* SPDX-License-Identifier: MIT */
/* The kernel's per-CPU variables. */
#ifndef DEBUG_PER_CPU_H
#define DEBUG_PER_CPU_H

#include "debug/position.h"

bool address_is_per_cpu(struct object *object, uint64_t address);
/* The address of this CPU's copy of the variable at such an address. */
const struct term *per_cpu_variable(const struct position *pos, struct object *object,
                                    uint64_t address);
/* As this_cpu_ptr(). A pointer into this CPU's copy of a variable stays as it is. */
const struct term *per_cpu_pointer(const struct position *pos, const struct term *pointer);

#endif
