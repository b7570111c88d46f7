/* SPDX-License-Identifier: MIT */
/*
 * Whether a probe may sit on an instruction. The kernel replaces it with a trap, and then either
 * emulates it or runs a copy elsewhere. Whatever any Linux from 5.10 on gets wrong that way is
 * refused here, since distributions' version numbers do not tell which fixes they have. So is what
 * uprobes refuse, because that happens in silence when a program is mapped.
 *
 * The kernel picks its emulation by the opcode byte alone, even after a VEX or EVEX prefix.
 */
#include <errno.h>

#include "arch-x86/encoding.h"
#include "arch-x86/x86.h"

#define IS_ONE_OF(byte, text) (memchr(text, byte, sizeof(text) - 1) != NULL)

static bool is_plain(const struct x86_encoding *encoding, uint8_t opcode)
{
	return encoding->map == X86_MAP_PLAIN && encoding->opcode == opcode;
}

static bool is_escaped(const struct x86_encoding *encoding, uint8_t opcode)
{
	return encoding->map == X86_MAP_0F && !encoding->vector && encoding->opcode == opcode;
}

static bool is_branch_opcode(uint8_t opcode)
{
	return (opcode & 0xf0) == 0x70 || IS_ONE_OF(opcode, "\x9a\xc2\xc3\xca\xcb\xe8\xe9\xea\xeb");
}

/* hlt, mwait and mwaitx. */
static bool waits(const struct x86_encoding *encoding)
{
	return is_plain(encoding, 0xf4) ||
	       (is_escaped(encoding, 0x01) && IS_ONE_OF(encoding->modrm, "\xc9\xfb"));
}

/* `sti` holds interrupts off for one more instruction, so that none slips in before the wait. */
static bool starts_waiting(const struct tapline_code *code, const struct x86_encoding *encoding,
                           bool long_mode)
{
	struct x86_encoding next;

	return waits(encoding) || (is_plain(encoding, 0xfb) &&
	                           x86_split(code->bytes + encoding->length,
	                                     code->length - encoding->length, long_mode, &next) &&
	                           waits(&next));
}

/* A static call's trampoline is five bytes and a signature, which the kernel checks as it patches.
 */
static bool is_static_call(const struct tapline_code *code)
{
	return code->address == code->symbol_value && code->length >= 8 &&
	       memcmp(code->bytes + 5, "\x0f\xb9\xcc", 3) == 0;
}

static const char *fault_of_kprobe(const struct tapline_code *code,
                                   const struct x86_encoding *encoding, enum tapline_flow flow,
                                   bool long_mode)
{
	/* Its emulation returns to five bytes on. A call of a retpoline is often six long. */
	if (flow == TAPLINE_FLOW_CALL && !(is_plain(encoding, 0xe8) && encoding->length == 5))
		return "a kprobe would make this call return into the middle of an instruction";
	if (encoding->vector &&
	    (is_branch_opcode(encoding->opcode) ||
	     IS_ONE_OF(encoding->opcode, "\x9c\x9d\xcc\xcf\xe0\xe1\xe2\xe3\xfa\xfb\xff")))
		return "a kprobe would take this AVX instruction for another";
	if (encoding->map == X86_MAP_PLAIN && encoding->opcode >= 0xe0 && encoding->opcode <= 0xe2)
		return "a kprobe would make this loop run once too often";
	if (flow == TAPLINE_FLOW_RETURN && !is_plain(encoding, 0xc3))
		return "a kprobe would take this return for a plain one";
	if (flow == TAPLINE_FLOW_TRAP || is_plain(encoding, 0xcd) || is_plain(encoding, 0xf1))
		return "the kernel handles this trap by its address, which a kprobe would change";
	if (starts_waiting(code, encoding, long_mode))
		return "a kprobe could make the processor wait here for ever";
	if (is_static_call(code))
		return "the kernel rewrites this static call, and would crash on finding a kprobe";
	if (is_plain(encoding, 0xff) && flow == TAPLINE_FLOW_JUMP && encoding->modrm < 0xc0)
		return "kprobes refuse a jump through memory";
	return NULL;
}

