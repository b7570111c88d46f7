/* SPDX-License-Identifier: MIT */
#include "output-perfdata/notes.h"

#include <errno.h>

#include "output-perfdata/records.h"

enum { LONGEST_NUMBER = 10, LARGEST_PIECE = PERF_LARGEST_RECORD - NOTE_HEADER_SIZE };

void notes_release(struct notes *notes)
{
	writer_release(&notes->note);
	writer_release(&notes->body);
	numbering_release(&notes->texts);
	numbering_release(&notes->locations);
	numbering_release(&notes->frames);
}

static inline void put_number(struct writer *out, uint64_t number)
{
	char *at = writer_reserve(out, LONGEST_NUMBER);

	if (!at)
		return;
	for (; number >= 0x80; number >>= 7)
		*at++ = (char)(number | 0x80);
	*at++ = (char)number;
	out->length = (size_t)(at - out->bytes);
}

static void put_signed(struct writer *out, uint64_t number)
{
	put_number(out, number << 1 ^ -(number >> 63));
}

static void put_text(struct writer *out, const char *text)
{
	size_t size = text ? strlen(text) + 1 : 0;

	put_number(out, size);
	writer_bytes(out, text, size);
}

/* Empties `content` into as many records as it takes. */
static void put_note(struct writer *out, enum note_kind kind, struct writer *content)
{
	if (content->failure || content->length > RECORDING_LARGEST_NOTE)
		out->failure = content->failure ? content->failure : EMSGSIZE;
	for (size_t done = 0; done < content->length && !out->failure; done += LARGEST_PIECE) {
		bool more = content->length - done > LARGEST_PIECE;
		size_t length = more ? LARGEST_PIECE : content->length - done;
		size_t start = record_begin(out, PERF_TOOL_ROUND, 0);

		writer_char(out, (char)kind);
		writer_char(out, (char)more);
		put_u16(out, (uint16_t)length);
		put_u32(out, 0);
		writer_bytes(out, content->bytes + done, length);
		record_seal(out, start);
	}
	content->length = 0;
}

static void put_type(struct writer *note, const struct tapline_event_type *type)
{
	uint32_t labelled = 0;

	put_number(note, type->kind);
	put_text(note, type->group);
	put_text(note, type->name);
	put_number(note, type->field_count);
	for (uint32_t i = 0; i < type->field_count; i++) {
		put_number(note, type->fields[i]->kind);
		put_number(note, type->fields[i]->width);
		put_text(note, type->fields[i]->name);
		labelled += tapline_field_is(type->fields[i], TAPLINE_FIELD_LABELLED);
	}
	if (labelled > 0)
		put_number(note, labelled);
	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct tapline_field *field = type->fields[i];

		if (!tapline_field_is(field, TAPLINE_FIELD_LABELLED))
			continue;
		put_number(note, i);
		put_number(note, field->flag_count);
		for (uint32_t flag = 0; flag < field->flag_count; flag++) {
			put_text(note, field->flags[flag].name);
			put_number(note, field->flags[flag].value);
		}
	}
}

void notes_put_start(struct notes *notes, struct writer *out, const struct tapline_trace *trace)
{
	const struct tapline_system *system = trace->system;
	struct writer *note = &notes->note;

	put_text(note, RECORDING_SIGNATURE);
	put_number(note, RECORDING_VERSION);
	put_number(note, trace->type_count);
	put_number(note, trace->has_stacks);
	put_number(note, system->cpu_count);
	put_text(note, system->host_name);
	put_text(note, system->kernel_release);
	put_text(note, system->machine_name);
	put_number(note, system->has_wall_clock);
	put_signed(note, (uint64_t)system->wall_clock_offset);
	put_note(out, NOTE_START, note);
	for (uint32_t i = 0; i < trace->type_count; i++) {
		put_type(note, trace->types[i]);
		put_note(out, NOTE_TYPE, note);
	}
}

/* Puts the note that has just been made, and returns the number that it defines. */
static uint32_t define(struct notes *notes, struct writer *out, enum note_kind kind,
                       struct numbering *table, const void *address)
{
	uint32_t number = numbering_add(table, (uintptr_t)address);

	if (!number)
		out->failure = ENOMEM;
	put_note(out, kind, &notes->note);
	return number;
}

static uint32_t text_number(struct notes *notes, struct writer *out, const char *text)
{
	uint32_t number = numbering_find(&notes->texts, (uintptr_t)text);

	if (number || !text)
		return number;
	put_text(&notes->note, text);
	return define(notes, out, NOTE_TEXT, &notes->texts, text);
}

static uint32_t location_number(struct notes *notes, struct writer *out,
                                const struct tapline_location *location)
{
	uint32_t number = numbering_find(&notes->locations, (uintptr_t)location);

	if (number || !location)
		return number;
	put_number(&notes->note, location->line);
	put_text(&notes->note, location->text);
	put_text(&notes->note, location->function);
	put_text(&notes->note, location->file);
	put_text(&notes->note, location->source);
	return define(notes, out, NOTE_LOCATION, &notes->locations, location);
}

