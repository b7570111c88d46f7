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

/*
 * A 64-bit tracer has no copy of the 32-bit vDSO once the process is gone, and so no rules for it.
 * These two know its frames by their contents.
 */
static bool step_from_system_call(const struct tapline_walk *walk)
{
	struct tapline_registers *registers = walk->registers;
	uint64_t sp = registers->values[X86_SP], known = registers->known;
	uint64_t bp, dx;

	/* The entry point pushes cx, dx and bp. */
	if (!walk->in_vdso || !walk->innermost || walk->function || !walk->read(walk, sp, 4, &bp) ||
	    !walk->read(walk, sp + 4, 4, &dx) || dx != registers->values[X86_DX] ||
	    !return_through(walk, 4, sp + 12, false))
		return false;
	registers->known = known;
	tapline_register_set(registers, X86_BP, bp);
	return true;
}

bool i386_step_over_signal(const struct tapline_walk *walk)
{
	enum { FIRST_SAVED = 16, SAVED_IP = 56, SAVED_CS = 60, USER_CS = 0x23, IN_UCONTEXT = 20 };
	static const uint32_t order[] = { X86_DI, X86_SI, X86_BP, X86_SP,
		                          X86_BX, X86_DX, X86_CX, X86_AX };
	uint64_t sp = walk->registers->values[X86_SP];
	uint64_t context = sp + 4, value;
	struct tapline_registers restored = { 0 };

	if (!walk->in_vdso || walk->innermost || !walk->read(walk, sp + 4, 4, &value))
		return false;
	/* With SA_SIGINFO, the handler's arguments point at a siginfo and a ucontext. */
	if (value == sp + 12 && walk->read(walk, sp + 8, 4, &context))
		context += IN_UCONTEXT;
	if (!walk->read(walk, context + SAVED_CS, 2, &value) || value != USER_CS ||
	    !walk->read(walk, context + SAVED_IP, 4, &value))
		return false;
	tapline_register_set(&restored, X86_IP, value);
	for (size_t i = 0; i < sizeof(order) / sizeof(order[0]); i++) {
		if (!walk->read(walk, context + FIRST_SAVED + 4 * i, 4, &value))
			return false;
		tapline_register_set(&restored, order[i], value);
	}
	*walk->registers = restored;
	return true;
}

bool i386_step(const struct tapline_walk *walk)
{
	return step_from_system_call(walk) || step(walk, 4);
}
