/* SPDX-License-Identifier: MIT */
#include "common/tracefs/fetch.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <tapline/cursor.h>

/* So near the stack pointer, or so far into an object, memory is taken to be there. */
#define RED_ZONE 128
#define STACK_REACH 256
#define OBJECT_REACH 4096
/* A longer one would leave too little of the text for what is read through it. */
#define LONGEST_SYMBOL 32
/* Leaves room to step through what is loaded, within the kernel's 32-bit offsets. */
#define LARGEST_OFFSET (INT32_MAX - 65536)

static bool in_program(const struct fetch *fetch)
{
	return fetch->site->object->kind == TAPLINE_OBJECT_PROGRAM;
}

static int take_register(struct fetch *fetch, int64_t index, struct tapline_error *error)
{
	const struct tapline_arch *arch = fetch->site->object->arch;

	if (index < 0 || index >= arch->register_count)
		return tapline_fail(error, EINVAL, "there is no register %" PRId64, index);

	const struct tapline_register *known = tapline_register_at(arch, (uint32_t)index);

	if (!known->probe_name)
		return tapline_fail(error, ENOTSUP, "the kernel's probes cannot read %s",
		                    known->name);
	fetch->base = FETCH_REGISTER;
	fetch->name = known->probe_name;
	fetch->roles = known->roles;
	return 0;
}

/* A module that is loaded again has its data elsewhere, and the kernel looks symbols up anew. */
static bool is_read_by_symbol(const struct tapline_capture *capture)
{
	const struct tapline_place *place = capture->ops->place;

	return capture->ops->code == TAPLINE_OP_ADDRESS &&
	       place->object->kind == TAPLINE_OBJECT_MODULE && place->anchor &&
	       strlen(place->anchor) <= LONGEST_SYMBOL &&
	       (capture->op_count > 1 || capture->store != TAPLINE_STORE_NUMBER);
}

static int take_address(struct fetch *fetch, const struct tapline_place *place, bool by_symbol,
                        struct tapline_error *error)
{
	if (in_program(fetch)) {
		if (strcmp(place->object->path, fetch->site->object->path) != 0)
			return tapline_fail(error, ENOTSUP, "it lives in another file, %s",
			                    place->object->name);
		fetch->base = FETCH_FILE;
		fetch->value = (int64_t)(place->address - fetch->site->address);
	} else if (place->anchor && (by_symbol || place->run_time_address == 0)) {
		fetch->base = FETCH_SYMBOL;
		fetch->name = place->anchor;
		fetch->value = place->anchor_offset;
	} else if (place->run_time_address != 0) {
		fetch->base = FETCH_CONSTANT;
		fetch->value = (int64_t)place->run_time_address;
		fetch->in_module = place->object->kind == TAPLINE_OBJECT_MODULE;
	} else {
		return tapline_fail(error, ENOTSUP, "the kernel knows no symbol to find it by");
	}
	return 0;
}

static int take_base(struct fetch *fetch, const struct tapline_op *op, bool by_symbol,
                     struct tapline_error *error)
{
	switch (op->code) {
	case TAPLINE_OP_REGISTER:
		return take_register(fetch, op->operand, error);
	case TAPLINE_OP_ADDRESS:
		return take_address(fetch, op->place, by_symbol, error);
	case TAPLINE_OP_IMMEDIATE:
		fetch->base = FETCH_CONSTANT;
		fetch->value = op->operand;
		return 0;
	case TAPLINE_OP_RETURN_VALUE:
		fetch->base = FETCH_VARIABLE;
		fetch->name = "retval";
		fetch->roles = TAPLINE_REGISTER_RESULT;
		return 0;
	case TAPLINE_OP_STACK_POINTER:
		fetch->base = FETCH_VARIABLE;
		fetch->name = "stack";
		fetch->roles = TAPLINE_REGISTER_SP;
		return 0;
	case TAPLINE_OP_STACK_SLOT:
	case TAPLINE_OP_ARGUMENT:
		fetch->base = FETCH_NUMBERED;
		fetch->name = op->code == TAPLINE_OP_ARGUMENT ? "arg" : "stack";
		fetch->value = op->operand;
		return 0;
	default:
		return tapline_fail(error, ENOTSUP, "operation %u is unknown to tracefs", op->code);
	}
}

static bool is_address(const struct fetch *fetch)
{
	return fetch->base >= FETCH_CONSTANT;
}

static bool cannot_fault(const struct fetch *fetch, const struct tapline_op *base, int64_t offset)
{
	if (base->flags & TAPLINE_OP_IS_FRAME)
		return true;
	if (base->code == TAPLINE_OP_ADDRESS)
		return offset >= 0 && offset < OBJECT_REACH;
	return (fetch->roles & TAPLINE_REGISTER_SP) && offset >= -RED_ZONE && offset < STACK_REACH;
}

