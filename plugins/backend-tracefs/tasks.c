/* SPDX-License-Identifier: MIT */
#include "backend-tracefs/tasks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend-tracefs/support.h"

/* The kernel gives its first pid namespace this inode, always. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

bool tasks_threads_of(int32_t pid, struct id_list *threads)
{
	char path[32];
	bool has_room = true;

	snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);

	DIR *folder = opendir(path);

	if (!folder)
		return errno != ENOMEM;
	for (struct dirent *entry; has_room && (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			has_room = APPEND(threads->items, threads->count,
			                  (int32_t)strtol(entry->d_name, NULL, 10));
	closedir(folder);
	return has_room;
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
