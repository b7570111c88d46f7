/* SPDX-License-Identifier: MIT */
/* Reads INI files as people type them. */
#ifndef HOST_CONFIG_FILE_H
#define HOST_CONFIG_FILE_H

#include "host/config.h"

/* If there is no such file, the error's code is ENOENT. */
int config_read_file(struct config *config, const char *path, enum config_layer layer,
                     struct tapline_error *error);
/* `path` names the bytes in messages, and is what their relative paths start from. */
int config_read_bytes(struct config *config, const char *bytes, size_t length, const char *path,
                      enum config_layer layer, struct tapline_error *error);

#endif
