/* SPDX-License-Identifier: MIT */
/* tapline plugins: what is loaded, from where, with which options. */
#include <stdlib.h>

#include "cli/backend.h"
#include "cli/cli.h"

static const char help[] =
	"Usage: tapline plugins [OPTIONS]\n"
	"Lists the plugins, the file that each comes from, and its options with their values.\n"
	"\n"
	"  -c, --config FILE            read this INI file too\n"
	"      --set SECTION.KEY=VALUE  override one setting\n"
	"  -h, --help                   show this help\n"
	"\n"
	"The exit status is 1 if a file in a plugin folder cannot be loaded.\n"
	"\n"
	"Example:\n"
	"  tapline plugins --set tapline.plugin_path=/opt/vendor/plugins\n";

static void print_option(struct cli *cli, const char *section, const struct tapline_option *option)
{
	const struct setting *setting = config_find(&cli->config, section, option->key);
	const char *value = config_option_text(&cli->config, section, option);
	struct arena *arena = &cli->arena;
	const char *pair = arena_format(arena, "%s = %s", option->key, value ? value : "");

	print_escaped(
		stdout,
		arena_format(arena, "    %-28s # %s%s%s\n", pair, option->help ? option->help : "",
	                     option->choices ? arena_format(arena, " (%s)", option->choices) : "",
	                     setting ? arena_format(arena, "; set by %s", setting->origin) : ""));
}

static void print_plugin(struct cli *cli, const struct plugin_file *file,
                         const union descriptor *descriptor)
{
	const struct tapline_plugin *plugin = &descriptor->plugin;
	const char *kind = plugin_kind_name(plugin->kind);
	const char *section = arena_format(&cli->arena, "%s.%s", kind, plugin->name);
	struct tapline_error ignored;
	char buffer[SECTION_SIZE];
	bool used = descriptor ==
	            registry_find(cli->services.registry, plugin->kind, plugin->name, &ignored);

	print_escaped(stdout, arena_format(&cli->arena, "%s %s: %s\n    from %s%s\n", kind,
	                                   plugin->name, plugin->summary ? plugin->summary : "",
	                                   file->path, used ? "" : " (hidden by an earlier one)"));
	if (!used)
		return;
	if (plugin->kind == TAPLINE_PLUGIN_OUTPUT && descriptor->output.extensions)
		print_escaped(stdout, arena_format(&cli->arena, "    for files that end in %s\n",
		                                   descriptor->output.extensions));
	for (const struct tapline_option *const *at = plugin->options; at && *at; at++)
		print_option(cli,
		             option_section(&cli->config, descriptor, section, (*at)->key, buffer),
		             *at);
}

static int list_plugins(struct cli *cli)
{
	size_t count = 0;
	const struct plugin_file *files = registry_files(cli->services.registry, &count);
	struct backend_choice choice;
	struct tapline_error ignored;
	int status = EXIT_SUCCESS;

	LIST_EACH (path, &cli->files_read)
		print_escaped(stdout, arena_format(&cli->arena, "settings from %s\n", *path));
	for (unsigned kind = TAPLINE_PLUGIN_ARCH; plugin_kind_name(kind); kind++)
		for (size_t i = 0; i < count; i++)
			LIST_EACH (descriptor, &files[i].plugins)
				if ((*descriptor)->plugin.kind == kind)
					print_plugin(cli, &files[i], *descriptor);
	if (backend_choose(cli, AUTO_BACKEND, true, &choice, &ignored) == 0)
		print_escaped(stdout,
		              arena_format(&cli->arena, "-b auto chooses %s\n", choice.reason));
	for (size_t i = 0; i < count; i++)
		if (files[i].failure)
			status = terminal_error(&cli->terminal, files[i].failure);
	return status;
}

static int run(struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		CLI_LONG_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct tapline_error error;
	int option;

	while ((option = getopt_long(argc, argv, ":h" CLI_SHORT_OPTIONS, options, NULL)) != -1) {
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (cli_take_option(cli, option, argv, options) != 0)
			return EXIT_USAGE;
	}
	if (optind < argc)
		return terminal_usage(cli->command, "unexpected argument '%s'", argv[optind]);
	if (cli_open(cli, &error) < 0)
		return terminal_error(&cli->terminal, &error);
	return list_plugins(cli);
}

int command_plugins(int argc, char **argv)
{
	struct cli cli;

	cli_init(&cli, "plugins");
	return cli_finish(&cli, run(&cli, argc, argv));
}
