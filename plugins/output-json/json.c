/* SPDX-License-Identifier: MIT */
/* JSON Lines: a header, a line for each event or loss, and a summary. */
#include <stdlib.h>

#include "common/encode.h"
#include "common/memo.h"
#include "common/render.h"

enum { FORMAT_VERSION = 1 };
enum { BIG_INTEGERS_NUMBER, BIG_INTEGERS_STRING };

/* NAMES[index], or "unknown". */
#define NAME_IN(names, index)                                                                      \
	((index) < sizeof(names) / sizeof((names)[0]) && (names)[index] ? (names)[index]           \
	                                                                : "unknown")

static const char *const event_kinds[] = {
	[TAPLINE_EVENT_PROBE] = "probe",
	[TAPLINE_EVENT_RETURN] = "return",
	[TAPLINE_EVENT_CALL] = "call",
	[TAPLINE_EVENT_STEP] = "step",
	[TAPLINE_EVENT_TRACEPOINT] = "tracepoint",
	[TAPLINE_EVENT_FAILURE] = "failure",
	[TAPLINE_EVENT_TRAIL] = "trail",
	[TAPLINE_EVENT_OUTER_CALL] = "outer call",
	[TAPLINE_EVENT_INNER_CALL] = "inner call",
};

static const char *const value_kinds[] = {
	[TAPLINE_VALUE_SIGNED] = "signed", [TAPLINE_VALUE_UNSIGNED] = "unsigned",
	[TAPLINE_VALUE_HEX] = "hex",       [TAPLINE_VALUE_FLOAT] = "float",
	[TAPLINE_VALUE_STRING] = "string", [TAPLINE_VALUE_ARRAY] = "array",
	[TAPLINE_VALUE_STRUCT] = "struct",
};

static const char *const contexts[] = {
	[TAPLINE_CONTEXT_KERNEL] = "kernel",
	[TAPLINE_CONTEXT_USER] = "user",
	[TAPLINE_CONTEXT_HYPERVISOR] = "hypervisor",
	[TAPLINE_CONTEXT_GUEST] = "guest",
	[TAPLINE_CONTEXT_GUEST_KERNEL] = "guest kernel",
	[TAPLINE_CONTEXT_GUEST_USER] = "guest user",
};

struct json {
	const struct tapline_trace *trace;
	struct writer out;
	struct value_encoder encoder;
	struct memo memo; /* types, locations and frames */
};

static int json_create(const struct tapline_host *host, void **instance,
                       struct tapline_error *error)
{
	struct json *json = render_allocate(sizeof(*json), error);

	if (!json)
		return -1;
	json->encoder.host = host;
	json->encoder.quotes_big_integers =
		host->option_number(host, "big_integers") == BIG_INTEGERS_STRING;
	*instance = json;
	return 0;
}

static void json_destroy(void *instance)
{
	struct json *json = instance;

	writer_release(&json->out);
	value_encoder_release(&json->encoder);
	memo_release(&json->memo);
	free(json);
}

static void write_number(struct writer *out, const char *opening, uint64_t number)
{
	writer_text(out, opening);
	writer_unsigned(out, number);
}

static void write_text(struct writer *out, const char *opening, const char *text)
{
	writer_text(out, opening);
	encode_text(out, text);
}

static void write_id(struct writer *out, const char *opening, int32_t id)
{
	writer_text(out, opening);
	if (id < 0)
		writer_text(out, "null");
	else
		writer_unsigned(out, (uint32_t)id);
}

static void write_system(struct writer *out, const struct tapline_system *system)
{
	write_text(out, ",\"host\":", system->host_name);
	write_text(out, ",\"kernel\":", system->kernel_release);
	write_text(out, ",\"machine\":", system->machine_name);
	write_id(out, ",\"cpus\":", system->cpu_count ? (int32_t)system->cpu_count : -1);
	writer_text(out, ",\"wall_clock_offset_ns\":");
	if (system->has_wall_clock)
		writer_signed(out, system->wall_clock_offset);
	else
		writer_text(out, "null");
}

static void write_description(struct writer *out, const struct tapline_event_type *type)
{
	write_text(out, "{\"name\":", type->name);
	encode_optional(out, "group", type->group);
	encode_optional(out, "kind", NAME_IN(event_kinds, type->kind));
	writer_text(out, ",\"fields\":[");
	for (uint32_t i = 0; i < type->field_count; i++) {
		writer_text(out, i ? ",{\"name\":" : "{\"name\":");
		encode_text(out, type->fields[i]->name);
		encode_optional(out, "type", NAME_IN(value_kinds, type->fields[i]->kind));
		write_number(out, ",\"size\":", type->fields[i]->width);
		writer_char(out, '}');
	}
	writer_text(out, "]}");
}

