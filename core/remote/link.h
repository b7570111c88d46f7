/* SPDX-License-Identifier: MIT */
/* What the files behind remote.h share. */
#ifndef REMOTE_LINK_H
#define REMOTE_LINK_H

#include "remote/layouts.h"
#include "remote/remote.h"
#include "remote/transport.h"

struct proxy;

/* The command on the other machine, and the process that takes its place here. */
struct remote_command {
	pid_t deputy; /* 0: there is none */
	int pipe[2];  /* to the deputy */
	bool has_ended;
	int status;
};

struct remote {
	struct system system;
	struct services services;
	struct arena arena;
	struct transport transport;

	const struct tapline_system *machine;
	int32_t agent_pid;
	struct map programs;  /* the answers to queries, by their hashes */
	LIST_OF(int) fetched; /* files that others know by path */
	struct remote_command command;
	struct proxy *proxies;

	struct message *reply;    /* that has come, and not been taken */
	struct message *question; /* likewise, the agent's own request */
	struct proxy *arming;     /* whose request that is about */
	uint64_t silence, longest_silence, looked_at;
	uint64_t time_interrupted; /* spent in waiting, since the user asked to stop */
	uint64_t hurry_at;         /* of that time */
	bool has_told_interrupt, has_told_hurry, has_warned_of_silence;

	bool has_failed, has_told_failure;
	struct tapline_error failure;
};

/* A request and its reply. Zero it but for the context, which may be NULL; and end it. */
struct link_call {
	struct wire_writer out;
	struct wire_reader in;
	struct message *reply;
	struct arena arena;
};

/* link.c. The rest of remote_connect(), which the fuzz target starts from. */
struct remote *remote_adopt(const struct transport *transport, uint64_t timeout,
                            const struct services *services, struct tapline_error *error);
/* Once the link has failed, all of these do, with the same error. */
TAPLINE_PRINTF(2, 3) void link_fail(struct remote *remote, const char *format, ...);
/* Fails the link if the reader has met a fault. */
void link_check(struct remote *remote, const struct wire_reader *reader);
/* 0 if it has not failed. With no `error`, the failure is reported, unless it has been told. */
int link_status(struct remote *remote, struct tapline_error *error);
/* Sends the body, and releases it. */
void link_send(struct remote *remote, enum message_kind kind, struct wire_writer *out);
/* Takes in what has come. With `waits`, waits a moment if that is nothing. */
void link_receive(struct remote *remote, bool waits);
/* Begins a wait that may last only a few seconds, once the user has asked to stop. */
void link_allow_hurry(struct remote *remote);
/* Whether those are over. The agent is then told to drop, and count, what it has left. */
bool link_is_out_of_time(const struct remote *remote);
/* Waits a millisecond for something other than the link. */
void link_pause(struct remote *remote);
/* After a failure, `call->in` is empty. `error` may be NULL. */
int link_call(struct remote *remote, enum message_kind kind, struct link_call *call,
              struct tapline_error *error);
/* Returns `result`, or -1 if the reply was malformed. */
int link_end_call(struct remote *remote, struct link_call *call, int result,
                  struct tapline_error *error);

/* system.c */
struct system remote_system_table(bool big_endian, uint8_t word_size);

/* command.c */
#define REMOTE(member) __typeof__(*local_system.member) remote_##member
REMOTE(find_command);
REMOTE(prepare_command);
REMOTE(release_command);
REMOTE(command_has_ended);
REMOTE(finish_command);
void command_take_notice(struct remote *remote, const struct message *message);
void command_end_deputy(struct remote *remote);

/* deputy.c. Passes on what comes through `notices` until that is closed. */
_Noreturn void deputy_run(int notices, int to_agent);

/* proxy.c */
const union descriptor *proxy_find_backend(void *context, const char *name,
                                           struct tapline_error *error);
/* Keeps the message, or frees it. */
void proxy_take_records(struct remote *remote, struct message *message);
void proxy_answer(struct remote *remote, const struct message *question);

static inline struct remote *remote_of(const struct system *system)
{
	return CONTAINER_OF(system, struct remote, system);
}

#endif
