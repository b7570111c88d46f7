/* SPDX-License-Identifier: MIT */
/*
 * No load waits on the success of an earlier one: a failed load yields zero, and the failure is
 * passed on in the status bytes. So the verifier has one path to check, not two for each pointer.
 */
#include "backend-bpf/reads.h"

#include "backend-bpf/memory.h"

/* No machine has smaller pages. */
#define SMALLEST_PAGE 4096

struct reader {
	struct code *code;
	const struct graph *graph;
	const struct switcher *switcher;
	const label *on_fault; /* when paging, each load is done where it is needed; else NULL */
};

static int32_t in_record(uint32_t offset)
{
	return IN_LANE(record) + (int32_t)offset;
}

/* BPF takes only the low six bits of a distance. */
static void emit_shift(struct code *code, uint8_t operation)
{
	label is_near = code_label(code);

	emit_if(code, R4, BPF_JLT, 64, is_near);
	if (operation != BPF_ARSH)
		emit_constant(code, VALUE, 0);
	emit_constant(code, R4, 63);
	code_place(code, is_near);
	emit_alu(code, operation, VALUE, R4);
}

void emit_operation(struct code *code, uint32_t opcode)
{
	static const uint8_t operations[] = {
		[TAPLINE_OP_ADD] = BPF_ADD,
		[TAPLINE_OP_SUBTRACT] = BPF_SUB,
		[TAPLINE_OP_MULTIPLY] = BPF_MUL,
		[TAPLINE_OP_AND] = BPF_AND,
		[TAPLINE_OP_OR] = BPF_OR,
		[TAPLINE_OP_XOR] = BPF_XOR,
		[TAPLINE_OP_SHIFT_LEFT] = BPF_LSH,
		[TAPLINE_OP_SHIFT_RIGHT] = BPF_RSH,
		[TAPLINE_OP_SHIFT_RIGHT_SIGNED] = BPF_ARSH,
	};

	if (opcode >= TAPLINE_OP_SHIFT_LEFT)
		emit_shift(code, operations[opcode]);
	else
		emit_alu(code, operations[opcode], VALUE, R4);
}

static void emit_value(const struct reader *reader, int32_t index, uint32_t depth);

static void emit_address(const struct reader *reader, const struct node *node, uint32_t depth)
{
	emit_value(reader, node->left, depth);
	if (node->number != 0) {
		emit_constant(reader->code, R4, node->number);
		emit_alu(reader->code, BPF_ADD, VALUE, R4);
	}
	emit_cut(reader->code, VALUE, reader->graph->site->place->object->arch->word_size);
}

static void emit_sleeping_load(const struct reader *reader, const struct node *node, uint32_t width)
{
	emit_pointer(reader->code, R1, FP, SCRATCH);
	emit_constant(reader->code, R2, width);
	emit_call(reader->code,
	          node->in_user_memory ? BPF_FUNC_copy_from_user : BPF_FUNC_probe_read_kernel);
	emit_if(reader->code, R0, BPF_JNE, 0, *reader->on_fault);
}

static void emit_arithmetic(const struct reader *reader, const struct node *node, uint32_t depth)
{
	const struct node *right = &reader->graph->nodes[node->right];
	struct code *code = reader->code;

	emit_value(reader, node->left, depth);
	if (right->kind == NODE_CONSTANT) {
		emit_constant(code, R4, right->number);
	} else {
		emit_store(code, 8, FP, OPERAND(depth), VALUE);
		emit_value(reader, node->right, depth + 1);
		emit_alu(code, BPF_MOV, R4, VALUE);
		emit_load(code, 8, VALUE, FP, OPERAND(depth));
	}
	emit_operation(code, (uint32_t)node->number);
}

