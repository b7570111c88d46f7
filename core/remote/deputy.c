/* SPDX-License-Identifier: MIT */
/*
 * A process that stands where a local command would: in tapline's process group, with its standard
 * streams. It passes the signals and the input that it gets to the real command, and writes that
 * one's output. So Ctrl-C, a closed pipe and a slow reader act on the command as they do locally,
 * and never hold up the trace.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "remote/link.h"

/* In the background the terminal is not read, and nothing tells when that ends. */
enum { LOOK_MILLISECONDS = 200 };

static const int relayed_signals[] = { RELAYED_SIGNALS };

/* A process of its own, so this is all its state. */
static volatile sig_atomic_t is_pending[COUNT_OF(relayed_signals)];

struct deputy {
	int to_agent;
	size_t input_room;
	bool has_input;
};

static void note_signal(int number)
{
	for (size_t i = 0; i < COUNT_OF(relayed_signals); i++)
		if (relayed_signals[i] == number)
			is_pending[i] = true;
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = note_signal }, earlier;
	sigset_t caught;

	sigemptyset(&caught);
	for (size_t i = 0; i < COUNT_OF(relayed_signals); i++) {
		sigaction(relayed_signals[i], NULL, &earlier);
		if (earlier.sa_handler != SIG_IGN &&
		    sigaction(relayed_signals[i], &action, NULL) == 0)
			sigaddset(&caught, relayed_signals[i]);
	}
	sigprocmask(SIG_UNBLOCK, &caught, NULL);
}

static void send_number(const struct deputy *deputy, enum message_kind kind, uint64_t number)
{
	struct wire_writer out = { 0 };

	wire_put_number(&out, number);
	transport_send(deputy->to_agent, kind, &out.body, NULL, NULL);
	queue_release(&out.body);
}

static void relay_signals(const struct deputy *deputy)
{
	for (size_t i = 0; i < COUNT_OF(relayed_signals); i++) {
		if (!is_pending[i])
			continue;
		is_pending[i] = false;
		send_number(deputy, MESSAGE_SIGNAL, i);
	}
}

static void write_output(const struct deputy *deputy, struct wire_reader *in)
{
	int stream = wire_take_number(in) == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO;
	size_t length;
	const char *bytes = wire_take_bytes(in, &length);

	while (length > 0) {
		ssize_t count = write(stream, bytes, length);

		if (count > 0) {
			bytes += count;
			length -= (size_t)count;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = stream, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			send_number(deputy, MESSAGE_OUTPUT_CLOSED, (uint64_t)stream);
			return;
		}
		relay_signals(deputy);
	}
}

static void take_notices(struct deputy *deputy, struct byte_queue *notices)
{
	size_t taken = 0;

	for (struct message *message; frame_take(notices, &message) && message; free(message)) {
		struct wire_reader in = wire_read(message, NULL, NULL);

		if (message->kind == MESSAGE_OUTPUT) {
			write_output(deputy, &in);
			taken += FRAME_OVERHEAD + message->length;
		} else if (message->kind == MESSAGE_INPUT_TAKEN) {
			deputy->input_room += (size_t)wire_take_number(&in);
		} else {
			deputy->has_input = false;
		}
	}
	if (taken)
		send_number(deputy, MESSAGE_OUTPUT_TAKEN, taken);
}

/* An empty message is the end. */
static void relay_input(struct deputy *deputy)
{
	struct byte_queue input = { 0 };
	ssize_t count = queue_read(&input, STDIN_FILENO);

	if (count >= 0 || (errno != EINTR && errno != EAGAIN)) {
		transport_send(deputy->to_agent, MESSAGE_INPUT, &input, NULL, NULL);
		deputy->input_room -= MIN(input.length, deputy->input_room);
		deputy->has_input = count > 0;
	}
	queue_release(&input);
}

static bool may_read_input(const struct deputy *deputy)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);

	return deputy->has_input && deputy->input_room &&
	       (foreground < 0 || foreground == getpgrp());
}

void deputy_run(int notices, int to_agent)
{
	struct deputy deputy = { to_agent, .has_input = true };
	struct byte_queue received = { 0 };

	catch_signals();
	for (;;) {
		struct pollfd waited[] = { { .fd = notices, .events = POLLIN },
			                   { .fd = STDIN_FILENO, .events = POLLIN } };

		relay_signals(&deputy);
		poll(waited, 1 + may_read_input(&deputy), LOOK_MILLISECONDS);
		if (waited[0].revents && queue_read(&received, notices) == 0)
			_exit(EXIT_SUCCESS);
		take_notices(&deputy, &received);
		if (waited[1].revents && may_read_input(&deputy))
			relay_input(&deputy);
	}
}
