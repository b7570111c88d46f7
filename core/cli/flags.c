/* SPDX-License-Identifier: MIT */
/* The options of trace, why, graph and report. Most only override a setting. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/request.h"

enum {
	OPTION_OPERAND = 1, /* getopt's own */
	OPTION_FORMAT = OPTION_OWN,
	OPTION_DRY_RUN,
	OPTION_USE,
	OPTION_KERNEL,
	OPTION_TARGET_NS,
	OPTION_NO_INLINES,
	OPTION_WHOLE_TRAIL,
	OPTION_RERUN,
	OPTION_DEPTH,
	OPTION_INSIDE,
	OPTION_SETTING, /* and those after it */
};

enum { LIVE = MODE_TRACE | MODE_WHY | MODE_GRAPH, ALWAYS = LIVE | MODE_REPORT };

static const struct flag {
	const char *name;
	int option;
	int has_value;
	unsigned modes;
} known_flags[] = {
	{ "help", 'h', no_argument, ALWAYS },
	{ "backend", 'b', required_argument, ALWAYS },
	{ "output", 'o', required_argument, ALWAYS },
	{ "format", OPTION_FORMAT, required_argument, ALWAYS },
	{ "call-graph", 'g', optional_argument, ALWAYS },
	{ "input", 'i', required_argument, MODE_REPORT },
	{ "exec", 'x', required_argument, LIVE },
	{ "module", 'm', required_argument, LIVE },
	{ "kernel", OPTION_KERNEL, no_argument, MODE_TRACE },
	{ "pid", 'p', required_argument, LIVE },
	{ "all", 'a', no_argument, LIVE },
	{ "event", 'e', required_argument, MODE_TRACE },
	{ "use", OPTION_USE, required_argument, MODE_TRACE },
	{ "dry-run", OPTION_DRY_RUN, no_argument, LIVE },
	{ "target-ns", OPTION_TARGET_NS, required_argument, LIVE },
	{ "no-inlines", OPTION_NO_INLINES, no_argument, LIVE },
	{ "rerun", OPTION_RERUN, no_argument, MODE_WHY },
	{ "whole-trail", OPTION_WHOLE_TRAIL, no_argument, MODE_WHY },
	{ "depth", OPTION_DEPTH, required_argument, MODE_GRAPH },
	{ "inside", OPTION_INSIDE, required_argument, MODE_GRAPH },
	/* Keys of [trace]. */
	{ "where", OPTION_SETTING, required_argument, ALWAYS },
	{ "count", OPTION_SETTING + 1, required_argument, ALWAYS },
	{ "duration", OPTION_SETTING + 2, required_argument, ALWAYS },
	{ "hist", OPTION_SETTING + 3, required_argument, ALWAYS },
	{ "weight", OPTION_SETTING + 4, required_argument, ALWAYS },
	{ "stack", OPTION_SETTING + 5, required_argument, ALWAYS },
	{ "stack-depth", OPTION_SETTING + 6, required_argument, ALWAYS },
	{ "stack-size", OPTION_SETTING + 7, required_argument, LIVE },
	{ "max-probes", OPTION_SETTING + 8, required_argument, LIVE },
	{ "by", OPTION_SETTING + 9, required_argument, MODE_TRACE | MODE_REPORT },
	{ "sum", OPTION_SETTING + 10, required_argument, MODE_TRACE | MODE_REPORT },
	{ "top", OPTION_SETTING + 11, required_argument, MODE_TRACE | MODE_REPORT },
	{ "interval", OPTION_SETTING + 12, required_argument, MODE_TRACE | MODE_REPORT },
	{ "ssh", OPTION_SETTING + 13, required_argument, LIVE },
	{ "remote", OPTION_SETTING + 14, required_argument, LIVE },
	{ "link-timeout", OPTION_SETTING + 15, required_argument, LIVE },
};

static const struct option *list_options(struct arena *arena, enum run_mode mode,
                                         const char **letters)
{
	static const struct option shared[] = { CLI_LONG_OPTIONS };
	struct option *options =
		ARENA_ARRAY(arena, struct option, COUNT_OF(shared) + COUNT_OF(known_flags) + 1);
	struct option *next = mempcpy(options, shared, sizeof(shared));

	*letters = "-:" CLI_SHORT_OPTIONS;
	for (const struct flag *flag = known_flags; flag < known_flags + COUNT_OF(known_flags);
	     flag++) {
		if (!(flag->modes & mode))
			continue;
		*next++ = (struct option){ flag->name, flag->has_value, NULL, flag->option };
		if (flag->option < OPTION_SET)
			*letters = arena_format(arena, "%s%c%s", *letters, flag->option,
			                        flag->has_value == required_argument ? ":" : "");
	}
	return options;
}

static int take_setting(struct cli *cli, int option)
{
	const struct flag *flag = known_flags;

	while (flag->option != option)
		flag++;
	const char *name = arena_format(&cli->arena, "--%s", flag->name);

	if (!*optarg)
		return terminal_usage(cli->command, "%s needs a value", name);
	config_add_flag(&cli->config, name, "trace", flag->name, optarg);
	return 0;
}

static int32_t parse_positive(const char *text)
{
	char *end = NULL;
	long long number = strtoll(text, &end, 10);

	return *end || number <= 0 || number > INT32_MAX ? 0 : (int32_t)number;
}

