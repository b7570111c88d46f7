/* SPDX-License-Identifier: MIT */
/* Makes a run's request out of the flags and the settings. */
#include "cli/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/graph/graph.h"
#include "analysis/table/table.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/backend.h"
#include "cli/keys.h"
#include "filter/where.h"

enum { DEEPEST_STACK = 8192, LARGEST_STACK_COPY = 65528 };

/* A bad flag is wrong usage; a bad file is a failure. */
static int reject(struct cli *cli, const struct setting *setting, const char *expected)
{
	struct tapline_error error;

	tapline_error_set(&error, EINVAL, "%s: '%s' is no value for %s", setting->origin,
	                  setting->value, setting->key);
	tapline_error_hint(&error, "give %s", expected);
	terminal_error(&cli->terminal, &error);
	return setting->layer == CONFIG_FLAGS ? EXIT_USAGE : EXIT_FAILURE;
}

/* The section's own module or program, else the one given. */
static struct run_probe object_of_section(struct cli *cli, const char *section,
                                          struct run_probe otherwise)
{
	const struct setting *program = config_find(&cli->config, section, "exec");
	const struct setting *module = config_find(&cli->config, section, "module");
	const struct setting *setting = program && *program->value ? program : module;

	if (!setting || !*setting->value)
		return otherwise;
	if (setting == module && strcasecmp(setting->value, "kernel") == 0)
		return (struct run_probe){ .kind = TAPLINE_OBJECT_KERNEL };
	const char *path = config_path(&cli->config, setting, setting->value);
	/*
	 * A bare name is a command, a library or a module, unless such a program lies beside the
	 * file.
	 */
	bool is_path =
		strchr(setting->value, '/') || strstr(setting->value, ".ko") ||
		(setting == program && setting->layer != CONFIG_FLAGS && file_is_regular(path));

	return (struct run_probe){
		.kind = setting == program ? TAPLINE_OBJECT_PROGRAM : TAPLINE_OBJECT_MODULE,
		.object = is_path ? path : setting->value,
	};
}

static int add_section(struct cli *cli, struct flags *flags, const char *section,
                       struct run_probe object)
{
	setting_list texts = config_all(&cli->config, section, "probe");
	const char *name = strchr(section, '.');
	struct run_probe probe = name ? object_of_section(cli, section, object) : object;
	struct tapline_error error;

	if (name && texts.count == 0) {
		tapline_error_set(&error, EINVAL, "[%s] has no probe", section);
		tapline_error_hint(&error, "add a line such as: probe = vfs_read count");
		return terminal_error(&cli->terminal, &error);
	}
	if (config_text(&cli->config, section, "exec", NULL) &&
	    config_text(&cli->config, section, "module", NULL)) {
		tapline_error_set(&error, EINVAL, "%s: [%s] has both exec and module",
		                  config_find(&cli->config, section, "module")->origin, section);
		return terminal_error(&cli->terminal, &error);
	}
	probe.name = name && texts.count == 1 ? name + 1 : NULL;
	LIST_EACH (text, &texts) {
		probe.text = (*text)->value;
		probe.origin = (*text)->origin;
		LIST_ADD(&cli->arena, &flags->request.probes, probe);
	}
	return 0;
}

static const char *find_name(const string_list *names, const char *wanted)
{
	LIST_EACH (name, names)
		if (strcasecmp(*name, wanted) == 0)
			return *name;
	return NULL;
}

static string_list probe_names(struct cli *cli, enum config_layer lowest)
{
	string_list names = { 0 };

	LIST_EACH (setting, &cli->config.settings) {
		const char *section = (*setting)->section;

		if ((*setting)->layer >= lowest && text_starts_with(section, "probe.") &&
		    !find_name(&names, section + strlen("probe.")))
			LIST_ADD(&cli->arena, &names, section + strlen("probe."));
	}
	return names;
}

static int unknown_probe_name(struct cli *cli, const char *wanted, const string_list *names)
{
	struct suggestions near = { .wanted = wanted };
	struct tapline_error error;

	tapline_error_set(&error, ENOENT, "no INI file has a section [probe.%s]", wanted);
	LIST_EACH (name, names)
		suggestions_offer(&near, *name);
	if (!suggestions_hint(&near, &error) && names->count)
		tapline_error_hint(&error, "there are: %s", text_join(&cli->arena, names, ", "));
	return terminal_error(&cli->terminal, &error);
}

