/* SPDX-License-Identifier: MIT */
/* Follows a program's calls through their tail calls. plan/exits.c chooses the sites. */
#ifndef STREAM_RETURNS_H
#define STREAM_RETURNS_H

#include "plan/arming.h"

struct followed_call {
	const struct plan_body *body;   /* that it was last seen in; NULL if it is in none */
	const struct plan_action *jump; /* by which it has left that since; or NULL */
	uint64_t return_address;
	uint32_t count;    /* how many calls one return ends: more, if tail calls led back */
	int32_t missed_by; /* the thread that has counted them as missed; or TAPLINE_NONE */
	bool is_awaited;   /* a site waits at the return address */
};

enum beginning { BEGINS_CALL, BEGINS_TAIL_CALL, BEGINS_NEXT_TURN };

/* What a hit at the function's start is. `earlier` is the last call in its frame, or NULL. */
enum beginning call_beginning(const struct followed_call *earlier, const struct plan_body *body,
                              uint64_t return_address);

/* The count of missed returns, and the thread whose hit this is. */
struct tally {
	const struct arming *arming;
	uint64_t *missed;
	int32_t tid;
};

void call_enter(struct followed_call *call, const struct plan_body *body, struct tally tally);
void call_leave(struct followed_call *call, const struct plan_action *action, struct tally tally);
/* Control has come to the start of a body, in the call's frame. */
void call_arrive(struct followed_call *call, const struct plan_body *body, uint64_t return_address,
                 struct tally tally);
/* Its return has been seen, or is left to a later call. */
void call_settle(struct followed_call *call, struct tally tally);
/* `address` is that of an exit after a call, at run time. */
bool call_ends_at(const struct followed_call *call, const struct plan_action *report,
                  uint64_t address);

#endif