static void emit_state(const struct reader *reader, uint64_t opcode)
{
	/* A 32-bit kernel extends the sign of an address, and the uid comes with the gid. */
	const struct {
		enum bpf_func_id helper;
		uint32_t width;
	} sources[] = {
		[TAPLINE_OP_UID] = { BPF_FUNC_get_current_uid_gid, sizeof(uint32_t) },
		[TAPLINE_OP_CGROUP] = { BPF_FUNC_get_current_cgroup_id, sizeof(uint64_t) },
		[TAPLINE_OP_TASK] = { BPF_FUNC_get_current_task, reader->graph->kernel->word_size },
		[TAPLINE_OP_CPU] = { BPF_FUNC_get_smp_processor_id, sizeof(uint32_t) },
	};

	emit_call(reader->code, sources[opcode].helper);
	emit_alu(reader->code, BPF_MOV, VALUE, R0);
	emit_cut(reader->code, VALUE, sources[opcode].width);
}

static void emit_value(const struct reader *reader, int32_t index, uint32_t depth)
{
	const struct node *node = &reader->graph->nodes[index];
	struct code *code = reader->code;

	if (node->kind == NODE_CONSTANT) {
		emit_constant(code, VALUE, node->number);
	} else if (node->kind == NODE_REGISTER) {
		emit_load(code, reader->graph->kernel->word_size, VALUE, REGISTERS,
		          (int32_t)node->number);
		emit_cut(code, VALUE, node->width);
	} else if (node->kind == NODE_TASK) {
		emit_state(reader, node->number);
	} else if (node->kind == NODE_ARITHMETIC) {
		emit_arithmetic(reader, node, depth);
	} else if (reader->on_fault && node->kind == NODE_SWITCHED_TASK) {
		emit_state(reader, TAPLINE_OP_TASK);
	} else if (reader->on_fault) {
		emit_address(reader, node, depth);
		emit_sleeping_load(reader, node, node->width);
		emit_load(code, node->width, VALUE, FP, SCRATCH);
	} else {
		emit_load(code, node->width, VALUE, LANE, in_record(node->value_at));
	}
}

/* Adds to R0 the failures of the loads that this node rests on. */
static void emit_failures(const struct reader *reader, int32_t index)
{
	if (index == NO_NODE)
		return;

	const struct node *node = &reader->graph->nodes[index];

	if (node_is_stored(node)) {
		emit_load(reader->code, 1, R1, LANE, in_record(node->status_at));
		emit_alu(reader->code, BPF_OR, R0, R1);
	} else {
		emit_failures(reader, node->left);
		emit_failures(reader, node->right);
	}
}

/* At a kernel site, the older helpers tell by the address whose memory it is. */
static enum bpf_func_id helper_for_bytes(const struct node *node)
{
	return node->in_user_memory ? BPF_FUNC_probe_read_user : BPF_FUNC_probe_read;
}

static enum bpf_func_id helper_for_string(const struct node *node)
{
	return node->in_user_memory ? BPF_FUNC_probe_read_user_str : BPF_FUNC_probe_read_str;
}

/* Sets R2 to the bytes from the address in R8 to the end of its page. Jumps if they are too many.
 */
static void emit_rest_of_page(struct code *code, uint32_t most, label too_many)
{
	emit_alu(code, BPF_MOV, R2, R8);
	emit_alu_with(code, BPF_XOR, R2, -1);
	emit_alu_with(code, BPF_AND, R2, SMALLEST_PAGE - 1);
	emit_alu_with(code, BPF_ADD, R2, 1);
	emit_if(code, R2, BPF_JGT, (int32_t)most, too_many);
}

/* With the size in R2. */
static void emit_copy_to_node(struct code *code, const struct node *node)
{
	emit_pointer(code, R1, LANE, in_record(node->value_at));
	emit_call(code, helper_for_bytes(node));
	emit_alu_with(code, BPF_RSH, R0, 63);
}

