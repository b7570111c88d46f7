/* SPDX-License-Identifier: MIT */
/* Errors. A function that can fail returns 0, or -1 after filling in the caller's error. */
#ifndef TAPLINE_ERROR_H
#define TAPLINE_ERROR_H

#include <stdarg.h>
#include <stdio.h>

#define TAPLINE_PRINTF(text, first) __attribute__((format(printf, text, first)))

/* Owned by the caller. Unlike the other structures of the SDK, it never grows. */
struct tapline_error {
	int code;           /* an errno value where one tells the cause, else 0 */
	char message[1024]; /* what failed, and where */
	char hint[1024];    /* what to try; may be empty, and may have several lines */
};

TAPLINE_PRINTF(3, 4)
static inline void tapline_error_set(struct tapline_error *error, int code, const char *format, ...)
{
	va_list arguments;

	error->code = code;
	error->hint[0] = '\0';
	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
}

TAPLINE_PRINTF(2, 3)
static inline void tapline_error_hint(struct tapline_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->hint, sizeof(error->hint), format, arguments);
	va_end(arguments);
}

/* Both have the value -1: `return tapline_fail(error, ENOENT, "no file %s", path);` */
#define tapline_fail(error, code, ...) (tapline_error_set(error, code, __VA_ARGS__), -1)
#define tapline_fail_hint(error, ...) (tapline_error_hint(error, __VA_ARGS__), -1)

#endif
