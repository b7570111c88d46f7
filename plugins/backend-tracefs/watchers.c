/* SPDX-License-Identifier: MIT */
#include "backend-tracefs/watchers.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "backend-tracefs/tasks.h"

/* For each CPU. The second spares the first job the wait for a new thread. */
#define FIRST_THREADS 2
#define MOST_THREADS 256

struct post {
	struct watchers *watchers;
	struct cpu_rings *cpu;
	int bell; /* an eventfd, for jobs that the ring will not announce */
	pthread_t threads[MOST_THREADS];
	uint32_t thread_count, idle_count;
	struct job *jobs;
	uint32_t job_count, jobs_taken;
	const struct perf_event_header *next; /* in its ring */
	uint64_t next_time;
};

static void add_job(struct post *post, const struct tapline_record *record, uint32_t task)
{
	struct job job = { task, .about.record = *record };

	if (record->kind == TAPLINE_RECORD_MAPPING) {
		job.about = *(const struct tapline_mapping *)record;
		job.about.path = strdup(job.about.path);
		if (!job.about.path)
			return;
	}
	if (!APPEND(post->jobs, post->job_count, job))
		free((char *)job.about.path);
}

static const struct perf_layout *layout_of(const struct watchers *watchers)
{
	return &watchers->streams->sources[SIDE_SOURCE].layout;
}

static void peek(struct post *post)
{
	post->next = perf_ring_peek(&post->cpu->rings[WATCH_RING]);
	if (post->next)
		post->next_time =
			perf_record_time(layout_of(post->watchers), post->next, post->next->size) +
			(uint64_t)post->watchers->clock_offset;
}

static void look(struct post *post)
{
	struct watchers *watchers = post->watchers;
	struct perf_ring *ring = &post->cpu->rings[WATCH_RING];

	perf_ring_sync(ring);
	if (ring->head - ring->tail + LARGEST_SIDE_RECORD > ring->size &&
	    !watchers->has_told_of_loss) {
		notices_alert(&watchers->streams->notices,
		              "tapline fell behind the traced processes: a privileged program or a "
		              "copy of a probed file that started just then may not be traced");
		watchers->has_told_of_loss = true;
	}
	peek(post);
}

static void take_record(struct post *post)
{
	struct watchers *watchers = post->watchers;
	const struct tapline_record *record = &watchers->decoded->record;
	uint32_t task = 0;

	if (perf_decode(layout_of(watchers), post->next, post->next->size, watchers->decoded) ==
	    PERF_DECODED)
		task = watchers->sort(watchers->context, record);
	if (task)
		add_job(post, record, task);
	perf_ring_consume(&post->cpu->rings[WATCH_RING], post->next);
	perf_ring_release(&post->cpu->rings[WATCH_RING]);
	peek(post);
}

/* A task moves between CPUs, so only all the rings together tell its story in order. */
void watchers_catch_up(struct watchers *watchers)
{
	struct post *end = watchers->posts + watchers->streams->cpu_count;
	uint64_t now = monotonic_now();

	for (struct post *post = watchers->posts; post < end; post++)
		look(post);
	for (;;) {
		struct post *oldest = NULL;

		for (struct post *post = watchers->posts; post < end; post++)
			if (post->next && post->next_time <= now &&
			    (!oldest || post->next_time < oldest->next_time))
				oldest = post;
		if (!oldest)
			return;
		take_record(oldest);
	}
}

static void *run_watcher(void *context);

/* Needs the lock. Returns 0 or an errno value. */
static int add_thread(struct post *post)
{
	int code = thread_start(&post->threads[post->thread_count], run_watcher, post);

	post->thread_count += code == 0;
	post->idle_count += code == 0;
	return code;
}

