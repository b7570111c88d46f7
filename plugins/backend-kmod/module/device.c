/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* /dev/tapline: the life cycle of a trace. */
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/log2.h>
#include <linux/miscdevice.h>
#include <linux/poll.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "trace.h"

#if !defined(CONFIG_KPROBES) || !defined(CONFIG_SYSFS)
#error "tapline needs a kernel with CONFIG_KPROBES and CONFIG_SYSFS"
#endif

union argument {
	struct kmod_greeting greeting;
	struct kmod_configuration configuration;
	struct kmod_site site;
	struct kmod_outcome outcome;
	struct kmod_notice notice;
	struct kmod_misses misses;
};

/* Mapping and polling read the state without the lock, and then rely on the rings. */
static void enter(struct trace *trace, enum trace_state state)
{
	smp_store_release(&trace->state, state);
}

static bool has_rings(const struct trace *trace)
{
	return smp_load_acquire(&trace->state) >= TRACE_CONFIGURED;
}

static int greet(struct trace *trace, struct kmod_greeting *greeting)
{
	bool understood = greeting->version == KMOD_VERSION;

	*greeting = (struct kmod_greeting){ .version = KMOD_VERSION, .cpu_count = nr_cpu_ids };
	if (!understood)
		return -EPROTO;
	if (trace->state == TRACE_NEW)
		enter(trace, TRACE_GREETED);
	return 0;
}

static bool is_valid(const struct kmod_configuration *wanted)
{
	u32 max_pids = wanted->scope == KMOD_SCOPE_PROCESSES ? KMOD_MAX_PIDS
	                                                     : wanted->scope == KMOD_SCOPE_COMMAND;

	return wanted->scope <= KMOD_SCOPE_COMMAND && wanted->pid_count <= max_pids &&
	       (wanted->pid_count > 0 || wanted->scope == KMOD_SCOPE_ALL) &&
	       wanted->excluded_count <= KMOD_MAX_EXCLUDED &&
	       wanted->site_count <= KMOD_MAX_SITES && is_power_of_2(wanted->ring_size) &&
	       wanted->ring_size >= PAGE_SIZE && wanted->ring_size <= KMOD_MAX_RING &&
	       wanted->stack_depth <= KMOD_MAX_CHAIN &&
	       wanted->user_stack_size <= KMOD_MAX_USER_STACK && wanted->user_stack_size % 8 == 0;
}

static void unconfigure(struct trace *trace)
{
	scope_destroy(&trace->scope);
	rings_destroy(trace);
	kvfree(trace->sites_by_number);
	kvfree(trace->batch);
	trace->sites_by_number = NULL;
	trace->batch = NULL;
}

static int configure(struct trace *trace, const struct kmod_configuration *wanted)
{
	int error = -ENOMEM;

	if (!is_valid(wanted))
		return -EINVAL;
	trace->configuration = *wanted;
	trace->sites_by_number = kvcalloc(wanted->site_count, sizeof(struct site *), GFP_KERNEL);
	trace->batch = kvcalloc(wanted->site_count + 1, sizeof(void *), GFP_KERNEL);
	if (trace->sites_by_number && trace->batch)
		error = rings_create(trace) ?: scope_create(&trace->scope, wanted);
	if (error)
		unconfigure(trace);
	else
		enter(trace, TRACE_CONFIGURED);
	return error;
}

static int start(struct trace *trace)
{
	sites_start(trace);
	enter(trace, TRACE_RUNNING);
	return 0;
}

static int stop(struct trace *trace)
{
	if (trace->state != TRACE_CONFIGURED && trace->state != TRACE_RUNNING)
		return 0;
	if (trace->state == TRACE_CONFIGURED)
		sites_start(trace);
	enter(trace, TRACE_STOPPED);
	program_probes_remove(trace);
	sites_unregister(trace, NULL);
	return 0;
}

static int count_misses(const struct trace *trace, struct kmod_misses *misses)
{
	int cpu;

	misses->hits = sites_missed_hits(trace);
	for_each_possible_cpu(cpu)
	{
		misses->returns += per_cpu_ptr(trace->rings, cpu)->missed_returns;
		misses->hits += per_cpu_ptr(trace->rings, cpu)->missed_hits;
	}
	return 0;
}

