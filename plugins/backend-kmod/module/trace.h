/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The module's own structures. Functions marked "at a hit" run in any context, NMI included, with
 * preemption off: they neither sleep, allocate nor lock.
 */
#ifndef TAPLINE_KMOD_TRACE_H
#define TAPLINE_KMOD_TRACE_H

#include <linux/irq_work.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/version.h>
#include <linux/wait.h>

#include "program.h"

#define LINUX_BEFORE(major, minor) (LINUX_VERSION_CODE < KERNEL_VERSION(major, minor, 0))

#if LINUX_BEFORE(5, 10)
#error "tapline needs Linux 5.10 or later"
#endif

/* Only its own CPU writes to it. The reader can write `shared`, so nothing here relies on that. */
struct ring {
	struct kmod_ring_state *shared;
	char *data;
	u32 size;
	u32 head;
	bool writing;
	bool return_awaited; /* set by the entry handler of a return probe */
	bool in_return;      /* the handler that runs is a return's */
	u64 lost;
	u64 missed_returns;
	u64 missed_hits;
	unsigned long *frames; /* room for stack_trace_save() */
};

struct scope {
	struct pid_namespace *namespace;
	struct pid **excluded;
	u32 excluded_count;
	unsigned long *members; /* a bit for each process id; NULL: every process */
	/* The command is left out for as long as it has this exec id. */
	pid_t command;
	u64 command_exec_id;
	struct kprobe fork_probe;
	bool follows_forks;
};

enum trace_state { TRACE_NEW, TRACE_GREETED, TRACE_CONFIGURED, TRACE_RUNNING, TRACE_STOPPED };

struct trace {
	enum trace_state state;
	struct kmod_configuration configuration;
	struct scope scope;
	struct ring __percpu *rings;
	struct kmod_control *control;
	struct irq_work wake_up;
	wait_queue_head_t readers;

	/* Guards what follows, and changes of state. No handler takes it. */
	struct mutex lock;
	struct site **sites_by_number;
	struct list_head sites; /* in the order of adding */
	void **batch;           /* room to unregister every probe in one call */
	struct list_head notices;
	u32 notice_count;
	u64 missed_hits; /* of probes that are no longer registered */

	fl_owner_t owner;
	struct list_head link;
};

struct block_offset {
	bool known;
	u8 block;
	u32 offset;
};

struct site {
	struct kretprobe probe; /* only its kprobe is used, unless the site is a return */
	kprobe_pre_handler_t await_return;
	struct program_probe *program_probe; /* in place of both, in a program */
	struct trace *trace;
	struct kmod_site definition;
	struct program filter;
	struct program captures;
	u64 *addresses; /* of the places, now */
	u32 max_record_size;

	struct kmod_place *places;
	struct block_offset *earlier; /* where each was in the module, when the site was added */
	struct module *module;        /* that it is registered in */
	bool registered;
	bool enabled;
	atomic_long_t faults; /* that the kernel has counted as misses */
	long missed_before_start;
	struct list_head link;
};

static inline bool site_is_return(const struct site *site)
{
	return site->definition.flags & KMOD_SITE_RETURN;
}

static inline bool site_is_in_program(const struct site *site)
{
	return site->definition.flags & KMOD_SITE_PROGRAM;
}

/* site.c. Call these with the trace's lock held. */
int site_add(struct trace *trace, struct kmod_site *definition);
int site_enable(struct trace *trace, struct kmod_outcome *outcome);
/* Leaves its verdict in the definition's outcome. `module` is NULL for the kernel. */
void site_register(struct site *site, struct module *module);
/* Those in one module, or all for NULL. No handler of theirs is running on return. */
void sites_unregister(struct trace *trace, const struct module *module);
void sites_start(struct trace *trace);
u64 sites_missed_hits(const struct trace *trace);
void sites_free(struct trace *trace);

/* uprobe.c. Call these with the trace's lock held. */
int program_probe_add(struct site *site);
/* No handler of theirs is running on return. */
void program_probes_remove(struct trace *trace);

/* thread.c: of the current thread, which has trapped in a program. */
unsigned long thread_pointer_read(void);
/* `to` has KMOD_FLOATS_SIZE bytes. False if they cannot be had. */
bool thread_floats_read(void *to);

/* modules.c */
int modules_watch(void);
void modules_unwatch(void);
void modules_subscribe(struct trace *trace);
void modules_unsubscribe(struct trace *trace);
/* Registers a new site if its module is there; otherwise the site waits for it. */
void modules_register_site(struct site *site);
int modules_take_notice(struct trace *trace, struct kmod_notice *notice);

/* scope.c */
int scope_create(struct scope *scope, const struct kmod_configuration *configuration);
/* Hands over the probe that follows forks, if there is one, for the caller to unregister. */
struct kprobe *scope_release_probe(struct scope *scope);
void scope_destroy(struct scope *scope);
/* The first two run at a hit. A command is expected even before its exec. */
bool scope_has_current(const struct scope *scope);
bool scope_expects_current(const struct scope *scope);
bool scope_expects_memory(const struct scope *scope, const struct mm_struct *memory);

/* ring.c */
int rings_create(struct trace *trace);
void rings_destroy(struct trace *trace);
int rings_map(struct trace *trace, struct vm_area_struct *area);
bool rings_need_draining(const struct trace *trace);
/* At a hit. NULL if there is no room, and then the loss is counted. */
void *ring_reserve(struct ring *ring, u32 size, u64 time);
void ring_commit(struct trace *trace, struct ring *ring, u32 size);

/* hit.c: the handlers. */
int hit_instruction(struct kprobe *probe, struct pt_regs *regs);
int hit_call(struct kprobe *probe, struct pt_regs *regs);
int hit_call_awaited(struct kretprobe_instance *instance, struct pt_regs *regs);
int hit_return(struct kretprobe_instance *instance, struct pt_regs *regs);
void hit_watch_faults(struct site *site);
/* Unlike the others, it may sleep. */
void hit_program(const struct site *site, struct pt_regs *regs);

/* stack.c */
u32 stack_max_size(const struct site *site);
/* At a hit. Writes the parts of the record that follow its values to `to`; returns their size. */
u32 stack_record(const struct site *site, struct ring *ring, struct pt_regs *regs,
                 struct kmod_record *record, void *to);

/* unwind.c: all at a hit. */
#define UNWIND_SPARE_FRAMES 32 /* those of the handler and the trap */

struct chain {
	u64 *entries;
	u32 length;
	u32 room; /* for more addresses; markers take none */
	bool cut;
};

static inline bool chain_add(struct chain *chain, unsigned long address)
{
	if (chain->room == 0) {
		chain->cut = true;
		return false;
	}
	chain->room--;
	chain->entries[chain->length++] = address;
	return true;
}

/* Adds `address`, where the task is, and its callers. */
void unwind_kernel(const struct site *site, struct ring *ring, struct pt_regs *regs,
                   unsigned long address, struct chain *chain);
unsigned long unwind_link_register(const struct pt_regs *regs);
/* Just after a return probe has redirected the return. */
void unwind_note_trampoline(const struct pt_regs *regs);

#endif
