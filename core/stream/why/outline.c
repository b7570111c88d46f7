/* SPDX-License-Identifier: MIT */
#include "stream/why/outline.h"

#include <string.h>

#include "base/text.h"
#include "debug/call-sites.h"

struct outlining {
	struct outline *outline;
	struct arena *arena;
	struct debug *debug;
	struct function *function;
	const char *name;
	call_site_list listed;
};

static enum result_kind result_of(const struct outlining *outlining, Dwarf_Die *function)
{
	Dwarf_Die type;
	Dwarf_Die base;

	/* gcc declares its built-in functions with no type at all. */
	if (!die_follow(function, DW_AT_type, &type))
		return die_flag(function, DW_AT_prototyped) || die_has_code(function)
		               ? RESULT_NONE
		               : RESULT_UNKNOWN;
	if (dwarf_peel_type(&type, &type) != 0)
		return RESULT_NONE;
	if (dwarf_tag(&type) == DW_TAG_pointer_type)
		return RESULT_POINTER;
	if (dwarf_tag(&type) == DW_TAG_enumeration_type && die_follow(&type, DW_AT_type, &base) &&
	    dwarf_peel_type(&base, &base) == 0)
		type = base;
	uint64_t encoding = die_number(&type, DW_AT_encoding, 0);
	bool is_word = die_number(&type, DW_AT_byte_size, 0) ==
	               object_describe(outlining->debug->object)->arch->word_size;

	if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
		return RESULT_SIGNED;
	if (encoding == DW_ATE_boolean)
		return RESULT_BOOL;
	return encoding == DW_ATE_unsigned && is_word ? RESULT_WORD : RESULT_OTHER;
}

static const struct call_site *listed_site(const struct outlining *outlining, uint64_t address,
                                           uint64_t next)
{
	LIST_EACH (site, &outlining->listed)
		if (site->address == (site->address_is_after ? next : address))
			return site;
	return NULL;
}

/* False for a call of the function's own split-off part, which is no callee. */
static bool name_callee(const struct outlining *outlining, const struct call_site *listed,
                        const struct tapline_instruction *instruction, struct inner_call *call)
{
	struct object *object = outlining->debug->object;
	/* The targets in a module's code have yet to be relocated. */
	bool has_target =
		instruction->has_target && object_describe(object)->kind != TAPLINE_OBJECT_MODULE;
	struct symbol symbol = { 0 };

	if (!has_target || !object_symbol_at(object, instruction->target, &symbol) ||
	    symbol.address != instruction->target)
		symbol.name = NULL;
	if (listed && listed->callee_symbol) {
		Dwarf_Die callee = listed->callee;

		call->callee = die_qualified_name(outlining->arena, &callee);
		call->result = result_of(outlining, &callee);
	} else if (!listed && symbol.name) {
		struct function *callee =
			debug_function_starting_at(outlining->debug, symbol.address);

		call->callee = symbol_demangle(outlining->arena, symbol.name, false);
		call->result = callee ? result_of(outlining, &callee->die) : RESULT_UNKNOWN;
	}
	return !(text_equal(call->callee, outlining->name) && symbol.name &&
	         strstr(symbol.name, ".part."));
}

/* Finds the function's own line, under whatever was inlined into it. */
static void place_call(const struct outlining *outlining, uint64_t address, struct inner_call *call)
{
	const struct instance *instance = function_instance_at(outlining->function, address);

	for (; instance && strcmp(instance->name, outlining->name) != 0;
	     instance = instance->caller)
		call->inlined = instance->name;
	call->line = instance ? instance_line_at(instance, address) : 0;
}

