/* SPDX-License-Identifier: MIT */
/* Strings and values as JSON. */
#ifndef COMMON_ENCODE_H
#define COMMON_ENCODE_H

#include "common/writer.h"

/* A byte that is not UTF-8 becomes U+FFFD. Returns false if there was one. */
bool encode_bytes(struct writer *out, const char *bytes, size_t length);
/* NULL is null. */
void encode_text(struct writer *out, const char *text);
/* Appends ,"key":"text" unless the text is NULL. */
void encode_optional(struct writer *out, const char *key, const char *text);

/* Writes the values of an event, and what a JSON value cannot say about them. Zero the writers. */
struct value_encoder {
	const struct tapline_host *host;
	bool quotes_big_integers;
	struct writer path;     /* of the value at hand, such as job.ids[2] */
	struct writer labels;   /* members of "labels" */
	struct writer statuses; /* members of "status" */
	struct writer raw;      /* members of "raw" */
};

/* Appends the members `key`, then "labels", "status" and "raw" where they hold something. */
void encode_values(struct value_encoder *encoder, struct writer *out, const char *key,
                   const struct tapline_event_type *type,
                   const struct tapline_value *const *values);
/* Its two halves: the members inside `key`, and whether there are any; and the members after it. */
bool encode_fields(struct value_encoder *encoder, struct writer *out,
                   const struct tapline_event_type *type,
                   const struct tapline_value *const *values);
void encode_remarks(struct value_encoder *encoder, struct writer *out);
void value_encoder_release(struct value_encoder *encoder);

#endif
