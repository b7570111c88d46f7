/* SPDX-License-Identifier: MIT */
#include "common/tracefs/samples.h"

#include <errno.h>
#include <stdlib.h>
#include <tapline/cursor.h>

#include "common/tracefs/breakpoints.h"
#include "common/tracefs/modules.h"
#include "common/tracepoint-format.h"

/* In every payload: the thread's global id, then a probe's address and where it returns to. */
#define THREAD_OFFSET 4
#define ADDRESS_OFFSET 8

struct last_sample {
	int32_t tid;
	uint32_t trace_id;
	uint64_t id;
};

int samples_prepare(struct samples *samples, struct probes *probes, const struct streams *streams,
                    uint32_t string_size, struct tapline_error *error)
{
	size_t parts = 1, captures = 1, room = 1;

	*samples = (struct samples){ .probes = probes,
		                     .streams = streams,
		                     .string_size = string_size };
	for (uint32_t i = 0; i < probes->recipe_count; i++) {
		struct recipe *recipe = &probes->recipes[i];
		const struct tapline_object *object = recipe->site->place->object;

		if (recipe->is_refused)
			continue;
		parts = MAX(parts, recipe->part_count);
		captures = MAX(captures, recipe->site->capture_count);
		room = MAX(room, values_room(recipe));
		if (object->kind != TAPLINE_OBJECT_MODULE)
			continue;
		recipe->module = modules_watch(&samples->modules, object);
		if (!recipe->module)
			return fail_for_memory(error);
	}
	samples->payloads = calloc(parts + 1, sizeof(*samples->payloads));
	samples->captured = calloc(captures, sizeof(*samples->captured));
	samples->room = malloc(room);
	samples->last =
		calloc((size_t)streams->cpu_count * streams->source_count, sizeof(*samples->last));
	for (uint32_t i = 0; i < streams->source_count; i++)
		samples->keeps_members |= streams->sources[i].in_switch &&
		                          streams->request->scope != TAPLINE_SCOPE_ALL;
	/* A command joins them at its exec. */
	if (!samples->payloads || !samples->captured || !samples->room || !samples->last ||
	    (streams->request->scope == TAPLINE_SCOPE_PROCESSES &&
	     !members_add_all(&samples->members, &streams->first_members)))
		return fail_for_memory(error);
	return 0;
}

void samples_note(struct samples *samples, const struct tapline_record *record)
{
	const struct streams *streams = samples->streams;

	if (samples->keeps_members)
		members_note(&samples->members, record);
	/* A thread that has lost its events comes back with others. */
	if (streams->may_repeat &&
	    (record->kind == TAPLINE_RECORD_EXIT || record->kind == TAPLINE_RECORD_LOST))
		for (size_t i = 0; i < (size_t)streams->cpu_count * streams->source_count; i++)
			if (samples->last[i].tid == record->tid || record->tid == TAPLINE_NONE)
				samples->last[i].id = 0;
}

void samples_forget(struct samples *samples)
{
	joiner_forget(&samples->joiner);
	if (samples->chain_probes)
		chain_probes_forget(samples->chain_probes);
}

void samples_release(struct samples *samples)
{
	joiner_release(&samples->joiner);
	modules_release(&samples->modules);
	members_release(&samples->members);
	free(samples->last);
	free(samples->payloads);
	free(samples->captured);
	free(samples->room);
}

/* A thread with two events for one source writes each hit twice in a row: stay with the first. */
static bool is_repeat(struct samples *samples, const struct stream *stream, int32_t tid)
{
	if (!samples->streams->may_repeat)
		return false;

	struct last_sample *last =
		&samples->last[(size_t)stream->cpu * samples->streams->source_count +
	                       stream->source];

	if (last->id == 0 || last->tid != tid || last->trace_id != stream->trace_id)
		*last = (struct last_sample){ tid, stream->trace_id, stream->id };
	return last->id != stream->id;
}

static void trim_chain(struct tapline_sample *sample, uint32_t depth)
{
	if (depth == 0 || sample->chain_length <= depth)
		return;
	for (uint32_t i = 0, addresses = 0; i < sample->chain_length; i++) {
		addresses += sample->chain[i] < TAPLINE_CHAIN_FIRST_MARKER;
		if (addresses > depth) {
			sample->chain_length = i;
			sample->chain_cut = true;
		}
	}
}

static inline uint64_t number_at(const struct perf_decoded *decoded, size_t offset, size_t width)
{
	struct tapline_cursor cursor =
		tapline_cursor_over(decoded->raw, decoded->raw_length, TAPLINE_HOST_IS_BIG_ENDIAN);

	tapline_take_bytes(&cursor, offset);
	return width == 8 ? tapline_take_unsigned(&cursor, 8) : tapline_take_unsigned(&cursor, 4);
}

static void tell_of_cut_strings(struct samples *samples, const struct recipe *recipe)
{
	for (uint32_t i = 0; !samples->has_told_of_cut && i < recipe->site->capture_count; i++) {
		if (samples->captured[i].status != TAPLINE_TRUNCATED ||
		    samples->captured[i].length != samples->string_size ||
		    recipe->site->captures[i]->length == samples->string_size)
			continue;
		samples->has_told_of_cut = true;
		if (samples->string_size < MAX_CAPTURE_BYTES)
			host_warn(samples->probes->host,
			          "a string was cut at %u bytes; for more, add --set "
			          "backend.tracefs.string_size=%d",
			          samples->string_size, MAX_CAPTURE_BYTES);
	}
}

