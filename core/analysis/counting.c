/* SPDX-License-Identifier: MIT */
/*
 * Each number or string that a key is made of becomes a key of the aggregation. A copy of the
 * field's shape then reads those in place of a hit's captures, so a row's values get the labels
 * that an event's would.
 */
#include "analysis/counting.h"

#include "analysis/table/keys.h"
#include "base/text.h"

typedef LIST_OF(const struct tapline_expression *) expression_list;

struct measured {
	const char *name;
	int field;
};

/* How the rows of one site are read. */
struct row_layout {
	const struct plan_action *report; /* NULL if it is not counted */
	expression_list keys, measures;
	const struct shape **shapes;    /* for each field: NULL unless it is a key */
	int properties[PROPERTY_EVENT]; /* the position of each among the keys, plus 1; or 0 */
	int stack;                      /* likewise */
	struct measured measured[2];
};

struct counting {
	struct row_layout *layouts;
	size_t count;
	struct known_stacks *stacks;
};

struct event_maker {
	struct offload *offload;
	const type_list *types;
	struct row_layout *layout;
	const struct grouping *grouping;
	struct known_stacks *stacks;
};

/* Returns the term that reads it from a row, or NULL. */
static const struct term *add_key(const struct event_maker *maker,
                                  const struct tapline_expression *key)
{
	struct arena *arena = maker->offload->arena;
	expression_list *keys = &maker->layout->keys;

	if (!key)
		return NULL;
	LIST_ADD(arena, keys, key);
	return term_make(arena, (struct term){ TERM_CAPTURED, .number = keys->count - 1 });
}

/* In a program, a name depends on the process and the time. */
static bool names_code(const struct event_maker *maker, const struct shape *shape)
{
	return (shape->form == FORM_SYMBOL || shape->label == LABEL_FUNCTION) &&
	       maker->layout->report->site->public.place->object->kind == TAPLINE_OBJECT_PROGRAM;
}

static struct shape *key_shape(const struct event_maker *maker, const struct shape *shape)
{
	struct arena *arena = maker->offload->arena;
	struct shape *copy = arena_copy(arena, shape, sizeof(*shape));
	bool has_term = shape->term && shape->term->kind != TERM_MISSING;

	if (shape->form > FORM_WIDE_CHARACTERS || names_code(maker, shape) ||
	    (shape->pointer && !has_term))
		return NULL;
	if (has_term)
		copy->term =
			add_key(maker, shape->form == FORM_STRING
		                               ? expression_of_string(maker->offload, shape->term)
		                               : expression_of_term(maker->offload, shape->term));
	copy->pointer = NULL;
	copy->children = (__typeof__(copy->children)){ 0 };
	LIST_EACH (child, &shape->children) {
		struct shape *own = key_shape(maker, *child);

		if (!own)
			return NULL;
		LIST_ADD(arena, &copy->children, own);
	}
	return has_term && !copy->term ? NULL : copy;
}

static bool find_field(const struct event_maker *maker, const char *name, struct selector *selector,
                       int *field)
{
	struct tapline_error ignored;

	if (selector_bind(selector, maker->offload->arena, name, maker->types, &ignored) < 0)
		return false;
	*field = selector->fields[maker->layout->report->event->type.id];
	return true;
}

static bool group_by(const struct event_maker *maker, const char *name)
{
	struct row_layout *layout = maker->layout;
	struct selector selector;
	int field;

	if (!find_field(maker, name, &selector, &field))
		return false;
	if (field != TAPLINE_NONE) {
		if (!layout->shapes[field] && layout->report->shapes[field])
			layout->shapes[field] = key_shape(maker, layout->report->shapes[field]);
		return layout->shapes[field] != NULL;
	}
	if (add_key(maker, expression_of_property(selector.property)))
		layout->properties[selector.property] = (int)layout->keys.count;
	return selector.property != PROPERTY_NONE;
}

/* Numbers that are shown by name must not share a row with others. */
static void keep_labels_apart(const struct event_maker *maker, const struct shape *shape,
                              const struct tapline_expression *number)
{
	struct arena *arena = maker->offload->arena;
	struct tapline_expression if_negative = {
		.kind = TAPLINE_EXPRESSION_ARITHMETIC,
		.left = number,
		.right = expression_with(arena, TAPLINE_OP_SHIFT_RIGHT_SIGNED, number, 63),
		.number = TAPLINE_OP_AND,
	};

	if (maker->grouping->is_profile && number->is_signed)
		add_key(maker, if_negative.right);
	else if (maker->grouping->is_profile)
		return;
	else if (shape->label == LABEL_RESULT && number->is_signed)
		add_key(maker, expression_make(arena, if_negative));
	else if (shape->label != LABEL_NONE || shape->kind == TAPLINE_VALUE_HEX)
		add_key(maker, number);
}

