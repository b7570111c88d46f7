/* SPDX-License-Identifier: MIT */
/* Writes what perf's format has no place for. A zeroed structure is ready. */
#ifndef PERFDATA_NOTES_H
#define PERFDATA_NOTES_H

#include "common/writer.h"
#include "output-perfdata/numbering.h"

struct notes {
	struct writer note; /* the one being made */
	struct writer body; /* of the last event */
	/* By address: the SDK keeps all three alive until the trace has ended. */
	struct numbering texts, locations, frames;
};

void notes_release(struct notes *notes);

void notes_put_start(struct notes *notes, struct writer *out, const struct tapline_trace *trace);
/* Fills `body`, and puts the notes that define what it refers to for the first time. */
void notes_encode_event(struct notes *notes, struct writer *out, const struct tapline_event *event);
/* For a body that is too large for its sample. */
void notes_put_body(struct notes *notes, struct writer *out);
void notes_put_totals(struct notes *notes, struct writer *out, const struct tapline_totals *totals);

#endif
