/* SPDX-License-Identifier: MIT */
/* The way of a record from the backend to the outputs. Nothing here allocates for an event. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "run/state.h"
#include "stream/finish.h"
#include "symbolize/recorded.h"

enum { MAX_HELD_BYTES = 512 << 20, RESERVE_SIZE = 8 << 20 };

bool stream_is_done(const struct run *run)
{
	return run->satisfied || run->outputs.broken;
}

static void emit(void *context, const struct tapline_record *record)
{
	struct run *run = context;

	outputs_record(&run->outputs, record);
	run->outcome.totals.events += record->kind == TAPLINE_RECORD_EVENT;
}

static bool is_chosen(struct run *run, const struct tapline_event *event)
{
	struct where *where = run->request.where;

	if (!where) {
		LIST_EACH (analysis, &run->request.analyses)
			if ((*analysis)->ops->selects &&
			    !(*analysis)->ops->selects(*analysis, event))
				return false;
		return true;
	}
	enum verdict verdict = where_test(where, event);

	if (verdict == VERDICT_UNKNOWN && event->type->kind != TAPLINE_EVENT_STEP &&
	    where_can_match(where, event->type))
		run->outcome.undecided++;
	return verdict == VERDICT_TRUE;
}

static void analyse(struct run *run, const struct tapline_event *event, bool chosen)
{
	LIST_EACH (analysis, &run->request.analyses)
		if (chosen || (*analysis)->takes_unchosen)
			(*analysis)->ops->take(*analysis, event, chosen, NULL);
}

static bool is_users_type(const struct run *run, const struct tapline_event_type *type)
{
	return type->id < run->types.count && run->types.items[type->id] == type;
}

static bool is_claimed(const struct run *run, const struct tapline_event *event)
{
	LIST_EACH (analysis, &run->request.analyses)
		if ((*analysis)->ops->claims && (*analysis)->ops->claims(*analysis, event))
			return true;
	return false;
}

static void take_event(void *context, struct tapline_event *event,
                       const struct tapline_sample *sample)
{
	struct run *run = context;

	if (stream_is_done(run))
		return;
	if (!is_users_type(run, event->type) || is_claimed(run, event)) {
		analyse(run, event, false);
		return;
	}
	event->comm =
		sample->comm ? sample->comm : symbolizer_comm(run->symbolizer, &event->record);
	if (tapline_event_is(event->type, TAPLINE_TRAIT_MEMBER)) {
		if (run->was_chosen && tapline_event_is(event->type, TAPLINE_TRAIT_CALL))
			analyse(run, event, true);
		if (run->was_chosen)
			emit(run, &event->record);
		return;
	}
	/* The last event that --count allows may have been left to be continued. */
	run->satisfied |= run->matches && run->matches == run->request.count;
	if (run->satisfied)
		return;
	bool chosen = is_chosen(run, event);

	run->was_chosen = chosen;
	if (chosen && run->stack_mode && !event->stack)
		event->stack = sample->stack ? recorded_stack(run->symbolizer, sample)
		                             : unwinder_walk(run->unwinder, sample);
	if (chosen && run->known_stacks.is_used)
		known_stacks_teach(&run->known_stacks, sample, event);
	analyse(run, event, chosen);
	if (chosen && !run->traits.replaces_events)
		emit(run, &event->record);
	if (chosen && ++run->matches == run->request.count &&
	    !tapline_event_is(event->type, TAPLINE_TRAIT_HEAD))
		run->satisfied = true;
}

static const struct tapline_location *location_of_frame(struct arena *arena,
                                                        const struct tapline_frame *frame)
{
	struct tapline_location *location = ARENA_NEW(arena, struct tapline_location);

	*location = (struct tapline_location){ .size = sizeof(*location),
		                               .line = frame->line,
		                               .function = frame->function,
		                               .file = frame->file };
	location->text =
		frame->function ? arena_format(arena, "%s+%" PRIu64, frame->function, frame->offset)
				: arena_format(arena, "%#" PRIx64, frame->address);
	if (frame->file && frame->line)
		location->text =
			arena_format(arena, "%s %s:%u", location->text, frame->file, frame->line);
	return location;
}

/* perf records a probe's address and no more. */
static const struct tapline_location *locate(struct run *run, const struct tapline_sample *sample)
{
	static const struct tapline_location nowhere = { .size = sizeof(nowhere), .text = "" };

	if (sample->type->kind == TAPLINE_EVENT_TRACEPOINT || !sample->address)
		return &nowhere;

	const struct tapline_frame *frame = symbolizer_frame_at(
		run->symbolizer, sample->record.context, sample->record.pid, sample->address);
	const struct tapline_location *location = map_get(&run->locations, (uintptr_t)frame, 0);

	if (!location) {
		location = location_of_frame(&run->arena, frame);
		map_put(&run->locations, (uintptr_t)frame, 0, (void *)location);
	}
	return location;
}