/* What is no integer can only be a key. */
static bool measure(const struct event_maker *maker, const char *name)
{
	struct row_layout *layout = maker->layout;
	struct selector selector;
	int field;

	if (!find_field(maker, name, &selector, &field))
		return false;
	const struct shape *shape = field == TAPLINE_NONE ? NULL : layout->report->shapes[field];
	const struct tapline_expression *number =
		field == TAPLINE_NONE ? NULL
				      : expression_of_field(maker->offload, layout->report, field);

	if (!number || number->kind == TAPLINE_EXPRESSION_STRING ||
	    (shape && names_code(maker, shape)))
		return group_by(maker, name);
	if (shape)
		keep_labels_apart(maker, shape, number);
	layout->measured[layout->measures.count] = (struct measured){ name, field };
	LIST_ADD(maker->offload->arena, &layout->measures, number);
	return true;
}

static bool is_of_stack(const struct event_maker *maker, const char *name)
{
	struct selector selector;
	int field;

	return key_needs_stacks(name) && !find_field(maker, name, &selector, &field);
}

static bool group_by_stack(const struct event_maker *maker)
{
	struct row_layout *layout = maker->layout;
	bool wants_all = maker->grouping->is_profile, wants_any = wants_all;

	LIST_EACH (key, &maker->grouping->keys) {
		wants_any |= is_of_stack(maker, *key);
		wants_all |= is_of_stack(maker, *key) && text_equal(*key, "stack");
	}
	if (!wants_any || !(layout->report->site->public.flags & TAPLINE_SITE_STACK))
		return true;
	if (!maker->stacks)
		return false;
	add_key(maker, expression_make(maker->offload->arena,
	                               (struct tapline_expression){
					       .kind = TAPLINE_EXPRESSION_STACK,
					       .number = wants_all ? 0 : CHAIN_TO_CALLER }));
	layout->stack = (int)layout->keys.count;
	maker->stacks->is_used = true;
	maker->stacks->evidence.ends_at_caller = !wants_all;
	return true;
}

static const struct tapline_aggregation *aggregate(const struct event_maker *maker)
{
	const struct grouping *grouping = maker->grouping;
	struct row_layout *layout = maker->layout;
	struct arena *arena = maker->offload->arena;
	const char *histogram = grouping->histograms.count ? grouping->histograms.items[0] : NULL;

	layout->shapes =
		ARENA_ARRAY(arena, const struct shape *, layout->report->event->type.field_count);
	LIST_EACH (key, &grouping->keys)
		if (!is_of_stack(maker, *key) && !group_by(maker, *key))
			return NULL;
	if (!group_by_stack(maker) || grouping->histograms.count > 1 ||
	    (histogram && !measure(maker, histogram)))
		return NULL;
	bool has_histogram = layout->measures.count > 0;

	if (grouping->sum && !measure(maker, grouping->sum))
		return NULL;
	struct tapline_aggregation aggregation = {
		.size = sizeof(aggregation),
		.keys = layout->keys.items,
		.key_count = (uint32_t)layout->keys.count,
		.measures = layout->measures.items,
		.measure_count = (uint32_t)layout->measures.count,
		.has_histogram = has_histogram,
	};

	return arena_copy(arena, &aggregation, sizeof(aggregation));
}

struct counting *counting_create(struct offload *offload, const struct grouping *grouping,
                                 const type_list *types, bool is_filtered,
                                 struct known_stacks *stacks)
{
	struct counting *counting = ARENA_NEW(offload->arena, struct counting);

	counting->stacks = stacks;
	counting->count = offload->plan->sites.count;
	counting->layouts = ARENA_ARRAY(offload->arena, struct row_layout, counting->count);
	for (size_t i = 0; i < counting->count; i++) {
		struct site_offload *site = &offload->sites[i];
		struct row_layout *layout = &counting->layouts[i];

		if (!site->report || (is_filtered && !site->filter))
			continue;
		layout->report = site->report;
		site->aggregation = aggregate(
			&(struct event_maker){ offload, types, layout, grouping, stacks });
		if (!site->aggregation)
			layout->report = NULL;
	}
	return counting;
}

