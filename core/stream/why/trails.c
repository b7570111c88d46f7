/* SPDX-License-Identifier: MIT */
#include "stream/why/trails.h"

#include <string.h>
#include <tapline/cursor.h>

#include "base/text.h"
#include "debug/source.h"
#include "host/format.h"
#include "stream/records.h"
#include "stream/why/blame.h"

enum {
	MOST_TRAILS = 1000,
	MOST_REMEMBERED = 1 << 16,
	MOST_LINES_SHOWN = 500,
	LONGEST_LOOP = 48,
	/* The compiler may put the marks of a few other statements between a line and its call. */
	CALL_REACH = 4,
};

void trails_release(struct trails *trails)
{
	map_release(&trails->by_marks);
	map_release(&trails->by_lines);
	arena_release(&trails->arena);
}

static bool is_errno(const struct tapline_value *result)
{
	int64_t number = result ? tapline_sign_extend(result->number, result->width * 8) : 0;

	return number >= -LAST_ERROR_NUMBER && number < 0;
}

static bool returned_the_same(const struct footstep *footstep, const struct tapline_value *result)
{
	enum result_kind kind = footstep->call->result;

	if (!result || result->status != TAPLINE_OK || result->kind > TAPLINE_VALUE_HEX)
		return false;
	/* An error may pass from an int to a long or a pointer. */
	if (is_errno(result))
		return kind != RESULT_BOOL &&
		       (uint32_t)footstep->result == (uint32_t)result->number;
	if ((result->kind == TAPLINE_VALUE_HEX) != (kind == RESULT_POINTER) ||
	    (result->width == 1) != (kind == RESULT_BOOL))
		return false;
	return tapline_low_bits(footstep->result ^ result->number, result->width * 8) == 0;
}

/*
 * The place after a call can also be reached by a jump, so the call counts only if its statement
 * has just run.
 */
static void attach_call(struct trails *trails, size_t earlier_marks, const struct inner_call *call)
{
	struct mark *marks = trails->marks.items;

	for (size_t back = 1; back <= LESSER(earlier_marks, (size_t)CALL_REACH); back++) {
		uint32_t line = marks[earlier_marks - back].location->line;

		if (line >= call->first_line && line <= call->line) {
			marks[earlier_marks - back].call = call;
			return;
		}
	}
}

static bool same_marks(const struct mark *a, const struct mark *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i].location != b[i].location || a[i].call != b[i].call)
			return false;
	return true;
}

/* So that trails which differ only in how often a loop ran are one. */
static void fold_loops(struct trails *trails)
{
	struct mark *marks = trails->marks.items;
	size_t kept = 0;

	for (size_t i = 0; i < trails->marks.count; i++) {
		marks[kept++] = marks[i];
		for (size_t length = 1; length <= LONGEST_LOOP && 2 * length <= kept; length++) {
			if (!same_marks(marks + kept - 2 * length, marks + kept - length, length))
				continue;
			kept -= length;
			/* One line may take several hits in one pass, as a test with || does. */
			if (length > 1)
				marks[kept - length].loop_length = length;
			break;
		}
	}
	trails->marks.count = kept;
}

static void make_marks(struct trails *trails, const struct footsteps *footsteps,
                       const struct tapline_value *result)
{
	size_t earlier_marks = 0; /* made by hits before this one */

	trails->marks.count = 0;
	for (size_t i = 0; i < footsteps->count; i++)
		if (footsteps->items[i].location)
			LIST_ADD(&trails->arena, &trails->marks,
			         { .location = footsteps->items[i].location });
	for (size_t i = 0, passed = 0; i < footsteps->count; i++) {
		const struct footstep *footstep = &footsteps->items[i];

		if (i > 0 && footstep->time != footstep[-1].time)
			earlier_marks = passed;
		passed += footstep->location != NULL;
		if (footstep->call && footstep->call->is_tail_call)
			attach_call(trails, trails->marks.count, footstep->call);
		else if (footstep->call && returned_the_same(footstep, result))
			attach_call(trails, earlier_marks, footstep->call);
	}
	fold_loops(trails);
}

