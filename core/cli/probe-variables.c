/* SPDX-License-Identifier: MIT */
/* tapline probe -V: the variables that can be read at each site of a probe point. */
#include <errno.h>

#include "cli/probe.h"
#include "debug/global.h"
#include "debug/scan.h"
#include "debug/type-dwarf.h"
#include "debug/variable.h"
#include "plan/place.h"

#define DEFAULT_FILTER "!__k???tab_* & !__crc_*"

struct listing {
	const struct spot *spot;
	const struct filter *filter;
	string_list hiding; /* the names of inner scopes */
	string_list lines;
};

static void add(struct listing *listing, const char *name, Dwarf_Die *die)
{
	struct arena *arena = listing->spot->arena;

	LIST_ADD(arena, &listing->lines,
	         arena_format(arena, "%s\t%s",
	                      type_spelling(arena, debug_type_of(listing->spot->debug, die)),
	                      name));
}

static bool is_wanted(const struct listing *listing, const char *name)
{
	return name && filter_matches(listing->filter, name) &&
	       !string_list_has(&listing->hiding, name);
}

static void add_locals(struct listing *listing, struct instance *instance)
{
	const struct spot *spot = listing->spot;
	variable_list variables = instance == spot->instance ? variables_in_scope(spot)
	                                                     : variables_of(spot, instance);

	LIST_EACH (variable, &variables) {
		if (!variable_is_visible(spot, variable) || !is_wanted(listing, variable->name))
			continue;
		if (!storage_absence(variable_storage(spot, variable)))
			add(listing, variable->name, &variable->die);
		LIST_ADD(spot->arena, &listing->hiding, variable->name);
	}
}

static bool has_storage(const struct spot *spot, Dwarf_Die *die)
{
	const char *symbol = die_string(die, DW_AT_linkage_name);

	if (!dwarf_hasattr(die, DW_AT_declaration))
		return !storage_absence(spot_locate(spot, die));
	const struct term *address =
		global_symbol_address(spot, symbol ? symbol : die_string(die, DW_AT_name));

	return address && address->kind != TERM_MISSING;
}

static void add_global(void *context, const struct scanned *scanned)
{
	struct listing *listing = context;
	const char *name = die_string(scanned->die, DW_AT_name);

	if (is_wanted(listing, name) && has_storage(listing->spot, scanned->die))
		add(listing, die_qualified_name(listing->spot->arena, scanned->die), scanned->die);
}

static void add_prototype(struct listing *listing, const struct point *point)
{
	struct tapline_error ignored;
	struct scope scope = scope_of_point(point, false, &ignored);
	struct arena *arena = point->spot.arena;
	named_place_list parameters = { 0 };

	places_in_scope(&scope, true, &parameters);
	LIST_EACH (each, &parameters)
		if (is_wanted(listing, each->name) && !storage_absence(each->place.storage))
			LIST_ADD(arena, &listing->lines,
			         arena_format(arena, "%s\t%s",
			                      type_spelling(arena, each->place.type), each->name));
}

static void show_site(struct probe_command *command, const struct point *point,
                      const struct filter *filter)
{
	struct listing listing = { .spot = &point->spot, .filter = filter };
	struct instance *instance = point->spot.instance;

	for (struct instance *each = instance; each;
	     each = point->sees_callers ? each->caller : NULL)
		add_locals(&listing, each);
	if (!instance)
		add_prototype(&listing, point);
	if (instance && command->externs)
		scan_unit(&instance->function->unit->die, SCAN_VARIABLES, NULL, add_global,
		          &listing);
	if (listing.lines.count == 0)
		LIST_ADD(point->spot.arena, &listing.lines, "(No matched variables)");
	probe_print(command, "\t@<%s>\n", point_symbol_text(point->spot.arena, point));
	probe_print_sorted(command, "\t\t", &listing.lines);
}

/* Without debuginfo there may still be BTF. Fails, with the reason, if nothing describes any site.
 */
static int check_described(const point_list *points, struct tapline_error *error)
{
	LIST_EACH (point, points) {
		struct scope scope = scope_of_point(point, false, error);
		named_place_list unused = { 0 };

		if (point->spot.instance || places_in_scope(&scope, false, &unused) == 0)
			return 0;
	}
	return -1;
}

static int show_request(struct probe_command *command, const struct probe_request *request,
                        const struct filter *filter, struct tapline_error *error)
{
	const struct probe_point *wanted = &request->spec.point;
	point_list points = { 0 };

	if (request->spec.arguments.count > 0)
		return tapline_fail(error, EINVAL,
		                    "-V takes a probe point without arguments, not '%s'",
		                    request->text);
	struct object *object = probe_open_object(command, request->target, error);

	if (!object ||
	    (request->target.program && !resolver_debug(&command->resolver, object, error)) ||
	    points_find(&command->resolver, object, wanted, &points, error) != 0 ||
	    check_described(&points, error) != 0)
		return -1;
	probe_print(command, "Available variables at %s\n",
	            probe_point_text(&command->cli.arena, wanted));
	LIST_EACH (point, &points)
		show_site(command, point, filter);
	return 0;
}

int probe_show_variables(struct probe_command *command, struct tapline_error *error)
{
	const struct filter *filter = filter_parse(
		&command->cli.arena, command->filter ? command->filter : DEFAULT_FILTER, error);

	if (!filter)
		return -1;
	LIST_EACH (request, &command->requests)
		if (show_request(command, request, filter, error) != 0)
			return -1;
	return 0;
}
