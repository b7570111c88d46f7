/* SPDX-License-Identifier: MIT */
#include "common/tracefs/values.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <tapline/cursor.h>

#include "common/tracefs/support.h"

/* No machine has smaller pages, and judging by smaller pages than the real ones is safe. */
#define SMALLEST_PAGE 4096U
/* The kernel stops copying a string here. */
#define LONGEST_STRING 4096
/* A probe on a function's start may land after a landing pad. */
#define LANDING_PAD 8
#define FAULT_TEXT "(fault)"

enum verdict { READABLE, UNREADABLE, UNKNOWN };

static const unsigned char *slot_bytes(const struct hit *hit, int32_t index)
{
	const struct slot *slot = &hit->recipe->slots[index];
	const struct payload *payload = &hit->payloads[slot->part];

	return payload->bytes ? payload->bytes + payload->fields_start + slot->offset : NULL;
}

static uint64_t number_in(const unsigned char *bytes, size_t width)
{
	struct tapline_cursor cursor =
		tapline_cursor_over(bytes, width, TAPLINE_HOST_IS_BIG_ENDIAN);

	/* Constant widths let the compiler inline the copy. */
	if (width == 8)
		return tapline_take_unsigned(&cursor, 8);
	return width == 4 ? tapline_take_unsigned(&cursor, 4)
	                  : tapline_take_unsigned(&cursor, width);
}

bool values_number(const struct hit *hit, int32_t slot, uint64_t *number)
{
	const unsigned char *bytes = slot_bytes(hit, slot);

	if (bytes)
		*number = number_in(bytes, hit->recipe->slots[slot].type.width);
	return bytes != NULL;
}

static unsigned long version_in(const char *text)
{
	unsigned long version = 0;

	for (int part = 0; part < 3; part++) {
		char *end;

		version = 1000 * version + strtoul(text, &end, 10);
		text = end + (*end == '.');
	}
	return version;
}

/* Where a release ends in ".0-BUILD", only Debian tells the real one. In doubt, it may. */
static bool values_may_store_fault_text(const char *release, const char *build)
{
	const char *debian = strstr(build, "Debian ");
	unsigned long version = version_in(debian ? debian + strlen("Debian ") : release);

	return (version >= 5014000 && version <= 5015123) ||
	       (version >= 5016000 && version <= 6001042) ||
	       (version >= 6002000 && version < 6005000);
}

static bool is_fault_text(const struct tapline_captured *string)
{
	struct utsname system;

	return string->length == strlen(FAULT_TEXT) &&
	       memcmp(string->bytes, FAULT_TEXT, string->length) == 0 && uname(&system) == 0 &&
	       values_may_store_fault_text(system.release, system.version);
}

static uint32_t read_string_slot(const struct hit *hit, int32_t slot, struct tapline_captured *out)
{
	const struct payload *payload = &hit->payloads[hit->recipe->slots[slot].part];
	uint64_t location;

	if (!values_number(hit, slot, &location))
		return TAPLINE_UNAVAILABLE;

	uint32_t start = (uint32_t)location & 0xffff;
	uint32_t size = (uint32_t)location >> 16;

	/*
	 * An empty user string has size 0 too, but the kernel set a byte aside for it. The fields
	 * end where that byte makes the record a word longer.
	 */
	if (size == 0) {
		out->bytes = payload->bytes;
		return payload->length - payload->fields_end == 8 ? TAPLINE_OK : TAPLINE_FAULT;
	}
	if (start + size > payload->length)
		return TAPLINE_UNAVAILABLE;
	out->bytes = payload->bytes + start;
	out->length = (uint32_t)strnlen((const char *)out->bytes, size);
	if (is_fault_text(out))
		return TAPLINE_FAULT;
	/* The memory changed between the kernel's measuring and its copying. */
	if (out->length != size - 1)
		return TAPLINE_UNAVAILABLE;
	return size >= LONGEST_STRING ? TAPLINE_TRUNCATED : TAPLINE_OK;
}

static uint32_t read_kernel_string(const struct hit *hit, const struct reading *reading,
                                   struct tapline_captured *out)
{
	uint32_t status = read_string_slot(hit, reading->data[0], out);

