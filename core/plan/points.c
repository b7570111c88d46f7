/* SPDX-License-Identifier: MIT */
/*
 * Finds the copies of the function that a probe names, and then the points in each that the probe's
 * kind asks for: entries, returns, an offset or lines. A point keeps the position whose names and
 * locations count apart from the site that is armed, which may be a neighbour or, for a return, in
 * another function.
 */
#include "plan/points.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "debug/go.h"
#include "object/demangle.h"
#include "plan/safety.h"

struct query {
	struct resolver *resolver;
	struct arena *arena;
	struct object *object;
	const struct probe_point *wanted;
	point_list *points;
	struct tapline_error *error;
};

struct point point_at_address(struct resolver *resolver, struct object *object, uint64_t address)
{
	struct debug *debug = resolver_debug(resolver, object, NULL);
	struct function *function = debug ? debug_function_at(debug, address) : NULL;
	struct point point = { .pos = { &resolver->arena, object, debug, NULL, address, LAST_VIEW,
		                        .scope_address = address },
		               .function = "",
		               .start = address };
	struct symbol symbol;

	if (!function) {
		point.resolver = resolver;
		if (object_symbol_at(object, address, &symbol)) {
			point.function = symbol_demangle(&resolver->arena, symbol.name, false);
			point.start = symbol.address;
		}
		point.pos.begins_call = point.start == address;
		return point;
	}
	const struct row *row = function_row_at(function, address);

	point = point_in_instance(resolver, function_instance_at(function, address), address,
	                          LAST_VIEW);
	point.sees_callers = true;
	if (row && row->at.line != 0)
		point.at = row->at;
	/* Optimised code is not in the order of its lines. */
	if (!function->is_optimized && point.at.file == point.pos.instance->declared.file)
		point.pos.line = point.at.line;
	return point;
}

uint64_t point_arming_address(const struct point *point, uint64_t address, bool is_return)
{
	if (address != point->start || !point->pos.instance ||
	    !(is_return || (point->pos.begins_call && !point->guards)))
		return address;
	return function_symbol_start(point->pos.instance->function);
}

uint64_t point_site_address(const struct point *point)
{
	if (point->neighbour.address)
		return point->neighbour.address;
	return point_arming_address(
		point, point->is_return ? point->start : point->pos.address + point->padding,
		point->is_return);
}

const char *place_for_probe(struct arena *arena, struct object *object, uint64_t start,
                            uint64_t address, struct tapline_place *place)
{
	struct tapline_error error;

	if (object_place(object, address, place, &error) != 0 ||
	    site_check(object, start, address, &error) != 0)
		return arena_format(arena, "%s%s%s", error.message, *error.hint ? "; " : "",
		                    error.hint);
	/* A kernel that is not running can still be given probes for its next boot. */
	if (object_describe(object)->kind == TAPLINE_OBJECT_KERNEL && object_is_running(object) &&
	    object_is_init_code(object, address))
		return "init code, which the kernel has freed";
	return NULL;
}

struct flow *point_flow(struct resolver *resolver, const struct point *point, uint64_t address)
{
	struct instance *instance = point->pos.instance;

	/* A patchable entry's NOPs can lie before the code that is described. */
	if (instance && ranges_contain(&instance->function->ranges, address))
		return resolver_flow(resolver, instance->function);
	return resolver_flow_from(resolver, point->pos.object, MIN(point->start, address));
}

neighbour_list point_neighbours(struct resolver *resolver, const struct point *point,
                                uint64_t address)
{
	if (is_safe_site(point->pos.object, point->start, address))
		return (neighbour_list){ 0 };
	return neighbours_of(point->pos.object, point_flow(resolver, point, address), point->start,
	                     address);
}

void points_avoid_unsafe(struct resolver *resolver, point_list *points)
{
	point_list moved = { 0 };

	LIST_EACH (point, points) {
		neighbour_list neighbours = { 0 };

		if (!point->is_return && !point->neighbour.address)
			neighbours = point_neighbours(resolver, point, point_site_address(point));
		/* Other tools can neither withhold a value nor drop a hit. */
		LIST_EACH (neighbour, &neighbours)
			if (!resolver->is_for_trace &&
			    (neighbour->branch || neighbour_changes_values(neighbour)))
				neighbours.count = 0;
		if (neighbours.count == 0)
			LIST_ADD(&resolver->arena, &moved, *point);
		LIST_EACH (neighbour, &neighbours) {
			point->neighbour = *neighbour;
			LIST_ADD(&resolver->arena, &moved, *point);
		}
	}
	*points = moved;
}

