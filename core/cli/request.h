/* SPDX-License-Identifier: MIT */
/* What trace, why, graph and report share: from flags and settings to a run and its summary. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "cli/cli.h"
#include "run/run.h"

enum run_mode { MODE_TRACE = 1, MODE_WHY = 2, MODE_REPORT = 4, MODE_GRAPH = 8 };

/* The command line, as far as it is not a setting. */
struct flags {
	enum run_mode mode;
	bool help_shown;
	bool dry_run;
	bool wants_stacks;
	bool whole_trails;
	bool may_rerun;
	char *const *words; /* all of it, from the subcommand on */
	const char *backend, *backend_reason;
	int namespace_pid;
	string_list uses;    /* named probes */
	string_list insides; /* functions */
	bool has_depth;
	uint32_t depth;
	/* Each -o and each --format, with how many of the other kind came before it. */
	LIST_OF(struct output_flag {
		const char *value;
		size_t after;
	}) paths,
		formats;
	struct run_probe object; /* of the last -x or -m */
	size_t object_count;
	struct run_request request;
};

/* Each returns 0, or an exit status after saying what is wrong. */
int flags_parse(struct cli *cli, struct flags *flags, int argc, char **argv);
/* Completes flags->request from the settings, all but its target. Destroy its analyses after. */
int request_complete(struct cli *cli, struct flags *flags);

/* why.c: takes over the parts of the request that the analysis handles itself. */
struct analysis *why_of_flags(struct cli *cli, struct flags *flags);

/* The whole of a subcommand. Returns its exit status. */
int request_run(const char *command, enum run_mode mode, const char *help, int argc, char **argv);

void summary_print(struct cli *cli, const struct run_request *request,
                   const struct run_outcome *outcome);

#endif
