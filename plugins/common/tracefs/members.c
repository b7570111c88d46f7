/* SPDX-License-Identifier: MIT */
#include "common/tracefs/members.h"

#include <stdlib.h>
#include <string.h>

#include "common/tracefs/support.h"

static uint32_t first_from(const struct members *members, int32_t tid)
{
	return (uint32_t)BISECT(members->count, i, members->items[i].tid < tid);
}

struct member *members_find(const struct members *members, int32_t tid)
{
	uint32_t at = first_from(members, tid);

	return at < members->count && members->items[at].tid == tid ? &members->items[at] : NULL;
}

bool members_add(struct members *members, int32_t pid, int32_t tid)
{
	uint32_t at = first_from(members, tid);

	if (!members_find(members, tid)) {
		if (!APPEND(members->items, members->count, (struct member){ 0 }))
			return false;
		memmove(members->items + at + 1, members->items + at,
		        (members->count - at - 1) * sizeof(*members->items));
	}
	members->items[at] = (struct member){ .tid = tid, .pid = pid };
	return true;
}

bool members_add_all(struct members *members, const struct members *others)
{
	for (uint32_t i = 0; i < others->count; i++)
		if (!members_add(members, others->items[i].pid, others->items[i].tid))
			return false;
	return true;
}

/* The thread that execs is the only one left, and takes over the id of the first. */
static void note_exec(struct members *members, int32_t pid)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < members->count; i++)
		if (members->items[i].pid != pid)
			members->items[kept++] = members->items[i];
	members->count = kept;
	if (members_add(members, pid, pid))
		members_find(members, pid)->is_in_exec = true;
}

void members_note(struct members *members, const struct tapline_record *record)
{
	struct member *member = members_find(members, record->tid);

	if (record->tid <= 0)
		return;
	if (record->kind == TAPLINE_RECORD_FORK) {
		members_add(members, record->pid, record->tid);
	} else if (record->kind == TAPLINE_RECORD_COMM) {
		if (((const struct tapline_comm *)record)->exec)
			note_exec(members, record->pid);
	} else if (record->kind == TAPLINE_RECORD_MAPPING && member) {
		member->is_in_exec = false;
	} else if (record->kind == TAPLINE_RECORD_EXIT && member) {
		members->count--;
		memmove(member, member + 1,
		        (size_t)(members->items + members->count - member) * sizeof(*member));
	}
}

void members_release(struct members *members)
{
	free(members->items);
	*members = (struct members){ 0 };
}
