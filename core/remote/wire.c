/* SPDX-License-Identifier: MIT */
/*
 * A structure is sent as a mask of its members that are not zero, and then those. So the two ends
 * may differ in word size and byte order, most of a sample costs nothing, and a structure can grow
 * at its end: an older receiver refuses it only if the new member is in use.
 *
 * All that is read is foreign. Nesting and allocation are bounded, an array must be as long as its
 * users will take it to be, and a shared structure is known only once it is whole, so there are no
 * cycles.
 */
#include "remote/wire.h"

#include "host/registry.h"

enum { DEEPEST_NESTING = 512, MOST_ALLOCATED = 256 << 20, MOST_MEMBERS = 64 };

void wire_context_release(struct wire_context *context)
{
	map_release(&context->sent);
	map_release(&context->received);
	arena_release(&context->lasting);
}

/* Members of any width are read as signed, which makes -1 and a kernel's addresses short. */
static uint64_t load_number(const void *at, size_t size)
{
	struct tapline_cursor bytes = tapline_cursor_over(at, size, TAPLINE_HOST_IS_BIG_ENDIAN);

	return (uint64_t)tapline_sign_extend(tapline_take_unsigned(&bytes, size),
	                                     (unsigned)size * 8);
}

static void store_number(void *at, size_t size, uint64_t number)
{
	memcpy(at, (char *)&number + (TAPLINE_HOST_IS_BIG_ENDIAN ? sizeof(number) - size : 0),
	       size);
}

static const void *load_pointer(const void *at)
{
	const void *pointer;

	memcpy(&pointer, at, sizeof(pointer));
	return pointer;
}

static uint32_t load_count(const void *structure, size_t offset)
{
	return (uint32_t)load_number((const char *)structure + offset, sizeof(uint32_t));
}

static bool is_array(const struct wire_member *member)
{
	return member->kind >= WIRE_BYTES;
}

static bool starts_with_size(const struct wire_layout *layout)
{
	const struct wire_member *first = layout->members;

	return first->kind == WIRE_SIZE ||
	       (first->kind == WIRE_INLINE && starts_with_size(first->layout()));
}

static size_t length_of(const struct wire_context *context, const struct wire_member *member,
                        const void *structure)
{
	size_t count = 0;

	if (member->count)
		return member->count(context, structure);
	if (!member->ends_with_null)
		return load_count(structure, member->count_offset);
	const void *const *items = load_pointer((const char *)structure + member->offset);

	while (items && items[count])
		count++;
	return count;
}

static void put_unsigned(struct wire_writer *writer, uint64_t number)
{
	unsigned char *start = queue_room(&writer->body, 10), *at = start;

	for (; number >= 0x80; number >>= 7)
		*at++ = (unsigned char)(number | 0x80);
	*at++ = (unsigned char)number;
	writer->body.length += (size_t)(at - start);
}

void wire_put_number(struct wire_writer *writer, uint64_t number)
{
	put_unsigned(writer, number << 1 ^ -(number >> 63));
}

void wire_put_bytes(struct wire_writer *writer, const void *bytes, size_t length)
{
	put_unsigned(writer, length);
	queue_add(&writer->body, bytes, length);
}

void wire_put_text(struct wire_writer *writer, const char *text)
{
	wire_put_bytes(writer, text, text ? strlen(text) : 0);
}

void wire_put_error(struct wire_writer *writer, const struct tapline_error *error)
{
	wire_put_number(writer, (uint64_t)error->code);
	wire_put_text(writer, error->message);
	wire_put_text(writer, error->hint);
}

static void put_members(struct wire_writer *writer, const struct wire_layout *layout,
                        const void *structure, size_t size);

static void put_array(struct wire_writer *writer, const struct wire_member *member,
                      const void *structure)
{
	const char *items = load_pointer((const char *)structure + member->offset);
	size_t count = length_of(writer->context, member, structure);
	size_t stride = member->stride_offset ? load_count(structure, member->stride_offset) : 0;

	if (member->kind == WIRE_BYTES) {
		wire_put_bytes(writer, items, count);
		return;
	}
	put_unsigned(writer, count);
	if (member->kind == WIRE_STRUCTURES && !stride)
		stride = member->layout()->size;
	for (size_t i = 0; i < count; i++) {
		if (member->kind == WIRE_NUMBERS)
			wire_put_number(writer, load_number(items + i * member->element_size,
			                                    member->element_size));
		else if (member->kind == WIRE_TEXTS)
			wire_put_text(writer, load_pointer(items + i * sizeof(void *)));
		else if (member->kind == WIRE_POINTERS)
			wire_put(writer, member->layout, load_pointer(items + i * sizeof(void *)));
		else
			put_members(writer, member->layout(), items + i * stride, stride);
	}
}

static void put_arch(struct wire_writer *writer, const struct tapline_arch *arch)
{
	wire_put_number(writer, arch->elf_machine);
	wire_put_number(writer, arch->word_size);
	wire_put_number(writer, arch->big_endian);
}

