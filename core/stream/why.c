/* SPDX-License-Identifier: MIT */
#include "stream/why.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "debug/source.h"
#include "stream/why/trails.h"

enum { CALL_PROBE, STEP_PROBE, FIRST_INNER_PROBE };

struct why {
	struct why_options options;
	struct arena arena;
	struct debug *debug;
	struct outline outline;
	LIST_OF(struct plan_probe) probes;
	LIST_OF(struct footstep) inner_steps; /* what a hit of each inner probe means */
	struct map inner_steps_by_type;

	/* A call's fields are its arguments, its result unless it is void, and its duration. */
	uint32_t duration_field;
	bool has_result;
	struct tapline_event_type failure_type, line_type;

	struct threads threads;
	struct trails trails;
	struct why_counts counts;
};

static const char *function_name(const struct why *why)
{
	return why->options.function.spec->point.function;
}

static int check_point(const struct probe_spec *spec, struct tapline_error *error)
{
	if ((spec->point.kind == POINT_ENTRY || spec->point.kind == POINT_CALL) &&
	    !spec->point.is_glob)
		return 0;
	tapline_error_set(error, EINVAL, "'%s' does not name one whole function", spec->text);
	return tapline_fail_hint(error, "give FUNC or FUNC@FILE, with no line, offset or glob");
}

static int check_result(const struct why *why, struct tapline_error *error)
{
	enum result_kind result = why->outline.result;

	if (why->options.has_own_test || (result != RESULT_NONE && result != RESULT_OTHER))
		return 0;
	tapline_error_set(error, EINVAL, "cannot tell when %s fails: %s", function_name(why),
	                  result == RESULT_NONE
	                          ? "it returns nothing"
	                          : "its result is no signed number, pointer or bool");
	return tapline_fail_hint(error, "say which calls to explain, as with --where '%s'",
	                         result == RESULT_NONE ? "duration_ns > 1ms" : "retval != 0");
}

static void check_source(const struct why *why)
{
	struct tapline_error error;
	const struct home *home = why->outline.homes.items;

	if (!home)
		return;
	const struct source *source = unit_source(home->unit, home->file, &error);

	if (!source)
		report_warning(why->options.reporter,
		               "%s\nwithout it, trails are line numbers, and the deciding test is "
		               "not known\n%s",
		               error.message, error.hint);
	else if (!home_fits(home, &source->lines))
		report_warning(
			why->options.reporter,
			"%s is not what was compiled: its lines may be the wrong ones, and no "
			"test is blamed\n"
			"rebuild, or give the source of this very version with -s DIR",
			source->path);
}

static struct probe_spec *add_probe(struct why *why, const struct probe_spec *like,
                                    enum probe_need need)
{
	struct probe_spec *spec = arena_copy(&why->arena, like, sizeof(*like));

	LIST_ADD(&why->arena, &why->probes,
	         { .spec = spec,
	           .object = why->options.function.object,
	           .need = need,
	           .stacks = why->probes.count == CALL_PROBE && why->options.function.stacks });
	return spec;
}

static int add_function_probes(struct why *why, struct tapline_error *error)
{
	struct probe_spec *call = add_probe(why, why->options.function.spec, PROBE_ESSENTIAL);
	struct probe_spec *steps = add_probe(why, why->options.function.spec, PROBE_ESSENTIAL);
	struct probe_spec usual;

	if (spec_parse(&why->arena, "function $params", &usual, error) < 0)
		return -1;
	call->point.kind = POINT_CALL;
	if (call->arguments.count == 0)
		call->arguments = usual.arguments;
	steps->point.kind = POINT_STEPS;
	steps->point.function = why->outline.body;
	steps->event = NULL;
	steps->arguments.count = 0;
	return 0;
}

static int add_inner_probe(struct why *why, struct footstep meaning, const char *result,
                           struct tapline_error *error)
{
	uint64_t address = meaning.is_departure ? meaning.call->departure : meaning.call->address;
	const char *text = arena_format(&why->arena, "inner_call_%zu=0x%llx result=%%%s",
	                                why->probes.count, (unsigned long long)address, result);
	struct probe_spec spec;

	if (spec_parse(&why->arena, text, &spec, error) < 0)
		return -1;
	spec.point.is_file_address = true;
	add_probe(why, &spec, PROBE_OPTIONAL);
	LIST_ADD(&why->arena, &why->inner_steps, meaning);
	return 0;
}

