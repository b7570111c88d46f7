/* SPDX-License-Identifier: MIT */
/* Opens the module's device, loading the module if need be. */
#ifndef KMOD_DEVICE_H
#define KMOD_DEVICE_H

#include <tapline/plugin.h>

#include "backend-kmod/module/abi.h"

/* `module_path` may be NULL. Returns the descriptor, after the greeting, or -1. */
int device_open(const char *module_path, uint32_t *cpu_count, struct tapline_error *error);

/* Why the module did not arm a site. Equal causes have equal words. */
const char *device_refusal_text(const struct kmod_outcome *outcome);

#endif
