/* SPDX-License-Identifier: MIT */
/* Keeping a backend's records beyond the call that delivered them. */
#ifndef BASE_RECORDS_H
#define BASE_RECORDS_H

#include <tapline/record.h>

/* Any record, with zero in what a backend built on an older SDK does not know. */
union any_record {
	struct tapline_record record;
	struct tapline_sample sample;
	struct tapline_lost lost;
	struct tapline_mapping mapping;
	struct tapline_comm comm;
	struct tapline_fork fork;
};

/* The record itself, or its completed copy in `spare`. NULL for a kind that no backend sends. */
const struct tapline_record *record_complete(const struct tapline_record *record,
                                             union any_record *spare);

/*
 * Copies a complete record, with all that it borrows, into `*size` bytes of room, itself first.
 * Sets the size to what that takes, and returns NULL if the room was less.
 */
const struct tapline_record *record_copy(const struct tapline_record *record,
                                         uint32_t capture_count, void *room, size_t *size);

#endif
