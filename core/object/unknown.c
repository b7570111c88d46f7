/* SPDX-License-Identifier: MIT */
/* What the symbols can tell about a function that was not found. */
#include "object/demangle.h"
#include "object/private.h"

static bool hint_overloads(struct object *object, const char *name, struct tapline_error *error)
{
	struct arena arena = { 0 };
	struct source_name wanted;
	symbol_list found = { 0 };
	string_list overloads = { 0 };

	source_name_split(&arena, name, &wanted);
	if (*wanted.parameters)
		object_find_symbols(object, wanted.name, false, &arena, &found);
	LIST_EACH (symbol, &found) {
		const char *overload = symbol_demangle(&arena, symbol->name, true);

		if (!strchr(symbol->name, '.') && !string_list_has(&overloads, overload))
			LIST_ADD(&arena, &overloads, overload);
	}
	if (overloads.count > 0)
		tapline_error_hint(error, "leave out the parameters, or write one of:\n%.900s",
		                   text_join(&arena, &overloads, "\n"));
	arena_release(&arena);
	return overloads.count > 0;
}

bool object_hint_unknown_function(struct object *object, const char *name,
                                  struct tapline_error *error)
{
	if (!object_imports(object, name))
		return hint_overloads(object, name, error);
	tapline_error_hint(error, "%s only calls it: name %s", object->description.name,
	                   object->description.kind == TAPLINE_OBJECT_PROGRAM
	                           ? "the library that has it, as in -x libc"
	                           : "the module that has it, or leave out -m");
	return true;
}
