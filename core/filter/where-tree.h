/* SPDX-License-Identifier: MIT */
/* What the files behind where.h share. */
#ifndef FILTER_WHERE_TREE_H
#define FILTER_WHERE_TREE_H

#include "filter/where.h"

enum node_kind {
	NODE_CONSTANT,
	NODE_NAME,
	NODE_MASK, /* left & right */
	/* The rest are tests. */
	NODE_COMPARISON,
	NODE_NOT, /* of left */
	NODE_AND,
	NODE_OR,
};

/* A comparison is the set of outcomes that make it true. */
enum ordering { OUTCOME_LESS = 1, OUTCOME_EQUAL = 2, OUTCOME_GREATER = 4, OUTCOME_ANY = 7 };

struct where_node {
	enum node_kind kind;
	size_t column;
	struct where_node *left, *right;
	unsigned outcomes;
	struct tapline_value constant; /* a string's bytes end with a NUL */
	bool is_glob;
	const char *name;
	bool was_tried, was_found; /* as the name of a number */
	struct selector selector;
};

struct where {
	struct arena *arena;
	const char *text;
	struct where_node *root;
	char *subject; /* room to end a string with a NUL, for fnmatch() */
	size_t subject_size;
};

static inline bool node_is_test(const struct where_node *node)
{
	return node->kind >= NODE_COMPARISON;
}

static inline bool outcomes_are_ordered(unsigned outcomes)
{
	return !(outcomes & OUTCOME_LESS) != !(outcomes & OUTCOME_GREATER);
}

static inline bool value_is_negative(const struct tapline_value *value)
{
	return value->kind == TAPLINE_VALUE_SIGNED && (int64_t)value->number < 0;
}

void node_set_text(struct where_node *node, const char *text, size_t length);
/* Makes the node a constant if its name is an errno's, true, false or NULL. */
bool node_resolve_constant(struct where_node *node);
/* Puts the text, with a caret under the column, above the error's hint. Returns -1. */
int where_point_at(const struct where *where, size_t column, struct tapline_error *error);

#endif
