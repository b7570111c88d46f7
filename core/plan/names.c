/* SPDX-License-Identifier: MIT */
/* What names, $retval and the names of types mean at a point. */
#include <errno.h>
#include <string.h>

#include "debug/convention.h"
#include "debug/global.h"
#include "debug/go.h"
#include "debug/index.h"
#include "debug/rust.h"
#include "debug/thread-local.h"
#include "debug/type-dwarf.h"
#include "plan/flow.h"
#include "plan/libc-errors.h"
#include "plan/lvalue.h"

const struct storage *storage_as_at_entry(const struct lexical_scope *scope,
                                          const struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;
	struct storage *storage = ARENA_NEW(arena, struct storage);
	uint64_t bits = MIN(8 * type_size(lvalue->type), 1024U);

	storage->big_endian = lvalue->storage->big_endian;
	for (uint64_t done = 0; done < bits || done == 0; done += 64) {
		unsigned size = (unsigned)MIN(bits - done, 64U);
		struct term entry = { TERM_ENTRY,
			              .a = storage_read(arena, lvalue->storage, done, size) };

		LIST_ADD(arena, &storage->pieces,
		         { PIECE_NUMBER, size, .term = term_make(arena, entry), .length = 8 });
	}
	return storage;
}

static struct lvalue lvalue_of_variable(const struct lexical_scope *scope,
                                        struct variable *variable)
{
	const struct position *pos = &scope->pos;
	struct lvalue lvalue = { debug_type_of(pos->debug, &variable->die),
		                 .storage = variable_storage(pos, variable) };

	if (scope->at_return && variable->is_parameter)
		lvalue.storage = storage_as_at_entry(scope, &lvalue);
	return lvalue;
}

/* In a C++ method a name can be a member of the object. */
static bool find_member_of_this(const struct lexical_scope *scope, const char *name,
                                struct lvalue *lvalue)
{
	struct variable self;
	struct member member;

	if (!variable_find(&scope->pos, scope->pos.instance, "this", &self) ||
	    !die_flag(&self.die, DW_AT_artificial))
		return false;
	*lvalue = lvalue_of_variable(scope, &self);
	if (lvalue->type->kind != TYPE_POINTER ||
	    !type_find_member(lvalue->type->target, name, &member, NULL))
		return false;
	*lvalue = lvalue_pointee(scope, lvalue);
	*lvalue = lvalue_of_member(scope, lvalue, &member);
	return true;
}

/* In C's order. After that come variables that are out of scope, and those of inlining callers. */
static bool find_nearby(const struct lexical_scope *scope, const char *name, struct lvalue *lvalue)
{
	const struct position *pos = &scope->pos;
	struct variable variable;
	struct global global;
	bool is_local = variable_find(pos, pos->instance, name, &variable);

	if (!is_local || !variable_is_visible(pos, &variable)) {
		if (find_member_of_this(scope, name, lvalue))
			return true;
		if (global_find_in_unit(pos, name, &global)) {
			*lvalue = (struct lvalue){ global.type, .storage = global.storage };
			return true;
		}
	}
	for (struct instance *caller = pos->instance->caller; caller && !is_local;
	     caller = caller->caller)
		is_local =
			scope->point->sees_callers && variable_find(pos, caller, name, &variable);
	if (is_local)
		*lvalue = lvalue_of_variable(scope, &variable);
	return is_local;
}

static int refuse_unknown(const struct lexical_scope *scope, const char *name)
{
	const struct position *pos = &scope->pos;
	variable_list variables = variables_of(pos, pos->instance);
	struct suggestions near = { .wanted = name };
	string_list names = { 0 };

	LIST_EACH (variable, &variables) {
		suggestions_offer(&near, variable->name);
		if (names.count < 30 && !string_list_has(&names, variable->name))
			LIST_ADD(pos->arena, &names, variable->name);
	}
	if (near.count == 0 && names.count == 0)
		index_suggest(pos->debug, INDEX_VARIABLE, &near);
	tapline_error_set(scope->error, ENOENT, "there is no variable %s in %s", name,
	                  scope->point->function);
	if (text_equal(name, "current") &&
	    object_describe(pos->object)->kind != TAPLINE_OBJECT_PROGRAM)
		tapline_error_hint(scope->error, "the running task is $current");
	else if (!suggestions_hint(&near, scope->error))
		tapline_error_hint(scope->error, "it has %.900s",
		                   names.count ? text_join(pos->arena, &names, ", ")
		                               : "none of its own");
	return -1;
}

