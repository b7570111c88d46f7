/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The probes' handlers. They may call probed code: kprobes runs one handler at a time on a CPU, and
 * counts any hit inside it as missed.
 */
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/pid_namespace.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "trace.h"

#define MAX_PROBES_AT_AN_ADDRESS 256

static bool is_running(const struct trace *trace)
{
	return READ_ONCE(trace->state) == TRACE_RUNNING;
}

static bool is_wanted(const struct trace *trace)
{
	return is_running(trace) && scope_has_current(&trace->scope);
}

static s32 current_id(const struct trace *trace, enum pid_type type)
{
	if (trace->scope.namespace->level > 0)
		return __task_pid_nr_ns(current, type, trace->scope.namespace);
	return type == PIDTYPE_TGID ? current->tgid : current->pid;
}

/* A handler cannot be preempted, which keeps the task's cgroups in place as RCU's lock would. */
static u64 current_cgroup(void)
{
#ifdef CONFIG_CGROUPS
	return cgroup_id(rcu_dereference_raw(current->cgroups)->dfl_cgrp);
#else
	return 0;
#endif
}

/* What a hit in a program has read already, while it could sleep. */
struct early_values {
	u64 floats[KMOD_FLOATS_SIZE / sizeof(u64)];
	u32 size;
	u64 values[];
};

static void write_record(const struct site *site, struct ring *ring, struct pt_regs *regs,
                         const struct program_input *input, const struct early_values *early)
{
	u64 time = ktime_get_mono_fast_ns();
	struct kmod_record *record = ring_reserve(ring, site->max_record_size, time);
	u32 size;

	if (!record)
		return;
	*record = (struct kmod_record){
		.site = site->definition.outcome.site,
		.time = time,
		.address = early ? instruction_pointer(regs) : (unsigned long)site->probe.kp.addr,
		.pid = (s32)input->state[KMOD_STATE_PID],
		.tid = current_id(site->trace, PIDTYPE_PID),
	};
	memcpy(record->comm, input->comm, sizeof(record->comm));
	record->comm[sizeof(record->comm) - 1] = '\0';
	size = early ? early->size : program_capture(&site->captures, input, record + 1);
	if (early)
		memcpy(record + 1, early->values, size);
	record->values_size = size;
	size += sizeof(*record);
	if (site->definition.flags & KMOD_SITE_STACK)
		size += stack_record(site, ring, regs, record, (char *)record + size);
	record->size = size;
	ring_commit(site->trace, ring, size);
}

static struct program_input input_of(const struct site *site, struct pt_regs *regs)
{
	return (struct program_input){
		.registers = regs,
		.places = site->addresses,
		.comm = current->comm,
		.state = {
			[KMOD_STATE_PID] = current_id(site->trace, PIDTYPE_TGID),
			[KMOD_STATE_UID] = __kuid_val(current_uid()),
			[KMOD_STATE_CGROUP] = current_cgroup(),
			[KMOD_STATE_TASK] = (unsigned long)current,
			[KMOD_STATE_CPU] = raw_smp_processor_id(),
		},
	};
}

static void deliver(const struct site *site, struct pt_regs *regs,
                    const struct program_input *input, const struct early_values *early)
{
	struct ring *ring = this_cpu_ptr(site->trace->rings);

	if (READ_ONCE(ring->writing)) {
		ring->missed_hits++;
		return;
	}
	WRITE_ONCE(ring->writing, true);
	WRITE_ONCE(ring->shared->writing, true);
	barrier();
	write_record(site, ring, regs, input, early);
	smp_store_release(&ring->shared->writing, false);
	WRITE_ONCE(ring->writing, false);
}

static bool is_accepted(const struct site *site, const struct program_input *input)
{
	return site->filter.count == 0 || program_accepts(&site->filter, input);
}

static void handle(const struct site *site, struct pt_regs *regs)
{
	struct program_input input = input_of(site, regs);

	if (is_accepted(site, &input))
		deliver(site, regs, &input, NULL);
}

