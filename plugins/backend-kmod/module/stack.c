/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a record holds of the stack: the chain, and the user's registers and stack, as perf's do. */
#include <linux/compat.h>
#include <linux/perf_event.h>
#include <linux/sched/task_stack.h>

#include "trace.h"

#define CHAIN_MARKERS 2
#define FIRST_FRAME_MARGIN 64

/*
 * No program has a stack this low, but registers that are no frame pointers often hold as little.
 */
#define LOWEST_FRAME 65536

static bool copies_kernel_stack(const struct site *site)
{
	return IS_ENABLED(CONFIG_ARM) && !site_is_return(site) && !site_is_in_program(site) &&
	       (site->definition.flags & KMOD_SITE_KERNEL_STACK);
}

u32 stack_max_size(const struct site *site)
{
	const struct kmod_configuration *configuration = &site->trace->configuration;

	return (configuration->stack_depth + CHAIN_MARKERS) * sizeof(u64) +
	       (copies_kernel_stack(site) ? KMOD_MAX_KERNEL_STACK : 0) +
	       KMOD_ALIGN(sizeof(struct pt_regs)) + configuration->user_stack_size;
}

/* A task's stack and an interrupt's are both aligned to their size. */
static u32 copy_kernel_stack(struct kmod_kernel_stack *to, struct pt_regs *regs)
{
	unsigned long from = kernel_stack_pointer(regs);
	u32 size = min_t(u32, ALIGN(from, THREAD_SIZE) - from, KMOD_MAX_KERNEL_STACK - sizeof(*to));

	to->stack_pointer = from;
#ifdef CONFIG_ARM
	to->frame_pointer = frame_pointer(regs);
#endif
	return memory_read(to + 1, from, size, MEMORY_KERNEL) ? sizeof(*to) + size : 0;
}

static bool has_user_side(void)
{
	return current->mm && !(current->flags & (PF_KTHREAD | PF_IO_WORKER));
}

static u8 user_word_size(struct pt_regs *user)
{
#ifdef CONFIG_X86_64
	return user_64bit_mode(user) ? 8 : 4;
#elif defined(CONFIG_ARM64)
	return compat_user_mode(user) ? 4 : 8;
#else
	return sizeof(long);
#endif
}

/* Where a frame record is the caller's frame pointer, then the return address. Else 0. */
static unsigned long user_frame(struct pt_regs *user)
{
#ifdef CONFIG_X86
	return user->bp;
#elif defined(CONFIG_ARM64)
	return compat_user_mode(user) ? 0 : user->regs[29];
#else
	return 0;
#endif
}

static bool read_frame(unsigned long address, u8 word_size, unsigned long frame[2])
{
	u32 narrow[2];

	/* A fault costs more than all the rest of a hit. */
	if (address < LOWEST_FRAME || address % word_size != 0)
		return false;
	if (word_size == sizeof(long))
		return memory_read(frame, address, 2 * sizeof(long), MEMORY_USER);
	if (!memory_read(narrow, (u32)address, sizeof(narrow), MEMORY_USER))
		return false;
	frame[0] = narrow[0];
	frame[1] = narrow[1];
	return true;
}

/* The chain's room ends a cycle. The reader checks that each address is code. */
static void follow_user_frames(struct pt_regs *user, struct chain *chain)
{
	unsigned long frame[2] = { user_frame(user), instruction_pointer(user) };

	chain->entries[chain->length++] = PERF_CONTEXT_USER;
	while (chain_add(chain, frame[1]) && read_frame(frame[0], user_word_size(user), frame) &&
	       frame[1] < TASK_SIZE)
		;
}

static void copy_user_registers(struct pt_regs *to, struct pt_regs *user)
{
	*to = *user;
#ifdef CONFIG_ARM64
	/* A 32-bit program's reader expects its program counter as r15. */
	if (compat_user_mode(user)) {
		to->regs[15] = user->pc;
		to->regs[30] = user->compat_lr;
		to->sp = user->compat_sp;
	}
#endif
}

/* Page by page, up to the end of the stack or the first page that is not in memory. */
static u32 copy_user_stack(char *to, unsigned long from, u32 size)
{
	/* Above the main thread's first frame come the environment, and then a costly fault. */
	unsigned long to_first_frame = READ_ONCE(current->mm->start_stack) - from;
	u32 copied = 0;

	if (to_first_frame < size)
		size = min_t(u32, size, to_first_frame + FIRST_FRAME_MARGIN);
	while (copied < size) {
		u32 piece = min_t(u32, size - copied, PAGE_SIZE - offset_in_page(from + copied));

		if (!memory_read(to + copied, from + copied, piece, MEMORY_USER))
			break;
		copied += piece;
	}
	return copied;
}

static void follow_kernel_frames(const struct site *site, struct ring *ring, struct pt_regs *regs,
                                 struct kmod_record *record, struct chain *chain)
{
	chain->entries[chain->length++] = PERF_CONTEXT_KERNEL;
	/* Not the program counter at an entry: x86 has moved it one byte on. */
	unwind_kernel(site, ring, regs,
	              site_is_return(site) ? instruction_pointer(regs)
	                                   : (unsigned long)site->probe.kp.addr,
	              chain);
	if (!site_is_return(site))
		record->link_register = unwind_link_register(regs);
}

/* The reader can write to the ring, so nothing is read back from the record. */
u32 stack_record(const struct site *site, struct ring *ring, struct pt_regs *regs,
                 struct kmod_record *record, void *to)
{
	const struct kmod_configuration *wanted = &site->trace->configuration;
	struct pt_regs *user = has_user_side() ? task_pt_regs(current) : NULL;
	struct chain chain = { .entries = to, .room = wanted->stack_depth };
	u32 size, copied;

	if (!site_is_in_program(site))
		follow_kernel_frames(site, ring, regs, record, &chain);
	if (user && wanted->follow_user_frames && !chain.cut)
		follow_user_frames(user, &chain);
	else if (site_is_in_program(site))
		chain.entries[chain.length++] = PERF_CONTEXT_USER;
	record->chain_length = chain.length;
	record->chain_cut = chain.cut;
	size = chain.length * sizeof(u64);
	copied = copies_kernel_stack(site) ? copy_kernel_stack(to + size, regs) : 0;
	record->kernel_stack_size = copied;
	size += KMOD_ALIGN(copied);
	if (!user || wanted->user_stack_size == 0)
		return size;

	copy_user_registers(to + size, user);
	record->user_word_size = user_word_size(user);
	record->user_registers_size = sizeof(*user);
	size += KMOD_ALIGN(sizeof(*user));
	copied = copy_user_stack(to + size, user_stack_pointer(user), wanted->user_stack_size);
	record->user_stack_size = copied;
	return size + KMOD_ALIGN(copied);
}
