/* SPDX-License-Identifier: MIT */
#include "common/tracefs/recipe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/tracefs/support.h"

/* Expressions get this much of a command; names, types, padding and the place need the rest. */
#define PART_MAX_TEXT 1400
/* Up to this many words are fetched one by one: arrays are costly to pad. */
#define FEW_WORDS 4
/* Loads from one pointer share their guards if they start in the same stretch. */
#define GUARD_STRETCH 1024
/* A guard must not read what a pointer points to: that might be a device's register. */
#define FAR_AWAY "+999999999"

static const struct slot_type word_type = { SLOT_UNSIGNED, 8, 0 };
static const struct slot_type string_type = { SLOT_STRING, 4, 0 };

struct slot_type_name slot_type_name(struct slot_type type)
{
	struct slot_type_name name = { "string" };
	char sign = type.kind == SLOT_SIGNED ? 's' : 'u';

	if (type.elements)
		snprintf(name.text, sizeof(name.text), "%c%d[%d]", sign, 8 * type.width,
		         type.elements);
	else if (type.kind != SLOT_STRING)
		snprintf(name.text, sizeof(name.text), "%c%d", sign, 8 * type.width);
	return name;
}

/*
 * A string's length cannot be capped, and two long ones overflow a record. Alone in its record, a
 * string also shows a fault in any of its loads, as a length of 0.
 */
static bool part_takes(const struct part *part, const char *expression, struct slot_type type)
{
	return !part->alone_width && part->slot_count < PART_MAX_SLOTS &&
	       part->bytes + slot_type_size(type) <= PART_MAX_BYTES &&
	       part->text_length + strlen(expression) <= PART_MAX_TEXT &&
	       !(part->has_string && type.kind == SLOT_STRING);
}

static bool add_part(struct recipe *recipe)
{
	return APPEND(recipe->parts, recipe->part_count, (struct part){ .recipe = recipe });
}

static bool is_slot(const struct slot *slot, const char *expression, struct slot_type type)
{
	return slot_type_equal(slot->type, type) && strcmp(slot->expression, expression) == 0;
}

int32_t recipe_find_slot(const struct recipe *recipe, const char *expression, struct slot_type type)
{
	for (uint32_t i = 0; i < recipe->slot_count; i++)
		if (is_slot(&recipe->slots[i], expression, type))
			return (int32_t)i;
	return NO_SLOT;
}

static int32_t add_slot(struct recipe *recipe, const char *expression, struct slot_type type,
                        bool is_alone, struct tapline_error *error)
{
	int32_t known = recipe_find_slot(recipe, expression, type);
	struct slot slot = { .type = type,
		             .is_alone = is_alone,
		             .primed_from = NO_SLOT,
		             .part = is_alone ? recipe->part_count : 0 };

	if (fetch_check_length(expression, slot_type_name(type).text, error) != 0)
		return NO_SLOT;
	for (uint32_t i = 0; is_alone && i < recipe->slot_count; i++)
		if (recipe->slots[i].is_alone && is_slot(&recipe->slots[i], expression, type))
			return (int32_t)i;
	if (known != NO_SLOT && !is_alone)
		return known;
	while (slot.part < recipe->part_count &&
	       !part_takes(&recipe->parts[slot.part], expression, type))
		slot.part++;
	memcpy(slot.expression, expression, strlen(expression) + 1);
	if ((slot.part == recipe->part_count && !add_part(recipe)) ||
	    !APPEND(recipe->slots, recipe->slot_count, slot))
		return fail_for_memory(error);

	struct part *part = &recipe->parts[slot.part];

	part->slot_count++;
	part->bytes += slot_type_size(type);
	part->text_length += (uint32_t)strlen(expression);
	part->has_string |= type.kind == SLOT_STRING;
	part->alone_width = is_alone ? type.width : 0;
	return (int32_t)recipe->slot_count - 1;
}

int32_t recipe_add_slot(struct recipe *recipe, const char *expression, struct slot_type type,
                        struct tapline_error *error)
{
	return add_slot(recipe, expression, type, false, error);
}

