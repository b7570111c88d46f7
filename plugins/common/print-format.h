/* SPDX-License-Identifier: MIT */
/* Labels a tracepoint's fields as its print format shows them. */
#ifndef COMMON_PRINT_FORMAT_H
#define COMMON_PRINT_FORMAT_H

#include "lib/constants.h"

struct conversion;
struct field_printer;

/* Takes the text after "print fmt:", which may be foreign. NULL if there are none to be had. */
const struct conversion *print_format_parse(struct arena *arena, const char *text,
                                            unsigned word_size);
/* Sets the field's traits and flags. NULL unless the format has more to say than the value. */
struct field_printer *print_format_find(struct arena *arena, const struct conversion *conversions,
                                        const char *type_name, struct tapline_field *field);
/* The kernel's constant strings by their addresses, from the text of its printk_formats. */
struct constants print_format_strings(struct arena *arena, const char *text);
/* Returns whether it will look there. They may be filled in later. */
bool field_printer_use_strings(struct field_printer *printer, const struct constants *strings);
/* `bytes` are the field's own. The label lives until the next call; there may be none. */
const char *field_printer_label(struct field_printer *printer, const struct tapline_value *value,
                                const unsigned char *bytes, size_t length);

#endif
