/* SPDX-License-Identifier: MIT */
#include "backend-bpf/graph.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "backend-bpf/memory.h"
#include "common/tracefs/support.h"

/* Around the stack pointer, what is sure to be there. */
#define NEAR_STACK 128
#define LARGEST_PLAIN 32
/* Room in a record for all but the values: its header, an entry's record, and a string. */
#define RESERVED_SIZE (1024 + MAX_STRING_SIZE)

static const struct tapline_op *op_at(const struct tapline_capture *capture, uint32_t index)
{
	return TAPLINE_AT(capture->ops, capture->op_stride, index);
}

static const struct tapline_register *register_of(const struct tapline_place *place,
                                                  const struct tapline_op *op)
{
	const struct tapline_arch *arch = place->object->arch;

	return op->code == TAPLINE_OP_REGISTER && (uint64_t)op->operand < arch->register_count
	               ? tapline_register_at(arch, (uint32_t)op->operand)
	               : NULL;
}

bool capture_is_plain(const struct tapline_place *place, const struct tapline_capture *capture)
{
	const struct tapline_register *base =
		capture->op_count == 1 ? register_of(place, capture->ops) : NULL;

	if (!base || capture->store == TAPLINE_STORE_NUMBER)
		return base != NULL;
	return capture->store == TAPLINE_STORE_BYTES && capture->space == TAPLINE_SPACE_OWN &&
	       capture->length <= LARGEST_PLAIN && (base->roles & TAPLINE_REGISTER_SP) &&
	       capture->offset >= 0 && capture->offset < NEAR_STACK;
}

bool capture_needs_symbol(const struct tapline_capture *capture)
{
	for (uint32_t i = 0; i < capture->op_count; i++) {
		const struct tapline_op *op = op_at(capture, i);

		/* The kernel finds a plain global again when its module is reloaded. */
		if (op->code == TAPLINE_OP_ADDRESS &&
		    op->place->object->kind == TAPLINE_OBJECT_MODULE &&
		    (op->place->run_time_address == 0 || capture->op_count == 1))
			return true;
	}
	return false;
}

struct builder {
	struct graph *graph;
	struct saved_layout *saved;
	int32_t stack[TAPLINE_MAX_OP_DEPTH + MAX_SAVED_DEPTH];
	uint32_t depth;
	bool reads_leftovers;
	struct tapline_error *error;
};

static bool is_same(const struct node *a, const struct node *b)
{
	return a->kind == b->kind && a->left == b->left && a->right == b->right &&
	       a->number == b->number && a->width == b->width &&
	       a->in_user_memory == b->in_user_memory;
}

/* Takes `operands` nodes off the stack, and puts this one there. */
static int push(struct builder *builder, uint32_t operands, struct node node)
{
	struct graph *graph = builder->graph;
	uint32_t index = 0;

	if (builder->depth < operands || builder->depth - operands == COUNT_OF(builder->stack))
		return tapline_fail(builder->error, EINVAL, "its operations do not fit the stack");
	node.right = operands > 1 ? builder->stack[--builder->depth] : NO_NODE;
	node.left = operands > 0 ? builder->stack[--builder->depth] : NO_NODE;
	node.in_module |= (operands > 0 && graph->nodes[node.left].in_module) ||
	                  (operands > 1 && graph->nodes[node.right].in_module);
	while (index < graph->node_count && !is_same(&graph->nodes[index], &node))
		index++;
	if (index == graph->node_count && !APPEND(graph->nodes, graph->node_count, node))
		return fail_for_memory(builder->error);
	builder->stack[builder->depth++] = (int32_t)index;
	return 0;
}

/* A 32-bit program's register is the low half of the kernel's that has the same name. */
static int push_register(struct builder *builder, const struct tapline_register *wanted)
{
	const uint32_t real_at_return =
		TAPLINE_REGISTER_RESULT | TAPLINE_REGISTER_RESULT_HIGH | TAPLINE_REGISTER_PRESERVED;
	const struct graph *graph = builder->graph;

	for (uint32_t i = 0; wanted && i < graph->kernel->register_count; i++) {
		const struct tapline_register *own = tapline_register_at(graph->kernel, i);

		if (own->pt_regs_offset < 0 || strcmp(own->probe_name, wanted->probe_name) != 0)
			continue;
		builder->reads_leftovers |=
			(graph->site->flags & TAPLINE_SITE_RETURN) && !graph_is_in_program(graph) &&
			(graph->kernel->flags & TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS) &&
			!(own->roles & real_at_return);
		return push(builder, 0,
		            (struct node){ NODE_REGISTER, .number = (uint64_t)own->pt_regs_offset,
		                           .width = wanted->width });
	}
	return tapline_fail(builder->error, ENOTSUP, "a probe cannot read that register");
}

