/* SPDX-License-Identifier: MIT */
#include "cli/keys.h"

#include <errno.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"

#define KEY(...) (&(const struct tapline_option){ .help = NULL, __VA_ARGS__ })

static const struct tapline_option *const general_keys[] = {
	KEY(.key = "plugin_path"), KEY(.key = "debuginfo_path"), KEY(.key = "source_path"),
	KEY(.key = "cache_path"),  KEY(.key = "vmlinux"),        KEY(.key = "backend"),
	KEY(.key = "format"),      KEY(.key = "sysroot"),        NULL,
};

static const struct tapline_option *const trace_keys[] = {
	KEY(.key = "probe"),
	KEY(.key = "exec"),
	KEY(.key = "module"),
	KEY(.key = "event"),
	KEY(.key = "output"),
	KEY(.key = "where"),
	KEY(.key = "hist"),
	KEY(.key = "weight"),
	KEY(.key = "by"),
	KEY(.key = "sum"),
	KEY(.type = TAPLINE_OPTION_NUMBER, "top"),
	KEY(.key = "interval"),
	KEY(.key = "duration"),
	KEY(.type = TAPLINE_OPTION_NUMBER, "count"),
	KEY(.type = TAPLINE_OPTION_CHOICE, "stack", .choices = "none|fp|dwarf"),
	KEY(.type = TAPLINE_OPTION_NUMBER, "stack_depth", "255"),
	KEY(.type = TAPLINE_OPTION_NUMBER, "stack_size", "16K"),
	KEY(.type = TAPLINE_OPTION_SWITCH, "inlines", "yes"),
	KEY(.type = TAPLINE_OPTION_NUMBER, "max_probes"),
	KEY(.key = "ssh"),
	KEY(.key = "remote"),
	KEY(.key = "link_timeout"),
	NULL,
};

static const struct tapline_option *const probe_keys[] = {
	KEY(.key = "probe"),
	KEY(.key = "exec"),
	KEY(.key = "module"),
	NULL,
};

uint64_t trace_number(const struct config *config, const char *key)
{
	return config_option_number(config, "trace", option_named(trace_keys, key));
}

bool parse_time_setting(struct arena *arena, const char *text, uint64_t *time)
{
	bool has_unit = text[strspn(text, "0123456789. ")] != '\0';

	return parse_duration(has_unit ? text : arena_format(arena, "%ss", text), time);
}

static const struct tapline_option *const *own_keys(const char *section)
{
	if (strcmp(section, "tapline") == 0)
		return general_keys;
	if (strcmp(section, "trace") == 0)
		return trace_keys;
	return text_starts_with(section, "probe.") ? probe_keys : NULL;
}

/* 0 if the section is not a plugin's. */
static unsigned plugin_kind_of(const char *section)
{
	for (unsigned kind = TAPLINE_PLUGIN_ARCH; plugin_kind_name(kind); kind++)
		if (text_starts_with(section, plugin_kind_name(kind)) &&
		    section[strlen(plugin_kind_name(kind))] == '.')
			return kind;
	return 0;
}

static int unknown_section(const struct setting *setting, struct tapline_error *error)
{
	static const char *const kinds[] = { "tapline",     "trace",        "probe.NAME",
		                             "output.NAME", "backend.NAME", "arch.NAME" };
	struct suggestions near = { .wanted = setting->section };

	tapline_error_set(error, EINVAL, "%s: this key is in an unknown section, [%s]",
	                  setting->origin, setting->section);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		suggestions_offer(&near, kinds[i]);
	if (suggestions_hint(&near, error))
		return -1;
	return tapline_fail_hint(error, "the sections are [tapline], [trace], [probe.NAME], "
	                                "[backend.NAME] and [output.NAME]");
}

/* A key that is right, but belongs elsewhere, is the likelier mistake. */
static void point_to_section(const struct setting *setting, struct tapline_error *error)
{
	if (option_named(general_keys, setting->key))
		tapline_error_hint(error, "'%s' belongs in [tapline]", setting->key);
	else if (option_named(trace_keys, setting->key))
		tapline_error_hint(error, "'%s' belongs in [trace]", setting->key);
}

int keys_check_own(const struct config *config, struct tapline_error *error)
{
	LIST_EACH (item, &config->settings) {
		const struct setting *setting = *item;
		const struct tapline_option *const *keys = own_keys(setting->section);

		if (!keys && !plugin_kind_of(setting->section))
			return unknown_section(setting, error);
		if (!keys || setting_check(setting, keys, error) == 0)
			continue;
		if (!option_named(keys, setting->key))
			point_to_section(setting, error);
		return -1;
	}
	return 0;
}

int keys_check_plugins(const struct services *services, struct tapline_error *error)
{
	const char *missing = NULL;

	LIST_EACH (item, &services->config->settings) {
		const struct setting *setting = *item;
		unsigned kind = plugin_kind_of(setting->section);

		if (!kind || text_equal(missing, setting->section))
			continue;
		const union descriptor *found = registry_find(
			services->registry, kind, strchr(setting->section, '.') + 1, error);

		if (found && setting_check(setting, found->plugin.options, error) < 0)
			return -1;
		if (found)
			continue;
		if (setting->layer == CONFIG_FLAGS)
			return -1;
		missing = setting->section;
		report_warning(services->reporter, "%s: ignoring [%s]: %s\n%s", setting->origin,
		               missing, error->message, error->hint);
	}
	return 0;
}
