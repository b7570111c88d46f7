/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel's call chain, by whichever unwinder the architecture exports. */
#include <linux/sched.h>
#include <linux/stacktrace.h>

#ifdef CONFIG_X86
#include <asm/unwind.h>
#elif defined(CONFIG_ARM)
#include <asm/stacktrace.h>
#endif

#include "trace.h"

static unsigned long raw_link_register(const struct pt_regs *regs)
{
#ifdef CONFIG_ARM
	return regs->ARM_lr;
#elif defined(CONFIG_ARM64)
	return regs->regs[30];
#else
	return 0;
#endif
}

#if (defined(CONFIG_ARM) || defined(CONFIG_ARM64)) && defined(CONFIG_KRETPROBES) &&                \
	!defined(CONFIG_KRETPROBE_ON_RETHOOK) && !LINUX_BEFORE(5, 11)

/* Where return probes send returns. It is not exported, but the first such call shows it. */
static unsigned long trampoline;

void unwind_note_trampoline(const struct pt_regs *regs)
{
	if (!READ_ONCE(trampoline))
		WRITE_ONCE(trampoline, raw_link_register(regs));
}

/* `pending` runs along the task's redirected returns, the innermost first. */
static unsigned long undo_redirection(unsigned long address, struct llist_node **pending)
{
	while (address && address == READ_ONCE(trampoline) && *pending) {
		address = (unsigned long)container_of(*pending, struct kretprobe_instance, llist)
		                  ->ret_addr;
		*pending = (*pending)->next;
	}
	return address;
}

#define FIRST_REDIRECTION (current->kretprobe_instances.first)

#else

void unwind_note_trampoline(const struct pt_regs *regs)
{
}

#define undo_redirection(address, pending) ((void)(pending), (address))
#define FIRST_REDIRECTION NULL

#endif

unsigned long unwind_link_register(const struct pt_regs *regs)
{
	struct llist_node *pending = FIRST_REDIRECTION;

	return undo_redirection(raw_link_register(regs), &pending);
}

#ifdef CONFIG_X86

void unwind_kernel(const struct site *site, struct ring *ring, struct pt_regs *regs,
                   unsigned long address, struct chain *chain)
{
	/* One byte past the probe, ORC would count a one-byte push that has not yet run. */
	struct pt_regs exact = *regs;
	struct unwind_state state;
	unsigned long caller;

	exact.ip = address;
	if (!chain_add(chain, address))
		return;
	/* At a function's entry, the frame pointer is still the caller's. */
	if (IS_ENABLED(CONFIG_UNWINDER_FRAME_POINTER) && !site_is_return(site) &&
	    (site->definition.flags & KMOD_SITE_FUNCTION_START) &&
	    memory_read(&caller, regs->sp, sizeof(caller), MEMORY_KERNEL) &&
	    !chain_add(chain, caller))
		return;
	for (unwind_start(&state, current, &exact, (unsigned long *)regs->sp); !unwind_done(&state);
	     unwind_next_frame(&state)) {
		caller = unwind_get_return_address(&state);
		if (!caller || !chain_add(chain, caller))
			return;
	}
}

#elif defined(CONFIG_ARM)

struct walk {
	struct stackframe frame;
	struct chain *chain;
	struct llist_node *pending;
};

static bool add_frame(void *data, unsigned long address)
{
	struct walk *walk = data;

	/* The unwinder goes on from this frame, and would stop at a return probe's trampoline. */
	walk->frame.pc = undo_redirection(address, &walk->pending);
	return chain_add(walk->chain, walk->frame.pc);
}

#if LINUX_BEFORE(6, 2)
static int visit_frame(struct stackframe *frame, void *data)
{
	return !add_frame(data, frame->pc);
}
#else
#define visit_frame add_frame
#endif

void unwind_kernel(const struct site *site, struct ring *ring, struct pt_regs *regs,
                   unsigned long address, struct chain *chain)
{
	struct walk walk = { .chain = chain, .pending = FIRST_REDIRECTION };

	/* The return trampoline saves neither sp nor lr, and unwinding from junk is an oops. */
	if (site_is_return(site)) {
		chain_add(chain, address);
		chain->cut = true;
		return;
	}
	arm_get_current_stackframe(regs, &walk.frame);
	walk.frame.pc = address;
	/*
	 * The unwinder knows that nothing has been pushed yet only at the start of some functions.
	 */
	if (site->definition.flags & KMOD_SITE_FUNCTION_START) {
		chain_add(chain, address);
		walk.frame.pc = regs->ARM_lr;
	}
	walk_stackframe(&walk.frame, visit_frame, &walk);
}

#else

/* The chain of the handler itself passes through the hit. What comes before that is dropped. */
void unwind_kernel(const struct site *site, struct ring *ring, struct pt_regs *regs,
                   unsigned long address, struct chain *chain)
{
	unsigned int room = chain->room + UNWIND_SPARE_FRAMES;
	unsigned int count = 0, at = 0;

#ifdef CONFIG_STACKTRACE
	count = stack_trace_save(ring->frames, room, 0);
#endif
	while (at < count && ring->frames[at] != address)
		at++;
	chain_add(chain, address);
	chain->cut |= at == count || count == room;
	while (++at < count && chain_add(chain, ring->frames[at]))
		;
}

#endif
