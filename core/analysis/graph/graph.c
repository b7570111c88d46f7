/* SPDX-License-Identifier: MIT */
/*
 * The user's probe becomes FUNC%call, and descent.c picks the functions under it to look inside.
 * Each tree that the model of calls then hands over goes to the outputs at once, as one event for
 * each call in order of entry.
 */
#include "analysis/graph/graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/graph/descent.h"
#include "analysis/graph/syscall.h"
#include "base/text.h"

/* Sites, without and with --depth. A kernel's take about ten times as long to arm and remove. */
enum { KERNEL_SITES = 400, DEEP_KERNEL_SITES = 2000, PROGRAM_SITES = 4000, DEEP_SITES = 20000 };
enum { MAX_SUGGESTIONS = 4 };

/* The fields that every call has, after any arguments. */
enum { DEPTH, FUNCTION, RETVAL, DURATION, FAILED, PARTIAL, NOTE, FIELD_COUNT };

static const struct tapline_field own_fields[FIELD_COUNT] = {
	{ sizeof(*own_fields), TAPLINE_VALUE_UNSIGNED, 4, .name = "depth" },
	{ sizeof(*own_fields), TAPLINE_VALUE_STRING, .name = "function" },
	{ sizeof(*own_fields), TAPLINE_VALUE_SIGNED, 8, .name = "retval" },
	{ sizeof(*own_fields), TAPLINE_VALUE_UNSIGNED, 8, .name = "duration_ns" },
	{ sizeof(*own_fields), TAPLINE_VALUE_UNSIGNED, 1, .name = "failed" },
	{ sizeof(*own_fields), TAPLINE_VALUE_UNSIGNED, 1, .name = "partial" },
	{ sizeof(*own_fields), TAPLINE_VALUE_STRING, .name = "note" },
};

/* A function that ran, and was not looked inside. */
struct suggestion {
	const struct callee *callee;
	uint64_t time;
	bool has_failed;
};

struct graph {
	struct analysis analysis;
	struct graph_options options;
	struct arena arena, scratch;
	struct callees callees;
	struct call_tracker *tracker;
	bool in_kernel;
	const char *successor; /* of a system call */

	struct tapline_event_type outer_type, inner_type;
	const struct tapline_event_type *types[2];
	uint32_t argument_count;
	bool has_result;

	uint64_t outermost, shown, rows, unreturned;
	struct map suggestions; /* by callee */
};

static struct graph *graph_of(const struct analysis *analysis)
{
	return CONTAINER_OF(analysis, struct graph, analysis);
}

static struct tapline_value number_value(size_t field, uint64_t number, bool is_known)
{
	return (struct tapline_value){ sizeof(struct tapline_value),
		                       is_known ? TAPLINE_OK : TAPLINE_UNAVAILABLE,
		                       TAPLINE_VALUE_UNSIGNED, own_fields[field].width,
		                       .number = is_known ? number : 0 };
}

static struct tapline_value text_value(const char *text)
{
	return (struct tapline_value){ sizeof(struct tapline_value),
		                       text ? TAPLINE_OK : TAPLINE_ABSENT, TAPLINE_VALUE_STRING,
		                       .length = text ? (uint32_t)strlen(text) : 0, .bytes = text };
}

static const char *note_on(struct graph *graph, const struct call *call)
{
	static const char *const ends[] = {
		[CALL_END_UNSEEN] = "its return could not be probed",
		[CALL_LEFT] = "it did not return",
		[CALL_END_LOST] = "events were lost during this call",
		[CALL_UNFINISHED] = "the trace ended during this call",
	};

	if (!call->parent && call->tree->omitted)
		return arena_format(&graph->scratch, "its last %s left out",
		                    text_counted(&graph->scratch, call->tree->omitted, "call"));
	if (call->end != CALL_RETURNED)
		return ends[call->end];
	if (!call->parent)
		return call->tree->is_inherited ? "as continued in a child process" : NULL;
	return call->instruction ? NULL : "called through code that has no probes";
}

static void suggest(struct graph *graph, const struct call *call, bool has_failed)
{
	struct suggestion *known = map_get(&graph->suggestions, (uintptr_t)call->callee, 0);

	if (!known) {
		known = ARENA_NEW(&graph->arena, struct suggestion);
		known->callee = call->callee;
		map_put(&graph->suggestions, (uintptr_t)call->callee, 0, known);
	}
	known->time += call->end == CALL_RETURNED ? call->ended - call->began : 0;
	known->has_failed |= has_failed;
}

