/* SPDX-License-Identifier: MIT */
/*
 * What the conformance suite traces: workload STEP... runs the steps in order. A "mark" is a write
 * to /dev/null, whose size is the mark's number.
 *
 *     cc -O2 -g -fno-omit-frame-pointer -pthread -o workload workload.c
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#undef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SLEEPERS 200
#define TURNS 100
#define FLOOD 3000

static int null;
static char *program;
static char text[FLOOD];

static void must(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		_exit(1);
	}
}

static void mark(long number)
{
	must(write(null, text, (size_t)number) == number, "mark");
}

static pthread_t start_thread(void *(*body)(void *), void *argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, (size_t)256 * 1024);
	must(pthread_create(&thread, &small, body, argument) == 0, "pthread_create");
	return thread;
}

static void step_mark(const char *number)
{
	mark(strtol(number, NULL, 10));
}

/* Goes on once another workload has come to `release`, which then waits until this one is gone. */
static void step_await(const char *fifo)
{
	must(open(fifo, O_RDONLY) >= 0, fifo);
}

static void step_release(const char *fifo)
{
	struct pollfd closed = { .fd = open(fifo, O_WRONLY) };

	must(closed.fd >= 0 && poll(&closed, 1, -1) == 1, fifo);
}

static void step_values(const char *path)
{
	int file = open(path, O_WRONLY | O_CREAT, 0600);
	int full = open("/dev/full", O_WRONLY);
	int ends[2];

	strcpy(text, "say \"hi\"");
	must(file >= 0 && full >= 0 && pipe(ends) == 0, "values");
	must(ftruncate(file, INT64_C(5368709120)) == 0, "ftruncate");
	must(pwrite(file, text, 3, INT64_C(4294967303)) == 3, "pwrite");
	must(write(full, text + 4, 777) < 0, "a write to /dev/full");
	must(write(ends[1], text + 5, 2) == 2, "a write to a pipe");
	must(syscall(SYS_write, null, NULL, 0) == 0, "a write from NULL");
	unlink(path);
}

/* Each does something after its call, which therefore stays a call. */
__attribute__((noinline)) static void inner(void)
{
	must(write(null, text, 1) == 1, "inner");
}

__attribute__((noinline)) static void middle(void)
{
	inner();
	text[1]++;
}

__attribute__((noinline)) static void outer(void)
{
	middle();
	text[2]++;
}

static void step_nested(const char *unused)
{
	(void)unused;
	outer();
	text[3]++;
}

static sem_t turn[2];

static void *mark_in_turn(void *number)
{
	sem_wait(&turn[0]);
	mark((long)number);
	return NULL;
}

static pthread_t lingering;

/* A thread that is there before the trace is. `family` makes it mark 5. */
static void step_linger(const char *unused)
{
	(void)unused;
	lingering = start_thread(mark_in_turn, (void *)5);
}

/* Marks from this thread, a new one, a child, and a grandchild that is an orphan and has exec'd. */
static void step_family(const char *unused)
{
	struct pollfd all_gone;
	int ends[2];

	(void)unused;
	mark(1);
	must(pipe(ends) == 0, "pipe");
	if (fork() == 0) {
		pid_t parent = getpid();

		sem_post(&turn[0]);
		pthread_join(start_thread(mark_in_turn, (void *)2), NULL);
		mark(3);
		if (fork() != 0)
			_exit(0);
		while (getppid() == parent)
			usleep(1000);
		execl(program, program, "mark=4", NULL);
		_exit(1);
	}
	close(ends[1]);
	all_gone = (struct pollfd){ .fd = ends[0] };
	must(poll(&all_gone, 1, -1) == 1 && wait(NULL) > 0, "family");
	sem_post(&turn[0]);
	pthread_join(lingering ? lingering : start_thread(mark_in_turn, (void *)5), NULL);
}

