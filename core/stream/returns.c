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

static bool leads_to(const struct followed_call *call, const struct plan_body *body,
                     uint64_t return_address)
{
	if (!call || !call->jump || call->return_address != return_address)
		return false;
	LIST_EACH (target, &call->jump->targets)
		if (*target == body)
			return true;
	return false;
}

enum beginning call_beginning(const struct followed_call *earlier, const struct plan_body *body,
                              uint64_t return_address)
{
	if (leads_to(earlier, body, return_address))
		return earlier->body == body && earlier->jump->may_loop ? BEGINS_NEXT_TURN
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

void call_enter(struct followed_call *call, const struct plan_body *body, struct tally tally)
{
	call->body = body;
	call->jump = NULL;
	call_settle(call, tally);
	if (arming_body_leaks(tally.arming, body))
		may_go_unseen(call, tally);
}

void call_leave(struct followed_call *call, const struct plan_action *action, struct tally tally)
{
	if (call->body != action->body)
		return;
	call->jump = action;
	may_go_unseen(call, tally);
}

void call_arrive(struct followed_call *call, const struct plan_body *body, uint64_t return_address,
                 struct tally tally)
{
	if (leads_to(call, body, return_address)) {
		call_enter(call, body, tally);
	} else {
		call->body = NULL;
		call->jump = NULL;
	}
}

bool call_ends_at(const struct followed_call *call, const struct plan_action *report,
                  uint64_t address)
{
	return report->body ? call->body == report->body
	                    : report->return_address && call->return_address == address;
}
