/* SPDX-License-Identifier: MIT */
/*
 * A program's own variables lie at a fixed distance from the thread pointer. A library's are found
 * as its code finds them, from a slot that the dynamic linker has filled in. That holds such a
 * distance, or the library's number in the thread's vector of blocks, or a descriptor with either.
 *
 * glibc makes a thread's block for a dlopened library at its first use, so until then a variable
 * has its initial value. It also updates the vector only then: an entry may still be that of a
 * closed library which had the same number. Generations tell, as they do for libthread_db.
 */
#include "debug/thread-local.h"

#include <tapline/cursor.h>

#include "object/imports.h"
#include "object/target.h"
#include "object/tls.h"

/* No heap lies below, and no thread has so many bytes of static blocks. */
enum { LOWEST_POINTER = 4 << 20 };

/* An object as the probed process has loaded it. */
struct loaded {
	const struct position *pos;
	struct object *object;
	const struct term *base;    /* NULL: it is the probed one */
	const struct term *is_same; /* whether the process's file is this very build */
	uint64_t result_limit;
};

static const struct term *plus(const struct loaded *in, const struct term *a, const struct term *b)
{
	return term_binary(in->pos->arena, TERM_ADD, a, b);
}

static const struct term *plus_number(const struct loaded *in, const struct term *a, uint64_t b)
{
	return term_with(in->pos->arena, TERM_ADD, a, b);
}

static const struct term *is_less(const struct loaded *in, const struct term *a,
                                  const struct term *b)
{
	return term_binary(in->pos->arena, TERM_LESS, a, b);
}

static const struct term *number(const struct loaded *in, uint64_t value)
{
	return term_constant(in->pos->arena, value);
}

static const struct term *word(const struct loaded *in, const struct term *address, int64_t index)
{
	unsigned size = position_arch(in->pos)->word_size;

	return term_load(in->pos->arena, plus_number(in, address, (uint64_t)(index * size)), size,
	                 false);
}

/* Both the vector's entries and those of the dynamic linker's list have two words. */
static const struct term *entry(const struct loaded *in, const struct term *table,
                                const struct term *index)
{
	return plus(in, table,
	            term_with(in->pos->arena, TERM_MULTIPLY, index,
	                      2 * (uint64_t)position_arch(in->pos)->word_size));
}

static const struct term *address_in(const struct loaded *in, uint64_t address)
{
	return in->base ? plus_number(in, in->base, address)
	                : term_make(in->pos->arena, (struct term){ TERM_ADDRESS, .number = address,
	                                                           .object = in->object });
}

static const struct term *provided(const struct loaded *in, const struct term *test,
                                   const struct term *value, const char *otherwise)
{
	return term_select(in->pos->arena, test, value,
	                   term_unavailable(in->pos->arena, otherwise));
}

static const struct term *thread_pointer(const struct loaded *in)
{
	return term_make(in->pos->arena, (struct term){ TERM_SPECIAL, TAPLINE_OP_THREAD_POINTER,
	                                                .number = in->result_limit });
}

static bool find_symbol(const struct loaded *in, const char *name, uint64_t *address)
{
	symbol_list symbols = { 0 };

	object_find_symbols(in->object, name, false, in->pos->arena, &symbols);
	if (symbols.count == 1)
		*address = symbols.items->address;
	return symbols.count == 1;
}

/* Every program and library has the address of one of these by the time that its code runs. */
static bool find_libc(const struct position *pos, struct loaded *libc)
{
	static const char *const anchors[] = { "__libc_start_main", "__cxa_finalize" };
	enum { NOTE_HEADER = 16 };
	struct tapline_error ignored;
	struct loaded own = { pos, .object = pos->object };
	uint64_t slot, function, note;
	size_t length = 0;

	*libc = (struct loaded){ pos,
		                 target_program(object_target(pos->object), "libc.so.6", &ignored),
		                 .is_same = number(&own, 1) };
	if (libc->object == pos->object)
		return true;
	if (!libc->object || object_describe(libc->object)->arch != position_arch(pos) ||
	    !object_section(libc->object, ".note.gnu.build-id", &note, &length))
		return false;
	for (size_t i = 0; i < COUNT_OF(anchors) && !libc->base; i++)
		if (object_function_slot(pos->object, anchors[i], &slot) &&
		    find_symbol(libc, anchors[i], &function))
			libc->base =
				plus_number(libc, word(libc, address_in(&own, slot), 0), -function);
	if (!libc->base)
		return false;
	/* A pointer to a function may have a mode in its lowest bit. */
	if (position_arch(pos)->code_address)
		libc->base = term_with(pos->arena, TERM_AND, libc->base, ~UINT64_C(1));
	libc->is_same = term_with(pos->arena, TERM_EQUAL,
	                          word(libc, address_in(libc, note + NOTE_HEADER), 0),
	                          object_word_at(libc->object, note + NOTE_HEADER));
	return true;
}

