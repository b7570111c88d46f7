/* SPDX-License-Identifier: MIT */
/*
 * Looks in the debuginfo first: the index names the units, and each is scanned for compiled and
 * inlined instances. The symbol table then adds what only it knows, such as aliases, IFUNCs and
 * assembly code. A function found both ways counts once, by its entry address.
 */
#include "plan/copies.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "debug/index.h"
#include "object/demangle.h"

struct search {
	struct resolver *resolver;
	struct arena *arena;
	struct object *object;
	struct debug *debug;
	const struct probe_point *point;
	const char *last_part; /* of the function's name, after any C++ scopes */
	unit_list units;
	struct unit *unit; /* being scanned */
	struct map seen;   /* units, functions and entry addresses */
	copy_list *copies;
	const char *other_file; /* where a copy is that the point's file ruled out */
};

struct known_copies {
	const char *question;
	copy_list copies;
	const char *other_file;
	bool is_described; /* by some unit, even if no copy was taken */
};

enum { SEEN_UNIT, SEEN_FUNCTION, SEEN_ENTRY };

static const char *last_part_of(const char *name)
{
	const char *last = name;
	int depth = 0;

	for (const char *at = name; *at && !text_starts_with(last, "operator"); at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (depth == 0 && at[0] == ':' && at[1] == ':')
			last = at + 2;
	}
	return last;
}

static bool fits(const struct search *search, const char *wanted, const char *name)
{
	if (search->point->is_glob)
		return fnmatch(wanted, name, 0) == 0;
	return strcmp(wanted, name) == 0;
}

/* A template's name fits with its arguments or without. */
static bool fits_last_part(const struct search *search, const char *name)
{
	size_t length = name ? index_name_length(name) : 0;

	return name && (fits(search, search->last_part, name) ||
	                (name[length] && fits(search, search->last_part,
	                                      arena_substring(search->arena, name, length))));
}

static bool fits_scopes(const struct search *search, const char *qualified)
{
	const char *wanted = search->point->function;
	const char *spellings[] = { qualified,
		                    source_name_without_templates(search->arena, qualified) };

	if (wanted == search->last_part)
		return true;
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		const char *tail = arena_format(search->arena, "::%s", spellings[i]);

		if (text_starts_with(wanted, "::") && fits(search, wanted, tail))
			return true;
		for (; tail; tail = strstr(tail + 2, "::"))
			if (fits(search, wanted, tail + 2))
				return true;
	}
	return false;
}

static void add_instance(struct search *search, struct instance *instance, const char *name)
{
	const char *file = search->point->file;
	uint64_t entry =
		instance->caller ? instance->entry : function_symbol_start(instance->function);

	if (file && !path_matches(instance->declared.file, file))
		search->other_file = instance->declared.file;
	else if (!instance->caller || !search->resolver->no_inlines)
		LIST_ADD(search->arena, search->copies, { name, instance, entry });
}

/* The kernel keeps the code of a weak function that another has replaced, but not its symbol. */
static bool is_overridden(const struct search *search, struct function *function)
{
	struct symbol symbol;

	return object_describe(search->object)->kind == TAPLINE_OBJECT_KERNEL &&
	       die_flag(&function->die, DW_AT_external) &&
	       !object_symbol_at(search->object, function->entry, &symbol);
}

static void consider_code(void *context, const struct scanned *scanned)
{
	struct search *search = context;

	if (!fits_last_part(search, die_string(scanned->die, DW_AT_name)))
		return;
	struct function *function = unit_function(search->unit, scanned->function);

	/*
	 * Every unit that uses a C++ inline function describes the one copy that the linker kept.
	 */
	if (!function || !map_first_sight(&search->seen, function->entry, SEEN_FUNCTION) ||
	    is_overridden(search, function))
		return;
	function_load(function);
	LIST_EACH (each, &function->instances) {
		struct instance *instance = *each;

		if (!fits_last_part(search, instance->name))
			continue;
		const char *name = die_qualified_name(search->arena, &instance->die);

		if (!name)
			continue;
		if ((fits_scopes(search, name) ||
		     fits_scopes(search, die_written_name(search->arena, &instance->die))) &&
		    (instance->caller ||
		     map_first_sight(&search->seen, function_symbol_start(function), SEEN_ENTRY)))
			add_instance(search, instance, name);
	}
}

static void add_units_of(struct search *search, const char *name)
{
	unit_list units = index_find(search->debug, INDEX_FUNCTION, name, search->arena);

	LIST_EACH (unit, &units)
		if (map_first_sight(&search->seen, (uintptr_t)*unit, SEEN_UNIT))
			LIST_ADD(search->arena, &search->units, *unit);
}

struct glob_matches {
	const struct search *search;
	string_list names;
};

