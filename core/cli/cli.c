/* SPDX-License-Identifier: MIT */
#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/keys.h"
#include "cli/paths.h"
#include "cli/signals.h"
#include "host/config-file.h"

void cli_init(struct cli *cli, const char *command)
{
	*cli = (struct cli){ .command = command };
	terminal_init(&cli->terminal);
	cli->services.config = &cli->config;
	cli->services.reporter = &cli->terminal.reporter;
}

static int take_assignment(struct cli *cli, const char *text)
{
	size_t length = strcspn(text, "=");
	const char *dot = memrchr(text, '.', length);

	if (!dot || !text[length])
		return terminal_usage(cli->command, "--set takes SECTION.KEY=VALUE, not '%s'",
		                      text);
	config_add_flag(&cli->config, "--set",
	                arena_substring(&cli->arena, text, (size_t)(dot - text)),
	                arena_substring(&cli->arena, dot + 1, (size_t)(text + length - dot - 1)),
	                text + length + 1);
	return 0;
}

static int unknown_option(struct cli *cli, const char *word, const struct option *options)
{
	bool is_long = text_starts_with(word, "--");
	const char *name = arena_substring(&cli->arena, word, strcspn(word, "="));
	struct suggestions near = { .wanted = name };
	struct tapline_error error = { 0 };

	for (const struct option *option = options; option->name; option++) {
		if (is_long && optopt && optopt == option->val)
			return terminal_usage(cli->command, "--%s takes no value", option->name);
		suggestions_offer(&near, arena_format(&cli->arena, "--%s", option->name));
	}
	if (optopt)
		return terminal_usage(cli->command, "unknown option -%c", optopt);
	suggestions_hint(&near, &error);
	return terminal_usage(cli->command, "unknown option %s\n%s", name, error.hint);
}

int cli_take_option(struct cli *cli, int option, char *const *argv, const struct option *options)
{
	switch (option) {
	case 'c':
		LIST_ADD(&cli->arena, &cli->config_files, optarg);
		return 0;
	case 'k':
		config_add_flag(&cli->config, "-k", "tapline", "vmlinux", optarg);
		return 0;
	case 's':
		config_add_flag(&cli->config, "-s", "tapline", "source_path", optarg);
		return 0;
	case OPTION_SYSROOT:
		config_add_flag(&cli->config, "--sysroot", "tapline", "sysroot", optarg);
		return 0;
	case 'q':
		cli->terminal.verbosity = -1;
		return 0;
	case 'v':
		cli->terminal.verbosity = MAX(cli->terminal.verbosity, 0) + 1;
		return 0;
	case OPTION_SET:
		return take_assignment(cli, optarg);
	case ':':
		return terminal_usage(cli->command, "%s needs a value", argv[optind - 1]);
	default:
		return unknown_option(cli, argv[optind - 1], options);
	}
}

static int read_config(struct cli *cli, const char *path, enum config_layer layer,
                       struct tapline_error *error)
{
	if (!path)
		return 0;
	if (config_read_file(&cli->config, path, layer, error) == 0) {
		LIST_ADD(&cli->arena, &cli->files_read, path);
		report_detail(cli->services.reporter, "read %s", path);
		return 0;
	}
	if (layer == CONFIG_GIVEN)
		return -1;
	/* Nobody asked for this file, so one that is not ours to use must not stop the work. */
	if (error->code == EPERM) {
		report_warning(cli->services.reporter, "%s\n%s", error->message, error->hint);
		return 0;
	}
	if (error->code != ENOENT && error->code != ENOTDIR && error->code != EACCES)
		return -1;
	report_detail(cli->services.reporter, "%s", error->message);
	return 0;
}

static int read_configs(struct cli *cli, struct tapline_error *error)
{
	if (read_config(cli, path_of_system_config(&cli->arena), CONFIG_SYSTEM, error) < 0 ||
	    read_config(cli, path_of_user_config(&cli->arena), CONFIG_USER, error) < 0)
		return -1;
	LIST_EACH (path, &cli->config_files)
		if (read_config(cli, *path, CONFIG_GIVEN, error) < 0)
			return -1;
	return keys_check_own(&cli->config, error);
}

static int find_plugins(struct cli *cli, struct tapline_error *error)
{
	string_list folders = config_search_path(&cli->config, "tapline", "plugin_path");

	LIST_EACH (setting, &cli->config.settings) {
		const char *value = (*setting)->value;

		if (strcmp((*setting)->key, "plugin_path") != 0 || !*value)
			continue;
		for (const char *at = value - 1; at; at = strchr(at + 1, ':')) {
			if (at[1] == '/' || (text_starts_with(at + 1, "~/") && getenv("HOME")))
				continue;
			tapline_error_set(error, EINVAL, "%s: plugin_path '%s' is not absolute",
			                  (*setting)->origin, value);
			return tapline_fail_hint(error, "plugins are never loaded relative to the "
			                                "current directory: give the whole path");
		}
	}
	LIST_ADD(&cli->arena, &folders, path_of_plugins(&cli->arena));
	cli->services.registry = registry_create(&folders, cli->services.reporter);
	signals_watch_loading(cli->services.registry);
	if (cli->may_be_remote && cli_connect(cli, error) < 0)
		return -1;
	return keys_check_plugins(&cli->services, error);
}

static const char *path_setting(struct cli *cli, const char *key)
{
	const struct setting *setting = config_find(&cli->config, "tapline", key);

	return setting && *setting->value ? config_path(&cli->config, setting, setting->value)
	                                  : NULL;
}

static const char *cache_path(struct cli *cli)
{
	const char *text = config_text(&cli->config, "tapline", "cache_path", NULL);

	if (!text)
		return path_of_cache(&cli->arena);
	return strcasecmp(text, "none") == 0 ? NULL : path_setting(cli, "cache_path");
}

int cli_open(struct cli *cli, struct tapline_error *error)
{
	if (read_configs(cli, error) < 0)
		return -1;
	const char *folder = path_setting(cli, "sysroot");
	struct sysroot *sysroot =
		folder ? sysroot_open(folder, cli->services.reporter, error) : NULL;

	if ((folder && !sysroot) || find_plugins(cli, error) < 0) {
		sysroot_close(sysroot);
		return -1;
	}
	cli->target_options = (struct target_options){
		.system = cli->remote ? remote_system(cli->remote) : NULL,
		.sysroot = sysroot,
		.registry = cli->services.registry,
		.reporter = cli->services.reporter,
		.kernel_path = path_setting(cli, "vmlinux"),
		.debug_paths = config_search_path(&cli->config, "tapline", "debuginfo_path"),
		.source_paths = config_search_path(&cli->config, "tapline", "source_path"),
		.cache_path = cache_path(cli),
	};
	return 0;
}

int cli_finish(struct cli *cli, int status)
{
	terminal_clear_progress(&cli->terminal);
	if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
		fprintf(stderr, "tapline: cannot write to standard output: %s\n", strerror(errno));
		status = EXIT_FAILURE;
	}
	remote_close(cli->remote);
	sysroot_close(cli->target_options.sysroot);
	signals_watch_loading(NULL);
	registry_destroy(cli->services.registry);
	config_release(&cli->config);
	arena_release(&cli->arena);
	return status;
}
