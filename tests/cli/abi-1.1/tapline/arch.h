/* SPDX-License-Identifier: MIT */
/*
 * Architectures. One is chosen by the target's ELF machine, word size and byte order, so a plugin
 * must build and work on any host. Its hooks are pure functions, and all are optional.
 */
#ifndef TAPLINE_ARCH_H
#define TAPLINE_ARCH_H

#include <tapline/plugin.h>

#define TAPLINE_NONE (-1)
#define TAPLINE_MAX_REGISTERS 64

enum tapline_register_role {
	TAPLINE_REGISTER_PC = 1 << 0,
	TAPLINE_REGISTER_SP = 1 << 1,
	TAPLINE_REGISTER_FRAME = 1 << 2,
	TAPLINE_REGISTER_LINK = 1 << 3,
	TAPLINE_REGISTER_RESULT = 1 << 4,
	TAPLINE_REGISTER_RESULT_HIGH = 1 << 5, /* the upper half of a result of two words */
	TAPLINE_REGISTER_PRESERVED = 1 << 6,   /* a callee hands it back unchanged */
	TAPLINE_REGISTER_FLAGS = 1 << 7,       /* what conditional jumps test */
	TAPLINE_REGISTER_GOROUTINE = 1 << 8,   /* where Go's code keeps the running one */
};

/* A register that a probe can read. Elsewhere a register is its position in the table. */
struct tapline_register {
	const char *name;
	const char *aliases;    /* other spellings, joined by '|'; may be NULL */
	const char *probe_name; /* in the kernel's probe syntax, without the '%' */
	int32_t dwarf_number;   /* each of these three may be TAPLINE_NONE */
	int32_t perf_index;
	int32_t pt_regs_offset;
	uint32_t width; /* bytes */
	uint32_t roles; /* enum tapline_register_role */
};

enum tapline_arch_flag {
	/*
	 * In a kernel return probe only the result and the preserved registers are real, and
	 * asking for a call chain, user registers or the user stack can crash the kernel.
	 */
	TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS = 1 << 0,
	/*
	 * The kernel's chain may lack the direct caller while that is still in the link register.
	 * Backends give that register with a kernel site's chain.
	 */
	TAPLINE_ARCH_CHAIN_NEEDS_LINK = 1 << 1,
	/* The kernel's chain is junk beyond its first address while a prologue is half done. */
	TAPLINE_ARCH_NO_CHAIN_IN_PROLOGUE = 1 << 2,
	/* The kernel cannot follow programs' frame pointers: that takes a copy of the stack. */
	TAPLINE_ARCH_NO_USER_CHAIN = 1 << 3,
	/*
	 * A tracepoint's chain is junk beyond its first address. A backend may give in its place
	 * that of a probe at the start of a function just before.
	 */
	TAPLINE_ARCH_NO_TRACEPOINT_CHAIN = 1 << 4,
	/* A chain that passes through an optimised kprobe's buffer can hang the kernel. */
	TAPLINE_ARCH_NO_CHAIN_THROUGH_OPTPROBE = 1 << 5,
	/* A kernel function calls the function tracer before anything else, and keeps its
	   arguments. */
	TAPLINE_ARCH_TRACER_CALL_FIRST = 1 << 6,
	/* Constants lie among the code, and mapping symbols such as $d and $t tell what is what. */
	TAPLINE_ARCH_MAPPING_SYMBOLS = 1 << 7,
};

enum tapline_parameter_class {
	TAPLINE_PARAMETER_INTEGER = 0, /* pointers and enumerations too */
	TAPLINE_PARAMETER_FLOAT = 1,
	TAPLINE_PARAMETER_AGGREGATE = 2,
};

enum tapline_scalar_kind {
	TAPLINE_SCALAR_INTEGER = 0,
	TAPLINE_SCALAR_FLOAT = 1,
	TAPLINE_SCALAR_LONG_DOUBLE = 2,
	TAPLINE_SCALAR_VECTOR = 3,
};