/* Takes what pidof and pgrep print too. */
static int take_pids(struct cli *cli, pid_list *pids)
{
	char *rest = arena_string(&cli->arena, optarg);
	size_t before = pids->count;

	for (const char *word; (word = strsep(&rest, ", \n"));) {
		if (*word && !parse_positive(word))
			return terminal_usage(cli->command, "-p takes process ids, not '%s'", word);
		if (*word)
			LIST_ADD(&cli->arena, pids, parse_positive(word));
	}
	return pids->count > before ? 0 : terminal_usage(cli->command, "-p needs a process id");
}

static void take_object(struct flags *flags, enum tapline_object_kind kind, const char *name)
{
	flags->object = (struct run_probe){ .kind = kind, .object = name };
	flags->object_count++;
}

static int take_recording(struct cli *cli, struct flags *flags)
{
	if (flags->request.recording)
		return terminal_usage(cli->command, "give one recording, not both %s and %s",
		                      flags->request.recording, optarg);
	flags->request.recording = optarg;
	return 0;
}

static int take_operand(struct cli *cli, struct flags *flags)
{
	struct run_probe probe = flags->object;

	if (flags->mode == MODE_REPORT)
		return take_recording(cli, flags);
	if (strchr(optarg, '/') && !strpbrk(optarg, ":;@") && access(optarg, X_OK) == 0)
		return terminal_usage(cli->command,
		                      "%s is a program, not a probe: put -- before the command",
		                      optarg);
	probe.text = optarg;
	LIST_ADD(&cli->arena, &flags->request.probes, probe);
	return 0;
}

/* False if the option is none of those that cannot be wrong. */
static bool take_simple_option(struct cli *cli, struct flags *flags, int option)
{
	if (option == 'b')
		flags->backend = optarg;
	else if (option == 'o')
		LIST_ADD(&cli->arena, &flags->paths, { optarg, flags->formats.count });
	else if (option == OPTION_FORMAT)
		LIST_ADD(&cli->arena, &flags->formats, { optarg, flags->paths.count });
	else if (option == 'x')
		take_object(flags, TAPLINE_OBJECT_PROGRAM, optarg);
	else if (option == 'm')
		take_object(flags, TAPLINE_OBJECT_MODULE, optarg);
	else if (option == OPTION_KERNEL)
		take_object(flags, TAPLINE_OBJECT_KERNEL, NULL);
	else if (option == 'a')
		flags->request.all = true;
	else if (option == OPTION_USE)
		LIST_ADD(&cli->arena, &flags->uses, optarg);
	else if (option == OPTION_INSIDE)
		LIST_ADD(&cli->arena, &flags->insides, optarg);
	else if (option == OPTION_WHOLE_TRAIL)
		flags->whole_trails = true;
	else if (option == OPTION_RERUN)
		flags->may_rerun = true;
	else if (option == OPTION_DRY_RUN)
		flags->dry_run = true;
	else if (option == OPTION_NO_INLINES)
		config_add_flag(&cli->config, "--no-inlines", "trace", "inlines", "no");
	else
		return false;
	return true;
}

/* perf's users will write `--call-graph dwarf`. */
static int take_call_graph(struct cli *cli, struct flags *flags, char **argv)
{
	const char *mode = optarg;

	if (!mode && strcmp(argv[optind - 1], "--call-graph") == 0 && argv[optind] &&
	    text_matches_any("dwarf|fp", argv[optind]))
		mode = argv[optind++];
	if (mode)
		config_add_flag(&cli->config, "--call-graph", "trace", "stack", mode);
	flags->wants_stacks = !mode;
	return 0;
}

static int take_option(struct cli *cli, struct flags *flags, int option, char **argv,
                       const struct option *options)
{
	if (take_simple_option(cli, flags, option))
		return 0;
	if (option == 'e' || option >= OPTION_SETTING)
		return take_setting(cli, option);
	switch (option) {
	case OPTION_OPERAND:
		return take_operand(cli, flags);
	case 'g':
		return take_call_graph(cli, flags, argv);
	case 'i':
		return take_recording(cli, flags);
	case 'p':
		return take_pids(cli, &flags->request.pids);
	case OPTION_DEPTH:
		flags->has_depth = true;
		flags->depth = (uint32_t)parse_positive(optarg);
		return flags->depth || strcmp(optarg, "0") == 0
		               ? 0
		               : terminal_usage(cli->command, "--depth takes a number, not '%s'",
		                                optarg);
	case OPTION_TARGET_NS:
		flags->namespace_pid = parse_positive(optarg);
		return flags->namespace_pid
		               ? 0
		               : terminal_usage(cli->command, "--target-ns takes a process id");
	default:
		return cli_take_option(cli, option, argv, options);
	}
}

static int take_command(struct cli *cli, struct flags *flags, int argc, char **argv)
{
	if (flags->request.all && flags->request.pids.count)
		return terminal_usage(cli->command, "give -a or -p, not both");
	if (flags->mode == MODE_REPORT && optind < argc)
		return terminal_usage(cli->command, "unexpected argument '%s'", argv[optind]);
	if (optind < argc)
		flags->request.command = argv + optind;
	else if (strcmp(argv[argc - 1], "--") == 0)
		return terminal_usage(cli->command, "a command must follow --");
	return 0;
}

int flags_parse(struct cli *cli, struct flags *flags, int argc, char **argv)
{
	const char *letters = NULL;
	const struct option *options = list_options(&cli->arena, flags->mode, &letters);

	flags->words = argv;
	cli->may_be_remote = flags->mode & LIVE;
	for (int option; (option = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
		if (option == 'h') {
			flags->help_shown = true;
			return 0;
		}
		if (take_option(cli, flags, option, argv, options) != 0)
			return EXIT_USAGE;
	}
	return take_command(cli, flags, argc, argv);
}
