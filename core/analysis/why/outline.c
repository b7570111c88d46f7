/* SPDX-License-Identifier: MIT */
#include "analysis/why/outline.h"

#include <string.h>

#include "base/text.h"
#include "debug/call-sites.h"
#include "plan/flow.h"

struct outlining {
	struct outline *outline;
	struct arena *arena;
	struct debug *debug;
	struct function *function;
	struct flow *flow;
	struct source_body *definition;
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
	struct symbol symbol = { 0 };

	if (!instruction->has_target || !object_symbol_at(object, instruction->target, &symbol) ||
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

static void consider_call(const struct outlining *outlining, const struct node *node)
{
	const struct tapline_instruction *instruction = &node->instruction;
	uint64_t next = node->address + instruction->length;
	const struct call_site *listed = listed_site(outlining, node->address, next);
	bool is_tail_call = instruction->flow == TAPLINE_FLOW_JUMP;
	struct inner_call call = { is_tail_call ? node->address : next,
		                   .is_tail_call = is_tail_call };
	const struct node *watched = flow_node_at(outlining->flow, call.address);

	/* A call that never returns may be followed by constants. */
	if (object_is_data_among_code(outlining->debug->object, call.address))
		return;
	/* Where the compiler lists calls, any other is in assembly, and may be patched. */
	if (instruction->conditional || (!listed && (is_tail_call || outlining->listed.count)) ||
	    (listed && listed->is_tail_call != is_tail_call) || !watched ||
	    !name_callee(outlining, listed, instruction, &call) || call.result == RESULT_NONE)
		return;
	LIST_EACH (edge, &watched->in)
		if ((*edge)->is_jump && !is_tail_call)
			call.departure = node->address;
	place_call(outlining, node->address, &call);
	LIST_EACH (line, &outlining->definition->lines)
		if (*line <= call.line)
			call.first_line = *line;
	if (call.line)
		LIST_ADD(outlining->arena, &outlining->outline->calls, call);
}

static bool is_own(const struct outlining *outlining, struct row *row)
{
	return row && row->at.line &&
	       text_equal(row_owner(outlining->function, row)->name, outlining->name);
}

/* Follows the code from a statement's beginning to the next one's, unless it branches first. */
static void follow_run(const struct outlining *outlining, struct row *row)
{
	enum { LONGEST_RUN = 64 };
	struct function *function = outlining->function;
	const struct node *node = flow_node_at(outlining->flow, row->address);
	struct row *next = row_next_at_address(function, row);

	for (unsigned i = 0; node && i < LONGEST_RUN; i++) {
		for (; next; next = row_next_at_address(function, next)) {
			if (!next->is_statement || !is_own(outlining, next) ||
			    next->at.line == row->at.line)
				continue;
			LIST_ADD(outlining->arena, &outlining->definition->runs,
			         (uint64_t)row->at.line << 32 | next->at.line);
			return;
		}
		node = node->instruction.flow == TAPLINE_FLOW_CALL ? NULL
		                                                   : node_sole_successor(node);
		next = node ? function_row_at(function, node->address) : NULL;
		next = next && next->address == node->address ? next - next->view : NULL;
	}
}

static void note_errors(const struct outlining *outlining, uint64_t address, uint32_t line)
{
	struct tapline_effects effects;

	if (!flow_effects_at(outlining->function, address, &effects))
		return;
	for (uint32_t i = 0; i < effects.count; i++) {
		int32_t number = (int32_t)effects.items[i].a.number;

		if (effects.items[i].kind == TAPLINE_EFFECT_MOVE && !effects.condition &&
		    effects.items[i].a.kind == TAPLINE_DATUM_CONSTANT && is_negative_errno(number))
			LIST_ADD(outlining->arena, &outlining->definition->errors,
			         (uint64_t)line << 32 | (uint32_t)-number);
	}
}

static void outline_copy(struct outlining *outlining, struct function *function)
{
	struct source_body *definition = outlining->definition;
	uint32_t previous_line = 0;

	outlining->function = function;
	outlining->flow = flow_build(outlining->arena, function);
	outlining->listed.count = 0;
	function_call_sites(function, outlining->arena, &outlining->listed);
	outlining->outline->result = result_of(outlining, &function->die);
	definition->marks_statements = function->marks_statements || !function->is_optimized;
	LIST_EACH (row, &function->rows) {
		if (!row->is_statement || !is_own(outlining, row))
			continue;
		LIST_ADD(outlining->arena, &definition->lines, row->at.line);
		if (row->at.column && text_equal(row->at.file, definition->file))
			LIST_ADD(outlining->arena, &definition->starts, row->at);
		/* A macro's later statements come after its test. */
		if (row->at.line != previous_line)
			follow_run(outlining, row);
		previous_line = row->at.line;
	}
	lines_sort(&definition->lines);
	LIST_EACH (node, &outlining->flow->nodes) {
		struct row *row = function_row_at(function, node->address);

		if (node->instruction.flow == TAPLINE_FLOW_CALL ||
		    node->instruction.flow == TAPLINE_FLOW_JUMP)
			consider_call(outlining, node);
		if (node->instruction.conditional && is_own(outlining, row))
			LIST_ADD(outlining->arena, &definition->branching_lines, row->at.line);
		if (is_own(outlining, row))
			note_errors(outlining, node->address, row->at.line);
	}
	LIST_EACH (call, &outlining->outline->calls)
		for (uint32_t line = call->first_line; line && line <= call->line; line++)
			LIST_ADD(outlining->arena, &definition->calling_lines, line);
	LIST_EACH (inner, &function->instances)
		if ((*inner)->caller && text_equal((*inner)->caller->name, outlining->name))
			LIST_ADD(outlining->arena, &definition->calling_lines,
			         (*inner)->called.line);
	lines_sort(&definition->calling_lines);
	lines_sort(&definition->branching_lines);
}

/* A macro that defines a function may wrap the body that follows it in others, on the same line. */
static const struct instance *find_body(struct function *function)
{
	const struct instance *body = function_load(function);

	LIST_EACH (inner, &function->instances)
		if ((*inner)->caller == body && (*inner)->declared.file == body->declared.file &&
		    (*inner)->declared.line == body->declared.line &&
		    (*inner)->called.line == body->declared.line)
			body = *inner;
	return body;
}

static struct source_body *find_definition(struct outlining *outlining, const struct instance *body)
{
	struct outline *outline = outlining->outline;

	LIST_EACH (definition, &outline->definitions)
		if (text_equal(definition->file, body->declared.file) &&
		    definition->first_line == body->declared.line)
			return definition;
	LIST_ADD(outlining->arena, &outline->definitions,
	         { body->function->unit, body->declared.file, .first_line = body->declared.line });
	return &outline->definitions.items[outline->definitions.count - 1];
}

void outline_function(struct outline *outline, struct arena *arena, struct debug *debug,
                      const struct probe_point *point)
{
	const char *name = point->function;
	struct outlining outlining = { outline, arena, .debug = debug };
	symbol_list symbols = { 0 };
	struct map seen = { 0 };

	*outline = (struct outline){ .body = name,
		                     .in_kernel = object_describe(debug->object)->kind !=
		                                  TAPLINE_OBJECT_PROGRAM };
	object_find_symbols(debug->object, name, false, arena, &symbols);
	object_find_symbols(debug->object, arena_format(arena, "%s.*", name), true, arena,
	                    &symbols);
	LIST_EACH (symbol, &symbols) {
		struct function *function =
			symbol->kind == SYMBOL_FUNCTION
				? debug_function_starting_at(debug, symbol->address)
				: NULL;

		if (!function || !map_first_sight(&seen, (uintptr_t)function, 0))
			continue;
		const struct instance *body = find_body(function);

		if (!body->declared.file ||
		    (point->file && !path_matches(body->declared.file, point->file)))
			continue;
		if (strcmp(body->name, function_load(function)->name) != 0)
			outline->body = body->name;
		outlining.name = body->name;
		outlining.definition = find_definition(&outlining, body);
		outline_copy(&outlining, function);
	}
	map_release(&seen);
}