static void *take_turns(void *player)
{
	long self = (long)player;
	cpu_set_t cpu;

	CPU_ZERO(&cpu);
	CPU_SET(self, &cpu);
	sched_setaffinity(0, sizeof(cpu), &cpu); /* a machine may have only one */
	for (long number = 1 + self; number <= TURNS; number += 2) {
		sem_wait(&turn[self]);
		mark(number);
		sem_post(&turn[!self]);
	}
	return NULL;
}

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Two CPUs mark 1 to TURNS by turns. The file gets the clock before and after, and the pid. */
static void step_turns(const char *path)
{
	long long before = now();
	pthread_t players[] = { start_thread(take_turns, NULL),
		                start_thread(take_turns, (void *)1) };
	FILE *file = fopen(path, "w");

	sem_post(&turn[0]);
	pthread_join(players[0], NULL);
	pthread_join(players[1], NULL);
	must(file && fprintf(file, "%lld %lld %d\n", before, now(), getpid()) > 0, path);
	fclose(file);
}

static int sleepers_pipe[2];

static void *sleep_in_read(void *tid)
{
	char bytes[77];

	*(long *)tid = syscall(SYS_gettid);
	sem_post(&turn[0]);
	must(read(sleepers_pipe[0], bytes, sizeof(bytes)) == 0, "sleeper");
	return NULL;
}

static void wait_for_state(long task, char wanted)
{
	char path[64], line[512] = "";
	const char *name_end = NULL;

	snprintf(path, sizeof(path), "/proc/%ld/stat", task);
	while (!name_end || name_end[2] != wanted) {
		int file = open(path, O_RDONLY);

		must(file >= 0 && read(file, line, sizeof(line) - 1) > 0, path);
		close(file);
		name_end = strrchr(line, ')');
		sched_yield();
	}
}

static void step_sleepers(const char *unused)
{
	static pthread_t threads[SLEEPERS];
	static long tids[SLEEPERS];

	(void)unused;
	must(pipe(sleepers_pipe) == 0, "pipe");
	for (int i = 0; i < SLEEPERS; i++)
		threads[i] = start_thread(sleep_in_read, &tids[i]);
	for (int i = 0; i < SLEEPERS; i++)
		sem_wait(&turn[0]);
	for (int i = 0; i < SLEEPERS; i++)
		wait_for_state(tids[i], 'S');
	close(sleepers_pipe[1]);
	for (int i = 0; i < SLEEPERS; i++)
		pthread_join(threads[i], NULL);
}

/* Marks 1 to FLOOD while the tracer is stopped. The deep stack makes each sample large. */
static void step_flood(const char *unused)
{
	volatile char deep[16384];

	(void)unused;
	for (size_t i = 0; i < sizeof(deep); i += 512)
		deep[i] = 0;
	kill(getppid(), SIGSTOP);
	wait_for_state(getppid(), 'T');
	for (long number = 1; number <= FLOOD; number++)
		mark(number);
	kill(getppid(), SIGCONT);
}

static void step_kill(const char *unused)
{
	(void)unused;
	kill(getppid(), SIGKILL);
}

static const struct {
	const char *name;
	void (*run)(const char *argument);
} steps[] = {
	{ "mark", step_mark },     { "await", step_await },   { "release", step_release },
	{ "values", step_values }, { "nested", step_nested }, { "linger", step_linger },
	{ "family", step_family }, { "turns", step_turns },   { "sleepers", step_sleepers },
	{ "flood", step_flood },   { "kill", step_kill },
};

int main(int count, char **words)
{
	program = words[0];
	null = open("/dev/null", O_WRONLY);
	sem_init(&turn[0], 0, 0);
	sem_init(&turn[1], 0, 0);
	for (int i = 1; i < count; i++) {
		char *argument = words[i];
		const char *name = strsep(&argument, "=");
		size_t step = 0;

		while (step < sizeof(steps) / sizeof(*steps) && strcmp(steps[step].name, name) != 0)
			step++;
		must(step < sizeof(steps) / sizeof(*steps), name);
		steps[step].run(argument);
	}
	return 0;
}