static long double as_real(uint64_t number, bool is_signed)
{
	return is_signed ? (long double)(int64_t)number : (long double)number;
}

static struct measure read_measure(const char *name, const struct tapline_measure *measure,
                                   bool is_signed)
{
	const long double word = 0x1p64L;
	long double sum =
		as_real(measure->sum_high, is_signed) * word + (long double)measure->sum_low;

	/* Where long double has few digits, the two halves of a small negative sum would cancel. */
	if (is_signed && measure->sum_high == UINT64_MAX && measure->sum_low > INT64_MAX)
		sum = as_real(measure->sum_low, true);
	return (struct measure){ name, sum, as_real(measure->least, is_signed),
		                 as_real(measure->most, is_signed) };
}

static void finish_least(const struct finisher *finisher, const struct shape *shape, uint64_t least,
                         struct tapline_value *value)
{
	value->status = TAPLINE_OK;
	value->number = least;
	if (!shape)
		return;
	struct shape constant = *shape;

	constant.term = term_constant(finisher->arena, least);
	finish_value(finisher, &constant, value);
}

static int32_t read_id(const struct row_layout *layout, const struct tapline_counts *row,
                       enum property property)
{
	int position = layout->properties[property];

	return position ? (int32_t)TAPLINE_AT(row->keys, row->key_stride, position - 1)->number
	                : TAPLINE_NONE;
}

static const char *read_comm(const struct row_layout *layout, const struct tapline_counts *row,
                             struct arena *arena)
{
	int position = layout->properties[PROPERTY_COMM];
	const struct tapline_captured *comm =
		position ? TAPLINE_AT(row->keys, row->key_stride, position - 1) : NULL;

	return comm ? arena_format(arena, "%.*s", (int)comm->length, (const char *)comm->bytes)
	            : "";
}

bool counting_read_row(const struct counting *counting, const struct tapline_counts *row,
                       struct finisher finisher, struct tapline_event *event,
                       struct repeats *repeats)
{
	const struct row_layout *layout =
		row->site < counting->count ? &counting->layouts[row->site] : NULL;

	if (!layout || !layout->report)
		return false;
	const struct tapline_event_type *type = &layout->report->event->type;
	struct tapline_value *values =
		ARENA_ARRAY(finisher.arena, struct tapline_value, type->field_count);
	const struct tapline_value **pointers =
		ARENA_ARRAY(finisher.arena, const struct tapline_value *, type->field_count);

	*event = (struct tapline_event){
		.record = { sizeof(*event), TAPLINE_RECORD_EVENT, row->record.time,
		            read_id(layout, row, PROPERTY_PID), read_id(layout, row, PROPERTY_TID),
		            .cpu = read_id(layout, row, PROPERTY_CPU) },
		.comm = read_comm(layout, row, finisher.arena),
		.type = type,
		.values = pointers,
		.location = &layout->report->location,
		.repeats = row->count,
		.weights = layout->measures.count ? row->measures : NULL,
	};
	if (layout->stack)
		event->stack = known_stack(
			counting->stacks,
			TAPLINE_AT(row->keys, row->key_stride, layout->stack - 1)->number);
	finisher.record = &event->record;
	finisher.object = layout->report->site->public.place->object;
	event->record.context = finisher.object->kind == TAPLINE_OBJECT_PROGRAM
	                                ? TAPLINE_CONTEXT_USER
	                                : TAPLINE_CONTEXT_KERNEL;
	finisher.hit = (struct captures){ row->keys, row->key_stride };
	for (uint32_t i = 0; i < type->field_count; i++) {
		values[i] = (struct tapline_value){ sizeof(*values), TAPLINE_ABSENT,
			                            (uint16_t)type->fields[i]->kind,
			                            .width = type->fields[i]->width };
		if (layout->shapes[i])
			finish_value(&finisher, layout->shapes[i], &values[i]);
		pointers[i] = &values[i];
	}
	*repeats =
		(struct repeats){ row->count, .measure_count = (uint32_t)layout->measures.count };
	for (size_t i = 0; i < layout->measures.count; i++) {
		const struct measured *measured = &layout->measured[i];

		repeats->measures[i] = read_measure(measured->name, &row->measures[i],
		                                    layout->measures.items[i]->is_signed);
		finish_least(&finisher, layout->report->shapes[measured->field],
		             row->measures[i].least, &values[measured->field]);
	}
	return true;
}
