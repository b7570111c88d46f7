/* SPDX-License-Identifier: MIT */
#include "backend-replay/features.h"

#include <errno.h>
#include <stdlib.h>

#include "backend-replay/format-check.h"

/* Far above what perf writes, which is largest with a copy of the kernel's symbols. */
enum { LARGEST_SECTION = 128 << 20, LARGEST_ATTR = 4096, MAX_IDS = 1 << 24 };

static uint32_t take_u32(struct tapline_cursor *cursor)
{
	return (uint32_t)tapline_take_unsigned(cursor, 4);
}

static struct tapline_cursor take_part(struct tapline_cursor *cursor, uint64_t length)
{
	const void *bytes = tapline_take_bytes(cursor, length);

	return tapline_cursor_over(bytes, bytes ? (size_t)length : 0, cursor->big_endian);
}

/* NULL if it is malformed, or without memory. */
static const char *keep_string(struct catalog *catalog, struct tapline_cursor *cursor)
{
	const char *text = tapline_take_string(cursor);

	return text ? arena_try_copy(&catalog->arena, text, strlen(text) + 1) : NULL;
}

static const char *keep_counted_string(struct catalog *catalog, struct tapline_cursor *cursor)
{
	struct tapline_cursor text = take_part(cursor, take_u32(cursor));

	return keep_string(catalog, &text);
}

static int take_formats(struct catalog *catalog, struct tapline_cursor *cursor, const char *group,
                        unsigned word_size, struct tapline_error *error)
{
	for (uint32_t left = take_u32(cursor); left > 0 && !cursor->overrun; left--) {
		struct tapline_cursor text = take_part(cursor, tapline_take_unsigned(cursor, 8));
		struct tapline_error cause;

		if (cursor->overrun)
			break;
		if (!format_is_well_formed(text))
			return fail_corrupt(catalog->input, "the format of an event is malformed",
			                    error);

		struct tracepoint_format *format =
			tracepoint_format_parse(group, (const char *)text.at, text.left, word_size,
		                                cursor->big_endian, &cause);

		if (!format && cause.code != ENOTSUP)
			return fail_corrupt(catalog->input, cause.message, error);
		if (!format) {
			*error = cause;
			return -1;
		}
		if (!pointers_add(&catalog->formats, format)) {
			tracepoint_format_free(format);
			return fail_memory(error);
		}
	}
	return 0;
}

/* They come after the kernel's symbols. Without them, some fields only lack their labels. */
static void take_strings(struct catalog *catalog, struct tapline_cursor cursor)
{
	take_part(&cursor, take_u32(&cursor));
	struct tapline_cursor part = take_part(&cursor, take_u32(&cursor));
	char *text = cursor.overrun ? NULL : arena_try_alloc(&catalog->arena, part.left + 1, 1);
	struct constants *strings = arena_try_alloc(&catalog->arena, 1, sizeof(*strings));

	if (!text || !strings || part.left == 0)
		return;
	*strings = print_format_strings(&catalog->arena, memcpy(text, part.at, part.left));
	for (size_t i = 0; i < catalog->formats.count; i++)
		tracepoint_format_use_strings(catalog->formats.items[i], strings);
}

static int take_tracing_data(struct catalog *catalog, struct tapline_cursor *cursor,
                             struct tapline_error *error)
{
	const void *magic = tapline_take_bytes(cursor, strlen(PERF_TRACING_MAGIC));

	tapline_take_string(cursor); /* the version */
	cursor->big_endian = tapline_take_unsigned(cursor, 1);

	unsigned word_size = (unsigned)tapline_take_unsigned(cursor, 1);

