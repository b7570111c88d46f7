/* SPDX-License-Identifier: MIT */
/* Signals belong to the process, so this is the command's only global state. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

struct registry;

/*
 * From now on, a signal that would end the process only makes the reporter say "interrupted", and
 * a closed pipe or a file size limit only fails the write. Call it before changing the system.
 */
void signals_catch(void);
/* The last such signal, or 0. */
int signals_caught(void);

/* Makes a crash while this registry loads a plugin an error that names the file. NULL ends that. */
void signals_watch_loading(const struct registry *registry);

#endif
