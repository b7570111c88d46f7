/* SPDX-License-Identifier: MIT */
/* Turns hits of sites into events: finishes their values, and pairs them with their calls. */
#ifndef STREAM_EVENTS_H
#define STREAM_EVENTS_H

#include "plan/arming.h"
#include "unwind/unwinder.h"

struct event_builder;

/* The event is borrowed. Its stack is NULL unless it comes from another hit than this sample. */
typedef void (*event_handler)(void *context, struct tapline_event *event,
                              const struct tapline_sample *sample);

struct event_builder *events_create(const struct arming *arming, struct unwinder *unwinder,
                                    event_handler handler, void *context);
void events_destroy(struct event_builder *builder);

/* Takes every record, in order of time. A hit gives none, one or several events, without comm. */
void events_feed(struct event_builder *builder, const struct tapline_record *record);

/*
 * While sites are being enabled or disabled, a call's entry can go unseen. Say from when to when
 * all of them fire; until told, that is always.
 */
void events_trust(struct event_builder *builder, uint64_t from, uint64_t until);

/* Adds the returns that lack their call, and those that could not be seen. */
void events_count(const struct event_builder *builder, struct tapline_totals *totals);

#endif
