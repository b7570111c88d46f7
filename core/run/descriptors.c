/* SPDX-License-Identifier: MIT */
#include "run/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

DIR *descriptors_open(void)
{
	return opendir("/proc/self/fd");
}

void descriptors_redirect(DIR *descriptors, int old, int new)
{
	struct stat wanted;
	struct stat status;

	if (fstat(old, &wanted) < 0)
		return;
	rewinddir(descriptors);
	for (const struct dirent *entry; (entry = readdir(descriptors));) {
		int number = (int)strtol(entry->d_name, NULL, 10);

		if (number != STDIN_FILENO && number != old && fstat(number, &status) == 0 &&
		    is_same_inode(&status, &wanted) &&
		    (fcntl(number, F_GETFL) & O_ACCMODE) != O_RDONLY)
			dup3(new, number, number > STDERR_FILENO ? O_CLOEXEC : 0);
	}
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
