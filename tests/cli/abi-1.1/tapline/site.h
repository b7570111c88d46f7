/* SPDX-License-Identifier: MIT */
/* What a backend is asked to arm: sites, and what to capture when one is hit. */
#ifndef TAPLINE_SITE_H
#define TAPLINE_SITE_H

#include <tapline/arch.h>
#include <tapline/expression.h>

enum tapline_object_kind {
	TAPLINE_OBJECT_KERNEL = 1,
	TAPLINE_OBJECT_MODULE = 2,
	TAPLINE_OBJECT_PROGRAM = 3, /* a shared library too */
};

struct tapline_object {
	uint32_t size;
	uint32_t kind;    /* enum tapline_object_kind */
	const char *name; /* a module's name as the kernel has it; else the file's last component */
	const char *path; /* absolute; NULL for a kernel known only by its symbols */
	const unsigned char *build_id;
	uint32_t build_id_length;
	const struct tapline_arch *arch; /* a 32-bit program's differs from its kernel's */
};

/* An address in an object, told in each way that a backend may need. */
struct tapline_place {
	uint32_t size;
	const struct tapline_object *object;
	uint64_t address; /* as the object's symbols and debuginfo have it */

	/* Kernel and modules: a symbol that the kernel knows, and knows once. May be NULL. */
	const char *anchor;
	int64_t anchor_offset;
	/* Kernel and loaded modules: the address now. 0 if it is not known. */
	uint64_t run_time_address;
	/* Programs: code's offset in the file. Data is found by its distance from the site. */
	uint64_t file_offset;
	/* Code of the kernel proper: the symbol around it. May be NULL. */
	const char *function;
};

/*
 * Operations run in order on a stack of 64-bit numbers, and leave one. There are no jumps.
 * Registers and loads are zero-extended; an address is cut to the object's word size when used.
 */
enum tapline_opcode {
	/* These push a number. */
	TAPLINE_OP_REGISTER = 1,  /* operand: its position in the table of the object's arch */
	TAPLINE_OP_IMMEDIATE = 2, /* operand */
	TAPLINE_OP_ADDRESS = 3,   /* the run-time address of `place` */
	/* Replaces the top with the `width` bytes at top + operand. */
	TAPLINE_OP_LOAD = 4,

	/* These push a number too, and occur only in persistent definitions. */
	TAPLINE_OP_RETURN_VALUE = 8,
	TAPLINE_OP_STACK_POINTER = 9,
	TAPLINE_OP_STACK_SLOT = 10, /* operand: counted in words, from 0 */
	TAPLINE_OP_ARGUMENT = 11,   /* operand: counted from 1 */

	/* With TAPLINE_CAN_COMPUTE. These pop B, then A, and push A op B. */
	TAPLINE_OP_ADD = 16,
	TAPLINE_OP_SUBTRACT = 17,
	TAPLINE_OP_MULTIPLY = 18,
	TAPLINE_OP_AND = 19,
	TAPLINE_OP_OR = 20,
	TAPLINE_OP_XOR = 21,
	TAPLINE_OP_SHIFT_LEFT = 22, /* by 64 or more, all bits are shifted out */
	TAPLINE_OP_SHIFT_RIGHT = 23,
	TAPLINE_OP_SHIFT_RIGHT_SIGNED = 24,

	/* With TAPLINE_CAN_READ_STATE. These push what the probe's own registers do not hold. */
	TAPLINE_OP_UID = 32,    /* the task's real user id */
	TAPLINE_OP_CGROUP = 33, /* its cgroup's id */
	TAPLINE_OP_TASK = 34,   /* at a kernel site: the address of its task_struct */
	TAPLINE_OP_CPU = 35,    /* the number of the CPU */
	/*
	 * In a program: the register that locates thread-local storage. An operand other than 0 is
	 * a hint: it is wanted only if the low 32 bits of the result register plus 1 are below
	 * that.
	 */
	TAPLINE_OP_THREAD_POINTER = 36,
	/* In a program: the 8 bytes at offset `operand`, as in tapline_float_bank. */
	TAPLINE_OP_FLOAT_REGISTER = 37,
};

/* No capture needs a deeper stack. */
#define TAPLINE_MAX_OP_DEPTH 8

enum tapline_space {
	TAPLINE_SPACE_OWN = 0,  /* the kernel's memory at a kernel site, the program's at its own */
	TAPLINE_SPACE_USER = 1, /* at a kernel site: the current task's memory */
};

enum tapline_op_flag {
	/* A hint: the number is a frame's base, so a load straight from it cannot fault. */
	TAPLINE_OP_IS_FRAME = 1 << 0,
};

