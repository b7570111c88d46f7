/* SPDX-License-Identifier: MIT */
/*
 * The processes that carry the trace's output on: readers of its pipes and sockets, the owner of
 * its terminal, and so on from their own output. Tracing them would make each event cause more.
 */
#ifndef SYSTEM_CONSUMERS_H
#define SYSTEM_CONSUMERS_H

#include "base/map.h"
#include "system/system.h"

enum channel_kind { CHANNEL_NONE, CHANNEL_PIPE, CHANNEL_SOCKET, CHANNEL_TERMINAL };

struct channel {
	enum channel_kind kind;
	uint64_t id; /* the inode of a pipe or of the reading socket; a terminal's number */
};

/* A zeroed one is empty, and ready for a system's find_consumers(). */
struct consumers {
	struct arena arena;
	LIST_OF(struct channel) channels;
	pid_list pids;
	string_list names; /* of each, with its pid */
	struct map verdicts;
};

void consumers_release(struct consumers *consumers);

/* Also notices a reader that has started since, as in `tapline ... | (sleep 1; cat)`. */
bool consumers_include(struct consumers *consumers, int32_t pid);

#endif
