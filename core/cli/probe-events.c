/* SPDX-License-Identifier: MIT */
/* tapline probe -l and -d: the persistent definitions that exist, whoever made them. */
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "cli/probe.h"

struct collection {
	struct arena *arena;
	listed_list *events;
};

static void collect(void *context, const struct tapline_listed *listed)
{
	struct collection *collection = context;
	struct arena *arena = collection->arena;
	const char **names = ARENA_ARRAY(arena, const char *, listed->argument_count);

	for (uint32_t i = 0; i < listed->argument_count; i++)
		names[i] = arena_substring(arena, listed->arguments[i],
		                           strcspn(listed->arguments[i], "="));
	LIST_ADD(arena, collection->events,
	         (struct tapline_listed){ .is_return = listed->is_return,
	                                  .group = arena_string(arena, listed->group),
	                                  .event = arena_string(arena, listed->event),
	                                  .path = arena_string(arena, listed->path),
	                                  .module = arena_string(arena, listed->module),
	                                  .symbol = arena_string(arena, listed->symbol),
	                                  .offset = listed->offset,
	                                  .arguments = names,
	                                  .argument_count = listed->argument_count });
}

static int compare_events(const void *first, const void *second)
{
	const struct tapline_listed *a = first;
	const struct tapline_listed *b = second;
	int order = COMPARE(a->path != NULL, b->path != NULL);

	order = order ? order : COMPARE(a->is_return, b->is_return);
	order = order ? order : strcmp(a->group, b->group);
	order = order ? order : strcmp(a->event, b->event);
	return order ? order : COMPARE(a->offset, b->offset);
}

int probe_read_events(struct probe_command *command, listed_list *events,
                      struct tapline_error *error)
{
	const struct tapline_backend *backend = probe_backend(command, error);
	struct collection collection = { &command->cli.arena, events };

	if (!backend || backend->list(command->backend->state, collect, &collection, error) != 0)
		return -1;
	LIST_SORT(events, compare_events);
	return 0;
}

static bool is_chosen(struct arena *arena, const struct filter *filter,
                      const struct tapline_listed *event)
{
	const char *names[] = { event->event,
		                arena_format(arena, "%s:%s", event->group, event->event) };

	return filter_matches_any(filter, names, COUNT_OF(names));
}

static bool find_address(struct arena *arena, struct object *object,
                         const struct tapline_listed *event, uint64_t *address)
{
	symbol_list found = { 0 };

	if (event->path)
		return object_address_of_file_offset(object, event->offset, address);
	if (!event->symbol)
		return object_address_of_run_time(object, event->offset, address);
	object_find_symbols(object, event->symbol, false, arena, &found);
	*address = found.count ? found.items[0].address + event->offset : 0;
	return found.count == 1;
}

/* Where an inlined call begins, the line of the call says more than that of the callee. */
static bool describe_by_line(struct function *function, uint64_t address, struct probe_point *point)
{
	struct instance *instance = function_instance_at(function, address);

	while (instance->caller && instance->entry == address)
		instance = instance->caller;
	uint32_t line = address == function->entry ? instance->declared.line
	                                           : instance_line_at(instance, address);

	const char *file = dwarf_decl_file(&instance->die); /* as perf spells it */

	if (!instance->declared.file || line == 0 || line < instance->declared.line)
		return false;
	*point = (struct probe_point){ .kind = POINT_LINE,
		                       .function = die_qualified_name(&function->unit->debug->arena,
		                                                      &instance->die),
		                       .file = file ? file : instance->declared.file,
		                       .line = line - instance->declared.line };
	return point->function != NULL;
}

static void describe(struct probe_command *command, struct object *object, uint64_t address,
                     struct probe_point *point)
{
	struct debug *debug = resolver_debug(&command->resolver, object, NULL);
	struct function *function = debug ? debug_function_at(debug, address) : NULL;
	struct symbol symbol;

	if (function && describe_by_line(function, address, point))
		return;
	function = debug ? debug_function_starting_at(debug, address) : NULL;
	if (function && describe_by_line(function, function->entry, point))
		return;
	if (object_symbol_at(object, address, &symbol))
		*point = (struct probe_point){ .kind = POINT_OFFSET,
			                       .function = symbol.name,
			                       .offset = address - symbol.address };
}

