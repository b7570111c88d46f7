/* SPDX-License-Identifier: MIT */
#include "backend-kmod/compile.h"

#include <errno.h>
#include <string.h>

#include "backend-kmod/module/program.h"

#define SIGN_BIT (UINT64_C(1) << 63)
/* More than any struct pt_regs. The module checks against its own. */
#define ANY_REGISTERS_SIZE 4096

struct compiler {
	const struct tapline_site *site;
	uint32_t string_size;
	struct compiled_site *out;
	struct tapline_error *error;
};

static void emit(struct compiler *compiler, struct kmod_op op)
{
	struct compiled_site *out = compiler->out;

	if (out->op_count < sizeof(out->ops) / sizeof(*out->ops))
		out->ops[out->op_count] = op;
	out->op_count++;
}

static void emit_plain(struct compiler *compiler, enum kmod_opcode code)
{
	emit(compiler, (struct kmod_op){ .code = code });
}

static void emit_number(struct compiler *compiler, uint64_t number)
{
	emit(compiler, (struct kmod_op){ .code = KMOD_OP_IMMEDIATE, .operand = number });
}

static void emit_state(struct compiler *compiler, enum kmod_state state)
{
	emit(compiler, (struct kmod_op){ .code = KMOD_OP_STATE, .operand = state });
}

static void emit_with(struct compiler *compiler, enum kmod_opcode code, uint64_t number)
{
	emit_number(compiler, number);
	emit_plain(compiler, code);
}

static void emit_read(struct compiler *compiler, enum kmod_opcode code, uint32_t space,
                      uint32_t size, int64_t offset)
{
	emit(compiler, (struct kmod_op){ code, space == TAPLINE_SPACE_USER ? KMOD_READ_USER : 0,
	                                 size, (uint64_t)offset });
}

static void emit_place(struct compiler *compiler, uint32_t index, int64_t offset)
{
	emit(compiler, (struct kmod_op){ KMOD_OP_PLACE, 0, index, (uint64_t)offset });
}

static int add_place(struct compiler *compiler, const struct tapline_place *place, uint32_t *index)
{
	struct compiled_site *out = compiler->out;
	struct kmod_place wanted = { .address = place->run_time_address,
		                     .offset = place->anchor_offset };

	if (place->object->kind == TAPLINE_OBJECT_PROGRAM)
		wanted = (struct kmod_place){ .address = place->file_offset };
	else if (place->anchor && strlen(place->anchor) < sizeof(wanted.symbol))
		memcpy(wanted.symbol, place->anchor, strlen(place->anchor));
	if (!wanted.symbol[0] && !wanted.address)
		return tapline_fail(compiler->error, ENOENT, "its address in %s is not known",
		                    place->object->name);
	for (*index = 0; *index < out->site.place_count; ++*index)
		if (memcmp(&out->places[*index], &wanted, sizeof(wanted)) == 0)
			return 0;
	if (*index == KMOD_MAX_PLACES)
		return tapline_fail(compiler->error, E2BIG,
		                    "more than %d of a module's variables are read at one site",
		                    KMOD_MAX_PLACES - 1);
	out->places[out->site.place_count++] = wanted;
	return 0;
}

static int compile_address(struct compiler *compiler, const struct tapline_place *place)
{
	const struct tapline_place *own = compiler->site->place;
	bool same_object = place->object->kind == own->object->kind &&
	                   strcmp(place->object->name, own->object->name) == 0;
	uint32_t index;

	if (same_object && own->object->kind == TAPLINE_OBJECT_PROGRAM) {
		emit_place(compiler, 0, (int64_t)(place->address - own->address));
	} else if (same_object && own->object->kind == TAPLINE_OBJECT_MODULE) {
		/* A module's variables move when it is loaded again. */
		if (add_place(compiler, place, &index))
			return -1;
		emit_place(compiler, index, 0);
	} else if (place->run_time_address) {
		emit_number(compiler, place->run_time_address);
	} else if (same_object && place->anchor && own->anchor &&
	           strcmp(place->anchor, own->anchor) == 0) {
		emit_place(compiler, 0, place->anchor_offset - own->anchor_offset);
	} else {
		tapline_error_set(compiler->error, EPERM, "its address in %s is not known",
		                  place->object->name);
		return tapline_fail_hint(compiler->error,
		                         "run as root, with kernel.kptr_restrict below 2");
	}
	return 0;
}

