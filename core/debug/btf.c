/* SPDX-License-Identifier: MIT */
/* Opening BTF, and deciding whether a prototype can be trusted. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "debug/btf-private.h"
#include "object/target.h"

enum { MODULE_SAMPLE = 16 };

static bool bind_library(struct btf_file *file)
{
	void *library = optional_library("libbpf.so.1");

	if (!library)
		library = optional_library("libbpf.so.0");
	return OPTIONAL_BIND(library, file, libbpf_set_print) &&
	       OPTIONAL_BIND(library, file, libbpf_get_error) &&
	       OPTIONAL_BIND(library, file, btf__parse_split) &&
	       OPTIONAL_BIND(library, file, btf__free) &&
	       OPTIONAL_BIND(library, file, btf__type_by_id) &&
	       OPTIONAL_BIND(library, file, btf__name_by_offset);
}

static struct btf *parse(struct btf_file *file, struct object *object, struct btf *base,
                         struct tapline_error *error)
{
	const struct tapline_object *description = object_describe(object);
	const char *name =
		description->kind == TAPLINE_OBJECT_KERNEL ? "the kernel" : description->name;
	const char *path = object_btf_path(object);

	if (!path) {
		tapline_error_set(error, ENOENT, "%s has no BTF", name);
		return NULL;
	}
	if (!bind_library(file)) {
		tapline_error_set(error, ENOTSUP,
		                  "reading BTF takes libbpf 0.3 or later, which is not installed");
		return NULL;
	}
	file->libbpf_set_print(NULL);
	struct btf *btf = file->btf__parse_split(path, base);
	/* Before 1.0, libbpf returns an error in the pointer. */
	int code = (int)-file->libbpf_get_error(btf);

	if (code == 0)
		return btf;
	tapline_error_set(error, code, "libbpf cannot read the BTF of %s: %s", name,
	                  strerror(code));
	return NULL;
}

/* The function that tells this has another name in each era of libbpf. */
static uint32_t count_types(const struct btf_file *file, const struct btf *btf)
{
	uint32_t count = 1;

	while (file->btf__type_by_id(btf, count))
		count++;
	return count;
}

static size_t count_functions(struct btf_file *file, const char *name, bool is_glob,
                              struct symbol *last)
{
	symbol_list found = { 0 };
	size_t count = 0;

	object_find_symbols(file->object, name, is_glob, &file->arena, &found);
	LIST_EACH (symbol, &found) {
		if (symbol->kind != SYMBOL_FUNCTION)
			continue;
		*last = *symbol;
		count++;
	}
	return count;
}

/*
 * A module's BTF refers to the kernel's by position, and names no build. On top of another build's,
 * its names come out as fragments.
 */
static bool fits_base(struct btf_file *file)
{
	unsigned tried = 0;
	unsigned found = 0;
	struct symbol symbol;

	for (uint32_t i = file->first_own; i < file->count && tried < MODULE_SAMPLE; i++) {
		const struct btf_type *entry = btf_file_entry(file, i);

		if (!btf_is_func(entry))
			continue;
		tried++;
		found += count_functions(file, btf_file_text(file, entry->name_off), false,
		                         &symbol) > 0;
	}
	return 2 * found >= tried;
}

static int load(struct btf_file *file, struct tapline_error *error)
{
	const struct tapline_object *description = object_describe(file->object);

	if (description->kind == TAPLINE_OBJECT_MODULE) {
		struct object *kernel = target_kernel_of(file->object, error);

		file->base = kernel ? parse(file, kernel, NULL, error) : NULL;
		if (!file->base)
			return -1;
	}
	file->own = parse(file, file->object, file->base, error);
	if (!file->own)
		return -1;
	file->first_own = file->base ? count_types(file, file->base) : 1;
	file->count = count_types(file, file->own);
	if (file->base && !fits_base(file))
		return tapline_fail(error, ESTALE,
		                    "the BTF of %s is for another build of the kernel",
		                    description->name);
	return 0;
}

struct btf_file *btf_file_open(struct object *object, struct tapline_error *error)
{
	struct btf_file *file = heap_alloc(1, sizeof(*file));

	file->object = object;
	if (load(file, error) == 0)
		return file;
	btf_file_close(file);
	return NULL;
}

void btf_file_close(struct btf_file *file)
{
	if (!file)
		return;
	if (file->own)
		file->btf__free(file->own);
	if (file->base)
		file->btf__free(file->base);
	map_release(&file->types);
	map_release(&file->functions);
	arena_release(&file->arena);
	free(file);
}

/* BTF knows a function by its name alone, and does not say what the compiler made of it. */
static const char *doubt_about(struct btf_file *file, const char *name)
{
	struct symbol symbol = { 0 };
	struct symbol clone;

	if (strchr(name, '.'))
		return "it is an optimised copy, whose parameters may have been moved or dropped";
	if (count_functions(file, name, false, &symbol) > 1)
		return "several functions have that name, and BTF does not tell them apart";
	if (symbol.global)
		return NULL;
	if (strstr(object_compiler(file->object), "clang"))
		return "it is static, and clang may drop a static function's parameters";
	for (size_t i = 0; i < 2; i++)
		if (count_functions(
			    file,
			    arena_format(&file->arena, "%s.%s.0", name, i ? "isra" : "constprop"),
			    false, &clone) > 0)
			return "an optimised function has that name too, and BTF does not tell "
			       "them apart";
	return NULL;
}

