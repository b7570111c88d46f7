/* SPDX-License-Identifier: MIT */
/* Replaying a recording. */
#include <errno.h>

#include "base/clock.h"
#include "run/state.h"

enum { FLUSH_PERIOD = 50 * MILLISECOND };

static int read_all(struct run *run, struct tapline_error *error)
{
	uint64_t next_flush = 0;

	for (uint64_t watermark = 0; watermark != TAPLINE_FINISHED;) {
		if (stream_is_done(run))
			return 0;
		if (report_interrupted(run->reporter))
			return tapline_fail(error, EINTR, "interrupted before the recording's end");
		if (stream_drain(run, &watermark, error) < 0)
			return -1;
		/* It may come through a pipe, from a trace that is still running. */
		if (clock_now() >= next_flush) {
			outputs_flush(&run->outputs);
			next_flush = clock_now() + FLUSH_PERIOD;
		}
	}
	return 0;
}

int run_replay(struct run *run, struct tapline_error *error)
{
	const struct run_request *request = &run->request;
	struct tapline_error later;

	if (inputs_check(&run->inputs, &run->outputs, error) < 0 ||
	    run->backend->open(run->backend_instance->state, request->recording, &run->setup,
	                       error) < 0)
		return -1;
	bool is_nested =
		run->types.count && tapline_event_is(run->types.items[0], TAPLINE_TRAIT_NESTED);

	if (!run->stack_mode && !request->no_stacks &&
	    (request->stack_mode || (run->traits.needs_stacks && !is_nested)))
		report_warning(run->reporter, "%s has no stacks: record it with -g",
		               request->recording);
	if (stream_begin(run, error) < 0 || stream_commit(run, error) < 0)
		return -1;
	if (request->started)
		request->started(request->context, request->recording);
	int result = read_all(run, error);

	return stream_end(run, result < 0 ? &later : error) < 0 ? -1 : result;
}
