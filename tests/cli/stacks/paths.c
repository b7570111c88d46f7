/* SPDX-License-Identifier: MIT */
/* Reaches work() by the path that each argument names. work() makes a system call too. */
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define REAL __attribute__((noinline))
#else
#define REAL __attribute__((noipa))
#endif

/* Using this after a call keeps it from becoming a jump. */
volatile int sink;

REAL int leaf(int n)
{
	return sink = n + 1;
}

REAL int work(int n)
{
	leaf(n);
	sink += getpgid(1);
	return n;
}

static inline __attribute__((always_inline)) int helper(int n)
{
	return work(n) + sink;
}

REAL int middle(int n)
{
	return helper(n) + sink;
}

REAL int outer(int n)
{
	return middle(n) + sink;
}

REAL int recurse(int n)
{
	int result = n ? recurse(n - 1) : work(0);

	return sink = result;
}

REAL int big(int n)
{
	volatile char *varying = alloca(n + 700);
	volatile char aligned[2048] __attribute__((aligned(64)));

	varying[n] = aligned[n] = 1;
	return outer(n) + varying[n] + aligned[n];
}

REAL int jumper(int n)
{
	return work(n + 1);
}

REAL int hopper(int n)
{
	return jumper(n + 1);
}

REAL int compare(const void *a, const void *b)
{
	return work(0) + *(const int *)a - *(const int *)b;
}

REAL void handler(int number)
{
	sink = outer(number);
}

REAL void *worker(void *argument)
{
	sink = outer(1);
	return argument;
}

REAL __attribute__((noreturn)) void finish(void)
{
	_exit(work(0));
}

REAL void give_up(void)
{
	finish();
}

REAL void spin(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do
		clock_gettime(CLOCK_MONOTONIC, &now);
	while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < 100);
}

REAL void take(const char *path)
{
	struct sigaction action = { .sa_handler = handler };
	int pair[2] = { 2, 1 };
	struct timespec now;
	pthread_t thread;

	if (!strcmp(path, "plain")) {
		outer(1);
	} else if (!strncmp(path, "recurse=", 8)) {
		recurse(atoi(path + 8));
	} else if (!strcmp(path, "big")) {
		big(1);
	} else if (!strcmp(path, "tail")) {
		hopper(1);
	} else if (!strcmp(path, "sort")) {
		qsort(pair, 2, sizeof(int), compare);
	} else if (!strncmp(path, "signal", 6)) {
		action.sa_flags = path[6] ? SA_SIGINFO : 0;
		sigaction(SIGUSR1, &action, NULL);
		raise(SIGUSR1);
	} else if (!strcmp(path, "thread")) {
		pthread_create(&thread, NULL, worker, NULL);
		pthread_join(thread, NULL);
	} else if (!strcmp(path, "fork")) {
		if (fork() == 0)
			give_up();
		wait(NULL);
	} else if (!strcmp(path, "vdso")) {
		clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now); /* the vDSO passes this to the kernel */
	} else if (!strcmp(path, "spin")) {
		spin();
	} else if (!strcmp(path, "wait")) {
		sink = (int)read(0, pair, 1);
	} else if (!strcmp(path, "exit")) {
		give_up();
	} else {
		void *library = dlopen(path, RTLD_NOW);

		((int (*)(int (*)(int)))dlsym(library, "bounce"))(outer);
		dlclose(library);
	}
	sink++;
}

int main(int count, char **arguments)
{
	for (int i = 1; i < count; i++)
		take(arguments[i]);
	return 0;
}
