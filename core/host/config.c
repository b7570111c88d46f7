/* SPDX-License-Identifier: MIT */
#include "host/config.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"

void config_release(struct config *config)
{
	arena_release(&config->arena);
	config->settings = (setting_list){ 0 };
}

static int plain_letter(char letter)
{
	return letter == '-' || letter == ' ' ? '_' : tolower((unsigned char)letter);
}

static const char *plain_key(struct arena *arena, const char *key)
{
	char *plain = arena_string(arena, key);

	for (char *at = plain; *at; at++)
		*at = (char)plain_letter(*at);
	return plain;
}

/* [ Output CSV ], [output:csv] and [output "csv"] all mean [output.csv]. */
static const char *plain_section(struct arena *arena, const char *section)
{
	static const char separators[] = " \t.:\"'";
	const char *kind = section + strspn(section, " \t");
	size_t kind_length = strcspn(kind, separators);
	const char *name = kind + kind_length + strspn(kind + kind_length, separators);
	size_t name_length = strlen(name);

	while (name_length > 0 && strchr(separators, name[name_length - 1]))
		name_length--;
	return arena_format(arena, "%s%s%.*s",
	                    plain_key(arena, arena_substring(arena, kind, kind_length)),
	                    name_length ? "." : "", (int)name_length, name);
}

void config_add(struct config *config, const struct setting *setting)
{
	struct arena *arena = &config->arena;
	struct setting *copy = ARENA_NEW(arena, struct setting);

	*copy = (struct setting){
		.section = plain_section(arena, setting->section),
		.key = plain_key(arena, setting->key),
		.value = arena_string(arena, setting->value),
		.layer = setting->layer,
		.origin = arena_string(arena, setting->origin),
		.folder = arena_string(arena, setting->folder),
	};
	LIST_ADD(arena, &config->settings, copy);
}

void config_add_flag(struct config *config, const char *flag, const char *section, const char *key,
                     const char *value)
{
	config_add(config, &(struct setting){ section, key, value, CONFIG_FLAGS, flag, NULL });
}

static bool same_key(const char *a, const char *b)
{
	for (; *a && plain_letter(*a) == plain_letter(*b); a++)
		b++;
	return *a == *b;
}

static bool is_for(const struct setting *setting, const char *section, const char *key)
{
	return strcasecmp(setting->section, section) == 0 && same_key(setting->key, key);
}

const struct setting *config_find(const struct config *config, const char *section, const char *key)
{
	const struct setting *found = NULL;

	LIST_EACH (setting, &config->settings)
		if (is_for(*setting, section, key) && (!found || (*setting)->layer >= found->layer))
			found = *setting;
	return found;
}

const char *config_text(const struct config *config, const char *section, const char *key,
                        const char *fallback)
{
	const struct setting *setting = config_find(config, section, key);

	return setting && *setting->value ? setting->value : fallback;
}

setting_list config_all(struct config *config, const char *section, const char *key)
{
	const struct setting *last = config_find(config, section, key);
	setting_list all = { 0 };

	LIST_EACH (setting, &config->settings)
		if (last && (*setting)->layer == last->layer && is_for(*setting, section, key) &&
		    *(*setting)->value)
			LIST_ADD(&config->arena, &all, *setting);
	return all;
}

const char *config_path(struct config *config, const struct setting *setting, const char *path)
{
	const char *home = getenv("HOME");

	if (text_starts_with(path, "~/") && home && *home == '/')
		return arena_format(&config->arena, "%s%s", home, path + 1);
	if (*path == '/' || !setting->folder)
		return path;
	return arena_format(&config->arena, "%s/%s", setting->folder,
	                    text_starts_with(path, "./") ? path + 2 : path);
}

static void add_folders(struct config *config, const struct setting *setting, string_list *folders)
{
	char *rest = arena_string(&config->arena, setting->value);
	/* A flag names one folder, whatever it is called, and can be repeated. */
	const char *separator = setting->layer == CONFIG_FLAGS ? "" : ":";

	for (const char *folder; (folder = strsep(&rest, separator));)
		if (*folder)
			LIST_ADD(&config->arena, folders, config_path(config, setting, folder));
}

