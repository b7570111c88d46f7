/* SPDX-License-Identifier: MIT */
#include "common/tracefs/render.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/tracefs/fetch.h"
#include "common/tracefs/owner.h"

#define LONGEST_EVENT_NAME 63
#define LONGEST_ARGUMENT_NAME 32
#define LETTERS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct type_text {
	char text[48];
};

static int point_to_trace(struct tapline_error *error)
{
	return tapline_fail_hint(error,
	                         "`tapline trace` is not bound by the kernel's probe syntax");
}

static int check_name(const char *name, const char *what, size_t longest,
                      struct tapline_error *error)
{
	if (strspn(name, LETTERS) == 0 || name[strspn(name, LETTERS "0123456789")] != '\0')
		return tapline_fail(error, EINVAL, "the %s name '%s' is not a C identifier", what,
		                    name);
	if (strlen(name) > longest)
		return tapline_fail(error, EINVAL, "the %s name '%s' is longer than %zu characters",
		                    what, name, longest);
	return 0;
}

static int write_number_type(const struct tapline_capture *capture, uint32_t width,
                             struct type_text *type, struct tapline_error *error)
{
	static const char letters[] = { [TAPLINE_NOTATION_DEFAULT] = 'x',
		                        [TAPLINE_NOTATION_UNSIGNED] = 'u',
		                        [TAPLINE_NOTATION_SIGNED] = 's',
		                        [TAPLINE_NOTATION_HEX] = 'x' };

	if (width == 0 || width > 8 || (width & (width - 1))) {
		tapline_error_set(error, ENOTSUP, "the kernel has no type of %u bytes", width);
		return point_to_trace(error);
	}
	if (capture->notation == TAPLINE_NOTATION_BITFIELD)
		snprintf(type->text, sizeof(type->text), "b%u@%u/%u", capture->bit_width,
		         capture->bit_offset, 8 * width);
	else
		snprintf(type->text, sizeof(type->text), "%c%u", letters[capture->notation],
		         8 * width);
	return 0;
}

static int write_element_type(const struct tapline_capture *capture, struct type_text *type,
                              struct tapline_error *error)
{
	static const char *const names[] = { [TAPLINE_NOTATION_CHAR] = "char",
		                             [TAPLINE_NOTATION_SYMBOL] = "symbol",
		                             [TAPLINE_NOTATION_SYMBOL_STRING] = "symstr",
		                             [TAPLINE_NOTATION_STRING] = "string" };
	uint32_t notation = capture->store >= TAPLINE_STORE_STRING ? TAPLINE_NOTATION_STRING
	                                                           : capture->notation;

	type->text[0] = '\0';
	if (notation >= COUNT_OF(names))
		return tapline_fail(error, ENOTSUP, "notation %u is unknown to tracefs", notation);
	if (capture->notation == TAPLINE_NOTATION_DEFAULT &&
	    capture->store != TAPLINE_STORE_BYTES && capture->store != TAPLINE_STORE_STRING)
		return 0;
	if (!names[notation])
		return write_number_type(capture, capture->length / MAX(capture->element_count, 1U),
		                         type, error);
	snprintf(type->text, sizeof(type->text), "%s", names[notation]);
	return 0;
}

static int write_type(const struct tapline_capture *capture, struct type_text *type,
                      struct tapline_error *error)
{
	if (write_element_type(capture, type, error) != 0)
		return -1;
	if (capture->element_count > FETCH_MAX_ELEMENTS) {
		tapline_error_set(error, E2BIG, "the kernel's arrays have at most %d elements",
		                  FETCH_MAX_ELEMENTS);
		return point_to_trace(error);
	}

	size_t length = strlen(type->text);

	if (capture->element_count > 0)
		snprintf(type->text + length, sizeof(type->text) - length, "[%u]",
		         capture->element_count);
	return 0;
}

static int write_expression(const struct tapline_place *site, const struct tapline_capture *capture,
                            struct fetch_text *out, struct tapline_error *error)
{
	struct fetch fetch;