/* In the source's terms if that can be; else as the kernel has it. */
static struct probe_point point_of(struct probe_command *command,
                                   const struct tapline_listed *event)
{
	struct arena *arena = &command->cli.arena;
	struct probe_point point = { .kind = event->symbol ? POINT_OFFSET : POINT_ADDRESS,
		                     .function = event->symbol,
		                     .offset = event->offset };
	struct tapline_error error;
	struct object *object = probe_open_object(
		command, (struct probe_target){ event->path, event->module }, &error);
	uint64_t address;

	if (!object)
		report_detail(command->cli.services.reporter, "%s", error.message);
	else if (find_address(arena, object, event, &address))
		describe(command, object, address, &point);
	if (point.function && !command->mangled)
		point.function = symbol_demangle(arena, point.function, false);
	if (event->is_return && point.function)
		point.kind = POINT_RETURN;
	return point;
}

int probe_list(struct probe_command *command, struct tapline_error *error)
{
	struct arena *arena = &command->cli.arena;
	const struct filter *filter =
		filter_parse(arena, command->filter ? command->filter : "*", error);
	listed_list events = { 0 };

	if (!filter || probe_read_events(command, &events, error) != 0)
		return -1;
	LIST_EACH (event, &events) {
		if (!is_chosen(arena, filter, event))
			continue;
		struct probe_point point = point_of(command, event);
		string_list names = { (const char **)event->arguments, event->argument_count, 0 };

		probe_print(command, "%s\n",
		            probe_event_line(arena, event->group, event->event,
		                             probe_point_text(arena, &point),
		                             event->path ? event->path : event->module, &names));
	}
	return 0;
}

static bool repeats_previous(const listed_list *events, const struct tapline_listed *event)
{
	return event > events->items && strcmp(event[-1].group, event->group) == 0 &&
	       strcmp(event[-1].event, event->event) == 0;
}

int probe_choose_deletions(struct probe_command *command, const listed_list *events,
                           listed_list *chosen, struct tapline_error *error)
{
	struct arena *arena = &command->cli.arena;
	LIST_OF(const struct filter *) filters = { 0 };

	LIST_EACH (text, &command->deletions) {
		const struct filter *filter = filter_parse(arena, *text, error);

		if (!filter)
			return -1;
		LIST_ADD(arena, &filters, filter);
	}
	LIST_EACH (event, events) {
		bool wanted = false;

		LIST_EACH (filter, &filters)
			wanted |= is_chosen(arena, *filter, event);
		if (wanted && !repeats_previous(events, event))
			LIST_ADD(arena, chosen, *event);
	}
	return 0;
}

/* One that is in use does not hold up the others. */
int probe_delete_events(struct probe_command *command, const listed_list *chosen,
                        struct tapline_error *error)
{
	const struct tapline_backend *backend = &command->backend->descriptor->backend;
	struct tapline_error failure;
	int result = 0;

	LIST_EACH (event, chosen) {
		if (command->dry_run || backend->undefine(command->backend->state, event->group,
		                                          event->event, &failure) == 0) {
			probe_say(command, "Removed event: %s:%s\n", event->group, event->event);
			continue;
		}
		if (result != 0)
			terminal_error(&command->cli.terminal, error);
		*error = failure;
		result = -1;
	}
	return result;
}

int probe_delete(struct probe_command *command, struct tapline_error *error)
{
	listed_list events = { 0 };
	listed_list chosen = { 0 };

	if (probe_read_events(command, &events, error) != 0 ||
	    probe_choose_deletions(command, &events, &chosen, error) != 0)
		return -1;
	if (chosen.count > 0)
		return probe_delete_events(command, &chosen, error);
	/* Scripts clear their events with -q before they add them. */
	command->fails_silently = command->cli.terminal.verbosity < 0;
	tapline_error_set(error, ENOENT, "\"%s\" does not hit any event",
	                  text_join(&command->cli.arena, &command->deletions, " | "));
	return tapline_fail_hint(error, "'tapline probe -l' lists them");
}
