/* SPDX-License-Identifier: MIT */
/* Seeded random traces go through the perf.data output, and must come back from the replay. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <tapline/output.h>
#include <unistd.h>

#include "base/memory.h"
#include "common/perf-file.h"
#include "host/format.h"
#include "lib/sorter.h"
#include "unit/replayed.h"
#include "unit/unit.h"

enum { TYPES = 4, FRAMES = 12, LOCATIONS = 3, SOME_PID = 70, SOME_TID = 77 };

static const struct tapline_output *output;
static const struct tapline_backend *backend;

struct recording {
	struct arena arena;
	uint64_t seed;
	size_t longest_string;
	const struct tapline_event_type *types[TYPES];
	struct tapline_frame frames[FRAMES];
	struct tapline_location locations[LOCATIONS];
	struct tapline_totals totals;

	char *text; /* as the replay must spell it */
	unsigned char *bytes;
	size_t length;
	struct perf_file_header header;
	LIST_OF(size_t) event_ends;
};

static uint64_t below(struct recording *recording, uint64_t limit)
{
	recording->seed = recording->seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (recording->seed >> 24) % limit;
}

static uint64_t any_number(struct recording *recording)
{
	uint64_t number = (below(recording, 1ULL << 32) << 32 | below(recording, 1ULL << 32)) >>
	                  below(recording, 64);

	return below(recording, 2) ? number : -number;
}

static const char *any_name(struct recording *recording)
{
	static const char *const names[] = { "", "a", "count", "a.b", "%s\"\\", "\xff\x1b[2J" };

	return names[below(recording, COUNT_OF(names))];
}

static const char *maybe_name(struct recording *recording)
{
	return below(recording, 3) ? any_name(recording) : NULL;
}

static const struct tapline_value *const *any_values(struct recording *recording, uint32_t count,
                                                     unsigned depth)
{
	const struct tapline_value **values = arena_alloc(&recording->arena, count, sizeof(void *));

	for (uint32_t i = 0; i < count; i++) {
		struct tapline_value *value = ARENA_NEW(&recording->arena, struct tapline_value);

		values[i] = value;
		value->size = sizeof(*value);
		value->status = below(recording, 2) ? 0 : (uint16_t)below(recording, 6);
		value->kind = (uint16_t)(1 + below(recording, depth < 3 ? 7 : 5));
		value->width = 1U << below(recording, 4);
		value->number = any_number(recording);
		value->name = maybe_name(recording);
		value->label = maybe_name(recording);
		if (value->kind == TAPLINE_VALUE_STRING) {
			value->length = (uint32_t)below(recording, recording->longest_string);

			char *bytes = ARENA_ARRAY(&recording->arena, char, value->length);

			for (uint32_t at = 0; at < value->length; at++)
				bytes[at] = (char)below(recording, 256);
			value->bytes = bytes;
		} else if (value->kind > TAPLINE_VALUE_STRING) {
			value->length = (uint32_t)below(recording, 4);
			value->children = any_values(recording, value->length, depth + 1);
		}
	}
	return values;
}

static const struct tapline_event_type *any_type(struct recording *recording, uint32_t id)
{
	struct tapline_event_type *type = ARENA_NEW(&recording->arena, struct tapline_event_type);
	const struct tapline_field **fields = arena_alloc(&recording->arena, id, sizeof(void *));

	for (uint32_t i = 0; i < id; i++) {
		struct tapline_field field = { sizeof(field), (uint32_t)(1 + below(recording, 7)),
			                       8, .name = any_name(recording) };

		fields[i] = arena_copy(&recording->arena, &field, sizeof(field));
	}
	*type = (struct tapline_event_type){ .size = sizeof(*type),
		                             .id = id,
		                             .kind = (uint32_t)below(recording, 7),
		                             .group = maybe_name(recording),
		                             .name = arena_format(&recording->arena, "e%u", id),
		                             .fields = fields,
		                             .field_count = id };
	return type;
}

static void invent_constants(struct recording *recording)
{
	for (uint32_t i = 0; i < TYPES; i++)
		recording->types[i] = any_type(recording, i);
	/* Each even frame is inlined into the one after it. */
	for (uint32_t i = 0; i < FRAMES; i++)
		recording->frames[i] = (struct tapline_frame){
			.size = sizeof(struct tapline_frame),
			.context = (uint16_t)(i / 2),
			.inlined = i % 2 == 0,
			.address = 0x1000 + i / 2,
			.function = maybe_name(recording),
			.offset = any_number(recording),
			.object = maybe_name(recording),
			.file = maybe_name(recording),
			.line = (uint32_t)any_number(recording),
		};
	for (uint32_t i = 0; i < LOCATIONS; i++)
		recording->locations[i] =
			(struct tapline_location){ sizeof(struct tapline_location),
			                           i,
			                           any_name(recording),
			                           maybe_name(recording),
			                           maybe_name(recording),
			                           maybe_name(recording) };
}

