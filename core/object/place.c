/* SPDX-License-Identifier: MIT */
/* Between an object's own addresses and those that a kernel understands. */
#include <errno.h>
#include <stdlib.h>

#include "object/private.h"
#include "object/run-time.h"

/* Unlike _text it is in kallsyms on every architecture, and within the first lines. */
#define KERNEL_ANCHOR "_stext"

static bool find_kernel_anchor(struct object *kernel)
{
	symbol_list found = { 0 };

	if (kernel->anchor)
		return true;
	object_find_symbols(kernel, KERNEL_ANCHOR, false, &kernel->arena, &found);
	if (found.count != 1)
		return false;
	kernel->anchor = found.items[0].address;
	if (kernel->is_running)
		kernel->anchor_now = running_address_of(kernel->target, KERNEL_ANCHOR);
	return true;
}

/* Where a loaded module's section is now; 0 if it is gone or we may not know. */
static uint64_t section_now(struct object *module, const struct section *section)
{
	const __auto_type sections = &module->code->sections;
	struct arena *arena = &module->arena;

	if (!module->is_running || text_starts_with(section->name, ".init"))
		return 0;
	if (!module->section_addresses_now) {
		module->section_addresses_now = ARENA_ARRAY(arena, uint64_t, sections->count);
		memset(module->section_addresses_now, 0xff, sections->count * sizeof(uint64_t));
	}
	uint64_t *address = &module->section_addresses_now[section - sections->items];

	if (*address == UINT64_MAX) {
		const char *text = target_read_kernel_file(
			module->target, arena,
			arena_format(arena, "/sys/module/%s/sections/%s", module->description.name,
		                     section->name),
			NULL);

		*address = text ? strtoull(text, NULL, 16) : 0;
	}
	return *address;
}

static bool is_unique(struct object *object, const char *name)
{
	struct arena arena = { 0 };
	symbol_list found = { 0 };

	object_find_symbols(object, name, false, &arena, &found);
	arena_release(&arena);
	return found.count == 1;
}

/*
 * A fetch cannot say which module's variable it means, and without CONFIG_KALLSYMS_ALL the kernel
 * knows no variables.
 */
static bool kernel_finds_variable(struct object *module, const char *name)
{
	size_t own = 0;

	if (module->target->options.offline)
		return true;
	const kernel_symbol_list *symbols = running_symbols(module->target);

	LIST_EACH (symbol, symbols) {
		if (strcmp(symbol->name, name) != 0)
			continue;
		if (!text_equal(symbol->module, module->description.name))
			return false;
		own++;
	}
	return own == 1 || !module->is_running;
}

struct anchor_search {
	uint64_t first, last;
	struct symbol best;
};

static bool consider_anchor(void *context, const struct symbol *symbol)
{
	struct anchor_search *search = context;

	if (symbol->address >= search->first && symbol->address <= search->last &&
	    (!search->best.name || symbol->address > search->best.address))
		search->best = *symbol;
	return true;
}

/* The kernel moves each section of a module apart, so the anchor must be in the same one. */
static void anchor_nearby(struct object *object, struct tapline_place *place)
{
	const struct section *section = image_section_at(object->code, place->address);
	bool is_variable = !object_is_code(object, place->address);
	struct anchor_search search = { .last = place->address };

	object_symbol_at(object, place->address, &search.best);
	search.first = section ? section->address : search.best.address;
	while (search.best.name && search.best.address >= search.first) {
		const char *name = search.best.name;

		if (is_unique(object, name) &&
		    (!is_variable || kernel_finds_variable(object, name))) {
			place->anchor = name;
			place->anchor_offset = (int64_t)(place->address - search.best.address);
			return;
		}
		if (is_variable && object->is_running)
			return;
		search.last = search.best.address - 1;
		search.best.name = NULL;
		object_each_symbol(object, consider_anchor, &search);
	}
}

static int place_in_module(struct object *module, struct tapline_place *place,
                           struct tapline_error *error)
{
	const struct section *section = image_section_at(module->code, place->address);
	uint64_t start = section ? section_now(module, section) : 0;

	if (start)
		place->run_time_address = start + (place->address - section->address);
	else if (!module->code && !module->addresses_hidden)
		place->run_time_address = place->address;
	anchor_nearby(module, place);
	if (place->anchor || place->run_time_address)
		return 0;
	tapline_error_set(error, ENOENT, "no symbol of %s tells the kernel where that is",
	                  module->description.name);
	return tapline_fail_hint(error,
	                         module->is_running ? "run as root" : "load the module first");
}