static void consider(const struct outlining *outlining, uint64_t address,
                     const struct tapline_instruction *instruction)
{
	uint64_t next = address + instruction->length;
	const struct call_site *listed = listed_site(outlining, address, next);
	bool is_tail_call = instruction->flow == TAPLINE_FLOW_JUMP;
	struct inner_call call = { is_tail_call ? address : next, .is_tail_call = is_tail_call };

	/* Where the compiler lists calls, any other is in assembly, and may be patched. */
	if (instruction->conditional || (!listed && (is_tail_call || outlining->listed.count)) ||
	    (listed && listed->is_tail_call != is_tail_call) ||
	    !ranges_contain(&outlining->function->ranges, call.address) ||
	    !name_callee(outlining, listed, instruction, &call) || call.result == RESULT_NONE)
		return;
	place_call(outlining, address, &call);
	if (call.line)
		LIST_ADD(outlining->arena, &outlining->outline->calls, call);
}

/* A row begins with an instruction; but after a jump or a return, it may hold constants. */
static void look_through_row(const struct outlining *outlining, const struct row *row)
{
	struct object *object = outlining->debug->object;
	const struct tapline_object *described = object_describe(object);
	struct tapline_code code = { sizeof(code), described->kind != TAPLINE_OBJECT_PROGRAM,
		                     .address = row->address };
	struct symbol symbol = { 0 };

	if (row->address == row->end || !object_symbol_at(object, row->address, &symbol))
		return;
	code.symbol_value = symbol.value;
	while (described->arch->decode && code.address < row->end) {
		struct tapline_instruction instruction = { .size = sizeof(instruction) };

		code.bytes = object_bytes_at(object, code.address, &code.length);
		if (!code.bytes || !described->arch->decode(&code, &instruction) ||
		    !instruction.length)
			return;
		if (instruction.flow == TAPLINE_FLOW_CALL || instruction.flow == TAPLINE_FLOW_JUMP)
			consider(outlining, code.address, &instruction);
		if (!instruction.conditional && described->arch->instruction_alignment > 1 &&
		    (instruction.flow == TAPLINE_FLOW_JUMP ||
		     instruction.flow == TAPLINE_FLOW_RETURN))
			return;
		code.address += instruction.length;
	}
}

static void outline_copy(struct outlining *outlining, struct function *function)
{
	struct outline *outline = outlining->outline;

	outlining->function = function;
	outlining->name = function_load(function)->name;
	outlining->listed.count = 0;
	function_call_sites(function, outlining->arena, &outlining->listed);
	outline->result = result_of(outlining, &function->die);
	LIST_EACH (row, &function->rows) {
		const struct instance *owner = row_owner(function, row);

		if (row->is_statement && row->at.line && owner &&
		    text_equal(owner->name, outlining->name))
			LIST_ADD(outlining->arena, &outline->lines, row->at.line);
		look_through_row(outlining, row);
	}
}

static int by_line(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void sort_lines(line_list *lines)
{
	size_t kept = 0;

	LIST_SORT(lines, by_line);
	LIST_EACH (line, lines)
		if (kept == 0 || lines->items[kept - 1] != *line)
			lines->items[kept++] = *line;
	lines->count = kept;
}

void outline_function(struct outline *outline, struct arena *arena, struct debug *debug,
                      const struct probe_point *point)
{
	const char *name = point->function;
	struct outlining outlining = { outline, arena, .debug = debug };
	symbol_list symbols = { 0 };
	struct map seen = { 0 };

	*outline = (struct outline){ 0 };
	object_find_symbols(debug->object, name, false, arena, &symbols);
	object_find_symbols(debug->object, arena_format(arena, "%s.*", name), true, arena,
	                    &symbols);
	LIST_EACH (symbol, &symbols) {
		struct function *function =
			symbol->kind == SYMBOL_FUNCTION
				? debug_function_starting_at(debug, symbol->address)
				: NULL;

		if (!function || map_get(&seen, (uintptr_t)function, 0))
			continue;
		map_put(&seen, (uintptr_t)function, 0, function);
		const char *file = function_load(function)->declared.file;

		if (!file || (point->file && !path_matches(file, point->file)))
			continue;
		LIST_ADD(arena, &outline->homes, { function->unit, file });
		outline_copy(&outlining, function);
	}
	map_release(&seen);
	sort_lines(&outline->lines);
	LIST_EACH (call, &outline->calls)
		LIST_EACH (line, &outline->lines)
			if (*line <= call->line)
				call->first_line = *line;
}