static void put_member(struct wire_writer *writer, const struct wire_member *member,
                       const void *structure)
{
	const char *at = (const char *)structure + member->offset;

	if (member->kind == WIRE_NUMBER)
		wire_put_number(writer, load_number(at, member->size));
	else if (member->kind == WIRE_TEXT)
		wire_put_text(writer, load_pointer(at));
	else if (member->kind == WIRE_ARCH)
		put_arch(writer, load_pointer(at));
	else if (member->kind == WIRE_INLINE)
		put_members(writer, member->layout(), at, member->size);
	else if (member->kind == WIRE_POINTER)
		wire_put(writer, member->layout, load_pointer(at));
	else if (is_array(member))
		put_array(writer, member, structure);
}

/* A plugin that was built on an older SDK has only `size` bytes of it. */
static void put_members(struct wire_writer *writer, const struct wire_layout *layout,
                        const void *structure, size_t size)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < layout->member_count; i++) {
		const struct wire_member *member = &layout->members[i];

		if (member->kind > WIRE_LOCAL && member->offset + member->size <= size &&
		    (member->kind == WIRE_INLINE ||
		     load_number((const char *)structure + member->offset, member->size)))
			mask |= UINT64_C(1) << i;
	}
	put_unsigned(writer, mask);
	for (; mask; mask &= mask - 1)
		put_member(writer, &layout->members[__builtin_ctzll(mask)], structure);
}

void wire_put(struct wire_writer *writer, wire_layout_getter *get_layout, const void *structure)
{
	const struct wire_layout *layout = get_layout();
	size_t size = starts_with_size(layout) ? load_count(structure, 0) : 0;

	if (layout->is_shared) {
		struct wire_context *context = writer->context;
		uint64_t *known = map_get(&context->sent, (uintptr_t)structure, (uintptr_t)layout);
		uint64_t number = known ? *known : context->sent.count;

		put_unsigned(writer, number << 1 | !known);
		if (known)
			return;
		map_put(&context->sent, (uintptr_t)structure, (uintptr_t)layout,
		        arena_copy(&context->lasting, &number, sizeof(number)));
	}
	put_members(writer, layout, structure, size ? size : layout->size);
}

struct wire_reader wire_read(const struct message *message, struct wire_context *context,
                             struct arena *arena)
{
	return (struct wire_reader){
		context, arena, .rest = tapline_cursor_over(message->body, message->length, false)
	};
}

bool wire_has_more(const struct wire_reader *reader)
{
	return reader->rest.left > 0;
}

void wire_fault(struct wire_reader *reader, const char *fault)
{
	reader->fault = reader->fault ? reader->fault : fault;
	reader->rest.left = 0;
}

static uint64_t take_unsigned(struct wire_reader *reader)
{
	uint64_t number = tapline_take_uleb128(&reader->rest);

	if (!reader->rest.overrun)
		return number;
	wire_fault(reader, "it ends too soon");
	return 0;
}

uint64_t wire_take_number(struct wire_reader *reader)
{
	uint64_t number = take_unsigned(reader);

	return number >> 1 ^ -(number & 1);
}

/* Each element takes at least a byte. */
static size_t take_length(struct wire_reader *reader)
{
	uint64_t length = take_unsigned(reader);

	if (length <= reader->rest.left)
		return (size_t)length;
	wire_fault(reader, "it ends too soon");
	return 0;
}

const void *wire_take_bytes(struct wire_reader *reader, size_t *length)
{
	*length = take_length(reader);
	return tapline_take_bytes(&reader->rest, *length);
}

const char *wire_take_text(struct wire_reader *reader)
{
	size_t length;
	const char *bytes = wire_take_bytes(reader, &length);

	return length ? arena_substring(reader->arena, bytes, length) : "";
}

void wire_take_error(struct wire_reader *reader, struct tapline_error *error)
{
	int code = (int)wire_take_number(reader);

	tapline_error_set(error, code, "%s", wire_take_text(reader));
	tapline_error_hint(error, "%s", wire_take_text(reader));
}

/* NULL after a fault. */
static void *allocate(struct wire_reader *reader, size_t count, size_t size)
{
	if (count > (MOST_ALLOCATED - reader->allocated) / size)
		wire_fault(reader, "it is too large");
	if (reader->fault)
		return NULL;
	reader->allocated += count * size;
	return arena_alloc(reader->arena, count, size);
}

static void take_members(struct wire_reader *reader, const struct wire_layout *layout,
                         void *structure);

static const void *take_array(struct wire_reader *reader, const struct wire_member *member,
                              void *structure, size_t *count)
{
	size_t size = member->kind == WIRE_BYTES        ? 1
	              : member->kind == WIRE_NUMBERS    ? member->element_size
	              : member->kind == WIRE_STRUCTURES ? member->layout()->size
	                                                : sizeof(void *);

	*count = take_length(reader);
	char *items = allocate(reader, *count + member->ends_with_null, size);

	if (!items)
		return NULL;
	if (member->stride_offset)
		store_number((char *)structure + member->stride_offset, sizeof(uint32_t), size);
	if (member->kind == WIRE_BYTES)
		return memcpy(items, tapline_take_bytes(&reader->rest, *count), *count);
	for (size_t i = 0; i < *count && !reader->fault; i++) {
		if (member->kind == WIRE_NUMBERS)
			store_number(items + i * size, size, wire_take_number(reader));
		else if (member->kind == WIRE_TEXTS)
			((const char **)items)[i] = wire_take_text(reader);
		else if (member->kind == WIRE_POINTERS)
			((void **)items)[i] = wire_take(reader, member->layout);
		else
			take_members(reader, member->layout(), items + i * size);
	}
	return items;
}