	if (capture->store == TAPLINE_STORE_COMM) {
		snprintf(out->text, sizeof(out->text), "$comm");
		return 0;
	}
	if (capture->store == TAPLINE_STORE_TEXT) {
		if (!tracefs_takes_path(capture->text) || strchr(capture->text, ':'))
			return tapline_fail(
				error, EINVAL,
				"the kernel takes no space, ':' or '#' in a constant text");
		snprintf(out->text, sizeof(out->text), "\\\"%.400s\"", capture->text);
		return 0;
	}
	if (fetch_parse(site, capture, true, &fetch, error) != 0)
		return -1;
	if (fetch.load_count == 0 && !fetch_base_is_storable(&fetch)) {
		tapline_error_set(
			error, ENOTSUP,
			"the kernel's probes can read an object, but not store its address");
		return point_to_trace(error);
	}
	*out = fetch_write(&fetch, fetch.load_count, 0);
	return 0;
}

int render_argument(const struct tapline_place *site, const struct tapline_capture *capture,
                    struct line *line, struct tapline_error *error)
{
	struct fetch_text expression;
	struct type_text type;

	if ((capture->name &&
	     check_name(capture->name, "argument", LONGEST_ARGUMENT_NAME, error) != 0) ||
	    write_expression(site, capture, &expression, error) != 0 ||
	    write_type(capture, &type, error) != 0 ||
	    fetch_check_length(expression.text, type.text, error) != 0)
		return -1;
	line_add(line, "%s%s%s%s%s", capture->name ? capture->name : "", capture->name ? "=" : "",
	         expression.text, type.text[0] ? ":" : "", type.text);
	return 0;
}

static int write_place(const struct tapline_site *site, struct line *line,
                       struct tapline_error *error)
{
	const struct tapline_place *place = site->place;
	const struct tapline_object *object = place->object;

	if (object->kind == TAPLINE_OBJECT_PROGRAM) {
		if (!tracefs_takes_path(object->path)) {
			tapline_error_set(error, EINVAL,
			                  "the kernel takes no space or '#' in a path, as in %s",
			                  object->path);
			return point_to_trace(error);
		}
		render_program_place(object->path, site, line);
	} else if (!render_anchored_place(place, line)) {
		if (place->run_time_address == 0)
			return tapline_fail(error, ENOENT,
			                    "the kernel knows no symbol to find it by");
		line_add(line, "0x%" PRIx64, place->run_time_address);
	}
	return 0;
}

void render_program_place(const char *path, const struct tapline_site *site, struct line *line)
{
	line_add(line, "%s:0x%" PRIx64, path, site->place->file_offset);
	if (site->semaphore_offset)
		line_add(line, "(0x%" PRIx64 ")", site->semaphore_offset);
}

bool render_anchored_place(const struct tapline_place *place, struct line *line)
{
	if (!place->anchor || place->anchor_offset < 0)
		return false;
	if (place->object->kind == TAPLINE_OBJECT_MODULE)
		line_add(line, "%s:", place->object->name);
	line_add(line, "%s+%" PRId64, place->anchor, place->anchor_offset);
	return true;
}

int render_definition(const struct tapline_definition *definition, struct line *line,
                      struct tapline_error *error)
{
	const struct tapline_site *site = definition->site;

	if (check_name(definition->group, "group", LONGEST_EVENT_NAME, error) != 0 ||
	    check_name(definition->event, "event", LONGEST_EVENT_NAME, error) != 0)
		return -1;
	if (owner_is_trace_group(definition->group))
		return tapline_fail(error, EINVAL,
		                    "group names like %s are kept for running traces",
		                    definition->group);
	/* Some kernels drop the rest without a word. */
	if (site->capture_count > FETCH_MAX_ARGUMENTS) {
		tapline_error_set(error, E2BIG, "%s has %u arguments, and the kernel takes %d",
		                  definition->event, site->capture_count, FETCH_MAX_ARGUMENTS);
		return point_to_trace(error);
	}
	line_clear(line);
	line_add(line, "%c:%s/%s ", site->flags & TAPLINE_SITE_RETURN ? 'r' : 'p',
	         definition->group, definition->event);
	if (write_place(site, line, error) != 0)
		return -1;
	for (uint32_t i = 0; i < site->capture_count; i++) {
		line_add(line, " ");
		if (render_argument(site->place, site->captures[i], line, error) != 0)
			return -1;
	}
	if (!line->overflowed)
		return 0;
	tapline_error_set(error, E2BIG, "the definition of %s is longer than the kernel's %d bytes",
	                  definition->event, LINE_LIMIT);
	return point_to_trace(error);
}
