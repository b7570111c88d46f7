/* SPDX-License-Identifier: MIT */
/* Steps by the tables of ARM's exception handling ABI, .ARM.exidx and .ARM.extab. */
#include "arch-arm/arm.h"
#include "lib/array.h"

#define COMPACT 0x80000000U
#define CANNOT_UNWIND 1U

enum { ENTRY_SIZE = 8, FINISH = 0xb0 };

/* Unwinding instructions: bytes packed into words, the most significant first. */
struct opcodes {
	const struct tapline_walk *walk;
	uint32_t word;
	unsigned bytes_left;
	uint32_t next_word; /* its address */
	unsigned words_left;
	bool failed;
};

struct machine {
	const struct tapline_walk *walk;
	struct tapline_registers registers;
	uint32_t sp;
	bool popped_pc;
};

static uint32_t relative_to(uint32_t place, uint32_t word)
{
	return place + (uint32_t)tapline_sign_extend(word, 31);
}

static uint32_t table_word(const unsigned char *table, size_t offset)
{
	struct tapline_cursor cursor = tapline_cursor_over(table + offset, 4, false);

	return (uint32_t)tapline_take_unsigned(&cursor, 4);
}

/* Gives the second word of the entry that covers pc, and that word's address. */
static bool find_entry(const struct tapline_walk *walk, uint32_t pc, uint32_t *word,
                       uint32_t *place)
{
	uint64_t address;
	size_t length = 0;
	const unsigned char *table = walk->section(walk, ".ARM.exidx", &address, &length);

	if (!table) /* the kernel's linker script renames it */
		table = walk->section(walk, ".ARM.unwind_idx", &address, &length);
	size_t low = BISECT(table ? length / ENTRY_SIZE : 0, i,
	                    relative_to((uint32_t)(address + i * ENTRY_SIZE),
	                                table_word(table, i * ENTRY_SIZE)) <= pc);

	if (low == 0)
		return false;
	*word = table_word(table, low * ENTRY_SIZE - 4);
	*place = (uint32_t)(address + low * ENTRY_SIZE - 4);
	return *word != CANNOT_UNWIND;
}

static bool load_word(struct opcodes *program)
{
	uint64_t word = 0;

	program->failed |= !program->walk->read(program->walk, program->next_word, 4, &word);
	program->word = (uint32_t)word;
	program->next_word += 4;
	program->bytes_left = 4;
	return !program->failed;
}

static bool open_program(struct opcodes *program, uint32_t word, uint32_t place)
{
	program->word = word;
	program->next_word = relative_to(place, word);
	if (!(word & COMPACT) && !load_word(program))
		return false;
	if (!(program->word & COMPACT)) {
		/* That was a personality routine. GCC's are followed by a count and the bytes. */
		if (!load_word(program))
			return false;
		program->words_left = program->word >> 24;
		program->bytes_left = 3;
		return true;
	}
	uint32_t model = bit_field(program->word, 24, 7);

	program->words_left = model == 0 ? 0 : bit_field(program->word, 16, 8);
	program->bytes_left = model == 0 ? 3 : 2;
	return model <= 2 && (program->words_left == 0 || !(word & COMPACT));
}

static uint32_t next_byte(struct opcodes *program)
{
	if (program->bytes_left == 0) {
		if (program->words_left == 0 || !load_word(program))
			return FINISH;
		program->words_left--;
	}
	return bit_field(program->word, 8 * --program->bytes_left, 8);
}

static bool pop(struct machine *machine, uint32_t mask)
{
	for (uint32_t i = 0; i <= ARM_PC; i++) {
		uint64_t value;

		if (!(mask >> i & 1))
			continue;
		if (!machine->walk->read(machine->walk, machine->sp, 4, &value))
			return false;
		tapline_register_set(&machine->registers, i, value);
		machine->sp += 4;
	}
	if (mask >> ARM_SP & 1)
		machine->sp = (uint32_t)machine->registers.values[ARM_SP];
	machine->popped_pc |= mask >> ARM_PC & 1;
	return mask != 0;
}

