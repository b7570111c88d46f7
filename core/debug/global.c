/* SPDX-License-Identifier: MIT */
#include "debug/global.h"

#include <errno.h>
#include <string.h>

#include "debug/index.h"
#include "debug/per-cpu.h"
#include "debug/scan.h"
#include "debug/thread-local.h"
#include "debug/type-dwarf.h"
#include "object/target.h"

struct global_search {
	const struct position *pos;
	const char *name, *last_part, *file;
	LIST_OF(Dwarf_Die) definitions, declarations;
};

static bool ends_with_scopes(const struct global_search *search, const char *qualified)
{
	struct arena *arena = search->pos->arena;

	return text_ends_with(arena_format(arena, "::%s", qualified),
	                      arena_format(arena, "::%s", search->name));
}

static bool has_name(const struct global_search *search, Dwarf_Die *die)
{
	if (!text_equal(die_string(die, DW_AT_name), search->last_part))
		return false;
	return search->name == search->last_part ||
	       ends_with_scopes(search, die_qualified_name(search->pos->arena, die)) ||
	       ends_with_scopes(search, die_written_name(search->pos->arena, die));
}

static void consider(void *context, const struct scanned *scanned)
{
	struct global_search *search = context;
	Dwarf_Die *die = scanned->die;

	if (!has_name(search, die) ||
	    (search->file &&
	     !path_matches(debug_file_of(search->pos->debug, die, DW_AT_decl_file), search->file)))
		return;
	if (dwarf_hasattr(die, DW_AT_declaration))
		LIST_ADD(search->pos->arena, &search->declarations, *die);
	else
		LIST_ADD(search->pos->arena, &search->definitions, *die);
}

static struct global_search search_for(const struct position *pos, const char *name,
                                       const char *file)
{
	const char *colon = strrchr(name, ':');

	return (struct global_search){ pos, name, colon ? colon + 1 : name, .file = file };
}

static void search_unit(struct global_search *search, struct unit *unit)
{
	scan_unit(&unit->die, SCAN_VARIABLES, NULL, consider, search);
}

static const struct term *symbol_in(const struct position *pos, struct object *object,
                                    const char *name, bool must_be_global)
{
	symbol_list symbols = { 0 };

	object_find_symbols(object, name, false, pos->arena, &symbols);
	LIST_EACH (symbol, &symbols)
		if (symbol->global || (symbols.count == 1 && !must_be_global))
			return address_is_per_cpu(object, symbol->address)
			               ? per_cpu_variable(pos, object, symbol->address)
			               : position_static_address(pos, object, symbol->address);
	if (symbols.count > 1 && !must_be_global)
		return term_unavailable(pos->arena, "several symbols have its name");
	return NULL;
}

/* A program may keep its own copy of a library's variable. The library then uses that one too. */
static const struct term *through_linker(const struct position *pos, const char *name)
{
	uint64_t slot;

	if (!object_import_slot(pos->object, name, &slot))
		return NULL;
	return term_load(pos->arena, position_static_address(pos, pos->object, slot),
	                 position_arch(pos)->word_size, false);
}

const struct term *global_symbol_address(const struct position *pos, const char *name)
{
	const struct term *address = through_linker(pos, name);
	struct tapline_error ignored;

	address = address ? address : symbol_in(pos, pos->object, name, false);
	if (address || object_describe(pos->object)->kind != TAPLINE_OBJECT_MODULE)
		return address;
	struct object *kernel = target_kernel_of(pos->object, &ignored);

	return kernel ? symbol_in(pos, kernel, name, true) : NULL;
}

static const char *file_of(Dwarf_Die *die)
{
	Dwarf_Die unit;
	const char *path = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_diename(&unit) : NULL;

	return path ? path_last_component(path) : "";
}

static struct global locate(const struct position *pos, Dwarf_Die *die)
{
	const char *symbol = die_string(die, DW_AT_linkage_name);
	struct global global = { debug_type_of(pos->debug, die), position_locate(pos, die) };
	bool is_described = dwarf_hasattr_integrate(die, DW_AT_location) ||
	                    dwarf_hasattr_integrate(die, DW_AT_const_value);
	bool is_external = die_flag(die, DW_AT_external);