static void match_glob(void *context, const char *name)
{
	struct glob_matches *matches = context;
	struct arena *arena = matches->search->arena;

	if (fits_last_part(matches->search, name))
		LIST_ADD(arena, &matches->names, arena_string(arena, name));
}

static void search_debuginfo(struct search *search)
{
	const struct reporter *reporter = resolver_reporter(search->resolver);
	struct glob_matches matches = { search, { 0 } };

	if (search->point->is_glob)
		index_each_name(search->debug, INDEX_FUNCTION, match_glob, &matches);
	else
		add_units_of(search, search->last_part);
	LIST_EACH (name, &matches.names)
		add_units_of(search, *name);
	for (size_t i = 0; i < search->units.count && !report_interrupted(reporter); i++) {
		search->unit = search->units.items[i];
		if (!unit_search_code(search->unit,
		                      search->point->is_glob ? NULL : search->last_part,
		                      consider_code, search))
			index_report_corruption(search->debug);
		report_progress(reporter, "finding copies", i + 1, search->units.count);
	}
}

/* Fragments of functions are not entered by calls. */
static bool is_fragment(const char *name)
{
	return strstr(name, ".cold") || strstr(name, ".part.");
}

/* Aliases, mangled names, IFUNCs and assembly code are known by their symbols alone. */
static int search_symbols(struct search *search, const char *name, bool is_glob,
                          struct tapline_error *error)
{
	symbol_list symbols = { 0 };

	object_find_symbols(search->object, name, is_glob, search->arena, &symbols);
	LIST_EACH (symbol, &symbols) {
		uint64_t entry = symbol->address;

		if (symbol->kind == SYMBOL_DATA ||
		    (is_fragment(symbol->name) && !is_fragment(name)))
			continue;
		if (symbol->kind == SYMBOL_IFUNC &&
		    object_resolve_ifunc(search->object, symbol, &entry, error) != 0) {
			if (!is_glob)
				return -1;
			report_warning(resolver_reporter(search->resolver), "%s", error->message);
			continue;
		}
		if (!map_first_sight(&search->seen, entry, SEEN_ENTRY))
			continue;
		struct function *function =
			search->debug ? debug_function_starting_at(search->debug, entry) : NULL;
		const char *shown = symbol_demangle(search->arena, symbol->name, false);

		if (function)
			add_instance(search, function_load(function), shown);
		else if (!search->point->file)
			LIST_ADD(search->arena, search->copies, { shown, NULL, entry });
	}
	return 0;
}

static bool offer_symbol(void *context, const struct symbol *symbol)
{
	if (symbol->kind != SYMBOL_DATA && !is_fragment(symbol->name) &&
	    !symbol_is_mangled(symbol->name))
		suggestions_offer(context, symbol->name);
	return true;
}

static const char *where_else(enum tapline_object_kind kind)
{
	if (kind == TAPLINE_OBJECT_KERNEL)
		return "name a module with -m, or a program with -x";
	if (kind == TAPLINE_OBJECT_MODULE)
		return "leave out -m for one of the kernel's own";
	return "name a library with -x to probe one of its own";
}

static string_list modules_with(struct resolver *resolver, struct object *object,
                                const struct probe_point *point)
{
	if (object_describe(object)->kind != TAPLINE_OBJECT_KERNEL || !object_is_running(object))
		return (string_list){ 0 };
	return target_modules_with(resolver->target, point->function, &resolver->arena);
}

static bool hint_modules(struct resolver *resolver, struct object *object,
                         const struct probe_point *point, struct tapline_error *error)
{
	string_list modules = modules_with(resolver, object, point);

	if (modules.count > 0)
		tapline_error_hint(error, "it is in a module: put -m %.900s before the probe",
		                   text_join(&resolver->arena, &modules, " or -m "));
	return modules.count > 0;
}

static int refuse_unknown(struct resolver *resolver, struct object *searched,
                          const struct probe_point *point, const struct known_copies *answer,
                          struct tapline_error *error)
{
	const struct tapline_object *object = object_describe(searched);
	struct debug *debug = resolver_debug(resolver, searched, NULL);
	struct suggestions near = { .wanted = last_part_of(point->function) };
	struct tapline_error reason;

	if (answer->other_file) {
		tapline_error_set(error, ENOENT, "%s is not in %s", point->function, point->file);
		return tapline_fail_hint(error, "there is one in %s", answer->other_file);
	}
	if (resolver->no_inlines && answer->is_described) {
		tapline_error_set(error, ENOENT, "%s is inlined everywhere", point->function);
		return tapline_fail_hint(error, "leave out --no-inlines");
	}
	tapline_error_set(error, ENOENT, "there is no function %s in %s", point->function,
	                  object->kind == TAPLINE_OBJECT_KERNEL ? "the kernel" : object->name);
	if (object_hint_unknown_function(searched, point->function, error) ||
	    hint_modules(resolver, searched, point, error))
		return -1;
	if (debug)
		index_suggest(debug, INDEX_FUNCTION, &near);
	object_each_symbol(searched, offer_symbol, &near);
	const char *guess = suggestions_hint(&near, error)
	                            ? arena_format(&resolver->arena, "%s\n", error->hint)
	                            : "";