const char *address_symbol_text(struct arena *arena, struct object *object, uint64_t address)
{
	struct symbol symbol;

	if (!object_symbol_at(object, address, &symbol))
		return arena_format(arena, "%#" PRIx64, address);
	return arena_format(arena, "%s+%" PRIu64, symbol_demangle(arena, symbol.name, false),
	                    address - symbol.address);
}

const char *point_symbol_text(struct arena *arena, const struct point *point)
{
	return address_symbol_text(arena, point->pos.object,
	                           point->exit_map && !point_has_own_exit(point)
	                                   ? point->exit_map->bodies.items[0]->start
	                                   : point_site_address(point));
}

static void add_entries(struct query *query, const struct copy *copy)
{
	size_t first = query->points->count;

	if (copy->instance) {
		points_add_entries(query->resolver, copy->instance, query->points);
	} else {
		struct point point = point_at_address(query->resolver, query->object, copy->entry);

		LIST_ADD(query->arena, query->points, point);
	}
	for (size_t i = first; i < query->points->count; i++) {
		struct point *point = &query->points->items[i];

		point->function = copy->name;
		/* Go begins a function anew once it has grown the stack. */
		if (point->pos.address == point->start && object_is_go(query->object) &&
		    neighbour_past_stack_check(query->object, point->start, &point->neighbour))
			point->guards = NULL;
	}
}

static bool is_split_part(const struct copy *copy)
{
	return copy->instance && instance_is_split_part(copy->instance);
}

static int find_entries(struct query *query, const copy_list *copies)
{
	LIST_EACH (copy, copies)
		if (!is_split_part(copy))
			add_entries(query, copy);
	/* The user named the part itself, or its head has left no trace. */
	if (query->points->count == 0)
		LIST_EACH (copy, copies)
			add_entries(query, copy);
	return 0;
}

/*
 * The kernel's return probe plants its own return address. An unwinder stops at that and aborts,
 * and some of libc's functions keep it, or go by it.
 */
static bool needs_true_return_address(const struct query *query)
{
	static const char users[] =
		"*setjmp|*getcontext|*swapcontext|*vfork|*dlsym|*dlvsym|*dlopen|"
		"*dlmopen|*backtrace|*pthread_exit|_Unwind_*|__cxa_*throw";
	uint64_t address;
	size_t length;
	bool has_handlers = object_section(query->object, ".gcc_except_table", &address, &length);

	LIST_EACH (point, query->points) {
		const struct instance *instance = point->pos.instance;
		struct symbol symbol;
		bool has_symbol = object_symbol_at(query->object, point->start, &symbol);
		bool is_c = instance ? die_is_in_c(&instance->function->unit->die)
		                     : !has_symbol || !symbol_is_mangled(symbol.name);
		const char *unversioned = arena_substring(query->arena, point->function,
		                                          strcspn(point->function, "@"));

		if (text_matches_any(users, unversioned) || (has_handlers && !is_c))
			return true;
	}
	return false;
}

/* Other tools take every hit for a return, and read the result as it stands. */
static int check_persistent_exits(struct query *query)
{
	LIST_EACH (point, query->points) {
		if (!point->exit_map->is_followed && !point->neighbour.branch &&
		    !neighbour_changes_values(&point->neighbour))
			continue;
		tapline_error_set(query->error, ENOTSUP,
		                  "only the kernel's return probe sees every return of %s, and it "
		                  "would change a return address that the program may need",
		                  point->function);
		return tapline_fail_hint(query->error,
		                         "use `tapline trace`, which has no such risk");
	}
	return 0;
}

static int adapt_returns_to_program(struct query *query)
{
	LIST_EACH (point, query->points) {
		enum go_code code = go_code_at(query->object, point->start);

		if (code == GO_NONE || (code == GO_FOLLOWED && query->resolver->is_for_trace))
			continue;
		tapline_error_set(
			query->error, ENOTSUP,
			"cannot follow a call of %s to its return, since Go moves its stacks",
			point->function);
		return tapline_fail_hint(query->error, "probe the line of the return statement");
	}
	if (!query->resolver->is_for_trace && !needs_true_return_address(query))
		return 0;
	points_find_exits(query->resolver, query->points);
	return query->resolver->is_for_trace ? 0 : check_persistent_exits(query);
}

static int find_returns(struct query *query, const copy_list *copies)
{
	const char *name = query->wanted->function;
	size_t inlined = 0;

	LIST_EACH (copy, copies) {
		if (is_split_part(copy) && !strstr(name, ".part."))
			continue;
		if (copy->instance && copy->instance->caller)
			inlined++;
		else
			add_entries(query, copy);
	}
	LIST_EACH (point, query->points)
		point->is_return = true;
	if (query->points->count == 0) {
		tapline_error_set(query->error, EINVAL,
		                  "%s is inlined everywhere, so it never returns", name);
		return tapline_fail_hint(query->error,
		                         "probe its entry or one of its lines, or the "
		                         "return of a function that calls it");
	}
	if (inlined > 0)
		report_warning(resolver_reporter(query->resolver),
		               "%s is also inlined in %zu place%s, where it has no return to probe",
		               name, inlined, inlined == 1 ? "" : "s");
	if (object_describe(query->object)->kind != TAPLINE_OBJECT_PROGRAM)
		return 0;
	return adapt_returns_to_program(query);
}

