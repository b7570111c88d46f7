/* SPDX-License-Identifier: MIT */
/* Reads a tracepoint's print format, and the kernel's table of constant strings. */
#include <ctype.h>
#include <stdlib.h>

#include "common/conversion.h"

enum { MAX_WIDTH = 32 };

/* False if it reads several. */
static bool find_field(const struct c_expression *expression, const char **field)
{
	const char *name = is_field(expression) ? expression->text : NULL;

	if (is_call_of(expression, "__get_") && expression->first->kind == C_NAME)
		name = expression->first->text;
	if (name && *field && strcmp(name, *field) != 0)
		return false;
	*field = name ? name : *field;
	for (const struct c_expression *part = expression->first; part; part = part->next)
		if (!find_field(part, field))
			return false;
	return true;
}

/* To the comma before the next argument, or to the end. */
static const char *skip_argument(const char *text)
{
	int depth = 0;

	for (char quote = 0; *text && (quote || depth > 0 || *text != ','); text++) {
		if (quote && *text == '\\' && text[1])
			text++;
		else if (quote ? *text == quote : *text == '"' || *text == '\'')
			quote = (char)(quote ? 0 : *text);
		else if (!quote)
			depth += (strchr("({[", *text) != NULL) - (strchr(")}]", *text) != NULL);
	}
	return text;
}

static struct c_expression *take_argument(struct arena *arena, const char **text,
                                          unsigned word_size)
{
	if (**text != ',')
		return NULL;
	const char *end = ++*text;
	struct c_expression *argument = c_parse(arena, &end, word_size);

	*text = skip_argument(*text);
	return end == *text ? argument : NULL;
}

static const char *copy_text(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_try_alloc(arena, length + 1, 1);

	return copy ? memcpy(copy, text, length) : NULL;
}

/* From after the percent sign. Returns how many arguments its width and precision take. */
static unsigned take_conversion(struct arena *arena, const char **format,
                                struct conversion *conversion)
{
	const char *at = *format + strspn(*format, "#-+ ");
	const char *size = at + strspn(at, "#-+ 0123456789.*");
	const char *letters = size + strspn(size, "hlLzZtj");
	size_t length = *letters ? 1 : 0;
	unsigned stars = 0;

	for (const char *digit = at; digit < size; digit++)
		stars += *digit == '*';
	for (const char *digit = at + 1;
	     (*at == '0' || *at == '.') && isdigit((unsigned char)*digit); digit++)
		conversion->zero_padding =
			(10 * conversion->zero_padding + *digit - '0') % MAX_WIDTH;
	while (*letters == 'p' && isalnum((unsigned char)letters[length]))
		length++;
	if (*size == 'h')
		conversion->bits = size[1] == 'h' ? 8 : 16;
	else if (*size == 'L' || *size == 'j' || starts_with(size, "ll"))
		conversion->bits = 64;
	else
		conversion->bits = size < letters || *letters == 'p' ? conversion->word_bits : 32;
	conversion->letters = copy_text(arena, letters, length);
	*format = letters + length;
	return stars;
}

const struct conversion *print_format_parse(struct arena *arena, const char *text,
                                            unsigned word_size)
{
	const struct c_expression *string = c_parse(arena, &text, word_size);
	struct conversion *first = NULL;
	struct conversion **link = &first;

	if (!string || string->kind != C_STRING)
		return NULL;
	for (const char *start = string->text, *at = start; (at = strchr(at, '%'));) {
		if (*++at == '%') {
			at++;
			continue;
		}
		struct conversion made = { copy_text(arena, start, (size_t)(at - 1 - start)),
			                   .word_bits = word_size == 4 ? 32 : 64 };
		unsigned stars = take_conversion(arena, &at, &made);

		for (unsigned i = 0; i <= stars; i++)
			made.argument = take_argument(arena, &text, word_size);
		if (!made.argument || stars > 0 || !find_field(made.argument, &made.field))
			made.field = NULL;
		*link = arena_try_copy(arena, &made, sizeof(made));
		if (!*link || !made.before || !made.letters)
			return NULL;
		link = &(*link)->next;
		start = at;
	}
	return first;
}

struct constants print_format_strings(struct arena *arena, const char *text)
{
	size_t room = 1;
	size_t count = 0;

	for (const char *at = text; (at = strchr(at, '\n')); at++)
		room++;
	struct tapline_constant *items = arena_try_alloc(arena, room, sizeof(*items));

	for (char *rest; items && text && count < room; text = strchr(rest, '\n')) {
		uint64_t address = strtoull(text, &rest, 16);
		const char *quoted = starts_with(rest, " : \"") ? rest + strlen(" : \"") : "";
		size_t length = strcspn(quoted, "\"\\\n");

		if (quoted[length] == '"' && (items[count].name = copy_text(arena, quoted, length)))
			items[count++].value = address;
		if (*rest == '\n' && rest == text)
			rest++;
	}
	return (struct constants){ items, count };
}
