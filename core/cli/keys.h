/* SPDX-License-Identifier: MIT */
/* The sections and keys of the configuration that are not a plugin's. */
#ifndef CLI_KEYS_H
#define CLI_KEYS_H

#include "host/instance.h"

/* A key of [trace] that is a number, a switch or a choice; or its default. */
uint64_t trace_number(const struct config *config, const char *key);
/* A time in nanoseconds. A number with no unit is in seconds. */
bool parse_time_setting(struct arena *arena, const char *text, uint64_t *time);

/* Checks [tapline], [trace] and [probe.NAME], and that no section is of an unknown kind. */
int keys_check_own(const struct config *config, struct tapline_error *error);
/* Checks the sections of plugins. A plugin that is not there is only a warning. */
int keys_check_plugins(const struct services *services, struct tapline_error *error);

#endif
