/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Per-CPU rings, which the reader maps. */
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/slab.h>
#include <linux/time_namespace.h>
#include <linux/vmalloc.h>

#include "trace.h"

static void wake_readers(struct irq_work *work)
{
	wake_up_interruptible(&container_of(work, struct trace, wake_up)->readers);
}

static int allocate(struct ring *ring, const struct kmod_configuration *configuration)
{
	ring->data = vmalloc_user(configuration->ring_size + KMOD_MAX_RECORD);
	ring->frames = kcalloc(configuration->stack_depth + UNWIND_SPARE_FRAMES,
	                       sizeof(*ring->frames), GFP_KERNEL);
	if (!ring->data || !ring->frames)
		return -ENOMEM;
	ring->size = ring->shared->size = configuration->ring_size;
	return 0;
}

int rings_create(struct trace *trace)
{
	struct timespec64 clock_offset = {};
	int cpu;

	/* Failing an allocation this large would first set off the OOM killer. */
	if ((u64)(trace->configuration.ring_size >> PAGE_SHIFT) * num_present_cpus() >
	    si_mem_available() / 2)
		return -ENOMEM;
	init_irq_work(&trace->wake_up, wake_readers);
	trace->control = vmalloc_user(struct_size(trace->control, rings, nr_cpu_ids));
	trace->rings = alloc_percpu(struct ring);
	if (!trace->control || !trace->rings)
		return -ENOMEM;
	timens_add_monotonic(&clock_offset);
	trace->control->clock_offset = timespec64_to_ns(&clock_offset);
	for_each_possible_cpu(cpu)
	{
		struct ring *ring = per_cpu_ptr(trace->rings, cpu);

		ring->shared = &trace->control->rings[cpu];
		if (cpu_present(cpu) && allocate(ring, &trace->configuration))
			return -ENOMEM;
	}
	return 0;
}

void rings_destroy(struct trace *trace)
{
	int cpu;

	if (trace->rings) {
		irq_work_sync(&trace->wake_up);
		for_each_possible_cpu(cpu)
		{
			vfree(per_cpu_ptr(trace->rings, cpu)->data);
			kfree(per_cpu_ptr(trace->rings, cpu)->frames);
		}
	}
	free_percpu(trace->rings);
	vfree(trace->control);
	trace->rings = NULL;
	trace->control = NULL;
}

int rings_map(struct trace *trace, struct vm_area_struct *area)
{
	unsigned long cpu = (area->vm_pgoff >> (KMOD_RING_SHIFT - PAGE_SHIFT)) - 1;

	if (!(area->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (area->vm_pgoff == 0)
		return remap_vmalloc_range(area, trace->control, 0);
	if (cpu >= nr_cpu_ids || !cpu_possible(cpu) || !per_cpu_ptr(trace->rings, cpu)->data)
		return -ENXIO;
	return remap_vmalloc_range(area, per_cpu_ptr(trace->rings, cpu)->data, 0);
}

static u32 used(const struct ring *ring)
{
	return READ_ONCE(ring->head) - READ_ONCE(ring->shared->tail);
}

static u32 wake_up_level(const struct ring *ring)
{
	return ring->size / 4;
}

bool rings_need_draining(const struct trace *trace)
{
	int cpu;

	for_each_possible_cpu(cpu)
	{
		const struct ring *ring = per_cpu_ptr(trace->rings, cpu);

		if (used(ring) > wake_up_level(ring))
			return true;
	}
	return false;
}

static void count_loss(struct ring *ring, u64 time)
{
	struct kmod_ring_state *shared = ring->shared;
	u32 sequence = 2 * (u32)ring->lost;

	WRITE_ONCE(shared->loss_sequence, sequence + 1);
	smp_wmb();
	if (READ_ONCE(shared->lost_seen) == (u32)ring->lost)
		shared->lost_since = time;
	shared->lost_until = time;
	shared->lost = ++ring->lost;
	smp_store_release(&shared->loss_sequence, sequence + 2);
}

/* Whatever tail the reader has written, the record lies inside the ring and its spare bytes. */
void *ring_reserve(struct ring *ring, u32 size, u64 time)
{
	if (size > ring->size || used(ring) > ring->size - size) {
		count_loss(ring, time);
		return NULL;
	}
	return ring->data + (ring->head & (ring->size - 1));
}

void ring_commit(struct trace *trace, struct ring *ring, u32 size)
{
	u32 before = used(ring);

	WRITE_ONCE(ring->head, ring->head + size);
	smp_store_release(&ring->shared->head, ring->head);
	/* Waking takes the scheduler's locks, so it is left to an interrupt. */
	if (before <= wake_up_level(ring) && before + size > wake_up_level(ring))
		irq_work_queue(&trace->wake_up);
}
