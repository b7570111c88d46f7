/* SPDX-License-Identifier: MIT */
/*
 * BTF: the types and prototypes that most kernels carry themselves. It has no lines, locals or
 * locations, so parameters are found by the calling convention, at a function's entry.
 */
#ifndef DEBUG_BTF_H
#define DEBUG_BTF_H

#include "debug/convention.h"

struct btf_file;

struct btf_function {
	struct signature signature;
	string_list names; /* of the parameters; one may be "" */
};

/* Of the kernel or a module. What it returns lives as long as it does. */
struct btf_file *btf_file_open(struct object *object, struct tapline_error *error);
void btf_file_close(struct btf_file *file);

/* Fails, with the reason, unless the function is sure to be called as its prototype says. */
int btf_file_function(struct btf_file *file, const char *symbol, struct btf_function *function,
                      struct tapline_error *error);
/* By a name such as "struct file" or "gfp_t". */
const struct type *btf_file_type(struct btf_file *file, const char *name,
                                 struct tapline_error *error);
/* Adds the enumerators whose names begin so. */
void btf_file_find_constants(struct btf_file *file, const char *prefix, constant_list *found);

#endif
