/* SPDX-License-Identifier: MIT */
/*
 * The transport has a process group of its own, or Ctrl-C would end it before the trace. If it
 * asks for a password, the terminal stops it, and is then lent to it until the agent has answered.
 *
 * The agent removes its probes once it hears nothing. Heartbeats come from a process of their own,
 * so that they go on while tapline is busy or stopped, and end when it dies.
 */
#include "remote/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"

enum {
	LOOK_MILLISECONDS = 20,
	/* What a login prints may come before the greeting, but not much, nor long before. */
	MOST_NOISE = 64 << 10,
	SECONDS_AFTER_NOISE = 10,
	SHOWN_NOISE = 400,
	SECONDS_TO_EXIT = 3,
	FIRST_HELPER_DESCRIPTOR = 3,
	STATUS_NOT_FOUND = 127,
};

pid_t fork_helper(const char *name, int *descriptors, size_t count)
{
	int first_unused = FIRST_HELPER_DESCRIPTOR + (int)count;
	pid_t parent = getpid();
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	pid_t pid = fork();

	if (pid != 0) {
		sigprocmask(SIG_SETMASK, &before, NULL);
		return pid;
	}
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
	prctl(PR_SET_NAME, name);
	for (size_t i = 0; i < count; i++)
		descriptors[i] = fcntl(descriptors[i], F_DUPFD, first_unused);
	for (size_t i = 0; i < count; i++)
		descriptors[i] = dup2(descriptors[i], FIRST_HELPER_DESCRIPTOR + (int)i);
	closefrom(first_unused);
	return 0;
}

bool transport_send(int to_agent, enum message_kind kind, const struct byte_queue *body,
                    transport_waiter *waiter, void *context)
{
	struct byte_queue frame = { 0 };
	bool is_locked = false, goes_on = true;

	frame_add(&frame, kind, body->bytes, body->length);
	while (goes_on && frame.length) {
		is_locked = is_locked || lockf(to_agent, F_TLOCK, 0) == 0;
		if (is_locked && queue_write(&frame, to_agent) > 0)
			continue;
		goes_on = errno != EPIPE && (!waiter || waiter(context));
		poll(&(struct pollfd){ .fd = to_agent, .events = POLLOUT }, is_locked, 1);
	}
	goes_on &= !is_locked || lockf(to_agent, F_ULOCK, 0) == 0;
	queue_release(&frame);
	return goes_on;
}

static _Noreturn void beat(int to_agent)
{
	setpgid(0, 0);
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		close(stream);
	while (transport_send(to_agent, MESSAGE_HEARTBEAT, &(struct byte_queue){ 0 }, NULL, NULL))
		poll(NULL, 0, HEARTBEAT_MILLISECONDS);
	_exit(EXIT_SUCCESS);
}

static int cannot_start(struct tapline_error *error)
{
	return tapline_fail(error, errno, "cannot start the link to the agent: %s",
	                    strerror(errno));
}

static int spawn(struct transport *transport, const char *command, struct tapline_error *error)
{
	int input[2], output[2];

	if (pipe2(input, O_CLOEXEC) != 0)
		return cannot_start(error);
	transport->unread_end = input[0];
	transport->to_agent = input[1];
	if (pipe2(output, O_CLOEXEC) != 0)
		return cannot_start(error);
	transport->from_agent = output[0];
	fcntl(transport->to_agent, F_SETFL, O_NONBLOCK);
	fcntl(transport->from_agent, F_SETFL, O_NONBLOCK);
	pid_t pid = fork();

	if (pid == 0) {
		setpgid(0, 0);
		if (dup2(input[0], STDIN_FILENO) >= 0 && dup2(output[1], STDOUT_FILENO) >= 0)
			execl("/bin/sh", "sh", "-c", command, (char *)NULL);
		_exit(STATUS_NOT_FOUND);
	}
	int result = pid < 0 ? cannot_start(error) : 0;

	close(output[1]);
	transport->pid = MAX(pid, 0);
	return result;
}

