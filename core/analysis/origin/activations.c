/* SPDX-License-Identifier: MIT */
/*
 * Nests the calls that were seen, of which only the beginnings are known, with their return
 * addresses. That address lies in the caller, so all calls above it on the stack have returned. A
 * tail call has the return address of the call that made it. A notrace function shows only in the
 * return addresses of its callees, and is put under the call whose code leads to it.
 */
#include "analysis/origin/activations.h"

#include "base/text.h"

enum { LONGEST_UNSEEN_CHAIN = 3, DEEPEST_STACK = 400 };

struct builder {
	struct tree_request in;
	struct activation *top;
};

/* The register that an instruction tests by itself, or that the one before has written. */
static int32_t register_of_interest(const struct op *op)
{
	const struct op *before = op->previous.count == 1 ? op->previous.items[0] : NULL;
	const struct tapline_datum *datum = op->has_own_test            ? &op->effects->a
	                                    : before && before->effects ? &before->effects->to
	                                                                : NULL;

	return datum && datum->kind == TAPLINE_DATUM_REGISTER && datum->base < CELL_FLAGS &&
	                       !(tapline_register_at(op->routine->arch, (uint32_t)datum->base)
	                                 ->roles &
	                         TAPLINE_REGISTER_SP)
	               ? datum->base
	               : TAPLINE_NONE;
}

struct checkpoint checkpoint_at(struct op *op)
{
	return (struct checkpoint){ op,
		                    { [READ_RESULT] = (int32_t)op->routine->result,
		                      [READ_FLAGS] = tapline_register_with_role(
					      op->routine->arch, TAPLINE_REGISTER_FLAGS),
		                      [READ_EXTRA] = register_of_interest(op) } };
}

struct activation *activation_create(struct arena *arena, struct routine *routine,
                                     struct activation *parent)
{
	struct activation *activation = ARENA_NEW(arena, struct activation);

	activation->routine = routine;
	activation->call = call_under(parent ? &parent->call : NULL, routine->callee);
	if (parent)
		call_attach(&activation->call);
	activation->arguments = NO_FACTS;
	return activation;
}

bool coverage_sees(const struct coverage *coverage, struct routines *routines,
                   struct callee *callee)
{
	if (!callee || !callee->object)
		return false;
	if (!coverage->has_all_calls)
		return map_get(&coverage->entries, (uintptr_t)callee, 0);
	return !routines_is_notrace(routines, callee);
}

static bool has_left(const struct activation *activation)
{
	return activation->steps.count &&
	       activation->steps.items[activation->steps.count - 1].is_tail_call;
}

static struct activation *push(struct builder *builder, struct activation *parent,
                               struct routine *routine, struct op *op, bool is_tail_call)
{
	struct activation *child = activation_create(builder->in.arena, routine, parent);

	child->returns_to = is_tail_call ? parent->returns_to : op;
	child->return_address = is_tail_call ? parent->return_address : NULL;
	LIST_ADD(builder->in.arena, &parent->steps,
	         { op, .child = child, .is_tail_call = is_tail_call });
	return builder->top = child;
}

/* The call in `from` that leads to `to`, directly or through notrace functions; or NULL. */
static struct op *way_to(struct builder *builder, const struct routine *from, struct routine *to,
                         bool only_tails, unsigned depth)
{
	LIST_EACH (call, &from->calls)
		if ((*call)->callee == to->callee && (!only_tails || (*call)->kind == OP_TAIL_CALL))
			return *call;
	for (size_t i = 0; depth > 0 && i < from->calls.count; i++) {
		struct op *call = from->calls.items[i];

		if (call->callee && (!only_tails || call->kind == OP_TAIL_CALL) &&
		    routines_is_notrace(builder->in.routines, call->callee) &&
		    way_to(builder, routine_of(builder->in.routines, call->callee), to, only_tails,
		           depth - 1))
			return call;
	}
	return NULL;
}

static struct activation *descend(struct builder *builder, struct activation *from,
                                  struct routine *to, bool only_tails)
{
	struct activation *at = NULL;

