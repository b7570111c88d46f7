/* SPDX-License-Identifier: MIT */
/*
 * libdw decodes and sorts a unit's whole line table before it names a file, which for a kernel
 * takes seconds. The names are in the table's header, so read just that, and leave odd ones to
 * libdw.
 */
#include <tapline/cursor.h>

#include "debug/scan.h"

struct header {
	const struct file_scanner *scanner;
	struct tapline_cursor bytes;
	size_t offset_size;
	void (*visit)(void *context, const char *name);
	void *context;
};

struct file_scanner file_scanner_for(Dwarf *dwarf)
{
	struct file_scanner scanner = { .big_endian = dwarf_is_big_endian(dwarf) };

	scanner.lines = dwarf_section_bytes(dwarf, "line", &scanner.lines_size);
	scanner.strings = dwarf_section_bytes(dwarf, "str", &scanner.strings_size);
	scanner.line_strings = dwarf_section_bytes(dwarf, "line_str", &scanner.line_strings_size);
	return scanner;
}

static const char *take_indirect(struct header *header, const unsigned char *section, size_t size)
{
	uint64_t offset = tapline_take_unsigned(&header->bytes, header->offset_size);

	if (offset < size && section[size - 1] == '\0')
		return (const char *)section + offset;
	header->bytes.overrun = true;
	return NULL;
}

/* Returns the field's text, if it has one. */
static const char *take_field(struct header *header, uint64_t form)
{
	const struct file_scanner *scanner = header->scanner;

	switch (form) {
	case DW_FORM_string:
		return tapline_take_string(&header->bytes);
	case DW_FORM_line_strp:
		return take_indirect(header, scanner->line_strings, scanner->line_strings_size);
	case DW_FORM_strp:
		return take_indirect(header, scanner->strings, scanner->strings_size);
	case DW_FORM_udata:
		tapline_take_uleb128(&header->bytes);
		return NULL;
	case DW_FORM_data16:
		tapline_take_bytes(&header->bytes, 16);
		return NULL;
	default:
		header->bytes.overrun = true;
		return NULL;
	}
}

static void take_table(struct header *header, bool is_of_files)
{
	uint64_t contents[UINT8_MAX];
	uint64_t forms[UINT8_MAX];
	size_t field_count = (size_t)tapline_take_unsigned(&header->bytes, 1);

	for (size_t i = 0; i < field_count; i++) {
		contents[i] = tapline_take_uleb128(&header->bytes);
		forms[i] = tapline_take_uleb128(&header->bytes);
	}
	uint64_t count = tapline_take_uleb128(&header->bytes);

	for (; field_count > 0 && count > 0 && !header->bytes.overrun; count--) {
		for (size_t i = 0; i < field_count; i++) {
			const char *text = take_field(header, forms[i]);

			if (text && is_of_files && contents[i] == DW_LNCT_path)
				header->visit(header->context, text);
		}
	}
}

static void take_old_tables(struct header *header)
{
	const char *name;

	while ((name = tapline_take_string(&header->bytes)) && *name)
		;
	while ((name = tapline_take_string(&header->bytes)) && *name) {
		header->visit(header->context, name);
		for (int i = 0; i < 3; i++) /* directory, time and size */
			tapline_take_uleb128(&header->bytes);
	}
}

static bool take_header(struct header *header)
{
	struct tapline_cursor *bytes = &header->bytes;

	if (tapline_take_unsigned(bytes, 4) == UINT32_MAX) {
		header->offset_size = 8;
		tapline_take_bytes(bytes, 8);
	}
	uint64_t version = tapline_take_unsigned(bytes, 2);

	if (version < 2 || version > 5)
		return false;
	/* Sizes, the header's length and the numbers that drive the line program. */
	tapline_take_bytes(bytes,
	                   (version == 5 ? 2 : 0) + header->offset_size + (version >= 4 ? 5 : 4));
	tapline_take_bytes(bytes, tapline_take_unsigned(bytes, 1) - 1);
	if (version == 5) {
		take_table(header, false);
		take_table(header, true);
	} else {
		take_old_tables(header);
	}
	return !bytes->overrun;
}

void scan_files(const struct file_scanner *scanner, Dwarf_Die *skeleton,
                void (*visit)(void *context, const char *name), void *context)
{
	struct header header = { scanner,
		                 tapline_cursor_over(scanner->lines, scanner->lines_size,
		                                     scanner->big_endian),
		                 4, visit, context };
	Dwarf_Files *files;
	size_t count;

	if (!dwarf_hasattr(skeleton, DW_AT_stmt_list))
		return;
	tapline_take_bytes(&header.bytes, die_number(skeleton, DW_AT_stmt_list, UINT64_MAX));
	if (take_header(&header) || dwarf_getsrcfiles(skeleton, &files, &count) != 0)
		return;
	for (size_t i = 0; i < count; i++)
		visit(context, dwarf_filesrc(files, i, NULL, NULL));
}
