/* SPDX-License-Identifier: MIT */
#include "backend-bpf/scope.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "backend-bpf/kernel.h"
#include "backend-bpf/reads.h"
#include "common/tracefs/support.h"
#include "common/tracefs/tasks.h"

#define MAX_MEMBERS 32768
/* The kernel's own encoding of a device, which is not stat's. */
#define MINOR_BITS 20
/* Holds the task's global ids. */
#define IDS R8

static struct identity identity_of(int32_t pid)
{
	struct identity identity = { .pid = pid, .is_global = tasks_ids_are_global() };
	char path[48];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/ns/pid", (int)pid);
	if (identity.is_global || stat(pid == getpid() ? "/proc/self/ns/pid" : path, &status) != 0)
		return identity;
	identity.device = (uint64_t)major(status.st_dev) << MINOR_BITS | minor(status.st_dev);
	identity.inode = status.st_ino;
	snprintf(path, sizeof(path), "/proc/%d/status", (int)pid);

	/* The line has its id in each namespace, the innermost last. */
	char *text = pid == getpid() ? NULL : read_whole_file(AT_FDCWD, path, NULL);
	char *at = text ? strstr(text, "\nNStgid:") : NULL;

	for (at = at ? strchr(at, '\t') : NULL; at && *at == '\t';)
		identity.pid = (int32_t)strtol(at, &at, 10);
	free(text);
	return identity;
}

/* Stores the thread's id and then the process's, or zeros if it is not of that namespace. */
static void emit_ids_in(struct code *code, const struct identity *identity, enum reg base,
                        int32_t offset)
{
	emit_constant(code, R1, identity->device);
	emit_constant(code, R2, identity->inode);
	emit_pointer(code, R3, base, offset);
	emit_constant(code, R4, sizeof(struct bpf_pidns_info));
	emit_call(code, BPF_FUNC_get_ns_current_pid_tgid);
}

static void emit_task_key(struct code *code, const struct scope *scope, enum reg task)
{
	/* On 32-bit machines the helper extends the address by its sign, and a tracepoint does not.
	 */
	emit_cut(code, task, scope->request->arch->word_size);
	emit_store(code, 8, FP, SCRATCH, task);
}

static void emit_membership(struct code *code, const struct scope *scope, label outside)
{
	label inside = code_label(code);

	for (const struct identity *root = scope->roots; root < scope->roots + scope->root_count;
	     root++) {
		if (root->is_global) {
			emit_alu(code, BPF_MOV, R1, IDS);
			emit_alu_with(code, BPF_RSH, R1, 32);
		} else {
			emit_ids_in(code, root, FP, SCRATCH);
			emit_load(code, 4, R1, FP,
			          SCRATCH + (int32_t)offsetof(struct bpf_pidns_info, tgid));
		}
		emit_if(code, R1, BPF_JEQ, root->pid, inside);
	}
	emit_call(code, BPF_FUNC_get_current_task);
	emit_task_key(code, scope, R0);
	emit_map_call(code, BPF_FUNC_map_lookup_elem, scope->members, FP, SCRATCH);
	emit_if(code, R0, BPF_JEQ, 0, outside);
	code_place(code, inside);
}

static void emit_global_ids(struct code *code)
{
	emit_call(code, BPF_FUNC_get_current_pid_tgid);
	emit_alu(code, BPF_MOV, IDS, R0);
}

