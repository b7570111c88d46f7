/* SPDX-License-Identifier: MIT */
/* Turns hits of sites into events: finishes their values, and pairs them with their calls. */
#ifndef STREAM_ASSEMBLER_H
#define STREAM_ASSEMBLER_H

#include "plan/arming.h"
#include "unwind/unwinder.h"

struct assembler;

/* The event is borrowed. Its stack is NULL unless it comes from another hit than this sample. */
typedef void (*event_handler)(void *context, struct tapline_event *event,
                              const struct tapline_sample *sample);

struct assembler *assembler_create(const struct arming *arming, struct unwinder *unwinder,
                                   event_handler handler, void *context);
void assembler_destroy(struct assembler *assembler);

/* Takes every record, in order of time. A hit gives none, one or several events, without comm. */
void assembler_feed(struct assembler *assembler, const struct tapline_record *record);

/*
 * While sites are being enabled or disabled, a call's entry can go unseen. Say from when to when
 * all of them fire; until told, that is always.
 */
void assembler_trust(struct assembler *assembler, uint64_t from, uint64_t until);

/* Adds the returns that lack their call, and those that could not be seen. */
void assembler_count(const struct assembler *assembler, struct tapline_totals *totals);

#endif
