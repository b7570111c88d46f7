/* SPDX-License-Identifier: MIT */
#include "analysis/why/drawing.h"

#include <ctype.h>
#include <string.h>

#include "analysis/why/blame.h"
#include "base/text.h"
#include "debug/source.h"
#include "host/format.h"

enum { MAX_LINES_SHOWN = 500 };

/* Of the definitions in the trail's file, the last that begins before its lines. May be NULL. */
static const struct source_body *find_definition(const struct trails *trails)
{
	const struct tapline_location *first =
		trails->marks.count ? trails->marks.items->location : NULL;
	const struct source_body *found = NULL;

	LIST_EACH (definition, &trails->outline->definitions)
		if (first && text_equal(definition->file, first->file) &&
		    definition->first_line <= first->line &&
		    (!found || definition->first_line > found->first_line))
			found = definition;
	return found;
}

/* A test of several lines is shown whole. */
static const struct tapline_location *joined_location(struct arena *arena,
                                                      const struct source *source,
                                                      const struct tapline_location *location,
                                                      uint32_t last_line)
{
	struct tapline_location *joined = arena_copy(arena, location, sizeof(*location));

	for (uint32_t number = location->line + 1; joined->source && number <= last_line;
	     number++) {
		const char *line = source_line(source, number);

		joined->source =
			arena_format(arena, "%s %s", joined->source, line + strspn(line, " \t"));
	}
	return joined;
}

static const char *whole_note(struct arena *arena, const char *note, size_t loop_length)
{
	if (!loop_length)
		return note;
	const char *loop = arena_format(arena, "a loop of %zu lines", loop_length);

	return note ? arena_format(arena, "%s; %s", loop, note) : loop;
}

static bool source_mentions(const struct source *source, const char *text)
{
	LIST_EACH (line, &source->lines) {
		const char *found = strstr(*line, text);

		if (found && !isalnum((unsigned char)found[strlen(text)]))
			return true;
	}
	return false;
}

/* A program's negative result need be no errno; but it is, if the source speaks of that one. */
static const char *label_of(const struct outline *outline, struct arena *arena,
                            const struct source *source, const struct tapline_value *result)
{
	if (!result_is_errno(result) || result->label)
		return NULL;
	int64_t number = result_number(result);
	const char *name = errno_name((uint64_t)-number);
	const char *label = name ? arena_format(arena, "-%s", name) : NULL;

	if (outline->in_kernel)
		return label;
	if (!label || !source ||
	    source_mentions(source, arena_format(arena, "return %d", (int)number)) ||
	    source_mentions(source, arena_format(arena, " = %d", (int)number)))
		return NULL;
	return source_mentions(source, label) ? label : NULL;
}

static void add_remark(struct arena *arena, struct trail *trail, const char *remark)
{
	static const struct tapline_location nowhere = { .size = sizeof(nowhere), .text = "" };

	LIST_ADD(arena, &trail->lines, { &nowhere, remark });
}

/* The lines without a probe that directly follow a mark's in the source. */
static number_list unarmed_after(const struct trails *trails, struct arena *arena, size_t position)
{
	const struct source_body *definition = find_definition(trails);
	const struct mark *mark = &trails->marks.items[position];
	uint32_t next = position + 1 < trails->marks.count ? mark[1].location->line : 0;
	number_list unarmed = { 0 };

	if (!definition)
		return unarmed;
	LIST_EACH (line, &definition->lines) {
		if (*line <= mark->location->line)
			continue;
		if (*line == next || !lines_include(&trails->unarmed, *line))
			break;
		LIST_ADD(arena, &unarmed, *line);
	}
	return unarmed;
}

