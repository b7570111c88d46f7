/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The interface of /dev/tapline. One open descriptor is one trace: GREET, CONFIGURE, mmap, ADD_SITE
 * and ENABLE_SITE for each site, START, and STOP. Layouts are the same for 32- and 64-bit callers.
 */
#ifndef TAPLINE_KMOD_ABI_H
#define TAPLINE_KMOD_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Any change to this file takes a new version. Only the greeting never changes. */
#define KMOD_VERSION 3

#define KMOD_MAX_SITES 65536
#define KMOD_MAX_OPS 4096    /* in one program */
#define KMOD_MAX_DEPTH 16    /* of a program's stack */
#define KMOD_MAX_PLACES 256  /* of one site */
#define KMOD_MAX_FIXED 32768 /* bytes of a hit's values, not counting the text of strings */
#define KMOD_MAX_TEXT 32768  /* bytes of a hit's strings, together */
#define KMOD_MAX_CHAIN 1024
#define KMOD_MAX_USER_STACK 65536
#define KMOD_MAX_KERNEL_STACK 4096
#define KMOD_MAX_RECORD (144 * 1024)
#define KMOD_MAX_RING (1 << 30)
#define KMOD_MAX_PIDS 65536
#define KMOD_MAX_EXCLUDED 256
#define KMOD_MAX_ACTIVE 16384

#define KMOD_SYMBOL_SIZE 512
#define KMOD_MODULE_NAME_SIZE 64
#define KMOD_BUILD_ID_SIZE 32
#define KMOD_COMM_SIZE 16
#define KMOD_FLOATS_SIZE 512 /* laid out as in a core dump's note */

#define KMOD_ALIGN(size) (((size) + 7) & ~7U)

/* Programs run in order on a stack of 64-bit numbers. No operation jumps, and none writes. */
enum kmod_opcode {
	/* These push a number. */
	KMOD_OP_REGISTER = 1,  /* the `size` bytes at offset `operand` of struct pt_regs */
	KMOD_OP_IMMEDIATE = 2, /* operand */
	KMOD_OP_PLACE = 3,     /* the address of the site's place number `size`, plus operand */
	KMOD_OP_STATE = 4,     /* operand: enum kmod_state */
	KMOD_OP_COMM = 5,      /* half number `operand` of the task's name, padded with zeros */
	KMOD_OP_UNKNOWN = 6,   /* makes the value unavailable */
	/* Replaces the top with the `size` bytes at top + operand. */
	KMOD_OP_LOAD = 7,

	/* These pop B, then A, and push A op B. */
	KMOD_OP_ADD = 8,
	KMOD_OP_SUBTRACT = 9,
	KMOD_OP_MULTIPLY = 10,
	KMOD_OP_AND = 11,
	KMOD_OP_OR = 12,
	KMOD_OP_XOR = 13,
	KMOD_OP_SHIFT_LEFT = 14,
	KMOD_OP_SHIFT_RIGHT = 15,
	KMOD_OP_SHIFT_RIGHT_SIGNED = 16,
	KMOD_OP_EQUAL = 17,
	KMOD_OP_BELOW = 18, /* unsigned */

	/* These pop the only number on the stack, and add a value to the record. */
	KMOD_OP_STORE_NUMBER = 19,
	KMOD_OP_STORE_BYTES = 20,  /* the `size` bytes at top + operand */
	KMOD_OP_STORE_STRING = 21, /* the string there, up to `size` bytes */
};

enum kmod_state {
	KMOD_STATE_PID = 0,
	KMOD_STATE_UID = 1,
	KMOD_STATE_CGROUP = 2,
	KMOD_STATE_TASK = 3,
	KMOD_STATE_CPU = 4,
	KMOD_STATE_THREAD_POINTER = 5, /* 0 at a site in the kernel */
	KMOD_STATE_COUNT = 6,
};

