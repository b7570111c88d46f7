/* SPDX-License-Identifier: MIT */
/* Tells what a branch leads to: through PLTs and a module's relocations, and past thunks. */
#include "analysis/calls/functions.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "debug/type-dwarf.h"
#include "object/imports.h"
#include "plan/copies.h"
#include "plan/discover.h"

#define PLT_SECTIONS ".plt*|.iplt"
#define TRACER_CALLS "__fentry__|mcount|_mcount|__gnu_mcount_nc"
#define CHECKS                                                                                     \
	TRACER_CALLS "|__asan_*|__hwasan_*|__ubsan_*|__tsan_*|__msan_*|__sanitizer_cov_*|"         \
		     "__cyg_profile_func_*|*.get_pc_thunk.*|__tls_get_addr|___tls_get_addr"
#define DEAD_ENDS                                                                                  \
	"abort|exit|_exit|_Exit|panic|do_exit|fortify_panic|__fortify_panic|__stack_chk_fail*|"    \
	"__assert_fail|longjmp|_longjmp|siglongjmp|__longjmp_chk|setcontext|pthread_exit|"         \
	"__cxa_throw|__cxa_rethrow|_Unwind_Resume|_ZSt*__throw_*"

void callees_release(struct callees *callees)
{
	map_release(&callees->by_start);
	map_release(&callees->by_name);
	map_release(&callees->thunks);
	resolver_release(&callees->resolver);
}

static bool is_program(const struct object *object)
{
	return object_describe(object)->kind == TAPLINE_OBJECT_PROGRAM;
}

/* Without what compilers append to the names of their clones. */
static const char *source_name(struct arena *arena, const char *symbol)
{
	const char *dot = strchr(symbol, '.');

	while (dot && !text_matches_any("isra*|constprop*|part.*|lto_priv.*|llvm.*|__uniq.*|"
	                                "localalias*|specialized.*|[0-9]*",
	                                dot + 1))
		dot = strchr(dot + 1, '.');
	return symbol_demangle(
		arena, dot ? arena_substring(arena, symbol, (size_t)(dot - symbol)) : symbol,
		false);
}

static struct callee *new_callee(struct callees *callees, const char *symbol)
{
	struct arena *arena = &callees->resolver.arena;
	struct callee *callee = ARENA_NEW(arena, struct callee);

	callee->symbol = arena_string(arena, symbol);
	callee->name = source_name(arena, callee->symbol);
	callee->is_split_part = strstr(symbol, ".part.") != NULL;
	return callee;
}

struct callee *callee_named(struct callees *callees, const char *symbol)
{
	uint64_t hash = hash_bytes(symbol, strlen(symbol));
	struct callee *callee = map_get(&callees->by_name, hash, 0);

	if (!callee || strcmp(callee->symbol, symbol) != 0)
		map_put(&callees->by_name, hash, 0, callee = new_callee(callees, symbol));
	return callee;
}

static struct callee *function_at(struct callees *callees, struct object *object, uint64_t start)
{
	struct arena *arena = &callees->resolver.arena;
	struct symbol symbol;

	if (!object_symbol_at(object, start, &symbol))
		symbol.name = arena_format(arena, "%#" PRIx64, start);
	else if (symbol.address != start)
		symbol.name =
			arena_format(arena, "%s+%" PRIu64, symbol.name, start - symbol.address);
	struct callee *callee = new_callee(callees, symbol.name);

	callee->object = object;
	callee->start = start;
	return callee;
}

/* What a program calls through a slot that the dynamic linker fills. */
static struct callee *callee_in_slot(struct callees *callees, struct object *object, uint64_t slot)
{
	struct callee *callee = map_get(&callees->by_start, (uintptr_t)object, slot);
	uint64_t address;

	if (callee)
		return callee;
	const char *name = object_slot_content(object, slot, &address);
	definition_list own = object_slot_targets(object, slot, false, &callees->resolver.arena);

