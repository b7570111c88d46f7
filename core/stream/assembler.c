/* SPDX-License-Identifier: MIT */
#include "stream/assembler.h"

#include <stdlib.h>
#include <string.h>

#include "plan/sites.h"
#include "stream/calls.h"
#include "stream/finish.h"

struct assembler {
	const struct plan *plan;
	struct stacks *stacks;
	event_handler handler;
	void *context;
	struct arena scratch;
	struct calls calls;
	/* Outside this span hits may be missing, so that notes could be another call's. */
	uint64_t trusted_from, trusted_until;
	uint64_t unpaired, too_deep;
	bool follows_calls;
};

/* A note's content: a hit at a call's entry. Its arrays and bytes follow it. */
struct kept_hit {
	uint32_t depth; /* how many of the thread's calls awaited their return before this one */
	struct tapline_stack stack;
	struct tapline_captured captured[];
};

struct hit {
	const struct tapline_sample *sample;
	const struct site *site;
	struct finisher finisher;
};

struct assembler *assembler_create(const struct plan *plan, struct stacks *stacks,
                                   event_handler handler, void *context)
{
	struct assembler *assembler = heap_alloc(1, sizeof(*assembler));

	*assembler =
		(struct assembler){ plan, stacks, handler, context, .trusted_until = UINT64_MAX };
	return assembler;
}

void assembler_destroy(struct assembler *assembler)
{
	if (!assembler)
		return;
	calls_clear(&assembler->calls);
	arena_release(&assembler->scratch);
	free(assembler);
}

void assembler_trust(struct assembler *assembler, uint64_t from, uint64_t until)
{
	assembler->trusted_from = GREATER(assembler->trusted_from, from);
	assembler->trusted_until = until;
}

void assembler_count(const struct assembler *assembler, struct tapline_totals *totals)
{
	totals->missed_returns += assembler->too_deep;
	totals->unpaired_returns += assembler->unpaired;
}

static bool key_of(const struct hit *hit, const struct recall *recall, struct call_key *key)
{
	*key = (struct call_key){ recall->memo, .tid = hit->sample->record.tid };
	return recall->memo &&
	       finish_number(&hit->finisher, recall->frame, &key->frame) == TAPLINE_OK;
}

static struct call_key birth_key(int32_t tid)
{
	return (struct call_key){ .tid = tid };
}

static struct call_note *recall_note(struct assembler *assembler, const struct hit *hit,
                                     const struct recall *recall)
{
	struct call_key key;
	struct call_note *note =
		key_of(hit, recall, &key) ? calls_find(&assembler->calls, key) : NULL;
	const struct call_note *birth =
		note ? calls_find(&assembler->calls, birth_key(key.tid)) : NULL;

	/* A child that forks off in mid-call may have the number of a thread that has ended. */
	return birth && birth->time > note->time ? NULL : note;
}

static struct call_note *add_note(struct assembler *assembler, const struct hit *hit,
                                  const struct recall *recall, size_t size)
{
	struct call_key key;

	if (!key_of(hit, recall, &key))
		return NULL;
	assembler->follows_calls = true;
	/* Nested calls can have equal registers, but never equal frames. */
	return calls_add(&assembler->calls, key, hit->sample->record.time, size,
	                 recall->memo != &hit->site->by_registers);
}

static void forget(struct assembler *assembler, const struct hit *hit, const struct recall *recall)
{
	struct call_key key;

	if (key_of(hit, recall, &key))
		calls_remove(&assembler->calls, key);
}

/* How many of the thread's calls await their return. */
static uint32_t *depth_of(struct assembler *assembler, const struct hit *hit)
{
	struct call_key key = { assembler, .tid = hit->sample->record.tid };
	struct call_note *note = calls_find(&assembler->calls, key);

	if (!note) {
		note = calls_add(&assembler->calls, key, 0, sizeof(uint32_t), true);
		memset(note->content, 0, sizeof(uint32_t));
	}
	return (uint32_t *)note->content;
}

/* The call in this frame is over, and so are all inside it, seen or not. */
static void unwind_to(struct assembler *assembler, const struct hit *hit, const struct recall *call)
{
	const struct call_note *note = recall_note(assembler, hit, call);
	const struct kept_hit *kept = note ? (const struct kept_hit *)note->content : NULL;
	uint32_t depth = kept ? kept->depth : 0;

	if (kept)
		*depth_of(assembler, hit) = depth;
}

