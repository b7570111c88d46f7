/* SPDX-License-Identifier: MIT */
/* A plan in words, for --dry-run. */
#include <inttypes.h>

#include "plan/sites.h"

struct narrator {
	struct plan *plan;
	struct arena *arena;
	const struct site *site;
	const struct action *report;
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
	const char *text = spell(narrator, term);

	return term->kind >= TERM_ADD && term->kind != TERM_SIGN_EXTEND && term->kind != TERM_AND
	               ? arena_format(narrator->arena, "(%s)", text)
	               : text;
}

static const char *spell_arithmetic(const struct narrator *narrator, const struct term *term)
{
	static const char *const signs[] = { "+",  "-",  "*", "&", "|", "^", "<<", ">>", ">>",
		                             NULL, NULL, "/", "/", "%", "%", "==", "<",  "<" };
	struct arena *arena = narrator->arena;
	const char *left = spell_operand(narrator, term->a);
	uint64_t number = term->b->number;

	if (term->kind == TERM_SIGN_EXTEND)
		return arena_format(arena, "(s%u)%s", (unsigned)number, left);
	if (term->kind == TERM_SURE_OF_SIGN)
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

static const char *spell_address(const struct narrator *narrator, const struct term *term)
{
	struct symbol symbol;

	if (!object_symbol_at(term->object, term->number, &symbol))
		return spell_number(narrator->arena, term->number);
	if (symbol.address == term->number)
		return arena_format(narrator->arena, "&%s", symbol.name);
	return arena_format(narrator->arena, "&%s+%" PRIu64, symbol.name,
	                    term->number - symbol.address);
}

static const char *spell_captured(const struct narrator *narrator, const struct term *term)
{
	const struct site *site =
		term->at_entry ? narrator->report->entry.memo->action->site : narrator->site;
	const char *text = spell(narrator, site->terms.items[term->number]);

	return term->at_entry ? arena_format(narrator->arena, "entry(%s)", text) : text;
}

static const char *spell(const struct narrator *narrator, const struct term *term)
{
	const struct tapline_arch *arch = object_describe(narrator->site->object)->arch;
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
	case TERM_ADDRESS:
		return spell_address(narrator, term);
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
	case TERM_SLICE:
		return spell(narrator, term->a);
	case TERM_SELECT:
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

	if (absence || (shape->term && shape->term->kind != TERM_MISSING))
		return spell(narrator, absence ? absence : shape->term);
	gather_parts(narrator, shape, &parts);
	return arena_format(narrator->arena, "from %s", text_join(narrator->arena, &parts, ", "));
}

static const char *spell_exit(struct arena *arena, const struct action *report)
{
	const struct exit *exit = report->point->exit;

	if (report->kind != ACTION_REPORT_FOLLOWED)
		return "";
	if (!exit)
		return report->point->route->is_open ? ", which cannot be seen"
		                                     : ", which never comes";
	return arena_format(arena, ", seen %s %s", exit->body ? "at" : "after the call, at",
	                    address_symbol_text(arena, exit->object, exit->address));
}

static void explain_report(struct plan *plan, const struct action *report, string_list *lines)
{
	struct narrator narrator = { plan, plan->arena, report->site, report };
	const char *refusal = narrator.site->refusal;

	LIST_ADD(plan->arena, lines,
	         arena_format(plan->arena, "  %s%s%s%s%s%s\n",
	                      report->point->is_return ? "return of " : "", report->location.text,
	                      spell_exit(plan->arena, report),
	                      report->guard.memo ? " (once a pass)" : "",
	                      refusal ? ": not armed: " : "", refusal ? refusal : ""));
	for (size_t i = 0; i < report->shapes.count && !refusal; i++)
		if (report->shapes.items[i])
			LIST_ADD(plan->arena, lines,
			         arena_format(plan->arena, "    %s = %s\n",
			                      report->event->fields.items[i]->public.name,
			                      spell_shape(&narrator, report->shapes.items[i])));
}

const char *plan_explain(struct plan *plan)
{
	string_list lines = { 0 };
	size_t hidden = 0;

	LIST_EACH (each, &plan->events) {
		const struct event *event = *each;

		LIST_ADD(plan->arena, &lines,
		         arena_format(plan->arena, "%s: %zu site%s in %s\n", event->type.name,
		                      event->reports.count, event->reports.count == 1 ? "" : "s",
		                      object_describe(event->reports.items[0]->point->spot.object)
		                              ->name));
		LIST_EACH (report, &event->reports)
			explain_report(plan, *report, &lines);
	}
	LIST_EACH (site, &plan->sites) {
		bool is_hidden = !(*site)->refusal;

		LIST_EACH (action, &(*site)->actions)
			is_hidden &= !(*action)->event;
		hidden += is_hidden;
	}
	if (hidden > 0)
		LIST_ADD(plan->arena, &lines,
		         arena_format(plan->arena,
		                      "%zu hidden site%s, to follow calls and passes\n", hidden,
		                      hidden == 1 ? "" : "s"));
	return text_join(plan->arena, &lines, "");
}
