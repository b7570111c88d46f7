/* SPDX-License-Identifier: MIT */
/* tapline why: which lines made this call fail. */
#include "analysis/why/why.h"

#include <glob.h>
#include <poll.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "analysis/origin/origin.h"
#include "analysis/origin/syscalls.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/request.h"
#include "filter/where.h"

// clang-format off
static const char help[] =
	"Usage: tapline why [OPTIONS] [--rerun] [SYSCALL | FUNCTION] [-- COMMAND...]\n"
	"Explains the failed system call that stopped COMMAND: follows its error down to the\n"
	"test where it began, and prints that, then the way up. One run gives the likeliest\n"
	"tests; with --rerun, up to 5 make sure. With -p or -a, it goes deeper each time that\n"
	"the failure recurs.\n"
	"\n"
	"For each call of FUNCTION that fails, shows its arguments, the error, and the source\n"
	"lines that it ran up to the test that sent it to the exit; with --rerun, follows one\n"
	"such call down. A call fails if it returns a negative errno, an error pointer, NULL or\n"
	"false. 'FUNCTION VALUE...' shows those values, not the parameters.\n"
	"\n"
	"Where the function is (by default, in the running kernel):\n"
	HELP_TARGET
	"\n"
	HELP_SCOPE
	"\n"
	"What to record:\n"
	"      --rerun             COMMAND may be run again\n"
	"      --where EXPR        which failure to explain, such as 'retval == -EACCES'\n"
	"      --whole-trail       show all the lines that ran, and every candidate\n"
	HELP_STACKS
	"      --count N           end after N failures\n"
	"      --duration TIME     end after a time such as 10s or 200ms\n"
	"      --dry-run           print the plan and arm nothing; needs no root\n"
	"\n"
	HELP_OUTPUT
	"\n"
	HELP_GENERAL
	"\n"
	"The exit status is 0, 1 for a failure, 2 for wrong usage, or else COMMAND's own.\n"
	"\n"
	"Examples:\n"
	"  tapline why --rerun -- mount -t tmpfs -o size=12q none /mnt\n"
	"  tapline why connect -p 4711\n"
	"  tapline why -s /usr/src/linux vfs_fallocate -- fallocate -l 1 /dev/null\n"
	"  tapline why -x ./app parse_header --where 'retval != 0' -- ./app broken.dat\n";
// clang-format on

static const char *quoted(struct arena *arena, const char *word)
{
	const char *text = "";

	if (*word &&
	    !word[strspn(
		    word,
		    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%")])
		return word;
	for (const char *quote; (quote = strchr(word, '\'')); word = quote + 1)
		text = arena_format(arena, "%s%.*s'\\''", text, (int)(quote - word), word);
	return arena_format(arena, "'%s%s'", text, word);
}

static const char *command_line_to_rerun(struct arena *arena, char *const *words)
{
	string_list parts = { 0 };

	LIST_ADD(arena, &parts, "tapline why --rerun");
	while (*++words)
		LIST_ADD(arena, &parts, quoted(arena, *words));
	return text_join(arena, &parts, " ");
}

static bool always(void *context, const char *so_far)
{
	(void)context, (void)so_far;
	return true;
}

static bool never(void *context, const char *so_far)
{
	(void)context, (void)so_far;
	return false;
}

/* Only someone who is at the terminal, and sees the question, can answer it. */
static bool ask(void *context, const char *so_far)
{
	struct cli *cli = context;
	char answer[64] = "";

	if (tcgetpgrp(STDIN_FILENO) != getpgrp() || cli->terminal.verbosity < 0)
		return false;
	terminal_note(&cli->terminal, "%s", so_far);
	/* What was typed for the command is no answer. */
	tcflush(STDIN_FILENO, TCIFLUSH);
	fputs("Run the command again, up to 4 more times, to see more? [y/N] ", stderr);
	fflush(stderr);
	while (poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 100) <= 0)
		if (report_interrupted(&cli->terminal.reporter))
			return false;
	return read(STDIN_FILENO, answer, sizeof(answer) - 1) > 0 &&
	       text_matches_any("[yY]\n|[yY]es\n", answer);
}

static void tell(void *context, const char *progress)
{
	terminal_note(&((struct cli *)context)->terminal, "%s", progress);
}

/* A source that is not the kernel's own is found out, and not used. */
static void add_usual_sources(struct cli *cli)
{
	string_list *paths = &cli->target_options.source_paths;
	glob_t found;

	if (paths->count ||
	    glob("/usr/src/linux{,-source-*}/mm", GLOB_BRACE | GLOB_ONLYDIR, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		LIST_ADD(&cli->arena, paths,
		         arena_substring(&cli->arena, found.gl_pathv[i],
		                         strlen(found.gl_pathv[i]) - strlen("/mm")));
	globfree(&found);
}

struct analysis *why_of_flags(struct cli *cli, struct flags *flags)
{
	struct run_request *request = &flags->request;
	const struct run_probe *probe = request->probes.items;
	bool in_kernel = !request->probes.count || probe->kind != TAPLINE_OBJECT_PROGRAM;
	bool is_syscall = request->probes.count && probe->kind == TAPLINE_OBJECT_KERNEL &&
	                  syscall_exists(probe->text);

	if (request->probes.count && !is_syscall && !flags->may_rerun)
		return why_create(&(struct why_options){
			.has_own_test = request->where != NULL,
			.tests_result =
				request->where && (where_mentions(request->where, "retval") ||
		                                   where_mentions(request->where, "$retval")),
			.whole_trails = flags->whole_trails,
			.command_line = command_line_to_rerun(&cli->arena, flags->words),
			.reporter = cli->services.reporter,
		});
	struct origin_options options = {
		.syscall = is_syscall ? probe->text : NULL,
		.where = request->where,
		.count = request->count,
		.reruns = request->command && !request->pids.count && !request->all,
		.watches_all = request->all || (!request->command && !request->pids.count),
		.whole_trails = flags->whole_trails,
		.command_line = command_line_to_rerun(&cli->arena, flags->words),
		.reporter = cli->services.reporter,
		/* Later, standard error may be a relay to the terminal. */
		.may_rerun = flags->may_rerun        ? always
		             : isatty(STDERR_FILENO) ? ask
		                                     : never,
		.tell = tell,
		.context = cli,
	};

	request->probes.count -= is_syscall;
	request->where = NULL;
	request->count = 0;
	request->stack_mode = TAPLINE_STACK_NONE;
	request->no_stacks = true;
	if (in_kernel)
		add_usual_sources(cli);
	return origin_create(&options);
}

int command_why(int argc, char **argv)
{
	return request_run("why", MODE_WHY, help, argc, argv);
}
