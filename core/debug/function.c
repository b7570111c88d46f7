/* SPDX-License-Identifier: MIT */
#include "debug/function.h"

#include <string.h>

#include "base/text.h"
#include "debug/index.h"

enum { USUAL_ENTRY_PADDING = 8 };

static uint64_t entry_of(Dwarf_Die *die, const range_list *ranges)
{
	Dwarf_Addr entry;

	if (dwarf_entrypc(die, &entry) == 0)
		return entry;
	/* Of a function split into a hot and a cold part, the hot one is listed first. */
	return ranges->count ? ranges->items[0].start : 0;
}

struct function *unit_function(struct unit *unit, Dwarf_Die *die)
{
	struct debug *debug = unit->debug;
	struct function *function = map_get(&debug->functions, (uintptr_t)die->addr, 0);

	if (function)
		return function;
	range_list ranges = die_ranges(&debug->arena, die);
	uint64_t entry = entry_of(die, &ranges);

	if (!ranges_contain(&ranges, entry) || !object_is_code(debug->object, entry))
		return NULL;
	function = ARENA_NEW(&debug->arena, struct function);
	*function = (struct function){ .unit = unit, .die = *die, .entry = entry };
	LIST_EACH (range, &ranges)
		if (range->start < range->end)
			LIST_ADD(&debug->arena, &function->ranges, *range);
	map_put(&debug->functions, (uintptr_t)die->addr, 0, function);
	return function;
}

static void add_function(void *context, const struct scanned *found)
{
	struct unit *unit = context;
	struct function *function =
		found->die == found->function ? unit_function(unit, found->die) : NULL;

	if (function)
		LIST_ADD(&unit->debug->arena, &unit->functions, function);
}

void unit_list_functions(struct unit *unit)
{
	if (!unit->has_functions)
		scan_unit(&unit->die, SCAN_CODE, NULL, add_function, unit);
	unit->has_functions = true;
}

struct named_code {
	Dwarf_Die die, function;
};

typedef LIST_OF(struct named_code) named_code_list;

static void file_by_name(void *context, const struct scanned *scanned)
{
	struct unit *unit = context;
	struct debug *debug = unit->debug;
	const char *name = die_string(scanned->die, DW_AT_name) ?: "";
	uint64_t hash = hash_bytes(name, index_name_length(name));
	named_code_list *list = map_get(&debug->code, (uintptr_t)unit, hash);

	if (!list) {
		list = ARENA_NEW(&debug->arena, named_code_list);
		map_put(&debug->code, (uintptr_t)unit, hash, list);
	}
	LIST_ADD(&debug->arena, list, { *scanned->die, *scanned->function });
}

bool unit_search_code(struct unit *unit, const char *name,
                      void (*visit)(void *context, const struct scanned *found), void *context)
{
	/* One inlined helper is in a thousand units, and tables of them all would be large. */
	enum { SCANS_BEFORE_TABLE = 4, SUBJECTS = SCAN_CODE | SCAN_INLINED };

	if (!name || ++unit->searches < SCANS_BEFORE_TABLE)
		return scan_unit(&unit->die, SUBJECTS, NULL, visit, context);
	if (unit->searches == SCANS_BEFORE_TABLE)
		scan_unit(&unit->die, SUBJECTS, NULL, file_by_name, unit);
	named_code_list *list = map_get(&unit->debug->code, (uintptr_t)unit,
	                                hash_bytes(name, index_name_length(name)));

	for (size_t i = 0; list && i < list->count; i++)
		visit(context, &(struct scanned){ SCAN_CODE, &list->items[i].die,
		                                  &list->items[i].function });
	return true;
}

struct function *debug_function_at(struct debug *debug, uint64_t address)
{
	struct unit *unit = debug_unit_at(debug, address);

	if (!unit)
		return NULL;
	unit_list_functions(unit);
	LIST_EACH (function, &unit->functions) {
		if (ranges_contain(&(*function)->ranges, address)) {
			function_load(*function);
			return *function;
		}
	}
	return NULL;
}

uint64_t function_symbol_start(const struct function *function)
{
	const uint64_t max_padding = 16;
	struct debug *debug = function->unit->debug;
	struct symbol symbol;

	if (!object_symbol_at(debug->object, function->entry, &symbol) ||
	    symbol.address == function->entry || function->entry - symbol.address > max_padding ||
	    function->entry - symbol.address >= symbol.size)
		return function->entry;
	return debug_function_at(debug, symbol.address) ? function->entry : symbol.address;
}

struct function *debug_function_starting_at(struct debug *debug, uint64_t start)
{
	struct function *function = debug_function_at(debug, start);

	if (function)
		return function->entry == start ? function : NULL;
	function = debug_function_at(debug, start + USUAL_ENTRY_PADDING);
	return function && function_symbol_start(function) == start ? function : NULL;
}

static struct instance *add_instance(struct function *function, struct instance *caller,
                                     Dwarf_Die *die)
{
	struct debug *debug = function->unit->debug;
	struct instance *instance = ARENA_NEW(&debug->arena, struct instance);
	const char *name = die_string(die, DW_AT_name);

	*instance = (struct instance){
		.function = function,
		.caller = caller,
		.die = *die,
		.name = name ? name : "",
		.declared = { debug_file_of(debug, die, DW_AT_decl_file),
		              (uint32_t)die_number(die, DW_AT_decl_line, 0),
		              (uint32_t)die_number(die, DW_AT_decl_column, 0) },
		.called = { debug_file_of(debug, die, DW_AT_call_file),
		            (uint32_t)die_number(die, DW_AT_call_line, 0),
		            (uint32_t)die_number(die, DW_AT_call_column, 0) },
		.ranges = die_ranges(&debug->arena, die),
		.entry_view =
			(uint32_t)die_number(die, DW_AT_GNU_entry_view, caller ? LAST_VIEW : 0),
		.marks_entry = caller && dwarf_hasattr(die, DW_AT_entry_pc),
	};
	instance->entry = entry_of(die, &instance->ranges);
	LIST_ADD(&debug->arena, &function->instances, instance);
	return instance;
}

