/* SPDX-License-Identifier: MIT */
#include "run/descriptors.h"

#include <fcntl.h>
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