#define KMOD_READ_USER 1   /* on an operation that reads memory */
#define KMOD_READ_FLOATS 2 /* on KMOD_OP_REGISTER, in a program: those in place of pt_regs */

struct kmod_op {
	__u16 code;  /* enum kmod_opcode */
	__u16 flags; /* KMOD_READ_USER or KMOD_READ_FLOATS */
	__u32 size;
	__u64 operand;
};

enum kmod_status {
	KMOD_OK = 0,
	KMOD_TRUNCATED = 1,
	KMOD_FAULT = 2,
	KMOD_UNAVAILABLE = 3,
};

/* Followed by `length` bytes, padded to a multiple of 8. A number has 8. */
struct kmod_value {
	__u32 status; /* enum kmod_status */
	__u32 length;
};

/*
 * Followed by the values, the chain, a copy of the kernel's stack, the user's struct pt_regs and
 * the user's stack.
 */
struct kmod_record {
	__u32 size; /* of all that; each part is padded to a multiple of 8 */
	__u32 site;
	__u64 time;          /* CLOCK_MONOTONIC */
	__u64 address;       /* of the probe; for a return, the function's entry */
	__u64 link_register; /* on ARM, with a chain; else 0 */
	__s32 pid;           /* in the tracer's namespace; 0 for a task outside it */
	__s32 tid;
	char comm[KMOD_COMM_SIZE];
	__u32 values_size;
	__u32 user_stack_size;
	__u16 chain_length; /* 64-bit entries: addresses, and perf's context markers */
	__u16 user_registers_size;
	__u8 user_word_size;
	__u8 chain_cut;
	__u16 kernel_stack_size; /* 0, or with its struct kmod_kernel_stack */
};

/* Followed by the stack, from the stack pointer up. */
struct kmod_kernel_stack {
	__u64 stack_pointer;
	__u64 frame_pointer;
};

/*
 * One CPU's ring. Positions count bytes and wrap at 2^32. A record is never split: one that starts
 * near the end runs on into KMOD_MAX_RECORD spare bytes.
 */
struct kmod_ring_state {
	__u32 size; /* 0: the CPU was absent when the trace began, and its hits count as lost */
	__u32 head;
	__u32 writing;       /* a hit is under way, which may have read the clock already */
	__u32 loss_sequence; /* odd while the next three change */
	__u64 lost;
	__u64 lost_since; /* the first loss after `lost_seen` caught up with `lost` */
	__u64 lost_until;
	__u8 kernel_padding[24];

	/* Written by the reader, in a cache line of its own. */
	__u32 tail;
	__u32 lost_seen; /* the low bits of `lost` */
	__u8 reader_padding[56];
};

/* Mapped at offset 0. */
struct kmod_control {
	__s64 clock_offset; /* what the tracer's time namespace adds to the times here */
	__u32 notices;      /* how many wait for KMOD_TAKE_NOTICE */
	__u8 padding[116];
	struct kmod_ring_state rings[]; /* one for each possible CPU */
};

#define KMOD_RING_SHIFT 20
#define KMOD_RING_OFFSET(cpu) (((__u64)(cpu) + 1) << KMOD_RING_SHIFT)

/* The caller gives its version and gets the module's. If they differ, the call fails: EPROTO. */
struct kmod_greeting {
	__u32 version;
	__u32 cpu_count;
};

enum kmod_scope {
	KMOD_SCOPE_ALL = 0,
	KMOD_SCOPE_PROCESSES = 1,
	KMOD_SCOPE_COMMAND = 2, /* one process, from its next exec on */
};

struct kmod_configuration {
	__u64 pids; /* the addresses of two arrays of __s32 */
	__u64 excluded_pids;
	__u32 pid_count;
	__u32 excluded_count;
	__u32 scope; /* enum kmod_scope */
	__u32 site_count;
	__u32 ring_size; /* a power of two */
	__u32 stack_depth;
	__u32 user_stack_size;    /* not 0: copy the user's registers and this much of its stack */
	__u32 follow_user_frames; /* not 0: the chain goes on along the user's frame pointers */
};