struct tapline_op {
	uint16_t code;  /* enum tapline_opcode */
	uint8_t width;  /* of a load: 1, 2, 4 or 8 */
	uint8_t space;  /* of a load: enum tapline_space */
	uint32_t flags; /* enum tapline_op_flag */
	int64_t operand;
	const struct tapline_place *place;
};

enum tapline_store {
	TAPLINE_STORE_NUMBER = 1, /* the result itself; only its low `length` bytes matter */
	TAPLINE_STORE_BYTES = 2,  /* the `length` bytes at result + offset */
	TAPLINE_STORE_STRING = 3, /* the string there: at most `length` bytes, if that is not 0 */
	TAPLINE_STORE_COMM = 4,   /* the task's name; there are no operations */
	TAPLINE_STORE_TEXT =
		5, /* `text`; there are no operations. Only in persistent definitions */
};

/* How others' tools are to show a field of a persistent definition. */
enum tapline_notation {
	TAPLINE_NOTATION_DEFAULT = 0, /* state no type */
	TAPLINE_NOTATION_UNSIGNED = 1,
	TAPLINE_NOTATION_SIGNED = 2,
	TAPLINE_NOTATION_HEX = 3,
	TAPLINE_NOTATION_CHAR = 4,
	TAPLINE_NOTATION_SYMBOL = 5,
	TAPLINE_NOTATION_SYMBOL_STRING = 6,
	TAPLINE_NOTATION_BITFIELD = 7,
	TAPLINE_NOTATION_STRING = 8,
};

struct tapline_capture {
	uint32_t size;
	uint32_t store; /* enum tapline_store */
	const struct tapline_op *ops;
	uint32_t op_count;
	uint32_t op_stride;
	int64_t offset;
	uint32_t length;
	uint32_t space; /* of the bytes or the string: enum tapline_space */

	/* The rest is for persistent definitions. */
	const char *name; /* may be NULL */
	const char *text;
	uint32_t notation;      /* enum tapline_notation */
	uint32_t element_count; /* not 0: the bytes are an array of this many */
	uint32_t bit_offset;    /* from the least significant bit */
	uint32_t bit_width;
};

enum tapline_test {
	TAPLINE_TEST_AND = 1,
	TAPLINE_TEST_OR = 2,
	TAPLINE_TEST_EQUAL = 3,
	TAPLINE_TEST_NOT_EQUAL = 4,
	TAPLINE_TEST_LESS = 5,
	TAPLINE_TEST_LESS_OR_EQUAL = 6,
	TAPLINE_TEST_GREATER = 7,
	TAPLINE_TEST_GREATER_OR_EQUAL = 8,
	TAPLINE_TEST_GLOB = 9,
};

enum tapline_subject {
	TAPLINE_SUBJECT_CAPTURE = 0,
	TAPLINE_SUBJECT_COMM = 1,
	TAPLINE_SUBJECT_PID = 2,
};

/*
 * Hits for which this is false are not wanted. The host tests again, so a backend may ignore the
 * whole, or take any part that it cannot test for true.
 */
struct tapline_condition {
	uint32_t size;
	uint32_t test;                                /* enum tapline_test */
	const struct tapline_condition *left, *right; /* of AND and OR */
	uint32_t subject;                             /* enum tapline_subject */
	uint32_t capture;                             /* its position among the site's */
	uint32_t width;                               /* the low bytes of it to compare */
	bool is_signed;
	uint64_t number;
	const char *text; /* not NULL: compare strings */
};

enum tapline_site_flag {
	/* Fires when the function that starts here returns. In a trace, only in the kernel. */
	TAPLINE_SITE_RETURN = 1 << 0,
	TAPLINE_SITE_STACK = 1 << 1,          /* record the stack that the request asks for */
	TAPLINE_SITE_FUNCTION_START = 1 << 2, /* the place is the start of a symbol */
	/* The kernel's chain would be junk here. A copy of its stack, if given, takes its place. */
	TAPLINE_SITE_KERNEL_STACK = 1 << 3,
};

/* No two sites of a request have both the place and TAPLINE_SITE_RETURN in common. */
struct tapline_site {
	uint32_t size;
	uint32_t flags; /* enum tapline_site_flag */
	const struct tapline_place *place;
	const struct tapline_capture *const *captures;
	uint32_t capture_count;
	/* Sites of one group capture alike and share fate well: arm them together if that pays. */
	uint32_t group;
	const struct tapline_condition *condition; /* may be NULL */
	/* Programs: the file offset of a marker's semaphore, to be raised while armed; or 0. */
	uint64_t semaphore_offset;

	/*
	 * With TAPLINE_CAN_EVALUATE; each may be NULL. Hits for which the filter is false are not
	 * wanted. At a return with a pairing, it and the aggregation hold only if that is done.
	 */
	const struct tapline_expression *filter;
	const struct tapline_pairing *pairing;
	const struct tapline_aggregation *aggregation;
};

#endif
