/* SPDX-License-Identifier: MIT */
/* What an argument's expression designates at one point: a type, and where its bits are. */
#ifndef PLAN_PLACE_H
#define PLAN_PLACE_H

#include "debug/type.h"
#include "debug/variable.h"
#include "plan/points.h"
#include "plan/shape.h"

struct place {
	const struct type *type;
	const struct storage *storage;
	uint64_t bit_offset;
	uint32_t bit_size; /* 0 unless it is a bitfield */
	bool is_raw;       /* memory without a type, as in +8(%di): the display type gives one */
	bool is_result;    /* $retval */
	const struct term *string; /* not NULL: it is this TERM_COMM, and nothing else is set */
};

struct scope {
	const struct point *point;
	struct spot spot;
	/* Names mean what they did when the call began, and registers what they are as it ends. */
	bool at_return;
	bool user;    /* pointers lead to the task's memory */
	bool lasting; /* leave $retval, $stack and $argN to the kernel */
	struct tapline_error *error;
};

struct scope scope_of_point(const struct point *point, bool at_return, struct tapline_error *error);

/*
 * A value that cannot be had is no failure: its storage says why. The error's code is ENOENT if a
 * name means nothing here.
 */
int place_of_expression(const struct scope *scope, const struct expression *expression,
                        struct place *place);
struct place place_of_variable(const struct scope *scope, struct variable *variable);

struct place place_in_memory(const struct scope *scope, const struct type *type,
                             const struct term *address, bool user);
struct place place_of_number(const struct scope *scope, const struct type *type,
                             const struct term *number);
struct place place_of_member(const struct scope *scope, const struct place *whole,
                             const struct member *member);
struct place place_of_element(const struct place *array, const struct type *type, uint64_t index);
/* What a pointer points to. */
struct place place_pointee(const struct scope *scope, const struct place *pointer);
/* A number or pointer, extended to 64 bits as its type says. */
const struct term *place_read(const struct scope *scope, const struct place *place);
/* A missing term unless it is in memory. */
const struct term *place_address(const struct scope *scope, const struct place *place, bool *user);

/* shape.c: `block_size` is the most that one capture may read. NULL after an error in the scope. */
struct shape *shape_of_place(const struct scope *scope, const struct place *place,
                             const struct display_type *display, uint32_t block_size);

/* names.c */
int place_of_name(const struct scope *scope, const struct expression *name, struct place *place);
struct named_place {
	const char *name;
	struct place place;
};

typedef LIST_OF(struct named_place) named_place_list;

/* What $params or $vars stands for. Fails if no function is described here. */
int places_in_scope(const struct scope *scope, bool only_parameters, named_place_list *places);
int place_of_result(const struct scope *scope, struct place *place);
const struct type *scope_find_type(const struct scope *scope, const char *name);

/* By the return, only the numbers that were captured at the entry are left. */
const struct storage *storage_as_at_entry(const struct scope *scope, const struct place *place);

/* prototypes.c: what BTF tells of a kernel or a module without debuginfo. */
bool scope_may_use_btf(const struct scope *scope);
int prototype_place_of_name(const struct scope *scope, const char *name, struct place *place);
int prototype_places(const struct scope *scope, const char *wanted, named_place_list *places);
/* NULL if BTF cannot tell. */
const struct type *prototype_result(const struct scope *scope);
const struct type *prototype_find_type(const struct scope *scope, const char *name);

/* fetches.c: registers, symbols and the rest of the kernel's own syntax. */
int place_of_fetch(const struct scope *scope, const struct expression *fetch, struct place *place);
/* The register with this name or alias, or TAPLINE_NONE. */
int register_named(const struct tapline_arch *arch, const char *name);

/* markers.c. Arguments count from 1. */
size_t marker_argument_count(const struct marker *marker);
int place_of_marker_argument(const struct scope *scope, uint64_t number, struct place *place);

#endif
