/* SPDX-License-Identifier: MIT */
/*
 * A marker's arguments, which its note gives as SIZE@OPERAND in the assembler's syntax:
 * -4@%edi, 8@-16(%rbp,%rax,8), 4@$5 and 8@name(%rip); or 8@x0, 4@[sp, 12] and 4@#5.
 */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "debug/global.h"
#include "debug/thread-local.h"
#include "plan/lvalue.h"

/* Arguments are parted by spaces, but there are spaces in brackets too. */
static size_t length_of_argument(const char *text)
{
	size_t length = 0;

	for (int depth = 0; text[length] && (depth > 0 || text[length] != ' '); length++)
		depth += (text[length] == '[' || text[length] == '(') -
		         (text[length] == ']' || text[length] == ')');
	return length;
}

static const char *argument_at(const struct marker *marker, uint64_t number)
{
	const char *text = marker->arguments + strspn(marker->arguments, " ");

	for (; number > 1 && *text; number--) {
		text += length_of_argument(text);
		text += strspn(text, " ");
	}
	return *text && number == 1 ? text : NULL;
}

size_t marker_argument_count(const struct marker *marker)
{
	size_t count = 0;

	while (argument_at(marker, count + 1))
		count++;
	return count;
}

static const struct term *unreadable(const struct lexical_scope *scope)
{
	return term_unavailable(scope->pos.arena, "the marker keeps it where probes cannot read");
}

/* Of a variable that the marker's own unit defines or declares; else NULL. */
static const struct term *address_in_unit(const struct lexical_scope *scope, const char *name)
{
	struct global global;
	bool user;

	if (!global_find_in_unit(&scope->pos, name, &global))
		return NULL;
	return lvalue_address(scope, &(struct lvalue){ global.type, .storage = global.storage },
	                      &user);
}

/* Several files can have a static variable of one name. A marker means that of its own. */
static const struct term *address_of_symbol(const struct lexical_scope *scope, const char *name)
{
	const struct term *address = global_symbol_address(&scope->pos, name);

	if (!address || address->kind != TERM_MISSING)
		return address;
	return address_in_unit(scope, name) ?: address;
}

/* A register, or a sum of numbers and symbols. */
static const struct term *atom(const struct lexical_scope *scope, char *text)
{
	struct arena *arena = scope->pos.arena;
	const struct term *sum = term_constant(arena, 0);

	text += strspn(text, " %$#");
	int index = register_named(position_arch(&scope->pos), text);

	if (index != TAPLINE_NONE)
		return term_register(arena, (uint32_t)index);
	while (*(text += *text == '+')) {
		size_t length = strcspn(text + 1, "+-") + 1;
		const char *part = arena_substring(arena, text, length);
		const struct term *term = *part == '-' || isdigit((unsigned char)*part)
		                                  ? term_constant(arena, strtoull(part, NULL, 0))
		                                  : address_of_symbol(scope, part);

		sum = term_binary(arena, TERM_ADD, sum, term ? term : unreadable(scope));
		text += length;
	}
	return sum;
}

static bool is_program_counter(const struct lexical_scope *scope, const struct term *term)
{
	return term->kind == TERM_REGISTER &&
	       (tapline_register_at(position_arch(&scope->pos), (uint32_t)term->number)->roles &
	        TAPLINE_REGISTER_PC);
}

static const struct term *address_of(const struct lexical_scope *scope, char *text)
{
	struct arena *arena = scope->pos.arena;
	const struct term *parts[4]; /* displacement, base, index, scale */

	if (strpbrk(text, ":@!"))
		return unreadable(scope);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		char *part = strsep(&text, "([,])");

		parts[i] = part && *part ? atom(scope, part) : term_constant(arena, i == 3);
	}
	if (is_program_counter(scope, parts[1]))
		return term_contains(parts[0], TERM_ADDRESS) ? parts[0] : unreadable(scope);
	return term_binary(arena, TERM_ADD,
	                   term_binary(arena, TERM_ADD, parts[1],
	                               term_binary(arena, TERM_MULTIPLY, parts[2], parts[3])),
	                   parts[0]);
}

/* Only the plain form, SEGMENT:NAME@tpoff. NULL for any other operand. */
static const struct term *thread_local_address(const struct lexical_scope *scope, const char *text)
{
	const char *colon = strchr(text, ':');

	if (!colon || !text_ends_with(colon, "@tpoff"))
		return NULL;
	const char *name = arena_substring(scope->pos.arena, colon + 1, strcspn(colon + 1, "@"));
	const struct term *address =
		address_in_unit(scope, name) ?: thread_local_named(&scope->pos, name, NULL);

	return address ? address : unreadable(scope);
}

int lvalue_of_marker_argument(const struct lexical_scope *scope, uint64_t number,
                              struct lvalue *lvalue)
{
	struct arena *arena = scope->pos.arena;
	const struct marker *marker = scope->point->marker;
	const char *start = argument_at(marker, number);

	if (!start)
		return tapline_fail(scope->error, ENOENT,
		                    "marker %s has %zu arguments, so no $arg%" PRIu64, marker->name,
		                    marker_argument_count(marker), number);
	char *text = arena_substring(arena, start, length_of_argument(start));
	char *at = strchr(text, '@');
	long size = at ? strtol(text, NULL, 10) : position_arch(&scope->pos)->word_size;
	const struct type *type = type_integer(arena, (uint64_t)labs(size), size < 0);
	char *operand = at ? at + 1 : text;

	if (at && at > text && at[-1] == 'f')
		type = type_builtin(arena, labs(size) == 4 ? "float" : "double", 0);
	const struct term *address = thread_local_address(scope, operand);

	if (address || strpbrk(operand, "([")) {
		*lvalue = lvalue_in_memory(scope, type,
		                           address ? address : address_of(scope, operand), false);
		return 0;
	}
	bool is_immediate = *operand == '$' || *operand == '#';
	const struct term *value = atom(scope, operand);

	if (!is_immediate && term_contains(value, TERM_ADDRESS))
		*lvalue = lvalue_in_memory(scope, type, value, false);
	else
		*lvalue = lvalue_of_number(scope, type, value);
	return 0;
}
