/* SPDX-License-Identifier: MIT */
/* Libraries that are loaded only when needed, so that tapline starts fast and runs without them. */
#ifndef OBJECT_OPTIONAL_H
#define OBJECT_OPTIONAL_H

#include <dlfcn.h>

/* NULL if it is not installed. It stays loaded, since some cannot be unloaded cleanly. */
static inline void *optional_library(const char *name)
{
	return dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
}

/* Declares a structure's member for one of the library's functions, and fills it in. */
#define OPTIONAL_FUNCTION(name) __typeof__(name) *(name)
#define OPTIONAL_BIND(library, table, name)                                                        \
	((library) && ((table)->name = (__typeof__((table)->name))dlsym(library, #name)))

#endif
