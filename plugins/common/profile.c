/* SPDX-License-Identifier: MIT */
#include "common/profile.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/render.h"

#define UNKNOWN_NAME "[unknown]"

int profile_create(const struct tapline_host *host, void **instance, struct tapline_error *error)
{
	struct profile *profile = render_allocate(sizeof(*profile), error);

	if (!profile)
		return -1;
	profile->host = host;
	*instance = profile;
	return 0;
}

void profile_destroy(void *instance)
{
	struct profile *profile = instance;

	call_release(&profile->root);
	writer_release(&profile->out);
	writer_release(&profile->name);
	free(profile->calls);
	free(profile);
}

static int check_weight(const struct tapline_trace *trace, struct tapline_error *error)
{
	bool found = false;

	for (uint32_t i = 0; i < trace->type_count; i++) {
		int position = field_position(trace->types[i], trace->weight);

		if (position >= 0 && trace->types[i]->fields[position]->kind < TAPLINE_VALUE_STRING)
			return 0;
		found |= position >= 0;
	}
	tapline_error_set(error, EINVAL, "cannot weigh by '%s': %s", trace->weight,
	                  found ? "it is not a number" : "no event has such an argument");
	return tapline_fail_hint(error, "name a number among the probe's arguments, as in "
	                                "'kmalloc size' --weight size");
}

int profile_begin(void *instance, const struct tapline_trace *trace, struct tapline_error *error)
{
	struct profile *profile = instance;

	profile->trace = trace;
	profile->weight = trace->weight;
	if (!trace->weight && trace->type_count &&
	    tapline_event_is(trace->types[0], TAPLINE_TRAIT_NESTED))
		profile->weight = "duration_ns";
	profile->head_weight = 1;
	writer_open(&profile->out, trace);
	return trace->weight ? check_weight(trace, error) : 0;
}

static bool read_count(const struct tapline_value *value, uint64_t *count)
{
	double real;

	if (value_is_integer(value)) {
		*count = value->number;
		return value->kind != TAPLINE_VALUE_SIGNED || (int64_t)value->number >= 0;
	}
	if (value->status != TAPLINE_OK || value->kind != TAPLINE_VALUE_FLOAT)
		return false;
	memcpy(&real, &value->number, sizeof(real));
	if (!(real >= 0 && real < 0x1p63))
		return false;
	*count = (uint64_t)(real + 0.5);
	return true;
}

/* False if the event is to be left out. */
static bool weigh(struct profile *profile, const struct tapline_event *event, uint64_t *weight)
{
	bool known = true;

	*weight = 1;
	if (profile->weight) {
		int position = field_position(event->type, profile->weight);

		known = position >= 0 && read_count(event->values[position], weight);
		/* A call that has not returned weighs what its inner calls do. */
		if (!known && tapline_event_is(event->type, TAPLINE_TRAIT_NESTED)) {
			*weight = 0;
			return true;
		}
	} else if (tapline_event_is(event->type, TAPLINE_TRAIT_HEAD)) {
		const struct tapline_value *calls = event_result(event, "calls");

		known = !calls || read_count(calls, weight);
		profile->head_weight = *weight;
	} else if (tapline_event_is(event->type, TAPLINE_TRAIT_MEMBER)) {
		*weight = profile->head_weight;
	}
	/* A sum that wrapped would be a wrong value. */
	if (known && event->weights) {
		*weight = event->weights->sum_low;
		known = event->weights->sum_high == 0;
	} else if (known) {
		known = !__builtin_mul_overflow(*weight, profile_repeats(event), weight);
	}
	known = known && *weight <= UINT64_MAX - profile->root.total;
	profile->unweighed += known ? 0 : profile_repeats(event);
	return known;
}

static struct call_node *add_named(struct call_node *parent, const char *name, enum call_kind kind)
{
	struct call_node wanted = { .name = name && *name ? name : UNKNOWN_NAME, .kind = kind };

	return parent ? call_child(parent, &wanted) : NULL;
}

