/* SPDX-License-Identifier: MIT */
/*
 * A return instruction in another function ends a call only if the call has got there. An exception
 * or a longjmp leaves a call's note behind, and a later call can have the same frame, so each step
 * must be seen: the jump, and then the arrival at its target with the same return address.
 *
 * A call counts as missed from the moment that it could leave unseen, and is taken off the count
 * if it turns up again. So nothing needs doing for the calls that never do.
 */
#include "stream/returns.h"

static bool leads_to(const struct followed_call *call, const struct body *body,
                     uint64_t return_address)
{
	if (!call || !call->tail_call || call->return_address != return_address)
		return false;
	LIST_EACH (target, &call->tail_call->targets)
		if (target->object == body->object && target->address == body->start)
			return true;
	return false;
}

enum beginning call_beginning(const struct followed_call *earlier, const struct body *body,
                              uint64_t return_address)
{
	if (leads_to(earlier, body, return_address))
		return earlier->body == body && !earlier->tail_call->slot ? BEGINS_NEXT_TURN
		                                                          : BEGINS_TAIL_CALL;
	/* A new call from there would have reset it, so jumps that were not seen have led back. */
	if (earlier && earlier->is_awaited && earlier->return_address == return_address)
		return BEGINS_TAIL_CALL;
	return BEGINS_CALL;
}

/* A child that forks off in mid-call has a copy of the note, which it has not counted. */
void call_settle(struct followed_call *call, struct tally tally)
{
	if (call->missed_by == tally.tid)
		*tally.missed -= call->count;
	call->missed_by = TAPLINE_NONE;
}

static void may_go_unseen(struct followed_call *call, struct tally tally)
{
	if (call->is_awaited || call->missed_by == tally.tid)
		return;
	*tally.missed += call->count;
	call->missed_by = tally.tid;
}

void call_enter(struct followed_call *call, const struct body *body, struct tally tally)
{
	call->body = body;
	call->tail_call = NULL;
	call_settle(call, tally);
	if (body->leaks)
		may_go_unseen(call, tally);
}

void call_leave(struct followed_call *call, const struct action *action, struct tally tally)
{
	if (call->body != action->body)
		return;
	call->tail_call = action->tail_call;
	may_go_unseen(call, tally);
}

void call_arrive(struct followed_call *call, const struct body *body, uint64_t return_address,
                 struct tally tally)
{
	if (leads_to(call, body, return_address)) {
		call_enter(call, body, tally);
	} else {
		call->body = NULL;
		call->tail_call = NULL;
	}
}

bool call_ends_at(const struct followed_call *call, const struct exit *exit, uint64_t address)
{
	return exit && (exit->body ? call->body == exit->body : call->return_address == address);
}
