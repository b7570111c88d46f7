/* SPDX-License-Identifier: MIT */
/* One sample's stack as the walkers find it: addresses, not yet named. */
#ifndef UNWIND_BACKTRACE_H
#define UNWIND_BACKTRACE_H

#include "symbolize/pc-cache.h"
#include "unwind/evidence.h"

enum answer { ANSWER_UNKNOWN, ANSWER_NO, ANSWER_YES };

/* Kernel functions that bear on the rest of a stack. */
enum function_role {
	ROLE_UNKNOWN,
	ROLE_PLAIN,
	ROLE_TRAMPOLINE, /* where return probes send returns */
	ROLE_EXCEPTION,  /* the frame after it was interrupted, not in a call */
	ROLE_LOADER,     /* puts a new program in the place of the old */
};

/* What the walkers have learnt of an address. */
struct unwind_info {
	bool has_sought_cfi;
	const struct cfi *cfi;
	enum function_role role;
	enum answer is_signal_return, chain_has_caller, is_outermost, frame_is_complete;
	const struct tail_calls *last_tail_calls;
	struct pc_info *somewhere; /* at a function's start: the function, with no line */
	enum answer can_be_unloaded;
	struct tapline_stack_check build_id; /* if so; by the object's addresses */
};

static inline struct unwind_info *unwind_info_of(struct pc_cache *cache, struct pc_info *pc)
{
	if (!pc->unwind)
		pc->unwind = ARENA_NEW(&cache->arena, struct unwind_info);
	return pc->unwind;
}

struct backtrace_entry {
	struct pc_info *pc;
	uint64_t address; /* at run time */
};

struct backtrace {
	struct backtrace_entry *entries;
	uint32_t count, capacity;
	bool cut;
	bool in_loader;                  /* the kernel is loading a program */
	struct stack_evidence *evidence; /* may be NULL */
};

/* Part of a sample's chain, all in one context. */
struct chain {
	const uint64_t *addresses;
	uint32_t length;
	bool is_exact; /* it was unwound here, so it has none of the kernel's faults */
};

/* What a walker is given. */
struct unwind_input {
	const struct tapline_sample *sample;
	const struct tapline_arch *kernel_arch; /* may be NULL */
	struct pc_cache *cache;
	struct address_context where;
	struct chain chain;
	struct map *kernel_calls;   /* NULL if the thread cannot be told from others */
	uint32_t wanted_stack_size; /* of the copy of a program's, in a live trace */
	bool awaits_return;         /* a return probe is on the function that starts here */
	bool is_probe;              /* as against a tracepoint */
	bool is_return;             /* it stands just after the call */
};

static inline struct pc_info *find_pc(const struct unwind_input *input, uint64_t address,
                                      bool returned_to)
{
	return pc_cache_find(input->cache, &input->where, address, returned_to);
}

static inline struct pc_info *named_pc(const struct unwind_input *input, uint64_t address,
                                       bool returned_to)
{
	return pc_cache_find_named(input->cache, &input->where, address, returned_to);
}

/* NULL if there is no call frame information. */
const struct cfi *cfi_at(const struct unwind_input *input, struct pc_info *pc);
/* Of an address in the kernel, which must be named. */
enum function_role role_of(const struct unwind_input *input, struct pc_info *pc);

/* False if there is no room, which cuts the trace. */
static inline bool backtrace_add(struct backtrace *trace, struct pc_info *pc, uint64_t address)
{
	if (trace->count == trace->capacity) {
		trace->cut = true;
		return false;
	}
	trace->entries[trace->count++] = (struct backtrace_entry){ pc, address };
	return true;
}

/* The kernel's addresses begin with ones, and a program's with zeros. */
static inline uint32_t address_bits(const struct address_space *space)
{
	if (!space || space->count == 0)
		return 64;
	uint64_t first = space->regions[0].start, last = space->regions[space->count - 1].end - 1;

	return 64 - (uint32_t)__builtin_clzll((first >> 63 ? ~first : last) | 1);
}

static inline uint64_t code_address(const struct unwind_input *input,
                                    const struct tapline_arch *arch, uint64_t address)
{
	if (arch && arch->strip_signature)
		return arch->strip_signature(address, address_bits(input->where.space));
	return arch && arch->code_address ? arch->code_address(address) : address;
}

/* A mode bit tells how to read the call before it; a signature would only spoil the lookup. */
static inline uint64_t return_address_with_mode(const struct unwind_input *input,
                                                const struct tapline_arch *arch, uint64_t saved)
{
	uint64_t plain = code_address(input, arch, saved);

	return arch && saved - plain < arch->instruction_alignment ? saved : plain;
}

/* Adds the kernel's own chain, mended where it is known to be wrong. */
void walk_kernel(const struct unwind_input *input, struct backtrace *trace);

void kernel_calls_release(struct map *calls);

/* Adds a program's chain, as far as each address is one that a call returns to. */
void walk_user_chain(const struct unwind_input *input, struct backtrace *trace);

/* How a program's registers are laid out. */
struct user_abi {
	const struct tapline_arch *arch;
	int pc, sp, fp, link; /* positions in its table; the last two may be TAPLINE_NONE */
	int8_t of_perf_index[64];
};

/* False if the architecture does not tell its program counter and stack pointer. */
bool user_abi_prepare(struct user_abi *abi, const struct tapline_arch *arch);

/* Unwinds the sample's registers and copy of the stack. */
void walk_user(const struct unwind_input *input, const struct user_abi *abi,
               bool frame_pointers_only, struct backtrace *trace);

#endif
