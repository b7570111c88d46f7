/* SPDX-License-Identifier: MIT */
#include "common/perf-record.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <tapline/cursor.h>

#include "common/perf-file.h"

#define WORD 8
/* Newer than the oldest kernel headers that we build with. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)

/* What ends every record but a sample, under sample_id_all: a word each, in this order. */
#define TRAILER_FIELDS                                                                             \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static inline uint64_t take64(struct tapline_cursor *cursor)
{
	return tapline_take_unsigned(cursor, 8);
}

static inline uint32_t take32(struct tapline_cursor *cursor)
{
	return (uint32_t)tapline_take_unsigned(cursor, 4);
}

static inline uint64_t take_if(struct tapline_cursor *cursor, uint64_t present)
{
	return present ? take64(cursor) : 0;
}

static size_t room_for(uint64_t fields)
{
	size_t room = 0;

	for (; fields; fields &= fields - 1)
		room += WORD;
	return room;
}

static void skip_items(struct tapline_cursor *cursor, uint64_t count, size_t size)
{
	tapline_take_bytes(cursor, count > UINT32_MAX ? UINT64_MAX : count * size);
}

static void take_task(struct tapline_cursor *cursor, struct tapline_record *record)
{
	record->pid = (int32_t)take32(cursor);
	record->tid = (int32_t)take32(cursor);
}

static void take_cpu(struct tapline_cursor *cursor, struct tapline_record *record)
{
	record->cpu = (int32_t)take32(cursor);
	take32(cursor);
}

static uint32_t context_of(uint16_t misc)
{
	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return TAPLINE_CONTEXT_KERNEL;
	case PERF_RECORD_MISC_USER:
		return TAPLINE_CONTEXT_USER;
	case PERF_RECORD_MISC_HYPERVISOR:
		return TAPLINE_CONTEXT_HYPERVISOR;
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return TAPLINE_CONTEXT_GUEST_KERNEL;
	case PERF_RECORD_MISC_GUEST_USER:
		return TAPLINE_CONTEXT_GUEST_USER;
	default:
		return TAPLINE_CONTEXT_UNKNOWN;
	}
}

static void skip_counters(struct tapline_cursor *cursor, uint64_t format)
{
	size_t each = WORD + room_for(format & (PERF_FORMAT_ID | FORMAT_LOST));
	uint64_t count = format & PERF_FORMAT_GROUP ? take64(cursor) : 1;

	tapline_take_bytes(cursor, room_for(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
	                                              PERF_FORMAT_TOTAL_TIME_RUNNING)));
	skip_items(cursor, count, each);
}

static void skip_branches(struct tapline_cursor *cursor, uint64_t branch_type)
{
	uint64_t count = take64(cursor);

	take_if(cursor, branch_type & BRANCH_HW_INDEX);
	skip_items(cursor, count, branch_type & BRANCH_COUNTERS ? 4 * WORD : 3 * WORD);
}

/* Words that can be used where they lie are not copied. */
static const uint64_t *take_words(struct tapline_cursor *cursor, uint64_t count, uint64_t *room,
                                  size_t capacity)
{
	const void *words =
		tapline_take_bytes(cursor, count > capacity ? UINT64_MAX : count * WORD);

	if (!words)
		return NULL;
	if (cursor->big_endian == TAPLINE_HOST_IS_BIG_ENDIAN && (uintptr_t)words % WORD == 0)
		return words;

	struct tapline_cursor source =
		tapline_cursor_over(words, (size_t)count * WORD, cursor->big_endian);

	for (size_t i = 0; i < count; i++)
		room[i] = take64(&source);
	return room;
}

static void take_chain(struct tapline_cursor *cursor, const struct perf_layout *layout,
                       struct perf_decoded *decoded)
{
	struct tapline_sample *sample = &decoded->sample;
	uint64_t count = take64(cursor);
	uint32_t addresses = 0;

	sample->chain = take_words(cursor, count, decoded->chain, sizeof(decoded->chain) / WORD);
	if (!sample->chain)
		return;
	sample->chain_length = (uint32_t)count;
	if (layout->sample_max_stack == 0 || count < layout->sample_max_stack)
		return;
	for (uint32_t i = 0; i < sample->chain_length; i++)
		addresses += sample->chain[i] < TAPLINE_CHAIN_FIRST_MARKER;
	sample->chain_cut = addresses >= layout->sample_max_stack;
}

static void take_user_registers(struct tapline_cursor *cursor, uint64_t mask,
                                struct perf_decoded *decoded)
{
	struct tapline_sample *sample = &decoded->sample;
	uint64_t abi = take64(cursor);

	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	sample->user_registers = take_words(cursor, room_for(mask) / WORD, decoded->registers,
	                                    sizeof(decoded->registers) / WORD);
	sample->user_register_mask = mask;
	sample->user_word_size = abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
}

static void take_user_stack(struct tapline_cursor *cursor, struct tapline_sample *sample)
{
	uint64_t room = take64(cursor);

	if (room == 0)
		return;
	sample->user_stack = tapline_take_bytes(cursor, room);

	uint64_t filled = take64(cursor);

	sample->user_stack_length = (uint32_t)(filled < room ? filled : room);
}

