/* SPDX-License-Identifier: MIT */
/*
 * The legacy names are C++'s, with escapes and a last part that is a hash. Those of "v0" begin with
 * _R and have a grammar of their own, in which a part can refer back to an earlier one. Both come
 * out alike: without hashes and lifetimes, and with a generic's arguments as the debuginfo has
 * them.
 */
#include "object/rust-names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define RUST_HASH_START "17h"
enum { RUST_HASH_DIGITS = 16 };
/* References back can double a name's length at each step. */
enum { LONGEST_NAME = 4096, MAX_STEPS = 16384, MAX_DEPTH = 200 };

static bool is_rust_hash(const char *text)
{
	if (!text_starts_with(text, RUST_HASH_START))
		return false;
	text += strlen(RUST_HASH_START);
	return strspn(text, "0123456789abcdef") == RUST_HASH_DIGITS &&
	       text[RUST_HASH_DIGITS] == 'E';
}

/* The character that Rust spells as $LT$ or $u20$; 0 if the text starts with no such escape. */
static char rust_escaped(const char *text)
{
	static const char *const escapes[] = { "@$SP$", "*$BP$", "&$RF$", "<$LT$",
		                               ">$GT$", "($LP$", ")$RP$", ",$C$" };
	char *end;

	for (size_t i = 0; i < COUNT_OF(escapes); i++)
		if (text_starts_with(text, escapes[i] + 1))
			return escapes[i][0];
	if (!text_starts_with(text, "$u"))
		return 0;
	unsigned long code = strtoul(text + 2, &end, 16);

	return (char)(*end == '$' && code < 0x7f ? code : 0);
}

static const char *rust_part(struct arena *arena, const char *start, size_t length)
{
	char *part = arena_substring(arena, start, length);
	char *end = part;

	for (const char *at = part + text_starts_with(part, "_$"); *at; at++) {
		char escaped = rust_escaped(at);

		if (escaped) {
			at = strchr(at + 1, '$');
			*end++ = escaped;
		} else if (text_starts_with(at, "..")) {
			at++;
			end = mempcpy(end, "::", 2);
		} else {
			*end++ = *at;
		}
	}
	*end = '\0';
	return part;
}

static bool parse_legacy(struct arena *arena, const char *name, struct source_name *parsed)
{
	string_list parts = { 0 };
	char *start;

	if (!text_starts_with(name, "_ZN") || !strstr(name, RUST_HASH_START))
		return false;
	for (name += strlen("_ZN"); !is_rust_hash(name);) {
		size_t length = strtoul(name, &start, 10);

		if (length == 0 || strnlen(start, length) < length)
			return false;
		LIST_ADD(arena, &parts, rust_part(arena, start, length));
		name = start + length;
	}
	*parsed = (struct source_name){ text_join(arena, &parts, "::"), "", "",
		                        strchr(name, 'E') + 1 };
	return parts.count > 0;
}

struct demangler {
	const char *start, *at; /* after the _R */
	bool has_failed;
	unsigned silence; /* not 0: what is read is not shown */
	unsigned depth, steps;
	size_t length;
	char text[LONGEST_NAME];
};

typedef void part_reader(struct demangler *state);

static void put_bytes(struct demangler *state, const char *bytes, size_t length)
{
	if (state->silence)
		return;
	state->has_failed |= length >= sizeof(state->text) - state->length;
	if (!state->has_failed)
		state->length =
			(size_t)((char *)mempcpy(state->text + state->length, bytes, length) -
		                 state->text);
}

static void put(struct demangler *state, const char *text)
{
	put_bytes(state, text, strlen(text));
}

static void put_number(struct demangler *state, uint64_t number)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "%" PRIu64, number);
	put(state, digits);
}

static char next(struct demangler *state)
{
	state->has_failed |= !*state->at;
	return (char)(state->has_failed ? 0 : *state->at++);
}

static bool take(struct demangler *state, char letter)
{
	return *state->at == letter && next(state);
}

