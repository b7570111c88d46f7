/* SPDX-License-Identifier: MIT */
#include "common/tracefs/support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define THREAD_STACK_SIZE ((size_t)256 * 1024)

void line_clear(struct line *line)
{
	line_cut(line, 0);
}

void line_cut(struct line *line, size_t length)
{
	line->length = length;
	line->overflowed = false;
	line->text[length] = '\0';
}

void line_add(struct line *line, const char *format, ...)
{
	size_t room = sizeof(line->text) - line->length;
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(line->text + line->length, room, format, arguments);
	va_end(arguments);

	if (length < 0 || (size_t)length >= room) {
		line->overflowed = true;
		line->text[line->length] = '\0';
	} else {
		line->length += (size_t)length;
	}
}

/* The kernel's files do not know their size. */
static char *read_to_end(int file, size_t *length)
{
	size_t capacity = 0;
	char *text = NULL;

	for (*length = 0;;) {
		if (capacity - *length < 4096) {
			char *grown = realloc(text, capacity = 2 * capacity + 8192);

			if (!grown)
				break;
			text = grown;
		}

		ssize_t got = read(file, text + *length, capacity - *length - 1);

		if (got == 0) {
			text[*length] = '\0';
			return text;
		}
		if (got > 0)
			*length += (size_t)got;
		else if (errno != EINTR)
			break;
	}
	free(text);
	return NULL;
}

char *read_whole_file(int folder, const char *path, size_t *length)
{
	int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
	size_t unwanted;

	if (file < 0)
		return NULL;

	char *text = read_to_end(file, length ? length : &unwanted);
	int code = errno;

	close(file);
	errno = code;
	return text;
}

uint64_t monotonic_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * MILLISECOND + (uint64_t)now.tv_nsec;
}

int thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(thread, &attributes, run, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return code;
}

bool request_excludes(const struct tapline_request *request, int32_t pid)
{
	for (uint32_t i = 0; i < request->excluded_pid_count; i++)
		if (request->excluded_pids[i] == pid)
			return true;
	return false;
}

void host_warn(const struct tapline_host *host, const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	host->warn(host, message);
}
