/* SPDX-License-Identifier: MIT */
/* x86-64 and i386: their registers and descriptors. */
#include <elf.h>

#include "arch-x86/x86.h"

#define NONE TAPLINE_NONE
#define KEPT TAPLINE_REGISTER_PRESERVED

/* clang-format off */
static const struct tapline_register x86_64_registers[] = {
	/* name      aliases                 probe     DWARF perf  pt_regs width roles */
	{ "rax",     "ax|eax|al",            "ax",      0,    0,    80,    8, TAPLINE_REGISTER_RESULT },
	{ "rdx",     "dx|edx|dl",            "dx",      1,    3,    96,    8, TAPLINE_REGISTER_RESULT_HIGH },
	{ "rcx",     "cx|ecx|cl",            "cx",      2,    2,    88,    8, 0 },
	{ "rbx",     "bx|ebx|bl",            "bx",      3,    1,    40,    8, KEPT },
	{ "rsi",     "si|esi|sil",           "si",      4,    4,    104,   8, 0 },
	{ "rdi",     "di|edi|dil",           "di",      5,    5,    112,   8, 0 },
	{ "rbp",     "bp|ebp|bpl",           "bp",      6,    6,    32,    8, KEPT | TAPLINE_REGISTER_FRAME },
	{ "rsp",     "sp|esp|spl",           "sp",      7,    7,    152,   8, TAPLINE_REGISTER_SP },
	{ "rip",     "ip|eip",               "ip",      16,   8,    128,   8, TAPLINE_REGISTER_PC },
	{ "r8",      "r8d|r8w|r8b",          "r8",      8,    16,   72,    8, 0 },
	{ "r9",      "r9d|r9w|r9b",          "r9",      9,    17,   64,    8, 0 },
	{ "r10",     "r10d|r10w|r10b",       "r10",     10,   18,   56,    8, 0 },
	{ "r11",     "r11d|r11w|r11b",       "r11",     11,   19,   48,    8, 0 },
	{ "r12",     "r12d|r12w|r12b",       "r12",     12,   20,   24,    8, KEPT },
	{ "r13",     "r13d|r13w|r13b",       "r13",     13,   21,   16,    8, KEPT },
	{ "r14",     "r14d|r14w|r14b",       "r14",     14,   22,   8,     8, KEPT | TAPLINE_REGISTER_GOROUTINE },
	{ "r15",     "r15d|r15w|r15b",       "r15",     15,   23,   0,     8, KEPT },
	{ "rflags",  "flags|eflags",         "flags",   49,   9,    144,   8, TAPLINE_REGISTER_FLAGS },
	{ "cs",      NULL,                   "cs",      51,   10,   136,   8, 0 },
	{ "ss",      NULL,                   "ss",      52,   11,   160,   8, 0 },
	{ "orig_ax", "orig_rax",             "orig_ax", NONE, NONE, 120,   8, 0 },
};

/* A 64-bit kernel refuses to sample ds, es, fs and gs, so they have no perf index. */
static const struct tapline_register i386_registers[] = {
	{ "eax",     "ax|al",                "ax",      0,    0,    24,    4, TAPLINE_REGISTER_RESULT },
	{ "edx",     "dx|dl",                "dx",      2,    3,    8,     4, TAPLINE_REGISTER_RESULT_HIGH },
	{ "ecx",     "cx|cl",                "cx",      1,    2,    4,     4, 0 },
	{ "ebx",     "bx|bl",                "bx",      3,    1,    0,     4, KEPT },
	{ "esi",     "si",                   "si",      6,    4,    12,    4, KEPT },
	{ "edi",     "di",                   "di",      7,    5,    16,    4, KEPT },
	{ "ebp",     "bp",                   "bp",      5,    6,    20,    4, KEPT | TAPLINE_REGISTER_FRAME },
	{ "esp",     "sp",                   "sp",      4,    7,    60,    4, TAPLINE_REGISTER_SP },
	{ "eip",     "ip",                   "ip",      8,    8,    48,    4, TAPLINE_REGISTER_PC },
	{ "eflags",  "flags",                "flags",   9,    9,    56,    4, TAPLINE_REGISTER_FLAGS },
	{ "cs",      NULL,                   "cs",      41,   10,   52,    4, 0 },
	{ "ss",      NULL,                   "ss",      42,   11,   64,    4, 0 },
	{ "ds",      NULL,                   "ds",      43,   NONE, 28,    4, 0 },
	{ "es",      NULL,                   "es",      40,   NONE, 32,    4, 0 },
	{ "fs",      NULL,                   "fs",      44,   NONE, 36,    4, 0 },
	{ "gs",      NULL,                   "gs",      45,   NONE, 40,    4, 0 },
	{ "orig_ax", "orig_eax",             "orig_ax", NONE, NONE, 44,    4, 0 },
};
/* clang-format on */

