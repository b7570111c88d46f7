/* SPDX-License-Identifier: MIT */
/*
 * For each event, a table of where it was hit, with the call graph under each row. The tree's
 * levels are: type's number, event, process name, symbol (a row), frames.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/render.h"
#include "output-tree/graph.h"

enum { ORDER_CALLER, ORDER_CALLEE };

struct tree {
	struct profile profile;
	bool outermost_first;
	double threshold;
	struct section {
		struct call_node *node;
		uint64_t samples;
	} * sections; /* one for each type */
};

struct table {
	const struct call_node **rows;
	size_t row_count;
	size_t comm_width, object_width;
};

static int tree_create(const struct tapline_host *host, void **instance,
                       struct tapline_error *error)
{
	const char *text = host->option_text(host, "threshold");
	char *end;
	double threshold = strtod(text, &end);

	if (end == text || (*end && strcmp(end, "%") != 0) ||
	    !(threshold >= 0 && threshold <= 100)) {
		tapline_error_set(error, EINVAL, "bad threshold '%s' in [output.tree]", text);
		return tapline_fail_hint(error, "give a percentage from 0 to 100, such as 0.5");
	}
	struct tree *tree = render_allocate(sizeof(*tree), error);

	if (!tree)
		return -1;
	tree->profile.host = host;
	tree->threshold = threshold;
	tree->outermost_first = host->option_number(host, "order") == ORDER_CALLER;
	*instance = tree;
	return 0;
}

static void tree_destroy(void *instance)
{
	free(((struct tree *)instance)->sections);
	profile_destroy(instance);
}

static int tree_begin(void *instance, const struct tapline_trace *trace,
                      struct tapline_error *error)
{
	struct tree *tree = instance;

	tree->sections =
		render_allocate(((size_t)trace->type_count + 1) * sizeof(*tree->sections), error);
	return tree->sections ? profile_begin(&tree->profile, trace, error) : -1;
}

/* Two types may have one name, so each lies under its number. */
static struct call_node *add_section(struct profile *profile, const struct tapline_event_type *type)
{
	char number[16];

	snprintf(number, sizeof(number), "%" PRIu32, type->id);
	return profile_event_heading(profile, profile_heading(&profile->root, number), type);
}

static struct call_node *add_path(struct profile *profile, const struct tapline_event *event)
{
	struct tree *tree = (struct tree *)profile;
	struct section *section = &tree->sections[event->type->id];

	if (section->samples == 0)
		section->node = add_section(profile, event->type);
	section->samples += profile_repeats(event);
	struct call_node *node =
		profile_symbol(profile, profile_heading(section->node, event->comm), event);

	if (event->stack || tapline_event_is(event->type, TAPLINE_TRAIT_LINE))
		node = profile_frames(profile, node, event,
		                      tree->outermost_first ||
		                              tapline_event_is(event->type, TAPLINE_TRAIT_NESTED));
	return node;
}

static int tree_record(void *instance, const struct tapline_record *record,
                       struct tapline_error *error)
{
	return profile_add(instance, record, add_path, error);
}

static const char *object_name(const struct call_node *row)
{
	const char *slash = row->object ? strrchr(row->object, '/') : NULL;

	if (!row->object)
		return row->kind == CALL_KERNEL ? "[kernel]" : "[unknown]";
	return slash ? slash + 1 : row->object;
}

static int compare_rows(const void *left, const void *right)
{
	const struct call_node *a = *(const struct call_node *const *)left;
	const struct call_node *b = *(const struct call_node *const *)right;
	int order = strcmp(a->parent->name, b->parent->name);

	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	return order ? order : strcmp(a->name, b->name);
}

/* Widens a column to hold the text as it will be shown. */
static void fit(struct profile *profile, size_t *width, const char *text)
{
	size_t start = profile->out.length;

	render_text(&profile->out, profile->host, text);
	size_t needed = render_width_since(&profile->out, start);

	profile->out.length = start;
	if (needed > *width)
		*width = needed;
}

static bool collect_rows(struct profile *profile, const struct call_node *event,
                         struct table *table)
{
	size_t count = 0;

