/* SPDX-License-Identifier: MIT */
#ifndef ARCH_X86_EFFECTS_H
#define ARCH_X86_EFFECTS_H

#include <tapline/arch.h>

#include "arch-x86/encoding.h"

/* The position of the register that an instruction gives this number. */
int32_t x86_register_numbered(unsigned number, bool extended);
/* Sets `knows_effects`, `keeps_floats` and `writes_memory`, and adds to `writes`. */
void x86_describe_effects(const struct x86_encoding *encoding, bool long_mode,
                          struct tapline_instruction *instruction);

#endif
