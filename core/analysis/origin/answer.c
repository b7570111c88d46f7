/* SPDX-License-Identifier: MIT */
#include "analysis/origin/answer.h"

#include <inttypes.h>
#include <string.h>
#include <tapline/cursor.h>

#include "analysis/origin/places.h"
#include "analysis/origin/watch.h"
#include "base/errno-names.h"
#include "base/text.h"

enum { MOST_CANDIDATES = 6, MOST_PLACED = 40 };

typedef LIST_OF(const struct tapline_origin_line *) origin_line_list;

struct writing {
	struct answer_request in;
	struct arena *arena;
	struct tapline_origin *origin;
	origin_line_list chain, details, candidates;
};

static struct tapline_origin_line *line_of(const struct writing *writing,
                                           const struct source_place *place, bool with_text)
{
	struct tapline_origin_line line = { sizeof(line), place->line,
		                            arena_string(writing->arena, place->function),
		                            arena_string(writing->arena, place->file),
		                            .source = with_text ? place_text(writing->arena, place)
		                                                : NULL };

	return arena_copy(writing->arena, &line, sizeof(line));
}

static void add_note(const struct writing *writing, struct tapline_origin_line *line,
                     const char *note)
{
	line->note = line->note ? arena_format(writing->arena, "%s; %s", line->note, note) : note;
}

static const char *error_text(const struct writing *writing, int64_t number)
{
	const char *name = errno_name((uint64_t)-number);

	return name && writing->origin->error ? arena_format(writing->arena, "-%s", name)
	                                      : arena_format(writing->arena, "%" PRId64, number);
}

/* Those of the last pass. */
static const char *values_at(const struct writing *writing, const struct op *test,
                             const struct source_place *place)
{
	const struct activation *root = writing->in.findings->root;
	string_list values = { 0 },
		    expressions =
			    place->instance ? place_values(writing->arena, place, test) : values;

	LIST_EACH (expression, &expressions) {
		const char *text = NULL;

		LIST_EACH (note, &root->notes)
			if ((*note)->kind == SAW_VALUE && (*note)->wanted->test == test &&
			    text_equal((*note)->wanted->function, place->instance->name) &&
			    text_equal((*note)->wanted->expression, *expression))
				text = (*note)->text;
		if (text)
			LIST_ADD(writing->arena, &values,
			         arena_format(writing->arena, "%.*s=%s",
			                      (int)strcspn(*expression, ":"), *expression, text));
	}
	return values.count ? text_join(writing->arena, &values, " ") : NULL;
}

/* A function is one line, however the compiler has split it or a macro has wrapped it. */
static void add_to_chain(struct writing *writing, struct tapline_origin_line *line, bool is_part)
{
	origin_line_list *chain = &writing->chain;
	const struct tapline_origin_line *last =
		chain->count ? chain->items[chain->count - 1] : NULL;

	if (last && ((is_part && text_equal(last->function, line->function)) ||
	             text_starts_with(last->function, "__se_sys_")))
		chain->count -= chain->count > 1 || is_part;
	LIST_ADD(writing->arena, chain, line);
}

static void add_places(struct writing *writing, const source_place_list *places, size_t count,
                       const struct op *op)
{
	for (size_t i = 0; i < count; i++) {
		struct source_place place = places->items[i];

		while (i + 1 < count &&
		       text_matches_any("__se_*sys_*|__do_*sys_*", places->items[i + 1].function)) {
			place = places->items[++i];
			place.function = places->items[0].function;
		}
		add_to_chain(writing, line_of(writing, &place, writing->in.whole_trails),
		             i == 0 && op->routine->callee->is_split_part);
	}
}

static struct tapline_origin_line *last_line(const struct writing *writing)
{
	return (struct tapline_origin_line *)writing->chain.items[writing->chain.count - 1];
}

static void add_calls(struct writing *writing, const struct finding *finding)
{
	if (!finding)
		return;
	const struct cause *call = finding->cause;
	struct source_place bare = { .function = call->activation->routine->callee->name };

	add_calls(writing, finding->above);
	if (!call->op) {
		add_to_chain(writing, line_of(writing, &bare, false), false);
		return;
	}
	source_place_list places = places_of(writing->in.routines, call->op);

	add_places(writing, &places, places.count, call->op);
	if (!call->op->callee)
		add_note(writing, last_line(writing), "through a pointer");
	if (call->change && call->change->number != call->number) {
		source_place_list test = places_of(writing->in.routines, call->change->op);
		const struct source_place *maker =
			&test.items[places_find_maker(writing->in.routines, &test, call->change)];

		add_note(writing, last_line(writing),
		         arena_format(writing->arena, "%s becomes %s at %s:%" PRIu32,
		                      error_text(writing, call->number),
		                      error_text(writing, call->change->number),
		                      maker->file ? path_last_component(maker->file) : "?",
		                      maker->line));
	}
}

