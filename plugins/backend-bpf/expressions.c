/* SPDX-License-Identifier: MIT */
#include "backend-bpf/expressions.h"

#include <string.h>

#include "common/tracefs/support.h"

#define LONGEST_COMPARED_TEXT 256

/* The node of a capture, if the handler has it and can trust it. */
static const struct node *node_of(const struct site *site, const struct tapline_expression *leaf)
{
	const struct site *own = leaf->at_entry ? site->entry : site;

	if (!own || leaf->capture >= own->graph.site->capture_count ||
	    own->graph.results[leaf->capture] < 0)
		return NULL;

	const struct node *node = &own->graph.nodes[own->graph.results[leaf->capture]];

	return node->in_module ? NULL : node;
}

static int32_t record_of(const struct tapline_expression *leaf)
{
	return IN_LANE(record) + (leaf->at_entry ? (int32_t)ENTRY_AT : 0);
}

/* Numbers: each of these leaves VALUE, or jumps if it is unknown. */

static void emit_captured(const struct compiler *compiler, const struct tapline_expression *leaf,
                          label unknown)
{
	const struct node *node = node_of(compiler->site, leaf);
	uint32_t width = leaf->width ? leaf->width : sizeof(uint64_t);
	uint64_t offset = leaf->width ? leaf->number : 0;
	struct code *code = compiler->code;

	/* Some machines' verifiers refuse a load that is not aligned. */
	if (!node || node->kind != (leaf->width ? NODE_BYTES : NODE_RESULT) || width > 8 ||
	    (width & (width - 1)) || offset % width || offset + width > node->width) {
		emit_goto(code, unknown);
		return;
	}
	emit_load(code, 1, R1, LANE, record_of(leaf) + (int32_t)node->status_at);
	emit_if(code, R1, BPF_JNE, 0, unknown);
	emit_load(code, width, VALUE, LANE, record_of(leaf) + (int32_t)(node->value_at + offset));
}

static void emit_id(const struct compiler *compiler, int32_t offset, label unknown)
{
	emit_load(compiler->code, 4, VALUE, LANE, offset);
	if (!compiler->ids_are_global)
		emit_if(compiler->code, VALUE, BPF_JEQ, 0, unknown);
}

static void emit_number(const struct compiler *compiler, const struct tapline_expression *number,
                        uint32_t depth, label unknown);

/* Leaves the left one in VALUE, and the right one in R4. */
static void emit_operands(const struct compiler *compiler, const struct tapline_expression *both,
                          uint32_t depth, label unknown)
{
	struct code *code = compiler->code;

	emit_number(compiler, both->left, depth, unknown);
	if (both->right->kind == TAPLINE_EXPRESSION_CONSTANT) {
		emit_constant(code, R4, both->right->number);
		return;
	}
	emit_store(code, 8, FP, OPERAND(depth), VALUE);
	emit_number(compiler, both->right, depth + 1, unknown);
	emit_alu(code, BPF_MOV, R4, VALUE);
	emit_load(code, 8, VALUE, FP, OPERAND(depth));
}

static void emit_number(const struct compiler *compiler, const struct tapline_expression *number,
                        uint32_t depth, label unknown)
{
	struct code *code = compiler->code;

	switch (depth < MAX_DEPTH ? number->kind : TAPLINE_EXPRESSION_UNKNOWN) {
	case TAPLINE_EXPRESSION_CONSTANT:
		emit_constant(code, VALUE, number->number);
		return;
	case TAPLINE_EXPRESSION_CAPTURED:
		emit_captured(compiler, number, unknown);
		return;
	case TAPLINE_EXPRESSION_ARITHMETIC:
		if (number->number < TAPLINE_OP_ADD ||
		    number->number > TAPLINE_OP_SHIFT_RIGHT_SIGNED)
			break;
		emit_operands(compiler, number, depth, unknown);
		emit_operation(code, (uint32_t)number->number);
		return;
	case TAPLINE_EXPRESSION_DURATION:
		if (!compiler->site->entry)
			break;
		emit_load(code, 8, VALUE, LANE, IN_LANE(record.time));
		emit_load(code, 8, R4, LANE, IN_LANE(record.time) + (int32_t)ENTRY_AT);
		emit_alu(code, BPF_SUB, VALUE, R4);
		return;
	case TAPLINE_EXPRESSION_PID:
		emit_id(compiler, IN_LANE(pid), unknown);
		return;
	case TAPLINE_EXPRESSION_TID:
		emit_id(compiler, IN_LANE(tid), unknown);
		return;
	case TAPLINE_EXPRESSION_CPU:
		emit_call(code, BPF_FUNC_get_smp_processor_id);
		emit_alu(code, BPF_MOV, VALUE, R0);
		return;
	default:
		break;
	}
	emit_goto(code, unknown);
}

