/* SPDX-License-Identifier: MIT */
/* Picks one value out of events by name: a field, or else comm, pid, tid, cpu or event. */
#ifndef FILTER_SELECTOR_H
#define FILTER_SELECTOR_H

#include <tapline/expression.h>
#include <tapline/record.h>

#include "base/memory.h"

/* Each at the position of its id. */
typedef LIST_OF(const struct tapline_event_type *) type_list;

enum property {
	PROPERTY_NONE,
	PROPERTY_COMM,
	PROPERTY_PID,
	PROPERTY_TID,
	PROPERTY_CPU,
	PROPERTY_EVENT,
};

struct selector {
	enum property property; /* for the types that have no such field */
	const int *fields;      /* by type; TAPLINE_NONE where there is none */
	bool is_field;          /* of some type */
	bool is_text;           /* wherever it occurs */
	bool is_number;         /* likewise */
	bool is_labelled;       /* in some type */
};

/* "$pid" is always the task's, and "arg_pid" a field. Fails, with near names, if nothing has it. */
int selector_bind(struct selector *selector, struct arena *arena, const char *name,
                  const type_list *types, struct tapline_error *error);
/* Also fails if it is text wherever it occurs. */
int selector_bind_number(struct selector *selector, struct arena *arena, const char *name,
                         const type_list *types, struct tapline_error *error);
/* False unless the name is of some of the value's bits, and of the same ones in each type. */
bool selector_find_flag(const struct selector *selector, const type_list *types, const char *name,
                        uint64_t *bits);
/* NULL if the event has no such value. It may be built in `spare`. */
const struct tapline_value *selector_value(const struct selector *selector,
                                           const struct tapline_event *event,
                                           struct tapline_value *spare);
struct tapline_value text_as_value(const char *text);
/* How a backend finds it; NULL if none can. */
const struct tapline_expression *expression_of_property(enum property property);

#endif
