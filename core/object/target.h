/* SPDX-License-Identifier: MIT */
/* The system being traced, running or as files. It opens objects once, and owns them. */
#ifndef OBJECT_TARGET_H
#define OBJECT_TARGET_H

#include "base/reporter.h"
#include "object/object.h"
#include "object/sysroot.h"
#include "system/system.h"

struct registry;

/* All that it points to must outlive the target. */
struct target_options {
	const struct system *system; /* NULL: this machine */
	struct registry *registry;   /* finds architectures */
	const struct reporter *reporter;
	const char *kernel_path; /* NULL: find the running kernel's debuginfo */
	/* Nothing will be armed, so files need not match the running kernel. */
	bool offline;
	int namespace_pid;       /* not 0: paths are as this process sees them */
	struct sysroot *sysroot; /* may be NULL */
	string_list debug_paths;
	string_list source_paths;
	const char *cache_path; /* where indexes live; NULL: keep none */
	/* What will be traced. A program is looked for first among the files that these run. */
	const char *command; /* may be NULL */
	const int32_t *pids;
	size_t pid_count;
	char *const *command_words; /* which may name a module's file; may be NULL */
};

struct target *target_create(const struct target_options *options);
void target_destroy(struct target *target);
const struct target_options *target_options(const struct target *target);
const struct system *target_system(const struct target *target);
char *target_read_kernel_file(const struct target *target, struct arena *arena, const char *path,
                              size_t *length);
/* shadow-stacks.c: whether a program in scope may have one. */
bool target_has_shadow_stacks(struct target *target);

static inline const struct reporter *object_reporter(const struct object *object)
{
	return target_options(object_target(object))->reporter;
}

/* Works without debuginfo too, from kallsyms. */
struct object *target_kernel(struct target *target, struct tapline_error *error);
/* The same, but fails unless it is the kernel that a module was built for. */
struct object *target_kernel_of(struct object *module, struct tapline_error *error);
/* By name or path; loaded or not, compressed or not. */
struct object *target_module(struct target *target, const char *name, struct tapline_error *error);
/* The names of the loaded modules that have a function of this name or glob. */
string_list target_modules_with(struct target *target, const char *function, struct arena *arena);
/* By path, by a command's name, or by a library's name such as "libc" or "libc.so.6". */
struct object *target_program(struct target *target, const char *name, struct tapline_error *error);
/* For a mapping on another machine: a file here or in the sysroot of that build; or NULL. */
struct object *target_copied_program(struct target *target, const char *path, struct build_id id);
/* Likewise, the file at that path there, if it has this build-id or else this inode. */
struct object *target_remote_program(struct target *target, const char *path, struct build_id id,
                                     uint64_t inode);
/* A program that is open already, and that no path may lead to. The descriptor is duplicated. */
struct object *target_open_descriptor(struct target *target, int fd, const char *shown_path,
                                      struct tapline_error *error);
/* An object that is open, the kernel that was named, or a file of debuginfo. NULL if none. */
struct object *target_by_build_id(struct target *target, enum tapline_object_kind kind,
                                  const unsigned char *id, size_t length, const char *name);

#endif
