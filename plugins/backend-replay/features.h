/* SPDX-License-Identifier: MIT */
/* Fills a catalog from the sections of a stock file, or from the records that open a pipe. */
#ifndef REPLAY_FEATURES_H
#define REPLAY_FEATURES_H

#include "backend-replay/catalog.h"

int features_read_file(struct catalog *catalog, struct tapline_error *error);
/* Stops before the first record of the kernel's. */
int features_read_pipe(struct catalog *catalog, struct tapline_error *error);

#endif