static int refuse_undescribed(const struct lexical_scope *scope, const char *name)
{
	const struct position *pos = &scope->pos;
	struct tapline_error cause = { 0 };

	if (pos->debug)
		debug_refuse_undescribed(pos->debug, pos->address, scope->point->function, &cause);
	else
		object_dwarf(pos->object, &cause);
	tapline_error_set(scope->error, ENOENT, "cannot find %.100s: %.900s", name, cause.message);
	return tapline_fail_hint(scope->error, "%s", cause.hint);
}

bool lvalue_of_errno(const struct lexical_scope *scope, uint64_t result_limit,
                     struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;
	const struct term *address = thread_local_errno(&scope->pos, result_limit);

	if (address)
		*lvalue = lvalue_in_memory(
			scope, type_named(arena, type_integer(arena, 4, true), ERRNO_TYPE), address,
			false);
	return address != NULL;
}

/* It is a macro in C, but other languages have variables of that name. */
bool name_is_errno(const struct position *pos, const struct expression *name)
{
	struct variable variable;

	return name->kind == EXPRESSION_NAME && !name->file && strcmp(name->name, "errno") == 0 &&
	       object_describe(pos->object)->kind == TAPLINE_OBJECT_PROGRAM &&
	       !(pos->instance && variable_find(pos, pos->instance, "errno", &variable));
}

/* Of the Go function here; else NULL. Its name is the package's path, a dot, and the rest. */
static const char *package_of(const struct position *pos)
{
	const char *name = pos->instance ? die_string(&pos->instance->die, DW_AT_name) : NULL;
	const char *slash = name ? memrchr(name, '/', strcspn(name, "([")) : NULL;
	const char *dot = name ? strchr(slash ? slash : name, '.') : NULL;

	return dot ? arena_substring(pos->arena, name, (size_t)(dot - name)) : NULL;
}

bool lvalue_in_package(const struct lexical_scope *scope, const char *package, const char *name,
                       struct lvalue *lvalue)
{
	const struct position *pos = &scope->pos;
	struct tapline_error ignored;
	struct global global;

	if (!package || !pos->instance ||
	    !function_is_in_language(pos->instance->function, DW_LANG_Go) ||
	    global_find(pos, arena_format(pos->arena, "%s.%s", package, name), NULL, &global,
	                &ignored) != 0)
		return false;
	*lvalue = (struct lvalue){ global.type, .storage = global.storage };
	return true;
}

int lvalue_of_name(const struct lexical_scope *scope, const struct expression *name,
                   struct lvalue *lvalue)
{
	const struct position *pos = &scope->pos;
	struct global global;

	if (name_is_errno(pos, name) && lvalue_of_errno(scope, 0, lvalue))
		return 0;
	if (pos->instance && !name->file && find_nearby(scope, name->name, lvalue))
		return 0;
	if (scope_may_use_btf(scope) && !name->file)
		return prototype_lvalue_of_name(scope, name->name, lvalue);
	if (!pos->debug)
		return refuse_undescribed(scope, name->name);
	if (global_find(pos, name->name, name->file, &global, scope->error) == 0) {
		*lvalue = (struct lvalue){ global.type, .storage = global.storage };
		return 0;
	}
	if (scope->error->code != ENOENT || name->file)
		return -1;
	if (lvalue_in_package(scope, package_of(pos), name->name, lvalue))
		return 0;
	return pos->instance ? refuse_unknown(scope, name->name)
	                     : refuse_undescribed(scope, name->name);
}

int lvalues_in_scope(const struct lexical_scope *scope, bool only_parameters,
                     named_lvalue_list *lvalues)
{
	if (scope_may_use_btf(scope))
		return prototype_lvalues(scope, only_parameters ? "$params" : "$vars", lvalues);
	if (!scope->pos.instance)
		return refuse_undescribed(scope, only_parameters ? "$params" : "$vars");
	variable_list variables = variables_in_scope(&scope->pos);

	LIST_EACH (variable, &variables)
		if ((variable->is_parameter || !only_parameters) &&
		    !(go_is_result(&variable->die) && (only_parameters || *variable->name == '~')))
			LIST_ADD(scope->pos.arena, lvalues,
			         { variable->name, lvalue_of_variable(scope, variable) });
	return 0;
}

/* A compiler can drop the result from a function whose callers all ignore it. */
static bool may_lack_result(const struct point *point)
{
	struct instance *instance = point->pos.instance;
	struct symbol symbol;

	if (instance && die_number(&instance->die, DW_AT_calling_convention, 0) == DW_CC_nocall)
		return true;
	return object_symbol_at(point->pos.object, point->start, &symbol) &&
	       strstr(symbol.name, ".isra.") &&
	       !(instance && flow_makes_result(point->pos.arena, instance->function));
}

