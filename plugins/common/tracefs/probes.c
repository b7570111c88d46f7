/* SPDX-License-Identifier: MIT */
#include "common/tracefs/probes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/tracefs/chain-probes.h"
#include "common/tracefs/filter.h"
#include "common/tracefs/render.h"
#include "common/tracefs/streams.h"

/* Many return probes share a budget of calls in progress. */
#define MIN_ACTIVE 256
#define ACTIVE_BUDGET 65536
/* A process that has just forked may hold our descriptors for a moment. */
#define REMOVAL_ATTEMPTS 50
#define REMOVAL_PAUSE_US 20000

struct arming {
	struct probes *probes;
	const struct tapline_setup *setup;
	const struct tapline_request *request;
	uint32_t max_active;
	uint32_t done; /* parts, for progress */
};

static enum probe_file file_of(const struct probe_event *event)
{
	return event->class.in_program ? UPROBE_FILE : KPROBE_FILE;
}

static void refuse(const struct arming *arming, struct recipe *recipe, const char *reason)
{
	if (!recipe->is_refused && !(recipe->site->flags & SITE_IS_CHAIN_PROBE))
		arming->setup->refuse_site(arming->setup, recipe->position, reason);
	recipe->is_refused = true;
}

static int plan_site(struct arming *arming, struct recipe *recipe, struct tapline_error *error)
{
	struct probes *probes = arming->probes;

	filter_prepare(recipe);
	for (uint32_t i = 0; i < recipe->part_count; i++) {
		recipe->parts[i].id = probes->part_count;
		if (!APPEND(probes->parts, probes->part_count, &recipe->parts[i]))
			return fail_for_memory(error);
	}
	return layout_place(&probes->events, recipe, error);
}

static int plan_sites(struct arming *arming, const struct tapline_request *request,
                      const struct recipe_options *options, struct tapline_error *error)
{
	struct probes *probes = arming->probes;

	probes->recipes = calloc(request->site_count, sizeof(*probes->recipes));
	if (!probes->recipes)
		return fail_for_memory(error);
	for (uint32_t i = 0; i < request->site_count; i++) {
		struct recipe *recipe = &probes->recipes[probes->recipe_count++];
		const struct handlers *handlers = options->handlers;
		const struct handling *handling =
			handlers && i < handlers->site_count ? &handlers->sites[i] : NULL;
		int result = recipe_make(recipe, request->sites[i], handling, options, error);

		recipe->position = i;
		if (result == 0 && plan_site(arming, recipe, error) == 0)
			continue;
		if (error->code == ENOMEM)
			return -1;
		refuse(arming, recipe, error->message);
	}
	for (uint32_t i = 0; i < probes->events.count; i++) {
		layout_finish(probes->events.items[i]);
		if (tracefs_require(probes->tracefs, file_of(probes->events.items[i]), error) != 0)
			return -1;
	}
	return 0;
}

static uint32_t default_max_active(const struct probes *probes)
{
	uint32_t count = 1;

	for (uint32_t i = 0; i < probes->part_count; i++)
		count += probes->parts[i]->recipe->is_return;
	return MAX(MIN(ACTIVE_BUDGET / count, MAX_ACTIVE), MIN_ACTIVE);
}

/* Returns the reason if the place cannot be named. */
static const char *write_place(struct arming *arming, struct probe_event *event,
                               const struct tapline_site *site, struct line *line)
{
	const struct tapline_place *place = site->place;

	if (place->object->kind == TAPLINE_OBJECT_PROGRAM) {
		event->program =
			programs_open(&arming->probes->programs, place->object, arming->request);
		if (!event->program)
			return errno == ESTALE ? "its file was rebuilt a moment ago"
			                       : strerror(errno);
		render_program_place(program_path(event->program), site, line);
		return NULL;
	}
	/* A symbol follows its module when that is loaded later, but costs a search of them all. */
	if ((place->object->kind == TAPLINE_OBJECT_MODULE || place->run_time_address == 0) &&
	    render_anchored_place(place, line))
		return NULL;
	if (place->run_time_address == 0)
		return "the kernel knows no symbol to find it by";
	line_add(line, "0x%" PRIx64, place->run_time_address);
	return NULL;
}