static int add_data(struct recipe *recipe, struct reading *reading, const char *expression,
                    struct slot_type type, struct tapline_error *error)
{
	bool is_alone = !recipe->in_program && reading->may_fault && !reading->has_guards;
	int32_t slot = add_slot(recipe, expression, type, is_alone, error);

	reading->data[reading->data_count++] = slot;
	return slot == NO_SLOT ? -1 : 0;
}

static struct slot_type next_piece(uint32_t left, bool by_arrays)
{
	struct slot_type type = word_type;

	while (type.width > left)
		type.width /= 2;
	if (type.width == 8 && by_arrays)
		type.elements = (uint8_t)MIN(left / 8, FETCH_MAX_ELEMENTS);
	return type;
}

/* Never a byte more than was asked for: it could lie in a page that is not there. */
static int add_bytes(struct recipe *recipe, struct reading *reading, struct tapline_error *error)
{
	const struct fetch *fetch = &reading->fetch;
	/* The kernel has no arrays of user memory. */
	bool by_arrays =
		reading->length / 8 > FEW_WORDS && !fetch->loads[fetch->load_count - 1].from_user;

	if (reading->length > MAX_CAPTURE_BYTES)
		return tapline_fail(error, E2BIG, "it is larger than %d bytes", MAX_CAPTURE_BYTES);
	for (uint32_t done = 0; done < reading->length;) {
		struct slot_type type = next_piece(reading->length - done, by_arrays);

		if (add_data(recipe, reading, fetch_write(fetch, fetch->load_count, done).text,
		             type, error) != 0)
			return -1;
		done += slot_type_size(type);
	}
	return 0;
}

static int add_pointers(struct recipe *recipe, struct reading *reading, struct tapline_error *error)
{
	const struct fetch *fetch = &reading->fetch;
	struct slot_type type = { SLOT_UNSIGNED, recipe->kernel_word_size, 0 };

	for (uint32_t i = 0; i < fetch->load_count; i++) {
		if (i == 0 && (fetch->starts_safe || fetch->base >= FETCH_CONSTANT))
			continue;
		reading->pointers[i] =
			recipe_add_slot(recipe, fetch_write(fetch, i, 0).text, type, error);
		if (reading->pointers[i] == NO_SLOT)
			return -1;
	}
	return 0;
}

static int add_base(struct recipe *recipe, struct reading *reading, struct tapline_error *error)
{
	const struct fetch *fetch = &reading->fetch;
	struct slot_type type = { SLOT_UNSIGNED, recipe->kernel_word_size, 0 };

	if (fetch->base == FETCH_SYMBOL)
		return tapline_fail(error, ENOTSUP, "the address of %s is not known yet",
		                    fetch->name);
	if (fetch->base >= FETCH_CONSTANT)
		return 0;
	return add_data(recipe, reading, fetch_write(fetch, 0, 0).text, type, error);
}

/* On some machines a return probe's other registers are whatever lay on the stack. */
static bool reads_leftovers(const struct recipe *recipe, const struct fetch *fetch,
                            const struct tapline_arch *kernel)
{
	const uint32_t real =
		TAPLINE_REGISTER_RESULT | TAPLINE_REGISTER_RESULT_HIGH | TAPLINE_REGISTER_PRESERVED;

	return recipe->is_return && fetch->base < FETCH_CONSTANT &&
	       (kernel->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS) &&
	       (!(fetch->roles & real) || (fetch->roles & TAPLINE_REGISTER_SP));
}

/*
 * A program's strings are read as bytes. The kernel's own way writes beyond its buffer, or warns,
 * when a string and the other fields together are just over a page long.
 */
static uint32_t length_to_read(const struct recipe *recipe, const struct tapline_capture *capture,
                               const struct fetch *fetch, uint32_t string_size)
{
	if (capture->store != TAPLINE_STORE_STRING)
		return fetch->length;
	if (!recipe->in_program)
		return capture->length;
	return capture->length ? MIN(capture->length, string_size) : string_size;
}

