/* SPDX-License-Identifier: MIT */
/* Parameters and results by BTF, where the kernel or a module has no debuginfo. */
#include <errno.h>
#include <string.h>

#include "debug/btf.h"
#include "plan/lvalue.h"

bool scope_may_use_btf(const struct lexical_scope *scope)
{
	return !scope->pos.debug && scope->point->resolver &&
	       object_describe(scope->pos.object)->kind != TAPLINE_OBJECT_PROGRAM;
}

/* Rewords the scope's error, since debuginfo would have done. */
static int refuse(const struct lexical_scope *scope, const char *wanted, bool has_btf)
{
	const char *reason = arena_string(scope->pos.arena, scope->error->message);
	struct tapline_error cause;

	object_dwarf(scope->pos.object, &cause);
	tapline_error_set(scope->error, ENOENT, "cannot find %.100s: %.400s%s%s", wanted,
	                  has_btf ? "" : cause.message, has_btf ? "" : ", and ", reason);
	return tapline_fail_hint(scope->error, "%s", cause.hint);
}

static struct btf_file *open_btf(const struct lexical_scope *scope)
{
	return resolver_btf(scope->point->resolver, scope->pos.object, scope->error);
}

static struct lvalue lvalue_of_parameter(const struct lexical_scope *scope,
                                         const struct signature *signature, size_t index)
{
	const struct position *pos = &scope->pos;
	struct lvalue lvalue = { .type = signature->parameters.items[index] };
	const char *problem = "without debuginfo, it can be found only at the function's entry";

	if (pos->address == scope->point->start) {
		lvalue.storage = convention_argument(pos, signature, index);
		problem = "without debuginfo, it is not certain where the caller puts it";
	}
	if (!lvalue.storage)
		lvalue.storage = position_missing(pos, term_unavailable(pos->arena, problem));
	else if (scope->at_return)
		lvalue.storage = storage_as_at_entry(scope, &lvalue);
	return lvalue;
}

int prototype_lvalues(const struct lexical_scope *scope, const char *wanted,
                      named_lvalue_list *lvalues)
{
	struct btf_file *file = open_btf(scope);
	struct btf_function function;

	if (!file || btf_file_function(file, scope->point->function, &function, scope->error) != 0)
		return refuse(scope, wanted, file != NULL);
	for (size_t i = 0; i < function.names.count; i++)
		if (*function.names.items[i])
			LIST_ADD(scope->pos.arena, lvalues,
			         { function.names.items[i],
			           lvalue_of_parameter(scope, &function.signature, i) });
	return 0;
}

int prototype_lvalue_of_name(const struct lexical_scope *scope, const char *name,
                             struct lvalue *lvalue)
{
	struct suggestions near = { .wanted = name };
	named_lvalue_list parameters = { 0 };
	string_list names = { 0 };

	if (prototype_lvalues(scope, name, &parameters) != 0)
		return -1;
	LIST_EACH (parameter, &parameters) {
		if (strcmp(parameter->name, name) == 0) {
			*lvalue = parameter->lvalue;
			return 0;
		}
		suggestions_offer(&near, parameter->name);
		LIST_ADD(scope->pos.arena, &names, parameter->name);
	}
	tapline_error_set(scope->error, ENOENT, "BTF knows only the parameters of %s (%s)",
	                  scope->point->function, text_join(scope->pos.arena, &names, ", "));
	refuse(scope, name, true);
	suggestions_hint(&near, scope->error);
	return -1;
}

const struct type *prototype_result(const struct lexical_scope *scope)
{
	struct btf_file *file = open_btf(scope);
	struct btf_function function;

	if (!file || btf_file_function(file, scope->point->function, &function, scope->error) != 0)
		return NULL;
	return function.signature.result;
}

const struct type *prototype_find_type(const struct lexical_scope *scope, const char *name)
{
	struct btf_file *file = open_btf(scope);

	if (file)
		return btf_file_type(file, name, scope->error);
	refuse(scope, name, false);
	return NULL;
}