/* A job is for the CPU where it arose, whichever watcher has read its record. */
static bool take_job(struct post *post, struct job *job)
{
	watchers_catch_up(post->watchers);
	if (post->jobs_taken == post->job_count)
		return false;
	*job = post->jobs[post->jobs_taken++];
	if (post->jobs_taken < post->job_count) {
		eventfd_write(post->bell, 1);
	} else {
		free(post->jobs);
		post->jobs = NULL;
		post->job_count = post->jobs_taken = 0;
	}
	if (--post->idle_count == 0 && post->thread_count < MOST_THREADS &&
	    !post->watchers->is_ending)
		add_thread(post);
	return true;
}

static void do_jobs(struct post *post)
{
	struct watchers *watchers = post->watchers;

	pthread_mutex_lock(&watchers->lock);
	for (struct job job; take_job(post, &job); post->idle_count++) {
		pthread_mutex_unlock(&watchers->lock);
		watchers->work(watchers->context, &job);
		free((char *)job.about.path);
		pthread_mutex_lock(&watchers->lock);
	}
	pthread_mutex_unlock(&watchers->lock);
}

static void *run_watcher(void *context)
{
	struct post *post = context;
	struct sched_param priority = { .sched_priority = sched_get_priority_min(SCHED_FIFO) };
	struct pollfd waited[] = { { .fd = post->cpu->owners[WATCH_RING], .events = POLLIN },
		                   { .fd = post->bell, .events = POLLIN } };

	/* Where either is denied, the watcher is only slower. */
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority);
	tasks_move_to_cpu(post->cpu->number);
	sem_post(&post->watchers->is_ready);
	for (bool is_last = false; !is_last;) {
		eventfd_t one;

		poll(waited, COUNT_OF(waited), -1);
		if (waited[1].revents)
			eventfd_read(post->bell, &one);
		is_last = post->watchers->is_ending;
		do_jobs(post);
	}
	return NULL;
}

int watchers_start(struct watchers *watchers, struct tapline_error *error)
{
	uint32_t count = watchers->streams->cpu_count;
	int code = 0;

	watchers->clock_offset = tasks_clock_offset();
	watchers->decoded = malloc(sizeof(*watchers->decoded));
	watchers->posts = watchers->decoded ? calloc(count, sizeof(*watchers->posts)) : NULL;
	if (!watchers->posts)
		return fail_for_memory(error);
	sem_init(&watchers->is_ready, 0, 0);
	for (uint32_t i = 0; i < count; i++) {
		watchers->posts[i].watchers = watchers;
		watchers->posts[i].cpu = &watchers->streams->cpus[i];
		watchers->posts[i].bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
		code = watchers->posts[i].bell < 0 ? errno : code;
	}
	pthread_mutex_lock(&watchers->lock);
	for (uint32_t i = 0; code == 0 && i < count * FIRST_THREADS; i++)
		code = add_thread(&watchers->posts[i % count]);
	pthread_mutex_unlock(&watchers->lock);
	if (code != 0)
		return tapline_fail(error, code, "cannot start a thread: %s", strerror(code));
	for (uint32_t i = 0; i < count * FIRST_THREADS; i++)
		TEMP_FAILURE_RETRY(sem_wait(&watchers->is_ready));
	return 0;
}

void watchers_stop(struct watchers *watchers)
{
	uint32_t count = watchers->posts ? watchers->streams->cpu_count : 0;

	pthread_mutex_lock(&watchers->lock);
	watchers->is_ending = true;
	pthread_mutex_unlock(&watchers->lock);
	for (uint32_t i = 0; i < count; i++)
		eventfd_write(watchers->posts[i].bell, MOST_THREADS);
	for (uint32_t i = 0; i < count; i++)
		for (uint32_t j = 0; j < watchers->posts[i].thread_count; j++)
			pthread_join(watchers->posts[i].threads[j], NULL);
	for (uint32_t i = 0; i < count; i++) {
		struct post *post = &watchers->posts[i];

		while (post->jobs_taken < post->job_count)
			free((char *)post->jobs[post->jobs_taken++].about.path);
		free(post->jobs);
		if (post->bell >= 0)
			close(post->bell);
	}
	free(watchers->posts);
	free(watchers->decoded);
}