	symbol = symbol ? symbol : die_string(die, DW_AT_name);
	/* On arm64, compilers give no location to a thread-local variable. */
	const struct term *address =
		is_described ? NULL
			     : thread_local_named(pos, symbol, is_external ? NULL : file_of(die));

	if (!is_external && !address)
		return global;
	if (!is_described && !address)
		address = global_symbol_address(pos, symbol);
	else if (is_described && !storage_absence(global.storage))
		address = through_linker(pos, symbol);
	if (address)
		global.storage = storage_in_memory(pos->arena, position_arch(pos)->big_endian,
		                                   address, false);
	else if (!is_described)
		global.storage =
			position_missing(pos, term_unavailable(pos->arena, "it is only declared"));
	return global;
}

/* LTO describes a variable in its source's unit, and its place, if it has one, in another. */
static struct global locate_elsewhere(const struct position *pos, const char *name,
                                      Dwarf_Die *described)
{
	struct global_search search = search_for(pos, name, NULL);
	unit_list units = index_find(pos->debug, INDEX_VARIABLE, search.last_part, pos->arena);

	LIST_EACH (unit, &units)
		search_unit(&search, *unit);
	LIST_EACH (die, &search.definitions)
		if (die->addr != described->addr && die_origin(die).addr == described->addr)
			return locate(pos, die);
	return locate(pos, described);
}

bool global_find_in_unit(const struct position *pos, const char *name, struct global *found)
{
	struct global_search search = search_for(pos, name, NULL);

	if (!pos->instance)
		return false;
	struct unit *unit = pos->instance->function->unit;
	struct unit *source = debug_unit_of(pos->debug, die_origin(&pos->instance->die).cu);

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
			*found = locate_elsewhere(pos, name, search.definitions.items);
			return true;
		}
	}
	if (search.definitions.count > 1 ||
	    search.definitions.count + search.declarations.count == 0)
		return false;
	*found = locate(pos, search.definitions.count ? search.definitions.items
	                                              : search.declarations.items);
	return true;
}

static int refuse_ambiguous(const struct global_search *search, struct tapline_error *error)
{
	const struct position *pos = search->pos;
	string_list choices = { 0 };

	LIST_EACH (die, &search->definitions) {
		const char *file = debug_file_of(pos->debug, die, DW_AT_decl_file);

		if (file && choices.count < 4)
			LIST_ADD(pos->arena, &choices,
			         arena_format(pos->arena, "%s@%s",
			                      die_qualified_name(pos->arena, die),
			                      path_last_component(file)));
	}
	tapline_error_set(error, EINVAL, "%zu variables are named %s", search->definitions.count,
	                  search->name);
	return tapline_fail_hint(error, "choose one: %s", text_join(pos->arena, &choices, ", "));
}

/* The linker or assembly code defines some variables, and the compiler drops others. */
static bool find_declared(struct global_search *search, struct global *found)
{
	unit_list units = index_find(search->pos->debug, INDEX_DECLARATION, search->last_part,
	                             search->pos->arena);

	LIST_EACH (unit, &units)
		search_unit(search, *unit);
	Dwarf_Die *die =
		search->declarations.count ? search->declarations.items : search->definitions.items;

	if (die)
		*found = locate(search->pos, die);
	return die != NULL;
}

/* In C the name would mean nothing here, so it may be a slip for a local's. */
static void warn_of_stranger(const struct global_search *search, Dwarf_Die *die)
{
	struct debug *debug = search->pos->debug;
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

int global_find(const struct position *pos, const char *name, const char *file,
                struct global *found, struct tapline_error *error)
{
	struct global_search search = search_for(pos, name, file);
	unit_list units = index_find(pos->debug, INDEX_VARIABLE, search.last_part, pos->arena);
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
		     text_equal(die_qualified_name(pos->arena, die),
		                die_qualified_name(pos->arena, chosen))))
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
	*found = locate(pos, chosen);
	return 0;
}