	if (!magic || memcmp(magic, PERF_TRACING_MAGIC, strlen(PERF_TRACING_MAGIC)) != 0 ||
	    (word_size != 4 && word_size != 8))
		return fail_corrupt(catalog->input, "the formats of its events are unreadable",
		                    error);
	take_u32(cursor); /* the page size */
	/* The layouts of the function tracer's pages, and of the entries in them. */
	for (int i = 0; i < 2; i++) {
		tapline_take_string(cursor);
		take_part(cursor, tapline_take_unsigned(cursor, 8));
	}
	if (take_formats(catalog, cursor, "ftrace", word_size, error) != 0)
		return -1;
	for (uint32_t left = take_u32(cursor); left > 0 && !cursor->overrun; left--) {
		const char *group = keep_string(catalog, cursor);

		if (group && take_formats(catalog, cursor, group, word_size, error) != 0)
			return -1;
	}
	take_strings(catalog, *cursor);
	return 0;
}

static int take_build_id(struct catalog *catalog, uint16_t misc, struct tapline_cursor *body,
                         struct tapline_error *error)
{
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct catalog_file file = { 0 };

	take_u32(body); /* the machine */

	const void *build_id = tapline_take_bytes(body, PERF_BUILD_ID_ROOM);
	uint32_t length = (uint32_t)tapline_take_unsigned(body, 1);

	tapline_take_bytes(body, 3);
	file.path = keep_string(catalog, body);
	file.build_id_length = misc & PERF_MISC_BUILD_ID_SIZE ? length : PERF_BUILD_ID_ROOM;
	if (!file.path || file.build_id_length > PERF_BUILD_ID_ROOM)
		return fail_corrupt(catalog->input, "a build-id is malformed", error);
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return 0;
	/* Where perf has found a vmlinux, it lists the kernel under that file's path. */
	if (mode == PERF_RECORD_MISC_KERNEL && !strstr(file.path, ".ko") &&
	    (file.path[0] != '[' || strcmp(file.path, PERF_KERNEL_NAME) == 0))
		file.path = "[kernel]";
	memcpy(file.build_id, build_id, file.build_id_length);
	return pointers_add(&catalog->files, arena_try_copy(&catalog->arena, &file, sizeof(file)))
	               ? 0
	               : fail_memory(error);
}

static int take_build_ids(struct catalog *catalog, struct tapline_cursor *cursor,
                          struct tapline_error *error)
{
	while (cursor->left >= PERF_RECORD_HEADER_SIZE) {
		struct raw_record entry = raw_record_at(cursor->at, cursor->big_endian);
		struct tapline_cursor body = take_part(cursor, entry.size);

		tapline_take_bytes(&body, PERF_RECORD_HEADER_SIZE);
		if (take_build_id(catalog, entry.misc, &body, error) != 0)
			return -1;
	}
	return 0;
}

/* They come in the order of the attributes. */
static void take_event_names(struct catalog *catalog, struct tapline_cursor *cursor)
{
	uint32_t count = take_u32(cursor);
	uint32_t attr_size = take_u32(cursor);

	for (size_t i = 0; i < count && count == catalog->events.count; i++) {
		struct catalog_event *event = catalog->events.items[i];

		tapline_take_bytes(cursor, attr_size);

		uint64_t id_count = take_u32(cursor);

		event->name = keep_counted_string(catalog, cursor);
		tapline_take_bytes(cursor, id_count * sizeof(uint64_t));
	}
}

static void take_clock(struct tapline_system *system, struct tapline_cursor *cursor)
{
	uint32_t version = take_u32(cursor);

	take_u32(cursor); /* which clock the records go by */

	uint64_t wall = tapline_take_unsigned(cursor, 8);

	system->wall_clock_offset = (int64_t)(wall - tapline_take_unsigned(cursor, 8));
	system->has_wall_clock = version == 1;
}

static int take_feature(struct catalog *catalog, uint64_t feature, struct tapline_cursor cursor,
                        struct tapline_error *error)
{
	struct tapline_system *system = &catalog->system;
	int result = 0;