static int json_begin(void *instance, const struct tapline_trace *trace,
                      struct tapline_error *error)
{
	static const struct tapline_system unknown_system = { .size = sizeof(unknown_system) };
	struct json *json = instance;
	struct writer *out = &json->out;

	json->trace = trace;
	writer_open(out, trace);
	write_number(out, "{\"type\":\"header\",\"version\":", FORMAT_VERSION);
	encode_optional(out, "tapline", json->encoder.host->version);
	write_system(out, trace->system ? trace->system : &unknown_system);
	writer_text(out, ",\"event_types\":[");
	for (uint32_t i = 0; i < trace->type_count; i++) {
		writer_bytes(out, ",", i > 0);
		write_description(out, trace->types[i]);
	}
	writer_text(out, "]}\n");
	return writer_flush(out, error);
}

static void write_type(void *context, struct writer *out, const void *key)
{
	const struct tapline_event_type *type = key;

	(void)context;
	encode_optional(out, "event", type->name);
	encode_optional(out, "group", type->group);
	encode_optional(out, "kind", NAME_IN(event_kinds, type->kind));
}

static void write_place(struct writer *out, const char *file, uint32_t line)
{
	encode_optional(out, "file", file);
	if (line)
		write_number(out, ",\"line\":", line);
}

static void write_location(void *context, struct writer *out, const void *key)
{
	const struct tapline_location *location = key;

	(void)context;
	encode_optional(out, "location", location->text);
	encode_optional(out, "function", location->function);
	write_place(out, location->file, location->line);
	encode_optional(out, "source", location->source);
}

static void write_frame(void *context, struct writer *out, const void *key)
{
	const struct tapline_frame *frame = key;

	(void)context;
	write_text(out, "{\"function\":", frame->function);
	if (frame->function && !frame->inlined)
		write_number(out, ",\"offset\":", frame->offset);
	writer_text(out, ",\"address\":\"");
	writer_hex(out, frame->address);
	writer_char(out, '"');
	encode_optional(out, "context", NAME_IN(contexts, frame->context));
	encode_optional(out, "object", frame->object);
	write_place(out, frame->file, frame->line);
	writer_text(out, frame->inlined ? ",\"inlined\":true}" : ",\"inlined\":false}");
}

static void write_stack(struct json *json, const struct tapline_stack *stack)
{
	writer_text(&json->out, ",\"stack\":[");
	for (uint32_t i = 0; i < stack->frame_count; i++) {
		writer_bytes(&json->out, ",", i > 0);
		memo_write(&json->memo, &json->out, stack->frames[i], write_frame, NULL);
	}
	writer_text(&json->out, stack->cut ? "],\"stack_cut\":true" : "],\"stack_cut\":false");
}

static void write_event(struct json *json, const struct tapline_event *event)
{
	struct writer *out = &json->out;

	write_number(out, "{\"type\":\"event\",\"time_ns\":", event->record.time);
	write_id(out, ",\"cpu\":", event->record.cpu);
	write_id(out, ",\"pid\":", event->record.pid);
	write_id(out, ",\"tid\":", event->record.tid);
	write_text(out, ",\"comm\":", event->comm);
	memo_write(&json->memo, out, event->type, write_type, NULL);
	if (event->location)
		memo_write(&json->memo, out, event->location, write_location, NULL);
	encode_values(&json->encoder, out, "args", event->type, event->values);
	if (event->stack)
		write_stack(json, event->stack);
	writer_text(out, "}\n");
}

static void write_table(struct json *json, const struct tapline_table *table)
{
	for (uint32_t i = 0; i < table->row_count; i++) {
		write_number(&json->out, "{\"type\":\"row\",\"start_ns\":", table->start);
		write_number(&json->out, ",\"time_ns\":", table->record.time);
		encode_values(&json->encoder, &json->out, "columns", json->trace->columns,
		              table->rows[i]);
		writer_text(&json->out, "}\n");
	}
}

static void write_line(struct writer *out, const struct tapline_origin_line *line)
{
	write_text(out, "\"function\":", line->function);
	write_place(out, line->file, line->line);
	encode_optional(out, "source", line->source);
	encode_optional(out, "values", line->values);
	encode_optional(out, "note", line->note);
}

static void write_lines(struct writer *out, const char *opening,
                        const struct tapline_origin_line *const *lines, uint32_t count)
{
	writer_text(out, opening);
	for (uint32_t i = 0; i < count; i++) {
		writer_text(out, i ? ",{" : "{");
		write_line(out, lines[i]);
		writer_char(out, '}');
	}
	writer_char(out, ']');
}