static const struct tapline_stack *any_stack(struct recording *recording)
{
	struct tapline_stack *stack = ARENA_NEW(&recording->arena, struct tapline_stack);
	const struct tapline_frame **frames = arena_alloc(&recording->arena, 16, sizeof(void *));
	uint64_t *addresses = ARENA_ARRAY(&recording->arena, uint64_t, 16);
	uint32_t count = 0;

	for (uint64_t left = below(recording, 8); left > 0; left--) {
		uint64_t first = below(recording, FRAMES);
		uint64_t shift = first / 2 == TAPLINE_CONTEXT_USER ? below(recording, 1 << 30) : 0;

		for (uint64_t i = first; i <= (first | 1); i++) {
			frames[count] = &recording->frames[i];
			addresses[count++] = recording->frames[i].address + shift;
		}
	}
	*stack = (struct tapline_stack){ sizeof(*stack), count, frames, below(recording, 2),
		                         addresses };
	return stack;
}

static const struct tapline_record *any_event(struct recording *recording,
                                              struct tapline_record header)
{
	struct tapline_event *event = ARENA_NEW(&recording->arena, struct tapline_event);
	uint64_t location = below(recording, LOCATIONS + 1);

	header.context = (uint32_t)below(recording, 7);
	event->record = header;
	event->comm = "worker";
	event->address = any_number(recording);
	event->type = recording->types[below(recording, TYPES)];
	event->values = any_values(recording, event->type->field_count, 0);
	event->location = location < LOCATIONS ? &recording->locations[location] : NULL;
	event->stack = below(recording, 4) ? any_stack(recording) : NULL;
	recording->totals.events++;
	return &event->record;
}

static const struct tapline_record *any_mapping(struct recording *recording,
                                                struct tapline_record header)
{
	struct tapline_mapping *mapping = ARENA_NEW(&recording->arena, struct tapline_mapping);

	*mapping = (struct tapline_mapping){ .record = header,
		                             .start = any_number(recording),
		                             .length = any_number(recording) };
	if (below(recording, 2)) {
		mapping->build_id = (const unsigned char *)"twenty bytes of hash";
		mapping->build_id_length = (uint32_t)(1 + below(recording, 20));
	} else {
		mapping->inode = any_number(recording);
	}
	if (below(recording, 2)) {
		mapping->record.context = TAPLINE_CONTEXT_USER;
		mapping->path = "/usr/bin/true";
		mapping->file_offset = any_number(recording);
	} else {
		mapping->record.context = TAPLINE_CONTEXT_KERNEL;
		mapping->record.pid = mapping->record.tid = TAPLINE_NONE;
		mapping->path = "[kernel]";
		mapping->reference = "_stext";
		mapping->reference_address = any_number(recording);
	}
	return &mapping->record;
}

static const struct tapline_record *any_record(struct recording *recording, uint64_t position)
{
	struct tapline_record header = { .time = position,
		                         .pid = SOME_PID,
		                         .tid = SOME_TID,
		                         .cpu = (int32_t)below(recording, 4) - 1 };
	union {
		struct tapline_record record;
		struct tapline_lost lost;
		struct tapline_comm comm;
		struct tapline_fork fork;
	} other;

	header.kind = position == 0         ? TAPLINE_RECORD_COMM
	              : below(recording, 3) ? TAPLINE_RECORD_EVENT
	                                    : (uint32_t)(TAPLINE_RECORD_LOST + below(recording, 5));
	if (header.kind == TAPLINE_RECORD_EVENT)
		return any_event(recording, header);
	if (header.kind == TAPLINE_RECORD_MAPPING)
		return any_mapping(recording, header);
	if (header.kind == TAPLINE_RECORD_COMM) {
		other.comm = (struct tapline_comm){ header, "worker", below(recording, 2) };
	} else if (header.kind == TAPLINE_RECORD_LOST) {
		other.lost = (struct tapline_lost){ header, below(recording, 1000),
			                            .until = position + 1 };
		recording->totals.lost += other.lost.count;
	} else {
		header.tid++;
		other.fork = (struct tapline_fork){ header, SOME_PID, SOME_TID };
	}
	return arena_copy(&recording->arena, &other, sizeof(other));
}

static size_t host_format_value(const struct tapline_host *host, const struct tapline_value *value,
                                uint32_t style, char *buffer, size_t capacity)
{
	(void)host;
	return format_value(value, style, buffer, capacity);
}

