/* SPDX-License-Identifier: MIT */
/*
 * How one site is captured. The kernel does not say when a load faults: the field keeps old bytes,
 * or in a program becomes zero if it was the last load. And it follows a chain of pointers anew for
 * each field, so what one field shows of a pointer in shared memory says nothing of the next.
 *
 * - Where the address is fixed for the hit, a guard tells whether it can be read: a second fetch,
 *   whose failure does show.
 * - Elsewhere the value is put where every failure leaves zeros, so all but a zero is known good.
 * - What neither can vouch for is not fetched.
 *
 * What one record cannot hold is spread over several probes at the same address, the parts.
 */
#ifndef TRACEFS_RECIPE_H
#define TRACEFS_RECIPE_H

#include "common/tracefs/fetch.h"
#include "common/tracefs/handlers.h"

#define NO_SLOT (-1)
#define MAX_CAPTURE_BYTES 4096
/* The words of the longest capture, and a 4, 2 and 1 for its rest. */
#define MAX_DATA_SLOTS (MAX_CAPTURE_BYTES / 8 + 3)

/* What a part leaves free, for its id and for padding. */
#define PART_MAX_SLOTS (FETCH_MAX_ARGUMENTS - 8)
#define PART_MAX_BYTES (FETCH_MAX_BYTES - 16)

/* Of a copy of the kernel's stack. With a few values, they fill four parts. */
#define KERNEL_STACK_WORDS 448

enum slot_kind { SLOT_UNSIGNED, SLOT_SIGNED, SLOT_STRING };

struct slot_type {
	uint8_t kind;     /* enum slot_kind */
	uint8_t width;    /* for a string, of the word that locates it */
	uint8_t elements; /* 0: not an array */
};

/* One argument of a probe. */
struct slot {
	struct slot_type type;
	bool is_primed;
	bool is_alone; /* in its part, and so in the last word of a record, which is cleared */
	int32_t primed_from; /* the slot whose expression the primer stores here; or NO_SLOT */
	uint32_t part;
	uint32_t offset; /* from the first field; set when its event is laid out */
	char expression[FETCH_MAX_TEXT + 1];
};

struct guard {
	int32_t slot;
	int32_t witness; /* in a program: the pointer as the primer saw it; may be NO_SLOT */
	int32_t shift;   /* from the address of what it guards */
};

/* Where the pieces of one capture are. */
struct reading {
	uint32_t store;  /* enum tapline_store */
	uint32_t length; /* of the data; for a kernel's string, its limit or 0 */
	uint32_t limit;  /* of a string: more may be fetched, to make one array */
	bool is_unavailable;
	bool may_fault;
	bool has_guards;
	struct fetch fetch;
	int32_t pointers[FETCH_MAX_LOADS]; /* the slot of what each load starts from, or NO_SLOT */
	int32_t data[MAX_DATA_SLOTS];
	uint32_t data_count;
	struct guard guards[2];
	uint32_t guard_count;
};

struct part {
	struct recipe *recipe;
	uint32_t id; /* what its records carry */
	uint32_t slot_count, bytes, text_length;
	bool has_string;
	bool needs_primer;
	uint8_t alone_width; /* of its only slot, if that must be alone; else 0 */
	struct probe_event *event;
};

struct stack_slots {
	int32_t stack_pointer, frame_pointer;
	int32_t *words; /* NULL if the site takes no copy of the kernel's stack */
};

struct recipe_options {
	const struct tapline_arch *kernel;
	uint32_t string_size; /* of strings in programs */
	bool guards;
	bool stacks;
	const struct handlers *handlers; /* may be NULL */
};

struct recipe {
	const struct tapline_site *site;
	uint32_t position; /* the site's, in the request */
	uint32_t handler;  /* its group; 0 if it has none */
	bool in_program, is_return, has_stack;
	bool is_refused;
	uint8_t kernel_word_size;
	struct reading *readings; /* one for each capture */
	struct slot *slots;
	uint32_t slot_count;
	struct part *parts; /* the first is the main one: it fires last, and has the stack */
	uint32_t part_count;
	int32_t link_slot;
	struct stack_slots kernel_stack;
	struct module_watch *module; /* may be NULL */
};

/* `handling` may be NULL. The recipe must not move afterwards. Release it after a failure too. */
int recipe_make(struct recipe *recipe, const struct tapline_site *site,
                const struct handling *handling, const struct recipe_options *options,
                struct tapline_error *error);
void recipe_release(struct recipe *recipe);

int32_t recipe_find_slot(const struct recipe *recipe, const char *expression,
                         struct slot_type type);
/* Returns the slot, which may be one that was there, or NO_SLOT after filling in the error. */
int32_t recipe_add_slot(struct recipe *recipe, const char *expression, struct slot_type type,
                        struct tapline_error *error);

static inline uint32_t slot_type_size(struct slot_type type)
{
	return (uint32_t)type.width * (type.elements ? type.elements : 1U);
}

static inline bool slot_type_equal(struct slot_type a, struct slot_type b)
{
	return a.kind == b.kind && a.width == b.width && a.elements == b.elements;
}

struct slot_type_name {
	char text[16];
};

struct slot_type_name slot_type_name(struct slot_type type);

#endif
