/* SPDX-License-Identifier: MIT */
/* tapline probe -L: source text, with a number at each line that can be probed. */
#include <errno.h>
#include <inttypes.h>

#include "cli/probe.h"
#include "debug/source.h"
#include "plan/lines.h"

/* An open range goes this far beyond the last line that has code. */
enum { TRAILING_LINES = 3 };

struct page {
	const struct source *source;
	line_list lines;
	uint64_t base;        /* what the numbers count from */
	uint64_t first, last; /* in the file */
};

static void print_page(struct probe_command *command, const struct page *page)
{
	const struct line *line = page->lines.items;
	const struct line *end = line + page->lines.count;

	for (uint64_t number = page->first; number <= page->last; number++) {
		const char *text = source_line(page->source, (uint32_t)number);

		while (line < end && line->number < number)
			line++;
		if (line < end && line->number == number && line_can_be_probed(line))
			probe_print(command, "%7" PRIu64 "  %s\n", number - page->base, text);
		else
			probe_print(command, "%9s%s\n", "", text);
	}
}

static int show_code(struct probe_command *command, const struct line_range *range,
                     const struct file_code *code, struct tapline_error *error)
{
	struct instance *instance = range->function ? code->instances.items[0] : NULL;
	struct page page = {
		.source = unit_source(code->unit, code->file, error),
		.lines = lines_of_all(&command->resolver, code),
		.base = range->function ? instance->declared.line : 0,
	};

	if (!page.source)
		return -1;
	uint64_t last_code = page.lines.items[page.lines.count - 1].number;

	page.first = MAX(page.base + range->first, 1U);
	page.last = range->last == SPEC_LAST_LINE ? MAX(last_code, page.first) + TRAILING_LINES
	                                          : page.base + range->last;
	page.last = MIN(page.last, (uint64_t)page.source->lines.count);
	if (range->function && page.first > last_code + TRAILING_LINES)
		return tapline_fail(error, ERANGE, "the code of %s ends at its line %" PRIu64,
		                    instance->name, last_code - page.base);
	if (page.first > page.source->lines.count)
		return tapline_fail(error, ERANGE, "%s has only %zu lines", page.source->path,
		                    page.source->lines.count);
	if (range->function)
		probe_print(command, "<%s@%s:%" PRIu32 ">\n",
		            range->is_glob ? instance->name : range->function, page.source->path,
		            range->first);
	else
		probe_print(command, "<%s:%" PRIu32 ">\n", page.source->path, range->first);
	print_page(command, &page);
	return 0;
}

static int find_code(struct probe_command *command, struct object *object,
                     const struct line_range *range, file_code_list *found,
                     struct tapline_error *error)
{
	struct probe_point point = { .function = range->function,
		                     .is_glob = range->is_glob,
		                     .file = range->file };
	struct resolver *resolver = &command->resolver;
	copy_list copies = { 0 };

	if (!range->function)
		return copies_in_file(resolver, object, range->file, 0, found, error);
	object = copies_home(resolver, object, &point);
	if (!resolver_debug(resolver, object, error) ||
	    copies_find(resolver, object, &point, &copies, error) != 0)
		return -1;
	return copies_by_source(resolver, object, &copies, found, error);
}

/* Of several functions or files with the name, those are shown that can be. */
static int show_request(struct probe_command *command, const struct probe_request *request,
                        struct tapline_error *error)
{
	struct line_range range;
	file_code_list found = { 0 };
	int result = -1;

	if (spec_parse_line_range(&command->cli.arena, request->text, &range, error) != 0)
		return -1;
	struct object *object = probe_open_object(command, request->target, error);

	if (!object || find_code(command, object, &range, &found, error) != 0)
		return -1;
	LIST_EACH (code, &found)
		if (show_code(command, &range, code, error) == 0)
			result = 0;
	return result;
}

int probe_show_lines(struct probe_command *command, struct tapline_error *error)
{
	LIST_EACH (request, &command->requests)
		if (show_request(command, request, error) != 0)
			return -1;
	return 0;
}