	if (!resolver_debug(resolver, searched, &reason))
		return tapline_fail_hint(
			error, "%.400sstatic and inlined functions need debuginfo: %.200s\n%.350s",
			guess, reason.message, reason.hint);
	if (*guess)
		return -1;
	return tapline_fail_hint(error, "`tapline probe -F` lists the functions; %s",
	                         where_else(object->kind));
}

static int compare_copies(const void *a, const void *b)
{
	return COMPARE(((const struct copy *)a)->entry, ((const struct copy *)b)->entry);
}

static int search_copies(struct resolver *resolver, struct object *object,
                         const struct probe_point *point, struct known_copies *answer,
                         struct tapline_error *error)
{
	struct search search = { resolver,
		                 &resolver->arena,
		                 object,
		                 resolver_debug(resolver, object, point->file ? error : NULL),
		                 point,
		                 last_part_of(point->function),
		                 .copies = &answer->copies };

	if (!search.debug && point->file)
		return -1;
	if (search.debug)
		search_debuginfo(&search);
	int result = search_symbols(&search, point->function, point->is_glob, error);

	if (result == 0 && !search.debug && !point->is_glob)
		result = search_symbols(
			&search, arena_format(search.arena, "%s.*", point->function), true, error);
	if (result == 0 && report_interrupted(resolver_reporter(resolver)))
		result = tapline_fail(error, EINTR, "interrupted");
	if (search.other_file)
		answer->other_file = search.other_file;
	answer->is_described |= search.units.count > 0;
	LIST_SORT(&answer->copies, compare_copies);
	map_release(&search.seen);
	return result;
}

/*
 * From Linux 6.10 on an allocator is a macro around NAME_noprof, which may in turn be a macro
 * around _NAME_noprof. People still write, and mean, NAME.
 */
static int search_spellings(struct resolver *resolver, struct object *object,
                            const struct probe_point *point, struct known_copies *answer,
                            struct tapline_error *error)
{
	const char *names[] = { point->function,
		                arena_format(&resolver->arena, "%s_noprof", point->function),
		                arena_format(&resolver->arena, "_%s_noprof", point->function) };
	size_t count =
		object_describe(object)->kind == TAPLINE_OBJECT_PROGRAM ? 1 : COUNT_OF(names);
	struct probe_point spelled = *point;

	for (size_t i = 0; i < count && answer->copies.count == 0; i++) {
		spelled.function = names[i];
		if (search_copies(resolver, object, &spelled, answer, error) != 0)
			return -1;
	}
	return 0;
}

/* Probes on many lines of one function each ask for it, and a search scans whole units. */
static const struct known_copies *ask(struct resolver *resolver, struct object *object,
                                      const struct probe_point *point, struct tapline_error *error)
{
	const char *question =
		arena_format(&resolver->arena, "%d%d%s\n%s", point->is_glob, resolver->no_inlines,
	                     point->function, point->file ? point->file : "");
	uint64_t hash = hash_bytes(question, strlen(question));
	struct known_copies *answer = map_get(&resolver->copies, (uintptr_t)object, hash);

	if (!answer || strcmp(answer->question, question) != 0) {
		answer = ARENA_NEW(&resolver->arena, struct known_copies);
		answer->question = question;
		if (search_spellings(resolver, object, point, answer, error) != 0)
			return NULL;
		map_put(&resolver->copies, (uintptr_t)object, hash, answer);
	}
	return answer;
}

int copies_find(struct resolver *resolver, struct object *object, const struct probe_point *point,
                copy_list *copies, struct tapline_error *error)
{
	const struct known_copies *answer = ask(resolver, object, point, error);

	if (!answer)
		return -1;
	if (answer->copies.count == 0)
		return refuse_unknown(resolver, object, point, answer, error);
	LIST_EACH (copy, &answer->copies)
		LIST_ADD(&resolver->arena, copies, *copy);
	return 0;
}

struct object *copies_home(struct resolver *resolver, struct object *object,
                           const struct probe_point *point)
{
	struct tapline_error ignored;

	if (object_describe(object)->kind != TAPLINE_OBJECT_KERNEL)
		return object;
	const struct known_copies *answer = ask(resolver, object, point, &ignored);

	if (!answer || answer->copies.count > 0)
		return object;
	string_list modules = modules_with(resolver, object, point);
	struct object *module = modules.count == 1
	                                ? target_module(resolver->target, *modules.items, &ignored)
	                                : NULL;

	return module ? module : object;
}
