/* SPDX-License-Identifier: MIT */
/* System calls: their names, the functions that they enter, and their arguments as text. */
#ifndef ANALYSIS_ORIGIN_SYSCALLS_H
#define ANALYSIS_ORIGIN_SYSCALLS_H

#include "analysis/origin/routines.h"

/* By the numbering of the machine that tapline was built for. NULL if there is no such call. */
const char *syscall_name(int64_t number);
bool syscall_exists(const char *name);

/* The call's name within the symbol of its entry function, or NULL if that is none. */
const char *syscall_name_in(const char *symbol);
/* Whether two names, of which either may be the kernel's own, mean one call. */
bool syscall_names_agree(const char *a, const char *b);
/* Whether it serves programs with another numbering. */
bool syscall_entry_is_foreign(const char *symbol);
/* NULL if the kernel has none. */
struct callee *syscall_entry(struct callees *callees, struct object *kernel, const char *name);

struct syscall_arguments {
	uint64_t numbers[MAX_ARGUMENTS];
	const char *texts[MAX_ARGUMENTS]; /* quoted; NULL where no text lies at that address */
};

/* Such as: open("/etc/passwd", 0, 0). Without the entry's debuginfo, only texts are shown. */
const char *syscall_text(struct arena *arena, struct callees *callees, struct callee *entry,
                         const char *name, const struct syscall_arguments *arguments);

#endif
