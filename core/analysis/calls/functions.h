/* SPDX-License-Identifier: MIT */
/* Compiled functions, and the calls that their code makes. */
#ifndef ANALYSIS_CALLS_FUNCTIONS_H
#define ANALYSIS_CALLS_FUNCTIONS_H

#include "plan/resolver.h"
#include "plan/shape.h"
#include "spec/spec.h"
#include "symbolize/symbolizer.h"

/* A call instruction, or the jump of a tail call. */
struct call_instruction {
	struct callee *caller;
	const struct node *node;
	bool is_tail_call;
	bool may_be_switch; /* it jumps through a pointer, perhaps within its own function */
	bool never_returns;
	struct callee *callee; /* NULL if it goes through a pointer */
	/* That pointer, which may be missing, and the instruction before which it holds. */
	const struct term *target;
	uint64_t target_address;
	int64_t frame_size; /* the caller's frame address less the callee's; or TAPLINE_NONE */
	/* The innermost line there that is in the caller's own file. */
	struct tapline_location location;
};

typedef LIST_OF(struct call_instruction) call_instruction_list;

/* One compiled function. A clone such as f.isra.0 is one of its own. */
struct callee {
	const char *name;      /* as in the source */
	const char *symbol;    /* as in the object */
	struct object *object; /* NULL if its code is not known, as in another library */
	uint64_t start;
	bool is_split_part; /* the rest of a function whose head has run already */

	/* Of a program's import: who imports it, by which slot, and any declaration there. */
	struct object *importer;
	uint64_t slot;
	const struct type *declared_result;

	/* These come with callee_calls(). */
	struct flow *flow;
	bool hides_calls; /* it may make others too */
	bool has_way_out; /* a return, or a jump that may lead to one */
	call_instruction_list calls;

	/* Use the functions below, and call_result(). */
	bool is_described, has_result_shape;
	struct function *function;
	const struct shape *result_shape;
	enum { RESULT_IS_SURE, RESULT_IS_UNTYPED, RESULT_MAY_BE_LOST } result_doubt;
};

typedef LIST_OF(struct callee *) callee_list;

/* As against the kernel or a module. Its object must be known. */
static inline bool callee_is_in_program(const struct callee *callee)
{
	return object_describe(callee->object)->kind == TAPLINE_OBJECT_PROGRAM;
}

/* Set the resolver's target, and zero the rest. All that it gives lives until it is released. */
struct callees {
	struct resolver resolver;
	struct map by_start, by_name;
	struct map thunks; /* by object and address: a register's position, plus 1 */
};

void callees_release(struct callees *callees);

/* These read no debuginfo. */

/* Fails unless the probe names one function, with no line, offset or glob. */
int check_whole_function(const struct probe_spec *spec, struct tapline_error *error);

/* The function that a call of this address enters. Never NULL. */
struct callee *callee_at(struct callees *callees, struct object *object, uint64_t start);
/* One of which nothing but the name is known. */
struct callee *callee_named(struct callees *callees, const char *symbol);
/*
 * The function around an address in the record's process or, if its context says so, in the kernel
 * or a module. Never NULL. Sets how far into the function the address is.
 */
struct callee *callee_at_run_time(struct callees *callees, struct symbolizer *symbolizer,
                                  const struct tapline_record *record, uint64_t address,
                                  uint64_t *offset);
/* Whether the kernel's function tracer leaves it out, as __do_sys_brk. So does tracefs, then. */
bool callee_is_notrace(const struct callee *callee);
/* By its name alone, as for abort() and longjmp(). */
bool callee_never_returns(const struct callee *callee);

enum transfer {
	TRANSFER_NONE,     /* control stays in the function, or in its cold part */
	TRANSFER_DIRECT,   /* a call or a tail call */
	TRANSFER_INDIRECT, /* through a pointer, a thunk or a static call; a jump may be a switch */
	TRANSFER_RETURN,
	TRANSFER_CHECK, /* a call that the compiler has added, as for ftrace or a sanitizer */
};

/* What an instruction of `caller` does. Sets `callee` if that is a direct call, else to NULL. */
enum transfer callee_transfer(struct callees *callees, const struct callee *caller,
                              uint64_t address, const struct tapline_instruction *instruction,
                              struct callee **callee);
/* The register that holds the target of a call to a thunk, or TAPLINE_NONE. */
int callee_thunk_register(struct callees *callees, const struct callee *caller, uint64_t address,
                          const struct tapline_instruction *instruction);

enum { MAX_ARGUMENT_REGISTERS = 6 };

/* Gives the registers of a function's first arguments, if each is a word. Returns how many. */
uint32_t argument_registers(const struct tapline_object *object,
                            uint32_t registers[MAX_ARGUMENT_REGISTERS]);

/* These may read it. */

/* Adds the compiled copies of the function that a probe names, and fails if it does not exist. */
int callees_find(struct callees *callees, struct object *object, const struct probe_point *point,
                 callee_list *found, struct tapline_error *error);
/* NULL if no debuginfo describes it. */
struct function *callee_function(struct callees *callees, struct callee *callee);
/* The type of its result; NULL if that is not known. */
const struct type *callee_result(struct callees *callees, struct callee *callee);
/* instructions.c: by address, without the compiler's checks and the kernel's calls in assembly. */
const call_instruction_list *callee_calls(struct callees *callees, struct callee *callee);

#endif
