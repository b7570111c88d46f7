/* SPDX-License-Identifier: MIT */
/* Values and foreign text as characters. Both work as snprintf does. */
#ifndef HOST_FORMAT_H
#define HOST_FORMAT_H

#include <tapline/event.h>

/* `style` is an enum tapline_style. An absent value is empty. */
size_t format_value(const struct tapline_value *value, uint32_t style, char *buffer,
                    size_t capacity);
/* What is not printable UTF-8 becomes a backslash escape. */
size_t escape_text(const char *text, size_t length, char *buffer, size_t capacity);

#endif
