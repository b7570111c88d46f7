/* SPDX-License-Identifier: MIT */
/* The instructions that compute the host's expressions, once the record is filled. */
#ifndef BPF_EXPRESSIONS_H
#define BPF_EXPRESSIONS_H

#include "backend-bpf/site.h"

enum truth { SURELY_FALSE, UNDECIDED, SURELY_TRUE };

/* None of these spoils R8 or R9. */

/* Leaves an enum truth in VALUE. */
void emit_test(const struct compiler *compiler, const struct tapline_expression *test);
/* Leaves the number in VALUE. If it is unknown, the hit is delivered. */
void emit_known_number(const struct compiler *compiler, const struct tapline_expression *number);

bool expression_is_text(const struct tapline_expression *expression);
/* The length at which a text is cut; 0 if the handler does not have it. */
uint32_t text_limit(const struct site *site, const struct tapline_expression *text);
bool text_is_cut(const struct site *site, const struct tapline_expression *text, uint32_t length);
/* Stores the task's name, filled up to COMM_SIZE with zeros. */
void emit_comm(struct code *code, enum reg base, int32_t offset);
/*
 * Points VALUE at a text that ends with a NUL and has room for `text_limit() + 1` bytes, and sets
 * R4 to no less than its length. Jumps if it is unknown.
 */
void emit_text(const struct compiler *compiler, const struct tapline_expression *text,
               label unknown);

#endif
