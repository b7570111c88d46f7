/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The registers that a trap does not save. The task's copy of its floating-point registers is stale
 * until the kernel wants the unit for itself, so x86 and ARM ask for it and then read the copy.
 */
#include <linux/sched.h>
#include <linux/string.h>

#include "trace.h"

#if defined(CONFIG_X86_64)
#include <asm/fpu/api.h>
#include <asm/msr.h>

unsigned long thread_pointer_read(void)
{
	return __rdmsr(MSR_FS_BASE);
}

static const struct xregs_state *saved_state(void)
{
#if LINUX_BEFORE(5, 16)
	return &current->thread.fpu.state.xsave;
#elif LINUX_BEFORE(6, 16)
	return &current->thread.fpu.fpstate->regs.xsave;
#else
	return &((const struct fpu *)(current + 1))->fpstate->regs.xsave;
#endif
}

bool thread_floats_read(void *to)
{
	u64 used = ~0ULL;

	kernel_fpu_begin();
	memcpy(to, &saved_state()->i387, KMOD_FLOATS_SIZE);
	if (boot_cpu_has(X86_FEATURE_XSAVE))
		used = saved_state()->header.xfeatures;
	kernel_fpu_end();
	/* XSAVE does not store a set of registers that are all zero, but clears its bit. */
	if (!(used & XFEATURE_MASK_FP))
		memset(to + offsetof(struct fxregs_state, st_space), 0,
		       sizeof_field(struct fxregs_state, st_space));
	if (!(used & XFEATURE_MASK_SSE))
		memset(to + offsetof(struct fxregs_state, xmm_space), 0,
		       sizeof_field(struct fxregs_state, xmm_space));
	return true;
}

#elif defined(CONFIG_ARM64)

unsigned long thread_pointer_read(void)
{
	return read_sysreg(tpidr_el0);
}

static bool has_plain_copy(void)
{
#ifdef TIF_SME
	if (test_thread_flag(TIF_SME))
		return false;
#endif
	return !test_thread_flag(TIF_SVE);
}

/* With SVE the copy has another form, so it serves only if the thread has just lost the unit. */
bool thread_floats_read(void *to)
{
	bool is_read = system_supports_fpsimd();

	local_bh_disable();
	preempt_disable();
	if (is_read && !test_thread_flag(TIF_FOREIGN_FPSTATE))
		asm volatile(".arch_extension fp\n"
		             ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,"
		             "24,25,26,27,28,29,30,31\n"
		             "str q\\n, [%0, #16 * \\n]\n"
		             ".endr"
		             :
		             : "r"(to)
		             : "memory");
	else if (has_plain_copy())
		memcpy(to, current->thread.uw.fpsimd_state.vregs, KMOD_FLOATS_SIZE);
	else
		is_read = false;
	preempt_enable();
	local_bh_enable();
	return is_read;
}

#elif defined(CONFIG_ARM)
#include <asm/hwcap.h>
#include <asm/neon.h>

unsigned long thread_pointer_read(void)
{
	return current_thread_info()->tp_value[0];
}

bool thread_floats_read(void *to)
{
#ifdef CONFIG_KERNEL_MODE_NEON
	const struct vfp_hard_struct *saved = &current_thread_info()->vfpstate.hard;

	if (!(elf_hwcap & HWCAP_VFP))
		return false;
	kernel_neon_begin();
	memcpy(to, saved->fpregs, sizeof(saved->fpregs));
	kernel_neon_end();
	return true;
#else
	return false;
#endif
}

#else

/* Nothing is mapped there, so what rests on it is a fault. */
unsigned long thread_pointer_read(void)
{
	return 0;
}

bool thread_floats_read(void *to)
{
	return false;
}

#endif
