/* SPDX-License-Identifier: MIT */
/* Statically defined markers, which <sys/sdt.h> leaves as notes. */
#include "object/private.h"

enum { MARKER_NOTE = 3 };

static bool read_marker(const struct object *object, struct tapline_cursor content,
                        struct marker *marker)
{
	const struct image *image = object->code;
	const struct section *base = image_section_named(image, ".stapsdt.base");
	unsigned width = image_word_size(image);
	uint64_t address = tapline_take_unsigned(&content, width);
	uint64_t linked_base = tapline_take_unsigned(&content, width);
	uint64_t semaphore = tapline_take_unsigned(&content, width);
	/* Prelinking moves the sections and leaves the notes as they were. */
	uint64_t shift = base && linked_base ? base->address - linked_base : 0;

	*marker = (struct marker){ .address = address + shift };
	marker->provider = tapline_take_string(&content);
	marker->name = tapline_take_string(&content);
	marker->arguments = tapline_take_string(&content);
	if (semaphore && !image_file_offset(image, semaphore + shift, &marker->semaphore_offset))
		return false;
	/* The note of a function that the linker dropped points at no code. */
	const struct section *code = image_section_at(image, marker->address);

	return !content.overrun && code && code->flags & SHF_EXECINSTR;
}

void object_markers(struct object *object, struct arena *arena, marker_list *markers)
{
	const struct image *image = object->code;
	struct tapline_cursor notes =
		image_read_section(image, image_section_named(image, ".note.stapsdt"));
	struct marker marker;

	for (struct note note; note_next(&notes, &note);)
		if (note.type == MARKER_NOTE && strcmp(note.owner, "stapsdt") == 0 &&
		    read_marker(object, note.content, &marker))
			LIST_ADD(arena, markers, marker);
}
