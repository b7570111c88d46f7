/* SPDX-License-Identifier: MIT */
/* Works a value out from what was captured. */
#ifndef STREAM_FINISH_H
#define STREAM_FINISH_H

#include "plan/shape.h"
#include "symbolize/symbolizer.h"

struct captures {
	const struct tapline_captured *first; /* NULL if there are none */
	size_t stride;
};

struct finisher {
	struct arena *arena; /* for values, until it is reset */
	struct symbolizer *symbolizer;
	const struct tapline_record *record;
	const struct tapline_object *object;
	const uint64_t *addresses; /* of the plan's, at run time */
	struct captures hit, entry;
};

/* The term must be lowered. */
enum tapline_status finish_number(const struct finisher *finisher, const struct term *term,
                                  uint64_t *number);
void finish_value(const struct finisher *finisher, const struct shape *shape,
                  struct tapline_value *value);

/* labels.c: a finished number as people read it, or NULL. */
const char *label_number(const struct finisher *finisher, const struct shape *shape,
                         uint64_t number);
const char *name_address(const struct finisher *finisher, uint64_t address);
/* The values of an event that a backend has decoded, with their kernel addresses labelled. */
const struct tapline_value *const *label_kernel_code(struct arena *arena,
                                                     struct symbolizer *symbolizer,
                                                     const struct tapline_sample *sample);

#endif