struct call_node *profile_heading(struct call_node *parent, const char *name)
{
	return add_named(parent, name, CALL_HEADING);
}

/* Ends the name that was put together, which lives until the next one is. */
static const char *take_name(struct profile *profile)
{
	writer_char(&profile->name, '\0');
	profile->name.length = 0;
	return profile->name.failure ? NULL : profile->name.bytes;
}

struct call_node *profile_event_heading(struct profile *profile, struct call_node *parent,
                                        const struct tapline_event_type *type)
{
	if (type->group && *type->group) {
		writer_text(&profile->name, type->group);
		writer_char(&profile->name, ':');
	}
	writer_text(&profile->name, type->name);
	return profile_heading(parent, take_name(profile));
}

static enum call_kind kind_of(uint32_t context)
{
	if (context == TAPLINE_CONTEXT_KERNEL || context == TAPLINE_CONTEXT_GUEST_KERNEL)
		return CALL_KERNEL;
	return CALL_USER;
}

static struct call_node *add_frame(struct profile *profile, struct call_node *parent,
                                   const struct tapline_frame *frame, const char *object)
{
	struct call_node wanted = { .name = frame->function,
		                    .object = object,
		                    .kind = kind_of(frame->context),
		                    .inlined = frame->inlined };

	if (!frame->function || !*frame->function) {
		writer_hex(&profile->name, frame->address);
		wanted.name = take_name(profile);
	}
	return parent && wanted.name ? call_child(parent, &wanted) : NULL;
}

/* Without a stack, the site is all that is known. */
static struct call_node *add_site(struct call_node *parent, const struct tapline_event *event)
{
	const struct tapline_location *location = event->location;

	return add_named(parent,
	                 location && location->function ? location->function : event->type->name,
	                 kind_of(event->record.context));
}

/* The stack of a whole call is that of its return, which starts in the caller. */
static bool lacks_callee(const struct tapline_event *event)
{
	const struct tapline_stack *stack = event->stack;
	uint32_t first = 0;

	while (stack && first < stack->frame_count && stack->frames[first]->inlined)
		first++;
	if (!stack || first == stack->frame_count)
		return first == 0;
	/* Unless it had to be taken at the entry. */
	return tapline_event_is(event->type, TAPLINE_TRAIT_CALL) &&
	       (stack->frames[first]->offset != 0 || !stack->frames[first]->function);
}

/* The steps of a function have one stack, so the line tells them apart. */
static struct call_node *add_line(struct profile *profile, struct call_node *parent,
                                  const struct tapline_event *event)
{
	const struct tapline_location *location = event->location;

	if (!tapline_event_is(event->type, TAPLINE_TRAIT_LINE) || !location || !location->file)
		return parent;
	writer_text(&profile->name, location->file);
	writer_char(&profile->name, ':');
	writer_unsigned(&profile->name, location->line);
	return add_named(parent, take_name(profile), kind_of(event->record.context));
}

struct call_node *profile_symbol(struct profile *profile, struct call_node *parent,
                                 const struct tapline_event *event)
{
	const struct tapline_stack *stack = event->stack;

	for (uint32_t i = 0; !lacks_callee(event) && i < stack->frame_count; i++)
		if (!stack->frames[i]->inlined)
			return add_frame(profile, parent, stack->frames[i],
			                 stack->frames[i]->object);
	return add_site(parent, event);
}

struct call_node *profile_frames(struct profile *profile, struct call_node *parent,
                                 const struct tapline_event *event, bool outermost_first)
{
	const struct tapline_stack *stack = event->stack;
	uint32_t count = stack ? stack->frame_count : 0;
	bool cut = stack && stack->cut;
	struct call_node *node = parent;

	if (!outermost_first)
		node = add_line(profile, node, event);
	else if (cut)
		node = profile_heading(node, RENDER_CUT_MARK);
	if (!outermost_first && lacks_callee(event))
		node = add_site(node, event);
	for (uint32_t i = 0; i < count; i++)
		node = add_frame(profile, node, stack->frames[outermost_first ? count - 1 - i : i],
		                 NULL);
	if (outermost_first && lacks_callee(event))
		node = add_site(node, event);
	if (outermost_first)
		return add_line(profile, node, event);
	return cut ? profile_heading(node, RENDER_CUT_MARK) : node;
}

