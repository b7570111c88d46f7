/* SPDX-License-Identifier: MIT */
/*
 * Each hit runs its site's actions in order. A hit at a call's entry is copied into a note, filed
 * by thread and frame; a later hit in the same frame finds it there, and finishes its values from
 * both. A note is believed only if no hit can have gone missing since it was made, so a value is
 * unavailable rather than another call's.
 */
#include "stream/events.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plan/arming.h"
#include "stream/calls.h"
#include "stream/finish.h"
#include "stream/returns.h"

/* Notes may take this share of the machine's memory, or the minimum. */
enum { MEMORY_SHARE = 16, MIN_MEMORY = 16 << 20, MAX_MEMORY = 1 << 30 };

struct event_builder {
	const struct arming *arming;
	struct unwinder *unwinder;
	event_handler handler;
	void *context;
	struct arena scratch;
	struct calls calls;
	/* Outside this span hits may be missing, so that notes could be another call's. */
	uint64_t trusted_from, trusted_until;
	uint64_t unpaired, missed;
	bool has_lost;
};

/* A note's content: a hit at a call's entry. It may move, so each use sets its pointers. */
struct kept_hit {
	struct followed_call call;
	uint64_t address;
	struct tapline_stack stack;
	/* After these come the stack's arrays, and the captured bytes. */
	struct tapline_captured captured[];
};

struct hit {
	const struct tapline_sample *sample;
	const struct plan_site *site;
	struct finisher finisher;
};

struct event_builder *events_create(const struct arming *arming, struct unwinder *unwinder,
                                    event_handler handler, void *context)
{
	struct event_builder *builder = heap_alloc(1, sizeof(*builder));
	uint64_t share = (uint64_t)MAX(sysconf(_SC_PHYS_PAGES), 0) *
	                 (uint64_t)sysconf(_SC_PAGESIZE) / MEMORY_SHARE;

	*builder = (struct event_builder){ arming, unwinder, handler, context,
		                           .trusted_until = UINT64_MAX };
	builder->calls.limit = (size_t)MIN(MAX(share, MIN_MEMORY), MAX_MEMORY);
	return builder;
}

void events_destroy(struct event_builder *builder)
{
	if (!builder)
		return;
	calls_clear(&builder->calls);
	arena_release(&builder->scratch);
	free(builder);
}

void events_trust(struct event_builder *builder, uint64_t from, uint64_t until)
{
	builder->trusted_from = MAX(builder->trusted_from, from);
	builder->trusted_until = until;
}

void events_count(const struct event_builder *builder, struct tapline_totals *totals)
{
	totals->missed_returns += builder->missed + builder->calls.dropped;
	totals->unpaired_returns += builder->unpaired;
}

/* The thread under which a hit's notes are filed. */
static int32_t owner_of(const struct hit *hit)
{
	return hit->site->in_goroutine ? hit->sample->record.pid : hit->sample->record.tid;
}

static bool key_of(const struct hit *hit, const struct plan_recall *recall, struct call_key *key)
{
	*key = (struct call_key){ recall->memo, .tid = owner_of(hit) };
	return recall->memo &&
	       finish_number(&hit->finisher, recall->frame, &key->frame) == TAPLINE_OK;
}

static struct call_note *recall_note(struct event_builder *builder, const struct hit *hit,
                                     const struct plan_recall *recall)
{
	struct call_key key;

	return key_of(hit, recall, &key) ? calls_find(&builder->calls, key) : NULL;
}

static struct call_note *add_note(struct event_builder *builder, const struct hit *hit,
                                  const struct plan_recall *recall, size_t size, bool hides)
{
	struct call_key key;

	if (!key_of(hit, recall, &key))
		return NULL;
	/* Nested calls can have equal registers, but never equal frames. */
	struct call_note *note = calls_add(&builder->calls, key, hit->sample->record.time, size,
	                                   !hides && !recall->memo->by_registers);

	note->in_program = hit->site->public.place->object->kind == TAPLINE_OBJECT_PROGRAM;
	return note;
}

