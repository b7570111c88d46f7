/* SPDX-License-Identifier: MIT */
#include "backend-replay/stock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "backend-replay/features.h"

enum {
	/* Rounds are as large as perf's rings. Beyond this, the oldest records go out early. */
	MAX_HELD = 256 << 20,
	KERNEL_DEFAULT_DEPTH = 127,
};

int stock_open(struct stock *stock, struct input *input, const struct tapline_setup *setup,
               struct tapline_error *error)
{
	struct catalog *catalog = &stock->catalog;

	stock->input = catalog->input = input;
	stock->period = (struct tapline_value){ .size = sizeof(stock->period),
		                                .kind = TAPLINE_VALUE_UNSIGNED,
		                                .width = sizeof(uint64_t) };
	stock->period_values[0] = &stock->period;
	if ((input->pipe_layout ? features_read_pipe(catalog, error)
	                        : features_read_file(catalog, error)) != 0)
		return -1;
	return catalog_announce(catalog, setup, error);
}

void stock_release(struct stock *stock)
{
	catalog_release(&stock->catalog);
	inflater_destroy(stock->inflater);
	sorter_release(&stock->sorter);
	deferred_release(&stock->deferred);
	free(stock->waiting);
	free(stock->spent);
}

static bool is_wanted(const struct raw_record *raw)
{
	switch (raw->type) {
	case PERF_RECORD_FORK:
		/* Such a task was running already, and does not share its parent's mappings. */
		return !(raw->misc & PERF_MISC_FORK_MADE_UP);
	case PERF_RECORD_SAMPLE:
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_DEFERRED_CHAIN:
		return true;
	default:
		return false;
	}
}

static int hold(struct stock *stock, const struct raw_record *raw, struct tapline_error *error)
{
	const struct catalog_event *event = catalog_event_of(&stock->catalog, raw);

	if (!event)
		return fail_corrupt(stock->input, "a sample belongs to none of its events", error);

	int code = raw->type == PERF_DEFERRED_CHAIN
	                   ? deferred_add(&stock->deferred, raw, stock->input->big_endian)
	                   : 0;

	if (code)
		return code == ENOMEM ? fail_memory(error)
		                      : fail_corrupt(stock->input, "a record is malformed", error);

	uint64_t time = perf_record_time(&event->layout, raw->bytes, raw->size);

	if (time == UINT64_MAX)
		time = 0;
	if (time > stock->newest)
		stock->newest = time;
	/* One without a time keeps its place in the file. */
	void *room =
		sorter_add(&stock->sorter, time ? time : stock->newest, event->index, raw->size);

	if (!room)
		return fail_memory(error);
	memcpy(room, raw->bytes, raw->size);
	return 0;
}

static int start_inflating(struct stock *stock, const struct raw_record *raw,
                           struct tapline_error *error)
{
	struct tapline_cursor body = raw_record_body(raw, stock->input->big_endian);
	uint64_t length =
		raw->type == PERF_TOOL_COMPRESSED ? body.left : tapline_take_unsigned(&body, 8);

	if (length > body.left)
		return fail_corrupt(stock->input, "compressed records overrun their room", error);
	if (!stock->inflater)
		stock->inflater = inflater_create(stock->input, error);
	if (!stock->inflater)
		return -1;
	inflater_feed(stock->inflater, body.at, (size_t)length);
	return 0;
}

static enum step take_tool_record(struct stock *stock, const struct raw_record *raw,
                                  struct tapline_error *error)
{
	struct tapline_cursor body = raw_record_body(raw, stock->input->big_endian);

