/* SPDX-License-Identifier: MIT */
/*
 * All that the core asks of the traced system, besides what a backend does there. This machine is
 * one implementation, and core/remote has the other. Debuginfo and sources are not asked for here:
 * they are files on this machine.
 */
#ifndef SYSTEM_SYSTEM_H
#define SYSTEM_SYSTEM_H

#include <tapline/backend.h>

#include "base/elf-file.h"
#include "base/reporter.h"
#include "lib/proc.h"

struct consumers;

typedef LIST_OF(int32_t) pid_list;

/* A line of /proc/kallsyms. */
struct kernel_symbol {
	const char *name;
	const char *module; /* NULL in the kernel proper */
	uint64_t address;
	char type;
};

/* The symbol's text is borrowed. False stops. */
typedef bool kernel_symbol_visitor(void *context, struct kernel_symbol symbol);

/* Reads a stream in the form of /proc/kallsyms, and closes it. It may be NULL. */
void kernel_symbols_read(FILE *file, kernel_symbol_visitor *visit, void *context);

/* A program or library by path or name, and what will be traced: its files are looked at first. */
struct program_query {
	const char *name;
	const char *command; /* may be NULL */
	const int32_t *pids;
	uint32_t pid_count;
	int32_t namespace_pid; /* not 0: paths are as this process sees them */
	const char *root;      /* not NULL: they are within this folder instead */
};

struct program_file {
	const char *path;
	const char *stand_in; /* its name, if it is run in place of the file that was named */
	struct build_id build_id;
	uint64_t layout; /* as in elf_outline */
	uint64_t inode;
};

/* The path that open_file() takes for the vDSO. */
#define VDSO_PATH "[vdso]"
#define KERNEL_SYMBOLS_PATH "/proc/kallsyms"
#define KERNEL_BTF_FOLDER "/sys/kernel/btf"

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
	/* Its paths and process ids mean nothing here, and its code cannot be run here. */
	bool is_remote;
	bool big_endian;
	uint8_t word_size; /* of the tracer there */

	struct tapline_system (*describe)(const struct system *system, struct arena *arena);
	/* By the clock of its records. */
	uint64_t (*now)(const struct system *system);

	int (*find_program)(const struct system *system, struct arena *arena,
	                    const struct program_query *query, struct program_file *file,
	                    struct tapline_error *error);
	/* A descriptor of a regular file, or of a copy of it; or -1, with errno set. */
	int (*open_file)(const struct system *system, const char *path);

	/* A small file in /proc or /sys, with a NUL after it; or NULL. `length` may be NULL. */
	char *(*read_kernel_file)(const struct system *system, struct arena *arena,
	                          const char *path, size_t *length);
	/* The format of the tracepoint GROUP/EVENT, or NULL. The function may be NULL too. */
	char *(*read_event_format)(const struct system *system, struct arena *arena,
	                           const char *event);
	/* A path here to the BTF of "vmlinux" or of a loaded module; NULL if it has none. */
	const char *(*find_btf)(const struct system *system, struct arena *arena, const char *name);
	void (*each_kernel_symbol)(const struct system *system, kernel_symbol_visitor *visit,
	                           void *context);
	/* Returns how many bytes it could read. */
	size_t (*read_kernel_memory)(const struct system *system, uint64_t address, void *bytes,
	                             size_t length);

	/* The tracer's. */
	int32_t (*own_pid)(const struct system *system);
	/* Those that carry on what the tracer writes to these files. NULL is standard output. */
	void (*find_consumers)(const struct system *system, const string_list *paths,
	                       struct consumers *consumers);
	/* A task's process; 0 if there is none, it has ended, or it is the tracer itself. */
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
	/* Sends SIGTERM if it still runs after `patience` nanoseconds. Its status is then 0. */
	void (*finish_command)(const struct system *system, struct command *command,
	                       uint64_t patience, const struct reporter *reporter);
};

extern const struct system local_system;

#endif
