/* SPDX-License-Identifier: MIT */
/* Tasks, mappings, chains and walks, with this very process as the traced one. */
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "symbolize/tasks.h"
#include "unit/arches.h"
#include "unwind/unwinder.h"

#define DEPTH 16
#define RECORD(type, record_kind, process)                                                         \
	{                                                                                          \
		.size = sizeof(type), .kind = (record_kind), .pid = (process), .tid = (process),   \
		.context = TAPLINE_CONTEXT_USER                                                    \
	}

struct rig {
	struct tapline_sink sink;
	struct utsname names;
	struct tapline_system system;
	struct target *target;
	struct symbolizer *symbolizer;
	struct unwinder *unwinder;
	struct tapline_mapping own; /* of this program's code */
	char path[4096];
};

static uint64_t address_of_code(void)
{
	return (uintptr_t)address_of_code & ~(uintptr_t)1;
}

static __attribute__((noinline)) uint64_t return_address(void)
{
	return (uintptr_t)__builtin_return_address(0);
}

static bool note(const struct tapline_sink *sink, const struct tapline_record *record)
{
	struct rig *rig = (struct rig *)sink;
	const struct tapline_mapping *mapping = (const struct tapline_mapping *)record;

	if (record->kind == TAPLINE_RECORD_MAPPING &&
	    address_of_code() - mapping->start < mapping->length) {
		snprintf(rig->path, sizeof(rig->path), "%s", mapping->path);
		rig->own = *mapping;
		rig->own.path = rig->path;
		rig->own.build_id_length = 0;
	}
	symbolizer_note(rig->symbolizer, record);
	return true;
}

static void open_rig(struct rig *rig, void **state, enum tapline_stack_mode mode)
{
	static int32_t pid;
	static const struct tapline_request request = { .scope = TAPLINE_SCOPE_PROCESSES,
		                                        .pids = &pid,
		                                        .pid_count = 1 };

	*rig = (struct rig){ .sink = { sizeof(rig->sink), note } };
	pid = getpid();
	uname(&rig->names);
	rig->system.machine_name = rig->names.machine;
	rig->target = target_create(&(struct target_options){ .registry = *state });
	rig->symbolizer = symbolizer_create(&(struct symbolizer_options){
		.target = rig->target, .system = &rig->system, .live = true });
	rig->unwinder = unwinder_create(rig->symbolizer, mode, DEPTH);
	symbolizer_synthesize(rig->symbolizer, &request, true, &rig->sink);
}

static void close_rig(struct rig *rig)
{
	unwinder_destroy(rig->unwinder);
	symbolizer_destroy(rig->symbolizer);
	target_destroy(rig->target);
}

static const struct tapline_stack *walk_chain(struct rig *rig, const uint64_t *chain, size_t length)
{
	struct tapline_sample sample = {
		.record = RECORD(struct tapline_sample, TAPLINE_RECORD_SAMPLE, getpid()),
		.chain = chain,
		.chain_length = (uint32_t)length,
	};

	return unwinder_walk(rig->unwinder, &sample);
}

static void markers_set_the_context_and_are_never_frames(void **state)
{
	const uint64_t chain[] = { TAPLINE_CHAIN_HYPERVISOR,
		                   1,
		                   (uint64_t)-4095,
		                   2,
		                   TAPLINE_CHAIN_GUEST,
		                   3,
		                   (uint64_t)-1,
		                   4,
		                   TAPLINE_CHAIN_GUEST_KERNEL,
		                   5,
		                   (uint64_t)-4096,
		                   TAPLINE_CHAIN_GUEST_USER,
		                   address_of_code(),
		                   TAPLINE_CHAIN_KERNEL,
		                   TAPLINE_CHAIN_USER,
		                   address_of_code() };
	const uint16_t contexts[] = { TAPLINE_CONTEXT_HYPERVISOR,   TAPLINE_CONTEXT_HYPERVISOR,
		                      TAPLINE_CONTEXT_GUEST,        TAPLINE_CONTEXT_GUEST,
		                      TAPLINE_CONTEXT_GUEST_KERNEL, TAPLINE_CONTEXT_GUEST_KERNEL,
		                      TAPLINE_CONTEXT_GUEST_USER,   TAPLINE_CONTEXT_USER };
	struct rig rig;

	open_rig(&rig, state, TAPLINE_STACK_FRAME_POINTERS);
	const struct tapline_stack *stack = walk_chain(&rig, chain, COUNT_OF(chain));

	assert_int_equal(stack->frame_count, COUNT_OF(contexts));
	for (size_t i = 0; i < COUNT_OF(contexts); i++)
		assert_int_equal(stack->frames[i]->context, contexts[i]);
	assert_int_equal(stack->frames[5]->address, (uint64_t)-4096);
	assert_null(stack->frames[6]->function);
	assert_string_equal(stack->frames[7]->function, "address_of_code");
	assert_false(stack->cut);
	close_rig(&rig);
}

