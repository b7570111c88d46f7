/* SPDX-License-Identifier: MIT */
#include "debug/global.h"

#include <errno.h>
#include <string.h>

#include "debug/index.h"
#include "debug/scan.h"
#include "debug/type-dwarf.h"
#include "object/target.h"

struct search {
	const struct spot *spot;
	const char *name, *last_part, *file;
	LIST_OF(Dwarf_Die) definitions, declarations;
};

static bool ends_with_scopes(const struct search *search, const char *qualified)
{
	struct arena *arena = search->spot->arena;

	return text_ends_with(arena_format(arena, "::%s", qualified),
	                      arena_format(arena, "::%s", search->name));
}

static bool has_name(const struct search *search, Dwarf_Die *die)
{
	if (!text_equal(die_string(die, DW_AT_name), search->last_part))
		return false;
	return search->name == search->last_part ||
	       ends_with_scopes(search, die_qualified_name(search->spot->arena, die)) ||
	       ends_with_scopes(search, die_written_name(search->spot->arena, die));
}

static void consider(void *context, const struct scanned *scanned)
{
	struct search *search = context;
	Dwarf_Die *die = scanned->die;

	if (!has_name(search, die) ||
	    (search->file &&
	     !path_matches(debug_file_of(search->spot->debug, die, DW_AT_decl_file), search->file)))
		return;
	if (dwarf_hasattr(die, DW_AT_declaration))
		LIST_ADD(search->spot->arena, &search->declarations, *die);
	else
		LIST_ADD(search->spot->arena, &search->definitions, *die);
}

static struct search search_for(const struct spot *spot, const char *name, const char *file)
{
	const char *colon = strrchr(name, ':');

	return (struct search){ spot, name, colon ? colon + 1 : name, .file = file };
}

static void search_unit(struct search *search, struct unit *unit)
{
	scan_unit(&unit->die, SCAN_VARIABLES, NULL, consider, search);
}

static const struct term *symbol_in(const struct spot *spot, struct object *object,
                                    const char *name, bool must_be_global)
{
	symbol_list symbols = { 0 };

	object_find_symbols(object, name, false, spot->arena, &symbols);
	LIST_EACH (symbol, &symbols)
		if (symbol->global || (symbols.count == 1 && !must_be_global))
			return spot_static_address(spot, object, symbol->address);
	if (symbols.count > 1 && !must_be_global)
		return term_unavailable(spot->arena, "several symbols have its name");
	return NULL;
}

/* A program may keep its own copy of a library's variable. The library then uses that one too. */
static const struct term *through_linker(const struct spot *spot, const char *name)
{
	uint64_t slot;

	if (!object_import_slot(spot->object, name, &slot))
		return NULL;
	return term_load(spot->arena, spot_static_address(spot, spot->object, slot),
	                 spot_arch(spot)->word_size, false);
}

const struct term *global_symbol_address(const struct spot *spot, const char *name)
{
	const struct term *address = through_linker(spot, name);
	struct tapline_error ignored;

	address = address ? address : symbol_in(spot, spot->object, name, false);
	if (address || object_describe(spot->object)->kind != TAPLINE_OBJECT_MODULE)
		return address;
	struct object *kernel = target_kernel_of(spot->object, &ignored);

	return kernel ? symbol_in(spot, kernel, name, true) : NULL;
}

static struct global locate(const struct spot *spot, Dwarf_Die *die)
{
	const char *symbol = die_string(die, DW_AT_linkage_name);
	struct global global = { debug_type_of(spot->debug, die), spot_locate(spot, die) };
	bool is_described = dwarf_hasattr_integrate(die, DW_AT_location) ||
	                    dwarf_hasattr_integrate(die, DW_AT_const_value);

	if (!die_flag(die, DW_AT_external))
		return global;
	symbol = symbol ? symbol : die_string(die, DW_AT_name);
	const struct term *address = NULL;

	if (!is_described)
		address = global_symbol_address(spot, symbol);
	else if (!storage_absence(global.storage))
		address = through_linker(spot, symbol);
	if (address)
		global.storage =
			storage_in_memory(spot->arena, spot_arch(spot)->big_endian, address, false);
	else if (!is_described)
		global.storage = spot_missing(
			spot,
			term_unavailable(spot->arena, "it is only declared, or is thread-local"));
	return global;
}

/* LTO describes a variable in its source's unit, and its place, if it has one, in another. */
static struct global locate_elsewhere(const struct spot *spot, const char *name,
                                      Dwarf_Die *described)
{
	struct search search = search_for(spot, name, NULL);
	unit_list units = index_find(spot->debug, INDEX_VARIABLE, search.last_part, spot->arena);

	LIST_EACH (unit, &units)
		search_unit(&search, *unit);
	LIST_EACH (die, &search.definitions)
		if (die->addr != described->addr && die_origin(die).addr == described->addr)
			return locate(spot, die);
	return locate(spot, described);
}

