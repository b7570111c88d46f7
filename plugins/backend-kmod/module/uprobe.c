/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sites in programs. A breakpoint goes only into the processes that are traced, and for a moment
 * into the tracer: the kernel checks an instruction when it first writes one, and would say nothing
 * if that were later.
 */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/ptrace.h>
#include <linux/slab.h>
#include <linux/uprobes.h>

#include "trace.h"

#ifdef CONFIG_UPROBES

struct program_probe {
	struct uprobe_consumer consumer;
	struct uprobe *uprobe;
	const struct site *site;
	struct file *file;
	struct task_struct *adder; /* while it is being registered */
};

static struct program_probe *probe_of(struct uprobe_consumer *consumer)
{
	return container_of(consumer, struct program_probe, consumer);
}

#if LINUX_BEFORE(6, 12)
static bool wants_breakpoint(struct uprobe_consumer *consumer, enum uprobe_filter_ctx context,
                             struct mm_struct *memory)
#else
static bool wants_breakpoint(struct uprobe_consumer *consumer, struct mm_struct *memory)
#endif
{
	const struct program_probe *probe = probe_of(consumer);

	return (READ_ONCE(probe->adder) == current && memory == current->mm) ||
	       scope_expects_memory(&probe->site->trace->scope, memory);
}

#if LINUX_BEFORE(6, 13)
static int handle(struct uprobe_consumer *consumer, struct pt_regs *regs)
#else
static int handle(struct uprobe_consumer *consumer, struct pt_regs *regs, __u64 *cookie)
#endif
{
	const struct site *site = probe_of(consumer)->site;

	if (!scope_expects_current(&site->trace->scope))
		return UPROBE_HANDLER_REMOVE;
	hit_program(site, regs);
	return 0;
}

static struct inode *inode_of(const struct program_probe *probe)
{
	return d_real_inode(probe->file->f_path.dentry);
}

static int attach(struct program_probe *probe)
{
	loff_t offset = probe->site->addresses[0];
	loff_t semaphore = probe->site->definition.semaphore_offset;

	if (offset < 0 || semaphore < 0 || !S_ISREG(inode_of(probe)->i_mode))
		return -EINVAL;
#if LINUX_BEFORE(6, 12)
	return uprobe_register_refctr(inode_of(probe), offset, semaphore, &probe->consumer);
#else
	probe->uprobe = uprobe_register(inode_of(probe), offset, semaphore, &probe->consumer);
	return PTR_ERR_OR_ZERO(probe->uprobe);
#endif
}

/* Were the file overwritten, breakpoints would go into the middle of its new instructions. */
static int hold_and_attach(struct program_probe *probe)
{
	int error = deny_write_access(probe->file);

	if (error)
		return error;
	probe->adder = current;
	error = attach(probe);
	WRITE_ONCE(probe->adder, NULL);
	if (error)
		allow_write_access(probe->file);
	return error;
}

int program_probe_add(struct site *site)
{
	struct program_probe *probe = kzalloc(sizeof(*probe), GFP_KERNEL);
	int error;

	if (!probe)
		return -ENOMEM;
	probe->consumer.handler = handle;
	probe->consumer.filter = wants_breakpoint;
	probe->site = site;
	probe->file = fget(site->definition.file);
	error = probe->file ? hold_and_attach(probe) : -EBADF;
	if (!error) {
		site->program_probe = probe;
		return 0;
	}
	if (probe->file)
		fput(probe->file);
	kfree(probe);
	return error;
}

static void detach(struct program_probe *probe)
{
#if LINUX_BEFORE(6, 12)
	uprobe_unregister(inode_of(probe), probe->site->addresses[0], &probe->consumer);
#else
	uprobe_unregister_nosync(probe->uprobe, &probe->consumer);
#endif
}

static void release(struct site *site)
{
	allow_write_access(site->program_probe->file);
	fput(site->program_probe->file);
	kfree(site->program_probe);
	site->program_probe = NULL;
}

void program_probes_remove(struct trace *trace)
{
	bool has_any = false;
	struct site *site;

	list_for_each_entry(site, &trace->sites, link)
	{
		if (site->program_probe)
			detach(site->program_probe);
		has_any |= site->program_probe != NULL;
	}
	if (!has_any)
		return;
#if !LINUX_BEFORE(6, 12)
	uprobe_unregister_sync();
#endif
	list_for_each_entry(site, &trace->sites, link) if (site->program_probe) release(site);
}

#else

int program_probe_add(struct site *site)
{
	return -ENOSYS;
}

void program_probes_remove(struct trace *trace)
{
}

#endif