	if (status > TAPLINE_TRUNCATED || reading->length == 0 || out->length < reading->length)
		return status;
	out->length = reading->length;
	return TAPLINE_TRUNCATED;
}

static unsigned word_bits(const struct hit *hit)
{
	return 8U * hit->recipe->site->place->object->arch->word_size;
}

static uint64_t page_of(uint64_t address)
{
	return address / SMALLEST_PAGE;
}

/* NULL and error pointers. */
static bool is_never_mapped(const struct hit *hit, uint64_t address)
{
	return address < SMALLEST_PAGE ||
	       address > tapline_low_bits(-(uint64_t)SMALLEST_PAGE, word_bits(hit));
}

static uint64_t base_address(const struct hit *hit, const struct fetch *fetch)
{
	return (uint64_t)fetch->value + (fetch->base == FETCH_FILE ? hit->site_address : 0);
}

/* Checks each pointer on the way, and finds the address of the last load: 0 if it is not known. */
static uint32_t follow_pointers(const struct hit *hit, const struct reading *reading,
                                uint64_t *address)
{
	const struct fetch *fetch = &reading->fetch;
	bool is_narrow = word_bits(hit) < 8U * hit->recipe->kernel_word_size;

	*address = 0;
	for (uint32_t i = 0; i < fetch->load_count; i++) {
		uint64_t fetched = base_address(hit, fetch);

		if (i == 0 && (fetch->starts_safe || fetch->base == FETCH_SYMBOL))
			continue;
		if (reading->pointers[i] != NO_SLOT &&
		    !values_number(hit, reading->pointers[i], &fetched))
			return TAPLINE_UNAVAILABLE;

		uint64_t pointer = tapline_low_bits(fetched, word_bits(hit));
		uint64_t sum = pointer + (uint64_t)(int64_t)fetch->loads[i].offset;
		/* The kernel's wider load took in the next word too, or ran into the next page. */
		bool is_spoilt = is_narrow && i > 0 &&
		                 (fetched != pointer || page_of(*address) != page_of(*address + 7));

		*address = tapline_low_bits(sum, word_bits(hit));
		if ((i > 0 && pointer == 0) || is_never_mapped(hit, *address))
			return TAPLINE_FAULT;
		if (is_spoilt || (is_narrow && *address != sum))
			return TAPLINE_UNAVAILABLE;
	}
	return TAPLINE_OK;
}

/* Whether the guard's field was last written for this pointer. */
static bool was_primed(const struct hit *hit, const struct guard *guard)
{
	int32_t from = guard->witness == NO_SLOT ? NO_SLOT
	                                         : hit->recipe->slots[guard->witness].primed_from;
	uint64_t witness, pointer;

	return from != NO_SLOT && values_number(hit, guard->witness, &witness) &&
	       values_number(hit, from, &pointer) && witness == pointer;
}

static enum verdict ask_guard(const struct hit *hit, const struct guard *guard)
{
	struct tapline_captured string = { 0 };
	uint64_t field;

	if (!values_number(hit, guard->slot, &field) ||
	    (hit->recipe->in_program && !was_primed(hit, guard)))
		return UNKNOWN;
	if (hit->recipe->in_program)
		return field == values_canary(hit->recipe) ? UNREADABLE : READABLE;
	/* What the string holds is of no interest, so it may well have changed meanwhile. */
	return read_string_slot(hit, guard->slot, &string) == TAPLINE_FAULT ? UNREADABLE : READABLE;
}

static enum verdict ask_guards_about(const struct hit *hit, const struct reading *reading,
                                     uint64_t address, uint64_t page)
{
	uint32_t width = hit->recipe->in_program ? hit->recipe->kernel_word_size : 1;
	enum verdict verdict = UNKNOWN;

	for (uint32_t i = 0; i < reading->guard_count; i++) {
		uint64_t start = address + (uint64_t)(int64_t)reading->guards[i].shift;
		bool starts_here = page_of(start) == page;
		bool ends_here = page_of(start + width - 1) == page;
		enum verdict answer = ask_guard(hit, &reading->guards[i]);

		if (answer == READABLE && (starts_here || ends_here))
			return READABLE;
		if (answer == UNREADABLE && starts_here && ends_here)
			verdict = UNREADABLE;
	}
	return verdict;
}

