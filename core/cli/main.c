/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/signals.h"

static const struct subcommand {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "graph", command_graph },   { "plugins", command_plugins }, { "probe", command_probe },
	{ "report", command_report }, { "trace", command_trace },     { "why", command_why },
};

static const char help[] =
	"Usage: tapline COMMAND [OPTIONS]\n"
	"Traces the kernel, modules and programs by function, source line and variable.\n"
	"\n"
	"Commands:\n"
	"  trace    arm probes, stream their values, and clean up\n"
	"  why      show which source line made a command or a function fail\n"
	"  graph    show the calls under a function, nested, with times and results\n"
	"  probe    list lines, variables and functions; define persistent probes\n"
	"  report   replay a recording\n"
	"  plugins  list the plugins, where they come from, and their options\n"
	"\n"
	"Options:\n"
	"  -h, --help     show this help; 'tapline COMMAND --help' shows a command's\n"
	"  -V, --version  show the version\n"
	"\n"
	"Examples:\n"
	"  tapline trace 'vfs_read count file->f_flags' -- cat /etc/hostname\n"
	"  tapline trace -x ./app 'work%call n job->name:string' -o hits.csv -- ./app\n"
	"  tapline why vfs_fallocate -- fallocate -l 1 /dev/null\n"
	"  tapline probe -L vfs_read\n";

/* Otherwise the first file opened would take the place of a closed standard stream. */
static void fill_standard_descriptors(void)
{
	for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
		if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			exit(EXIT_FAILURE);
}

static int print_text(const char *text)
{
	return fputs(text, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_command(int argc, char **argv)
{
	struct suggestions near = { .wanted = argv[0] };
	struct tapline_error error = { 0 };

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (strcmp(commands[i].name, argv[0]) == 0)
			return commands[i].run(argc, argv);
		suggestions_offer(&near, commands[i].name);
	}
	if (*argv[0] == '-')
		return terminal_usage(NULL, "%s: options come after the command", argv[0]);
	suggestions_hint(&near, &error);
	return terminal_usage(NULL, "unknown command '%s'\n%s", argv[0], error.hint);
}

int main(int argc, char **argv)
{
	static char error_buffer[BUFSIZ];

	fill_standard_descriptors();
	signals_obey();
	/* Whole lines, so that they do not mix with the traced command's. */
	setvbuf(stderr, error_buffer, _IOLBF, sizeof(error_buffer));
	if (argc < 2) {
		fputs(help, stderr);
		return EXIT_USAGE;
	}
	if (text_matches_any("-V|--version|version", argv[1]))
		return print_text(PACKAGE_STRING "\n");
	if (!text_matches_any("-h|--help|help", argv[1]))
		return run_command(argc - 1, argv + 1);
	if (argc == 2)
		return print_text(help);
	return run_command(2, (char *[]){ argv[2], (char[]){ "--help" }, NULL });
}
