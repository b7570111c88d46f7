/* SPDX-License-Identifier: MIT */
/* An object's DWARF. What is returned lives as long as the `struct debug`. */
#ifndef DEBUG_DEBUG_H
#define DEBUG_DEBUG_H

#include "object/object.h"

struct debug;

/* Fails as object_dwarf() does. The object must outlive the result. */
struct debug *debug_open(struct object *object, struct tapline_error *error);
void debug_close(struct debug *debug);

/* What is not known is NULL or 0. */
struct source_frame {
	const char *function; /* with its C++ scopes */
	const char *file;     /* as the compiler was given it, with "." and ".." resolved */
	uint32_t line;
	bool inlined; /* into the next frame */
};

typedef LIST_OF(struct source_frame) source_frame_list;

/* Adds the frames at an address, innermost first; none if no function is described there. */
void debug_frames_at(struct debug *debug, uint64_t address, struct arena *arena,
                     source_frame_list *frames);

#endif
