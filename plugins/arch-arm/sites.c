/* SPDX-License-Identifier: MIT */
/*
 * Whether a probe may sit on an instruction, on 32-bit ARM and on arm64. Refused are those that any
 * Linux from 5.10 on emulates or steps wrongly, and those that it refuses itself: for a program it
 * does so in silence, and a neighbour can often serve.
 */
#include <errno.h>

#include "arch-arm/arm.h"

/* In instructions; the architecture promises progress only to loops that are shorter. */
#define LONGEST_ATOMIC_SEQUENCE 32

#define MATCHES(word, patterns) matches(word, patterns, sizeof(patterns) / sizeof((patterns)[0]))

struct pattern {
	uint32_t mask, value;
};

/* How an instruction set loads and stores exclusively. */
struct atomics {
	struct pattern loads[2], stores[2];
	bool is_thumb;
	bool (*decode)(const struct tapline_code *code, struct tapline_instruction *instruction);
};

static const struct atomics arm_atomics = {
	.loads = { { 0x0f900ff0, 0x01900f90 }, { 0x0f900ff0, 0x01900e90 } }, /* ldrex, ldaex */
	.stores = { { 0x0f900ff0, 0x01800f90 }, { 0x0f900ff0, 0x01800e90 } },
	.decode = arm_decode,
};

/* The first halfword is the lower. Each has a form for words, and one for other sizes. */
static const struct atomics thumb_atomics = {
	.loads = { { 0x0000fff0, 0x0000e850 }, { 0x0040fff0, 0x0040e8d0 } },
	.stores = { { 0x0000fff0, 0x0000e840 }, { 0x0040fff0, 0x0040e8c0 } },
	.is_thumb = true,
	.decode = arm_decode,
};

static const struct atomics arm64_atomics = {
	.loads = { { 0x3fe00000, 0x08400000 }, { 0xbfe00000, 0x88600000 } }, /* ldxr, ldxp */
	.stores = { { 0x3fe00000, 0x08000000 }, { 0xbfe00000, 0x88200000 } },
	.decode = arm64_decode,
};

static bool matches(uint32_t word, const struct pattern *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if ((word & patterns[i].mask) == patterns[i].value)
			return true;
	return false;
}

/* Whether this is an exclusive load, or leads to an exclusive store with no such load on the way.
 */
static bool is_in_atomic_sequence(const struct tapline_code *site, const struct atomics *atomics)
{
	struct tapline_code code = { .address = site->address,
		                     .symbol_value = atomics->is_thumb,
		                     .bytes = site->bytes,
		                     .length = site->length };
	struct tapline_instruction instruction = { .size = sizeof(instruction) };

	for (int i = 0; i < LONGEST_ATOMIC_SEQUENCE && atomics->decode(&code, &instruction); i++) {
		if (MATCHES(word_at(&code, 0), atomics->loads))
			return i == 0;
		if (MATCHES(word_at(&code, 0), atomics->stores))
			return true;
		if (instruction.flow != TAPLINE_FLOW_NEXT && instruction.flow != TAPLINE_FLOW_NOP &&
		    !instruction.conditional)
			break;
		code.address += instruction.length;
		code.bytes += instruction.length;
		code.length -= instruction.length;
	}
	return false;
}

/* The trap clears the exclusive monitor, so the loop around the store would never end. */
static int refuse_atomic_sequence(struct tapline_error *error)
{
	tapline_error_set(
		error, ENOTSUP,
		"a probe from an exclusive load to its store would make the store fail for ever");
	return tapline_fail_hint(error, "probe before or after the atomic sequence");
}

static int refuse_instruction(struct tapline_error *error, const char *reason)
{
	tapline_error_set(error, ENOTSUP, "%s", reason);
	return tapline_fail_hint(error, "probe a neighbouring instruction, as FUNCTION+OFFSET");
}

/*
 * The kernel's trap takes a spinlock before it looks for the probe, and its unwinder takes one for
 * each frame in a module. Its blacklist omits what runs under those.
 */