	if (own.count == 1) {
		object = own.items->object;
		address = own.items->address;
	}
	if (address && object_is_code(object, address)) {
		callee = map_get(&callees->by_start, (uintptr_t)object, address);
		callee = callee ? callee : function_at(callees, object, address);
		map_put(&callees->by_start, (uintptr_t)object, address, callee);
		return callee;
	}
	callee = new_callee(callees, name ? name : "?");
	callee->importer = object;
	callee->slot = slot;
	return callee;
}

static struct callee *callee_by_slot(struct callees *callees, struct object *object, uint64_t slot)
{
	struct callee *callee = callee_in_slot(callees, object, slot);

	map_put(&callees->by_start, (uintptr_t)object, slot, callee);
	return callee;
}

static bool is_linker_section(struct object *object, uint64_t address, const char *names)
{
	const char *section = is_program(object) ? object_section_at(object, address) : NULL;

	return section && text_matches_any(names, section);
}

struct callee *callee_at(struct callees *callees, struct object *object, uint64_t start)
{
	struct callee *callee = map_get(&callees->by_start, (uintptr_t)object, start);
	uint64_t slot;

	if (callee)
		return callee;
	if (is_linker_section(object, start, PLT_SECTIONS) &&
	    is_slot_jump(object, start, start, &slot))
		callee = callee_by_slot(callees, object, slot);
	else
		callee = function_at(callees, object, start);
	map_put(&callees->by_start, (uintptr_t)object, start, callee);
	return callee;
}

struct callee *callee_at_run_time(struct callees *callees, struct symbolizer *symbolizer,
                                  const struct tapline_record *record, uint64_t address,
                                  uint64_t *offset)
{
	char number[24];

	if (record->context == TAPLINE_CONTEXT_KERNEL)
		symbolizer_refresh_kernel(symbolizer, &address, 1, record->time);
	struct address_context where = symbolizer_context(symbolizer, record->context, record->pid);
	struct pc_info *pc = pc_cache_find(&symbolizer->cache, &where, address, false);

	*offset = 0;
	if (!pc->object) {
		snprintf(number, sizeof(number), "%#" PRIx64, address);
		return callee_named(callees, number);
	}
	if (!is_linker_section(pc->object, pc->address, PLT_SECTIONS)) {
		struct range extent = function_extent(pc->object, pc->address);

		if (extent.end || pc->has_symbol)
			*offset = pc->address - (extent.end ? extent.start : pc->symbol.address);
	}
	return callee_at(callees, pc->object, pc->address - *offset);
}

static struct callee *exported_by(struct callees *callees, struct object *object, const char *name)
{
	symbol_list symbols = { 0 };

	if (object)
		object_find_symbols(object, name, false, &callees->resolver.arena, &symbols);
	LIST_EACH (symbol, &symbols)
		if (symbol->kind == SYMBOL_FUNCTION && (symbol->global || symbols.count == 1))
			return callee_at(callees, object, symbol->address);
	return NULL;
}

/* What a module calls in the kernel or in another module. */
static struct callee *callee_imported(struct callees *callees, struct object *module,
                                      const char *name)
{
	struct target *target = callees->resolver.target;
	uint64_t hash = hash_bytes(name, strlen(name));
	struct callee *callee = map_get(&callees->by_name, hash, 1);
	struct tapline_error ignored;

	if (callee)
		return callee;
	callee = exported_by(callees, target_kernel_of(module, &ignored), name);
	string_list modules = { 0 };

	if (!callee)
		modules = target_modules_with(target, name, &callees->resolver.arena);
	if (modules.count == 1)
		callee =
			exported_by(callees, target_module(target, *modules.items, &ignored), name);
	callee = callee ? callee : callee_named(callees, name);
	map_put(&callees->by_name, hash, 1, callee);
	return callee;
}

