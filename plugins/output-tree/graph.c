/* SPDX-License-Identifier: MIT */
#include "output-tree/graph.h"

#include "common/render.h"

enum { LEFT_MARGIN = 12, TRUNK_INDENT = 3, BRANCH_INDENT = 11 };

static bool is_shown(const struct graph_scale *scale, const struct call_node *node)
{
	return node && node->total > 0 && graph_percent(scale, node) >= scale->threshold;
}

/* Otherwise the node has all of its parent's weight, and goes straight below it. */
static bool starts_branch(const struct call_node *node)
{
	return node->total != node->parent->total;
}

static void start_line(struct writer *out, const struct writer *margin, const char *text)
{
	writer_bytes(out, margin->bytes, margin->length);
	writer_text(out, text);
}

/* Draws a node, and widens the margin for those below it. */
static void draw_node(struct profile *profile, struct writer *margin, const struct call_node *node,
                      const struct graph_scale *scale, bool first_level)
{
	struct writer *out = &profile->out;

	if (starts_branch(node)) {
		const char *bar = is_shown(scale, node->next) ? "|" : " ";

		start_line(out, margin, "|\n");
		start_line(out, margin, bar);
		writer_format(out, "--%.2f%%--", graph_percent(scale, node));
		writer_text(margin, bar);
		writer_repeat(margin, ' ', BRANCH_INDENT - 1);
	} else if (first_level) {
		start_line(out, margin, "|\n");
		start_line(out, margin, "---");
		writer_repeat(margin, ' ', TRUNK_INDENT);
	} else {
		start_line(out, margin, "");
	}
	render_text(out, profile->host, node->name);
	writer_text(out, node->inlined ? " (inlined)\n" : "\n");
}

/* The next node to draw, with the margin narrowed for each branch that is left on the way. */
static const struct call_node *advance(struct writer *margin, const struct call_node *entry,
                                       const struct call_node *node,
                                       const struct graph_scale *scale)
{
	if (node->child_count && is_shown(scale, node->children[0]))
		return node->children[0];
	for (; node != entry; node = node->parent) {
		if (starts_branch(node))
			margin->length -= BRANCH_INDENT;
		if (is_shown(scale, node->next))
			return node->next;
	}
	return NULL;
}

void graph_draw(struct profile *profile, const struct call_node *entry,
                const struct graph_scale *scale)
{
	const struct call_node *node = entry;
	struct writer margin = { 0 };
	struct tapline_error reported_later;

	writer_repeat(&margin, ' ', LEFT_MARGIN);
	while (!margin.failure && writer_commit(&profile->out, &reported_later) == 0 &&
	       (node = advance(&margin, entry, node, scale)))
		draw_node(profile, &margin, node, scale, node->parent == entry);
	if (entry->child_count && is_shown(scale, entry->children[0]))
		writer_char(&profile->out, '\n');
	if (margin.failure)
		profile->out.failure = margin.failure;
	writer_release(&margin);
}
