/* SPDX-License-Identifier: MIT */
#include "base/reporter.h"

TAPLINE_PRINTF(3, 0)
static void tell(const struct reporter *reporter,
                 void (*listener)(const struct reporter *, const char *), const char *format,
                 va_list arguments)
{
	struct arena arena = { 0 };

	if (listener)
		listener(reporter, arena_vformat(&arena, format, arguments));
	arena_release(&arena);
}

void report_warning(const struct reporter *reporter, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	tell(reporter, reporter ? reporter->warn : NULL, format, arguments);
	va_end(arguments);
}

void report_alert(const struct reporter *reporter, const char *format, ...)
{
	va_list arguments;

	if (!reporter)
		return;
	va_start(arguments, format);
	tell(reporter, reporter->alert ? reporter->alert : reporter->warn, format, arguments);
	va_end(arguments);
}

void report_detail(const struct reporter *reporter, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	tell(reporter, reporter ? reporter->detail : NULL, format, arguments);
	va_end(arguments);
}

void report_progress(const struct reporter *reporter, const char *what, uint64_t done,
                     uint64_t total)
{
	if (reporter && reporter->progress)
		reporter->progress(reporter, what, done, total);
}

bool report_interrupted(const struct reporter *reporter)
{
	return reporter && reporter->interrupted && reporter->interrupted(reporter);
}