/* Each of these leaves the node's own status in R0. */
static void emit_bytes(const struct reader *reader, const struct node *node)
{
	struct code *code = reader->code;
	label done = code_label(code);

	emit_address(reader, node, 0);
	if (node_is_block(node))
		emit_alu(code, BPF_MOV, R8, VALUE);
	emit_constant(code, R2, node->width);
	emit_copy_to_node(code, node);
	if (!node_is_block(node))
		return;

	/* It may hold a text that ends before the page that is not there. */
	emit_if(code, R0, BPF_JEQ, 0, done);
	emit_rest_of_page(code, node->width - 1, done);
	emit_store(code, 4, LANE, in_record(node_cut_size_at(node)), R2);
	emit_alu(code, BPF_MOV, VALUE, R8);
	emit_copy_to_node(code, node);
	emit_if(code, R0, BPF_JNE, 0, done);
	emit_constant(code, R0, NODE_CUT);
	code_place(code, done);
}

/* With the string's address in R8 and the record's length in R9, and the size in R2. */
static void emit_copy_to_end(struct code *code, enum bpf_func_id helper)
{
	emit_pointer(code, R1, LANE, IN_LANE(record));
	emit_alu(code, BPF_ADD, R1, R9);
	emit_alu(code, BPF_MOV, R3, R8);
	emit_call(code, helper);
}

/* A byte is left after each string, since some kernels do not count an empty one's NUL. */
static void emit_taken(struct code *code, int32_t size_at, int32_t status, label done)
{
	emit_load(code, 4, R1, LANE, size_at);
	emit_alu(code, BPF_ADD, R9, R1);
	emit_alu_with(code, BPF_ADD, R9, 1);
	emit_store(code, 4, LANE, IN_LANE(record.length), R9);
	emit_constant(code, R0, (uint64_t)status);
	emit_goto(code, done);
}

static void emit_string(const struct reader *reader, const struct node *node)
{
	int32_t size_at = in_record(node->value_at + offsetof(struct string_place, size));
	struct code *code = reader->code;
	label broken = code_label(code), done = code_label(code);

	emit_address(reader, node, 0);
	emit_alu(code, BPF_MOV, R8, VALUE);
	emit_load(code, 4, R9, LANE, IN_LANE(record.length));
	emit_store(code, 4, LANE, in_record(node->value_at), R9);
	emit_constant(code, R0, NODE_CROWDED_OUT);
	emit_if(code, R9, BPF_JGT, (int32_t)(reader->graph->record_size - node->width - 2), done);
	emit_constant(code, R2, node->width + 1);
	emit_copy_to_end(code, helper_for_string(node));
	emit_if(code, R0, BPF_JSLT, 0, broken);
	emit_store(code, 4, LANE, size_at, R0);
	emit_taken(code, size_at, 0, done);

	/* Its first page may be there all the same. */
	code_place(code, broken);
	emit_constant(code, R0, NODE_FAULTED);
	emit_rest_of_page(code, node->width, done);
	emit_store(code, 4, LANE, size_at, R2);
	emit_copy_to_end(code, helper_for_bytes(node));
	emit_alu_with(code, BPF_RSH, R0, 63);
	emit_if(code, R0, BPF_JNE, 0, done);
	emit_taken(code, size_at, NODE_CUT, done);
	code_place(code, done);
}

static void emit_node(const struct reader *reader, const struct node *node)
{
	struct code *code = reader->code;

	if (node->kind == NODE_STRING) {
		emit_string(reader, node);
	} else if (node->kind == NODE_BYTES) {
		emit_bytes(reader, node);
	} else if (node->kind == NODE_COMM) {
		emit_pointer(code, R1, LANE, in_record(node->value_at));
		emit_constant(code, R2, COMM_SIZE);
		emit_call(code, BPF_FUNC_get_current_comm);
		emit_alu_with(code, BPF_RSH, R0, 63);
	} else if (node->kind == NODE_SWITCHED_TASK) {
		emit_state(reader, TAPLINE_OP_TASK);
		emit_store(code, 8, LANE, in_record(node->value_at), VALUE);
		emit_switch_test(code, reader->switcher);
		emit_alu_with(code, BPF_RSH, R0, 31);
		emit_alu_with(code, BPF_MUL, R0, NODE_STALE);
	} else {
		emit_value(reader, node->left, 0);
		emit_store(code, 8, LANE, in_record(node->value_at), VALUE);
		emit_constant(code, R0, 0);
	}
	emit_failures(reader, node->left);
	emit_store(code, 1, LANE, in_record(node->status_at), R0);
}

