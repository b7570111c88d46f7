/* SPDX-License-Identifier: MIT */
/* Running processes, as /proc shows them. */
#ifndef RUN_PROCESSES_H
#define RUN_PROCESSES_H

#include <sys/stat.h>

#include "base/memory.h"

/* The text after "KEY:" in /proc/PID/FILE. False if there is no such process or line. */
bool process_read_key(int32_t pid, const char *file, const char *key, char *value, size_t capacity);
/* The process that a task belongs to; 0 if there is no such task. */
int32_t process_of_task(int32_t tid);
/* Whether any thread of it still runs. */
bool process_is_alive(int32_t pid);
bool process_maps_file(int32_t pid, const struct stat *file);

#endif
