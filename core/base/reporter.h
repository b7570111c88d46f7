/* SPDX-License-Identifier: MIT */
/*
 * How library code tells the user things without printing. Any member, or the whole, may be NULL.
 */
#ifndef BASE_REPORTER_H
#define BASE_REPORTER_H

#include "base/memory.h"

struct reporter {
	void (*warn)(const struct reporter *reporter, const char *message);
	void (*detail)(const struct reporter *reporter, const char *message); /* shown with -v */
	void (*progress)(const struct reporter *reporter, const char *what, uint64_t done,
	                 uint64_t total);
	bool (*interrupted)(const struct reporter *reporter);
	/* A warning that is shown even with -q, as hits are missing. NULL: it goes to `warn`. */
	void (*alert)(const struct reporter *reporter, const char *message);
};

TAPLINE_PRINTF(2, 3) void report_warning(const struct reporter *reporter, const char *format, ...);
TAPLINE_PRINTF(2, 3) void report_alert(const struct reporter *reporter, const char *format, ...);
TAPLINE_PRINTF(2, 3) void report_detail(const struct reporter *reporter, const char *format, ...);
void report_progress(const struct reporter *reporter, const char *what, uint64_t done,
                     uint64_t total);
bool report_interrupted(const struct reporter *reporter);

#endif