/* A call out of order fails with EBADFD. */
static int dispatch(struct trace *trace, unsigned int command, union argument *argument)
{
	bool preparing = trace->state == TRACE_CONFIGURED;

	switch (command) {
	case KMOD_GREET:
		return greet(trace, &argument->greeting);
	case KMOD_CONFIGURE:
		return trace->state == TRACE_GREETED ? configure(trace, &argument->configuration)
		                                     : -EBADFD;
	case KMOD_ADD_SITE:
		return preparing ? site_add(trace, &argument->site) : -EBADFD;
	case KMOD_ENABLE_SITE:
		return preparing ? site_enable(trace, &argument->outcome) : -EBADFD;
	case KMOD_START:
		return preparing ? start(trace) : -EBADFD;
	case KMOD_STOP:
		return stop(trace);
	case KMOD_TAKE_NOTICE:
		return modules_take_notice(trace, &argument->notice);
	case KMOD_COUNT_MISSES:
		return has_rings(trace) ? count_misses(trace, &argument->misses) : -EBADFD;
	default:
		return -ENOTTY;
	}
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	struct trace *trace = file->private_data;
	void __user *callers = (void __user *)address;
	size_t size = _IOC_SIZE(command);
	union argument argument;
	int error;

	if (_IOC_TYPE(command) != KMOD_IOCTL || size > sizeof(argument))
		return -ENOTTY;
	/* The descriptor may have been passed to a process with fewer rights. */
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	memset(&argument, 0, sizeof(argument));
	if ((_IOC_DIR(command) & _IOC_WRITE) && copy_from_user(&argument, callers, size))
		return -EFAULT;
	if (mutex_lock_killable(&trace->lock))
		return -EINTR;
	error = dispatch(trace, command, &argument);
	mutex_unlock(&trace->lock);
	if ((_IOC_DIR(command) & _IOC_READ) && (!error || error == -EPROTO) &&
	    copy_to_user(callers, &argument, size))
		return -EFAULT;
	return error;
}

static int device_mmap(struct file *file, struct vm_area_struct *area)
{
	return has_rings(file->private_data) ? rings_map(file->private_data, area) : -EBADFD;
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct trace *trace = file->private_data;

	poll_wait(file, &trace->readers, table);
	return has_rings(trace) && rings_need_draining(trace) ? EPOLLIN | EPOLLRDNORM : 0;
}

static int device_open(struct inode *inode, struct file *file)
{
	struct trace *trace;

	/* Lockdown can forbid kprobes, since they read the kernel's secrets. */
	if (!capable(CAP_SYS_ADMIN) || security_locked_down(LOCKDOWN_KPROBES))
		return -EPERM;
	trace = kzalloc(sizeof(*trace), GFP_KERNEL);
	if (!trace)
		return -ENOMEM;
	mutex_init(&trace->lock);
	init_waitqueue_head(&trace->readers);
	INIT_LIST_HEAD(&trace->sites);
	INIT_LIST_HEAD(&trace->notices);
	trace->owner = current->files;
	modules_subscribe(trace);
	file->private_data = trace;
	return nonseekable_open(inode, file);
}

static void stop_unlocked(struct trace *trace)
{
	mutex_lock(&trace->lock);
	stop(trace);
	mutex_unlock(&trace->lock);
}

/* A mapping, or a child's copy of the descriptor, delays the release. The probes must not wait. */
static int device_flush(struct file *file, fl_owner_t closer)
{
	struct trace *trace = file->private_data;

	if (closer == trace->owner)
		stop_unlocked(trace);
	return 0;
}

static int device_release(struct inode *inode, struct file *file)
{
	struct trace *trace = file->private_data;

	stop_unlocked(trace);
	modules_unsubscribe(trace);
	sites_free(trace);
	unconfigure(trace);
	kfree(trace);
	return 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.flush = device_flush,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = device_mmap,
	.poll = device_poll,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "tapline",
	.fops = &operations,
	.mode = 0600,
};

static int __init tapline_init(void)
{
	int error = modules_watch();

	if (error)
		return error;
	error = misc_register(&device);
	if (error)
		modules_unwatch();
	return error;
}

static void __exit tapline_exit(void)
{
	misc_deregister(&device);
	modules_unwatch();
}

module_init(tapline_init);
module_exit(tapline_exit);
MODULE_DESCRIPTION("Runs tapline's checked capture programs at kprobes and uprobes");
MODULE_LICENSE("Dual MIT/GPL");
