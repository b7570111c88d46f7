/* SPDX-License-Identifier: MIT */
/*
 * The kernel ends a copy where user memory ends, and does not round its length. In a 32-bit
 * program that can leave the sample 4 bytes short of a multiple of 8, and the kernel then logs a
 * warning. So no copy should reach that far.
 */
#include "common/tracefs/stack-copy.h"

#include <fcntl.h>
#include <stdlib.h>

#include "common/tracefs/support.h"
#include "common/tracefs/tasks.h"

/* Every program has more than this above its stack: the auxiliary vector and its own name. */
#define ALWAYS_THERE 192U
/* User memory ends at a multiple of this, and a stack begins within half of it. */
#define END_ALIGNMENT (1U << 24)

static bool is_on(const char *setting)
{
	char *text = read_whole_file(AT_FDCWD, setting, NULL);
	bool on = text && strtol(text, NULL, 10) != 0;

	free(text);
	return on;
}

static bool is_in_scope(const struct tapline_request *request, int32_t pid)
{
	for (uint32_t i = 0; i < request->pid_count; i++)
		if (request->pids[i] == pid)
			return request->scope == TAPLINE_SCOPE_PROCESSES;
	return request->scope == TAPLINE_SCOPE_ALL && !request_excludes(request, pid);
}

static uint32_t shorten(const struct tapline_host *host, uint32_t wanted, uint32_t size,
                        const char *reason)
{
	if (size >= wanted)
		return wanted;
	host_warn(host,
	          "only %u bytes of each program's stack are copied, since %s\n"
	          "more could make this kernel log a warning; for whole stacks, use -b kmod",
	          size, reason);
	return size;
}

uint32_t stack_copy_size(const struct tapline_host *host, const struct tapline_request *request)
{
	uint32_t wanted = MIN(request->user_stack_size & ~7U, LARGEST_STACK_COPY);
	uint32_t room = END_ALIGNMENT;

	if (wanted == 0 || request->arch->word_size != 4)
		return wanted;
	if (is_on("/proc/sys/kernel/panic_on_warn"))
		return shorten(host, wanted, ALWAYS_THERE, "kernel.panic_on_warn is set");
	if (!is_on("/proc/sys/kernel/randomize_va_space"))
		return shorten(host, wanted, ALWAYS_THERE, "kernel.randomize_va_space is 0");
	PROC_EACH (processes, 0, NULL) {
		uint64_t start =
			is_in_scope(request, processes.id) ? tasks_stack_start(processes.id) : 0;

		room = MIN(room, END_ALIGNMENT - (uint32_t)(start % END_ALIGNMENT));
	}
	return shorten(host, wanted, room & ~7U, "one stack is at the end of user memory");
}
