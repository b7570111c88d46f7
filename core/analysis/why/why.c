/* SPDX-License-Identifier: MIT */
/*
 * The user's probe becomes FUNC%call. Further probes see each line of the function, and the result
 * of each call that it makes. Their hits are kept for each thread (threads.c) until the call
 * returns. If it failed, they are condensed (marks.c) and counted with equal ones (trails.c). A new
 * trail is matched with the control-flow graph of the source (routes.c), to find where the
 * error arose and which test let it be returned (verdict.c, blame.c).
 */
#include "analysis/why/why.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/calls/functions.h"
#include "analysis/why/trails.h"
#include "base/text.h"
#include "debug/source.h"
#include "plan/copies.h"

enum { CALL_PROBE, STEP_PROBE, FIRST_INNER_PROBE };

struct why {
	struct analysis analysis;
	struct why_options options;
	struct plan_probe function; /* as the user gave it */
	struct arena arena;
	struct debug *debug;
	struct outline outline;
	probe_list probes;
	LIST_OF(struct step) inner_steps; /* what a hit of each inner probe means */
	struct map inner_steps_by_type;

	/* A call's fields are its arguments, its result unless it is void, and its duration. */
	uint32_t duration_field;
	bool has_result;
	struct tapline_event_type failure_type, line_type;
	const struct tapline_event_type *types[2];

	struct threads threads;
	struct trails trails;
	bool is_also_inlined; /* then the last probe counts the entries of all its copies */
	const struct tapline_event_type *entry_type;
	uint64_t entries, calls, failures;
};

static struct why *why_of(const struct analysis *analysis)
{
	return CONTAINER_OF(analysis, struct why, analysis);
}

static const char *function_name(const struct why *why)
{
	return why->function.spec->point.function;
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
	const struct source_body *definition = why->outline.definitions.items;

	if (!definition)
		return;
	const struct source *source = unit_source(definition->unit, definition->file, &error);

	if (!source)
		report_warning(why->options.reporter,
		               "%s\nwithout it, trails are line numbers, and the deciding test is "
		               "not known\n%s",
		               error.message, error.hint);
	else if (!definition_fits(definition, &source->lines))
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
	           .object = why->function.object,
	           .need = need,
	           .infers_lines = true,
	           .stacks = why->probes.count == CALL_PROBE && why->function.stacks });
	return spec;
}

static void add_function_probes(struct why *why)
{
	static const struct expression parameters = { .kind = EXPRESSION_PARAMS };
	struct probe_spec *call = add_probe(why, why->function.spec, PROBE_ESSENTIAL);
	struct probe_spec *steps = add_probe(why, why->function.spec, PROBE_ESSENTIAL);

	call->point.kind = POINT_CALL;
	if (call->arguments.count == 0)
		LIST_ADD(&why->arena, &call->arguments, { "$params", .expression = &parameters });
	steps->point.kind = POINT_STEPS;
	steps->point.function = why->outline.body;
	steps->event = NULL;
	steps->arguments.count = 0;
}

static void add_inner_probe(struct why *why, struct step meaning, const char *result_register)
{
	uint64_t address = meaning.is_departure ? meaning.call->departure : meaning.call->address;
	struct expression *result = ARENA_NEW(&why->arena, struct expression);
	struct probe_spec spec = {
		.text = arena_format(&why->arena, "%#" PRIx64, address),
		.event = arena_format(&why->arena, "inner_call_%zu", why->probes.count),
		.point = { POINT_ADDRESS, .offset = address, .is_file_address = true },
	};

	*result = (struct expression){ EXPRESSION_REGISTER, .name = result_register };
	LIST_ADD(&why->arena, &spec.arguments, { "result", "result", .expression = result });
	add_probe(why, &spec, PROBE_OPTIONAL);
	LIST_ADD(&why->arena, &why->inner_steps, meaning);
}

static void add_inner_probes(struct why *why)
{
	const struct tapline_arch *arch = object_describe(why->function.object)->arch;
	int result = tapline_register_with_role(arch, TAPLINE_REGISTER_RESULT);

	if (result == TAPLINE_NONE)
		return;
	const char *name = tapline_register_at(arch, (uint32_t)result)->name;

	LIST_EACH (call, &why->outline.calls) {
		add_inner_probe(why, (struct step){ .call = call }, name);
		if (call->departure)
			add_inner_probe(why, (struct step){ .call = call, .is_departure = true },
			                name);
	}
}

