/* SPDX-License-Identifier: MIT */
/* The process, such as ssh, whose standard input and output lead to the agent. */
#ifndef REMOTE_TRANSPORT_H
#define REMOTE_TRANSPORT_H

#include "base/reporter.h"
#include "remote/frames.h"

struct transport {
	pid_t pid, heartbeat_pid; /* 0: none */
	int from_agent, to_agent; /* neither blocks */
	int unread_end;           /* of `to_agent`, held so that no write raises SIGPIPE */
	struct byte_queue received;
};

/* Runs a shell command, and exchanges greetings. Close it after a failure too. */
int transport_open(struct transport *transport, const char *command,
                   const struct reporter *reporter, struct tapline_error *error);
/* Sends no more, heartbeats included, so that the agent ends. */
void transport_hang_up(struct transport *transport);
/* Gives the process time to end by itself: little, if the link has failed. */
void transport_close(struct transport *transport, bool has_failed);

/* Called about every millisecond while a message cannot be written. False gives up. */
typedef bool transport_waiter(void *context);

/* Any process may send, since messages never mix. With no waiter it waits for ever. */
bool transport_send(int to_agent, enum message_kind kind, const struct byte_queue *body,
                    transport_waiter *waiter, void *context);

/*
 * As fork(). The child dies with this process, has all signals blocked, and has only the standard
 * streams and the descriptors given, which become 3 and up.
 */
pid_t fork_helper(const char *name, int *descriptors, size_t count);

#endif
