/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads that may fail. At a site in the kernel no page is faulted in, and no lock is taken. */
#include <linux/sched.h>
#include <linux/uaccess.h>

#include "program.h"

/* Not copy_from_user_nofault(): in some kernels, its hardening checks take the vmalloc lock. */
static bool read_user(void *to, const void __user *from, size_t size)
{
	unsigned long left;

	/* A kernel thread borrows the page tables of whoever ran before it. */
	if (!current->mm)
		return false;
#ifdef CONFIG_X86
	left = copy_from_user_nmi(to, from, size);
#else
	if (!access_ok(from, size))
		return false;
	pagefault_disable();
	left = raw_copy_from_user(to, from, size);
	pagefault_enable();
#endif
	return left == 0;
}

bool memory_read(void *to, unsigned long address, size_t size, enum memory_kind kind)
{
	/* NULL is the usual bad pointer, and a fault costs more than all the rest of a hit. */
	if (address < PAGE_SIZE)
		return false;
	if (kind == MEMORY_PROGRAM)
		return copy_from_user(to, (const void __user *)address, size) == 0;
	/* Debuginfo does not mark __user pointers, but here the address itself tells. */
	if (IS_ENABLED(CONFIG_ARCH_HAS_NON_OVERLAPPING_ADDRESS_SPACE) && address < TASK_SIZE)
		kind = MEMORY_USER;
	if (kind == MEMORY_USER)
		return read_user(to, (const void __user *)address, size);
	return copy_from_kernel_nofault(to, (const void *)address, size) == 0;
}
