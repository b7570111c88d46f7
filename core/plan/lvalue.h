/* SPDX-License-Identifier: MIT */
/* What an argument's expression designates at one point: a type, and where its bits are. */
#ifndef PLAN_LVALUE_H
#define PLAN_LVALUE_H

#include "debug/containers.h"
#include "debug/variable.h"
#include "plan/points.h"
#include "plan/shape.h"

struct lvalue {
	const struct type *type;
	const struct storage *storage;
	uint64_t bit_offset;
	uint32_t bit_size; /* 0 unless it is a bitfield */
	bool is_raw;       /* memory without a type, as in +8(%di): the display type gives one */
	bool is_result;    /* $retval */
	const struct term *string; /* not NULL: it is this TERM_COMM, and nothing else is set */
	/* Not NULL: it exists only while this is not 0, and `otherwise` is shown in its place. */
	const struct term *condition;
	const char *otherwise;
};

struct lexical_scope {
	const struct point *point;
	struct position pos;
	/* Names mean what they did when the call began, and registers what they are as it ends. */
	bool at_return;
	bool user;       /* pointers lead to the task's memory */
	bool persistent; /* leave $retval, $stack and $argN to the kernel */
	struct tapline_error *error;
};

struct lexical_scope scope_of_point(const struct point *point, bool at_return,
                                    struct tapline_error *error);

/*
 * A value that cannot be had is no failure: its storage says why. The error's code is ENOENT if a
 * name means nothing here.
 */
int lvalue_of_expression(const struct lexical_scope *scope, const struct expression *expression,
                         struct lvalue *lvalue);

struct lvalue lvalue_in_memory(const struct lexical_scope *scope, const struct type *type,
                               const struct term *address, bool user);
struct lvalue lvalue_of_number(const struct lexical_scope *scope, const struct type *type,
                               const struct term *number);
struct lvalue lvalue_of_member(const struct lexical_scope *scope, const struct lvalue *whole,
                               const struct member *member);
struct lvalue lvalue_of_element(const struct lvalue *array, const struct type *type,
                                uint64_t index);
/* Makes it exist only on this condition too, which may be NULL. */
void lvalue_require(const struct lexical_scope *scope, struct lvalue *lvalue,
                    const struct term *condition, const char *otherwise);
/* What a pointer points to. */
struct lvalue lvalue_pointee(const struct lexical_scope *scope, const struct lvalue *pointer);
/* How many elements a container has. */
const struct term *lvalue_length(const struct lexical_scope *scope, const struct lvalue *whole,
                                 const struct container *container);
/* The tag of a Rust enumeration. */
const struct term *lvalue_tag(const struct lexical_scope *scope, const struct lvalue *whole);
/* A number or pointer, extended to 64 bits as its type says. */
const struct term *lvalue_read(const struct lexical_scope *scope, const struct lvalue *lvalue);
/* The same, but a __be16 and its kin come in the machine's order. */
const struct term *lvalue_read_as_shown(const struct lexical_scope *scope,
                                        const struct lvalue *lvalue);
/* A missing term unless it is in memory. */
const struct term *lvalue_address(const struct lexical_scope *scope, const struct lvalue *lvalue,
                                  bool *user);

/* display.c: one capture reads at most `block_size`. NULL after an error in the scope. */
struct shape *shape_of_lvalue(const struct lexical_scope *scope, const struct lvalue *lvalue,
                              const struct display_type *display, uint32_t block_size);

/* arithmetic.c */
int lvalue_of_sum(const struct lexical_scope *scope, const struct expression *sum,
                  struct lvalue *lvalue);
int lvalue_of_container(const struct lexical_scope *scope, const struct expression *call,
                        struct lvalue *lvalue);

/* names.c */
int lvalue_of_name(const struct lexical_scope *scope, const struct expression *name,
                   struct lvalue *lvalue);
/* A global of Go's. */
bool lvalue_in_package(const struct lexical_scope *scope, const char *package, const char *name,
                       struct lvalue *lvalue);
bool name_is_errno(const struct position *pos, const struct expression *name);
/* False if there is none. `result_limit` is the operand of TAPLINE_OP_THREAD_POINTER. */
bool lvalue_of_errno(const struct lexical_scope *scope, uint64_t result_limit,
                     struct lvalue *lvalue);

struct named_lvalue {
	const char *name;
	struct lvalue lvalue;
};

typedef LIST_OF(struct named_lvalue) named_lvalue_list;

/* What $params or $vars stands for. Fails if no function is described here. */
int lvalues_in_scope(const struct lexical_scope *scope, bool only_parameters,
                     named_lvalue_list *lvalues);
int lvalue_of_result(const struct lexical_scope *scope, struct lvalue *lvalue);
const struct type *scope_find_type(const struct lexical_scope *scope, const char *name);

/* By the return, only the numbers that were captured at the entry are left. */
const struct storage *storage_as_at_entry(const struct lexical_scope *scope,
                                          const struct lvalue *lvalue);

/* prototypes.c: what BTF tells of a kernel or a module without debuginfo. */
bool scope_may_use_btf(const struct lexical_scope *scope);
int prototype_lvalue_of_name(const struct lexical_scope *scope, const char *name,
                             struct lvalue *lvalue);
int prototype_lvalues(const struct lexical_scope *scope, const char *wanted,
                      named_lvalue_list *lvalues);
/* NULL if BTF cannot tell. */
const struct type *prototype_result(const struct lexical_scope *scope);
const struct type *prototype_find_type(const struct lexical_scope *scope, const char *name);

/* fetches.c: registers, symbols and the rest of the kernel's own syntax. */
int lvalue_of_fetch(const struct lexical_scope *scope, const struct expression *fetch,
                    struct lvalue *lvalue);
/* The register with this name or alias, or TAPLINE_NONE. */
int register_named(const struct tapline_arch *arch, const char *name);

/* markers.c. Arguments count from 1. */
size_t marker_argument_count(const struct marker *marker);
int lvalue_of_marker_argument(const struct lexical_scope *scope, uint64_t number,
                              struct lvalue *lvalue);

#endif
