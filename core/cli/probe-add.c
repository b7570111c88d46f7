/* SPDX-License-Identifier: MIT */
/* tapline probe -a and -D: from probes to the kernel's definitions. */
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "cli/probe.h"
#include "cli/signals.h"

enum { LONGEST_DEFINITION = 8192 };

struct addition {
	const struct probe_request *request;
	const struct persistent_site *site;
	struct tapline_definition definition;
	const char *text; /* in the kernel's syntax */
};

struct batch {
	struct probe_command *command;
	struct arena *arena;
	const struct tapline_backend *backend;
	listed_list existing, doomed;
	LIST_OF(struct addition) additions;
};

static bool have_same_fields(const struct tapline_site *a, const struct tapline_site *b)
{
	if (a->capture_count != b->capture_count)
		return false;
	for (uint32_t i = 0; i < a->capture_count; i++) {
		const struct tapline_capture *one = a->captures[i];
		const struct tapline_capture *other = b->captures[i];

		if ((one->name != other->name && !text_equal(one->name, other->name)) ||
		    one->notation != other->notation || one->length != other->length ||
		    one->element_count != other->element_count || one->space != other->space)
			return false;
	}
	return true;
}

static bool is_listed(const listed_list *events, const struct tapline_definition *definition)
{
	LIST_EACH (event, events)
		if (strcmp(event->group, definition->group) == 0 &&
		    strcmp(event->event, definition->event) == 0)
			return true;
	return false;
}

static const struct addition *namesake_of(const struct batch *batch,
                                          const struct tapline_definition *definition)
{
	LIST_EACH (other, &batch->additions)
		if (strcmp(other->definition.group, definition->group) == 0 &&
		    strcmp(other->definition.event, definition->event) == 0)
			return other;
	return NULL;
}

/* The sites of one probe share an event, which the kernel allows if their fields are alike. */
static int choose_name(struct batch *batch, struct addition *addition, struct tapline_error *error)
{
	const struct probe_spec *spec = &addition->request->spec;
	struct tapline_definition *definition = &addition->definition;
	bool may_number = batch->command->force || batch->command->action == 'D';

	definition->group = probe_group_name(batch->arena, spec, addition->site);
	for (unsigned number = 0;; number++) {
		definition->event = probe_event_name(batch->arena, spec, addition->site, number);
		const struct addition *other = namesake_of(batch, definition);

		if (other && other->request == addition->request) {
			if (have_same_fields(other->definition.site, definition->site))
				return 0;
		} else if (!other && (!is_listed(&batch->existing, definition) ||
		                      is_listed(&batch->doomed, definition))) {
			return 0;
		} else if (number == 0 && !may_number) {
			tapline_error_set(error, EEXIST, "event \"%s\" already exists",
			                  definition->event);
			return tapline_fail_hint(
				error,
				"remove it with 'tapline probe -d %s:%s', name this one "
				"with NAME=, or number it with -f",
				definition->group, definition->event);
		}
	}
}

/* Definitions for another kernel are read by people and kept in files, so they name functions. */
static const struct tapline_site *anchored_at_function(struct batch *batch, struct object *object,
                                                       const struct tapline_site *site)
{
	const struct probe_command *command = batch->command;

	if (command->action != 'D' || !command->cli.target_options.kernel_path ||
	    object_describe(object)->kind != TAPLINE_OBJECT_KERNEL)
		return site;
	struct tapline_site *copy = arena_copy(batch->arena, site, sizeof(*site));
	struct tapline_place *place = arena_copy(batch->arena, site->place, sizeof(*place));

	object_anchor_at_symbol(object, place);
	copy->place = place;
	return copy;
}

static int add_site(struct batch *batch, const struct probe_request *request, struct object *object,
                    const struct persistent_site *site, struct tapline_error *error)
{
	struct addition addition = { .request = request, .site = site };
	char text[LONGEST_DEFINITION];

	addition.definition.size = sizeof(addition.definition);
	addition.definition.site = anchored_at_function(batch, object, site->site);
	if (choose_name(batch, &addition, error) != 0 ||
	    batch->backend->render(batch->command->backend->state, &addition.definition, text,
	                           sizeof(text), error) != 0)
		return -1;
	addition.text = arena_substring(batch->arena, text, strcspn(text, "\n"));
	LIST_ADD(batch->arena, &batch->additions, addition);
	return 0;
}

static int prepare(struct batch *batch, struct tapline_error *error)
{
	struct probe_command *command = batch->command;

	LIST_EACH (request, &command->requests) {
		struct object *object = probe_open_object(command, request->target, error);
		persistent_site_list sites = { 0 };

		if (!object || persistent_sites(&command->resolver, object, &request->spec,
		                                (size_t)command->max_probes, &sites, error) != 0)
			return -1;
		LIST_EACH (site, &sites)
			if (add_site(batch, request, object, site, error) != 0)
				return -1;
	}
	return 0;
}

