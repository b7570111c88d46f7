/* SPDX-License-Identifier: MIT */
/* Small tools that the tracefs engine and its backends share. */
#ifndef TRACEFS_SUPPORT_H
#define TRACEFS_SUPPORT_H

#include <pthread.h>
#include <sys/param.h>
#include <tapline/backend.h>

#include "lib/array.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MILLISECOND UINT64_C(1000000)

/* A mapping with the longest path, and the LOST record that may precede it. */
#define LARGEST_SIDE_RECORD (4096 + 256)

/* The longest command or filter that the kernel takes. */
#define LINE_LIMIT 4094

/* Text that is built piece by piece. Start it with line_clear(). */
struct line {
	size_t length;
	bool overflowed; /* stays set */
	char text[LINE_LIMIT + 1];
};

void line_clear(struct line *line);
TAPLINE_PRINTF(2, 3) void line_add(struct line *line, const char *format, ...);
/* Takes back all that came after `length`, and any overflow. */
void line_cut(struct line *line, size_t length);

#define fail_for_memory(error) tapline_fail(error, ENOMEM, "out of memory")

/* The whole file with a NUL after it, to free(); or NULL with errno set. `length` may be NULL. */
char *read_whole_file(int folder, const char *path, size_t *length);
uint64_t monotonic_now(void);
/* The thread takes no signals. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
bool request_excludes(const struct tapline_request *request, int32_t pid);
TAPLINE_PRINTF(2, 3) void host_warn(const struct tapline_host *host, const char *format, ...);

#endif
