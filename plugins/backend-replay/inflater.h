/* SPDX-License-Identifier: MIT */
/* The records inside those of `perf record -z`, which together hold one Zstandard stream. */
#ifndef REPLAY_INFLATER_H
#define REPLAY_INFLATER_H

#include "backend-replay/input.h"

struct inflater;

/* Fails with ENOTSUP in a build without libzstd. */
struct inflater *inflater_create(const struct input *input, struct tapline_error *error);
void inflater_destroy(struct inflater *inflater);

/* The bytes must last until inflater_next() gives STEP_END. */
void inflater_feed(struct inflater *inflater, const void *bytes, size_t length);
enum step inflater_next(struct inflater *inflater, struct raw_record *record,
                        struct tapline_error *error);
bool inflater_holds_partial_record(const struct inflater *inflater);

#endif
