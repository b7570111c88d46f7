/* SPDX-License-Identifier: MIT */
#include "common/tracefs/layout.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/tracefs/chain-probes.h"

#include "common/tracefs/values.h"

#define ID_SIZE 4
/* The type, the flags and the task. */
#define COMMON_FIELDS_SIZE 8
/* Padding for an array is long, and a command must hold that of all. */
#define MAX_ARRAYS 12

static uint32_t position_of(const struct part *part)
{
	return (uint32_t)(part - part->recipe->parts);
}

static struct field_run *run_of(struct layout *layout, struct slot_type type)
{
	for (uint32_t i = 0; i < layout->run_count; i++)
		if (slot_type_equal(layout->runs[i].type, type))
			return &layout->runs[i];
	if (layout->run_count == LAYOUT_MAX_RUNS)
		return NULL;
	layout->runs[layout->run_count] = (struct field_run){ type, 0 };
	return &layout->runs[layout->run_count++];
}

static bool layout_of_part(const struct part *part, struct layout *layout)
{
	const struct recipe *recipe = part->recipe;

	layout->run_count = 0;
	for (uint32_t i = 0; i < recipe->slot_count; i++) {
		if (recipe->slots[i].part != position_of(part))
			continue;

		struct field_run *run = run_of(layout, recipe->slots[i].type);

		if (!run)
			return false;
		run->count++;
	}
	return true;
}

static bool fits(const struct layout *layout)
{
	uint32_t fields = 0, arrays = 0, bytes = 0;

	for (uint32_t i = 0; i < layout->run_count; i++) {
		const struct field_run *run = &layout->runs[i];

		fields += run->count;
		arrays += run->type.elements ? run->count : 0;
		bytes += run->count * slot_type_size(run->type);
	}
	return fields <= PART_MAX_SLOTS && arrays <= MAX_ARRAYS && bytes <= PART_MAX_BYTES;
}

/* Leaves the layout as it is unless all fits. */
static bool widen(struct layout *layout, const struct layout *other)
{
	struct layout wider = *layout;

	for (uint32_t i = 0; i < other->run_count; i++) {
		struct field_run *run = run_of(&wider, other->runs[i].type);

		if (!run)
			return false;
		run->count = MAX(run->count, other->runs[i].count);
	}
	if (!fits(&wider))
		return false;
	*layout = wider;
	return true;
}

/* Whether it can run between the switching out of one task's perf events and in of the next's. */
static bool runs_in_switch(const struct tapline_place *place)
{
	static const char *const functions[] = {
		"__schedule",  "schedule_tail",      "finish_task_switch*",      "*switch_to*",
		"*switch_mm*", "*switch_context",    "*thread_switch",           "enter_lazy_tlb",
		"switch_ldt",  "vtime_task_switch*", "*perf_event_task_sched_*",
	};

	for (size_t i = 0; place->function && i < COUNT_OF(functions); i++)
		if (fnmatch(functions[i], place->function, 0) == 0)
			return true;
	return false;
}

static struct event_class class_of(const struct part *part)
{
	const struct recipe *recipe = part->recipe;
	const struct tapline_place *place = recipe->site->place;
	bool is_extra = position_of(part) > 0;

	return (struct event_class){
		.program = recipe->in_program ? place->object : NULL,
		.handler = is_extra ? 0 : recipe->handler,
		.in_program = recipe->in_program,
		.alone_width = part->alone_width,
		.in_switch = runs_in_switch(place),
		.is_return = recipe->is_return,
		.has_stack = recipe->has_stack && !is_extra,
		.is_extra = is_extra || recipe->site->flags & SITE_IS_CHAIN_PROBE,
		.bulk = (uint8_t)((part->bytes >= 256) + (part->bytes > 1024))
	};
}

static bool class_equal(struct event_class a, struct event_class b)
{
	return a.program == b.program && a.handler == b.handler && a.in_switch == b.in_switch &&
	       a.is_return == b.is_return && a.has_stack == b.has_stack &&
	       a.is_extra == b.is_extra && a.bulk == b.bulk && a.alone_width == b.alone_width;
}

static struct probe_event *add_event(struct event_list *events, struct event_class class,
                                     const struct layout *layout)
{
	struct probe_event *event = malloc(sizeof(*event));

	if (!event || !APPEND(events->items, events->count, event)) {
		free(event);
		return NULL;
	}
	*event = (struct probe_event){ .class = class, .layout = *layout, .trial = -1 };
	return event;
}

static int join_event(struct probe_event *event, struct part *part, struct tapline_error *error)
{
	if (!event || !APPEND(event->parts, event->part_count, part))
		return fail_for_memory(error);
	part->event = event;
	return 0;
}

static int place_part(struct event_list *events, struct part *part, struct tapline_error *error)
{
	struct event_class class = class_of(part);
	struct layout own;

	if (!layout_of_part(part, &own))
		return tapline_fail(error, E2BIG, "its values have more than %d different sizes",
		                    LAYOUT_MAX_RUNS);
	for (uint32_t i = 0; i < events->count; i++) {
		struct probe_event *event = events->items[i];

		if (class_equal(event->class, class) && widen(&event->layout, &own))
			return join_event(event, part, error);
	}
	return join_event(add_event(events, class, &own), part, error);
}

