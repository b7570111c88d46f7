/* SPDX-License-Identifier: MIT */
/* The Trace Event format, which Perfetto opens: a slice for each call, and a mark for the rest. */
#include <stdlib.h>

#include "common/encode.h"
#include "common/render.h"

/* A thread whose slot another has taken is merely named again. */
enum { REMEMBERED_THREADS = 1024 };

struct chrome {
	struct writer out;
	struct value_encoder encoder;
	bool has_events;
	struct named_thread {
		int32_t pid, tid;
		char comm[32];
	} threads[REMEMBERED_THREADS];
};

static int chrome_create(const struct tapline_host *host, void **instance,
                         struct tapline_error *error)
{
	struct chrome *chrome = render_allocate(sizeof(*chrome), error);

	if (!chrome)
		return -1;
	chrome->encoder.host = host;
	/* Viewers keep numbers in doubles. */
	chrome->encoder.quotes_big_integers = true;
	*instance = chrome;
	return 0;
}

static void chrome_destroy(void *instance)
{
	struct chrome *chrome = instance;

	writer_release(&chrome->out);
	value_encoder_release(&chrome->encoder);
	free(chrome);
}

static int chrome_begin(void *instance, const struct tapline_trace *trace,
                        struct tapline_error *error)
{
	struct chrome *chrome = instance;

	writer_open(&chrome->out, trace);
	writer_text(&chrome->out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	return writer_commit(&chrome->out, error);
}

static void write_microseconds(struct writer *out, const char *opening, uint64_t nanoseconds)
{
	writer_text(out, opening);
	writer_unsigned(out, nanoseconds / 1000);
	writer_char(out, '.');
	writer_padded(out, nanoseconds % 1000, 3, '0');
}

/* Up to its name. */
static void open_event(struct chrome *chrome, char phase, const struct tapline_record *record,
                       uint64_t time)
{
	struct writer *out = &chrome->out;

	writer_text(out, chrome->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	chrome->has_events = true;
	writer_char(out, phase);
	writer_text(out, "\",\"pid\":");
	writer_unsigned(out, record->pid < 0 ? 0 : (uint32_t)record->pid);
	writer_text(out, ",\"tid\":");
	writer_unsigned(out, record->tid < 0 ? 0 : (uint32_t)record->tid);
	write_microseconds(out, ",\"ts\":", time);
	writer_text(out, ",\"name\":");
}

static void write_name(struct chrome *chrome, const struct tapline_event *event, const char *what)
{
	open_event(chrome, 'M', &event->record, event->record.time);
	encode_text(&chrome->out, what);
	writer_text(&chrome->out, ",\"args\":{\"name\":");
	encode_text(&chrome->out, event->comm);
	writer_text(&chrome->out, "}}");
}

static void name_thread(struct chrome *chrome, const struct tapline_event *event)
{
	const struct tapline_record *record = &event->record;
	struct named_thread *known = &chrome->threads[(uint32_t)record->tid % REMEMBERED_THREADS];

	if (!event->comm || (known->pid == record->pid && known->tid == record->tid &&
	                     strncmp(known->comm, event->comm, sizeof(known->comm) - 1) == 0))
		return;
	*known = (struct named_thread){ record->pid, .tid = record->tid };
	strncat(known->comm, event->comm, sizeof(known->comm) - 1);
	if (record->pid == record->tid)
		write_name(chrome, event, "process_name");
	write_name(chrome, event, "thread_name");
}

static void write_event(struct chrome *chrome, const struct tapline_event *event)
{
	const struct tapline_value *duration = event_result(event, "duration_ns");
	const struct tapline_value *function = event_result(event, "function");
	const struct tapline_value *failed = event_result(event, "failed");
	bool is_slice = duration && value_is_integer(duration);
	uint64_t time = event->record.time;
	struct writer *out = &chrome->out;

	/* A graph's calls have the time of their entry, and others that of their return. */
	if (is_slice && !tapline_event_is(event->type, TAPLINE_TRAIT_NESTED))
		time -= duration->number < time ? duration->number : time;
	name_thread(chrome, event);
	open_event(chrome, is_slice ? 'X' : 'i', &event->record, time);
	if (function && function->status == TAPLINE_OK && function->kind == TAPLINE_VALUE_STRING)
		encode_bytes(out, function->bytes, function->length);
	else
		encode_text(out, event->type->name);
	encode_optional(out, "cat", failed && failed->number ? "failed" : event->type->group);
	if (is_slice)
		write_microseconds(out, ",\"dur\":", duration->number);
	else
		writer_text(out, ",\"s\":\"t\"");
	writer_text(out, ",\"args\":{");
	if (encode_fields(&chrome->encoder, out, event->type, event->values))
		writer_char(out, ',');
	writer_text(out, "\"call site\":");
	encode_text(out, event->location ? event->location->text : NULL);
	encode_remarks(&chrome->encoder, out);
	writer_text(out, "}}");
}

static int chrome_record(void *instance, const struct tapline_record *record,
                         struct tapline_error *error)
{
	struct chrome *chrome = instance;

	if (record->kind == TAPLINE_RECORD_EVENT) {
		write_event(chrome, (const struct tapline_event *)record);
	} else if (record->kind == TAPLINE_RECORD_LOST) {
		open_event(chrome, 'i', record, record->time);
		writer_text(&chrome->out, "\"events lost\",\"s\":\"g\",\"args\":{\"count\":");
		writer_unsigned(&chrome->out, ((const struct tapline_lost *)record)->count);
		writer_text(&chrome->out, "}}");
	}
	return writer_commit(&chrome->out, error);
}

static int chrome_end(void *instance, const struct tapline_totals *totals,
                      struct tapline_error *error)
{
	struct writer *out = &((struct chrome *)instance)->out;

	writer_text(out, "\n],\"otherData\":{\"lost\":");
	writer_unsigned(out, totals->lost);
	writer_text(out, ",\"missed_returns\":");
	writer_unsigned(out, totals->missed_returns);
	writer_text(out, totals->cut ? ",\"cut\":true}}\n" : ",\"cut\":false}}\n");
	return writer_flush(out, error);
}

static const struct tapline_output chrome_output = {
	.plugin = {
		TAPLINE_DESCRIBE(struct tapline_output, TAPLINE_PLUGIN_OUTPUT),
		.name = "chrome",
		.summary = "Trace Event JSON, for Perfetto: a slice for each call",
		.create = chrome_create,
		.destroy = chrome_destroy,
	},
	.extensions = ".chrome|.perfetto",
	.begin = chrome_begin,
	.record = chrome_record,
	.end = chrome_end,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &chrome_output.plugin, NULL };

	return plugins;
}
