/* SPDX-License-Identifier: MIT */
/* The pointers to functions in a program's file. */
#ifndef OBJECT_IMPORTS_H
#define OBJECT_IMPORTS_H

#include "object/object.h"

struct definition {
	struct object *object;
	uint64_t address;
};

typedef LIST_OF(struct definition) definition_list;

/*
 * The functions that the dynamic linker is likely to put in a slot: one for each version of the
 * symbol. A process can still bind another, as with LD_PRELOAD.
 */
definition_list object_slot_targets(struct object *object, uint64_t slot, bool in_libraries,
                                    struct arena *arena);
/* As it is in the file, before any relocation. */
uint64_t object_word_at(struct object *object, uint64_t address);
/* Whether the number occurs in anything that is loaded: data, code, relocations or exports. */
bool object_may_hold_address(struct object *object, uint64_t address);

#endif