static void take_typed_sample(struct run *run, const struct tapline_sample *sample)
{
	struct tapline_event event = {
		.record = sample->record,
		.address = sample->address,
		.type = sample->type,
		.values = label_kernel_code(&run->scratch, run->symbolizer, sample),
		.location = sample->location ? recorded_location(run->symbolizer, sample)
		                             : locate(run, sample),
	};

	event.record.size = sizeof(event);
	event.record.kind = TAPLINE_RECORD_EVENT;
	take_event(run, &event, sample);
	arena_reset(&run->scratch);
}

/* A replay's --duration counts the recording's own time. */
static bool is_past_duration(struct run *run, uint64_t time)
{
	if (!run->request.recording || !run->request.duration)
		return false;
	run->first_time = MIN(run->first_time, time);
	return time - run->first_time >= run->request.duration;
}

/* Takes what the backend has counted. */
struct collector {
	struct tapline_sink sink;
	struct run *run;
	struct analysis *analysis; /* NULL: the outputs take it */
	struct arena scratch;
};

static bool take_counts(const struct tapline_sink *sink, const struct tapline_record *record)
{
	struct collector *collector = CONTAINER_OF(sink, struct collector, sink);
	struct run *run = collector->run;
	struct finisher finisher = { &collector->scratch,
		                     .symbolizer = unwinder_symbolizer(run->unwinder) };
	struct tapline_event event;
	struct repeats repeats;

	if (record->kind != TAPLINE_RECORD_COUNTS ||
	    !counting_read_row(run->counting, (const struct tapline_counts *)record, finisher,
	                       &event, &repeats)) {
		run->outcome.malformed++;
		return true;
	}
	if (collector->analysis)
		collector->analysis->ops->take(collector->analysis, &event, true, &repeats);
	else
		outputs_record(&run->outputs, &event.record);
	run->outcome.totals.events += repeats.count;
	arena_reset(&collector->scratch);
	return true;
}

static void collect(struct run *run, struct analysis *analysis)
{
	struct collector collector = { { sizeof(collector.sink), take_counts },
		                       run,
		                       .analysis = analysis };
	struct tapline_error error;

	if (run->backend->collect(run->backend_instance->state, &collector.sink, &error) < 0)
		report_alert(run->reporter, "the counts lack hits: %s", error.message);
	arena_release(&collector.scratch);
}

static void report(struct run *run, struct analysis *analysis, uint64_t end, bool is_last)
{
	struct results results = { emit,   run, run->period_start, end, run->request.interval > 0,
		                   is_last };

	if (run->counting)
		collect(run, analysis);
	if (analysis->ops->report)
		analysis->ops->report(analysis, &results);
}

/* Reports each interval that has ended. Of several empty ones in a row, the last stands for all. */
static void pass_time(struct run *run, uint64_t time)
{
	uint64_t interval = run->request.interval;

	if (!run->period_start)
		run->period_start = time;
	run->latest_time = MAX(run->latest_time, time);
	while (interval && time > run->period_start && time - run->period_start >= interval) {
		LIST_EACH (analysis, &run->request.analyses)
			report(run, *analysis, run->period_start + interval, false);
		run->period_start += MAX((time - run->period_start) / interval - 1, 1U) * interval;
	}
}

static void take_sample(struct run *run, const struct tapline_sample *sample)
{
	if (is_past_duration(run, sample->record.time)) {
		run->satisfied = true;
		return;
	}
	if (consumers_include(&run->consumers, sample->record.pid))
		return;
	pass_time(run, sample->record.time);
	if (sample->type)
		take_typed_sample(run, sample);
	else
		events_feed(run->events, &sample->record);
}

static void take_record(void *context, const struct tapline_record *record)
{
	struct run *run = context;

	if (stream_is_done(run))
		return;
	if (record->kind == TAPLINE_RECORD_SAMPLE) {
		symbolizer_note(run->symbolizer, record);
		take_sample(run, (const struct tapline_sample *)record);
		return;
	}
	if (run->events)
		events_feed(run->events, record);
	symbolizer_note(run->symbolizer, record);
	if (run->known_stacks.is_used)
		known_stacks_note(&run->known_stacks, record);
	/* A loss of side records alone is none of events. */
	if (record->kind == TAPLINE_RECORD_LOST &&
	    ((const struct tapline_lost *)record)->count == 0)
		return;
	LIST_EACH (analysis, &run->request.analyses)
		if ((*analysis)->ops->note)
			(*analysis)->ops->note(*analysis, record);
	outputs_record(&run->outputs, record);
}

