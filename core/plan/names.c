/* SPDX-License-Identifier: MIT */
/* What names, $retval and the names of types mean at a point. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "debug/convention.h"
#include "debug/global.h"
#include "debug/index.h"
#include "debug/type-dwarf.h"
#include "plan/place.h"

const struct storage *storage_as_at_entry(const struct scope *scope, const struct place *place)
{
	struct arena *arena = scope->spot.arena;
	struct storage *storage = ARENA_NEW(arena, struct storage);
	uint64_t bits = LESSER(8 * type_size(place->type), 1024U);

	storage->big_endian = place->storage->big_endian;
	for (uint64_t done = 0; done < bits || done == 0; done += 64) {
		unsigned size = (unsigned)LESSER(bits - done, 64U);
		struct term entry = { TERM_ENTRY,
			              .a = storage_read(arena, place->storage, done, size) };

		LIST_ADD(arena, &storage->pieces,
		         { PIECE_NUMBER, size, .term = term_make(arena, entry), .length = 8 });
	}
	return storage;
}

struct place place_of_variable(const struct scope *scope, struct variable *variable)
{
	const struct spot *spot = &scope->spot;
	struct place place = { debug_type_of(spot->debug, &variable->die),
		               .storage = variable_storage(spot, variable) };

	if (scope->at_return && variable->is_parameter)
		place.storage = storage_as_at_entry(scope, &place);
	return place;
}

/* In a C++ method a name can be a member of the object. */
static bool find_member_of_this(const struct scope *scope, const char *name, struct place *place)
{
	struct variable self;
	struct member member;

	if (!variable_find(&scope->spot, scope->spot.instance, "this", &self) ||
	    !die_flag(&self.die, DW_AT_artificial))
		return false;
	*place = place_of_variable(scope, &self);
	if (place->type->kind != TYPE_POINTER ||
	    !type_find_member(place->type->target, name, &member, NULL))
		return false;
	*place = place_pointee(scope, place);
	*place = place_of_member(scope, place, &member);
	return true;
}

/* In C's order. After that come variables that are out of scope, and those of inlining callers. */
static bool find_nearby(const struct scope *scope, const char *name, struct place *place)
{
	const struct spot *spot = &scope->spot;
	struct variable variable;
	struct global global;
	bool is_local = variable_find(spot, spot->instance, name, &variable);

	if (!is_local || !variable_is_visible(spot, &variable)) {
		if (find_member_of_this(scope, name, place))
			return true;
		if (global_find_in_unit(spot, name, &global)) {
			*place = (struct place){ global.type, .storage = global.storage };
			return true;
		}
	}
	for (struct instance *caller = spot->instance->caller; caller && !is_local;
	     caller = caller->caller)
		is_local =
			scope->point->sees_callers && variable_find(spot, caller, name, &variable);
	if (is_local)
		*place = place_of_variable(scope, &variable);
	return is_local;
}

static int refuse_unknown(const struct scope *scope, const char *name)
{
	const struct spot *spot = &scope->spot;
	variable_list variables = variables_of(spot, spot->instance);
	struct suggestions near = { .wanted = name };
	string_list names = { 0 };

	LIST_EACH (variable, &variables) {
		suggestions_offer(&near, variable->name);
		if (names.count < 30 && !string_list_has(&names, variable->name))
			LIST_ADD(spot->arena, &names, variable->name);
	}
	if (near.count == 0 && names.count == 0)
		index_suggest(spot->debug, INDEX_VARIABLE, &near);
	tapline_error_set(scope->error, ENOENT, "there is no variable %s in %s", name,
	                  scope->point->function);
	if (!suggestions_hint(&near, scope->error))
		tapline_error_hint(scope->error, "it has %.900s",
		                   names.count ? text_join(spot->arena, &names, ", ")
		                               : "none of its own");
	return -1;
}

static int refuse_undescribed(const struct scope *scope, const char *name)
{
	const struct spot *spot = &scope->spot;
	struct tapline_error cause = { 0 };

	if (spot->debug)
		debug_refuse_undescribed(spot->debug, spot->address, scope->point->function,
		                         &cause);
	else
		object_dwarf(spot->object, &cause);
	tapline_error_set(scope->error, ENOENT, "cannot find %.100s: %.900s", name, cause.message);
	return tapline_fail_hint(scope->error, "%s", cause.hint);
}

