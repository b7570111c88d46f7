/* SPDX-License-Identifier: MIT */
/* Changing the file under an output's feet. A plugin may hold copies of its descriptor. */
#ifndef RUN_DESCRIPTORS_H
#define RUN_DESCRIPTORS_H

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>

static inline bool is_same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The list of this process's descriptors, or NULL. Open it while there are some to spare. */
DIR *descriptors_open(void);
/* Makes all others that write to the same file as `old` copies of `new`. Allocates nothing. */
void descriptors_redirect(DIR *descriptors, int old, int new);

#endif
