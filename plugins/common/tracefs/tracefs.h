/* SPDX-License-Identifier: MIT */
/* The kernel's tracing file system, and its two files of probe definitions. */
#ifndef TRACEFS_TRACEFS_H
#define TRACEFS_TRACEFS_H

#include <tapline/plugin.h>

enum probe_file { KPROBE_FILE, UPROBE_FILE, PROBE_FILE_COUNT };

struct tracefs {
	int root; /* -1 until it is opened */
	int files[PROBE_FILE_COUNT];
};

#define TRACEFS_CLOSED ((struct tracefs){ -1, { -1, -1 } })

/* Mounts it if need be. Does nothing if it is open. */
int tracefs_open(struct tracefs *tracefs, struct tapline_error *error);
void tracefs_close(struct tracefs *tracefs);
/* Fails if the kernel lacks that kind of probe, or we may not define any. */
int tracefs_require(struct tracefs *tracefs, enum probe_file file, struct tapline_error *error);

/* Runs one command. Returns 0 or an errno value. */
int tracefs_command(struct tracefs *tracefs, enum probe_file file, const char *command);
int tracefs_remove(struct tracefs *tracefs, enum probe_file file, const char *group,
                   const char *event);

/* A line of a probe file. Its pieces may be changed in place. */
struct definition_line {
	enum probe_file file;
	bool is_return;
	char *group, *event, *place;
	char *arguments; /* joined by spaces */
};

/* The visitor may run commands. */
int tracefs_each_definition(struct tracefs *tracefs,
                            void (*visit)(void *context, struct definition_line *line),
                            void *context, struct tapline_error *error);

/* A file of an event, such as "format", to free(); or NULL with errno set. */
char *tracefs_event_file(const struct tracefs *tracefs, const char *group, const char *event,
                         const char *name, size_t *length);
/* Whether the probe syntax can name this file. */
bool tracefs_takes_path(const char *path);

#endif