static void read_back(struct recording *recording, int file)
{
	recording->length = (size_t)lseek(file, 0, SEEK_END);
	recording->bytes = ARENA_ARRAY(&recording->arena, unsigned char, recording->length);
	assert_int_equal(pread(file, recording->bytes, recording->length, 0), recording->length);
	memcpy(&recording->header, recording->bytes, sizeof(recording->header));
	for (size_t at = (size_t)recording->header.data.offset;
	     at < recording->header.data.offset + recording->header.data.size;) {
		struct perf_event_header header;

		memcpy(&header, recording->bytes + at, sizeof(header));
		at += header.size;
		if (header.type == PERF_RECORD_SAMPLE)
			LIST_ADD(&recording->arena, &recording->event_ends, at);
	}
}

static void record(struct recording *recording, uint64_t seed, unsigned count,
                   size_t longest_string)
{
	static const struct tapline_host host = { .size = sizeof(host),
		                                  .format_value = host_format_value };
	static const struct tapline_system system = { sizeof(system), 4,    "board",   NULL,
		                                      "armv7l",       true, -123456789 };
	struct tapline_trace trace = { .size = sizeof(trace),
		                       .descriptor = memfd_create("recording", 0),
		                       .system = &system,
		                       .types = recording->types,
		                       .type_count = TYPES,
		                       .has_stacks = true };
	struct tapline_error error;
	size_t text_length;
	void *instance;

	*recording = (struct recording){ .seed = seed, .longest_string = longest_string };
	recording->totals = (struct tapline_totals){ .size = sizeof(recording->totals),
		                                     .lost = 5,
		                                     .missed_returns = 6,
		                                     .missed_hits = 7,
		                                     .unpaired_returns = 8 };
	invent_constants(recording);

	FILE *text = open_memstream(&recording->text, &text_length);

	spell_system(text, &system, true);
	for (size_t i = 0; i < TYPES; i++)
		spell_type(text, recording->types[i]);
	assert_int_equal(output->plugin.create(&host, &instance, &error), 0);
	assert_int_equal(output->begin(instance, &trace, &error), 0);
	for (unsigned i = 0; i < count; i++) {
		const struct tapline_record *next = any_record(recording, i);

		spell_record(text, next);
		assert_int_equal(output->record(instance, next, &error), 0);
	}
	assert_int_equal(output->end(instance, &recording->totals, &error), 0);
	output->plugin.destroy(instance);
	fclose(text);
	read_back(recording, trace.descriptor);
	close(trace.descriptor);
}

static void release(struct recording *recording)
{
	free(recording->text);
	arena_release(&recording->arena);
}

static void check_round_trip(uint64_t seed, unsigned count, size_t longest_string)
{
	struct recording recording;
	struct replayed replayed;

	record(&recording, seed, count, longest_string);
	replay_bytes(backend, recording.bytes, recording.length, &replayed);
	assert_string_equal(replayed.error.message, "");
	assert_string_equal(replayed.text, recording.text);
	assert_false(replayed.totals.cut);
	assert_int_equal(replayed.totals.events, recording.totals.events);
	assert_int_equal(replayed.totals.lost, recording.totals.lost);
	assert_int_equal(replayed.totals.missed_returns, 6);
	assert_int_equal(replayed.totals.missed_hits, 7);
	assert_int_equal(replayed.totals.unpaired_returns, 8);
	free(replayed.text);
	release(&recording);
}

static void everything_comes_back(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 30; seed++)
		check_round_trip(seed, 300, 40);
}

static void events_larger_than_a_record_come_back(void **state)
{
	(void)state;
	check_round_trip(1, 60, 200000);
	check_round_trip(2, 200, 20000);
}

static size_t events_within(const struct recording *recording, size_t length)
{
	size_t count = 0;

	LIST_EACH (end, &recording->event_ends)
		count += *end <= length;
	return count;
}

static void assert_is_start_of(const struct replayed *replayed, const struct recording *recording)
{
	assert_int_equal(strncmp(replayed->text, recording->text, strlen(replayed->text)), 0);
}

/* As the header is until the recording ends. */
static void unfinish(struct recording *recording)
{
	memset(recording->bytes + offsetof(struct perf_file_header, data.size), 0, 8);
	memset(recording->bytes + offsetof(struct perf_file_header, features), 0, 32);
}

static void check_cut(const struct recording *recording, size_t length)
{
	struct replayed replayed;

	replay_bytes(backend, recording->bytes, length, &replayed);
	if (replayed.result == 0)
		assert_true(replayed.totals.cut);
	else
		assert_non_null(strstr(replayed.error.message, "was cut before its first event"));
	assert_int_equal(replayed.totals.events, events_within(recording, length));
	assert_is_start_of(&replayed, recording);
	free(replayed.text);
}