static void forget(struct event_builder *builder, const struct hit *hit,
                   const struct plan_recall *recall)
{
	struct call_key key;

	if (!key_of(hit, recall, &key))
		return;
	if (recall->memo->by_registers)
		calls_remove(&builder->calls, key);
	else
		calls_remove_all(&builder->calls, key);
}

/* 0 if there is none. */
static uint64_t number_of(const struct hit *hit, const struct term *term)
{
	uint64_t number;

	return term && finish_number(&hit->finisher, term, &number) == TAPLINE_OK ? number : 0;
}

static struct followed_call *call_of(struct call_note *note)
{
	struct kept_hit *kept = note ? (void *)note->content : NULL;

	return kept ? &kept->call : NULL;
}

static struct tally tally_of(struct event_builder *builder, const struct hit *hit)
{
	return (struct tally){ builder->arming, &builder->missed, owner_of(hit) };
}

/* What is counted as missed already must not be counted again if its note is dropped. */
static void update_awaited(struct call_note *note)
{
	const struct followed_call *call = call_of(note);

	note->awaited = call->missed_by == TAPLINE_NONE && (call->body || call->is_awaited)
	                        ? call->count
	                        : 0;
}

static size_t size_of_bytes(const struct tapline_captured *captured)
{
	return captured->status <= TAPLINE_TRUNCATED && captured->bytes ? captured->length : 0;
}

static void *take_room(unsigned char **end, const void *bytes, size_t length, bool copies)
{
	unsigned char *start = *end;

	if (!bytes)
		return NULL;
	*end = copies ? mempcpy(start, bytes, length) : start + length;
	return start;
}

/* Points a hit's arrays to the room after it, and perhaps copies them there. */
static void lay_out(struct kept_hit *kept, size_t count, bool copies)
{
	unsigned char *end = (unsigned char *)&kept->captured[count];
	struct tapline_stack *stack = &kept->stack;

	stack->addresses =
		take_room(&end, stack->addresses, stack->frame_count * sizeof(uint64_t), copies);
	stack->frames = take_room(&end, stack->frames, stack->frame_count * sizeof(void *), copies);
	for (struct tapline_captured *each = kept->captured; each < kept->captured + count; each++)
		each->bytes = take_room(&end, each->bytes, size_of_bytes(each), copies);
}

static struct call_note *keep_hit(struct event_builder *builder, const struct hit *hit,
                                  const struct plan_action *action, bool hides)
{
	const struct tapline_sample *sample = hit->sample;
	size_t count = hit->site->public.capture_count;
	const struct tapline_stack *stack =
		action->keeps_stack ? unwinder_walk(builder->unwinder, sample) : NULL;
	size_t size = sizeof(struct kept_hit) + count * sizeof(struct tapline_captured) +
	              (stack ? stack->frame_count : 0) * (sizeof(uint64_t) + sizeof(void *));

	for (size_t i = 0; i < count; i++)
		size += size_of_bytes(TAPLINE_AT(sample->captured, sample->captured_stride, i));
	struct call_note *note = add_note(builder, hit, &action->own, size, hides);

	if (!note)
		return NULL;
	struct kept_hit *kept = (struct kept_hit *)note->content;

	*kept = (struct kept_hit){ .address = sample->address,
		                   .stack = stack ? *stack : (struct tapline_stack){ 0 } };
	for (size_t i = 0; i < count; i++)
		kept->captured[i] = *TAPLINE_AT(sample->captured, sample->captured_stride, i);
	lay_out(kept, count, true);
	return note;
}

/* The key of the note that says at which return address a site waits. */
static struct plan_recall caller_of(const struct plan_action *action)
{
	return (struct plan_recall){ action->own.memo->callers, action->own.frame };
}

