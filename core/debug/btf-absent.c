/* SPDX-License-Identifier: MIT */
/* Takes the place of the other BTF files in a build without libbpf. */
#include <errno.h>

#include "debug/btf.h"

static int refuse(struct tapline_error *error)
{
	return tapline_fail(error, ENOTSUP,
	                    "tapline was built without libbpf-dev, so it cannot read BTF");
}

struct btf_file *btf_file_open(struct object *object, struct tapline_error *error)
{
	(void)object;
	refuse(error);
	return NULL;
}

void btf_file_close(struct btf_file *file)
{
	(void)file;
}

int btf_file_function(struct btf_file *file, const char *symbol, struct btf_function *function,
                      struct tapline_error *error)
{
	(void)file, (void)symbol, (void)function;
	return refuse(error);
}

const struct type *btf_file_type(struct btf_file *file, const char *name,
                                 struct tapline_error *error)
{
	(void)file, (void)name;
	refuse(error);
	return NULL;
}

void btf_file_find_constants(struct btf_file *file, const char *prefix, constant_list *found)
{
	(void)file, (void)prefix, (void)found;
}