	switch (raw->type) {
	case PERF_TOOL_ROUND:
		/* Each ring has been read once more since the round before ended. */
		stock->limit = stock->newest_in_round;
		stock->newest_in_round = stock->newest;
		stock->giving = true;
		return STEP_OK;
	case PERF_TOOL_COMPRESSED:
	case PERF_TOOL_COMPRESSED_PADDED:
		return start_inflating(stock, raw, error);
	case PERF_TOOL_AUXTRACE:
		stock->hardware_traces++;
		return input_take(stock->input, NULL, tapline_take_unsigned(&body, 8)) ? STEP_OK
		                                                                       : STEP_CUT;
	case PERF_TOOL_ATTR:
	case PERF_TOOL_TRACING_DATA:
		return tapline_fail(
			error, ENOTSUP,
			"%s adds events after its first records, which is not supported",
			stock->input->name);
	default:
		return STEP_OK;
	}
}

static enum step read_record(struct stock *stock, struct tapline_error *error)
{
	struct raw_record raw;
	enum step step = stock->inflater ? inflater_next(stock->inflater, &raw, error) : STEP_END;
	bool inflated = step == STEP_OK;

	if (step == STEP_END)
		step = input_next(stock->input, false, &raw, error);
	if (step != STEP_OK)
		return step;
	if (is_wanted(&raw))
		return hold(stock, &raw, error);
	if (raw.type == 0 || raw.type > UINT8_MAX)
		return fail_corrupt(stock->input, "a record has an impossible type", error);
	return inflated ? STEP_OK : take_tool_record(stock, &raw, error);
}

/* perf names a module by its file, and the SDK as the kernel does. */
static void name_module(struct stock *stock, struct tapline_mapping *mapping)
{
	const char *name = strrchr(mapping->path, '/');
	const char *ending = name ? strstr(name, ".ko") : NULL;

	if (!ending)
		return;
	snprintf(stock->module_name, sizeof(stock->module_name), "[%.*s]", (int)(ending - name - 1),
	         name + 1);
	for (char *dash = stock->module_name; (dash = strchr(dash, '-'));)
		*dash = '_';
	mapping->path = stock->module_name;
}

static void complete_mapping(struct stock *stock, struct tapline_mapping *mapping)
{
	const struct catalog_file *file = catalog_find_file(&stock->catalog, mapping->path);

	if (file && mapping->build_id_length == 0) {
		mapping->build_id = file->build_id;
		mapping->build_id_length = file->build_id_length;
	}
	if (mapping->record.context == TAPLINE_CONTEXT_KERNEL)
		name_module(stock, mapping);
}

static bool ends_at_default_depth(const struct tapline_sample *sample)
{
	uint32_t addresses = 0;

	if (sample->chain_length < KERNEL_DEFAULT_DEPTH)
		return false;
	for (uint32_t i = 0; i < sample->chain_length; i++)
		addresses += sample->chain[i] < TAPLINE_CHAIN_FIRST_MARKER;
	return addresses == KERNEL_DEFAULT_DEPTH;
}

static void complete_sample(struct stock *stock, const struct catalog_event *event)
{
	struct perf_decoded *decoded = &stock->decoded;
	struct tapline_sample *sample = &decoded->sample;

	sample->type = event->type;
	if (!event->format) {
		stock->period.number = event->layout.sample_type & PERF_SAMPLE_PERIOD
		                               ? decoded->period
		                               : event->period;
		sample->values = stock->period_values;
		return;
	}
	sample->values = tracepoint_format_decode(event->format, decoded->raw, decoded->raw_length);
	/* A sample's own address is the caller's at a return, and one too high at an x86 kprobe. */
	if (event->type->kind != TAPLINE_EVENT_TRACEPOINT)
		sample->address = tracepoint_format_probe_address(event->format, decoded->raw,
		                                                  decoded->raw_length);
}

static bool is_forced(const struct stock *stock)
{
	return stock->all_read || stock->sorter.held > MAX_HELD;
}

static int put_off(struct stock *stock, const struct sorted *held, struct tapline_error *error)
{
	stock->waiting = malloc(sizeof(*held) + held->length);
	if (!stock->waiting)
		return fail_memory(error);
	memcpy(stock->waiting, held, sizeof(*held) + held->length);
	return 0;
}

