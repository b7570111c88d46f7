/* SPDX-License-Identifier: MIT */
/*
 * What all subcommands share. Each calls cli_init(), gives cli_take_option() the options that it
 * does not handle itself, calls cli_open(), works, and returns what cli_finish() does.
 */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <getopt.h>

#include "cli/terminal.h"
#include "host/instance.h"
#include "object/target.h"
#include "remote/remote.h"

/* A subcommand numbers its own long-only options from OPTION_OWN. */
enum { OPTION_SET = 0x100, OPTION_SYSROOT, OPTION_OWN };

/* Start the subcommand's own short options with ':' or "-:", so that getopt stays silent. */
#define CLI_SHORT_OPTIONS "c:k:s:qv"
// clang-format off
#define CLI_LONG_OPTIONS                                                                           \
	{ "config", required_argument, NULL, 'c' },                                                \
	{ "vmlinux", required_argument, NULL, 'k' },                                               \
	{ "source", required_argument, NULL, 's' },                                                \
	{ "sysroot", required_argument, NULL, OPTION_SYSROOT },                                    \
	{ "quiet", no_argument, NULL, 'q' },                                                       \
	{ "verbose", no_argument, NULL, 'v' },                                                     \
	{ "set", required_argument, NULL, OPTION_SET }
// clang-format on

struct cli {
	const char *command; /* the subcommand's name */
	struct arena arena;
	struct terminal terminal;
	struct config config;
	string_list config_files; /* given with -c */
	bool may_be_remote;       /* the subcommand can trace another machine */

	/* Set by cli_open(). */
	string_list files_read;
	struct services services;
	struct remote *remote; /* NULL: this machine */
	/* For target_create(), once the subcommand has set `offline` and `namespace_pid`. */
	struct target_options target_options;
};

void cli_init(struct cli *cli, const char *command);
/* Takes what getopt_long() returned. Returns 0, or EXIT_USAGE after saying what is wrong. */
int cli_take_option(struct cli *cli, int option, char *const *argv, const struct option *options);
/* Reads and checks the configuration, and finds the plugins. */
int cli_open(struct cli *cli, struct tapline_error *error);
/* A step of that: connects to the agent, if a setting names one. */
int cli_connect(struct cli *cli, struct tapline_error *error);
/*
 * Releases all this: end any instance and target first. Returns the status, or a failure if
 * standard output could not be written.
 */
int cli_finish(struct cli *cli, int status);

/* Each takes its own name as argv[0], and returns the exit status. */
int command_graph(int argc, char **argv);
int command_plugins(int argc, char **argv);
int command_probe(int argc, char **argv);
int command_report(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_why(int argc, char **argv);

#endif