static int add_inner_probes(struct why *why, struct tapline_error *error)
{
	const struct tapline_arch *arch = object_describe(why->options.function.object)->arch;
	int result = tapline_register_with_role(arch, TAPLINE_REGISTER_RESULT);

	if (result == TAPLINE_NONE)
		return 0;
	const char *name = tapline_register_at(arch, (uint32_t)result)->name;

	LIST_EACH (call, &why->outline.calls)
		if (add_inner_probe(why, (struct footstep){ .call = call }, name, error) < 0 ||
		    (call->departure &&
		     add_inner_probe(why, (struct footstep){ .call = call, .is_departure = true },
		                     name, error) < 0))
			return -1;
	return 0;
}

static int set_up(struct why *why, struct tapline_error *error)
{
	if (check_point(why->options.function.spec, error) < 0)
		return -1;
	why->debug = debug_open(why->options.function.object, error);
	if (!why->debug)
		return -1;
	outline_function(&why->outline, &why->arena, why->debug,
	                 &why->options.function.spec->point);
	if (check_result(why, error) < 0 || add_function_probes(why, error) < 0)
		return -1;
	check_source(why);
	return add_inner_probes(why, error);
}

struct why *why_create(const struct why_options *options, struct tapline_error *error)
{
	struct why *why = heap_alloc(1, sizeof(*why));

	why->options = *options;
	why->trails = (struct trails){ .outline = &why->outline, .whole = options->whole_trails };
	if (set_up(why, error) == 0)
		return why;
	why_destroy(why);
	return NULL;
}

void why_destroy(struct why *why)
{
	if (!why)
		return;
	trails_release(&why->trails);
	threads_release(&why->threads);
	map_release(&why->inner_steps_by_type);
	if (why->debug)
		debug_close(why->debug);
	arena_release(&why->arena);
	free(why);
}

const struct plan_probe *why_probes(const struct why *why, size_t *count)
{
	*count = why->probes.count;
	return why->probes.items;
}

void why_advise(const struct why *why, struct tapline_error *error)
{
	/* It exists, but only inlined. */
	if (error->code == EINVAL && why->outline.homes.count == 0)
		tapline_error_hint(error,
		                   "ask why its caller fails, or see the lines that it runs: "
		                   "tapline trace '%s:* $vars'",
		                   function_name(why));
}

static void make_types(struct why *why, const struct tapline_event_type *call)
{
	static const struct tapline_field calls = { sizeof(calls), TAPLINE_VALUE_UNSIGNED,
		                                    sizeof(uint64_t), "calls" };
	static const struct tapline_field note = { sizeof(note), TAPLINE_VALUE_STRING, 0, "note" };
	static const struct tapline_field *const line_fields[] = { &note };
	const struct tapline_field **fields =
		arena_copy(&why->arena, call->fields,
	                   call->field_count * sizeof(const struct tapline_field *));

	fields[why->duration_field] = &calls;
	why->failure_type = *call;
	why->failure_type.id = 0;
	why->failure_type.kind = TAPLINE_EVENT_FAILURE;
	why->failure_type.fields = fields;
	why->line_type = (struct tapline_event_type){
		.size = sizeof(why->line_type),
		.id = 1,
		.kind = TAPLINE_EVENT_TRAIL,
		.group = call->group,
		.name = arena_format(&why->arena, "%s__trail", call->name),
		.fields = line_fields,
		.field_count = COUNT_OF(line_fields),
	};
}

/* NULL if the probe has no site. */
static const struct tapline_event_type *type_of_probe(const struct plan *plan, size_t probe)
{
	const struct planned_probe *planned = &plan->probes.items[probe];

	return planned->events.count ? &planned->events.items[0]->type : NULL;
}

type_list why_bind(struct why *why, struct arming *arming)
{
	const struct tapline_event_type *call = type_of_probe(arming->plan, CALL_PROBE);
	type_list types = { 0 };

	for (size_t i = 0; i < why->inner_steps.count; i++) {
		const struct tapline_event_type *type =
			type_of_probe(arming->plan, FIRST_INNER_PROBE + i);

		if (type)
			map_put(&why->inner_steps_by_type, (uintptr_t)type, 0,
			        &why->inner_steps.items[i]);
	}
	location_list unarmed = arming_unarmed_locations(arming, STEP_PROBE);

	LIST_EACH (location, &unarmed)
		LIST_ADD(&why->arena, &why->trails.unarmed, (*location)->line);
	lines_sort(&why->trails.unarmed);
	why->duration_field = call->field_count - 1;
	why->has_result = why->duration_field > 0 &&
	                  text_equal(call->fields[why->duration_field - 1]->name, "retval");
	make_types(why, call);
	LIST_ADD(&why->arena, &types, &why->failure_type);
	LIST_ADD(&why->arena, &types, &why->line_type);
	return types;
}