static void note_caller(struct event_builder *builder, const struct hit *hit,
                        const struct plan_action *action)
{
	uint64_t return_address = number_of(hit, action->return_address);
	struct plan_recall caller = caller_of(action);
	struct call_note *note = add_note(builder, hit, &caller, sizeof(return_address), false);

	if (note)
		memcpy(note->content, &return_address, sizeof(return_address));
	forget(builder, hit, &action->own);
}

static void begin_followed_call(struct event_builder *builder, const struct hit *hit,
                                const struct plan_action *action)
{
	struct plan_recall caller = caller_of(action);
	const struct call_note *awaiting = recall_note(builder, hit, &caller);
	struct call_note *note = recall_note(builder, hit, &action->own);
	uint64_t return_address = number_of(hit, action->return_address);
	struct followed_call call = {
		.return_address = return_address,
		.count = 1,
		.missed_by = TAPLINE_NONE,
		.is_awaited = awaiting &&
		              !memcmp(awaiting->content, &return_address, sizeof(return_address)),
	};
	enum beginning beginning = call_beginning(call_of(note), action->body, call.return_address);

	if (beginning == BEGINS_TAIL_CALL) {
		call_settle(call_of(note), tally_of(builder, hit));
		call.count += call_of(note)->count;
		note->awaited = 0;
	}
	if (beginning != BEGINS_NEXT_TURN) {
		note = keep_hit(builder, hit, action, beginning == BEGINS_TAIL_CALL);
		if (!note)
			return;
		*call_of(note) = call;
	}
	call_enter(call_of(note), action->body, tally_of(builder, hit));
	update_awaited(note);
}

static void follow_call(struct event_builder *builder, const struct hit *hit,
                        const struct plan_action *action)
{
	struct call_note *note = recall_note(builder, hit, &action->own);

	if (!note)
		return;
	if (action->kind == ACTION_LEAVE)
		call_leave(call_of(note), action, tally_of(builder, hit));
	else
		call_arrive(call_of(note), action->body, number_of(hit, action->return_address),
		            tally_of(builder, hit));
	update_awaited(note);
}

/* By the return the function itself has left the stack. */
static const struct tapline_stack *callers_of(struct event_builder *builder,
                                              const struct tapline_stack *whole)
{
	if (!whole)
		return NULL;
	struct tapline_stack *stack = arena_copy(&builder->scratch, whole, sizeof(*stack));

	for (bool is_own = true; is_own && stack->frame_count > 0; stack->frame_count--) {
		is_own = (*stack->frames++)->inlined;
		if (stack->addresses)
			stack->addresses++;
	}
	return stack->size ? stack : NULL;
}

static uint64_t digest(const struct tapline_value *value)
{
	uint64_t hash = hash_bytes(&value->number, sizeof(value->number)) + value->status;

	if (value->bytes)
		hash ^= hash_bytes(value->bytes, value->length) << 1;
	for (uint32_t i = 0; value->children && i < value->length; i++)
		hash = hash * 31 + digest(value->children[i]);
	return hash;
}

static void hide_unchanged(struct event_builder *builder, const struct hit *hit,
                           const struct plan_action *action, struct tapline_value *values)
{
	size_t count = action->event->type.field_count;
	struct call_note *note =
		action->begins_call ? NULL : recall_note(builder, hit, &action->own);

	if (!note && (note = add_note(builder, hit, &action->own, count * sizeof(uint64_t), false)))
		memset(note->content, 0, count * sizeof(uint64_t));
	uint64_t *shown = note ? (uint64_t *)note->content : NULL;

	for (size_t i = 0; i < count; i++) {
		if (action->event->rules[i] != FIELD_IF_CHANGED)
			continue;
		bool has_value =
			values[i].status <= TAPLINE_TRUNCATED || values[i].status == TAPLINE_FAULT;
		uint64_t now = has_value ? digest(&values[i]) : 0;

		if (!has_value || (shown && shown[i] == now))
			values[i].status = TAPLINE_ABSENT;
		else if (shown)
			shown[i] = now;
	}
}

