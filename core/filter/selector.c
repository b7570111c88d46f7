/* SPDX-License-Identifier: MIT */
#include "filter/selector.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

static const char *const property_names[] = {
	[PROPERTY_COMM] = "comm", [PROPERTY_PID] = "pid",     [PROPERTY_TID] = "tid",
	[PROPERTY_CPU] = "cpu",   [PROPERTY_EVENT] = "event",
};

static enum property property_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(property_names); i++)
		if (text_equal(property_names[i], name))
			return (enum property)i;
	return PROPERTY_NONE;
}

static int field_named(const struct tapline_event_type *type, const char *name)
{
	for (uint32_t i = 0; i < type->field_count; i++)
		if (text_equal(type->fields[i]->name, name))
			return (int)i;
	if (*name == '$')
		return field_named(type, name + 1);
	return text_starts_with(name, "arg_") ? field_named(type, name + 4) : TAPLINE_NONE;
}

static int unknown_name(struct arena *arena, const char *name, const type_list *types,
                        struct tapline_error *error)
{
	enum { MAX_LISTED = 24 };
	struct suggestions near = { .wanted = name };
	string_list names = { 0 };

	if (text_matches_any("uid|cgroup", name + (*name == '$'))) {
		tapline_error_set(error, ENOTSUP, "these events do not tell the task's %s",
		                  name + (*name == '$'));
		return tapline_fail_hint(
			error, "a probe can, and records it if it has $%s among its arguments",
			name + (*name == '$'));
	}
	LIST_EACH (type, types) {
		for (uint32_t i = 0; i < (*type)->field_count; i++) {
			const char *field = (*type)->fields[i]->name;

			suggestions_offer(&near, field);
			if (names.count < MAX_LISTED && !string_list_has(&names, field))
				LIST_ADD(arena, &names, field);
		}
	}
	for (size_t i = PROPERTY_COMM; i < COUNT_OF(property_names); i++) {
		suggestions_offer(&near, property_names[i]);
		if (!string_list_has(&names, property_names[i]))
			LIST_ADD(arena, &names, property_names[i]);
	}
	tapline_error_set(error, ENOENT, "no event has a value called '%s'", name);
	if (suggestions_hint(&near, error))
		return -1;
	bool of_call = text_matches_any("retval|$retval|duration_ns", name);

	return tapline_fail_hint(error, "there are: %s\n%s", text_join(arena, &names, ", "),
	                         of_call ? "it comes with a probe at FUNC%call"
	                                 : "to use a variable, add it to the probe's arguments");
}

int selector_bind(struct selector *selector, struct arena *arena, const char *name,
                  const type_list *types, struct tapline_error *error)
{
	enum property property = property_named(name + (*name == '$'));
	bool property_is_text = property == PROPERTY_COMM || property == PROPERTY_EVENT;
	int *fields = ARENA_ARRAY(arena, int, types->count);

	*selector = (struct selector){ property, fields, .is_text = true, .is_number = true };
	for (size_t i = 0; i < types->count; i++) {
		const struct tapline_event_type *type = types->items[i];

		fields[i] = property && *name == '$' ? TAPLINE_NONE : field_named(type, name);
		if (fields[i] != TAPLINE_NONE) {
			uint32_t kind = type->fields[fields[i]]->kind;

			selector->is_field = true;
			selector->is_labelled |=
				tapline_field_is(type->fields[fields[i]], TAPLINE_FIELD_LABELLED);
			selector->is_text &= kind == TAPLINE_VALUE_STRING;
			selector->is_number &= kind && kind <= TAPLINE_VALUE_FLOAT;
		} else if (property) {
			selector->is_text &= property_is_text;
			selector->is_number &= !property_is_text;
		}
	}
	return selector->is_field || property ? 0 : unknown_name(arena, name, types, error);
}

int selector_bind_number(struct selector *selector, struct arena *arena, const char *name,
                         const type_list *types, struct tapline_error *error)
{
	if (selector_bind(selector, arena, name, types, error) < 0)
		return -1;
	return selector->is_text ? tapline_fail(error, EINVAL, "'%s' is not a number", name) : 0;
}

bool selector_find_flag(const struct selector *selector, const type_list *types, const char *name,
                        uint64_t *bits)
{
	bool is_found = false;

	for (size_t i = 0; i < types->count; i++) {
		if (selector->fields[i] == TAPLINE_NONE)
			continue;
		const struct tapline_field *field = types->items[i]->fields[selector->fields[i]];
		uint32_t count =
			tapline_field_is(field, TAPLINE_FIELD_LABELLED) ? field->flag_count : 0;
		uint32_t index = 0;

		while (index < count && strcmp(field->flags[index].name, name) != 0)
			index++;
		if (index == count || (is_found && field->flags[index].value != *bits))
			return false;
		*bits = field->flags[index].value;
		is_found = true;
	}
	return is_found;
}

struct tapline_value text_as_value(const char *text)
{
	return (struct tapline_value){ sizeof(struct tapline_value), .kind = TAPLINE_VALUE_STRING,
		                       .length = (uint32_t)strlen(text), .bytes = text };
}

static const struct tapline_value *id_value(int32_t id, struct tapline_value *spare)
{
	*spare = (struct tapline_value){ sizeof(*spare),
		                         id == TAPLINE_NONE ? TAPLINE_UNAVAILABLE : TAPLINE_OK,
		                         TAPLINE_VALUE_SIGNED, sizeof(id), .number = (uint64_t)id };
	return spare;
}

const struct tapline_value *selector_value(const struct selector *selector,
                                           const struct tapline_event *event,
                                           struct tapline_value *spare)
{
	int field = selector->fields[event->type->id];

	if (field != TAPLINE_NONE)
		return event->values[field]->status == TAPLINE_ABSENT ? NULL : event->values[field];
	switch (selector->property) {
	case PROPERTY_COMM:
		*spare = text_as_value(event->comm);
		return spare;
	case PROPERTY_EVENT:
		*spare = text_as_value(event->type->name);
		return spare;
	case PROPERTY_PID:
		return id_value(event->record.pid, spare);
	case PROPERTY_TID:
		return id_value(event->record.tid, spare);
	case PROPERTY_CPU:
		return id_value(event->record.cpu, spare);
	default:
		return NULL;
	}
}

const struct tapline_expression *expression_of_property(enum property property)
{
	static const struct tapline_expression expressions[] = {
		[PROPERTY_COMM] = { sizeof(*expressions), .kind = TAPLINE_EXPRESSION_COMM },
		[PROPERTY_PID] = { sizeof(*expressions), .kind = TAPLINE_EXPRESSION_PID },
		[PROPERTY_TID] = { sizeof(*expressions), .kind = TAPLINE_EXPRESSION_TID },
		[PROPERTY_CPU] = { sizeof(*expressions), .kind = TAPLINE_EXPRESSION_CPU },
	};

	return property && property < COUNT_OF(expressions) ? &expressions[property] : NULL;
}
