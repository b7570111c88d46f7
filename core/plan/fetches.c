/* SPDX-License-Identifier: MIT */
/* Arguments in the kernel's own syntax, which need no debuginfo. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "debug/convention.h"
#include "debug/global.h"
#include "debug/per-cpu.h"
#include "plan/lvalue.h"

enum { MAX_ARGUMENTS = 64 };

static const struct type *word_type(const struct lexical_scope *scope)
{
	struct arena *arena = scope->pos.arena;

	return type_pointer_to(arena, type_builtin(arena, "void", 0),
	                       position_arch(&scope->pos)->word_size);
}

static int as_word(const struct lexical_scope *scope, const struct term *number,
                   struct lvalue *lvalue)
{
	*lvalue = lvalue_of_number(scope, word_type(scope), number);
	return 0;
}

static int as_memory(const struct lexical_scope *scope, const struct term *address, int64_t offset,
                     bool user, struct lvalue *lvalue)
{
	*lvalue = lvalue_in_memory(scope, word_type(scope),
	                           term_with(scope->pos.arena, TERM_ADD, address, (uint64_t)offset),
	                           user);
	lvalue->is_raw = true;
	return 0;
}

int register_named(const struct tapline_arch *arch, const char *name)
{
	/* The kernel's names come first: on ARM its "ip" is r12. */
	for (uint32_t i = 0; i < arch->register_count; i++)
		if (text_equal(tapline_register_at(arch, i)->probe_name, name))
			return (int)i;
	for (uint32_t i = 0; i < arch->register_count; i++)
		if (text_equal(tapline_register_at(arch, i)->name, name) ||
		    text_matches_any(tapline_register_at(arch, i)->aliases, name))
			return (int)i;
	return TAPLINE_NONE;
}

static const struct term *read_register(const struct lexical_scope *scope, int index)
{
	const struct position *pos = &scope->pos;
	const struct tapline_arch *arch = position_arch(pos);
	uint32_t kept =
		TAPLINE_REGISTER_RESULT | TAPLINE_REGISTER_RESULT_HIGH | TAPLINE_REGISTER_PRESERVED;

	if (index == TAPLINE_NONE)
		return term_unavailable(pos->arena, "the architecture has no such register");
	if (scope->at_return && (arch->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS) &&
	    object_describe(pos->object)->kind != TAPLINE_OBJECT_PROGRAM &&
	    !(tapline_register_at(arch, (uint32_t)index)->roles & kept))
		return term_unavailable(pos->arena,
		                        "this kernel does not save that register at a return");
	return term_register(pos->arena, (uint32_t)index);
}

static int fetch_register(const struct lexical_scope *scope, const char *name,
                          struct lvalue *lvalue)
{
	const struct tapline_arch *arch = position_arch(&scope->pos);
	int index = register_named(arch, name);
	char *lower_case = arena_string(scope->pos.arena, name);
	string_list names = { 0 };

	for (char *at = lower_case; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	index = index == TAPLINE_NONE ? register_named(arch, lower_case) : index;
	if (index != TAPLINE_NONE)
		return as_word(scope, read_register(scope, index), lvalue);
	for (uint32_t i = 0; i < arch->register_count; i++)
		if (tapline_register_at(arch, i)->probe_name)
			LIST_ADD(scope->pos.arena, &names,
			         tapline_register_at(arch, i)->probe_name);
	tapline_error_set(scope->error, EINVAL, "%s has no register %%%s", arch->plugin.name, name);
	return tapline_fail_hint(scope->error, "it has %s",
	                         text_join(scope->pos.arena, &names, " "));
}

static int fetch_special(const struct lexical_scope *scope, enum tapline_opcode code,
                         int64_t operand, struct lvalue *lvalue)
{
	struct term special = { TERM_SPECIAL, code, .number = (uint64_t)operand };

	return as_word(scope, term_make(scope->pos.arena, special), lvalue);
}

static int fetch_of_task(const struct lexical_scope *scope, enum tapline_opcode code,
                         uint32_t width, struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;

	*lvalue = lvalue_of_number(scope, type_integer(arena, width, false),
	                           term_make(arena, (struct term){ TERM_SPECIAL, .width = code }));
	return 0;
}

static int require_kernel(const struct lexical_scope *scope, const char *what)
{
	if (object_describe(scope->pos.object)->kind != TAPLINE_OBJECT_PROGRAM)
		return 0;
	tapline_error_set(scope->error, EINVAL, "%s is for probes in the kernel", what);
	return tapline_fail_hint(scope->error, "a program's probes have $comm, $uid and $cgroup");
}

static int fetch_current(const struct lexical_scope *scope, struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;

	if (require_kernel(scope, "$current") != 0)
		return -1;
	const struct type *task = scope_find_type(scope, "struct task_struct");

	if (!task)
		return -1;
	*lvalue = lvalue_of_number(
		scope, type_pointer_to(arena, task, position_arch(&scope->pos)->word_size),
		term_make(arena, (struct term){ TERM_SPECIAL, .width = TAPLINE_OP_TASK }));
	return 0;
}

static int fetch_this_cpu(const struct lexical_scope *scope, const struct expression *call,
                          struct lvalue *lvalue)
{
	struct lvalue pointer;