static const uint32_t go_registers[] = { X86_AX, X86_BX, X86_CX,     X86_DI,    X86_SI,
	                                 X86_R8, X86_R9, X86_R9 + 1, X86_R9 + 2 };

static const struct tapline_float_bank x86_64_floats[] = {
	{ "xmm", 17, 16, X86_XMM(0), 16, false },
	{ "st", 33, 8, X86_ST(0), 16, true },
};

static const struct tapline_float_bank i386_floats[] = {
	{ "xmm", 21, 8, X86_XMM(0), 16, false },
	{ "st", 11, 8, X86_ST(0), 16, true },
};

static const struct tapline_tls x86_64_tls = { 0, 8, R_X86_64_TPOFF64, R_X86_64_DTPMOD64,
	                                       R_X86_64_TLSDESC };

static const struct tapline_arch x86_64_arch = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_arch, TAPLINE_PLUGIN_ARCH), .name = "x86-64",
	            .summary = "64-bit x86" },
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.flags = TAPLINE_ARCH_TRACER_CALL_FIRST,
	.machine_names = "x86_64|amd64",
	.compat_machine_name = "i386",
	.registers = x86_64_registers,
	.register_count = sizeof(x86_64_registers) / sizeof(x86_64_registers[0]),
	.register_stride = sizeof(x86_64_registers[0]),
	.entry_frame_offset = 8,
	.instruction_alignment = 1,
	.locate_argument = x86_64_locate_argument,
	.locate_result = x86_64_locate_result,
	.float_banks = x86_64_floats,
	.float_bank_count = sizeof(x86_64_floats) / sizeof(x86_64_floats[0]),
	.tls = &x86_64_tls,
	.long_double_bits = 80,
	.go_registers = go_registers,
	.go_register_count = sizeof(go_registers) / sizeof(go_registers[0]),
	.decode = x86_64_decode,
	.describe_effects = x86_64_describe_values,
	.flag_state = x86_flag_state,
	.syscall_argument_offsets = (const uint32_t[]){ 112, 104, 96, 56, 72, 64 },
	.jump_slot = x86_64_jump_slot,
	.source_operand = x86_64_source_operand,
	.thunk_prefix = "__x86_indirect_thunk_",
	.jump_is_taken = x86_jump_is_taken,
	.check_site = x86_64_check_site,
	.step = x86_64_step,
	.ends_with_call = x86_64_ends_with_call,
	.exception_entry_size = 12,
	.optimized_probe_length = 5,
	.breakpoint_advance = 1,
};

static const struct tapline_arch i386_arch = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_arch, TAPLINE_PLUGIN_ARCH), .name = "i386",
	            .summary = "32-bit x86, under a 64-bit kernel too" },
	.elf_machine = EM_386,
	.word_size = 4,
	.flags = TAPLINE_ARCH_TRACER_CALL_FIRST,
	.machine_names = "i386|i[4-7]86|x86",
	.registers = i386_registers,
	.register_count = sizeof(i386_registers) / sizeof(i386_registers[0]),
	.register_stride = sizeof(i386_registers[0]),
	.entry_frame_offset = 4,
	.instruction_alignment = 1,
	.locate_argument = i386_locate_argument,
	.locate_result = i386_locate_result,
	.float_banks = i386_floats,
	.float_bank_count = sizeof(i386_floats) / sizeof(i386_floats[0]),
	.long_double_bits = 80,
	.decode = i386_decode,
	.jump_slot = i386_jump_slot,
	.source_operand = i386_source_operand,
	.thunk_prefix = "__x86_indirect_thunk_",
	.jump_is_taken = x86_jump_is_taken,
	.check_site = i386_check_site,
	.step = i386_step,
	.step_over_signal = i386_step_over_signal,
	.ends_with_call = i386_ends_with_call,
	.exception_entry_size = 12,
	.optimized_probe_length = 5,
	.breakpoint_advance = 1,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &x86_64_arch.plugin,
		                                                &i386_arch.plugin, NULL };

	return plugins;
}
