/* SPDX-License-Identifier: MIT */
#include "cli/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/registry.h"

static const int crashes[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT };

static volatile sig_atomic_t caught, ending, insisted;
static volatile uint64_t ending_time;
static const struct registry *volatile watched;
static struct sigaction earlier_actions[COUNT_OF(crashes)];

/* Turns a standard stream that takes no more into a closed pipe, which fails the write. */
static void abandon_stalled_reader(int stream)
{
	struct pollfd output = { .fd = stream, .events = POLLOUT };
	int ends[2];

	if (poll(&output, 1, 0) != 0 || pipe(ends) < 0)
		return;
	dup2(ends[1], stream);
	close(ends[0]);
	close(ends[1]);
}

void signals_note_end(void)
{
	if (!ending)
		ending_time = clock_now();
	ending = true;
}

static void note_signal(int number)
{
	/* sudo and timeout may pass one signal on twice. */
	enum { SAME_SIGNAL = 200 * MILLISECOND };
	int saved = errno;

	signals_note_end();
	if (clock_now() - ending_time > SAME_SIGNAL) {
		insisted = true;
		abandon_stalled_reader(STDOUT_FILENO);
		abandon_stalled_reader(STDERR_FILENO);
	}
	caught = number;
	errno = saved;
}

bool signals_insisted(void)
{
	return insisted;
}

/* Unlike SIG_IGN, a handler is not handed down to the traced command. */
static void overlook_signal(int number)
{
	(void)number;
}

static void handle(int number, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART };
	sigset_t own;

	sigfillset(&action.sa_mask);
	sigaction(number, &action, NULL);
	sigemptyset(&own);
	sigaddset(&own, number);
	sigprocmask(SIG_UNBLOCK, &own, NULL);
}

static void handle_unless_ignored(int number, void (*handler)(int))
{
	struct sigaction earlier;

	if (sigaction(number, NULL, &earlier) == 0 && earlier.sa_handler != SIG_IGN)
		handle(number, handler);
}

/* A script's background jobs start with SIGINT ignored, yet `kill -INT` should work. */
void signals_obey(void)
{
	handle(SIGINT, SIG_DFL);
	handle(SIGTERM, SIG_DFL);
	handle_unless_ignored(SIGXFSZ, overlook_signal);
}

void signals_catch(void)
{
	handle(SIGNAL_TO_WAKE, overlook_signal);
	handle(SIGINT, note_signal);
	handle(SIGTERM, note_signal);
	/* If it were ignored, the command's status would be lost. */
	handle(SIGCHLD, overlook_signal);
	handle_unless_ignored(SIGHUP, note_signal);
	handle_unless_ignored(SIGQUIT, note_signal);
	handle_unless_ignored(SIGUSR1, note_signal);
	handle_unless_ignored(SIGUSR2, note_signal);
	handle_unless_ignored(SIGALRM, note_signal);
	handle_unless_ignored(SIGXCPU, note_signal);
	handle_unless_ignored(SIGPIPE, overlook_signal);
}

int signals_caught(void)
{
	return caught;
}

static void restore_crash_actions(void)
{
	for (size_t i = 0; i < COUNT_OF(crashes); i++)
		sigaction(crashes[i], &earlier_actions[i], NULL);
}

static void note_crash(int number)
{
	const char *parts[] = { "tapline: cannot load the plugin ", registry_loading(watched),
		                ": it crashed\n  reinstall or remove it\n" };

	if (!parts[1]) {
		restore_crash_actions();
		raise(number);
		return;
	}
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (write(STDERR_FILENO, parts[i], strlen(parts[i])) < 0)
			break;
	_exit(EXIT_FAILURE);
}

void signals_watch_loading(const struct registry *registry)
{
	struct sigaction action = { .sa_handler = note_crash };

	if (watched)
		restore_crash_actions();
	watched = registry;
	for (size_t i = 0; registry && i < COUNT_OF(crashes); i++)
		sigaction(crashes[i], &action, &earlier_actions[i]);
}
