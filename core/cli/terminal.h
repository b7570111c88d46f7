/* SPDX-License-Identifier: MIT */
/* What the command says on standard error: errors, warnings and progress, always escaped. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include "base/reporter.h"

enum { EXIT_USAGE = 2 };

struct terminal {
	struct reporter reporter;
	int verbosity; /* below 0: errors only; above 0: details too */
	bool shows_progress;
	bool progress_shown;
	uint64_t next_progress; /* no sooner than this */
};

void terminal_init(struct terminal *terminal);
void terminal_clear_progress(struct terminal *terminal);

/* Returns EXIT_FAILURE. */
int terminal_error(struct terminal *terminal, const struct tapline_error *error);
/* For wrong usage of a subcommand, or of tapline itself if that is NULL. Returns EXIT_USAGE. */
TAPLINE_PRINTF(2, 3) int terminal_usage(const char *command, const char *format, ...);
/* A line that is neither an error nor a warning, unless -q was given. */
TAPLINE_PRINTF(2, 3) void terminal_note(struct terminal *terminal, const char *format, ...);

/* Writes text from anywhere so that it stays text. Newlines and tabs pass. */
void print_escaped(FILE *stream, const char *text);

#endif