/* The generation in which the library that has this number now was loaded. */
static const struct term *generation_of(const struct loaded *in, const struct term *module)
{
	static const char unknown[] = "it takes glibc 2.34 to find the copy of a dlopened library";
	struct loaded libc;
	uint64_t slot, descriptor;
	size_t length = 0;

	if (!find_libc(in->pos, &libc) || !object_import_slot(libc.object, "_rtld_global", &slot) ||
	    !find_symbol(&libc, "_thread_db_rtld_global__dl_tls_dtv_slotinfo_list", &descriptor))
		return term_unavailable(in->pos->arena, unknown);
	/* It has a member's size, count and offset, in four bytes each. */
	const unsigned char *bytes = object_bytes_at(libc.object, descriptor + 8, &length);
	struct tapline_cursor offset =
		tapline_cursor_over(bytes, length, position_arch(in->pos)->big_endian);
	const struct term *list = word(in,
	                               plus_number(in, word(in, address_in(&libc, slot), 0),
	                                           tapline_take_unsigned(&offset, 4)),
	                               0);

	/* The list has its length, a link to the next, and the entries. */
	return provided(in, libc.is_same,
	                provided(in, is_less(in, module, word(in, list, 0)),
	                         word(in, entry(in, list, module), 2), unknown),
	                unknown);
}

static const struct term *initial_place(const struct loaded *in, const struct tls_slot *slot)
{
	struct tls_segment segment;

	if (slot->name || !object_tls_segment(in->object, &segment))
		return term_unavailable(in->pos->arena, "the thread has no copy of it yet");
	return term_make(in->pos->arena,
	                 (struct term){ TERM_INITIAL,
	                                .a = slot->offset < segment.image_size
	                                             ? address_in(in, segment.image + slot->offset)
	                                             : NULL });
}

/* The vector starts with its generation, and its length comes before it. */
static const struct term *in_vector(const struct loaded *in, const struct tls_slot *slot,
                                    const struct term *module, const struct term *offset,
                                    const struct term *generation)
{
	struct arena *arena = in->pos->arena;
	const struct tapline_arch *arch = position_arch(in->pos);
	const struct term *vector =
		word(in, plus_number(in, thread_pointer(in), arch->tls->vector), 0);
	const struct term *block = word(in, entry(in, vector, module), 0);
	const struct term *own_generation = word(in, vector, 0);
	const struct term *no = number(in, 0);
	const struct term *is_block =
		is_less(in, number(in, 1),
	                term_extend(arena, plus_number(in, block, 1), 8 * arch->word_size, false));
	/* What was loaded at the start is never closed. */
	const struct term *is_outdated =
		term_select(arena, is_less(in, own_generation, number(in, 2)), no,
	                    is_less(in, own_generation, generation));
	const struct term *is_made = term_select(
		arena, is_less(in, word(in, vector, -2), module), no,
		term_select(arena, is_block, term_with(arena, TERM_XOR, is_outdated, 1), no));

	return term_select(arena, is_made, plus(in, block, offset), initial_place(in, slot));
}

static const struct term *by_module(const struct loaded *in, const struct tls_slot *slot)
{
	const struct term *pair = address_in(in, slot->address);

	if (!object_needs(in->object, "ld-linux*|ld64.so*|libc.so.6"))
		return term_unavailable(in->pos->arena,
		                        "only glibc's way to find a library's copy is known");
	return in_vector(in, slot, word(in, pair, 0),
	                 slot->has_symbol ? word(in, pair, 1) : number(in, slot->offset),
	                 generation_of(in, word(in, pair, 0)));
}

