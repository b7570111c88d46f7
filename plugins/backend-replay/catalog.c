/* SPDX-License-Identifier: MIT */
#include "backend-replay/catalog.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* Offsets in a perf_event_attr, which is shorter in older files. */
enum {
	ATTR_CONFIG = 8,
	ATTR_PERIOD = 16,
	ATTR_SAMPLE_TYPE = 24,
	ATTR_READ_FORMAT = 32,
	ATTR_FLAGS = 40,
	ATTR_BRANCH_SAMPLE_TYPE = 72,
	ATTR_SAMPLE_REGS_USER = 80,
	ATTR_SAMPLE_MAX_STACK = 108,
	SAMPLE_ID_ALL_BIT = 18,
};

void catalog_release(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->formats.count; i++)
		tracepoint_format_free(catalog->formats.items[i]);
	free(catalog->formats.items);
	free(catalog->events.items);
	free(catalog->files.items);
	free(catalog->ids);
	arena_release(&catalog->arena);
}

static uint64_t member_at(struct tapline_cursor attr, size_t offset, size_t width)
{
	tapline_take_bytes(&attr, offset);
	return tapline_take_unsigned(&attr, width);
}

static struct perf_layout layout_of(struct tapline_cursor attr)
{
	/* A big-endian compiler fills bit fields from the top. */
	unsigned bit = attr.big_endian ? 63 - SAMPLE_ID_ALL_BIT : SAMPLE_ID_ALL_BIT;

	return (struct perf_layout){
		.sample_type = member_at(attr, ATTR_SAMPLE_TYPE, 8),
		.read_format = member_at(attr, ATTR_READ_FORMAT, 8),
		.branch_sample_type = member_at(attr, ATTR_BRANCH_SAMPLE_TYPE, 8),
		.sample_regs_user = member_at(attr, ATTR_SAMPLE_REGS_USER, 8),
		.sample_max_stack = (uint32_t)member_at(attr, ATTR_SAMPLE_MAX_STACK, 2),
		.sample_id_all = member_at(attr, ATTR_FLAGS, 8) >> bit & 1,
		.big_endian = attr.big_endian,
	};
}

int catalog_add_event(struct catalog *catalog, struct tapline_cursor attr,
                      struct tapline_cursor ids, struct tapline_error *error)
{
	size_t id_count = ids.left / sizeof(uint64_t);

	if (attr.left < PERF_ATTR_SIZE_VER0)
		return fail_corrupt(catalog->input, "an event's attributes are too short", error);

	struct catalog_event *event = arena_try_alloc(&catalog->arena, 1, sizeof(*event));
	struct catalog_id *grown =
		reallocarray(catalog->ids, catalog->id_count + id_count + 1, sizeof(*grown));

	if (grown)
		catalog->ids = grown;
	if (!grown || !pointers_add(&catalog->events, event))
		return fail_memory(error);
	event->index = (uint32_t)catalog->events.count - 1;
	event->source = (uint32_t)member_at(attr, 0, 4);
	event->config = member_at(attr, ATTR_CONFIG, 8);
	event->period = member_at(attr, ATTR_PERIOD, 8);
	event->layout = layout_of(attr);
	for (size_t i = 0; i < id_count; i++)
		catalog->ids[catalog->id_count++] =
			(struct catalog_id){ tapline_take_unsigned(&ids, 8), event };
	return 0;
}

static int find_format(struct catalog *catalog, struct catalog_event *event,
                       struct tapline_error *error)
{
	for (size_t i = 0; i < catalog->formats.count; i++) {
		if (tracepoint_format_id(catalog->formats.items[i]) != event->config)
			continue;
		event->format = catalog->formats.items[i];
		event->type = tracepoint_format_type(event->format);
		return 0;
	}
	if (!catalog->cut)
		return tapline_fail(error, EBADMSG,
		                    "%s is corrupt: it lacks the format of its event %" PRIu64,
		                    catalog->input->name, event->config);
	tapline_error_set(error, ENODATA,
	                  "%s was cut, and has lost the names and fields of its events",
	                  catalog->input->name);
	return tapline_fail_hint(error, "perf record writes them last; recordings by tapline trace "
	                                "and by perf record -o - survive a cut");
}

