/* SPDX-License-Identifier: MIT */
/*
 * All that the core asks of the traced system, besides what a backend does there. This machine is
 * one implementation; an agent on another could be the next. Programs, modules and debuginfo are
 * not asked for here: they are files on this machine, found by path or by build-id.
 */
#ifndef SYSTEM_SYSTEM_H
#define SYSTEM_SYSTEM_H

#include <tapline/backend.h>

#include "base/reporter.h"
#include "lib/proc.h"

/* A line of /proc/kallsyms. */
struct kernel_symbol {
	const char *name;
	const char *module; /* NULL in the kernel proper */
	uint64_t address;
	char type;
};

/* The symbol's text is borrowed. False stops. */
typedef bool kernel_symbol_visitor(void *context, struct kernel_symbol symbol);

/* A shell adds this to the number of the signal that ended a command. */
enum { STATUS_OF_SIGNALS = 128 };

/* The traced command. It waits before its exec until the probes are armed. A zeroed one is none. */
struct command {
	int32_t pid;
	const char *name;
	int channel; /* to the child, until it has been let go; then -1 */
	bool ended;
	int status; /* as a shell has it */
};

struct system {
	struct tapline_system (*describe)(const struct system *system, struct arena *arena);

	/* A small file in /proc or /sys, with a NUL after it; or NULL. `length` may be NULL. */
	char *(*read_kernel_file)(const struct system *system, struct arena *arena,
	                          const char *path, size_t *length);
	/* A path here to the BTF of "vmlinux" or of a loaded module; NULL if it has none. */
	const char *(*find_btf)(const struct system *system, struct arena *arena, const char *name);
	void (*each_kernel_symbol)(const struct system *system, kernel_symbol_visitor *visit,
	                           void *context);
	/* Returns how many bytes it could read. */
	size_t (*read_kernel_memory)(const struct system *system, uint64_t address, void *bytes,
	                             size_t length);

	/* The process that a task belongs to; 0 if there is none, or all its threads have ended. */
	int32_t (*find_process)(const struct system *system, int32_t tid);
	struct proc_name (*name_thread)(const struct system *system, int32_t tid);
	/*
	 * Delivers side records, with the time 0, for the names of a process's threads and, if
	 * asked, its mappings of code. `pid` is TAPLINE_NONE for all.
	 */
	void (*describe_process)(const struct system *system, int32_t pid, bool mappings,
	                         const struct tapline_sink *sink);

	/* The file that would be run; NULL if there is none. */
	const char *(*find_command)(const struct system *system, struct arena *arena,
	                            const char *name, struct tapline_error *error);
	/* With `spares_output`, what it prints goes to standard error. */
	int (*prepare_command)(const struct system *system, struct command *command,
	                       char *const *words, bool spares_output, struct tapline_error *error);
	/* Lets it exec, and fails if that does. */
	int (*release_command)(const struct system *system, struct command *command,
	                       struct tapline_error *error);
	bool (*command_has_ended)(const struct system *system, struct command *command);
	/* Ends it with SIGTERM if it still runs after `patience` nanoseconds. Its status is then 0.
	 */
	void (*finish_command)(const struct system *system, struct command *command,
	                       uint64_t patience, const struct reporter *reporter);
};

extern const struct system local_system;

#endif
