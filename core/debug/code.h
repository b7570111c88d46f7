/* SPDX-License-Identifier: MIT */
/* An object's instructions and registers, through the arch plugin. */
#ifndef DEBUG_CODE_H
#define DEBUG_CODE_H

#include "debug/term.h"
#include "object/object.h"

/* Code as the arch plugin takes it. `start` is the function's. */
struct tapline_code code_at(struct object *object, uint64_t start, uint64_t address);
bool code_decode(struct object *object, const struct tapline_code *code,
                 struct tapline_instruction *instruction);
void code_advance(struct tapline_code *code, const struct tapline_instruction *instruction);
/* Past a function's landing pad and its room for patching, which change no register. */
uint64_t code_after_preamble(struct object *object, uint64_t start);

/* The first register with a role, or a missing term. */
const struct term *term_of_role(struct arena *arena, const struct tapline_arch *arch,
                                uint32_t role);
const struct term *stack_pointer_plus(struct arena *arena, const struct tapline_arch *arch,
                                      int64_t offset);

#endif
