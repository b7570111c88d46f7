/* SPDX-License-Identifier: MIT */
/*
 * A print format is the arguments of a printf() call in C, and makes one line of all the fields.
 * A field's label is the part of that line that comes from it alone: one conversion, or several
 * with no space between them, as in "dev %d,%d". A part that may tell only some of the field, or
 * tell it in another unit, is taken only if the format calls it by the field's name. Whatever needs
 * more than the record, such as a kernel variable, gives no label.
 */
#include "common/print-format.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tapline/cursor.h>

enum { MAX_LABEL = 512, MAX_WIDTH = 32 };

struct conversion {
	const char *before;  /* the text since the last one */
	const char *letters; /* the conversion's, and those that the kernel allows after a p */
	int zero_padding;
	unsigned bits; /* of its argument */
	unsigned word_bits;
	struct c_expression *argument; /* NULL if it is not understood */
	const char *field;             /* the one that the argument is made from; else NULL */
	struct conversion *next;
};

/* The entries of one __print_flags() or __print_symbolic(). */
struct name_table {
	const struct c_expression *call;
	struct constants names;
	unsigned bits;
	struct name_table *next;
};

struct field_printer {
	const struct conversion *first, *end;
	struct name_table *tables;
	const struct constants *strings; /* may be NULL */
	const struct tapline_value *value;
	const unsigned char *bytes;
	size_t byte_count;

	const char *label; /* of `number`, if `knows_number` */
	uint64_t number;
	bool knows_number;
	size_t length;
	char text[MAX_LABEL];
};

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_field(const struct c_expression *expression)
{
	return expression->kind == C_MEMBER && expression->first->kind == C_NAME &&
	       strcmp(expression->first->text, "REC") == 0;
}

static bool is_call_of(const struct c_expression *expression, const char *prefix)
{
	return expression->kind == C_CALL && expression->first &&
	       starts_with(expression->text, prefix);
}

static const struct c_expression *without_casts(const struct c_expression *expression)
{
	while (expression->kind == C_CAST)
		expression = expression->first;
	return expression;
}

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

/* ntohs() expands to a choice between a constant's arithmetic and a call. */
static const struct c_expression *swapping_call(const struct c_expression *expression)
{
	expression = without_casts(expression);
	if (expression->kind == C_CHOICE &&
	    is_call_of(without_casts(expression->first), "__builtin_constant_p"))
		return swapping_call(expression->first->next->next);
	return is_call_of(expression, "__fswab") || is_call_of(expression, "__builtin_bswap")
	               ? expression
	               : NULL;
}