/* The loads whose address no other thread can change: the first, and one through a local. */
static uint32_t fixed_loads(const struct fetch *fetch)
{
	return fetch->starts_safe && fetch->base == FETCH_REGISTER ? 2 : 1;
}

/*
 * Without guards, a value must come in one fetch that yields zeros if it fails. In a program that
 * needs each load before the last to succeed, which is known only of those at fixed addresses.
 */
static bool can_be_proved(const struct recipe *recipe, const struct reading *reading)
{
	uint32_t length = reading->length;
	bool is_word = length <= sizeof(uint64_t) && (length & (length - 1)) == 0;
	bool is_array =
		length % 8 == 0 && length / 8 > FEW_WORDS && length / 8 <= FETCH_MAX_ELEMENTS;
	uint32_t fixed = fixed_loads(&reading->fetch);

	if (!reading->may_fault || reading->has_guards)
		return true;
	if (!recipe->in_program)
		return is_word;
	return reading->fetch.load_count <= fixed ||
	       (reading->fetch.load_count == fixed + 1 && (is_word || is_array));
}

static int add_reading(struct recipe *recipe, struct reading *reading,
                       const struct tapline_capture *capture, const struct recipe_options *options,
                       struct tapline_error *error)
{
	struct fetch *fetch = &reading->fetch;

	reading->store = capture->store;
	for (uint32_t i = 0; i < FETCH_MAX_LOADS; i++)
		reading->pointers[i] = NO_SLOT;
	if (capture->store == TAPLINE_STORE_COMM)
		return add_data(recipe, reading, "$comm", string_type, error);
	if (fetch_parse(recipe->site->place, capture, false, fetch, error) != 0)
		return -1;
	reading->is_unavailable = reads_leftovers(recipe, fetch, options->kernel);
	if (reading->is_unavailable)
		return 0;
	if (fetch->load_count == 0)
		return add_base(recipe, reading, error);

	reading->length = reading->limit =
		length_to_read(recipe, capture, fetch, options->string_size);
	if (capture->store == TAPLINE_STORE_STRING && !recipe->in_program)
		return add_data(recipe, reading, fetch_write(fetch, fetch->load_count, 0).text,
		                string_type, error);
	reading->may_fault = reading->length > 0 && (fetch->load_count > 1 || !fetch->starts_safe);
	reading->has_guards =
		reading->may_fault && options->guards && fetch->load_count <= fixed_loads(fetch);
	if (capture->store == TAPLINE_STORE_STRING && fetch->load_count > fixed_loads(fetch))
		reading->length =
			MIN(MAX((reading->length + 7) / 8, FEW_WORDS + 1), FETCH_MAX_ELEMENTS) * 8;
	reading->is_unavailable = !can_be_proved(recipe, reading);
	if (reading->is_unavailable)
		return 0;
	if (add_pointers(recipe, reading, error) != 0)
		return -1;
	return add_bytes(recipe, reading, error);
}

/* A handler may not wait for a page, but the event's own fetches may, and come before it. */
static void leave_to_handler(struct recipe *recipe, struct reading *reading,
                             const struct tapline_capture *capture, const struct handling *handling,
                             const struct recipe_options *options)
{
	static const struct slot_type byte_type = { SLOT_UNSIGNED, 1, 0 };
	struct tapline_error ignored;
	struct fetch fetch;

	reading->is_unavailable = true;
	if (!handling->needs_paging ||
	    fetch_parse(recipe->site->place, capture, false, &fetch, &ignored) != 0 ||
	    fetch.load_count == 0)
		return;

	uint32_t length = length_to_read(recipe, capture, &fetch, options->string_size);

	recipe_add_slot(recipe, fetch_write(&fetch, fetch.load_count, 0).text, byte_type, &ignored);
	if (length > sizeof(uint64_t))
		recipe_add_slot(recipe, fetch_write(&fetch, fetch.load_count, length - 1).text,
		                byte_type, &ignored);
}

