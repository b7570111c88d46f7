/* SPDX-License-Identifier: MIT */
#include "backend-tracefs/tasks.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend-tracefs/support.h"

/* The kernel gives its first pid namespace this inode, always. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

/* In /proc/PID/stat, counted from the command's name. */
#define START_STACK_FIELD 26

static bool list_ids(const char *path, struct id_list *ids)
{
	bool has_room = true;
	DIR *folder = opendir(path);

	if (!folder)
		return errno != ENOMEM;
	for (struct dirent *entry; has_room && (entry = readdir(folder));)
		if (isdigit((unsigned char)entry->d_name[0]))
			has_room = APPEND(ids->items, ids->count,
			                  (int32_t)strtol(entry->d_name, NULL, 10));
	closedir(folder);
	return has_room;
}

bool tasks_threads_of(int32_t pid, struct id_list *threads)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);
	return list_ids(path, threads);
}

bool tasks_processes(struct id_list *processes)
{
	return list_ids("/proc", processes);
}

static char *read_about(int32_t tid, const char *file)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/%s", (int)tid, file);
	return read_whole_file(AT_FDCWD, path, NULL);
}

struct task_name tasks_name(int32_t tid)
{
	struct task_name name = { "?" };
	char *text = read_about(tid, "comm");

	if (text && *text)
		snprintf(name.text, sizeof(name.text), "%.*s", (int)strlen(text) - 1, text);
	free(text);
	return name;
}

int32_t tasks_status_number(int32_t tid, const char *key)
{
	char *text = read_about(tid, "status");
	char label[32];
	int length = snprintf(label, sizeof(label), "\n%s:", key);
	const char *at = text ? strstr(text, label) : NULL;
	int32_t number = at ? (int32_t)strtol(at + length, NULL, 10) : 0;

	free(text);
	return number;
}

static char *after_words(char *text, int count)
{
	for (int i = 0; i < count; i++) {
		text += strcspn(text, " ");
		text += strspn(text, " ");
	}
	return text;
}

/* A line reads "START-END ACCESS OFFSET DEVICE INODE PATH". */
void tasks_each_mapping(int32_t pid,
                        void (*visit)(void *context, const struct tapline_mapping *mapping),
                        void *context)
{
	char *text = read_about(pid, "maps");
	struct tapline_mapping mapping = { .record = { .size = sizeof(mapping),
		                                       .kind = TAPLINE_RECORD_MAPPING,
		                                       .pid = pid,
		                                       .tid = pid,
		                                       .cpu = TAPLINE_NONE,
		                                       .context = TAPLINE_CONTEXT_USER } };

	for (char *rest = text; rest;) {
		char *line = strsep(&rest, "\n"), *end;

		if (strcspn(after_words(line, 1), "x") != strlen("r-") || !*after_words(line, 4))
			continue;
		mapping.start = strtoull(line, &end, 16);
		mapping.length = strtoull(end + 1, NULL, 16) - mapping.start;
		mapping.file_offset = strtoull(after_words(line, 2), NULL, 16);
		mapping.inode = strtoull(after_words(line, 4), NULL, 10);
		mapping.path = *after_words(line, 5) ? after_words(line, 5) : "//anon";
		visit(context, &mapping);
	}
	free(text);
}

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
		ssize_t length = pread(file, words, (size_t)LESSER((end - at) * 8, sizeof(words)),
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

/* A program starts with the stack pointer that the kernel noted, and moves it at once. */
bool tasks_is_at_entry(int32_t pid)
{
	char *status = read_about(pid, "stat");
	char *call = read_about(pid, "syscall"); /* ends with the stack pointer and the pc */
	char *name_end = status ? strrchr(status, ')') : NULL;
	char *pc = call ? strrchr(call, ' ') : NULL;
	char *stack = pc ? memrchr(call, ' ', (size_t)(pc - call)) : NULL;
	bool is_at_entry = name_end && stack &&
	                   strtoull(after_words(name_end, START_STACK_FIELD), NULL, 10) ==
	                           strtoull(stack, NULL, 16);

	free(status);
	free(call);
	return is_at_entry;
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