/* Those named with --use, from any file; or else all in the files given with -c. */
static int add_configured_probes(struct cli *cli, struct flags *flags, struct run_probe object)
{
	const struct setting *unnamed = config_find(&cli->config, "trace", "probe");
	string_list names = probe_names(cli, flags->uses.count ? CONFIG_SYSTEM : CONFIG_GIVEN);
	int status = 0;

	if (!flags->uses.count && unnamed && unnamed->layer >= CONFIG_GIVEN)
		status = add_section(cli, flags, "trace", object);
	LIST_EACH (wanted, flags->uses.count ? &flags->uses : &names) {
		const char *name = find_name(&names, *wanted);

		if (!name)
			return unknown_probe_name(cli, *wanted, &names);
		if (status == 0)
			status = add_section(cli, flags,
			                     arena_format(&cli->arena, "probe.%s", name), object);
	}
	return status;
}

static void add_values(struct cli *cli, const char *key, string_list *values)
{
	setting_list settings = config_all(&cli->config, "trace", key);

	LIST_EACH (setting, &settings) {
		char *rest = arena_string(&cli->arena, (*setting)->value);

		for (const char *word; (word = strsep(&rest, ", "));)
			if (*word && !string_list_has(values, word))
				LIST_ADD(&cli->arena, values, word);
	}
}

static int complete_probes(struct cli *cli, struct flags *flags)
{
	struct run_request *request = &flags->request;
	struct run_probe object = { .kind = TAPLINE_OBJECT_KERNEL };

	/* A single -x or -m is for all probes; one of several is for those after it. */
	if (flags->object_count == 1)
		object = flags->object;
	else if (flags->object_count == 0)
		object = object_of_section(cli, "trace", object);
	LIST_EACH (probe, &request->probes) {
		if (probe->kind)
			continue;
		probe->kind = object.kind;
		probe->object = object.object;
	}
	if (flags->mode == MODE_WHY && request->probes.count == 0 &&
	    object.kind == TAPLINE_OBJECT_KERNEL)
		return request->command || request->pids.count || request->all
		               ? 0
		               : terminal_usage(
					 cli->command,
					 "give a command after --, or one function or system call");
	if (flags->mode == MODE_WHY || flags->mode == MODE_GRAPH)
		return request->probes.count == 1
		               ? 0
		               : terminal_usage(cli->command,
		                                "give one function, and any command after --");
	int status = add_configured_probes(cli, flags, object);

	add_values(cli, "event", &request->tracepoints);
	if (status == 0 && request->probes.count == 0 && request->tracepoints.count == 0)
		return terminal_usage(cli->command, "give a probe, such as 'vfs_read count'");
	return status;
}

/* As many formats as files pair up in order. Otherwise each is for the file after it. */
static const char *format_flag_of(const struct flags *flags, size_t index, size_t file_count)
{
	const char *format = NULL;

	if (flags->formats.count == file_count)
		return flags->formats.items[index].value;
	LIST_EACH (flag, &flags->formats)
		if (MIN(flag->after, file_count - 1) == index)
			format = flag->value;
	return format;
}

/* Whoever writes .cvs or .csv.gz does not expect text. */
static void warn_of_unknown_ending(struct cli *cli, const char *path)
{
	const char *name = path_last_component(path);
	const char *dot = strrchr(name, '.');

	if (!dot || dot == name || text_equal(dot, ".out") ||
	    config_text(&cli->config, "tapline", "format", NULL))
		return;
	report_warning(cli->services.reporter,
	               "no format has the ending %s, so %s will be text\n"
	               "choose with --format NAME; 'tapline plugins' lists them",
	               dot, path);
}

