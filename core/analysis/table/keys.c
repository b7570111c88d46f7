/* SPDX-License-Identifier: MIT */
#include "analysis/table/keys.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "host/format.h"

bool key_needs_stacks(const char *name)
{
	return text_matches_any("caller|stack", name);
}

int key_bind(struct table_key *key, struct arena *arena, const char *name, const type_list *types,
             struct tapline_error *error)
{
	key->kind = KEY_VALUE;
	if (selector_bind(&key->selector, arena, name, types, error) == 0)
		return 0;
	key->kind = text_equal(name, "caller") ? KEY_CALLER : KEY_STACK;
	return key_needs_stacks(name) ? 0 : -1;
}

static const char *frame_name(struct arena *arena, const struct tapline_frame *frame)
{
	return frame->function && *frame->function
	               ? frame->function
	               : arena_format(arena, "%#" PRIx64, frame->address);
}

/* The stack of a return begins in the caller, unless it had to be taken at the entry. */
static uint32_t position_of_caller(const struct tapline_event *event)
{
	const struct tapline_stack *stack = event->stack;
	uint32_t kind = event->type->kind;
	uint32_t first = 0;

	if (kind != TAPLINE_EVENT_RETURN && !tapline_event_is(event->type, TAPLINE_TRAIT_CALL))
		return 1;
	while (first < stack->frame_count && stack->frames[first]->inlined)
		first++;
	return first < stack->frame_count && stack->frames[first]->function &&
	                       stack->frames[first]->offset == 0
	               ? first + 1
	               : 0;
}

/* As CSV has stacks: the innermost function first, joined by semicolons. */
static const char *stack_text(struct arena *arena, const struct tapline_stack *stack)
{
	string_list names = { 0 };

	for (uint32_t i = 0; i < stack->frame_count; i++)
		LIST_ADD(arena, &names, frame_name(arena, stack->frames[i]));
	if (stack->cut)
		LIST_ADD(arena, &names, "[cut]");
	return text_join(arena, &names, ";");
}

const struct tapline_value *key_value(const struct table_key *key,
                                      const struct tapline_event *event, struct arena *arena)
{
	struct tapline_value *value = ARENA_NEW(arena, struct tapline_value);
	const struct tapline_stack *stack = event->stack;

	if (key->kind == KEY_VALUE)
		return selector_value(&key->selector, event, value);
	uint32_t first = stack && key->kind == KEY_CALLER ? position_of_caller(event) : 0;

	if (!stack || first >= stack->frame_count)
		*value = (struct tapline_value){ sizeof(*value), TAPLINE_UNAVAILABLE,
			                         .kind = TAPLINE_VALUE_STRING };
	else
		*value = text_as_value(key->kind == KEY_CALLER
		                               ? frame_name(arena, stack->frames[first])
		                               : stack_text(arena, stack));
	return value;
}

const struct tapline_value *key_shown(const struct table_key *key,
                                      const struct tapline_value *value, struct arena *arena)
{
	if (key->kind != KEY_STACK || value->status != TAPLINE_OK)
		return value;
	struct tapline_value *shown = arena_copy(arena, value, sizeof(*value));
	size_t length = escape_text(value->bytes, value->length, NULL, 0);
	char *lines = arena_alloc(arena, length + sizeof("\n"), 1);

	escape_text(value->bytes, value->length, lines, length + 1);
	lines[length] = '\n';
	for (char *at = lines; (at = strchr(at, ';'));)
		*at = '\n';
	shown->label = lines;
	return shown;
}