static bool is_needed_by_trap(const char *name)
{
	static const char *const starts[] = { "_raw_spin_lock_irqsave",
		                              "_raw_spin_unlock_irqrestore",
		                              "do_raw_spin_",
		                              "preempt_count_",
		                              "lock_acquire",
		                              "lock_release",
		                              "unwind_",
		                              "search_index",
		                              "__list_" };

	for (size_t i = 0; name && i < sizeof(starts) / sizeof(starts[0]); i++)
		if (strncmp(name, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

static bool arm_kernel_refuses(uint32_t word, bool in_kernel)
{
	static const struct pattern unconditional[] = {
		{ 0xfe300000, 0xf4100000 }, /* pld, pli */
		{ 0xfe300010, 0xf6100000 },
		{ 0xfe000000, 0xfa000000 }, /* blx */
	};
	static const struct pattern status_and_hints[] = {
		{ 0x0f9000f0, 0x01000040 }, /* crc32 */
		{ 0x0f9000f0, 0x01000070 }, /* bkpt, hvc, smc */
		{ 0x0fb000f0, 0x01200000 }, /* msr */
		{ 0x0ff000f0, 0x01400000 }, /* mrs of the saved status */
		{ 0x0fb00000, 0x03200000 }, /* msr of a constant, and hints */
	};
	static const struct pattern others[] = {
		{ 0x0c000000, 0x0c000000 }, /* svc, and coprocessors: floating point too */
		{ 0x0f0000f0, 0x01000090 }, /* swp, and loads and stores that acquire or release */
		{ 0x0fd000f0, 0x07100010 }, /* sdiv, udiv */
		{ 0x0ff000f0, 0x07f000f0 }, /* udf */
		{ 0x0f200000, 0x04200000 }, /* ldrt, strt */
		{ 0x0f200010, 0x06200000 },
		{ 0x0e400000, 0x08400000 }, /* ldm and stm of another mode's registers */
		{ 0x0e10f000, 0x0210f000 }, /* returns from exceptions */
		{ 0x0e10f010, 0x0010f000 },
	};
	bool is_simple_hint = (word & 0x0fffff00) == 0x0320f000 && (word & 0xff) <= 4;
	bool is_multiple = bit_field(word, 25, 3) == 4;
	bool is_unprivileged_half = (word & 0x0f200090) == 0x00200090 && (word & 0x60);

	if (word >> 28 == 15)
		return !MATCHES(word, unconditional);
	/* A uprobe lets lr stand in for pc. */
	if (is_multiple && !in_kernel &&
	    (bit_field(word, 16, 4) == ARM_PC ||
	     ((word & 0x8000) && ((word & 0x4000) || bit_field(word, 16, 4) == ARM_LR))))
		return true;
	return (MATCHES(word, status_and_hints) && !is_simple_hint) || MATCHES(word, others) ||
	       is_unprivileged_half;
}

static int check_arm_instruction(const struct tapline_code *code, struct tapline_error *error)
{
	uint32_t word = word_at(code, 0);

	if ((word & 0x0fffffff) == 0x012fff1f)
		return refuse_instruction(error, "a probe would make `bx pc` land 4 bytes short");
	if (arm_kernel_refuses(word, code->in_kernel))
		return refuse_instruction(error, "the kernel cannot probe this instruction");
	return 0;
}

int arm_check_site(const struct tapline_code *code, struct tapline_error *error)
{
	bool thumb = arm_is_thumb(code);

	/* The kernel would accept the site, and write an ARM breakpoint over the Thumb code. */
	if (thumb && !code->in_kernel) {
		tapline_error_set(error, ENOTSUP,
		                  "this is Thumb code, and the kernel's uprobes support only ARM "
		                  "code: a probe would never fire, and could corrupt the program");
		return tapline_fail_hint(error, "build the program with -marm");
	}
	if (code->in_kernel && is_needed_by_trap(code->symbol_name))
		return tapline_fail(
			error, ENOTSUP,
			"the kernel's trap handler runs this code, so a probe would hang it");
	const char *mark = mapping_symbol_of(code);

	if (mark && !code->in_kernel && (!mark[0] || mark[1] != 'a'))
		return tapline_fail(error, ENOTSUP,
		                    "no symbol says that this is ARM code, and a probe would "
		                    "corrupt Thumb code or data");
	if (code->address % (thumb ? 2 : 4))
		return tapline_fail(error, EINVAL,
		                    "not an instruction boundary: %s instructions take %s bytes",
		                    thumb ? "Thumb" : "ARM", thumb ? "2 or 4" : "4");
	if (is_in_atomic_sequence(code, thumb ? &thumb_atomics : &arm_atomics))
		return refuse_atomic_sequence(error);
	return !thumb && code->length >= 4 ? check_arm_instruction(code, error) : 0;
}

/* A kernel function starts with two nops, after any `bti`. The second becomes ftrace's call. */
static bool is_ftrace_site(const struct tapline_code *code)
{
	uint64_t offset = code->address - code->symbol_value;

	if (code->length == 0)
		return offset == 4;
	return (offset == 4 || offset == 8) && word_at(code, 0) == ARM64_NOP &&
	       word_at(code, 4) != ARM64_NOP;
}

/* Some kernels run a copy of these, at an address where they mean something else. */
static bool arm64_kernel_steps_wrongly(uint32_t word, bool in_kernel)
{
	static const struct pattern patterns[] = {
		{ 0xff000010, 0x54000010 }, /* bc.cond */
		{ 0x7e000000, 0x74000000 }, /* cbgt and the like */
		{ 0x3f000000, 0x1c000000 }, /* ldr of a literal, into a vector register */
		{ 0x3b200c00, 0x19000400 }, /* the three steps of a copy or a fill */
		{ 0xffc0001f, 0x5500001f }, /* signatures made of the program counter: retaasppc */
		{ 0xffc0001f, 0xf380001f }, /* autiasppc */
		{ 0xffffdbff, 0xdac183fe }, /* paciasppc */
	};

	/* Older kernels load a program's literal themselves, and oops. */
	return MATCHES(word, patterns) || (!in_kernel && (word & 0x3f000000) == 0x18000000);
}

static bool arm64_kernel_refuses(uint32_t word)
{
	static const struct pattern harmless_hints[] = {
		{ 0xffffffff, ARM64_NOP },  { 0xffffffff, 0xd50320ff }, /* xpaclri */
		{ 0xffffffbf, 0xd503211f },                             /* pacia1716, pacib1716 */
		{ 0xffffff9f, 0xd503231f },                             /* paciasp and the like */
		{ 0xffffff3f, 0xd503241f },                             /* bti */
	};
	static const struct pattern patterns[] = {
		{ 0xfffff01f, 0xd503201f }, /* other hints, such as autiasp */
		{ 0xff000000, 0xd4000000 }, /* svc, brk */
		{ 0xfff8f01f, 0xd500401f }, /* msr */
		{ 0xfff00000, 0xd5100000 },
		{ 0xffffffe0, 0xd53b4220 }, /* mrs of the interrupt masks */
		{ 0xfe1f0800, 0xd61f0800 }, /* branches that authenticate */
		{ 0xffffffff, 0xd69f03e0 }, /* eret */
		{ 0xff000000, 0xd8000000 }, /* prfm of a literal */
		{ 0x3f800000, 0x08000000 }, /* casp, and exclusives */
	};

	return MATCHES(word, patterns) && !MATCHES(word, harmless_hints);
}

int arm64_check_site(const struct tapline_code *code, struct tapline_error *error)
{
	uint32_t word = word_at(code, 0);

	if (code->address % 4)
		return tapline_fail(error, EINVAL,
		                    "not an instruction boundary: arm64 instructions take 4 bytes");
	if (code->in_kernel && is_ftrace_site(code)) {
		tapline_error_set(error, EINVAL, "arm64 keeps this instruction for ftrace's call");
		return tapline_fail_hint(error,
		                         "probe the function's start, or 4 bytes further on");
	}
	if (is_in_atomic_sequence(code, &arm64_atomics))
		return refuse_atomic_sequence(error);
	if (arm64_kernel_steps_wrongly(word, code->in_kernel))
		return refuse_instruction(error, "a probe would change what this instruction does");
	if (arm64_kernel_refuses(word))
		return refuse_instruction(error, "the kernel cannot probe this instruction");
	return 0;
}
