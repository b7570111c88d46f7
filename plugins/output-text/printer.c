/* SPDX-License-Identifier: MIT */
#include "output-text/printer.h"

#include <inttypes.h>
#include <time.h>

#include "common/render.h"

#define INDENT "        "

enum { COMM_WIDTH = 15, TID_WIDTH = 7, SOURCE_WIDTH = 48, TAB_WIDTH = 4, DEEPEST_LAYOUT = 16 };
enum { DURATION_WIDTH = 13, CALL_WIDTH = 72, DEEPEST_INDENT = 40 };

static inline void paint(struct printer *printer, const char *colour)
{
	if (printer->colour)
		writer_text(&printer->out, colour);
}

static void print_painted(struct printer *printer, const char *colour, const char *text)
{
	paint(printer, colour);
	render_text(&printer->out, printer->host, text);
	paint(printer, PLAIN);
}

void print_time(struct printer *printer, uint64_t time)
{
	struct writer *out = &printer->out;

	if (!printer->has_printed)
		printer->first_time = time;
	printer->has_printed = true;
	if (printer->clock == CLOCK_STYLE_WALL) {
		uint64_t wall = time + (uint64_t)printer->wall_clock_offset;
		time_t seconds = (time_t)(wall / 1000000000);
		struct tm local = { 0 };

		localtime_r(&seconds, &local);
		writer_format(out, "%02d:%02d:%02d.%06u", local.tm_hour, local.tm_min, local.tm_sec,
		              (unsigned)(wall % 1000000000 / 1000));
		return;
	}
	if (printer->clock == CLOCK_STYLE_RELATIVE) {
		/* Failures are reported in another order than they happened. */
		if (time < printer->first_time) {
			writer_format(out, "%13.6f", (double)(printer->first_time - time) / -1e9);
			return;
		}
		time -= printer->first_time;
	}
	render_seconds(out, time, 6, 6);
}

static void write_cpu(struct writer *out, int32_t cpu)
{
	writer_text(out, " [");
	if (cpu < 0)
		writer_text(out, "---");
	else
		writer_padded(out, (uint32_t)cpu, 3, '0');
	writer_text(out, "] ");
}

static void write_task(const struct tapline_host *host, struct writer *out,
                       const struct tapline_record *record, const char *comm)
{
	write_cpu(out, record->cpu);
	size_t start = out->length;

	render_text(out, host, *comm ? comm : "-");
	render_pad(out, start, COMM_WIDTH);
	writer_char(out, ' ');
	if (record->tid < 0)
		writer_format(out, "%*s", TID_WIDTH, "-");
	else
		writer_padded(out, (uint32_t)record->tid, TID_WIDTH, ' ');
	writer_text(out, "  ");
}

static void print_origin(struct printer *printer, const struct tapline_event *event)
{
	const struct tapline_record *record = &event->record;
	const char *comm = event->comm ? event->comm : "";
	struct writer *text = &printer->task.text;

	if (!printer->task.known || record->tid != printer->task.tid ||
	    record->cpu != printer->task.cpu || strcmp(comm, printer->task.comm) != 0) {
		text->length = 0;
		write_task(printer->host, text, record, comm);
		printer->task.known =
			memccpy(printer->task.comm, comm, '\0', sizeof(printer->task.comm)) != NULL;
		printer->task.tid = record->tid;
		printer->task.cpu = record->cpu;
	}
	paint(printer, DIM);
	print_time(printer, record->time);
	paint(printer, PLAIN);
	writer_bytes(&printer->out, text->bytes, text->length);
	if (text->failure)
		printer->out.failure = text->failure;
}

/* An array of numbers is easier to read on one line, however long. */
static bool has_members(const struct tapline_value *value)
{
	while (value->status <= TAPLINE_TRUNCATED && value->kind == TAPLINE_VALUE_ARRAY &&
	       value->length > 0 && !value->label)
		value = value->children[0];
	return value->status <= TAPLINE_TRUNCATED && value->kind == TAPLINE_VALUE_STRUCT &&
	       value->length > 0 && !value->label;
}

static void start_line(struct printer *printer, size_t depth)
{
	writer_char(&printer->out, '\n');
	writer_repeat(&printer->out, ' ', TAB_WIDTH * depth);
}