/* The last system call that failed between the two probes around a program's call. */
static const struct failure *failure_within(const struct writing *writing,
                                            const struct cause *cause, const struct op *call)
{
	const struct activation *activation = cause->activation;
	const struct failure *found = NULL;
	uint64_t began = 0, ended = UINT64_MAX;

	for (size_t i = 0; i < activation->steps.count && i <= cause->position; i++) {
		const struct seen_step *step = &activation->steps.items[i];

		if (!step->hit || step->op != call)
			continue;
		began = step->hit->time;
		ended = i + 1 < activation->steps.count && step[1].hit ? step[1].hit->time
		                                                       : UINT64_MAX;
	}
	LIST_EACH (note, &writing->in.findings->root->notes)
		if (began && (*note)->kind == SAW_FAILURE && (*note)->time >= began &&
		    (*note)->time <= ended)
			found = (*note)->failure;
	return found;
}

/* The result of the call that a test is about, if a probe saw it. */
static const char *supplied_text(const struct writing *writing, const struct cause *test)
{
	const struct type *type =
		test->callee ? callee_result(&writing->in.routines->callees, test->callee) : NULL;
	const char *text = NULL;

	for (size_t i = 0; type && i < test->activation->steps.count && i <= test->position; i++) {
		const struct seen_step *step = &test->activation->steps.items[i];

		if (!step->hit || step->op != test->supplier->next ||
		    !(step->hit->known & 1U << READ_RESULT))
			continue;
		uint64_t number = tapline_low_bits(step->hit->numbers[READ_RESULT],
		                                   8 * (unsigned)type_size(type));
		int64_t with_sign = tapline_sign_extend(number, 8 * (unsigned)type_size(type));

		if (type->kind == TYPE_BOOL)
			text = number ? "true" : "false";
		else if (type->kind == TYPE_POINTER && !is_negative_errno(with_sign))
			text = number ? arena_format(writing->arena, "%#" PRIx64, number) : "NULL";
		else if (type->kind == TYPE_POINTER || (type_is_integer(type) && type->is_signed))
			text = error_text(writing, with_sign);
		else if (type_is_integer(type))
			text = arena_format(writing->arena, "%" PRIu64, number);
	}
	return text ? arena_format(writing->arena, "%s() returned %s", test->callee->name, text)
	            : NULL;
}

static const char *note_of(const struct writing *writing, const struct cause *cause)
{
	const char *error = error_text(writing, cause->number);

	switch (cause->kind) {
	case CAUSE_TEST:
		return cause->supplier ? supplied_text(writing, cause) : NULL;
	case CAUSE_CONSTANT:
		return "no test chose it";
	case CAUSE_FAULT:
		return "the access faulted";
	case CAUSE_COMPUTED:
		return arena_format(writing->arena, "%s was computed here", error);
	case CAUSE_STORED:
		return "the error was stored earlier, and is read here";
	case CAUSE_UNOPENED:
		return cause->callee && !text_starts_with(cause->callee->name, "0x")
		               ? arena_format(writing->arena, "%s() returned %s",
		                              cause->callee->name, error)
		               : arena_format(writing->arena,
		                              "a call through a pointer returned %s", error);
	default:
		return "the caller passed it";
	}
}

struct placing {
	source_place_list places;
	struct source_place *maker; /* among them: the one that made the error */
	/* If it stands for a test that has no code on this path: the others that may be that. */
	source_place_list others;
	uint32_t decided_at; /* and the line that has the code; else 0 */
};

static struct placing place_cause(const struct writing *writing, const struct cause *cause)
{
	struct placing placing = { .places = places_of_cause(writing->in.routines, cause) };
	source_place_list *places = &placing.places;
	size_t maker = places_find_maker(writing->in.routines, places, cause);

