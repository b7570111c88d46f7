/* SPDX-License-Identifier: MIT */
/* The running kernel's description of a tracepoint, for code that arms nothing. */
#ifndef LIB_EVENT_FORMAT_H
#define LIB_EVENT_FORMAT_H

/* Opens the format of GROUP/EVENT, and leaves nothing mounted. Returns its descriptor, or -1. */
int event_format_open(const char *event);

#endif
