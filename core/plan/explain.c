/* SPDX-License-Identifier: MIT */
/* A plan in words, for --dry-run. */
#include <inttypes.h>

#include "base/text.h"
#include "debug/floats.h"
#include "plan/capture.h"
#include "plan/plan.h"

enum { MAX_SPELLED_TEST = 12 };

struct narrator {
	struct arena *arena;
	const struct plan_action *report;
};

static const char *spell(const struct narrator *narrator, const struct term *term);

static const char *spell_number(struct arena *arena, uint64_t number)
{
	int64_t value = (int64_t)number;

	return value > -65536 && value < 65536 ? arena_format(arena, "%" PRId64, value)
	                                       : arena_format(arena, "%#" PRIx64, number);
}

static const char *spell_operand(const struct narrator *narrator, const struct term *term)
{
	term = term->kind == TERM_MASKED ? term->a : term;
	const char *text = spell(narrator, term);

	return term->kind >= TERM_ADD && term->kind != TERM_SIGN_EXTEND && term->kind != TERM_AND
	               ? arena_format(narrator->arena, "(%s)", text)
	               : text;
}

static const char *spell_arithmetic(const struct narrator *narrator, const struct term *term)
{
	static const char *const signs[] = { "+",  "-",  "*", "&", "|", "^", "<<", ">>", ">>",
		                             NULL, NULL, "/", "/", "%", "%", "==", "<",  "<",
		                             NULL, NULL, "+", "-", "*", "/", "==", "<" };
	static const char *const formats[] = { "s64", "u64", "float", "double" };
	struct arena *arena = narrator->arena;
	const char *left = spell_operand(narrator, term->a);
	uint64_t number = term->b->number;

	if (term->kind == TERM_SIGN_EXTEND)
		return arena_format(arena, "(s%u)%s", (unsigned)number, left);
	if (term->kind == TERM_FLOAT_CONVERT)
		return arena_format(arena, "(%s)%s", formats[number % COUNT_OF(formats)], left);
	if (term->kind == TERM_SURE_OF_SIGN || term->kind == TERM_FLOAT_OF_EXTENDED)
		return left;
	if (term->kind == TERM_SWAP_BYTES)
		return arena_format(arena, "swap%u(%s)", 8 * (unsigned)number, left);
	if (term->b->kind == TERM_CONSTANT && term->kind == TERM_ADD && (int64_t)number < 0)
		return arena_format(arena, "%s - %s", left, spell_number(arena, -number));
	if (term->b->kind == TERM_CONSTANT && term->kind == TERM_AND &&
	    (number & (number + 1)) == 0)
		return arena_format(arena, "(u%d)%s", __builtin_popcountll(number), left);
	return arena_format(arena, term->kind == TERM_AND ? "(%s %s %s)" : "%s %s %s", left,
	                    signs[term->kind - TERM_ADD], spell_operand(narrator, term->b));
}

static const char *spell_captured(const struct narrator *narrator, const struct term *term)
{
	const struct plan_site *site =
		term->at_entry ? narrator->report->entry.memo->site : narrator->report->site;
	const char *text = spell(narrator, site->terms[term->number]);

	return term->at_entry ? arena_format(narrator->arena, "entry(%s)", text) : text;
}

