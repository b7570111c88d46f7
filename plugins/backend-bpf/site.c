/* SPDX-License-Identifier: MIT */
/*
 * A body reads the values. At a call's entry it then files the record, and at the return fetches it
 * back. It tests the filter, counts the hit if it can, and otherwise writes the record to the ring.
 */
#include "backend-bpf/site.h"

#include <errno.h>
#include <string.h>

#include "backend-bpf/expressions.h"
#include "backend-bpf/rows.h"
#include "common/tracefs/support.h"

#define IN_CALL_KEY(member) (SCRATCH + (int32_t)offsetof(struct call_key, member))

void emit_leave(struct code *code, bool in_program, bool delivers)
{
	if (in_program)
		emit_atomic_add(code, LANE, IN_LANE(users), -1);
	emit_return(code, delivers);
}

static void emit_call_key(const struct compiler *compiler)
{
	struct code *code = compiler->code;

	emit_known_number(compiler, compiler->site->pairing->frame);
	emit_store(code, 8, FP, IN_CALL_KEY(frame), VALUE);
	emit_load(code, 4, R1, LANE, IN_LANE(record.start.tid));
	emit_store(code, 4, FP, IN_CALL_KEY(tid), R1);
	emit_store_constant(code, 4, FP, IN_CALL_KEY(site),
	                    (int32_t)compiler->site->entry->position);
}

static void emit_time(struct code *code)
{
	emit_call(code, BPF_FUNC_ktime_get_ns);
	emit_store(code, 8, LANE, IN_LANE(record.time), R0);
}

/* An entry that is not kept must not leave an older one of the same frame in its place. */
static void emit_keeping(const struct compiler *compiler)
{
	const struct memory *memory = compiler->memory;
	struct code *code = compiler->code;
	label not_kept = code_label(code);

	emit_call_key(compiler);
	emit_map_value(code, R1, memory->control_map);
	emit_load(code, 4, R1, R1, IN_CONTROL(generation));
	emit_if(code, R1, BPF_JEQ, 0, not_kept);
	emit_load(code, 4, R1, LANE, IN_LANE(record.length));
	emit_if(code, R1, BPF_JGT, (int32_t)memory->kept_size, not_kept);
	emit_time(code);
	emit_pointer(code, R3, LANE, IN_LANE(record));
	emit_constant(code, R4, BPF_ANY);
	emit_map_call(code, BPF_FUNC_map_update_elem, memory->call_map, FP, SCRATCH);
	emit_cut(code, R0, sizeof(int));
	emit_if(code, R0, BPF_JEQ, 0, compiler->drop);
	code_place(code, not_kept);
	emit_map_call(code, BPF_FUNC_map_delete_elem, memory->call_map, FP, SCRATCH);
}

/* If the entry is not here, the host may have it. */
static void emit_recall(const struct compiler *compiler)
{
	const struct memory *memory = compiler->memory;
	struct code *code = compiler->code;

	emit_call_key(compiler);
	emit_time(code);
	emit_map_call(code, BPF_FUNC_map_lookup_elem, memory->call_map, FP, SCRATCH);
	emit_if(code, R0, BPF_JEQ, 0, compiler->deliver);
	for (uint32_t at = 0; at < MIN(memory->kept_size, compiler->site->entry->graph.record_size);
	     at += 8) {
		emit_load(code, 8, R1, R0, (int32_t)at);
		emit_store(code, 8, LANE, IN_LANE(record) + (int32_t)(ENTRY_AT + at), R1);
	}
	emit_store_constant(code, 4, LANE, IN_LANE(record.has_entry), 1);
	emit_map_call(code, BPF_FUNC_map_delete_elem, memory->call_map, FP, SCRATCH);
}

/*
 * The event's own sample follows only a record that was written. If the ring was full, the kernel
 * has counted the loss.
 */
static void emit_delivery(const struct compiler *compiler)
{
	const struct graph *graph = &compiler->site->graph;
	struct code *code = compiler->code;
	label written = code_label(code), missed = code_label(code);

	emit_load(code, 4, R5, LANE, IN_LANE(record.length));
	emit_if(code, R5, BPF_JGT, (int32_t)graph->record_size, missed);
	emit_alu(code, BPF_MOV, R1, REGISTERS);
	emit_map(code, R2, compiler->memory->output_map);
	emit_constant(code, R3, BPF_F_CURRENT_CPU);
	emit_pointer(code, R4, LANE, IN_LANE(record));
	emit_call(code, BPF_FUNC_perf_event_output);
	emit_if(code, R0, BPF_JEQ, 0, written);
	emit_if(code, R0, BPF_JEQ, -ENOSPC, compiler->drop);
	code_place(code, missed);
	emit_increment(code, LANE, IN_LANE(missed));
	emit_goto(code, compiler->drop);
	code_place(code, written);
	emit_leave(code, graph_is_in_program(graph), true);
}

static void emit_body(const struct compiler *compiler)
{
	const struct site *site = compiler->site;
	struct code *code = compiler->code;

	emit_reads(code, &site->graph, compiler->switcher);
	if (site->entry == site) {
		emit_keeping(compiler);
	} else if (site->entry) {
		emit_store_constant(code, 4, LANE, IN_LANE(record.has_entry), 0);
		emit_recall(compiler);
	}
	if (site->filter) {
		emit_test(compiler, site->filter);
		emit_if(code, VALUE, BPF_JEQ, SURELY_FALSE, compiler->drop);
		emit_if(code, VALUE, BPF_JNE, SURELY_TRUE, compiler->deliver);
	}
	if (site->aggregation)
		emit_counting(compiler);
	code_place(code, compiler->deliver);
	emit_delivery(compiler);
	code_place(code, compiler->drop);
	emit_leave(code, graph_is_in_program(&site->graph), false);
}

int site_compile(struct site *site, const struct memory *memory, const struct switcher *switcher,
                 bool ids_are_global, struct tapline_error *error)
{
	struct compiler compiler = { &site->body, site, memory, switcher,
		                     .ids_are_global = ids_are_global };

	compiler.drop = code_label(&site->body);
	compiler.deliver = code_label(&site->body);
	emit_body(&compiler);
	if (site->has_paging)
		emit_paging(&site->paging, &site->graph, switcher);
	emit_return(&site->paging, 1);

	int code = code_finish(&site->body);

	code = code ? code : code_finish(&site->paging);
	return code ? tapline_fail(error, code, "cannot compile a site's handler: %s",
	                           strerror(code))
	            : 0;
}

void site_release(struct site *site)
{
	graph_release(&site->graph);
	code_release(&site->body);
	code_release(&site->paging);
}