/* Its second word is a distance, or points to the library's number, the offset and a generation. */
static const struct term *by_descriptor(const struct loaded *in, const struct tls_slot *slot)
{
	static const char unknown[] = "the dynamic linker's descriptor of it is not understood";
	struct arena *arena = in->pos->arena;
	const struct term *argument = word(in, address_in(in, slot->address), 1);
	const struct term *offset = word(in, argument, 1);
	const struct term *is_distance =
		term_binary(arena, TERM_LESS_SIGNED, argument, number(in, LOWEST_POINTER));
	const struct term *dynamic =
		in_vector(in, slot, word(in, argument, 0), plus_number(in, offset, slot->distance),
	                  word(in, argument, 2));
	struct loaded libc;

	if (!slot->name)
		dynamic = provided(in, term_with(arena, TERM_EQUAL, offset, slot->located), dynamic,
		                   unknown);
	dynamic = provided(in, find_libc(in->pos, &libc) ? libc.is_same : number(in, 0), dynamic,
	                   unknown);
	return term_select(arena, is_distance,
	                   plus_number(in, plus(in, thread_pointer(in), argument), slot->distance),
	                   dynamic);
}

static const struct term *by_distance(const struct loaded *in, const struct tls_slot *slot)
{
	return plus_number(in,
	                   plus(in, thread_pointer(in), word(in, address_in(in, slot->address), 0)),
	                   slot->distance);
}

/* A slot with the variable's name comes first, since another file may have its own of that name. */
static const struct term *through_slot(const struct loaded *in, const char *name, uint64_t offset)
{
	const struct tapline_tls *tls = position_arch(in->pos)->tls;
	const struct {
		uint32_t type;
		const struct term *(*follow)(const struct loaded *in, const struct tls_slot *slot);
	} kinds[] = { { tls->distance_relocation, by_distance },
		      { tls->descriptor_relocation, by_descriptor },
		      { tls->module_relocation, by_module } };

	for (size_t i = 0; i < (name ? 1 : 2) * COUNT_OF(kinds); i++) {
		struct tls_slot slot = { kinds[i % COUNT_OF(kinds)].type, i < COUNT_OF(kinds), name,
			                 .offset = offset };

		if (slot.type && object_find_tls_slot(in->object, &slot))
			return kinds[i % COUNT_OF(kinds)].follow(in, &slot);
	}
	return NULL;
}

static const struct term *in_object(const struct loaded *in, uint64_t offset)
{
	const struct tapline_tls *tls = position_arch(in->pos)->tls;
	struct tls_segment segment;

	if (!tls)
		return term_unavailable(in->pos->arena, "it is thread-local");
	if (!object_tls_segment(in->object, &segment) || offset >= segment.size)
		return term_unavailable(in->pos->arena,
		                        "its thread-local place is not in the file");
	if (!object_is_executable(in->object)) {
		const struct term *address = through_slot(in, NULL, offset);

		return address ? address
		               : term_unavailable(
					 in->pos->arena,
					 "it is thread-local, and its library never uses it");
	}
	/* The thread pointer is aligned, and the block lies against it as its image does. */
	uint64_t mask = segment.alignment - 1;
	uint64_t start = tls->header_size
	                         ? tls->header_size + ((segment.image - tls->header_size) & mask)
	                         : -segment.size - (-(segment.image + segment.size) & mask);

	return plus_number(in, thread_pointer(in), start + offset);
}

const struct term *thread_local_at(const struct position *pos, uint64_t offset, bool is_indexed)
{
	struct tls_segment segment;

	/* In split DWARF, gcc gives the address in the image instead. */
	if (is_indexed && object_tls_segment(pos->object, &segment) &&
	    offset - segment.image < segment.size) {
		if (offset < segment.size)
			return term_unavailable(pos->arena, "its thread-local place is ambiguous");
		offset -= segment.image;
	}
	return in_object(&(struct loaded){ pos, .object = pos->object }, offset);
}

const struct term *thread_local_named(const struct position *pos, const char *name,
                                      const char *file)
{
	struct loaded own = { pos, .object = pos->object };
	uint64_t offset;

	if (object_describe(pos->object)->kind != TAPLINE_OBJECT_PROGRAM)
		return NULL;
	if (object_tls_symbol(pos->object, name, file, &offset))
		return in_object(&own, offset);
	return position_arch(pos)->tls && !file ? through_slot(&own, name, 0) : NULL;
}

const struct term *thread_local_errno(const struct position *pos, uint64_t result_limit)
{
	struct loaded libc = { pos, pos->object, .result_limit = result_limit };
	uint64_t offset;

	if (object_describe(pos->object)->kind != TAPLINE_OBJECT_PROGRAM)
		return NULL;
	if (object_tls_symbol(pos->object, "errno", NULL, &offset))
		return in_object(&libc, offset);
	if (!find_libc(pos, &libc) || !object_tls_symbol(libc.object, "errno", NULL, &offset))
		return NULL;
	libc.result_limit = result_limit;
	return provided(&libc, libc.is_same, in_object(&libc, offset),
	                "the process has another libc");
}