/* Whether it may have made calls that are not shown. */
static bool is_partial(struct graph *graph, const struct call *call, bool has_failed)
{
	for (const struct call *child = call->first_child; child; child = child->next)
		if (child->is_continuation && is_partial(graph, child, has_failed))
			return true;
	if (call->view != CALL_NOT_ENTERED)
		return call->view == CALL_SEEN_IN_PART || call->end == CALL_END_LOST ||
		       call->has_deeper_calls;
	if (!callee_calls(&graph->callees, call->callee)->count && !call->callee->hides_calls)
		return false;
	if ((!graph->options.has_depth || call->depth < graph->options.depth) &&
	    (has_failed || !graph->in_kernel || !is_plumbing(&graph->callees, call->callee)))
		suggest(graph, call, has_failed);
	return true;
}

static void show_call(struct graph *graph, const struct call *call)
{
	const struct tapline_event *outer = call->tree->event;
	uint32_t arguments = call->parent ? 0 : graph->argument_count;
	const struct tapline_value **values =
		ARENA_ARRAY(&graph->scratch, const struct tapline_value *, arguments + FIELD_COUNT);
	struct tapline_event event = { outer->record,
		                       outer->comm,
		                       call->parent ? 0 : outer->address,
		                       call->parent ? &graph->inner_type : &graph->outer_type,
		                       values,
		                       call->location,
		                       .stack = call->parent ? NULL : outer->stack };
	struct tapline_value own[FIELD_COUNT] = {
		[DEPTH] = number_value(DEPTH, call->depth, true),
		[FUNCTION] = text_value(call->callee->name),
		[RETVAL] = text_value(NULL),
		[DURATION] = number_value(DURATION, call->ended - call->began,
		                          call->end == CALL_RETURNED && call->is_timed),
		[NOTE] = text_value(note_on(graph, call)),
	};

	if (call->parent && call->end != CALL_LEFT)
		own[RETVAL] = call_result(&graph->callees, graph->analysis.symbolizer, call,
		                          &graph->scratch);
	else if (graph->has_result && call->end != CALL_LEFT)
		own[RETVAL] = *outer->values[arguments];
	/* A comparison's sign is no failure. */
	own[FAILED] = number_value(FAILED,
	                           result_is_error(&own[RETVAL], graph->in_kernel) &&
	                                   !text_matches_any("*cmp*|*ompare*", call->callee->name),
	                           true);
	own[PARTIAL] = number_value(PARTIAL, is_partial(graph, call, own[FAILED].number), true);
	for (uint32_t i = 0; i < arguments + FIELD_COUNT; i++)
		values[i] = i < arguments ? outer->values[i] : &own[i - arguments];
	event.record.size = sizeof(event);
	event.record.time = call->began;
	event.record.cpu = call->cpu;
	graph->analysis.results.emit(graph->analysis.results.context, &event.record);
	graph->rows++;
	arena_reset(&graph->scratch);
}

static void show_tree(void *context, const struct call_tree *tree)
{
	struct graph *graph = context;
	bool has_returned = tree->outermost.end == CALL_RETURNED;

	graph->outermost++;
	graph->unreturned += !has_returned;
	if (has_returned ? !tree->is_chosen : !graph->options.shows_unreturned)
		return;
	graph->shown++;
	for (const struct call *call = &tree->outermost; call; call = call_after(call))
		if (!call->is_continuation)
			show_call(graph, call);
}

static size_t budget_of(const struct graph *graph)
{
	if (graph->options.max_sites)
		return graph->options.max_sites;
	if (graph->in_kernel)
		return graph->options.has_depth ? DEEP_KERNEL_SITES : KERNEL_SITES;
	return graph->options.has_depth ? DEEP_SITES : PROGRAM_SITES;
}