static struct source_listing find_listing(const struct trails *trails)
{
	const char *file = trails->marks.count ? trails->marks.items->location->file : NULL;
	struct source_listing found = source_listing_of(NULL);

	LIST_EACH (home, &trails->outline->homes)
		if (!found.source && text_equal(home->file, file))
			found.source = unit_source(home->unit, home->file, NULL);
	return found;
}

/* A test of several lines is shown whole. */
static const struct tapline_location *joined_location(struct arena *arena,
                                                      const struct listing *listing,
                                                      const struct tapline_location *location,
                                                      uint32_t last_line)
{
	struct tapline_location *joined = arena_copy(arena, location, sizeof(*location));

	for (uint32_t number = location->line + 1; joined->source && number <= last_line;
	     number++) {
		const char *line = listing->line(listing, number);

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

/* A program's negative result need be no errno; but it is, if the source speaks of that one. */
static const char *label_by_source(struct arena *arena, const struct source *source,
                                   const struct tapline_value *result)
{
	if (!source || !is_errno(result) || result->label)
		return NULL;
	const char *name =
		strerrorname_np((int)-tapline_sign_extend(result->number, result->width * 8));

	const char *label = name ? arena_format(arena, "-%s", name) : "";

	LIST_EACH (line, &source->lines)
		if (statement_mentions(*line, label))
			return label;
	return NULL;
}

static void add_remark(struct arena *arena, struct trail *trail, const char *remark)
{
	static const struct tapline_location nowhere = { .size = sizeof(nowhere), .text = "" };

	LIST_ADD(arena, &trail->lines, { &nowhere, remark });
}

static const struct tapline_location *unarmed_line(const struct trails *trails, uint32_t line)
{
	LIST_EACH (location, &trails->unarmed)
		if ((*location)->line == line)
			return *location;
	return NULL;
}

/* The lines without a probe that directly follow a mark's in the source. */
static location_list unseen_after(const struct trails *trails, struct arena *arena, size_t position)
{
	const struct mark *mark = &trails->marks.items[position];
	uint32_t next = position + 1 < trails->marks.count ? mark[1].location->line : 0;
	location_list unseen = { 0 };

	LIST_EACH (line, &trails->outline->lines) {
		if (*line <= mark->location->line)
			continue;
		if (*line == next || !unarmed_line(trails, *line))
			break;
		LIST_ADD(arena, &unseen, unarmed_line(trails, *line));
	}
	return unseen;
}

static void draw_trail(const struct trails *trails, struct arena *arena, struct trail *trail,
                       const struct tapline_value *result, const struct footsteps *footsteps)
{
	struct source_listing source = find_listing(trails);
	const struct mark *marks = trails->marks.items;
	char label[64] = "the result";
	struct failed_call call = {
		.listing = &source.listing,
		.outline = trails->outline,
		.result = label,
		.lines = ARENA_ARRAY(arena, struct trail_line, trails->marks.count),
		.line_count = trails->marks.count,
	};

	trail->label = label_by_source(arena, source.source, result);
	if (trail->label)
		call.result = trail->label;
	else if (result)
		format_value(result, TAPLINE_STYLE_READABLE, label, sizeof(label));
	/* In a program, -1 is every failure. */
	call.is_errno = is_errno(result) && strcmp(call.result, "-1") != 0;
	for (size_t i = 0; i < call.line_count; i++)
		call.lines[i] = (struct trail_line){ marks[i].location->line, marks[i].call,
			                             .unseen = unseen_after(trails, arena, i) };
	/* What was lost may have been the cause. */
	size_t end = footsteps->has_gaps ? call.line_count : blame_trail(arena, &call);

	end = trails->whole ? call.line_count : end;
	size_t start = end > MOST_LINES_SHOWN ? end - MOST_LINES_SHOWN : 0;

	if (footsteps->has_gaps)
		add_remark(arena, trail,
		           "events were lost during this call, so lines may be missing");
	if (footsteps->lacks_start || start > 0)
		add_remark(arena, trail, "earlier lines are left out");
	for (size_t i = start; i < end; i++) {
		const struct tapline_location *location = marks[i].location;

		if (call.lines[i].last_line && !trails->whole)
			location = joined_location(arena, call.listing, location,
			                           call.lines[i].last_line);
		LIST_ADD(arena, &trail->lines,
		         { location, whole_note(arena, call.lines[i].note, marks[i].loop_length) });
		if (i + 1 < end || end == call.line_count)
			LIST_EACH (unseen, &call.lines[i].unseen)
				LIST_ADD(arena, &trail->lines,
				         { *unseen,
				           "this line could not be probed, and may have run" });
	}
}

static uint64_t hash_lines(const struct trail *trail)
{
	uint64_t parts[3] = { 0 };

	LIST_EACH (line, &trail->lines) {
		parts[1] = hash_bytes(line->location->text, strlen(line->location->text));
		parts[2] = line->note ? hash_bytes(line->note, strlen(line->note)) : 0;
		parts[0] = hash_bytes(parts, sizeof(parts));
	}
	return parts[0];
}

static const struct tapline_sample *copy_call(struct arena *arena, const struct tapline_event *call)
{
	struct tapline_sample sample = { call->record,           call->comm,
		                         call->address,          .type = call->type,
		                         .values = call->values, .stack = call->stack };
	size_t size = 0;

	sample.record.kind = TAPLINE_RECORD_SAMPLE;
	record_copy(&sample.record, 0, NULL, &size);
	return (const struct tapline_sample *)record_copy(&sample.record, 0,
	                                                  arena_alloc(arena, size, 1), &size);
}

static struct trail *keep_trail(struct trails *trails, const struct trail *drawn,
                                const struct tapline_event *call)
{
	struct arena *arena = &trails->arena;
	struct trail *trail = ARENA_NEW(arena, struct trail);

	trail->first = copy_call(arena, call);
	trail->location = call->location;
	trail->label = arena_string(arena, drawn->label);
	LIST_EACH (line, &drawn->lines) {
		struct tapline_location *location =
			arena_copy(arena, line->location, sizeof(*line->location));

		location->source = arena_string(arena, location->source);
		LIST_ADD(arena, &trail->lines, { location, arena_string(arena, line->note) });
	}
	LIST_ADD(arena, &trails->distinct, trail);
	return trail;
}

/* Trails that differ only in how they cleaned up are shown as one. NULL if there are too many. */
static struct trail *find_trail(struct trails *trails, const struct tapline_event *call,
                                const struct tapline_value *result, uint64_t result_key,
                                const struct footsteps *footsteps)
{
	struct arena scratch = { 0 };
	struct trail drawn = { 0 };

	draw_trail(trails, &scratch, &drawn, result, footsteps);
	uint64_t hash = hash_lines(&drawn);
	struct trail *trail = map_get(&trails->by_lines, hash, result_key);

	if (!trail && trails->distinct.count < MOST_TRAILS) {
		trail = keep_trail(trails, &drawn, call);
		map_put(&trails->by_lines, hash, result_key, trail);
	}
	arena_release(&scratch);
	return trail;
}

void trails_add(struct trails *trails, const struct tapline_event *call,
                const struct tapline_value *result, const struct footsteps *footsteps)
{
	/* Errors tell trails apart. Other results, which only --where selects, need not. */
	uint64_t key = is_errno(result) && result->status == TAPLINE_OK ? result->number : 0;

	make_marks(trails, footsteps, result);
	uint64_t hash = hash_bytes(trails->marks.items, trails->marks.count * sizeof(struct mark)) +
	                (footsteps->has_gaps ? 2 : 0) + footsteps->lacks_start;
	struct trail *trail = map_get(&trails->by_marks, hash, key);

	if (!trail)
		trail = find_trail(trails, call, result, key, footsteps);
	if (!trail) {
		trails->left_out++;
		return;
	}
	trail->calls++;
	if (trails->by_marks.count < MOST_REMEMBERED)
		map_put(&trails->by_marks, hash, key, trail);
}
