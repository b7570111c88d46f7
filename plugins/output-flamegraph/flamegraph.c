/* SPDX-License-Identifier: MIT */
/* A flame graph in one file, which loads nothing else. */
#include <strings.h>

#include "common/render.h"
#include "output-flamegraph/svg.h"

enum { DOCUMENT_AUTO, DOCUMENT_SVG, DOCUMENT_HTML };

static bool wants_html(const struct profile *profile)
{
	uint64_t choice = profile->host->option_number(profile->host, "document");
	const char *extension = profile->trace->path ? strrchr(profile->trace->path, '.') : NULL;

	if (choice != DOCUMENT_AUTO)
		return choice == DOCUMENT_HTML;
	return extension &&
	       (strcasecmp(extension, ".html") == 0 || strcasecmp(extension, ".htm") == 0);
}

static int flamegraph_end(void *instance, const struct tapline_totals *totals,
                          struct tapline_error *error)
{
	struct profile *profile = instance;
	struct writer *out = &profile->out;

	if (wants_html(profile)) {
		writer_text(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n"
		                 "<meta charset=\"utf-8\">\n<title>");
		svg_write_title(profile);
		writer_text(out, "</title>\n</head>\n<body style=\"margin:0\">\n");
		svg_draw(profile, totals);
		writer_text(out, "</body>\n</html>\n");
	} else {
		writer_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
		svg_draw(profile, totals);
	}
	return profile_finish(profile, error);
}

static const struct tapline_option *const options[] = {
	OUTPUT_CHOICE("document", "auto", "auto|svg|html",
	              "auto: HTML if the file's name ends in .html, else SVG"),
	OUTPUT_OPTION(TAPLINE_OPTION_TEXT, "title", NULL, "in place of the events' names"),
	OUTPUT_OPTION(TAPLINE_OPTION_NUMBER, "max_frames", "20000",
	              "leave out the lightest frames beyond this many; 0 draws all"),
	NULL,
};

static const struct tapline_output flamegraph_output = {
	.plugin = {
		TAPLINE_DESCRIBE(struct tapline_output, TAPLINE_PLUGIN_OUTPUT),
		.name = "flamegraph",
		.summary = "a flame graph with zoom and search, in one SVG or HTML file",
		.options = options,
		.create = profile_create,
		.destroy = profile_destroy,
	},
	.needs = TAPLINE_NEEDS_STACKS | TAPLINE_TAKES_REPEATS,
	.extensions = ".svg|.html|.htm",
	.begin = profile_begin,
	.record = profile_record,
	.end = flamegraph_end,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &flamegraph_output.plugin, NULL };

	return plugins;
}