static void finish_field(const struct hit *hit, const struct plan_action *action, size_t index,
                         const struct call_note *entry, struct tapline_value *value)
{
	const struct tapline_field *field = action->event->type.fields[index];

	if (action->shapes[index]) {
		finish_value(&hit->finisher, action->shapes[index], value);
		return;
	}
	*value = (struct tapline_value){ sizeof(*value), TAPLINE_ABSENT, (uint16_t)field->kind,
		                         .width = field->width };
	if (action->event->rules[index] == FIELD_DURATION) {
		value->status = entry ? TAPLINE_OK : TAPLINE_UNAVAILABLE;
		value->number = entry ? hit->sample->record.time - entry->time : 0;
	}
}

static void report(struct event_builder *builder, struct hit *hit, const struct plan_action *action,
                   struct call_note *entry)
{
	const struct tapline_sample *sample = hit->sample;
	size_t count = action->event->type.field_count;
	struct tapline_value *values = ARENA_ARRAY(&builder->scratch, struct tapline_value, count);
	const struct tapline_value **pointers =
		ARENA_ARRAY(&builder->scratch, const struct tapline_value *, count);
	struct tapline_event event = { sample->record, .address = sample->address,
		                       .type = &action->event->type, .values = pointers,
		                       .location = &action->location };
	struct kept_hit *kept = entry ? (struct kept_hit *)entry->content : NULL;

	if (kept)
		lay_out(kept, action->entry.memo->site->public.capture_count, false);
	builder->unpaired += action->entry.memo && !entry && action_reports_return(action);
	hit->finisher.entry =
		(struct captures){ kept ? kept->captured : NULL, sizeof(*kept->captured) };
	for (size_t i = 0; i < count; i++) {
		finish_field(hit, action, i, entry, &values[i]);
		pointers[i] = &values[i];
	}
	if (action->own.memo)
		hide_unchanged(builder, hit, action, values);
	if (kept && action->stack_from_entry)
		event.stack = callers_of(builder, &kept->stack);
	else if (action->hides_own_frame)
		event.stack = callers_of(builder, unwinder_walk(builder->unwinder, sample));
	if (kept && action->kind == ACTION_REPORT_FOLLOWED)
		event.address = kept->address;
	event.record.size = sizeof(event);
	event.record.kind = TAPLINE_RECORD_EVENT;
	builder->handler(builder->context, &event, sample);
}

/* The note of the call that a report is about, or NULL. */
static struct call_note *entry_of(struct event_builder *builder, const struct hit *hit,
                                  const struct plan_action *action)
{
	struct call_note *entry = recall_note(builder, hit, &action->entry);

	if (entry && action->kind == ACTION_REPORT_FOLLOWED &&
	    !call_ends_at(call_of(entry), action, number_of(hit, action->return_address)))
		return NULL;
	return entry;
}

static bool is_trusted(const struct event_builder *builder, const struct hit *hit,
                       const struct call_note *entry)
{
	/* A backend that pairs calls knows of no gap in the ring. */
	return entry && (entry->time >= builder->trusted_from || hit->sample->entry) &&
	       hit->sample->record.time <= builder->trusted_until;
}

static bool ends_followed_call(const struct plan_action *action)
{
	return action_reports_return(action) && action->entry.memo && action->entry.memo->callers;
}

static void report_hit(struct event_builder *builder, struct hit *hit,
                       const struct plan_action *action)
{
	struct call_note *entry = entry_of(builder, hit, action);

	if (!entry && action->needs_entry)
		return;
	if (!is_trusted(builder, hit, entry)) {
		/* With hits missing, it may be the return of quite another function. */
		if (action->kind != ACTION_REPORT_FOLLOWED)
			report(builder, hit, action, NULL);
		return;
	}
	do
		report(builder, hit, action, entry);
	while (entry && ends_followed_call(action) &&
	       is_trusted(builder, hit, entry = entry->outer));
}

