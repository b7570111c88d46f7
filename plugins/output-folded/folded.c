/* SPDX-License-Identifier: MIT */
/* Folded stacks, which flame graph tools read: a line for each path, with its weight. */
#include "common/profile.h"
#include "common/render.h"

/* Takes names off the path until it is that of a node's parent. No name holds a semicolon. */
static void shorten_path(struct writer *path, uint32_t from_depth, uint32_t to_depth)
{
	for (uint32_t depth = from_depth; depth > to_depth && path->length; depth--) {
		const char *separator = memrchr(path->bytes, ';', path->length);

		path->length = separator ? (size_t)(separator - path->bytes) : 0;
	}
}

static void extend_path(struct writer *path, const struct tapline_host *host,
                        const struct call_node *node, bool annotate)
{
	if (node->depth > 1)
		writer_char(path, ';');
	render_list_item(path, host, node->name);
	if (annotate && node->inlined)
		writer_text(path, "_[i]");
	else if (annotate && node->kind == CALL_KERNEL)
		writer_text(path, "_[k]");
}

static int folded_end(void *instance, const struct tapline_totals *totals,
                      struct tapline_error *error)
{
	struct profile *profile = instance;
	const struct call_node *root = &profile->root;
	bool annotate = profile->host->option_number(profile->host, "annotate");
	struct writer *out = &profile->out;
	struct writer path = { 0 };
	uint32_t depth = 0;

	(void)totals;
	for (const struct call_node *node = root; (node = call_next(root, node, true));) {
		shorten_path(&path, depth, node->depth - 1);
		extend_path(&path, profile->host, node, annotate);
		depth = node->depth;
		if (path.failure)
			out->failure = path.failure;
		if (node->self == 0)
			continue;
		writer_bytes(out, path.bytes, path.length);
		writer_char(out, ' ');
		writer_unsigned(out, node->self);
		writer_char(out, '\n');
		if (writer_commit(out, error) < 0)
			break;
	}
	writer_release(&path);
	return profile_finish(profile, error);
}

static const struct tapline_option *const options[] = {
	OUTPUT_OPTION(TAPLINE_OPTION_SWITCH, "annotate", "no",
	              "end kernel frames with _[k] and inlined ones with _[i]"),
	NULL,
};

static const struct tapline_output folded_output = {
	.plugin = {
		TAPLINE_DESCRIBE(struct tapline_output, TAPLINE_PLUGIN_OUTPUT),
		.name = "folded",
		.summary = "a line for each stack, with its weight, for flame graph tools",
		.options = options,
		.create = profile_create,
		.destroy = profile_destroy,
	},
	.needs = TAPLINE_NEEDS_STACKS | TAPLINE_TAKES_REPEATS,
	.extensions = ".folded|.collapsed",
	.begin = profile_begin,
	.record = profile_record,
	.end = folded_end,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &folded_output.plugin, NULL };

	return plugins;
}
