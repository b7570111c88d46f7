/* SPDX-License-Identifier: MIT */
/* Steps by frame pointer: bp points at the caller's bp, with the return address above it. */
#include "arch-x86/x86.h"

enum { PUSH_BP = 0x55, RET = 0xc3, ENDBR_LENGTH = 4 };

/* `slot` holds the return address, and the word below it the caller's bp if `saved_bp`. */
static bool return_through(const struct tapline_walk *walk, uint32_t word, uint64_t slot,
                           bool saved_bp)
{
	struct tapline_registers *registers = walk->registers;
	uint64_t bp = registers->values[X86_BP];
	uint64_t caller;

	if (!walk->read(walk, slot, word, &caller) || !walk->is_return(walk, caller) ||
	    (saved_bp && !walk->read(walk, slot - word, word, &bp)))
		return false;
	registers->known = 0;
	tapline_register_set(registers, X86_IP, caller);
	tapline_register_set(registers, X86_SP, slot + word);
	tapline_register_set(registers, X86_BP, bp);
	return true;
}

/* Where `push bp` would be: first, or after an endbr. */
static uint64_t prologue_of(const struct tapline_walk *walk)
{
	uint64_t first;

	if (walk->read(walk, walk->function, 4, &first) && (first & ~0x01000000U) == 0xfa1e0ff3)
		return walk->function + ENDBR_LENGTH;
	return walk->function;
}

static bool byte_is(const struct tapline_walk *walk, uint64_t address, uint8_t wanted)
{
	uint64_t byte;

	return walk->read(walk, address, 1, &byte) && byte == wanted;
}

static bool step(const struct tapline_walk *walk, uint32_t word)
{
	const struct tapline_registers *registers = walk->registers;
	uint64_t ip = registers->values[X86_IP];
	uint64_t sp = registers->values[X86_SP];
	uint64_t bp = registers->values[X86_BP];

	if (!tapline_register_is_known(registers, X86_BP))
		return false;
	if (walk->innermost && byte_is(walk, ip, RET))
		return return_through(walk, word, sp, false);
	if (walk->innermost && walk->function) {
		uint64_t prologue = prologue_of(walk);

		if (ip <= prologue)
			return return_through(walk, word, sp, false);
		if (ip == prologue + 1 && byte_is(walk, prologue, PUSH_BP))
			return return_through(walk, word, sp + word, true);
		/* A leaf that pushes nothing leaves bp to its caller. */
		if (bp != sp && !byte_is(walk, prologue, PUSH_BP) &&
		    return_through(walk, word, sp, false))
			return true;
	}
	return bp >= sp && bp % word == 0 && return_through(walk, word, bp + word, true);
}

bool x86_64_step(const struct tapline_walk *walk)
{
	return step(walk, 8);
}

bool i386_step(const struct tapline_walk *walk)
{
	/*
	 * System calls go through a vDSO that a 64-bit tracer has no copy of. Its entry point
	 * pushes cx, dx and bp.
	 */
	uint64_t sp = walk->registers->values[X86_SP];
	uint64_t bp;

	if (walk->in_vdso && walk->innermost && !walk->function && walk->read(walk, sp, 4, &bp)) {
		uint64_t known = walk->registers->known;

		if (return_through(walk, 4, sp + 12, false)) {
			walk->registers->known |= known;
			tapline_register_set(walk->registers, X86_BP, bp);
			return true;
		}
	}
	return step(walk, 4);
}