static int give(struct stock *stock, const struct sorted *held,
                const struct tapline_record **record, struct tapline_error *error)
{
	const struct catalog_event *event = stock->catalog.events.items[held->tag];
	struct perf_decoded *decoded = &stock->decoded;
	enum perf_outcome outcome = perf_decode(&event->layout, held->bytes, held->length, decoded);
	struct raw_record raw = raw_record_at(held->bytes, event->layout.big_endian);
	uint32_t type = raw.type;

	/* All of its samples are older. */
	if (type == PERF_DEFERRED_CHAIN)
		deferred_forget(&stock->deferred, &raw, event->layout.big_endian);
	if (outcome == PERF_MALFORMED)
		return tapline_fail(error, EBADMSG,
		                    "%s is corrupt before byte %" PRIu64 ": a record is malformed",
		                    stock->input->name, stock->input->position);
	if (outcome == PERF_SKIPPED || (type == PERF_RECORD_SAMPLE && !event->type))
		return 0;
	if (type == PERF_RECORD_SAMPLE && event->layout.sample_max_stack == 0)
		decoded->sample.chain_cut = ends_at_default_depth(&decoded->sample);
	if (type == PERF_RECORD_SAMPLE &&
	    !deferred_join(&stock->deferred, decoded, &stock->awaited) && !is_forced(stock))
		return put_off(stock, held, error);
	if (held->time >= stock->given)
		stock->given = held->time;
	else
		stock->late_samples += type == PERF_RECORD_SAMPLE;

	if (type == PERF_RECORD_LOST_SAMPLES) {
		/* perf ends with each event's own count, which includes the announced losses. */
		stock->lost_by_count += decoded->lost.count;
		return 0;
	}
	if (type == PERF_RECORD_SAMPLE)
		complete_sample(stock, event);
	else if (type == PERF_RECORD_LOST)
		stock->lost += decoded->lost.count;
	else if (decoded->record.kind == TAPLINE_RECORD_MAPPING)
		complete_mapping(stock, &decoded->mapping);
	*record = &decoded->record;
	return 0;
}

static void warn_of(const struct stock *stock, uint64_t count, const char *what)
{
	const struct tapline_host *host = stock->input->host;
	char message[512];

	snprintf(message, sizeof(message), "%s: %" PRIu64 " %s", stock->input->name, count, what);
	if (count > 0)
		host->warn(host, message);
}

static enum step finish(const struct stock *stock, struct tapline_error *error)
{
	warn_of(stock, stock->late_samples, "events are out of order of time");
	warn_of(stock, stock->hardware_traces,
	        "blocks of hardware trace were skipped; perf script decodes them");
	if (!stock->failed)
		return input_check_end(stock->input, error) == 0 ? STEP_END : STEP_FAILED;
	*error = stock->failure;
	return STEP_FAILED;
}

enum step stock_next(struct stock *stock, const struct tapline_record **record,
                     struct tapline_error *error)
{
	bool forced = is_forced(stock);

	if (stock->waiting && (forced || deferred_has(&stock->deferred, stock->awaited))) {
		free(stock->spent);
		stock->spent = stock->waiting;
		stock->waiting = NULL;
		return give(stock, stock->spent, record, error);
	}
	if (!stock->waiting && (stock->giving || forced)) {
		const struct sorted *held =
			sorter_take(&stock->sorter, forced ? UINT64_MAX : stock->limit);

		if (held)
			return give(stock, held, record, error);
		if (stock->all_read)
			return finish(stock, error);
		stock->giving = false;
	}

	enum step step = read_record(stock, &stock->failure);

	if (step == STEP_OK || step == STEP_WAIT)
		return step;
	stock->all_read = true;
	stock->failed = step == STEP_FAILED;
	stock->cut = step == STEP_CUT || inflater_holds_partial_record(stock->inflater);
	return STEP_OK;
}

void stock_count(const struct stock *stock, struct tapline_totals *totals)
{
	totals->cut = stock->cut || stock->catalog.cut;
	totals->lost = stock->lost > stock->lost_by_count ? stock->lost : stock->lost_by_count;
}
