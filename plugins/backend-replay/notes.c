/* SPDX-License-Identifier: MIT */
/* A cursor's `overrun` stands here for anything malformed. */
#include "backend-replay/notes.h"

#include <errno.h>
#include <stdlib.h>

void notes_release(struct notes *notes)
{
	arena_release(&notes->arena);
	free(notes->types.items);
	free(notes->texts.items);
	free(notes->locations.items);
	free(notes->frames.items);
	free(notes->stack_frames);
	free(notes->stack_addresses);
	free(notes->values);
	free(notes->value_pointers);
}

static uint64_t reject(struct tapline_cursor *cursor)
{
	cursor->left = 0;
	cursor->overrun = true;
	return 0;
}

static inline uint64_t take_number(struct tapline_cursor *cursor)
{
	if (cursor->left == 0 || *cursor->at >= 0x80)
		return tapline_take_uleb128(cursor);
	cursor->left--;
	return *cursor->at++;
}

static inline uint32_t take_at_most(struct tapline_cursor *cursor, uint64_t most)
{
	uint64_t number = take_number(cursor);

	return (uint32_t)(number <= most && number <= UINT32_MAX ? number : reject(cursor));
}

static uint64_t take_signed(struct tapline_cursor *cursor)
{
	uint64_t number = take_number(cursor);

	return number >> 1 ^ -(number & 1);
}

static inline const char *take_text(struct tapline_cursor *cursor)
{
	uint64_t size = take_number(cursor);
	const char *text = size ? tapline_take_bytes(cursor, size) : NULL;

	if (text && text[size - 1] != '\0')
		reject(cursor);
	return cursor->overrun ? NULL : text;
}

static const char *take_required_text(struct tapline_cursor *cursor)
{
	const char *text = take_text(cursor);

	if (!text)
		reject(cursor);
	return text;
}

/* What an earlier note has defined; NULL for 0. */
static inline void *take_reference(struct tapline_cursor *cursor, const struct pointers *defined)
{
	uint32_t number = take_at_most(cursor, defined->count);

	return number ? defined->items[number - 1] : NULL;
}

static int take_start(struct notes *notes, struct tapline_cursor *cursor)
{
	const char *signature = take_text(cursor);
	struct tapline_system *system = &notes->system;

	if (!signature || strcmp(signature, RECORDING_SIGNATURE) != 0)
		return EBADMSG;
	notes->version = take_number(cursor);
	if (notes->version != RECORDING_VERSION)
		return notes->version ? ENOTSUP : EBADMSG;
	notes->type_count = take_number(cursor);
	notes->has_stacks = take_at_most(cursor, 1);
	system->size = sizeof(*system);
	system->cpu_count = take_at_most(cursor, UINT32_MAX);
	system->host_name = take_text(cursor);
	system->kernel_release = take_text(cursor);
	system->machine_name = take_text(cursor);
	system->has_wall_clock = take_at_most(cursor, 1);
	system->wall_clock_offset = (int64_t)take_signed(cursor);
	return 0;
}

static bool take_flags(struct notes *notes, struct tapline_cursor *cursor,
                       struct tapline_field *field)
{
	uint32_t count = take_at_most(cursor, cursor->left / 2);
	struct tapline_constant *flags = arena_try_alloc(&notes->arena, count, sizeof(*flags));

	for (uint32_t i = 0; flags && i < count; i++) {
		flags[i].name = take_required_text(cursor);
		flags[i].value = take_number(cursor);
	}
	field->traits = TAPLINE_FIELD_LABELLED;
	field->flags = flags;
	field->flag_count = count;
	return flags != NULL;
}

static int take_type(struct notes *notes, struct tapline_cursor *cursor)
{
	struct tapline_event_type type = { .size = sizeof(type) };

	type.kind = take_at_most(cursor, UINT32_MAX);
	type.group = take_text(cursor);
	type.name = take_required_text(cursor);
	type.field_count = take_at_most(cursor, cursor->left / 3);

	struct tapline_field *fields =
		arena_try_alloc(&notes->arena, type.field_count, sizeof(*fields));
	const struct tapline_field **pointers =
		arena_try_alloc(&notes->arena, type.field_count, sizeof(void *));

	if (!fields || !pointers)
		return ENOMEM;
	for (uint32_t i = 0; i < type.field_count; i++) {
		fields[i].size = sizeof(fields[i]);
		fields[i].kind = take_at_most(cursor, UINT32_MAX);
		fields[i].width = take_at_most(cursor, UINT32_MAX);
		fields[i].name = take_required_text(cursor);
		pointers[i] = &fields[i];
	}
	for (uint32_t left = cursor->left ? take_at_most(cursor, type.field_count) : 0; left > 0;
	     left--)
		if (!take_flags(notes, cursor, &fields[take_at_most(cursor, type.field_count - 1)]))
			return ENOMEM;
	type.fields = pointers;
	if (notes->types.count >= notes->type_count)
		return EBADMSG;
	return pointers_add(&notes->types, arena_try_copy(&notes->arena, &type, sizeof(type)))
	               ? 0
	               : ENOMEM;
}