/* Each has sites of its own, so that the way down to it stays as it was without it. */
static int add_insides(struct graph *graph, struct descent *descent, struct object *object,
                       struct tapline_error *error)
{
	LIST_EACH (text, &graph->options.insides) {
		struct probe_spec spec;
		callee_list copies = { 0 };

		if (spec_parse(&graph->arena, *text, &spec, error) < 0 ||
		    callees_find(&graph->callees, object, &spec.point, &copies, error) < 0)
			return error_prefix(error, "--inside");
		if (copies.count == 0)
			report_warning(graph->options.reporter,
			               "%s is inlined everywhere, so its calls are its callers'",
			               *text);
		descent_go(descent, &copies, 1, budget_of(graph) / 4);
	}
	return 0;
}

static int choose_insides(struct graph *graph, const callee_list *outermost, struct object *object,
                          struct tapline_error *error)
{
	const struct graph_options *options = &graph->options;
	struct descent descent = { &graph->callees, graph->tracker, options->reporter,
		                   options->has_depth ? options->depth : UINT32_MAX,
		                   .takes_plumbing = options->has_depth };

	descent_go(&descent, outermost, 0, budget_of(graph));
	if (descent.left_out && options->has_depth)
		report_warning(options->reporter,
		               "--depth %" PRIu32
		               " takes more than %zu sites, so some functions are "
		               "not looked inside\nraise --max-probes, or name them with --inside",
		               options->depth, budget_of(graph));
	int result = add_insides(graph, &descent, object, error);

	descent_release(&descent);
	return result;
}

static int choose_probes(struct analysis *analysis, probe_list *probes, struct tapline_error *error)
{
	static const struct expression parameters = { .kind = EXPRESSION_PARAMS };
	struct graph *graph = graph_of(analysis);
	struct plan_probe probe = probes->items[0];
	struct probe_spec *spec = arena_copy(&graph->arena, probe.spec, sizeof(*spec));
	callee_list outermost = { 0 };

	if (check_whole_function(spec, error) < 0)
		return -1;
	graph->in_kernel = object_describe(probe.object)->kind != TAPLINE_OBJECT_PROGRAM;
	graph->callees.resolver.target = object_target(probe.object);
	bool is_syscall =
		syscall_adapt_probe(&graph->callees, probe.object, spec, &graph->successor);

	spec->point.kind = POINT_CALL;
	probe.spec = spec;
	probe.need = PROBE_ESSENTIAL;
	if (call_tracker_set_outermost(graph->tracker, &probe, &outermost, error) < 0)
		return -1;
	if (outermost.count && graph->in_kernel &&
	    !resolver_debug(&graph->callees.resolver, outermost.items[0]->object, error))
		return -1;
	if (spec->arguments.count == 0 && outermost.count && !is_syscall &&
	    callee_function(&graph->callees, outermost.items[0]))
		LIST_ADD(&graph->arena, &spec->arguments, { "$params", .expression = &parameters });
	if (choose_insides(graph, &outermost, probe.object, error) < 0)
		return -1;
	*probes = (probe_list){ 0 };
	LIST_ADD(&graph->arena, probes, probe);
	call_tracker_add_probes(graph->tracker, probes);
	return 0;
}

static void make_types(struct graph *graph, const struct tapline_event_type *call)
{
	uint32_t count = call->field_count - 1;

	graph->has_result = count > 0 && text_equal(call->fields[count - 1]->name, "retval");
	count = graph->argument_count = count - graph->has_result;
	const struct tapline_field **fields =
		ARENA_ARRAY(&graph->arena, const struct tapline_field *, count + FIELD_COUNT);

	for (uint32_t i = 0; i < count + FIELD_COUNT; i++)
		fields[i] = i < count ? call->fields[i] : &own_fields[i - count];
	graph->outer_type = (struct tapline_event_type){
		.size = sizeof(graph->outer_type),
		.kind = TAPLINE_EVENT_OUTER_CALL,
		.group = call->group,
		.name = call->name,
		.fields = fields,
		.field_count = count + FIELD_COUNT,
	};
	graph->inner_type = (struct tapline_event_type){
		.size = sizeof(graph->inner_type),
		.id = 1,
		.kind = TAPLINE_EVENT_INNER_CALL,
		.group = call->group,
		.name = arena_format(&graph->arena, "%s__inner", call->name),
		.fields = fields + count,
		.field_count = FIELD_COUNT,
	};
}