	switch (feature) {
	case PERF_FEATURE_TRACING_DATA:
		result = take_tracing_data(catalog, &cursor, error);
		break;
	case PERF_FEATURE_BUILD_ID:
		result = take_build_ids(catalog, &cursor, error);
		break;
	case PERF_FEATURE_HOST_NAME:
		system->host_name = keep_counted_string(catalog, &cursor);
		break;
	case PERF_FEATURE_KERNEL_RELEASE:
		system->kernel_release = keep_counted_string(catalog, &cursor);
		break;
	case PERF_FEATURE_MACHINE_NAME:
		system->machine_name = keep_counted_string(catalog, &cursor);
		break;
	case PERF_FEATURE_CPU_COUNT:
		system->cpu_count = take_u32(&cursor);
		break;
	case PERF_FEATURE_EVENT_NAMES:
		take_event_names(catalog, &cursor);
		break;
	case PERF_FEATURE_CLOCK:
		take_clock(system, &cursor);
		break;
	case PERF_FEATURE_DIRECTORY:
		tapline_error_set(error, ENOTSUP,
		                  "%s is part of a folder made by perf record --threads, which is "
		                  "not supported",
		                  catalog->input->name);
		return tapline_fail_hint(error, "record without --threads");
	default:
		break;
	}
	if (result == 0 && cursor.overrun)
		return fail_corrupt(catalog->input, "a section of its description is malformed",
		                    error);
	return result;
}

/* Free the bytes. If they are not all in the file, they are NULL and the catalog is cut. */
static int load(struct catalog *catalog, struct perf_section section, struct tapline_cursor *cursor,
                struct tapline_error *error)
{
	struct input *input = catalog->input;

	*cursor = tapline_cursor_over(NULL, 0, input->big_endian);
	if (section.size > LARGEST_SECTION)
		return fail_corrupt(input, "a section has an impossible size", error);
	if (section.offset > input->size || section.size > input->size - section.offset) {
		catalog->cut = true;
		return 0;
	}

	if (section.offset + section.size > input->sections_end)
		input->sections_end = section.offset + section.size;

	void *bytes = malloc((size_t)section.size + 1);

	if (!bytes)
		return fail_memory(error);
	if (!input_read_at(input, section.offset, bytes, (size_t)section.size)) {
		free(bytes);
		return fail_early_end(input, error);
	}
	*cursor = tapline_cursor_over(bytes, (size_t)section.size, input->big_endian);
	return 0;
}

static int read_attr(struct catalog *catalog, struct tapline_cursor entry,
                     struct tapline_error *error)
{
	struct tapline_cursor attr = take_part(&entry, entry.left - sizeof(struct perf_section));
	struct perf_section place = take_section(&entry);
	struct tapline_cursor ids;

	if (place.size / sizeof(uint64_t) + catalog->id_count > MAX_IDS)
		return fail_corrupt(catalog->input, "an event has too many ids", error);
	if (load(catalog, place, &ids, error) != 0)
		return -1;

	int result = ids.at ? catalog_add_event(catalog, attr, ids, error)
	                    : fail_corrupt(catalog->input, "an event's ids lie outside it", error);

	free((void *)ids.at);
	return result;
}

static int read_attrs(struct catalog *catalog, struct tapline_error *error)
{
	struct input *input = catalog->input;
	uint64_t size = input->header.attr_entry_size;
	unsigned char entry[LARGEST_ATTR];

	if (size < sizeof(struct perf_section) || size > sizeof(entry))
		return fail_corrupt(input, "its events' attributes have an impossible size", error);
	for (uint64_t i = 0; i < input->header.attrs.size / size; i++) {
		if (!input_read_at(input, input->header.attrs.offset + i * size, entry,
		                   (size_t)size))
			return fail_corrupt(input, "its events' attributes lie outside it", error);
		if (read_attr(catalog, tapline_cursor_over(entry, (size_t)size, input->big_endian),
		              error) != 0)
			return -1;
	}
	return 0;
}

