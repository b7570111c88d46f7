/* SPDX-License-Identifier: MIT */
#include "symbolize/tasks.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static void clear_space(struct address_space *space)
{
	free(space->regions);
	*space = (struct address_space){ 0 };
}

static void copy_space(struct address_space *space, const struct address_space *original)
{
	clear_space(space);
	if (original->count == 0)
		return;
	*space = *original;
	space->regions = heap_alloc(space->count, sizeof(*space->regions));
	memcpy(space->regions, original->regions, space->count * sizeof(*space->regions));
}

/* The position of the first region that ends after the address. */
static size_t first_beyond(const struct address_space *space, uint64_t address)
{
	return BISECT(space->count, i, space->regions[i].end <= address);
}

const struct region *space_find(const struct address_space *space, uint64_t address)
{
	size_t i = first_beyond(space, address);

	return i < space->count && space->regions[i].start <= address ? &space->regions[i] : NULL;
}

void tasks_map(struct tasks *tasks, struct address_space *space, const struct region *region)
{
	size_t first = first_beyond(space, region->start);
	size_t after = first;
	struct region parts[3];
	size_t part_count = 0;

	if (region->start == 0 && region->end == INT64_MAX) {
		clear_space(space);
		return;
	}
	while (after < space->count && space->regions[after].start < region->end)
		after++;
	if (after > first && space->regions[first].start < region->start) {
		parts[part_count] = space->regions[first];
		parts[part_count++].end = region->start;
	}
	parts[part_count++] = *region;
	if (after > first && space->regions[after - 1].end > region->end) {
		struct region *rest = &parts[part_count++];

		*rest = space->regions[after - 1];
		rest->file_offset += region->end - rest->start;
		rest->start = region->end;
	}

	space->regions = heap_resize(space->regions, space->count + part_count, sizeof(*region));
	memmove(space->regions + first + part_count, space->regions + after,
	        (space->count - after) * sizeof(*region));
	memcpy(space->regions + first, parts, part_count * sizeof(*region));
	space->count = space->count - (after - first) + part_count;
	space->version = ++tasks->last_version;
}

struct thread *tasks_thread(const struct tasks *tasks, int32_t tid)
{
	return map_get(&tasks->threads, (uint32_t)tid, 0);
}

struct process *tasks_process(const struct tasks *tasks, int32_t pid)
{
	return map_get(&tasks->processes, (uint32_t)pid, 0);
}

static void free_thread(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;

	if (--process->thread_count == 0) {
		map_remove(&tasks->processes, (uint32_t)process->pid, 0);
		clear_space(&process->space);
		free(process);
	}
	free(thread);
}

static void forget(struct tasks *tasks, int32_t tid)
{
	struct thread *thread = map_remove(&tasks->threads, (uint32_t)tid, 0);

	if (thread)
		free_thread(tasks, thread);
}

void tasks_release(struct tasks *tasks)
{
	MAP_EACH (entry, &tasks->threads)
		free_thread(tasks, entry->value);
	map_release(&tasks->threads);
	map_release(&tasks->processes);
	clear_space(&tasks->kernel);
}

struct thread *tasks_meet(struct tasks *tasks, int32_t pid, int32_t tid)
{
	struct thread *thread = tasks_thread(tasks, tid);

	if (thread && thread->process->pid == pid)
		return thread;
	forget(tasks, tid);
	thread = heap_alloc(1, sizeof(*thread));
	thread->tid = tid;
	thread->process = tasks_process(tasks, pid);
	if (!thread->process) {
		thread->process = heap_alloc(1, sizeof(*thread->process));
		thread->process->pid = pid;
		map_put(&tasks->processes, (uint32_t)pid, 0, thread->process);
	}
	thread->process->thread_count++;
	map_put(&tasks->threads, (uint32_t)tid, 0, thread);
	return thread;
}

void tasks_note_comm(struct tasks *tasks, const struct tapline_comm *comm)
{
	struct thread *thread = tasks_meet(tasks, comm->record.pid, comm->record.tid);

	snprintf(thread->comm, sizeof(thread->comm), "%s", comm->comm ? comm->comm : "");
	thread->named_at = comm->record.time;
	if (!comm->exec)
		return;
	/* Any thread that execs takes over the id of the first, which has just exited. */
	thread->exit_number = 0;
	thread->has_execed = true;
	thread->process->mapped_at = comm->record.time;
	clear_space(&thread->process->space);
}

void tasks_note_fork(struct tasks *tasks, const struct tapline_fork *fork)
{
	if (fork->record.tid == fork->parent_tid)
		return;
	struct thread *child = tasks_meet(tasks, fork->record.pid, fork->record.tid);
	const struct thread *parent = tasks_thread(tasks, fork->parent_tid);
	const struct process *original = tasks_process(tasks, fork->parent_pid);

	child->exit_number = 0;
	memset(child->comm, 0, sizeof(child->comm));
	child->named_at = parent ? parent->named_at : 0;
	if (parent)
		memcpy(child->comm, parent->comm, sizeof(child->comm));
	/* perf makes up a fork for each thread that ran before it, from the process's parent. */
	if (fork->record.pid != fork->record.tid || fork->record.pid == fork->parent_pid)
		return;
	child->process->parent_pid = fork->parent_pid;
	child->process->mapped_at = original ? original->mapped_at : 0;
	child->process->read_at = 0;
	copy_space(&child->process->space,
	           original ? &original->space : &(struct address_space){ 0 });
}

void tasks_note_exit(struct tasks *tasks, const struct tapline_record *record)
{
	struct thread *thread = tasks_thread(tasks, record->tid);

	if (!thread || thread->exit_number)
		return;
	thread->exit_number = ++tasks->exits;

	int32_t *slot = &tasks->lingering[tasks->exits % TASKS_LINGERING];
	const struct thread *oldest = tasks_thread(tasks, *slot);

	if (oldest && oldest->exit_number && oldest->exit_number + TASKS_LINGERING == tasks->exits)
		forget(tasks, *slot);
	*slot = record->tid;
}