static void add_entry_probe(struct why *why)
{
	struct resolver resolver = { why->analysis.target, .is_for_trace = true };
	const struct probe_spec *spec = why->function.spec;
	struct tapline_error ignored;
	copy_list copies = { 0 };

	copies_find(&resolver, why->function.object, &spec->point, &copies, &ignored);
	LIST_EACH (copy, &copies)
		why->is_also_inlined |= copy->instance && copy->instance->caller;
	resolver_release(&resolver);
	if (why->is_also_inlined)
		add_probe(why,
		          &(struct probe_spec){ spec->text, .event = "entered",
		                                .point = spec->point },
		          PROBE_OPTIONAL)
			->point.kind = POINT_ENTRY;
}

static int choose_probes(struct analysis *analysis, probe_list *probes, struct tapline_error *error)
{
	struct why *why = why_of(analysis);

	why->function = probes->items[0];
	if (check_whole_function(why->function.spec, error) < 0)
		return -1;
	why->debug = debug_open(why->function.object, error);
	if (!why->debug)
		return -1;
	outline_function(&why->outline, &why->arena, why->debug, &why->function.spec->point);
	if (check_result(why, error) < 0)
		return -1;
	add_function_probes(why);
	check_source(why);
	add_inner_probes(why);
	add_entry_probe(why);
	*probes = why->probes;
	return 0;
}

static void advise(const struct analysis *analysis, struct tapline_error *error)
{
	const struct why *why = why_of(analysis);

	/* It exists, but only inlined. */
	if (error->code != EINVAL || why->outline.definitions.count > 0)
		return;
	if (why->outline.in_kernel)
		tapline_error_hint(
			error,
			"ask why its caller fails, or follow the system call that runs it: %s",
			why->options.command_line);
	else
		tapline_error_hint(error,
		                   "ask why its caller fails, or see the lines that it runs: "
		                   "tapline trace '%s:* $vars'",
		                   function_name(why));
}

static void make_types(struct why *why, const struct tapline_event_type *call)
{
	static const struct tapline_field calls = { sizeof(calls), TAPLINE_VALUE_UNSIGNED,
		                                    sizeof(uint64_t), .name = "calls" };
	static const struct tapline_field remark = { sizeof(remark), TAPLINE_VALUE_STRING, 0,
		                                     .name = "note" };
	static const struct tapline_field *const line_fields[] = { &remark };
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

static void begin(struct analysis *analysis, struct arming *arming, struct tapline_trace *trace)
{
	struct why *why = why_of(analysis);
	const struct tapline_event_type *call = type_of_probe(arming->plan, CALL_PROBE);

	for (size_t i = 0; i < why->inner_steps.count; i++) {
		const struct tapline_event_type *type =
			type_of_probe(arming->plan, FIRST_INNER_PROBE + i);

		if (type)
			map_put(&why->inner_steps_by_type, (uintptr_t)type, 0,
			        &why->inner_steps.items[i]);
	}
	if (why->is_also_inlined)
		why->entry_type = type_of_probe(arming->plan, why->probes.count - 1);
	location_list unarmed = arming_unarmed_locations(arming, STEP_PROBE);

	LIST_EACH (location, &unarmed)
		LIST_ADD(&why->arena, &why->trails.unarmed, (*location)->line);
	lines_sort(&why->trails.unarmed);
	why->duration_field = call->field_count - 1;
	why->has_result = why->duration_field > 0 &&
	                  text_equal(call->fields[why->duration_field - 1]->name, "retval");
	make_types(why, call);
	why->types[0] = &why->failure_type;
	why->types[1] = &why->line_type;
	trace->types = why->types;
	trace->type_count = COUNT_OF(why->types);
}

static const struct tapline_value *result_of(const struct why *why,
                                             const struct tapline_event *call)
{
	return why->has_result ? call->values[why->duration_field - 1] : NULL;
}

static bool is_failure(const struct analysis *analysis, const struct tapline_event *call)
{
	const struct why *why = why_of(analysis);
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
	if (object_describe(why->function.object)->kind != TAPLINE_OBJECT_PROGRAM)
		return is_errno;
	return is_errno || (result->kind == TAPLINE_VALUE_SIGNED && number < 0);
}

static void take_call(struct why *why, const struct tapline_event *call, bool failed)
{
	const struct tapline_value *duration = call->values[why->duration_field];
	bool is_paired = duration->status == TAPLINE_OK;
	struct steps steps = threads_take(&why->threads, &call->record,
	                                  is_paired ? call->record.time - duration->number : 0);

	why->calls++;
	if (!failed)
		return;
	why->failures++;
	steps.has_gaps |= !is_paired;
	trails_add(&why->trails, call, result_of(why, call),
	           why->options.tests_result || is_failure(&why->analysis, call), &steps);
}

static void take_step(struct why *why, const struct tapline_event *event)
{
	struct step step = { .location = event->location };

	if (event->type->kind != TAPLINE_EVENT_STEP) {
		const struct step *inner =
			map_get(&why->inner_steps_by_type, (uintptr_t)event->type, 0);

		if (!inner || event->values[0]->status != TAPLINE_OK)
			return;
		step = *inner;
		step.result = event->values[0]->number;
	}
	step.time = event->record.time;
	threads_add(&why->threads, &event->record, &step);
}

static void take(struct analysis *analysis, const struct tapline_event *event, bool is_chosen,
                 const struct repeats *repeats)
{
	(void)repeats;
	if (event->type->kind == TAPLINE_EVENT_CALL)
		take_call(why_of(analysis), event, is_chosen);
	else if (event->type == why_of(analysis)->entry_type)
		why_of(analysis)->entries++;
	else
		take_step(why_of(analysis), event);
}

static void note(struct analysis *analysis, const struct tapline_record *record)
{
	threads_note(&why_of(analysis)->threads, record);
}

/* Gives it as one failure, and then its lines. */
static void report_trail(struct why *why, const struct trail *trail, const struct results *results)
{
	const struct tapline_sample *first = trail->first;
	const struct tapline_value **values =
		arena_copy(&why->arena, first->values,
	                   first->type->field_count * sizeof(const struct tapline_value *));
	struct tapline_value last = { sizeof(last), .kind = TAPLINE_VALUE_UNSIGNED,
		                      .width = sizeof(uint64_t), .number = trail->calls };
	struct tapline_event event = { first->record,        first->comm, first->address,
		                       &why->failure_type,   values,      trail->location,
		                       .stack = first->stack };

	event.record.size = sizeof(event);
	event.record.kind = TAPLINE_RECORD_EVENT;
	values[why->duration_field] = &last;
	if (trail->label) {
		struct tapline_value *result =
			arena_copy(&why->arena, result_of(why, &event), sizeof(*result));

		result->label = trail->label;
		values[why->duration_field - 1] = result;
	}
	results->emit(results->context, &event.record);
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
		results->emit(results->context, &event.record);
	}
}