static int add_load(struct fetch *fetch, const struct tapline_op *base, int64_t offset,
                    uint32_t length, uint32_t space, struct tapline_error *error)
{
	bool from_user = space == TAPLINE_SPACE_USER && !in_program(fetch);

	if (fetch->load_count == FETCH_MAX_LOADS)
		return tapline_fail(error, E2BIG, "it takes more than the kernel's %d nested loads",
		                    FETCH_MAX_LOADS);
	if (fetch->load_count > 0 && fetch->length < fetch->site->object->arch->word_size)
		return tapline_fail(error, ENOTSUP,
		                    "its address comes from a %u-byte value, and the kernel's "
		                    "probes follow only whole pointers",
		                    fetch->length);
	if (fetch->load_count == 0) {
		if (from_user && fetch->base == FETCH_SYMBOL)
			return tapline_fail(error, EINVAL, "a kernel symbol is not in user memory");
		fetch->starts_safe = !from_user && cannot_fault(fetch, base, offset);
		if (is_address(fetch)) {
			fetch->value = (int64_t)((uint64_t)fetch->value + (uint64_t)offset);
			offset = 0;
		}
	}
	if (fetch->site->object->arch->word_size == 4)
		offset = tapline_sign_extend((uint64_t)offset, 32);
	if (offset > LARGEST_OFFSET || offset < -LARGEST_OFFSET)
		return tapline_fail(error, ERANGE, "the offset %" PRId64 " is beyond the kernel's",
		                    offset);
	fetch->loads[fetch->load_count++] = (struct fetch_load){ (int32_t)offset, from_user };
	fetch->length = length;
	return 0;
}

static int fail_for_arithmetic(struct tapline_error *error)
{
	tapline_error_set(error, ENOTSUP,
	                  "its address must be computed, which the kernel's probes cannot do");
	return tapline_fail_hint(error, "try -b bpf");
}

int fetch_parse(const struct tapline_place *site, const struct tapline_capture *capture,
                bool persistent, struct fetch *fetch, struct tapline_error *error)
{
	const struct tapline_op *base = capture->ops;

	*fetch = (struct fetch){ .site = site };
	if (capture->op_count == 0 || capture->store < TAPLINE_STORE_NUMBER ||
	    capture->store > TAPLINE_STORE_STRING)
		return tapline_fail(error, ENOTSUP, "this kind of capture is unknown to tracefs");
	if (take_base(fetch, base, persistent || is_read_by_symbol(capture), error) != 0)
		return -1;
	for (uint32_t i = 1; i < capture->op_count; i++) {
		const struct tapline_op *op = TAPLINE_AT(capture->ops, capture->op_stride, i);

		if (op->code != TAPLINE_OP_LOAD)
			return fail_for_arithmetic(error);
		if (op->width == 0 || op->width > 8 || (op->width & (op->width - 1)))
			return tapline_fail(error, EINVAL, "no load is %u bytes wide", op->width);
		if (add_load(fetch, base, op->operand, op->width, op->space, error) != 0)
			return -1;
	}
	if (capture->store == TAPLINE_STORE_NUMBER)
		return 0;
	return add_load(fetch, base, capture->offset,
	                capture->store == TAPLINE_STORE_BYTES ? capture->length : 0, capture->space,
	                error);
}

bool fetch_base_is_storable(const struct fetch *fetch)
{
	return fetch->base != FETCH_SYMBOL && fetch->base != FETCH_FILE;
}

static uint64_t constant_address(const struct fetch *fetch, int64_t shift)
{
	return tapline_low_bits((uint64_t)fetch->value + (uint64_t)shift,
	                        8U * fetch->site->object->arch->word_size);
}

static void write_base(const struct fetch *fetch, struct fetch_text *out)
{
	if (fetch->base == FETCH_REGISTER)
		snprintf(out->text, sizeof(out->text), "%%%s", fetch->name);
	else if (fetch->base == FETCH_VARIABLE)
		snprintf(out->text, sizeof(out->text), "$%s", fetch->name);
	else if (fetch->base == FETCH_NUMBERED)
		snprintf(out->text, sizeof(out->text), "$%s%" PRId64, fetch->name, fetch->value);
	else
		snprintf(out->text, sizeof(out->text), "\\%" PRId64, fetch->value);
}

/* The syntax has a form of its own for the first load from an address. */
static void write_absolute_load(const struct fetch *fetch, int64_t shift, struct fetch_text *out)
{
	if (fetch->base == FETCH_SYMBOL)
		snprintf(out->text, sizeof(out->text), "@%.200s%+" PRId64, fetch->name,
		         fetch->value + shift);
	else if (fetch->base == FETCH_FILE)
		snprintf(out->text, sizeof(out->text), "@+%" PRId64,
		         (int64_t)fetch->site->file_offset + fetch->value + shift);
	else if (fetch->loads[0].from_user)
		snprintf(out->text, sizeof(out->text), "+u0(\\0x%" PRIx64 ")",
		         constant_address(fetch, shift));
	else
		snprintf(out->text, sizeof(out->text), "@0x%" PRIx64,
		         constant_address(fetch, shift));
}

struct fetch_text fetch_write(const struct fetch *fetch, uint32_t load_count, int64_t shift)
{
	struct fetch_text out;

	if (load_count == 0) {
		write_base(fetch, &out);
	} else if (load_count == 1 && is_address(fetch)) {
		write_absolute_load(fetch, shift, &out);
	} else {
		const struct fetch_load *load = &fetch->loads[load_count - 1];
		int64_t offset = load->offset + shift;

		snprintf(out.text, sizeof(out.text), "%c%s%" PRId64 "(%.480s)",
		         offset < 0 ? '-' : '+', load->from_user ? "u" : "",
		         offset < 0 ? -offset : offset, fetch_write(fetch, load_count - 1, 0).text);
	}
	return out;
}

int fetch_check_length(const char *expression, const char *type, struct tapline_error *error)
{
	if (strlen(expression) + (type[0] ? 1 + strlen(type) : 0) <= FETCH_MAX_TEXT)
		return 0;
	tapline_error_set(error, E2BIG, "reading it takes more than the kernel's %d characters: %s",
	                  FETCH_MAX_TEXT, expression);
	return tapline_fail_hint(error, "start from a nearer pointer, or try -b bpf");
}