static const struct fetch_load *last_load(const struct reading *reading)
{
	return &reading->fetch.loads[reading->fetch.load_count - 1];
}

static bool shares_guards(const struct reading *a, const struct reading *b)
{
	if (a == b)
		return true;
	if (!b->has_guards || MAX(a->length, b->length) > 2 * GUARD_STRETCH)
		return false;

	int32_t pointer = a->pointers[a->fetch.load_count - 1];

	return pointer != NO_SLOT && pointer == b->pointers[b->fetch.load_count - 1] &&
	       last_load(a)->from_user == last_load(b)->from_user &&
	       (last_load(a)->offset & -GUARD_STRETCH) == (last_load(b)->offset & -GUARD_STRETCH);
}

/*
 * A thread can be preempted after its primer, and then finds the fields as another hit has left
 * them. So the primer also stores the pointer, in a field that the probe itself never writes.
 */
static int add_witness(struct recipe *recipe, const struct reading *reading, struct guard *guard,
                       struct tapline_error *error)
{
	int32_t pointer = reading->pointers[reading->fetch.load_count - 1];
	uint32_t part = recipe->slots[guard->slot].part;
	char never_written[32];

	if (pointer == NO_SLOT)
		return 0;
	snprintf(never_written, sizeof(never_written), "+%d(@%u)", pointer, 8 + part);
	guard->witness = recipe_add_slot(recipe, never_written, recipe->slots[pointer].type, error);
	if (guard->witness == NO_SLOT)
		return -1;
	if (recipe->slots[guard->witness].part == part)
		recipe->slots[guard->witness].primed_from = pointer;
	return 0;
}

/*
 * In the kernel, a guard is the string at an address. In a program it follows the word there as a
 * pointer: that leaves the field untouched if the word cannot be read, and in no other case.
 */
static int add_guard(struct recipe *recipe, struct reading *reading, int32_t offset,
                     struct tapline_error *error)
{
	struct guard guard = { .witness = NO_SLOT, .shift = offset - last_load(reading)->offset };
	struct fetch_text at = fetch_write(&reading->fetch, reading->fetch.load_count, guard.shift);
	char through[sizeof(at.text) + sizeof(FAR_AWAY) + 2];

	snprintf(through, sizeof(through), FAR_AWAY "(%s)", at.text);
	guard.slot = recipe->in_program ? recipe_add_slot(recipe, through, word_type, error)
	                                : recipe_add_slot(recipe, at.text, string_type, error);
	if (guard.slot == NO_SLOT)
		return -1;
	recipe->slots[guard.slot].is_primed = recipe->in_program;
	recipe->parts[recipe->slots[guard.slot].part].needs_primer |= recipe->in_program;
	if (recipe->in_program && add_witness(recipe, reading, &guard, error) != 0)
		return -1;
	reading->guards[reading->guard_count++] = guard;
	return 0;
}

/* The first and the last byte of what is read lie in at most two pages. */
static int add_guards(struct recipe *recipe, struct reading *reading, struct tapline_error *error)
{
	int32_t first = INT32_MAX;
	int32_t last = INT32_MIN;

	for (uint32_t i = 0; i < recipe->site->capture_count; i++) {
		const struct reading *other = &recipe->readings[i];

		if (!shares_guards(reading, other))
			continue;

		int32_t length = (int32_t)other->length;

		first = MIN(first, last_load(other)->offset);
		last = MAX(last, last_load(other)->offset + length - 1);
	}
	if (recipe->in_program) {
		first &= -(int32_t)recipe->kernel_word_size;
		last &= -(int32_t)recipe->kernel_word_size;
	}
	if (add_guard(recipe, reading, first, error) != 0)
		return -1;

	/* A guard costs the kernel a probe, and a single word nearly always lies in one page. */
	bool one_will_do = recipe->in_program ? last == first : last - first < 8;

	return one_will_do ? 0 : add_guard(recipe, reading, last, error);
}

