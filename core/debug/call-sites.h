/* SPDX-License-Identifier: MIT */
/* The calls that a compiled function makes, as DWARF lists them. */
#ifndef DEBUG_CALL_SITES_H
#define DEBUG_CALL_SITES_H

#include "debug/function.h"

struct call_site {
	uint64_t address;
	bool address_is_after; /* the instruction, as against at it */
	bool is_tail_call;     /* a jump, which leaves no return address */
	/* What is called. Both are 0 or NULL if that is decided at run time. */
	uint64_t callee_address; /* 0 if it is in another unit */
	const char *callee_symbol;
	Dwarf_Die callee; /* if there is a symbol */
};

typedef LIST_OF(struct call_site) call_site_list;

/* Adds them. False if the compiler does not promise that every tail call is among them. */
bool function_call_sites(struct function *function, struct arena *arena, call_site_list *sites);

#endif
