/* SPDX-License-Identifier: MIT */
#include "backend-bpf/saved.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

#include "backend-bpf/kernel.h"
#include "common/tracefs/support.h"

#if defined(__x86_64__)
#include <cpuid.h>
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#elif defined(__arm__)
#define OWN_MACHINE EM_ARM
#else
#define OWN_MACHINE EM_NONE
#endif

#define X86_FIRST_XMM 160
#define X86_USED_FEATURES 512
#define X86_HWCAP2_FSGSBASE 2
#define ARM64_TIF_SVE 23
#define ARM64_FORMAT_SVE_BIT 1
#define ARM64_VECTOR_SIZE 16

/* The part of a task that is searched, in steps, and how far from a match a second is a rival. */
#define TASK_STEP 256
#define TASK_SEARCHED 16384
#define TASK_NEAR 1024

static const struct btf_type *type_of(const struct btf *btf, int32_t id)
{
	id = id < 0 ? id : btf__resolve_type(btf, (uint32_t)id);
	return id < 0 ? NULL : btf__type_by_id(btf, (uint32_t)id);
}

static int32_t offset_in(const struct btf *btf, const struct btf_type *type, const char *path)
{
	size_t length = strcspn(path, ".");

	for (uint32_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		const struct btf_type *inner = type_of(btf, (int32_t)member->type);
		const char *name = btf__name_by_offset(btf, member->name_off);
		int32_t rest = -1;

		if (!name[0])
			rest = offset_in(btf, inner, path);
		else if (strlen(name) == length && memcmp(name, path, length) == 0)
			rest = path[length] ? offset_in(btf, inner, path + length + 1) : 0;
		if (rest >= 0)
			return (int32_t)btf_member_bit_offset(type, i) / 8 + rest;
	}
	return -1;
}

static const struct btf_type *structure(const struct btf *btf, const char *name)
{
	return btf ? type_of(btf, btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT)) : NULL;
}

static void find_x86(struct saved_layout *layout, const struct btf *btf,
                     const struct btf_type *task)
{
	int32_t pointer = offset_in(btf, structure(btf, "fpu"), "fpstate");
	int32_t unit = offset_in(btf, task, "thread.fpu");

	layout->thread_pointer = offset_in(btf, task, "thread.fsbase");
	layout->floats_behind = offset_in(btf, structure(btf, "fpstate"), "regs");
	/* From Linux 6.16 on, it follows the task. */
	if (task && pointer >= 0 && layout->floats_behind >= 0)
		layout->floats = (unit >= 0 ? unit : (int32_t)task->size) + pointer;
}

/* Whether one bit of the task's format tells SVE's from the others. */
static bool knows_formats(const struct btf *btf)
{
	const struct btf_type *formats =
		type_of(btf, btf__find_by_name_kind(btf, "fp_type", BTF_KIND_ENUM));
	bool is_known = formats != NULL;

	for (uint32_t i = 0; is_known && i < btf_vlen(formats); i++) {
		const struct btf_enum *format = btf_enum(formats) + i;

		is_known =
			(format->val >> ARM64_FORMAT_SVE_BIT & 1) ==
			(strcmp(btf__name_by_offset(btf, format->name_off), "FP_STATE_SVE") == 0);
	}
	return is_known;
}

static void find_arm64(struct saved_layout *layout, const struct btf *btf,
                       const struct btf_type *task)
{
	layout->thread_pointer = offset_in(btf, task, "thread.uw.tp_value");
	layout->flags = offset_in(btf, task, "thread_info.flags");
	layout->float_format = offset_in(btf, task, "thread.fp_type");
	layout->streaming = offset_in(btf, task, "thread.svcr");
	layout->vector_lengths = offset_in(btf, task, "thread.vl");
	layout->vectors = offset_in(btf, task, "thread.sve_state");
	if ((layout->flags | layout->streaming | layout->vector_lengths | layout->vectors) >= 0 &&
	    (layout->float_format < 0 || knows_formats(btf)))
		layout->floats = offset_in(btf, task, "thread.uw.fpsimd_state.vregs");
}

static uintptr_t own_thread_pointer(void)
{
	uintptr_t pointer = 0;

#if defined(__x86_64__)
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
#elif OWN_MACHINE != EM_NONE
	pointer = (uintptr_t)__builtin_thread_pointer();
#endif
	return pointer;
}

