/* SPDX-License-Identifier: MIT */
/* Every copy of the functions that a probe names. */
#ifndef PLAN_COPIES_H
#define PLAN_COPIES_H

#include "plan/resolver.h"
#include "spec/spec.h"

struct copy {
	const char *name;
	struct instance *instance; /* NULL: only a symbol tells of it */
	uint64_t entry;
};

typedef LIST_OF(struct copy) copy_list;

/* By the point's function and file. Fails, with near names, if there is none. */
int copies_find(struct resolver *resolver, struct object *object, const struct probe_point *point,
                copy_list *copies, struct tapline_error *error);
/* The object itself; or, if the running kernel lacks the function, the one module that has it. */
struct object *copies_home(struct resolver *resolver, struct object *object,
                           const struct probe_point *point);

/* file-code.c: a source file, and the instances with code from it. */
struct file_code {
	struct unit *unit;
	const char *file;
	instance_list instances;
	instance_list includers; /* of other files, with lines of this one in them */
};

typedef LIST_OF(struct file_code) file_code_list;

/* One for each source function among the copies. Fails if the debuginfo describes none. */
int copies_by_source(struct resolver *resolver, struct object *object, const copy_list *copies,
                     file_code_list *found, struct tapline_error *error);
/*
 * One for each file that `typed` can mean. With a line, units without code there may be left out.
 */
int copies_in_file(struct resolver *resolver, struct object *object, const char *typed,
                   uint32_t line, file_code_list *found, struct tapline_error *error);

#endif
