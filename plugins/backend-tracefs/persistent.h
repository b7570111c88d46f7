/* SPDX-License-Identifier: MIT */
/* Definitions that outlive the command. Each function is the backend's of that name. */
#ifndef TRACEFS_PERSISTENT_H
#define TRACEFS_PERSISTENT_H

#include <tapline/backend.h>

#include "common/tracefs/tracefs.h"

int persistent_define(struct tracefs *tracefs, const struct tapline_host *host,
                      const struct tapline_definition *const *definitions, uint32_t count,
                      struct tapline_error *error);
int persistent_list(struct tracefs *tracefs,
                    void (*visit)(void *context, const struct tapline_listed *listed),
                    void *context, struct tapline_error *error);
int persistent_undefine(struct tracefs *tracefs, const char *group, const char *event,
                        struct tapline_error *error);

#endif
