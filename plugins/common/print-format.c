/* SPDX-License-Identifier: MIT */
/*
 * A print format is the arguments of a printf() call in C, and makes one line of all the fields.
 * A field's label is the part of that line that comes from it alone: one conversion, or several
 * with no space between them, as in "dev %d,%d". A part that may tell only some of the field, or
 * tell it in another unit, is taken only if the format calls it by the field's name. Whatever needs
 * more than the record, such as a kernel variable, gives no label.
 */
#include <ctype.h>

#include "common/field-printer.h"

static bool is_joined(const struct conversion *conversion)
{
	return conversion && !strpbrk(conversion->before, " \t\n=");
}

static bool is_of(const struct conversion *conversion, const char *field)
{
	return conversion->field && strcmp(conversion->field, field) == 0;
}

static bool is_introduced_as(const struct conversion *conversion, const char *name)
{
	const char *text = conversion->before;
	size_t end = strlen(text);
	size_t length = strlen(name);

	if (end >= 2 && strcmp(text + end - 2, "0x") == 0)
		end -= 2;
	while (end > 0 && strchr("=: ([{", text[end - 1]))
		end--;
	return end >= length && memcmp(text + end - length, name, length) == 0 &&
	       (end == length ||
	        !(isalnum((unsigned char)text[end - length - 1]) || text[end - length - 1] == '_'));
}

static bool has_names(const struct c_expression *expression)
{
	return is_call_of(expression, "__print_flags") ||
	       is_call_of(expression, "__print_symbolic");
}

/* The call that names the field's whole value; NULL if there is none. */
static const struct c_expression *naming_call(const struct c_expression *expression)
{
	const struct c_expression *call = NULL;

	if (has_names(expression))
		return is_field(without_casts(expression->first)) ? expression : NULL;
	for (const struct c_expression *part = expression->first; part && !call; part = part->next)
		call = naming_call(part);
	return call;
}

enum merit { NO_MERIT, AS_IT_IS, AS_IT_IS_BY_NAME, IN_OTHER_WORDS };

static enum merit merit_of(const struct conversion *first, const struct conversion *end,
                           const char *type_name)
{
	bool is_named = is_introduced_as(first, first->field);
	bool is_single = first->next == end;

	/* The rest of the word may come from this field too. */
	if (is_joined(end) && !end->argument)
		return NO_MERIT;
	if (is_single && is_whole_field(first->argument))
		return is_named ? AS_IT_IS_BY_NAME : AS_IT_IS;
	if (naming_call(first->argument) || (is_single && swapping_call(first->argument)) ||
	    (!is_single && strcmp(type_name, "dev_t") == 0))
		return IN_OTHER_WORDS;
	return is_named && (!is_single || *first->letters == 's') ? IN_OTHER_WORDS : NO_MERIT;
}

static bool add_tables(struct arena *arena, struct field_printer *printer,
                       const struct c_expression *expression)
{
	if (has_names(expression)) {
		unsigned bits = strstr(expression->text, "u64") ? 64 : printer->first->word_bits;
		struct name_table table = {
			expression, constants_of_table(arena, expression->first->next, bits), bits,
			printer->tables
		};

		printer->tables = arena_try_copy(arena, &table, sizeof(table));
		return printer->tables != NULL;
	}
	for (const struct c_expression *part = expression->first; part; part = part->next)
		if (!add_tables(arena, printer, part))
			return false;
	return true;
}

static bool is_code(const struct conversion *conversion)
{
	return conversion->letters[0] == 'p' && conversion->letters[1] &&
	       strchr("SsFfB", conversion->letters[1]);
}

/* For a conversion of the field as it is. */
static bool is_another_notation(const struct conversion *conversion,
                                const struct tapline_field *field)
{
	if (is_address(conversion) ||
	    (*conversion->letters == 's' && field->kind == TAPLINE_VALUE_HEX))
		return true;
	if (field->kind > TAPLINE_VALUE_HEX || !*conversion->letters)
		return false;
	if (strchr("xXp", *conversion->letters))
		return field->kind != TAPLINE_VALUE_HEX;
	if (strchr("di", *conversion->letters))
		return field->kind == TAPLINE_VALUE_UNSIGNED &&
		       conversion->bits == 8 * field->width;
	return strchr("oc", *conversion->letters) != NULL;
}

struct field_printer *print_format_find(struct arena *arena, const struct conversion *conversions,
                                        const char *type_name, struct tapline_field *field)
{
	struct field_printer best = { 0 };
	enum merit most = NO_MERIT;

	for (const struct conversion *first = conversions, *end; first; first = end) {
		end = first->next;
		if (!is_of(first, field->name))
			continue;
		while (is_joined(end) && is_of(end, field->name))
			end = end->next;
		enum merit merit = merit_of(first, end, type_name);

		if (merit > most) {
			most = merit;
			best.first = first;
			best.end = end;
		}
	}
	if (most == NO_MERIT || field->kind == TAPLINE_VALUE_STRING)
		return NULL;
	if (most < IN_OTHER_WORDS && is_code(best.first) && field->kind <= TAPLINE_VALUE_HEX) {
		field->traits = TAPLINE_FIELD_LABELLED | TAPLINE_FIELD_KERNEL_CODE;
		return NULL;
	}
	if (most < IN_OTHER_WORDS && !is_another_notation(best.first, field))
		return NULL;
	for (const struct conversion *each = best.first; each != best.end; each = each->next)
		if (!add_tables(arena, &best, each->argument))
			return NULL;
	const struct name_table *table = table_of(&best, naming_call(best.first->argument));

	if (table && is_call_of(table->call, "__print_flags")) {
		field->flags = table->names.items;
		field->flag_count = (uint32_t)table->names.count;
	}
	/* Another base is nothing that a program would need to be told. */
	if (most == IN_OTHER_WORDS || is_address(best.first) || *best.first->letters == 's')
		field->traits = TAPLINE_FIELD_LABELLED;
	return arena_try_copy(arena, &best, sizeof(best));
}
