/* SPDX-License-Identifier: MIT */
/* Steps by frame pointer, and over the frames that the kernel builds for signals. */
#include "arch-arm/arm.h"

struct abi {
	uint32_t word;
	uint32_t sp, lr, pc;
};

static const struct abi arm_abi = { 4, ARM_SP, ARM_LR, ARM_PC };
static const struct abi arm64_abi = { 8, ARM64_SP, ARM64_LR, ARM64_PC };

/* Where a frame keeps what its caller needs, in words from the frame pointer. */
struct frame_record {
	uint32_t fp;
	int saved_fp, saved_lr, caller_sp;
};

static bool follow_record(const struct tapline_walk *walk, const struct abi *abi,
                          const struct frame_record *layout)
{
	struct tapline_registers *registers = walk->registers;
	uint64_t fp = registers->values[layout->fp];
	uint64_t record = fp + (uint64_t)layout->saved_fp * abi->word;
	uint64_t caller_fp, caller;

	if (!tapline_register_is_known(registers, layout->fp) || fp % abi->word ||
	    record < registers->values[abi->sp] ||
	    !walk->read(walk, record, abi->word, &caller_fp) ||
	    !walk->read(walk, fp + (uint64_t)layout->saved_lr * abi->word, abi->word, &caller) ||
	    !walk->is_return(walk, caller))
		return false;
	registers->known = 0;
	tapline_register_set(registers, abi->pc, caller);
	tapline_register_set(registers, abi->sp, fp + (uint64_t)layout->caller_sp * abi->word);
	tapline_register_set(registers, layout->fp, caller_fp);
	return true;
}

/*
 * Whether the link register still names the caller. After a call it points into the function
 * itself, somewhere up to pc.
 */
static bool link_is_live(const struct tapline_walk *walk, const struct abi *abi)
{
	uint64_t lr = walk->registers->values[abi->lr];

	return walk->innermost && tapline_register_is_known(walk->registers, abi->lr) &&
	       walk->is_return(walk, lr) && walk->function &&
	       (lr < walk->function || (lr & ~ARM_THUMB_BIT) > walk->registers->values[abi->pc]);
}

static bool step(const struct tapline_walk *walk, const struct abi *abi,
                 const struct frame_record *layouts, size_t count)
{
	struct tapline_registers *registers = walk->registers;
	struct tapline_registers before = *registers;
	bool in_link = link_is_live(walk, abi);
	bool stepped = false;

	for (size_t i = 0; i < count && !stepped; i++)
		stepped = follow_record(walk, abi, &layouts[i]);
	if (!in_link || (stepped && registers->values[abi->pc] == before.values[abi->lr]))
		return stepped;

	/* The function has no frame of its own, or none yet: that one was its caller's. */
	*registers = before;
	registers->known &= ~(UINT64_C(1) << abi->lr);
	tapline_register_set(registers, abi->pc, before.values[abi->lr]);
	return true;
}

bool arm_step(const struct tapline_walk *walk)
{
	/* gcc's Thumb frames have no record at a fixed distance from r7. */
	static const struct frame_record thumb[] = { { ARM_THUMB_FP, 0, 1, 2 } };
	static const struct frame_record arm[] = {
		{ ARM_FP, -1, 0, 1 },  /* gcc */
		{ ARM_FP, -3, -1, 1 }, /* gcc -mapcs-frame */
		{ ARM_FP, 0, 1, 2 },   /* clang */
	};

	if ((walk->function | walk->registers->values[ARM_PC]) & ARM_THUMB_BIT)
		return step(walk, &arm_abi, thumb, 1);
	return step(walk, &arm_abi, arm, sizeof(arm) / sizeof(arm[0]));
}

bool arm64_step(const struct tapline_walk *walk)
{
	static const struct frame_record record = { ARM64_FP, 0, 1, 2 };

	if (!step(walk, &arm64_abi, &record, 1))
		return false;
	/* Locals lie above the record, so the caller's stack pointer is only bounded from below. */
	walk->registers->known &= ~(UINT64_C(1) << ARM64_SP);
	return true;
}

/* A signal's context holds the general registers in order, up to pc. */
static bool restore_context(const struct tapline_walk *walk, const struct abi *abi, uint64_t offset)
{
	uint64_t context = walk->registers->values[abi->sp] + offset;
	struct tapline_registers restored = { 0 };

	if (!tapline_register_is_known(walk->registers, abi->sp))
		return false;
	for (uint32_t i = 0; i <= abi->pc; i++) {
		uint64_t value;

		if (!walk->read(walk, context + (uint64_t)i * abi->word, abi->word, &value))
			return false;
		tapline_register_set(&restored, i, value);
	}
	*walk->registers = restored;
	return true;
}

enum { SIGINFO_SIZE = 128, ARM_CONTEXT_REGISTERS = 32, ARM64_CONTEXT_REGISTERS = 184 };

/* The number of the system call that the code here makes at once, or 0. */
static uint64_t arm_system_call(const struct tapline_walk *walk, uint64_t pc)
{
	uint64_t code;

	if (!walk->read(walk, pc & ~ARM_THUMB_BIT, 8, &code))
		return 0;
	if (!(pc & ARM_THUMB_BIT)) /* mov r7, #N; svc */
		return (code & 0xff000000ffffff00) == 0xef000000e3a07000 ? code & 0xff : 0;
	if ((code & 0xffffff00) == 0xdf002700) /* movs r7, #N; svc */
		return code & 0xff;
	return (code & 0xffffff00ffff) == 0xdf000700f04f ? code >> 16 & 0xff : 0; /* with mov.w */
}

bool arm_step_over_signal(const struct tapline_walk *walk)
{
	enum { SIGRETURN = 119, RT_SIGRETURN = 173 };
	uint64_t call = arm_system_call(walk, walk->registers->values[ARM_PC]);

	if (call != SIGRETURN && call != RT_SIGRETURN)
		return false;
	return restore_context(walk, &arm_abi,
	                       (call == RT_SIGRETURN ? SIGINFO_SIZE : 0) + ARM_CONTEXT_REGISTERS);
}

bool arm64_step_over_signal(const struct tapline_walk *walk)
{
	const uint64_t rt_sigreturn = 0xd4000001d2801168; /* mov x8, #139; svc #0 */
	uint64_t code;

	/*
	 * Nothing else in the vDSO is returned to from outside it, which serves without its code.
	 */
	if (walk->read(walk, walk->registers->values[ARM64_PC], 8, &code)
	            ? code != rt_sigreturn
	            : !walk->in_vdso || walk->innermost)
		return false;
	return restore_context(walk, &arm64_abi, SIGINFO_SIZE + ARM64_CONTEXT_REGISTERS);
}