static const char *spell(const struct narrator *narrator, const struct term *term)
{
	const struct tapline_arch *arch = narrator->report->site->public.place->object->arch;
	struct arena *arena = narrator->arena;
	const char *space = term->user ? "user " : "";

	switch (term->kind) {
	case TERM_MISSING:
		return term->status == TAPLINE_OPTIMIZED_OUT
		               ? "<optimized out>"
		               : arena_format(arena, "<unavailable> %s", term->reason);
	case TERM_CONSTANT:
		return spell_number(arena, term->number);
	case TERM_REGISTER:
		return arena_format(arena, "%%%s",
		                    tapline_register_at(arch, (uint32_t)term->number)->name);
	case TERM_FLOAT_REGISTER:
		return float_register_name(arena, arch, term->number);
	case TERM_ADDRESS:
		return term->reason;
	case TERM_LOAD:
		return arena_format(arena, "%su%u[%s]", space, 8 * term->width,
		                    spell(narrator, term->a));
	case TERM_BLOCK:
		return arena_format(arena, "%sbytes%u[%s]", space, term->width,
		                    spell(narrator, term->a));
	case TERM_STRING:
		return arena_format(arena, "%sstring[%s]", space, spell(narrator, term->a));
	case TERM_COMM:
		return "the task's name";
	case TERM_SPECIAL:
		return capture_state_name(term->width);
	case TERM_SLICE:
	case TERM_MASKED:
		return spell(narrator, term->a);
	case TERM_SELECT:
		/* Of a thread-local variable's many cases, the first is the usual one. */
		if (term->a->weight > MAX_SPELLED_TEST || term->c->kind == TERM_MISSING)
			return spell(narrator, term->b);
		return arena_format(arena, "(%s ? %s : %s)", spell(narrator, term->a),
		                    spell(narrator, term->b), spell(narrator, term->c));
	case TERM_CAPTURED:
		return spell_captured(narrator, term);
	default:
		return spell_arithmetic(narrator, term);
	}
}

static void gather_parts(const struct narrator *narrator, const struct shape *shape,
                         string_list *parts)
{
	const struct term *term = shape->term;

	if (shape->pointer && term && term->kind == TERM_MISSING)
		term = shape->pointer;
	const char *text = term ? spell(narrator, term_low_bits(term, 1)) : NULL;

	if (text && !string_list_has(parts, text) && parts->count < 8)
		LIST_ADD(narrator->arena, parts, text);
	LIST_EACH (child, &shape->children)
		gather_parts(narrator, *child, parts);
}

static const char *spell_shape(const struct narrator *narrator, const struct shape *shape)
{
	const struct term *absence = shape_absence(shape);
	string_list parts = { 0 };

	if (!absence && shape->form == FORM_CONDITIONAL)
		return spell_shape(narrator, shape->children.items[0]);
	if (absence || (shape->term && shape->term->kind != TERM_MISSING && !shape->children.count))
		return spell(narrator, absence ? absence : shape->term);
	gather_parts(narrator, shape, &parts);
	return arena_format(narrator->arena, "from %s", text_join(narrator->arena, &parts, ", "));
}

static void explain_report(struct arena *arena, const struct plan_action *report,
                           string_list *lines)
{
	struct narrator narrator = { arena, report };
	const struct tapline_event_type *type = &report->event->type;
	const char *refusal = report->site->refusal;

	LIST_ADD(arena, lines,
	         arena_format(arena, "  %s%s%s%s%s%s\n",
	                      action_reports_return(report) ? "return of " : "",
	                      report->location.text, report->remark,
	                      report->guard.memo ? " (once a pass)" : "",
	                      refusal ? ": not armed: " : "", refusal ? refusal : ""));
	for (size_t i = 0; i < type->field_count && !refusal; i++)
		if (report->shapes[i])
			LIST_ADD(arena, lines,
			         arena_format(arena, "    %s = %s\n", type->fields[i]->name,
			                      spell_shape(&narrator, report->shapes[i])));
}

const char *plan_explain(const struct plan *plan, struct arena *arena)
{
	string_list lines = { 0 };
	size_t hidden = 0;

	LIST_EACH (event, &plan->events) {
		LIST_ADD(arena, &lines,
		         arena_format(arena, "%s: %s in %s\n", (*event)->type.name,
		                      text_counted(arena, (*event)->reports.count, "site"),
		                      (*event)->object_name));
		LIST_EACH (report, &(*event)->reports)
			explain_report(arena, *report, &lines);
	}
	LIST_EACH (site, &plan->sites) {
		bool is_hidden = true;

		LIST_EACH (action, &(*site)->actions)
			is_hidden &= !(*action)->event;
		hidden += is_hidden;
	}
	if (hidden > 0)
		LIST_ADD(arena, &lines,
		         arena_format(arena, "%s, to follow calls and passes\n",
		                      text_counted(arena, hidden, "hidden site")));
	return text_join(arena, &lines, "");
}
