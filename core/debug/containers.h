/* SPDX-License-Identifier: MIT */
/* The strings, vectors, slices and smart pointers of C++, Rust and Go. */
#ifndef DEBUG_CONTAINERS_H
#define DEBUG_CONTAINERS_H

#include "debug/type.h"

enum container_kind { CONTAINER_TEXT, CONTAINER_SEQUENCE, CONTAINER_POINTER };

struct container {
	enum container_kind kind;
	struct member data;   /* a pointer to the first element, or an array of them */
	struct member length; /* a number, or a pointer past the last element; may have no type */
	uint64_t count;       /* if it has none */
	const char *held_member; /* of what a pointer leads to, where that is more than the value */
};

/* False unless it is a known container, laid out as expected. */
bool type_as_container(struct arena *arena, const struct type *type, struct container *container);

#endif