static void report(struct analysis *analysis, const struct results *results)
{
	struct why *why = why_of(analysis);

	LIST_EACH (trail, &why->trails.distinct)
		report_trail(why, *trail, results);
	if (why->trails.left_out)
		report_warning(why->options.reporter,
		               "only the first %zu trails are shown, which leaves out %s\n"
		               "narrow the choice with --where",
		               why->trails.distinct.count,
		               text_counted(&why->arena, why->trails.left_out, "failure"));
}

static struct summary summarize(struct analysis *analysis, struct arena *arena)
{
	const struct why *why = why_of(analysis);
	uint64_t unseen = why->entries - MIN(why->entries, why->calls);
	struct summary summary = {
		.counts = arena_format(
			arena, "%s%s, %" PRIu64 " failed on %s",
			text_counted(arena, why->calls + unseen, "call"),
			unseen ? arena_format(arena, ", %" PRIu64 " with no result to see", unseen)
			       : "",
			why->failures, text_counted(arena, why->trails.distinct.count, "trail"))
	};

	if (why->failures || (unseen && why->outline.in_kernel))
		LIST_ADD(arena, &summary.notes,
		         arena_format(arena, "to follow %s down to where it began:\n  %s",
		                      why->failures ? "an error" : "any error of an inlined call",
		                      why->options.command_line));
	return summary;
}

static void destroy(struct analysis *analysis)
{
	struct why *why = why_of(analysis);

	trails_release(&why->trails);
	threads_release(&why->threads);
	map_release(&why->inner_steps_by_type);
	debug_close(why->debug);
	arena_release(&why->arena);
	free(why);
}

struct analysis *why_create(const struct why_options *options)
{
	static const struct analysis_ops ops = {
		.choose_probes = choose_probes,
		.advise = advise,
		.begin = begin,
		.selects = is_failure,
		.take = take,
		.note = note,
		.report = report,
		.summarize = summarize,
		.destroy = destroy,
	};
	struct why *why = heap_alloc(1, sizeof(*why));

	why->analysis = (struct analysis){ &ops, .replaces_events = true, .takes_unchosen = true };
	why->options = *options;
	why->trails = (struct trails){ .outline = &why->outline, .whole = options->whole_trails };
	return &why->analysis;
}
