/* SPDX-License-Identifier: MIT */
#include "backend-bpf/switcher.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend-bpf/kernel.h"
#include "backend-bpf/reads.h"
#include "common/tracefs/support.h"
#include "common/tracefs/tasks.h"

/* As many threads can be between their switch and their handler. */
#define MAX_NOTES 8192
/* The wake-up comes by an interrupt, which is seldom more than one try late. */
#define MAX_TRIES 64

#define TASK R7
#define BEFORE R8
#define TRIES R9

struct waiter {
	struct switcher *switcher;
	int32_t cpu;
	int ring;
	/* The ring's first two pages start with how far it has been read, and written. */
	unsigned long *read, *written;
	pthread_t thread;
	bool is_running;
	int failure;
};

static void *run_waiter(void *context)
{
	struct waiter *waiter = context;
	struct switcher *switcher = waiter->switcher;
	struct sched_param priority = { .sched_priority = sched_get_priority_max(SCHED_FIFO) };
	struct pollfd waited[] = { { .fd = waiter->ring, .events = POLLIN },
		                   { .fd = switcher->stop, .events = POLLIN } };

	/* Each change to a map of maps waits for a grace period, so all make theirs at once. */
	if (bpf_map_update_elem(switcher->rings, &waiter->cpu, &waiter->ring, BPF_ANY) != 0)
		waiter->failure = errno;
	tasks_move_to_cpu(waiter->cpu);
	if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority) != 0)
		__atomic_store_n(&switcher->lacks_priority, true, __ATOMIC_RELAXED);
	sem_post(&switcher->is_ready);
	while (!waited[1].revents && (poll(waited, COUNT_OF(waited), -1) >= 0 || errno == EINTR))
		__atomic_store_n(waiter->read, __atomic_load_n(waiter->written, __ATOMIC_ACQUIRE),
		                 __ATOMIC_RELEASE);
	return NULL;
}

static unsigned long *map_page(int ring, int protection, off_t number)
{
	void *page = mmap(NULL, (size_t)getpagesize(), protection, MAP_SHARED, ring,
	                  number * getpagesize());

	return page == MAP_FAILED ? NULL : page;
}

static int add_waiter(struct switcher *switcher, struct waiter *waiter, struct tapline_error *error)
{
	waiter->ring = kernel_create_map(
		(struct map_shape){ BPF_MAP_TYPE_RINGBUF, .capacity = (uint32_t)getpagesize() },
		error);
	if (waiter->ring >= 0 && switcher->rings < 0)
		switcher->rings = kernel_create_map(
			(struct map_shape){ BPF_MAP_TYPE_ARRAY_OF_MAPS, sizeof(int32_t),
		                            sizeof(int), switcher->cpu_count,
		                            .inner = waiter->ring },
			error);
	if (waiter->ring < 0 || switcher->rings < 0)
		return -1;
	waiter->read = map_page(waiter->ring, PROT_READ | PROT_WRITE, 0);
	waiter->written = map_page(waiter->ring, PROT_READ, 1);

	int code = waiter->read && waiter->written
	                   ? thread_start(&waiter->thread, run_waiter, waiter)
	                   : errno;

	if (code != 0)
		return tapline_fail(error, code, "cannot start a thread: %s", strerror(code));
	waiter->is_running = true;
	return 0;
}

int switcher_start(struct switcher *switcher, uint32_t cpu_count, const struct saved_layout *layout,
                   struct tapline_error *error)
{
	switcher->layout = layout;
	switcher->waiters = calloc(cpu_count, sizeof(*switcher->waiters));
	if (!switcher->waiters)
		return fail_for_memory(error);
	switcher->cpu_count = cpu_count;
	for (uint32_t i = 0; i < cpu_count; i++)
		switcher->waiters[i] = (struct waiter){ switcher, (int32_t)i, .ring = -1 };
	sem_init(&switcher->is_ready, 0, 0);
	switcher->stop = eventfd(0, EFD_CLOEXEC);
	if (switcher->stop < 0)
		return tapline_fail(error, errno, "cannot make an eventfd: %s", strerror(errno));
	for (uint32_t i = 0; i < cpu_count; i++)
		if (add_waiter(switcher, &switcher->waiters[i], error) != 0)
			return -1;
	for (uint32_t i = 0; i < cpu_count; i++)
		TEMP_FAILURE_RETRY(sem_wait(&switcher->is_ready));
	for (const struct waiter *at = switcher->waiters; at < switcher->waiters + cpu_count; at++)
		if (at->failure)
			return tapline_fail(error, at->failure, "cannot fill a BPF map: %s",
			                    strerror(at->failure));
	switcher->notes = kernel_create_map(
		(struct map_shape){ BPF_MAP_TYPE_HASH, sizeof(uint64_t), 1, MAX_NOTES, .flags = 0 },
		error);
	return switcher->notes < 0 ? -1 : 0;
}

