/* SPDX-License-Identifier: MIT */
#include "output-flamegraph/svg.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/render.h"

enum { WIDTH = 1200, ROW_HEIGHT = 17, HEADER_HEIGHT = 62, FOOTER_HEIGHT = 28, NAMED_EVENTS = 3 };
/* The percentage of the width that is too little for a letter. */
#define NARROW 1.2

static const char style[] =
	"<style>\n"
	"#flamegraph text{font:12px Verdana,sans-serif;fill:#111}\n"
	"#flamegraph #title{font-size:17px}\n"
	"#flamegraph #subtitle{fill:#555}\n"
	"#flamegraph #reset{fill:#0645ad;cursor:pointer}\n"
	"#flamegraph input{box-sizing:border-box;width:100%;font:12px Verdana,sans-serif}\n"
	".frame{cursor:pointer}\n"
	".frame rect{stroke:#fff;stroke-width:1}\n"
	".frame.narrow rect{stroke:none}\n"
	".frame:hover>rect{stroke:#000}\n"
	".frame.match rect{fill:#e062e6}\n"
	".frame.outer{opacity:.55}\n"
	".narrow text,.hidden{display:none}\n"
	"</style>\n";

struct geometry {
	uint64_t least; /* lighter frames are not drawn */
	uint32_t depth;
	size_t drawn, omitted;
};

/* The host escapes all that XML forbids; what is left is markup. */
static void write_xml(struct profile *profile, const char *text)
{
	static const char markup[] = "<>&\"'";
	static const char *const entities[] = { "&lt;", "&gt;", "&amp;", "&quot;", "&#39;" };

	while (text && *text) {
		size_t span = strcspn(text, markup);

		render_bytes(&profile->out, profile->host, text, span);
		text += span;
		if (*text)
			writer_text(&profile->out, entities[strchr(markup, *text++) - markup]);
	}
}

void svg_write_title(struct profile *profile)
{
	const struct tapline_trace *trace = profile->trace;
	const char *title = profile->host->option_text(profile->host, "title");

	if (title && *title) {
		write_xml(profile, title);
		return;
	}
	for (uint32_t i = 0; i < trace->type_count && i < NAMED_EVENTS; i++) {
		if (trace->types[i]->kind == TAPLINE_EVENT_INNER_CALL)
			continue;
		writer_text(&profile->out, i ? ", " : "");
		write_xml(profile, trace->types[i]->name);
	}
	if (trace->type_count > NAMED_EVENTS)
		writer_format(&profile->out, " and %" PRIu32 " more",
		              trace->type_count - NAMED_EVENTS);
	writer_text(&profile->out, " by ");
	write_xml(profile, profile->weight ? profile->weight : "hits");
}

static struct geometry measure(const struct call_node *root, uint64_t least)
{
	struct geometry layout = { .least = least };

	for (const struct call_node *node = root; node; node = call_next(root, node, true)) {
		if (node->total < least) {
			layout.omitted += node->total > 0;
			continue;
		}
		layout.drawn++;
		if (node->depth > layout.depth)
			layout.depth = node->depth;
	}
	return layout;
}

/* Leaves out the lightest frames until a browser can cope with the rest. */
static struct geometry choose_layout(const struct call_node *root, uint64_t max_frames)
{
	struct geometry layout = measure(root, 1);

	while (max_frames && layout.drawn > max_frames && layout.least <= root->total / 2)
		layout = measure(root, 2 * layout.least);
	return layout;
}

static void write_subtitle(struct profile *profile, const struct geometry *layout,
                           const struct tapline_totals *totals)
{
	const struct tapline_system *system = profile->trace->system;
	struct writer *out = &profile->out;

	writer_format(out, "%" PRIu64 " event%s", profile->events, profile->events == 1 ? "" : "s");
	if (totals->lost)
		writer_format(out, ", %" PRIu64 " lost", totals->lost);
	if (profile->unweighed)
		writer_format(out, ", %" PRIu64 " without a weight", profile->unweighed);
	if (totals->cut)
		writer_text(out, ", from a recording that was cut short");
	if (layout->omitted)
		writer_format(out, "; %zu frame%s lighter than %" PRIu64 " left out",
		              layout->omitted, layout->omitted == 1 ? "" : "s", layout->least);
	if (system && system->host_name) {
		writer_text(out, " &#183; ");
		write_xml(profile, system->host_name);
	}
	if (system && system->kernel_release) {
		writer_text(out, " &#183; Linux ");
		write_xml(profile, system->kernel_release);
	}
}