/* On a terminal, a structure that does not fit on the rest of a line gets one for each member. */
static void print_nested(struct printer *printer, const struct tapline_value *value, size_t depth,
                         size_t used)
{
	struct writer *out = &printer->out;
	bool missing = value->status > TAPLINE_TRUNCATED;
	size_t start = out->length;

	if (missing)
		paint(printer, RED);
	render_value(out, printer->host, value, TAPLINE_STYLE_READABLE);
	if (missing)
		paint(printer, PLAIN);
	if (!printer->screen_width || depth == DEEPEST_LAYOUT || !has_members(value) ||
	    used + render_width_since(out, start) < printer->screen_width)
		return;
	out->length = start;
	writer_char(out, '{');
	for (uint32_t i = 0; i < value->length; i++) {
		const char *name = value->children[i]->name;

		if (value->children[i]->status == TAPLINE_ABSENT)
			continue;
		start_line(printer, depth + 1);
		if (name) {
			print_painted(printer, CYAN, name);
			writer_char(out, '=');
		}
		print_nested(printer, value->children[i], depth + 1,
		             TAB_WIDTH * (depth + 1) + (name ? strlen(name) + 1 : 0));
		writer_char(out, ',');
	}
	if (value->status == TAPLINE_TRUNCATED) {
		start_line(printer, depth + 1);
		writer_text(out, "...");
	}
	start_line(printer, depth);
	writer_char(out, '}');
}

static void print_value(struct printer *printer, const struct tapline_value *value)
{
	print_nested(printer, value, 1, 0);
}

static void write_field_name(void *context, struct writer *out, const void *key)
{
	const struct tapline_field *field = key;

	print_painted(context, CYAN, field->name);
	writer_char(out, '=');
}

/* The errno that comes unasked with a failed call. */
static bool follows_result(const struct tapline_event *event, uint32_t index)
{
	const struct tapline_field *field = event->type->fields[index];

	return tapline_field_is(field, TAPLINE_FIELD_LABELLED) &&
	       strcmp(field->name, "errno") == 0 && value_label(event->values[index]) &&
	       event_result(event, "retval");
}

/* Writes `opening` before the first that is present. Returns whether any was. */
static bool print_arguments(struct printer *printer, const struct tapline_event *event,
                            const char *opening, const char *separator)
{
	uint32_t count = argument_count(event->type);
	bool any = false;

	for (uint32_t i = 0; i < count; i++) {
		if (event->values[i]->status == TAPLINE_ABSENT || follows_result(event, i))
			continue;
		writer_text(&printer->out, any ? separator : opening);
		any = true;
		memo_write(&printer->memo, &printer->out, event->type->fields[i], write_field_name,
		           printer);
		print_value(printer, event->values[i]);
	}
	return any;
}

static void write_event_name(void *context, struct writer *out, const void *key)
{
	struct printer *printer = context;
	const struct tapline_event_type *type = key;

	paint(printer, BOLD);
	size_t start = out->length;

	if (shows_group(type)) {
		render_text(out, printer->host, type->group);
		writer_char(out, ':');
	}
	render_text(out, printer->host, type->name);
	if (!tapline_event_is(type, TAPLINE_TRAIT_CALL))
		render_pad(out, start, printer->name_width);
	paint(printer, PLAIN);
}

static void write_location(void *context, struct writer *out, const void *key)
{
	const struct tapline_location *location = key;

	if (!location->text || !*location->text)
		return;
	writer_text(out, "  ");
	paint(context, DIM);
	writer_text(out, "at ");
	print_painted(context, "", location->text);
}

static void print_hit(struct printer *printer, const struct tapline_event *event)
{
	print_arguments(printer, event, "  ", " ");
	if (printer->shows_location && event->location)
		memo_write(&printer->memo, &printer->out, event->location, write_location, printer);
}

static void print_duration(struct printer *printer, const struct tapline_value *duration)
{
	struct writer *out = &printer->out;
	uint64_t nanoseconds = duration->number;

	if (!value_is_integer(duration) || (int64_t)nanoseconds < 0) {
		writer_text(out, "duration_ns=");
		print_value(printer, duration);
	} else if (nanoseconds < 1000) {
		writer_unsigned(out, nanoseconds);
		writer_text(out, " ns");
	} else if (nanoseconds < 999950000) {
		bool micro = nanoseconds < 999950;
		uint64_t tenths = micro ? (nanoseconds + 50) / 100 : (nanoseconds + 50000) / 100000;

		writer_unsigned(out, tenths / 10);
		writer_char(out, '.');
		writer_unsigned(out, tenths % 10);
		writer_text(out, micro ? " us" : " ms");
	} else {
		render_seconds(out, nanoseconds + 500000, 0, 3);
		writer_text(out, " s");
	}
}

static bool is_set(const struct tapline_event *event, const char *name)
{
	const struct tapline_value *value = event_result(event, name);

	return value && value_is_integer(value) && value->number;
}

