/* SPDX-License-Identifier: MIT */
/* The traced command: a child of the agent's, whose standard streams lead to the host. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/files.h"

enum {
	STREAM_COUNT = 3,
	LARGEST_PIECE = 64 << 10,
	PIECE_OVERHEAD = FRAME_OVERHEAD + 4,
	/* No pipe holds more, so the rest is from a child that has outlived the command. */
	MOST_LEFT = 1 << 20,
};

int serve_find_command(struct exchange *exchange)
{
	const char *path = local_system.find_command(
		&local_system, exchange->in.arena, wire_take_text(&exchange->in), &exchange->error);

	wire_put_text(&exchange->out, path);
	return path ? 0 : -1;
}

/* So that the command buffers and colours as it would locally. Ours is the first end. */
static bool open_terminal(int ends[2], const struct winsize *size)
{
	struct termios modes;

	ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	ends[1] = ends[0] >= 0 && unlockpt(ends[0]) == 0
	                  ? ioctl(ends[0], TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)
	                  : -1;
	if (ends[1] < 0 || tcgetattr(ends[1], &modes) != 0) {
		descriptor_close(&ends[0]);
		descriptor_close(&ends[1]);
		return false;
	}
	/* The host's own terminal does that. */
	modes.c_oflag &= ~(tcflag_t)OPOST;
	tcsetattr(ends[1], TCSANOW, &modes);
	ioctl(ends[1], TIOCSWINSZ, size);
	return true;
}

/* Sets our ends in `streams`, and the command's in `theirs`. */
static bool open_streams(struct wire_reader *in, int *streams, int *theirs)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;
	theirs[STDIN_FILENO] = ends[0];
	streams[STDIN_FILENO] = ends[1];
	for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
		uint64_t mode = wire_take_number(in);
		struct winsize size = { .ws_row = (unsigned short)wire_take_number(in) };

		size.ws_col = (unsigned short)wire_take_number(in);
		if (mode == STREAM_AS_ERROR && stream == STDOUT_FILENO)
			continue;
		if (!(mode == STREAM_TERMINAL && open_terminal(ends, &size)) &&
		    pipe2(ends, O_CLOEXEC) != 0)
			return false;
		streams[stream] = ends[0];
		theirs[stream] = ends[1];
	}
	for (int stream = 0; stream < STREAM_COUNT; stream++)
		fcntl(streams[stream], F_SETFL, O_NONBLOCK);
	return true;
}

/* The child takes our standard streams, so for a moment they are the command's. */
static int start_child(struct relayed_command *relayed, char *const *words, const int *theirs,
                       struct tapline_error *error)
{
	int own[STREAM_COUNT];

	for (int stream = 0; stream < STREAM_COUNT; stream++) {
		own[stream] = fcntl(stream, F_DUPFD_CLOEXEC, STREAM_COUNT);
		dup2(theirs[stream], stream);
	}
	int result = local_system.prepare_command(&local_system, &relayed->command, words,
	                                          theirs[STDOUT_FILENO] < 0, error);

	for (int stream = 0; stream < STREAM_COUNT; stream++) {
		dup2(own[stream], stream);
		close(own[stream]);
	}
	/* Signals are for all that it starts, as a terminal's are. */
	if (result == 0)
		setpgid(relayed->command.pid, relayed->command.pid);
	return result;
}

static void forget(struct relayed_command *relayed)
{
	for (int stream = 0; stream < STREAM_COUNT; stream++)
		descriptor_close(&relayed->streams[stream]);
	queue_release(&relayed->input);
	arena_release(&relayed->arena);
	relayed->command = (struct command){ 0 };
}

int serve_prepare_command(struct exchange *exchange)
{
	struct relayed_command *relayed = &exchange->agent->command;
	struct wire_reader *in = &exchange->in;
	int theirs[STREAM_COUNT] = { -1, -1, -1 };
	LIST_OF(char *) words = { 0 };
	int result = 0;

	relayed_end(exchange->agent);
	*relayed = (struct relayed_command){ .streams = { -1, -1, -1 },
		                             .window.largest = wire_take_number(in) };
	if (!open_streams(in, relayed->streams, theirs))
		result = tapline_fail(&exchange->error, errno, "cannot make a pipe: %s",
		                      strerror(errno));
	do
		LIST_ADD(&relayed->arena, &words,
		         arena_string(&relayed->arena, wire_take_text(in)));
	while (wire_has_more(in));
	LIST_ADD(&relayed->arena, &words, NULL);
	if (result == 0)
		result = exchange_check(exchange) < 0
		                 ? -1
		                 : start_child(relayed, words.items, theirs, &exchange->error);
	for (int stream = 0; stream < STREAM_COUNT; stream++)
		descriptor_close(&theirs[stream]);
	if (result < 0)
		forget(relayed);
	wire_put_number(&exchange->out, (uint64_t)relayed->command.pid);
	return result;
}

static void tell_number(struct agent *agent, enum message_kind kind, uint64_t number)
{
	struct wire_writer out = { 0 };

	wire_put_number(&out, number);
	host_send(agent, kind, &out);
}

