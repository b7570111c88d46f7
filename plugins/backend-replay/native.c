/* SPDX-License-Identifier: MIT */
#include "backend-replay/native.h"

#include <errno.h>
#include <inttypes.h>

/* A side record has a trailer of four words, and a sample seven words before its payload. */
enum { SMALLEST_SIDE_RECORD = 40, SMALLEST_SAMPLE = 64 };

/* Either sign is enough, so that a file in which the other is damaged is called corrupt. */
bool native_recognise(struct input *input)
{
	const unsigned char *bytes = input_peek(input, PERF_RECORD_HEADER_SIZE);

	if (!bytes || input->pipe_layout)
		return false;

	struct raw_record first = raw_record_at(bytes, input->big_endian);

	if (first.type == PERF_TOOL_ROUND && first.size > PERF_RECORD_HEADER_SIZE)
		return true;
	bytes = input_peek(input, NOTE_HEADER_SIZE + 1 + sizeof(RECORDING_SIGNATURE));
	return bytes && bytes[NOTE_HEADER_SIZE] == sizeof(RECORDING_SIGNATURE) &&
	       memcmp(bytes + NOTE_HEADER_SIZE + 1, RECORDING_SIGNATURE,
	              sizeof(RECORDING_SIGNATURE)) == 0;
}

void native_release(struct native *native)
{
	notes_release(&native->notes);
	writer_release(&native->joined);
}

static bool is_intact(const struct raw_record *raw, bool big_endian)
{
	size_t smallest = raw->type == PERF_RECORD_SAMPLE ? SMALLEST_SAMPLE
	                  : raw->type == PERF_TOOL_ROUND  ? NOTE_HEADER_SIZE
	                                                  : SMALLEST_SIDE_RECORD;

	if (raw->type == PERF_TOOL_ROUND && raw->size == PERF_RECORD_HEADER_SIZE)
		return true;
	if (raw->size < smallest || raw->size % 8 != 0)
		return false;

	size_t offset = recording_checksum_offset(raw->type, raw->size);
	struct tapline_cursor stored = tapline_cursor_over(raw->bytes + offset, 4, big_endian);

	return tapline_take_unsigned(&stored, 4) ==
	       recording_checksum(raw->bytes, raw->size, offset);
}

static enum step next_intact(struct native *native, bool patient, struct raw_record *raw,
                             struct tapline_error *error)
{
	struct input *input = native->input;
	enum step step = input_next(input, patient, raw, error);

	if (step != STEP_OK || is_intact(raw, input->big_endian))
		return step;

	/* In an unfinished file, zeros may have taken the place of a record's end. */
	static const unsigned char zeros[PERF_RECORD_HEADER_SIZE];
	const unsigned char *after =
		input->data_end == UINT64_MAX ? input_peek(input, sizeof(zeros)) : NULL;

	if (after && memcmp(after, zeros, sizeof(zeros)) == 0)
		return STEP_CUT;
	return fail_corrupt(input, "a record does not match its checksum", error);
}

static int explain(const struct native *native, int failure, const char *what,
                   struct tapline_error *error)
{
	if (failure == 0)
		return 0;
	if (failure == ENOMEM)
		return fail_memory(error);
	if (failure != ENOTSUP)
		return fail_corrupt(native->input, what, error);
	tapline_error_set(error, ENOTSUP,
	                  "%s is in version %" PRIu64
	                  " of the recording format; this tapline reads %d",
	                  native->input->name, native->notes.version, RECORDING_VERSION);
	return tapline_fail_hint(error, "use a newer tapline, or perf script");
}

static int take_note(struct native *native, const struct raw_record *raw,
                     struct tapline_error *error)
{
	if (raw->size == PERF_RECORD_HEADER_SIZE)
		return 0;

	struct tapline_cursor cursor = raw_record_body(raw, native->input->big_endian);
	struct writer *joined = &native->joined;
	unsigned kind = (unsigned)tapline_take_unsigned(&cursor, 1);
	bool more = tapline_take_unsigned(&cursor, 1);
	size_t length = (size_t)tapline_take_unsigned(&cursor, 2);

	tapline_take_bytes(&cursor, 4); /* the checksum */
	if (length == 0 || length > cursor.left || native->joined_is_body ||
	    joined->length + length > RECORDING_LARGEST_NOTE)
		return fail_corrupt(native->input, "a note has an impossible size", error);
	writer_bytes(joined, cursor.at, length);
	native->joined_is_body = !more && kind == NOTE_BODY;
	if (joined->failure)
		return fail_memory(error);
	if (more || native->joined_is_body)
		return 0;
	length = joined->length;
	joined->length = 0;
	return explain(native, notes_take(&native->notes, kind, joined->bytes, length),
	               "a note is malformed", error);
}

int native_open(struct native *native, struct input *input, const struct tapline_setup *setup,
                struct tapline_error *error)
{
	struct notes *notes = &native->notes;