static void write_origin(struct writer *out, const struct tapline_origin *origin)
{
	static const struct tapline_origin_line nowhere = { .size = sizeof(nowhere) };
	const struct tapline_origin_line *began = origin->began ? origin->began : &nowhere;

	write_number(out, "{\"type\":\"origin\",\"time_ns\":", origin->record.time);
	write_id(out, ",\"pid\":", origin->record.pid);
	write_id(out, ",\"tid\":", origin->record.tid);
	write_text(out, ",\"comm\":", origin->comm);
	write_text(out, ",\"syscall\":", origin->syscall);
	write_text(out, ",\"error\":", origin->error);
	write_text(out, ",\"call\":", origin->call);
	write_text(out, ",\"result\":", origin->result);
	writer_text(out, origin->is_reply ? ",\"netlink\":true" : "");
	encode_optional(out, "message", origin->message);
	write_text(out, ",\"function\":", began->function);
	write_text(out, ",\"file\":", began->file);
	write_id(out, ",\"line\":", began->line ? (int32_t)began->line : -1);
	write_text(out, ",\"source\":", began->source);
	encode_optional(out, "values", began->values);
	encode_optional(out, "note", began->note);
	encode_optional(out, "remark", origin->remark);
	writer_text(out, origin->is_sure ? ",\"sure\":true" : ",\"sure\":false");
	write_number(out, ",\"runs\":", origin->runs);
	if (origin->read) {
		writer_text(out, ",\"stored\":true,\"read\":{");
		write_line(out, origin->read);
		writer_char(out, '}');
	}
	write_lines(out, ",\"chain\":[", origin->chain, origin->chain_length);
	write_lines(out, ",\"details\":[", origin->details, origin->detail_count);
	write_lines(out, ",\"candidates\":[", origin->candidates, origin->candidate_count);
	if (origin->omitted_candidates)
		write_number(out, ",\"more_candidates\":", origin->omitted_candidates);
	writer_text(out, "}\n");
}

static void write_loss(struct writer *out, const struct tapline_lost *lost)
{
	write_number(out, "{\"type\":\"lost\",\"time_ns\":", lost->record.time);
	write_number(out, ",\"until_ns\":", lost->until);
	write_id(out, ",\"cpu\":", lost->record.cpu);
	write_number(out, ",\"count\":", lost->count);
	writer_text(out, "}\n");
}

static int json_record(void *instance, const struct tapline_record *record,
                       struct tapline_error *error)
{
	struct json *json = instance;

	if (record->kind == TAPLINE_RECORD_EVENT)
		write_event(json, (const struct tapline_event *)record);
	else if (record->kind == TAPLINE_RECORD_TABLE)
		write_table(json, (const struct tapline_table *)record);
	else if (record->kind == TAPLINE_RECORD_ORIGIN)
		write_origin(&json->out, (const struct tapline_origin *)record);
	else if (record->kind == TAPLINE_RECORD_LOST)
		write_loss(&json->out, (const struct tapline_lost *)record);
	return writer_commit(&json->out, error);
}

static int json_flush(void *instance, struct tapline_error *error)
{
	return writer_flush(&((struct json *)instance)->out, error);
}

static int json_end(void *instance, const struct tapline_totals *totals,
                    struct tapline_error *error)
{
	struct writer *out = &((struct json *)instance)->out;

	write_number(out, "{\"type\":\"summary\",\"events\":", totals->events);
	write_number(out, ",\"lost\":", totals->lost);
	write_number(out, ",\"missed_returns\":", totals->missed_returns);
	write_number(out, ",\"missed_hits\":", totals->missed_hits);
	write_number(out, ",\"unpaired_returns\":", totals->unpaired_returns);
	if (TAPLINE_HAS(totals, task_gaps) && totals->task_gaps)
		write_number(out, ",\"task_gaps\":", totals->task_gaps);
	if (TAPLINE_HAS(totals, untraced) && totals->untraced)
		write_number(out, ",\"untraced\":", totals->untraced);
	if (TAPLINE_HAS(totals, misses_are_bounds) && totals->misses_are_bounds &&
	    (totals->missed_returns || totals->missed_hits))
		writer_text(out, ",\"misses_are_bounds\":true");
	writer_text(out, totals->cut ? ",\"cut\":true}\n" : ",\"cut\":false}\n");
	return writer_flush(out, error);
}

static const struct tapline_option *const options[] = {
	OUTPUT_CHOICE("big_integers", "number", "number|string",
	              "string: quote integers from 2^53 on, which jq 1.6 and JavaScript round"),
	NULL,
};

static const struct tapline_output json_output = {
	.plugin = {
		TAPLINE_DESCRIBE(struct tapline_output, TAPLINE_PLUGIN_OUTPUT),
		.name = "json",
		.summary = "JSON Lines, with typed values and frames",
		.options = options,
		.create = json_create,
		.destroy = json_destroy,
	},
	.needs = TAPLINE_TAKES_TABLES | TAPLINE_TAKES_ORIGINS,
	.extensions = ".json|.jsonl|.ndjson",
	.begin = json_begin,
	.record = json_record,
	.flush = json_flush,
	.end = json_end,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &json_output.plugin, NULL };

	return plugins;
}