/* After all the reports, since several probes can share a call. */
static void end_call(struct event_builder *builder, const struct hit *hit,
                     const struct plan_action *action)
{
	struct call_note *entry = entry_of(builder, hit, action);

	if (!entry)
		return;
	if (ends_followed_call(action)) {
		uint32_t unreported = call_of(entry)->count;

		call_settle(call_of(entry), tally_of(builder, hit));
		for (const struct call_note *note = entry; is_trusted(builder, hit, note);
		     note = note->outer)
			unreported--;
		if (!is_trusted(builder, hit, entry) && action->kind != ACTION_REPORT_FOLLOWED)
			unreported--;
		/* Calls across the start or the end of the trace are not part of it. */
		if (is_trusted(builder, hit, entry) || builder->has_lost)
			builder->missed += unreported;
	}
	forget(builder, hit, &action->entry);
}

static bool goes_its_way(const struct hit *hit, const struct plan_action *action)
{
	bool taken = false;

	return !action->branch || (hit->site->public.place->object->arch->jump_is_taken(
					   action->branch, number_of(hit, action->flags), &taken) &&
	                           taken == action->when_taken);
}

static void act(struct event_builder *builder, struct hit *hit, const struct plan_action *action)
{
	if (!goes_its_way(hit, action))
		return;
	if (action->guard.memo && recall_note(builder, hit, &action->guard)) {
		forget(builder, hit, &action->guard);
		return;
	}
	if (action->event)
		report_hit(builder, hit, action);
	else if (action->kind == ACTION_REMEMBER && action->body)
		begin_followed_call(builder, hit, action);
	else if (action->kind == ACTION_REMEMBER)
		keep_hit(builder, hit, action, false);
	else if (action->kind == ACTION_LEAVE || action->kind == ACTION_ARRIVE)
		follow_call(builder, hit, action);
	else if (action->kind == ACTION_CALL)
		note_caller(builder, hit, action);
	else if (action->kind == ACTION_SUPPRESS)
		add_note(builder, hit, &action->own, 0, false);
	else
		forget(builder, hit, &action->own);
}

static void take_hit(struct event_builder *builder, const struct tapline_sample *sample)
{
	const struct plan_site *site = builder->arming->plan->sites.items[sample->site];
	struct hit hit = { sample,
		           site,
		           { &builder->scratch, unwinder_symbolizer(builder->unwinder),
		             &sample->record, site->public.place->object,
		             builder->arming->addresses,
		             .hit = { sample->captured, sample->captured_stride } } };

	if (site->public.capture_count > 0 && !sample->captured)
		return;
	if (sample->entry)
		events_feed(builder, &sample->entry->record);
	LIST_EACH (action, &site->actions)
		act(builder, &hit, *action);
	LIST_EACH (action, &site->actions)
		if ((*action)->entry.memo && action_reports_return(*action))
			end_call(builder, &hit, *action);
	arena_reset(&builder->scratch);
}

void events_feed(struct event_builder *builder, const struct tapline_record *record)
{
	if (record->kind == TAPLINE_RECORD_SAMPLE) {
		const struct tapline_sample *sample = (const struct tapline_sample *)record;

		if (!sample->type && sample->site < builder->arming->plan->sites.count)
			take_hit(builder, sample);
	} else if (record->kind == TAPLINE_RECORD_LOST) {
		calls_clear(&builder->calls);
		builder->has_lost = true;
		events_trust(builder, ((const struct tapline_lost *)record)->until,
		             builder->trusted_until);
	} else if (record->kind == TAPLINE_RECORD_FORK) {
		const struct tapline_fork *fork = (const struct tapline_fork *)record;

		/* A new thread has a stack of its own. */
		calls_begin_thread(&builder->calls, record->tid,
		                   fork->parent_pid == record->pid ? TAPLINE_NONE
		                                                   : fork->parent_tid);
	} else if (record->kind == TAPLINE_RECORD_EXIT ||
	           (record->kind == TAPLINE_RECORD_COMM &&
	            ((const struct tapline_comm *)record)->exec)) {
		calls_end_program(&builder->calls, record->tid);
	}
}