/* Returns the reason for a failure, or NULL. */
static const char *define_probe(struct arming *arming, const struct part *part, bool primer)
{
	struct probe_event *event = part->event;
	const struct tapline_site *site = part->recipe->site;
	struct line line;

	line_clear(&line);
	if (event->class.is_return)
		line_add(&line, "r%u", arming->max_active);
	else
		line_add(&line, "p");
	line_add(&line, ":%s/%s ", arming->probes->owner.group, event->name);

	const char *reason = write_place(arming, event, site, &line);

	if (reason)
		return reason;
	layout_write_arguments(part, primer, &line);
	if (line.overflowed)
		return "its definition is too long for the kernel";

	int code = tracefs_command(arming->probes->tracefs, file_of(event), line.text);

	if (code != 0)
		return refusal_of_definition(&arming->probes->refusals, site->place, line.text,
		                             code);
	event->is_defined = true;
	return NULL;
}

struct event_name {
	char text[48];
};

/* The kernel's list of misses leaves out the group. */
static struct event_name name_of(const struct probes *probes, uint32_t number)
{
	struct event_name name;

	snprintf(name.text, sizeof(name.text), "%s_%u", probes->owner.group, number);
	return name;
}

static int define_event(struct arming *arming, struct probe_event *event,
                        struct tapline_error *error)
{
	struct probes *probes = arming->probes;
	const struct tapline_host *host = probes->host;

	snprintf(event->name, sizeof(event->name), "%s",
	         name_of(probes, probes->name_count++).text);
	for (uint32_t i = 0; i < event->part_count; i++) {
		struct part *part = event->parts[i];

		if (host->interrupted(host))
			return tapline_fail(error, EINTR, "interrupted while arming probes");
		arming->done = MIN(arming->done + 1, probes->part_count);
		host->progress(host, "arming probes", arming->done, probes->part_count);
		if (part->recipe->is_refused)
			continue;

		const char *reason = define_probe(arming, part, false);

		if (!reason && part->needs_primer)
			reason = define_probe(arming, part, true);
		if (reason)
			refuse(arming, part->recipe, reason);
	}
	return 0;
}

static int undefine_event(struct probes *probes, struct probe_event *event)
{
	int code = 0;

	for (int i = 0; event->is_defined && i < REMOVAL_ATTEMPTS; i++) {
		code = tracefs_remove(probes->tracefs, file_of(event), probes->owner.group,
		                      event->name);
		if (code != EBUSY)
			break;
		usleep(REMOVAL_PAUSE_US);
	}
	event->is_defined = false;
	return code == ENOENT ? 0 : code;
}

static int read_trace_id(const struct probes *probes, struct probe_event *event,
                         struct tapline_error *error)
{
	char *format = tracefs_event_file(probes->tracefs, probes->owner.group, event->name,
	                                  "format", NULL);
	const char *id = format ? strstr(format, "\nID: ") : NULL;
	char expected[64];

	snprintf(expected, sizeof(expected), " " ID_FIELD ";\toffset:%u;", event->fields_start);

	bool is_as_expected = id && strstr(format, expected);

	if (is_as_expected)
		event->trace_id = (uint32_t)strtoul(id + strlen("\nID: "), NULL, 10);
	free(format);
	if (!is_as_expected)
		return tapline_fail(error, EPROTO, "the kernel's format for the event %s is %s",
		                    event->name, format ? "not the one expected" : "missing");
	return 0;
}

/* One probe that cannot be enabled fails its whole event: find it by halving. */
static int try_event(struct arming *arming, struct probe_event *event, struct tapline_error *error)
{
	struct probes *probes = arming->probes;

	if (!event->is_defined)
		return 0;
	if (read_trace_id(probes, event, error) != 0)
		return -1;
	event->trial = streams_open_idle(event->trace_id, 0);
	if (event->trial >= 0)
		return 0;

	int code = errno;

	if (streams_is_general_failure(code))
		return streams_fail_to_open(error, code, "the probes");
	undefine_event(probes, event);
	if (event->part_count == 1) {
		refuse(arming, event->parts[0]->recipe,
		       refusal_of_enabling(&arming->probes->refusals, event->class.in_program,
		                           code));
		return 0;
	}
	if (layout_split(&probes->events, event, error) != 0)
		return -1;

	struct probe_event *halves[] = { event, probes->events.items[probes->events.count - 1] };

	for (size_t i = 0; i < COUNT_OF(halves); i++)
		if (define_event(arming, halves[i], error) != 0 ||
		    try_event(arming, halves[i], error) != 0)
			return -1;
	return 0;
}

