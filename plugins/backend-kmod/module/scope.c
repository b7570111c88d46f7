/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Whose hits are recorded. Members are bits of a map indexed by process id, so a handler needs no
 * lock. Each new process sets or clears its own bit, so an id that is used again needs no care.
 */
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "trace.h"

static bool expects(const struct scope *scope, struct task_struct *task)
{
	if (scope->members && !test_bit(task->tgid, scope->members))
		return false;
	for (u32 i = 0; i < scope->excluded_count; i++)
		if (task_tgid(task) == scope->excluded[i])
			return false;
	return true;
}

bool scope_expects_current(const struct scope *scope)
{
	return expects(scope, current);
}

bool scope_expects_memory(const struct scope *scope, const struct mm_struct *memory)
{
	struct task_struct *process, *thread;
	bool is_expected = false;

	if (memory == current->mm)
		return expects(scope, current);
	if (!scope->members)
		return true;
	rcu_read_lock();
	for_each_process(process)
	{
		if (!expects(scope, process))
			continue;
		for_each_thread(process, thread) is_expected |= READ_ONCE(thread->mm) == memory;
	}
	rcu_read_unlock();
	return is_expected;
}

bool scope_has_current(const struct scope *scope)
{
	/* The exec id changes where perf enables its events for a command. */
	if (scope->command && current->tgid == scope->command &&
	    current->self_exec_id == scope->command_exec_id)
		return false;
	return scope_expects_current(scope);
}

static int before_first_run(struct kprobe *probe, struct pt_regs *regs)
{
	struct scope *scope = container_of(probe, struct scope, fork_probe);
#ifdef CONFIG_ARM
	const struct task_struct *child = (void *)regs->ARM_r0;
#else
	const struct task_struct *child = (void *)regs_get_kernel_argument(regs, 0);
#endif

	if (child->pid == child->tgid)
		assign_bit(child->tgid, scope->members, scope_has_current(scope));
	return 0;
}

/* A kprobe, since a kernel built without tracefs has no tracepoints either. */
static int follow_forks(struct scope *scope)
{
	int error;

	scope->members = vzalloc(BITS_TO_LONGS(PID_MAX_LIMIT + 1) * sizeof(long));
	if (!scope->members)
		return -ENOMEM;
	scope->fork_probe.symbol_name = "wake_up_new_task";
	scope->fork_probe.pre_handler = before_first_run;
	error = register_kprobe(&scope->fork_probe);
	scope->follows_forks = error == 0;
	return error;
}

/* Any thread's id stands for its process. The caller puts the task. */
static struct task_struct *find_task(u64 array, u32 index)
{
	struct task_struct *task;
	s32 number;

	if (get_user(number, (s32 __user *)u64_to_user_ptr(array) + index))
		return ERR_PTR(-EFAULT);
	rcu_read_lock();
	task = get_pid_task(find_vpid(number), PIDTYPE_PID);
	rcu_read_unlock();
	return task ? task : ERR_PTR(-ESRCH);
}

static int exclude(struct scope *scope, const struct kmod_configuration *configuration)
{
	scope->excluded = kcalloc(configuration->excluded_count, sizeof(struct pid *), GFP_KERNEL);
	if (!scope->excluded)
		return -ENOMEM;
	for (u32 i = 0; i < configuration->excluded_count; i++) {
		struct task_struct *task = find_task(configuration->excluded_pids, i);
		struct pid *process;

		if (task == ERR_PTR(-ESRCH))
			continue;
		if (IS_ERR(task))
			return PTR_ERR(task);
		process = get_task_pid(task, PIDTYPE_TGID);
		if (process)
			scope->excluded[scope->excluded_count++] = process;
		put_task_struct(task);
	}
	return 0;
}

static int include(struct scope *scope, const struct kmod_configuration *configuration)
{
	for (u32 i = 0; i < configuration->pid_count; i++) {
		struct task_struct *task = find_task(configuration->pids, i);

		if (IS_ERR(task))
			return PTR_ERR(task);
		if (configuration->scope == KMOD_SCOPE_COMMAND) {
			scope->command_exec_id = READ_ONCE(task->self_exec_id);
			scope->command = task->tgid;
		}
		set_bit(task->tgid, scope->members);
		put_task_struct(task);
	}
	return 0;
}

int scope_create(struct scope *scope, const struct kmod_configuration *configuration)
{
	int error;

	scope->namespace = get_pid_ns(task_active_pid_ns(current));
	error = exclude(scope, configuration);
	if (error || configuration->scope == KMOD_SCOPE_ALL)
		return error;
	error = follow_forks(scope);
	return error ? error : include(scope, configuration);
}

struct kprobe *scope_release_probe(struct scope *scope)
{
	if (!scope->follows_forks)
		return NULL;
	scope->follows_forks = false;
	return &scope->fork_probe;
}

void scope_destroy(struct scope *scope)
{
	if (scope_release_probe(scope))
		unregister_kprobe(&scope->fork_probe);
	for (u32 i = 0; i < scope->excluded_count; i++)
		put_pid(scope->excluded[i]);
	if (scope->namespace)
		put_pid_ns(scope->namespace);
	kfree(scope->excluded);
	vfree(scope->members);
	memset(scope, 0, sizeof(*scope));
}
