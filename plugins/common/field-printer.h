/* SPDX-License-Identifier: MIT */
/* The conversions that make one field's label. */
#ifndef COMMON_FIELD_PRINTER_H
#define COMMON_FIELD_PRINTER_H

#include "common/conversion.h"

enum { MAX_LABEL = 512 };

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

static inline const struct name_table *table_of(const struct field_printer *printer,
                                                const struct c_expression *call)
{
	const struct name_table *table = printer->tables;

	while (table && table->call != call)
		table = table->next;
	return table;
}

#endif
