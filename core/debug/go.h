/* SPDX-License-Identifier: MIT */
/* Go's calling convention, and its goroutines. */
#ifndef DEBUG_GO_H
#define DEBUG_GO_H

#include "debug/position.h"
#include "debug/type.h"

enum go_code {
	GO_NONE,     /* it runs on a thread's own stack, as C does */
	GO_FOLLOWED, /* one register names the goroutine, and others hold arguments and results */
	GO_OTHER,    /* assembly, a release before 1.18, or a processor without such registers */
};

bool object_is_go(struct object *object);
enum go_code go_code_at(struct object *object, uint64_t address);
/* From the frame's address, a number that stays the same when the goroutine's stack moves. */
const struct term *go_frame_identity(struct arena *arena, const struct tapline_arch *arch,
                                     const struct term *frame);

/* Go describes its results as parameters. */
bool go_is_result(Dwarf_Die *parameter);
/* At the function's first instruction. NULL in any doubt. */
const struct storage *go_argument(const struct position *pos, Dwarf_Die *parameter);
/* Void if there is none; a structure if there are several. */
const struct type *go_result_type(const struct position *pos);
/* As the call with this frame address returns. */
const struct storage *go_result(const struct position *pos, const struct term *frame);

#endif