int layout_place(struct event_list *events, struct recipe *recipe, struct tapline_error *error)
{
	for (uint32_t i = 0; i < recipe->part_count; i++)
		if (place_part(events, &recipe->parts[i], error) != 0)
			return -1;
	return 0;
}

static int wider_first(const void *a, const void *b)
{
	const struct slot_type *left = &((const struct field_run *)a)->type;
	const struct slot_type *right = &((const struct field_run *)b)->type;

	if (left->width != right->width)
		return right->width - left->width;
	return left->kind != right->kind ? left->kind - right->kind
	                                 : left->elements - right->elements;
}

static void place_slots(const struct part *part, const struct field_run *run, uint32_t offset)
{
	struct recipe *recipe = part->recipe;

	for (uint32_t i = 0; i < recipe->slot_count; i++) {
		struct slot *slot = &recipe->slots[i];

		if (slot->part == position_of(part) && slot_type_equal(slot->type, run->type)) {
			slot->offset = offset;
			offset += slot_type_size(slot->type);
		}
	}
}

void layout_finish(struct probe_event *event)
{
	struct layout *layout = &event->layout;
	uint32_t offset = ID_SIZE;

	if (event->part_count == 0)
		return;
	qsort(layout->runs, layout->run_count, sizeof(layout->runs[0]), wider_first);
	for (uint32_t i = 0; i < layout->run_count; i++) {
		for (uint32_t j = 0; j < event->part_count; j++)
			place_slots(event->parts[j], &layout->runs[i], offset);
		offset += layout->runs[i].count * slot_type_size(layout->runs[i].type);
	}
	event->fields_start =
		COMMON_FIELDS_SIZE +
		(event->class.is_return ? 2U : 1U) * event->parts[0]->recipe->kernel_word_size;
	/* A payload and its 4-byte length fill whole words. Leave no slack: see values.c. */
	event->fields_end = (event->fields_start + offset + 4 + 7) / 8 * 8 - 4;
}

int layout_split(struct event_list *events, struct probe_event *event, struct tapline_error *error)
{
	struct probe_event *second = add_event(events, event->class, &event->layout);
	uint32_t kept = event->part_count / 2;

	for (uint32_t i = kept; i < event->part_count; i++)
		if (join_event(second, event->parts[i], error) != 0)
			return -1;
	second->fields_start = event->fields_start;
	second->fields_end = event->fields_end;
	event->part_count = kept;
	return 0;
}

void layout_release(struct event_list *events)
{
	for (uint32_t i = 0; i < events->count; i++) {
		free(events->items[i]->parts);
		free(events->items[i]);
	}
	free(events->items);
	*events = (struct event_list){ 0 };
}

static const struct slot *slot_at(const struct part *part, uint32_t offset)
{
	const struct recipe *recipe = part->recipe;

	for (uint32_t i = 0; i < recipe->slot_count; i++)
		if (recipe->slots[i].part == position_of(part) && recipe->slots[i].offset == offset)
			return &recipe->slots[i];
	return NULL;
}

static const char *padding_for(struct slot_type type)
{
	if (type.kind == SLOT_STRING)
		return "$comm";
	/* An array must come from memory; a failing load on the way skips it. */
	return type.elements ? "+0(@8)" : "\\0";
}

static void write_field(struct line *line, uint32_t offset, const char *expression,
                        struct slot_type type)
{
	line_add(line, " f%x=%s:%s", offset, expression, slot_type_name(type).text);
}

void layout_write_name(const struct slot *slot, struct line *line)
{
	line_add(line, "f%x", slot->offset);
}

static void write_slack(struct line *line, uint32_t offset, uint32_t end)
{
	for (uint8_t width = 1; width <= 4; width *= 2) {
		if ((end - offset) & width) {
			write_field(line, offset, "\\0",
			            (struct slot_type){ SLOT_UNSIGNED, width, 0 });
			offset += width;
		}
	}
}

void layout_write_arguments(const struct part *part, bool primer, struct line *line)
{
	const struct probe_event *event = part->event;
	uint32_t offset = ID_SIZE;
	char canary[24];

	snprintf(canary, sizeof(canary), "\\0x%" PRIx64, values_canary(part->recipe));
	line_add(line, " " ID_FIELD "=\\%u:u32", part->id | (primer ? PRIMER_BIT : 0));
	for (uint32_t i = 0; i < event->layout.run_count; i++) {
		const struct field_run *run = &event->layout.runs[i];

		for (uint32_t j = 0; j < run->count; j++, offset += slot_type_size(run->type)) {
			const struct slot *slot = slot_at(part, offset);
			const char *expression = padding_for(run->type);

			if (slot && !primer)
				expression = slot->expression;
			else if (slot && slot->is_primed)
				expression = canary;
			else if (slot && slot->primed_from != NO_SLOT)
				expression = part->recipe->slots[slot->primed_from].expression;
			write_field(line, offset, expression, run->type);
		}
	}
	write_slack(line, offset, event->fields_end - event->fields_start);
}