/* A number within a value. A bitfield is given as its first byte and its last. It never grows. */
struct tapline_scalar {
	uint32_t offset, width;
	uint32_t kind; /* enum tapline_scalar_kind */
};

struct tapline_parameter {
	uint32_t parameter_class; /* enum tapline_parameter_class */
	uint32_t width;           /* bytes; 0 for the result of a void function */

	bool follows_c;            /* it is passed by C's rules for its scalars */
	bool is_by_reference;      /* C++ passes its address instead */
	bool is_complex;           /* it is a _Complex, and no structure */
	bool is_naturally_aligned; /* as its widest scalar is */
	uint32_t scalar_count;     /* of a large value, only some are given */
	const struct tapline_scalar *scalars;
};

struct tapline_signature {
	uint32_t size;
	bool in_kernel;
	bool variadic;
	/* Each aggregate is C's, and holds only integers and pointers, aligned as usual. */
	bool plain_aggregates;
	const struct tapline_parameter *result;
	const struct tapline_parameter *const *parameters;
	uint32_t parameter_count;
	uint32_t elf_flags;
	bool is_private; /* its compiler may have chosen a faster convention */
};

#define TAPLINE_MAX_PARTS 4

/* The next bytes of a value, in the low end of a register. It never grows. */
struct tapline_part {
	uint32_t width;
	bool is_float;
	uint32_t number; /* its position; for a float, its offset as in tapline_float_bank */
};

/* Where an argument is at a function's first instruction. The host sets `size`. */
struct tapline_argument_place {
	uint32_t size;
	uint32_t register_count; /* 0: on the stack */
	uint32_t registers[2];   /* the least significant first */
	int64_t stack_offset;    /* from the stack pointer */

	/* In place of `registers`. Any bytes after the last part are on the stack. */
	uint32_t part_count;
	struct tapline_part parts[TAPLINE_MAX_PARTS];
	bool is_indirect; /* what is there is the value's address */
	bool is_at_entry; /* of a result's address: it was there as the call began */
};

static inline void tapline_place_add(struct tapline_argument_place *place, uint32_t width,
                                     bool is_float, uint32_t number)
{
	place->parts[place->part_count++] = (struct tapline_part){ width, is_float, number };
}

/*
 * Floating-point registers that DWARF numbers in a row. Their offsets are as in a core dump's note
 * of such registers. It never grows.
 */
struct tapline_float_bank {
	const char *name; /* before the number */
	uint32_t dwarf_number, count;
	uint32_t offset, width;
	bool is_extended; /* whatever they hold is in the x87's format */
};

/* How a thread finds its thread-local storage. It never grows. */
struct tapline_tls {
	/* The program's block follows so many bytes after the thread pointer; 0: it ends there. */
	uint32_t header_size;
	uint32_t vector; /* where after the thread pointer the address of the vector of blocks is */
	/* The types of dynamic relocations, or 0. */
	uint32_t distance_relocation, module_relocation, descriptor_relocation;
};

enum tapline_flow {
	TAPLINE_FLOW_NEXT = 0,
	TAPLINE_FLOW_JUMP = 1,
	TAPLINE_FLOW_CALL = 2,
	TAPLINE_FLOW_RETURN = 3,
	TAPLINE_FLOW_TRAP = 4,    /* such as ud2, which the kernel may step over */
	TAPLINE_FLOW_NOP = 5,     /* does nothing, though the kernel may patch it */
	TAPLINE_FLOW_LANDING = 6, /* only marks where an indirect branch may land */
};

/* The host sets `size`. */
struct tapline_instruction {
	uint32_t size;
	uint32_t length;
	uint32_t flow;    /* enum tapline_flow */
	bool conditional; /* may also go on to the next instruction */
	bool has_target;  /* false for an indirect jump or call */
	uint64_t target;
	bool predicated; /* a probe on it fires only when its condition holds */

