/* SPDX-License-Identifier: MIT */
/* DWARF call frame information at one address, in a form that is quick to apply many times. */
#ifndef UNWIND_CFI_H
#define UNWIND_CFI_H

#include <elfutils/libdw.h>
#include <tapline/arch.h>

#include "base/memory.h"

enum rule_kind {
	RULE_SAVED,      /* in memory, at the canonical frame address + offset */
	RULE_REGISTER,   /* register `base` + offset */
	RULE_EXPRESSION, /* the value of `ops` */
	RULE_SAVED_AT,   /* in memory, at the value of `ops` */
};

struct cfi_rule {
	uint8_t kind;   /* enum rule_kind */
	uint8_t target; /* the register that it gives */
	uint8_t base;
	uint32_t op_count;
	int64_t offset;
	const Dwarf_Op *ops;
};

struct cfi {
	const struct tapline_arch *arch;
	struct cfi_rule frame; /* gives the canonical frame address */
	const struct cfi_rule *registers;
	uint32_t count;
	uint64_t unchanged; /* a bit for each register that keeps its value */
	uint8_t pc, sp;
	bool outermost;     /* there is no caller */
	bool signal;        /* the "caller" is whatever a signal interrupted */
	bool frame_pointer; /* the function has set one up here */
};

/* NULL if the frame needs registers that the architecture lacks. */
const struct cfi *cfi_compile(struct arena *arena, const struct tapline_arch *arch,
                              Dwarf_Frame *frame);
/* Turns the walk's registers into the caller's. If it fails they are unchanged. */
bool cfi_step(const struct cfi *rules, const struct tapline_walk *walk);

#endif
