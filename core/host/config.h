/* SPDX-License-Identifier: MIT */
/* Settings, from INI files and flags, each with where it came from. */
#ifndef HOST_CONFIG_H
#define HOST_CONFIG_H

#include <tapline/plugin.h>

#include "base/memory.h"

/* Each overrides those before it. */
enum config_layer { CONFIG_SYSTEM, CONFIG_USER, CONFIG_GIVEN, CONFIG_FLAGS };

struct setting {
	const char *section; /* KIND or KIND.NAME; compare it without regard to case */
	const char *key;     /* in lower case, with '_' between words */
	const char *value;
	enum config_layer layer;
	const char *origin; /* FILE:LINE, or the flag */
	const char *folder; /* of the file; NULL for a flag */
};

typedef LIST_OF(const struct setting *) setting_list;

/* A zeroed one is empty and ready. All that it returns lives until it is released. */
struct config {
	struct arena arena;
	setting_list settings;
};

void config_release(struct config *config);

/* Copies the setting, and brings its section and key into their plain spelling. */
void config_add(struct config *config, const struct setting *setting);
void config_add_flag(struct config *config, const char *flag, const char *section, const char *key,
                     const char *value);

/* The one that counts: the last of the highest layer. NULL if there is none. */
const struct setting *config_find(const struct config *config, const char *section,
                                  const char *key);
/* Its value; the fallback if there is none or it is empty. */
const char *config_text(const struct config *config, const char *section, const char *key,
                        const char *fallback);
/* For a key that may be repeated: those of the highest layer that has any, except empty ones. */
setting_list config_all(struct config *config, const char *section, const char *key);
/* For a search path: the folders of all layers, the highest first. ':' separates them. */
string_list config_search_path(struct config *config, const char *section, const char *key);
/* Expands "~/", and takes a relative path from the folder of the setting's file. */
const char *config_path(struct config *config, const struct setting *setting, const char *path);

/* Checks its key and value against the declared options, which end with NULL. */
int setting_check(const struct setting *setting, const struct tapline_option *const *options,
                  struct tapline_error *error);
/* These two take a declared option, and fall back on its default. */
const char *config_option_text(const struct config *config, const char *section,
                               const struct tapline_option *option);
uint64_t config_option_number(const struct config *config, const char *section,
                              const struct tapline_option *option);
const struct tapline_option *option_named(const struct tapline_option *const *options,
                                          const char *key);

#endif
