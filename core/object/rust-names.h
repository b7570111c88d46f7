/* SPDX-License-Identifier: MIT */
/* Rust's two ways of mangling names. */
#ifndef OBJECT_RUST_NAMES_H
#define OBJECT_RUST_NAMES_H

#include "object/demangle.h"

/* False unless it is a well-formed name of Rust's. */
bool source_name_of_rust(struct arena *arena, const char *name, struct source_name *parsed);

#endif