static bool is_all_zero(const unsigned char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (bytes[i])
			return false;
	return true;
}

/*
 * Each page must be shown to be readable. In a program the kernel stores zeros for what it cannot
 * read, so any other byte shows that as well as a guard does. Sets how many bytes are good.
 */
static uint32_t judge_pages(const struct hit *hit, const struct reading *reading, uint64_t address,
                            const unsigned char *bytes, uint32_t *good)
{
	uint32_t status = TAPLINE_OK;

	*good = 0;
	for (uint32_t done = 0, piece; done < reading->length; done += piece) {
		piece = MIN(reading->length - done,
		            SMALLEST_PAGE - (uint32_t)((address + done) % SMALLEST_PAGE));

		enum verdict verdict =
			ask_guards_about(hit, reading, address, page_of(address + done));

		if (verdict == UNREADABLE)
			return TAPLINE_FAULT;
		if (verdict == UNKNOWN &&
		    (!hit->recipe->in_program || is_all_zero(bytes + done, piece)))
			status = TAPLINE_UNAVAILABLE;
		if (status == TAPLINE_OK)
			*good += piece;
	}
	return status;
}

/* Only the last word of a record is cleared before the fetch. */
static uint32_t judge_kernel_read(const struct hit *hit, const struct reading *reading,
                                  uint64_t address, const unsigned char *bytes)
{
	const struct slot *slot = &hit->recipe->slots[reading->data[0]];
	const struct payload *payload = &hit->payloads[slot->part];
	uint32_t good;

	if (reading->has_guards)
		return judge_pages(hit, reading, address, bytes, &good);
	if (!reading->may_fault)
		return TAPLINE_OK;
	if (payload->fields_start + slot->offset + sizeof(uint64_t) < payload->length ||
	    is_all_zero(bytes, reading->length))
		return TAPLINE_UNAVAILABLE;
	return TAPLINE_OK;
}

/*
 * Words are read one by one, and only x86 goes on byte by byte when one runs into a page that is
 * not there. Returns how many of the bytes before such a page are really those of the memory.
 */
static uint32_t before_hole(const struct hit *hit, const unsigned char *bytes, uint32_t good)
{
	uint16_t machine = hit->recipe->site->place->object->arch->elf_machine;
	uint32_t word = good / 8 * 8;

	if (machine == EM_X86_64 || machine == EM_386)
		return good;
	/* The others give up partway, and fill the rest of the word with zeros. */
	while (good > word && bytes[good - 1] == 0)
		good--;
	return good;
}

/* What lies before a hole is given as cut short, and only a zero that was read ends a string. */
static uint32_t judge_program_read(const struct hit *hit, const struct reading *reading,
                                   uint64_t address, struct tapline_captured *out)
{
	uint32_t good = reading->length;
	uint32_t status = TAPLINE_OK;

	if (reading->may_fault)
		status = judge_pages(hit, reading, address, out->bytes, &good);
	if (status != TAPLINE_OK && good > 0 && (good = before_hole(hit, out->bytes, good)) == 0)
		return reading->store == TAPLINE_STORE_STRING ? TAPLINE_UNAVAILABLE : status;
	if (good == 0 || reading->store == TAPLINE_STORE_NUMBER)
		return status;
	if (reading->store == TAPLINE_STORE_STRING) {
		good = MIN(good, reading->limit);
		out->length = (uint32_t)strnlen((const char *)out->bytes, good);
		return out->length == good ? TAPLINE_TRUNCATED : TAPLINE_OK;
	}
	out->length = good;
	return status == TAPLINE_OK ? TAPLINE_OK : TAPLINE_TRUNCATED;
}

static const unsigned char *gather(const struct hit *hit, const struct reading *reading,
                                   unsigned char *room)
{
	unsigned char *next = room;

	if (reading->data_count == 1)
		return slot_bytes(hit, reading->data[0]);
	for (uint32_t i = 0; i < reading->data_count; i++) {
		const unsigned char *piece = slot_bytes(hit, reading->data[i]);
		uint32_t size = slot_type_size(hit->recipe->slots[reading->data[i]].type);

		if (!piece)
			return NULL;
		memcpy(next, piece, size);
		next += size;
	}
	return room;
}