string_list config_search_path(struct config *config, const char *section, const char *key)
{
	string_list folders = { 0 };

	for (int layer = CONFIG_FLAGS; layer >= CONFIG_SYSTEM; layer--)
		LIST_EACH (setting, &config->settings)
			if ((int)(*setting)->layer == layer && is_for(*setting, section, key))
				add_folders(config, *setting, &folders);
	return folders;
}

/* The word's position in a list joined by '|', or -1. */
static int position_in(const char *choices, const char *word)
{
	size_t length = strlen(word);

	for (int position = 0; choices && *choices; position++) {
		size_t choice_length = strcspn(choices, "|");

		if (choice_length == length && strncasecmp(choices, word, length) == 0)
			return position;
		choices += choice_length + (choices[choice_length] == '|');
	}
	return -1;
}

static bool parse_value(const struct tapline_option *option, const char *text, uint64_t *number)
{
	int position = 0;

	if (option->type == TAPLINE_OPTION_NUMBER)
		return parse_size(text, number);
	if (option->type == TAPLINE_OPTION_SWITCH)
		position = position_in("no|yes|off|on|false|true|0|1", text) % 2;
	else if (option->type == TAPLINE_OPTION_CHOICE)
		position = position_in(option->choices, text);
	*number = (uint64_t)MAX(position, 0);
	return position >= 0;
}

const struct tapline_option *option_named(const struct tapline_option *const *options,
                                          const char *key)
{
	for (; options && *options; options++)
		if (same_key((*options)->key, key))
			return *options;
	return NULL;
}

static int unknown_key(const struct setting *setting, const struct tapline_option *const *options,
                       struct tapline_error *error)
{
	struct suggestions near = { .wanted = setting->key };
	struct arena arena = { 0 };
	string_list keys = { 0 };

	tapline_error_set(error, EINVAL, "%s: unknown key '%s' in [%s]", setting->origin,
	                  setting->key, setting->section);
	for (; options && *options; options++) {
		suggestions_offer(&near, (*options)->key);
		LIST_ADD(&arena, &keys, (*options)->key);
	}
	if (!suggestions_hint(&near, error))
		tapline_error_hint(error, "it has %s%s", keys.count ? "the keys " : "no keys",
		                   text_join(&arena, &keys, ", "));
	arena_release(&arena);
	return -1;
}

static int bad_value(const struct setting *setting, const struct tapline_option *option,
                     struct tapline_error *error)
{
	tapline_error_set(error, EINVAL, "%s: '%s' is no value for %s", setting->origin,
	                  setting->value, option->key);
	if (option->type == TAPLINE_OPTION_CHOICE)
		return tapline_fail_hint(error, "give one of %s", option->choices);
	if (option->type == TAPLINE_OPTION_SWITCH)
		return tapline_fail_hint(error, "give yes or no");
	return tapline_fail_hint(error, "give a whole number, such as 100, 64K or 2M");
}

int setting_check(const struct setting *setting, const struct tapline_option *const *options,
                  struct tapline_error *error)
{
	const struct tapline_option *option = option_named(options, setting->key);
	uint64_t number = 0;

	if (!option)
		return unknown_key(setting, options, error);
	if (*setting->value && !parse_value(option, setting->value, &number))
		return bad_value(setting, option, error);
	return 0;
}

const char *config_option_text(const struct config *config, const char *section,
                               const struct tapline_option *option)
{
	return option ? config_text(config, section, option->key, option->default_value) : NULL;
}

uint64_t config_option_number(const struct config *config, const char *section,
                              const struct tapline_option *option)
{
	const char *text = config_option_text(config, section, option);
	uint64_t number = 0;

	return text && parse_value(option, text, &number) ? number : 0;
}
