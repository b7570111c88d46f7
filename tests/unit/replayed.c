/* SPDX-License-Identifier: MIT */
#include "unit/replayed.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A few bytes can unpack to, or refer to, far more than is worth spelling. */
enum { MAX_TEXT = 64 << 20 };

struct listener {
	struct tapline_setup setup; /* first, so that its callbacks find the rest */
	struct tapline_sink sink;
	FILE *out;
	uint64_t events;
};

static const char *or_null(const char *text)
{
	return text ? text : "(null)";
}

static void spell_bytes(FILE *out, const void *bytes, size_t length)
{
	uint32_t hash = 0;

	if (!bytes && length > 0)
		abort();

	for (size_t i = 0; i < length; i++)
		hash = hash * 31 + ((const unsigned char *)bytes)[i];
	fprintf(out, " %zu#%" PRIx32, length, hash);
}

void spell_system(FILE *out, const struct tapline_system *system, bool has_stacks)
{
	fprintf(out, "system %u %s %s %s %d %" PRId64 " %d\n", system->cpu_count,
	        or_null(system->host_name), or_null(system->kernel_release),
	        or_null(system->machine_name), system->has_wall_clock, system->wall_clock_offset,
	        has_stacks);
}

void spell_type(FILE *out, const struct tapline_event_type *type)
{
	fprintf(out, "type %u %s %s", type->kind, or_null(type->group), type->name);
	for (uint32_t i = 0; i < type->field_count; i++)
		fprintf(out, " %s/%u/%u", type->fields[i]->name, type->fields[i]->kind,
		        type->fields[i]->width);
	fputc('\n', out);
}

static void spell_value(FILE *out, const struct tapline_value *value)
{
	fprintf(out, " (%u %u %u %s", value->status, value->kind, value->width,
	        or_null(value->name));
	if (value->status <= TAPLINE_TRUNCATED) {
		fprintf(out, " %s", or_null(value->label));
		if (value->kind == TAPLINE_VALUE_STRING)
			spell_bytes(out, value->bytes, value->length);
		else if (value->kind < TAPLINE_VALUE_STRING)
			fprintf(out, " %" PRIx64, value->number);
		else
			for (uint32_t i = 0; i < value->length; i++)
				spell_value(out, value->children[i]);
	}
	fputc(')', out);
}

static void spell_stack(FILE *out, const struct tapline_stack *stack)
{
	fprintf(out, " stack cut=%d", stack->cut);
	for (uint32_t i = 0; i < stack->frame_count; i++) {
		const struct tapline_frame *frame = stack->frames[i];

		fprintf(out, " [%u %d %" PRIx64 " %" PRIx64 " %s+%" PRIx64 " %s %s:%u]",
		        frame->context, frame->inlined, frame->address,
		        stack->addresses ? stack->addresses[i] : frame->address,
		        or_null(frame->function), frame->offset, or_null(frame->object),
		        or_null(frame->file), frame->line);
	}
}

static void spell_event(FILE *out, const struct tapline_event *event)
{
	const struct tapline_location *location = event->location;

	fprintf(out, " %u %s %s %" PRIx64, event->record.context, event->type->name,
	        or_null(event->comm), event->address);
	if (location)
		fprintf(out, " at %s %s %s:%u %s", location->text, or_null(location->function),
		        or_null(location->file), location->line, or_null(location->source));
	for (uint32_t i = 0; i < event->type->field_count; i++)
		spell_value(out, event->values[i]);
	if (event->stack)
		spell_stack(out, event->stack);
}

static void spell_mapping(FILE *out, const struct tapline_mapping *mapping)
{
	fprintf(out, " %u %" PRIx64 " %" PRIx64 " %" PRIx64 " %s %" PRIu64 " %s %" PRIx64,
	        mapping->record.context, mapping->start, mapping->length, mapping->file_offset,
	        mapping->path, mapping->inode, or_null(mapping->reference),
	        mapping->reference_address);
	spell_bytes(out, mapping->build_id, mapping->build_id_length);
}