/* A breakpoint inside an instruction corrupts the program, and uprobes do not check. */
static int check_boundary(struct query *query, uint64_t start, uint64_t address)
{
	const struct tapline_object *object = object_describe(query->object);
	struct tapline_code code = code_at(query->object, start, start);
	struct tapline_instruction instruction = { 0 };
	struct debug *debug = resolver_debug(query->resolver, query->object, NULL);
	struct function *function = debug ? debug_function_at(debug, address) : NULL;
	const struct row *row = function ? function_row_at(function, address) : NULL;

	if (row && row->address == address)
		return 0;
	while (code.address < address && code_decode(query->object, &code, &instruction)) {
		code_advance(&code, &instruction);
	}
	if (code.address > address) {
		tapline_error_set(query->error, EILSEQ,
		                  "offset %" PRIu64 " is inside an instruction", address - start);
		return tapline_fail_hint(
			query->error, "the nearest begin at +%" PRIu64 " and +%" PRIu64,
			code.address - instruction.length - start, code.address - start);
	}
	if (code.address == address || object->kind != TAPLINE_OBJECT_PROGRAM)
		return 0;
	tapline_error_set(query->error, EILSEQ,
	                  "cannot tell whether an instruction begins at offset %" PRIu64,
	                  address - start);
	return tapline_fail_hint(query->error, "probe a line instead");
}

static bool is_within(struct query *query, const struct copy *copy, uint64_t address)
{
	struct symbol symbol;

	if (copy->instance)
		return address < copy->instance->function->entry ||
		       ranges_contain(&copy->instance->function->ranges, address);
	return object_is_code(query->object, address) &&
	       object_symbol_at(query->object, address, &symbol) && symbol.address == copy->entry;
}

/* An offset counts from one symbol: other copies of the function have other code there. */
static bool is_named_exactly(struct query *query, const struct copy *copy)
{
	symbol_list symbols = { 0 };

	object_find_symbols(query->object, query->wanted->function, query->wanted->is_glob,
	                    query->arena, &symbols);
	LIST_EACH (symbol, &symbols)
		if (symbol->address == copy->entry)
			return true;
	return symbols.count == 0 && !is_split_part(copy);
}

static int find_offsets(struct query *query, const copy_list *copies)
{
	const struct probe_point *wanted = query->wanted;

	tapline_error_set(query->error, EINVAL, "%s is inlined everywhere, so it has no offsets",
	                  wanted->function);
	tapline_error_hint(query->error, "probe one of its lines");
	LIST_EACH (copy, copies) {
		uint64_t address = copy->entry + wanted->offset;

		if ((copy->instance && copy->instance->caller) || !is_named_exactly(query, copy))
			continue;
		if (wanted->offset == 0 && copy->instance)
			address = copy->instance->function->entry;
		if (address < copy->entry || !is_within(query, copy, address))
			tapline_error_set(query->error, ERANGE,
			                  "offset %" PRIu64 " is beyond the end of %s",
			                  wanted->offset, copy->name);
		else if (check_boundary(query, copy->entry, address) == 0)
			LIST_ADD(query->arena, query->points,
			         point_at_address(query->resolver, query->object, address));
	}
	return query->points->count ? 0 : -1;
}

static int find_address(struct query *query)
{
	uint64_t address = query->wanted->offset;
	struct symbol symbol;

	if (object_describe(query->object)->kind != TAPLINE_OBJECT_PROGRAM &&
	    !query->wanted->is_file_address)
		object_address_of_run_time(query->object, query->wanted->offset, &address);
	if (!object_is_code(query->object, address))
		return tapline_fail(query->error, ENOENT, "%s has no code at %#" PRIx64,
		                    object_describe(query->object)->name, query->wanted->offset);
	if (object_symbol_at(query->object, address, &symbol) &&
	    check_boundary(query, symbol.address, address) != 0)
		return -1;
	struct point point = point_at_address(query->resolver, query->object, address);

	/* With a function too, the names are its own, whatever is inlined into it there. */
	while (query->wanted->function && point.pos.instance && point.pos.instance->caller &&
	       strcmp(point.pos.instance->name, query->wanted->function) != 0)
		point.pos.instance = point.pos.instance->caller;
	LIST_ADD(query->arena, query->points, point);
	return 0;
}

