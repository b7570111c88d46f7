/* SPDX-License-Identifier: MIT */
/* One sample's stack as the walkers find it: addresses, not yet named. */
#ifndef STREAM_STACKS_BACKTRACE_H
#define STREAM_STACKS_BACKTRACE_H

#include "stream/stacks/landmarks.h"

struct backtrace_entry {
	struct landmark *landmark;
	uint64_t address; /* at run time */
};

struct backtrace {
	struct backtrace_entry *entries;
	uint32_t count, capacity;
	bool cut;
	bool in_loader; /* the kernel is loading a program */
};

/* Part of a sample's chain, all in one context. */
struct chain {
	const uint64_t *addresses;
	uint32_t length;
	bool is_exact; /* it was unwound here, so it has none of the kernel's faults */
};

/* What a walker is given. */
struct hit {
	const struct tapline_sample *sample;
	const struct tapline_arch *kernel_arch; /* may be NULL */
	struct landmarks *landmarks;
	struct scope scope;
	struct chain chain;
	struct callers *callers; /* the thread's; may be NULL */
	bool awaits_return;      /* a return probe is on the function that starts here */
	bool is_probe;           /* as against a tracepoint */
	bool is_return;          /* it stands just after the call */
};

/* False if there is no room, which cuts the trace. */
static inline bool backtrace_add(struct backtrace *trace, struct landmark *landmark,
                                 uint64_t address)
{
	if (trace->count == trace->capacity) {
		trace->cut = true;
		return false;
	}
	trace->entries[trace->count++] = (struct backtrace_entry){ landmark, address };
	return true;
}

/* Where the entry's function starts at run time; 0 if that is not known. */
static inline uint64_t function_of(const struct backtrace_entry *entry)
{
	const struct landmark *landmark = entry->landmark;

	return landmark->has_symbol ? entry->address - landmark->address + landmark->symbol.address
	                            : 0;
}

/* The kernel's addresses begin with ones, and a program's with zeros. */
static inline uint32_t address_bits(const struct space *space)
{
	if (!space || space->count == 0)
		return 64;
	uint64_t first = space->regions[0].start, last = space->regions[space->count - 1].end - 1;

	return 64 - (uint32_t)__builtin_clzll((first >> 63 ? ~first : last) | 1);
}

static inline uint64_t code_address(const struct hit *hit, const struct tapline_arch *arch,
                                    uint64_t address)
{
	if (arch && arch->strip_signature)
		return arch->strip_signature(address, address_bits(hit->scope.space));
	return arch && arch->code_address ? arch->code_address(address) : address;
}

/* A mode bit tells how to read the call before it; a signature would only spoil the lookup. */
static inline uint64_t return_address_with_mode(const struct hit *hit,
                                                const struct tapline_arch *arch, uint64_t saved)
{
	uint64_t plain = code_address(hit, arch, saved);

	return saved - plain == 1 ? saved : plain;
}

/* Adds the kernel's own chain, mended where it is known to be wrong. */
void walk_kernel(const struct hit *hit, struct backtrace *trace);

/* Adds a program's chain, as far as each address is one that a call returns to. */
void walk_user_chain(const struct hit *hit, struct backtrace *trace);

/* How a program's registers are laid out. */
struct user_abi {
	const struct tapline_arch *arch;
	int pc, sp, fp, link; /* positions in its table; the last two may be TAPLINE_NONE */
	int8_t of_perf_index[64];
};

/* False if the architecture does not tell its program counter and stack pointer. */
bool user_abi_prepare(struct user_abi *abi, const struct tapline_arch *arch);

/* Unwinds the sample's registers and copy of the stack. */
void walk_user(const struct hit *hit, const struct user_abi *abi, bool frame_pointers_only,
               struct backtrace *trace);

#endif
