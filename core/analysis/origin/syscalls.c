/* SPDX-License-Identifier: MIT */
#include "analysis/origin/syscalls.h"

#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>
#include <tapline/cursor.h>

#include "base/text.h"
#include "debug/type-dwarf.h"
#include "debug/variable.h"

static const struct {
	const char *name;
	int number;
} syscalls[] = {
#define SYSCALL(name) { #name, __NR_##name },
#include "syscall-names.h"
#undef SYSCALL
};

const char *syscall_name(int64_t number)
{
	for (size_t i = 0; i < COUNT_OF(syscalls); i++)
		if (syscalls[i].number == number)
			return syscalls[i].name;
	return NULL;
}

bool syscall_exists(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(syscalls); i++)
		if (strcmp(syscalls[i].name, name) == 0)
			return true;
	return false;
}

const char *syscall_name_in(const char *symbol)
{
	const char *mark = strstr(symbol, "sys_");

	/* After the machine's name, or "do" or "se" where that is an alias. */
	return text_matches_any("sys_*|__[a-z]*_sys_*", symbol) &&
	                       !text_starts_with(symbol, "__sys_")
	               ? mark + strlen("sys_")
	               : NULL;
}

/* The kernel has "new" before some names, and no version after others. */
static bool is_kernels_name(const char *own, const char *name)
{
	if (text_starts_with(own, "new") && !text_starts_with(name, "new"))
		own += strlen("new");
	return strcmp(own, name) == 0 ||
	       (strcmp(own, "umount") == 0 && strcmp(name, "umount2") == 0) ||
	       (text_starts_with(own, name) && strcmp(own + strlen(name), "64") == 0);
}

bool syscall_names_agree(const char *a, const char *b)
{
	return is_kernels_name(a, b) || is_kernels_name(b, a);
}

bool syscall_entry_is_foreign(const char *symbol)
{
	return strstr(symbol, "compat_") || strstr(symbol, "32_sys_");
}

struct callee *syscall_entry(struct callees *callees, struct object *kernel, const char *name)
{
	struct arena *arena = &callees->resolver.arena;
	symbol_list symbols = { 0 };

	object_find_symbols(kernel, arena_format(arena, "*sys_*%.5s*", name), true, arena,
	                    &symbols);
	/* A function that is exported, and has the prefix of a machine if there is any such. */
	for (int takes_plain = 0; takes_plain <= 1; takes_plain++) {
		LIST_EACH (symbol, &symbols) {
			const char *own = syscall_name_in(symbol->name);

			if (own && symbol->kind == SYMBOL_FUNCTION && is_kernels_name(own, name) &&
			    !syscall_entry_is_foreign(symbol->name) &&
			    (takes_plain || !text_matches_any("__do_*|__se_*|sys_*", symbol->name)))
				return callee_at(callees, kernel, symbol->address);
		}
	}
	return NULL;
}

/* The function with the call's own parameters, which the entry has inlined or calls. */
static struct instance *find_body(struct callees *callees, struct callee *entry, unsigned depth)
{
	struct function *function = entry ? callee_function(callees, entry) : NULL;

	if (!function)
		return NULL;
	LIST_EACH (instance, &function->instances)
		if (text_matches_any("__do_sys_*|__do_compat_sys_*", (*instance)->name))
			return *instance;
	LIST_EACH (call, callee_calls(callees, entry))
		if (depth > 0 && call->callee && syscall_name_in(call->callee->symbol))
			return find_body(callees, call->callee, depth - 1);
	return NULL;
}

static const char *number_text(struct arena *arena, uint64_t number, const struct type *type,
                               const char *name)
{
	unsigned bits = 8 * (unsigned)type_size(type);
	int64_t with_sign = tapline_sign_extend(number, bits);

	number = tapline_low_bits(number, bits);
	if (type->kind == TYPE_POINTER && !number)
		return "NULL";
	if (text_equal(type->name, "umode_t"))
		return arena_format(arena, "%#" PRIo64, number);
	if (with_sign == -100 && strstr(name, "fd"))
		return "AT_FDCWD";
	if (type->kind == TYPE_POINTER ||
	    text_matches_any("*flag*|prot|cmd|addr|start|mask", name) ||
	    (!type->is_signed && number > INT32_MAX && with_sign != -1))
		return arena_format(arena, "%#" PRIx64, number);
	return arena_format(arena, "%" PRId64, with_sign);
}

/* A buffer with a length has no end that could be seen. */
static bool is_text(const struct type *type, const char *name)
{
	return type->kind == TYPE_POINTER &&
	       ((type->target->is_char &&
	         !text_matches_any("*buf*|optval|value|list|u_msg_ptr", name)) ||
	        (type->target->kind == TYPE_VOID && text_equal(name, "data")));
}

const char *syscall_text(struct arena *arena, struct callees *callees, struct callee *entry,
                         const char *name, const struct syscall_arguments *arguments)
{
	struct instance *body = find_body(callees, entry, 2);
	Dwarf_Die declared = body ? die_origin(&body->die) : (Dwarf_Die){ 0 };
	string_list parts = { 0 };
	size_t word = 0;

	if (!body) {
		for (size_t i = 0; i < MAX_ARGUMENTS; i++)
			if (arguments->texts[i] && i < 2)
				LIST_ADD(arena, &parts, arguments->texts[i]);
		LIST_ADD(arena, &parts, "...");
		return arena_format(arena, "%s(%s)", name, text_join(arena, &parts, ", "));
	}
	unsigned word_size = object_describe(entry->object)->arch->word_size;

	DIE_EACH_CHILD (parameter, &declared) {
		const char *own = die_string(parameter, DW_AT_name);

		if (dwarf_tag(parameter) != DW_TAG_formal_parameter || !own ||
		    text_equal(own, "__unused"))
			continue;
		const struct type *type = debug_type_of(body->function->unit->debug, parameter);

		/* Where those that take two registers lie differs among machines. */
		if (word == MAX_ARGUMENTS || type_size(type) > word_size) {
			LIST_ADD(arena, &parts, "...");
			break;
		}
		LIST_ADD(arena, &parts,
		         arguments->texts[word] && is_text(type, own)
		                 ? arguments->texts[word]
		                 : number_text(arena, arguments->numbers[word], type, own));
		word++;
	}
	return arena_format(arena, "%s(%s)", name, text_join(arena, &parts, ", "));
}