	/* If it knows them, it changes nothing else but the program counter and the flags. */
	bool knows_effects;
	bool writes_memory;
	uint64_t writes; /* a bit for each register */
	/*
	 * Of a return: the canonical frame address less the stack pointer. `writes` has the stack
	 * pointer only if the return loads it, and then this means nothing.
	 */
	uint32_t pops;
	uint64_t data_address; /* what an operand relative to the program counter names, or 0 */
	/*
	 * With `knows_effects`: a bit for each unit of floating-point registers that it leaves. A
	 * unit is as wide as the narrowest of them, and the last bit stands for all beyond it too.
	 */
	uint32_t keeps_floats;
};

/* base + index * scale + displacement, or the word at that address. The host sets `size`. */
struct tapline_operand {
	uint32_t size;
	int32_t base, index; /* registers, or TAPLINE_NONE */
	uint32_t scale;
	int64_t displacement; /* an instruction's `data_address` takes its place */
	bool in_memory;
};

/* Code to look at. */
struct tapline_code {
	uint32_t size;
	bool in_kernel;
	uint64_t address;
	uint64_t symbol_value; /* of the function around it, with any mode bits */
	const unsigned char *bytes;
	size_t length;           /* 0 if the file holds no code */
	const char *symbol_name; /* of the function around it; may be NULL */
	/* Only where no typed symbol tells the mode: the last mark such as $t before it, or "". */
	const char *mapping_symbol;
};

enum tapline_datum_kind {
	TAPLINE_DATUM_UNKNOWN = 0,
	TAPLINE_DATUM_CONSTANT = 1, /* number */
	TAPLINE_DATUM_REGISTER = 2, /* base */
	TAPLINE_DATUM_MEMORY = 3,   /* at base + number; the base may be TAPLINE_NONE */
};

/* It never grows. */
struct tapline_datum {
	uint32_t kind; /* enum tapline_datum_kind */
	int32_t base;
	int64_t number;
};

enum tapline_effect_kind {
	TAPLINE_EFFECT_MOVE = 0,   /* to = a, which has `source_width` bytes */
	TAPLINE_EFFECT_EXTEND = 1, /* the same, with its sign */
	/* to = a op b */
	TAPLINE_EFFECT_ADD = 2,
	TAPLINE_EFFECT_SUBTRACT = 3,
	TAPLINE_EFFECT_AND = 4,
	TAPLINE_EFFECT_OR = 5,
	TAPLINE_EFFECT_XOR = 6,
	/* These only set the flags: by a - b, and by a & b. */
	TAPLINE_EFFECT_COMPARE = 7,
	TAPLINE_EFFECT_TEST = 8,
};

enum tapline_effect_case { TAPLINE_ALWAYS = 0, TAPLINE_IF_TRUE = 1, TAPLINE_IF_FALSE = 2 };

/* It never grows. What it writes is zero beyond `width` bytes. */
struct tapline_effect {
	uint8_t kind; /* enum tapline_effect_kind */
	uint8_t when; /* enum tapline_effect_case: by the instruction's condition */
	uint8_t width, source_width;
	struct tapline_datum to, a, b;
};

/*
 * A condition has a bit for each of the 16 states of the flags in which it holds. A state's number
 * is made of these. After a comparison, "carry" means that a is not below b.
 */
enum {
	TAPLINE_FLAG_OVERFLOW = 1,
	TAPLINE_FLAG_CARRY = 2,
	TAPLINE_FLAG_ZERO = 4,
	TAPLINE_FLAG_NEGATIVE = 8,
};
enum {
	TAPLINE_WHEN_OVERFLOW = 0xaaaa,
	TAPLINE_WHEN_CARRY = 0xcccc,
	TAPLINE_WHEN_ZERO = 0xf0f0,
	TAPLINE_WHEN_NEGATIVE = 0xff00,
};

#define TAPLINE_MAX_EFFECTS 20