static int add_output(struct cli *cli, struct flags *flags, const char *path, const char *format)
{
	struct run_output output = { .path = text_matches_any("-|/dev/stdout", path) ? NULL
		                                                                     : path };
	struct registry *registry = cli->services.registry;
	struct tapline_error error;

	if (!*path)
		return terminal_usage(cli->command, "-o needs a file");
	LIST_EACH (earlier, &flags->request.outputs)
		if (!earlier->path && !output.path)
			return terminal_usage(cli->command,
			                      "only one output can go to standard output");
	if (!format && output.path)
		output.format = (const union descriptor *)registry_output_of_path(registry, path);
	if (!format && output.path && !output.format)
		warn_of_unknown_ending(cli, path);
	if (!format)
		format = config_text(&cli->config, "tapline", "format", DEFAULT_FORMAT);
	if (!output.format)
		output.format = registry_find(registry, TAPLINE_PLUGIN_OUTPUT, format, &error);
	if (!output.format)
		return terminal_error(&cli->terminal, &error);
	LIST_ADD(&cli->arena, &flags->request.outputs, output);
	return 0;
}

static int complete_outputs(struct cli *cli, struct flags *flags)
{
	setting_list configured = config_all(&cli->config, "trace", "output");
	string_list paths = { 0 };
	int status = 0;

	LIST_EACH (flag, &flags->paths)
		LIST_ADD(&cli->arena, &paths, flag->value);
	/* What a trace writes, a replay reads. */
	if (!flags->paths.count && !flags->formats.count && flags->mode != MODE_REPORT)
		LIST_EACH (setting, &configured)
			LIST_ADD(&cli->arena, &paths,
			         text_starts_with((*setting)->value, "~/")
			                 ? config_path(&cli->config, *setting, (*setting)->value)
			                 : (*setting)->value);
	if (!paths.count)
		LIST_ADD(&cli->arena, &paths, "-");
	if (flags->formats.count > paths.count && paths.count > 1)
		return terminal_usage(cli->command, "there are more formats than outputs");
	for (size_t i = 0; status == 0 && i < paths.count; i++)
		status = add_output(cli, flags, paths.items[i],
		                    format_flag_of(flags, i, paths.count));
	return status;
}

static int complete_stacks(struct cli *cli, struct flags *flags)
{
	struct run_request *request = &flags->request;
	const struct setting *stack = config_find(&cli->config, "trace", "stack");
	uint64_t depth = trace_number(&cli->config, "stack_depth");
	uint64_t size = trace_number(&cli->config, "stack_size");

	request->stack_mode = (enum tapline_stack_mode)trace_number(&cli->config, "stack");
	if (flags->wants_stacks && !request->stack_mode)
		request->stack_mode = TAPLINE_STACK_DWARF;
	/* A graph's calls make a flame graph by themselves. */
	request->no_stacks = !request->stack_mode &&
	                     ((stack && stack->layer >= CONFIG_GIVEN) || flags->mode == MODE_GRAPH);
	if (depth == 0 || depth > DEEPEST_STACK)
		return reject(cli, config_find(&cli->config, "trace", "stack_depth"), "1 to 8192");
	if (size < sizeof(uint64_t) || size > LARGEST_STACK_COPY + sizeof(uint64_t))
		return reject(cli, config_find(&cli->config, "trace", "stack_size"), "8 to 64K");
	request->stack_depth = (uint32_t)depth;
	request->stack_size = (uint32_t)(MIN(size, LARGEST_STACK_COPY) & ~(sizeof(uint64_t) - 1));
	return 0;
}

/* Both leave the result 0 if the key is not set. */
static int take_number(struct cli *cli, const char *key, uint64_t *number)
{
	const struct setting *setting = config_find(&cli->config, "trace", key);

	*number = trace_number(&cli->config, key);
	return setting && *setting->value && *number == 0 ? reject(cli, setting, "at least 1") : 0;
}

static int take_time(struct cli *cli, const char *key, uint64_t *time)
{
	const struct setting *setting = config_find(&cli->config, "trace", key);

	if (!setting || !*setting->value)
		return 0;
	if (!parse_time_setting(&cli->arena, setting->value, time))
		*time = 0;
	return *time ? 0 : reject(cli, setting, "a time such as 10s, 1.5m or 200ms");
}

