/* SPDX-License-Identifier: MIT */
/* A program to try tapline on. scripts/quickstart builds and traces it. */
#include <stdio.h>

struct job {
	int id;
	const char *name;
	long cost;
};

/* Not static, and not inlined, so that stacks have a frame for each. */
long work(struct job *job, int n);
long run_queue(struct job *jobs, int count);

__attribute__((noinline)) long work(struct job *job, int n)
{
	for (int step = 0; step < n; step++)
		job->cost += job->id * step + job->name[0];
	return job->cost;
}

__attribute__((noinline)) long run_queue(struct job *jobs, int count)
{
	long total = 0;

	for (int i = 0; i < count; i++)
		total += work(&jobs[i], 10 * (i + 1));
	return total;
}

int main(void)
{
	/*
	 * The names are on the stack because a probe cannot read a page that the program has yet to
	 * touch.
	 */
	char names[][8] = { "fetch", "compile", "link" };
	struct job jobs[] = { { 1, names[0], 0 }, { 2, names[1], 0 }, { 3, names[2], 0 } };

	printf("total cost: %ld\n", run_queue(jobs, 3));
	return 0;
}
