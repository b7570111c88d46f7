/* SPDX-License-Identifier: MIT */
/* An architecture built outside tapline's tree: 64-bit RISC-V. docs/plugin-arch.md explains it. */
#include <elf.h>
#include <tapline/arch.h>
#include <tapline/cursor.h>

/* The kernel saves pc where x0 would be, and then x1 to x31. perf and this table do the same. */
enum { PC = 0, RA = 1, SP = 2, FP = 8, A0 = 10 };

#define X(number, name, aliases, roles)                                                            \
	{                                                                                          \
		name, "x" #number aliases, name, number, number, 8 * (number), 8, roles            \
	}
#define KEPT TAPLINE_REGISTER_PRESERVED

static const struct tapline_register registers[] = {
	{ "pc", "epc", "epc", TAPLINE_NONE, 0, 0, 8, TAPLINE_REGISTER_PC },
	X(1, "ra", "", TAPLINE_REGISTER_LINK),
	X(2, "sp", "", TAPLINE_REGISTER_SP),
	X(3, "gp", "", KEPT),
	X(4, "tp", "", KEPT),
	X(5, "t0", "", 0),
	X(6, "t1", "", 0),
	X(7, "t2", "", 0),
	X(8, "s0", "|fp", KEPT | TAPLINE_REGISTER_FRAME),
	X(9, "s1", "", KEPT),
	X(10, "a0", "", TAPLINE_REGISTER_RESULT),
	X(11, "a1", "", TAPLINE_REGISTER_RESULT_HIGH),
	X(12, "a2", "", 0),
	X(13, "a3", "", 0),
	X(14, "a4", "", 0),
	X(15, "a5", "", 0),
	X(16, "a6", "", 0),
	X(17, "a7", "", 0),
	X(18, "s2", "", KEPT),
	X(19, "s3", "", KEPT),
	X(20, "s4", "", KEPT),
	X(21, "s5", "", KEPT),
	X(22, "s6", "", KEPT),
	X(23, "s7", "", KEPT),
	X(24, "s8", "", KEPT),
	X(25, "s9", "", KEPT),
	X(26, "s10", "", KEPT),
	X(27, "s11", "", KEPT),
	X(28, "t3", "", 0),
	X(29, "t4", "", 0),
	X(30, "t5", "", 0),
	X(31, "t6", "", 0),
};

/* Integers of a word go in a0 to a7, then on the stack. Anything else leaves a doubt. */
static bool locate_argument(const struct tapline_signature *signature, uint32_t index,
                            struct tapline_argument_place *place)
{
	if (index >= signature->parameter_count ||
	    (signature->result && signature->result->width > 16))
		return false;
	for (uint32_t i = 0; i <= index; i++)
		if (signature->parameters[i]->parameter_class != TAPLINE_PARAMETER_INTEGER ||
		    signature->parameters[i]->width > 8)
			return false;
	place->register_count = index < 8;
	place->registers[0] = index < 8 ? A0 + index : 0;
	place->stack_offset = index < 8 ? 0 : 8 * ((int64_t)index - 8);
	return true;
}

/* Takes `count` bits from `from` up, and puts them at `to`. */
static uint32_t bits(uint32_t word, unsigned from, unsigned count, unsigned to)
{
	return (word >> from & ((1U << count) - 1)) << to;
}

static void branch(struct tapline_instruction *out, uint32_t flow, uint64_t from, uint32_t offset,
                   unsigned width)
{
	out->flow = flow;
	out->has_target = true;
	out->target = from + (uint64_t)tapline_sign_extend(offset, width);
}

static uint32_t flow_through(uint32_t base, bool links)
{
	if (links)
		return TAPLINE_FLOW_CALL;
	return base == RA ? TAPLINE_FLOW_RETURN : TAPLINE_FLOW_JUMP;
}