static int find_markers(struct query *query)
{
	const struct probe_point *wanted = query->wanted;
	struct suggestions near = { .wanted = wanted->function };
	marker_list markers = { 0 };

	object_markers(query->object, query->arena, &markers);
	LIST_EACH (marker, &markers) {
		suggestions_offer(&near, marker->name);
		if ((wanted->provider && fnmatch(wanted->provider, marker->provider, 0) != 0) ||
		    fnmatch(wanted->function, marker->name, 0) != 0)
			continue;
		struct point point =
			point_at_address(query->resolver, query->object, marker->address);

		point.marker = marker;
		LIST_ADD(query->arena, query->points, point);
	}
	if (query->points->count > 0)
		return 0;
	tapline_error_set(query->error, ENOENT, "%s has no marker %s%s%s",
	                  object_describe(query->object)->name,
	                  wanted->provider ? wanted->provider : "", wanted->provider ? ":" : "",
	                  wanted->function);
	if (!suggestions_hint(&near, query->error))
		tapline_error_hint(query->error, "`readelf -n` lists a program's markers");
	return -1;
}

static int find_by_function(struct query *query)
{
	copy_list copies = { 0 };

	query->object = copies_home(query->resolver, query->object, query->wanted);
	if (copies_find(query->resolver, query->object, query->wanted, &copies, query->error) != 0)
		return -1;
	switch (query->wanted->kind) {
	case POINT_ENTRY:
		return find_entries(query, &copies);
	case POINT_OFFSET:
		return find_offsets(query, &copies);
	case POINT_RETURN:
	case POINT_CALL:
		return find_returns(query, &copies);
	default:
		return points_find_in_functions(query->resolver, query->object, query->wanted,
		                                &copies, query->points, query->error);
	}
}

/* A file made by objcopy --only-keep-debug. A kernel known by its symbols alone has no file. */
static bool lacks_code(struct object *object, uint64_t address)
{
	size_t length;

	return object_describe(object)->path && !object_bytes_at(object, address, &length);
}

/* Where a line's passes begin, and where instructions do, is told only by the code. */
static int check_code(const struct query *query)
{
	enum point_kind kind = query->wanted->kind;
	bool is_by_address = kind == POINT_OFFSET || kind == POINT_ADDRESS;

	if (kind == POINT_ENTRY || kind == POINT_RETURN || kind == POINT_CALL)
		return 0;
	LIST_EACH (point, query->points) {
		if (!lacks_code(point->pos.object, point->pos.address) ||
		    (is_by_address && point->pos.address == point->start))
			continue;
		tapline_error_set(query->error, ENOEXEC,
		                  "%s holds no code, only debuginfo, and a place inside a function "
		                  "cannot be found without it",
		                  object_describe(point->pos.object)->path);
		return tapline_fail_hint(query->error, "name the file that has the code, and put "
		                                       "this one in a folder of debuginfo_path");
	}
	return 0;
}

static int compare_points(const void *a, const void *b)
{
	const struct point *left = a;
	const struct point *right = b;

	if (left->pos.address != right->pos.address)
		return COMPARE(left->pos.address, right->pos.address);
	if (left->pos.view != right->pos.view)
		return COMPARE(left->pos.view, right->pos.view);
	if (left->exit != right->exit)
		return COMPARE((uintptr_t)left->exit, (uintptr_t)right->exit);
	return COMPARE(left->at.line, right->at.line);
}

int points_find(struct resolver *resolver, struct object *object, const struct probe_point *wanted,
                point_list *points, struct tapline_error *error)
{
	struct query query = { resolver, &resolver->arena, object, wanted, points, error };
	size_t kept = 0;
	int result;

	if (wanted->kind == POINT_ADDRESS)
		result = find_address(&query);
	else if (wanted->kind == POINT_MARKER)
		result = find_markers(&query);
	else if (wanted->function)
		result = find_by_function(&query);
	else
		result = points_find_in_file(resolver, object, wanted, points, error);
	LIST_SORT(points, compare_points);
	LIST_EACH (point, points)
		if (kept == 0 || compare_points(point, &points->items[kept - 1]) != 0 ||
		    point->pos.instance != points->items[kept - 1].pos.instance)
			points->items[kept++] = *point;
	points->count = kept;
	/* Other tools are given the very address that was asked for, as they have no guards. */
	if (resolver->is_for_trace ||
	    (wanted->kind != POINT_OFFSET && wanted->kind != POINT_ADDRESS))
		LIST_EACH (point, points)
			point_skip_padding(resolver, point);
	if (result == 0 && kept == 0)
		return tapline_fail(error, ENOENT, "the compiler left no code there");
	return result == 0 ? check_code(&query) : result;
}