static void tell_of_doubts(struct samples *samples, const struct recipe *recipe)
{
	for (uint32_t i = 0; !samples->has_told_of_doubt && i < recipe->site->capture_count; i++) {
		if (samples->captured[i].status != TAPLINE_UNAVAILABLE ||
		    !recipe->readings[i].may_fault)
			continue;
		samples->has_told_of_doubt = true;
		host_warn(samples->probes->host,
		          "a value is <unavailable> because the kernel's probes cannot tell it "
		          "from a "
		          "failed read\n-b bpf can, where the kernel has BPF");
	}
}

static void fill_in_hit(struct samples *samples, const struct recipe *recipe,
                        struct perf_decoded *decoded)
{
	struct tapline_sample *sample = &decoded->sample;
	size_t word = recipe->kernel_word_size;
	struct hit hit = { recipe, samples->payloads, number_at(decoded, ADDRESS_OFFSET, word) };

	sample->site = recipe->position;
	values_judge(&hit, samples->captured, samples->room);
	if (recipe->handler) {
		const struct payload *record = &samples->payloads[recipe->part_count];
		struct handlers *handlers = samples->streams->handlers;

		handlers->decode(handlers, record->bytes, record->bytes ? record->length : 0,
		                 hit_module_has_moved(&hit), sample, samples->captured);
	}
	if (recipe->in_program)
		tell_of_cut_strings(samples, recipe);
	tell_of_doubts(samples, recipe);
	if (recipe->link_slot != NO_SLOT)
		values_number(&hit, recipe->link_slot, &sample->link_register);
	values_kernel_stack(&hit, sample, samples->kernel_stack);
	sample->captured = samples->captured;
	sample->captured_stride = sizeof(*samples->captured);
	/* The sample's own address is past the breakpoint, and its mode can be junk on return. */
	sample->address = hit.site_address;
	sample->record.context = recipe->in_program ? TAPLINE_CONTEXT_USER : TAPLINE_CONTEXT_KERNEL;
}

static bool finish_hit(struct samples *samples, const struct probe_event *event,
                       struct perf_decoded *decoded)
{
	const struct probes *probes = samples->probes;
	struct payload payload = { decoded->raw, decoded->raw_length, event->fields_start,
		                   event->fields_end };
	uint64_t id = number_at(decoded, event->fields_start, 4);

	if (payload.length < payload.fields_end || id >= probes->part_count ||
	    probes->parts[id]->event != event)
		return false;

	const struct recipe *recipe = probes->parts[id]->recipe;
	struct hitter hitter = { recipe->in_program ? TAPLINE_NONE : decoded->record.cpu,
		                 (int32_t)number_at(decoded, THREAD_OFFSET, 4) };

	if (recipe->is_refused ||
	    (recipe->module &&
	     modules_is_other_build(recipe->module, probes->host, decoded->record.time)))
		return false;
	if (recipe->site->flags & SITE_IS_CHAIN_PROBE) {
		samples->payloads[0] = payload;
		fill_in_hit(samples, recipe, decoded);
		chain_probes_keep(recipe->site, &decoded->sample);
		return false;
	}
	if (event->class.is_extra) {
		joiner_keep(&samples->joiner, hitter, recipe,
		            (uint32_t)(probes->parts[id] - recipe->parts), &payload);
		return false;
	}
	samples->payloads[0] = payload;
	if (recipe->part_count > 1 || recipe->handler)
		joiner_take(&samples->joiner, hitter, recipe, samples->payloads);
	fill_in_hit(samples, recipe, decoded);
	return true;
}

static void keep_handler_record(struct samples *samples, const struct perf_decoded *decoded)
{
	struct payload payload = { decoded->raw, .length = decoded->raw_length };
	uint64_t site = number_at(decoded, offsetof(struct handler_record, site), 4);

	if (site >= samples->probes->recipe_count)
		return;

	const struct recipe *recipe = &samples->probes->recipes[site];
	struct hitter hitter = { recipe->in_program ? TAPLINE_NONE : decoded->record.cpu,
		                 (int32_t)number_at(decoded, offsetof(struct handler_record, tid),
		                                    4) };

	joiner_keep(&samples->joiner, hitter, recipe, recipe->part_count, &payload);
}

static void finish_tracepoint(struct tracepoint_format *format, struct perf_decoded *decoded)
{
	uint64_t address =
		tracepoint_format_probe_address(format, decoded->raw, decoded->raw_length);

	decoded->sample.type = tracepoint_format_type(format);
	decoded->sample.values =
		tracepoint_format_decode(format, decoded->raw, decoded->raw_length);
	if (address)
		decoded->sample.address = address;
}

bool samples_finish(struct samples *samples, const struct stream *stream,
                    struct perf_decoded *decoded)
{
	const struct tapline_request *request = samples->streams->request;
	const struct source *source = &samples->streams->sources[stream->source];

	if (source->is_output) {
		keep_handler_record(samples, decoded);
		return false;
	}
	/* The kernel's filter knows neither later threads nor other namespaces' ids. */
	if (request_excludes(request, decoded->record.pid) ||
	    (source->in_switch && samples->keeps_members &&
	     !members_find(&samples->members, decoded->record.tid)) ||
	    is_repeat(samples, stream, decoded->record.tid))
		return false;
	trim_chain(&decoded->sample, request->stack_depth);
	if (source->event)
		return finish_hit(samples, source->event, decoded);
	if (source->breakpoint) {
		breakpoint_finish(source->breakpoint, &decoded->sample);
		return true;
	}
	finish_tracepoint(source->format, decoded);
	if (samples->chain_probes)
		chain_probes_lend(samples->chain_probes, &decoded->sample);
	return true;
}
