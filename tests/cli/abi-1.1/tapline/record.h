/* SPDX-License-Identifier: MIT */
/* Records: what backends deliver and outputs receive. */
#ifndef TAPLINE_RECORD_H
#define TAPLINE_RECORD_H

#include <tapline/arch.h>
#include <tapline/event.h>

enum tapline_record_kind {
	TAPLINE_RECORD_SAMPLE = 1, /* from backends only */
	TAPLINE_RECORD_EVENT = 2,  /* to outputs only */
	TAPLINE_RECORD_LOST = 3,
	/* Side records: */
	TAPLINE_RECORD_MAPPING = 4,
	TAPLINE_RECORD_COMM = 5,
	TAPLINE_RECORD_FORK = 6,
	TAPLINE_RECORD_EXIT = 7,    /* has no more than the header */
	TAPLINE_RECORD_TABLE = 8,   /* to outputs only; no side record: see output.h */
	TAPLINE_RECORD_COUNTS = 9,  /* from a backend's collect() only */
	TAPLINE_RECORD_ORIGIN = 10, /* to outputs only: see output.h */
};

/* The first member of each record. It never grows. */
struct tapline_record {
	uint32_t size; /* of the whole record */
	uint32_t kind; /* enum tapline_record_kind */
	uint64_t time; /* nanoseconds; CLOCK_MONOTONIC in a live trace */
	int32_t pid;   /* each of these three may be TAPLINE_NONE */
	int32_t tid;
	int32_t cpu;
	uint32_t context; /* enum tapline_context */
};

/* What one capture yielded. */
struct tapline_captured {
	uint32_t status; /* enum tapline_status */
	uint32_t length; /* of the bytes; a string's NUL is not counted */
	uint64_t number;
	const unsigned char *bytes; /* in the target's byte order */
};

/* In a call chain, each of these tells the context of the addresses after it. */
#define TAPLINE_CHAIN_HYPERVISOR ((uint64_t)-32)
#define TAPLINE_CHAIN_KERNEL ((uint64_t)-128)
#define TAPLINE_CHAIN_USER ((uint64_t)-512)
#define TAPLINE_CHAIN_GUEST ((uint64_t)-2048)
#define TAPLINE_CHAIN_GUEST_KERNEL ((uint64_t)-2176)
#define TAPLINE_CHAIN_GUEST_USER ((uint64_t)-2560)
/* No value from here up is an address. */
#define TAPLINE_CHAIN_FIRST_MARKER ((uint64_t)-4095)

struct tapline_sample {
	struct tapline_record record;
	const char *comm; /* NULL: the host knows it from side records */
	uint64_t address; /* of the instruction, at run time; 0 if unknown */

	/* A hit of a site, if `type` is NULL. */
	uint32_t site; /* its position in the request */
	uint32_t captured_stride;
	const struct tapline_captured *captured; /* one for each of the site's captures */

	/* Or an event of a type that the backend brought, with one value for each field. */
	const struct tapline_event_type *type;
	const struct tapline_value *const *values;
	const struct tapline_location *location; /* may be NULL */

	/* What there is of the stack. */
	const uint64_t *chain;
	uint32_t chain_length;
	bool chain_cut;
	uint8_t user_word_size;          /* of the task that the registers are from */
	uint64_t user_register_mask;     /* a bit for each perf index; 0 if there are none */
	const uint64_t *user_registers;  /* one for each bit, the lowest first */
	const unsigned char *user_stack; /* from the stack pointer up */
	uint32_t user_stack_length;
	/* Or the finished stack, from a recording. */
	const struct tapline_stack *stack;
	/* At a kernel site, with TAPLINE_ARCH_CHAIN_NEEDS_LINK: the link register; else 0. */
	uint64_t link_register;
	/* At a site with TAPLINE_SITE_KERNEL_STACK, if the backend can. */
	uint64_t kernel_stack_pointer;
	uint64_t kernel_frame_pointer;
	const unsigned char *kernel_stack; /* from the stack pointer up */
	uint32_t kernel_stack_length;
	/* With TAPLINE_CAN_ORDER, at a return with a pairing: the hit that was kept; or NULL. */
	const struct tapline_sample *entry;
};

/* Of one number in many hits. Each member has the sign of its expression. It never grows. */
struct tapline_measure {
	uint64_t sum_low, sum_high; /* 128 bits */
	uint64_t least, most;
};

/* Hits of a site that its aggregation has counted together. Several rows may have equal keys. */
struct tapline_counts {
	struct tapline_record record;
	uint64_t count;
	uint32_t site;
	uint32_t key_stride;
	const struct tapline_captured *keys;
	const struct tapline_measure *measures;
};

struct tapline_event {
	struct tapline_record record;
	const char *comm;
	uint64_t address;
	const struct tapline_event_type *type;
	const struct tapline_value *const *values; /* one for each field */
	const struct tapline_location *location;
	const struct tapline_stack *stack; /* NULL if none was recorded */
	/* With TAPLINE_TAKES_REPEATS: if not 0, it stands for so many, which come in no order. */
	uint64_t repeats;
	/* Of the weights of those, which have one sign. NULL if each has this event's. */
	const struct tapline_measure *weights;
};

/*
 * Samples were dropped between the record's time and `until`. It must come before any later
 * sample of any CPU, or the host could pair a hit with the wrong call.
 */
struct tapline_lost {
	struct tapline_record record;
	uint64_t count;
	uint64_t until;
	/* Side records were dropped, not samples, and `count` is 0. Only backends deliver these. */
	bool of_tasks;
};

/* Code was mapped. The kernel and its modules have the kernel's context, and no pid. */
struct tapline_mapping {
	struct tapline_record record;
	uint64_t start;
	uint64_t length;
	uint64_t file_offset;
	const char *path; /* as the process sees it; or [vdso], [kernel], [MODULE] */
	const unsigned char *build_id;
	uint32_t build_id_length; /* 0 if unknown */
	uint64_t inode;           /* 0 if unknown */
	/* The kernel: a symbol, and its address at run time. */
	const char *reference;
	uint64_t reference_address;
};

struct tapline_comm {
	struct tapline_record record;
	const char *comm;
	bool exec; /* the process has a new program, and none of its old mappings */
};

/* The header names the new task. */
struct tapline_fork {
	struct tapline_record record;
	int32_t parent_pid;
	int32_t parent_tid;
};

/* The machine that the events come from. Any text may be NULL. */
struct tapline_system {
	uint32_t size;
	uint32_t cpu_count;
	const char *host_name;
	const char *kernel_release;
	const char *machine_name; /* as `uname -m` has it */
	bool has_wall_clock;
	int64_t wall_clock_offset; /* added to a record's time, gives nanoseconds since 1970 */
};

struct tapline_totals {
	uint32_t size;
	bool cut;                /* the recording ends before its end */
	uint64_t events;         /* given to the outputs */
	uint64_t lost;           /* for want of room */
	uint64_t missed_returns; /* return probes that had no free slot */
	uint64_t missed_hits;    /* probes hit while another was being handled */
	/* Returns whose call was not seen for sure. A live backend leaves these to the host. */
	uint64_t unpaired_returns;
	/* Times that side records were lost. Names and frames are unknown for a while after each.
	 */
	uint64_t task_gaps;
	/* Times that a process in scope ran probed code, or a copy of it, untraced. */
	uint64_t untraced;
	/* The kernel counts other things as misses too, so both figures are upper bounds. */
	bool misses_are_bounds;
};

#endif
