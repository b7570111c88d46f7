/* SPDX-License-Identifier: MIT */
#include "debug/constants.h"

#include <string.h>

#include "lib/c-expression.h"

/* A macro may be defined by others, but not without end. */
enum { MAX_EXPANSIONS = 4096, MAX_EXPANSION_DEPTH = 16, MAX_IMPORT_DEPTH = 8 };

struct named_constant {
	const char *name;
	const char *text; /* of a macro */
	uint64_t value;   /* of an enumerator */
	bool is_undone;
};

struct constant_search {
	struct unit *unit;
	struct arena arena;
	struct map by_name;
	struct map imported;
	LIST_OF(struct named_constant *) definitions;
	unsigned depth, expansions;
};

static struct named_constant *definition_of(const struct constant_search *search, const char *name)
{
	struct named_constant *found = map_get(&search->by_name, hash_bytes(name, strlen(name)), 0);

	return found && strcmp(found->name, name) == 0 ? found : NULL;
}

static void define(struct constant_search *search, struct named_constant definition)
{
	struct named_constant *earlier = definition_of(search, definition.name);
	struct named_constant *copy = arena_copy(&search->arena, &definition, sizeof(definition));

	/* glibc's headers follow an enumerator with "#define NAME NAME". */
	if (text_equal(definition.text, definition.name))
		return;
	if (earlier && earlier->text)
		earlier->is_undone = true;
	map_put(&search->by_name, hash_bytes(copy->name, strlen(copy->name)), 0, copy);
	LIST_ADD(&search->arena, &search->definitions, copy);
}

static void add_enumerators(struct constant_search *search, Dwarf_Die *scope, int depth)
{
	Dwarf_Die unit;

	DIE_EACH_CHILD (child, scope) {
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_enumerator && dwarf_diename(child))
			define(search, (struct named_constant){
					       dwarf_diename(child),
					       .value = die_number(child, DW_AT_const_value, 0) });
		if (depth == DIE_MAX_DEPTH)
			continue;
		if (tag == DW_TAG_enumeration_type || tag == DW_TAG_namespace ||
		    tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
			add_enumerators(search, child, depth + 1);
		else if (tag == DW_TAG_imported_unit && die_follow(child, DW_AT_import, &unit) &&
		         map_first_sight(&search->imported, (uintptr_t)unit.addr, 0))
			add_enumerators(search, &unit, depth + 1);
	}
}

static int add_macro(Dwarf_Macro *macro, void *context)
{
	struct constant_search *search = context;
	unsigned opcode = 0;
	const char *text = NULL;
	Dwarf_Attribute parameter;
	Dwarf_Word offset;

	dwarf_macro_opcode(macro, &opcode);
	if (opcode == DW_MACRO_import && search->depth < MAX_IMPORT_DEPTH &&
	    dwarf_macro_param(macro, 0, &parameter) == 0 &&
	    dwarf_formudata(&parameter, &offset) == 0 &&
	    map_first_sight(&search->imported, offset, 1)) {
		search->depth++;
		dwarf_getmacros_off(dwarf_cu_getdwarf(search->unit->die.cu), offset, add_macro,
		                    search, DWARF_GETMACROS_START);
		search->depth--;
	}
	if ((opcode == DW_MACRO_define || opcode == DW_MACRO_define_strp ||
	     opcode == DW_MACRO_define_strx) &&
	    dwarf_macro_param(macro, 1, &parameter) == 0)
		text = dwarf_formstring(&parameter);
	size_t length = text ? strcspn(text, " (") : 0;

	if (length > 0 && text[length] == ' ')
		define(search,
		       (struct named_constant){ arena_substring(&search->arena, text, length),
		                                .text = text + length + 1 });
	return DWARF_CB_OK;
}

static bool look_up(void *context, const struct c_expression *expression, struct c_integer *result);

static bool evaluate(struct constant_search *search, const struct named_constant *definition,
                     struct c_integer *result)
{
	const char *text = definition->text;

	*result = c_convert(definition->value, 64, true);
	if (!text)
		return true;
	if (search->depth == MAX_EXPANSION_DEPTH || search->expansions++ > MAX_EXPANSIONS)
		return false;
	const struct c_expression *parsed =
		c_parse(&search->arena, &text,
	                object_describe(search->unit->debug->object)->arch->word_size);

	search->depth++;
	bool has_value = parsed && !*text && c_evaluate(parsed, look_up, search, result);

	search->depth--;
	return has_value;
}

static bool look_up(void *context, const struct c_expression *expression, struct c_integer *result)
{
	const struct named_constant *definition =
		expression->kind == C_NAME ? definition_of(context, expression->text) : NULL;

	if (definition)
		return evaluate(context, definition, result);
	/* The kernel's headers, and many programs', write their flags so. */
	if (expression->kind != C_CALL || !expression->first ||
	    !text_matches_any("BIT|BIT_ULL|_BITUL|_BITULL", expression->text) ||
	    !c_evaluate(expression->first, look_up, context, result) || result->value >= 64)
		return false;
	*result = c_convert(UINT64_C(1) << result->value, 64, false);
	return true;
}

void unit_find_constants(struct unit *unit, const char *prefix, constant_list *found)
{
	struct constant_search search = { .unit = unit };
	struct arena *arena = &unit->debug->arena;
	struct c_integer integer;

	add_enumerators(&search, &unit->die, 0);
	dwarf_getmacros(&unit->die, add_macro, &search, DWARF_GETMACROS_START);
	LIST_EACH (each, &search.definitions) {
		search.expansions = 0;
		if (text_starts_with((*each)->name, prefix) && !(*each)->is_undone &&
		    evaluate(&search, *each, &integer))
			LIST_ADD(arena, found,
			         { arena_string(arena, (*each)->name), integer.value });
	}
	map_release(&search.by_name);
	map_release(&search.imported);
	arena_release(&search.arena);
}

void debug_find_constants(struct debug *debug, const char *prefix, constant_list *found)
{
	for (Dwarf_CU *holder = NULL;
	     found->count == 0 &&
	     dwarf_get_units(debug->dwarf, holder, &holder, NULL, NULL, NULL, NULL) == 0;) {
		struct unit *unit = debug_unit_of(debug, holder);

		if (unit)
			unit_find_constants(unit, prefix, found);
	}
}