static int compile_register(struct compiler *compiler, int64_t index)
{
	const uint32_t survives =
		TAPLINE_REGISTER_RESULT | TAPLINE_REGISTER_RESULT_HIGH | TAPLINE_REGISTER_PRESERVED;
	const struct tapline_arch *arch = compiler->site->place->object->arch;
	bool is_return = compiler->site->flags & TAPLINE_SITE_RETURN;

	if (index < 0 || index >= arch->register_count)
		return tapline_fail(compiler->error, EINVAL, "%s has no register number %lld",
		                    arch->plugin.name, (long long)index);

	const struct tapline_register *wanted = tapline_register_at(arch, (uint32_t)index);

	if (wanted->pt_regs_offset < 0)
		return tapline_fail(compiler->error, ENOTSUP, "a probe does not save %s",
		                    wanted->name);
	if (is_return && (arch->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS) &&
	    !(wanted->roles & survives))
		emit_plain(compiler, KMOD_OP_UNKNOWN);
	else if (!is_return && (wanted->roles & TAPLINE_REGISTER_PC))
		emit_place(compiler, 0, 0); /* x86 saves the address after the breakpoint */
	else
		emit(compiler, (struct kmod_op){ KMOD_OP_REGISTER, 0, wanted->width,
		                                 (uint64_t)wanted->pt_regs_offset });
	return 0;
}

static int compile_op(struct compiler *compiler, const struct tapline_op *op)
{
	static const enum kmod_opcode arithmetic[] = {
		[TAPLINE_OP_ADD] = KMOD_OP_ADD,
		[TAPLINE_OP_SUBTRACT] = KMOD_OP_SUBTRACT,
		[TAPLINE_OP_MULTIPLY] = KMOD_OP_MULTIPLY,
		[TAPLINE_OP_AND] = KMOD_OP_AND,
		[TAPLINE_OP_OR] = KMOD_OP_OR,
		[TAPLINE_OP_XOR] = KMOD_OP_XOR,
		[TAPLINE_OP_SHIFT_LEFT] = KMOD_OP_SHIFT_LEFT,
		[TAPLINE_OP_SHIFT_RIGHT] = KMOD_OP_SHIFT_RIGHT,
		[TAPLINE_OP_SHIFT_RIGHT_SIGNED] = KMOD_OP_SHIFT_RIGHT_SIGNED,
	};

	if (op->code == TAPLINE_OP_REGISTER)
		return compile_register(compiler, op->operand);
	if (op->code == TAPLINE_OP_ADDRESS)
		return compile_address(compiler, op->place);
	if (op->code == TAPLINE_OP_IMMEDIATE)
		emit_number(compiler, (uint64_t)op->operand);
	else if (op->code == TAPLINE_OP_LOAD)
		emit_read(compiler, KMOD_OP_LOAD, op->space, op->width, op->operand);
	else if (op->code >= TAPLINE_OP_UID && op->code <= TAPLINE_OP_THREAD_POINTER)
		emit_state(compiler, KMOD_STATE_UID + (op->code - TAPLINE_OP_UID));
	else if (op->code == TAPLINE_OP_FLOAT_REGISTER)
		emit(compiler, (struct kmod_op){ KMOD_OP_REGISTER, KMOD_READ_FLOATS,
		                                 sizeof(uint64_t), (uint64_t)op->operand });
	else if (op->code < sizeof(arithmetic) / sizeof(*arithmetic) && arithmetic[op->code])
		emit_plain(compiler, arithmetic[op->code]);
	else
		return tapline_fail(compiler->error, ENOTSUP,
		                    "the kmod backend has no operation %u", op->code);
	return 0;
}

static int compile_ops(struct compiler *compiler, const struct tapline_capture *capture)
{
	for (uint32_t i = 0; i < capture->op_count; i++)
		if (compile_op(compiler, TAPLINE_AT(capture->ops, capture->op_stride, i)))
			return -1;
	return 0;
}

