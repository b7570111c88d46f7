/* SPDX-License-Identifier: MIT */
#include "common/tracefs/watchers.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/tracefs/tasks.h"

/* For each CPU. The second spares the first job the wait for a new thread. */
#define FIRST_THREADS 2
#define MAX_THREADS 256

struct watched_cpu {
	struct watchers *watchers;
	struct cpu_rings *perf;
	int bell; /* an eventfd, for jobs that the ring will not announce */
	pthread_t threads[MAX_THREADS];
	uint32_t thread_count, idle_count;
	struct job *jobs;
	uint32_t job_count, jobs_taken;
	const struct perf_event_header *next; /* in its ring */
};

static void add_job(struct watched_cpu *cpu, const struct tapline_record *record, uint32_t task)
{
	struct job job = { task, .about.record = *record };

	if (record->kind == TAPLINE_RECORD_MAPPING) {
		job.about = *(const struct tapline_mapping *)record;
		job.about.path = strdup(job.about.path);
		if (!job.about.path)
			return;
	}
	if (!APPEND(cpu->jobs, cpu->job_count, job))
		free((char *)job.about.path);
}

static const struct perf_layout *layout_of(const struct watchers *watchers)
{
	return &watchers->streams->sources[SIDE_SOURCE].layout;
}

static void peek(struct watched_cpu *cpu)
{
	cpu->next = perf_ring_peek(&cpu->perf->rings[WATCH_RING]);
	if (!cpu->next)
		return;

	uint64_t time = perf_record_time(layout_of(cpu->watchers), cpu->next, cpu->next->size);

	time_heap_add(&cpu->watchers->heap,
	              (struct time_entry){ time + (uint64_t)cpu->watchers->clock_offset, 0, cpu });
}

static void look(struct watched_cpu *cpu)
{
	struct watchers *watchers = cpu->watchers;
	struct perf_ring *ring = &cpu->perf->rings[WATCH_RING];

	perf_ring_sync(ring);
	if (ring->head - ring->tail + LARGEST_SIDE_RECORD > ring->size &&
	    !watchers->has_told_of_loss) {
		notices_tell(&watchers->streams->notices,
		             "tapline fell behind the traced processes: a privileged program or a "
		             "copy of a probed file that started just then may not be traced");
		watchers->has_told_of_loss = true;
	}
	peek(cpu);
}

static void take_record(struct watched_cpu *cpu)
{
	struct watchers *watchers = cpu->watchers;
	const struct tapline_record *record = &watchers->decoded->record;
	uint32_t task = 0;

	if (perf_decode(layout_of(watchers), cpu->next, cpu->next->size, watchers->decoded) ==
	    PERF_DECODED)
		task = watchers->sort(watchers->context, record);
	if (task)
		add_job(cpu, record, task);
	perf_ring_consume(&cpu->perf->rings[WATCH_RING], cpu->next);
	perf_ring_release(&cpu->perf->rings[WATCH_RING]);
	peek(cpu);
}

/* A task moves between CPUs, so only all the rings together tell its story in order. */
void watchers_catch_up(struct watchers *watchers)
{
	uint64_t now = monotonic_now();

	watchers->heap.count = 0;
	for (uint32_t i = 0; i < watchers->streams->cpu_count; i++)
		look(&watchers->cpus[i]);
	for (struct watched_cpu *cpu; (cpu = time_heap_first(&watchers->heap, now));) {
		time_heap_remove(&watchers->heap);
		take_record(cpu);
	}
}

static void *run_watcher(void *context);

/* Needs the lock. Returns 0 or an errno value. */
static int add_thread(struct watched_cpu *cpu)
{
	int code = thread_start(&cpu->threads[cpu->thread_count], run_watcher, cpu);

	cpu->thread_count += code == 0;
	cpu->idle_count += code == 0;
	return code;
}

/* A job is for the CPU where it arose, whichever watcher has read its record. */
static bool take_job(struct watched_cpu *cpu, struct job *job)
{
	watchers_catch_up(cpu->watchers);
	if (cpu->jobs_taken == cpu->job_count)
		return false;
	*job = cpu->jobs[cpu->jobs_taken++];
	if (cpu->jobs_taken < cpu->job_count) {
		eventfd_write(cpu->bell, 1);
	} else {
		free(cpu->jobs);
		cpu->jobs = NULL;
		cpu->job_count = cpu->jobs_taken = 0;
	}
	if (--cpu->idle_count == 0 && cpu->thread_count < MAX_THREADS && !cpu->watchers->is_ending)
		add_thread(cpu);
	return true;
}

