/* SPDX-License-Identifier: MIT */
/* The memory that handlers work in, and share with us. */
#ifndef BPF_MEMORY_H
#define BPF_MEMORY_H

#include <stdatomic.h>

#include "backend-bpf/code.h"
#include "backend-bpf/steps.h"
#include "common/tracefs/handlers.h"

/* An instruction's offset has 16 bits, with a sign. */
#define MAX_RECORD_SIZE 32000
#define MAX_KEY_SIZE 448
#define MAX_MEASURES 2

/* How a handler's record starts. Then come any entry's record, the values, and the strings. */
struct record_header {
	struct handler_record start;
	uint32_t length;
	uint32_t has_entry;
	uint64_t time; /* only at the sites of a pairing */
};

/*
 * What one run of a handler works in. A CPU runs one kprobe's handler at a time, so those use its
 * first lane. A uprobe's can be preempted, so it claims one of the others.
 */
struct lane {
	uint32_t users;
	uint32_t number;
	uint64_t runs, own_runs; /* for other processes, and for ours */
	uint64_t missed;
	uint64_t uncounted;       /* hits that found the table full */
	uint32_t tid, pid;        /* as we know them; 0 if the task is in another pid namespace */
	uint64_t bases[STEP_END]; /* of the words that a stack is known by */
	uint64_t stack;           /* its id */
	uint64_t key[MAX_KEY_SIZE / sizeof(uint64_t)];
	struct record_header record;
};

#define IN_LANE(member) ((int32_t)offsetof(struct lane, member))

/* The sum is kept in halves, which cannot overflow. Both extremes are kept as maxima. */
struct measure_value {
	uint64_t low_sum, high_sum;
	uint64_t inverted_least, most;
};

struct row_value {
	uint64_t count;
	uint64_t exact_rows; /* of a histogram's bucket: how many of its numbers have their own */
	struct measure_value measures[MAX_MEASURES];
};

struct control {
	atomic_uint is_open; /* if not, all hits are dropped */
	/* Marks the rows that hits are counted in. While it is 0, no hit is counted or kept. */
	atomic_uint generation;
	atomic_uint without_lane, without_membership;
	struct row_value empty_row;
};

#define IN_CONTROL(member) ((int32_t)offsetof(struct control, member))

struct memory {
	/* Descriptors of maps, or -1. */
	int control_map, lane_map, output_map, call_map, row_map, step_map, chain_map;
	struct control *control;
	unsigned char *lanes;
	struct steps *steps;
	uint32_t cpu_count, lanes_per_cpu, lane_size;
	uint32_t kept_size; /* of an entry's record, in the map of calls */
	uint32_t key_size;  /* of a row */
	bool counts_stacks;
};

#define NO_MEMORY ((struct memory){ -1, -1, -1, -1, -1, -1, -1, .control = NULL })

/* Set `kept_size`, `key_size` and `counts_stacks` first, if their maps are wanted. */
int memory_create(struct memory *memory, uint32_t record_size, bool for_uprobes,
                  struct tapline_error *error);
void memory_release(struct memory *memory);
/* Of the counter at this offset in each lane. */
uint64_t memory_sum(const struct memory *memory, int32_t offset);

/* What an entry's record is filed under. */
struct call_key {
	uint64_t frame;
	uint32_t tid, site;
};

#endif
