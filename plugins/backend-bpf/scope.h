/* SPDX-License-Identifier: MIT */
/*
 * Tells a handler whose hit it has. A uprobe fires only in the processes that have its perf event,
 * but a kprobe's handler runs for every task. So for those, two more programs keep a map of the
 * tasks that descend from the request's processes. It is keyed by the task's address, which needs
 * no BTF and means the same in every pid namespace.
 */
#ifndef BPF_SCOPE_H
#define BPF_SCOPE_H

#include <tapline/backend.h>

#include "backend-bpf/memory.h"

/* A process, as it is known in its own pid namespace. */
struct identity {
	uint64_t device, inode;
	int32_t pid;
	bool is_global;
};

struct scope {
	const struct tapline_request *request;
	struct identity own;
	struct identity *roots;
	uint32_t root_count;
	int members; /* the map; -1 if kprobes' handlers take every task */
	int links[2];
};

#define NO_SCOPE ((struct scope){ .members = -1, .links = { -1, -1 } })

/* Follows forks from now on, if `for_kprobes` and the request is not for everything. */
int scope_open(struct scope *scope, const struct tapline_request *request,
               const struct memory *memory, bool for_kprobes, struct tapline_error *error);
void scope_close(struct scope *scope);

/* Puts the task's ids in the lane, and counts the run there. Jumps if the task is not traced. */
void emit_scope_test(struct code *code, const struct scope *scope, bool in_program, label outside);

#endif
