/* SPDX-License-Identifier: MIT */
/*
 * Recognises stacks that the host has unwound before. A handler hashes the site, the kernel's chain
 * and the process, and looks the hash up in a table of steps. A step names the next word to mix
 * into the hash, such as a register or a return address on the program's stack, or else gives the
 * stack's id. A lesson's checks become those steps, so a hit gets an id only if it passes them all.
 */
#ifndef BPF_STACKS_H
#define BPF_STACKS_H

#include <tapline/backend.h>

#include "backend-bpf/site.h"

/* The key that is a stack, or NULL. The aggregation may be NULL. */
const struct tapline_expression *stack_key_of(const struct tapline_aggregation *aggregation);
/* Whether a kernel site needs its handler to find a program's registers, and that can be done. */
bool stacks_reach_programs(const struct tapline_request *request);
/* Whether a handler can count by the site's stack. True if no key is a stack. */
bool stacks_can_count(const struct tapline_site *site, const struct tapline_arch *kernel,
                      bool reaches_programs);

/* Puts the id of the hit's stack in the lane, or delivers the hit. */
void emit_stack_search(const struct compiler *compiler);

void stacks_learn(struct steps *steps, const struct site *site, bool ids_are_global,
                  const struct tapline_stack_lesson *lesson);
void stacks_forget(struct steps *steps, int32_t pid);

#endif