/* A sample of a counter such as cpu-clock has one value: how far it counted since the last. */
static int make_counter_type(struct catalog *catalog, struct catalog_event *event,
                             struct tapline_error *error)
{
	static const struct tapline_field period = { sizeof(period), TAPLINE_VALUE_UNSIGNED, 8,
		                                     .name = "period" };
	static const struct tapline_field *const fields[] = { &period };
	char name[64];

	snprintf(name, sizeof(name), "counter_%" PRIu32 "_%" PRIu64, event->source, event->config);

	struct tapline_event_type type = {
		.size = sizeof(type),
		.kind = TAPLINE_EVENT_TRACEPOINT,
		.group = "perf",
		.name = event->name ? event->name
		                    : arena_try_copy(&catalog->arena, name, strlen(name) + 1),
		.fields = fields,
		.field_count = 1,
	};

	event->type = arena_try_copy(&catalog->arena, &type, sizeof(type));
	return event->type && type.name ? 0 : fail_memory(error);
}

static bool has_type_of_earlier_event(const struct catalog *catalog,
                                      const struct catalog_event *event)
{
	for (uint32_t i = 0; i < event->index; i++)
		if (((const struct catalog_event *)catalog->events.items[i])->type == event->type)
			return true;
	return false;
}

static int compare_ids(const void *first, const void *second)
{
	const struct catalog_id *a = first, *b = second;

	return (a->id > b->id) - (a->id < b->id);
}

static int compare_files(const void *first, const void *second)
{
	const struct catalog_file *const *a = first, *const *b = second;

	return strcmp((*a)->path, (*b)->path);
}

int catalog_announce(struct catalog *catalog, const struct tapline_setup *setup,
                     struct tapline_error *error)
{
	bool has_stacks = false;

	if (catalog->events.count == 0)
		return catalog->cut ? fail_early_end(catalog->input, error)
		                    : fail_corrupt(catalog->input, "it lists no events", error);
	qsort(catalog->ids, catalog->id_count, sizeof(*catalog->ids), compare_ids);
	if (catalog->files.count > 0)
		qsort(catalog->files.items, catalog->files.count, sizeof(void *), compare_files);
	for (size_t i = 0; i < catalog->events.count; i++) {
		struct catalog_event *event = catalog->events.items[i];

		/* This one only brings side records. */
		if (event->source == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_DUMMY)
			continue;
		if ((event->source == PERF_TYPE_TRACEPOINT
		             ? find_format(catalog, event, error)
		             : make_counter_type(catalog, event, error)) != 0)
			return -1;
		if (event->layout.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))
			has_stacks = true;
		if (!has_type_of_earlier_event(catalog, event))
			setup->add_type(setup, event->type);
	}
	catalog->system.size = sizeof(catalog->system);
	setup->describe(setup, &catalog->system, has_stacks);
	return 0;
}

const struct catalog_event *catalog_event_of(const struct catalog *catalog,
                                             const struct raw_record *record)
{
	const struct catalog_event *first = catalog->events.items[0];

	if (catalog->events.count == 1)
		return first;

	struct catalog_id wanted = { .id = perf_record_id(&first->layout, record->bytes,
		                                          record->size) };
	const struct catalog_id *found =
		bsearch(&wanted, catalog->ids, catalog->id_count, sizeof(wanted), compare_ids);

	if (found)
		return found->event;
	/* The side records that perf makes up have the first event's shape, and no id. */
	return record->type == PERF_RECORD_SAMPLE ? NULL : first;
}

const struct catalog_file *catalog_find_file(const struct catalog *catalog, const char *path)
{
	const struct catalog_file *wanted = &(struct catalog_file){ .path = path };
	const struct pointers *files = &catalog->files;
	void **found = files->count ? bsearch(&wanted, files->items, files->count, sizeof(void *),
	                                      compare_files)
	                            : NULL;

	if (!found || (found > files->items && compare_files(found - 1, found) == 0) ||
	    (found + 1 < files->items + files->count && compare_files(found + 1, found) == 0))
		return NULL;
	return *found;
}
