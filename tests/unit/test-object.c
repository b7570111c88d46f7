/* SPDX-License-Identifier: MIT */
/* The objects here are this program and its C library, so the running code tells the truth. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "host/registry.h"
#include "object/image.h"
#include "object/target.h"
#include "unit/unit.h"

static struct arena arena;
static struct target_options options;
static struct target *target;
static struct object *self;
static struct tapline_error error;

int sample(int n);
int sample_alias(int n) __attribute__((alias("sample")));
int picked(int n);
extern const char label_first[], label_second[];
int sample_variable = 5;

int sample(int n)
{
	return n * 77 + sample_variable;
}

__attribute__((used, no_sanitize("address", "undefined"))) static int (*pick(void))(int)
{
	return sample;
}

int picked(int n) __attribute__((ifunc("pick")));

__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl label_first, label_second\n"
        "label_first: .fill 8, 1, 0\n"
        "label_second: .fill 8, 1, 0\n"
        ".popsection");

static int open_self(void **state)
{
	const char *path = path_resolve(&arena, "", "/proc/self/exe");
	string_list *folders = ARENA_NEW(&arena, string_list);

	(void)state;
	unsetenv("DEBUGINFOD_URLS");
	LIST_ADD(&arena, folders,
	         path_resolve(&arena, "",
	                      arena_format(&arena, "%s/../../plugins", path_folder(&arena, path))));
	options = (struct target_options){ .registry = registry_create(folders, NULL) };
	target = target_create(&options);
	self = target_program(target, path, &error);
	if (!self)
		print_error("%s\n", error.message);
	return self ? 0 : -1;
}

static int close_self(void **state)
{
	(void)state;
	target_destroy(target);
	registry_destroy(options.registry);
	arena_release(&arena);
	return 0;
}

static symbol_list find(struct object *object, const char *name)
{
	symbol_list found = { 0 };

	object_find_symbols(object, name, strpbrk(name, "*?[") != NULL, &arena, &found);
	return found;
}

static struct symbol find_one(struct object *object, const char *name)
{
	symbol_list found = find(object, name);

	assert_int_equal(found.count, 1);
	return found.count ? found.items[0] : (struct symbol){ 0 };
}

static uint64_t linked_value(const void *pointer)
{
	Dl_info unused;
	struct link_map *map;

	assert_true(dladdr1(pointer, &unused, (void **)&map, RTLD_DL_LINKMAP));
	return (uintptr_t)pointer - map->l_addr;
}

static const char *name_at(uint64_t address)
{
	struct symbol symbol;

	return object_symbol_at(self, address, &symbol) ? symbol.name : "(none)";
}

/* Enough rounds that the indexes take over from the scans. */
static void symbols_are_found_by_name_and_address(void **state)
{
	(void)state;
	for (int round = 0; round < 30; round++) {
		struct symbol function = find_one(self, "sample");
		uint64_t label = linked_value(label_first);

		assert_int_equal(function.value, linked_value(sample));
		assert_int_equal(find_one(self, "sample_alias").address, function.address);
		assert_int_equal(find_one(self, "sample_variable").kind, SYMBOL_DATA);
		assert_int_equal(find_one(self, "label_first").kind, SYMBOL_FUNCTION);
		assert_int_equal(find(self, "sampl").count, 0);
		assert_int_equal(find(self, "sampl[e]").count, 1);
		assert_string_equal(name_at(function.address + function.size - 1), "sample");
		assert_string_not_equal(name_at(function.address + function.size), "sample");
		assert_string_equal(name_at(label + 7), "label_first");
		assert_string_equal(name_at(label + 8), "label_second");
		assert_string_equal(name_at(UINT64_MAX), "(none)");
	}
}

static void a_place_is_where_the_code_is_in_the_file(void **state)
{
	uint64_t address = find_one(self, "sample").address;
	const char *file = file_read(&arena, "/proc/self/exe", NULL);
	struct tapline_place place;
	uint64_t again;
	size_t length;

	(void)state;
	assert_int_equal(object_place(self, address, &place, &error), 0);
	assert_memory_equal(file + place.file_offset, object_bytes_at(self, address, &length), 8);
	assert_memory_equal(file + place.file_offset,
	                    label_first + (ptrdiff_t)(address - linked_value(label_first)), 8);
	assert_true(object_address_of_file_offset(self, place.file_offset, &again));
	assert_int_equal(again, address);
	assert_true(object_is_code(self, address));
	assert_false(object_is_code(self, linked_value(&sample_variable)));
}

static void an_ifunc_in_a_program_is_resolved(void **state)
{
	struct symbol symbol = find_one(self, "picked");
	uint64_t address;

	(void)state;
	assert_int_equal(picked(1), 82);
	assert_int_equal(symbol.kind, SYMBOL_IFUNC);
	if (object_resolve_ifunc(self, &symbol, &address, &error) != 0)
		fail_msg("%s", error.message);
	assert_int_equal(address, find_one(self, "sample").address);
}

static void ifuncs_in_the_c_library_are_resolved(void **state)
{
	struct object *library = target_program(target, "libc", &error);
	void *loaded = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
	symbol_list found = find(library, "str[cl]??");
	unsigned resolved = 0;
	uint64_t address;

	(void)state;
	assert_ptr_equal(target_program(target, "libc.so.6", &error), library);
	LIST_EACH (symbol, &found) {
		if (symbol->kind != SYMBOL_IFUNC)
			continue;
		assert_int_equal(object_resolve_ifunc(library, symbol, &address, &error), 0);
		assert_int_equal(address, linked_value(dlsym(loaded, symbol->name)));
		resolved++;
	}
	dlclose(loaded);
	if (resolved == 0)
		skip();
}

