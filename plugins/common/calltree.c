/* SPDX-License-Identifier: MIT */
#include "common/calltree.h"

#include <stdlib.h>
#include <string.h>

static int compare_names(const struct call_node *a, const struct call_node *b)
{
	int order = strcmp(a->name, b->name);

	if (order == 0)
		order = (int)a->kind - (int)b->kind;
	if (order == 0)
		order = a->inlined - b->inlined;
	if (order == 0 && (a->object || b->object))
		order = strcmp(a->object ? a->object : "", b->object ? b->object : "");
	return order;
}

/* One allocation holds the node and its texts. */
static struct call_node *copy_node(const struct call_node *wanted)
{
	size_t name_size = strlen(wanted->name) + 1;
	size_t object_size = wanted->object ? strlen(wanted->object) + 1 : 0;
	struct call_node *node = calloc(1, sizeof(*node) + name_size + object_size);

	if (!node)
		return NULL;
	char *texts = (char *)(node + 1);

	node->name = memcpy(texts, wanted->name, name_size);
	if (wanted->object)
		node->object = memcpy(texts + name_size, wanted->object, object_size);
	node->kind = wanted->kind;
	node->inlined = wanted->inlined;
	return node;
}

static struct call_node *insert_child(struct call_node *parent, size_t position,
                                      const struct call_node *wanted)
{
	if (parent->child_count == parent->child_capacity) {
		size_t capacity = 2 * parent->child_capacity + 1;
		void *grown = reallocarray(parent->children, capacity, sizeof(struct call_node *));

		if (!grown)
			return NULL;
		parent->children = grown;
		parent->child_capacity = capacity;
	}
	struct call_node **slot = &parent->children[position];
	struct call_node *child = copy_node(wanted);

	if (!child)
		return NULL;
	child->parent = parent;
	child->depth = parent->depth + 1;
	child->next = position < parent->child_count ? *slot : NULL;
	if (position > 0)
		slot[-1]->next = child;
	memmove(slot + 1, slot, (parent->child_count++ - position) * sizeof(struct call_node *));
	*slot = child;
	return child;
}

struct call_node *call_child(struct call_node *parent, const struct call_node *wanted)
{
	size_t low = 0;

	for (size_t high = parent->child_count; low < high;) {
		size_t middle = (low + high) / 2;
		int order = compare_names(wanted, parent->children[middle]);

		if (order == 0)
			return parent->children[middle];
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return insert_child(parent, low, wanted);
}

void call_add_weight(struct call_node *node, uint64_t weight)
{
	node->self += weight;
	for (; node; node = node->parent)
		node->total += weight;
}

static int compare_weights(const void *left, const void *right)
{
	const struct call_node *a = *(struct call_node *const *)left;
	const struct call_node *b = *(struct call_node *const *)right;

	return a->total == b->total ? compare_names(a, b) : a->total > b->total ? -1 : 1;
}

void call_sort_by_weight(struct call_node *root)
{
	for (struct call_node *node = root; node; node = call_next(root, node, true)) {
		if (node->child_count < 2)
			continue;
		qsort(node->children, node->child_count, sizeof(struct call_node *),
		      compare_weights);
		for (size_t i = 0; i < node->child_count; i++)
			node->children[i]->next =
				i + 1 < node->child_count ? node->children[i + 1] : NULL;
	}
}

struct call_node *call_next(const struct call_node *root, const struct call_node *node,
                            bool descend)
{
	if (descend && node->child_count)
		return node->children[0];
	while (node != root && !node->next)
		node = node->parent;
	return node == root ? NULL : node->next;
}

void call_release(struct call_node *root)
{
	struct call_node *node = root;

	while (node != root || node->child_count) {
		if (node->child_count) {
			node = node->children[--node->child_count];
			continue;
		}
		struct call_node *parent = node->parent;

		free(node->children);
		free(node);
		node = parent;
	}
	free(root->children);
	*root = (struct call_node){ 0 };
}
