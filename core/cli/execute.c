/* SPDX-License-Identifier: MIT */
/* Carries out trace, why, graph or report. */
#include <errno.h>
#include <stdlib.h>

#include "cli/exhaustion.h"
#include "cli/request.h"
#include "cli/signals.h"

struct execution {
	struct cli cli;
	struct flags flags;
	struct run *run;
};

static void announce(void *context, const char *what)
{
	struct execution *execution = context;
	const struct run_request *request = &execution->flags.request;
	struct terminal *terminal = &execution->cli.terminal;

	terminal_clear_progress(terminal);
	/* A line of progress would be mixed up with other output. */
	LIST_EACH (output, &request->outputs)
		if (!output->path)
			terminal->shows_progress = false;
	if (request->command)
		terminal->shows_progress = false;
	if (!request->command && !request->recording)
		terminal_note(terminal, "tracing %s; Ctrl-C ends", what);
	else if (!request->recording)
		report_detail(&terminal->reporter, "tracing %s", what);
}

static int explain(struct execution *execution)
{
	bool complete = false;

	print_escaped(stdout, run_explain(execution->run, &complete));
	print_escaped(stdout, arena_format(&execution->cli.arena, "backend %s\n",
	                                   execution->flags.backend_reason));
	return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Once the probes are gone. The error is NULL if all went well. */
static void conclude(struct execution *execution, const struct tapline_error *error)
{
	struct cli *cli = &execution->cli;
	const struct run_outcome *outcome = run_outcome(execution->run);
	bool delivered = false;

	signals_note_end();
	/* One that is merely slow gets a moment even after a second signal. */
	for (int chances = 10; !delivered && chances > 0; chances -= signals_insisted())
		delivered = run_deliver(execution->run);
	run_drop_readers(execution->run);
	if (!delivered)
		report_warning(&cli->terminal.reporter,
		               "gave up on a reader that has not taken the end of the output");
	if (error)
		terminal_error(&cli->terminal, error);
	if (outcome->started)
		summary_print(cli, &execution->flags.request, outcome);
}

static void rescue(void *context)
{
	struct execution *execution = context;
	struct tapline_error error;

	tapline_error_set(&error, ENOMEM, "out of memory");
	run_abandon(execution->run);
	conclude(execution, &error);
}

static int carry_out(struct execution *execution)
{
	struct cli *cli = &execution->cli;
	const struct flags *flags = &execution->flags;
	struct run *run = execution->run;
	const struct run_outcome *outcome = run_outcome(run);
	bool is_replay = flags->mode == MODE_REPORT;
	struct tapline_error error;

	if (!is_replay && run_plan(run, &error) < 0)
		return terminal_error(&cli->terminal, &error);
	if (flags->dry_run)
		return explain(execution);
	signals_catch();
	exhaustion_watch(rescue, execution);
	int result = is_replay ? run_replay(run, &error) : run_trace(run, &error);

	exhaustion_watch(NULL, NULL);
	conclude(execution, result < 0 ? &error : NULL);
	return result < 0 ? EXIT_FAILURE : outcome->command_status;
}

static int run_on_target(struct execution *execution)
{
	struct cli *cli = &execution->cli;
	struct flags *flags = &execution->flags;
	struct tapline_error error;

	cli->target_options.offline = flags->dry_run || flags->mode == MODE_REPORT;
	cli->target_options.namespace_pid = flags->namespace_pid;
	cli->target_options.pids = flags->request.pids.items;
	cli->target_options.pid_count = flags->request.pids.count;
	cli->target_options.command_words = flags->request.command;
	if (flags->request.command && !flags->request.pids.count)
		cli->target_options.command = flags->request.command[0];
	flags->request.target = target_create(&cli->target_options);
	flags->request.started = announce;
	flags->request.context = execution;
	flags->request.config_files = cli->files_read;
	flags->request.wake_signal = SIGNAL_TO_WAKE;
	execution->run = run_create(&flags->request, &error);
	int status = execution->run ? carry_out(execution) : terminal_error(&cli->terminal, &error);

	run_destroy(execution->run);
	LIST_EACH (analysis, &flags->request.analyses)
		(*analysis)->ops->destroy(*analysis);
	target_destroy(flags->request.target);
	return status;
}

static int execute(struct execution *execution, const char *help, int argc, char **argv)
{
	struct cli *cli = &execution->cli;
	struct tapline_error error;
	int status = flags_parse(cli, &execution->flags, argc, argv);

	if (status != 0)
		return status;
	if (execution->flags.help_shown) {
		fputs(help, stdout);
		return EXIT_SUCCESS;
	}
	if (cli_open(cli, &error) < 0) {
		terminal_error(&cli->terminal, &error);
		/* The message starts with where the setting came from. */
		return error.code == EINVAL && *error.message == '-' ? EXIT_USAGE : EXIT_FAILURE;
	}
	status = request_complete(cli, &execution->flags);
	return status != 0 ? status : run_on_target(execution);
}

int request_run(const char *command, enum run_mode mode, const char *help, int argc, char **argv)
{
	struct execution execution = { .flags.mode = mode };

	cli_init(&execution.cli, command);
	return cli_finish(&execution.cli, execute(&execution, help, argc, argv));
}
