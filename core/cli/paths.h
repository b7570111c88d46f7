/* SPDX-License-Identifier: MIT */
/* Where tapline's own files are. None depends on the current folder. */
#ifndef CLI_PATHS_H
#define CLI_PATHS_H

#include "base/memory.h"

const char *path_of_plugins(struct arena *arena);
const char *path_of_system_config(struct arena *arena);
/* These two are NULL for a user with no home. */
const char *path_of_user_config(struct arena *arena);
const char *path_of_cache(struct arena *arena);

#endif