static int32_t add_register(struct recipe *recipe, const struct tapline_arch *kernel, uint32_t role,
                            struct tapline_error *error)
{
	int index = tapline_register_with_role(kernel, role);
	char expression[32] = "\\0";

	if (index != TAPLINE_NONE)
		snprintf(expression, sizeof(expression), "%%%s",
		         tapline_register_at(kernel, (uint32_t)index)->probe_name);
	return recipe_add_slot(recipe, expression, word_type, error);
}

static int add_link(struct recipe *recipe, const struct tapline_arch *kernel,
                    struct tapline_error *error)
{
	if (!recipe->has_stack || recipe->in_program || recipe->is_return ||
	    !(kernel->flags & TAPLINE_ARCH_CHAIN_NEEDS_LINK))
		return 0;
	recipe->link_slot = add_register(recipe, kernel, TAPLINE_REGISTER_LINK, error);
	return recipe->link_slot == NO_SLOT ? -1 : 0;
}

/* Word by word, since the kernel checks those against the stack's end; an array would fault. */
static int add_kernel_stack(struct recipe *recipe, const struct tapline_arch *kernel,
                            struct tapline_error *error)
{
	struct slot_type type = { SLOT_UNSIGNED, recipe->kernel_word_size, 0 };
	struct stack_slots *slots = &recipe->kernel_stack;

	if (!recipe->has_stack || !(recipe->site->flags & TAPLINE_SITE_KERNEL_STACK))
		return 0;
	slots->stack_pointer = add_register(recipe, kernel, TAPLINE_REGISTER_SP, error);
	slots->frame_pointer = add_register(recipe, kernel, TAPLINE_REGISTER_FRAME, error);
	if (slots->stack_pointer == NO_SLOT || slots->frame_pointer == NO_SLOT)
		return -1;
	slots->words = calloc(KERNEL_STACK_WORDS, sizeof(*slots->words));
	if (!slots->words)
		return fail_for_memory(error);
	for (uint32_t i = 0; i < KERNEL_STACK_WORDS; i++) {
		char expression[16];

		snprintf(expression, sizeof(expression), "$stack%u", i);
		slots->words[i] = recipe_add_slot(recipe, expression, type, error);
		if (slots->words[i] == NO_SLOT)
			return -1;
	}
	return 0;
}

int recipe_make(struct recipe *recipe, const struct tapline_site *site,
                const struct handling *handling, const struct recipe_options *options,
                struct tapline_error *error)
{
	*recipe = (struct recipe){
		.site = site,
		.handler = handling ? handling->group : 0,
		.in_program = site->place->object->kind == TAPLINE_OBJECT_PROGRAM,
		.is_return = site->flags & TAPLINE_SITE_RETURN,
		.has_stack = options->stacks && (site->flags & TAPLINE_SITE_STACK),
		.kernel_word_size = options->kernel->word_size,
		.readings = calloc(site->capture_count + 1, sizeof(struct reading)),
		.link_slot = NO_SLOT,
	};
	/* Unwinding from those registers crashes the kernel. */
	if (recipe->is_return && (options->kernel->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS))
		recipe->has_stack = false;
	if (!recipe->readings || !add_part(recipe))
		return fail_for_memory(error);
	if (add_link(recipe, options->kernel, error) != 0)
		return -1;
	for (uint32_t i = 0; i < site->capture_count; i++) {
		struct reading *reading = &recipe->readings[i];

		if (handling && recipe->handler && handling->results[i] != LEFT_TO_EVENT)
			leave_to_handler(recipe, reading, site->captures[i], handling, options);
		else if (add_reading(recipe, reading, site->captures[i], options, error) != 0)
			return -1;
	}
	for (uint32_t i = 0; i < site->capture_count; i++)
		if (recipe->readings[i].has_guards &&
		    add_guards(recipe, &recipe->readings[i], error) != 0)
			return -1;
	return add_kernel_stack(recipe, options->kernel, error);
}

void recipe_release(struct recipe *recipe)
{
	free(recipe->kernel_stack.words);
	free(recipe->readings);
	free(recipe->slots);
	free(recipe->parts);
}
