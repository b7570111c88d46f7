/* SPDX-License-Identifier: MIT */
/* Merges the module's rings, their losses, its notices and the side records, in order of time. */
#ifndef KMOD_READER_H
#define KMOD_READER_H

#include <tapline/backend.h>

struct reader;

/* The device must be configured. It, the host and the request must outlive the reader. */
struct reader *reader_create(const struct tapline_host *host, const struct tapline_request *request,
                             int device, uint32_t cpu_count, struct tapline_error *error);
void reader_destroy(struct reader *reader);

/* The probes are gone: what the rings hold now is all there will be. */
void reader_finish(struct reader *reader);
int reader_drain(struct reader *reader, const struct tapline_sink *sink, uint64_t *watermark,
                 struct tapline_error *error);
void reader_count(const struct reader *reader, struct tapline_totals *totals);

#endif
