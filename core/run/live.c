/* SPDX-License-Identifier: MIT */
/* A live trace: arm, start, drain until there is a reason to end, stop, and drain the rest. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "run/state.h"

enum {
	IDLE_MILLISECONDS = 10,
	FLUSH_PERIOD = 25 * MILLISECOND,
	LOOK_PERIOD = 100 * MILLISECOND, /* at the processes given with -p */
	LARGE_BATCH = 32,                /* more is probably waiting */
	LAG = 100 * MILLISECOND,
	TIME_TO_FINISH = 2 * SECOND,
	/* For a command that has had the same Ctrl-C to clean up by itself. */
	PATIENCE = 250 * MILLISECOND,
	READER_PRIORITY = -10,
	FRAME_POINTER_STACK_SIZE = 512,
	/* Beyond this much for a slow reader, hits wait in the backend, which counts its drops. */
	MAX_BACKLOG = 2 << 20,
	/* To see the last event that is wanted, and so to end, all before it must be taken. */
	MAX_BACKLOG_WITH_COUNT = 256 << 20,
	TIME_FOR_HEADER = 100 * MILLISECOND,
};

static int list_processes(struct run *run, pid_list *pids, struct tapline_error *error)
{
	LIST_EACH (given, &run->request.pids) {
		int32_t pid = run->traced->find_process(run->traced, *given);
		bool repeated = false;

		if (!pid)
			return tapline_fail(error, ESRCH, "there is no process %d to trace",
			                    *given);
		LIST_EACH (earlier, pids)
			repeated |= *earlier == pid;
		if (!repeated)
			LIST_ADD(&run->arena, pids, pid);
	}
	return 0;
}

static void find_consumers(const struct run *run, struct consumers *consumers)
{
	string_list paths = { 0 };

	LIST_EACH (output, &run->request.outputs)
		LIST_ADD(&consumers->arena, &paths, output->path);
	run->traced->find_consumers(run->traced, &paths, consumers);
}

static void exclude_consumers(struct run *run, pid_list *excluded)
{
	if (run->round == 0)
		find_consumers(run, &run->consumers);
	LIST_EACH (pid, &run->consumers.pids)
		LIST_ADD(&run->arena, excluded, *pid);
}

/* One that was asked for by its id is traced all the same. */
static void warn_of_consumers(const struct run *run, const pid_list *pids)
{
	struct consumers consumers = { 0 };

	find_consumers(run, &consumers);
	LIST_EACH (pid, pids)
		if (consumers_include(&consumers, *pid))
			report_warning(
				run->reporter,
				"process %d carries the output, so each event may cause more\n"
				"write to a file with -o",
				*pid);
	consumers_release(&consumers);
}

/* A command that only sets how long the trace lasts runs once, through all the rounds. */
static bool starts_command(const struct run *run)
{
	return run->request.command &&
	       (run->round == 0 || run->backend_request.scope == TAPLINE_SCOPE_COMMAND);
}

static int set_scope(struct run *run, struct tapline_error *error)
{
	struct tapline_request *request = &run->backend_request;
	pid_list pids = { 0 };
	pid_list excluded = { 0 };

	LIST_ADD(&run->arena, &excluded, run->traced->own_pid(run->traced));
	if (list_processes(run, &pids, error) < 0)
		return -1;
	if (pids.count) {
		request->scope = TAPLINE_SCOPE_PROCESSES;
		warn_of_consumers(run, &pids);
	} else if (run->request.command && !run->request.all) {
		request->scope = TAPLINE_SCOPE_COMMAND;
	} else {
		exclude_consumers(run, &excluded);
	}
	if (starts_command(run) &&
	    run->traced->prepare_command(run->traced, &run->command, run->request.command,
	                                 run->outputs.own_standard_output, error) < 0)
		return -1;
	if (request->scope == TAPLINE_SCOPE_COMMAND)
		LIST_ADD(&run->arena, &pids, run->command.pid);
	request->pids = pids.items;
	request->pid_count = (uint32_t)pids.count;
	request->excluded_pids = excluded.items;
	request->excluded_pid_count = (uint32_t)excluded.count;
	return 0;
}

static uint32_t user_stack_size(const struct run *run, const struct tapline_arch *arch)
{
	if (!run->stack_mode)
		return 0;
	if (run->stack_mode == TAPLINE_STACK_FRAME_POINTERS &&
	    !(arch->flags & TAPLINE_ARCH_NO_USER_CHAIN))
		return MIN(run->request.stack_size, (uint32_t)FRAME_POINTER_STACK_SIZE);
	return run->request.stack_size;
}

/* Their threads must exist before the backend is told whom not to trace. */
static int start_relays(struct run *run, struct tapline_error *error)
{
	int unused;

	if (outputs_relay(&run->outputs, &run->relays, error) < 0)
		return -1;
	return relays_add(&run->relays, STDERR_FILENO, &unused, error);
}