/* In a program, it is found by its distance from the instruction that was hit. */
static int push_address(struct builder *builder, const struct tapline_place *place)
{
	const struct tapline_place *site = builder->graph->site->place;
	const struct tapline_arch *arch = site->object->arch;
	int counter = tapline_register_with_role(arch, TAPLINE_REGISTER_PC);

	if (!graph_is_in_program(builder->graph)) {
		builder->reads_leftovers |= place->run_time_address == 0;
		return push(
			builder, 0,
			(struct node){ NODE_CONSTANT, .number = place->run_time_address,
		                       .in_module = place->object->kind == TAPLINE_OBJECT_MODULE });
	}
	if (strcmp(place->object->path, site->object->path) != 0)
		return tapline_fail(builder->error, ENOTSUP, "it lives in another file, %s",
		                    place->object->name);
	if (push_register(builder, counter == TAPLINE_NONE
	                                   ? NULL
	                                   : tapline_register_at(arch, (uint32_t)counter)) != 0 ||
	    push(builder, 0,
	         (struct node){ NODE_CONSTANT, .number = place->address - site->address }) != 0)
		return -1;
	return push(builder, 2, (struct node){ NODE_ARITHMETIC, .number = TAPLINE_OP_ADD });
}

static int push_read(struct builder *builder, enum node_kind kind, int64_t offset, uint32_t width,
                     uint32_t space)
{
	return push(builder, 1,
	            (struct node){ kind, .number = (uint64_t)offset, .width = width,
	                           .in_user_memory = space == TAPLINE_SPACE_USER ||
	                                             (space != SPACE_KERNEL &&
	                                              graph_is_in_program(builder->graph)) });
}

static int take_op(struct builder *builder, const struct tapline_op *op);

static int push_saved(struct builder *builder, const struct tapline_op *op)
{
	struct graph *graph = builder->graph;
	bool is_conditional = op->code == TAPLINE_OP_THREAD_POINTER && op->operand > 0;
	struct saved_ops ops;

	if (!graph_is_in_program(graph))
		return tapline_fail(builder->error, ENOTSUP, "only programs have that register");
	if (saved_translate(builder->saved, graph->site->place->object->arch, op, &ops,
	                    builder->error) != 0)
		return -1;
	if (ops.wants_switch)
		graph->switch_limit = MAX(graph->switch_limit,
		                          is_conditional ? (uint64_t)op->operand : ALWAYS_SWITCH);
	for (uint32_t i = 0; i < ops.count; i++)
		if (take_op(builder, &ops.items[i]) != 0)
			return -1;
	return 0;
}

static int take_op(struct builder *builder, const struct tapline_op *op)
{
	if (op->code >= TAPLINE_OP_ADD && op->code <= TAPLINE_OP_SHIFT_RIGHT_SIGNED)
		return push(builder, 2, (struct node){ NODE_ARITHMETIC, .number = op->code });
	switch (op->code) {
	case TAPLINE_OP_REGISTER:
		return push_register(builder, register_of(builder->graph->site->place, op));
	case TAPLINE_OP_IMMEDIATE:
		return push(builder, 0,
		            (struct node){ NODE_CONSTANT, .number = (uint64_t)op->operand });
	case TAPLINE_OP_ADDRESS:
		return push_address(builder, op->place);
	case TAPLINE_OP_UID:
	case TAPLINE_OP_CGROUP:
	case TAPLINE_OP_TASK:
	case TAPLINE_OP_CPU:
		return push(builder, 0, (struct node){ NODE_TASK, .number = op->code });
	case TAPLINE_OP_THREAD_POINTER:
	case TAPLINE_OP_FLOAT_REGISTER:
		return push_saved(builder, op);
	case OP_SWITCHED_TASK:
		return push(builder, 0,
		            (struct node){ NODE_SWITCHED_TASK, .width = sizeof(uint64_t) });
	case TAPLINE_OP_LOAD:
		if (op->width == 0 || op->width > 8 || (op->width & (op->width - 1)))
			return tapline_fail(builder->error, EINVAL, "no load is %u bytes wide",
			                    op->width);
		return push_read(builder, NODE_BYTES, op->operand, op->width, op->space);
	default:
		return tapline_fail(builder->error, ENOTSUP, "operation %u is unknown to bpf",
		                    op->code);
	}
}

static int take_store(struct builder *builder, const struct tapline_capture *capture)
{
	const struct graph *graph = builder->graph;
	uint32_t longest = graph_is_in_program(graph) ? graph->string_size : MAX_STRING_SIZE;

	switch (capture->store) {
	case TAPLINE_STORE_NUMBER:
		return push(builder, 1, (struct node){ NODE_RESULT, .width = sizeof(uint64_t) });
	case TAPLINE_STORE_BYTES:
		return push_read(builder, NODE_BYTES, capture->offset, capture->length,
		                 capture->space);
	case TAPLINE_STORE_STRING:
		return push_read(builder, NODE_STRING, capture->offset,
		                 capture->length ? MIN(capture->length, longest) : longest,
		                 capture->space);
	case TAPLINE_STORE_COMM:
		return push(builder, 0, (struct node){ NODE_COMM, .width = COMM_SIZE });
	default:
		return tapline_fail(builder->error, ENOTSUP,
		                    "this kind of capture is unknown to bpf");
	}
}