void hit_program(const struct site *site, struct pt_regs *regs)
{
	u64 address = instruction_pointer(regs);
	struct program_input input;
	struct early_values *early;
	unsigned long flags;

	if (!is_wanted(site->trace))
		return;
	early = kvzalloc(sizeof(*early) + site->captures.max_size, GFP_KERNEL);
	if (!early) {
		this_cpu_inc(site->trace->rings->missed_hits);
		return;
	}
	rcu_read_lock();
	input = input_of(site, regs);
	rcu_read_unlock();
	input.places = &address;
	input.state[KMOD_STATE_THREAD_POINTER] = thread_pointer_read();
	if ((site->filter.reads_floats || site->captures.reads_floats) &&
	    thread_floats_read(early->floats))
		input.floats = early->floats;
	if (is_accepted(site, &input)) {
		early->size = program_capture(&site->captures, &input, early->values);
		/* A kprobe in an interrupt would find the ring busy. */
		local_irq_save(flags);
		deliver(site, regs, &input, early);
		local_irq_restore(flags);
	}
	kvfree(early);
}

int hit_instruction(struct kprobe *probe, struct pt_regs *regs)
{
	const struct site *site = container_of(probe, struct site, probe.kp);

	if (is_wanted(site->trace))
		handle(site, regs);
	return 0;
}

/*
 * Stands in front of the kernel's own handler for a return probe's call. That one counts misses
 * without a lock and for every task; here the count is exact, and other tasks never take a slot.
 */
int hit_call(struct kprobe *probe, struct pt_regs *regs)
{
	const struct site *site = container_of(probe, struct site, probe.kp);
	struct ring *ring;

	if (!is_running(site->trace) || !scope_expects_current(&site->trace->scope))
		return 0;
	ring = this_cpu_ptr(site->trace->rings);
	ring->return_awaited = false;
	site->await_return(probe, regs);
	if (ring->return_awaited)
		unwind_note_trampoline(regs);
	else
		ring->missed_returns++;
	return 0;
}

/* NULL once the probe is being unregistered. */
static const struct site *site_of(struct kretprobe_instance *instance)
{
#if LINUX_BEFORE(5, 11)
	struct kretprobe *probe = instance->rp;
#else
	struct kretprobe *probe = get_kretprobe(instance);
#endif

	return probe ? container_of(probe, struct site, probe) : NULL;
}

int hit_call_awaited(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	const struct site *site = site_of(instance);

	if (!site)
		return 1;
	this_cpu_ptr(site->trace->rings)->return_awaited = true;
	return 0;
}

int hit_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	const struct site *site = site_of(instance);
	struct pt_regs __maybe_unused returned;

	if (!site || !is_wanted(site->trace))
		return 0;
#if LINUX_BEFORE(5, 16) && !defined(CONFIG_KRETPROBE_ON_RETHOOK)
	/* The program counter is still the trampoline's. On ARM its slot is the caller's stack. */
	returned = *regs;
	regs = &returned;
	instruction_pointer_set(regs, (unsigned long)instance->ret_addr);
#endif
	this_cpu_ptr(site->trace->rings)->in_return = true;
	handle(site, regs);
	this_cpu_ptr(site->trace->rings)->in_return = false;
	return 0;
}

#if LINUX_BEFORE(5, 14)
/*
 * These kernels count each fault in a handler as a miss, and then call this. Except in a return's
 * handler, they count it for every probe at the address. Those form a ring, which this probe may
 * just have left, so the walk has a bound.
 */
static int note_fault(struct kprobe *probe, struct pt_regs *regs, int trap)
{
	struct site *site = container_of(probe, struct site, probe.kp);
	int left = this_cpu_ptr(site->trace->rings)->in_return ? 1 : MAX_PROBES_AT_AN_ADDRESS;
	struct kprobe *each = probe;

	do {
		if (each->fault_handler == note_fault)
			atomic_long_inc(&container_of(each, struct site, probe.kp)->faults);
		each = list_entry_rcu(each->list.next, struct kprobe, list);
	} while (each != probe && --left > 0);
	return 0;
}
#endif

void hit_watch_faults(struct site *site)
{
	atomic_long_set(&site->faults, 0);
#if LINUX_BEFORE(5, 14)
	WRITE_ONCE(site->probe.kp.fault_handler, note_fault);
#endif
}
