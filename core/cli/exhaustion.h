/* SPDX-License-Identifier: MIT */
/* What the command does when memory runs out. */
#ifndef CLI_EXHAUSTION_H
#define CLI_EXHAUSTION_H

/*
 * Has `rescue` called before the process exits, on top of the allocation that failed. If it runs
 * out of memory itself, it is called again, a few times at most. NULL ends that.
 */
void exhaustion_watch(void (*rescue)(void *context), void *context);

#endif
