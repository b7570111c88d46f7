/* SPDX-License-Identifier: MIT */
/*
 * A site's captures as one graph, in which equal computations are one node. So a pointer that
 * several values lie behind is loaded once, and they all come from the same object.
 *
 * A node that reads memory, or that is a capture's result, is stored in the hit's record. Beside it
 * is a byte that says whether it, or any load that it depends on, has failed.
 */
#ifndef BPF_GRAPH_H
#define BPF_GRAPH_H

#include <tapline/record.h>
#include <tapline/site.h>

#include "backend-bpf/saved.h"
#include "common/tracefs/handlers.h"

#define NO_NODE (-1)
/* The result of a capture that is neither a node nor LEFT_TO_EVENT. */
#define NOT_TO_BE_HAD (-2)

#define MAX_STRING_SIZE 4096
#define ALWAYS_SWITCH UINT64_MAX
#define COMM_SIZE 16

enum node_kind {
	NODE_CONSTANT,   /* `number` */
	NODE_REGISTER,   /* `width` bytes, at offset `number` of the kernel's saved registers */
	NODE_ARITHMETIC, /* `number` is the opcode of left op right */
	NODE_TASK,       /* `number` is the opcode that asks for one of the task's ids */
	/* The rest are stored. */
	NODE_RESULT, /* left */
	NODE_BYTES,  /* `width` of them, at left + `number` */
	NODE_STRING, /* likewise, at most */
	NODE_COMM,
	NODE_SWITCHED_TASK, /* its address; stale unless it has been switched out at this hit */
};

enum node_status {
	NODE_FAULTED = 1 << 0,
	NODE_CUT = 1 << 1, /* a string or a block ran into memory that cannot be read */
	NODE_CROWDED_OUT = 1 << 2,
	NODE_STALE = 1 << 3,
};

/* What is stored for a string. `size` counts any NUL. */
struct string_place {
	uint32_t start, size;
};

struct node {
	enum node_kind kind;
	int32_t left, right; /* earlier nodes, or NO_NODE */
	uint64_t number;
	uint32_t width;
	bool in_user_memory;
	bool in_module;               /* it rests on where a module was when the trace began */
	uint32_t value_at, status_at; /* in the record */
};

struct graph {
	const struct tapline_site *site;
	const struct tapline_arch *kernel;
	struct node *nodes;
	uint32_t node_count;
	int32_t *results;     /* the node of each capture */
	uint32_t strings_at;  /* the end of the fixed part of the record */
	uint32_t record_size; /* at most */
	uint32_t string_size; /* of a program's string, at most */
	/*
	 * The task is switched out if the result register plus 1, cut to 32 bits, is below this.
	 * So 0 is never; there is also ALWAYS_SWITCH.
	 */
	uint64_t switch_limit;
};

/* Whether the event's own sample is sure to have it right: no load of it can fault. */
bool capture_is_plain(const struct tapline_place *place, const struct tapline_capture *capture);
/* Whether only the kernel can find its address, by a module's symbol. */
bool capture_needs_symbol(const struct tapline_capture *capture);

/* Release it after a failure too. */
int graph_make(struct graph *graph, const struct tapline_site *site,
               const struct tapline_arch *kernel, uint32_t string_size, struct saved_layout *saved,
               struct tapline_error *error);
/* Gives the stored nodes their places, from `start` on. */
void graph_lay_out(struct graph *graph, uint32_t start);
void graph_release(struct graph *graph);

/* Fills in the captures that are not left to the event. They point into the record. */
void graph_decode(const struct graph *graph, const unsigned char *record, uint32_t length,
                  bool module_has_moved, struct tapline_captured *captured);

static inline bool node_is_stored(const struct node *node)
{
	return node->kind >= NODE_RESULT;
}

static inline bool node_is_block(const struct node *node)
{
	return node->kind == NODE_BYTES && node->width > sizeof(uint64_t);
}

/* After a block's bytes: how many there are, if it was cut. */
static inline uint32_t node_cut_size_at(const struct node *node)
{
	return node->value_at + (node->width + 7) / 8 * 8;
}

static inline bool graph_is_in_program(const struct graph *graph)
{
	return graph->site->place->object->kind == TAPLINE_OBJECT_PROGRAM;
}

#endif
