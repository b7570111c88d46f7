/* SPDX-License-Identifier: MIT */
/* What is mapped, and the search for the very same file: a look-alike would give wrong names. */
#ifndef SYMBOLIZE_BINARIES_H
#define SYMBOLIZE_BINARIES_H

#include <tapline/backend.h>

#include "object/target.h"
#include "symbolize/tasks.h"

struct symbolizer_options {
	struct target *target;
	const struct tapline_system *system;
	bool live;             /* the records are the traced system's, now */
	const char *recording; /* its path, in a replay */
	/* Optional. Gets the mappings that are found later, such as a new module's. */
	const struct tapline_sink *discoveries;
};

enum binary_kind {
	BINARY_FILE,
	BINARY_VDSO,
	BINARY_KERNEL,
	BINARY_MODULE,
	BINARY_TRAMPOLINES, /* where uprobes send returns */
	BINARY_ANONYMOUS,
};

struct binary {
	enum binary_kind kind;
	const char *path;
	const unsigned char *build_id;
	uint32_t build_id_length;
	uint64_t inode;
	/* The kernel: a symbol and its address at run time. A module: the same for its .text. */
	const char *reference;
	uint64_t reference_address;
	bool compat; /* the vDSO of 32-bit programs, where the tracer is a 64-bit one */

	int descriptor; /* holds on to a file that no path of ours leads to; or -1 */
	bool searched;
	struct object *object;
	uint64_t bias;       /* kernel and modules: run-time address less the object's */
	uint64_t biased_end; /* of the run-time addresses that this holds for */
	struct debug *debug;
	bool debug_searched;
};

/* perf pads short build-ids with zeros, and cuts long ones. */
bool binary_has_build_id(const struct binary *binary, const unsigned char *id, uint32_t length);

/* Set `options` and `tasks`, and zero the rest. */
struct binaries {
	const struct symbolizer_options *options;
	const struct tasks *tasks;
	struct arena arena;
	struct map by_identity;
	LIST_OF(struct binary *) all;
	unsigned descriptors_held;
};

void binaries_release(struct binaries *binaries);
/* One binary serves all the mappings of a file. */
struct binary *binaries_note(struct binaries *binaries, const struct tapline_mapping *mapping);

/* Opens the region's object on first use. NULL if it cannot be found. `process` may be NULL. */
struct object *binaries_object(struct binaries *binaries, const struct region *region,
                               const struct process *process);
/* Turns a run-time address into one of the region's object, which must be open. */
bool binaries_address(const struct binaries *binaries, const struct region *region,
                      uint64_t run_time, uint64_t *address);
/* NULL if the binary has no debuginfo. */
struct debug *binaries_debug(struct binary *binary);

#endif
