/* SPDX-License-Identifier: MIT */
/* The instructions that compute a graph's nodes. */
#ifndef BPF_READS_H
#define BPF_READS_H

#include "backend-bpf/code.h"
#include "backend-bpf/graph.h"
#include "backend-bpf/switcher.h"

/* Throughout a handler. */
#define REGISTERS R6
#define LANE R7
/* Where a computation leaves its result, and where a helper takes the address to read. */
#define VALUE R3

/* The stack has room for a helper's arguments, and below that for operands that must wait. */
#define SCRATCH (-16)
#define MAX_DEPTH 48
#define OPERAND(depth) (SCRATCH - 8 * (int32_t)((depth) + 1))

/* Makes VALUE the result of VALUE op R4. Spoils R4. */
void emit_operation(struct code *code, uint32_t opcode);

/* Fills the record in the lane. Spoils all but REGISTERS and LANE. */
void emit_reads(struct code *code, const struct graph *graph, const struct switcher *switcher);

/* Whether it may read a page that has yet to be faulted in, or registers that are not saved. */
bool graph_needs_paging(const struct graph *graph);
/* For a program that may sleep, and has no lane: brings in what the reads will need. */
void emit_paging(struct code *code, const struct graph *graph, const struct switcher *switcher);

#endif