static void give_terminal(int terminal, pid_t group)
{
	sigset_t own, before;

	sigemptyset(&own);
	sigaddset(&own, SIGTTOU);
	sigprocmask(SIG_BLOCK, &own, &before);
	tcsetpgrp(terminal, group);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

/* Sets `*terminal` once it has been lent. */
static void lend_terminal_if_wanted(pid_t pid, int *terminal)
{
	siginfo_t change = { 0 };

	if (*terminal >= 0 || waitid(P_PID, (id_t)pid, &change, WSTOPPED | WNOHANG) != 0 ||
	    change.si_pid == 0)
		return;
	*terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
	/* In the background, this stops us in turn, until `fg`. */
	if (*terminal >= 0 && tcsetpgrp(*terminal, pid) == 0)
		kill(-pid, SIGCONT);
}

/* The greeting's line, without its start; NULL until it has come. */
static const char *take_greeting(struct byte_queue *received, struct arena *arena)
{
	const unsigned char *end = received->length ? received->bytes + received->length : NULL;
	const unsigned char *start = end ? memmem(received->bytes, received->length, AGENT_GREETING,
	                                          strlen(AGENT_GREETING))
	                                 : NULL;
	const unsigned char *newline = start ? memchr(start, '\n', (size_t)(end - start)) : NULL;

	if (!newline)
		return NULL;
	start += strlen(AGENT_GREETING);
	const char *line = arena_substring(arena, (const char *)start, (size_t)(newline - start));

	queue_drop(received, (size_t)(newline + 1 - received->bytes));
	return line;
}

static const char *await_greeting(struct transport *transport, struct arena *arena,
                                  const struct reporter *reporter)
{
	struct byte_queue *received = &transport->received;
	const char *line = NULL;
	uint64_t deadline = UINT64_MAX;
	int terminal = -1;

	while (!line && received->length < MOST_NOISE && clock_now() < deadline &&
	       !report_interrupted(reporter)) {
		poll(&(struct pollfd){ .fd = transport->from_agent, .events = POLLIN }, 1,
		     LOOK_MILLISECONDS);
		ssize_t count = queue_read(received, transport->from_agent);

		if (count == 0)
			break;
		if (count > 0)
			deadline =
				MIN(deadline, clock_now() + SECONDS_AFTER_NOISE * (uint64_t)SECOND);
		lend_terminal_if_wanted(transport->pid, &terminal);
		line = take_greeting(received, arena);
	}
	if (terminal >= 0) {
		give_terminal(terminal, getpgrp());
		close(terminal);
	}
	return line;
}

/* Its status, or -1 if it still runs after this long. */
static int await_exit(struct transport *transport, uint64_t time)
{
	uint64_t deadline = clock_now() + time;
	int status = 0;

	while (waitpid(transport->pid, &status, WNOHANG) == 0) {
		if (clock_now() > deadline)
			return -1;
		/* It may not end before it has written all that it holds. */
		if (transport->received.length > MOST_NOISE ||
		    queue_read(&transport->received, transport->from_agent) <= 0)
			poll(NULL, 0, 1);
	}
	transport->pid = 0;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int no_answer(struct transport *transport, const char *command, struct arena *arena,
                     struct tapline_error *error)
{
	const struct byte_queue *noise = &transport->received;
	int status = await_exit(transport, 200 * MILLISECOND);

	tapline_error_set(error, ENOTCONN, "no tapline-agent answered through '%s'%s", command,
	                  status > 0 ? arena_format(arena, ", which exited with status %d", status)
	                             : "");
	if (noise->length)
		tapline_error_hint(error, "it printed: %.*s", (int)MIN(noise->length, SHOWN_NOISE),
		                   (const char *)noise->bytes);
	else if (status == STATUS_NOT_FOUND)
		tapline_error_hint(error, "install tapline-agent there, or give its whole path: "
		                          "--remote 'ssh HOST /opt/bin/tapline-agent'");
	else
		tapline_error_hint(error,
		                   "run that by itself: it should print \"" AGENT_GREETING "...\"");
	return -1;
}

static int greet(struct transport *transport, const char *command, struct arena *arena,
                 const struct reporter *reporter, struct tapline_error *error)
{
	const char *own = arena_format(arena, HOST_GREETING GREETING_REST, PROTOCOL_VERSION);

	descriptor_write(transport->to_agent, own, strlen(own));
	const char *line = await_greeting(transport, arena, reporter);

	if (!line)
		return no_answer(transport, command, arena, error);
	report_detail(reporter, AGENT_GREETING "%s", line);
	if (strtol(line, NULL, 10) == PROTOCOL_VERSION)
		return 0;
	tapline_error_set(error, EPROTO, AGENT_GREETING "%.100s, but this %.*s", line,
	                  (int)strlen(own) - 1, own);
	return tapline_fail_hint(error, "install the same version on both machines");
}

int transport_open(struct transport *transport, const char *command,
                   const struct reporter *reporter, struct tapline_error *error)
{
	struct arena arena = { 0 };

	*transport = (struct transport){ .from_agent = -1, .to_agent = -1, .unread_end = -1 };
	int result = spawn(transport, command, error) < 0
	                     ? -1
	                     : greet(transport, command, &arena, reporter, error);

	arena_release(&arena);
	if (result < 0)
		return -1;
	int to_agent = transport->to_agent;
	pid_t pid = fork_helper("tapline-link", &to_agent, 1);

	if (pid == 0)
		beat(to_agent);
	transport->heartbeat_pid = MAX(pid, 0);
	return pid < 0 ? cannot_start(error) : 0;
}

void transport_hang_up(struct transport *transport)
{
	if (transport->heartbeat_pid) {
		kill(transport->heartbeat_pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(transport->heartbeat_pid, NULL, 0));
	}
	transport->heartbeat_pid = 0;
	descriptor_close(&transport->to_agent);
	descriptor_close(&transport->unread_end);
}

void transport_close(struct transport *transport, bool has_failed)
{
	uint64_t patience = has_failed ? SECOND / 2 : SECONDS_TO_EXIT * (uint64_t)SECOND;

	transport_hang_up(transport);
	if (transport->pid && await_exit(transport, patience) < 0) {
		kill(-transport->pid, SIGTERM);
		kill(-transport->pid, SIGCONT);
		await_exit(transport, SECOND);
	}
	descriptor_close(&transport->from_agent);
	queue_release(&transport->received);
}
