/* SPDX-License-Identifier: MIT */
/* Floating-point registers, and arithmetic on the bits of floats. */
#ifndef DEBUG_FLOATS_H
#define DEBUG_FLOATS_H

#include "debug/storage.h"

/* NULL if DWARF's number is of no such register. */
const struct tapline_float_bank *float_bank_of_dwarf(const struct tapline_arch *arch,
                                                     uint64_t number, uint32_t *offset);
/* One of the registers that take arguments; missing if there are not so many. */
const struct term *float_register_numbered(struct arena *arena, const struct tapline_arch *arch,
                                           uint32_t number);
/* The register at this offset, as the place of a value of `size` bytes; 0 if that is not known. */
struct piece float_register_piece(struct arena *arena, const struct tapline_arch *arch,
                                  uint32_t offset, uint64_t size);
/* Those that a TERM_FLOAT_REGISTER takes, as in tapline_instruction's keeps_floats. */
uint32_t float_register_units(const struct tapline_arch *arch, const struct term *term);
const char *float_register_name(struct arena *arena, const struct tapline_arch *arch,
                                uint64_t offset);

/* For term_apply(). */
bool float_apply(enum term_kind kind, uint64_t a, uint64_t b, uint64_t *result);

#endif