/* False for a sample that belongs to nothing known: a fault of the backend. */
static bool count_captures(const struct run *run, const struct tapline_sample *sample,
                           uint32_t *count)
{
	const struct tapline_event_type *type = sample->type;

	if (type)
		return is_users_type(run, type) && (sample->values || type->field_count == 0);
	if (sample->site >= run->backend_request.site_count)
		return false;
	*count = run->backend_request.sites[sample->site]->capture_count;
	return sample->captured || *count == 0;
}

bool stream_is_overdue(const struct run *run)
{
	return run->request.duration && clock_now() - run->began >= run->request.duration;
}

/* A batch of stacks can take a slow machine many seconds, and the probes must not wait for that. */
static bool must_disarm(const struct run *run)
{
	if (!run->flowing || run->request.recording || !run->began)
		return false;
	return report_interrupted(run->reporter) || stream_is_overdue(run);
}

static bool deliver(const struct tapline_sink *sink, const struct tapline_record *given)
{
	struct run *run = CONTAINER_OF(sink, struct run, sink);
	union any_record spare;
	const struct tapline_record *record = record_complete(given, &spare);
	uint32_t capture_count = 0;

	run->delivered++;
	if (!record)
		return true;
	if (record->kind == TAPLINE_RECORD_SAMPLE &&
	    !count_captures(run, (const struct tapline_sample *)record, &capture_count))
		run->outcome.malformed++;
	else if (run->order)
		order_add(run->order, record, capture_count);
	else
		take_record(run, record);
	return !stream_is_done(run) && !must_disarm(run);
}

static void warn_of_unmatched_types(struct run *run)
{
	string_list names = { 0 };

	LIST_EACH (type, &run->types)
		if (!tapline_event_is(*type, TAPLINE_TRAIT_MEMBER) &&
		    !where_can_match(run->request.where, *type) && names.count < 8)
			LIST_ADD(&run->arena, &names, (*type)->name);
	if (names.count)
		report_warning(
			run->reporter,
			"--where will drop every event of %s, for want of a value that it tests\n"
			"to keep them, add: || event == \"%s\"",
			text_join(&run->arena, &names, ", "), names.items[0]);
}

int stream_bind(struct run *run, struct tapline_error *error)
{
	const struct run_request *request = &run->request;
	struct selector weight;

	run->bound = true;
	if (request->where && where_bind(request->where, &run->types, error) < 0)
		return -1;
	if (request->weight &&
	    selector_bind(&weight, &run->arena, request->weight, &run->types, error) < 0)
		return error_prefix(error, "--weight");
	LIST_EACH (analysis, &request->analyses)
		if ((*analysis)->ops->bind &&
		    (*analysis)->ops->bind(*analysis, &run->types, error) < 0)
			return -1;
	if (request->where)
		warn_of_unmatched_types(run);
	return 0;
}

static bool pass_on_discovery(const struct tapline_sink *sink, const struct tapline_record *record)
{
	outputs_record(&CONTAINER_OF(sink, struct run, discoveries)->outputs, record);
	return true;
}

int stream_begin(struct run *run, struct tapline_error *error)
{
	struct symbolizer_options options = {
		.target = run->request.target,
		.system = &run->system,
		.live = !run->request.recording,
		.recording = run->request.recording,
		.discoveries = &run->discoveries,
	};
	struct tapline_trace trace = {
		.size = sizeof(trace),
		.system = &run->system,
		.types = run->types.items,
		.type_count = (uint32_t)run->types.count,
		.has_stacks = run->stack_mode != TAPLINE_STACK_NONE,
		.weight = run->request.weight,
		.interval = run->request.interval,
		.is_live = !run->request.recording,
	};

	if (!run->bound && stream_bind(run, error) < 0)
		return -1;
	LIST_EACH (analysis, &run->request.analyses)
		if ((*analysis)->ops->begin)
			(*analysis)->ops->begin(*analysis, run->arming, &trace);
	if (trace.columns && !(run->outputs.needs & TAPLINE_TAKES_TABLES))
		report_warning(run->reporter,
		               "no output shows rows, so each gets the events instead\n"
		               "add -o - to see them");
	run->period_start = run->latest_time = trace.is_live ? run->traced->now(run->traced) : 0;
	run->reserve = heap_resize(run->reserve, RESERVE_SIZE, 1);
	run->first_time = UINT64_MAX;
	run->discoveries = (struct tapline_sink){ sizeof(run->discoveries), pass_on_discovery };
	run->sink = (struct tapline_sink){ .size = sizeof(run->sink), .deliver = deliver };
	if (!(run->backend->abilities & TAPLINE_CAN_ORDER))
		run->order = order_create(MAX_HELD_BYTES, take_record, run);
	run->symbolizer = symbolizer_create(&options);
	LIST_EACH (analysis, &run->request.analyses) {
		(*analysis)->symbolizer = run->symbolizer;
		(*analysis)->results = (struct results){ emit, .context = run };
	}
	run->unwinder = unwinder_create(run->symbolizer, run->stack_mode, run->request.stack_depth);
	if (run->known_stacks.is_used)
		unwinder_keep_evidence(run->unwinder, &run->known_stacks.evidence);
	if (run->plan)
		run->events = events_create(run->arming, run->unwinder, take_event, run);
	return run->round ? 0 : outputs_begin(&run->outputs, &trace, error);
}

