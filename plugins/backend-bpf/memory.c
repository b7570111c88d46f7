/* SPDX-License-Identifier: MIT */
#include "backend-bpf/memory.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "backend-bpf/kernel.h"
#include "common/tracefs/support.h"

/* As many threads of one CPU may be preempted in mid-handler. */
#define UPROBE_LANES 64
/* Fewer where records are so large that all would take more than this for each CPU. */
#define LANE_BYTES_PER_CPU (256U << 10)
#define CACHE_LINE 64
#define MAX_CALLS 8192
#define MAX_ROWS 32768

static size_t size_of_lanes(const struct memory *memory)
{
	return (size_t)memory->cpu_count * memory->lanes_per_cpu * memory->lane_size;
}

static struct lane *lane_at(const struct memory *memory, uint32_t number)
{
	return (struct lane *)(memory->lanes + (size_t)number * memory->lane_size);
}

static void *create_shared(int *map, uint32_t size, uint32_t count, struct tapline_error *error)
{
	*map = kernel_create_map((struct map_shape){ BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), size,
	                                             count, .flags = BPF_F_MMAPABLE },
	                         error);
	if (*map < 0)
		return NULL;

	void *start = mmap(NULL, (size_t)size * count, PROT_READ | PROT_WRITE, MAP_SHARED, *map, 0);

	if (start != MAP_FAILED)
		return start;
	tapline_error_set(error, errno, "cannot map a BPF array: %s", strerror(errno));
	return NULL;
}

static int create(int *map, enum bpf_map_type type, uint32_t key_size, uint32_t value_size,
                  uint32_t capacity, struct tapline_error *error)
{
	if (key_size == 0 || value_size == 0)
		return 0;
	*map = kernel_create_map(
		(struct map_shape){ type, key_size, value_size, capacity, .flags = 0 }, error);
	return *map < 0 ? -1 : 0;
}

int memory_create(struct memory *memory, uint32_t record_size, bool for_uprobes,
                  struct tapline_error *error)
{
	int cpu_count = libbpf_num_possible_cpus();

	if (cpu_count < 0)
		return tapline_fail(error, -cpu_count, "cannot count the CPUs: %s",
		                    strerror(-cpu_count));
	memory->cpu_count = (uint32_t)cpu_count;
	memory->lane_size = ((uint32_t)IN_LANE(record) + record_size + CACHE_LINE - 1) /
	                    CACHE_LINE * CACHE_LINE;
	memory->lanes_per_cpu =
		1 + (for_uprobes ? MIN(UPROBE_LANES, LANE_BYTES_PER_CPU / memory->lane_size) : 0);

	uint32_t lane_count = memory->cpu_count * memory->lanes_per_cpu;

	memory->control = create_shared(&memory->control_map, sizeof(struct control), 1, error);
	if (memory->control)
		memory->lanes =
			create_shared(&memory->lane_map, memory->lane_size, lane_count, error);
	if (!memory->lanes)
		return -1;
	for (uint32_t i = 0; i < lane_count; i++)
		lane_at(memory, i)->number = i;
	if (create(&memory->output_map, BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(uint32_t),
	           sizeof(int), memory->cpu_count, error) != 0 ||
	    create(&memory->call_map, BPF_MAP_TYPE_HASH, sizeof(struct call_key), memory->kept_size,
	           MAX_CALLS, error) != 0)
		return -1;
	if (memory->counts_stacks &&
	    (!(memory->steps = create_shared(&memory->step_map, sizeof(struct steps), 1, error)) ||
	     create(&memory->chain_map, BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
	            LONGEST_CHAIN * sizeof(uint64_t), lane_count, error) != 0))
		return -1;
	return create(&memory->row_map, BPF_MAP_TYPE_HASH, memory->key_size,
	              sizeof(struct row_value), MAX_ROWS, error);
}

void memory_release(struct memory *memory)
{
	if (memory->control)
		munmap(memory->control, sizeof(*memory->control));
	if (memory->lanes)
		munmap(memory->lanes, size_of_lanes(memory));
	if (memory->steps)
		munmap(memory->steps, sizeof(*memory->steps));
	kernel_close(&memory->step_map);
	kernel_close(&memory->chain_map);
	kernel_close(&memory->control_map);
	kernel_close(&memory->lane_map);
	kernel_close(&memory->output_map);
	kernel_close(&memory->call_map);
	kernel_close(&memory->row_map);
	*memory = NO_MEMORY;
}

uint64_t memory_sum(const struct memory *memory, int32_t offset)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; memory->lanes && i < memory->cpu_count * memory->lanes_per_cpu; i++)
		sum += *(const volatile uint64_t *)((const char *)lane_at(memory, i) + offset);
	return sum;
}
