/* SPDX-License-Identifier: MIT */
#include "backend-tracefs/persistent.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/tracefs/fetch.h"
#include "common/tracefs/owner.h"
#include "common/tracefs/refusal.h"
#include "common/tracefs/render.h"

static enum probe_file file_of(const struct tapline_definition *definition)
{
	return definition->site->place->object->kind == TAPLINE_OBJECT_PROGRAM ? UPROBE_FILE
	                                                                       : KPROBE_FILE;
}

/* The kernel would add our probe to an event of that name, whoever made it. */
static int check_definition(struct tracefs *tracefs, const struct tapline_definition *definition,
                            struct tapline_error *error)
{
	struct line line;

	if (render_definition(definition, &line, error) != 0 ||
	    tracefs_require(tracefs, file_of(definition), error) != 0)
		return -1;

	char *id = tracefs_event_file(tracefs, definition->group, definition->event, "id", NULL);

	if (!id)
		return 0;
	free(id);
	tapline_error_set(error, EEXIST, "the event %s:%s exists already", definition->group,
	                  definition->event);
	return tapline_fail_hint(error,
	                         "choose another name, or remove it with `tapline probe -d`");
}

static int add_definition(struct tracefs *tracefs, struct refusals *refusals,
                          const struct tapline_definition *definition, struct tapline_error *error)
{
	struct line line;

	if (render_definition(definition, &line, error) != 0)
		return -1;

	int code = tracefs_command(tracefs, file_of(definition), line.text);

	if (code == 0)
		return 0;
	tapline_error_set(
		error, code, "cannot add %s:%s: %s", definition->group, definition->event,
		refusal_of_definition(refusals, definition->site->place, line.text, code));
	return tapline_fail_hint(error, "the definition was: %.900s", line.text);
}

int persistent_define(struct tracefs *tracefs, const struct tapline_host *host,
                      const struct tapline_definition *const *definitions, uint32_t count,
                      struct tapline_error *error)
{
	struct refusals refusals;
	uint32_t added = 0;

	for (uint32_t i = 0; i < count; i++)
		if (check_definition(tracefs, definitions[i], error) != 0)
			return -1;
	refusals_begin(&refusals, tracefs);
	for (; added < count; added++) {
		if (host->interrupted(host)) {
			tapline_error_set(error, EINTR, "interrupted while adding probes");
			break;
		}
		if (add_definition(tracefs, &refusals, definitions[added], error) != 0)
			break;
		host->progress(host, "adding probes", added + 1, count);
	}
	refusals_end(&refusals);
	for (uint32_t i = 0; added < count && i < added; i++)
		tracefs_remove(tracefs, file_of(definitions[i]), definitions[i]->group,
		               definitions[i]->event);
	return added < count ? -1 : 0;
}

struct listing {
	void (*visit)(void *context, const struct tapline_listed *listed);
	void *context;
};

/* PATH:0xOFFSET, where the path may have colons and a semaphore may follow. */
static void split_program_place(char *place, struct tapline_listed *listed)
{
	char *colon = strrchr(place, ':');

	listed->path = place;
	if (colon) {
		*colon = '\0';
		listed->offset = strtoull(colon + 1, NULL, 16);
	}
}

/* [MODULE:]SYMBOL[+OFFSET], or an address. */
static void split_kernel_place(char *place, struct tapline_listed *listed)
{
	if (strncmp(place, "0x", 2) == 0) {
		listed->offset = strtoull(place, NULL, 16);
		return;
	}
	if (strchr(place, ':'))
		listed->module = strsep(&place, ":");
	listed->symbol = strsep(&place, "+");
	listed->offset = place ? strtoull(place, NULL, 10) : 0;
}

static void list_definition(void *context, struct definition_line *line)
{
	const struct listing *listing = context;
	const char *arguments[FETCH_MAX_ARGUMENTS];
	struct tapline_listed listed = { .size = sizeof(listed),
		                         .is_return = line->is_return,
		                         .group = line->group,
		                         .event = line->event,
		                         .arguments = arguments };

	if (owner_is_trace_group(line->group))
		return;
	if (line->file == UPROBE_FILE)
		split_program_place(line->place, &listed);
	else
		split_kernel_place(line->place, &listed);
	for (char *rest = line->arguments;
	     rest && *rest && listed.argument_count < COUNT_OF(arguments);)
		arguments[listed.argument_count++] = strsep(&rest, " ");
	listing->visit(listing->context, &listed);
}

int persistent_list(struct tracefs *tracefs,
                    void (*visit)(void *context, const struct tapline_listed *listed),
                    void *context, struct tapline_error *error)
{
	struct listing listing = { visit, context };

	return tracefs_each_definition(tracefs, list_definition, &listing, error);
}

struct lookup {
	const char *group, *event;
	int file; /* -1 until it is found */
};

static void look_up(void *context, struct definition_line *line)
{
	struct lookup *lookup = context;

	if (strcmp(line->group, lookup->group) == 0 && strcmp(line->event, lookup->event) == 0 &&
	    !owner_is_trace_group(line->group))
		lookup->file = (int)line->file;
}

int persistent_undefine(struct tracefs *tracefs, const char *group, const char *event,
                        struct tapline_error *error)
{
	struct lookup lookup = { group, event, -1 };

	if (tracefs_each_definition(tracefs, look_up, &lookup, error) != 0)
		return -1;
	if (lookup.file < 0)
		return tapline_fail(error, ENOENT, "there is no probe %s:%s", group, event);
	if (tracefs_require(tracefs, (enum probe_file)lookup.file, error) != 0)
		return -1;

	int code = tracefs_remove(tracefs, (enum probe_file)lookup.file, group, event);

	if (code == 0)
		return 0;
	tapline_error_set(error, code, "cannot remove %s:%s: %s", group, event, strerror(code));
	if (code == EBUSY)
		tapline_error_hint(error, "something is recording it: stop that first");
	return -1;
}
