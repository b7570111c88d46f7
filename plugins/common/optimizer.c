/* SPDX-License-Identifier: MIT */
/*
 * Each trace holds a shared lock on the switch. The one that turns it off first leaves a process
 * behind, which waits for the exclusive lock and turns it on again.
 */
#include "common/optimizer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SWITCH "/proc/sys/debug/kprobes-optimization"

static bool takes_fragile_chains(const struct tapline_request *request)
{
	bool enters_kernel = request->tracepoint_count > 0;

	for (uint32_t i = 0; i < request->site_count; i++)
		enters_kernel |= request->sites[i]->place->object->kind != TAPLINE_OBJECT_PROGRAM;
	return enters_kernel && request->stack_mode != TAPLINE_STACK_NONE &&
	       (request->arch->flags & TAPLINE_ARCH_NO_CHAIN_THROUGH_OPTPROBE);
}

/* It must outlive whatever kills the tracer, and keep none of its pipes open. */
static _Noreturn void restore_when_released(void)
{
	DIR *descriptors = opendir("/proc/self/fd");
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "probe-optimizer");
	for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
		int descriptor = (int)strtol(entry->d_name, NULL, 10);

		if (descriptor != dirfd(descriptors))
			close(descriptor);
	}
	int own = open(SWITCH, O_WRONLY);

	_exit(flock(own, LOCK_EX) == 0 && write(own, "1", 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool leave_restorer(void)
{
	pid_t child = fork();
	int status = EXIT_FAILURE;

	if (child == 0) {
		pid_t grandchild = fork();

		if (grandchild == 0)
			restore_when_released();
		_exit(grandchild > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

int optimizer_pause(struct optimizer_pause *pause, const struct tapline_request *request,
                    struct tapline_error *error)
{
	char value;

	if (!takes_fragile_chains(request))
		return 0;
	pause->descriptor = open(SWITCH, O_RDWR | O_CLOEXEC);
	pause->is_held = pause->descriptor >= 0;
	/* A kernel without the switch has no optimiser. */
	if (!pause->is_held && errno == ENOENT)
		return 0;
	if (pause->is_held && flock(pause->descriptor, LOCK_SH) == 0 &&
	    read(pause->descriptor, &value, 1) == 1 &&
	    (value == '0' || (leave_restorer() && pwrite(pause->descriptor, "0", 1, 0) == 1)))
		return 0;
	tapline_error_set(error, errno,
	                  "stacks could hang this kernel while it optimises kprobes, and " SWITCH
	                  " cannot be set: %s",
	                  strerror(errno));
	return tapline_fail_hint(error,
	                         "run as root, outside any container; or trace without stacks");
}

void optimizer_release(struct optimizer_pause *pause)
{
	if (pause->is_held)
		close(pause->descriptor);
	pause->is_held = false;
}