bool callee_is_notrace(const struct callee *callee)
{
	enum { LONGEST_PROLOGUE = 64 };
	struct object *object = callee->object;

	if (!object || is_program(object))
		return false;
	struct tapline_code code = code_at(object, callee->start, callee->start);
	struct tapline_instruction at = { 0 };
	struct reference reference;
	struct symbol symbol;
	bool is_first = true;

	/* The room for the tracer's call is left empty, or is the first call in the prologue. */
	for (; code.address - callee->start < LONGEST_PROLOGUE && code_decode(object, &code, &at);
	     code_advance(&code, &at)) {
		if (at.flow == TAPLINE_FLOW_NOP && is_first)
			return false;
		if (at.flow == TAPLINE_FLOW_CALL || at.flow == TAPLINE_FLOW_JUMP ||
		    at.flow == TAPLINE_FLOW_RETURN)
			break;
		is_first &= at.flow == TAPLINE_FLOW_LANDING;
	}
	if (code.length == 0)
		return false;
	if (at.flow != TAPLINE_FLOW_CALL || !at.has_target)
		return true;
	if (object_reference_in(object, code.address, at.length, &reference) && reference.import)
		return !text_matches_any(TRACER_CALLS, reference.import);
	return !object_symbol_at(object, at.target, &symbol) ||
	       !text_matches_any(TRACER_CALLS, symbol.name);
}

bool callee_never_returns(const struct callee *callee)
{
	return text_matches_any(DEAD_ENDS, callee->symbol);
}

static const char *import_at(struct object *object, uint64_t address,
                             const struct tapline_instruction *instruction)
{
	struct reference reference;

	return object_reference_in(object, address, instruction->length, &reference)
	               ? reference.import
	               : NULL;
}

int callee_thunk_register(struct callees *callees, const struct callee *caller, uint64_t address,
                          const struct tapline_instruction *instruction)
{
	struct arena *arena = &callees->resolver.arena;
	struct object *object = caller->object;
	const struct tapline_arch *arch = object_describe(object)->arch;
	const char *import = import_at(object, address, instruction);

	if (!arch->thunk_prefix || !instruction->has_target ||
	    (import && !text_starts_with(import, arch->thunk_prefix)))
		return TAPLINE_NONE;
	/* A thunk has other names too, so it is known by its address. */
	bool is_new = !import && map_first_sight(&callees->thunks, (uintptr_t)object, UINT64_MAX);

	for (uint32_t i = 0; (is_new || import) && i < arch->register_count; i++) {
		const char *name = tapline_register_at(arch, i)->name;
		symbol_list symbols = { 0 };

		if (import && strcmp(import + strlen(arch->thunk_prefix), name) == 0)
			return (int)i;
		if (is_new)
			object_find_symbols(object,
			                    arena_format(arena, "%s%s", arch->thunk_prefix, name),
			                    false, arena, &symbols);
		LIST_EACH (symbol, &symbols)
			map_put(&callees->thunks, (uintptr_t)object, symbol->address,
			        (void *)(uintptr_t)(i + 1));
	}
	return (int)(uintptr_t)map_get(&callees->thunks, (uintptr_t)object, instruction->target) -
	       1;
}

/* Whether a branch's target is no function's start, or only that of a part that was moved away. */
static bool stays_inside(const struct callee *caller, uint64_t address,
                         const struct tapline_instruction *instruction)
{
	struct range extent = function_extent(caller->object, instruction->target);
	struct symbol symbol;

	if (instruction->flow == TAPLINE_FLOW_CALL)
		return instruction->target == address + instruction->length &&
		       extent.start != instruction->target;
	if (is_linker_section(caller->object, instruction->target, PLT_SECTIONS))
		return false;
	return instruction->target == caller->start ||
	       (extent.end && extent.start != instruction->target) ||
	       (object_symbol_at(caller->object, instruction->target, &symbol) &&
	        strstr(symbol.name, ".cold"));
}

enum transfer callee_transfer(struct callees *callees, const struct callee *caller,
                              uint64_t address, const struct tapline_instruction *instruction,
                              struct callee **callee)
{
	struct object *object = caller->object;
	struct callee *found;

	*callee = NULL;
	if (instruction->flow != TAPLINE_FLOW_CALL && instruction->flow != TAPLINE_FLOW_JUMP)
		return instruction->flow == TAPLINE_FLOW_RETURN ? TRANSFER_RETURN : TRANSFER_NONE;
	const char *import =
		instruction->has_target ? import_at(object, address, instruction) : NULL;

