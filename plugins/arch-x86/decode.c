/* SPDX-License-Identifier: MIT */
/* What an instruction does to the flow of control, and whether a probe may sit on it. */
#include <errno.h>

#include "arch-x86/encoding.h"
#include "arch-x86/x86.h"

static void set_branch(struct tapline_instruction *instruction, enum tapline_flow flow,
                       bool conditional)
{
	instruction->flow = flow;
	instruction->conditional = conditional;
	instruction->has_target = true;
}

static void classify_plain(const struct x86_encoding *encoding,
                           struct tapline_instruction *instruction)
{
	unsigned extension = encoding->modrm >> 3 & 7;

	switch (encoding->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: /* loop, jcxz */
		set_branch(instruction, TAPLINE_FLOW_JUMP, true);
		break;
	case 0xc7:
		if (encoding->modrm == 0xf8) /* xbegin */
			set_branch(instruction, TAPLINE_FLOW_JUMP, true);
		break;
	case 0xe8:
		set_branch(instruction, TAPLINE_FLOW_CALL, false);
		break;
	case 0xe9:
	case 0xeb:
		set_branch(instruction, TAPLINE_FLOW_JUMP, false);
		break;
	case 0x9a:
		instruction->flow = TAPLINE_FLOW_CALL;
		break;
	case 0xea:
		instruction->flow = TAPLINE_FLOW_JUMP;
		break;
	case 0xff:
		if (extension >= 2 && extension <= 5)
			instruction->flow = extension < 4 ? TAPLINE_FLOW_CALL : TAPLINE_FLOW_JUMP;
		break;
	case 0xc2:
	case 0xc3:
	case 0xca:
	case 0xcb:
	case 0xcf:
		instruction->flow = TAPLINE_FLOW_RETURN;
		break;
	case 0xcc:
		instruction->flow = TAPLINE_FLOW_TRAP;
		break;
	case 0x90:
		if (!encoding->repeat && !(encoding->rex & 1)) /* not pause, nor xchg with r8 */
			instruction->flow = TAPLINE_FLOW_NOP;
		break;
	default:
		break;
	}
}

static void classify_escaped(const struct x86_encoding *encoding,
                             struct tapline_instruction *instruction)
{
	switch (encoding->opcode) {
	case 0x80 ... 0x8f:
		set_branch(instruction, TAPLINE_FLOW_JUMP, true);
		break;
	case 0x07: /* sysret */
	case 0x35: /* sysexit */
		instruction->flow = TAPLINE_FLOW_RETURN;
		break;
	case 0x0b: /* ud2 */
	case 0xb9: /* ud1 */
	case 0xff: /* ud0 */
		instruction->flow = TAPLINE_FLOW_TRAP;
		break;
	case 0x1e:
		if (encoding->repeat && (encoding->modrm | 1) == 0xfb) /* endbr64, endbr32 */
			instruction->flow = TAPLINE_FLOW_LANDING;
		break;
	case 0x1f:
		instruction->flow = TAPLINE_FLOW_NOP;
		break;
	default:
		break;
	}
}

static bool decode(const struct tapline_code *code, bool long_mode,
                   struct tapline_instruction *instruction)
{
	struct x86_encoding encoding;

	if (!x86_split(code->bytes, code->length, long_mode, &encoding))
		return false;
	instruction->length = encoding.length;
	instruction->flow = TAPLINE_FLOW_NEXT;
	instruction->conditional = instruction->has_target = false;
	instruction->target = 0;
	if (encoding.map == X86_MAP_PLAIN)
		classify_plain(&encoding, instruction);
	else if (encoding.map == X86_MAP_0F && !encoding.vector)
		classify_escaped(&encoding, instruction);
	if (instruction->has_target)
		instruction->target = tapline_low_bits(code->address + encoding.length +
		                                               (uint64_t)encoding.immediate,
		                                       long_mode ? 64 : 32);
	return true;
}

/* The kernel emulates jumps, calls and nop, and knows them by this byte alone. */
static bool passes_for_a_branch(uint8_t opcode)
{
	return (opcode & 0xf0) == 0x70 || opcode == 0x90 || opcode == 0xe8 || opcode == 0xe9 ||
	       opcode == 0xeb;
}

static int check_site(const struct tapline_code *code, bool long_mode, struct tapline_error *error)
{
	struct x86_encoding encoding;

	/* The kernel checks its own sites at once, but a program's only when it is mapped. */
	if (code->in_kernel || !x86_split(code->bytes, code->length, long_mode, &encoding))
		return 0;
	if (encoding.vector && passes_for_a_branch(encoding.opcode))
		tapline_error_set(error, ENOTSUP,
		                  "a uprobe would make the program skip this AVX instruction");
	else if (encoding.lock || encoding.flat_segment)
		tapline_error_set(error, ENOTSUP,
		                  "a uprobe never fires on an instruction with a %s prefix",
		                  encoding.lock ? "lock" : "segment");
	else
		return 0;
	return tapline_fail_hint(error, "probe a neighbouring instruction, as FUNCTION+OFFSET");
}

/* Code cannot be read backwards, so this accepts any length at which a call fits. */
static bool ends_with_call(const struct tapline_code *code, bool long_mode)
{
	for (size_t length = 2; length <= 7 && length <= code->length; length++) {
		struct tapline_code last = { .bytes = code->bytes + code->length - length,
			                     .length = length };
		struct tapline_instruction instruction;

		if (decode(&last, long_mode, &instruction) && instruction.length == length &&
		    instruction.flow == TAPLINE_FLOW_CALL)
			return true;
	}
	return false;
}

bool x86_64_decode(const struct tapline_code *code, struct tapline_instruction *instruction)
{
	return decode(code, true, instruction);
}

bool i386_decode(const struct tapline_code *code, struct tapline_instruction *instruction)
{
	return decode(code, false, instruction);
}

int x86_64_check_site(const struct tapline_code *code, struct tapline_error *error)
{
	return check_site(code, true, error);
}

int i386_check_site(const struct tapline_code *code, struct tapline_error *error)
{
	return check_site(code, false, error);
}

bool x86_64_ends_with_call(const struct tapline_code *code)
{
	return ends_with_call(code, true);
}

bool i386_ends_with_call(const struct tapline_code *code)
{
	return ends_with_call(code, false);
}
