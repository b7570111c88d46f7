/* SPDX-License-Identifier: MIT */
/* Replays bytes through the replay backend, and spells out all that comes back. */
#ifndef TESTS_REPLAYED_H
#define TESTS_REPLAYED_H

#include <tapline/backend.h>

struct replayed {
	int result;
	struct tapline_error error;
	struct tapline_totals totals;
	char *text; /* a line for the system, each type and each record; free() it */
};

void replay_bytes(const struct tapline_backend *backend, const void *bytes, size_t length,
                  struct replayed *replayed);

void spell_system(FILE *out, const struct tapline_system *system, bool has_stacks);
void spell_type(FILE *out, const struct tapline_event_type *type);
/* Any but a sample. */
void spell_record(FILE *out, const struct tapline_record *record);

#endif
