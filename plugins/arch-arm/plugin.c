/* SPDX-License-Identifier: MIT */
/* 32-bit ARM and arm64: their registers and descriptors. */
#include <elf.h>

#include "arch-arm/arm.h"

#define NONE TAPLINE_NONE
#define KEPT TAPLINE_REGISTER_PRESERVED

/* clang-format off */
static const struct tapline_register arm_registers[] = {
	/* name      aliases       probe     DWARF perf pt_regs width roles */
	{ "r0",      NULL,         "r0",      0,    0,    0,    4, TAPLINE_REGISTER_RESULT },
	{ "r1",      NULL,         "r1",      1,    1,    4,    4, TAPLINE_REGISTER_RESULT_HIGH },
	{ "r2",      NULL,         "r2",      2,    2,    8,    4, 0 },
	{ "r3",      NULL,         "r3",      3,    3,    12,   4, 0 },
	{ "r4",      NULL,         "r4",      4,    4,    16,   4, KEPT },
	{ "r5",      NULL,         "r5",      5,    5,    20,   4, KEPT },
	{ "r6",      NULL,         "r6",      6,    6,    24,   4, KEPT },
	{ "r7",      NULL,         "r7",      7,    7,    28,   4, KEPT },
	{ "r8",      NULL,         "r8",      8,    8,    32,   4, KEPT },
	{ "r9",      "sb",         "r9",      9,    9,    36,   4, KEPT },
	{ "r10",     "sl",         "r10",     10,   10,   40,   4, KEPT },
	{ "fp",      "r11",        "fp",      11,   11,   44,   4, KEPT | TAPLINE_REGISTER_FRAME },
	{ "ip",      "r12",        "ip",      12,   12,   48,   4, 0 },
	{ "sp",      "r13",        "sp",      13,   13,   52,   4, TAPLINE_REGISTER_SP },
	{ "lr",      "r14",        "lr",      14,   14,   56,   4, TAPLINE_REGISTER_LINK },
	{ "pc",      "r15",        "pc",      15,   15,   60,   4, TAPLINE_REGISTER_PC },
	{ "cpsr",    NULL,         "cpsr",    NONE, NONE, 64,   4, TAPLINE_REGISTER_FLAGS },
	{ "orig_r0", "ORIG_r0",    "ORIG_r0", NONE, NONE, 68,   4, 0 },
};

static const struct tapline_register arm64_registers[] = {
	{ "x0",      "w0",         "x0",      0,    0,    0,    8, TAPLINE_REGISTER_RESULT },
	{ "x1",      "w1",         "x1",      1,    1,    8,    8, TAPLINE_REGISTER_RESULT_HIGH },
	{ "x2",      "w2",         "x2",      2,    2,    16,   8, 0 },
	{ "x3",      "w3",         "x3",      3,    3,    24,   8, 0 },
	{ "x4",      "w4",         "x4",      4,    4,    32,   8, 0 },
	{ "x5",      "w5",         "x5",      5,    5,    40,   8, 0 },
	{ "x6",      "w6",         "x6",      6,    6,    48,   8, 0 },
	{ "x7",      "w7",         "x7",      7,    7,    56,   8, 0 },
	{ "x8",      "w8",         "x8",      8,    8,    64,   8, 0 },
	{ "x9",      "w9",         "x9",      9,    9,    72,   8, 0 },
	{ "x10",     "w10",        "x10",     10,   10,   80,   8, 0 },
	{ "x11",     "w11",        "x11",     11,   11,   88,   8, 0 },
	{ "x12",     "w12",        "x12",     12,   12,   96,   8, 0 },
	{ "x13",     "w13",        "x13",     13,   13,   104,  8, 0 },
	{ "x14",     "w14",        "x14",     14,   14,   112,  8, 0 },
	{ "x15",     "w15",        "x15",     15,   15,   120,  8, 0 },
	{ "x16",     "w16",        "x16",     16,   16,   128,  8, 0 },
	{ "x17",     "w17",        "x17",     17,   17,   136,  8, 0 },
	{ "x18",     "w18",        "x18",     18,   18,   144,  8, 0 },
	{ "x19",     "w19",        "x19",     19,   19,   152,  8, KEPT },
	{ "x20",     "w20",        "x20",     20,   20,   160,  8, KEPT },
	{ "x21",     "w21",        "x21",     21,   21,   168,  8, KEPT },
	{ "x22",     "w22",        "x22",     22,   22,   176,  8, KEPT },
	{ "x23",     "w23",        "x23",     23,   23,   184,  8, KEPT },
	{ "x24",     "w24",        "x24",     24,   24,   192,  8, KEPT },
	{ "x25",     "w25",        "x25",     25,   25,   200,  8, KEPT },
	{ "x26",     "w26",        "x26",     26,   26,   208,  8, KEPT },
	{ "x27",     "w27",        "x27",     27,   27,   216,  8, KEPT },
	{ "x28",     "w28",        "x28",     28,   28,   224,  8, KEPT | TAPLINE_REGISTER_GOROUTINE },
	{ "x29",     "w29|fp",     "x29",     29,   29,   232,  8, KEPT | TAPLINE_REGISTER_FRAME },
	{ "x30",     "w30|lr",     "x30",     30,   30,   240,  8, TAPLINE_REGISTER_LINK },
	{ "sp",      "wsp",        "sp",      31,   31,   248,  8, TAPLINE_REGISTER_SP },
	{ "pc",      NULL,         "pc",      32,   32,   256,  8, TAPLINE_REGISTER_PC },
	{ "pstate",  "cpsr",       "pstate",  NONE, NONE, 264,  8, TAPLINE_REGISTER_FLAGS },
};
/* clang-format on */

