/* SPDX-License-Identifier: MIT */
/* The replay backend: it arms nothing, and delivers the records of a perf.data file. */
#include <errno.h>
#include <stdlib.h>

#include "backend-replay/native.h"
#include "backend-replay/stock.h"

enum { STEPS_IN_BATCH = 16384 };

struct replay {
	bool is_native, finished;
	uint64_t watermark;
	struct input input;
	struct native native;
	struct stock stock;
};

static int create(const struct tapline_host *host, void **instance, struct tapline_error *error)
{
	struct replay *replay = calloc(1, sizeof(*replay));

	if (!replay)
		return fail_memory(error);
	replay->input.host = host;
	*instance = replay;
	return 0;
}

static void destroy(void *instance)
{
	struct replay *replay = instance;

	native_release(&replay->native);
	stock_release(&replay->stock);
	input_close(&replay->input);
	free(replay);
}

static int open_recording(void *instance, const char *path, const struct tapline_setup *setup,
                          struct tapline_error *error)
{
	struct replay *replay = instance;
	struct input *input = &replay->input;

	if (input_open(input, path, error) != 0)
		return -1;
	if (!input_peek(input, PERF_RECORD_HEADER_SIZE))
		return fail_early_end(input, error);
	replay->is_native = native_recognise(input);
	return replay->is_native ? native_open(&replay->native, input, setup, error)
	                         : stock_open(&replay->stock, input, setup, error);
}

static int drain(void *instance, const struct tapline_sink *sink, uint64_t *watermark,
                 struct tapline_error *error)
{
	struct replay *replay = instance;
	const struct input *input = &replay->input;

	for (unsigned i = 0; i < STEPS_IN_BATCH && !replay->finished; i++) {
		const struct tapline_record *record = NULL;
		enum step step = replay->is_native ? native_next(&replay->native, &record, error)
		                                   : stock_next(&replay->stock, &record, error);

		replay->finished = step == STEP_END || step == STEP_FAILED;
		if (step == STEP_FAILED)
			return -1;
		if (step != STEP_OK)
			break;
		if (!record)
			continue;
		if (record->time > replay->watermark && record->time != TAPLINE_FINISHED)
			replay->watermark = record->time;
		if (!sink->deliver(sink, record))
			break;
	}
	if (input->seekable)
		input->host->progress(input->host, "reading the recording", input->position,
		                      input->size);
	*watermark = replay->finished ? TAPLINE_FINISHED : replay->watermark;
	return 0;
}

static int count(void *instance, struct tapline_totals *totals, struct tapline_error *error)
{
	const struct replay *replay = instance;

	(void)error;
	if (replay->is_native)
		native_count(&replay->native, totals);
	else
		stock_count(&replay->stock, totals);
	return 0;
}

static const struct tapline_backend backend = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_backend, TAPLINE_PLUGIN_BACKEND),
	            .name = "replay", .summary = "reads perf.data files, tapline's and perf's",
	            .create = create, .destroy = destroy },
	.abilities = TAPLINE_CAN_STACKS | TAPLINE_CAN_ORDER,
	.open = open_recording,
	.drain = drain,
	.count = count,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &backend.plugin, NULL };

	return plugins;
}