/* Returns the depth at which the call begins. */
static uint32_t descend(struct assembler *assembler, const struct hit *hit,
                        const struct recall *call)
{
	uint32_t limit = assembler->plan->request.backend->max_nested_returns;

	unwind_to(assembler, hit, call);
	uint32_t depth = (*depth_of(assembler, hit))++;

	assembler->too_deep += limit && depth >= limit;
	return depth;
}

static void *copy_to(unsigned char **end, const void *bytes, size_t length)
{
	unsigned char *start = *end;

	if (!bytes)
		return NULL;
	*end = mempcpy(start, bytes, length);
	return start;
}

static size_t size_of_bytes(const struct tapline_captured *captured)
{
	return captured->status <= TAPLINE_TRUNCATED && captured->bytes ? captured->length : 0;
}

static void remember(struct assembler *assembler, const struct hit *hit,
                     const struct action *action)
{
	const struct tapline_sample *sample = hit->sample;
	size_t count = hit->site->captures.count;
	bool keeps_stack =
		action->own.memo == &hit->site->by_registers && assembler->plan->request.stacks;
	const struct tapline_stack *stack =
		keeps_stack ? stacks_walk(assembler->stacks, sample) : NULL;
	size_t depth = stack ? stack->frame_count : 0;
	size_t size = sizeof(struct kept_hit) + count * sizeof(struct tapline_captured) +
	              depth * (sizeof(uint64_t) + sizeof(void *));

	for (size_t i = 0; i < count; i++)
		size += size_of_bytes(TAPLINE_AT(sample->captured, sample->captured_stride, i));
	uint32_t nesting = hit->site->nests ? descend(assembler, hit, &action->own) : 0;
	struct call_note *note = add_note(assembler, hit, &action->own, size);

	if (!note)
		return;
	struct kept_hit *kept = (struct kept_hit *)note->content;
	unsigned char *end = (unsigned char *)&kept->captured[count];

	kept->depth = nesting;
	kept->stack = stack ? *stack : (struct tapline_stack){ 0 };
	kept->stack.addresses = copy_to(&end, kept->stack.addresses, depth * sizeof(uint64_t));
	kept->stack.frames = copy_to(&end, kept->stack.frames, depth * sizeof(void *));
	for (size_t i = 0; i < count; i++) {
		struct tapline_captured *captured = &kept->captured[i];

		*captured = *TAPLINE_AT(sample->captured, sample->captured_stride, i);
		captured->bytes = copy_to(&end, captured->bytes, size_of_bytes(captured));
	}
}

