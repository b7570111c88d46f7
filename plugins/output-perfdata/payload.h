/* SPDX-License-Identifier: MIT */
/* An event as perf sees it: a tracepoint's format, and payloads that follow it. */
#ifndef PERFDATA_PAYLOAD_H
#define PERFDATA_PAYLOAD_H

#include "common/writer.h"

/* Appends the name as a C identifier, since perf parses no other. */
void payload_put_identifier(struct writer *out, const char *name);
const char *payload_group(const struct tapline_event_type *type);
/* What the format's ID and the attribute's config hold. */
uint16_t payload_format_id(const struct tapline_event_type *type);
void payload_put_format(struct writer *out, const struct tapline_event_type *type);

/* Takes at most PAYLOAD_ROOM bytes: texts are shortened to fit. */
void payload_put(struct writer *out, const struct tapline_host *host,
                 const struct tapline_event *event);

enum { PAYLOAD_ROOM = 40 * 1024, LARGEST_TYPE_COUNT = UINT16_MAX };

#endif
