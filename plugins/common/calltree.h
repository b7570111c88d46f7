/* SPDX-License-Identifier: MIT */
/* Paths of names, merged into a tree that adds up their weights. Nothing in it recurses. */
#ifndef COMMON_CALLTREE_H
#define COMMON_CALLTREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum call_kind { CALL_HEADING, CALL_USER, CALL_KERNEL };

/* A zeroed node is an empty tree. */
struct call_node {
	const char *name;
	const char *object; /* NULL unless it tells nodes apart */
	enum call_kind kind;
	bool inlined;
	uint64_t total; /* with all below it */
	uint64_t self;
	uint32_t depth;
	struct call_node *parent;
	struct call_node *next;      /* among its parent's children */
	struct call_node **children; /* by name, until they are sorted by weight */
	size_t child_count, child_capacity;
};

/* Finds or adds the child that is named like `wanted`, copying its texts. NULL without memory. */
struct call_node *call_child(struct call_node *parent, const struct call_node *wanted);
/* Counts a path that ends here. */
void call_add_weight(struct call_node *node, uint64_t weight);
/* The heaviest first, throughout. Nothing may be added afterwards. */
void call_sort_by_weight(struct call_node *root);
/* The node after this one, parents before children; NULL after the last one below `root`. */
struct call_node *call_next(const struct call_node *root, const struct call_node *node,
                            bool descend);
/* Frees all below the root. */
void call_release(struct call_node *root);

#endif
