/* SPDX-License-Identifier: MIT */
/*
 * The first round records every system call, and with the kernel's function tracer, every call
 * under them (recorder.c). One failure is chosen (failures.c), and its calls are nested
 * (activations.c). The machine code of each is then searched for the paths that make just those
 * calls (paths.c) and end with the error, which is followed back to the tests that can have caused
 * it (causes.c). Each further round probes what would tell those apart (watch.c), until one is
 * left. Without the tracer, as in a program, the same search starts from no calls at all.
 */
#include "analysis/origin/origin.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/origin/answer.h"
#include "analysis/origin/recorder.h"
#include "base/errno-names.h"
#include "base/text.h"
#include "filter/where.h"
#include "plan/copies.h"

enum { MOST_RUNS = 5, MOST_RECURRENCES = 16 };

enum { HEAD_TYPE, LINE_TYPE, TYPE_COUNT };

struct origin_analysis {
	struct analysis analysis;
	struct origin_options options;
	struct arena arena;
	struct routines routines;
	struct object *kernel;      /* NULL for a program's function */
	struct plan_probe function; /* has no spec if a system call is in question */
	callee_list copies;
	bool is_set_up, is_bound, may_rerun, has_asked;
	struct map names, explained;

	/* Of the failure in question. */
	struct watch watch;
	struct failure sought;         /* only its kind and its texts */
	struct tapline_origin *answer; /* NULL until there is one */
	uint32_t rounds;
	bool has_traced_calls;
	size_t end_count;   /* how many places fitted the run that gave the answer */
	bool had_all_calls; /* that run */

	/* Of the round at hand. */
	struct failures failures;
	struct recorder recorder;

	uint64_t calls, failed, answers;
	uint32_t all_rounds;
	const char *others, *advice;
};

static struct origin_analysis *self_of(const struct analysis *analysis)
{
	return CONTAINER_OF(analysis, struct origin_analysis, analysis);
}

static int set_up_function(struct origin_analysis *self, struct tapline_error *error)
{
	struct callees *callees = &self->routines.callees;
	const struct probe_point *point = &self->function.spec->point;
	callee_list all = { 0 };

	if (check_whole_function(self->function.spec, error) < 0)
		return -1;
	self->function.object = copies_home(&callees->resolver, self->function.object, point);
	if (callees_find(callees, self->function.object, point, &all, error) < 0)
		return -1;
	LIST_EACH (copy, &all)
		if (!(*copy)->is_split_part)
			LIST_ADD(&self->arena, &self->copies, *copy);
	const struct type *result =
		self->copies.count ? callee_result(callees, self->copies.items[0]) : NULL;

	if (!self->copies.count && !self->kernel) {
		tapline_error_set(error, EINVAL, "%s is inlined everywhere, so it never returns",
		                  point->function);
		return tapline_fail_hint(error, "ask why its caller fails");
	}
	if (result && result->kind != TYPE_POINTER && !type_is_integer(result)) {
		tapline_error_set(error, EINVAL,
		                  "%s returns no number or pointer that could be followed",
		                  point->function);
		return tapline_fail_hint(error, "leave out --rerun, to see the lines that it runs");
	}
	return 0;
}

static int set_up(struct origin_analysis *self, const probe_list *probes,
                  struct tapline_error *error)
{
	struct target *target = self->analysis.target;
	struct object *object = probes->count ? probes->items->object : NULL;

	self->is_set_up = true;
	self->routines.callees.resolver = (struct resolver){ target, .is_for_trace = true };
	if (!object || object_describe(object)->kind != TAPLINE_OBJECT_PROGRAM) {
		self->kernel = object = target_kernel(target, error);
		if (!object)
			return -1;
	}
	if (!resolver_debug(&self->routines.callees.resolver, object, error))
		return -1;
	if (!object_describe(object)->arch->describe_effects) {
		tapline_error_set(error, ENOTSUP, "errors cannot be followed through code for %s",
		                  object_describe(object)->arch->plugin.name);
		return tapline_fail_hint(error, "name a function, and leave out --rerun");
	}
	if (probes->count) {
		self->function = probes->items[0];
		return set_up_function(self, error);
	}
	self->is_bound = true;
	return self->options.where ? where_bind(self->options.where,
	                                        &(type_list){ (const struct tapline_event_type *[]){
								      &syscall_type },
	                                                      1, 1 },
	                                        error)
	                           : 0;
}

