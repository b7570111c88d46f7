/* SPDX-License-Identifier: MIT */
#include "base/elf-file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"

enum { LONGEST_READ = 1 << 20 };

bool note_next(struct tapline_cursor *notes, struct note *note)
{
	uint64_t owner_size = tapline_take_unsigned(notes, 4);
	uint64_t content_size = tapline_take_unsigned(notes, 4);

	note->type = (uint32_t)tapline_take_unsigned(notes, 4);
	const char *owner = tapline_take_bytes(notes, (owner_size + 3) & ~UINT64_C(3));
	const void *content = tapline_take_bytes(notes, content_size);

	if (notes->overrun)
		return false;
	tapline_take_bytes(notes, MIN(-content_size & 3, notes->left));
	note->owner = owner_size > 0 && owner[owner_size - 1] == '\0' ? owner : "";
	note->content = tapline_cursor_over(content, (size_t)content_size, notes->big_endian);
	return true;
}

struct build_id build_id_in_notes(struct tapline_cursor notes)
{
	for (struct note note; note_next(&notes, &note);)
		if (note.type == NT_GNU_BUILD_ID && strcmp(note.owner, "GNU") == 0 &&
		    note.content.left <= LONGEST_BUILD_ID)
			return (struct build_id){ note.content.at, note.content.left };
	return (struct build_id){ 0 };
}

bool build_id_equal(struct build_id a, struct build_id b)
{
	return a.length > 0 && a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

const char *build_id_text(struct arena *arena, struct build_id id)
{
	char *text = arena_alloc(arena, id.length + 1, 2);

	for (size_t i = 0; i < id.length; i++)
		snprintf(text + 2 * i, 3, "%02x", id.bytes[i]);
	return id.length ? text : "none";
}

struct elf_reader {
	int descriptor;
	unsigned word;
	bool big_endian;
	struct arena scratch;
};

static struct tapline_cursor read_at(struct elf_reader *reader, uint64_t offset, uint64_t length)
{
	size_t wanted = (size_t)MIN(length, (uint64_t)LONGEST_READ);
	void *bytes = arena_alloc(&reader->scratch, wanted, 1);
	ssize_t count = pread(reader->descriptor, bytes, wanted, (off_t)offset);

	return tapline_cursor_over(bytes, count > 0 ? (size_t)count : 0, reader->big_endian);
}

static struct elf_part take_segment(struct tapline_cursor *table, unsigned word)
{
	struct elf_part part = { .type = (uint32_t)tapline_take_unsigned(table, 4) };

	tapline_take_bytes(table, word - 4); /* the flags, in a 64-bit file */
	part.offset = tapline_take_unsigned(table, word);
	part.address = tapline_take_unsigned(table, word);
	tapline_take_bytes(table, word);
	part.length = tapline_take_unsigned(table, word);
	tapline_take_bytes(table, word == 8 ? 16 : 12);
	return part;
}

static struct elf_part take_section(struct tapline_cursor *table, unsigned word)
{
	struct elf_part part = { 0 };

	tapline_take_bytes(table, 4);
	part.type = tapline_take_unsigned(table, 4) == SHT_NOTE ? PT_NOTE : PT_NULL;
	tapline_take_bytes(table, word);
	part.address = tapline_take_unsigned(table, word);
	part.offset = tapline_take_unsigned(table, word);
	part.length = tapline_take_unsigned(table, word);
	tapline_take_bytes(table, 8 + 2 * word);
	return part;
}

static void look_into(struct elf_reader reader, struct elf_part part, struct arena *arena,
                      struct elf_outline *outline)
{
	reader.scratch = (struct arena){ 0 };
	if (part.type == PT_INTERP && !outline->interpreter) {
		struct tapline_cursor text = read_at(&reader, part.offset, part.length);

		outline->interpreter = arena_string(arena, tapline_take_string(&text));
	} else if (part.type == PT_NOTE && !outline->build_id.length) {
		struct build_id id = build_id_in_notes(read_at(&reader, part.offset, part.length));

		if (id.length)
			outline->build_id =
				(struct build_id){ arena_copy(arena, id.bytes, id.length),
				                   id.length };
	}
	arena_release(&reader.scratch);
}

/* The same on every host, since two compare their digests. */
static uint64_t mix(uint64_t digest, uint64_t number)
{
	return (digest ^ digest >> 29 ^ number) * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static void read_tables(struct elf_reader *reader, struct tapline_cursor header,
                        struct arena *arena, struct elf_outline *outline)
{
	unsigned word = reader->word;

	tapline_take_bytes(&header, EI_NIDENT + 2);
	outline->machine = (unsigned)tapline_take_unsigned(&header, 2);
	tapline_take_bytes(&header, 4 + word);
	uint64_t segments_at = tapline_take_unsigned(&header, word);
	uint64_t sections_at = tapline_take_unsigned(&header, word);

	tapline_take_bytes(&header, 6);
	uint64_t size = tapline_take_unsigned(&header, 2);
	struct tapline_cursor table =
		read_at(reader, segments_at, size * tapline_take_unsigned(&header, 2));

	while (table.left)
		LIST_ADD(arena, &outline->segments, take_segment(&table, word));
	/* A module has no segments, and Go's linker leaves the build-id outside them. */
	size = tapline_take_unsigned(&header, 2);
	table = read_at(reader, sections_at, size * tapline_take_unsigned(&header, 2));
	while (table.left)
		look_into(*reader, take_section(&table, word), arena, outline);
	LIST_EACH (segment, &outline->segments) {
		look_into(*reader, *segment, arena, outline);
		if (segment->type == PT_LOAD)
			outline->layout =
				mix(mix(mix(outline->layout, segment->offset), segment->address),
			            segment->length);
	}
}

struct elf_outline elf_outline_read(struct arena *arena, int descriptor)
{
	struct elf_reader reader = { .descriptor = descriptor };
	struct tapline_cursor header = read_at(&reader, 0, sizeof(Elf64_Ehdr));
	struct elf_outline outline = { 0 };

	if (header.left >= sizeof(Elf32_Ehdr) && memcmp(header.at, ELFMAG, SELFMAG) == 0) {
		outline.word_size = reader.word = header.at[EI_CLASS] == ELFCLASS64 ? 8 : 4;
		header.big_endian = reader.big_endian = header.at[EI_DATA] == ELFDATA2MSB;
		read_tables(&reader, header, arena, &outline);
	}
	arena_release(&reader.scratch);
	return outline;
}

struct elf_outline elf_outline_of(struct arena *arena, const char *path)
{
	int descriptor = file_is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	struct elf_outline outline = elf_outline_read(arena, descriptor);

	if (descriptor >= 0)
		close(descriptor);
	return outline;
}