static const struct tapline_float_bank arm_floats[] = {
	{ "d", 256, 32, 0, 8, false },
	{ "s", 64, 32, 0, 4, false },
};

static const struct tapline_float_bank arm64_floats[] = { { "v", 64, 32, 0, 16, false } };

static const struct tapline_tls arm_tls = { 8, 0, R_ARM_TLS_TPOFF32, R_ARM_TLS_DTPMOD32, 0 };
static const struct tapline_tls arm64_tls = { 16, 0, R_AARCH64_TLS_TPREL, R_AARCH64_TLS_DTPMOD,
	                                      R_AARCH64_TLSDESC };

static uint64_t arm_code_address(uint64_t address)
{
	return address & ~ARM_THUMB_BIT;
}

/* Addresses have 36 to 52 bits. A signature fills the rest, but bit 55 tells whose it is. */
static uint64_t arm64_strip_signature(uint64_t address, uint32_t bits)
{
	uint64_t top = UINT64_MAX << (bits < 36 ? 36 : bits > 52 ? 52 : bits);

	return address >> 55 & 1 ? address | top : address & ~top;
}

static uint64_t arm64_code_address(uint64_t address)
{
	return arm64_strip_signature(address, 52);
}

static const struct tapline_arch arm_arch = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_arch, TAPLINE_PLUGIN_ARCH), .name = "arm",
	            .summary = "32-bit ARM, little-endian" },
	.elf_machine = EM_ARM,
	.word_size = 4,
	.flags = TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS | TAPLINE_ARCH_NO_CHAIN_IN_PROLOGUE |
	         TAPLINE_ARCH_CHAIN_NEEDS_LINK | TAPLINE_ARCH_NO_USER_CHAIN |
	         TAPLINE_ARCH_NO_TRACEPOINT_CHAIN | TAPLINE_ARCH_NO_CHAIN_THROUGH_OPTPROBE |
	         TAPLINE_ARCH_MAPPING_SYMBOLS,
	.machine_names = "arm|armv*l|armhf|armel",
	.registers = arm_registers,
	.register_count = sizeof(arm_registers) / sizeof(arm_registers[0]),
	.register_stride = sizeof(arm_registers[0]),
	.instruction_alignment = 2,
	.code_address = arm_code_address,
	.locate_argument = arm_locate_argument,
	.locate_result = arm_locate_result,
	.float_banks = arm_floats,
	.float_bank_count = sizeof(arm_floats) / sizeof(arm_floats[0]),
	.tls = &arm_tls,
	.decode = arm_decode,
	.describe_effects = arm_describe_values,
	.flag_state = arm_flag_state,
	.syscall_argument_offsets = (const uint32_t[]){ 68, 4, 8, 12, 16, 20 },
	.jump_slot = arm_jump_slot,
	.source_operand = arm_source_operand,
	.check_site = arm_check_site,
	.step = arm_step,
	.step_by_table = arm_step_by_table,
	.step_over_signal = arm_step_over_signal,
	.ends_with_call = arm_ends_with_call,
	.chain_holds_at_start = arm_chain_holds_at_start,
	.exception_entry_size = 8,
	.exception_entries = "__irq_svc|__dabt_svc",
	.signal_trampolines = "*sa_restorer*",
};

static const uint32_t go_registers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

static const struct tapline_arch arm64_arch = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_arch, TAPLINE_PLUGIN_ARCH), .name = "arm64",
	            .summary = "64-bit ARM, little-endian" },
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.flags = TAPLINE_ARCH_CHAIN_NEEDS_LINK | TAPLINE_ARCH_MAPPING_SYMBOLS,
	.machine_names = "aarch64|arm64",
	.compat_machine_name = "arm",
	.registers = arm64_registers,
	.register_count = sizeof(arm64_registers) / sizeof(arm64_registers[0]),
	.register_stride = sizeof(arm64_registers[0]),
	.instruction_alignment = 4,
	.code_address = arm64_code_address,
	.strip_signature = arm64_strip_signature,
	.exception_entries = "el1h_64_irq|el1h_64_sync|el1_irq|el1_sync",
	.locate_argument = arm64_locate_argument,
	.locate_result = arm64_locate_result,
	.float_banks = arm64_floats,
	.float_bank_count = sizeof(arm64_floats) / sizeof(arm64_floats[0]),
	.tls = &arm64_tls,
	.long_double_bits = 128,
	.go_registers = go_registers,
	.go_register_count = sizeof(go_registers) / sizeof(go_registers[0]),
	.decode = arm64_decode,
	.describe_effects = arm64_describe_values,
	.flag_state = arm_flag_state,
	.syscall_argument_offsets = (const uint32_t[]){ 272, 8, 16, 24, 32, 40 },
	.jump_slot = arm64_jump_slot,
	.source_operand = arm64_source_operand,
	.check_site = arm64_check_site,
	.step = arm64_step,
	.step_over_signal = arm64_step_over_signal,
	.ends_with_call = arm64_ends_with_call,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &arm_arch.plugin,
		                                                &arm64_arch.plugin, NULL };

	return plugins;
}