void emit_scope_test(struct code *code, const struct scope *scope, bool in_program, label outside)
{
	const struct tapline_request *request = scope->request;
	label is_other = code_label(code);

	emit_global_ids(code);
	emit_store(code, 4, LANE, IN_LANE(record.start.tid), IDS);
	if (scope->own.is_global) {
		emit_store(code, 4, LANE, IN_LANE(tid), IDS);
		emit_alu_with(code, BPF_RSH, R0, 32);
		emit_store(code, 4, LANE, IN_LANE(pid), R0);
	} else {
		emit_ids_in(code, &scope->own, LANE, IN_LANE(tid));
		emit_load(code, 4, R0, LANE, IN_LANE(pid));
	}
	if (!in_program) {
		emit_if(code, R0, BPF_JNE, scope->own.pid, is_other);
		emit_increment(code, LANE, IN_LANE(own_runs));
		emit_goto(code, outside);
		code_place(code, is_other);
		emit_increment(code, LANE, IN_LANE(runs));
	}
	for (uint32_t i = 0; i < request->excluded_pid_count; i++)
		emit_if(code, R0, BPF_JEQ, request->excluded_pids[i], outside);
	if (!in_program && scope->members >= 0)
		emit_membership(code, scope, outside);
}

/* `argument` is the position of the task among the tracepoint's. */
static void emit_forgetting(struct code *code, const struct scope *scope, int32_t argument)
{
	emit_load(code, 8, R1, REGISTERS, 8 * argument);
	emit_task_key(code, scope, R1);
	emit_map_call(code, BPF_FUNC_map_delete_elem, scope->members, FP, SCRATCH);
	emit_return(code, 0);
}

/* It runs in the parent, before the child can. */
static void emit_fork(struct code *code, const struct scope *scope, const struct memory *memory)
{
	label outside = code_label(code), done = code_label(code);

	emit_global_ids(code);
	emit_membership(code, scope, outside);
	emit_load(code, 8, R1, REGISTERS, 8);
	emit_task_key(code, scope, R1);
	emit_pointer(code, R3, FP, SCRATCH);
	emit_constant(code, R4, BPF_ANY);
	emit_map_call(code, BPF_FUNC_map_update_elem, scope->members, FP, SCRATCH);
	emit_cut(code, R0, sizeof(int));
	emit_if(code, R0, BPF_JEQ, 0, done);
	emit_map_value(code, R2, memory->control_map);
	emit_atomic_add(code, R2, IN_CONTROL(without_membership), 1);
	code_place(code, done);
	emit_return(code, 0);
	code_place(code, outside);
	emit_forgetting(code, scope, 1);
}

static int attach(struct code *code, const char *tracepoint, struct tapline_error *error)
{
	int program = kernel_load(code, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, error);
	int link = program < 0 ? -1 : bpf_raw_tracepoint_open(tracepoint, program);

	if (program >= 0 && link < 0)
		tapline_error_set(error, errno, "cannot attach to %s: %s", tracepoint,
		                  strerror(errno));
	kernel_close(&program);
	return MAX(link, -1);
}

int scope_open(struct scope *scope, const struct tapline_request *request,
               const struct memory *memory, bool for_kprobes, struct tapline_error *error)
{
	struct code code = { 0 };

	scope->request = request;
	scope->own = identity_of(getpid());
	if (!for_kprobes || request->scope == TAPLINE_SCOPE_ALL)
		return 0;
	for (uint32_t i = 0; i < request->pid_count; i++)
		if (!APPEND(scope->roots, scope->root_count, identity_of(request->pids[i])))
			return fail_for_memory(error);
	scope->members = kernel_create_map((struct map_shape){ BPF_MAP_TYPE_HASH, sizeof(uint64_t),
	                                                       1, MAX_MEMBERS, .flags = 0 },
	                                   error);
	if (scope->members < 0)
		return -1;
	emit_alu(&code, BPF_MOV, REGISTERS, R1);
	emit_forgetting(&code, scope, 0);
	scope->links[0] = attach(&code, "sched_process_free", error);
	if (scope->links[0] < 0)
		return -1;
	emit_alu(&code, BPF_MOV, REGISTERS, R1);
	emit_fork(&code, scope, memory);
	scope->links[1] = attach(&code, "sched_process_fork", error);
	return scope->links[1] < 0 ? -1 : 0;
}

void scope_close(struct scope *scope)
{
	kernel_close(&scope->links[1]);
	kernel_close(&scope->links[0]);
	kernel_close(&scope->members);
	free(scope->roots);
	*scope = NO_SCOPE;
}
