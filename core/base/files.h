/* SPDX-License-Identifier: MIT */
/* Looking at the file system, perhaps as another process sees it. */
#ifndef BASE_FILES_H
#define BASE_FILES_H

#include "base/memory.h"

bool file_is_regular(const char *path);
bool file_is_same(const char *path, const char *other);
/* The whole of a small file, with a NUL after it; NULL if it cannot be read. */
char *file_read(struct arena *arena, const char *path, size_t *length);
/* The same for a descriptor, which may be -1. */
char *file_read_and_close(struct arena *arena, int fd, size_t *length);
/* Goes on after a short write. Returns 0 or an errno value. */
int descriptor_write(int descriptor, const char *bytes, size_t length);
/* Closes it unless it is -1, and leaves -1 in its place. */
void descriptor_close(int *descriptor);
/* A nameless file that holds these bytes. Returns its descriptor, or -1. */
int file_in_memory(const void *bytes, size_t length);
const char *path_folder(struct arena *arena, const char *path);

/*
 * Follows links as a process confined to `root` would, and returns the path within the root, or
 * NULL with errno set. The root is "" for our own.
 */
const char *path_resolve(struct arena *arena, const char *root, const char *path);
/* As path_resolve(), but with the root in front, so that it can be opened. */
const char *path_reach(struct arena *arena, const char *root, const char *path);
/* Adds the paths that match a pattern, in order. */
void path_expand(struct arena *arena, const char *pattern, string_list *paths);

#endif