/*
 * Of the probes at one address the newest fires first, but the kernel's return probes fire oldest
 * first. A site's main part must fire last, and an entry must be seen before a return probe has
 * replaced the return address.
 */
enum turn { RETURN_EXTRAS, RETURN_MAINS, MAINS, EXTRAS, TURN_COUNT };

static enum turn turn_of(const struct probe_event *event)
{
	if (event->class.is_return)
		return event->class.is_extra ? RETURN_EXTRAS : RETURN_MAINS;
	return event->class.is_extra ? EXTRAS : MAINS;
}

/* All are defined before any is enabled, since the kernel's optimiser slows down definitions. */
static int arm_turn(struct arming *arming, enum turn turn, struct tapline_error *error)
{
	const struct event_list *events = &arming->probes->events;
	uint32_t count = events->count;

	for (uint32_t i = 0; i < count; i++)
		if (turn_of(events->items[i]) == turn &&
		    define_event(arming, events->items[i], error) != 0)
			return -1;
	for (uint32_t i = 0; i < count; i++)
		if (turn_of(events->items[i]) == turn &&
		    try_event(arming, events->items[i], error) != 0)
			return -1;
	return 0;
}

int probes_arm(struct probes *probes, const struct tapline_request *request,
               const struct recipe_options *options, uint32_t max_active,
               const struct tapline_setup *setup, struct tapline_error *error)
{
	struct arming arming = { .probes = probes, .setup = setup, .request = request };

	if (request->site_count == 0)
		return 0;
	if (plan_sites(&arming, request, options, error) != 0 ||
	    owner_claim(&probes->owner, probes->tracefs, error) != 0)
		return -1;
	arming.max_active = max_active ? max_active : default_max_active(probes);
	refusals_begin(&probes->refusals, probes->tracefs);

	int result = 0;

	for (int turn = 0; result == 0 && turn < TURN_COUNT; turn++)
		result = arm_turn(&arming, (enum turn)turn, error);
	programs_unmap(&probes->programs);
	return result;
}

void probes_end_trials(struct probes *probes)
{
	for (uint32_t i = 0; i < probes->events.count; i++) {
		struct probe_event *event = probes->events.items[i];

		if (event->trial >= 0)
			close(event->trial);
		event->trial = -1;
	}
}

static int define_part_in(struct probes *probes, const struct probe_event *event,
                          const struct part *part, const struct program *copy, bool primer)
{
	struct line line;

	line_clear(&line);
	line_add(&line, "p:%s/%s ", probes->owner.group, event->name);
	render_program_place(program_path(copy), part->recipe->site, &line);
	layout_write_arguments(part, primer, &line);
	return line.overflowed ? E2BIG : tracefs_command(probes->tracefs, UPROBE_FILE, line.text);
}

int probes_define_copy(struct probes *probes, const struct probe_event *event,
                       const struct program *copy, uint32_t *trace_id)
{
	struct probe_event twin = *event;
	struct tapline_error error;
	int code = 0;

	snprintf(twin.name, sizeof(twin.name), "%s", name_of(probes, probes->name_count++).text);
	probes->copy_count++;
	for (uint32_t i = 0; code == 0 && i < event->part_count; i++) {
		const struct part *part = event->parts[i];

		if (part->recipe->is_refused)
			continue;
		code = define_part_in(probes, &twin, part, copy, false);
		if (code == 0 && part->needs_primer)
			code = define_part_in(probes, &twin, part, copy, true);
	}
	if (code == 0 && read_trace_id(probes, &twin, &error) != 0)
		code = error.code;
	*trace_id = twin.trace_id;
	return code;
}

