/* SPDX-License-Identifier: MIT */
/* The names of C++ and Rust symbols, as the source has them. */
#ifndef OBJECT_DEMANGLE_H
#define OBJECT_DEMANGLE_H

#include <ctype.h>

#include "base/memory.h"

/* What a name lacks is "". */
struct source_name {
	const char *name;       /* with its scopes */
	const char *parameters; /* with their brackets */
	const char *qualifiers; /* such as " const" */
	const char *suffix;     /* what marks a clone or a version */
};

static inline bool is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

bool symbol_is_mangled(const char *name);
/* False if it is not mangled, or cannot be demangled. */
bool source_name_of_symbol(struct arena *arena, const char *name, struct source_name *parsed);
void source_name_split(struct arena *arena, const char *text, struct source_name *parsed);
/* Box<int>::get becomes Box::get. */
const char *source_name_without_templates(struct arena *arena, const char *name);

/* spelling.c */
bool symbol_matches_source_name(const char *mangled, const char *wanted, bool is_glob);

#endif
