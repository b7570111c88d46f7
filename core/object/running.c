/* SPDX-License-Identifier: MIT */
/* What the running kernel tells of itself and its modules: build-ids and symbols. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "object/private.h"

/* The distance between made-up addresses, where the real ones are hidden. */
enum { MADE_UP_SPACING = 0x4000 };

struct build_id running_build_id(const struct target *target, struct arena *arena,
                                 const char *module)
{
	const char *path =
		module ? arena_format(arena, "/sys/module/%s/notes/.note.gnu.build-id", module)
		       : "/sys/kernel/notes";
	size_t length = 0;
	const char *notes = target_read_kernel_file(target, arena, path, &length);

	return build_id_in_notes(
		tapline_cursor_over(notes, notes ? length : 0, target->system->big_endian));
}

/* kallsyms also shows BPF programs and trampolines as if they were in modules. */
bool running_has_module(const struct target *target, struct arena *arena, const char *name)
{
	return target_read_kernel_file(target, arena,
	                               arena_format(arena, "/sys/module/%s/initstate", name), NULL);
}

static bool take_if_wanted(void *context, struct kernel_symbol symbol)
{
	struct kernel_symbol *wanted = context;

	if (strcmp(symbol.name, wanted->name) != 0)
		return true;
	wanted->address = symbol.address;
	return false;
}

uint64_t running_address_of(const struct target *target, const char *name)
{
	struct kernel_symbol wanted = { .name = name };

	target->system->each_kernel_symbol(target->system, take_if_wanted, &wanted);
	return wanted.address;
}

static bool keep(void *context, struct kernel_symbol symbol)
{
	struct target *target = context;

	symbol.name = arena_string(&target->arena, symbol.name);
	symbol.module = arena_string(&target->arena, symbol.module);
	LIST_ADD(&target->arena, &target->kallsyms, symbol);
	return true;
}

const kernel_symbol_list *running_symbols(struct target *target)
{
	if (!target->has_read_kallsyms)
		target->system->each_kernel_symbol(target->system, keep, target);
	target->has_read_kallsyms = true;
	return &target->kallsyms;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(((const struct symbol *)a)->address, ((const struct symbol *)b)->address);
}

/* kallsyms tells no sizes: a symbol lasts until the next. */
static void measure(symbol_list *symbols)
{
	uint64_t end = 0;

	for (size_t i = symbols->count; i-- > 1;) {
		struct symbol *symbol = &symbols->items[i - 1];

		if (symbol[1].address != symbol->address)
			end = symbol[1].address;
		/* What follows the last function may be far away. */
		if (end && end - symbol->address < (1 << 20))
			symbol->size = end - symbol->address;
	}
}

static bool is_function(const struct kernel_symbol *symbol)
{
	return strchr("tTwW", symbol->type) && !symbol_is_scaffolding(symbol->name);
}

string_list target_modules_with(struct target *target, const char *function, struct arena *arena)
{
	const kernel_symbol_list *all = running_symbols(target);
	string_list modules = { 0 };

	LIST_EACH (symbol, all) {
		if (!symbol->module || !is_function(symbol) ||
		    string_list_has(&modules, symbol->module))
			continue;
		/* An optimised copy is NAME.isra.0 or the like. */
		const char *plain =
			arena_substring(arena, symbol->name, strcspn(symbol->name, "."));

		if ((fnmatch(function, plain, 0) == 0 || fnmatch(function, symbol->name, 0) == 0) &&
		    running_has_module(target, arena, symbol->module))
			LIST_ADD(arena, &modules, symbol->module);
	}
	return modules;
}

static bool belongs_to(const struct object *object, const struct kernel_symbol *symbol)
{
	if (tolower((unsigned char)symbol->type) == 'a' || symbol->name[0] == '$')
		return false;
	if (object->description.kind == TAPLINE_OBJECT_KERNEL)
		return !symbol->module;
	return text_equal(symbol->module, object->description.name);
}

const symbol_list *object_kallsyms(struct object *object)
{
	const struct tapline_arch *arch = object->description.arch;
	symbol_list *symbols = &object->kallsyms;

	if (symbols->items)
		return symbols;
	const kernel_symbol_list *all = running_symbols(object->target);

	symbols->items = ARENA_ARRAY(&object->arena, struct symbol, all->count + 1);
	object->addresses_hidden = all->count > 0 && all->items[all->count - 1].address == 0;
	LIST_EACH (line, all) {
		if (!belongs_to(object, line))
			continue;
		bool is_code = is_function(line);
		uint64_t value = object->addresses_hidden
		                         ? (uint64_t)(symbols->count + 1) * MADE_UP_SPACING
		                         : line->address;

		symbols->items[symbols->count++] = (struct symbol){
			.name = line->name,
			.kind = is_code ? SYMBOL_FUNCTION : SYMBOL_DATA,
			.global = isupper((unsigned char)line->type),
			.address =
				is_code && arch->code_address ? arch->code_address(value) : value,
			.value = value,
		};
	}
	/* The kernel's own come in order already. */
	if (object->description.kind == TAPLINE_OBJECT_MODULE)
		LIST_SORT(symbols, compare_addresses);
	measure(symbols);
	return symbols;
}