/* Several must all hold. */
static int complete_where(struct cli *cli, struct run_request *request)
{
	setting_list settings = config_all(&cli->config, "trace", "where");
	string_list parts = { 0 };
	struct tapline_error error;

	LIST_EACH (setting, &settings) {
		LIST_ADD(&cli->arena, &parts, arena_format(&cli->arena, "(%s)", (*setting)->value));
		request->where = where_parse(&cli->arena, (*setting)->value, &error);
		if (request->where && parts.count == settings.count && parts.count > 1)
			request->where = where_parse(
				&cli->arena, text_join(&cli->arena, &parts, " && "), &error);
		if (request->where)
			continue;
		if ((*setting)->layer != CONFIG_FLAGS)
			error_prefix(&error, (*setting)->origin);
		terminal_error(&cli->terminal, &error);
		return (*setting)->layer == CONFIG_FLAGS ? EXIT_USAGE : EXIT_FAILURE;
	}
	return 0;
}

static int complete_backend(struct cli *cli, struct flags *flags)
{
	const char *name = flags->backend;
	struct backend_choice choice;
	struct tapline_error error;

	if (!name && flags->mode == MODE_REPORT)
		name = DEFAULT_READER;
	if (backend_choose(cli, name, flags->dry_run, &choice, &error) < 0)
		return terminal_error(&cli->terminal, &error);
	flags->request.backend = choice.descriptor;
	flags->backend_reason = choice.reason;
	return 0;
}

static struct analysis *graph_of_flags(struct cli *cli, const struct flags *flags)
{
	const struct run_request *request = &flags->request;

	return graph_create(&(struct graph_options){
		.has_depth = flags->has_depth,
		.depth = flags->depth,
		.max_sites = request->max_sites,
		.insides = flags->insides,
		.shows_unreturned = !request->where && !request->count,
		.reporter = cli->services.reporter,
	});
}

static int complete_analyses(struct cli *cli, struct flags *flags)
{
	struct run_request *request = &flags->request;
	const struct setting *sum = config_find(&cli->config, "trace", "sum");
	const struct setting *weight = config_find(&cli->config, "trace", "weight");
	struct grouping grouping = { 0 };
	uint64_t top = 0;
	int status = 0;

	/* They are two names for one setting, but only --sum asks for a table by itself. */
	if (weight && (!sum || weight->layer > sum->layer))
		sum = weight;
	request->weight = grouping.sum = sum && *sum->value ? sum->value : NULL;
	add_values(cli, "hist", &grouping.histograms);
	if (flags->mode == MODE_WHY) {
		LIST_ADD(&cli->arena, &request->analyses, why_of_flags(cli, flags));
	} else if (flags->mode == MODE_GRAPH) {
		LIST_ADD(&cli->arena, &request->analyses, graph_of_flags(cli, flags));
	} else {
		add_values(cli, "by", &grouping.keys);
		status = take_number(cli, "top", &top);
		status = status ? status : take_time(cli, "interval", &request->interval);
	}
	if (status)
		return status;
	if (grouping.keys.count || top || request->interval ||
	    (grouping.sum && sum != weight && !grouping.histograms.count &&
	     (flags->mode & (MODE_TRACE | MODE_REPORT))))
		LIST_ADD(&cli->arena, &request->analyses,
		         table_create(&grouping, top, cli->services.reporter));
	else if (grouping.histograms.count)
		LIST_ADD(&cli->arena, &request->analyses,
		         histograms_create(&grouping.histograms, grouping.sum));
	return 0;
}

int request_complete(struct cli *cli, struct flags *flags)
{
	struct run_request *request = &flags->request;
	int status = flags->mode == MODE_REPORT ? 0 : complete_probes(cli, flags);

	if (flags->mode == MODE_REPORT && !request->recording)
		request->recording = "perf.data";
	request->services = &cli->services;
	request->no_inlines = !trace_number(&cli->config, "inlines");
	request->max_sites = (size_t)MIN(trace_number(&cli->config, "max_probes"), SIZE_MAX);
	status = status ? status : complete_stacks(cli, flags);
	status = status ? status : take_number(cli, "count", &request->count);
	status = status ? status : take_time(cli, "duration", &request->duration);
	status = status ? status : complete_where(cli, request);
	status = status ? status : complete_outputs(cli, flags);
	status = status ? status : complete_backend(cli, flags);
	return status ? status : complete_analyses(cli, flags);
}
