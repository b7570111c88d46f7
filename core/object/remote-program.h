/* SPDX-License-Identifier: MIT */
/* A program on another machine, as a file on this one. */
#ifndef OBJECT_REMOTE_PROGRAM_H
#define OBJECT_REMOTE_PROGRAM_H

#include "object/private.h"

/*
 * The name may also be of a file here, such as the build that was stripped and copied there.
 * `*copy` becomes the path of a file here that is the same build, or NULL.
 */
int remote_program_find(struct target *target, struct program_query query,
                        struct program_file *file, const char **copy, struct tapline_error *error);
/* A file here that is this build, and is at its path here or in the sysroot, if possible. */
const char *remote_program_copy(struct target *target, const struct program_file *file);
/* Opens the copy, if it has the code where the file has it; else fetches the file. */
struct image *remote_program_open(struct target *target, const struct program_file *file,
                                  const char *copy, struct tapline_error *error);

#endif