static uint32_t size_in_record(const struct node *node)
{
	if (node->kind == NODE_STRING)
		return sizeof(struct string_place);
	return node_is_stored(node) ? ((node->width + 7) / 8 + node_is_block(node)) * 8 : 0;
}

static int take_capture(struct graph *graph, uint32_t index, uint32_t *size,
                        struct saved_layout *saved, struct tapline_error *error)
{
	const struct tapline_capture *capture = graph->site->captures[index];
	struct builder builder = { graph, saved, .error = error };
	uint32_t first = graph->node_count, larger = *size;

	graph->results[index] = LEFT_TO_EVENT;
	if (capture_needs_symbol(capture))
		return 0;
	for (uint32_t i = 0; i < capture->op_count; i++)
		if (take_op(&builder, op_at(capture, i)) != 0)
			return -1;
	if (take_store(&builder, capture) != 0)
		return -1;
	for (uint32_t i = first; i < graph->node_count; i++)
		larger += size_in_record(&graph->nodes[i]) + 1;
	if (builder.reads_leftovers || larger > MAX_RECORD_SIZE - RESERVED_SIZE) {
		graph->node_count = first;
		graph->results[index] = NOT_TO_BE_HAD;
	} else {
		*size = larger;
		graph->results[index] = builder.stack[builder.depth - 1];
	}
	return 0;
}

int graph_make(struct graph *graph, const struct tapline_site *site,
               const struct tapline_arch *kernel, uint32_t string_size, struct saved_layout *saved,
               struct tapline_error *error)
{
	uint32_t size = 0;

	*graph = (struct graph){ site, kernel, .string_size = string_size,
		                 .results = calloc(site->capture_count + 1, sizeof(int32_t)) };
	if (!graph->results)
		return fail_for_memory(error);
	for (uint32_t i = 0; i < site->capture_count; i++)
		if (take_capture(graph, i, &size, saved, error) != 0)
			return -1;
	return 0;
}

void graph_lay_out(struct graph *graph, uint32_t start)
{
	uint32_t end = start, strings = 0;

	for (struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
		node->value_at = end;
		end += size_in_record(node);
		strings += node->kind == NODE_STRING ? node->width + 2 : 0;
	}
	for (struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
		if (node_is_stored(node))
			node->status_at = end++;
	graph->strings_at = end;
	graph->record_size = MIN(end + strings, MAX_RECORD_SIZE);
}

void graph_release(struct graph *graph)
{
	free(graph->nodes);
	free(graph->results);
	*graph = (struct graph){ 0 };
}

static struct tapline_captured decode_string(const struct node *node, const unsigned char *record,
                                             uint32_t length)
{
	struct string_place place;

	memcpy(&place, record + node->value_at, sizeof(place));
	if (place.start > length || place.size > length - place.start)
		return (struct tapline_captured){ .status = TAPLINE_UNAVAILABLE };

	uint32_t found = (uint32_t)strnlen((const char *)record + place.start, place.size);
	bool is_cut = found == node->width || (record[node->status_at] && found == place.size);

	return (struct tapline_captured){ is_cut ? TAPLINE_TRUNCATED : TAPLINE_OK, found,
		                          .bytes = record + place.start };
}

static struct tapline_captured decode(const struct node *node, const unsigned char *record,
                                      uint32_t length)
{
	struct tapline_captured captured = { .length = node->width,
		                             .bytes = record + node->value_at };

	if (record[node->status_at] & NODE_STALE)
		return (struct tapline_captured){ .status = TAPLINE_UNAVAILABLE };
	if (record[node->status_at] & NODE_FAULTED)
		return (struct tapline_captured){ .status = TAPLINE_FAULT };
	if (record[node->status_at] & NODE_CROWDED_OUT)
		return (struct tapline_captured){ .status = TAPLINE_UNAVAILABLE };
	if (node->kind == NODE_STRING)
		return decode_string(node, record, length);
	if (record[node->status_at] & NODE_CUT) {
		captured.status = TAPLINE_TRUNCATED;
		memcpy(&captured.length, record + node_cut_size_at(node), sizeof(captured.length));
	}
	if (node->kind == NODE_COMM)
		captured.length = (uint32_t)strnlen((const char *)captured.bytes, COMM_SIZE);
	if (node->kind == NODE_RESULT) {
		captured = (struct tapline_captured){ 0 };
		memcpy(&captured.number, record + node->value_at, sizeof(captured.number));
	}
	return captured;
}

void graph_decode(const struct graph *graph, const unsigned char *record, uint32_t length,
                  bool module_has_moved, struct tapline_captured *captured)
{
	for (uint32_t i = 0; i < graph->site->capture_count; i++) {
		int32_t result = graph->results[i];

		if (result == LEFT_TO_EVENT)
			continue;
		if (result == NOT_TO_BE_HAD || length < graph->strings_at ||
		    (module_has_moved && graph->nodes[result].in_module))
			captured[i] = (struct tapline_captured){ .status = TAPLINE_UNAVAILABLE };
		else
			captured[i] = decode(&graph->nodes[result], record, length);
	}
}
