/* SPDX-License-Identifier: MIT */
/* A capture as the kernel's probe syntax has it: a base, then loads at constant offsets. */
#ifndef TRACEFS_FETCH_H
#define TRACEFS_FETCH_H

#include <tapline/site.h>

/* The kernel's limits. The text is that of one argument, its type included. */
#define FETCH_MAX_TEXT 63
#define FETCH_MAX_LOADS 14
#define FETCH_MAX_ELEMENTS 64
#define FETCH_MAX_ARGUMENTS 128
#define FETCH_MAX_BYTES 3072

enum fetch_base {
	FETCH_REGISTER, /* `name` */
	FETCH_VARIABLE, /* `name`, such as "retval" */
	FETCH_NUMBERED, /* `name` and `value`, such as "arg" and 1 */
	FETCH_CONSTANT, /* `value` */
	FETCH_SYMBOL,   /* the address of `name`, plus `value` */
	FETCH_FILE,     /* `value` bytes from the site, in its program */
};

struct fetch_load {
	int32_t offset;
	bool from_user; /* at a kernel site */
};

struct fetch {
	enum fetch_base base;
	const char *name;
	int64_t value;
	const struct tapline_place *site;
	uint32_t roles;      /* of the register */
	bool in_module;      /* the constant is an address in a module */
	bool starts_safe;    /* the first load cannot fault */
	uint32_t length;     /* of what the last load reads; 0 for a string */
	uint32_t load_count; /* the bytes or the string of a store are the last load */
	struct fetch_load loads[FETCH_MAX_LOADS];
};

/* A persistent fetch names symbols rather than their addresses. Not for a task's name or a text. */
int fetch_parse(const struct tapline_place *site, const struct tapline_capture *capture,
                bool persistent, struct fetch *fetch, struct tapline_error *error);

/* Whether the base is a number that the kernel can store as it is. */
bool fetch_base_is_storable(const struct fetch *fetch);

/* Room for any fetch, so that one that is too long can be shown. */
struct fetch_text {
	char text[512];
};

/* The expression for the first `load_count` loads, with `shift` added to the last one's offset. */
struct fetch_text fetch_write(const struct fetch *fetch, uint32_t load_count, int64_t shift);
/* Fails if the kernel would find EXPRESSION:TYPE too long. The type may be empty. */
int fetch_check_length(const char *expression, const char *type, struct tapline_error *error);

#endif