	if (require_kernel(scope, "this_cpu_ptr()") != 0 ||
	    lvalue_of_expression(scope, call->operand, &pointer) != 0)
		return -1;
	if (pointer.string || pointer.type->kind != TYPE_POINTER) {
		tapline_error_set(scope->error, EINVAL, "this_cpu_ptr() takes a pointer");
		return tapline_fail_hint(scope->error,
		                         "a per-CPU variable's own name means this CPU's copy");
	}
	struct arena *arena = scope->pos.arena;
	const struct term *address = lvalue_read(scope, &pointer);

	*lvalue = lvalue_of_number(scope, pointer.type, per_cpu_pointer(&scope->pos, address));
	lvalue_require(scope, lvalue, pointer.condition, pointer.otherwise);
	/* With the offset added, NULL would lead to some other variable. */
	lvalue_require(scope, lvalue,
	               term_binary(arena, TERM_LESS, term_constant(arena, 0), address),
	               "<unavailable>");
	return 0;
}

static int fetch_stack(const struct lexical_scope *scope, const struct expression *fetch,
                       struct lvalue *lvalue)
{
	const struct tapline_arch *arch = position_arch(&scope->pos);
	bool is_slot = fetch->kind == EXPRESSION_STACK_SLOT;
	const struct term *top =
		read_register(scope, tapline_register_with_role(arch, TAPLINE_REGISTER_SP));

	if (scope->persistent && top->kind != TERM_MISSING)
		return fetch_special(scope,
		                     is_slot ? TAPLINE_OP_STACK_SLOT : TAPLINE_OP_STACK_POINTER,
		                     fetch->number, lvalue);
	if (!is_slot)
		return as_word(scope, top, lvalue);
	*lvalue = lvalue_in_memory(scope, word_type(scope),
	                           term_with(scope->pos.arena, TERM_ADD, top,
	                                     (uint64_t)fetch->number * arch->word_size),
	                           false);
	return 0;
}

/* As the kernel does, takes every argument for one word. */
static int fetch_argument(const struct lexical_scope *scope, int64_t number, struct lvalue *lvalue)
{
	const struct position *pos = &scope->pos;
	struct signature signature = { .result = word_type(scope) };

	if (scope->point->marker)
		return lvalue_of_marker_argument(scope, (uint64_t)number, lvalue);
	if (scope->persistent && object_describe(pos->object)->kind != TAPLINE_OBJECT_PROGRAM)
		return fetch_special(scope, TAPLINE_OP_ARGUMENT, number, lvalue);
	if (number < 1 || number > MAX_ARGUMENTS)
		return tapline_fail(scope->error, EINVAL, "there is no $arg%" PRId64, number);
	if (pos->instance ? pos->instance->caller && pos->begins_call
	                  : pos->address != scope->point->start)
		return as_word(scope, term_unavailable(pos->arena, "no call is made here"), lvalue);
	for (int64_t i = 0; i < number; i++)
		LIST_ADD(pos->arena, &signature.parameters, signature.result);
	const struct storage *storage = convention_argument(pos, &signature, (size_t)number - 1);
	const struct term *value =
		storage ? storage_read(pos->arena, storage, 0, 8 * position_arch(pos)->word_size)
			: term_unavailable(pos->arena, "the calling convention is not known");

	if (pos->address != scope->point->start || scope->at_return)
		value = term_make(pos->arena, (struct term){ TERM_ENTRY, .a = value });
	return as_word(scope, value, lvalue);
}

static int fetch_symbol(const struct lexical_scope *scope, const struct expression *fetch,
                        struct lvalue *lvalue)
{
	const struct term *address = global_symbol_address(&scope->pos, fetch->name);

