/* SPDX-License-Identifier: MIT */
#include "common/tracefs/janitor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/tracefs/owner.h"
#include "common/tracefs/support.h"

#define EXPEDITED_SWITCH "/sys/kernel/rcu_expedited"
/* The probes are busy until the kernel has closed all the dead host's events, one by one. */
#define SWEEP_ATTEMPTS 6000
#define SWEEP_PAUSE_US 50000

static void write_expedited(char value)
{
	int file = open(EXPEDITED_SWITCH, O_WRONLY | O_CLOEXEC);

	if (file < 0)
		return;
	while (write(file, &value, 1) < 0 && errno == EINTR)
		continue;
	close(file);
}

/* Or it would keep the host's pipes open, and its command waiting. */
static void close_all_but(int kept)
{
	DIR *folder = opendir("/proc/self/fd");

	if (!folder)
		_exit(EXIT_FAILURE);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		int descriptor = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && descriptor != kept && descriptor != dirfd(folder))
			close(descriptor);
	}
	closedir(folder);
}

/* Each byte from the host says whether it has switched rcu_expedited on. */
static _Noreturn void serve(int channel, pid_t host)
{
	struct tracefs tracefs = TRACEFS_CLOSED;
	struct tapline_error ignored;
	char expedited = '0';
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	/* What kills the host by its group or its name should spare this process. */
	setsid();
	prctl(PR_SET_NAME, "probe-janitor");
	close_all_but(channel);
	shutdown(channel, SHUT_WR);
	while (read(channel, &expedited, 1) == 1)
		continue;
	if (expedited == '1')
		write_expedited('0');
	if (tracefs_open(&tracefs, &ignored) == 0)
		for (int i = 0; i < SWEEP_ATTEMPTS && !owner_sweep_run(&tracefs, host); i++)
			usleep(SWEEP_PAUSE_US);
	_exit(EXIT_SUCCESS);
}

void janitor_start(struct janitor *janitor)
{
	pid_t host = getpid();
	int ends[2];
	char none;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return;

	pid_t pid = fork();

	if (pid == 0)
		serve(ends[1], host);
	close(ends[1]);
	/* Once it is ready it runs no more, and so is in no trace. */
	if (pid > 0 && TEMP_FAILURE_RETRY(read(ends[0], &none, 1)) == 0)
		*janitor = (struct janitor){ .pid = pid, .channel = ends[0] };
	else
		close(ends[0]);
}

void janitor_expedite(struct janitor *janitor, bool on)
{
	if (!janitor->pid || on == janitor->has_expedited)
		return;
	if (on) {
		char *before = read_whole_file(AT_FDCWD, EXPEDITED_SWITCH, NULL);

		janitor->has_expedited = before && before[0] == '0' &&
		                         send(janitor->channel, "1", 1, MSG_NOSIGNAL) == 1;
		free(before);
		if (janitor->has_expedited)
			write_expedited('1');
	} else {
		write_expedited('0');
		send(janitor->channel, "0", 1, MSG_NOSIGNAL);
		janitor->has_expedited = false;
	}
}

void janitor_dismiss(struct janitor *janitor)
{
	if (!janitor->pid)
		return;
	janitor_expedite(janitor, false);
	kill(janitor->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(janitor->pid, NULL, 0));
	close(janitor->channel);
	*janitor = (struct janitor){ 0 };
}