static void cxx_names_read_as_in_the_source(void **state)
{
	static const char *const cases[][3] = {
		{ "plain.isra.0", "plain.isra.0", "plain.isra.0" },
		{ "_ZN4farm4Silo4fillEi", "farm::Silo::fill", "farm::Silo::fill(int)" },
		{ "_Z4pourPFviE.cold", "pour.cold", "pour(void (*)(int)).cold" },
		{ "_ZNK1VclEv", "V::operator()", "V::operator()() const" },
		{ "_Z3maxIjET_S0_", "max<unsigned int>", "max<unsigned int>(unsigned int)" },
		{ "_ZN4farm4fill17h0123456789abcdefE.llvm.7", "farm::fill.llvm.7",
		  "farm::fill.llvm.7" },
		{ "_ZN32_$LT$a..Silo$u20$as$u20$Drop$GT$4drop17h0123456789abcdefE",
		  "<a::Silo as Drop>::drop", "<a::Silo as Drop>::drop" },
		{ "_Z4nameB5cxx11v", "name", "name()" },
		{ "_ZZ1fvE5count", "f()::count", "f()::count" },
		{ "_Zjunk", "_Zjunk", "_Zjunk" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_string_equal(symbol_demangle(&arena, cases[i][0], false), cases[i][1]);
		assert_string_equal(symbol_demangle(&arena, cases[i][0], true), cases[i][2]);
	}
}

static struct object *open_bytes(struct target *own, const void *bytes, size_t length)
{
	int fd = file_in_memory(bytes, length);
	struct object *object = target_open_descriptor(own, fd, "/nowhere/copy", &error);

	close(fd);
	return object;
}

static void a_truncated_file_is_refused(void **state)
{
	size_t size;
	const char *file = file_read(&arena, "/proc/self/exe", &size);

	(void)state;
	for (size_t length = size - 1; length >= 4; length /= 3) {
		assert_null(open_bytes(target, file, length));
		assert_non_null(strstr(error.message, "/nowhere/copy is truncated or corrupt"));
	}
	assert_null(open_bytes(target, "#!/bin/sh\n", 10));
	assert_non_null(strstr(error.hint, "script"));
}

static void use(struct object *object)
{
	symbol_list found = find(object, "*");
	marker_list markers = { 0 };
	struct tapline_place place;
	struct symbol symbol;
	size_t length;

	object_markers(object, &arena, &markers);
	object_dwarf(object, &error);
	for (size_t i = 0; i < found.count && i < 60; i++) {
		const unsigned char *bytes =
			object_bytes_at(object, found.items[i].address, &length);

		if (bytes)
			arena_copy(&arena, bytes, length);
		object_symbol_at(object, found.items[i].address, &symbol);
		object_place(object, found.items[i].address, &place, &error);
	}
}

/* A small library has its tables at the start and its section headers at the end. */
static void a_corrupt_file_is_refused_or_harmless(void **state)
{
	struct object *small = target_program(target, "libdl", &error);
	size_t size;
	unsigned refused = 0;

	(void)state;
	assert_non_null(small);
	const char *file = file_read(&arena, object_describe(small)->path, &size);

	for (unsigned round = 0, seed = 1; round < 400; round++) {
		struct target *own = target_create(&options);
		unsigned char *copy = arena_copy(&arena, file, size);

		for (int edit = 0; edit < 12; edit++) {
			size_t at = (size_t)rand_r(&seed) % 2000;

			copy[edit % 2 ? at : size - 1 - at] = (unsigned char)rand_r(&seed);
		}
		/* Its build-id would lead to the C library's debuginfo, which is slow to open. */
		unsigned char *owner = memmem(copy, size, "GNU", 4);

		for (; owner; owner = memmem(copy, size, "GNU", 4))
			*owner = 'g';
		struct object *object = open_bytes(own, copy, size);

		if (object)
			use(object);
		refused += !object;
		target_destroy(own);
	}
	assert_in_range(refused, 1, 399);
}

static void links_do_not_lead_out_of_a_root(void **state)
{
	char root[] = "/tmp/tapline-root-XXXXXX";

	(void)state;
	assert_non_null(mkdtemp(root));
	const char *folder = arena_format(&arena, "%s/real", root);
	const char *link = arena_format(&arena, "%s/link", root);
	const char *loop = arena_format(&arena, "%s/loop", root);

	assert_true(!mkdir(folder, 0700) && !symlink("/../real", link) && !symlink("loop", loop));
	assert_string_equal(path_resolve(&arena, root, "/link/../link/."), "/real");
	assert_null(path_resolve(&arena, root, "/../../etc"));
	assert_null(path_resolve(&arena, root, "/loop"));
	assert_int_equal(errno, ELOOP);
	assert_true(!unlink(link) && !unlink(loop) && !rmdir(folder) && !rmdir(root));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_are_found_by_name_and_address),
		cmocka_unit_test(a_place_is_where_the_code_is_in_the_file),
		cmocka_unit_test(an_ifunc_in_a_program_is_resolved),
		cmocka_unit_test(ifuncs_in_the_c_library_are_resolved),
		cmocka_unit_test(cxx_names_read_as_in_the_source),
		cmocka_unit_test(a_truncated_file_is_refused),
		cmocka_unit_test(a_corrupt_file_is_refused_or_harmless),
		cmocka_unit_test(links_do_not_lead_out_of_a_root),
	};

	return cmocka_run_group_tests(tests, open_self, close_self);
}
