/* SPDX-License-Identifier: MIT */
/* What the parts of the parser share: a position in the text, and errors that point at it. */
#ifndef SPEC_SCANNER_H
#define SPEC_SCANNER_H

#include "spec/spec.h"

struct scanner {
	struct arena *arena;
	struct tapline_error *error;
	const char *subject; /* what the text is, for errors */
	const char *text;
	const char *at;
};

/* Fails if the text is beyond the limit. */
int scan_begin(struct scanner *scanner);
/* Both return -1. Advice goes after the lines that show the column. */
TAPLINE_PRINTF(3, 4)
int scan_fail(const struct scanner *scanner, const char *where, const char *format, ...);
TAPLINE_PRINTF(2, 3) int scan_advise(const struct scanner *scanner, const char *format, ...);
/* Fails at the current position, telling what is there instead. */
int scan_expected(const struct scanner *scanner, const char *what);

bool is_space(char c);
bool is_digit(char c);
bool is_name_start(char c);
bool is_name_part(char c);

void scan_spaces(struct scanner *scanner);
bool scan_at_word_end(const struct scanner *scanner);
/* Each moves on only if the text is next. A keyword must not go on as a longer name. */
bool scan_text(struct scanner *scanner, const char *text);
bool scan_keyword(struct scanner *scanner, const char *keyword);
/* A C identifier, perhaps with C++ scopes; NULL if there is none. */
const char *scan_identifier(struct scanner *scanner);
/* With base 0, as in C. */
int scan_number(struct scanner *scanner, int base, uint64_t most, const char *what,
                uint64_t *number);

int parse_point(struct scanner *scanner, struct probe_spec *spec);
int parse_argument(struct scanner *scanner, const struct probe_point *point,
                   struct argument_spec *argument);
int parse_display_type(struct scanner *scanner, struct display_type *type);

#endif
