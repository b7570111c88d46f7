/* SPDX-License-Identifier: MIT */
#include "lib/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct proc_path path_of(int32_t pid, const char *file)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%" PRId32 "/%s", pid, file);
	return path;
}

size_t proc_read(int32_t pid, const char *file, char *text, size_t capacity)
{
	int descriptor = open(path_of(pid, file).text, O_RDONLY | O_CLOEXEC);
	ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, capacity - 1);

	if (descriptor >= 0)
		close(descriptor);
	length = length < 0 ? 0 : length;
	text[length] = '\0';
	return (size_t)length;
}

bool proc_read_key(int32_t pid, const char *file, const char *key, char *value, size_t capacity)
{
	FILE *stream = fopen(path_of(pid, file).text, "re");
	size_t length = strlen(key);
	bool found = false;
	char line[256];

	if (!stream)
		return false;
	while (!found && fgets(line, sizeof(line), stream))
		found = strncmp(line, key, length) == 0 && line[length] == ':';
	fclose(stream);
	if (found) {
		const char *text = line + length + 1 + strspn(line + length + 1, " \t");

		snprintf(value, capacity, "%.*s", (int)strcspn(text, "\n"), text);
	}
	return found;
}

int32_t proc_status_number(int32_t tid, const char *key)
{
	char value[32] = "0";

	proc_read_key(tid, "status", key, value, sizeof(value));
	return (int32_t)strtol(value, NULL, 10);
}

struct proc_name proc_name(int32_t tid)
{
	struct proc_name name;
	size_t length = proc_read(tid, "comm", name.text, sizeof(name.text));

	name.text[length ? length - 1 : 0] = '\0';
	return name;
}

struct proc_ids proc_ids_open(int32_t pid, const char *folder)
{
	return (struct proc_ids){ .folder = opendir(folder ? path_of(pid, folder).text : "/proc") };
}

bool proc_ids_next(struct proc_ids *ids)
{
	for (const struct dirent *entry; ids->folder && (entry = readdir(ids->folder));) {
		ids->id = (int32_t)strtol(entry->d_name, NULL, 10);
		if (isdigit((unsigned char)entry->d_name[0]))
			return true;
	}
	return false;
}

void proc_ids_close(struct proc_ids *ids)
{
	if (ids->folder)
		closedir(ids->folder);
}

struct proc_maps proc_maps_open(int32_t pid)
{
	struct proc_maps maps = { .mapping.record = { sizeof(maps.mapping), TAPLINE_RECORD_MAPPING,
		                                      0, pid, pid, TAPLINE_NONE,
		                                      TAPLINE_CONTEXT_USER } };
	int32_t *tid = &maps.mapping.record.tid;
	char link[1];

	/* The first thread shows no mappings once it has exited, though others may run on. */
	if (readlink(path_of(pid, "exe").text, link, sizeof(link)) < 0)
		PROC_EACH (threads, pid, "task")
			*tid = threads.id;
	maps.file = fopen(path_of(*tid, "maps").text, "re");
	return maps;
}

/* A line reads "START-END ACCESS OFFSET MAJOR:MINOR INODE PATH". */
bool proc_maps_next(struct proc_maps *maps)
{
	struct tapline_mapping *mapping = &maps->mapping;
	char *at = maps->line;

	do {
		if (!maps->file || !fgets(maps->line, sizeof(maps->line), maps->file))
			return false;
		mapping->start = strtoull(maps->line, &at, 16);
	} while (*at != '-' || strlen(at) < strlen("-0 r-xp 0 0:0 0"));
	mapping->length = strtoull(at + 1, &at, 16) - mapping->start;
	maps->is_code = at[strlen(" r-")] == 'x';
	mapping->file_offset = strtoull(at + strlen(" r-xp"), &at, 16);
	maps->device = strtoull(at, &at, 16) << 32;
	maps->device |= strtoull(at + (*at == ':'), &at, 16);
	mapping->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	at[strcspn(at, "\n")] = '\0';
	mapping->path = *at ? at : "//anon";
	return true;
}

void proc_maps_close(struct proc_maps *maps)
{
	if (maps->file)
		fclose(maps->file);
}

struct proc_path proc_mapped_file(int32_t tid, uint64_t start, uint64_t length)
{
	char file[48];

	snprintf(file, sizeof(file), "map_files/%" PRIx64 "-%" PRIx64, start, start + length);
	return path_of(tid, file);
}