void spell_record(FILE *out, const struct tapline_record *record)
{
	const struct tapline_lost *lost = (const void *)record;
	const struct tapline_comm *comm = (const void *)record;
	const struct tapline_fork *fork = (const void *)record;

	fprintf(out, "record %u %" PRIu64 " %d %d %d", record->kind, record->time, record->pid,
	        record->tid, record->cpu);
	if (record->kind == TAPLINE_RECORD_EVENT)
		spell_event(out, (const void *)record);
	else if (record->kind == TAPLINE_RECORD_MAPPING)
		spell_mapping(out, (const void *)record);
	else if (record->kind == TAPLINE_RECORD_LOST)
		fprintf(out, " %" PRIu64 " %" PRIu64, lost->count, lost->until);
	else if (record->kind == TAPLINE_RECORD_COMM)
		fprintf(out, " %s %d", comm->comm, comm->exec);
	else if (record->kind == TAPLINE_RECORD_FORK)
		fprintf(out, " %d %d", fork->parent_pid, fork->parent_tid);
	fputc('\n', out);
}

static void spell_sample(FILE *out, const struct tapline_sample *sample)
{
	struct tapline_event event = { sample->record,        sample->comm,   sample->address,
		                       sample->type,          sample->values, sample->location,
		                       .stack = sample->stack };

	event.record.kind = TAPLINE_RECORD_EVENT;
	spell_record(out, &event.record);
	if (!sample->chain && !sample->user_register_mask && !sample->user_stack)
		return;
	spell_bytes(out, sample->chain, sample->chain_length * sizeof(uint64_t));
	spell_bytes(out, sample->user_registers,
	            (size_t)__builtin_popcountll(sample->user_register_mask) * sizeof(uint64_t));
	spell_bytes(out, sample->user_stack, sample->user_stack_length);
	fputc('\n', out);
}

static bool deliver(const struct tapline_sink *sink, const struct tapline_record *record)
{
	struct listener *listener =
		(struct listener *)((char *)sink - offsetof(struct listener, sink));

	listener->events += record->kind == TAPLINE_RECORD_SAMPLE;
	if (record->kind == TAPLINE_RECORD_SAMPLE)
		spell_sample(listener->out, (const void *)record);
	else
		spell_record(listener->out, record);
	return ftell(listener->out) < MAX_TEXT;
}

static void add_type(const struct tapline_setup *setup, struct tapline_event_type *type)
{
	spell_type(((const struct listener *)setup)->out, type);
}

static void describe(const struct tapline_setup *setup, const struct tapline_system *system,
                     bool has_stacks)
{
	spell_system(((const struct listener *)setup)->out, system, has_stacks);
}

static void ignore_warning(const struct tapline_host *host, const char *message)
{
	(void)host, (void)message;
}

static void ignore_progress(const struct tapline_host *host, const char *what, uint64_t done,
                            uint64_t total)
{
	(void)host, (void)what, (void)done, (void)total;
}

static bool never(const struct tapline_host *host)
{
	(void)host;
	return false;
}

static int replay_file(const struct tapline_backend *backend, void *instance, const char *path,
                       struct listener *listener, struct replayed *replayed)
{
	int result = backend->open(instance, path, &listener->setup, &replayed->error);

	for (uint64_t watermark = 0;
	     result == 0 && watermark != TAPLINE_FINISHED && ftell(listener->out) < MAX_TEXT;)
		result = backend->drain(instance, &listener->sink, &watermark, &replayed->error);
	return result == 0 ? backend->count(instance, &replayed->totals, &replayed->error) : -1;
}

void replay_bytes(const struct tapline_backend *backend, const void *bytes, size_t length,
                  struct replayed *replayed)
{
	static const struct tapline_host host = { .size = sizeof(host),
		                                  .warn = ignore_warning,
		                                  .progress = ignore_progress,
		                                  .interrupted = never };
	struct listener listener = {
		.setup = { .size = sizeof(listener.setup),
		           .add_type = add_type,
		           .describe = describe },
		.sink = { .size = sizeof(listener.sink), .deliver = deliver },
	};
	int file = memfd_create("recording", 0);
	size_t text_length;
	void *instance;
	char path[64];

	*replayed = (struct replayed){ .totals.size = sizeof(replayed->totals) };
	listener.out = open_memstream(&replayed->text, &text_length);
	if (!listener.out || write(file, bytes, length) != (ssize_t)length ||
	    backend->plugin.create(&host, &instance, &replayed->error) != 0)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	replayed->result = replay_file(backend, instance, path, &listener, replayed);
	replayed->totals.events = listener.events;
	backend->plugin.destroy(instance);
	fclose(listener.out);
	close(file);
}
