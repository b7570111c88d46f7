/* SPDX-License-Identifier: MIT */
#include "symbolize/gaps.h"

#include <stdlib.h>
#include <string.h>

#include "base/records.h"

#define UNKNOWN_NAME "?"

struct reading {
	struct reading *next;
	struct tapline_sink sink;
	struct arena arena;
	LIST_OF(struct tapline_record *) records;
	uint64_t time;
	int32_t pid;
};

static bool keep(const struct tapline_sink *sink, const struct tapline_record *record)
{
	struct reading *reading = CONTAINER_OF(sink, struct reading, sink);
	size_t size = 0;

	record_copy(record, 0, NULL, &size);

	void *room = arena_alloc(&reading->arena, size, 1);

	LIST_ADD(&reading->arena, &reading->records,
	         (struct tapline_record *)record_copy(record, 0, room, &size));
	return true;
}

static void read_again(struct gaps *gaps, struct process *process)
{
	if (process->read_at >= gaps->until || process->pid <= 0)
		return;

	struct reading *reading = heap_alloc(1, sizeof(*reading));

	reading->sink = (struct tapline_sink){ sizeof(reading->sink), keep };
	reading->pid = process->pid;
	reading->time = process->read_at = gaps->system->now(gaps->system);
	gaps->system->describe_process(gaps->system, process->pid, gaps->has_mappings,
	                               &reading->sink);
	*(gaps->first ? &gaps->last->next : &gaps->first) = reading;
	gaps->last = reading;
}

void gaps_begin(struct gaps *gaps, uint64_t until, bool reads_all)
{
	gaps->until = MAX(gaps->until, until);
	if (reads_all)
		MAP_EACH (entry, &gaps->tasks->processes)
			read_again(gaps, entry->value);
}

static struct tapline_record header(size_t size, enum tapline_record_kind kind, int32_t pid,
                                    int32_t tid, uint64_t time)
{
	return (struct tapline_record){ (uint32_t)size,      kind, time, pid, tid, TAPLINE_NONE,
		                        TAPLINE_CONTEXT_USER };
}

static void blank_space(struct gaps *gaps, const struct process *process, uint64_t time)
{
	struct tapline_mapping all = { header(sizeof(all), TAPLINE_RECORD_MAPPING, process->pid,
		                              process->pid, time),
		                       .length = INT64_MAX, .path = "//anon" };

	if (process->space.count > 0)
		gaps->sink->deliver(gaps->sink, &all.record);
}

static void blank(struct gaps *gaps, struct thread *thread, uint64_t time)
{
	struct process *process = thread->process;
	struct tapline_comm comm = { header(sizeof(comm), TAPLINE_RECORD_COMM, process->pid,
		                            thread->tid, time),
		                     .comm = UNKNOWN_NAME };

	if (thread->named_at < gaps->until && strcmp(thread->comm, UNKNOWN_NAME) != 0)
		gaps->sink->deliver(gaps->sink, &comm.record);
	if (process->mapped_at < gaps->until)
		blank_space(gaps, process, time);
	if (strcmp(thread->comm, UNKNOWN_NAME) == 0 || process->mapped_at < gaps->until)
		read_again(gaps, process);
}

static void apply(struct gaps *gaps, const struct reading *reading)
{
	struct process *process = tasks_process(gaps->tasks, reading->pid);

	if (!process || reading->time < gaps->until || reading->records.count == 0)
		return;
	blank_space(gaps, process, reading->time);
	process->mapped_at = reading->time;
	LIST_EACH (record, &reading->records) {
		(*record)->time = reading->time;
		gaps->sink->deliver(gaps->sink, *record);
	}
}

static void drop_first(struct gaps *gaps)
{
	struct reading *reading = gaps->first;

	gaps->first = reading->next;
	arena_release(&reading->arena);
	free(reading);
}

void gaps_advance(struct gaps *gaps, const struct tapline_record *record)
{
	for (; gaps->first && gaps->first->time <= record->time; drop_first(gaps))
		apply(gaps, gaps->first);
	if (gaps->until && record->kind == TAPLINE_RECORD_SAMPLE && record->tid > 0)
		blank(gaps, tasks_meet(gaps->tasks, record->pid, record->tid), record->time);
}

void gaps_release(struct gaps *gaps)
{
	while (gaps->first)
		drop_first(gaps);
}
