/* SPDX-License-Identifier: MIT */
/*
 * An output built outside the tree: a line of key=value pairs for each event, as log stores take.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tapline/output.h>
#include <unistd.h>

struct logfmt {
	const struct tapline_host *host;
	FILE *file;
};

static int logfmt_create(const struct tapline_host *host, void **instance,
                         struct tapline_error *error)
{
	struct logfmt *logfmt = calloc(1, sizeof(*logfmt));

	if (!logfmt)
		return tapline_fail(error, ENOMEM, "out of memory");
	logfmt->host = host;
	*instance = logfmt;
	return 0;
}

static void logfmt_destroy(void *instance)
{
	struct logfmt *logfmt = instance;

	if (logfmt->file)
		fclose(logfmt->file);
	free(logfmt);
}

/* The host tells a closed pipe from a failure by the error's code. */
static int write_failed(struct tapline_error *error)
{
	int code = errno;

	return tapline_fail(error, code, "cannot write the log: %s", strerror(code));
}

static int logfmt_begin(void *instance, const struct tapline_trace *trace,
                        struct tapline_error *error)
{
	struct logfmt *logfmt = instance;
	/* The descriptor is the host's to close, so the stream gets a copy. */
	int copy = fcntl(trace->descriptor, F_DUPFD_CLOEXEC, 0);

	logfmt->file = copy < 0 ? NULL : fdopen(copy, "w");
	if (logfmt->file)
		return 0;
	write_failed(error);
	if (copy >= 0)
		close(copy);
	return -1;
}

/* The readable style quotes and escapes strings, so that none can forge a line. */
static int write_value(struct logfmt *logfmt, const char *key, const struct tapline_value *value)
{
	const struct tapline_host *host = logfmt->host;
	size_t length = host->format_value(host, value, TAPLINE_STYLE_READABLE, NULL, 0);
	char *text = malloc(length + 1);

	if (!text)
		return -1;
	host->format_value(host, value, TAPLINE_STYLE_READABLE, text, length + 1);
	int written = fprintf(logfmt->file, " %s=%s", key, text);

	free(text);
	return written < 0 ? -1 : 0;
}

static int write_text(struct logfmt *logfmt, const char *key, const char *text)
{
	struct tapline_value value = { .size = sizeof(value), .kind = TAPLINE_VALUE_STRING };

	if (!text)
		return 0;
	value.bytes = text;
	value.length = (uint32_t)strlen(text);
	return write_value(logfmt, key, &value);
}

static int write_event(struct logfmt *logfmt, const struct tapline_event *event)
{
	const struct tapline_stack *stack = event->stack;

	if (fprintf(logfmt->file, "time_ns=%" PRIu64, event->record.time) < 0 ||
	    write_text(logfmt, "tag", logfmt->host->option_text(logfmt->host, "tag")) < 0 ||
	    write_text(logfmt, "comm", event->comm) < 0 ||
	    write_text(logfmt, "event", event->type->name) < 0)
		return -1;
	for (uint32_t i = 0; i < event->type->field_count; i++)
		if (event->values[i]->status != TAPLINE_ABSENT &&
		    write_value(logfmt, event->type->fields[i]->name, event->values[i]) < 0)
			return -1;
	if (stack && stack->frame_count > 1 &&
	    write_text(logfmt, "caller", stack->frames[1]->function) < 0)
		return -1;
	return fputc('\n', logfmt->file);
}

static int logfmt_record(void *instance, const struct tapline_record *record,
                         struct tapline_error *error)
{
	struct logfmt *logfmt = instance;
	int result = 0; /* a record of any other kind is skipped */

	if (record->kind == TAPLINE_RECORD_EVENT)
		result = write_event(logfmt, (const struct tapline_event *)record);
	else if (record->kind == TAPLINE_RECORD_LOST)
		result = fprintf(logfmt->file, "time_ns=%" PRIu64 " lost=%" PRIu64 "\n",
		                 record->time, ((const struct tapline_lost *)record)->count);
	return result < 0 ? write_failed(error) : 0;
}

static int logfmt_flush(void *instance, struct tapline_error *error)
{
	return fflush(((struct logfmt *)instance)->file) == 0 ? 0 : write_failed(error);
}

static int logfmt_end(void *instance, const struct tapline_totals *totals,
                      struct tapline_error *error)
{
	(void)totals;
	return logfmt_flush(instance, error);
}

static const struct tapline_option tag_option = {
	.size = sizeof(tag_option),
	.key = "tag",
	.help = "a text to put on every line",
};

static const struct tapline_option *const options[] = { &tag_option, NULL };

static const struct tapline_output logfmt_output = {
	.plugin = {
		TAPLINE_DESCRIBE(struct tapline_output, TAPLINE_PLUGIN_OUTPUT),
		.name = "logfmt",
		.summary = "key=value pairs, one event a line",
		.options = options,
		.create = logfmt_create,
		.destroy = logfmt_destroy,
	},
	.extensions = ".logfmt",
	.begin = logfmt_begin,
	.record = logfmt_record,
	.flush = logfmt_flush,
	.end = logfmt_end,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &logfmt_output.plugin, NULL };

	return plugins;
}
