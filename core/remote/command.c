/* SPDX-License-Identifier: MIT */
/* The traced command, as a child of the agent. deputy.c joins it to this terminal. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "remote/link.h"

enum { WANTED_PIPE_SIZE = 1 << 20 };

const char *remote_find_command(const struct system *system, struct arena *arena, const char *name,
                                struct tapline_error *error)
{
	struct link_call call = { 0 };

	wire_put_text(&call.out, name);
	int result = link_call(remote_of(system), MESSAGE_FIND_COMMAND, &call, error);
	const char *path = arena_string(arena, wire_take_text(&call.in));

	return link_end_call(remote_of(system), &call, result, error) < 0 ? NULL : path;
}

static int start_deputy(struct remote *remote, struct tapline_error *error)
{
	struct remote_command *command = &remote->command;

	*command = (struct remote_command){ 0 };
	if (pipe2(command->pipe, O_CLOEXEC | O_NONBLOCK) != 0)
		return tapline_fail(error, errno, "cannot make a pipe: %s", strerror(errno));
	int kept[] = { command->pipe[0], remote->transport.to_agent };

	fcntl(command->pipe[1], F_SETPIPE_SZ, WANTED_PIPE_SIZE);
	pid_t pid = fork_helper("tapline-deputy", kept, COUNT_OF(kept));

	if (pid == 0)
		deputy_run(kept[0], kept[1]);
	if (pid > 0) {
		command->deputy = pid;
		return 0;
	}
	tapline_error_set(error, errno, "cannot start a process: %s", strerror(errno));
	close(command->pipe[0]);
	close(command->pipe[1]);
	return -1;
}

static bool output_is_error(void)
{
	struct stat output, error;

	return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
	       output.st_dev == error.st_dev && output.st_ino == error.st_ino;
}

static void put_stream(struct wire_writer *out, int stream, bool is_as_error)
{
	struct winsize size = { 0 };

	ioctl(stream, TIOCGWINSZ, &size);
	wire_put_number(out, is_as_error      ? STREAM_AS_ERROR
	                     : isatty(stream) ? STREAM_TERMINAL
	                                      : STREAM_PIPE);
	wire_put_number(out, size.ws_row);
	wire_put_number(out, size.ws_col);
}

int remote_prepare_command(const struct system *system, struct command *command, char *const *words,
                           bool spares_output, struct tapline_error *error)
{
	struct remote *remote = remote_of(system);
	struct link_call call = { 0 };

	command_end_deputy(remote);
	if (link_status(remote, error) < 0 || start_deputy(remote, error) < 0)
		return -1;
	/* A pipe whose pages are partly filled holds less than its size. */
	wire_put_number(&call.out, (uint64_t)fcntl(remote->command.pipe[1], F_GETPIPE_SZ) / 4);
	put_stream(&call.out, STDOUT_FILENO, spares_output || output_is_error());
	put_stream(&call.out, STDERR_FILENO, false);
	for (char *const *word = words; *word; word++)
		wire_put_text(&call.out, *word);
	int result = link_call(remote, MESSAGE_PREPARE_COMMAND, &call, error);
	int32_t pid = (int32_t)wire_take_number(&call.in);

	if (pid <= 0)
		wire_fault(&call.in, "it names no process");
	if (link_end_call(remote, &call, result, error) < 0) {
		command_end_deputy(remote);
		return -1;
	}
	*command = (struct command){ .pid = pid, .name = words[0], .channel = -1 };
	return 0;
}

int remote_release_command(const struct system *system, struct command *command,
                           struct tapline_error *error)
{
	struct remote *remote = remote_of(system);
	struct link_call call = { 0 };

	if (!command->pid)
		return 0;
	int result = link_call(remote, MESSAGE_RELEASE_COMMAND, &call, error);

	return link_end_call(remote, &call, result, error);
}

void command_take_notice(struct remote *remote, const struct message *message)
{
	struct remote_command *command = &remote->command;
	struct byte_queue frame = { 0 };

	if (message->kind == MESSAGE_ENDED) {
		struct wire_reader in = wire_read(message, NULL, NULL);

		command->status = (uint8_t)wire_take_number(&in);
		command->has_ended = true;
		link_check(remote, &in);
	}
	if (!command->deputy)
		return;
	frame_add(&frame, message->kind, message->body, message->length);
	if (queue_write(&frame, command->pipe[1]) < 0 || frame.length)
		link_fail(remote, "the agent sent more output than it was allowed to");
	queue_release(&frame);
}

bool remote_command_has_ended(const struct system *system, struct command *command)
{
	struct remote *remote = remote_of(system);

	link_receive(remote, false);
	if (command->pid && !command->ended && remote->command.has_ended) {
		command->ended = true;
		command->status = remote->command.status;
	}
	return command->ended;
}

void command_end_deputy(struct remote *remote)
{
	struct remote_command *command = &remote->command;
	pid_t deputy = command->deputy;

	if (!deputy)
		return;
	command->deputy = 0;
	close(command->pipe[0]);
	close(command->pipe[1]);
	link_allow_hurry(remote);
	while (waitpid(deputy, NULL, WNOHANG) == 0) {
		if (link_is_out_of_time(remote))
			kill(deputy, SIGKILL);
		link_pause(remote);
	}
}

void remote_finish_command(const struct system *system, struct command *command, uint64_t patience,
                           const struct reporter *reporter)
{
	struct remote *remote = remote_of(system);
	struct link_call call = { 0 };

	(void)reporter;
	if (!command->pid || !remote->command.deputy)
		return;
	wire_put_number(&call.out, patience);
	link_allow_hurry(remote);
	int result = link_call(remote, MESSAGE_FINISH_COMMAND, &call, NULL);
	int status = (uint8_t)wire_take_number(&call.in);

	if (link_end_call(remote, &call, result, NULL) == 0)
		command->status = status;
	command->ended = true;
	command_end_deputy(remote);
}
