/* SPDX-License-Identifier: MIT */
/* An object's instructions, through the arch plugin. */
#ifndef DEBUG_CODE_H
#define DEBUG_CODE_H

#include "object/object.h"

/* Code as the arch plugin takes it. `start` is the function's. */
struct tapline_code code_at(struct object *object, uint64_t start, uint64_t address);
bool code_decode(struct object *object, const struct tapline_code *code,
                 struct tapline_instruction *instruction);
void code_advance(struct tapline_code *code, const struct tapline_instruction *instruction);
/* Past a function's landing pad and its room for patching, which change no register. */
uint64_t code_after_preamble(struct object *object, uint64_t start);

#endif