static void do_jobs(struct watched_cpu *cpu)
{
	struct watchers *watchers = cpu->watchers;

	pthread_mutex_lock(&watchers->lock);
	for (struct job job; take_job(cpu, &job); cpu->idle_count++) {
		pthread_mutex_unlock(&watchers->lock);
		watchers->work(watchers->context, &job);
		free((char *)job.about.path);
		pthread_mutex_lock(&watchers->lock);
	}
	pthread_mutex_unlock(&watchers->lock);
}

static void *run_watcher(void *context)
{
	struct watched_cpu *cpu = context;
	struct sched_param priority = { .sched_priority = sched_get_priority_min(SCHED_FIFO) };
	struct pollfd waited[] = { { .fd = cpu->perf->owners[WATCH_RING], .events = POLLIN },
		                   { .fd = cpu->bell, .events = POLLIN } };

	/* Where either is denied, the watcher is only slower. */
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority);
	tasks_move_to_cpu(cpu->perf->number);
	sem_post(&cpu->watchers->is_ready);
	for (bool is_last = false; !is_last;) {
		eventfd_t one;

		poll(waited, COUNT_OF(waited), -1);
		if (waited[1].revents)
			eventfd_read(cpu->bell, &one);
		is_last = cpu->watchers->is_ending;
		do_jobs(cpu);
	}
	return NULL;
}

int watchers_start(struct watchers *watchers, struct tapline_error *error)
{
	uint32_t count = watchers->streams->cpu_count;
	int code = 0;

	watchers->clock_offset = tasks_clock_offset();
	watchers->decoded = malloc(sizeof(*watchers->decoded));
	if (watchers->decoded && time_heap_reserve(&watchers->heap, count))
		watchers->cpus = calloc(count, sizeof(*watchers->cpus));
	if (!watchers->cpus)
		return fail_for_memory(error);
	sem_init(&watchers->is_ready, 0, 0);
	for (uint32_t i = 0; i < count; i++) {
		watchers->cpus[i].watchers = watchers;
		watchers->cpus[i].perf = &watchers->streams->cpus[i];
		watchers->cpus[i].bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
		code = watchers->cpus[i].bell < 0 ? errno : code;
	}
	pthread_mutex_lock(&watchers->lock);
	for (uint32_t i = 0; code == 0 && i < count * FIRST_THREADS; i++)
		code = add_thread(&watchers->cpus[i / FIRST_THREADS]);
	pthread_mutex_unlock(&watchers->lock);
	if (code != 0)
		return tapline_fail(error, code, "cannot start a thread: %s", strerror(code));
	for (uint32_t i = 0; i < count * FIRST_THREADS; i++)
		TEMP_FAILURE_RETRY(sem_wait(&watchers->is_ready));
	return 0;
}

void watchers_stop(struct watchers *watchers)
{
	uint32_t count = watchers->cpus ? watchers->streams->cpu_count : 0;

	pthread_mutex_lock(&watchers->lock);
	watchers->is_ending = true;
	pthread_mutex_unlock(&watchers->lock);
	for (uint32_t i = 0; i < count; i++)
		eventfd_write(watchers->cpus[i].bell, MAX_THREADS);
	for (uint32_t i = 0; i < count; i++)
		for (uint32_t j = 0; j < watchers->cpus[i].thread_count; j++)
			pthread_join(watchers->cpus[i].threads[j], NULL);
	for (uint32_t i = 0; i < count; i++) {
		struct watched_cpu *cpu = &watchers->cpus[i];

		while (cpu->jobs_taken < cpu->job_count)
			free((char *)cpu->jobs[cpu->jobs_taken++].about.path);
		free(cpu->jobs);
		if (cpu->bell >= 0)
			close(cpu->bell);
	}
	free(watchers->cpus);
	free(watchers->heap.entries);
	free(watchers->decoded);
}
