/* SPDX-License-Identifier: MIT */
/* Keeps the records of a hit's extra parts until that of its main part, the last, arrives. */
#ifndef TRACEFS_JOIN_H
#define TRACEFS_JOIN_H

#include "common/tracefs/values.h"

/* A zeroed one is empty. */
struct joiner {
	struct pending *items;
	uint32_t count;
	uint32_t next_victim;
};

/* What cannot be in two hits at once: a CPU in the kernel's handlers, a thread in a program's. */
struct hitter {
	int32_t cpu; /* TAPLINE_NONE in a program */
	int32_t tid;
};

/*
 * Copies the payload. A handler's record has the position after the last part. If memory has run
 * out, it counts as lost.
 */
void joiner_keep(struct joiner *joiner, struct hitter hitter, const struct recipe *recipe,
                 uint32_t position, const struct payload *payload);
/* Fills in the payloads of the extra parts, which live until the next call. */
void joiner_take(struct joiner *joiner, struct hitter hitter, const struct recipe *recipe,
                 struct payload *payloads);
/* After a loss, what is kept may belong to a hit that never comes. */
void joiner_forget(struct joiner *joiner);
void joiner_release(struct joiner *joiner);

#endif