	for (unsigned depth = LONGEST_UNSEEN_CHAIN; !at || at->routine != to; depth--) {
		struct op *call = way_to(builder, from->routine, to, only_tails, depth);

		if (!call)
			return NULL;
		from = at = push(builder, from, routine_of(builder->in.routines, call->callee),
		                 NULL, call->kind == OP_TAIL_CALL);
		at->returns_to = call->kind == OP_TAIL_CALL ? at->returns_to : call;
		at->is_implied = true;
	}
	return at;
}

/* Whether a call can go on to an instruction without anything being seen on the way. */
static bool can_go_on(const struct builder *builder, const struct activation *activation,
                      const struct op *to)
{
	const struct seen_step *last =
		activation->steps.count ? &activation->steps.items[activation->steps.count - 1]
					: NULL;
	op_list pending = { 0 };
	struct map seen = { 0 };
	bool found = last && (!last->op || last->op == to);

	LIST_ADD(builder->in.arena, &pending, (struct op *)to);
	while (!found && pending.count > 0) {
		const struct op *op = pending.items[--pending.count];

		found = !last && op == activation->routine->entry;
		LIST_EACH (before, &op->previous) {
			found |= last && *before == last->op;
			if (map_first_sight(&seen, (*before)->address, 0) &&
			    !map_get(&builder->in.coverage->checkpoints, (uintptr_t)*before, 0) &&
			    ((*before)->kind != OP_CALL || (*before)->is_conditional ||
			     !coverage_sees(builder->in.coverage, builder->in.routines,
			                    (*before)->callee)))
				LIST_ADD(builder->in.arena, &pending, *before);
		}
	}
	map_release(&seen);
	return found;
}

/* Of several calls of one routine on the stack, the inner ones may have returned unseen. */
static struct activation *owner_of(const struct builder *builder, const struct op *op)
{
	struct activation *found = NULL;

	for (struct activation *at = builder->top; at; at = activation_parent(at)) {
		if (at->routine != op->routine || has_left(at))
			continue;
		if (found && can_go_on(builder, found, op))
			break;
		found = at;
	}
	return found;
}

static struct activation *imply(struct builder *builder, struct routine *routine)
{
	for (struct activation *at = builder->top; routine->is_notrace && at;
	     at = activation_parent(at))
		if (!has_left(at) &&
		    way_to(builder, at->routine, routine, false, LONGEST_UNSEEN_CHAIN))
			return descend(builder, at, routine, false);
	return NULL;
}

static bool jumps_blindly(const struct builder *builder, const struct routine *routine)
{
	LIST_EACH (call, &routine->calls)
		if ((*call)->kind == OP_TAIL_CALL &&
		    !coverage_sees(builder->in.coverage, builder->in.routines, (*call)->callee))
			return true;
	return false;
}

static struct activation *as_tail_call(struct builder *builder, struct activation *from,
                                       struct routine *routine, bool may_be_blind)
{
	struct activation *child = descend(builder, from, routine, true);

	if (child)
		child->is_implied = false;
	else if (may_be_blind && jumps_blindly(builder, from->routine))
		child = push(builder, from, routine, NULL, true);
	return child;
}

static struct activation *find_tail_caller(struct builder *builder, struct routine *routine,
                                           const struct op *site,
                                           const struct code_address *return_address)
{
	/* A return probe puts its own address in the place of the true one. */
	bool is_probed = !site && text_matches_any("*trampoline*", return_address->callee->symbol);

	if (site && site->callee == routine->callee)
		return NULL;
	for (struct activation *at = builder->top; at; at = activation_parent(at))
		if ((site && at->returns_to == site) ||
		    (at->return_address &&
		     (at->return_address == return_address || (is_probed && !at->returns_to))))
			return has_left(at) || at->routine == routine ? NULL : at;
	return NULL;
}

