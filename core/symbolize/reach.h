/* SPDX-License-Identifier: MIT */
/* Gets at the files behind programs' mappings. Each function returns a descriptor, or -1. */
#ifndef SYMBOLIZE_REACH_H
#define SYMBOLIZE_REACH_H

#include "symbolize/binaries.h"

/* At the binary's path, as the tracer sees it. */
int reach_here(const struct binary *binary);
/* As a running process sees it, even if it has been deleted. `region` may be NULL. */
int reach_through(const struct binary *binary, int32_t pid, const struct region *region);
/* At the binary's path in any mount namespace. */
int reach_anywhere(const struct binary *binary);

int reach_memory(int32_t pid, const struct region *region);

#endif