static void warn_of_unmarked_loss(const struct point *point)
{
	if (point->pos.instance && function_may_lose_result(point->pos.instance->function))
		report_warning(object_reporter(point->pos.object),
		               "if no caller uses the result of %s, this clang has dropped it, and "
		               "retval means nothing",
		               point->function);
}

static int language_at(const struct position *pos)
{
	return pos->instance ? dwarf_srclang(&pos->instance->function->unit->die) : 0;
}

/* Whether the instructions that lead straight to a return set the second result register. */
static bool sets_second_result(const struct point *point)
{
	int high = tapline_register_with_role(position_arch(&point->pos),
	                                      TAPLINE_REGISTER_RESULT_HIGH);
	const struct node *node =
		point->exit && point->exit->body && high != TAPLINE_NONE
			? flow_node_at(point->exit->body->flow, point->exit->site.address)
			: NULL;

	for (int steps = 0; node && node->in.count == 1 && steps < 8; steps++) {
		node = node->in.items[0]->from;
		if (node->instruction.flow == TAPLINE_FLOW_CALL)
			break;
		if (node->instruction.writes >> high & 1)
			return true;
	}
	return false;
}

static const struct storage *result_storage(const struct point *point, const struct type *type)
{
	const struct position *pos = &point->pos;
	const struct storage *storage = NULL;

	if (language_at(pos) == DW_LANG_Go)
		return go_result(pos, point->exit
		                              ? point->exit->frame
		                              : term_unavailable(pos->arena, "it never returns"));
	if (language_at(pos) == DW_LANG_Rust)
		storage = rust_result(pos, type, sets_second_result(point));
	return storage ? storage : convention_result(pos, type);
}

int lvalue_of_result(const struct lexical_scope *scope, struct lvalue *lvalue)
{
	const struct position *pos = &scope->pos;
	/* Without a type, show the whole register. */
	const struct type *type = type_pointer_to(pos->arena, type_builtin(pos->arena, "void", 0),
	                                          position_arch(pos)->word_size);

	if (language_at(pos) == DW_LANG_Go)
		type = go_result_type(pos);
	else if (pos->instance && language_at(pos) != DW_LANG_Mips_Assembler)
		type = debug_type_of(pos->debug, &pos->instance->die);
	else if (libc_result_type(scope->point))
		type = libc_result_type(scope->point);
	const struct type *declared = scope_may_use_btf(scope) ? prototype_result(scope) : NULL;

	type = declared ? declared : type;
	if (scope->persistent && point_takes_return_probe(scope->point)) {
		struct term special = { TERM_SPECIAL, .width = TAPLINE_OP_RETURN_VALUE };

		*lvalue = lvalue_of_number(scope, type, term_make(pos->arena, special));
	} else if (type->kind == TYPE_VOID) {
		tapline_error_set(scope->error, ENOENT, "%s returns nothing",
		                  scope->point->function);
		return tapline_fail_hint(scope->error, "leave out $retval");
	} else if (may_lack_result(scope->point)) {
		*lvalue = lvalue_of_number(
			scope, type,
			term_unavailable(pos->arena, "this optimised copy may not compute it"));
	} else {
		warn_of_unmarked_loss(scope->point);
		*lvalue = (struct lvalue){ type, .storage = result_storage(scope->point, type) };
	}
	lvalue->is_result = true;
	return 0;
}

static const struct type *find_kernel_type(const struct lexical_scope *scope, const char *name)
{
	struct tapline_error ignored;
	struct object *kernel = target_kernel_of(scope->pos.object, &ignored);
	struct debug *debug = kernel ? resolver_debug(scope->point->resolver, kernel, NULL) : NULL;

	return debug ? debug_find_type(debug, NULL, name, scope->error) : NULL;
}

const struct type *scope_find_type(const struct lexical_scope *scope, const char *name)
{
	const struct position *pos = &scope->pos;
	const struct type *type = type_builtin(pos->arena, name, position_arch(pos)->word_size);

	if (type)
		return type;
	if (scope_may_use_btf(scope))
		return prototype_find_type(scope, name);
	if (!pos->debug) {
		refuse_undescribed(scope, name);
		return NULL;
	}
	struct unit *unit = pos->instance
	                            ? debug_unit_of(pos->debug, die_origin(&pos->instance->die).cu)
	                            : NULL;
	type = debug_find_type(pos->debug, unit, name, scope->error);
	/* A module describes only the types that it uses. */
	if (!type && scope->error->code == ENOENT &&
	    object_describe(pos->object)->kind == TAPLINE_OBJECT_MODULE)
		return find_kernel_type(scope, name);
	return type;
}
