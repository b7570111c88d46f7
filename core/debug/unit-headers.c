/* SPDX-License-Identifier: MIT */
#include "debug/unit-headers.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4 /* glibc has it since 2.32 */
#endif

/* DWARF 5 with 32-bit offsets: length, version, kind, address size, offset of the abbreviations. */
enum { HEADER_SIZE = 12, SMALL_SECTION = 4 << 20 };

/* The size of the whole unit; 0 if it is of any other kind. */
static uint64_t size_of_unit(struct tapline_cursor header)
{
	uint64_t length = tapline_take_unsigned(&header, 4);
	uint64_t version = tapline_take_unsigned(&header, 2);
	uint64_t kind = tapline_take_unsigned(&header, 1);

	if (header.left < HEADER_SIZE - 7 || length >= DWARF3_LENGTH_MIN_ESCAPE_CODE ||
	    length <= HEADER_SIZE || version != 5 || kind != DW_UT_compile)
		return 0;
	return length + 4;
}

struct tapline_cursor unit_headers_copy(struct arena *arena, const struct object *object,
                                        Dwarf *dwarf)
{
	struct header {
		unsigned char bytes[HEADER_SIZE];
	};
	LIST_OF(struct header) headers = { 0 };
	Dwarf_Off shed_at = 0;
	size_t size;
	const unsigned char *bytes = dwarf_section_bytes(dwarf, "info", &size);
	struct tapline_cursor units = tapline_cursor_over(bytes, size < SMALL_SECTION ? 0 : size,
	                                                  dwarf_is_big_endian(dwarf));

	for (uint64_t length; (length = size_of_unit(units)) && length <= units.left;) {
		LIST_ADD(arena, &headers,
		         *(const struct header *)tapline_take_bytes(&units, length));
		object_shed_dwarf(object, dwarf, size - units.left, &shed_at);
	}
	return tapline_cursor_over(headers.items, headers.count * HEADER_SIZE, units.big_endian);
}

static void list_units(Dwarf *dwarf, struct tapline_cursor headers, Dwarf_Off last,
                       unsigned char *section, size_t first_byte, size_t end_byte)
{
	Dwarf_Off listed = 0;
	Dwarf_Die ignored;

	for (uint64_t offset = 0, length; offset <= last && (length = size_of_unit(headers));
	     offset += length) {
		const unsigned char *header = tapline_take_bytes(&headers, HEADER_SIZE);

		for (uint64_t at = offset; at < offset + HEADER_SIZE; at++)
			if (at >= first_byte && at < end_byte)
				section[at] = header[at - offset];
		listed = offset;
	}
	dwarf_offdie(dwarf, listed + HEADER_SIZE, &ignored);
}

/* What was inflated or relocated lies on the heap, where it costs nothing more to read. */
static bool lies_in_file(Dwarf *dwarf, const unsigned char *section, size_t size)
{
	size_t file_size = 0;
	uintptr_t file = (uintptr_t)elf_rawfile(dwarf_getelf(dwarf), &file_size);

	return size <= file_size && (uintptr_t)section - file <= file_size - size;
}

/* If any unit had another length, the last header would not be where the copy has it. */
static bool is_copy_of(struct tapline_cursor headers, const unsigned char *section, size_t size)
{
	const unsigned char *last = NULL;
	uint64_t start = 0;
	uint64_t end = 0;

	for (uint64_t length; (length = size_of_unit(headers)); end += length) {
		last = tapline_take_bytes(&headers, HEADER_SIZE);
		start = end;
	}
	return last && end <= size && memcmp(last, section + start, HEADER_SIZE) == 0;
}

void unit_headers_show(Dwarf *dwarf, struct tapline_cursor headers, Dwarf_Off last)
{
	size_t size;
	unsigned char *section = (unsigned char *)dwarf_section_bytes(dwarf, "info", &size);
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	size_t skipped = (page - (uintptr_t)section % page) % page;

	headers.big_endian = dwarf_is_big_endian(dwarf);
	if (size < SMALL_SECTION || !lies_in_file(dwarf, section, size) ||
	    !is_copy_of(headers, section, size))
		return;
	/* libdw keeps pointers into the section, so the copy must stand at its very address. */
	size_t length = (size - skipped) / page * page;
	unsigned char *pages = section + skipped;
	int blank = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	void *aside = mmap(NULL, length, PROT_NONE, blank, -1, 0);

	if (aside == MAP_FAILED)
		return;
	/*
	 * Each step replaces the pages at once, so they are never free for another thread to map.
	 * Before Linux 5.13 the first fails, and libdw reads the file's own headers.
	 */
	if (mremap(pages, length, length, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
	           aside) == MAP_FAILED) {
		munmap(aside, length);
		return;
	}
	if (mmap(pages, length, PROT_READ | PROT_WRITE, blank | MAP_FIXED, -1, 0) != MAP_FAILED) {
		madvise(pages, length, MADV_NOHUGEPAGE);
		list_units(dwarf, headers, last, section, skipped, skipped + length);
	}
	if (mremap(aside, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, pages) == MAP_FAILED)
		memory_exhausted();
}