	/* A load is in some accessor, whose caller says more. */
	while (cause->kind == CAUSE_STORED && maker > 0 && places->items[maker].file &&
	       text_matches_any("arch/*|*/asm/*|*/asm-generic/*|*/atomic/*|*/linux/err.h",
	                        places->items[maker].file))
		maker--;
	for (size_t i = maker; i < places->count && cause->kind == CAUSE_TEST; i++)
		place_widen(&places->items[i]);
	placing.maker = &places->items[maker];
	/* A jump on a line that is no test is one of a macro's. */
	if (cause->kind == CAUSE_TEST &&
	    (cause->op->kind == OP_PLAIN || place_is_condition(*placing.maker)))
		placing.others = place_later_guards(writing->arena, placing.maker, cause->number);
	if (placing.others.count) {
		placing.decided_at = placing.maker->line;
		*placing.maker = placing.others.items[--placing.others.count];
		places->count = maker + 1;
	}
	return placing;
}

static void add_detail(struct writing *writing, const struct source_place *place,
                       const struct op *test)
{
	struct tapline_origin_line *line = line_of(writing, place, true);

	line->values = values_at(writing, test, place);
	line->note = arena_format(writing->arena, "in %s", line->function);
	LIST_ADD(writing->arena, &writing->details, line);
}

/* Only if there is no doubt of it. */
static void add_verdict(struct writing *writing)
{
	const finding_list *verdicts = &writing->in.findings->verdicts;
	struct source_place first = { 0 };

	LIST_EACH (each, verdicts) {
		if ((*each)->is_doubtful || (*each)->cause->kind != CAUSE_TEST)
			return;
		const struct source_place *own = place_cause(writing, (*each)->cause).maker;

		if (first.line && (first.line != own->line || first.file != own->file))
			return;
		first = *own;
	}
	if (first.line)
		add_detail(writing, &first, verdicts->items[0]->cause->op);
}

static void add_origin(struct writing *writing, const struct finding *finding)
{
	const struct cause *cause = finding->cause;
	const struct op *call = cause->kind == CAUSE_UNOPENED ? cause->op : cause->supplier;
	const struct failure *failure = call && callee_is_in_program(call->routine->callee)
	                                        ? failure_within(writing, cause, call)
	                                        : NULL;
	struct placing placing = place_cause(writing, cause);
	source_place_list places = placing.places;
	size_t maker = (size_t)(placing.maker - places.items);
	struct tapline_origin_line *line = line_of(writing, placing.maker, true);

	add_calls(writing, finding->above);
	add_places(writing, &places, maker, cause->op);
	add_to_chain(writing, line, maker == 0 && cause->op->routine->callee->is_split_part);
	writing->origin->began = line;
	if (placing.decided_at) {
		line->note = arena_format(writing->arena,
		                          "the compiler has folded it into line %" PRIu32,
		                          placing.decided_at);
		return;
	}
	line->values = values_at(writing, cause->op, placing.maker);
	line->note = note_of(writing, cause);
	if (failure) {
		writing->origin->syscall = arena_string(writing->arena, failure->name);
		writing->origin->error = errno_name((uint64_t)-failure->result);
		add_note(writing, line,
		         arena_format(writing->arena, "the system call %s failed with %s",
		                      failure->name, failure->result_text + 1));
	}
	if (maker + 1 < places.count && cause->kind == CAUSE_TEST)
		add_detail(writing, &places.items[maker + 1], cause->op);
	add_verdict(writing);
}

static bool is_same_line(const struct tapline_origin_line *a, const struct tapline_origin_line *b)
{
	return a->line && a->line == b->line && text_equal(a->file, b->file);
}

static void add_candidate(struct writing *writing, const struct tapline_origin_line *line)
{
	LIST_EACH (known, &writing->candidates)
		if (is_same_line(*known, line))
			return;
	if (!is_same_line(writing->origin->began, line))
		LIST_ADD(writing->arena, &writing->candidates, line);
}

/* Returns whether all have been looked at. Several instructions may serve one line. */
static bool add_candidates(struct writing *writing, const finding_list *ends)
{
	size_t most = writing->in.whole_trails ? SIZE_MAX : MOST_CANDIDATES, placed = 0;

	LIST_EACH (end, ends) {
		if (writing->candidates.count >= most ||
		    (placed++ >= MOST_PLACED && !writing->in.whole_trails)) {
			writing->origin->omitted_candidates +=
				(uint32_t)(ends->items + ends->count - end);
			return false;
		}
		struct placing placing = place_cause(writing, (*end)->cause);
		struct tapline_origin_line *line = line_of(writing, placing.maker, true);
		struct source_place twin = (*end)->cause->kind == CAUSE_TEST
		                                   ? place_twin(placing.maker, (*end)->cause->op)
		                                   : (struct source_place){ 0 };

		line->note =
			(*end)->cause->kind == CAUSE_TEST ? NULL : note_of(writing, (*end)->cause);
		if (end > ends->items || ends != &writing->in.findings->ends)
			add_candidate(writing, line);
		LIST_EACH (other, &placing.others)
			add_candidate(writing, line_of(writing, other, true));
		if (twin.line) {
			line = line_of(writing, &twin, true);
			line->note = "the compiler may have merged the two tests";
			add_candidate(writing, line);
		}
	}
	return true;
}