static void a_chain_ends_where_no_call_returns_and_is_cut_at_the_depth(void **state)
{
	uint64_t chain[DEPTH + 2] = { TAPLINE_CHAIN_USER };
	struct rig rig;

	open_rig(&rig, state, TAPLINE_STACK_FRAME_POINTERS);
	for (size_t i = 1; i < COUNT_OF(chain); i++)
		chain[i] = return_address();
	assert_false(walk_chain(&rig, chain, DEPTH + 1)->cut);
	assert_true(walk_chain(&rig, chain, DEPTH + 2)->cut);
	assert_int_equal(walk_chain(&rig, chain, DEPTH + 2)->frame_count, DEPTH);
	chain[4] = (uintptr_t)&rig;
	assert_int_equal(walk_chain(&rig, chain, DEPTH)->frame_count, 3);
	close_rig(&rig);
}

static const char *name_in(struct rig *rig, int32_t pid, uint64_t address)
{
	const char *name =
		symbolizer_frame_at(rig->symbolizer, TAPLINE_CONTEXT_USER, pid, address)->function;

	return name ? name : "";
}

static void mappings_follow_forks_and_end_with_an_exec(void **state)
{
	struct tapline_fork fork = { RECORD(struct tapline_fork, TAPLINE_RECORD_FORK, -2), getpid(),
		                     getpid() };
	struct tapline_comm exec = { RECORD(struct tapline_comm, TAPLINE_RECORD_COMM, -2), "new",
		                     true };
	struct rig rig;

	open_rig(&rig, state, TAPLINE_STACK_DWARF);
	symbolizer_note(rig.symbolizer, &fork.record);
	assert_string_equal(symbolizer_comm(rig.symbolizer, &fork.record), "test-stacks");
	assert_string_equal(name_in(&rig, -2, address_of_code()), "address_of_code");
	symbolizer_note(rig.symbolizer, &exec.record);
	assert_string_equal(symbolizer_comm(rig.symbolizer, &fork.record), "new");
	assert_string_equal(name_in(&rig, -2, address_of_code()), "");
	assert_string_equal(name_in(&rig, getpid(), address_of_code()), "address_of_code");
	close_rig(&rig);
}

static void only_the_very_file_names_frames_and_all_processes_share_them(void **state)
{
	struct rig rig;

	open_rig(&rig, state, TAPLINE_STACK_DWARF);
	struct tapline_mapping moved = rig.own;
	uint64_t address = address_of_code() + 0x10000;

	moved.start += 0x10000;
	for (moved.record.pid = -2; moved.record.pid >= -3; moved.record.pid--) {
		moved.record.tid = moved.record.pid;
		moved.start += 0x1000;
		address += 0x1000;
		symbolizer_note(rig.symbolizer, &moved.record);
	}
	assert_string_equal(name_in(&rig, -3, address), "address_of_code");
	assert_ptr_equal(
		symbolizer_frame_at(rig.symbolizer, TAPLINE_CONTEXT_USER, -2, address - 0x1000),
		symbolizer_frame_at(rig.symbolizer, TAPLINE_CONTEXT_USER, -3, address));

	moved.record.pid = moved.record.tid = -3;
	moved.inode++;
	symbolizer_note(rig.symbolizer, &moved.record);
	assert_string_equal(name_in(&rig, -3, address), "");
	moved.inode--;
	moved.build_id = (const unsigned char *)"another build's id..";
	moved.build_id_length = 20;
	symbolizer_note(rig.symbolizer, &moved.record);
	assert_string_equal(name_in(&rig, -3, address), "");
	close_rig(&rig);
}

static void a_mapping_replaces_just_what_it_overlaps(void **state)
{
	struct tasks tasks = { 0 };
	uint64_t offsets[256] = { 0 };
	uint64_t seed = 4;

	(void)state;
	for (uint64_t round = 1; round < 2000; round++) {
		struct region region = { .start = next_random(&seed) % 224,
			                 .file_offset = round << 8 };

		region.end = region.start + 1 + next_random(&seed) % 32;
		tasks_map(&tasks, &tasks.kernel, &region);
		for (uint64_t at = region.start; at < region.end; at++)
			offsets[at] = region.file_offset + at - region.start;
		for (uint64_t at = 0; at < COUNT_OF(offsets); at++) {
			const struct region *found = space_find(&tasks.kernel, at);

			assert_int_equal(found ? found->file_offset + at - found->start : 0,
			                 offsets[at]);
		}
	}
	tasks_release(&tasks);
}