static const struct tapline_arch *take_arch(struct wire_reader *reader)
{
	unsigned machine = (unsigned)wire_take_number(reader);
	unsigned word_size = (unsigned)wire_take_number(reader);
	bool big_endian = wire_take_number(reader);
	struct tapline_error error;
	const struct tapline_arch *arch = registry_arch_of_elf(reader->context->registry, machine,
	                                                       word_size, big_endian, &error);

	if (!arch)
		wire_fault(reader, arena_string(reader->arena, error.message));
	return arch;
}

static void do_nothing(void)
{
}

static void take_member(struct wire_reader *reader, const struct wire_member *member,
                        void *structure, size_t *count)
{
	char *at = (char *)structure + member->offset;
	const void *pointer = NULL;

	if (member->kind == WIRE_NUMBER)
		store_number(at, member->size, wire_take_number(reader));
	else if (member->kind == WIRE_FLAG)
		store_number(at, member->size, true);
	else if (member->kind == WIRE_HOOK)
		memcpy(at, &(void (*)(void)){ do_nothing }, member->size);
	else if (member->kind == WIRE_INLINE)
		take_members(reader, member->layout(), at);
	else if (member->kind == WIRE_TEXT)
		pointer = wire_take_text(reader);
	else if (member->kind == WIRE_ARCH)
		pointer = take_arch(reader);
	else if (member->kind == WIRE_POINTER)
		pointer = wire_take(reader, member->layout);
	else if (is_array(member))
		pointer = take_array(reader, member, structure, count);
	else
		wire_fault(reader, "it has a member that is never sent");
	if (pointer)
		memcpy(at, &pointer, sizeof(pointer));
}

static void check_member(struct wire_reader *reader, const struct wire_member *member,
                         void *structure, bool was_sent, size_t count)
{
	if (!is_array(member)) {
		if (!was_sent && (member->is_required || member->kind == WIRE_INLINE))
			wire_fault(reader, "it lacks a member");
	} else if (was_sent || member->is_required) {
		if (length_of(reader->context, member, structure) != (was_sent ? count : 0))
			wire_fault(reader, "an array has the wrong length");
	} else if (!member->count && !member->ends_with_null) {
		store_number((char *)structure + member->count_offset, sizeof(uint32_t), 0);
	}
}

static void take_members(struct wire_reader *reader, const struct wire_layout *layout,
                         void *structure)
{
	uint64_t mask = take_unsigned(reader);
	size_t counts[MOST_MEMBERS];

	if (mask >> layout->member_count)
		wire_fault(reader, "it has a member that this version does not know");
	if (++reader->depth > DEEPEST_NESTING)
		wire_fault(reader, "it is nested too deeply");
	for (size_t i = 0; i < layout->member_count && !reader->fault; i++) {
		counts[i] = 0;
		if (mask >> i & 1)
			take_member(reader, &layout->members[i], structure, &counts[i]);
	}
	for (size_t i = 0; i < layout->member_count && !reader->fault; i++)
		check_member(reader, &layout->members[i], structure, mask >> i & 1, counts[i]);
	if (starts_with_size(layout))
		store_number(structure, sizeof(uint32_t), layout->size);
	if (!reader->fault && layout->is_valid && !layout->is_valid(reader->context, structure))
		wire_fault(reader, "its members contradict each other");
	if (reader->fault && !reader->place)
		reader->place = layout->name;
	reader->depth--;
}

static void *take_structure(struct wire_reader *reader, const struct wire_layout *layout)
{
	void *structure = allocate(reader, 1, layout->size);

	if (structure)
		take_members(reader, layout, structure);
	return reader->fault ? NULL : structure;
}

static void *take_shared(struct wire_reader *reader, const struct wire_layout *layout)
{
	struct wire_context *context = reader->context;
	struct arena *arena = reader->arena;
	uint64_t tag = take_unsigned(reader);
	void *structure = NULL;

	if (context && !(tag & 1)) {
		structure = map_get(&context->received, tag >> 1, (uintptr_t)layout);
	} else if (context) {
		reader->arena = &context->lasting;
		structure = take_structure(reader, layout);
		reader->arena = arena;
		if (structure)
			map_put(&context->received, tag >> 1, (uintptr_t)layout, structure);
	}
	if (!structure)
		wire_fault(reader, "it names a structure that was never sent");
	return reader->fault ? NULL : structure;
}

void *wire_take(struct wire_reader *reader, wire_layout_getter *get_layout)
{
	const struct wire_layout *layout = get_layout();

	if (reader->depth == 0)
		reader->allocated = 0;
	return layout->is_shared ? take_shared(reader, layout) : take_structure(reader, layout);
}
