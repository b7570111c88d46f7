/* SPDX-License-Identifier: MIT */
#include "common/tracefs/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/tracefs/support.h"

/* The kernel gives its first pid namespace this inode, always. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

/* In /proc/PID/stat, counted from the command's name. */
#define START_STACK_FIELD 26

/* Each page has a word, whose top bit says that it is present. */
bool tasks_has_touched(const struct tapline_mapping *mapping)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t words[512], all = 0;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/pagemap", (int)mapping->record.tid);

	int file = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t at = mapping->start / page, end = at + mapping->length / page;

	while (file >= 0 && at < end) {
		ssize_t length = pread(file, words, (size_t)MIN((end - at) * 8, sizeof(words)),
		                       (off_t)(at * 8));

		if (length <= 0)
			break;
		for (ssize_t i = 0; i < length / 8; i++, at++)
			all |= words[i];
	}
	if (file >= 0)
		close(file);
	return at < end || all >> 63;
}

uint64_t tasks_stack_start(int32_t pid)
{
	char status[1024];
	char *field = proc_read(pid, "stat", status, sizeof(status)) ? strrchr(status, ')') : NULL;

	for (int i = 0; field && i < START_STACK_FIELD; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

/* A program starts with the stack pointer that the kernel noted, and moves it at once. */
bool tasks_is_at_entry(int32_t pid)
{
	uint64_t start = tasks_stack_start(pid);
	char call[256]; /* that ends with the stack pointer and the pc */
	char *pc = proc_read(pid, "syscall", call, sizeof(call)) ? strrchr(call, ' ') : NULL;
	char *stack = pc ? memrchr(call, ' ', (size_t)(pc - call)) : NULL;

	return start && stack && start == strtoull(stack, NULL, 16);
}

bool tasks_move_to_cpu(int32_t cpu)
{
	size_t number = (size_t)cpu, size = CPU_ALLOC_SIZE(number + 1);
	cpu_set_t *set = calloc(1, size);

	if (!set)
		return false;
	CPU_SET_S(number, size, set);

	bool has_moved = sched_setaffinity(0, size, set) == 0;

	free(set);
	return has_moved;
}

static bool add_range(struct id_list *list, long first, long last)
{
	for (long id = first; id <= last; id++)
		if (!APPEND(list->items, list->count, (int32_t)id))
			return false;
	return true;
}

/* The file reads like "0-3,8". */
bool tasks_present_cpus(struct id_list *cpus)
{
	char *text = read_whole_file(AT_FDCWD, "/sys/devices/system/cpu/present", NULL);
	bool has_room = true;

	if (!text)
		return add_range(cpus, 0, sysconf(_SC_NPROCESSORS_CONF) - 1);
	for (char *rest = text; rest && has_room;) {
		char *end;
		long first = strtol(strsep(&rest, ","), &end, 10);

		has_room = add_range(cpus, first, *end == '-' ? strtol(end + 1, NULL, 10) : first);
	}
	free(text);
	return has_room;
}

bool tasks_ids_are_global(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) != 0)
		return errno == ENOENT && access("/proc/self", F_OK) == 0;
	return status.st_ino == FIRST_PID_NAMESPACE;
}

/* One line is "monotonic SECONDS NANOSECONDS". */
int64_t tasks_clock_offset(void)
{
	char *text = read_whole_file(AT_FDCWD, "/proc/self/timens_offsets", NULL);
	char *at = text ? strstr(text, "monotonic") : NULL;
	int64_t offset = 0;

	if (at) {
		offset = strtoll(at + strlen("monotonic"), &at, 10) * 1000 * (int64_t)MILLISECOND;
		offset += strtoll(at, NULL, 10);
	}
	free(text);
	return offset;
}
