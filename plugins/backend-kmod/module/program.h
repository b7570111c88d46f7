/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The checker and the interpreter of capture programs. They also compile outside the kernel. */
#ifndef TAPLINE_KMOD_PROGRAM_H
#define TAPLINE_KMOD_PROGRAM_H

#ifndef __KERNEL__
#include <stdbool.h>
#include <stddef.h>
#endif

#include "abi.h"

enum program_flaw {
	PROGRAM_SOUND = 0,
	PROGRAM_TOO_LONG,
	PROGRAM_UNKNOWN_OPERATION,
	PROGRAM_BAD_OPERAND,
	PROGRAM_TOO_DEEP,
	PROGRAM_UNBALANCED,
	PROGRAM_TOO_MUCH_DATA,
};

struct program {
	const struct kmod_op *ops;
	__u32 count;
	bool is_filter;
	__u32 registers_size;
	__u32 place_count;
	bool is_in_program;

	/* Set by program_check(). */
	__u32 max_size;  /* no run stores more */
	__u32 text_room; /* the part of that which strings share */
	bool reads_floats;
};

struct program_input {
	const void *registers;
	const __u64 *places; /* 0 where the address is unknown */
	const char *comm;    /* KMOD_COMM_SIZE bytes, with anything after the NUL */
	__u64 state[KMOD_STATE_COUNT];
	const void *floats; /* KMOD_FLOATS_SIZE bytes; NULL if they cannot be had */
};

static inline bool op_is_store(__u16 code)
{
	return code >= KMOD_OP_STORE_NUMBER && code <= KMOD_OP_STORE_STRING;
}

enum program_flaw program_check(struct program *program);

/* These two trust the program: it must have been found sound. */
bool program_accepts(const struct program *filter, const struct program_input *input);
/* `values` is aligned to 8 and has room for max_size bytes. Returns how many were stored. */
__u32 program_capture(const struct program *program, const struct program_input *input,
                      void *values);

enum memory_kind {
	MEMORY_KERNEL,
	MEMORY_USER,
	MEMORY_PROGRAM, /* the user's, where a read may sleep to page it in */
};

/* The one way out of a program. Whoever links the interpreter provides it. */
bool memory_read(void *to, unsigned long address, size_t size, enum memory_kind kind);

#endif