void emit_known_number(const struct compiler *compiler, const struct tapline_expression *number)
{
	emit_number(compiler, number, 0, compiler->deliver);
}

bool expression_is_text(const struct tapline_expression *expression)
{
	return expression->kind == TAPLINE_EXPRESSION_COMM ||
	       expression->kind == TAPLINE_EXPRESSION_STRING;
}

uint32_t text_limit(const struct site *site, const struct tapline_expression *text)
{
	const struct node *node =
		text->kind == TAPLINE_EXPRESSION_STRING ? node_of(site, text) : NULL;

	if (text->kind == TAPLINE_EXPRESSION_COMM || (node && node->kind == NODE_COMM))
		return COMM_SIZE - 1;
	return node && node->kind == NODE_STRING ? node->width : 0;
}

bool text_is_cut(const struct site *site, const struct tapline_expression *text, uint32_t length)
{
	const struct node *node =
		text->kind == TAPLINE_EXPRESSION_STRING ? node_of(site, text) : NULL;

	return node && node->kind == NODE_STRING && length >= node->width;
}

static void emit_string_at(const struct compiler *compiler, const struct tapline_expression *text,
                           const struct node *node, label unknown)
{
	int32_t record = record_of(text);
	int32_t room = (int32_t)compiler->memory->lane_size - record - (int32_t)node->width - 1;
	struct code *code = compiler->code;

	emit_load(code, 1, R1, LANE, record + (int32_t)node->status_at);
	emit_if(code, R1, BPF_JNE, 0, unknown);
	emit_load(code, 4, R1, LANE, record + (int32_t)node->value_at);
	emit_if(code, R1, BPF_JGT, room, unknown);
	emit_pointer(code, VALUE, LANE, record);
	emit_alu(code, BPF_ADD, VALUE, R1);
	emit_load(code, 4, R4, LANE,
	          record + (int32_t)(node->value_at + offsetof(struct string_place, size)));
}

void emit_comm(struct code *code, enum reg base, int32_t offset)
{
	const int32_t idle_length = (int32_t)strlen("swapper");
	label is_named = code_label(code);

	emit_store_constant(code, 8, base, offset, 0);
	emit_store_constant(code, 8, base, offset + 8, 0);
	emit_pointer(code, R1, base, offset);
	emit_constant(code, R2, COMM_SIZE);
	emit_call(code, BPF_FUNC_get_current_comm);
	/* The host knows the idle tasks by one name, without their CPUs' numbers. */
	emit_load(code, 4, R1, LANE, IN_LANE(record.start.tid));
	emit_if(code, R1, BPF_JNE, 0, is_named);
	emit_store_constant(code, 1, base, offset + idle_length, 0);
	emit_store_constant(code, 8, base, offset + 8, 0);
	code_place(code, is_named);
}

void emit_text(const struct compiler *compiler, const struct tapline_expression *text,
               label unknown)
{
	const struct node *node = node_of(compiler->site, text);
	struct code *code = compiler->code;

	if (text->kind == TAPLINE_EXPRESSION_COMM) {
		emit_comm(code, FP, SCRATCH);
		emit_pointer(code, VALUE, FP, SCRATCH);
		emit_constant(code, R4, COMM_SIZE);
	} else if (text_limit(compiler->site, text) == 0) {
		emit_goto(code, unknown);
	} else if (node->kind == NODE_COMM) {
		emit_pointer(code, VALUE, LANE, record_of(text) + (int32_t)node->value_at);
		emit_constant(code, R4, COMM_SIZE);
	} else {
		emit_string_at(compiler, text, node, unknown);
	}
}