static int take_shared_text(struct notes *notes, struct tapline_cursor *cursor)
{
	const char *text = take_text(cursor);

	if (!text)
		return EBADMSG;
	return pointers_add(&notes->texts, (char *)text) ? 0 : ENOMEM;
}

static int take_location(struct notes *notes, struct tapline_cursor *cursor)
{
	struct tapline_location *location = arena_try_alloc(&notes->arena, 1, sizeof(*location));

	if (!pointers_add(&notes->locations, location))
		return ENOMEM;
	location->size = sizeof(*location);
	location->line = take_at_most(cursor, UINT32_MAX);
	location->text = take_required_text(cursor);
	location->function = take_text(cursor);
	location->file = take_text(cursor);
	location->source = take_text(cursor);
	return 0;
}

static int take_frame(struct notes *notes, struct tapline_cursor *cursor)
{
	struct tapline_frame *frame = arena_try_alloc(&notes->arena, 1, sizeof(*frame));

	if (!pointers_add(&notes->frames, frame))
		return ENOMEM;
	frame->size = sizeof(*frame);
	frame->context = (uint16_t)take_at_most(cursor, TAPLINE_CONTEXT_GUEST_USER);
	frame->inlined = take_at_most(cursor, 1);
	frame->address = take_number(cursor);
	frame->function = take_reference(cursor, &notes->texts);
	frame->offset = take_number(cursor);
	frame->object = take_reference(cursor, &notes->texts);
	frame->file = take_reference(cursor, &notes->texts);
	frame->line = take_at_most(cursor, UINT32_MAX);
	return 0;
}

static int take_totals(struct notes *notes, struct tapline_cursor *cursor)
{
	notes->totals.cut = take_at_most(cursor, 1);
	notes->totals.events = take_number(cursor);
	notes->totals.lost = take_number(cursor);
	notes->totals.missed_returns = take_number(cursor);
	notes->totals.missed_hits = take_number(cursor);
	notes->totals.unpaired_returns = cursor->left > 0 ? take_number(cursor) : 0;
	notes->totals.task_gaps = cursor->left > 0 ? take_number(cursor) : 0;
	notes->totals.untraced = cursor->left > 0 ? take_number(cursor) : 0;
	notes->totals.misses_are_bounds = cursor->left > 0 && take_at_most(cursor, 1);
	notes->has_totals = !cursor->overrun;
	return 0;
}

int notes_take(struct notes *notes, unsigned kind, const void *bytes, size_t length)
{
	static const struct {
		int (*take)(struct notes *notes, struct tapline_cursor *cursor);
		bool has_texts; /* which must outlive the bytes */
	} readers[] = {
		[NOTE_START] = { take_start, true },      [NOTE_TYPE] = { take_type, true },
		[NOTE_TEXT] = { take_shared_text, true }, [NOTE_LOCATION] = { take_location, true },
		[NOTE_FRAME] = { take_frame, false },     [NOTE_TOTALS] = { take_totals, false },
	};

	if ((kind == NOTE_START) != (notes->version == 0))
		return EBADMSG;
	if (kind >= sizeof(readers) / sizeof(readers[0]) || !readers[kind].take)
		return 0;
	if (readers[kind].has_texts)
		bytes = arena_try_copy(&notes->arena, bytes, length);
	if (!bytes)
		return ENOMEM;

	struct tapline_cursor cursor = tapline_cursor_over(bytes, length, false);
	int failure = readers[kind].take(notes, &cursor);

	return !failure && cursor.overrun ? EBADMSG : failure;
}

static bool make_room_for_frames(struct notes *notes, size_t count)
{
	if (count <= notes->stack_capacity)
		return true;
	free(notes->stack_frames);
	notes->stack_frames = calloc(2 * count, sizeof(void *));
	free(notes->stack_addresses);
	notes->stack_addresses = calloc(2 * count, sizeof(uint64_t));
	notes->stack_capacity = notes->stack_frames && notes->stack_addresses ? 2 * count : 0;
	return notes->stack_capacity > 0;
}

/* The chain that is there for perf has the run-time address of each frame that is not inlined. */
static void restore_addresses(struct notes *notes, const struct tapline_sample *sample)
{
	uint32_t at = 0;

	for (uint32_t i = 0; i < notes->stack.frame_count; i++) {
		const struct tapline_frame *frame = notes->stack_frames[i];

		while (at < sample->chain_length && sample->chain[at] >= TAPLINE_CHAIN_FIRST_MARKER)
			at++;
		if (at == sample->chain_length || !recording_chain_marker(frame->context) ||
		    frame->address >= TAPLINE_CHAIN_FIRST_MARKER) {
			notes->stack_addresses[i] = frame->address;
			continue;
		}
		notes->stack_addresses[i] = sample->chain[at];
		at += !frame->inlined;
	}
}

