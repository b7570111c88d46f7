/* SPDX-License-Identifier: MIT */
/* tapline probe -V: the variables that can be read at each site of a probe point. */
#include <errno.h>
#include <inttypes.h>

#include "cli/probe.h"
#include "debug/global.h"
#include "debug/scan.h"
#include "debug/type-dwarf.h"
#include "debug/variable.h"
#include "plan/lvalue.h"

#define DEFAULT_FILTER "!__k???tab_* & !__crc_*"

struct listing {
	const struct position *pos;
	const struct filter *filter;
	bool with_ranges;
	string_list hiding; /* the names of inner scopes */
	string_list lines;
};

/* `mark` and `ranges` are shown with --range. */
static void add(struct listing *listing, const char *mark, const struct type *type,
                const char *name, const char *ranges)
{
	struct arena *arena = listing->pos->arena;
	const char *line = arena_format(arena, "%s\t%s", type_spelling(arena, type), name);

	if (listing->with_ranges)
		line = arena_format(arena, "[%s]\t%s%s", mark, line, ranges);
	LIST_ADD(arena, &listing->lines, line);
}

/* A variable with one location, or a constant, has it wherever its function has code. */
static range_list ranges_of(struct arena *arena, struct variable *variable)
{
	range_list ranges = { 0 };
	Dwarf_Attribute location;
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;
	Dwarf_Op *operations;
	size_t count;

	if (!dwarf_attr_integrate(&variable->die, DW_AT_location, &location))
		return dwarf_hasattr_integrate(&variable->die, DW_AT_const_value)
		               ? variable->instance->ranges
		               : ranges;
	for (ptrdiff_t next = 0; (next = dwarf_getlocations(&location, next, &base, &start, &end,
	                                                    &operations, &count)) > 0;) {
		if (end == (Dwarf_Addr)-1)
			return variable->instance->ranges;
		if (count > 0 && start < end)
			LIST_ADD(arena, &ranges, { start, end });
	}
	return ranges;
}

/* As offsets from the symbol around the position, so a part that was moved away is left out. */
static const char *ranges_text(const struct position *pos, struct variable *variable)
{
	struct arena *arena = pos->arena;
	range_list ranges = ranges_of(arena, variable);
	string_list parts = { 0 };
	struct symbol symbol;

	if (!object_symbol_at(pos->object, pos->address, &symbol))
		return "";
	LIST_EACH (range, &ranges)
		if (range->start - symbol.address < symbol.size)
			LIST_ADD(arena, &parts,
			         arena_format(arena, "%" PRIu64 "-%" PRIu64,
			                      range->start - symbol.address,
			                      range->end - symbol.address));
	if (parts.count == 0)
		return "";
	return arena_format(arena, "\t@<%s+[%s]>", symbol_demangle(arena, symbol.name, false),
	                    text_join(arena, &parts, ","));
}

static void add_local(struct listing *listing, struct variable *variable, bool is_visible)
{
	const struct position *pos = listing->pos;
	bool is_here = is_visible && !storage_absence(variable_storage(pos, variable));
	const char *ranges = listing->with_ranges ? ranges_text(pos, variable) : "";

	if (is_here || *ranges)
		add(listing, is_here ? "VAL" : "INV", debug_type_of(pos->debug, &variable->die),
		    variable->name, ranges);
}

static bool is_wanted(const struct listing *listing, const char *name)
{
	return name && filter_matches(listing->filter, name) &&
	       !string_list_has(&listing->hiding, name);
}

static void add_locals(struct listing *listing, struct instance *instance)
{
	const struct position *pos = listing->pos;
	variable_list variables =
		instance == pos->instance ? variables_in_scope(pos) : variables_of(pos, instance);

	LIST_EACH (variable, &variables) {
		if (!variable_is_visible(pos, variable) || !is_wanted(listing, variable->name))
			continue;
		add_local(listing, variable, true);
		LIST_ADD(pos->arena, &listing->hiding, variable->name);
	}
	if (!listing->with_ranges)
		return;
	variables = variables_of(pos, instance);
	LIST_EACH (variable, &variables)
		if (is_wanted(listing, variable->name))
			add_local(listing, variable, false);
}

static bool has_storage(const struct position *pos, Dwarf_Die *die)
{
	const char *symbol = die_string(die, DW_AT_linkage_name);

	if (!dwarf_hasattr(die, DW_AT_declaration))
		return !storage_absence(position_locate(pos, die));
	const struct term *address =
		global_symbol_address(pos, symbol ? symbol : die_string(die, DW_AT_name));

	return address && address->kind != TERM_MISSING;
}

static void add_global(void *context, const struct scanned *scanned)
{
	struct listing *listing = context;
	const char *name = die_string(scanned->die, DW_AT_name);

	if (is_wanted(listing, name) && has_storage(listing->pos, scanned->die))
		add(listing, "EXT", debug_type_of(listing->pos->debug, scanned->die),
		    die_qualified_name(listing->pos->arena, scanned->die), "");
}

static void add_prototype(struct listing *listing, const struct point *point)
{
	struct tapline_error ignored;
	struct lexical_scope scope = scope_of_point(point, false, &ignored);
	named_lvalue_list parameters = { 0 };

	lvalues_in_scope(&scope, true, &parameters);
	LIST_EACH (each, &parameters)
		if (is_wanted(listing, each->name) && !storage_absence(each->lvalue.storage))
			add(listing, "VAL", each->lvalue.type, each->name, "");
}

static void show_site(struct probe_command *command, const struct point *point,
                      const struct filter *filter)
{
	struct listing listing = { .pos = &point->pos,
		                   .filter = filter,
		                   .with_ranges = command->ranges };
	struct instance *instance = point->pos.instance;

	for (struct instance *each = instance; each;
	     each = point->sees_callers ? each->caller : NULL)
		add_locals(&listing, each);
	if (!instance)
		add_prototype(&listing, point);
	if (instance && command->externs)
		scan_unit(&instance->function->unit->die, SCAN_VARIABLES, NULL, add_global,
		          &listing);
	if (listing.lines.count == 0)
		LIST_ADD(point->pos.arena, &listing.lines, "(No matched variables)");
	probe_print(command, "\t@<%s>\n", point_symbol_text(point->pos.arena, point));
	probe_print_sorted(command, "\t\t", &listing.lines);
}

/* Fails, with the reason, if neither debuginfo nor BTF describes any site. */
static int check_described(const point_list *points, struct tapline_error *error)
{
	LIST_EACH (point, points) {
		struct lexical_scope scope = scope_of_point(point, false, error);
		named_lvalue_list unused = { 0 };

		if (point->pos.instance || lvalues_in_scope(&scope, false, &unused) == 0)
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
