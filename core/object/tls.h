/* SPDX-License-Identifier: MIT */
/* What a program's file says of its thread-local variables. Offsets are in its block of those. */
#ifndef OBJECT_TLS_H
#define OBJECT_TLS_H

#include "object/object.h"

/* Each thread's block starts as a copy of `image_size` bytes at `image`, followed by zeros. */
struct tls_segment {
	uint64_t image, image_size;
	uint64_t size, alignment;
};

bool object_tls_segment(struct object *object, struct tls_segment *segment);
/* Whether it is run, and no library. */
bool object_is_executable(struct object *object);
/* Whether it names a library that matches one of these globs. */
bool object_needs(struct object *object, const char *globs);
/* The only one of this name; if a source file is named, among its static variables. */
bool object_tls_symbol(struct object *object, const char *name, const char *file, uint64_t *offset);

struct tls_slot {
	uint32_t type;    /* of its relocation */
	bool has_symbol;  /* the linker may bind it to another file's variable */
	const char *name; /* of the variable; NULL: it is this file's, at `offset` */
	uint64_t offset;

	/* What is found: where the slot is, and how far the variable is from what it locates. */
	uint64_t address, distance;
	uint64_t located; /* the offset of that */
};

/* In imports.c. Fills in the last three members. */
bool object_find_tls_slot(struct object *object, struct tls_slot *slot);
/* Where the dynamic linker leaves the address of a function. */
bool object_function_slot(struct object *object, const char *name, uint64_t *slot);

#endif
