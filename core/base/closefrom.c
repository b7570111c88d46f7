/* SPDX-License-Identifier: MIT */
/* closefrom(), for glibc before 2.34. config.h declares it. */
#ifndef HAVE_CLOSEFROM

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

void closefrom(int lowest)
{
	DIR *descriptors = opendir("/proc/self/fd");

	/* As glibc's does: a caller relies on their being closed. */
	if (!descriptors)
		abort();
	for (const struct dirent *entry; (entry = readdir(descriptors));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && fd >= lowest && fd != dirfd(descriptors))
			close(fd);
	}
	closedir(descriptors);
}

#endif