int serve_release_command(struct exchange *exchange)
{
	struct agent *agent = exchange->agent;

	if (local_system.release_command(&local_system, &agent->command.command, &exchange->error) <
	    0)
		return -1;
	tell_number(agent, MESSAGE_INPUT_TAKEN, INPUT_WINDOW);
	return 0;
}

void relayed_take_notice(struct agent *agent, enum message_kind kind, struct wire_reader *in)
{
	static const int signals[] = { RELAYED_SIGNALS };
	struct relayed_command *relayed = &agent->command;

	if (!relayed->command.pid)
		return;
	if (kind == MESSAGE_INPUT) {
		queue_add(&relayed->input, in->rest.at, in->rest.left);
		relayed->input_has_ended |= in->rest.left == 0;
		return;
	}
	uint64_t number = wire_take_number(in);

	if (kind == MESSAGE_OUTPUT_TAKEN)
		window_note_taken(&relayed->window, number);
	else if (kind == MESSAGE_OUTPUT_CLOSED && number < STREAM_COUNT)
		descriptor_close(&relayed->streams[number]);
	else if (kind == MESSAGE_SIGNAL && number < COUNT_OF(signals) && !relayed->command.ended)
		kill(-relayed->command.pid, signals[number]);
}

static bool has_room(const struct relayed_command *relayed)
{
	return window_room(&relayed->window) > PIECE_OVERHEAD;
}

void relayed_watch(const struct agent *agent, struct pollfd *waited)
{
	const struct relayed_command *relayed = &agent->command;

	for (int stream = 0; stream < STREAM_COUNT; stream++) {
		bool is_input = stream == STDIN_FILENO;
		bool is_wanted = relayed->command.pid &&
		                 (is_input ? relayed->input.length > 0 : has_room(relayed));

		waited[stream] = (struct pollfd){ .fd = is_wanted ? relayed->streams[stream] : -1,
			                          .events = is_input ? POLLOUT : POLLIN };
	}
}

static void relay_input(struct agent *agent)
{
	struct relayed_command *relayed = &agent->command;
	int *stream = &relayed->streams[STDIN_FILENO];
	ssize_t count = *stream >= 0 ? queue_write(&relayed->input, *stream) : 0;

	if (count > 0)
		tell_number(agent, MESSAGE_INPUT_TAKEN, (uint64_t)count);
	if ((count < 0 && errno != EAGAIN) || (relayed->input_has_ended && !relayed->input.length))
		descriptor_close(stream);
}

/* Returns how many bytes there were. */
static size_t relay_output(struct agent *agent, int stream)
{
	struct relayed_command *relayed = &agent->command;
	struct wire_writer out = { 0 };
	char bytes[LARGEST_PIECE];

	if (relayed->streams[stream] < 0 || !has_room(relayed))
		return 0;
	ssize_t count = read(relayed->streams[stream], bytes,
	                     MIN(window_room(&relayed->window) - PIECE_OVERHEAD, sizeof(bytes)));

	if (count == 0 || (count < 0 && errno != EAGAIN))
		descriptor_close(&relayed->streams[stream]);
	if (count <= 0)
		return 0;
	wire_put_number(&out, (uint64_t)stream);
	wire_put_bytes(&out, bytes, (size_t)count);
	relayed->window.in_flight += FRAME_OVERHEAD + out.body.length;
	host_send(agent, MESSAGE_OUTPUT, &out);
	return (size_t)count;
}

static size_t relay_outputs(struct agent *agent)
{
	size_t count = relay_output(agent, STDOUT_FILENO);

	return count + relay_output(agent, STDERR_FILENO);
}

void relayed_work(struct agent *agent)
{
	struct relayed_command *relayed = &agent->command;

	if (!relayed->command.pid)
		return;
	relay_input(agent);
	relayed->relayed += relay_outputs(agent);
	if (relayed->has_told_end ||
	    !local_system.command_has_ended(&local_system, &relayed->command))
		return;
	relayed->has_told_end = true;
	tell_number(agent, MESSAGE_ENDED, (uint64_t)relayed->command.status);
}

int serve_finish_command(struct exchange *exchange)
{
	struct agent *agent = exchange->agent;
	struct relayed_command *relayed = &agent->command;
	uint64_t deadline = clock_now() + wire_take_number(&exchange->in);

	if (!relayed->command.pid)
		return tapline_fail(&exchange->error, ESRCH, "there is no command");
	while (!relayed->command.ended && !agent->is_over && clock_now() < deadline)
		session_step(agent);
	local_system.finish_command(&local_system, &relayed->command, 0, &agent->reporter);
	for (relayed->relayed = 0; !agent->is_over && relayed->relayed < MOST_LEFT;) {
		size_t count = relay_outputs(agent);

		relayed->relayed += count;
		if (count)
			continue;
		if (has_room(relayed) || agent->is_hurried || agent->request)
			break;
		session_step(agent);
	}
	wire_put_number(&exchange->out, (uint64_t)relayed->command.status);
	forget(relayed);
	return 0;
}

void relayed_end(struct agent *agent)
{
	if (!agent->command.command.pid)
		return;
	local_system.finish_command(&local_system, &agent->command.command, 0, NULL);
	forget(&agent->command);
}