/* What follows the user stack is of no use to us, and is left unread. */
static void decode_sample(struct tapline_cursor *cursor, const struct perf_layout *layout,
                          struct perf_decoded *decoded)
{
	uint64_t type = layout->sample_type;

	decoded->id = take_if(cursor, type & PERF_SAMPLE_IDENTIFIER);
	decoded->sample.address = take_if(cursor, type & PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID)
		take_task(cursor, &decoded->record);
	decoded->record.time = take_if(cursor, type & PERF_SAMPLE_TIME);
	take_if(cursor, type & PERF_SAMPLE_ADDR);
	if (type & PERF_SAMPLE_ID)
		decoded->id = take64(cursor);
	take_if(cursor, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		take_cpu(cursor, &decoded->record);
	decoded->period = take_if(cursor, type & PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		skip_counters(cursor, layout->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		take_chain(cursor, layout, decoded);
	if (type & PERF_SAMPLE_RAW) {
		decoded->raw_length = take32(cursor);
		decoded->raw = tapline_take_bytes(cursor, decoded->raw_length);
	}
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(cursor, layout->branch_sample_type);
	if (type & PERF_SAMPLE_REGS_USER)
		take_user_registers(cursor, layout->sample_regs_user, decoded);
	if (type & PERF_SAMPLE_STACK_USER)
		take_user_stack(cursor, &decoded->sample);
}

/* Takes the trailer off the end of the body, and returns a cursor over it. */
static struct tapline_cursor split_trailer(struct tapline_cursor *body,
                                           const struct perf_layout *layout)
{
	size_t length = layout->sample_id_all ? room_for(layout->sample_type & TRAILER_FIELDS) : 0;

	if (length > body->left) {
		tapline_take_bytes(body, length);
		return *body;
	}
	body->left -= length;
	return tapline_cursor_over(body->at + body->left, length, body->big_endian);
}

static void decode_trailer(struct tapline_cursor *body, const struct perf_layout *layout,
                           struct perf_decoded *decoded)
{
	struct tapline_cursor trailer = split_trailer(body, layout);
	uint64_t type = layout->sample_id_all ? layout->sample_type : 0;

	if (type & PERF_SAMPLE_TID)
		take_task(&trailer, &decoded->record);
	decoded->record.time = take_if(&trailer, type & PERF_SAMPLE_TIME);
	decoded->id = take_if(&trailer, type & PERF_SAMPLE_ID);
	take_if(&trailer, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		take_cpu(&trailer, &decoded->record);
	if (type & PERF_SAMPLE_IDENTIFIER)
		decoded->id = take64(&trailer);
}

/* Returns whether the mapping holds code. */
static bool take_file_identity(struct tapline_cursor *cursor, uint16_t misc,
                               struct tapline_mapping *mapping)
{
	if (misc & PERF_MISC_MMAP_BUILD_ID) {
		uint32_t length = (uint32_t)tapline_take_unsigned(cursor, 1);

		tapline_take_bytes(cursor, 3);
		mapping->build_id = tapline_take_bytes(cursor, PERF_BUILD_ID_ROOM);
		mapping->build_id_length = length <= PERF_BUILD_ID_ROOM ? length : 0;
	} else {
		take64(cursor); /* the device */
		mapping->inode = take64(cursor);
		take64(cursor); /* the inode's generation */
	}

	uint32_t protection = take32(cursor);

	take32(cursor);
	/* perf leaves the protection out of the records that it makes up for the kernel. */
	return protection == 0 || (protection & PROT_EXEC);
}

/* perf names the kernel's mapping after a symbol, and keeps its address as the file offset. */
static void name_kernel_mapping(struct tapline_mapping *mapping)
{
	static const char prefix[] = PERF_KERNEL_NAME;
	const size_t length = sizeof(prefix) - 1;

	if (!mapping->path || strncmp(mapping->path, prefix, length) != 0)
		return;
	if (mapping->path[length] != '\0') {
		mapping->reference = mapping->path + length;
		mapping->reference_address = mapping->file_offset;
	}
	mapping->path = "[kernel]";
	mapping->file_offset = 0;
}

static bool decode_mapping(struct tapline_cursor *cursor, const struct perf_event_header *header,
                           struct tapline_mapping *mapping)
{
	bool is_code = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);

	take_task(cursor, &mapping->record);
	mapping->start = take64(cursor);
	mapping->length = take64(cursor);
	mapping->file_offset = take64(cursor);
	if (header->type == PERF_RECORD_MMAP2 && !take_file_identity(cursor, header->misc, mapping))
		is_code = false;
	mapping->path = tapline_take_string(cursor);
	if (mapping->record.context == TAPLINE_CONTEXT_KERNEL) {
		mapping->record.pid = mapping->record.tid = TAPLINE_NONE;
		name_kernel_mapping(mapping);
	}
	return is_code;
}

static void decode_fork_or_exit(struct tapline_cursor *cursor, struct tapline_fork *fork)
{
	fork->record.pid = (int32_t)take32(cursor);
	fork->parent_pid = (int32_t)take32(cursor);
	fork->record.tid = (int32_t)take32(cursor);
	fork->parent_tid = (int32_t)take32(cursor);

	uint64_t time = take64(cursor);

	if (fork->record.time == 0)
		fork->record.time = time;
}

static void set_kind(struct tapline_record *record, uint32_t kind, size_t size)
{
	record->kind = kind;
	record->size = (uint32_t)size;
}

/* Returns false for a record that the SDK has no use for. */
static bool decode_other(struct tapline_cursor *cursor, const struct perf_event_header *header,
                         struct perf_decoded *decoded)
{
	struct tapline_record *record = &decoded->record;

	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		set_kind(record, TAPLINE_RECORD_MAPPING, sizeof(decoded->mapping));
		return decode_mapping(cursor, header, &decoded->mapping);
	case PERF_RECORD_COMM:
		set_kind(record, TAPLINE_RECORD_COMM, sizeof(decoded->comm));
		take_task(cursor, record);
		decoded->comm.comm = tapline_take_string(cursor);
		decoded->comm.exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
		return true;
	case PERF_RECORD_FORK:
		set_kind(record, TAPLINE_RECORD_FORK, sizeof(decoded->fork));
		decode_fork_or_exit(cursor, &decoded->fork);
		return true;
	case PERF_RECORD_EXIT:
		set_kind(record, TAPLINE_RECORD_EXIT, sizeof(*record));
		decode_fork_or_exit(cursor, &decoded->fork);
		return true;
	default:
		set_kind(record, TAPLINE_RECORD_LOST, sizeof(decoded->lost));
		if (header->type == PERF_RECORD_LOST)
			decoded->id = take64(cursor);
		decoded->lost.count = take64(cursor);
		decoded->lost.until = record->time;
		return true;
	}
}

static bool is_side_record(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_LOST ||
	       type == PERF_RECORD_LOST_SAMPLES;
}

static struct tapline_cursor open_record(const struct perf_layout *layout, const void *bytes,
                                         size_t length, struct perf_event_header *header)
{
	struct tapline_cursor cursor = tapline_cursor_over(bytes, length, layout->big_endian);

	header->type = take32(&cursor);
	header->misc = (uint16_t)tapline_take_unsigned(&cursor, 2);
	header->size = (uint16_t)tapline_take_unsigned(&cursor, 2);
	return cursor;
}

enum perf_outcome perf_decode(const struct perf_layout *layout, const void *bytes, size_t length,
                              struct perf_decoded *decoded)
{
	struct perf_event_header header;
	struct tapline_cursor cursor = open_record(layout, bytes, length, &header);
	bool wanted = true;

	memset(decoded, 0, offsetof(struct perf_decoded, registers));
	decoded->record.pid = decoded->record.tid = decoded->record.cpu = TAPLINE_NONE;
	decoded->record.context = context_of(header.misc);
	if (header.type == PERF_RECORD_SAMPLE) {
		set_kind(&decoded->record, TAPLINE_RECORD_SAMPLE, sizeof(decoded->sample));
		decode_sample(&cursor, layout, decoded);
	} else if (is_side_record(header.type)) {
		decode_trailer(&cursor, layout, decoded);
		wanted = decode_other(&cursor, &header, decoded);
	} else {
		wanted = false;
	}
	if (cursor.overrun)
		return PERF_MALFORMED;
	return wanted ? PERF_DECODED : PERF_SKIPPED;
}

/* One word of a record, given the fields that precede it in a sample and in a trailer. */
static uint64_t word_after(const struct perf_layout *layout, const void *bytes, size_t length,
                           uint64_t in_sample, uint64_t in_trailer)
{
	struct perf_event_header header;
	struct tapline_cursor cursor = open_record(layout, bytes, length, &header);
	bool is_sample = header.type == PERF_RECORD_SAMPLE;

	if (!is_sample)
		cursor = split_trailer(&cursor, layout);
	tapline_take_bytes(&cursor,
	                   room_for(layout->sample_type & (is_sample ? in_sample : in_trailer)));
	return take64(&cursor);
}

uint64_t perf_record_id(const struct perf_layout *layout, const void *bytes, size_t length)
{
	if (layout->sample_type & PERF_SAMPLE_IDENTIFIER)
		return word_after(layout, bytes, length, 0,
		                  TRAILER_FIELDS & ~(uint64_t)PERF_SAMPLE_IDENTIFIER);
	if (layout->sample_type & PERF_SAMPLE_ID)
		return word_after(layout, bytes, length,
		                  PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
		                          PERF_SAMPLE_ADDR,
		                  PERF_SAMPLE_TID | PERF_SAMPLE_TIME);
	return 0;
}

uint64_t perf_record_time(const struct perf_layout *layout, const void *bytes, size_t length)
{
	if (!(layout->sample_type & PERF_SAMPLE_TIME))
		return 0;
	return word_after(layout, bytes, length,
	                  PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID,
	                  PERF_SAMPLE_TID);
}