static void a_cut_at_any_byte_keeps_every_whole_event(void **state)
{
	struct recording recording;

	(void)state;
	record(&recording, 7, 10, 20);
	assert_true(recording.event_ends.count > 4);
	for (size_t length = 0; length < recording.length; length += length % 2 ? 1 : 3)
		check_cut(&recording, length);
	unfinish(&recording);
	for (size_t length = 0; length <= recording.header.data.offset + recording.header.data.size;
	     length++)
		check_cut(&recording, length);
	check_cut(&recording, recording.length);
	release(&recording);
}

static void zeros_after_a_crash_are_a_cut(void **state)
{
	struct recording recording;
	struct replayed replayed;

	(void)state;
	record(&recording, 7, 10, 20);
	unfinish(&recording);
	for (size_t back = 0; back <= 64; back += 64) {
		size_t written = recording.event_ends.items[3] - back;

		memset(recording.bytes + written, 0, recording.length - written);
		replay_bytes(backend, recording.bytes, recording.length, &replayed);
		assert_string_equal(replayed.error.message, "");
		assert_true(replayed.totals.cut);
		assert_int_equal(replayed.totals.events, back ? 3 : 4);
		free(replayed.text);
	}
	release(&recording);
}

static void a_changed_record_is_an_error_and_never_a_wrong_value(void **state)
{
	struct recording recording;

	(void)state;
	record(&recording, 11, 10, 20);
	for (size_t i = 0; i < recording.header.data.size; i++) {
		unsigned char *byte = recording.bytes + recording.header.data.offset + i;
		unsigned char bit = (unsigned char)(1U << below(&recording, 8));
		struct replayed replayed;

		*byte ^= bit;
		replay_bytes(backend, recording.bytes, recording.length, &replayed);
		*byte ^= bit;
		assert_int_equal(replayed.result, -1);
		assert_non_null(strstr(replayed.error.message, "is corrupt"));
		assert_is_start_of(&replayed, &recording);
		free(replayed.text);
	}
	release(&recording);
}

static void a_later_version_is_named(void **state)
{
	struct recording recording;
	struct replayed replayed;
	struct perf_event_header header;

	(void)state;
	record(&recording, 1, 3, 20);

	unsigned char *note = recording.bytes + recording.header.data.offset;

	memcpy(&header, note, sizeof(header));
	note[NOTE_HEADER_SIZE + 1 + sizeof(RECORDING_SIGNATURE)] = RECORDING_VERSION + 1;

	size_t offset = recording_checksum_offset(header.type, header.size);
	uint32_t checksum = recording_checksum(note, header.size, offset);

	memcpy(note + offset, &checksum, sizeof(checksum));
	replay_bytes(backend, recording.bytes, recording.length, &replayed);
	assert_int_equal(replayed.error.code, ENOTSUP);
	assert_non_null(strstr(replayed.error.message, "version 2"));
	free(replayed.text);
	release(&recording);
}

static void the_sorter_is_stable_and_gives_its_memory_back(void **state)
{
	struct recording dice = { .seed = 3 };
	struct sorter sorter = { 0 };
	struct sorted last = { 0 };
	uint32_t added = 0, taken = 0;

	(void)state;
	for (uint64_t round = 1; round <= 200; round++) {
		for (uint64_t i = below(&dice, 300); i > 0; i--)
			assert_non_null(sorter_add(&sorter, 100 * round + below(&dice, 200),
			                           ++added,
			                           (uint32_t)below(&dice, i % 50 ? 200 : 200000)));
		for (const struct sorted *next;
		     (next = sorter_take(&sorter, round < 200 ? 100 * round : UINT64_MAX));
		     taken++) {
			assert_true(next->time > last.time ||
			            (next->time == last.time && next->tag > last.tag));
			last = *next;
		}
		assert_true(sorter.held < 2 << 20);
	}
	assert_int_equal(taken, added);
	sorter_release(&sorter);
}

static const void *load_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_LAZY);
	__typeof__(tapline_plugins) *entry = library ? dlsym(library, "tapline_plugins") : NULL;

	return entry ? entry()[0] : NULL;
}

static int load_plugins(void **state)
{
	(void)state;
	output = load_plugin(PLUGIN_FOLDER "/output-perfdata.so");
	backend = load_plugin(PLUGIN_FOLDER "/backend-replay.so");
	return output && backend ? 0 : -1;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(everything_comes_back),
		cmocka_unit_test(events_larger_than_a_record_come_back),
		cmocka_unit_test(a_cut_at_any_byte_keeps_every_whole_event),
		cmocka_unit_test(zeros_after_a_crash_are_a_cut),
		cmocka_unit_test(a_changed_record_is_an_error_and_never_a_wrong_value),
		cmocka_unit_test(a_later_version_is_named),
		cmocka_unit_test(the_sorter_is_stable_and_gives_its_memory_back),
	};

	return cmocka_run_group_tests(tests, load_plugins, NULL);
}