int place_of_name(const struct scope *scope, const struct expression *name, struct place *place)
{
	const struct spot *spot = &scope->spot;
	struct global global;

	if (spot->instance && !name->file && find_nearby(scope, name->name, place))
		return 0;
	if (scope_may_use_btf(scope) && !name->file)
		return prototype_place_of_name(scope, name->name, place);
	if (!spot->debug)
		return refuse_undescribed(scope, name->name);
	if (global_find(spot, name->name, name->file, &global, scope->error) == 0) {
		*place = (struct place){ global.type, .storage = global.storage };
		return 0;
	}
	if (scope->error->code != ENOENT || name->file)
		return -1;
	return spot->instance ? refuse_unknown(scope, name->name)
	                      : refuse_undescribed(scope, name->name);
}

int places_in_scope(const struct scope *scope, bool only_parameters, named_place_list *places)
{
	if (scope_may_use_btf(scope))
		return prototype_places(scope, only_parameters ? "$params" : "$vars", places);
	if (!scope->spot.instance)
		return refuse_undescribed(scope, only_parameters ? "$params" : "$vars");
	variable_list variables = variables_in_scope(&scope->spot);

	LIST_EACH (variable, &variables)
		if (variable->is_parameter || !only_parameters)
			LIST_ADD(scope->spot.arena, places,
			         { variable->name, place_of_variable(scope, variable) });
	return 0;
}

/* A compiler can drop the result from a function whose callers all ignore it. */
static bool may_lack_result(const struct point *point)
{
	struct instance *instance = point->spot.instance;
	struct symbol symbol;

	if (instance && die_number(&instance->die, DW_AT_calling_convention, 0) == DW_CC_nocall)
		return true;
	return object_symbol_at(point->spot.object, point->start, &symbol) &&
	       strstr(symbol.name, ".isra.");
}

/* Before version 15, clang does so without a mark. */
static void warn_of_unmarked_loss(const struct point *point)
{
	static const char prefix[] = "clang version ";
	struct function *function = point->spot.instance ? point->spot.instance->function : NULL;
	const char *version = function && function->unit->producer
	                              ? strstr(function->unit->producer, prefix)
	                              : NULL;

	if (version && strtoul(version + strlen(prefix), NULL, 10) < 15 && function->is_optimized &&
	    !die_flag(&function->die, DW_AT_external))
		report_warning(object_reporter(point->spot.object),
		               "if no caller uses the result of %s, this clang has dropped it, and "
		               "retval means nothing",
		               point->function);
}

int place_of_result(const struct scope *scope, struct place *place)
{
	const struct spot *spot = &scope->spot;
	/* Without a type, show the whole register. */
	const struct type *type = type_pointer_to(spot->arena, type_builtin(spot->arena, "void", 0),
	                                          spot_arch(spot)->word_size);

	if (spot->instance &&
	    dwarf_srclang(&spot->instance->function->unit->die) != DW_LANG_Mips_Assembler)
		type = debug_type_of(spot->debug, &spot->instance->die);
	const struct type *declared = scope_may_use_btf(scope) ? prototype_result(scope) : NULL;

	type = declared ? declared : type;
	if (scope->lasting) {
		struct term special = { TERM_SPECIAL, .width = TAPLINE_OP_RETURN_VALUE };

		*place = place_of_number(scope, type, term_make(spot->arena, special));
	} else if (type->kind == TYPE_VOID) {
		tapline_error_set(scope->error, ENOENT, "%s returns nothing",
		                  scope->point->function);
		return tapline_fail_hint(scope->error, "leave out $retval");
	} else if (may_lack_result(scope->point)) {
		*place = place_of_number(
			scope, type,
			term_unavailable(spot->arena, "this optimised copy may not compute it"));
	} else {
		warn_of_unmarked_loss(scope->point);
		*place = (struct place){ type, .storage = convention_result(spot, type) };
	}
	place->is_result = true;
	return 0;
}

const struct type *scope_find_type(const struct scope *scope, const char *name)
{
	const struct spot *spot = &scope->spot;
	const struct type *type = type_builtin(spot->arena, name, spot_arch(spot)->word_size);

	if (type)
		return type;
	if (scope_may_use_btf(scope))
		return prototype_find_type(scope, name);
	if (!spot->debug) {
		refuse_undescribed(scope, name);
		return NULL;
	}
	struct unit *unit =
		spot->instance ? debug_unit_of(spot->debug, die_origin(&spot->instance->die).cu)
			       : NULL;

	return debug_find_type(spot->debug, unit, name, scope->error);
}
