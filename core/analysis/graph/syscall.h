/* SPDX-License-Identifier: MIT */
/* From a system call's name to a probe on its entry. */
#ifndef ANALYSIS_GRAPH_SYSCALL_H
#define ANALYSIS_GRAPH_SYSCALL_H

#include "analysis/calls/functions.h"

/*
 * False unless the probe names a system call. Otherwise makes it name the kernel's function, and
 * its arguments, or else all, the call's own. Sets `successor` to the newer call that C libraries
 * may make in its place, as openat for open; or to NULL.
 */
bool syscall_adapt_probe(struct callees *callees, struct object *kernel, struct probe_spec *spec,
                         const char **successor);

#endif
