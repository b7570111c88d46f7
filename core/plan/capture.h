/* SPDX-License-Identifier: MIT */
/* Turns a term into the operations that a backend runs at the hit. */
#ifndef PLAN_CAPTURE_H
#define PLAN_CAPTURE_H

#include "debug/term.h"

/* Fails, with the reason, if that takes more than the abilities (enum tapline_ability) allow. */
int capture_of_term(struct arena *arena, const struct term *term, unsigned word_size,
                    uint32_t abilities, struct tapline_capture *capture,
                    struct tapline_error *error);

/* What an operation from TAPLINE_OP_UID on pushes, in words. */
const char *capture_state_name(uint32_t opcode);

#endif
