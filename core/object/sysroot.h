/* SPDX-License-Identifier: MIT */
/* A folder that holds copies of another machine's files, anywhere below it. */
#ifndef OBJECT_SYSROOT_H
#define OBJECT_SYSROOT_H

#include "base/elf-file.h"
#include "base/reporter.h"

struct sysroot;

struct sysroot *sysroot_open(const char *path, const struct reporter *reporter,
                             struct tapline_error *error);

/* The sysroot may be NULL in all the rest. */
void sysroot_close(struct sysroot *sysroot);
/* Absolute; "" if there is none. */
const char *sysroot_path(const struct sysroot *sysroot);
/* These two look at every file, the first time. */
void sysroot_find_build(struct sysroot *sysroot, struct build_id id, struct arena *arena,
                        string_list *paths);
/* An ELF file with this last component, or NULL. */
const char *sysroot_find_name(struct sysroot *sysroot, const char *name);

#endif
