/* SPDX-License-Identifier: MIT */
/* Loads tapline.ko, or says what stands in the way. */
#ifndef KMOD_LOAD_H
#define KMOD_LOAD_H

#include <tapline/plugin.h>

/*
 * Loads this file. Without one: the tapline.ko beside the plugin, if it was built for the running
 * kernel, or else what modprobe finds.
 */
int load_module(const char *path, struct tapline_error *error);

#endif