static void write_colour(struct writer *out, const struct call_node *node)
{
	unsigned shade = 0;

	/* A function has one shade wherever it is. */
	for (const char *at = node->name; at && *at; at++)
		shade = (shade * 31 + (unsigned char)*at) % 61;
	if (node->kind == CALL_HEADING)
		writer_text(out, "#d0d4d9");
	else if (node->inlined)
		writer_format(out, "#%02x%02x%02x", 110 + shade, 200 + shade / 2, 190 + shade / 2);
	else if (node->kind == CALL_KERNEL)
		writer_format(out, "#%02x%02x%02x", 240U, 125 + shade, 70 + shade / 2);
	else
		writer_format(out, "#%02x%02x%02x", 235 + shade / 4, 190 + shade * 2 / 3,
		              70 + shade);
}

/* A nested svg element clips its label, so that none needs to be measured. */
static void draw_frame(struct profile *profile, const struct call_node *node, uint64_t start,
                       const struct geometry *layout)
{
	const char *name = node->parent ? node->name : "all";
	double scale = 100.0 / (double)profile->root.total;
	double width = (double)node->total * scale;
	struct writer *out = &profile->out;

	writer_format(out,
	              "<svg class=\"frame%s\" x=\"%.4f%%\" y=\"%" PRIu32 "\" width=\"%.4f%%\" "
	              "height=\"%d\" data-depth=\"%" PRIu32 "\" data-start=\"%" PRIu64
	              "\" data-weight=\"%" PRIu64 "\"><title>",
	              width < NARROW ? " narrow" : "", (double)start * scale,
	              HEADER_HEIGHT + (layout->depth - node->depth) * ROW_HEIGHT, width, ROW_HEIGHT,
	              node->depth, start, node->total);
	write_xml(profile, name);
	writer_text(out, node->inlined ? " [inlined] (" : " (");
	if (profile->weight) {
		write_xml(profile, profile->weight);
		writer_format(out, " %" PRIu64, node->total);
	} else {
		writer_format(out, "%" PRIu64 " hit%s", node->total, node->total == 1 ? "" : "s");
	}
	writer_format(out, ", %.2f%%)</title><rect width=\"100%%\" height=\"100%%\" fill=\"",
	              width);
	write_colour(out, node);
	writer_text(out, "\"/><text x=\"3\" y=\"13\">");
	write_xml(profile, name);
	writer_text(out, "</text></svg>\n");
}

static void draw_frames(struct profile *profile, const struct geometry *layout)
{
	const struct call_node *root = &profile->root;
	/* For each row, the weight to the left of its next frame. */
	uint64_t *starts = calloc((size_t)layout->depth + 2, sizeof(*starts));
	struct tapline_error reported_later;

	if (!starts) {
		profile->out.failure = ENOMEM;
		return;
	}
	for (const struct call_node *node = root;
	     node && writer_commit(&profile->out, &reported_later) == 0;
	     node = call_next(root, node, node->total >= layout->least)) {
		if (node->total >= layout->least) {
			draw_frame(profile, node, starts[node->depth], layout);
			starts[node->depth + 1] = starts[node->depth];
		}
		starts[node->depth] += node->total;
	}
	free(starts);
}

void svg_draw(struct profile *profile, const struct tapline_totals *totals)
{
	struct geometry layout = choose_layout(
		&profile->root, profile->host->option_number(profile->host, "max_frames"));
	uint32_t height = HEADER_HEIGHT + (layout.depth + 1) * ROW_HEIGHT + FOOTER_HEIGHT;
	struct writer *out = &profile->out;

	writer_format(
		out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"flamegraph\" width=\"%d\" "
		"height=\"%" PRIu32 "\">\n%s<rect width=\"100%%\" height=\"100%%\" "
		"fill=\"#fff\"/>\n<text id=\"title\" x=\"50%%\" y=\"24\" text-anchor=\"middle\">",
		WIDTH, height, style);
	svg_write_title(profile);
	writer_text(out,
	            "</text>\n<text id=\"subtitle\" x=\"50%\" y=\"46\" text-anchor=\"middle\">");
	write_subtitle(profile, &layout, totals);
	writer_text(out, "</text>\n<svg id=\"frames\" x=\"1%\" width=\"98%\">\n");
	draw_frames(profile, &layout);
	writer_format(out,
	              "</svg>\n<text id=\"details\" x=\"1%%\" y=\"%" PRIu32 "\"></text>\n"
	              "<text id=\"matched\" x=\"99%%\" y=\"%" PRIu32
	              "\" text-anchor=\"end\"></text>\n"
	              "<text id=\"reset\" class=\"hidden\" x=\"1%%\" y=\"24\">Reset zoom</text>\n",
	              height - 9, height - 9);
	writer_text(out, "<script>//<![CDATA[\n");
	writer_text(out, viewer_script);
	writer_text(out, "//]]></script>\n</svg>\n");
}
