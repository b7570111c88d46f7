/* SPDX-License-Identifier: MIT */
/* The bodies of messages: numbers, texts, and structures by the tables of layouts.c. */
#ifndef REMOTE_WIRE_H
#define REMOTE_WIRE_H

#include <tapline/backend.h>
#include <tapline/cursor.h>

#include "base/map.h"
#include "remote/frames.h"

struct registry;

/* What the messages about one instance of a backend share. Set `registry` and zero the rest. */
struct wire_context {
	struct registry *registry;             /* finds architectures */
	const struct tapline_request *request; /* tells the lengths of a sample's arrays */
	struct arena lasting;
	struct map sent;     /* of shared structures: their numbers, by address */
	struct map received; /* and their addresses, by number */
};

void wire_context_release(struct wire_context *context);

/* Release `body` when done. The context may be NULL if no structure needs it. */
struct wire_writer {
	struct wire_context *context;
	struct byte_queue body;
};

/* After a fault, all that is taken is zero, empty or NULL, so a run of takes needs one check. */
struct wire_reader {
	struct wire_context *context;
	struct arena *arena; /* gets what is taken */
	struct tapline_cursor rest;
	const char *fault; /* the first thing that was wrong; else NULL */
	const char *place; /* the structure in which it was */
	unsigned depth;
	size_t allocated;
};

enum wire_member_kind {
	WIRE_SIZE,   /* not sent: the receiver's own sizeof */
	WIRE_LOCAL,  /* not sent: it means nothing elsewhere, or is an array's stride */
	WIRE_NUMBER, /* an integer or an enumeration */
	WIRE_FLAG,   /* a bool */
	WIRE_HOOK,   /* a function: only whether there is one. What arrives does nothing */
	WIRE_TEXT,
	WIRE_ARCH,
	WIRE_INLINE,  /* a structure */
	WIRE_POINTER, /* to one structure */
	/* Pointers to arrays: */
	WIRE_BYTES,
	WIRE_NUMBERS,
	WIRE_TEXTS,
	WIRE_POINTERS,
	WIRE_STRUCTURES,
};

typedef const struct wire_layout *wire_layout_getter(void);

struct wire_member {
	const char *name;
	size_t offset, size;
	wire_layout_getter *layout;
	enum wire_member_kind kind;
	bool is_required;    /* never NULL, unless it is an array of nothing */
	bool ends_with_null; /* of an array of pointers, which has no other length */

	/* Of an array. Its length is a uint32_t of the structure's, unless a function tells it. */
	size_t count_offset;
	size_t (*count)(const struct wire_context *context, const void *structure);
	size_t element_size;  /* of numbers */
	size_t stride_offset; /* of structures; 0 if they have none */
};

struct wire_layout {
	const char *name;
	size_t size;
	const struct wire_member *members;
	size_t member_count;
	/* It keeps its identity: it is sent once, and lives as long as the context. */
	bool is_shared;
	/* Optional: what its users take for granted, and the members' kinds do not ensure. */
	bool (*is_valid)(const struct wire_context *context, const void *structure);
};

void wire_put_number(struct wire_writer *writer, uint64_t number);
void wire_put_bytes(struct wire_writer *writer, const void *bytes, size_t length);
/* NULL is sent as the empty text. */
void wire_put_text(struct wire_writer *writer, const char *text);
void wire_put_error(struct wire_writer *writer, const struct tapline_error *error);
void wire_put(struct wire_writer *writer, wire_layout_getter *layout, const void *structure);

struct wire_reader wire_read(const struct message *message, struct wire_context *context,
                             struct arena *arena);
bool wire_has_more(const struct wire_reader *reader);
void wire_fault(struct wire_reader *reader, const char *fault);
uint64_t wire_take_number(struct wire_reader *reader);
/* They are the message's own. */
const void *wire_take_bytes(struct wire_reader *reader, size_t *length);
NEVER_NULL const char *wire_take_text(struct wire_reader *reader);
void wire_take_error(struct wire_reader *reader, struct tapline_error *error);
void *wire_take(struct wire_reader *reader, wire_layout_getter *layout);

#endif