int probe_show_definitions(struct probe_command *command, struct tapline_error *error)
{
	struct batch batch = { command, &command->cli.arena,
		               .backend = probe_backend(command, error) };

	if (!batch.backend || prepare(&batch, error) != 0)
		return -1;
	LIST_EACH (addition, &batch.additions)
		probe_print(command, "%s\n", addition->text);
	return 0;
}

static int define(struct batch *batch, const struct addition *additions, size_t count,
                  struct tapline_error *error)
{
	const struct tapline_definition **definitions =
		ARENA_ARRAY(batch->arena, const struct tapline_definition *, count);

	for (size_t i = 0; i < count; i++)
		definitions[i] = &additions[i].definition;
	return batch->backend->define(batch->command->backend->state, definitions, (uint32_t)count,
	                              error);
}

static bool is_about_one_site(const struct tapline_error *error)
{
	return error->code == EINVAL || error->code == EILSEQ || error->code == ERANGE ||
	       error->code == EBUSY || error->code == ENOTSUP || error->code == EADDRNOTAVAIL;
}

/* Only the kernel knows which sites it refuses, so each is tried. A probe must keep one. */
static int drop_refused_sites(struct batch *batch, struct tapline_error *error)
{
	struct addition *all = batch->additions.items;
	const struct reporter *reporter = batch->command->cli.services.reporter;
	size_t kept = 0;

	for (size_t i = 0; i < batch->additions.count; i++) {
		const struct probe_request *request = all[i].request;
		bool is_last = i + 1 == batch->additions.count || all[i + 1].request != request;

		if (define(batch, &all[i], 1, error) == 0) {
			if (batch->backend->undefine(batch->command->backend->state,
			                             all[i].definition.group,
			                             all[i].definition.event, error) != 0)
				return -1;
			all[kept++] = all[i];
		} else if (!is_about_one_site(error) ||
		           (is_last && (kept == 0 || all[kept - 1].request != request))) {
			return -1;
		} else {
			report_warning(reporter, "left out a site: %s", error->message);
		}
		report_progress(reporter, "trying sites", i + 1, batch->additions.count);
	}
	batch->additions.count = kept;
	return 0;
}

static int define_all(struct batch *batch, struct tapline_error *error)
{
	if (define(batch, batch->additions.items, batch->additions.count, error) == 0)
		return 0;
	if (!is_about_one_site(error) || batch->additions.count == batch->command->requests.count ||
	    drop_refused_sites(batch, error) != 0)
		return -1;
	return define(batch, batch->additions.items, batch->additions.count, error);
}

/* As typed, but for the name that a member gets by default. */
static const char *argument_text(struct arena *arena, const struct argument_spec *argument)
{
	const struct expression *last = argument->expression;

	while (last->kind == EXPRESSION_INDEX)
		last = last->operand;
	if (argument->name || (last->kind != EXPRESSION_ARROW && last->kind != EXPRESSION_MEMBER))
		return argument->text;
	return arena_format(arena, "%s=%s", last->name, argument->text);
}

static void announce(struct batch *batch, const struct addition *addition)
{
	const struct probe_spec *spec = &addition->request->spec;
	const struct tapline_definition *definition = &addition->definition;
	const struct tapline_object *object = definition->site->place->object;
	const char *place = object->kind == TAPLINE_OBJECT_PROGRAM ? object->path : object->name;
	string_list arguments = { 0 };

	LIST_EACH (argument, &spec->arguments)
		LIST_ADD(batch->arena, &arguments, argument_text(batch->arena, argument));
	probe_say(batch->command, "%s\n",
	          probe_event_line(batch->arena, definition->group, definition->event,
	                           probe_point_text(batch->arena, &spec->point),
	                           object->kind == TAPLINE_OBJECT_KERNEL ? NULL : place,
	                           &arguments));
}

int probe_add(struct probe_command *command, struct tapline_error *error)
{
	struct batch batch = { command, &command->cli.arena,
		               .backend = probe_backend(command, error) };

	if (!batch.backend ||
	    (probe_read_events(command, &batch.existing, error) != 0 && !command->dry_run))
		return -1;
	if (probe_choose_deletions(command, &batch.existing, &batch.doomed, error) != 0 ||
	    prepare(&batch, error) != 0)
		return -1;
	signals_catch();
	if (probe_delete_events(command, &batch.doomed, error) != 0)
		return -1;
	LIST_EACH (addition, &batch.additions)
		report_detail(command->cli.services.reporter, "%s", addition->text);
	if (!command->dry_run && define_all(&batch, error) != 0)
		return -1;
	const struct tapline_definition *last =
		&batch.additions.items[batch.additions.count - 1].definition;

	probe_say(command, "Added new event%s:\n", batch.additions.count > 1 ? "s" : "");
	LIST_EACH (addition, &batch.additions)
		announce(&batch, addition);
	probe_say(command,
	          "\nYou can now use it in all perf tools, such as:\n\n\tperf record -e %s:%s -aR "
	          "sleep 1\n\n",
	          last->group, last->event);
	return 0;
}