static void print_result(struct printer *printer, const struct tapline_event *event)
{
	const struct tapline_value *result = event_result(event, "retval");
	bool has_failed = event->type->kind == TAPLINE_EVENT_FAILURE || is_set(event, "failed");

	writer_char(&printer->out, '(');
	print_arguments(printer, event, "", ", ");
	writer_text(&printer->out, is_set(event, "partial") ? ") {...}" : ")");
	if (!result)
		return;
	writer_text(&printer->out, " = ");
	paint(printer, has_failed ? RED : BOLD);
	print_value(printer, result);
	for (uint32_t i = 0; i < event->type->field_count; i++) {
		if (!follows_result(event, i))
			continue;
		writer_char(&printer->out, ' ');
		print_value(printer, event->values[i]);
	}
	paint(printer, PLAIN);
}

static void print_note(struct printer *printer, const struct tapline_event *event)
{
	const struct tapline_value *note = event_result(event, "note");

	if (is_set(event, "failed"))
		print_painted(printer, RED, "  <- failed");
	if (!note || note->status > TAPLINE_TRUNCATED || note->kind != TAPLINE_VALUE_STRING ||
	    note->length == 0)
		return;
	paint(printer, YELLOW);
	writer_text(&printer->out, "  <- ");
	render_bytes(&printer->out, printer->host, note->bytes, note->length);
	paint(printer, PLAIN);
}

static void print_call(struct printer *printer, const struct tapline_event *event)
{
	const struct tapline_value *duration = event_result(event, "duration_ns");
	const struct tapline_value *calls = event_result(event, "calls");
	struct writer *out = &printer->out;

	print_result(printer, event);
	if (duration) {
		writer_text(out, "  ");
		print_duration(printer, duration);
	}
	if (calls && value_is_integer(calls)) {
		writer_text(out, "  (");
		writer_unsigned(out, calls->number);
		writer_text(out, calls->number == 1 ? " call)" : " calls took this trail)");
	}
	print_note(printer, event);
}

/* Tabs are narrowed, to keep the indentation and leave room for the values. */
static void print_source(struct printer *printer, const char *source)
{
	struct writer *out = &printer->out;
	size_t start = out->length;
	const char *end = source + strlen(source);

	while (end > source && strchr(" \t\r\n", end[-1]))
		end--;
	while (source < end) {
		const char *tab = memchr(source, '\t', (size_t)(end - source));

		render_bytes(out, printer->host, source, (size_t)((tab ? tab : end) - source));
		if (!tab)
			break;
		writer_repeat(out, ' ', TAB_WIDTH - render_width_since(out, start) % TAB_WIDTH);
		source = tab + 1;
	}
}

static void print_place(struct printer *printer, const struct tapline_location *location)
{
	struct writer *out = &printer->out;

	paint(printer, DIM);
	size_t start = out->length;

	if (location->file && location->line) {
		/* A whole path on every line would leave no room for the source. */
		render_text(out, printer->host,
		            *location->file == '/' ? strrchr(location->file, '/') + 1
		                                   : location->file);
		writer_char(out, ':');
		size_t number = out->length;

		writer_unsigned(out, location->line);
		render_pad(out, number, 4);
	} else {
		render_text(out, printer->host, location->text);
	}
	size_t width = render_width_since(out, start);

	if (width > printer->place_width)
		printer->place_width = width;
	render_pad(out, start, printer->place_width);
	paint(printer, PLAIN);
}

/* A line of source that ran, with the values that changed or the trail's note. */
static void print_line(struct printer *printer, const struct tapline_event *event)
{
	const struct tapline_location *location = event->location;
	struct writer *out = &printer->out;

	if (location)
		print_place(printer, location);
	if (location && location->source) {
		writer_char(out, ' ');
		size_t start = out->length;

		print_source(printer, location->source);
		render_pad(out, start, SOURCE_WIDTH);
	}
	print_arguments(printer, event, "  ", " ");
	print_note(printer, event);
}

static void print_right_aligned(struct printer *printer, const struct tapline_value *duration)
{
	struct writer *out = &printer->out;
	size_t start = out->length;

	if (duration && value_is_integer(duration))
		print_duration(printer, duration);
	size_t width = out->length - start;

	if (width >= DURATION_WIDTH)
		return;
	out->length = start;
	writer_repeat(out, ' ', DURATION_WIDTH - width);
	if (width)
		print_duration(printer, duration);
}

/* Colours take no room. */
static size_t visible_width_since(const struct writer *out, size_t start)
{
	size_t width = render_width_since(out, start);

	for (size_t at = start; at < out->length; at++)
		if (out->bytes[at] == '\033')
			for (; at < out->length && width-- && out->bytes[at] != 'm'; at++)
				continue;
	return width;
}