static bool is_failed_call(struct origin_analysis *self, const struct failure *failure)
{
	const struct type *type = callee_result(&self->routines.callees, failure->entry);

	if (type && (type->kind == TYPE_BOOL || type->kind == TYPE_POINTER) && failure->result == 0)
		return true;
	return is_negative_errno(failure->result) ||
	       (!self->kernel && type && type->is_signed && failure->result < 0);
}

static bool is_wanted(void *context, const struct failure *failure,
                      const struct tapline_event *event)
{
	struct origin_analysis *self = context;
	const struct origin_options *options = &self->options;
	bool is_call = failure->syscall == TAPLINE_NONE;
	bool is_tested = options->where && self->is_bound && (is_call || !self->function.spec);

	if ((is_tested ? where_test(options->where, event) != VERDICT_TRUE
	               : is_call && !is_failed_call(self, failure)) ||
	    (options->syscall && !syscall_names_agree(options->syscall, failure->name)))
		return false;
	if (options->reruns)
		return true;
	/* Where failures recur, there is no end to wait for. */
	bool is_next = self->answer ? failure->syscall == self->sought.syscall &&
	                                      failure->result == self->sought.result
	                            : (!failure->is_routine || options->syscall || is_tested) &&
	                                      !map_get(&self->explained, (uint64_t)failure->syscall,
	                                               (uint64_t)failure->result);

	self->analysis.has_enough |= is_next;
	return is_next;
}

static bool numbers_syscalls_alike(const struct origin_analysis *self)
{
	const struct system *traced = target_system(self->analysis.target);
	struct arena arena = { 0 };
	bool is_alike = text_equal(traced->describe(traced, &arena).machine_name,
	                           local_system.describe(&local_system, &arena).machine_name);
	struct object *object = self->kernel ? self->kernel : self->function.object;

	arena_release(&arena);
	return is_alike && object_describe(object)->arch->word_size == sizeof(long);
}

/* The tracer slows every kernel function a little, so a process that runs on gets it only once it
 * has failed. */
static bool wants_all_calls(const struct origin_analysis *self)
{
	return self->kernel && !self->has_traced_calls && !self->options.watches_all &&
	       (self->options.reruns || self->answer);
}

static int choose_probes(struct analysis *analysis, probe_list *probes, struct tapline_error *error)
{
	struct origin_analysis *self = self_of(analysis);

	if (!self->is_set_up && set_up(self, probes, error) < 0)
		return -1;
	*probes = (probe_list){ 0 };
	analysis->tracepoints = (string_list){ 0 };
	analysis->has_enough = false;
	LIST_ADD(&self->arena, &analysis->tracepoints, "raw_syscalls:sys_enter");
	LIST_ADD(&self->arena, &analysis->tracepoints, "raw_syscalls:sys_exit");
	bool traces_calls = wants_all_calls(self);

	if (traces_calls) {
		LIST_ADD(&self->arena, &analysis->tracepoints, "ftrace:function");
		watch_release(&self->watch);
		self->has_traced_calls = true;
	}
	for (size_t i = 0; i < self->watch.breakpoints.count; i++)
		LIST_ADD(&self->arena, &analysis->tracepoints,
		         self->watch.breakpoints.items[i].event);
	LIST_EACH (copy, &self->copies)
		watch_entry(&self->watch, *copy);
	/* Another architecture's numbers mean nothing here, so its entry must name the call. */
	if (self->kernel && self->options.syscall && !traces_calls && !numbers_syscalls_alike(self))
		watch_entry(&self->watch, syscall_entry(&self->routines.callees, self->kernel,
		                                        self->options.syscall));
	self->recorder =
		(struct recorder){ &self->watch,   &self->failures,
		                   self->kernel,   self->function.spec ? &self->function : NULL,
		                   &self->copies,  numbers_syscalls_alike(self),
		                   &self->names,   is_wanted,
		                   .context = self };
	recorder_add_probes(&self->recorder, probes);
	watch_add_probes(&self->watch, probes);
	return 0;
}