static void decode_full(uint32_t word, uint64_t address, struct tapline_instruction *out)
{
	uint32_t opcode = bits(word, 0, 7, 0);
	bool links = bits(word, 7, 5, 0) != 0;

	if (opcode == 0x6f) { /* jal */
		branch(out, links ? TAPLINE_FLOW_CALL : TAPLINE_FLOW_JUMP, address,
		       bits(word, 31, 1, 20) | bits(word, 21, 10, 1) | bits(word, 20, 1, 11) |
		               bits(word, 12, 8, 12),
		       21);
	} else if (opcode == 0x63) { /* beq and the like */
		branch(out, TAPLINE_FLOW_JUMP, address,
		       bits(word, 31, 1, 12) | bits(word, 25, 6, 5) | bits(word, 8, 4, 1) |
		               bits(word, 7, 1, 11),
		       13);
		out->conditional = true;
	} else if (opcode == 0x67) { /* jalr */
		out->flow = flow_through(bits(word, 15, 5, 0), links);
	} else if (word == 0x00100073) { /* ebreak */
		out->flow = TAPLINE_FLOW_TRAP;
	}
}

static void decode_compressed(uint32_t half, uint64_t address, struct tapline_instruction *out)
{
	uint32_t base = bits(half, 7, 5, 0);

	if ((half & 0xe003) == 0xa001) { /* c.j */
		branch(out, TAPLINE_FLOW_JUMP, address,
		       bits(half, 12, 1, 11) | bits(half, 11, 1, 4) | bits(half, 9, 2, 8) |
		               bits(half, 8, 1, 10) | bits(half, 7, 1, 6) | bits(half, 6, 1, 7) |
		               bits(half, 3, 3, 1) | bits(half, 2, 1, 5),
		       12);
	} else if ((half & 0xc003) == 0xc001) { /* c.beqz, c.bnez */
		branch(out, TAPLINE_FLOW_JUMP, address,
		       bits(half, 12, 1, 8) | bits(half, 10, 2, 3) | bits(half, 5, 2, 6) |
		               bits(half, 3, 2, 1) | bits(half, 2, 1, 5),
		       9);
		out->conditional = true;
	} else if ((half & 0xe07f) == 0x8002) { /* c.jr, c.jalr, c.ebreak */
		out->flow = base ? flow_through(base, half & 0x1000) : TAPLINE_FLOW_TRAP;
	}
}

static bool decode(const struct tapline_code *code, struct tapline_instruction *out)
{
	struct tapline_cursor cursor = tapline_cursor_over(code->bytes, code->length, false);
	uint32_t low = (uint32_t)tapline_take_unsigned(&cursor, 2);

	out->length = (low & 3) == 3 ? 4 : 2;
	out->flow = TAPLINE_FLOW_NEXT;
	out->conditional = out->has_target = false;
	if (out->length == 2)
		decode_compressed(low, code->address, out);
	else
		decode_full((uint32_t)tapline_take_unsigned(&cursor, 2) << 16 | low, code->address,
		            out);
	return !cursor.overrun;
}

/* The frame pointer is the caller's stack pointer. Below it are ra and the old frame pointer. */
static bool step(const struct tapline_walk *walk)
{
	struct tapline_registers *frame = walk->registers;
	uint64_t fp = frame->values[FP];
	uint64_t caller, caller_fp;

	if (!tapline_register_is_known(frame, FP) || fp <= frame->values[SP] || fp % 16 ||
	    !walk->read(walk, fp - 8, 8, &caller) || !walk->read(walk, fp - 16, 8, &caller_fp) ||
	    !walk->is_return(walk, caller))
		return false;
	frame->known = 0;
	tapline_register_set(frame, PC, caller);
	tapline_register_set(frame, SP, fp);
	tapline_register_set(frame, FP, caller_fp);
	return true;
}

static const struct tapline_arch riscv64 = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_arch, TAPLINE_PLUGIN_ARCH), .name = "riscv64",
	            .summary = "64-bit RISC-V" },
	.elf_machine = EM_RISCV,
	.word_size = 8,
	.machine_names = "riscv64",
	.registers = registers,
	.register_count = sizeof(registers) / sizeof(registers[0]),
	.register_stride = sizeof(registers[0]),
	.instruction_alignment = 2,
	.locate_argument = locate_argument,
	.decode = decode,
	.step = step,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &riscv64.plugin, NULL };

	return plugins;
}