static int compile_capture(struct compiler *compiler, const struct tapline_capture *capture)
{
	uint32_t limit = capture->length ? capture->length : compiler->string_size;

	if (compile_ops(compiler, capture))
		return -1;
	switch (capture->store) {
	case TAPLINE_STORE_NUMBER:
		emit_plain(compiler, KMOD_OP_STORE_NUMBER);
		return 0;
	case TAPLINE_STORE_BYTES:
		emit_read(compiler, KMOD_OP_STORE_BYTES, capture->space, capture->length,
		          capture->offset);
		return 0;
	case TAPLINE_STORE_STRING:
		emit_read(compiler, KMOD_OP_STORE_STRING, capture->space,
		          limit < KMOD_MAX_TEXT ? limit : KMOD_MAX_TEXT, capture->offset);
		return 0;
	case TAPLINE_STORE_COMM:
		return 0;
	default:
		return tapline_fail(compiler->error, ENOTSUP,
		                    "the kmod backend cannot store a value of kind %u",
		                    capture->store);
	}
}

/* Pushes the subject so that comparing it as unsigned gives the right order. */
static bool push_subject(struct compiler *compiler, const struct tapline_condition *test)
{
	if (test->subject == TAPLINE_SUBJECT_PID) {
		emit_state(compiler, KMOD_STATE_PID);
	} else {
		if (test->subject != TAPLINE_SUBJECT_CAPTURE ||
		    test->capture >= compiler->site->capture_count)
			return false;

		const struct tapline_capture *capture = compiler->site->captures[test->capture];
		uint32_t length = capture->length;

		if (compile_ops(compiler, capture))
			return false;
		if (capture->store == TAPLINE_STORE_BYTES && length && length <= 8 &&
		    !(length & (length - 1)))
			emit_read(compiler, KMOD_OP_LOAD, capture->space, length, capture->offset);
		else if (capture->store != TAPLINE_STORE_NUMBER)
			return false;
	}
	if (test->width > 0 && test->width < 8) {
		emit_with(compiler, KMOD_OP_SHIFT_LEFT, 64 - 8 * test->width);
		emit_with(compiler,
		          test->is_signed ? KMOD_OP_SHIFT_RIGHT_SIGNED : KMOD_OP_SHIFT_RIGHT,
		          64 - 8 * test->width);
	}
	if (test->is_signed)
		emit_with(compiler, KMOD_OP_XOR, SIGN_BIT);
	return true;
}

static bool compare_numbers(struct compiler *compiler, const struct tapline_condition *test)
{
	uint64_t number = test->number ^ (test->is_signed ? SIGN_BIT : 0);
	bool equality = test->test == TAPLINE_TEST_EQUAL || test->test == TAPLINE_TEST_NOT_EQUAL;
	bool swapped =
		test->test == TAPLINE_TEST_GREATER || test->test == TAPLINE_TEST_LESS_OR_EQUAL;

	if (test->test < TAPLINE_TEST_EQUAL || test->test > TAPLINE_TEST_GREATER_OR_EQUAL)
		return false;
	if (swapped)
		emit_number(compiler, number);
	if (!push_subject(compiler, test))
		return false;
	if (!swapped)
		emit_number(compiler, number);
	emit_plain(compiler, equality ? KMOD_OP_EQUAL : KMOD_OP_BELOW);
	if (test->test == TAPLINE_TEST_NOT_EQUAL || test->test == TAPLINE_TEST_LESS_OR_EQUAL ||
	    test->test == TAPLINE_TEST_GREATER_OR_EQUAL)
		emit_with(compiler, KMOD_OP_XOR, 1);
	return true;
}

static bool compare_comm(struct compiler *compiler, const struct tapline_condition *test)
{
	bool plain_glob = test->test == TAPLINE_TEST_GLOB && !strpbrk(test->text, "*?[\\");
	uint64_t halves[2] = { 0 };

	if (test->subject != TAPLINE_SUBJECT_COMM || strlen(test->text) >= sizeof(halves) ||
	    (test->test != TAPLINE_TEST_EQUAL && test->test != TAPLINE_TEST_NOT_EQUAL &&
	     !plain_glob))
		return false;
	memcpy(halves, test->text, strlen(test->text));
	for (unsigned half = 0; half < 2; half++) {
		emit(compiler, (struct kmod_op){ .code = KMOD_OP_COMM, .operand = half });
		emit_with(compiler, KMOD_OP_EQUAL, halves[half]);
	}
	emit_plain(compiler, KMOD_OP_AND);
	if (test->test == TAPLINE_TEST_NOT_EQUAL)
		emit_with(compiler, KMOD_OP_XOR, 1);
	return true;
}

