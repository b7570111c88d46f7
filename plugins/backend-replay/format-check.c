/* SPDX-License-Identifier: MIT */
#include "backend-replay/format-check.h"

#define DIGITS "0123456789"
#define WORD DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool take_literal(struct tapline_cursor *text, const char *literal)
{
	size_t length = strlen(literal);

	return length <= text->left && memcmp(text->at, literal, length) == 0 &&
	       tapline_take_bytes(text, length);
}

/* Whether there was at least one. */
static bool take_any_of(struct tapline_cursor *text, const char *characters)
{
	size_t count = 0;

	while (count < text->left && text->at[count] && strchr(characters, text->at[count]))
		count++;
	return count > 0 && tapline_take_bytes(text, count);
}

static bool take_declaration(struct tapline_cursor *text)
{
	for (bool any = false;; any = true) {
		if (any && take_literal(text, "[")) {
			take_any_of(text, WORD " ()+-*/<>");
			if (!take_literal(text, "]"))
				return false;
		} else if (!take_literal(text, "((user))") &&
		           !take_literal(text, "((btf_type_tag(\"user\")))") &&
		           !take_any_of(text, WORD " *")) {
			return any;
		}
	}
}

static bool take_number(struct tapline_cursor *text, const char *before, const char *after)
{
	return take_literal(text, before) && take_any_of(text, DIGITS) && take_literal(text, after);
}

static bool take_field(struct tapline_cursor *text)
{
	return take_literal(text, "\tfield:") && take_declaration(text) &&
	       take_number(text, ";\toffset:", ";") && take_number(text, "\tsize:", ";") &&
	       take_number(text, "\tsigned:", ";\n");
}

bool format_is_well_formed(struct tapline_cursor text)
{
	if (!take_literal(&text, "name: ") || !take_any_of(&text, WORD "-") ||
	    !take_number(&text, "\nID: ", "\nformat:\n"))
		return false;
	/* The common fields, then the event's own. */
	for (int part = 0; part < 2; part++)
		while (!take_literal(&text, "\n"))
			if (!take_field(&text))
				return false;
	return take_literal(&text, "print fmt:");
}