static void begin(struct analysis *analysis, struct arming *arming, struct tapline_trace *trace)
{
	struct graph *graph = graph_of(analysis);

	call_tracker_begin(graph->tracker, arming);
	make_types(graph, &arming->plan->events.items[0]->type);
	graph->types[0] = &graph->outer_type;
	graph->types[1] = &graph->inner_type;
	trace->types = graph->types;
	trace->type_count = COUNT_OF(graph->types);
}

static bool claims(const struct analysis *analysis, const struct tapline_event *event)
{
	return !call_tracker_is_outermost(graph_of(analysis)->tracker, event);
}

static void take(struct analysis *analysis, const struct tapline_event *event, bool is_chosen,
                 const struct repeats *repeats)
{
	(void)repeats;
	call_tracker_take(graph_of(analysis)->tracker, analysis->symbolizer, event, is_chosen);
}

static void note(struct analysis *analysis, const struct tapline_record *record)
{
	call_tracker_note(graph_of(analysis)->tracker, record);
}

static void report(struct analysis *analysis, const struct results *results)
{
	if (results->is_last)
		call_tracker_end(graph_of(analysis)->tracker);
}

static int compare_suggestions(const void *left, const void *right)
{
	const struct suggestion *a = left;
	const struct suggestion *b = right;

	return a->has_failed != b->has_failed ? b->has_failed - a->has_failed
	                                      : COMPARE(b->time, a->time);
}

/* Those that failed, or else the slowest. */
static void advise_on_insides(struct graph *graph)
{
	LIST_OF(struct suggestion) all = { 0 };
	string_list names = { 0 };

	MAP_EACH (entry, &graph->suggestions)
		LIST_ADD(&graph->scratch, &all, *(struct suggestion *)entry->value);
	LIST_SORT(&all, compare_suggestions);
	LIST_EACH (each, &all)
		if (names.count < MAX_SUGGESTIONS && each->has_failed == all.items->has_failed &&
		    !string_list_has(&graph->options.insides, each->callee->name) &&
		    !string_list_has(&names, each->callee->name))
			LIST_ADD(&graph->scratch, &names, each->callee->name);
	if (names.count)
		report_warning(graph->options.reporter,
		               "%s that ran %s not looked inside\nto go deeper, add: --inside %s",
		               text_counted(&graph->scratch, all.count, "function"),
		               all.count == 1 ? "was" : "were",
		               text_join(&graph->scratch, &names, " --inside "));
}

static struct summary summarize(struct analysis *analysis, struct arena *arena)
{
	struct graph *graph = graph_of(analysis);
	const char *counts = text_counted(arena, graph->outermost, "call");

	advise_on_insides(graph);
	if (graph->outermost == 0 && graph->successor)
		report_warning(
			graph->options.reporter,
			"nothing made this system call\nthe C library may make %s in its place",
			graph->successor);
	if (graph->unreturned)
		counts = arena_format(arena, "%s (%" PRIu64 " not seen to return)", counts,
		                      graph->unreturned);
	if (graph->shown < graph->outermost)
		counts = arena_format(arena, "%s, %" PRIu64 " shown", counts, graph->shown);
	return (struct summary){
		.counts =
			arena_format(arena, "%s with %s", counts,
		                     text_counted(arena, graph->rows - graph->shown, "inner call"))
	};
}

static void destroy(struct analysis *analysis)
{
	struct graph *graph = graph_of(analysis);

	call_tracker_destroy(graph->tracker);
	callees_release(&graph->callees);
	map_release(&graph->suggestions);
	arena_release(&graph->scratch);
	arena_release(&graph->arena);
	free(graph);
}

struct analysis *graph_create(const struct graph_options *options)
{
	static const struct analysis_ops ops = {
		.choose_probes = choose_probes,
		.begin = begin,
		.claims = claims,
		.take = take,
		.note = note,
		.report = report,
		.summarize = summarize,
		.destroy = destroy,
	};
	struct graph *graph = heap_alloc(1, sizeof(*graph));

	graph->analysis =
		(struct analysis){ &ops, .replaces_events = true, .takes_unchosen = true };
	graph->options = *options;
	graph->callees.resolver.is_for_trace = true;
	graph->tracker = call_tracker_create(
		&(struct call_tracker_options){ &graph->callees, show_tree, graph,
	                                        options->has_depth ? options->depth : UINT32_MAX });
	return &graph->analysis;
}
