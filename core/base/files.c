/* SPDX-License-Identifier: MIT */
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_SMALL_FILE = 64 << 20, MAX_LINKS = 40 };

bool file_is_regular(const char *path)
{
	struct stat status;

	return path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool file_is_same(const char *path, const char *other)
{
	struct stat first, second;

	return path && other && stat(path, &first) == 0 && stat(other, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

char *file_read(struct arena *arena, const char *path, size_t *length)
{
	return file_read_and_close(arena, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), length);
}

char *file_read_and_close(struct arena *arena, int fd, size_t *length)
{
	if (fd < 0)
		return NULL;
	/* Files in /proc and /sys do not tell their size. */
	size_t used = 0;
	size_t capacity = 4096;
	char *buffer = heap_alloc(capacity, 1);
	ssize_t count;

	while ((count = read(fd, buffer + used, capacity - used)) > 0 &&
	       used < LARGEST_SMALL_FILE) {
		used += (size_t)count;
		if (used == capacity)
			buffer = heap_resize(buffer, capacity *= 2, 1);
	}
	close(fd);
	char *text = count == 0 ? memcpy(arena_alloc(arena, used + 1, 1), buffer, used) : NULL;

	free(buffer);
	if (length)
		*length = used;
	return text;
}

int descriptor_write(int descriptor, const char *bytes, size_t length)
{
	while (length > 0) {
		ssize_t count = write(descriptor, bytes, length);

		if (count > 0) {
			bytes += count;
			length -= (size_t)count;
		} else if (count == 0) {
			return ENOSPC;
		} else if (errno == EAGAIN) {
			/* Whoever shares the terminal or the pipe may have made it non-blocking. */
			poll(&(struct pollfd){ .fd = descriptor, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return errno;
		}
	}
	return 0;
}

void descriptor_close(int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
	*descriptor = -1;
}

int file_in_memory(const void *bytes, size_t length)
{
	int fd = memfd_create("tapline", MFD_CLOEXEC);

	if (fd < 0 || descriptor_write(fd, bytes, length) == 0)
		return fd;
	close(fd);
	return -1;
}

const char *path_folder(struct arena *arena, const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? arena_substring(arena, path, (size_t)(slash - path)) : ".";
}

/* realpath() cannot do this: it would take an absolute link, and /proc/PID/root, to our root. */
static const char *resolve_in_root(struct arena *arena, const char *root, const char *rest)
{
	const char *done = "";

	for (int links = 0; *(rest += strspn(rest, "/"));) {
		const char *part = arena_substring(arena, rest, strcspn(rest, "/"));

		rest += strlen(part);
		if (strcmp(part, "..") == 0 && *done)
			done = path_folder(arena, done);
		if (strcmp(part, "..") == 0 || strcmp(part, ".") == 0)
			continue;
		const char *next = arena_format(arena, "%s/%s", done, part);
		char link[PATH_MAX];
		ssize_t length = readlink(arena_format(arena, "%s%s", root, next), link, PATH_MAX);

		if (length < 0 && errno != EINVAL)
			return NULL;
		if (length < 0) {
			done = next;
			continue;
		}
		if (++links > MAX_LINKS) {
			errno = ELOOP;
			return NULL;
		}
		rest = arena_format(arena, "%.*s/%s", (int)length, link, rest);
		if (link[0] == '/')
			done = "";
	}
	return *done ? done : "/";
}

const char *path_resolve(struct arena *arena, const char *root, const char *path)
{
	char resolved[PATH_MAX];

	if (*root)
		return resolve_in_root(arena, root, path);
	return arena_string(arena, realpath(path, resolved));
}

const char *path_reach(struct arena *arena, const char *root, const char *path)
{
	const char *resolved = path_resolve(arena, root, path);

	return resolved ? arena_format(arena, "%s%s", root, resolved) : NULL;
}

void path_expand(struct arena *arena, const char *pattern, string_list *paths)
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		LIST_ADD(arena, paths, arena_string(arena, found.gl_pathv[i]));
	globfree(&found);
}
