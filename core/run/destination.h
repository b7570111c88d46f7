/* SPDX-License-Identifier: MIT */
/* The file of an output. What it held stays as it was until destination_commit(). */
#ifndef RUN_DESTINATION_H
#define RUN_DESTINATION_H

#include <limits.h>
#include <sys/stat.h>

#include "base/reporter.h"

/* Which file a path means: the file itself or, if it is not there yet, a name in a folder. */
struct identity {
	struct stat status;
	bool exists;
	char path[PATH_MAX]; /* which is no symbolic link */
};

/* Returns 0 if the file can be written or made, else an errno value. NULL is standard output. */
int identify(const char *path, struct identity *identity);
bool is_same_file(const struct identity *a, const struct identity *b);

struct destination {
	const char *path; /* NULL: standard output */
	const char *name; /* for messages */
	uint32_t needs;   /* enum tapline_output_need */
	const struct reporter *reporter;
	struct identity identity;
	int descriptor; /* to write to; -1 until it is open */
	bool is_staged; /* the descriptor is a file in memory, which stands in for the old file */
	bool is_new;    /* made by us, and to be removed unless it is committed */
};

/* Finds what it can that would fail later, but touches no file. */
int destination_init(struct destination *destination, const char *path, uint32_t needs,
                     const struct reporter *reporter, struct tapline_error *error);
/* Whether it is, or will be, a plain file that has no reader to wait for. */
bool destination_is_plain(const struct destination *destination);
/* The file that keeping the old one as NAME.old would replace. False if none is kept. */
bool destination_backup(const struct destination *destination, struct identity *backup);

/* Does nothing if it is open. Waits, until it is interrupted, for a FIFO to have a reader. */
int destination_open(struct destination *destination, struct tapline_error *error);
/* Replaces the old contents with what has been written. Does nothing the second time. */
int destination_commit(struct destination *destination, struct tapline_error *error);
int destination_close(struct destination *destination, struct tapline_error *error);

#endif