static bool open_call(struct profile *profile, size_t depth, struct call_node *node,
                      uint64_t weight)
{
	if (depth == profile->call_capacity) {
		void *grown = reallocarray(profile->calls, 2 * depth + 1, sizeof(*profile->calls));

		if (!grown)
			return false;
		profile->calls = grown;
		profile->call_capacity = 2 * depth + 1;
	}
	profile->calls[depth] = (struct open_call){ node, weight, weight > 0 };
	profile->call_count = depth + 1;
	return true;
}

/* For an inner call of a graph: moves its weight from its caller, which has been counted. */
static int count_inner(struct profile *profile, const struct tapline_event *event,
                       struct tapline_error *error)
{
	const struct tapline_value *depth = event_result(event, "depth");
	const struct tapline_value *name = event_result(event, "function");
	uint64_t weight;

	if (!depth || depth->number == 0 || depth->number > profile->call_count || !name ||
	    name->kind != TAPLINE_VALUE_STRING || !weigh(profile, event, &weight))
		return 0;

	struct open_call *outer = &profile->calls[depth->number - 1];

	writer_bytes(&profile->name, name->bytes, name->length);
	struct call_node *node =
		add_named(outer->node, take_name(profile), kind_of(event->record.context));

	while (weight && !outer->is_weighed && outer > profile->calls)
		outer--;
	struct call_node *giver = outer->is_weighed ? outer->node : NULL;

	if (giver) {
		weight = weight < outer->own_weight ? weight : outer->own_weight;
		outer->own_weight -= weight;
		giver->self -= weight;
	}
	if (!node || !open_call(profile, depth->number, node, weight))
		return tapline_fail(error, ENOMEM, "out of memory for the call tree");
	node->self += weight;
	for (; weight && node != giver; node = node->parent)
		node->total += weight;
	return 0;
}

int profile_add(struct profile *profile, const struct tapline_record *record, profile_path *path,
                struct tapline_error *error)
{
	const struct tapline_event *event = (const struct tapline_event *)record;
	uint64_t weight;

	if (record->kind != TAPLINE_RECORD_EVENT)
		return 0;
	if (event->type->kind == TAPLINE_EVENT_INNER_CALL)
		return count_inner(profile, event, error);
	if (!weigh(profile, event, &weight))
		return 0;

	struct call_node *leaf = path(profile, event);

	if (!leaf || profile->name.failure || !open_call(profile, 0, leaf, weight))
		return tapline_fail(error, ENOMEM, "out of memory for the call tree");
	call_add_weight(leaf, weight);
	profile->events += profile_repeats(event);
	return 0;
}

static struct call_node *usual_path(struct profile *profile, const struct tapline_event *event)
{
	struct call_node *node = &profile->root;

	if (profile->trace->type_count > 1 && !tapline_event_is(event->type, TAPLINE_TRAIT_NESTED))
		node = profile_event_heading(profile, node, event->type);
	return profile_frames(profile, profile_heading(node, event->comm), event, true);
}

int profile_record(void *instance, const struct tapline_record *record, struct tapline_error *error)
{
	return profile_add(instance, record, usual_path, error);
}

int profile_finish(struct profile *profile, struct tapline_error *error)
{
	char message[256];

	if (profile->unweighed) {
		snprintf(message, sizeof(message),
		         "left out %" PRIu64
		         " event%s whose %.100s was missing, negative or too large",
		         profile->unweighed, profile->unweighed == 1 ? "" : "s",
		         profile->weight ? profile->weight : "weight");
		profile->host->warn(profile->host, message);
	}
	return writer_flush(&profile->out, error);
}
