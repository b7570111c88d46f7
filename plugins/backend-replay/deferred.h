/* SPDX-License-Identifier: MIT */
/*
 * Newer kernels can put off a sample's user frames until its task leaves the kernel. The sample's
 * chain then ends in a marker and a cookie, and a later record with that cookie has the frames.
 */
#ifndef REPLAY_DEFERRED_H
#define REPLAY_DEFERRED_H

#include "backend-replay/input.h"
#include "common/perf-record.h"

enum { PERF_DEFERRED_CHAIN = 22 }; /* the type of that record */

/* The chains that have been read, and whose samples may be yet to be given. Zeroed, it is empty. */
struct deferred {
	void *chains; /* a tsearch() tree */
};

/* Returns 0, ENOMEM or EBADMSG. */
int deferred_add(struct deferred *deferred, const struct raw_record *raw, bool big_endian);
void deferred_forget(struct deferred *deferred, const struct raw_record *raw, bool big_endian);
void deferred_release(struct deferred *deferred);

/* Completes a sample's chain. If its frames have not come, marks it as cut and returns false. */
bool deferred_join(const struct deferred *deferred, struct perf_decoded *decoded, uint64_t *cookie);
bool deferred_has(const struct deferred *deferred, uint64_t cookie);

#endif
