/* SPDX-License-Identifier: MIT */
#include "analysis/why/threads.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_ROOM = 64, MAX_IN_THREAD = 16384, MAX_IN_ALL = 1 << 21 };

struct why_thread {
	struct why_thread *next_spare;
	struct step *steps;
	size_t count, capacity;
	uint64_t forgotten_until;
};

/* Each CPU has an idle task, and all of them have the id 0. */
static uint64_t cpu_key(const struct tapline_record *record)
{
	return record->tid == 0 ? (uint64_t)record->cpu : 0;
}

static void free_thread(struct why_thread *thread)
{
	free(thread->steps);
	free(thread);
}

void threads_release(struct threads *threads)
{
	MAP_EACH (entry, &threads->by_task)
		free_thread(entry->value);
	map_release(&threads->by_task);
	while (threads->spare) {
		struct why_thread *thread = threads->spare;

		threads->spare = thread->next_spare;
		free_thread(thread);
	}
	threads->room = 0;
}

static void retire(struct threads *threads, const struct tapline_record *record)
{
	struct why_thread *thread =
		map_remove(&threads->by_task, (uint64_t)record->tid, cpu_key(record));

	if (!thread)
		return;
	thread->count = 0;
	thread->forgotten_until = 0;
	thread->next_spare = threads->spare;
	threads->spare = thread;
}

static void make_room(struct threads *threads, struct why_thread *thread)
{
	if (thread->capacity == MAX_IN_THREAD) {
		thread->count /= 2;
		thread->forgotten_until = thread->steps[thread->count - 1].time;
		memmove(thread->steps, thread->steps + thread->count,
		        thread->count * sizeof(*thread->steps));
		return;
	}
	size_t added = MAX(thread->capacity, (size_t)FIRST_ROOM);

	threads->room += added;
	thread->capacity += added;
	thread->steps = heap_resize(thread->steps, thread->capacity, sizeof(*thread->steps));
}

void threads_add(struct threads *threads, const struct tapline_record *record,
                 const struct step *step)
{
	if (threads->room > MAX_IN_ALL) {
		threads_release(threads);
		threads->forgotten_until = record->time;
	}
	struct why_thread *thread =
		map_get(&threads->by_task, (uint64_t)record->tid, cpu_key(record));

	if (!thread) {
		thread = threads->spare ? threads->spare : heap_alloc(1, sizeof(*thread));
		threads->spare = thread->next_spare;
		map_put(&threads->by_task, (uint64_t)record->tid, cpu_key(record), thread);
	}
	if (thread->count == thread->capacity)
		make_room(threads, thread);
	thread->steps[thread->count++] = *step;
}

struct steps threads_take(struct threads *threads, const struct tapline_record *record,
                          uint64_t since)
{
	struct why_thread *thread =
		map_get(&threads->by_task, (uint64_t)record->tid, cpu_key(record));
	uint64_t forgotten = MAX(threads->forgotten_until, thread ? thread->forgotten_until : 0);
	struct steps taken = {
		.lacks_start = forgotten && forgotten >= since,
		.has_gaps = threads->lost_until && threads->lost_until >= since,
	};

	if (!thread)
		return taken;
	for (; thread->count > 0 && thread->steps[thread->count - 1].time >= since; thread->count--)
		taken.count++;
	taken.items = thread->steps + thread->count;
	if (thread->count == 0 && thread->forgotten_until == 0)
		retire(threads, record);
	return taken;
}

void threads_note(struct threads *threads, const struct tapline_record *record)
{
	if (record->kind == TAPLINE_RECORD_EXIT)
		retire(threads, record);
	if (record->kind != TAPLINE_RECORD_LOST)
		return;
	uint64_t until = MAX(((const struct tapline_lost *)record)->until, record->time);

	threads->lost_until = MAX(threads->lost_until, until);
}
