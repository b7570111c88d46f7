/* SPDX-License-Identifier: MIT */
#include "run/processes.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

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