static bool is_whole_field(const struct c_expression *argument)
{
	argument = without_casts(argument);
	if (argument->kind == C_UNARY && *argument->text == '&')
		argument = argument->first;
	return is_field(argument) ||
	       (is_call_of(argument, "__get_") && !strstr(argument->text, "_len"));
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

static const struct name_table *table_of(const struct field_printer *printer,
                                         const struct c_expression *call)
{
	const struct name_table *table = printer->tables;

	while (table && table->call != call)
		table = table->next;
	return table;
}

static bool is_code(const struct conversion *conversion)
{
	return conversion->letters[0] == 'p' && conversion->letters[1] &&
	       strchr("SsFfB", conversion->letters[1]);
}

static bool is_address(const struct conversion *conversion)
{
	return starts_with(conversion->letters, "pI") || starts_with(conversion->letters, "pM");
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

bool field_printer_use_strings(struct field_printer *printer, const struct constants *strings)
{
	printer->strings = strings;
	return *printer->first->letters == 's' && is_whole_field(printer->first->argument);
}

static bool look_up(void *context, const struct c_expression *expression, struct c_integer *result)
{
	const struct field_printer *printer = context;
	const struct tapline_value *value = printer->value;
	struct c_integer index;

	if (is_call_of(expression, "__builtin_constant_p")) {
		*result = c_convert(0, 32, true);
		return true;
	}
	if (swapping_call(expression)) {
		unsigned bits = strstr(expression->text, "16")   ? 16
		                : strstr(expression->text, "32") ? 32
		                                                 : 64;
		bool has_value = c_evaluate(expression->first, look_up, context, result);

		*result = c_convert(__builtin_bswap64(result->value) >> (64 - bits), bits, false);
		return has_value;
	}
	if (expression->kind == C_INDEX && value->kind == TAPLINE_VALUE_ARRAY &&
	    c_evaluate(expression->first->next, NULL, NULL, &index) &&
	    index.value < value->length) {
		value = value->children[index.value];
		expression = expression->first;
	}
	if (!is_field(expression) || value->kind > TAPLINE_VALUE_HEX)
		return false;
	*result = c_convert(value->number, 8 * value->width, value->kind == TAPLINE_VALUE_SIGNED);
	return true;
}

/* Takes what a function like snprintf() has written at the end. False if it did not fit. */
static bool advance(struct field_printer *printer, size_t length)
{
	if (length >= MAX_LABEL - printer->length)
		return false;
	printer->length += length;
	return true;
}

#define PUT(printer, ...)                                                                          \
	advance(printer, (size_t)snprintf((printer)->text + (printer)->length,                     \
	                                  MAX_LABEL - (printer)->length, __VA_ARGS__))

static bool put_name(struct field_printer *printer, struct constants names, uint64_t number)
{
	for (size_t i = 0; i < names.count; i++)
		if (names.items[i].value == number)
			return PUT(printer, "%s", names.items[i].name);
	return false;
}

static bool put_text(struct field_printer *printer, const struct c_expression *expression)
{
	struct c_integer number;

	expression = without_casts(expression);
	if (expression->kind == C_STRING)
		return PUT(printer, "%s", expression->text);
	if (is_field(expression))
		return printer->strings &&
		       put_name(printer, *printer->strings, printer->value->number);
	const struct name_table *table = table_of(printer, expression);

	if ((!table && expression->kind != C_CHOICE) ||
	    !c_evaluate(expression->first, look_up, printer, &number))
		return false;
	const struct c_expression *second = expression->first->next;

	if (!table)
		return put_text(printer, number.value ? second : second->next);
	number.value = tapline_low_bits(number.value, table->bits);
	if (is_call_of(expression, "__print_flags"))
		return second && second->kind == C_STRING &&
		       advance(printer,
		               constants_spell_flags(table->names, number.value, second->text,
		                                     printer->text + printer->length,
		                                     MAX_LABEL - printer->length));
	return put_name(printer, table->names, number.value);
}

static bool put_ip_address(struct field_printer *printer, bool is_long, size_t offset)
{
	char text[INET6_ADDRSTRLEN];

	return offset + (is_long ? 16 : 4) <= printer->byte_count &&
	       inet_ntop(is_long ? AF_INET6 : AF_INET, printer->bytes + offset, text,
	                 sizeof(text)) &&
	       PUT(printer, "%s", text);
}

/* The family is small, so it can be read in either byte order. */
static bool put_socket_address(struct field_printer *printer, bool with_port)
{
	const unsigned char *bytes = printer->bytes;
	int family = printer->byte_count >= 4 ? bytes[0] + bytes[1] : AF_UNSPEC;
	bool is_long = family == AF_INET6;

	if (family != AF_INET && !is_long)
		return false;
	return PUT(printer, "%s", is_long && with_port ? "[" : "") &&
	       put_ip_address(printer, is_long, is_long ? 8 : 4) &&
	       (!with_port || PUT(printer, "%s:%u", is_long ? "]" : "", bytes[2] << 8U | bytes[3]));
}

static bool put_address(struct field_printer *printer, const char *letters)
{
	const unsigned char *bytes = printer->bytes;

	if (starts_with(letters, "pIS"))
		return put_socket_address(printer, strchr(letters + 1, 'p') != NULL);
	if (strcmp(letters, "pI4") == 0 || starts_with(letters, "pI6"))
		return put_ip_address(printer, letters[2] == '6', 0);
	return strcmp(letters, "pM") == 0 && printer->byte_count >= 6 &&
	       PUT(printer, "%02x:%02x:%02x:%02x:%02x:%02x", bytes[0], bytes[1], bytes[2], bytes[3],
	           bytes[4], bytes[5]);
}

static bool put_conversion(struct field_printer *printer, const struct conversion *conversion)
{
	bool is_alone = printer->first->next == printer->end;
	size_t gap = strlen(conversion->before);
	bool needs_prefix = is_alone || (conversion == printer->first && gap >= 2 &&
	                                 strcmp(conversion->before + gap - 2, "0x") == 0);
	int digits = is_alone ? 1 : conversion->zero_padding + !conversion->zero_padding;
	struct c_integer integer;

	if (*conversion->letters == 's')
		return put_text(printer, conversion->argument);
	/* A pointer in the record is no address, but where the kernel kept one. */
	if (is_address(conversion))
		return is_whole_field(conversion->argument) &&
		       (printer->value->kind == TAPLINE_VALUE_ARRAY ||
		        without_casts(conversion->argument)->kind == C_UNARY) &&
		       put_address(printer, conversion->letters);
	if (!c_evaluate(conversion->argument, look_up, printer, &integer))
		return false;
	uint64_t number = tapline_low_bits(integer.value, conversion->bits);

	/* Some formats are too narrow for their fields. */
	if (number != integer.value && integer.bits > conversion->bits)
		return false;
	switch (*conversion->letters) {
	case 'd':
	case 'i':
		return PUT(printer, "%.*" PRId64, digits,
		           tapline_sign_extend(number, conversion->bits));
	case 'u':
		return PUT(printer, "%.*" PRIu64, digits, number);
	case 'o':
		return PUT(printer, "%#" PRIo64, number);
	case 'c':
		return number >= ' ' && number <= '~' && PUT(printer, "%c", (int)number);
	case 'x':
	case 'X':
	case 'p':
		return PUT(printer, "%s%.*" PRIx64, needs_prefix ? "0x" : "", digits, number);
	default:
		return false;
	}
}

const char *field_printer_label(struct field_printer *printer, const struct tapline_value *value,
                                const unsigned char *bytes, size_t length)
{
	bool is_whole = true;

	if (printer->knows_number && printer->number == value->number)
		return printer->label;
	printer->value = value;
	printer->bytes = bytes;
	printer->byte_count = length;
	printer->length = 0;
	for (const struct conversion *each = printer->first; each != printer->end && is_whole;
	     each = each->next)
		is_whole = (each == printer->first || PUT(printer, "%s", each->before)) &&
		           put_conversion(printer, each);
	/* As in "%d(%s)". */
	if (is_whole && memchr(printer->text, '(', printer->length) &&
	    !memchr(printer->text, ')', printer->length))
		is_whole = PUT(printer, ")");
	for (size_t i = 0; i < printer->length; i++)
		is_whole &= !iscntrl((unsigned char)printer->text[i]);
	printer->label = is_whole && printer->length > 0 ? printer->text : NULL;
	printer->number = value->number;
	printer->knows_number = value->kind <= TAPLINE_VALUE_HEX;
	/* A number that is only itself needs none. */
	if (printer->label && !printer->text[strspn(printer->text, "0123456789")] &&
	    strtoull(printer->text, NULL, 10) == value->number)
		printer->label = NULL;
	return printer->label;
}
