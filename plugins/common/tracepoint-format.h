/* SPDX-License-Identifier: MIT */
/* Decodes the payloads of a trace event, given the text of its `format` file. */
#ifndef COMMON_TRACEPOINT_FORMAT_H
#define COMMON_TRACEPOINT_FORMAT_H

#include "common/print-format.h"

struct tracepoint_format;

/*
 * The word size and byte order are those of the kernel that wrote the text. Fails with ENOTSUP in a
 * build without libtraceevent. A plugin that calls this links $(TRACEEVENT_LIBS).
 */
struct tracepoint_format *tracepoint_format_parse(const char *group, const char *text,
                                                  size_t length, unsigned word_size,
                                                  bool big_endian, struct tapline_error *error);
void tracepoint_format_free(struct tracepoint_format *format);
/* As field_printer_use_strings(), for all its fields. They must outlive the format. */
bool tracepoint_format_use_strings(struct tracepoint_format *format,
                                   const struct constants *strings);

/* The number that perf_event_attr.config and each payload's first two bytes hold. */
uint32_t tracepoint_format_id(const struct tracepoint_format *format);
/*
 * Lives as long as the format. It leaves out the common_ fields and a probe's __probe_ ones; those
 * make its kind TAPLINE_EVENT_PROBE or TAPLINE_EVENT_RETURN.
 */
struct tapline_event_type *tracepoint_format_type(struct tracepoint_format *format);

/*
 * One value for each field, which lives until the next call and points into the payload. What the
 * payload is too short for is TAPLINE_UNAVAILABLE.
 */
const struct tapline_value *const *tracepoint_format_decode(struct tracepoint_format *format,
                                                            const unsigned char *payload,
                                                            size_t length);
/* A probe's __probe_ip or __probe_func; 0 for a static tracepoint. */
uint64_t tracepoint_format_probe_address(const struct tracepoint_format *format,
                                         const unsigned char *payload, size_t length);

#endif