/* What the module cannot test is taken for true. */
static void compile_condition(struct compiler *compiler, const struct tapline_condition *test)
{
	uint32_t start = compiler->out->op_count;

	if (test->test == TAPLINE_TEST_AND || test->test == TAPLINE_TEST_OR) {
		compile_condition(compiler, test->left);
		compile_condition(compiler, test->right);
		emit_plain(compiler, test->test == TAPLINE_TEST_AND ? KMOD_OP_AND : KMOD_OP_OR);
	} else if (!(test->text ? compare_comm(compiler, test) : compare_numbers(compiler, test))) {
		compiler->out->op_count = start;
		emit_number(compiler, 1);
	}
}

static enum program_flaw check_from(const struct compiled_site *out, uint32_t first, bool is_filter)
{
	struct program program = { .ops = out->ops + first,
		                   .count = out->op_count - first,
		                   .is_filter = is_filter,
		                   .registers_size = ANY_REGISTERS_SIZE,
		                   .place_count = out->site.place_count,
		                   .is_in_program = out->site.flags & KMOD_SITE_PROGRAM };

	return program_check(&program);
}

static int report_flaw(enum program_flaw flaw, struct tapline_error *error)
{
	if (flaw == PROGRAM_TOO_LONG)
		return tapline_fail(error, E2BIG, "the values take more than %d operations to read",
		                    KMOD_MAX_OPS);
	if (flaw == PROGRAM_TOO_MUCH_DATA)
		return tapline_fail(error, E2BIG, "the values take more than %d bytes",
		                    KMOD_MAX_FIXED);
	return flaw ? tapline_fail(error, EINVAL, "a capture is malformed") : 0;
}

static int describe_object(const struct tapline_object *object, struct kmod_site *site,
                           struct tapline_error *error)
{
	if (object->kind == TAPLINE_OBJECT_KERNEL)
		return 0;
	if (object->kind == TAPLINE_OBJECT_PROGRAM) {
		site->flags |= KMOD_SITE_PROGRAM;
		return 0;
	}
	if (strlen(object->name) >= sizeof(site->module))
		return tapline_fail(error, ENAMETOOLONG, "no module can have so long a name");
	memcpy(site->module, object->name, strlen(object->name));
	if (object->build_id_length > 0 && object->build_id_length <= sizeof(site->build_id)) {
		site->build_id_size = object->build_id_length;
		memcpy(site->build_id, object->build_id, site->build_id_size);
	}
	return 0;
}

int compile_site(const struct tapline_site *site, uint32_t string_size,
                 struct compiled_site *compiled, struct tapline_error *error)
{
	struct compiler compiler = { site, string_size, compiled, error };
	uint32_t own_place;

	compiled->op_count = 0;
	compiled->site = (struct kmod_site){
		.places = (uintptr_t)compiled->places,
		.ops = (uintptr_t)compiled->ops,
		.semaphore_offset = site->semaphore_offset,
		.flags = (site->flags & TAPLINE_SITE_RETURN ? KMOD_SITE_RETURN : 0) |
		         (site->flags & TAPLINE_SITE_STACK ? KMOD_SITE_STACK : 0) |
		         (site->flags & TAPLINE_SITE_FUNCTION_START ? KMOD_SITE_FUNCTION_START : 0),
	};
	/* The module's own chain is right at every function's start. */
	if ((site->flags & TAPLINE_SITE_KERNEL_STACK) &&
	    !(site->flags & TAPLINE_SITE_FUNCTION_START))
		compiled->site.flags |= KMOD_SITE_KERNEL_STACK;
	if (describe_object(site->place->object, &compiled->site, error) ||
	    add_place(&compiler, site->place, &own_place))
		return -1;
	if (site->condition)
		compile_condition(&compiler, site->condition);
	if (check_from(compiled, 0, true))
		compiled->op_count = 0;
	compiled->site.filter_count = compiled->op_count;
	for (uint32_t i = 0; i < site->capture_count; i++)
		if (compile_capture(&compiler, site->captures[i]))
			return -1;
	compiled->site.capture_count = compiled->op_count - compiled->site.filter_count;
	return report_flaw(check_from(compiled, compiled->site.filter_count, false), error);
}