/*
 * What an instruction does to registers, memory and flags, step by step. A call's own effects are
 * left out. The host sets `size`, and zeroes the rest.
 */
struct tapline_effects {
	uint32_t size;
	uint16_t condition; /* of its effects and of its branch; 0 if it has none */
	/* The condition tests the first effect, and the real flags stay as they were. */
	bool has_own_test;
	uint32_t count;
	struct tapline_effect items[TAPLINE_MAX_EFFECTS];
};

struct tapline_registers {
	uint64_t known; /* a bit for each entry of `values` */
	uint64_t values[TAPLINE_MAX_REGISTERS];
};

/* One step up a stack. */
struct tapline_walk {
	uint32_t size;
	bool innermost;                      /* stopped by the hit or a signal, not in a call */
	struct tapline_registers *registers; /* the step turns them into the caller's */
	/* Reads the copy of the stack, or a mapped file. False if the memory is not at hand. */
	bool (*read)(const struct tapline_walk *walk, uint64_t address, uint32_t width,
	             uint64_t *value);
	bool (*is_code)(const struct tapline_walk *walk, uint64_t address);
	/* Whether a call can return there: it is code and, where that can be seen, after a call. */
	bool (*is_return)(const struct tapline_walk *walk, uint64_t address);
	/* A section of the object that this frame runs in, and its address at run time; or NULL. */
	const unsigned char *(*section)(const struct tapline_walk *walk, const char *name,
	                                uint64_t *address, size_t *length);
	uint64_t function; /* where this frame's function starts, with any mode bits; or 0 */
	bool in_vdso;
};

struct tapline_arch {
	struct tapline_plugin plugin;
	uint16_t elf_machine;
	uint8_t word_size;
	bool big_endian;
	uint32_t flags;            /* enum tapline_arch_flag */
	const char *machine_names; /* globs for `uname -m`, joined by '|'; the first is plain */

	const struct tapline_register *registers;
	uint32_t register_count;
	uint32_t register_stride;

	/* The canonical frame address less the stack pointer, at the first instruction. */
	uint32_t entry_frame_offset;
	/* Every instruction's address is a multiple of this. */
	uint32_t instruction_alignment;

	/* Strips what is no part of a code address: a mode bit, a pointer's signature. */
	uint64_t (*code_address)(uint64_t address);
	/* False where the calling convention leaves any doubt. */
	bool (*locate_argument)(const struct tapline_signature *signature, uint32_t index,
	                        struct tapline_argument_place *place);
	/* Decodes the first instruction. False if it is unknown or cut short. */
	bool (*decode)(const struct tapline_code *code, struct tapline_instruction *instruction);
	/* Fails, with the reason, if a probe on this instruction would do harm or never fire. */
	int (*check_site)(const struct tapline_code *code, struct tapline_error *error);
	/* Steps by frame pointer. False at the end of the stack, or if the frame is not valid. */
	bool (*step)(const struct tapline_walk *walk);
	/* Steps by unwind tables other than DWARF's. False if they do not describe this frame. */
	bool (*step_by_table)(const struct tapline_walk *walk);
	/* If the frame is a signal's trampoline, steps to what the signal interrupted. */
	bool (*step_over_signal)(const struct tapline_walk *walk);
	/* Whether the code ends with a call. `symbol_value` is the return address, as saved. */
	bool (*ends_with_call)(const struct tapline_code *code);

	/* What `uname -m` calls the 32-bit programs that this kernel also runs; may be NULL. */
	const char *compat_machine_name;

	/*
	 * Whether the kernel's chain is right at the first instruction of `walk->function`. The
	 * walk has only that and section(). NULL: it always is.
	 */
	bool (*chain_holds_at_start)(const struct tapline_walk *walk);

	/* Without locate_result(): a plain aggregate of so many bytes fits the result registers. */
	uint32_t largest_aggregate_result;

