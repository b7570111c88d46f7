/* SPDX-License-Identifier: MIT */
/*
 * Makes the kernel save a thread's registers at a hit, by switching it out for a moment. Each CPU
 * has a real-time thread of ours that only waits on a BPF ring. A program that may sleep writes to
 * that ring, and offers to be preempted until the task's count of switches has changed. It then
 * leaves a note for the handler, which runs next. Without the note, the values are unavailable.
 */
#ifndef BPF_SWITCHER_H
#define BPF_SWITCHER_H

#include <semaphore.h>

#include "backend-bpf/code.h"
#include "backend-bpf/saved.h"

struct switcher {
	int rings, notes; /* maps, or -1 */
	int stop;         /* an eventfd, or -1 */
	const struct saved_layout *layout;
	struct waiter *waiters;
	uint32_t cpu_count;
	sem_t is_ready;
	bool lacks_priority;
};

#define NO_SWITCHER ((struct switcher){ -1, -1, -1, .waiters = NULL })

/* Stop it after a failure too. */
int switcher_start(struct switcher *switcher, uint32_t cpu_count, const struct saved_layout *layout,
                   struct tapline_error *error);
void switcher_stop(struct switcher *switcher);

/* For a program that may sleep. `user_address` is any that is mapped. Spoils all but R6. */
void emit_switch(struct code *code, const struct switcher *switcher, enum reg user_address,
                 bool leaves_note);
/* For the handler: takes the note, and leaves 0 in R0 if it was there. */
void emit_switch_test(struct code *code, const struct switcher *switcher);

#endif
