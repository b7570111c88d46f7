/* SPDX-License-Identifier: MIT */
/* Gives the kernel maps and programs. All are held by descriptors alone, so they end with us. */
#ifndef BPF_KERNEL_H
#define BPF_KERNEL_H

#include <sys/resource.h>

#include "backend-bpf/code.h"

/* These are newer than the oldest headers that we build with. */
#define HELPER_GET_CURRENT_TASK_BTF ((enum bpf_func_id)158)
#define HELPER_GET_FUNC_IP ((enum bpf_func_id)173)
#define HELPER_TASK_PT_REGS ((enum bpf_func_id)175)
#define HELPER_COPY_FROM_USER_TASK ((enum bpf_func_id)191)

struct map_shape {
	enum bpf_map_type type;
	uint32_t key_size, value_size, capacity;
	uint32_t flags;
	int inner; /* for a map of maps: one like those that it holds */
};

/* Both return a descriptor, or -1. The second finishes the code, and releases it. */
int kernel_create_map(struct map_shape shape, struct tapline_error *error);
int kernel_load(struct code *code, enum bpf_prog_type type, uint32_t flags,
                struct tapline_error *error);
/* Runs the code in this thread, and releases it. */
bool kernel_run_once(struct code *code);
/* Closes a descriptor unless it is -1, and makes it so. */
void kernel_close(int *descriptor);

/* Lifts the limit on locked memory, to which Linux 5.10 charges maps. Returns the old one. */
struct rlimit kernel_allow_memory(void);
/* Fails, with the reason, unless we may load all that a handler needs. */
int kernel_check(struct tapline_error *error);
/* Whether a program at a uprobe may wait for a page. */
bool kernel_lets_uprobes_sleep(void);
/* Whether it may also name its task, and let itself be preempted. */
bool kernel_lets_uprobes_reschedule(void);
/* Whether a program at a return probe can ask which function returned. */
bool kernel_names_returns(void);

/* Waits for the programs that are running now to end. */
int kernel_await_programs(struct tapline_error *error);
/* How often the kernel has skipped a program; 0 before Linux 6.7, which does not count that. */
uint64_t kernel_skipped_runs(int program);

#endif
