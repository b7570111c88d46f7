/* SPDX-License-Identifier: MIT */
/* threads COUNT CALLS: each of that many threads calls work() as fast as it can. */
#include <pthread.h>
#include <stdlib.h>

#define MAX_THREADS 1024

__attribute__((noinline)) void work(long n)
{
	__asm__ volatile("" : : "r"(n));
}

static void *run(void *calls)
{
	for (long n = 0; n < *(long *)calls; n++)
		work(n);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
	long calls = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	pthread_t threads[MAX_THREADS];

	if (count > MAX_THREADS)
		return EXIT_FAILURE;
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, run, &calls) != 0)
			abort();
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return EXIT_SUCCESS;
}
