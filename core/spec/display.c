/* SPDX-License-Identifier: MIT */
/* The type after an argument's colon. */
#include <string.h>

#include "base/text.h"
#include "spec/scanner.h"

static const struct {
	const char *name;
	enum display display;
	uint32_t width;
} types[] = {
	{ "u", DISPLAY_UNSIGNED, 0 },      { "s", DISPLAY_SIGNED, 0 },
	{ "x", DISPLAY_HEX, 0 },           { "u8", DISPLAY_UNSIGNED, 1 },
	{ "u16", DISPLAY_UNSIGNED, 2 },    { "u32", DISPLAY_UNSIGNED, 4 },
	{ "u64", DISPLAY_UNSIGNED, 8 },    { "s8", DISPLAY_SIGNED, 1 },
	{ "s16", DISPLAY_SIGNED, 2 },      { "s32", DISPLAY_SIGNED, 4 },
	{ "s64", DISPLAY_SIGNED, 8 },      { "x8", DISPLAY_HEX, 1 },
	{ "x16", DISPLAY_HEX, 2 },         { "x32", DISPLAY_HEX, 4 },
	{ "x64", DISPLAY_HEX, 8 },         { "char", DISPLAY_CHAR, 1 },
	{ "string", DISPLAY_STRING, 0 },   { "ustring", DISPLAY_STRING, 0 },
	{ "symbol", DISPLAY_SYMBOL, 0 },   { "symstr", DISPLAY_SYMBOL_STRING, 0 },
	{ "errno", DISPLAY_ERRNO, 0 },     { "ipv4", DISPLAY_IPV4, 4 },
	{ "ipv6", DISPLAY_IPV6, 16 },      { "be16", DISPLAY_BIG_ENDIAN, 2 },
	{ "be32", DISPLAY_BIG_ENDIAN, 4 }, { "be64", DISPLAY_BIG_ENDIAN, 8 },
	{ "f32", DISPLAY_FLOAT, 4 },       { "f64", DISPLAY_FLOAT, 8 },
	{ "flags", DISPLAY_FLAGS, 0 },
};

/* bWIDTH@OFFSET/CONTAINER, all in bits. */
static int parse_bitfield(struct scanner *scanner, struct display_type *type)
{
	const char *start = scanner->at++;
	uint64_t width;
	uint64_t offset;
	uint64_t container;

	if (scan_number(scanner, 0, 64, "a bitfield's width", &width) != 0)
		return -1;
	if (!scan_text(scanner, "@"))
		return scan_expected(scanner, "'@', as in b3@4/32");
	if (scan_number(scanner, 0, 63, "a bitfield's offset", &offset) != 0)
		return -1;
	if (!scan_text(scanner, "/"))
		return scan_expected(scanner, "'/', as in b3@4/32");
	const char *last = scanner->at;

	if (scan_number(scanner, 0, 64, "a bitfield's container", &container) != 0)
		return -1;
	if (container != 8 && container != 16 && container != 32 && container != 64)
		return scan_fail(scanner, last, "a bitfield's container has 8, 16, 32 or 64 bits");
	if (width == 0 || width + offset > container)
		return scan_fail(scanner, start,
		                 "the bitfield is empty or does not fit its container");
	*type = (struct display_type){ .display = DISPLAY_BITFIELD,
		                       .width = (uint32_t)container / 8,
		                       .bit_width = (uint32_t)width,
		                       .bit_offset = (uint32_t)offset };
	return 0;
}

static int parse_named_type(struct scanner *scanner, struct display_type *type)
{
	const char *start = scanner->at;
	struct suggestions near = { .wanted = scan_identifier(scanner) };
	struct tapline_error advice;

	if (!near.wanted)
		return scan_expected(scanner, "a type");
	for (size_t i = 0; i < COUNT_OF(types); i++) {
		if (strcmp(types[i].name, near.wanted) != 0)
			continue;
		*type = (struct display_type){ .display = types[i].display,
			                       .name = types[i].name,
			                       .width = types[i].width,
			                       .user = strcmp(near.wanted, "ustring") == 0 };
		return 0;
	}
	for (size_t i = 0; i < COUNT_OF(types); i++)
		suggestions_offer(&near, types[i].name);
	scan_fail(scanner, start, "there is no type '%s'", near.wanted);
	if (suggestions_hint(&near, &advice))
		return scan_advise(scanner, "%s", advice.hint);
	return scan_advise(scanner, "the types are u8 to u64, s8 to s64, x8 to x64, u, s, x, char, "
	                            "string, ustring, symbol, symstr,\nerrno, ipv4, ipv6, be16 to "
	                            "be64, f32, f64, flags(PREFIX) and bWIDTH@OFFSET/CONTAINER");
}

static int parse_string_limit(struct scanner *scanner, struct display_type *type)
{
	const char *start = scanner->at;
	uint64_t limit;

	if (scan_number(scanner, 0, SPEC_MOST_ELEMENTS, "a string's limit", &limit) != 0)
		return -1;
	if (limit == 0)
		return scan_fail(scanner, start, "a string's limit must be at least 1");
	type->string_limit = (uint32_t)limit;
	return scan_text(scanner, ")") ? 0 : scan_expected(scanner, "')'");
}

static int parse_prefix(struct scanner *scanner, struct display_type *type)
{
	type->prefix = "";
	if (!scan_text(scanner, "("))
		return 0;
	type->prefix = scan_identifier(scanner);
	if (!type->prefix)
		return scan_expected(scanner, "the start of the flags' names, as in flags(O_)");
	return scan_text(scanner, ")") ? 0 : scan_expected(scanner, "')'");
}

int parse_display_type(struct scanner *scanner, struct display_type *type)
{
	bool is_bitfield = scanner->at[0] == 'b' && is_digit(scanner->at[1]);
	uint64_t count;

	if ((is_bitfield ? parse_bitfield(scanner, type) : parse_named_type(scanner, type)) != 0)
		return -1;
	if (type->display == DISPLAY_STRING && scan_text(scanner, "(") &&
	    parse_string_limit(scanner, type) != 0)
		return -1;
	if (type->display == DISPLAY_FLAGS && parse_prefix(scanner, type) != 0)
		return -1;
	if (!scan_text(scanner, "["))
		return 0;
	const char *start = scanner->at;

	if (scan_number(scanner, 0, SPEC_MOST_ELEMENTS, "an array's length", &count) != 0)
		return -1;
	if (count == 0)
		return scan_fail(scanner, start, "an array's length must be at least 1");
	type->element_count = (uint32_t)count;
	return scan_text(scanner, "]") ? 0 : scan_expected(scanner, "']'");
}