void switcher_stop(struct switcher *switcher)
{
	if (switcher->stop >= 0)
		eventfd_write(switcher->stop, 1);
	for (uint32_t i = 0; i < switcher->cpu_count; i++) {
		struct waiter *waiter = &switcher->waiters[i];

		if (waiter->is_running)
			pthread_join(waiter->thread, NULL);
		if (waiter->read)
			munmap(waiter->read, (size_t)getpagesize());
		if (waiter->written)
			munmap(waiter->written, (size_t)getpagesize());
		kernel_close(&waiter->ring);
	}
	kernel_close(&switcher->rings);
	kernel_close(&switcher->notes);
	kernel_close(&switcher->stop);
	free(switcher->waiters);
	*switcher = NO_SWITCHER;
}

static void emit_note_key(struct code *code)
{
	emit_call(code, BPF_FUNC_get_current_pid_tgid);
	emit_store(code, 8, FP, SCRATCH, R0);
}

static void emit_switch_count(struct code *code, const struct switcher *switcher, enum reg to)
{
	emit_load(code, 8, to, TASK, switcher->layout->preemptions);
	emit_load(code, 8, R2, TASK, switcher->layout->sleeps);
	emit_alu(code, BPF_ADD, to, R2);
}

static void emit_wake_up(struct code *code, const struct switcher *switcher, label failed)
{
	emit_call(code, BPF_FUNC_get_smp_processor_id);
	emit_store(code, 4, FP, SCRATCH, R0);
	emit_map_call(code, BPF_FUNC_map_lookup_elem, switcher->rings, FP, SCRATCH);
	emit_if(code, R0, BPF_JEQ, 0, failed);
	emit_alu(code, BPF_MOV, R1, R0);
	emit_pointer(code, R2, FP, SCRATCH);
	emit_constant(code, R3, 4);
	emit_constant(code, R4, BPF_RB_FORCE_WAKEUP);
	emit_call(code, BPF_FUNC_ringbuf_output);
}

void emit_switch(struct code *code, const struct switcher *switcher, enum reg user_address,
                 bool leaves_note)
{
	label again = code_label(code), done = code_label(code);
	label failed = leaves_note ? code_label(code) : done;
	label switched = leaves_note ? code_label(code) : done;

	emit_store(code, 8, FP, OPERAND(0), user_address);
	emit_call(code, HELPER_GET_CURRENT_TASK_BTF);
	emit_alu(code, BPF_MOV, TASK, R0);
	emit_switch_count(code, switcher, BEFORE);
	emit_wake_up(code, switcher, failed);
	emit_constant(code, TRIES, 0);

	/* Even a kernel that preempts nowhere else does so in this helper. */
	code_place(code, again);
	emit_switch_count(code, switcher, R1);
	emit_if_register(code, R1, BPF_JNE, BEFORE, switched);
	emit_pointer(code, R1, FP, SCRATCH);
	emit_constant(code, R2, 1);
	emit_load(code, 8, R3, FP, OPERAND(0));
	emit_alu(code, BPF_MOV, R4, TASK);
	emit_constant(code, R5, 0);
	emit_call(code, HELPER_COPY_FROM_USER_TASK);
	emit_alu_with(code, BPF_ADD, TRIES, 1);
	emit_if(code, TRIES, BPF_JLT, MAX_TRIES, again);
	if (!leaves_note) {
		code_place(code, done);
		return;
	}

	/* An earlier hit's handler may not have run. */
	code_place(code, failed);
	emit_switch_test(code, switcher);
	emit_goto(code, done);

	code_place(code, switched);
	emit_note_key(code);
	emit_pointer(code, R3, FP, SCRATCH);
	emit_constant(code, R4, BPF_ANY);
	emit_map_call(code, BPF_FUNC_map_update_elem, switcher->notes, FP, SCRATCH);
	code_place(code, done);
}

void emit_switch_test(struct code *code, const struct switcher *switcher)
{
	emit_note_key(code);
	emit_map_call(code, BPF_FUNC_map_delete_elem, switcher->notes, FP, SCRATCH);
	emit_cut(code, R0, sizeof(int));
}