static int bind(struct analysis *analysis, const type_list *types, struct tapline_error *error)
{
	struct origin_analysis *self = self_of(analysis);

	if (self->is_bound || !self->options.where || !self->copies.count)
		return 0;
	self->is_bound = true;
	return where_bind(self->options.where, &(type_list){ types->items, 1, 1 }, error);
}

#define TEXT_FIELD(field)                                                                          \
	&(const struct tapline_field)                                                              \
	{                                                                                          \
		sizeof(struct tapline_field), TAPLINE_VALUE_STRING, 0, .name = (field)             \
	}

/* For the outputs that take no origins. */
static const struct tapline_field *const head_fields[] = {
	TEXT_FIELD("call"), TEXT_FIELD("retval"),
	&(const struct tapline_field){ sizeof(struct tapline_field), TAPLINE_VALUE_UNSIGNED, 8,
	                               .name = "calls" }
};
static const struct tapline_field *const line_fields[] = { TEXT_FIELD("values"),
	                                                   TEXT_FIELD("note") };
static const struct tapline_event_type *const event_types[TYPE_COUNT] = {
	&(const struct tapline_event_type){ sizeof(struct tapline_event_type), HEAD_TYPE,
	                                    TAPLINE_EVENT_FAILURE, "why", "failure", head_fields,
	                                    COUNT_OF(head_fields) },
	&(const struct tapline_event_type){ sizeof(struct tapline_event_type), LINE_TYPE,
	                                    TAPLINE_EVENT_TRAIL, "why", "origin", line_fields,
	                                    COUNT_OF(line_fields) },
};

static void begin(struct analysis *analysis, struct arming *arming, struct tapline_trace *trace)
{
	struct origin_analysis *self = self_of(analysis);

	watch_begin(&self->watch, arming, trace);
	recorder_begin(&self->recorder, arming, trace);
	trace->types = event_types;
	trace->type_count = TYPE_COUNT;
	trace->has_origins = true;
}

static bool selects(const struct analysis *analysis, const struct tapline_event *event)
{
	(void)analysis, (void)event;
	return false;
}

static void take(struct analysis *analysis, const struct tapline_event *event, bool is_chosen,
                 const struct repeats *repeats)
{
	struct origin_analysis *self = self_of(analysis);

	(void)is_chosen, (void)repeats;
	self->recorder.symbolizer = analysis->symbolizer;
	if (!analysis->has_enough)
		recorder_take(&self->recorder, event);
}

static void note(struct analysis *analysis, const struct tapline_record *record)
{
	recorder_note(&self_of(analysis)->recorder, record);
}

static void emit_line(struct origin_analysis *self, struct tapline_event event,
                      const struct tapline_origin_line *line, const char *role)
{
	const struct results *results = &self->analysis.results;
	struct tapline_location *location = ARENA_NEW(&self->arena, struct tapline_location);
	struct tapline_value values = text_as_value(line->values ? line->values : "");
	struct tapline_value remark = text_as_value(
		line->note ? arena_format(&self->arena, "%s; %s", role, line->note) : role);

	*location =
		(struct tapline_location){ sizeof(*location),
		                           line->line,
		                           line->file ? arena_format(&self->arena, "%s %s:%" PRIu32,
		                                                     line->function, line->file,
		                                                     line->line)
		                                      : line->function,
		                           line->function,
		                           line->file,
		                           line->source };
	event.type = event_types[LINE_TYPE];
	event.values = (const struct tapline_value *[]){ &values, &remark };
	event.location = location;
	results->emit(results->context, &event.record);
}