static struct activation *place_call(struct builder *builder, struct routine *routine,
                                     const struct code_address *return_address)
{
	struct routines *routines = builder->in.routines;
	struct callee *from = return_address->callee;
	uint64_t address = from->start + return_address->offset;

	if (!routines_call_before(routines, from->object, address))
		routine_of(routines, from);
	struct op *site = routines_call_before(routines, from->object, address);
	struct activation *jumper = find_tail_caller(builder, routine, site, return_address);
	struct activation *child = jumper ? as_tail_call(builder, jumper, routine, true) : NULL;

	if (child || !site)
		return child;
	struct activation *caller = owner_of(builder, site);

	caller = caller ? caller : imply(builder, site->routine);
	if (!caller)
		return NULL;
	if (!site->callee || site->callee == routine->callee)
		return push(builder, caller, routine, site, false);
	/* It may also be that the kernel has patched the call. */
	builder->top = caller;
	if (coverage_sees(builder->in.coverage, routines, site->callee))
		return NULL;
	caller = push(builder, caller, routine_of(routines, site->callee), site, false);
	caller->is_implied = true;
	return as_tail_call(builder, caller, routine, true);
}

static void take_entry(struct builder *builder, struct routine *routine,
                       const struct code_address *return_address)
{
	if (place_call(builder, routine, return_address))
		return;
	/* Strays never return, and so would pile up. */
	while (builder->top->call.depth >= DEEPEST_STACK)
		builder->top = activation_parent(builder->top);
	struct activation *stray = activation_create(builder->in.arena, routine, builder->top);

	stray->return_address = return_address;
	builder->top = stray;
}

static void take_checkpoint(struct builder *builder, const struct observation *seen)
{
	const struct checkpoint *checkpoint = seen->checkpoint;
	struct activation *owner = owner_of(builder, checkpoint->op);

	if (!map_get(&builder->in.coverage->checkpoints, (uintptr_t)checkpoint->op, 0))
		return;
	/* Nothing has shown a notrace function's last call end, or this one begin. */
	if (checkpoint->op->routine->is_notrace &&
	    (!owner || !can_go_on(builder, owner, checkpoint->op))) {
		struct activation *next = imply(builder, checkpoint->op->routine);

		owner = next ? next : owner;
	}
	if (!owner) {
		map_remove(&builder->in.coverage->checkpoints, (uintptr_t)checkpoint->op, 0);
		return;
	}
	builder->top = owner;
	LIST_ADD(builder->in.arena, &owner->steps, { checkpoint->op, .hit = seen });
}

/* If the target has a probe of its own, that tells of the call. */
static void take_target(struct builder *builder, const struct observation *seen)
{
	struct op *op = seen->instruction;
	struct activation *owner = owner_of(builder, op);
	struct routine *target = routine_of(builder->in.routines, seen->callee->callee);

	if (owner && target != op->routine &&
	    !coverage_sees(builder->in.coverage, builder->in.routines, target->callee))
		push(builder, owner, target, op, op->kind == OP_TAIL_CALL)->is_implied = true;
}

struct activation *activations_build(const struct tree_request *request,
                                     const observation_list *seen,
                                     bool (*is_root)(const void *context, const struct callee *),
                                     const void *context)
{
	struct builder builder = { .in = *request };
	struct activation *root = NULL;

	LIST_EACH (item, seen) {
		struct routine *routine = item->kind <= SAW_ENTRY ? routine_of(request->routines,
		                                                               item->callee->callee)
		                                                  : NULL;

		if (!root && routine && is_root(context, routine->callee)) {
			builder.top = root = activation_create(request->arena, routine, NULL);
			root->return_address = item->return_address;
		} else if (!root) {
			continue;
		} else if (routine) {
			/* The tracer and a probe may both have seen it. */
			if (!request->coverage->has_all_calls ||
			    (item->kind == SAW_TRACED_CALL &&
			     (routine != root->routine || root->steps.count)))
				take_entry(&builder, routine, item->return_address);
		} else if (item->kind == SAW_CHECKPOINT) {
			take_checkpoint(&builder, item);
		} else if (item->kind == SAW_TARGET) {
			take_target(&builder, item);
		} else {
			LIST_ADD(request->arena, &root->notes, item);
		}
	}
	return root;
}
