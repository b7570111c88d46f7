/* SPDX-License-Identifier: MIT */
/* Parameters and local variables: which are in scope at a position, and where they are. */
#ifndef DEBUG_VARIABLE_H
#define DEBUG_VARIABLE_H

#include "debug/position.h"

struct variable {
	const char *name;
	Dwarf_Die die;
	struct instance *instance;
	uint32_t line;
	int depth; /* of the block that declares it */
	bool is_parameter;
	bool is_in_block; /* the position lies in that block's code */
};

typedef LIST_OF(struct variable) variable_list;

/* All of an instance's, hidden ones too: parameters in their order, then locals. */
variable_list variables_of(const struct position *pos, struct instance *instance);
/* Those that a name could mean at the position. */
variable_list variables_in_scope(const struct position *pos);
/* In this instance alone: what the name means, or failing that, any variable that has it. */
bool variable_find(const struct position *pos, struct instance *instance, const char *name,
                   struct variable *found);
/* Whether it is declared before the position, in a block around it. */
bool variable_is_visible(const struct position *pos, const struct variable *variable);

const struct storage *variable_storage(const struct position *pos, struct variable *variable);

#endif