	for (size_t i = 0; i < event->child_count; i++)
		count += event->children[i]->child_count;
	table->rows = calloc(count + 1, sizeof(const struct call_node *));
	if (!table->rows)
		return false;
	for (size_t i = 0; i < event->child_count; i++) {
		const struct call_node *comm = event->children[i];

		fit(profile, &table->comm_width, comm->name);
		for (size_t j = 0; j < comm->child_count; j++) {
			table->rows[table->row_count++] = comm->children[j];
			fit(profile, &table->object_width, object_name(comm->children[j]));
		}
	}
	qsort(table->rows, count, sizeof(const struct call_node *), compare_rows);
	return true;
}

static void write_cell(struct profile *profile, const char *text, size_t width)
{
	size_t start = profile->out.length;

	render_text(&profile->out, profile->host, text);
	render_pad(&profile->out, start, width + 2);
}

static void write_heading(struct profile *profile, const struct section *section,
                          const struct table *table)
{
	struct writer *out = &profile->out;

	writer_format(out, "# Samples: %" PRIu64 "  of event '", section->samples);
	render_text(out, profile->host, section->node->name);
	writer_text(out, profile->weight ? "'\n# Total " : "'\n# Event count");
	render_text(out, profile->host, profile->weight);
	writer_format(out, ": %" PRIu64 "\n#\n# Overhead  ", section->node->total);
	write_cell(profile, "Command", table->comm_width);
	write_cell(profile, "Shared Object", table->object_width);
	writer_text(out, "Symbol\n# ........  ");
	writer_repeat(out, '.', table->comm_width);
	writer_text(out, "  ");
	writer_repeat(out, '.', table->object_width);
	writer_text(out, "  ......\n#\n");
}

static void write_section(struct tree *tree, const struct section *section)
{
	struct table table = { .comm_width = strlen("Command"),
		               .object_width = strlen("Shared Object") };
	struct graph_scale scale = { section->node->total, tree->threshold };
	struct profile *profile = &tree->profile;
	struct writer *out = &profile->out;

	if (!collect_rows(profile, section->node, &table)) {
		out->failure = ENOMEM;
		return;
	}
	write_heading(profile, section, &table);
	for (size_t i = 0; i < table.row_count; i++) {
		const struct call_node *row = table.rows[i];

		writer_format(out, "%9.2f%%  ", graph_percent(&scale, row));
		write_cell(profile, row->parent->name, table.comm_width);
		write_cell(profile, object_name(row), table.object_width);
		writer_text(out, row->kind == CALL_KERNEL ? "[k] " : "[.] ");
		render_text(out, profile->host, row->name);
		writer_char(out, '\n');
		graph_draw(profile, row, &scale);
	}
	writer_char(out, '\n');
	free(table.rows);
}

static int tree_end(void *instance, const struct tapline_totals *totals,
                    struct tapline_error *error)
{
	struct tree *tree = instance;
	struct profile *profile = &tree->profile;

	writer_format(&profile->out, "# Total Lost Samples: %" PRIu64 "\n", totals->lost);
	if (totals->cut)
		writer_text(&profile->out, "# The recording was cut short\n");
	writer_text(&profile->out, "#\n");
	call_sort_by_weight(&profile->root);
	for (uint32_t i = 0; i < profile->trace->type_count; i++)
		if (tree->sections[i].node)
			write_section(tree, &tree->sections[i]);
	return profile_finish(profile, error);
}

static const struct tapline_option *const options[] = {
	OUTPUT_CHOICE("order", "caller", "caller|callee",
	              "start from the outermost caller, or from the probe"),
	OUTPUT_OPTION(TAPLINE_OPTION_TEXT, "threshold", "0.5",
	              "leave out branches below this percentage"),
	NULL,
};

static const struct tapline_output tree_output = {
	.plugin = {
		TAPLINE_DESCRIBE(struct tapline_output, TAPLINE_PLUGIN_OUTPUT),
		.name = "tree",
		.summary = "the call graph of each event, with percentages",
		.options = options,
		.create = tree_create,
		.destroy = tree_destroy,
	},
	.needs = TAPLINE_NEEDS_STACKS | TAPLINE_TAKES_REPEATS,
	.extensions = ".tree",
	.begin = tree_begin,
	.record = tree_record,
	.end = tree_end,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &tree_output.plugin, NULL };

	return plugins;
}