static uint32_t define_frame(struct notes *notes, struct writer *out,
                             const struct tapline_frame *frame)
{
	uint32_t function = text_number(notes, out, frame->function);
	uint32_t object = text_number(notes, out, frame->object);
	uint32_t file = text_number(notes, out, frame->file);
	struct writer *note = &notes->note;

	put_number(note, frame->context);
	put_number(note, frame->inlined);
	put_number(note, frame->address);
	put_number(note, function);
	put_number(note, frame->offset);
	put_number(note, object);
	put_number(note, file);
	put_number(note, frame->line);
	return define(notes, out, NOTE_FRAME, &notes->frames, frame);
}

static void encode_stack(struct notes *notes, struct writer *out, const struct tapline_stack *stack)
{
	put_number(&notes->body, stack ? 1 + 2 * (uint64_t)stack->frame_count + stack->cut : 0);
	for (uint32_t i = 0; stack && i < stack->frame_count; i++) {
		const struct tapline_frame *frame = stack->frames[i];
		uint32_t number = numbering_find(&notes->frames, (uintptr_t)frame);

		put_number(&notes->body, number ? number : define_frame(notes, out, frame));
	}
}

static bool has_children(const struct tapline_value *value)
{
	return value->status <= TAPLINE_TRUNCATED &&
	       (value->kind == TAPLINE_VALUE_ARRAY || value->kind == TAPLINE_VALUE_STRUCT);
}

static uint64_t count_values(const struct tapline_value *const *values, uint32_t count,
                             unsigned depth)
{
	uint64_t total = count;

	for (uint32_t i = 0; i < count && depth < RECORDING_DEEPEST_VALUE; i++)
		if (has_children(values[i]))
			total += count_values(values[i]->children, values[i]->length, depth + 1);
	return total;
}

static void encode_value(struct writer *body, const struct tapline_value *value, unsigned depth)
{
	bool too_deep = has_children(value) && depth >= RECORDING_DEEPEST_VALUE;

	put_number(body, too_deep ? TAPLINE_UNAVAILABLE : value->status);
	put_number(body, value->kind);
	put_number(body, value->width);
	put_text(body, value->name);
	if (value->status > TAPLINE_TRUNCATED || too_deep)
		return;
	put_text(body, value->label);
	if (has_children(value)) {
		put_number(body, value->length);
		for (uint32_t i = 0; i < value->length; i++)
			encode_value(body, value->children[i], depth + 1);
	} else if (value->kind == TAPLINE_VALUE_STRING) {
		put_number(body, value->length);
		writer_bytes(body, value->bytes, value->length);
	} else {
		put_signed(body, value->number);
	}
}

/* Returns where the last reason ends, since those that are none need not follow it. */
static size_t encode_reasons(struct writer *body, const struct tapline_value *const *values,
                             uint32_t count, unsigned depth, size_t end)
{
	for (uint32_t i = 0; i < count; i++) {
		if (has_children(values[i]) && depth < RECORDING_DEEPEST_VALUE)
			end = encode_reasons(body, values[i]->children, values[i]->length,
			                     depth + 1, end);
		else if (has_children(values[i]) || values[i]->status == TAPLINE_UNAVAILABLE)
			put_text(body, tapline_value_reason(values[i]));
		end = tapline_value_reason(values[i]) ? body->length : end;
	}
	return end;
}

void notes_encode_event(struct notes *notes, struct writer *out, const struct tapline_event *event)
{
	struct writer *body = &notes->body;

	body->length = 0;
	put_number(body, event->record.context);
	put_text(body, event->comm);
	put_number(body, location_number(notes, out, event->location));
	encode_stack(notes, out, event->stack);
	put_number(body, count_values(event->values, event->type->field_count, 0));
	for (uint32_t i = 0; i < event->type->field_count; i++)
		encode_value(body, event->values[i], 0);
	body->length =
		encode_reasons(body, event->values, event->type->field_count, 0, body->length);
	if (body->failure)
		out->failure = body->failure;
}

void notes_put_body(struct notes *notes, struct writer *out)
{
	put_note(out, NOTE_BODY, &notes->body);
}

void notes_put_totals(struct notes *notes, struct writer *out, const struct tapline_totals *totals)
{
	put_number(&notes->note, totals->cut);
	put_number(&notes->note, totals->events);
	put_number(&notes->note, totals->lost);
	put_number(&notes->note, totals->missed_returns);
	put_number(&notes->note, totals->missed_hits);

	bool are_bounds = TAPLINE_HAS(totals, misses_are_bounds) && totals->misses_are_bounds;
	bool has_gaps = TAPLINE_HAS(totals, untraced) && (totals->task_gaps || totals->untraced);

	if (totals->unpaired_returns || has_gaps || are_bounds)
		put_number(&notes->note, totals->unpaired_returns);
	if (has_gaps || are_bounds) {
		put_number(&notes->note, totals->task_gaps);
		put_number(&notes->note, totals->untraced);
	}
	if (are_bounds)
		put_number(&notes->note, 1);
	put_note(out, NOTE_TOTALS, &notes->note);
}
