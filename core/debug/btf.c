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

static void index_functions(struct btf_file *file)
{
	for (uint32_t i = file->first_own; i < file->count; i++) {
		const struct btf_type *entry = btf_file_entry(file, i);

		if (!btf_is_func(entry))
			continue;
		const char *name = btf_file_text(file, entry->name_off);
		uint64_t hash = hash_bytes(name, strlen(name));

		/* A namesake goes into a second slot. */
		map_put(&file->functions, hash, map_get(&file->functions, hash, 0) != NULL,
		        (void *)entry);
	}
}

static const struct btf_type *find_prototype(struct btf_file *file, const char *name,
                                             const char **problem)
{
	uint64_t hash = hash_bytes(name, strlen(name));

	if (file->functions.count == 0)
		index_functions(file);
	const struct btf_type *entry = map_get(&file->functions, hash, 0);
	const struct btf_type *other = map_get(&file->functions, hash, 1);
	const struct btf_type *prototype = entry ? btf_file_entry(file, entry->type) : NULL;

	if (!prototype || !btf_is_func_proto(prototype) ||
	    strcmp(btf_file_text(file, entry->name_off), name) != 0)
		*problem = "BTF does not describe it";
	else if (other && other->type != entry->type)
		*problem = "BTF has several prototypes of that name";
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