static struct blame find_blame(const struct trails *trails, struct arena *arena,
                               const struct source *source, struct outcome outcome,
                               bool lacks_start)
{
	struct visit *visits = ARENA_ARRAY(arena, struct visit, trails->marks.count);
	struct evidence evidence = { .definition = find_definition(trails),
		                     .unarmed = &trails->unarmed,
		                     .outcome = outcome,
		                     .visits = visits,
		                     .lacks_start = lacks_start };

	if (evidence.definition)
		evidence.outcome.setting_lines =
			definition_lines_setting(evidence.definition, arena, outcome.number);
	LIST_EACH (mark, &trails->marks)
		visits[evidence.count++] =
			(struct visit){ mark->location->line, mark->agreeing, mark->differing };
	evidence.cfg = source && definition_fits(evidence.definition, &source->lines)
	                       ? cfg_parse(arena, &source->lines, evidence.definition)
	                       : NULL;
	return blame_trail(arena, &evidence);
}

static const struct tapline_location *other_line(struct arena *arena, const struct source *source,
                                                 const struct tapline_location *like, uint32_t line)
{
	struct tapline_location *location = arena_copy(arena, like, sizeof(*like));

	location->line = line;
	location->source = source_line(source, line);
	location->text = arena_format(arena, "%s:%u", path_last_component(like->file), line);
	return location;
}

static void add_line(const struct trails *trails, struct arena *arena, struct trail *trail,
                     const struct source *source, struct mark mark, struct line_note note)
{
	if (note.last_line && !trails->whole)
		mark.location = joined_location(arena, source, mark.location, note.last_line);
	LIST_ADD(arena, &trail->lines,
	         { mark.location, whole_note(arena, note.text, mark.loop_length) });
}

/* Adds, in the source's order, the lines after a mark that gave no hit but matter, or could not. */
static void add_unseen_lines(const struct trails *trails, struct arena *arena, struct trail *trail,
                             const struct source *source, const struct blame *blame,
                             size_t position)
{
	const struct tapline_location *seen = trails->marks.items[position].location;
	bool goes_on = trails->whole || (int)position + 1 < blame->end ||
	               position + 1 == trails->marks.count;
	number_list lines = goes_on ? unarmed_after(trails, arena, position) : (number_list){ 0 };

	LIST_EACH (inferred, &blame->inferred)
		if (inferred->after == (int)position)
			LIST_ADD(arena, &lines, inferred->line);
	lines_sort(&lines);
	LIST_EACH (line, &lines) {
		struct line_note note = {
			.text = "this line could not be probed, and may have run"
		};

		LIST_EACH (inferred, &blame->inferred)
			if (inferred->after == (int)position && inferred->line == *line)
				note = inferred->note;
		add_line(trails, arena, trail, source,
		         (struct mark){ .location = other_line(arena, source, seen, *line) }, note);
	}
}

void trail_draw(const struct trails *trails, struct arena *arena, struct trail *trail,
                const struct tapline_value *result, const struct steps *steps)
{
	const struct source_body *definition = find_definition(trails);
	const struct source *source =
		definition ? unit_source(definition->unit, definition->file, NULL) : NULL;
	size_t count = trails->marks.count;
	struct blame blame = { .notes = ARENA_ARRAY(arena, struct line_note, count),
		               .end = (int)count };
	char text[64];

	trail->label = label_of(trails->outline, arena, source, result);
	/* What was lost may have been the cause. */
	if (trails->is_failure && result_is_number(result) && !steps->has_gaps) {
		format_value(result, TAPLINE_STYLE_READABLE, text, sizeof(text));
		blame = find_blame(trails, arena, source,
		                   (struct outcome){ result_number(result),
		                                     .text = trail->label ? trail->label : text },
		                   steps->lacks_start);
	}
	size_t end = trails->whole ? count : (size_t)blame.end;
	size_t start = end > MAX_LINES_SHOWN ? end - MAX_LINES_SHOWN : 0;

	if (steps->has_gaps)
		add_remark(arena, trail,
		           "events were lost during this call, so lines may be missing");
	if (steps->lacks_start || start > 0)
		add_remark(arena, trail, "earlier lines are left out");
	for (size_t i = start; i < end; i++) {
		add_line(trails, arena, trail, source, trails->marks.items[i], blame.notes[i]);
		add_unseen_lines(trails, arena, trail, source, &blame, i);
	}
	if (blame.is_open && source)
		add_remark(arena, trail, "which line decided cannot be told");
}