static uint32_t take_uleb128(struct opcodes *program)
{
	uint32_t value = 0;

	for (unsigned shift = 0; shift < 32; shift += 7) {
		uint32_t byte = next_byte(program);

		value |= (byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	program->failed = true;
	return 0;
}

/* What an instruction that pops only coprocessor registers adds to sp; 0 if it is none. */
static uint32_t coprocessor_bytes(struct opcodes *program, uint32_t code)
{
	switch (code) {
	case 0xb3:
		return 8 * (next_byte(program) % 16 + 1) + 4;
	case 0xb8 ... 0xbf:
		return 8 * (code % 8 + 1) + 4;
	case 0xc6:
	case 0xc8:
	case 0xc9:
		return 8 * (next_byte(program) % 16 + 1);
	case 0xc7:
		return 4 * (uint32_t)__builtin_popcount(next_byte(program) % 16);
	case 0xc0 ... 0xc5:
	case 0xd0 ... 0xd7:
		return 8 * (code % 8 + 1);
	default:
		return 0;
	}
}

static bool execute(struct machine *machine, struct opcodes *program, uint32_t code)
{
	uint32_t operand;

	switch (code) {
	case 0x00 ... 0x3f:
		machine->sp += 4 * code + 4;
		return true;
	case 0x40 ... 0x7f:
		machine->sp -= 4 * (code & 0x3f) + 4;
		return true;
	case 0x80 ... 0x8f:
		return pop(machine, ((code & 15) << 8 | next_byte(program)) << 4);
	case 0x90 ... 0x9f:
		operand = code & 15;
		machine->sp = (uint32_t)machine->registers.values[operand];
		return operand != ARM_SP && operand != ARM_PC &&
		       tapline_register_is_known(&machine->registers, operand);
	case 0xa0 ... 0xaf:
		return pop(machine, ((2U << code % 8) - 1) << 4 | (code & 8 ? 1U << ARM_LR : 0));
	case 0xb1:
		operand = next_byte(program);
		return operand < 16 && pop(machine, operand);
	case 0xb2:
		machine->sp += 0x204 + 4 * take_uleb128(program);
		return true;
	default:
		operand = coprocessor_bytes(program, code);
		machine->sp += operand;
		return operand != 0;
	}
}

bool arm_step_by_table(const struct tapline_walk *walk)
{
	struct machine machine = { walk, *walk->registers,
		                   (uint32_t)walk->registers->values[ARM_SP], false };
	struct tapline_registers *caller = &machine.registers;
	struct opcodes program = { .walk = walk };
	/* A call that never returns may be its function's last instruction. */
	uint32_t pc = (uint32_t)(caller->values[ARM_PC] & ~ARM_THUMB_BIT) - !walk->innermost;
	uint32_t word, place;

	if (!tapline_register_is_known(caller, ARM_SP) || !find_entry(walk, pc, &word, &place) ||
	    !open_program(&program, word, place))
		return false;
	for (uint32_t code = next_byte(&program); code != FINISH; code = next_byte(&program))
		if (!execute(&machine, &program, code))
			return false;
	if (program.failed)
		return false;
	if (!machine.popped_pc) {
		/* The tables hold only between prologue and epilogue, so check the outcome. */
		if (!tapline_register_is_known(caller, ARM_LR) ||
		    !walk->is_return(walk, caller->values[ARM_LR]))
			return false;
		tapline_register_set(caller, ARM_PC, caller->values[ARM_LR]);
		caller->known &= ~(UINT64_C(1) << ARM_LR);
	}
	tapline_register_set(caller, ARM_SP, machine.sp);
	*walk->registers = *caller;
	return true;
}

/*
 * The kernel knows that nothing has been pushed yet only where an entry of the index starts, and
 * the linker merges the entries of neighbours that unwind alike.
 */
bool arm_chain_holds_at_start(const struct tapline_walk *walk)
{
	uint32_t start = (uint32_t)(walk->function & ~ARM_THUMB_BIT);
	uint32_t word, place = 0, place_before = 0;

	find_entry(walk, start - 1, &word, &place_before);
	return find_entry(walk, start, &word, &place) && place != place_before;
}
