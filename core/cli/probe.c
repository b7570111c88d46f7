/* SPDX-License-Identifier: MIT */
/* tapline probe: perf probe's command line. */
#include "cli/probe.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/backend.h"

enum { DEFAULT_MAX_PROBES = 128, HELP_SHOWN = -1 };

enum {
	OPTION_EXTERNS = OPTION_OWN,
	OPTION_RANGE,
	OPTION_FILTER,
	OPTION_NO_INLINES,
	OPTION_MAX_PROBES,
	OPTION_TARGET_NS,
	OPTION_DEMANGLE,
	OPTION_NO_DEMANGLE,
	OPTION_DEMANGLE_KERNEL,
	OPTION_CACHE,
	OPTION_SYMFS,
};

static const char help[] =
	"Usage: tapline probe [OPTIONS] [-a] PROBE\n"
	"       tapline probe [OPTIONS] -d [GROUP:]EVENT | -l [FILTER] | -D PROBE\n"
	"       tapline probe [OPTIONS] -L LINES | -V POINT | -F [FILTER]\n"
	"Shows what can be probed, and defines persistent probes for other tools, as perf probe "
	"does.\n"
	"\n"
	"Actions:\n"
	"  -a, --add PROBE              define a probe that lasts until it is deleted\n"
	"  -d, --del [GROUP:]EVENT      delete probes; takes globs\n"
	"  -l, --list [FILTER]          list the probes that are defined\n"
	"  -D, --definition PROBE       print the kernel's definition, and add nothing\n"
	"  -L, --line LINES             show source lines, numbering those that can be probed:\n"
	"                               FUNC[@FILE] or FILE, then :N, :N-M or :N+COUNT\n"
	"  -V, --vars POINT             show the variables that can be read at a probe point\n"
	"  -F, --funcs [FILTER]         show the functions\n"
	"\n"
	"Target, for the probes that follow it (the default is the running kernel):\n"
	"  -k, --vmlinux FILE           the kernel's debuginfo; any kernel's with -D, -L, -V, -F\n"
	"  -m, --module NAME|FILE       a module, loaded or not\n"
	"  -x, --exec FILE|NAME         a program or a library\n"
	"  -s, --source FOLDER          where the source is\n"
	"      --sysroot FOLDER         another machine's files, for -D, -L, -V and -F\n"
	"      --target-ns PID          find -x in this process's mount namespace\n"
	"\n"
	"Options:\n"
	"  -f, --force                  add even if the name is taken, as NAME_1\n"
	"  -n, --dry-run                say what -a or -d would do\n"
	"      --externs                with -V, show global variables too\n"
	"      --range                  with -V, show where in the function each can be read\n"
	"      --filter FILTER          with -V, -F or -l: globs joined by !, &, | and brackets\n"
	"      --no-inlines             leave out inlined copies of a function\n"
	"      --max-probes N           allow a probe this many sites (128)\n"
	"      --demangle               show C++ names as in the source (the default)\n"
	"      --no-demangle            show them as in the symbol table\n"
	"  -c, --config FILE            read this INI file too\n"
	"      --set SECTION.KEY=VALUE  override one setting\n"
	"  -q, --quiet                  show only results and errors\n"
	"  -v, --verbose                show which files are used, and each definition\n"
	"  -h, --help                   show this help\n"
	"\n"
	"Examples:\n"
	"  tapline probe -s ~/linux -L vfs_read\n"
	"  tapline probe -V vfs_fallocate\n"
	"  tapline probe 'vfs_read count file->f_flags' && perf record -e probe:vfs_read -a\n"
	"  tapline probe -x libc 'malloc%return $retval'\n"
	"  tapline probe -d 'vfs_*'\n";