	if (callee_thunk_register(callees, caller, address, instruction) != TAPLINE_NONE)
		return TRANSFER_INDIRECT;
	if (import)
		found = callee_imported(callees, object, import);
	else if (instruction->has_target && stays_inside(caller, address, instruction))
		return TRANSFER_NONE;
	else if (instruction->has_target)
		found = callee_at(callees, object, instruction->target);
	else if (is_linker_section(object, instruction->data_address, ".got*"))
		found = callee_by_slot(callees, object, instruction->data_address);
	else
		return TRANSFER_INDIRECT;
	if (text_ends_with(found->symbol, "_return_thunk"))
		return TRANSFER_RETURN;
	if (text_starts_with(found->symbol, "__SCT__"))
		return TRANSFER_INDIRECT;
	if (text_matches_any(CHECKS, found->symbol))
		return TRANSFER_CHECK;
	*callee = found;
	return TRANSFER_DIRECT;
}

int check_whole_function(const struct probe_spec *spec, struct tapline_error *error)
{
	if ((spec->point.kind == POINT_ENTRY || spec->point.kind == POINT_CALL) &&
	    !spec->point.is_glob)
		return 0;
	tapline_error_set(error, EINVAL, "'%s' does not name one whole function", spec->text);
	return tapline_fail_hint(error, "give FUNC or FUNC@FILE, with no line, offset or glob");
}

int callees_find(struct callees *callees, struct object *object, const struct probe_point *point,
                 callee_list *found, struct tapline_error *error)
{
	copy_list copies = { 0 };

	object = copies_home(&callees->resolver, object, point);
	if (copies_find(&callees->resolver, object, point, &copies, error) != 0)
		return -1;
	LIST_EACH (copy, &copies)
		if (!copy->instance || !copy->instance->caller)
			LIST_ADD(&callees->resolver.arena, found,
			         callee_at(callees, object, copy->entry));
	return 0;
}

struct function *callee_function(struct callees *callees, struct callee *callee)
{
	struct debug *debug = callee->object && !callee->is_described
	                              ? resolver_debug(&callees->resolver, callee->object, NULL)
	                              : NULL;

	if (debug)
		callee->function = debug_function_starting_at(debug, callee->start);
	callee->is_described = true;
	return callee->function;
}

const struct type *callee_result(struct callees *callees, struct callee *callee)
{
	struct function *function = callee_function(callees, callee);

	if (!function || function_is_in_language(function, DW_LANG_Mips_Assembler))
		return callee->declared_result;
	return debug_type_of(function->unit->debug, &function->die);
}

uint32_t argument_registers(const struct tapline_object *object,
                            uint32_t registers[MAX_ARGUMENT_REGISTERS])
{
	const struct tapline_arch *arch = object->arch;
	const struct tapline_scalar scalar = { 0, arch->word_size, TAPLINE_SCALAR_INTEGER };
	const struct tapline_parameter word = {
		TAPLINE_PARAMETER_INTEGER,    arch->word_size,   .follows_c = true,
		.is_naturally_aligned = true, .scalar_count = 1, .scalars = &scalar
	};
	const struct tapline_parameter *const words[MAX_ARGUMENT_REGISTERS] = {
		&word, &word, &word, &word, &word, &word
	};
	struct tapline_signature signature = { sizeof(signature),
		                               object->kind != TAPLINE_OBJECT_PROGRAM,
		                               .result = &word, .parameters = words,
		                               .parameter_count = MAX_ARGUMENT_REGISTERS };
	uint32_t count = 0;

	for (; count < MAX_ARGUMENT_REGISTERS && arch->locate_argument; count++) {
		struct tapline_argument_place place = { .size = sizeof(place) };

		if (!arch->locate_argument(&signature, count, &place) ||
		    place.register_count + place.part_count != 1)
			break;
		registers[count] = place.part_count ? place.parts[0].number : place.registers[0];
	}
	return count;
}
