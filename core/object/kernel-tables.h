/* SPDX-License-Identifier: MIT */
/* Branches of a kernel or a module that are in its tables, and not in its code. */
#ifndef OBJECT_KERNEL_TABLES_H
#define OBJECT_KERNEL_TABLES_H

#include "object/object.h"

enum listed_branch {
	LISTED_FIXUP = 1, /* where an instruction goes on after a fault */
	LISTED_KEY = 2,   /* where a static key's instruction jumps, whenever it is a jump */
};

/* Where the instruction at an address may lead, or 0. */
uint64_t object_listed_target(struct object *object, enum listed_branch kind, uint64_t address);
/* Whether a branch of either kind leads to an address. */
bool object_is_listed_target(struct object *object, uint64_t address);

#endif
