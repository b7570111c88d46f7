/* SPDX-License-Identifier: MIT */
/* The files that the traced processes run, or that the traced command is about to. */
#ifndef SYSTEM_MAPPED_H
#define SYSTEM_MAPPED_H

#include "base/memory.h"

struct mapped_file {
	const char *name; /* the last component of its path */
	const char *path; /* leads to it from here, even if it has been deleted */
};

typedef LIST_OF(struct mapped_file) mapped_list;

/* Both append. */
void mapped_by_process(struct arena *arena, int pid, mapped_list *files);
/* The libraries that a program's loader will load at its start. None if that cannot be asked. */
void mapped_by_loader(struct arena *arena, const char *program, mapped_list *files);

#endif