static void emit_events(struct origin_analysis *self, const struct tapline_origin *answer)
{
	static const struct tapline_location nowhere = { .size = sizeof(nowhere), .text = "" };
	const struct results *results = &self->analysis.results;
	struct tapline_value call = text_as_value(answer->call),
			     result = text_as_value(answer->result);
	struct tapline_value one = { sizeof(one), .kind = TAPLINE_VALUE_UNSIGNED, .width = 8,
		                     .number = 1 };
	struct tapline_event event = { answer->record,
		                       answer->comm,
		                       0,
		                       event_types[HEAD_TYPE],
		                       (const struct tapline_value *[]){ &call, &result, &one },
		                       .location = &nowhere };

	event.record.size = sizeof(event);
	event.record.kind = TAPLINE_RECORD_EVENT;
	results->emit(results->context, &event.record);
	if (answer->began)
		emit_line(self, event, answer->began,
		          answer->is_sure ? "began here" : "may have begun here");
	for (uint32_t i = 0; i < answer->candidate_count; i++)
		emit_line(self, event, answer->candidates[i], "may have begun here");
	for (uint32_t i = answer->chain_length; i-- > 0;)
		if (answer->chain[i] != answer->began)
			emit_line(self, event, answer->chain[i], "came up through here");
}

static void conclude(struct origin_analysis *self)
{
	const struct results *results = &self->analysis.results;

	if (!self->answer)
		return;
	self->answer->runs = self->rounds;
	results->emit(results->context, &self->answer->record);
	emit_events(self, self->answer);
	map_first_sight(&self->explained, (uint64_t)self->sought.syscall,
	                (uint64_t)self->sought.result);
	self->answers++;
	self->answer = NULL;
	self->rounds = 0;
	self->has_traced_calls = false;
	watch_release(&self->watch);
}

/* Returns whether another round could show more. */
static bool examine(struct origin_analysis *self, const struct failure *failure)
{
	struct callee *entry = failure->entry ? failure->entry
	                       : self->answer ? self->sought.entry
	                                      : NULL;
	struct findings findings;

	if (!entry && self->kernel)
		entry = syscall_entry(&self->routines.callees, self->kernel, failure->name);
	report_progress(self->options.reporter, "following the error", 0, 0);
	findings_make(&findings, &self->routines, &self->watch.coverage, failure, entry);
	struct tapline_origin *answer = answer_make(
		&(struct answer_request){ &self->arena, &self->routines, failure, &findings,
	                                  self->options.whole_trails, self->answer });

	report_detail(self->options.reporter, "%s fit%s %s",
	              text_counted(&self->arena, findings.ends.count, "place"),
	              findings.ends.count == 1 ? "s" : "",
	              text_counted(&self->arena, failure->seen.count, "observation"));
	/* Probes alone may show less than the tracer did. */
	if (!self->answer || answer->is_sure ||
	    (answer->began && !self->answer->is_sure && findings.ends.count <= self->end_count) ||
	    !self->answer->began || !self->had_all_calls) {
		self->answer = answer;
		self->end_count = findings.ends.count;
		self->had_all_calls = self->watch.coverage.has_all_calls && failure->seen.count;
	}
	self->sought = (struct failure){ .syscall = failure->syscall,
		                         .entry = entry,
		                         .result = failure->result,
		                         .is_reply = failure->is_reply };
	for (size_t i = 0; i < MAX_ARGUMENTS; i++)
		self->sought.arguments.texts[i] =
			arena_string(&self->arena, failure->arguments.texts[i]);
	bool can_learn = watch_findings(&self->watch, &findings) ||
	                 (failure->seen.count == 0 && findings.root);

	findings_release(&findings);
	return can_learn;
}

static const char *so_far(struct origin_analysis *self)
{
	const struct tapline_origin *answer = self->answer;
	const char *failure =
		arena_format(&self->arena, "%.*s failed with %s", (int)strcspn(answer->call, "("),
	                     answer->call, answer->result);

	if (!answer->began)
		return failure;
	return arena_format(&self->arena, "%s, %sin %s", failure,
	                    answer->is_sure ? "" : "probably ", answer->began->function);
}

