/* SPDX-License-Identifier: MIT */
/* The architecture plugins of the build folder, which is where `make check` runs. */
#ifndef TESTS_ARCHES_H
#define TESTS_ARCHES_H

#include <stdlib.h>

#include "host/registry.h"
#include "unit/unit.h"

static inline int open_registry(void **state)
{
	char *folder = realpath("plugins", NULL);
	string_list folders = { (const char *[]){ folder }, 1, 1 };

	*state = folder ? registry_create(&folders, NULL) : NULL;
	free(folder);
	return *state ? 0 : -1;
}

static inline int close_registry(void **state)
{
	registry_destroy(*state);
	return 0;
}

static inline const struct tapline_arch *arch_named(void **state, const char *machine)
{
	struct tapline_error error;
	const struct tapline_arch *arch = registry_arch_of_machine(*state, machine, &error);

	assert_non_null(arch);
	return arch;
}

#endif
