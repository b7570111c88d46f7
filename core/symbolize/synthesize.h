/* SPDX-License-Identifier: MIT */
/* Makes up the mappings of the kernel and its modules, of which no side record tells. */
#ifndef SYMBOLIZE_SYNTHESIZE_H
#define SYMBOLIZE_SYNTHESIZE_H

#include <tapline/backend.h>

#include "object/target.h"

void synthesize_kernel(struct target *target, const struct tapline_sink *sink);
/* Returns a digest of where the modules are, and delivers nothing if that equals `known`. */
uint64_t synthesize_modules(struct target *target, uint64_t known, const struct tapline_sink *sink);

#endif