static int arm(struct run *run, struct tapline_error *error)
{
	struct tapline_request *request = &run->backend_request;
	const struct tapline_arch *arch = registry_arch_of_machine(run->request.services->registry,
	                                                           run->system.machine_name, error);

	if (!arch)
		return -1;
	*request = (struct tapline_request){
		.size = sizeof(*request),
		.arch = arch,
		.tracepoints = run->tracepoints.items,
		.tracepoint_count = (uint32_t)run->tracepoints.count,
		.stack_mode = run->stack_mode,
		.stack_depth = run->request.stack_depth,
		.user_stack_size = user_stack_size(run, arch),
		.wants_mappings = (run->outputs.needs & TAPLINE_NEEDS_SIDE_RECORDS) ||
		                  (run->plan && run->plan->wants_mappings),
	};
	if (run->plan) {
		request->sites = run->arming->sites;
		request->site_count = (uint32_t)run->plan->sites.count;
	}
	if ((run->round == 0 && outputs_open_special(&run->outputs, error) < 0) ||
	    set_scope(run, error) < 0 || (run->round == 0 && start_relays(run, error) < 0) ||
	    run->backend->arm(run->backend_instance->state, request, &run->setup, error) < 0)
		return -1;
	if (report_interrupted(run->reporter))
		return tapline_fail(error, EINTR, "interrupted");
	return run->plan ? arming_check(run->arming, run->reporter, error) : 0;
}

static const char *what_is_armed(struct run *run)
{
	struct arena *arena = &run->arena;
	size_t sites = run->plan ? run->plan->sites.count - run->arming->refused_count : 0;
	size_t tracepoints = 0;
	string_list parts = { 0 };

	LIST_EACH (type, &run->types)
		tracepoints += (*type)->kind == TAPLINE_EVENT_TRACEPOINT;
	if (sites || !tracepoints)
		LIST_ADD(arena, &parts, text_counted(arena, sites, "site"));
	if (tracepoints)
		LIST_ADD(arena, &parts, text_counted(arena, tracepoints, "tracepoint"));
	return text_join(arena, &parts, " and ");
}

/* A header must come before anything that the command prints. */
static void write_headers(struct run *run)
{
	uint64_t deadline = clock_now() + TIME_FOR_HEADER;

	outputs_flush(&run->outputs);
	while (relays_backlog(&run->relays) && clock_now() < deadline)
		poll(NULL, 0, 1);
}

/* Or busy threads would starve the reading of their own hits. A user's own choice stands. */
static void raise_priority(struct run *run)
{
	run->has_raised_priority = getpriority(PRIO_PROCESS, 0) == 0 &&
	                           setpriority(PRIO_PROCESS, 0, READER_PRIORITY) == 0;
}

static int start(struct run *run, struct tapline_error *error)
{
	const struct tapline_request *request = &run->backend_request;

	if (stream_begin(run, error) < 0)
		return -1;
	symbolizer_prepare(run->symbolizer, request);
	write_headers(run);
	raise_priority(run);
	if (run->backend->start(run->backend_instance->state, error) < 0)
		return -1;
	run->flowing = true;
	if (run->events)
		events_trust(run->events, run->traced->now(run->traced), UINT64_MAX);
	/* After the start, so that nothing can change unseen in between. */
	symbolizer_synthesize(run->symbolizer, request, run->stack_mode || request->wants_mappings,
	                      &run->sink);
	if (!run->command.pid && stream_commit(run, error) < 0)
		return -1;
	if (run->request.started && run->round == 0)
		run->request.started(run->request.context, what_is_armed(run));
	return starts_command(run) &&
	                       run->traced->release_command(run->traced, &run->command, error) < 0
	               ? -1
	               : stream_commit(run, error);
}

static bool processes_have_ended(const struct run *run)
{
	const struct tapline_request *request = &run->backend_request;

	for (uint32_t i = 0; i < request->pid_count; i++)
		if (run->traced->find_process(run->traced, request->pids[i]))
			return false;
	return request->scope == TAPLINE_SCOPE_PROCESSES;
}

static void wait_for_records(int descriptor)
{
	struct pollfd waited = { .fd = descriptor, .events = POLLIN };

	if (poll(&waited, 1, IDLE_MILLISECONDS) > 0 && !(waited.revents & POLLIN))
		poll(NULL, 0, IDLE_MILLISECONDS);
}

static int follow(struct run *run, struct tapline_error *error)
{
	void *state = run->backend_instance->state;
	int descriptor = run->backend->descriptor ? run->backend->descriptor(state) : -1;
	uint64_t next_flush = 0;
	uint64_t next_look = 0;
	uint64_t max_backlog = run->request.count ? MAX_BACKLOG_WITH_COUNT : MAX_BACKLOG;

	if (run->round == 0 || starts_command(run))
		run->began = clock_now();
	for (uint64_t watermark = 0;;) {
		bool is_held_up = relays_backlog(&run->relays) > max_backlog;

		run->delivered = 0;
		if (!is_held_up && stream_drain(run, &watermark, error) < 0)
			return -1;
		uint64_t now = clock_now();
		bool busy =
			run->delivered >= LARGE_BATCH || (run->delivered && watermark + LAG < now);

		if (watermark == TAPLINE_FINISHED || stream_is_done(run) ||
		    report_interrupted(run->reporter) || (run->leader && run->leader->has_enough) ||
		    run->traced->command_has_ended(run->traced, &run->command) ||
		    stream_is_overdue(run))
			return 0;
		if (now >= next_look) {
			known_stacks_watch_modules(&run->known_stacks, run->symbolizer, watermark);
			if (!run->command.pid && processes_have_ended(run))
				return 0;
			next_look = now + LOOK_PERIOD;
		}
		if (now >= next_flush) {
			outputs_flush(&run->outputs);
			outputs_check_readers(&run->outputs);
			next_flush = now + FLUSH_PERIOD;
		}
		if (!busy)
			wait_for_records(is_held_up ? -1 : descriptor);
	}
}