static int take_stack(struct notes *notes, struct tapline_cursor *cursor,
                      struct tapline_sample *sample)
{
	uint32_t code = take_at_most(cursor, 2 * (uint64_t)cursor->left + 2);

	if (code == 0)
		return 0;

	uint32_t count = (code - 1) / 2;

	if (!make_room_for_frames(notes, count))
		return ENOMEM;
	for (uint32_t i = 0; i < count; i++) {
		notes->stack_frames[i] = take_reference(cursor, &notes->frames);
		if (!notes->stack_frames[i])
			return EBADMSG;
	}
	notes->stack = (struct tapline_stack){ .size = sizeof(notes->stack),
		                               .frame_count = count,
		                               .frames = notes->stack_frames,
		                               .cut = (code - 1) % 2,
		                               .addresses = notes->stack_addresses };
	restore_addresses(notes, sample);
	sample->stack = &notes->stack;
	return 0;
}

static bool make_room_for_values(struct notes *notes, size_t count)
{
	if (count < notes->value_capacity)
		return true;
	free(notes->values);
	free(notes->value_pointers);
	notes->value_capacity = 0;
	notes->values = calloc(count + 1, sizeof(*notes->values));
	notes->value_pointers = calloc(count + 1, sizeof(void *));
	if (!notes->values || !notes->value_pointers)
		return false;
	notes->value_capacity = count + 1;
	for (size_t i = 0; i <= count; i++)
		notes->value_pointers[i] = &notes->values[i];
	return true;
}

static const struct tapline_value *const *
take_values(struct notes *notes, struct tapline_cursor *cursor, uint32_t count, unsigned depth);

static void take_value(struct notes *notes, struct tapline_cursor *cursor,
                       struct tapline_value *value, unsigned depth)
{
	*value = (struct tapline_value){ .size = sizeof(*value) };
	value->status = (uint16_t)take_at_most(cursor, TAPLINE_ABSENT);
	value->kind = (uint16_t)take_at_most(cursor, TAPLINE_VALUE_STRUCT);
	value->width = take_at_most(cursor, UINT32_MAX);
	value->name = take_text(cursor);
	if (value->status > TAPLINE_TRUNCATED)
		return;
	value->label = take_text(cursor);
	if (value->kind == TAPLINE_VALUE_ARRAY || value->kind == TAPLINE_VALUE_STRUCT) {
		value->length = take_at_most(cursor, UINT32_MAX);
		value->children = take_values(notes, cursor, value->length, depth + 1);
	} else if (value->kind == TAPLINE_VALUE_STRING) {
		value->length = take_at_most(cursor, UINT32_MAX);
		value->bytes = tapline_take_bytes(cursor, value->length);
	} else {
		value->number = take_signed(cursor);
	}
}

static const struct tapline_value *const *
take_values(struct notes *notes, struct tapline_cursor *cursor, uint32_t count, unsigned depth)
{
	size_t first = notes->values_used;

	if (count > notes->value_count - first || depth > RECORDING_DEEPEST_VALUE) {
		reject(cursor);
		return NULL;
	}
	notes->values_used += count;
	for (uint32_t i = 0; i < count; i++)
		take_value(notes, cursor, &notes->values[first + i], depth);
	return notes->value_pointers + first;
}

static void take_reasons(struct notes *notes, struct tapline_cursor *cursor,
                         const struct tapline_value *const *values, uint32_t count)
{
	for (uint32_t i = 0; i < count && cursor->left > 0 && !cursor->overrun; i++) {
		struct tapline_value *value = &notes->values[values[i] - notes->values];

		if (value->status == TAPLINE_UNAVAILABLE)
			value->label = take_text(cursor);
		else if (value->children)
			take_reasons(notes, cursor, value->children, value->length);
	}
}

int notes_decode_body(struct notes *notes, const void *bytes, size_t length,
                      struct tapline_sample *sample)
{
	struct tapline_cursor cursor = tapline_cursor_over(bytes, length, false);

	sample->record.context = take_at_most(&cursor, TAPLINE_CONTEXT_GUEST_USER);
	sample->comm = take_text(&cursor);
	sample->location = take_reference(&cursor, &notes->locations);

	int failure = take_stack(notes, &cursor, sample);

	if (failure)
		return failure;
	notes->value_count = take_at_most(&cursor, cursor.left / 4);
	notes->values_used = 0;
	if (!make_room_for_values(notes, notes->value_count))
		return ENOMEM;
	sample->values = take_values(notes, &cursor, sample->type->field_count, 0);
	if (sample->values)
		take_reasons(notes, &cursor, sample->values, sample->type->field_count);
	return cursor.overrun ? EBADMSG : 0;
}
