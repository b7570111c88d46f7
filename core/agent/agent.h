/* SPDX-License-Identifier: MIT */
/* What the files of tapline-agent share. */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include <poll.h>
#include <pthread.h>

#include "agent/window.h"
#include "host/instance.h"
#include "remote/layouts.h"
#include "system/system.h"

struct hosted_backend;

/* This end of the link. Its descriptors never block. */
struct host_link {
	int input, output;
	struct byte_queue received;
	uint64_t silence, timeout, looked_at;

	pthread_mutex_t lock; /* of the rest, which the thread of heartbeats uses too */
	struct byte_queue unsent;
	bool has_sent; /* since the last heartbeat was due */
};

/* The traced command, and our ends of its standard streams; -1 for one that is closed. */
struct relayed_command {
	struct command command;
	struct arena arena;
	int streams[3];
	struct byte_queue input;
	bool input_has_ended, has_told_end;
	struct send_window window;
	uint64_t relayed; /* bytes of output */
};

struct agent {
	struct arena arena;
	struct reporter reporter;
	struct config config;
	struct services services;
	string_list plugin_folders;

	struct host_link link;
	struct message *request; /* that has come, and waits its turn; or a reply of the host's */
	uint64_t next_progress;
	bool is_interrupted, is_hurried;
	bool is_over; /* the session */
	int status;   /* to exit with */

	int open_file; /* that READ_FILE goes on with; or -1 */
	struct relayed_command command;
	struct hosted_backend *backends;
	uint64_t backends_made;
};

/* One request, and its answer. */
struct exchange {
	struct agent *agent;
	struct wire_reader in;
	struct wire_writer out;
	struct tapline_error error;
};

/* Fills in `out` and returns 0, or `error` and -1. */
typedef int request_handler(struct exchange *exchange);

/* link.c */
int host_link_open(struct agent *agent, struct tapline_error *error);
void host_link_close(struct agent *agent);
/* Sends the body, as soon as the link takes it, and releases it. */
void host_send(struct agent *agent, enum message_kind kind, struct wire_writer *out);
/* The next whole message, or NULL. The end of the link, or its silence, ends the session. */
struct message *host_receive(struct agent *agent);
/* Fills in two, to wait for the link. */
void host_link_watch(struct agent *agent, struct pollfd *waited);

/* session.c */
void session_run(struct agent *agent);
/* Tells the host why, if it still listens. */
void session_fail(struct agent *agent, const struct tapline_error *error);
/* Waits for the link, the command or a backend, and does what they need. */
void session_step(struct agent *agent);
/* Asks the host, and serves it meanwhile. Free the reply; it is NULL if the session is over. */
struct message *session_ask(struct agent *agent, enum message_kind kind, struct wire_writer *out);
/* Fails if the request was malformed. */
int exchange_check(struct exchange *exchange);

/* A sink that adds its records to a message. */
struct record_collector {
	struct tapline_sink sink;
	struct wire_writer *out;
};

/* system.c */
struct record_collector record_collector(struct wire_writer *out);
request_handler serve_now, serve_find_program, serve_read_file, serve_read_kernel_memory,
	serve_find_consumers, serve_find_process, serve_name_thread, serve_describe_process,
	serve_read_event_format;

/* command.c */
request_handler serve_find_command, serve_prepare_command, serve_release_command,
	serve_finish_command;
void relayed_take_notice(struct agent *agent, enum message_kind kind, struct wire_reader *in);
/* Fills in three. */
void relayed_watch(const struct agent *agent, struct pollfd *waited);
void relayed_work(struct agent *agent);
/* Ends the command, if it still runs, and passes on no more. */
void relayed_end(struct agent *agent);

/* backends.c */
request_handler serve_find_backend, serve_create, serve_destroy, serve_check_system,
	serve_check_capture, serve_arm, serve_start, serve_stop, serve_collect, serve_count;
void backends_take_notice(struct agent *agent, struct wire_reader *in);
bool backends_are_armed(const struct agent *agent);
/* Fills in one, and returns how many milliseconds the backends can wait. */
int backends_watch(struct agent *agent, struct pollfd *waited);
void backends_work(struct agent *agent);
void backends_destroy(struct agent *agent);

#endif
