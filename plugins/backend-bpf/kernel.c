/* SPDX-License-Identifier: MIT */
#include "backend-bpf/kernel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/tracefs/support.h"

#define NAME "tapline"
/* The kernel lends its tracing helpers only to programs under such a licence. */
#define LICENCE "Dual MIT/GPL"
#define LOG_SIZE (16U << 20)

/* libbpf's two wrappers of these commands have no name in common between its versions. */
static int create(enum bpf_cmd command, union bpf_attr *attr)
{
	long descriptor;

	do
		descriptor = syscall(SYS_bpf, command, attr, sizeof(*attr));
	while (descriptor < 0 && errno == EAGAIN);
	return (int)descriptor;
}

static int fail_in_kernel(struct tapline_error *error, int code, const char *what)
{
	if (code == ENOSYS)
		tapline_error_set(error, code, "this kernel has no BPF");
	else if (code == EPERM)
		tapline_error_set(error, code, "no permission to use BPF");
	else
		tapline_error_set(error, code, "the kernel refused a BPF %s: %s", what,
		                  strerror(code));
	if (code == EPERM && geteuid() != 0)
		return tapline_fail_hint(error, "tracing needs root: run it with sudo");
	return tapline_fail_hint(error, "-b tracefs needs no BPF");
}

int kernel_create_map(struct map_shape shape, struct tapline_error *error)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = shape.type;
	attr.key_size = shape.key_size;
	attr.value_size = shape.value_size;
	attr.max_entries = shape.capacity;
	attr.map_flags = shape.flags;
	attr.inner_map_fd = (uint32_t)shape.inner;
	memcpy(attr.map_name, NAME, sizeof(NAME));

	int map = create(BPF_MAP_CREATE, &attr);

	return map >= 0 ? map : fail_in_kernel(error, errno, "map");
}

/* The verifier's log ends with its objection, and then a line of figures. */
static void add_objection(union bpf_attr *attr, struct tapline_error *error)
{
	char *log = calloc(1, LOG_SIZE);

	if (!log)
		return;
	attr->log_buf = (uintptr_t)log;
	attr->log_size = LOG_SIZE;
	attr->log_level = 1;

	int program = create(BPF_PROG_LOAD, attr);
	char *figures = strstr(log, "\nprocessed ");
	size_t length = strlen(error->message);

	kernel_close(&program);
	if (figures) {
		*figures = '\0';

		const char *before = strrchr(log, '\n');

		snprintf(error->message + length, sizeof(error->message) - length, " (%.200s)",
		         before ? before + 1 : log);
	}
	free(log);
}

/* `error` may be NULL, for a program that only asks what the kernel can do. */
int kernel_load(struct code *code, enum bpf_prog_type type, uint32_t flags,
                struct tapline_error *error)
{
	int failure = code_finish(code);
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = type;
	attr.prog_flags = flags;
	attr.insns = (uintptr_t)code->instructions;
	attr.insn_cnt = code->count;
	attr.license = (uintptr_t)LICENCE;
	memcpy(attr.prog_name, NAME, sizeof(NAME));

	int program = failure ? -1 : create(BPF_PROG_LOAD, &attr);

	if (program < 0 && error) {
		fail_in_kernel(error, failure ? failure : errno, "program");
		if (!failure && error->code != EPERM)
			add_objection(&attr, error);
	}
	code_release(code);
	return program;
}

bool kernel_run_once(struct code *code)
{
	int program = kernel_load(code, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, NULL);
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = (uint32_t)program;

	bool has_run = program >= 0 && create(BPF_PROG_TEST_RUN, &attr) == 0;

	kernel_close(&program);
	return has_run;
}

void kernel_close(int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
	*descriptor = -1;
}

struct rlimit kernel_allow_memory(void)
{
	struct rlimit before = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &before);
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	return before;
}

static bool loads(struct code *code, uint32_t flags, struct tapline_error *error)
{
	emit_return(code, 0);

	int program = kernel_load(code, BPF_PROG_TYPE_KPROBE, flags, error);

	return program >= 0 && close(program) == 0;
}

static void emit_trial_read(struct code *code, enum bpf_func_id helper)
{
	emit_pointer(code, R1, FP, -8);
	emit_constant(code, R2, 8);
	emit_constant(code, R3, 0);
	emit_call(code, helper);
}

/* Lockdown withholds the first helper, and 32-bit ARM's compiler has no atomic addition. */
int kernel_check(struct tapline_error *error)
{
	struct rlimit before = kernel_allow_memory();
	struct code code = { 0 };

	emit_trial_read(&code, BPF_FUNC_probe_read);
	emit_atomic_add(&code, FP, -8, 1);

	bool is_loaded = loads(&code, 0, error);

	setrlimit(RLIMIT_MEMLOCK, &before);
	return is_loaded ? 0 : -1;
}

bool kernel_lets_uprobes_sleep(void)
{
	struct code code = { 0 };

	emit_trial_read(&code, BPF_FUNC_copy_from_user);
	return loads(&code, BPF_F_SLEEPABLE, NULL);
}

bool kernel_lets_uprobes_reschedule(void)
{
	struct code code = { 0 };

	emit_call(&code, HELPER_GET_CURRENT_TASK_BTF);
	emit_alu(&code, BPF_MOV, R4, R0);
	emit_constant(&code, R5, 0);
	emit_trial_read(&code, HELPER_COPY_FROM_USER_TASK);
	return loads(&code, BPF_F_SLEEPABLE, NULL);
}

bool kernel_names_returns(void)
{
	struct code code = { 0 };

	emit_call(&code, HELPER_GET_FUNC_IP);
	return loads(&code, 0, NULL);
}

/* A change to a map of maps returns only when no program can still be using the old one. */
int kernel_await_programs(struct tapline_error *error)
{
	struct map_shape shape = { BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), sizeof(uint32_t), 1,
		                   .flags = 0 };
	int inner = kernel_create_map(shape, error);
	uint32_t key = 0;

	shape.type = BPF_MAP_TYPE_ARRAY_OF_MAPS;
	shape.inner = inner;

	int outer = inner < 0 ? -1 : kernel_create_map(shape, error);
	int result = outer < 0 ? -1 : 0;

	if (result == 0 && bpf_map_update_elem(outer, &key, &inner, BPF_ANY) != 0)
		result = fail_in_kernel(error, errno, "map");
	kernel_close(&outer);
	kernel_close(&inner);
	return result;
}

uint64_t kernel_skipped_runs(int program)
{
	static const char name[] = "recursion_misses:";
	char path[48];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", program);

	char *text = read_whole_file(AT_FDCWD, path, NULL);
	const char *line = text ? strstr(text, name) : NULL;
	uint64_t count = line ? strtoull(line + strlen(name), NULL, 10) : 0;

	free(text);
	return count;
}
