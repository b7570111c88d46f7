/* SPDX-License-Identifier: MIT */
#include "symbolize/reach.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

#define LARGEST_VDSO (1U << 20)

static bool has_build_id(int descriptor, const struct binary *binary)
{
	struct arena arena = { 0 };
	struct build_id id = elf_outline_read(&arena, descriptor).build_id;
	bool matches = binary_has_build_id(binary, id.bytes, (uint32_t)id.length);

	arena_release(&arena);
	return matches;
}

static int open_if_same(const struct binary *binary, const char *path)
{
	struct stat status;

	/* Opening a device or a pipe could have effects, or block. */
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return -1;
	if (!binary->build_id_length && binary->inode && binary->inode != status.st_ino)
		return -1;
	int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (descriptor < 0 || !binary->build_id_length || has_build_id(descriptor, binary))
		return descriptor;
	close(descriptor);
	return -1;
}

int reach_here(const struct binary *binary)
{
	return open_if_same(binary, binary->path);
}

int reach_through(const struct binary *binary, int32_t pid, const struct region *region)
{
	char path[PATH_MAX + 64];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/root%s", pid, binary->path);
	int descriptor = open_if_same(binary, path);

	if (descriptor >= 0 || !region)
		return descriptor;
	return open_if_same(binary,
	                    proc_mapped_file(pid, region->start, region->end - region->start).text);
}

int reach_anywhere(const struct binary *binary)
{
	/* Among many containers, an inode's number alone would prove too little. */
	if (binary->build_id_length == 0)
		return -1;
	PROC_EACH (processes, 0, NULL) {
		int descriptor = reach_through(binary, processes.id, NULL);

		if (descriptor >= 0)
			return descriptor;
	}
	return -1;
}

int reach_memory(int32_t pid, const struct region *region)
{
	size_t length = (size_t)MIN(region->end - region->start, LARGEST_VDSO);
	char path[64];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/mem", pid);
	int memory = open(path, O_RDONLY | O_CLOEXEC);

	if (memory < 0)
		return -1;
	char *bytes = heap_alloc(length + SELFMAG, 1);
	bool whole = pread(memory, bytes, length, (off_t)region->start) == (ssize_t)length;
	int descriptor =
		whole && memcmp(bytes, ELFMAG, SELFMAG) == 0 ? file_in_memory(bytes, length) : -1;

	free(bytes);
	close(memory);
	return descriptor;
}