static int define_marker(struct probes *probes, const struct program *program)
{
	char command[128];

	snprintf(command, sizeof(command), "p:%s/files %s:0", probes->owner.group, program->alias);
	return tracefs_command(probes->tracefs, UPROBE_FILE, command);
}

/* An event, here one that is never enabled, refuses a second probe at the same place. */
bool probes_are_in_file(struct probes *probes, const struct program *program)
{
	for (const struct program *at = probes->programs.first; at; at = at->next)
		if (at->state == PROGRAM_ARMED && at->object == program->object)
			define_marker(probes, at);

	bool is_armed = define_marker(probes, program) == EEXIST;

	tracefs_remove(probes->tracefs, UPROBE_FILE, probes->owner.group, "files");
	return is_armed;
}

void probes_check_modules(struct probes *probes, struct notices *notices)
{
	for (const char *text; probes->refusals.tracefs &&
	                       (text = refusal_at_loading(&probes->refusals, probes->owner.group));)
		notices_alert(notices, "%s", text);
}

static const struct probe_event *main_kernel_event(const struct probes *probes, const char *name)
{
	for (uint32_t i = 0; i < probes->events.count; i++) {
		const struct probe_event *event = probes->events.items[i];

		if (event->is_defined && !event->class.in_program && !event->class.is_extra &&
		    (!name || strcmp(event->name, name) == 0))
			return event;
	}
	return NULL;
}

/* Before Linux 5.14, each page fault in a handler counts as a miss, though the hit is recorded. */
static bool counts_faults(const struct probes *probes)
{
	bool can_fault = false;

	for (uint32_t i = 0; i < probes->recipe_count; i++) {
		const struct recipe *recipe = &probes->recipes[i];

		for (uint32_t j = 0; !recipe->in_program && j < recipe->slot_count; j++)
			can_fault |= strchr(recipe->slots[j].expression, '(') != NULL;
		can_fault |= !recipe->in_program && (recipe->has_stack || recipe->handler);
	}
	return can_fault && perf_kernel_is_before("5.14");
}

/* Each probe has a line: its event, its hits and its misses. */
struct probe_counts probes_counted(const struct probes *probes)
{
	struct probe_counts counts = { .are_bounds = counts_faults(probes) };
	char *profile = main_kernel_event(probes, NULL)
	                        ? read_whole_file(probes->tracefs->root, "kprobe_profile", NULL)
	                        : NULL;

	for (char *rest = profile; rest;) {
		char *line = strsep(&rest, "\n");

		line += strspn(line, " ");

		const struct probe_event *event = main_kernel_event(probes, strsep(&line, " "));

		if (!event || !line)
			continue;

		uint64_t hits = strtoull(line, &line, 10);

		counts.handled += event->class.handler ? hits : 0;
		*(event->class.is_return ? &counts.missed_returns : &counts.missed_hits) +=
			strtoull(line, NULL, 10);
	}
	free(profile);
	return counts;
}

void probes_remove(struct probes *probes)
{
	uint32_t done = 0;

	probes_end_trials(probes);
	for (uint32_t i = 0; i < probes->events.count; i++) {
		struct probe_event *event = probes->events.items[i];

		if (event->is_defined)
			probes->host->progress(probes->host, "removing probes", done,
			                       probes->part_count);

		int code = undefine_event(probes, event);

		if (code != 0)
			host_warn(probes->host,
			          "cannot remove %s/%s: %s; the next run will try again",
			          probes->owner.group, event->name, strerror(code));
		done += event->part_count;
	}
	if (done > 0)
		probes->host->progress(probes->host, "removing probes", done, done);
	for (uint32_t i = probes->name_count - probes->copy_count; i < probes->name_count; i++)
		tracefs_remove(probes->tracefs, UPROBE_FILE, probes->owner.group,
		               name_of(probes, i).text);
	programs_release(&probes->programs);
	if (probes->refusals.tracefs)
		refusals_end(&probes->refusals);
	owner_release(&probes->owner);
	layout_release(&probes->events);
	for (uint32_t i = 0; i < probes->recipe_count; i++)
		recipe_release(&probes->recipes[i]);
	free(probes->recipes);
	free(probes->parts);
}
