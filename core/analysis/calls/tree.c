/* SPDX-License-Identifier: MIT */
#include "analysis/calls/tree.h"

#include <string.h>

struct call call_under(struct call *parent, struct callee *callee)
{
	bool is_continuation =
		parent && callee->is_split_part && strcmp(callee->name, parent->callee->name) == 0;

	return (struct call){ parent, .callee = callee,
		              .depth = parent ? parent->depth + !is_continuation : 0,
		              .is_continuation = is_continuation };
}

void call_attach(struct call *call)
{
	struct call *parent = call->parent;

	*(parent->last_child ? &parent->last_child->next : &parent->first_child) = call;
	parent->last_child = call;
}

const struct call *call_after(const struct call *call)
{
	if (call->first_child)
		return call->first_child;
	while (call && !call->next)
		call = call->parent;
	return call ? call->next : NULL;
}
