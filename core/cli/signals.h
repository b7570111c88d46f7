/* SPDX-License-Identifier: MIT */
/* Signals belong to the process, so the state here is global. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

struct registry;

/* After signals_catch(), it only makes a blocked system call start again. */
enum { SIGNAL_TO_WAKE = SIGURG };

/*
 * Until signals_catch(), SIGINT and SIGTERM end the process, even if it was born deaf to them. A
 * write beyond `ulimit -f`, which holds for files in memory too, only fails.
 */
void signals_obey(void);
/*
 * From now on, a signal that would end the process only makes the reporter say "interrupted", and
 * a closed pipe only fails the write. Call it before changing the system.
 */
void signals_catch(void);
/* The last such signal, or 0. */
int signals_caught(void);
/* The trace is over, so the next signal counts as a second one. */
void signals_note_end(void);
/* Whether a second signal has asked not to wait for the output's readers. */
bool signals_insisted(void);

/* Makes a crash while this registry loads a plugin an error that names the file. NULL ends that. */
void signals_watch_loading(const struct registry *registry);

#endif
