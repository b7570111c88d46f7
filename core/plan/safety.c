/* SPDX-License-Identifier: MIT */
/*
 * Whether a site is safe. It must be an instruction, which the arch plugin judges; this adds the
 * hazards that show only in what surrounds it. Two in the kernel are subtle.
 *
 * An instruction that may fault is known to the kernel by its address. A kprobe runs it elsewhere.
 *
 * The kernel optimises a kprobe by writing a jump over it and what follows, unless something
 * branches into those bytes. But it looks for such branches only in the code of the same symbol.
 * It overlooks those between a function and its cold part, and those of static keys that are off;
 * taking one then lands in the middle of the jump.
 */
#include "plan/safety.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "debug/code.h"
#include "object/kernel-tables.h"
#include "object/target.h"

/* The bytes that an optimised probe overwrites, after the first. */
struct window {
	struct object *object;
	uint64_t first, end;
};

static bool is_inside(const struct window *window, uint64_t address)
{
	return address >= window->first && address < window->end;
}

/* Whether the symbol's code has a branch into the window that is there whatever the keys say. */
static bool branches_into(const struct window *window, const struct symbol *symbol)
{
	struct tapline_code code = code_at(window->object, symbol->address, symbol->address);
	struct tapline_instruction instruction;

	for (; code.address - symbol->address < symbol->size &&
	       code_decode(window->object, &code, &instruction);
	     code_advance(&code, &instruction))
		if (instruction.flow == TAPLINE_FLOW_JUMP && instruction.has_target &&
		    is_inside(window, instruction.target) &&
		    !object_listed_target(window->object, LISTED_KEY, code.address))
			return true;
	return false;
}

static bool other_part_branches_into(const struct window *window, const struct symbol *own)
{
	const char *suffix = strstr(own->name, ".cold");
	/* gcc 8 numbers the cold parts. */
	bool is_numbered = !suffix && strstr(object_compiler(window->object), ") 8.");
	struct arena arena = { 0 };
	symbol_list parts = { 0 };
	bool found = false;

	object_find_symbols(
		window->object,
		suffix ? arena_substring(&arena, own->name, (size_t)(suffix - own->name))
		       : arena_format(&arena, "%s.cold%s", own->name, is_numbered ? "*" : ""),
		is_numbered, &arena, &parts);
	LIST_EACH (part, &parts)
		found = found || branches_into(window, part);
	arena_release(&arena);
	return found;
}

static bool is_entered_unseen(struct object *object, struct tapline_code code)
{
	struct window window = { object, code.address + 1,
		                 code.address +
		                         object_describe(object)->arch->optimized_probe_length };
	struct tapline_instruction instruction;
	bool is_listed = false;
	struct symbol own;
	unsigned covered = 0;

	for (; code.address < window.end && code_decode(object, &code, &instruction);
	     code_advance(&code, &instruction)) {
		/* The kernel cannot move these, so it leaves the probe a trap. */
		if (instruction.has_target &&
		    (instruction.conditional || instruction.flow == TAPLINE_FLOW_CALL))
			return false;
		is_listed |= covered++ > 0 && object_is_listed_target(object, code.address);
	}
	return covered > 1 && object_symbol_at(object, window.first - 1, &own) &&
	       (is_listed || other_part_branches_into(&window, &own)) &&
	       !branches_into(&window, &own);
}

static int refuse(struct tapline_error *error, const char *reason)
{
	tapline_error_set(error, ENOTSUP, "%s", reason);
	return tapline_fail_hint(error, "probe a neighbouring instruction, as FUNCTION+OFFSET");
}

/* Where no file has the kernel's code, its memory may show the instruction, if not the tables. */
static int check_in_memory(struct object *object, struct tapline_code code,
                           struct tapline_error *error)
{
	struct tapline_place place = { .size = sizeof(place) };
	const struct system *system = target_system(object_target(object));
	unsigned char bytes[128];

	if (object_place(object, code.address, &place, error) != 0)
		return -1;
	code.bytes = bytes;
	code.length = place.run_time_address
	                      ? system->read_kernel_memory(system, place.run_time_address, bytes,
	                                                   sizeof(bytes))
	                      : 0;
	if (code.length > 0)
		return object_describe(object)->arch->check_site(&code, error);
	tapline_error_set(error, ENOTSUP,
	                  "without the kernel's code, only a function's start is known to be safe");
	return tapline_fail_hint(error,
	                         "install the kernel's debuginfo, or give its vmlinux with -k");
}

bool follows_call_for_stack(struct object *object, uint64_t address)
{
	enum { CALL_LENGTH = 5 }; /* only x86 has -fsplit-stack */
	struct tapline_code code = code_at(object, address, address - CALL_LENGTH);
	struct tapline_instruction call;
	struct symbol callee;

	if (!code_decode(object, &code, &call) || call.flow != TAPLINE_FLOW_CALL ||
	    !call.has_target || call.length != CALL_LENGTH)
		return false;
	/* Other calls seldom stand right before a return, so a nameless callee is taken for it. */
	return !object_symbol_at(object, call.target, &callee) ||
	       text_starts_with(callee.name, "__morestack");
}

static int check_in_program(struct object *object, struct tapline_code code,
                            struct tapline_error *error)
{
	struct tapline_instruction instruction;

	if (!code_decode(object, &code, &instruction))
		return 0;
	/* Many kernels, 6.12 among them, make a probed call without its entry on that stack. */
	if (instruction.flow == TAPLINE_FLOW_CALL &&
	    target_has_shadow_stacks(object_target(object)))
		return refuse(error,
		              "a probe on a call would kill a program that has a shadow stack");
	if (instruction.flow == TAPLINE_FLOW_RETURN &&
	    object_describe(object)->arch->word_size == 4 &&
	    follows_call_for_stack(object, code.address))
		return refuse(error,
		              "__morestack reads this instruction, and a probe would mislead it");
	return 0;
}

int site_check(struct object *object, uint64_t start, uint64_t address, struct tapline_error *error)
{
	const struct tapline_arch *arch = object_describe(object)->arch;
	struct tapline_code code = code_at(object, start, address);

	/* A function that seems to start with data has no marks of its own. */
	if (object_is_data_among_code(object, address) && !object_is_data_among_code(object, start))
		return refuse(error,
		              "this is a constant among the code, which a probe would corrupt");
	if (!arch->check_site)
		return 0;
	if (arch->check_site(&code, error) != 0)
		return -1;
	if (!code.in_kernel)
		return check_in_program(object, code, error);
	if (code.length == 0 && address != start && arch->exception_entry_size)
		return check_in_memory(object, code, error);
	if (object_listed_target(object, LISTED_FIXUP, address))
		return refuse(error, "this instruction may fault, and under a kprobe the kernel "
		                     "would not recover");
	if (is_entered_unseen(object, code))
		return refuse(error, "the kernel would optimise a kprobe here into a jump that "
		                     "covers a branch's target");
	return 0;
}