	if (address)
		return as_memory(scope, address, fetch->number, false, lvalue);
	tapline_error_set(scope->error, ENOENT, "%s has no symbol %s",
	                  object_describe(scope->pos.object)->name, fetch->name);
	return tapline_fail_hint(scope->error,
	                         "check its spelling; some symbols come only with debuginfo");
}

static int fetch_at_file_offset(const struct lexical_scope *scope, int64_t offset,
                                struct lvalue *lvalue)
{
	const struct position *pos = &scope->pos;
	uint64_t address;

	if (!object_address_of_file_offset(pos->object, (uint64_t)offset, &address))
		return tapline_fail(scope->error, EINVAL,
		                    "nothing of %s is loaded from offset %#" PRIx64,
		                    object_describe(pos->object)->name, (uint64_t)offset);
	return as_memory(scope, position_static_address(pos, pos->object, address), 0, false,
	                 lvalue);
}

static int fetch_through(const struct lexical_scope *scope, const struct expression *fetch,
                         struct lvalue *lvalue)
{
	bool user;

	if (lvalue_of_expression(scope, fetch->operand, lvalue) != 0)
		return -1;
	if (lvalue->string)
		return tapline_fail(scope->error, EINVAL, "$comm can only stand by itself");
	bool is_aggregate = lvalue->type->kind == TYPE_ARRAY || lvalue->type->kind == TYPE_STRUCT;
	struct lvalue operand = *lvalue;

	if (as_memory(scope,
	              is_aggregate ? lvalue_address(scope, &operand, &user)
	                           : lvalue_read(scope, &operand),
	              fetch->number, fetch->user || scope->user, lvalue) != 0)
		return -1;
	lvalue_require(scope, lvalue, operand.condition, operand.otherwise);
	return 0;
}

static struct lvalue constant_text(const struct lexical_scope *scope, const char *text)
{
	struct arena *arena = scope->pos.arena;
	struct type array = { TYPE_ARRAY, .has_count = true, .count = strlen(text) + 1,
		              .target = type_builtin(arena, "char", 0) };
	struct piece bytes = { PIECE_BYTES, .bytes = (const unsigned char *)text,
		               .length = (size_t)array.count };

	return (struct lvalue){ arena_copy(arena, &array, sizeof(array)),
		                .storage = storage_of_piece(
					arena, position_arch(&scope->pos)->big_endian, bytes) };
}

int lvalue_of_fetch(const struct lexical_scope *scope, const struct expression *fetch,
                    struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;
	const struct term *number = term_constant(arena, (uint64_t)fetch->number);

	switch (fetch->kind) {
	case EXPRESSION_NUMBER:
		*lvalue = lvalue_of_number(scope, type_integer(arena, 8, true), number);
		return 0;
	case EXPRESSION_TEXT:
		*lvalue = constant_text(scope, fetch->name);
		return 0;
	case EXPRESSION_COMM:
		*lvalue = (struct lvalue){ 0 };
		lvalue->string = term_make(arena, (struct term){ .kind = TERM_COMM });
		return 0;
	case EXPRESSION_CURRENT:
		return fetch_current(scope, lvalue);
	case EXPRESSION_THIS_CPU:
		return fetch_this_cpu(scope, fetch, lvalue);
	case EXPRESSION_UID:
		return fetch_of_task(scope, TAPLINE_OP_UID, sizeof(uint32_t), lvalue);
	case EXPRESSION_CGROUP:
		/* The inode number is only the low word of the id. */
		return fetch_of_task(scope, TAPLINE_OP_CGROUP,
		                     position_arch(&scope->pos)->word_size, lvalue);
	case EXPRESSION_REGISTER:
		return fetch_register(scope, fetch->name, lvalue);
	case EXPRESSION_STACK:
	case EXPRESSION_STACK_SLOT:
		return fetch_stack(scope, fetch, lvalue);
	case EXPRESSION_ARGUMENT:
		return fetch_argument(scope, fetch->number, lvalue);
	case EXPRESSION_SYMBOL:
		return fetch_symbol(scope, fetch, lvalue);
	case EXPRESSION_ABSOLUTE:
		return as_memory(scope, number, 0, scope->user, lvalue);
	case EXPRESSION_FILE_OFFSET:
		return fetch_at_file_offset(scope, fetch->number, lvalue);
	case EXPRESSION_FETCH:
		return fetch_through(scope, fetch, lvalue);
	default:
		return tapline_fail(scope->error, EINVAL,
		                    "$params and $vars can only stand by themselves");
	}
}
