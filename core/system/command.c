/* SPDX-License-Identifier: MIT */
/* The traced command, as a child of this process. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "system/local.h"

enum { TIME_TO_TERMINATE = 2 * SECOND, STATUS_NOT_RUN = 127 };

static int cannot_run(const char *name, int code, struct tapline_error *error)
{
	if (code != ENOENT || strchr(name, '/'))
		return tapline_fail(error, code, "cannot run %s: %s", name, strerror(code));
	tapline_error_set(error, code, "cannot run %s: there is no such command in PATH", name);
	if (access(name, F_OK) == 0)
		tapline_error_hint(error, "did you mean ./%s?", name);
	return -1;
}

/* 0, or an errno value. */
static int fault_of_program(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || access(path, X_OK) < 0)
		return errno;
	return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

const char *local_find_command(const struct system *system, struct arena *arena, const char *name,
                               struct tapline_error *error)
{
	const char *search = getenv("PATH");
	char *rest =
		strchr(name, '/') ? NULL : arena_string(arena, search ? search : "/bin:/usr/bin");
	int code = rest ? ENOENT : fault_of_program(name);

	(void)system;
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		const char *path = arena_format(arena, "%s/%s", *folder ? folder : ".", name);

		if (fault_of_program(path) == 0)
			return path;
	}
	if (code)
		cannot_run(name, code, error);
	return code ? NULL : name;
}

static _Noreturn void wait_and_exec(int channel, char *const *words)
{
	char go = 0;

	/* If the tracer dies first, the channel closes, and the command never runs. */
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
		execvp(words[0], words);
		int code = errno;

		send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_RUN);
}

int local_prepare_command(const struct system *system, struct command *command, char *const *words,
                          bool spares_output, struct tapline_error *error)
{
	int ends[2];

	(void)system;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return cannot_run(words[0], errno, error);
	pid_t pid = fork();
	int code = errno;

	if (pid == 0) {
		close(ends[0]);
		if (spares_output)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		wait_and_exec(ends[1], words);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return cannot_run(words[0], code, error);
	}
	*command = (struct command){ .pid = pid, .name = words[0], .channel = ends[0] };
	return 0;
}

int local_release_command(const struct system *system, struct command *command,
                          struct tapline_error *error)
{
	int code = 0;

	(void)system;
	if (!command->pid)
		return 0;
	/* A successful exec closes the child's end. */
	if (send(command->channel, "", 1, MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(read(command->channel, &code, sizeof(code))) < 0)
		code = errno;
	descriptor_close(&command->channel);
	return code ? cannot_run(command->name, code, error) : 0;
}

bool local_command_has_ended(const struct system *system, struct command *command)
{
	siginfo_t change = { 0 };
	int status = 0;

	(void)system;
	if (!command->pid || command->ended)
		return command->ended;
	/* A backend may hold it with ptrace, and that stop is the backend's to collect. */
	if (waitid(P_PID, (id_t)command->pid, &change, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	    change.si_code != CLD_EXITED && change.si_code != CLD_KILLED &&
	    change.si_code != CLD_DUMPED)
		return false;
	if (waitpid(command->pid, &status, WNOHANG) == 0)
		return false;
	command->ended = true;
	command->status =
		WIFSIGNALED(status) ? STATUS_OF_SIGNALS + WTERMSIG(status) : WEXITSTATUS(status);
	return true;
}

static bool ends_within(struct command *command, uint64_t time)
{
	uint64_t deadline = clock_now() + time;

	while (!local_command_has_ended(&local_system, command) && clock_now() < deadline)
		poll(NULL, 0, 1);
	return command->ended;
}

void local_finish_command(const struct system *system, struct command *command, uint64_t patience,
                          const struct reporter *reporter)
{
	(void)system;
	if (!command->pid)
		return;
	descriptor_close(&command->channel);
	if (ends_within(command, patience))
		return;
	kill(command->pid, SIGTERM);
	kill(command->pid, SIGCONT);
	if (!ends_within(command, TIME_TO_TERMINATE))
		report_warning(reporter,
		               "%s (pid %d) has not ended on SIGTERM, and runs on untraced",
		               command->name, (int)command->pid);
	command->ended = true;
	command->status = 0;
}