static int stop(struct run *run, struct tapline_error *error)
{
	uint64_t watermark = 0;

	if (run->events)
		events_trust(run->events, 0, run->traced->now(run->traced));
	run->flowing = false;
	/* That is for good, and the next round's command is to write where the first one's did. */
	if (!run->leader)
		relays_divert(&run->relays);
	if (run->backend->stop(run->backend_instance->state, error) < 0)
		return -1;
	outputs_check_readers(&run->outputs);
	for (uint64_t last_heard = clock_now();
	     watermark != TAPLINE_FINISHED && !stream_is_done(run);) {
		if (stream_drain(run, &watermark, error) < 0)
			return -1;
		if (run->delivered || watermark == TAPLINE_FINISHED)
			last_heard = clock_now();
		else if (clock_now() - last_heard > TIME_TO_FINISH)
			return tapline_fail(error, ETIMEDOUT,
			                    "the backend %s never finished draining",
			                    run->backend->plugin.name);
		else
			poll(NULL, 0, 1);
	}
	return 0;
}

/* Each step runs whatever came of those before it; the first failure is the one to tell. */
static int run_to_end(struct run *run, struct tapline_error *error)
{
	struct tapline_error later;
	int result = follow(run, error);

	result |= stop(run, result < 0 ? &later : error);
	result |= stream_end(run, result < 0 ? &later : error);
	return result;
}

static int command_status(const struct run *run)
{
	int status = run->command.status;
	int number = status - STATUS_OF_SIGNALS;

	/* The command shared the terminal's Ctrl-C, or the closed pipe. */
	if (report_interrupted(run->reporter) &&
	    (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT))
		return 0;
	return run->outputs.broken && number == SIGPIPE ? 0 : status;
}

static void finish_command(struct run *run)
{
	run->traced->finish_command(run->traced, &run->command,
	                            report_interrupted(run->reporter) ? PATIENCE : 0,
	                            run->reporter);
}

static bool can_repeat(struct run *run)
{
	if (report_interrupted(run->reporter) || stream_is_done(run))
		return false;
	if (run->backend_request.scope == TAPLINE_SCOPE_COMMAND)
		return true;
	return run->leader->has_enough && !stream_is_overdue(run) && !processes_have_ended(run) &&
	       !run->traced->command_has_ended(run->traced, &run->command);
}

/* Returns whether the analysis wants another. */
static bool run_round(struct run *run, int *result, struct tapline_error *error)
{
	struct tapline_error later;

	*result = follow(run, error);
	*result |= stop(run, *result < 0 ? &later : error);
	*result |= stream_end_round(run, *result < 0 ? &later : error);
	run_end_backend(run);
	if (run->backend_request.scope == TAPLINE_SCOPE_COMMAND)
		finish_command(run);
	/* Or the next command would inherit it. */
	if (run->has_raised_priority)
		setpriority(PRIO_PROCESS, 0, 0);
	struct round round = { true, *result == 0 && can_repeat(run), run->command.status };
	bool goes_on = run->leader->ops->end_round(run->leader, &round);

	outputs_flush(&run->outputs);
	return goes_on && round.can_be_repeated;
}

static int run_rounds(struct run *run, struct tapline_error *error)
{
	struct tapline_error later;
	int result = 0;

	while (run_round(run, &result, error)) {
		if (run_plan_again(run, error) == 0 && arm(run, error) == 0 &&
		    start(run, error) == 0)
			continue;
		/* What the earlier rounds have found is still worth having. */
		result = error->code == EINTR || error->code == ESRCH ? 0 : -1;
		run->flowing = false;
		run_end_backend(run);
		run->leader->ops->end_round(run->leader, &(struct round){ 0 });
		break;
	}
	relays_divert(&run->relays);
	return result | stream_end(run, result < 0 ? &later : error);
}

int run_trace(struct run *run, struct tapline_error *error)
{
	run->system = run->traced->describe(run->traced, &run->arena);
	int result = arm(run, error) < 0 || start(run, error) < 0 ? -1
	             : run->leader                                ? run_rounds(run, error)
	                                                          : run_to_end(run, error);

	run_disarm(run);
	run->outcome.untraced = text_join(&run->arena, &run->consumers.names, ", ");
	finish_command(run);
	run->outcome.command_status = command_status(run);
	return result;
}