static const struct option options[] = {
	CLI_LONG_OPTIONS,
	{ "add", required_argument, NULL, 'a' },
	{ "del", required_argument, NULL, 'd' },
	{ "list", optional_argument, NULL, 'l' },
	{ "definition", required_argument, NULL, 'D' },
	{ "line", required_argument, NULL, 'L' },
	{ "vars", required_argument, NULL, 'V' },
	{ "funcs", optional_argument, NULL, 'F' },
	{ "module", required_argument, NULL, 'm' },
	{ "exec", required_argument, NULL, 'x' },
	{ "force", no_argument, NULL, 'f' },
	{ "dry-run", no_argument, NULL, 'n' },
	{ "externs", no_argument, NULL, OPTION_EXTERNS },
	{ "range", no_argument, NULL, OPTION_RANGE },
	{ "filter", required_argument, NULL, OPTION_FILTER },
	{ "no-inlines", no_argument, NULL, OPTION_NO_INLINES },
	{ "max-probes", required_argument, NULL, OPTION_MAX_PROBES },
	{ "target-ns", required_argument, NULL, OPTION_TARGET_NS },
	{ "demangle", no_argument, NULL, OPTION_DEMANGLE },
	{ "no-demangle", no_argument, NULL, OPTION_NO_DEMANGLE },
	{ "demangle-kernel", no_argument, NULL, OPTION_DEMANGLE_KERNEL },
	{ "no-demangle-kernel", no_argument, NULL, OPTION_DEMANGLE_KERNEL },
	{ "cache", no_argument, NULL, OPTION_CACHE },
	{ "symfs", required_argument, NULL, OPTION_SYMFS },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct object *probe_open_object(struct probe_command *command, struct probe_target target,
                                 struct tapline_error *error)
{
	if (target.program)
		return target_program(command->target, target.program, error);
	if (target.module)
		return target_module(command->target, target.module, error);
	return target_kernel(command->target, error);
}

/* The backend that is configured for tracing need not be one that can make definitions. */
static struct plugin_instance *create_definer(struct cli *cli, struct tapline_error *error)
{
	const char *name = config_text(&cli->config, "tapline", "backend", AUTO_BACKEND);
	struct backend_choice choice;

	if (backend_choose(cli, strcasecmp(name, AUTO_BACKEND) ? name : DEFAULT_DEFINER, true,
	                   &choice, error) < 0 ||
	    (!choice.descriptor->backend.render &&
	     backend_choose(cli, DEFAULT_DEFINER, true, &choice, error) < 0))
		return NULL;
	return instance_create(&cli->services, choice.descriptor, error);
}

const struct tapline_backend *probe_backend(struct probe_command *command,
                                            struct tapline_error *error)
{
	if (!command->backend)
		command->backend = create_definer(&command->cli, error);
	if (!command->backend)
		return NULL;
	if (command->backend->descriptor->backend.render)
		return &command->backend->descriptor->backend;
	tapline_error_set(error, ENOTSUP, "the backend cannot make persistent definitions");
	return NULL;
}

void probe_print(struct probe_command *command, const char *format, ...)
{
	struct arena arena = { 0 };
	va_list arguments;

	terminal_clear_progress(&command->cli.terminal);
	va_start(arguments, format);
	print_escaped(stdout, arena_vformat(&arena, format, arguments));
	va_end(arguments);
	arena_release(&arena);
}

void probe_say(struct probe_command *command, const char *format, ...)
{
	va_list arguments;

	if (command->cli.terminal.verbosity < 0)
		return;
	terminal_clear_progress(&command->cli.terminal);
	va_start(arguments, format);
	print_escaped(stderr, arena_vformat(&command->cli.arena, format, arguments));
	va_end(arguments);
}

/* Deleting goes with adding, and comes first. */
static int set_action(struct probe_command *command, int action)
{
	int earlier = command->action;

	if (earlier && earlier != action && !(strchr("ad", earlier) && strchr("ad", action)))
		return terminal_usage("probe", "-%c cannot be used with -%c", action, earlier);
	command->action = earlier == 'a' ? earlier : action;
	return 0;
}

static int add_request(struct probe_command *command, int action, const char *text)
{
	LIST_ADD(&command->cli.arena, &command->requests,
	         (struct probe_request){ .text = text, .target = command->last_target });
	return set_action(command, action);
}

static int take_number(const char *option, int *number)
{
	char *end;

	errno = 0;
	long value = strtol(optarg, &end, 10);

	if (errno != 0 || *end || value < 1 || value > INT_MAX)
		return terminal_usage("probe", "%s takes a positive number, not '%s'", option,
		                      optarg);
	*number = (int)value;
	return 0;
}

static int take_flag(struct probe_command *command, int option, char **argv)
{
	switch (option) {
	case 'f':
		command->force = true;
		return 0;
	case 'n':
		command->dry_run = true;
		return 0;
	case OPTION_EXTERNS:
		command->externs = true;
		return 0;
	case OPTION_RANGE:
		command->ranges = true;
		return 0;
	case OPTION_NO_INLINES:
		command->resolver.no_inlines = true;
		return 0;
	case OPTION_DEMANGLE:
	case OPTION_NO_DEMANGLE:
		command->mangled = option == OPTION_NO_DEMANGLE;
		return 0;
	case OPTION_DEMANGLE_KERNEL: /* --demangle covers the kernel too */
		return 0;
	case OPTION_CACHE:
		return terminal_usage("probe", "there is no --cache\nmarkers need none, and an INI "
		                               "file can keep probes by name");
	case OPTION_SYMFS:
		return terminal_usage("probe",
		                      "there is no --symfs\nname the files with -k, -m or -x, "
		                      "and use --set tapline.debuginfo_path=FOLDER");
	case 'h':
		fputs(help, stdout);
		return HELP_SHOWN;
	default:
		return cli_take_option(&command->cli, option, argv, options);
	}
}

static int take_option(struct probe_command *command, int option, int argc, char **argv)
{
	switch (option) {
	case 'a':
	case 'D':
	case 'L':
	case 'V':
		return add_request(command, option, optarg);
	case 'd':
		LIST_ADD(&command->cli.arena, &command->deletions, optarg);
		return set_action(command, option);
	case 'l':
	case 'F':
		if (optarg || (optind < argc && argv[optind][0] != '-'))
			command->filter = optarg ? optarg : argv[optind++];
		return set_action(command, option);
	case 'm':
		command->last_target = (struct probe_target){ .module = optarg };
		return 0;
	case 'x':
		command->last_target = (struct probe_target){ .program = optarg };
		return 0;
	case OPTION_FILTER:
		command->filter = optarg;
		return 0;
	case OPTION_MAX_PROBES:
		return take_number("--max-probes", &command->max_probes);
	case OPTION_TARGET_NS:
		return take_number("--target-ns", &command->namespace_pid);
	default:
		return take_flag(command, option, argv);
	}
}

static bool has_target(struct probe_target target)
{
	return target.program || target.module;
}

/* What is left is one probe, perhaps after the absolute path of its target. */
static int take_words(struct probe_command *command, string_list words)
{
	const char *first = words.count ? words.items[0] : "";

	if (first[0] == '/' && !strpbrk(first, ":;") && !has_target(command->last_target)) {
		bool is_module = text_matches_any("*.ko|*.ko.*", first);

		command->last_target =
			(struct probe_target){ is_module ? NULL : first, is_module ? first : NULL };
		words.items++;
		words.count--;
	}
	if (words.count == 0)
		return 0;
	if (command->action && !strchr("ad", command->action))
		return terminal_usage("probe",
		                      "unexpected argument '%s'\nquote a probe that has spaces",
		                      words.items[0]);
	return add_request(command, 'a', text_join(&command->cli.arena, &words, " "));
}

/* A target holds for the probes after it. One that comes after them all holds for them all. */
static int settle_targets(struct probe_command *command)
{
	size_t count = command->requests.count;
	struct probe_target *last = &command->last_target;

	if (count == 0 ||
	    memcmp(&command->requests.items[count - 1].target, last, sizeof(*last)) == 0)
		return 0;
	LIST_EACH (request, &command->requests) {
		if (has_target(request->target))
			return terminal_usage("probe", "the last -x or -m is followed by no probe");
		request->target = *last;
	}
	return 0;
}

static int read_command_line(struct probe_command *command, int argc, char **argv)
{
	const char *letters = "-:a:d:l::D:L:V:F::m:x:fnh" CLI_SHORT_OPTIONS;
	string_list words = { 0 };
	int status = 0;

	for (int option;
	     !status && (option = getopt_long(argc, argv, letters, options, NULL)) != -1;)
		if (option == 1)
			LIST_ADD(&command->cli.arena, &words, optarg);
		else
			status = take_option(command, option, argc, argv);
	while (optind < argc)
		LIST_ADD(&command->cli.arena, &words, argv[optind++]);
	if (status != 0 || (status = take_words(command, words)) != 0)
		return status;
	if (!command->action)
		return terminal_usage("probe", "give a probe, or one of -d, -l, -D, -L, -V and -F");
	return settle_targets(command);
}

static int parse_probes(struct probe_command *command, struct tapline_error *error)
{
	if (command->action == 'L')
		return 0;
	LIST_EACH (request, &command->requests)
		if (spec_parse(&command->cli.arena, request->text, &request->spec, error) != 0)
			return -1;
	return 0;
}

static int act(struct probe_command *command, struct tapline_error *error)
{
	struct target_options *target = &command->cli.target_options;

	if (parse_probes(command, error) != 0 || cli_open(&command->cli, error) != 0)
		return -1;
	target->offline = strchr("DLVF", command->action) != NULL;
	target->namespace_pid = command->namespace_pid;
	command->target = command->resolver.target = target_create(target);
	switch (command->action) {
	case 'a':
		return probe_add(command, error);
	case 'd':
		return probe_delete(command, error);
	case 'l':
		return probe_list(command, error);
	case 'D':
		return probe_show_definitions(command, error);
	case 'L':
		return probe_show_lines(command, error);
	case 'V':
		return probe_show_variables(command, error);
	default:
		return probe_show_functions(command, error);
	}
}

int command_probe(int argc, char **argv)
{
	struct probe_command command = { .max_probes = DEFAULT_MAX_PROBES };
	struct tapline_error error;

	cli_init(&command.cli, "probe");
	int status = read_command_line(&command, argc, argv);

	if (status == 0 && act(&command, &error) != 0) {
		fflush(stdout);
		status = command.fails_silently ? EXIT_FAILURE
		                                : terminal_error(&command.cli.terminal, &error);
	}
	instance_destroy(command.backend);
	resolver_release(&command.resolver);
	target_destroy(command.target);
	return cli_finish(&command.cli, status == HELP_SHOWN ? EXIT_SUCCESS : status);
}
