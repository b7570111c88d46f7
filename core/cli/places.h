/* SPDX-License-Identifier: MIT */
/* Where tapline's own files are. None depends on the current folder. */
#ifndef CLI_PLACES_H
#define CLI_PLACES_H

#include "base/memory.h"

const char *place_of_plugins(struct arena *arena);
const char *place_of_system_config(struct arena *arena);
/* These two are NULL for a user with no home. */
const char *place_of_user_config(struct arena *arena);
const char *place_of_cache(struct arena *arena);

#endif