static uint32_t read_memory(const struct hit *hit, const struct reading *reading,
                            struct tapline_captured *out, unsigned char *room)
{
	uint64_t address;
	uint32_t status = follow_pointers(hit, reading, &address);

	if (status != TAPLINE_OK)
		return status;
	out->bytes = gather(hit, reading, room);
	if (!out->bytes)
		return TAPLINE_UNAVAILABLE;
	if (reading->store == TAPLINE_STORE_NUMBER)
		out->number = number_in(out->bytes, reading->length);
	else
		out->length = reading->length;
	if (hit->recipe->in_program)
		return judge_program_read(hit, reading, address, out);
	return judge_kernel_read(hit, reading, address, out->bytes);
}

static uint32_t read_base(const struct hit *hit, const struct reading *reading,
                          struct tapline_captured *out)
{
	if (reading->data_count == 0)
		out->number = base_address(hit, &reading->fetch);
	else if (!values_number(hit, reading->data[0], &out->number))
		return TAPLINE_UNAVAILABLE;
	if (reading->fetch.base != FETCH_CONSTANT)
		out->number = tapline_low_bits(out->number, word_bits(hit));
	return TAPLINE_OK;
}

bool hit_module_has_moved(const struct hit *hit)
{
	const struct tapline_place *place = hit->recipe->site->place;

	return place->object->kind == TAPLINE_OBJECT_MODULE &&
	       hit->site_address - place->run_time_address > LANDING_PAD;
}

static uint32_t read_capture(const struct hit *hit, const struct reading *reading,
                             struct tapline_captured *out, unsigned char *room)
{
	if (reading->is_unavailable || (reading->fetch.in_module && hit_module_has_moved(hit)))
		return TAPLINE_UNAVAILABLE;
	if (reading->store == TAPLINE_STORE_COMM ||
	    (reading->store == TAPLINE_STORE_STRING && !hit->recipe->in_program))
		return read_kernel_string(hit, reading, out);
	if (reading->fetch.load_count == 0)
		return read_base(hit, reading, out);
	return read_memory(hit, reading, out, room);
}

static size_t room_for(const struct reading *reading)
{
	return reading->data_count > 1 ? reading->length : 0;
}

size_t values_room(const struct recipe *recipe)
{
	size_t room = 0;

	for (uint32_t i = 0; i < recipe->site->capture_count; i++)
		room += room_for(&recipe->readings[i]);
	return room;
}

void values_judge(const struct hit *hit, struct tapline_captured *captured, unsigned char *room)
{
	for (uint32_t i = 0; i < hit->recipe->site->capture_count; i++) {
		const struct reading *reading = &hit->recipe->readings[i];
		struct tapline_captured *out = &captured[i];

		*out = (struct tapline_captured){ 0 };
		out->status = read_capture(hit, reading, out, room);
		if (out->status > TAPLINE_TRUNCATED)
			*out = (struct tapline_captured){ .status = out->status };
		room += room_for(reading);
	}
}

void values_kernel_stack(const struct hit *hit, struct tapline_sample *sample,
                         uint64_t room[KERNEL_STACK_WORDS])
{
	const struct stack_slots *slots = &hit->recipe->kernel_stack;
	uint32_t width = hit->recipe->kernel_word_size;

	if (!slots->words ||
	    !values_number(hit, slots->stack_pointer, &sample->kernel_stack_pointer) ||
	    !values_number(hit, slots->frame_pointer, &sample->kernel_frame_pointer))
		return;
	sample->kernel_stack = (const unsigned char *)room;
	for (uint32_t i = 0; i < KERNEL_STACK_WORDS; i++) {
		const unsigned char *word = slot_bytes(hit, slots->words[i]);

		if (!word)
			return;
		memcpy((unsigned char *)room + sample->kernel_stack_length, word, width);
		sample->kernel_stack_length += width;
	}
}
