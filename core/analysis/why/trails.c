/* SPDX-License-Identifier: MIT */
#include "analysis/why/trails.h"

#include <string.h>

#include "analysis/why/drawing.h"
#include "base/records.h"

enum {
	MAX_TRAILS = 1000,
	MAX_REMEMBERED = 1 << 16,
};

void trails_release(struct trails *trails)
{
	map_release(&trails->by_marks);
	map_release(&trails->by_lines);
	arena_release(&trails->arena);
}

static uint64_t hash_lines(const struct trail *trail)
{
	uint64_t parts[3] = { 0 };

	LIST_EACH (line, &trail->lines) {
		const char *file = line->location->file ? line->location->file : "";

		/* The compiler may have made several copies of a line. */
		parts[1] = hash_bytes(file, strlen(file)) + line->location->line;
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

		location->text = arena_string(arena, location->text);
		location->source = arena_string(arena, location->source);
		LIST_ADD(arena, &trail->lines, { location, arena_string(arena, line->note) });
	}
	LIST_ADD(arena, &trails->distinct, trail);
	return trail;
}

/* Trails that differ only in how they cleaned up are shown as one. NULL if there are too many. */
static struct trail *find_trail(struct trails *trails, const struct tapline_event *call,
                                const struct tapline_value *result, uint64_t result_key,
                                const struct steps *steps)
{
	struct arena scratch = { 0 };
	struct trail drawn = { 0 };

	trail_draw(trails, &scratch, &drawn, result, steps);
	uint64_t hash = hash_lines(&drawn);
	struct trail *trail = map_get(&trails->by_lines, hash, result_key);

	if (!trail && trails->distinct.count < MAX_TRAILS) {
		trail = keep_trail(trails, &drawn, call);
		map_put(&trails->by_lines, hash, result_key, trail);
	}
	arena_release(&scratch);
	return trail;
}

void trails_add(struct trails *trails, const struct tapline_event *call,
                const struct tapline_value *result, bool is_failure, const struct steps *steps)
{
	/*
	 * Codes tell trails apart. Sizes, addresses and successes, which --where selects, do not.
	 */
	bool is_code = is_failure && result_is_number(result) &&
	               (result_is_errno(result) || result->number <= LAST_ERROR_NUMBER);
	uint64_t key = is_code ? 2 * result->number + 1 : 2 * (uint64_t)is_failure;

	trails->is_failure = is_failure;
	marks_make(&trails->arena, &trails->marks, steps, result);
	uint64_t hash = hash_bytes(trails->marks.items, trails->marks.count * sizeof(struct mark)) +
	                (steps->has_gaps ? 2 : 0) + steps->lacks_start;
	struct trail *trail = map_get(&trails->by_marks, hash, key);

	if (!trail)
		trail = find_trail(trails, call, result, key, steps);
	if (!trail) {
		trails->left_out++;
		return;
	}
	trail->calls++;
	if (trails->by_marks.count < MAX_REMEMBERED)
		map_put(&trails->by_marks, hash, key, trail);
}