static void print_inner_call(struct printer *printer, const struct tapline_event *event)
{
	const struct tapline_value *depth = event_result(event, "depth");
	const struct tapline_value *name = event_result(event, "function");
	uint64_t levels = depth && value_is_integer(depth) ? depth->number : 0;
	struct writer *out = &printer->out;
	size_t start = out->length;

	print_right_aligned(printer, event_result(event, "duration_ns"));
	writer_repeat(out, ' ', 2 * (levels < DEEPEST_INDENT ? levels : DEEPEST_INDENT));
	if (levels > DEEPEST_INDENT)
		writer_format(out, "[%" PRIu64 "] ", levels);
	if (name && name->status == TAPLINE_OK && name->kind == TAPLINE_VALUE_STRING)
		render_bytes(out, printer->host, name->bytes, name->length);
	print_result(printer, event);
	print_note(printer, event);
	if (!printer->shows_location || !event->location)
		return;
	size_t width = visible_width_since(out, start);

	writer_repeat(out, ' ', 2 + (width < CALL_WIDTH ? CALL_WIDTH - width : 0));
	printer->place_width = 0;
	print_place(printer, event->location);
}

static void write_frame(void *context, struct writer *out, const void *key)
{
	static const char *const foreign[] = {
		[TAPLINE_CONTEXT_HYPERVISOR] = " (hypervisor)",
		[TAPLINE_CONTEXT_GUEST] = " (guest)",
		[TAPLINE_CONTEXT_GUEST_KERNEL] = " (guest kernel)",
		[TAPLINE_CONTEXT_GUEST_USER] = " (guest user)",
	};
	struct printer *printer = context;
	const struct tapline_frame *frame = key;

	writer_text(out, INDENT);
	if (frame->function)
		print_painted(printer, frame->context == TAPLINE_CONTEXT_KERNEL ? YELLOW : "",
		              frame->function);
	else
		writer_hex(out, frame->address);
	if (frame->inlined) {
		writer_text(out, " (inlined)");
	} else if (frame->function) {
		writer_char(out, '+');
		writer_hex(out, frame->offset);
	}
	if (frame->context <= TAPLINE_CONTEXT_GUEST_USER && foreign[frame->context])
		writer_text(out, foreign[frame->context]);
	paint(printer, DIM);
	if (frame->object) {
		writer_text(out, "  ");
		render_text(out, printer->host, frame->object);
	}
	if (frame->file) {
		writer_text(out, "  ");
		render_text(out, printer->host, frame->file);
	}
	if (frame->file && frame->line) {
		writer_char(out, ':');
		writer_unsigned(out, frame->line);
	}
	paint(printer, PLAIN);
	writer_char(out, '\n');
}

static void print_stack(struct printer *printer, const struct tapline_stack *stack)
{
	for (uint32_t i = 0; i < stack->frame_count; i++)
		memo_write(&printer->memo, &printer->out, stack->frames[i], write_frame, printer);
	if (stack->cut)
		writer_text(&printer->out, INDENT RENDER_CUT_MARK "\n");
	writer_char(&printer->out, '\n');
}

void print_event(struct printer *printer, const struct tapline_event *event)
{
	const struct tapline_event_type *type = event->type;
	struct writer *out = &printer->out;
	bool is_member = tapline_event_is(type, TAPLINE_TRAIT_MEMBER);

	if (tapline_event_is(type, TAPLINE_TRAIT_HEAD) && printer->has_printed)
		writer_char(out, '\n');
	size_t start = out->length;

	if (!is_member) {
		print_origin(printer, event);
		memo_write(&printer->memo, out, type, write_event_name, printer);
	}
	if (tapline_event_is(type, TAPLINE_TRAIT_LINE)) {
		writer_text(out, is_member ? "    " : "  ");
		print_line(printer, event);
	} else if (type->kind == TAPLINE_EVENT_INNER_CALL) {
		print_inner_call(printer, event);
	} else if (tapline_event_is(type, TAPLINE_TRAIT_CALL)) {
		print_call(printer, event);
	} else {
		print_hit(printer, event);
	}
	while (out->length > start && out->bytes[out->length - 1] == ' ')
		out->length--;
	writer_char(out, '\n');
	if (event->stack && !is_member)
		print_stack(printer, event->stack);
}

void print_loss(struct printer *printer, const struct tapline_lost *lost)
{
	struct writer *out = &printer->out;

	paint(printer, RED);
	print_time(printer, lost->record.time);
	write_cpu(out, lost->record.cpu);
	writer_text(out, "--- ");
	writer_unsigned(out, lost->count);
	writer_text(out, lost->count == 1 ? " event lost ---" : " events lost ---");
	paint(printer, PLAIN);
	writer_char(out, '\n');
}