static bool copy_own_task(uintptr_t *copy)
{
	struct tapline_error ignored;
	int map = kernel_create_map((struct map_shape){ BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
	                                                TASK_SEARCHED, 1, .flags = 0 },
	                            &ignored);
	struct code code = { 0 };

	emit_call(&code, BPF_FUNC_get_current_task);
	emit_alu(&code, BPF_MOV, R6, R0);
	emit_map_value(&code, R7, map);
	for (int32_t at = 0; at < TASK_SEARCHED; at += TASK_STEP) {
		emit_pointer(&code, R1, R7, at);
		emit_constant(&code, R2, TASK_STEP);
		emit_pointer(&code, R3, R6, at);
		emit_call(&code, BPF_FUNC_probe_read_kernel);
	}
	emit_return(&code, 0);

	bool is_copied =
		kernel_run_once(&code) && bpf_map_lookup_elem(map, &(uint32_t){ 0 }, copy) == 0;

	kernel_close(&map);
	return is_copied;
}

/* Without BTF, our own task shows where a thread pointer is kept. */
static int32_t search_own_task(void)
{
	uintptr_t copy[TASK_SEARCHED / sizeof(uintptr_t)], wanted = own_thread_pointer();
	int32_t found = -1;

	if (!wanted || !copy_own_task(copy))
		return -1;
	for (int32_t at = 0; at < TASK_SEARCHED && (found < 0 || at < found + TASK_NEAR);
	     at += (int32_t)sizeof(*copy)) {
		if (copy[(size_t)at / sizeof(*copy)] != wanted)
			continue;
		if (found >= 0)
			return -1;
		found = at;
	}
	return found;
}

static void find_layout(struct saved_layout *layout)
{
	struct rlimit before = kernel_allow_memory();
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");

	libbpf_set_print(print);
	if (libbpf_get_error(btf))
		btf = NULL;

	const struct btf_type *task = structure(btf, "task_struct");

	*layout = (struct saved_layout){ true, .preemptions = offset_in(btf, task, "nivcsw"),
		                         .sleeps = offset_in(btf, task, "nvcsw"),
		                         .thread_pointer = -1, .floats = -1 };
	layout->can_switch =
		(layout->preemptions | layout->sleeps) >= 0 && kernel_lets_uprobes_reschedule();
	if (OWN_MACHINE == EM_X86_64)
		find_x86(layout, btf, task);
	else if (OWN_MACHINE == EM_AARCH64)
		find_arm64(layout, btf, task);
	if (layout->thread_pointer < 0)
		layout->thread_pointer = search_own_task();
	btf__free(btf);
	setrlimit(RLIMIT_MEMLOCK, &before);
}

static void add(struct saved_ops *ops, uint16_t code, int64_t operand)
{
	ops->items[ops->count++] = (struct tapline_op){ code, .operand = operand };
}

static void add_with(struct saved_ops *ops, uint16_t code, int64_t number)
{
	add(ops, TAPLINE_OP_IMMEDIATE, number);
	add(ops, code, 0);
}

static void add_load(struct saved_ops *ops, uint8_t width, int64_t offset)
{
	ops->items[ops->count++] =
		(struct tapline_op){ TAPLINE_OP_LOAD, width, SPACE_KERNEL, .operand = offset };
}

static void add_member(struct saved_ops *ops, uint8_t width, int64_t offset)
{
	add(ops, OP_SWITCHED_TASK, 0);
	add_load(ops, width, offset);
}

static void add_bit(struct saved_ops *ops, int64_t number)
{
	add_with(ops, TAPLINE_OP_SHIFT_RIGHT, number);
	add_with(ops, TAPLINE_OP_AND, 1);
}

static bool x86_uses_xsave(void)
{
#if defined(__x86_64__)
	unsigned a, b, c, d;

	return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_OSXSAVE);
#else
	return false;
#endif
}

/* XSAVE does not store a set of registers that are all zero, but clears its bit. */
static void add_x86_float(struct saved_ops *ops, const struct saved_layout *layout, int64_t offset)
{
	add_member(ops, 8, layout->floats);
	add_load(ops, 8, layout->floats_behind + offset);
	if (!x86_uses_xsave())
		return;
	add_member(ops, 8, layout->floats);
	add_load(ops, 8, layout->floats_behind + X86_USED_FEATURES);
	add_bit(ops, offset >= X86_FIRST_XMM);
	add(ops, TAPLINE_OP_MULTIPLY, 0);
}

