/* SPDX-License-Identifier: MIT */
/*
 * Most kernels enter a system call by a wrapper that takes only the saved registers. The names and
 * types of the arguments are those of its body, __do_sys_NAME, which is usually inlined.
 */
#include "analysis/graph/syscall.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "debug/type-dwarf.h"
#include "plan/copies.h"

enum { MAX_ARGUMENTS = 6 };

/* Pointers to characters that are no strings, or none yet as the call begins. */
#define BUFFERS "*buf*|*list|*val|*value|vec|*_ptr|*addr|log"

struct entries {
	struct arena *arena;
	struct object *kernel;
	const char *prefix;
};

static bool has_entry(const struct entries *entries, const char *name)
{
	symbol_list symbols = { 0 };

	object_find_symbols(entries->kernel,
	                    arena_format(entries->arena, "%s%s", entries->prefix, name), false,
	                    entries->arena, &symbols);
	return symbols.count > 0;
}

/* Where 32-bit programs have wrappers of their own, the native ones have 64 in their names. */
static struct entries find_entries(struct arena *arena, struct object *kernel)
{
	struct entries entries = { arena, kernel, "sys_" };
	symbol_list wrappers = { 0 };

	if (!has_entry(&entries, "chdir"))
		object_find_symbols(kernel, "__*_sys_chdir", true, arena, &wrappers);
	LIST_EACH (wrapper, &wrappers)
		if (!text_matches_any("__do_*|__se_*|__*___*", wrapper->name) &&
		    !strstr(entries.prefix, "64"))
			entries.prefix = arena_substring(arena, wrapper->name,
			                                 strlen(wrapper->name) - strlen("chdir"));
	return entries;
}

/* The kernel keeps the plain names of some calls for their first versions. */
static const char *name_in_kernel(const struct entries *entries, const char *name)
{
	const char *newer = arena_format(entries->arena, "new%s", name);

	if (text_equal(name, "umount2"))
		name = "umount";
	if (text_equal(name, "sendfile") && object_describe(entries->kernel)->arch->word_size == 8)
		name = "sendfile64";
	if (has_entry(entries, newer))
		return newer;
	return has_entry(entries, name) ? name : NULL;
}

static const char *successor_of(const struct entries *entries, const char *name)
{
	static const char *const successors[][2] = {
		{ "stat|lstat|fstat", "newfstatat" },
		{ "fork|vfork", "clone" },
		{ "rmdir", "unlinkat" },
		{ "creat", "openat" },
		{ "access", "faccessat" },
		{ "chmod", "fchmodat" },
		{ "chown|lchown", "fchownat" },
		{ "dup2", "dup3" },
		{ "pipe", "pipe2" },
		{ "poll|pause", "ppoll" },
		{ "select", "pselect6" },
		{ "epoll_wait", "epoll_pwait" },
		{ "nanosleep", "clock_nanosleep" },
	};
	const char *successor = arena_format(entries->arena, "%sat", name);

	for (size_t i = 0; i < COUNT_OF(successors); i++)
		if (text_matches_any(successors[i][0], name))
			successor = successors[i][1];
	return has_entry(entries, successor) ? successor : NULL;
}

/* The text that reads an argument. `offset` is its place among the saved registers, if any. */
static const char *argument_text(struct arena *arena, const struct tapline_arch *arch,
                                 const char *name, const struct type *type, const uint32_t *offset)
{
	uint32_t size = (uint32_t)type_size(type);
	bool is_string = type->kind == TYPE_POINTER && type->target->is_char &&
	                 !text_matches_any(BUFFERS, name);
	const char *place = name;

	if (offset)
		place = arena_format(arena, "+%" PRIu32 "($arg1)",
		                     *offset + (arch->big_endian ? arch->word_size - size : 0));
	if (is_string)
		return arena_format(arena, "%s=+0(%s):ustring", name, place);
	return arena_format(arena, "%s=%s:%c%" PRIu32, name, place,
	                    type->kind == TYPE_POINTER ? 'x'
	                    : type->is_signed          ? 's'
	                                               : 'u',
	                    8 * size);
}

static bool takes_saved_registers(struct callees *callees, struct object *kernel,
                                  const struct probe_point *point)
{
	struct tapline_error ignored;
	callee_list entries = { 0 };

	callees_find(callees, kernel, point, &entries, &ignored);
	struct function *function = entries.count ? callee_function(callees, *entries.items) : NULL;

	if (function)
		DIE_EACH_CHILD (child, &function->die)
			if (dwarf_tag(child) == DW_TAG_formal_parameter)
				return text_equal(die_string(child, DW_AT_name), "regs");
	return false;
}

/* Gives the call's own arguments, as those of a probe. */
static struct probe_spec own_arguments(struct callees *callees, struct object *kernel,
                                       const struct probe_point *entry, const char *name)
{
	struct arena *arena = &callees->resolver.arena;
	const struct tapline_arch *arch = object_describe(kernel)->arch;
	struct probe_point body = { .function = arena_format(arena, "__do_sys_%s", name) };
	const uint32_t *offsets = arch->syscall_argument_offsets;
	bool is_wrapped = takes_saved_registers(callees, kernel, entry);
	struct tapline_error ignored;
	struct probe_spec spec = { 0 };
	copy_list copies = { 0 };
	const char *text = entry->function;
	size_t count = 0;

	if (copies_find(&callees->resolver, kernel, &body, &copies, &ignored) != 0 ||
	    !copies.items->instance || (is_wrapped && !offsets))
		return spec;
	struct debug *debug = copies.items->instance->function->unit->debug;
	Dwarf_Die origin = die_origin(&copies.items->instance->die);

	DIE_EACH_CHILD (child, &origin) {
		const char *parameter = die_string(child, DW_AT_name);

		if (dwarf_tag(child) == DW_TAG_formal_parameter && parameter &&
		    count < MAX_ARGUMENTS && !text_equal(parameter, "__unused"))
			text = arena_format(arena, "%s %s", text,
			                    argument_text(arena, arch, parameter,
			                                  debug_type_of(debug, child),
			                                  is_wrapped ? &offsets[count++] : NULL));
	}
	return spec_parse(arena, text, &spec, &ignored) == 0 ? spec : (struct probe_spec){ 0 };
}

bool syscall_adapt_probe(struct callees *callees, struct object *kernel, struct probe_spec *spec,
                         const char **successor)
{
	struct arena *arena = &callees->resolver.arena;
	const char *asked = spec->point.function;

	if (object_describe(kernel)->kind != TAPLINE_OBJECT_KERNEL || spec->point.file)
		return false;
	struct entries entries = find_entries(arena, kernel);
	const char *name = name_in_kernel(&entries, asked);

	if (!name)
		return false;
	*successor = successor_of(&entries, asked);
	spec->event = spec->event ? spec->event : asked;
	spec->point.function = arena_format(arena, "%s%s", entries.prefix, name);
	struct probe_spec own = own_arguments(callees, kernel, &spec->point, name);

	if (spec->arguments.count == 0) {
		spec->arguments = own.arguments;
		return true;
	}
	spec->arguments.items = arena_copy(arena, spec->arguments.items,
	                                   spec->arguments.count * sizeof(*spec->arguments.items));
	LIST_EACH (argument, &spec->arguments)
		LIST_EACH (known, &own.arguments)
			if (text_equal(argument->text, known->name))
				*argument = *known;
	return true;
}
