/* Each kind of call that tapline graph must follow. test_graph.py lists what they do. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

volatile int sink;
jmp_buf caught;
ucontext_t scheduler, fibers[2];
char stacks[2][65536];

KEPT int leaf(int n) { sink = n; return n * 2; }
KEPT void nothing(void) { sink++; }
KEPT int check(int n) { sink = n; return n > 1 ? -EINVAL : 0; }
KEPT bool is_big(int n) { sink = n; return n > 1; }
KEPT int tail(int n) { return leaf(n + 1); }
KEPT int factorial(int depth) { if (depth <= 1) return 1; int rest = factorial(depth - 1); sink = rest; return rest * depth; }
KEPT int pointed(int n) { return leaf(n) + 100; }
KEPT int compare(const void *a, const void *b) { return leaf(*(const int *)a + *(const int *)b); }
KEPT void jump(int n) { leaf(n); longjmp(caught, 1); }
KEPT int catch(int n) { if (_setjmp(caught)) return leaf(9) + 1; jump(n); return 0; }

struct operations { int unused; int (*run)(int); } own = { 0, pointed }, *volatile operations = &own;
int (*table[])(int) = { leaf, tail, pointed };

KEPT int pass_on(int n) { return operations->run(n); }

KEPT int top(int n)
{
	int pair[2] = { 2, 1 };

	leaf(n);
	nothing();
	sink = check(n);
	sink = is_big(n);
	sink = tail(n);
	sink = factorial(3);
	sink = operations->run(5);
	sink = table[n](7);
	sink = pass_on(n);
	qsort(pair, 2, sizeof(int), compare);
	sink = catch(n);
	sink = close(99);
	if (n == 2)
		usleep(20000);
	return n + 40;
}

KEPT int odd(int n);
KEPT int even(int n) { sink = n; return n ? odd(n - 1) : 1; }
KEPT int odd(int n) { sink = n; return n ? even(n - 1) : 0; }

pthread_barrier_t both;

KEPT int meet(int n) { leaf(n); pthread_barrier_wait(&both); return leaf(n + 10) + 1; }
KEPT void *thread(void *n) { sink = meet((int)(long)n); return NULL; }
KEPT int yield(int n) { leaf(n); swapcontext(&fibers[n], &scheduler); return leaf(n + 10) + 1; }
KEPT int escape(int n) { if (n) jump(n); return leaf(n) + 1; }
KEPT int divide(void) { int child = fork(); leaf(!child); if (child) wait(NULL); return !child; }
KEPT int leave(void) { leaf(1); exit(0); }

int main(void)
{
	pthread_t other;

	sink = top(1) + leaf(3) + top(2) + even(4);
	pthread_barrier_init(&both, NULL, 2);
	pthread_create(&other, NULL, thread, (void *)1);
	thread((void *)2);
	pthread_join(other, NULL);
	for (int i = 0; i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = sizeof(stacks[i]) };
		fibers[i].uc_link = &scheduler;
		makecontext(&fibers[i], (void (*)(void))yield, 1, i);
	}
	for (int i = 0; i < 4; i++)
		swapcontext(&scheduler, &fibers[!(i & 1)]);
	if (!_setjmp(caught))
		sink = escape(1);
	sink = leaf(4) + escape(0);
	if (divide())
		_exit(0);
	return leave();
}