bool global_find_in_unit(const struct spot *spot, const char *name, struct global *found)
{
	struct search search = search_for(spot, name, NULL);

	if (!spot->instance)
		return false;
	struct unit *unit = spot->instance->function->unit;
	struct unit *source = debug_unit_of(spot->debug, die_origin(&spot->instance->die).cu);

	search_unit(&search, unit);
	if (source && source != unit && dwarf_tag(&source->die) == DW_TAG_compile_unit) {
		/* Linked with LTO, one unit holds the static variables of many files. */
		size_t kept = 0;

		LIST_EACH (die, &search.definitions)
			if (die_origin(die).cu == source->die.cu)
				search.definitions.items[kept++] = *die;
		search.definitions.count = kept;
		if (kept == 0)
			search_unit(&search, source);
		if (kept == 0 && search.definitions.count > 0) {
			*found = locate_elsewhere(spot, name, search.definitions.items);
			return true;
		}
	}
	if (search.definitions.count > 1 ||
	    search.definitions.count + search.declarations.count == 0)
		return false;
	*found = locate(spot, search.definitions.count ? search.definitions.items
	                                               : search.declarations.items);
	return true;
}

static int refuse_ambiguous(const struct search *search, struct tapline_error *error)
{
	const struct spot *spot = search->spot;
	string_list choices = { 0 };

	LIST_EACH (die, &search->definitions) {
		const char *file = debug_file_of(spot->debug, die, DW_AT_decl_file);

		if (file && choices.count < 4)
			LIST_ADD(spot->arena, &choices,
			         arena_format(spot->arena, "%s@%s",
			                      die_qualified_name(spot->arena, die),
			                      path_last_component(file)));
	}
	tapline_error_set(error, EINVAL, "%zu variables are named %s", search->definitions.count,
	                  search->name);
	return tapline_fail_hint(error, "choose one: %s", text_join(spot->arena, &choices, ", "));
}

/* The linker or assembly code defines some variables, and the compiler drops others. */
static bool find_declared(struct search *search, struct global *found)
{
	unit_list units = index_find(search->spot->debug, INDEX_DECLARATION, search->last_part,
	                             search->spot->arena);

	LIST_EACH (unit, &units)
		search_unit(search, *unit);
	Dwarf_Die *die =
		search->declarations.count ? search->declarations.items : search->definitions.items;

	if (die)
		*found = locate(search->spot, die);
	return die != NULL;
}

/* In C the name would mean nothing here, so it may be a slip for a local's. */
static void warn_of_stranger(const struct search *search, Dwarf_Die *die)
{
	struct debug *debug = search->spot->debug;
	const char *file = debug_file_of(debug, die, DW_AT_decl_file);

	if (search->file || !file || search->name != search->last_part ||
	    die_flag(die, DW_AT_external) ||
	    !map_first_sight(&debug->strangers, (uintptr_t)die->addr, 0))
		return;
	report_warning(object_reporter(debug->object),
	               "the probed code has no %s, so this is the static variable of %s\n"
	               "if that is meant, write %s@%s",
	               search->name, file, search->name, path_last_component(file));
}

int global_find(const struct spot *spot, const char *name, const char *file, struct global *found,
                struct tapline_error *error)
{
	struct search search = search_for(spot, name, file);
	unit_list units = index_find(spot->debug, INDEX_VARIABLE, search.last_part, spot->arena);
	Dwarf_Die *chosen = NULL;
	size_t count = 0;

	LIST_EACH (unit, &units)
		search_unit(&search, *unit);
	if (units.count == 0 && !file && find_declared(&search, found))
		return 0;
	LIST_EACH (die, &search.definitions) {
		if (chosen && die_flag(chosen, DW_AT_external) && !die_flag(die, DW_AT_external))
			continue;
		/* One that is external is what the name means in any other unit. */
		if (chosen && die_flag(die, DW_AT_external) &&
		    (!die_flag(chosen, DW_AT_external) ||
		     text_equal(die_qualified_name(spot->arena, die),
		                die_qualified_name(spot->arena, chosen))))
			count = 0;
		chosen = die;
		count++;
	}
	if (!chosen)
		return tapline_fail(error, ENOENT, "there is no variable %s%s%s", name,
		                    file ? " in " : "", file ? file : "");
	if (count > 1)
		return refuse_ambiguous(&search, error);
	warn_of_stranger(&search, chosen);
	*found = locate(spot, chosen);
	return 0;
}