static int place_in_kernel(struct object *kernel, struct tapline_place *place,
                           struct tapline_error *error)
{
	if (!find_kernel_anchor(kernel))
		return tapline_fail(error, ENOENT, "%s is not a kernel: it has no symbol %s",
		                    kernel->description.name, KERNEL_ANCHOR);
	if (kernel->addresses_hidden) {
		anchor_nearby(kernel, place);
		if (place->anchor)
			return 0;
		tapline_error_set(error, EPERM,
		                  "several kernel symbols have that name, and their "
		                  "addresses are hidden");
		return tapline_fail_hint(error, "run as root, with kernel.kptr_restrict below 2");
	}
	place->anchor = KERNEL_ANCHOR;
	place->anchor_offset = (int64_t)(place->address - kernel->anchor);
	if (kernel->anchor_now)
		place->run_time_address = kernel->anchor_now + (uint64_t)place->anchor_offset;
	return 0;
}

static int place_in_program(struct object *program, struct tapline_place *place,
                            struct tapline_error *error)
{
	const struct section *section = image_section_at(program->code, place->address);

	if (!section || !(section->flags & SHF_EXECINSTR)) {
		image_file_offset(program->code, place->address, &place->file_offset);
		return 0;
	}
	if (section->type != SHT_NOBITS &&
	    image_file_offset(program->code, place->address, &place->file_offset))
		return 0;
	tapline_error_set(error, ENOEXEC, "%s holds no code, only debuginfo", program->code->path);
	return tapline_fail_hint(error, "name the program itself");
}

int object_place(struct object *object, uint64_t address, struct tapline_place *place,
                 struct tapline_error *error)
{
	const char *section = object_section_at(object, address);

	*place = (struct tapline_place){ .size = sizeof(*place),
		                         .object = &object->description,
		                         .address = address };
	if (object->description.kind == TAPLINE_OBJECT_PROGRAM)
		return place_in_program(object, place, error);
	/* What lies at such an address is not the variable, but the pattern for its copies. */
	if (section && text_starts_with(section, ".data..percpu"))
		return tapline_fail(error, ENOTSUP, "it is per-CPU, so it has no one address");
	if (object->description.kind == TAPLINE_OBJECT_MODULE)
		return place_in_module(object, place, error);
	if (section && text_starts_with(section, ".init") && !object_is_code(object, address))
		return tapline_fail(error, ENOTSUP, "it is init data, which was freed after boot");

	struct symbol symbol;

	if (object_is_code(object, address) && object_symbol_at(object, address, &symbol))
		place->function = symbol.name;
	return place_in_kernel(object, place, error);
}

void object_anchor_at_symbol(struct object *object, struct tapline_place *place)
{
	struct symbol symbol;

	if (!object_symbol_at(object, place->address, &symbol) || !is_unique(object, symbol.name))
		return;
	place->anchor = symbol.name;
	place->anchor_offset = (int64_t)(place->address - symbol.address);
}

uint64_t object_run_time_address(const struct tapline_object *description, uint64_t address)
{
	struct tapline_place place;
	struct tapline_error ignored;

	if (description->kind == TAPLINE_OBJECT_PROGRAM ||
	    object_place(CONTAINER_OF(description, struct object, description), address, &place,
	                 &ignored) != 0)
		return 0;
	return place.run_time_address;
}

bool object_address_of_file_offset(struct object *object, uint64_t offset, uint64_t *address)
{
	if (!object->code)
		return false;
	LIST_EACH (segment, &object->code->segments) {
		if (offset >= segment->p_offset && offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool object_start_of_code_mapping(struct object *object, uint64_t length, uint64_t *address)
{
	unsigned matches = 0;

	if (!object->code)
		return false;
	LIST_EACH (segment, &object->code->segments) {
		if (!(segment->p_flags & PF_X) || segment->p_filesz == segment->p_memsz)
			continue;
		for (uint64_t page = 4096; page <= 65536; page *= 4) {
			uint64_t start = segment->p_vaddr & -page;

			if (((segment->p_vaddr + segment->p_memsz + page - 1) & -page) - start ==
			    length) {
				matches += matches == 0 || *address != start;
				*address = start;
			}
		}
	}
	return matches == 1;
}

bool object_address_of_run_time(struct object *object, uint64_t run_time_address, uint64_t *address)
{
	struct symbol symbol;

	if (!object->is_running)
		return false;
	if (!object->code) {
		*address = run_time_address;
		return object_symbol_at(object, *address, &symbol) && !object->addresses_hidden;
	}
	if (object->description.kind == TAPLINE_OBJECT_KERNEL) {
		if (!find_kernel_anchor(object) || !object->anchor_now)
			return false;
		*address = run_time_address - object->anchor_now + object->anchor;
		return image_section_at(object->code, *address) != NULL;
	}
	LIST_EACH (section, &object->code->sections) {
		uint64_t start = section->flags & SHF_ALLOC ? section_now(object, section) : 0;

		if (start && run_time_address >= start &&
		    run_time_address - start < section->size) {
			*address = section->address + (run_time_address - start);
			return true;
		}
	}
	return false;
}