static bool is_sure(struct writing *writing)
{
	const struct findings *findings = writing->in.findings;
	bool is_whole = add_candidates(writing, &findings->ends);
	bool is_certain = is_whole && findings->is_compared;

	if (writing->candidates.count == 0)
		is_certain &= add_candidates(writing, &findings->unusual);
	LIST_EACH (end, &findings->ends) {
		const struct cause *cause = (*end)->cause;
		bool leaves_program =
			cause->kind == CAUSE_UNOPENED && cause->callee && cause->callee->importer;
		bool is_misplaced = is_certain && cause->kind == CAUSE_TEST &&
		                    cause->op->kind == OP_PLAIN &&
		                    !place_is_condition(*place_cause(writing, cause).maker);

		is_certain &= !(*end)->is_doubtful && !is_misplaced &&
		              (cause->kind == CAUSE_TEST || cause->kind == CAUSE_CONSTANT ||
		               cause->kind == CAUSE_FAULT || leaves_program);
	}
	return is_certain && writing->candidates.count == 0 && writing->origin->began->line;
}

/* The read is the end of the chain, but not where the error began. */
static void add_store(struct writing *writing)
{
	const struct finding *store = writing->in.findings->store;
	const struct tapline_origin *earlier = writing->in.earlier;
	struct tapline_origin *origin = writing->origin;

	origin->read = origin->began;
	if (store)
		origin->began = origin->stored =
			line_of(writing, place_cause(writing, store->cause).maker, true);
	else if (earlier && earlier->stored)
		origin->began = origin->stored = earlier->stored;
}

static void describe_failure(struct writing *writing)
{
	const struct failure *failure = writing->in.failure;
	const struct activation *root = writing->in.findings->root;
	struct tapline_origin *origin = writing->origin;
	bool is_syscall = failure->syscall != TAPLINE_NONE;

	origin->record = failure->record;
	origin->record.size = sizeof(*origin);
	origin->record.kind = TAPLINE_RECORD_ORIGIN;
	origin->comm = arena_string(writing->arena, failure->comm);
	origin->syscall = is_syscall ? arena_string(writing->arena, failure->name) : NULL;
	origin->call = is_syscall ? syscall_text(writing->arena, &writing->in.routines->callees,
	                                         root ? root->routine->callee : NULL, failure->name,
	                                         &failure->arguments)
	                          : arena_string(writing->arena, failure->call);
	origin->result = arena_string(writing->arena, failure->result_text);
	origin->error = text_starts_with(origin->result, "-E") ? origin->result + 1 : NULL;
	origin->is_reply = failure->is_reply;
	origin->message = arena_string(writing->arena, failure->message);
}

struct tapline_origin *answer_make(const struct answer_request *request)
{
	struct writing writing = { *request, request->arena,
		                   .origin = ARENA_NEW(request->arena, struct tapline_origin) };
	const finding_list *ends = &request->findings->ends;
	struct tapline_origin *origin = writing.origin;

	describe_failure(&writing);
	if (ends->count == 0)
		return origin;
	const struct op *op = ends->items[0]->cause->op;

	add_origin(&writing, ends->items[0]);
	origin->is_sure = is_sure(&writing);
	if (ends->items[0]->cause->kind == CAUSE_STORED)
		add_store(&writing);
	if (!origin->is_sure && op->routine->is_notrace)
		origin->remark = arena_format(writing.arena,
		                              "the kernel allows no probe in %s, which is notrace",
		                              op->routine->callee->name);
	origin->chain = writing.chain.items;
	origin->chain_length = (uint32_t)writing.chain.count;
	origin->details = writing.details.items;
	origin->detail_count = (uint32_t)writing.details.count;
	origin->candidates = writing.candidates.items;
	origin->candidate_count = (uint32_t)writing.candidates.count;
	return origin;
}