static bool uprobes_refuse_opcode(const struct x86_encoding *encoding, bool long_mode)
{
	uint8_t opcode = encoding->opcode;

	if (encoding->map != X86_MAP_PLAIN && !encoding->vector)
		return false;
	return IS_ONE_OF(opcode & 0xfc, "\x6c\xcc\xe4\xec") ||
	       IS_ONE_OF(opcode, "\x07\x17\x1f\xf1\xf4\xfa\xfb") ||
	       (opcode == 0x8e && x86_extension(encoding) == 2) ||
	       (long_mode &&
	        IS_ONE_OF(opcode,
	                  "\x06\x0e\x16\x1e\x27\x2f\x37\x3f\x60\x61\x62\x82\x9a\xd4\xd5\xd6\xea"));
}

/* The kernel's idea of doing nothing includes a jump to the next instruction, and `lea 0(%r),%r`.
 */
static bool is_five_byte_nop(const struct x86_encoding *encoding, enum tapline_flow flow)
{
	return encoding->length == 5 &&
	       (flow == TAPLINE_FLOW_NOP ||
	        (is_plain(encoding, 0xe9) && encoding->immediate == 0) ||
	        (is_plain(encoding, 0x8d) && encoding->modrm >> 6 == 1 &&
	         encoding->displacement == 0 && (encoding->sib & 0xf8) == 0x20 &&
	         (encoding->sib & 7) == x86_extension(encoding)));
}

static const char *fault_of_uprobe(const struct x86_encoding *encoding,
                                   const struct tapline_instruction *instruction, bool long_mode)
{
	if (encoding->vector &&
	    (is_branch_opcode(encoding->opcode) || encoding->map > X86_MAP_0F3A ||
	     IS_ONE_OF(encoding->opcode, "\x90\x9d")))
		return "a uprobe would take this AVX instruction for another";
	if (is_plain(encoding, 0x90) && (encoding->rex & X86_REX_BASE))
		return "a uprobe would make the program skip this exchange";
	if (long_mode && is_five_byte_nop(encoding, instruction->flow))
		return "some kernels turn a uprobe on a 5-byte NOP into a call, which overwrites "
		       "the red zone";
	/* The step ends only after the instruction that follows, or in another task. */
	if (is_escaped(encoding, 0x05) || is_escaped(encoding, 0x34))
		return "a uprobe cannot step over a system call";
	if (is_plain(encoding, 0x9c))
		return "a uprobe would leave the trap flag in what pushf saves";
	if (encoding->repeat && encoding->map == X86_MAP_PLAIN &&
	    IS_ONE_OF(encoding->opcode & 0xfe, "\xa4\xa6\xaa\xac\xae"))
		return "a uprobe would fire for each repeat of this string instruction";
	if (encoding->lock)
		return "a uprobe never fires on an instruction with a lock prefix";
	if (encoding->flat_segment)
		return "a uprobe never fires on an instruction with a segment prefix";
	if (uprobes_refuse_opcode(encoding, long_mode) ||
	    (instruction->has_target && encoding->short_operand))
		return "a uprobe never fires on this instruction";
	return NULL;
}

static int check_site(const struct tapline_code *code, bool long_mode, struct tapline_error *error)
{
	struct tapline_instruction instruction = { .size = sizeof(instruction) };
	struct x86_encoding encoding;
	const char *fault;

	if (code->length == 0)
		return 0;
	if (!x86_split(code->bytes, code->length, long_mode, &encoding) ||
	    !(long_mode ? x86_64_decode : i386_decode)(code, &instruction))
		fault = "this instruction is unknown, so a probe on it may not be safe";
	else if (code->in_kernel)
		fault = fault_of_kprobe(code, &encoding, instruction.flow, long_mode);
	else
		fault = fault_of_uprobe(&encoding, &instruction, long_mode);
	if (!fault)
		return 0;
	tapline_error_set(error, ENOTSUP, "%s", fault);
	return tapline_fail_hint(error, "probe a neighbouring instruction, as FUNCTION+OFFSET");
}

int x86_64_check_site(const struct tapline_code *code, struct tapline_error *error)
{
	return check_site(code, true, error);
}

int i386_check_site(const struct tapline_code *code, struct tapline_error *error)
{
	return check_site(code, false, error);
}