static void processes_are_forgotten_some_time_after_they_exit(void **state)
{
	struct tasks tasks = { 0 };

	(void)state;
	tasks_map(&tasks, &tasks_meet(&tasks, 1, 1)->process->space, &(struct region){ .end = 1 });
	for (int32_t pid = 2; pid < 20000; pid++) {
		struct tapline_fork fork = { RECORD(struct tapline_fork, TAPLINE_RECORD_FORK, pid),
			                     1, 1 };

		tasks_note_fork(&tasks, &fork);
		tasks_note_exit(&tasks, &fork.record);
		assert_int_equal(tasks_process(&tasks, pid)->space.count, 1);
	}
	assert_int_equal(tasks.threads.count, TASKS_LINGERING + 1);
	assert_int_equal(tasks.processes.count, TASKS_LINGERING + 1);
	tasks_release(&tasks);
}

enum { STACK_START = 0x7000, STACK_WORDS = 256 };

static uintptr_t random_word(const struct rig *rig, uint64_t *seed)
{
	switch (next_random(seed) % 8) {
	case 0:
		return (uintptr_t)(next_random(seed) << 8);
	case 1:
		return (uintptr_t)return_address();
	case 2 ... 4:
		return (uintptr_t)(rig->own.start + next_random(seed) % rig->own.length);
	default:
		return STACK_START + next_random(seed) % STACK_WORDS * sizeof(uintptr_t);
	}
}

/* Returns how many frames the walks found in all. */
static unsigned walk_random_stacks(struct rig *rig, const struct tapline_arch *arch)
{
	int sp = tapline_register_with_role(arch, TAPLINE_REGISTER_SP);
	uint64_t registers[64], chain[8] = { TAPLINE_CHAIN_USER };
	uintptr_t words[STACK_WORDS];
	struct tapline_sample sample = {
		.record = RECORD(struct tapline_sample, TAPLINE_RECORD_SAMPLE, getpid()),
		.chain = chain,
		.user_word_size = sizeof(uintptr_t),
		.user_register_mask = UINT64_MAX,
		.user_registers = registers,
		.user_stack = (const unsigned char *)words,
	};
	unsigned frames = 0;
	uint64_t seed = 5;

	for (unsigned round = 0; round < 3000; round++) {
		for (size_t i = 0; i < STACK_WORDS; i++)
			words[i] = registers[i % 64] = chain[1 + i % 7] = random_word(rig, &seed);
		registers[tapline_register_at(arch, (uint32_t)sp)->perf_index] = STACK_START;
		sample.user_stack_length = next_random(&seed) % sizeof(words);
		sample.chain_length = next_random(&seed) % COUNT_OF(chain);

		const struct tapline_stack *stack = unwinder_walk(rig->unwinder, &sample);
		uint32_t depth = 0;

		for (uint32_t i = 0; i < stack->frame_count; i++) {
			/* Only the address that was hit may lie outside code. */
			assert_true(i == 0 || stack->frames[i]->object);
			depth += !stack->frames[i]->inlined;
		}
		assert_in_range(depth, 1, DEPTH);
		frames += depth;
	}
	return frames;
}

static void walks_end_on_random_stacks(void **state)
{
	for (int mode = TAPLINE_STACK_FRAME_POINTERS; mode <= TAPLINE_STACK_DWARF; mode++) {
		struct rig rig;

		open_rig(&rig, state, mode);
		assert_true(walk_random_stacks(&rig, arch_named(state, rig.names.machine)) > 3200);
		close_rig(&rig);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(markers_set_the_context_and_are_never_frames),
		cmocka_unit_test(a_chain_ends_where_no_call_returns_and_is_cut_at_the_depth),
		cmocka_unit_test(mappings_follow_forks_and_end_with_an_exec),
		cmocka_unit_test(only_the_very_file_names_frames_and_all_processes_share_them),
		cmocka_unit_test(a_mapping_replaces_just_what_it_overlaps),
		cmocka_unit_test(processes_are_forgotten_some_time_after_they_exit),
		cmocka_unit_test(walks_end_on_random_stacks),
	};

	return cmocka_run_group_tests(tests, open_registry, close_registry);
}
