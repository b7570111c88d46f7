/* SPDX-License-Identifier: MIT */
/* The variables that are in scope at a position, and which of them a name means. */
#include "debug/variable.h"

#include <string.h>

struct gathering {
	const struct position *pos;
	struct instance *instance;
	variable_list variables;
};

static bool is_gathered(const struct gathering *gathering, Dwarf_Die *origin)
{
	LIST_EACH (variable, &gathering->variables)
		if (die_origin(&variable->die).addr == origin->addr)
			return true;
	return false;
}

static void gather(struct gathering *gathering, Dwarf_Die *scope, int depth, bool is_in_block,
                   bool is_abstract)
{
	const struct position *pos = gathering->pos;

	if (depth > DIE_MAX_DEPTH)
		return;
	DIE_EACH_CHILD (child, scope) {
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_lexical_block) {
			range_list ranges = die_ranges(pos->arena, child);
			bool is_inside = ranges.count ? ranges_contain(&ranges, pos->scope_address)
			                              : !is_abstract;

			gather(gathering, child, depth + 1, is_in_block && is_inside, is_abstract);
		} else if (tag == DW_TAG_GNU_formal_parameter_pack) {
			gather(gathering, child, depth, is_in_block, is_abstract);
		} else if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
		           die_string(child, DW_AT_name) && !die_flag(child, DW_AT_declaration) &&
		           !(is_abstract && is_gathered(gathering, child))) {
			LIST_ADD(pos->arena, &gathering->variables,
			         { die_string(child, DW_AT_name), *child, gathering->instance,
			           (uint32_t)die_number(child, DW_AT_decl_line, 0), depth,
			           tag == DW_TAG_formal_parameter, is_in_block });
		}
	}
}

/* A copy may list its variables in any order, but its origin has them as declared. */
static int compare_variables(const void *a, const void *b)
{
	struct variable left = *(const struct variable *)a;
	struct variable right = *(const struct variable *)b;

	if (left.is_parameter != right.is_parameter)
		return left.is_parameter ? -1 : 1;
	if (!left.is_parameter && left.line != right.line)
		return COMPARE(left.line, right.line);
	return COMPARE((uintptr_t)die_origin(&left.die).addr,
	               (uintptr_t)die_origin(&right.die).addr);
}

variable_list variables_of(const struct position *pos, struct instance *instance)
{
	struct gathering gathering = { pos, instance, { 0 } };
	Dwarf_Die origin = die_origin(&instance->die);

	gather(&gathering, &instance->die, 0, true, false);
	/* A copy leaves out static variables, and those that it has lost altogether. */
	if (origin.addr != instance->die.addr)
		gather(&gathering, &origin, 0, true, true);
	LIST_SORT(&gathering.variables, compare_variables);
	return gathering.variables;
}

bool variable_is_visible(const struct position *pos, const struct variable *variable)
{
	if (variable->is_parameter)
		return true;
	if (variable->instance != pos->instance)
		return variable->is_in_block;
	return variable->is_in_block && !pos->begins_call &&
	       (pos->line == 0 || variable->line <= pos->line);
}

static bool is_better_meaning(const struct position *pos, const struct variable *variable,
                              const struct variable *best)
{
	bool is_visible = variable_is_visible(pos, variable);

	if (is_visible != variable_is_visible(pos, best))
		return is_visible;
	if (variable->is_in_block != best->is_in_block)
		return variable->is_in_block;
	return variable->depth > best->depth;
}

static const struct variable *meaning_of(const struct position *pos, const variable_list *variables,
                                         const char *name)
{
	const struct variable *best = NULL;

	LIST_EACH (variable, variables)
		if (strcmp(variable->name, name) == 0 &&
		    (!best || is_better_meaning(pos, variable, best)))
			best = variable;
	return best;
}

bool variable_find(const struct position *pos, struct instance *instance, const char *name,
                   struct variable *found)
{
	variable_list variables = variables_of(pos, instance);
	const struct variable *best = meaning_of(pos, &variables, name);

	if (best)
		*found = *best;
	return best != NULL;
}

variable_list variables_in_scope(const struct position *pos)
{
	variable_list all = variables_of(pos, pos->instance);
	variable_list visible = { 0 };

	LIST_EACH (variable, &all)
		if (variable_is_visible(pos, variable) &&
		    (variable->is_parameter || !die_flag(&variable->die, DW_AT_artificial)) &&
		    meaning_of(pos, &all, variable->name) == variable)
			LIST_ADD(pos->arena, &visible, *variable);
	return visible;
}
