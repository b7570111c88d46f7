/* SPDX-License-Identifier: MIT */
#include "run/processes.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "run/descriptors.h"

bool process_read_key(int32_t pid, const char *file, const char *key, char *value, size_t capacity)
{
	char line[256];
	size_t length = strlen(key);
	bool found = false;

	snprintf(line, sizeof(line), "/proc/%d/%s", pid, file);
	FILE *stream = fopen(line, "re");

	if (!stream)
		return false;
	while (!found && fgets(line, sizeof(line), stream))
		found = text_starts_with(line, key) && line[length] == ':';
	fclose(stream);
	if (found) {
		const char *text = line + length + 1 + strspn(line + length + 1, " \t");

		snprintf(value, capacity, "%.*s", (int)strcspn(text, "\n"), text);
	}
	return found;
}

static int32_t status_number(int32_t pid, const char *key)
{
	char value[32];

	return process_read_key(pid, "status", key, value, sizeof(value))
	               ? (int32_t)strtol(value, NULL, 10)
	               : 0;
}

int32_t process_of_task(int32_t tid)
{
	return status_number(tid, "Tgid");
}

bool process_is_alive(int32_t pid)
{
	char state[2];

	if (!process_read_key(pid, "status", "State", state, sizeof(state)))
		return false;
	/* A main thread that has left before the others is a zombie too. */
	return (*state != 'Z' && *state != 'X') || status_number(pid, "Threads") > 1;
}

/* A line is: START-END MODE OFFSET DEVICE INODE PATH. */
static bool is_mapping_of(int32_t pid, char *line, const struct stat *file)
{
	char *words[5];
	char path[96];
	struct stat status;

	for (size_t i = 0; i < COUNT_OF(words); i++)
		words[i] = strsep(&line, " ");
	if (!words[4] || strtoull(words[4], NULL, 10) != file->st_ino)
		return false;
	/* The device that is listed is not what stat() says on btrfs or overlayfs. */
	unsigned long long start = strtoull(words[0], &line, 16);

	snprintf(path, sizeof(path), "/proc/%d/map_files/%llx-%llx", pid, start,
	         strtoull(line + 1, NULL, 16));
	return stat(path, &status) == 0 && is_same_inode(&status, file);
}

bool process_maps_file(int32_t pid, const struct stat *file)
{
	char path[32];
	char *line = NULL;
	size_t capacity = 0;
	bool found = false;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	FILE *maps = fopen(path, "re");

	while (maps && !found && getline(&line, &capacity, maps) > 0)
		found = is_mapping_of(pid, line, file);
	free(line);
	if (maps)
		fclose(maps);
	return found;
}
