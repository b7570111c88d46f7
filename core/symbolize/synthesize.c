/* SPDX-License-Identifier: MIT */
#include "symbolize/synthesize.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"

/* Its time is 0, so that whatever has happened since the trace began comes after it. */
static const struct tapline_record header = {
	.size = sizeof(struct tapline_mapping),
	.kind = TAPLINE_RECORD_MAPPING,
	.pid = TAPLINE_NONE,
	.tid = TAPLINE_NONE,
	.cpu = TAPLINE_NONE,
	.context = TAPLINE_CONTEXT_KERNEL,
};

/* Splits a line at its spaces. The last field is all the rest. */
static bool split(char *line, char **fields, size_t count)
{
	for (size_t i = 0; i + 1 < count; i++) {
		fields[i] = strsep(&line, " ");
		if (!line)
			return false;
		line += strspn(line, " ");
	}
	fields[count - 1] = line;
	return true;
}

/* 0 if it is not known. */
static uint64_t address_of(struct object *kernel, const char *name)
{
	struct arena arena = { 0 };
	symbol_list symbols = { 0 };

	object_find_symbols(kernel, name, false, &arena, &symbols);
	uint64_t address = symbols.count == 1 ? symbols.items->address : 0;

	arena_release(&arena);
	return address;
}

void synthesize_kernel(struct target *target, const struct tapline_sink *sink)
{
	struct tapline_place place = { .size = sizeof(place) };
	struct tapline_error error;
	struct object *kernel = target_kernel(target, &error);
	uint64_t first = kernel ? address_of(kernel, "_stext") : 0;

	if (!first || object_place(kernel, first, &place, &error) != 0 || !place.run_time_address)
		return;
	uint64_t start = place.run_time_address;
	/* Init code has been freed, but the first CPU's idle task was called from there. */
	uint64_t text_end = address_of(kernel, "_etext"),
		 init_end = address_of(kernel, "_einittext");
	uint64_t end = MAX(text_end, init_end);

	if (end <= first)
		return;
	struct tapline_mapping mapping = {
		.record = header,
		.start = start,
		.length = end - first,
		.path = "[kernel]",
		.build_id = object_describe(kernel)->build_id,
		.build_id_length = object_describe(kernel)->build_id_length,
		.reference = "_stext",
		.reference_address = start,
	};

	sink->deliver(sink, &mapping.record);
}

struct module {
	const char *name;
	uint64_t start, size;
};

static int compare_modules(const void *a, const void *b)
{
	return COMPARE(((const struct module *)a)->start, ((const struct module *)b)->start);
}

static void deliver_module(struct target *target, struct arena *arena, const struct module *module,
                           const struct tapline_sink *sink)
{
	enum { NOTE_HEADER = 16 }; /* three words and "GNU" */
	size_t length = 0;
	const char *note = target_read_kernel_file(
		target, arena,
		arena_format(arena, "/sys/module/%s/notes/.note.gnu.build-id", module->name),
		&length);
	bool has_id = note && length > NOTE_HEADER;
	struct tapline_mapping mapping = {
		.record = header,
		.start = module->start,
		.length = module->size,
		.path = arena_format(arena, "[%s]", module->name),
		.build_id = has_id ? (const unsigned char *)note + NOTE_HEADER : NULL,
		.build_id_length = has_id ? (uint32_t)length - NOTE_HEADER : 0,
	};

	sink->deliver(sink, &mapping.record);
}

uint64_t synthesize_modules(struct target *target, uint64_t known, const struct tapline_sink *sink)
{
	enum { NAME, SIZE, USES, USERS, STATE, ADDRESS, FIELD_COUNT };
	LIST_OF(struct module) modules = { 0 };
	struct arena arena = { 0 };
	char *fields[FIELD_COUNT];
	char *rest = target_read_kernel_file(target, &arena, "/proc/modules", NULL);
	uint64_t digest = 0;

	for (char *line; (line = strsep(&rest, "\n"));) {
		if (!split(line, fields, FIELD_COUNT))
			continue;
		struct module module = { fields[NAME], strtoull(fields[ADDRESS], NULL, 16),
			                 strtoull(fields[SIZE], NULL, 10) };

		digest += hash_bytes(module.name, strlen(module.name)) * (module.start | 1);
		if (module.start)
			LIST_ADD(&arena, &modules, module);
	}

	/* Since Linux 6.4 the size counts data too, which lies elsewhere. */
	LIST_SORT(&modules, compare_modules);
	for (size_t i = 0; digest != known && i < modules.count; i++) {
		struct module *module = &modules.items[i];

		if (i + 1 < modules.count)
			module->size = MIN(module->size, module[1].start - module->start);
		deliver_module(target, &arena, module, sink);
	}
	arena_release(&arena);
	return digest;
}
