/* SPDX-License-Identifier: MIT */
/* What --by takes: any name that --where does, and `caller` or `stack` if no event has such a
 * value. */
#ifndef ANALYSIS_TABLE_KEYS_H
#define ANALYSIS_TABLE_KEYS_H

#include "filter/selector.h"

struct table_key {
	enum { KEY_VALUE, KEY_CALLER, KEY_STACK } kind;
	struct selector selector; /* of a value */
};

bool key_needs_stacks(const char *name);
int key_bind(struct table_key *key, struct arena *arena, const char *name, const type_list *types,
             struct tapline_error *error);
/* NULL if the event has no such value. It lives as long as both the event and the arena. */
const struct tapline_value *key_value(const struct table_key *key,
                                      const struct tapline_event *event, struct arena *arena);
/* The value as a cell of the table. */
const struct tapline_value *key_shown(const struct table_key *key,
                                      const struct tapline_value *value, struct arena *arena);

#endif
