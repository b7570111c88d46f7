/* SPDX-License-Identifier: MIT */
/* pointers MODE COUNT: gives look() and its kin pointers that are hard to follow. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PROBED __attribute__((noipa))
#define THREADS 8
#define PAGE 4096

struct item {
	long number, twice;
	const char *name;
};

struct holder {
	struct item *volatile item;
};

static struct item alpha = { 111, 222, "alpha" }, bravo = { 256, 512, "bravo" }, zero;
static struct holder shared = { &alpha };
static struct item *hole;
static long count;

PROBED void look(struct holder *holder, struct item *item, int valid)
{
	__asm__ volatile("" : : "r"(holder), "r"(item), "r"(valid));
}

PROBED void pick(struct item **items, int i, const short *numbers)
{
	__asm__ volatile("" : : "r"(items), "r"(i), "r"(numbers));
}

static void *flip(void *unused)
{
	struct item *const turns[] = { &alpha, NULL, &bravo, hole };

	for (unsigned i = 0;; i++)
		shared.item = turns[i % 4];
	return unused;
}

static void race(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, flip, NULL);
	for (long i = 0; i < count; i++)
		look(&shared, NULL, 1);
}

static void *alternate(void *unused)
{
	struct item *const turns[] = { &alpha, hole, &zero };

	for (long i = 0; i < count; i++)
		look(NULL, turns[i % 3], i % 3 != 1);
	return unused;
}

static void crowd(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, alternate, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void index_arrays(void)
{
	struct item *items[] = { &alpha, NULL, &bravo, hole };
	const short numbers[] = { -1, 2, -3, 4 };

	for (int i = 0; i < 4; i++)
		pick(items, i, numbers);
}

/* Nothing has touched the pages of this program's own file that are mapped here. */
static void leave_untouched(void)
{
	int file = open("/proc/self/exe", O_RDONLY);
	struct item item = { .name = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0) };
	struct holder holder = { mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) };

	look(&holder, &item, 1);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return EXIT_FAILURE;
	count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	hole = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (strcmp(argv[1], "race") == 0)
		race();
	else if (strcmp(argv[1], "crowd") == 0)
		crowd();
	else if (strcmp(argv[1], "index") == 0)
		index_arrays();
	else
		leave_untouched();
	return EXIT_SUCCESS;
}