static uint64_t take_base_62(struct demangler *state)
{
	static const char digits[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	uint64_t number = 0;

	if (take(state, '_'))
		return 0;
	for (char letter; (letter = next(state)) && letter != '_';) {
		const char *digit = strchr(digits, letter);

		state->has_failed |= !digit;
		number = 62 * number + (digit ? (uint64_t)(digit - digits) : 0);
	}
	return number + 1;
}

static uint64_t take_optional_number(struct demangler *state, char tag)
{
	return take(state, tag) ? take_base_62(state) + 1 : 0;
}

/* One that is not ASCII stays in Punycode. */
static void read_identifier(struct demangler *state)
{
	size_t length = 0;

	take(state, 'u');
	state->has_failed |= !isdigit((unsigned char)*state->at);
	if (!take(state, '0'))
		while (isdigit((unsigned char)*state->at) && length < LONGEST_NAME &&
		       !state->has_failed)
			length = 10 * length + (size_t)(next(state) - '0');
	take(state, '_');
	state->has_failed |= strnlen(state->at, length) < length;
	if (state->has_failed)
		return;
	put_bytes(state, state->at, length);
	state->at += length;
}

/* Reads a part, or the earlier one that stands in its place. */
static void read_part(struct demangler *state, part_reader *read)
{
	size_t position = (size_t)(state->at - state->start);

	state->has_failed |= state->depth == MAX_DEPTH || state->steps++ == MAX_STEPS;
	if (state->has_failed)
		return;
	state->depth++;
	if (take(state, 'B')) {
		uint64_t earlier = take_base_62(state);
		const char *after = state->at;

		state->has_failed |= earlier >= position;
		state->at = state->has_failed ? after : state->start + earlier;
		read_part(state, read);
		state->at = after;
	} else {
		read(state);
	}
	state->depth--;
}

static void skip_part(struct demangler *state, part_reader *read)
{
	state->silence++;
	read_part(state, read);
	state->silence--;
}

/* Returns how many there were. */
static size_t read_list(struct demangler *state, part_reader *read, const char *separator)
{
	size_t count = 0;

	while (!state->has_failed && !take(state, 'E')) {
		if (take(state, 'L')) {
			take_base_62(state);
			continue;
		}
		put(state, count++ ? separator : "");
		read(state);
	}
	return count;
}

static void read_path(struct demangler *state);
static void read_type(struct demangler *state);

/* Stable Rust has only integers, bool and char for these. */
static void read_constant(struct demangler *state)
{
	char type = next(state);
	char *end;

	if (type == 'p') {
		put(state, "_");
		return;
	}
	put(state, take(state, 'n') ? "-" : "");
	uint64_t number = strtoull(state->at, &end, 16);

	state->has_failed |= !type || !strchr("abchijlmnostxy", type) || *end != '_';
	if (state->has_failed)
		return;
	state->at = end + 1;
	if (type == 'b')
		put(state, number ? "true" : "false");
	else
		put_number(state, number);
}

static void read_argument(struct demangler *state)
{
	read_part(state, take(state, 'K') ? read_constant : read_type);
}

static void read_trait(struct demangler *state)
{
	read_part(state, read_path);
	while (take(state, 'p')) {
		if (!state->silence && state->length > 0 && state->text[state->length - 1] == '>') {
			state->length--;
			put(state, ", ");
		} else {
			put(state, "<");
		}
		read_identifier(state);
		put(state, "=");
		read_argument(state);
		put(state, ">");
	}
}

static void read_function_type(struct demangler *state)
{
	take_optional_number(state, 'G');
	take(state, 'U');
	if (take(state, 'K') && !take(state, 'C'))
		skip_part(state, read_identifier);
	put(state, "fn(");
	read_list(state, read_argument, ", ");
	put(state, ")");
	if (take(state, 'u'))
		return;
	put(state, " -> ");
	read_part(state, read_type);
}

static void read_type(struct demangler *state)
{
	static const char *const basic[26] = {
		"i8",    "bool", "char", "f64", "str",  "f32",  NULL,  "u8", "isize",
		"usize", NULL,   "i32",  "u32", "i128", "u128", "_",   NULL, NULL,
		"i16",   "u16",  "()",   "...", NULL,   "i64",  "u64", "!",
	};
	char tag = next(state);

	if (tag >= 'a' && tag <= 'z' && basic[tag - 'a']) {
		put(state, basic[tag - 'a']);
	} else if (tag == 'R' || tag == 'Q' || tag == 'P' || tag == 'O') {
		take_optional_number(state, 'L');
		put(state, tag == 'R'   ? "&"
		           : tag == 'Q' ? "&mut "
		           : tag == 'P' ? "*const "
		                        : "*mut ");
		read_part(state, read_type);
	} else if (tag == 'A' || tag == 'S') {
		put(state, "[");
		read_part(state, read_type);
		put(state, tag == 'A' ? "; " : "");
		if (tag == 'A')
			read_part(state, read_constant);
		put(state, "]");
	} else if (tag == 'T') {
		put(state, "(");
		put(state, read_list(state, read_argument, ", ") == 1 ? ",)" : ")");
	} else if (tag == 'F') {
		read_function_type(state);
	} else if (tag == 'D') {
		put(state, "dyn ");
		take_optional_number(state, 'G');
		read_list(state, read_trait, " + ");
		take_optional_number(state, 'L');
	} else if (tag) {
		state->at--;
		read_path(state);
	}
}

static void read_nested(struct demangler *state)
{
	char space = next(state);

	read_part(state, read_path);
	uint64_t number = take_optional_number(state, 's');

	if (islower((unsigned char)space)) {
		put(state, *state->at == '0' ? "" : "::");
		read_identifier(state);
		return;
	}
	put(state, space == 'C' ? "::{closure" : "::{shim");
	put(state, *state->at == '0' ? "" : ":");
	read_identifier(state);
	put(state, "#");
	put_number(state, number);
	put(state, "}");
}

static void read_path(struct demangler *state)
{
	char tag = next(state);

	if (tag == 'M' || tag == 'X') {
		take_optional_number(state, 's');
		skip_part(state, read_path);
	}
	if (tag == 'C') {
		take_optional_number(state, 's');
		read_identifier(state);
	} else if (tag == 'N') {
		read_nested(state);
	} else if (tag == 'M') {
		read_part(state, read_type);
	} else if (tag == 'X' || tag == 'Y') {
		put(state, "<");
		read_part(state, read_type);
		put(state, " as ");
		read_part(state, read_path);
		put(state, ">");
	} else if (tag == 'I') {
		read_part(state, read_path);
		put(state, "<");
		if (read_list(state, read_argument, ", ") > 0)
			put(state, ">");
		else if (!state->silence && !state->has_failed)
			state->length--;
	} else {
		state->has_failed = true;
	}
}

bool source_name_of_rust(struct arena *arena, const char *name, struct source_name *parsed)
{
	if (!text_starts_with(name, "_R"))
		return parse_legacy(arena, name, parsed);
	struct demangler state = { name + 2, .at = name + 2 };

	read_part(&state, read_path);
	/* The crate that made this copy of a generic function. */
	if (isupper((unsigned char)*state.at))
		skip_part(&state, read_path);
	if (state.has_failed || (*state.at && !strchr(".@$", *state.at)))
		return false;
	*parsed = (struct source_name){ arena_substring(arena, state.text, state.length), "", "",
		                        state.at };
	return true;
}