/* By the return the function itself has left the stack. */
static const struct tapline_stack *callers_of(struct assembler *assembler,
                                              const struct tapline_stack *whole)
{
	if (!whole)
		return NULL;
	struct tapline_stack *stack = arena_copy(&assembler->scratch, whole, sizeof(*stack));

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

static void hide_unchanged(struct assembler *assembler, const struct hit *hit,
                           const struct action *action, struct tapline_value *values)
{
	size_t count = action->shapes.count;
	struct call_note *note =
		action->begins_call ? NULL : recall_note(assembler, hit, &action->own);

	if (!note && (note = add_note(assembler, hit, &action->own, count * sizeof(uint64_t))))
		memset(note->content, 0, count * sizeof(uint64_t));
	uint64_t *shown = note ? (uint64_t *)note->content : NULL;

	for (size_t i = 0; i < count; i++) {
		if (!action->event->fields.items[i]->only_if_changed)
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

static void finish_field(const struct hit *hit, const struct action *action, size_t index,
                         const struct call_note *entry, struct tapline_value *value)
{
	const struct field *field = action->event->fields.items[index];

	if (action->shapes.items[index]) {
		finish_value(&hit->finisher, action->shapes.items[index], value);
		return;
	}
	*value = (struct tapline_value){ sizeof(*value), TAPLINE_ABSENT,
		                         (uint16_t)field->public.kind,
		                         .width = field->public.width };
	if (field->is_duration) {
		value->status = entry ? TAPLINE_OK : TAPLINE_UNAVAILABLE;
		value->number = entry ? hit->sample->record.time - entry->time : 0;
	}
}

static void report(struct assembler *assembler, struct hit *hit, const struct action *action)
{
	const struct tapline_sample *sample = hit->sample;
	size_t count = action->shapes.count;
	struct tapline_value *values =
		ARENA_ARRAY(&assembler->scratch, struct tapline_value, count);
	const struct tapline_value **pointers =
		ARENA_ARRAY(&assembler->scratch, const struct tapline_value *, count);
	const struct call_note *entry = recall_note(assembler, hit, &action->entry);
	struct tapline_event event = { sample->record, .address = sample->address,
		                       .type = &action->event->type, .values = pointers,
		                       .location = &action->location };

	if (!entry && action->needs_entry)
		return;
	if (entry && (entry->time < assembler->trusted_from ||
	              sample->record.time > assembler->trusted_until))
		entry = NULL;
	const struct kept_hit *kept = entry ? (const struct kept_hit *)entry->content : NULL;

	assembler->unpaired += action->entry.memo && !entry && action->point->is_return;
	hit->finisher.entry =
		(struct captures){ kept ? kept->captured : NULL, sizeof(*kept->captured) };
	for (size_t i = 0; i < count; i++) {
		finish_field(hit, action, i, entry, &values[i]);
		pointers[i] = &values[i];
	}
	if (action->own.memo)
		hide_unchanged(assembler, hit, action, values);
	if (kept && hit->site->stack_from_entry)
		event.stack = callers_of(assembler, &kept->stack);
	else if (action->point->exit && assembler->plan->request.stacks)
		event.stack = callers_of(assembler, stacks_walk(assembler->stacks, sample));
	event.record.size = sizeof(event);
	event.record.kind = TAPLINE_RECORD_EVENT;
	assembler->handler(assembler->context, &event, sample);
}

static void act(struct assembler *assembler, struct hit *hit, const struct action *action)
{
	if (action->guard.memo && recall_note(assembler, hit, &action->guard)) {
		forget(assembler, hit, &action->guard);
		return;
	}
	if (action->event)
		report(assembler, hit, action);
	else if (action->kind == ACTION_REMEMBER)
		remember(assembler, hit, action);
	else if (action->kind == ACTION_SUPPRESS)
		add_note(assembler, hit, &action->own, 0);
	else
		forget(assembler, hit, &action->own);
}

static void take_hit(struct assembler *assembler, const struct tapline_sample *sample)
{
	const struct site *site = plan_site(assembler->plan, sample->site);
	struct hit hit = { sample,
		           site,
		           { &assembler->scratch, assembler->stacks, &sample->record,
		             site->place.object,
		             .hit = { sample->captured, sample->captured_stride } } };
	const struct recall *ended = NULL;

	if (site->captures.count > 0 && !sample->captured)
		return;
	/* The unwinder notes the return address, which the return probe is about to overwrite. */
	if (site->precedes_return)
		stacks_walk(assembler->stacks, sample);
	LIST_EACH (action, &site->actions) {
		act(assembler, &hit, *action);
		if ((*action)->entry.memo && (*action)->point->is_return)
			ended = &(*action)->entry;
	}
	if (ended && ended->memo->site->nests)
		unwind_to(assembler, &hit, ended);
	if (ended)
		forget(assembler, &hit, ended);
	arena_reset(&assembler->scratch);
}

void assembler_feed(struct assembler *assembler, const struct tapline_record *record)
{
	if (record->kind == TAPLINE_RECORD_SAMPLE) {
		const struct tapline_sample *sample = (const struct tapline_sample *)record;

		if (!sample->type && assembler->plan &&
		    sample->site < assembler->plan->offered.count)
			take_hit(assembler, sample);
	} else if (record->kind == TAPLINE_RECORD_LOST) {
		calls_clear(&assembler->calls);
		assembler_trust(assembler, ((const struct tapline_lost *)record)->until,
		                assembler->trusted_until);
	} else if (record->kind == TAPLINE_RECORD_FORK && assembler->follows_calls) {
		calls_add(&assembler->calls, birth_key(record->tid), record->time, 0, true);
	}
}