	/* Whether the code, such as a PLT stub, only jumps through a pointer at a fixed address. */
	bool (*jump_slot)(const struct tapline_code *code, uint64_t *slot);
	/* Decides a conditional branch. False if the flags alone do not. */
	bool (*jump_is_taken)(const struct tapline_code *code, uint64_t flags, bool *taken);

	/* Of the kernel's __ex_table; 0 if the kernel itself keeps kprobes off what that lists. */
	uint32_t exception_entry_size;
	/* The bytes that an optimised kprobe overwrites, if they can be several instructions. */
	uint32_t optimized_probe_length;

	/*
	 * As code_address(), for a return address whose signature fills whatever bits addresses
	 * leave free. All code in its address space can be told apart by the low `bits`.
	 */
	uint64_t (*strip_signature)(uint64_t address, uint32_t bits);

	/* The canonical frame address less the stack pointer, once the call has returned. */
	uint32_t return_frame_offset;
	/* How far past a breakpoint the kernel's chain starts. */
	uint32_t breakpoint_advance;
	/* Globs, joined by '|'; may be NULL. Kernel functions below which a frame was interrupted.
	 */
	const char *exception_entries;
	/* Likewise: programs' functions that signal handlers return to, if no table says so. */
	const char *signal_trampolines;

	/* Of a long double that is more than a double: 80 for the x87's, 128 for IEEE's; else 0. */
	uint32_t long_double_bits;
	/* The registers in which Go passes integers, in order. */
	uint32_t go_register_count;
	const uint32_t *go_registers;

	/* Where an indirect call or jump, or a plain move of a word into a register, reads from. */
	bool (*source_operand)(const struct tapline_code *code, struct tapline_operand *operand);
	/* With a register's name after it, names code that only jumps there. May be NULL. */
	const char *thunk_prefix;

	/*
	 * For following a value through code. False if it knows no more than decode() does; the
	 * flags then count as changed.
	 */
	bool (*describe_effects)(const struct tapline_code *code, struct tapline_effects *effects);
	/* The state that the flags register stands for. */
	uint32_t (*flag_state)(uint64_t flags);
	/* Where pt_regs has a system call's six arguments, as the call ends; may be NULL. */
	const uint32_t *syscall_argument_offsets;

	/* Where the result is as the function returns. False where that is in doubt. */
	bool (*locate_result)(const struct tapline_signature *signature,
	                      struct tapline_argument_place *place);
	const struct tapline_float_bank *float_banks; /* the first takes arguments */
	uint32_t float_bank_count;
	const struct tapline_tls *tls; /* may be NULL */
};

static inline bool tapline_register_is_known(const struct tapline_registers *registers,
                                             uint32_t index)
{
	return index < TAPLINE_MAX_REGISTERS && (registers->known >> index & 1);
}

static inline void tapline_register_set(struct tapline_registers *registers, uint32_t index,
                                        uint64_t value)
{
	registers->values[index] = value;
	registers->known |= UINT64_C(1) << index;
}

static inline const struct tapline_register *tapline_register_at(const struct tapline_arch *arch,
                                                                 uint32_t index)
{
	return TAPLINE_AT(arch->registers, arch->register_stride, index);
}

/* The first register with this role, or TAPLINE_NONE. */
static inline int tapline_register_with_role(const struct tapline_arch *arch, uint32_t role)
{
	for (uint32_t i = 0; i < arch->register_count; i++)
		if (tapline_register_at(arch, i)->roles & role)
			return (int)i;
	return TAPLINE_NONE;
}

/* The register that DWARF gives this number, or TAPLINE_NONE. */
static inline int tapline_register_of_dwarf(const struct tapline_arch *arch, uint64_t number)
{
	for (uint32_t i = 0; i < arch->register_count; i++) {
		int32_t own = tapline_register_at(arch, i)->dwarf_number;

		if (own >= 0 && (uint64_t)own == number)
			return (int)i;
	}
	return TAPLINE_NONE;
}

#endif