void emit_reads(struct code *code, const struct graph *graph, const struct switcher *switcher)
{
	const struct reader reader = { code, graph, switcher, NULL };

	emit_store_constant(code, 4, LANE, IN_LANE(record.length), (int32_t)graph->strings_at);
	for (uint32_t i = 0; i < graph->node_count; i++)
		if (node_is_stored(&graph->nodes[i]))
			emit_node(&reader, &graph->nodes[i]);
}

/* The node that a capture reads last, unless that is no load or is sure to be resident. */
static const struct node *last_load(const struct graph *graph, uint32_t capture)
{
	int32_t result = graph->results[capture];

	if (result < 0 || graph->site->captures[capture]->op_count == 0 ||
	    (graph->site->captures[capture]->op_count == 1 &&
	     /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a result is a node */
	     graph->nodes[result].kind == NODE_RESULT) ||
	    capture_is_plain(graph->site->place, graph->site->captures[capture]))
		return NULL;
	return &graph->nodes[result];
}

bool graph_needs_paging(const struct graph *graph)
{
	for (uint32_t i = 0; graph_is_in_program(graph) && i < graph->site->capture_count; i++)
		if (last_load(graph, i))
			return true;
	return graph->switch_limit > 0;
}

/* Whatever is read lies in at most two pages: those of its first byte and its last. */
static void emit_touch(const struct reader *reader, const struct node *node)
{
	struct code *code = reader->code;

	if (node->kind == NODE_RESULT) {
		emit_value(reader, node->left, 0);
		return;
	}
	emit_address(reader, node, 0);
	emit_alu(code, BPF_MOV, R8, VALUE);
	if (node->kind == NODE_BYTES && !node_is_block(node)) {
		emit_sleeping_load(reader, node, node->width);
		return;
	}
	emit_sleeping_load(reader, node, 1);
	emit_pointer(code, VALUE, R8, (int32_t)node->width - 1);
	emit_alu(code, BPF_XOR, R8, VALUE);
	emit_if(code, R8, BPF_JLT, SMALLEST_PAGE, *reader->on_fault);
	emit_sleeping_load(reader, node, 1);
}

static void emit_role(struct code *code, const struct graph *graph, enum reg to, uint32_t role)
{
	int index = tapline_register_with_role(graph->kernel, role);

	emit_load(code, graph->kernel->word_size, to, REGISTERS,
	          tapline_register_at(graph->kernel, (uint32_t)index)->pt_regs_offset);
}

static bool awaits_switch(const struct graph *graph)
{
	for (uint32_t i = 0; i < graph->node_count; i++)
		if (graph->nodes[i].kind == NODE_SWITCHED_TASK)
			return true;
	return false;
}

static void emit_switch_if_wanted(struct code *code, const struct graph *graph,
                                  const struct switcher *switcher)
{
	label unwanted = code_label(code);

	if (graph->switch_limit != ALWAYS_SWITCH) {
		emit_role(code, graph, R1, TAPLINE_REGISTER_RESULT);
		emit_alu_with(code, BPF_ADD, R1, 1);
		emit_cut(code, R1, sizeof(uint32_t));
		emit_if(code, R1, BPF_JGE, (int32_t)graph->switch_limit, unwanted);
	}
	emit_role(code, graph, R1, TAPLINE_REGISTER_SP);
	emit_switch(code, switcher, R1, awaits_switch(graph));
	code_place(code, unwanted);
}

void emit_paging(struct code *code, const struct graph *graph, const struct switcher *switcher)
{
	if (graph->switch_limit > 0)
		emit_switch_if_wanted(code, graph, switcher);
	for (uint32_t i = 0; i < graph->site->capture_count; i++) {
		const struct node *node = last_load(graph, i);
		label next = code_label(code);

		if (node)
			emit_touch(&(struct reader){ code, graph, switcher, &next }, node);
		code_place(code, next);
	}
}
