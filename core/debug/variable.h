/* SPDX-License-Identifier: MIT */
/* Parameters and local variables: which are in scope at a spot, and where they are. */
#ifndef DEBUG_VARIABLE_H
#define DEBUG_VARIABLE_H

#include "debug/spot.h"

struct variable {
	const char *name;
	Dwarf_Die die;
	struct instance *instance;
	uint32_t line;
	int depth; /* of the block that declares it */
	bool is_parameter;
	bool is_in_block; /* the spot lies in that block's code */
};

typedef LIST_OF(struct variable) variable_list;

/* All of an instance's, hidden ones too: parameters in their order, then locals. */
variable_list variables_of(const struct spot *spot, struct instance *instance);
/* Those that a name could mean at the spot. */
variable_list variables_in_scope(const struct spot *spot);
/* In this instance alone: what the name means, or failing that, any variable that has it. */
bool variable_find(const struct spot *spot, struct instance *instance, const char *name,
                   struct variable *found);
/* Whether it is declared before the spot, in a block around it. */
bool variable_is_visible(const struct spot *spot, const struct variable *variable);

const struct storage *variable_storage(const struct spot *spot, struct variable *variable);

#endif
