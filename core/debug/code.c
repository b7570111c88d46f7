/* SPDX-License-Identifier: MIT */
#include "debug/code.h"

struct tapline_code code_at(struct object *object, uint64_t start, uint64_t address)
{
	const struct tapline_object *described = object_describe(object);
	struct tapline_code code = { sizeof(code), described->kind != TAPLINE_OBJECT_PROGRAM,
		                     address, .symbol_value = start };
	struct symbol symbol;

	if (described->arch->code_address) {
		bool has_symbol = object_symbol_at(object, start, &symbol);

		code.symbol_value = has_symbol ? symbol.value : start;
		code.symbol_name = has_symbol ? symbol.name : NULL;
		if (!has_symbol || symbol.is_label)
			code.mapping_symbol = object_mapping_symbol_at(object, address);
	}
	code.bytes = object_bytes_at(object, address, &code.length);
	code.length = code.bytes ? code.length : 0;
	return code;
}

bool code_decode(struct object *object, const struct tapline_code *code,
                 struct tapline_instruction *instruction)
{
	const struct tapline_object *described = object_describe(object);

	*instruction = (struct tapline_instruction){ .size = sizeof(*instruction) };
	if (!described->arch->decode || code->length == 0 ||
	    !described->arch->decode(code, instruction) || instruction->length == 0 ||
	    instruction->length > code->length)
		return false;
	struct reference reference;

	if (instruction->has_target &&
	    object_reference_in(object, code->address, instruction->length, &reference))
		instruction->target =
			reference.import ? 0 : instruction->target + (uint64_t)reference.distance;
	return true;
}

void code_advance(struct tapline_code *code, const struct tapline_instruction *instruction)
{
	code->address += instruction->length;
	code->bytes += instruction->length;
	code->length -= instruction->length;
}

uint64_t code_after_preamble(struct object *object, uint64_t start)
{
	struct tapline_code code = code_at(object, start, start);
	struct tapline_instruction instruction;

	while (code_decode(object, &code, &instruction) &&
	       (instruction.flow == TAPLINE_FLOW_NOP || instruction.flow == TAPLINE_FLOW_LANDING))
		code_advance(&code, &instruction);
	if (code.in_kernel && instruction.flow == TAPLINE_FLOW_CALL && instruction.has_target &&
	    (object_describe(object)->arch->flags & TAPLINE_ARCH_TRACER_CALL_FIRST))
		code_advance(&code, &instruction);
	return code.address;
}

const struct term *term_of_role(struct arena *arena, const struct tapline_arch *arch, uint32_t role)
{
	int index = tapline_register_with_role(arch, role);

	if (index == TAPLINE_NONE)
		return term_unavailable(arena, "the architecture does not name the register");
	return term_make(arena, (struct term){ TERM_REGISTER, .number = (uint64_t)index,
	                                       .is_frame = role == TAPLINE_REGISTER_SP });
}

const struct term *stack_pointer_plus(struct arena *arena, const struct tapline_arch *arch,
                                      int64_t offset)
{
	return term_with(arena, TERM_ADD, term_of_role(arena, arch, TAPLINE_REGISTER_SP),
	                 (uint64_t)offset);
}