int stream_commit(struct run *run, struct tapline_error *error)
{
	run->streaming = run->round || outputs_commit(&run->outputs, error) == 0;
	return run->streaming ? 0 : -1;
}

int stream_drain(struct run *run, uint64_t *watermark, struct tapline_error *error)
{
	run->delivered = 0;
	if (run->backend->drain(run->backend_instance->state, &run->sink, watermark, error) < 0)
		return -1;
	if (run->order)
		order_release(run->order, *watermark);
	/* An interval ends even if nothing happens. */
	if (!run->request.recording && *watermark != TAPLINE_FINISHED && !stream_is_done(run))
		pass_time(run, *watermark);
	return 0;
}

static void summarize(struct run *run)
{
	struct summary *all = &run->outcome.summary;

	LIST_EACH (analysis, &run->request.analyses) {
		if (!(*analysis)->ops->summarize)
			continue;
		struct summary own = (*analysis)->ops->summarize(*analysis, &run->arena);

		all->counts = own.counts ? own.counts : all->counts;
		LIST_EACH (note, &own.notes)
			LIST_ADD(&run->arena, &all->notes, *note);
		if (own.text)
			all->text = arena_format(&run->arena, "%s%s", all->text ? all->text : "",
			                         own.text);
	}
}

static void add_totals(struct tapline_totals *sum, const struct tapline_totals *more)
{
	sum->cut |= more->cut;
	sum->lost += more->lost;
	sum->missed_returns += more->missed_returns;
	sum->missed_hits += more->missed_hits;
	sum->unpaired_returns += more->unpaired_returns;
	sum->task_gaps += more->task_gaps;
	sum->untraced += more->untraced;
	sum->misses_are_bounds |= more->misses_are_bounds;
}

static int count(struct run *run, struct tapline_error *error)
{
	struct tapline_totals totals = { .size = sizeof(totals) };
	int result = run->backend->count(run->backend_instance->state, &totals, error);

	if (run->events)
		events_count(run->events, &totals);
	add_totals(&run->counted, &totals);
	run->outcome.late += run->order ? order_late(run->order) : 0;
	return result;
}

int stream_end_round(struct run *run, struct tapline_error *error)
{
	if (run->order)
		order_release(run->order, TAPLINE_FINISHED);
	return count(run, error);
}

/* If memory runs out in here, it is called again, and leaves out the step that failed. */
int stream_end(struct run *run, struct tapline_error *error)
{
	struct run_outcome *outcome = &run->outcome;
	struct tapline_error count_error;

	if (run->order && !run->abandoned)
		order_release(run->order, TAPLINE_FINISHED);
	arena_release(&run->scratch);
	free(run->reserve);
	run->reserve = NULL;
	if (run->counting && run->request.analyses.count == 0 && run->ended_analyses++ == 0)
		collect(run, NULL);
	while (run->ended_analyses < run->request.analyses.count)
		report(run, run->request.analyses.items[run->ended_analyses++], run->latest_time,
		       true);
	int counted = run->leader ? 0 : count(run, &count_error);
	struct tapline_totals totals = run->counted;

	run->counted = (struct tapline_totals){ 0 };
	totals.size = sizeof(totals);
	totals.events = outcome->totals.events;
	outcome->exhausted = run->abandoned || run->outputs.exhausted;
	totals.cut |= outcome->exhausted;
	outcome->totals = totals;
	outcome->started = true;
	int ended = outputs_end(&run->outputs, &outcome->totals, error);

	run->streaming = false;
	summarize(run);
	if (run->request.where)
		where_warn_of_names(run->request.where, run->reporter);
	if (ended < 0)
		return -1;
	if (counted < 0)
		*error = count_error;
	return counted;
}