/* What `functions` holds for a name: an entry, a namesake's, and the first of the entry's group. */
enum { SLOT_ENTRY, SLOT_NAMESAKE, SLOT_GROUP };

static const void *function_slot(const struct btf_file *file, const char *name, unsigned slot)
{
	return map_get(&file->functions, hash_bytes(name, strlen(name)), slot);
}

/* pahole writes one source file at a time: its new types, and then a group of its functions. */
static void index_functions(struct btf_file *file)
{
	const struct btf_type *group = NULL;
	const char *previous = "";
	size_t count = 0;
	size_t descents = 0;

	for (uint32_t i = file->first_own; i < file->count; i++) {
		const struct btf_type *entry = btf_file_entry(file, i);

		if (!btf_is_func(entry)) {
			group = btf_is_func_proto(entry) ? group : NULL;
			continue;
		}
		const char *name = btf_file_text(file, entry->name_off);
		uint64_t hash = hash_bytes(name, strlen(name));
		bool is_known = map_get(&file->functions, hash, SLOT_ENTRY) != NULL;

		group = group ? group : entry;
		map_put(&file->functions, hash, is_known ? SLOT_NAMESAKE : SLOT_ENTRY,
		        (void *)entry);
		map_put(&file->functions, hash, SLOT_GROUP, (void *)group);
		count++;
		descents += strcmp(previous, name) > 0;
		previous = name;
	}
	file->is_sorted = 8 * descents < count;
}

static bool add_grouped(void *context, const struct symbol *symbol)
{
	struct btf_file *file = context;
	const void *group = function_slot(file, symbol->name, SLOT_GROUP);

	if (group && symbol->kind == SYMBOL_FUNCTION)
		LIST_ADD(&file->arena, &file->by_address,
		         { symbol->address, arena_string(&file->arena, symbol->name), group });
	return true;
}

static int compare_grouped(const void *a, const void *b)
{
	return COMPARE(((const struct grouped *)a)->address, ((const struct grouped *)b)->address);
}

/* Of the next function in memory, passing over those that BTF cannot tell from a namesake. */
static const void *next_group(struct btf_file *file, size_t from, int step, uint64_t own_address)
{
	struct symbol ignored;

	for (size_t i = from; i < file->by_address.count; i += (size_t)step) {
		const struct grouped *other = &file->by_address.items[i];

		if (other->address != own_address &&
		    count_functions(file, other->name, false, &ignored) == 1)
			return other->group;
	}
	return NULL;
}

/*
 * Older pahole describes a name by the first source file that has it, even if it is only inlined
 * there. The entry is then in that file's group, while the code lies among another's. Newer pahole
 * leaves out names whose prototypes differ, and sorts the rest.
 */
static bool is_among_strangers(struct btf_file *file, const char *name)
{
	const void *group = function_slot(file, name, SLOT_GROUP);
	struct symbol symbol = { 0 };

	count_functions(file, name, false, &symbol);
	/* Code that runs once lies apart from the rest of its file. */
	if (symbol.global || file->is_sorted || object_is_init_code(file->object, symbol.address))
		return false;
	if (file->by_address.count == 0) {
		object_each_symbol(file->object, add_grouped, file);
		LIST_SORT(&file->by_address, compare_grouped);
	}
	size_t own = 0;

	while (own < file->by_address.count && file->by_address.items[own].address < symbol.address)
		own++;
	const void *before = next_group(file, own, -1, symbol.address);
	const void *after = next_group(file, own, 1, symbol.address);

	return (before || after) && before != group && after != group;
}

static const struct btf_type *find_prototype(struct btf_file *file, const char *name,
                                             const char **problem)
{
	if (file->functions.count == 0)
		index_functions(file);
	const struct btf_type *entry = function_slot(file, name, SLOT_ENTRY);
	const struct btf_type *other = function_slot(file, name, SLOT_NAMESAKE);
	const struct btf_type *prototype = entry ? btf_file_entry(file, entry->type) : NULL;

	if (!prototype || !btf_is_func_proto(prototype) ||
	    strcmp(btf_file_text(file, entry->name_off), name) != 0)
		*problem = "BTF does not describe it";
	else if (other && other->type != entry->type)
		*problem = "BTF has several prototypes of that name";
	else if (is_among_strangers(file, name))
		*problem = "BTF may describe its namesake in another source file";
	return prototype;
}

int btf_file_function(struct btf_file *file, const char *symbol, struct btf_function *function,
                      struct tapline_error *error)
{
	const char *problem = doubt_about(file, symbol);
	const struct btf_type *prototype = problem ? NULL : find_prototype(file, symbol, &problem);

	if (problem || !prototype)
		return tapline_fail(error, ENOTSUP,
		                    "without debuginfo, the parameters of %s are not certain: %s",
		                    symbol, problem);
	const struct btf_param *parameters = btf_params(prototype);

	*function = (struct btf_function){ .signature.result =
		                                   btf_file_convert(file, prototype->type) };
	for (unsigned i = 0; i < btf_vlen(prototype); i++) {
		if (parameters[i].type == 0) {
			function->signature.is_variadic = true;
			break;
		}
		LIST_ADD(&file->arena, &function->signature.parameters,
		         btf_file_convert(file, parameters[i].type));
		LIST_ADD(&file->arena, &function->names,
		         btf_file_text(file, parameters[i].name_off));
	}
	return 0;
}