/*
 * In the kernel, the address is used if it is not 0. In a module, the symbol is tried first. A site
 * in a program has one place, whose address is an offset in the file.
 */
struct kmod_place {
	__u64 address;
	__s64 offset; /* from the symbol */
	char symbol[KMOD_SYMBOL_SIZE];
};

enum kmod_refusal {
	KMOD_ACCEPTED = 0,
	KMOD_REFUSED_BY_KPROBES = 1, /* see `error` */
	KMOD_REFUSED_OWN_CODE = 2,
	KMOD_REFUSED_NOTRACE = 3,
	KMOD_REFUSED_NO_SYMBOL = 4,
	KMOD_REFUSED_OTHER_BUILD = 5,
	KMOD_REFUSED_TRAP_PATH = 6,
	KMOD_REFUSED_BY_UPROBES = 7, /* see `error` */
};

struct kmod_outcome {
	__u32 site;
	__u16 refusal; /* enum kmod_refusal */
	__u16 error;   /* an errno value */
};

#define KMOD_SITE_RETURN 1
#define KMOD_SITE_STACK 2
#define KMOD_SITE_FUNCTION_START 4
#define KMOD_SITE_KERNEL_STACK 8 /* with KMOD_SITE_STACK; only 32-bit ARM gives one */
#define KMOD_SITE_PROGRAM 16     /* never a return */
#define KMOD_SITE_FLAGS 31

/* A malformed site fails the call. One that the kernel will not probe sets outcome.refusal. */
struct kmod_site {
	struct kmod_outcome outcome; /* the caller sets `site` */
	__u64 places;                /* the address of an array; the first is the site itself */
	__u64 ops;                   /* the address of an array: the filter, then the captures */
	__u32 place_count;
	__u32 filter_count; /* a filter leaves one number: 0 drops the hit, unless a load failed */
	__u32 capture_count;
	__u32 flags;
	__u32 max_active; /* calls whose return can be awaited at once */
	__u32 build_id_size;
	__u8 build_id[KMOD_BUILD_ID_SIZE];  /* of the module */
	char module[KMOD_MODULE_NAME_SIZE]; /* empty for the kernel itself */
	__u64 semaphore_offset;             /* in a program's file; may be 0 */
	__s32 file;                         /* a program's descriptor */
	__u32 padding;
};

/* A module has come. If outcome.refusal is set, this is about a site that it could not take. */
struct kmod_notice {
	struct kmod_outcome outcome;
	__u64 time;
	__u64 start; /* of its code */
	__u32 size;
	__u32 build_id_size;
	__u8 build_id[KMOD_BUILD_ID_SIZE];
	char module[KMOD_MODULE_NAME_SIZE];
};

struct kmod_misses {
	__u64 returns;
	__u64 hits;
};

#define KMOD_IOCTL 0xb9
#define KMOD_GREET _IOWR(KMOD_IOCTL, 0x60, struct kmod_greeting)
#define KMOD_CONFIGURE _IOW(KMOD_IOCTL, 0x61, struct kmod_configuration)
#define KMOD_ADD_SITE _IOWR(KMOD_IOCTL, 0x62, struct kmod_site)
#define KMOD_ENABLE_SITE _IOWR(KMOD_IOCTL, 0x63, struct kmod_outcome)
#define KMOD_START _IO(KMOD_IOCTL, 0x64)
#define KMOD_STOP _IO(KMOD_IOCTL, 0x65) /* removes the probes; the rings stay */
#define KMOD_TAKE_NOTICE _IOR(KMOD_IOCTL, 0x66, struct kmod_notice)
#define KMOD_COUNT_MISSES _IOR(KMOD_IOCTL, 0x67, struct kmod_misses)

#endif
