/* SPDX-License-Identifier: MIT */
/* Only what holds on every route that fits is stated. The rest is offered as a possibility. */
#include "analysis/why/blame.h"

#include <string.h>

#include "analysis/why/verdict.h"
#include "base/text.h"

struct claim {
	const struct stop *stop;
	const char *sure;
	const char *unsure; /* NULL if it is not worth a guess */
	uint32_t last_line;
	size_t routes; /* on which it holds */
};

struct inquiry {
	struct arena *arena;
	const struct evidence *evidence;
	LIST_OF(struct claim) claims;
};

static bool is_same_place(const struct stop *a, const struct stop *b)
{
	return a->first == b->first && (a->first != NOWHERE || a->statement == b->statement);
}

static void add_claim(struct inquiry *inquiry, struct claim claim)
{
	LIST_EACH (earlier, &inquiry->claims) {
		if (is_same_place(earlier->stop, claim.stop) &&
		    strcmp(earlier->sure, claim.sure) == 0) {
			earlier->routes++;
			return;
		}
	}
	claim.routes = 1;
	LIST_ADD(inquiry->arena, &inquiry->claims, claim);
}

static const char *describe_call(const struct inquiry *inquiry, const struct inner_call *call,
                                 struct span written)
{
	struct arena *arena = inquiry->arena;
	const char *callee = call->callee;
	const char *within = "";

	if (call->inlined && !text_equal(call->inlined, callee))
		within = arena_format(arena, ", in the inlined %s(),", call->inlined);
	if (!callee && !call->inlined && written.first && !token_is_macro(written.first))
		callee = span_text(arena, written);
	return arena_format(arena, "%s%s returned %s",
	                    callee ? arena_format(arena, "%s()", callee) : "a call", within,
	                    inquiry->evidence->outcome.text);
}

/* Claims what a probe saw a call in the statement return. False if none saw the result. */
static bool claim_witness(struct inquiry *inquiry, const struct stop *stop, bool is_origin)
{
	for (int at = stop->last; at != NOWHERE && at >= stop->first; at--) {
		const struct inner_call *call = inquiry->evidence->visits[at].agreeing;

		if (!call)
			continue;
		const char *fact = describe_call(inquiry, call, sole_callee(stop->statement->text));
		const char *unsure =
			arena_format(inquiry->arena, "%s, which may be the cause", fact);

		add_claim(inquiry,
		          (struct claim){ stop, fact, .unsure = is_origin ? unsure : NULL });
		return true;
	}
	return false;
}

static void claim_origin(struct inquiry *inquiry, const struct judgement *verdict)
{
	const struct stop *stop = verdict->origin;
	struct arena *arena = inquiry->arena;
	const char *result = inquiry->evidence->outcome.text;
	const char *callee = span_text(arena, stop->origin->callee);
	struct claim claim = { stop, .unsure = "the result may have come from here" };

	if (stop->origin->kind != ORIGIN_CONSTANT && claim_witness(inquiry, stop, true) &&
	    !stop->leaves)
		return;
	if (stop->leaves)
		claim.sure = "a macro on this line sent it to the exit";
	else if (*callee && stop->holder)
		claim.sure = arena_format(arena, "%s came from %s()", stop->holder->text, callee);
	else if (*callee)
		claim.sure = arena_format(arena, "%s() returned %s", callee, result);
	else if (!verdict->test || verdict->reacts)
		claim.sure = "the result came from here";
	if (claim.sure)
		add_claim(inquiry, claim);
}

static void claim_verdict(struct inquiry *inquiry, const struct judgement *verdict)
{
	const struct stop *test = verdict->test;
	const struct stop *supplier = verdict->supplier;

	if (!verdict->origin)
		return;
	claim_origin(inquiry, verdict);
	/* Without a hit, a test that only finds the error adds nothing to its origin. */
	if (!test || (test->first == NOWHERE && verdict->origin->origin->kind == ORIGIN_CALL))
		return;
	if (supplier && supplier->first != NOWHERE && !claim_witness(inquiry, supplier, false))
		add_claim(inquiry,
		          (struct claim){ supplier, .sure = arena_format(
							    inquiry->arena, "%s came from %s()",
							    verdict->supplied->text,
							    span_text(inquiry->arena,
		                                                      verdict->supplier_callee)) });
	if (test != supplier && test->first != verdict->origin->first &&
	    verdict->origin->origin->kind == ORIGIN_CONSTANT &&
	    inquiry->evidence->outcome.number != 0)
		claim_witness(inquiry, test, false);
	add_claim(inquiry, (struct claim){ test, "this test sent it to the exit",
	                                   "this test may have sent it to the exit",
	                                   .last_line = test->statement->last_line });
}

/* With nothing to claim, there may still be what the probes saw. */
static bool note_last_witness(const struct inquiry *inquiry, struct blame *blame)
{
	const struct evidence *evidence = inquiry->evidence;
	int at = evidence->count - 1;

	while (at >= 0 && !evidence->visits[at].agreeing)
		at--;
	if (at == NOWHERE)
		return false;
	const struct inner_call *call = evidence->visits[at].agreeing;

	/* Many a callee returns NULL, false or -1 when all is well. */
	if (call->is_tail_call || evidence->outcome.number < -1 ||
	    text_starts_with(evidence->outcome.text, "-E"))
		blame->notes[at].text = describe_call(inquiry, call, (struct span){ 0 });
	return blame->notes[at].text != NULL;
}

static void note_claim(struct arena *arena, struct blame *blame, const struct claim *claim,
                       bool is_sure)
{
	const struct stop *stop = claim->stop;
	struct line_note note = { is_sure ? claim->sure : claim->unsure,
		                  is_sure ? claim->last_line : 0 };
	int at = stop->first != NOWHERE ? stop->first : stop->earlier - 1;

	if (!note.text || at == NOWHERE)
		return;
	blame->end = MAX(blame->end, at + 1);
	if (stop->first == NOWHERE) {
		note.text = arena_format(arena, "%s (%s)", note.text,
		                         is_sure ? "inferred: the line gave no hit"
		                                 : "the line gave no hit");
		LIST_ADD(arena, &blame->inferred, { at, stop->statement->first_line, note });
	} else if (!blame->notes[at].text) {
		blame->notes[at] = note;
	} else if (!strstr(blame->notes[at].text, note.text)) {
		note.text = arena_format(arena, "%s; %s", blame->notes[at].text, note.text);
		blame->notes[at] = note;
	}
}

struct blame blame_trail(struct arena *arena, const struct evidence *evidence)
{
	struct inquiry inquiry = { arena, .evidence = evidence };
	struct blame blame = { .notes = ARENA_ARRAY(arena, struct line_note,
		                                    (size_t)evidence->count) };
	route_list routes = evidence->cfg ? routes_find(arena, evidence) : (route_list){ 0 };
	bool is_settled = false;

	LIST_EACH (stops, &routes) {
		struct judgement verdict = verdict_of(evidence, stops);

		claim_verdict(&inquiry, &verdict);
	}
	LIST_EACH (claim, &inquiry.claims)
		is_settled |= claim->routes >= routes.count;
	LIST_EACH (claim, &inquiry.claims)
		note_claim(arena, &blame, claim, claim->routes >= routes.count);
	blame.is_open = blame.end == 0 && !note_last_witness(&inquiry, &blame);
	blame.end = is_settled && blame.end > 0 ? blame.end : evidence->count;
	return blame;
}
