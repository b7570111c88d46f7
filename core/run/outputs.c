/* SPDX-License-Identifier: MIT */
#include "run/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_seekable(const struct destination *destination)
{
	mode_t mode = destination->identity.status.st_mode;

	/* Offsets count from the file's start, and a write in append mode ignores them. */
	if (!destination->path)
		return lseek(STDOUT_FILENO, 0, SEEK_CUR) == 0 && !isatty(STDOUT_FILENO) &&
		       !(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND);
	return !S_ISFIFO(mode) && !S_ISSOCK(mode);
}

static bool is_backup_of(const struct destination *kept, const struct destination *other)
{
	struct identity backup;

	return destination_backup(kept, &backup) && is_same_file(&backup, &other->identity);
}

static int check_destination(const struct outputs *outputs, const struct output *output,
                             struct tapline_error *error)
{
	const struct destination *own = &output->destination;

	if ((output->format->needs & TAPLINE_NEEDS_FILE) && !is_seekable(own)) {
		tapline_error_set(error, ESPIPE,
		                  "the format %s needs a file of its own, and %s is none",
		                  output->format->plugin.name, own->name);
		return tapline_fail_hint(error, "give one with -o FILE");
	}
	for (const struct output *earlier = outputs->items; earlier < output; earlier++) {
		const struct destination *other = &earlier->destination;
		const char *name = is_backup_of(own, other) ? other->name : NULL;

		if (is_backup_of(other, own) || (is_same_file(&own->identity, &other->identity) &&
		                                 !S_ISCHR(own->identity.status.st_mode)))
			name = own->name;
		if (name) {
			tapline_error_set(error, EINVAL, "two outputs go to %s", name);
			return tapline_fail_hint(error, "give each a file of its own");
		}
	}
	return 0;
}

int outputs_create(struct outputs *outputs, const struct run_request *request,
                   struct tapline_error *error)
{
	outputs->items = heap_alloc(request->outputs.count, sizeof(*outputs->items));
	LIST_EACH (wanted, &request->outputs) {
		struct output *output = &outputs->items[outputs->count++];

		output->format = &wanted->format->output;
		output->watched = -1;
		outputs->needs |= output->format->needs;
		outputs->own_standard_output |=
			!wanted->path && (output->format->needs & TAPLINE_NEEDS_FILE);
		if (destination_init(&output->destination, wanted->path, output->format->needs,
		                     request->services->reporter, error) < 0 ||
		    check_destination(outputs, output, error) < 0)
			return -1;
		output->instance = instance_create(request->services, wanted->format, error);
		if (!output->instance)
			return -1;
	}
	return 0;
}

void outputs_destroy(struct outputs *outputs)
{
	struct tapline_error ignored;

	for (size_t i = 0; i < outputs->count; i++) {
		instance_destroy(outputs->items[i].instance);
		destination_close(&outputs->items[i].destination, &ignored);
	}
	free(outputs->items);
	outputs->items = NULL;
	outputs->count = 0;
}

int outputs_open_special(struct outputs *outputs, struct tapline_error *error)
{
	for (size_t i = 0; i < outputs->count; i++) {
		struct destination *destination = &outputs->items[i].destination;

		if (!destination_is_plain(destination) && destination_open(destination, error) < 0)
			return -1;
	}
	return 0;
}

int outputs_relay(struct outputs *outputs, struct relays *relays, struct tapline_error *error)
{
	for (size_t i = 0; i < outputs->count; i++) {
		struct output *output = &outputs->items[i];

		if (output->destination.descriptor >= 0 &&
		    relays_add(relays, output->destination.descriptor, &output->watched, error) < 0)
			return -1;
	}
	return 0;
}

static void note_failure(struct outputs *outputs, struct output *output,
                         const struct tapline_error *error)
{
	output->working = false;
	outputs->broken = true;
	if (error->code == EPIPE || outputs->failed)
		return;
	outputs->failed = true;
	outputs->error = *error;
}

int outputs_begin(struct outputs *outputs, const struct tapline_trace *trace,
                  struct tapline_error *error)
{
	for (size_t i = 0; i < outputs->count; i++) {
		struct output *output = &outputs->items[i];

		if (destination_open(&output->destination, error) < 0)
			return -1;
		output->trace = *trace;
		if (!(output->format->needs & TAPLINE_TAKES_TABLES))
			output->trace.columns = NULL;
		output->trace.has_origins &= (output->format->needs & TAPLINE_TAKES_ORIGINS) != 0;
		output->trace.descriptor = output->destination.descriptor;
		output->trace.path = output->destination.path;
		output->working = true;
		if (output->format->begin(output->instance->state, &output->trace, error) < 0)
			note_failure(outputs, output, error);
		if (outputs->failed)
			return -1;
	}
	return 0;
}

int outputs_commit(struct outputs *outputs, struct tapline_error *error)
{
	for (size_t i = 0; i < outputs->count; i++)
		if (destination_commit(&outputs->items[i].destination, error) < 0)
			return -1;
	return 0;
}

static bool takes(const struct output *output, const struct tapline_record *record)
{
	switch (record->kind) {
	case TAPLINE_RECORD_LOST:
		return !output->trace.has_origins;
	case TAPLINE_RECORD_EVENT:
		return !output->trace.columns && !output->trace.has_origins;
	case TAPLINE_RECORD_ORIGIN:
		return output->trace.has_origins;
	case TAPLINE_RECORD_TABLE:
		return output->trace.columns;
	default:
		return output->format->needs & TAPLINE_NEEDS_SIDE_RECORDS;
	}
}

void outputs_record(struct outputs *outputs, const struct tapline_record *record)
{
	struct tapline_error error;

	for (size_t i = 0; i < outputs->count; i++) {
		struct output *output = &outputs->items[i];

		if (!output->working || output->full || !takes(output, record))
			continue;
		if (output->format->record(output->instance->state, record, &error) >= 0)
			continue;
		note_failure(outputs, output, &error);
		if (error.code == ENOMEM)
			output->working = output->full = outputs->exhausted = true;
	}
}

void outputs_flush(struct outputs *outputs)
{
	struct tapline_error error;

	for (size_t i = 0; i < outputs->count; i++) {
		struct output *output = &outputs->items[i];

		if (output->working && output->format->flush &&
		    output->format->flush(output->instance->state, &error) < 0)
			note_failure(outputs, output, &error);
	}
}

void outputs_check_readers(struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->count; i++) {
		struct pollfd pipe_end = { .fd = outputs->items[i].watched };

		if (outputs->items[i].working && poll(&pipe_end, 1, 0) > 0 &&
		    (pipe_end.revents & (POLLERR | POLLHUP))) {
			outputs->items[i].working = false;
			outputs->broken = true;
		}
	}
}

static int end_output(struct output *output, const struct tapline_totals *totals,
                      struct tapline_error *error)
{
	output->working = false;
	if (output->format->end(output->instance->state, totals, error) < 0)
		return -1;
	return destination_close(&output->destination, error);
}

int outputs_end(struct outputs *outputs, const struct tapline_totals *totals,
                struct tapline_error *error)
{
	for (size_t i = 0; i < outputs->count; i++)
		if (outputs->items[i].working && end_output(&outputs->items[i], totals, error) < 0)
			note_failure(outputs, &outputs->items[i], error);
	if (outputs->failed)
		*error = outputs->error;
	return outputs->failed ? -1 : 0;
}
