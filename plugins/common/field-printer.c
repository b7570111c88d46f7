/* SPDX-License-Identifier: MIT */
#include "common/field-printer.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tapline/cursor.h>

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