static bool has_location_list(Dwarf_Die *die)
{
	Dwarf_Attribute location;
	Dwarf_Block block;

	return dwarf_attr(die, DW_AT_location, &location) &&
	       dwarf_formblock(&location, &block) != 0;
}

static void note_call(struct function *function, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr after;
	Dwarf_Die callee;

	if (!die_follow(call, DW_AT_call_origin, &callee))
		callee = die_origin(call);
	if (!die_flag(&callee, DW_AT_noreturn) &&
	    !text_equal(die_string(&callee, DW_AT_name), "__stack_chk_fail"))
		return;
	if ((dwarf_attr(call, DW_AT_call_return_pc, &attribute) ||
	     dwarf_attr(call, DW_AT_low_pc, &attribute)) &&
	    dwarf_formaddr(&attribute, &after) == 0)
		LIST_ADD(&function->unit->debug->arena, &function->dead_ends, after);
}

static void load_scope(struct instance *instance, Dwarf_Die *scope, int depth)
{
	if (depth > DIE_MAX_DEPTH)
		return;
	DIE_EACH_CHILD (child, scope) {
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_inlined_subroutine && die_has_code(child))
			load_scope(add_instance(instance->function, instance, child), child,
			           depth + 1);
		else if (tag == DW_TAG_lexical_block)
			load_scope(instance, child, depth + 1);
		else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			note_call(instance->function, child);
		else if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			instance->function->is_optimized |= has_location_list(child);
	}
}

static bool compiler_says_optimized(struct function *function)
{
	const char *level = NULL;

	/* Of the two, only clang describes calls just when it optimises. */
	if (!unit_is_by_gcc(function->unit))
		return dwarf_hasattr(&function->die, DW_AT_call_all_calls) ||
		       dwarf_hasattr(&function->die, DW_AT_GNU_all_call_sites);
	for (const char *at = function->unit->producer; (at = strstr(at, " -O")); at += 3)
		level = at + 3;
	return level && *level != '0';
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

/* gcc does not say where lambdas and OpenMP's outlined regions are, but their first rows do. */
static void place_undeclared(struct function *function)
{
	LIST_EACH (each, &function->instances) {
		struct instance *instance = *each;
		struct row *row =
			instance->declared.file ? NULL : function_row_at(function, instance->entry);

		if (!row || !dwarf_hasattr_integrate(&instance->die, DW_AT_artificial))
			continue;
		while (row->view > instance->entry_view && row->address == instance->entry)
			row--;
		instance->declared = row->at;
	}
}

struct instance *function_load(struct function *function)
{
	if (function->is_loaded)
		return function->instances.items[0];
	function->is_loaded = true;
	function->is_optimized = compiler_says_optimized(function);
	load_scope(add_instance(function, NULL, &function->die), &function->die, 0);
	LIST_SORT(&function->ranges, compare_ranges);
	function_read_rows(function);
	place_undeclared(function);
	function->marks_statements &= function->is_optimized && unit_is_by_gcc(function->unit);
	return function->instances.items[0];
}

struct instance *function_instance_at(struct function *function, uint64_t address)
{
	struct instance *innermost = function_load(function);

	LIST_EACH (instance, &function->instances)
		if (ranges_contain(&(*instance)->ranges, address) &&
		    instance_is_within(*instance, innermost))
			innermost = *instance;
	return innermost;
}

bool instance_is_within(const struct instance *inner, const struct instance *outer)
{
	while (inner && inner != outer)
		inner = inner->caller;
	return inner != NULL;
}

bool instance_is_split_part(const struct instance *instance)
{
	struct symbol symbol;

	/* Inlined again, the part is said to be called from the function's own name. */
	if (instance->caller)
		return unit_is_by_gcc(instance->function->unit) &&
		       instance->called.file == instance->declared.file &&
		       instance->called.line == instance->declared.line &&
		       instance->called.column == instance->declared.column &&
		       !strcmp(instance->name, instance->caller->name);
	return dwarf_hasattr((Dwarf_Die *)&instance->die, DW_AT_abstract_origin) &&
	       object_symbol_at(instance->function->unit->debug->object, instance->entry,
	                        &symbol) &&
	       strstr(symbol.name, ".part.");
}

void debug_frames_at(struct debug *debug, uint64_t address, struct arena *arena,
                     source_frame_list *frames)
{
	struct function *function = debug_function_at(debug, address);

	if (!function)
		return;
	const struct row *row = function_row_at(function, address);
	struct source_point at = row ? row->at : (struct source_point){ 0 };

	for (struct instance *instance = function_instance_at(function, address); instance;
	     instance = instance->caller) {
		LIST_ADD(arena, frames,
		         { die_qualified_name(&debug->arena, &instance->die),
		           at.line ? at.file : NULL, at.line, instance->caller != NULL });
		at = instance->called;
	}
}

bool function_may_lose_result(struct function *function)
{
	static const char prefix[] = "clang version ";
	const char *version =
		function->unit->producer ? strstr(function->unit->producer, prefix) : NULL;

	return version && strtoul(version + strlen(prefix), NULL, 10) < 15 &&
	       function->is_optimized && !die_flag(&function->die, DW_AT_external);
}

bool function_is_in_language(struct function *function, int language)
{
	return dwarf_srclang(&function->unit->die) == language;
}
