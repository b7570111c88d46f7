/* SPDX-License-Identifier: MIT */
/* The threads that are in a trace's scope, as side records tell them. */
#ifndef TRACEFS_MEMBERS_H
#define TRACEFS_MEMBERS_H

#include <tapline/record.h>

struct member {
	int32_t tid, pid;
	bool is_in_exec; /* it has left its old program, and mapped nothing of the new one */
};

/* A zeroed one is empty. */
struct members {
	struct member *items; /* by rising tid */
	uint32_t count;
};

/* May give NULL. It lives until the next change. */
struct member *members_find(const struct members *members, int32_t tid);
/* False if memory has run out. */
bool members_add(struct members *members, int32_t pid, int32_t tid);
bool members_add_all(struct members *members, const struct members *others);
/* Takes each side record, in order of time. */
void members_note(struct members *members, const struct tapline_record *record);
void members_release(struct members *members);

#endif
