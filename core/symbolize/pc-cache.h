/* SPDX-License-Identifier: MIT */
/*
 * What is known of an address of code: its file, its symbol, its frames, and whether a call returns
 * there. Each is worked out once, when first asked for, and shared by all processes.
 */
#ifndef SYMBOLIZE_PC_CACHE_H
#define SYMBOLIZE_PC_CACHE_H

#include "symbolize/binaries.h"

struct pc_info {
	struct binary *binary; /* NULL: nothing is mapped there */
	struct object *object; /* NULL: it was not found, or has no such address */
	uint64_t address;      /* in the object */
	uint64_t shown_address;
	uint16_t context;
	bool returned_to; /* the code that matters is just before the address */
	bool after_call;  /* that is a call, as far as can be seen */
	bool after_code;  /* of one returned to, in an object */
	bool has_symbol;
	struct symbol symbol;
	const char *symbol_text; /* NULL until symbolizer_kernel_symbol() */

	const struct tapline_frame *frames; /* NULL until pc_cache_name() */
	uint32_t frame_count;
	struct unwind_info *unwind; /* the unwinder's own; NULL at first */
};

#define PC_CACHE_RECENT 4096

/* Set `binaries` and zero the rest. */
struct pc_cache {
	struct binaries *binaries;
	struct arena arena;
	struct map by_offset;
	/* By run-time address: it saves the search for the mapping, and cannot grow. */
	struct recent_pc {
		uint64_t space, address;
		struct pc_info *pc;
	} recent[PC_CACHE_RECENT];
};

/* Where to look addresses up. */
struct address_context {
	enum tapline_context context;
	const struct address_space *space; /* NULL if there is none */
	const struct process *process;     /* may be NULL */
};

void pc_cache_release(struct pc_cache *cache);

/* Never NULL. A return address keeps its mode bits. */
struct pc_info *pc_cache_find(struct pc_cache *cache, const struct address_context *where,
                              uint64_t address, bool returned_to);
void pc_cache_name(struct pc_cache *cache, struct pc_info *pc);
struct pc_info *pc_cache_find_named(struct pc_cache *cache, const struct address_context *where,
                                    uint64_t address, bool returned_to);

static inline bool pc_starts_function(const struct pc_info *pc)
{
	return pc->has_symbol && !pc->returned_to && pc->symbol.address == pc->address;
}

static inline bool pcs_share_function(const struct pc_info *a, const struct pc_info *b)
{
	return a->has_symbol && b->has_symbol && a->object == b->object &&
	       a->symbol.address == b->symbol.address;
}

#endif
