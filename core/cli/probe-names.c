/* SPDX-License-Identifier: MIT */
/* The names that perf probe would give to new events. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cli/probe.h"

#define ANONYMOUS "(anonymous namespace)::"

enum { LONGEST_NAME = 63 };

static bool is_name_character(char c)
{
	return isascii(c) && (isalnum((unsigned char)c) || c == '_');
}

/* farm::Silo::fill becomes farm_Silo_fill. */
static const char *as_identifier(struct arena *arena, const char *text, size_t length)
{
	char *name = arena_alloc(arena, length + 2, 1);
	char *end = name;

	for (size_t i = 0; i < length; i++) {
		if (!is_name_character(text[i]))
			continue;
		if (end > name ? !is_name_character(text[i - 1]) : isdigit((unsigned char)text[i]))
			*end++ = '_';
		*end++ = text[i];
	}
	return *name ? name : "event";
}

const char *probe_group_name(struct arena *arena, const struct probe_spec *spec,
                             const struct persistent_site *site)
{
	const struct tapline_object *object = site->site->place->object;
	int length = 0;

	if (spec->group)
		return spec->group;
	if (site->provider)
		return arena_format(arena, "sdt_%s",
		                    as_identifier(arena, site->provider, strlen(site->provider)));
	if (object->kind != TAPLINE_OBJECT_PROGRAM)
		return "probe";
	while (is_name_character(object->name[length]) && length + strlen("probe_") < LONGEST_NAME)
		length++;
	return arena_format(arena, "probe_%.*s", length, object->name);
}

static const char *base_name(struct arena *arena, const struct probe_spec *spec,
                             const struct persistent_site *site)
{
	const struct probe_point *point = &spec->point;
	const char *function =
		point->function && !point->is_glob ? point->function : site->function;

	if (spec->event)
		return spec->event;
	if (!function || point->kind == POINT_ADDRESS)
		return arena_format(arena, "abs_%" PRIx64,
		                    point->kind == POINT_ADDRESS ? point->offset
		                                                 : site->site->place->address);
	if (text_starts_with(function, ANONYMOUS))
		function += strlen(ANONYMOUS);
	/* Without what marks a clone, a version, or an overload. */
	return as_identifier(arena, function, strcspn(function, ".@("));
}

const char *probe_event_name(struct arena *arena, const struct probe_spec *spec,
                             const struct persistent_site *site, unsigned number)
{
	const struct probe_point *point = &spec->point;
	const char *ending = point->kind == POINT_RETURN ? "__return" : "";

	if (point->kind == POINT_LINE && point->function && !spec->event)
		ending = arena_format(arena, "_L%" PRIu32, point->line);
	if (number > 0)
		ending = arena_format(arena, "%s_%u", ending, number);
	/* A name that was asked for is never cut: the backend refuses it if it is too long. */
	return arena_format(arena, "%.*s%s",
	                    spec->event ? SPEC_MOST_BYTES : (int)(LONGEST_NAME - strlen(ending)),
	                    base_name(arena, spec, site), ending);
}