	native->input = input;
	while (notes->version == 0 || notes->types.count < notes->type_count) {
		struct raw_record raw;
		enum step step = next_intact(native, true, &raw, error);

		if (step == STEP_FAILED)
			return -1;
		if (step != STEP_OK)
			return fail_early_end(input, error);
		if (raw.type != PERF_TOOL_ROUND)
			return fail_corrupt(input, "the list of events is incomplete", error);
		if (take_note(native, &raw, error) != 0)
			return -1;
	}
	native->layout = (struct perf_layout){
		.sample_type =
			RECORDING_SAMPLE_TYPE | (notes->has_stacks ? PERF_SAMPLE_CALLCHAIN : 0),
		.sample_id_all = true,
		.big_endian = input->big_endian,
	};
	setup->describe(setup, &notes->system, notes->has_stacks);
	for (size_t i = 0; i < notes->types.count; i++)
		setup->add_type(setup, notes->types.items[i]);
	return 0;
}

static int complete_sample(struct native *native)
{
	struct perf_decoded *decoded = &native->decoded;
	struct tapline_sample *sample = &decoded->sample;
	struct tapline_cursor payload =
		tapline_cursor_over(decoded->raw, decoded->raw_length, native->layout.big_endian);

	tapline_take_bytes(&payload, RECORDING_BODY_POINTER);

	uint64_t offset = tapline_take_unsigned(&payload, 4);

	if (decoded->id - 1 >= native->notes.types.count || offset > decoded->raw_length ||
	    (offset == 0) != native->joined_is_body)
		return EBADMSG;
	sample->type = native->notes.types.items[decoded->id - 1];
	native->events++;

	int failure = offset != 0 ? notes_decode_body(&native->notes, decoded->raw + offset,
	                                              decoded->raw_length - (size_t)offset, sample)
	                          : notes_decode_body(&native->notes, native->joined.bytes,
	                                              native->joined.length, sample);

	native->joined.length = 0;
	native->joined_is_body = false;
	sample->chain = NULL;
	sample->chain_length = 0;
	return failure;
}

static void complete_loss(struct native *native, const struct raw_record *raw)
{
	struct tapline_cursor body = raw_record_body(raw, native->layout.big_endian);

	tapline_take_bytes(&body, 2 * sizeof(uint64_t)); /* the id and the count */
	native->decoded.lost.until = tapline_take_unsigned(&body, 8);
	native->lost += native->decoded.lost.count;
}

/* We need none of what follows the records, but stock perf does. */
static bool has_whole_features(struct input *input)
{
	uint64_t end = 0;

	for (unsigned bit = 0; bit < PERF_FEATURE_COUNT; bit++) {
		unsigned char entry[sizeof(struct perf_section)];
		struct tapline_cursor cursor =
			tapline_cursor_over(entry, sizeof(entry), input->big_endian);

		if (!(input->header.features[bit / 64] >> bit % 64 & 1))
			continue;
		if (!input_take(input, entry, sizeof(entry)))
			return false;

		struct perf_section section = take_section(&cursor);

		end = section.offset + section.size;
	}
	return end <= input->position || input_take(input, NULL, end - input->position);
}

static enum step finish(struct native *native, struct tapline_error *error)
{
	struct input *input = native->input;

	if (!native->notes.has_totals || native->notes.totals.events != native->events)
		return fail_corrupt(input, "its totals do not match its events", error);
	native->cut = input->position != input->data_end || !has_whole_features(input);
	return input_check_end(input, error) == 0 ? STEP_END : STEP_FAILED;
}

enum step native_next(struct native *native, const struct tapline_record **record,
                      struct tapline_error *error)
{
	if (native->notes.has_totals)
		return finish(native, error);

	struct raw_record raw;
	enum step step = next_intact(native, false, &raw, error);

	if (step == STEP_CUT) {
		native->cut = true;
		return STEP_END;
	}
	if (step != STEP_OK)
		return step == STEP_END ? finish(native, error) : step;
	if (raw.type == PERF_TOOL_ROUND)
		return take_note(native, &raw, error);

	enum perf_outcome outcome =
		perf_decode(&native->layout, raw.bytes, raw.size, &native->decoded);

	if (outcome == PERF_MALFORMED)
		return fail_corrupt(native->input, "a record is malformed", error);
	if (outcome == PERF_SKIPPED || raw.type == PERF_RECORD_LOST_SAMPLES)
		return STEP_OK;
	if (raw.type == PERF_RECORD_LOST)
		complete_loss(native, &raw);
	*record = &native->decoded.record;
	if (raw.type != PERF_RECORD_SAMPLE)
		return STEP_OK;
	return explain(native, complete_sample(native), "an event is malformed", error);
}

void native_count(const struct native *native, struct tapline_totals *totals)
{
	const struct notes *notes = &native->notes;

	totals->cut = native->cut || notes->totals.cut;
	totals->lost = notes->has_totals ? notes->totals.lost : native->lost;
	totals->missed_returns = notes->totals.missed_returns;
	totals->missed_hits = notes->totals.missed_hits;
	totals->unpaired_returns = notes->totals.unpaired_returns;
	if (TAPLINE_HAS(totals, untraced)) {
		totals->task_gaps = notes->totals.task_gaps;
		totals->untraced = notes->totals.untraced;
	}
	if (TAPLINE_HAS(totals, misses_are_bounds))
		totals->misses_are_bounds = notes->totals.misses_are_bounds;
}