static bool may_go_on(struct origin_analysis *self)
{
	const struct origin_options *options = &self->options;

	if (self->rounds >= (options->reruns ? MOST_RUNS : MOST_RECURRENCES))
		return false;
	if (options->reruns && !self->has_asked)
		self->may_rerun = options->may_rerun(options->context, so_far(self));
	self->has_asked = true;
	if (options->reruns && !self->may_rerun) {
		self->advice = arena_format(
			&self->arena, "to %s, let the command run again, up to %d times:\n  %s",
			self->answer->is_sure ? "see the values" : "go on", MOST_RUNS,
			options->command_line);
		return false;
	}
	options->tell(options->context,
	              arena_format(&self->arena,
	                           options->reruns ? "%s; run %" PRIu32 " looks closer"
	                                           : "%s; waiting for failure %" PRIu32
	                                             " to look closer",
	                           so_far(self), self->rounds + 1));
	return true;
}

static bool end_round(struct analysis *analysis, const struct round *round)
{
	struct origin_analysis *self = self_of(analysis);
	const struct origin_options *options = &self->options;
	struct failure *failure =
		failures_choose(&self->failures, self->answer ? &self->sought : NULL);
	bool is_first = !self->answer;

	/* A command that has succeeded was not stopped by what it expects. */
	if (failure && is_first && options->reruns && round->command_status == 0 &&
	    (failure->is_routine || failure->result == -ENOENT) && !failure->was_told &&
	    !options->syscall && !options->where && !self->function.spec)
		failure = NULL;
	if (is_first || !options->reruns) {
		self->calls += self->recorder.calls;
		self->failed += self->failures.all.count + self->failures.left_out;
	}
	if (is_first && options->reruns && self->kernel)
		self->others = failures_list(&self->failures, failure, &self->arena);
	self->all_rounds += round->has_run;
	self->rounds += failure || (options->reruns && round->has_run);
	if (!failure && !is_first && options->reruns && round->can_be_repeated)
		report_warning(options->reporter,
		               "run %" PRIu32
		               " did not fail in the same way, so the answer is that of the last",
		               self->rounds);
	bool goes_on =
		failure && examine(self, failure) && round->can_be_repeated && may_go_on(self);

	failures_release(&self->failures);
	recorder_release(&self->recorder);
	if (goes_on)
		return true;
	conclude(self);
	return !options->reruns && round->can_be_repeated &&
	       (!options->count || self->answers < options->count);
}

static struct summary summarize(struct analysis *analysis, struct arena *arena)
{
	const struct origin_analysis *self = self_of(analysis);
	struct summary summary = { .counts = arena_format(
					   arena, "%s, %" PRIu64 " explained",
					   text_counted(arena, self->all_rounds,
		                                        self->options.reruns ? "run" : "round"),
					   self->answers) };
	string_list notes = { 0 };

	if (self->answers == 0)
		LIST_ADD(arena, &notes,
		         arena_format(arena, "found no failure to explain, in %s",
		                      text_counted(arena, self->calls,
		                                   self->function.spec ? "call" : "system call")));
	if (self->others && *self->others)
		LIST_ADD(arena, &notes,
		         arena_format(arena,
		                      "%s: %s\n  to explain one of those, give its name or --where",
		                      self->answers ? "other failures"
		                                    : "failures that were passed over",
		                      self->others));
	if (self->advice)
		LIST_ADD(arena, &notes, self->advice);
	summary.notes = notes;
	return summary;
}

static void destroy(struct analysis *analysis)
{
	struct origin_analysis *self = self_of(analysis);

	failures_release(&self->failures);
	recorder_release(&self->recorder);
	watch_release(&self->watch);
	routines_release(&self->routines);
	map_release(&self->names);
	map_release(&self->explained);
	arena_release(&self->arena);
	free(self);
}

struct analysis *origin_create(const struct origin_options *options)
{
	static const struct analysis_ops ops = {
		.choose_probes = choose_probes,
		.bind = bind,
		.begin = begin,
		.selects = selects,
		.take = take,
		.note = note,
		.end_round = end_round,
		.summarize = summarize,
		.destroy = destroy,
	};
	struct origin_analysis *self = heap_alloc(1, sizeof(*self));

	self->analysis = (struct analysis){ &ops, .replaces_events = true, .takes_unchosen = true };
	self->options = *options;
	self->watch = (struct watch){ &self->routines, .may_break = options->reruns };
	return &self->analysis;
}
