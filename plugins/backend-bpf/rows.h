/* SPDX-License-Identifier: MIT */
/*
 * Counts hits in the kernel. A row's key holds the lane, so only one run at a time changes a row,
 * and the generation, so the rows of an interval that has ended can be read at leisure.
 *
 * For a histogram, the key also holds the number. Once enough numbers between two powers of two
 * have rows of their own, the rest share one.
 */
#ifndef BPF_ROWS_H
#define BPF_ROWS_H

#include <tapline/backend.h>

#include "backend-bpf/site.h"

/* 0 if the handler cannot count this. */
uint32_t rows_key_size(const struct site *site, const struct tapline_aggregation *aggregation);
/* Drops the hit once it is counted, or delivers it. */
void emit_counting(const struct compiler *compiler);
/* Delivers and deletes the rows so far. Unless `is_last`, counting goes on in new ones. */
int rows_collect(const struct memory *memory, const struct site *sites, bool is_last,
                 const struct tapline_sink *sink, struct tapline_error *error);

#endif
