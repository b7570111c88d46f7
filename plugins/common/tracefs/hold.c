/* SPDX-License-Identifier: MIT */
#include "common/tracefs/hold.h"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/tracefs/support.h"
#include "lib/proc.h"

#define PAUSE_US 50
#define LONG_WAIT (200 * MILLISECOND)

struct hold hold_begin(int32_t tid, const atomic_bool *is_ending)
{
	struct hold hold = { tid, HOLD_FAILED, is_ending };

	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0) {
		hold.state = HOLD_OWN;
		ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	} else if (proc_status_number(proc_status_number(tid, "TracerPid"), "Tgid") == getpid()) {
		hold.state = HOLD_SHARED;
	}
	return hold;
}

/* Its parent hears of its death only after us. If that is the host, it wants the status. */
static bool has_died(int32_t tid)
{
	siginfo_t news = { 0 };

	if (waitid(P_PID, (id_t)tid, &news, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
		return true;
	if (news.si_pid == 0 || news.si_code == CLD_TRAPPED || news.si_code == CLD_STOPPED)
		return false;
	if (proc_status_number(tid, "Tgid") != tid || proc_status_number(tid, "PPid") != getpid())
		waitpid(tid, NULL, WNOHANG | __WALL);
	return true;
}

/* The host's wait for its command may take the news of a stop, so this asks ptrace. */
static bool await_stop(struct hold *hold, siginfo_t *stop)
{
	uint64_t began = monotonic_now();

	while (hold->state == HOLD_OWN && ptrace(PTRACE_GETSIGINFO, hold->tid, NULL, stop) != 0) {
		bool is_slow = monotonic_now() - began > LONG_WAIT;

		if (has_died(hold->tid) || (is_slow && *hold->is_ending))
			hold->state = HOLD_FAILED;
		else
			usleep(is_slow ? 100 * PAUSE_US : PAUSE_US);
	}
	return hold->state == HOLD_OWN;
}

bool hold_wait(struct hold *hold)
{
	siginfo_t stop;

	return await_stop(hold, &stop);
}

void hold_end(struct hold *hold)
{
	/* Detaching fails only if the thread has just been killed. */
	for (siginfo_t stop; await_stop(hold, &stop);) {
		/* It may have stopped on its way to a signal, which it must still get. */
		long signal = stop.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_signo;

		if (ptrace(PTRACE_DETACH, hold->tid, NULL, signal) == 0)
			hold->state = HOLD_FAILED;
	}
}
