/* SPDX-License-Identifier: MIT */
/* tapline probe -F: the functions in a symbol table. */
#include "cli/probe.h"

#define DEFAULT_FILTER "!_*"

struct name_listing {
	struct arena *arena;
	const struct filter *filter;
	bool mangled;
	string_list names;
};

static bool collect(void *context, const struct symbol *symbol)
{
	struct name_listing *listing = context;

	if (symbol->kind == SYMBOL_DATA)
		return true;
	const char *name = listing->mangled ? symbol->name
	                                    : symbol_demangle(listing->arena, symbol->name, false);

	if (filter_matches(listing->filter, name))
		LIST_ADD(listing->arena, &listing->names, name);
	return true;
}

int probe_show_functions(struct probe_command *command, struct tapline_error *error)
{
	struct arena *arena = &command->cli.arena;
	struct name_listing listing = {
		.arena = arena,
		.filter = filter_parse(arena, command->filter ? command->filter : DEFAULT_FILTER,
		                       error),
		.mangled = command->mangled,
	};
	struct object *object =
		listing.filter ? probe_open_object(command, command->last_target, error) : NULL;

	if (!object)
		return -1;
	object_each_symbol(object, collect, &listing);
	probe_print_sorted(command, "", &listing.names);
	return 0;
}