static void add_arm64_is_streaming(struct saved_ops *ops, const struct saved_layout *layout)
{
	add_member(ops, 8, layout->streaming);
	add_with(ops, TAPLINE_OP_AND, 1);
}

/* A thread that uses SVE has each register saved elsewhere, as the start of a longer one. */
static void add_arm64_float(struct saved_ops *ops, const struct saved_layout *layout,
                            int64_t offset)
{
	int64_t number = offset / ARM64_VECTOR_SIZE;

	add(ops, OP_SWITCHED_TASK, 0);

	/* How much further on it is then. */
	add(ops, OP_SWITCHED_TASK, 0);
	add_arm64_is_streaming(ops, layout);
	add_with(ops, TAPLINE_OP_MULTIPLY, 4);
	add(ops, TAPLINE_OP_ADD, 0);
	add_load(ops, 4, layout->vector_lengths);
	add_with(ops, TAPLINE_OP_MULTIPLY, number);
	add_member(ops, 8, layout->vectors);
	add(ops, TAPLINE_OP_ADD, 0);
	add(ops, OP_SWITCHED_TASK, 0);
	add(ops, TAPLINE_OP_SUBTRACT, 0);
	add_with(ops, TAPLINE_OP_SUBTRACT, layout->floats + number * ARM64_VECTOR_SIZE);

	/* Whether it is. */
	if (layout->float_format >= 0) {
		add_member(ops, 4, layout->float_format);
		add_bit(ops, ARM64_FORMAT_SVE_BIT);
	} else {
		add_member(ops, 8, layout->flags);
		add_bit(ops, ARM64_TIF_SVE);
		add_arm64_is_streaming(ops, layout);
		add(ops, TAPLINE_OP_OR, 0);
	}
	add(ops, TAPLINE_OP_MULTIPLY, 0);
	add(ops, TAPLINE_OP_ADD, 0);
	add_load(ops, 8, layout->floats + offset);
}

/* On x86 the copy is right unless the program has used wrfsbase, and on 32-bit ARM always. */
static bool add_thread_pointer(struct saved_ops *ops, const struct saved_layout *layout)
{
	bool must_switch = OWN_MACHINE == EM_AARCH64;

	ops->wants_switch = layout->can_switch &&
	                    (must_switch || (OWN_MACHINE == EM_X86_64 &&
	                                     (getauxval(AT_HWCAP2) & X86_HWCAP2_FSGSBASE)));
	add(ops, must_switch ? OP_SWITCHED_TASK : TAPLINE_OP_TASK, 0);
	add_load(ops, sizeof(uintptr_t), layout->thread_pointer);
	return layout->thread_pointer >= 0 && (layout->can_switch || !must_switch);
}

int saved_translate(struct saved_layout *layout, const struct tapline_arch *arch,
                    const struct tapline_op *op, struct saved_ops *ops, struct tapline_error *error)
{
	bool is_float = op->code == TAPLINE_OP_FLOAT_REGISTER;
	const char *what = is_float ? "floating-point registers" : "the thread pointer";

	*ops = (struct saved_ops){ .wants_switch = true };
	if (arch->elf_machine != OWN_MACHINE &&
	    !(is_float && arch->elf_machine == EM_386 && OWN_MACHINE == EM_X86_64))
		return tapline_fail(error, ENOTSUP, "bpf cannot read %s of %s programs here", what,
		                    arch->plugin.name);
	if (!layout->is_sought)
		find_layout(layout);
	if (is_float ? !layout->can_switch || layout->floats < 0 : !add_thread_pointer(ops, layout))
		return tapline_fail(error, ENOTSUP,
		                    "bpf reads %s on x86-64 and arm64, from Linux 6.0 on and with "
		                    "BTF; try -b kmod",
		                    what);
	if (is_float && OWN_MACHINE == EM_X86_64)
		add_x86_float(ops, layout, op->operand);
	else if (is_float)
		add_arm64_float(ops, layout, op->operand);
	return 0;
}
