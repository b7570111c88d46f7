/* SPDX-License-Identifier: MIT */
/* The parts of an event that outputs write in the same way. */
#ifndef COMMON_RENDER_H
#define COMMON_RENDER_H

#include "common/writer.h"

/* Stands for the frames beyond the end of a cut stack. */
#define RENDER_CUT_MARK "[cut]"

/* Members of a plugin's list of options. */
#define OUTPUT_OPTION(type, key, default_value, help)                                              \
	(&(const struct tapline_option){ sizeof(struct tapline_option), type, key, default_value,  \
	                                 help, NULL })
#define OUTPUT_CHOICE(key, default_value, choices, help)                                           \
	(&(const struct tapline_option){ sizeof(struct tapline_option), TAPLINE_OPTION_CHOICE,     \
	                                 key, default_value, help, choices })

/* A zeroed instance, or NULL after setting the error. Release it with free(). */
void *render_allocate(size_t size, struct tapline_error *error);

void render_value(struct writer *writer, const struct tapline_host *host,
                  const struct tapline_value *value, enum tapline_style style);
/* Makes foreign bytes printable. */
void render_bytes(struct writer *writer, const struct tapline_host *host, const char *bytes,
                  size_t length);
/* The same for a string, which may be NULL. */
void render_text(struct writer *writer, const struct tapline_host *host, const char *text);
/* As render_text(), for a list joined by semicolons: it holds none itself. */
void render_list_item(struct writer *writer, const struct tapline_host *host, const char *text);
/* The function as a list item, or else the address. */
void render_frame_name(struct writer *writer, const struct tapline_host *host,
                       const struct tapline_frame *frame);
/* With `decimals` digits after the point, at most 9; the rest is dropped. */
void render_seconds(struct writer *writer, uint64_t nanoseconds, size_t width, unsigned decimals);

/* How many characters have been written since the writer had this length. */
size_t render_width_since(const struct writer *writer, size_t start);
/* Adds spaces until there are that many. */
void render_pad(struct writer *writer, size_t start, size_t width);

/* The position of the last field of that name, or -1. */
int field_position(const struct tapline_event_type *type, const char *name);
/* How many fields are arguments: those before its kind's own, such as depth, retval or note. */
uint32_t argument_count(const struct tapline_event_type *type);
/* The value of one of the fields after the arguments. NULL if it is absent. */
const struct tapline_value *event_result(const struct tapline_event *event, const char *name);

/* NULL if it has none. */
static inline const char *value_label(const struct tapline_value *value)
{
	return value->status == TAPLINE_OK ? value->label : NULL;
}

static inline bool value_is_integer(const struct tapline_value *value)
{
	return value->status == TAPLINE_OK && value->kind >= TAPLINE_VALUE_SIGNED &&
	       value->kind <= TAPLINE_VALUE_HEX;
}

#endif