static const struct tapline_value *result_of(const struct why *why,
                                             const struct tapline_event *call)
{
	return why->has_result ? call->values[why->duration_field - 1] : NULL;
}

bool why_is_failure(const struct why *why, const struct tapline_event *call)
{
	const struct tapline_value *result = result_of(why, call);

	if (!result_is_number(result))
		return false;
	int64_t number = result_number(result);
	bool is_errno = is_negative_errno(number);

	if (why->outline.result == RESULT_BOOL)
		return number == 0;
	if (why->outline.result == RESULT_POINTER)
		return number == 0 || is_errno;
	/* A kernel's long may hold an address. */
	if (object_describe(why->options.function.object)->kind != TAPLINE_OBJECT_PROGRAM)
		return is_errno;
	return is_errno || (result->kind == TAPLINE_VALUE_SIGNED && number < 0);
}

void why_take_call(struct why *why, const struct tapline_event *call, bool failed)
{
	const struct tapline_value *duration = call->values[why->duration_field];
	bool is_paired = duration->status == TAPLINE_OK;
	struct footsteps footsteps = threads_take(
		&why->threads, &call->record, is_paired ? call->record.time - duration->number : 0);

	why->counts.calls++;
	if (!failed)
		return;
	why->counts.failures++;
	footsteps.has_gaps |= !is_paired;
	trails_add(&why->trails, call, result_of(why, call),
	           why->options.tests_result || why_is_failure(why, call), &footsteps);
}

void why_take_step(struct why *why, const struct tapline_event *event)
{
	struct footstep footstep = { .location = event->location };

	if (event->type->kind != TAPLINE_EVENT_STEP) {
		const struct footstep *inner =
			map_get(&why->inner_steps_by_type, (uintptr_t)event->type, 0);

		if (!inner || event->values[0]->status != TAPLINE_OK)
			return;
		footstep = *inner;
		footstep.result = event->values[0]->number;
	}
	footstep.time = event->record.time;
	threads_add(&why->threads, &event->record, &footstep);
}

void why_note(struct why *why, const struct tapline_record *record)
{
	threads_note(&why->threads, record);
}

static void report_trail(struct why *why, const struct trail *trail,
                         void (*emit)(void *context, const struct tapline_event *event),
                         void *context)
{
	const struct tapline_sample *first = trail->first;
	const struct tapline_value **values =
		arena_copy(&why->arena, first->values,
	                   first->type->field_count * sizeof(const struct tapline_value *));
	struct tapline_value last = { sizeof(last), .kind = TAPLINE_VALUE_UNSIGNED,
		                      .width = sizeof(uint64_t), .number = trail->calls };
	struct tapline_event event = { first->record,      first->comm, first->address,
		                       &why->failure_type, values,      trail->location,
		                       first->stack };

	event.record.size = sizeof(event);
	event.record.kind = TAPLINE_RECORD_EVENT;
	values[why->duration_field] = &last;
	if (trail->label) {
		struct tapline_value *result =
			arena_copy(&why->arena, result_of(why, &event), sizeof(*result));

		result->label = trail->label;
		values[why->duration_field - 1] = result;
	}
	emit(context, &event);
	event.type = &why->line_type;
	event.values = values + why->duration_field;
	event.stack = NULL;
	LIST_EACH (line, &trail->lines) {
		last = (struct tapline_value){ sizeof(last),
			                       line->note ? TAPLINE_OK : TAPLINE_ABSENT,
			                       TAPLINE_VALUE_STRING, .bytes = line->note,
			                       .length = line->note ? (uint32_t)strlen(line->note)
			                                            : 0 };
		event.location = line->location;
		emit(context, &event);
	}
}

void why_report(struct why *why, void (*emit)(void *context, const struct tapline_event *event),
                void *context)
{
	LIST_EACH (trail, &why->trails.distinct)
		report_trail(why, *trail, emit, context);
	if (why->trails.left_out)
		report_warning(why->options.reporter,
		               "only the first %zu trails are shown, which leaves out %s\n"
		               "narrow the choice with --where",
		               why->trails.distinct.count,
		               text_counted(&why->arena, why->trails.left_out, "failure"));
}

struct why_counts why_counts(const struct why *why)
{
	struct why_counts counts = why->counts;

	counts.trails = why->trails.distinct.count;
	return counts;
}