/* Tests: each of these jumps if the test fails or is undecided, and goes on if it holds. */

static void emit_text_test(const struct compiler *compiler, const struct tapline_expression *test,
                           label fails, label unknown)
{
	size_t length = strlen(test->text) + (test->kind == TAPLINE_EXPRESSION_IS_TEXT);
	uint32_t limit = text_limit(compiler->site, test->left);
	size_t compared = MIN(MIN(length, limit), LONGEST_COMPARED_TEXT);
	struct code *code = compiler->code;

	emit_text(compiler, test->left, unknown);
	emit_constant(code, R2, 0);
	for (size_t i = 0; i < compared; i++) {
		emit_load(code, 1, R1, VALUE, (int32_t)i);
		emit_alu_with(code, BPF_XOR, R1, (unsigned char)test->text[i]);
		emit_alu(code, BPF_OR, R2, R1);
	}
	emit_if(code, R2, BPF_JNE, 0, fails);
	/* A task's name ends at its limit. Any other text may go on. */
	if (compared < length &&
	    (compared < strlen(test->text) ||
	     text_is_cut(compiler->site, test->left, (uint32_t)compared) || compared < limit))
		emit_goto(code, unknown);
}

static void emit_comparison(const struct compiler *compiler, const struct tapline_expression *test,
                            uint32_t depth, label fails, label unknown)
{
	switch (test->kind) {
	case TAPLINE_EXPRESSION_EQUAL:
		emit_operands(compiler, test, depth, unknown);
		emit_if_register(compiler->code, VALUE, BPF_JNE, R4, fails);
		break;
	case TAPLINE_EXPRESSION_LESS:
		emit_operands(compiler, test, depth, unknown);
		emit_if_register(compiler->code, VALUE, test->is_signed ? BPF_JSGE : BPF_JGE, R4,
		                 fails);
		break;
	case TAPLINE_EXPRESSION_IS_TEXT:
	case TAPLINE_EXPRESSION_STARTS_WITH:
		emit_text_test(compiler, test, fails, unknown);
		break;
	case TAPLINE_EXPRESSION_CONSTANT:
		if (test->number == 0)
			emit_goto(compiler->code, fails);
		break;
	default:
		emit_goto(compiler->code, unknown);
	}
}

static void emit_truth(const struct compiler *compiler, const struct tapline_expression *test,
                       uint32_t depth)
{
	struct code *code = compiler->code;
	label fails = code_label(code), unknown = code_label(code), done = code_label(code);
	bool is_both = test->kind == TAPLINE_EXPRESSION_BOTH;

	if (depth >= MAX_DEPTH) {
		emit_goto(code, unknown);
	} else if (test->kind == TAPLINE_EXPRESSION_NOT) {
		emit_truth(compiler, test->left, depth);
		emit_alu_with(code, BPF_NEG, VALUE, 0);
		emit_alu_with(code, BPF_ADD, VALUE, SURELY_TRUE);
	} else if (is_both || test->kind == TAPLINE_EXPRESSION_EITHER) {
		emit_truth(compiler, test->left, depth);
		emit_if(code, VALUE, BPF_JEQ, is_both ? SURELY_FALSE : SURELY_TRUE, done);
		emit_store(code, 8, FP, OPERAND(depth), VALUE);
		emit_truth(compiler, test->right, depth + 1);
		emit_if(code, VALUE, BPF_JNE, is_both ? SURELY_TRUE : SURELY_FALSE, done);
		emit_load(code, 8, VALUE, FP, OPERAND(depth));
	} else {
		emit_comparison(compiler, test, depth, fails, unknown);
		emit_constant(code, VALUE, SURELY_TRUE);
	}
	emit_goto(code, done);
	code_place(code, fails);
	emit_constant(code, VALUE, SURELY_FALSE);
	emit_goto(code, done);
	code_place(code, unknown);
	emit_constant(code, VALUE, UNDECIDED);
	code_place(code, done);
}

void emit_test(const struct compiler *compiler, const struct tapline_expression *test)
{
	emit_truth(compiler, test, 0);
}