static int read_feature(struct catalog *catalog, unsigned feature, uint64_t entry_offset,
                        struct tapline_error *error)
{
	struct input *input = catalog->input;
	unsigned char entry[sizeof(struct perf_section)];
	struct tapline_cursor cursor = tapline_cursor_over(entry, sizeof(entry), input->big_endian);

	if (!input_read_at(input, entry_offset, entry, sizeof(entry))) {
		catalog->cut = true;
		return 0;
	}
	if (load(catalog, take_section(&cursor), &cursor, error) != 0)
		return -1;

	int result = cursor.at ? take_feature(catalog, feature, cursor, error) : 0;

	free((void *)cursor.at);
	return result;
}

int features_read_file(struct catalog *catalog, struct tapline_error *error)
{
	const struct input *input = catalog->input;
	uint64_t entry_offset = input->data_end;

	if (!input->seekable) {
		tapline_error_set(error, ESPIPE,
		                  "%s holds a perf.data file, whose event names come last, and "
		                  "cannot be read through a pipe",
		                  input->name);
		return tapline_fail_hint(error, "name the file with -i, or use perf record -o -");
	}
	if (read_attrs(catalog, error) != 0)
		return -1;
	catalog->cut = input->data_end == UINT64_MAX;
	for (unsigned bit = 0; bit < PERF_FEATURE_COUNT && !catalog->cut; bit++) {
		if (!(input->header.features[bit / 64] >> bit % 64 & 1))
			continue;
		if (read_feature(catalog, bit, entry_offset, error) != 0)
			return -1;
		entry_offset += sizeof(struct perf_section);
	}
	return 0;
}

/* In a pipe it follows its record, whose size does not count it. */
static int read_piped_tracing_data(struct catalog *catalog, uint32_t size,
                                   struct tapline_error *error)
{
	struct input *input = catalog->input;

	if (size > LARGEST_SECTION)
		return fail_corrupt(input, "a section has an impossible size", error);

	void *bytes = malloc((size_t)size + 1);

	if (!bytes)
		return fail_memory(error);

	int result =
		input_take(input, bytes, size)
			? take_feature(catalog, PERF_FEATURE_TRACING_DATA,
	                               tapline_cursor_over(bytes, size, input->big_endian), error)
			: fail_early_end(input, error);

	free(bytes);
	return result;
}

static int take_piped_record(struct catalog *catalog, const struct raw_record *record,
                             struct tapline_error *error)
{
	struct tapline_cursor body = raw_record_body(record, catalog->input->big_endian);
	struct tapline_cursor ahead = body;

	switch (record->type) {
	case PERF_TOOL_ATTR:
		take_u32(&ahead); /* the type, before the size */
		ahead = take_part(&body, take_u32(&ahead));
		return catalog_add_event(catalog, ahead, body, error);
	case PERF_TOOL_TRACING_DATA:
		return read_piped_tracing_data(catalog, take_u32(&body), error);
	case PERF_TOOL_FEATURE:
		tapline_take_bytes(&body, sizeof(uint64_t));
		return take_feature(catalog, tapline_take_unsigned(&ahead, 8), body, error);
	case PERF_TOOL_BUILD_ID:
		return take_build_id(catalog, record->misc, &body, error);
	default:
		return 0;
	}
}

int features_read_pipe(struct catalog *catalog, struct tapline_error *error)
{
	struct input *input = catalog->input;

	for (const unsigned char *next; (next = input_peek(input, PERF_RECORD_HEADER_SIZE));) {
		struct raw_record record = raw_record_at(next, input->big_endian);

		if (record.type < PERF_TOOL_ATTR || record.type == PERF_TOOL_AUXTRACE ||
		    record.type == PERF_TOOL_COMPRESSED ||
		    record.type == PERF_TOOL_COMPRESSED_PADDED)
			return 0;

		enum step step = input_next(input, true, &record, error);

		if (step == STEP_FAILED)
			return -1;
		if (step != STEP_OK)
			break;
		if (take_piped_record(catalog, &record, error) != 0)
			return -1;
	}
	return fail_early_end(input, error);
}
