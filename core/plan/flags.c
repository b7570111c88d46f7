/* SPDX-License-Identifier: MIT */
/* Finds the names for a value's bits. */
#include <errno.h>
#include <string.h>
#include <tapline/cursor.h>

#include "debug/btf.h"
#include "debug/constants.h"
#include "lib/constants.h"
#include "plan/shaper.h"

/* The kernel's GFP_ flags are macros, but each version lists them in this tracepoint. */
#define GFP_EVENT "kmem/mm_page_alloc"
/* Such names go with flags, but are none. */
#define NOT_FLAGS "*_SHIFT|*_BIT|*_BITS|*_MASK|*_MAX|*_COUNT|*_NR|*_LAST"

/* In `resolver->flags`, beside the units. */
enum { OF_KERNEL = 1 };

static bool is_in_kernel(const struct lexical_scope *scope)
{
	return object_describe(scope->pos.object)->kind != TAPLINE_OBJECT_PROGRAM;
}

static struct type_body *read_gfp_flags(const struct lexical_scope *scope)
{
	struct resolver *resolver = scope->point->resolver;
	struct arena *arena = &resolver->arena;
	struct type_body *names = ARENA_NEW(arena, struct type_body);
	const struct system *system = target_system(resolver->target);
	const char *text = system->read_event_format
	                           ? system->read_event_format(system, arena, GFP_EVENT)
	                           : NULL;
	const char *call = text ? strstr(text, "__print_flags(") : NULL;
	const struct c_expression *parsed =
		call ? c_parse(arena, &call, position_arch(&scope->pos)->word_size) : NULL;
	struct constants flags = constants_of_table(arena, parsed ? parsed->first : NULL, 32);

	for (size_t i = 0; i < flags.count; i++)
		LIST_ADD(arena, &names->enumerators, flags.items[i]);
	return names;
}

const struct type_body *gfp_flags(const struct lexical_scope *scope)
{
	struct map *known = &scope->point->resolver->flags;

	if (!is_in_kernel(scope))
		return NULL;
	if (!map_get(known, OF_KERNEL, 0))
		map_put(known, OF_KERNEL, 0, read_gfp_flags(scope));
	return map_get(known, OF_KERNEL, 0);
}

/* The point's own unit first. BTF, if there is any, is far quicker to search than the others. */
static constant_list find_constants(const struct lexical_scope *scope, struct unit *unit,
                                    const char *prefix)
{
	struct tapline_error ignored;
	constant_list found = { 0 };

	if (unit)
		unit_find_constants(unit, prefix, &found);
	if (found.count > 0)
		return found;
	struct btf_file *btf = is_in_kernel(scope) ? resolver_btf(scope->point->resolver,
	                                                          scope->pos.object, &ignored)
	                                           : NULL;

	if (btf)
		btf_file_find_constants(btf, prefix, &found);
	else if (scope->pos.debug)
		debug_find_constants(scope->pos.debug, prefix, &found);
	return found;
}

static const constant_list *constants_of_prefix(const struct lexical_scope *scope,
                                                const char *prefix)
{
	struct resolver *resolver = scope->point->resolver;
	struct unit *unit = scope->pos.instance ? scope->pos.instance->function->unit : NULL;
	uintptr_t owner = unit ? (uintptr_t)unit : (uintptr_t)scope->pos.object;
	uint64_t hash = hash_bytes(prefix, strlen(prefix));

	if (!map_get(&resolver->flags, owner, hash)) {
		constant_list found = find_constants(scope, unit, prefix);

		map_put(&resolver->flags, owner, hash,
		        arena_copy(&resolver->arena, &found, sizeof(found)));
	}
	return map_get(&resolver->flags, owner, hash);
}

static bool comes_before(const struct tapline_constant *flag, const struct tapline_constant *other)
{
	int more = __builtin_popcountll(flag->value) - __builtin_popcountll(other->value);

	return more != 0 ? more > 0 : flag->value < other->value;
}

/* Names for several bits go first; of equal ones, the first to be defined. */
static struct type_body *flags_among(struct arena *arena, const constant_list *constants,
                                     const char *prefix, unsigned bits)
{
	struct type_body *names = ARENA_NEW(arena, struct type_body);
	constant_list *flags = &names->enumerators;

	LIST_EACH (constant, constants) {
		struct tapline_constant flag = { constant->name,
			                         tapline_low_bits(constant->value, bits) };
		size_t index = flags->count;

		if (!text_starts_with(flag.name, prefix) ||
		    (text_matches_any(NOT_FLAGS, flag.name) && !strstr(prefix, "MASK")) ||
		    (flag.value != constant->value &&
		     (uint64_t)tapline_sign_extend(flag.value, bits) != constant->value))
			continue;
		LIST_ADD(arena, flags, flag);
		for (; index > 0 && comes_before(&flag, &flags->items[index - 1]); index--)
			flags->items[index] = flags->items[index - 1];
		flags->items[index] = flag;
	}
	return names;
}

const struct type_body *flags_of_prefix(const struct lexical_scope *scope, const struct type *type,
                                        const char *prefix, unsigned bits)
{
	struct arena *arena = scope->pos.arena;

	if (is_in_kernel(scope) && text_matches_any("GFP|GFP_|__GFP|__GFP_", prefix))
		return gfp_flags(scope);
	const struct type_body *names =
		flags_among(arena, &type_body(type)->enumerators, prefix, bits);

	if (names->enumerators.count == 0 && *prefix)
		names = flags_among(arena, constants_of_prefix(scope, prefix), prefix, bits);
	if (names->enumerators.count > 0)
		return names;
	if (!*prefix) {
		tapline_error_set(scope->error, EINVAL, "%s has no enumerators to name its bits",
		                  type_spelling(arena, type));
		tapline_error_hint(scope->error, "say how their names begin, as in :flags(O_)");
		return NULL;
	}
	tapline_error_set(scope->error, ENOENT, "%s has no enumerator or macro that begins with %s",
	                  object_describe(scope->pos.object)->name, prefix);
	tapline_error_hint(
		scope->error,
		"debuginfo holds macros only if it was compiled with -g3; :x shows the bits");
	return NULL;
}
