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
typedef LIST_OF(uint64_t) address_list;
typedef LIST_OF(struct object *) object_list;

/* The programs that the command and the processes to be traced run, as far as they open. */
object_list target_traced_programs(struct target *target, struct arena *arena);
/* The slots of `object` for the functions that `library` exports at these addresses. */
address_list object_slots_for(struct object *object, struct object *library,
                              const address_list *functions, struct arena *arena);

/*
 * The functions that the dynamic linker is likely to put in a slot: one for each version of the
 * symbol, and a traced program's own. A process can still bind another, as with LD_PRELOAD.
 */
definition_list object_slot_targets(struct object *object, uint64_t slot, bool in_libraries,
                                    struct arena *arena);
/* The symbol that a slot is bound to; or NULL, and the address in the same file or 0. */
const char *object_slot_content(struct object *object, uint64_t slot, uint64_t *address);
/* As it is in the file, before any relocation. */
uint64_t object_word_at(struct object *object, uint64_t address);
/* Whether the number occurs in anything that is loaded: data, code, relocations or exports. */
bool object_may_hold_address(struct object *object, uint64_t address);

#endif
