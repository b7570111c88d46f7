/* SPDX-License-Identifier: MIT */
/* Sums up, by reason, the sites that are not armed. */
#include <errno.h>
#include <string.h>

#include "plan/sites.h"

struct tally {
	const char *reason;
	const char *example;
	size_t count;
};

struct summary {
	LIST_OF(struct tally) tallies;
	size_t total, refused;
};

static const char *refusal_of(const struct action *report)
{
	const struct memo *entry = report->entry.memo;

	if (report->site->refusal || report->kind != ACTION_REPORT_FOLLOWED)
		return report->site->refusal;
	return entry ? entry->action->site->refusal : "the function's entry cannot be probed";
}

static struct summary sum_up(struct plan *plan, const struct plan_probe *probe)
{
	struct summary summary = { 0 };

	LIST_EACH (event, &plan->events) {
		if ((*event)->probe != probe)
			continue;
		LIST_EACH (report, &(*event)->reports) {
			const char *reason = refusal_of(*report);
			size_t index = 0;

			summary.total++;
			if (!reason)
				continue;
			while (index < summary.tallies.count &&
			       strcmp(summary.tallies.items[index].reason, reason) != 0)
				index++;
			if (index == summary.tallies.count)
				LIST_ADD(plan->arena, &summary.tallies,
				         { reason, point_symbol_text(plan->arena, (*report)->point),
				           0 });
			summary.tallies.items[index].count++;
			summary.refused++;
		}
	}
	return summary;
}

static const char *spell_reasons(struct plan *plan, const struct summary *summary)
{
	string_list parts = { 0 };

	if (summary->total == 1 && summary->tallies.count == 1)
		return arena_format(plan->arena, " %s", summary->tallies.items->reason);
	LIST_EACH (tally, &summary->tallies)
		LIST_ADD(plan->arena, &parts,
		         arena_format(plan->arena, "\n  %zu: %s (%s%s)", tally->count,
		                      tally->reason, tally->count > 1 ? "such as " : "",
		                      tally->example));
	return text_join(plan->arena, &parts, "");
}

int plan_check_sites(struct plan *plan, struct tapline_error *error)
{
	const struct plan_probe *refused = NULL;
	bool has_others = plan->request.has_other_events;

	for (size_t i = 0; i < plan->request.probe_count; i++) {
		const struct plan_probe *probe = &plan->request.probes[i];

		if (probe->need == PROBE_OPTIONAL)
			continue;
		struct summary summary = sum_up(plan, probe);

		if (summary.refused < summary.total) {
			has_others = true;
		} else if (probe->need == PROBE_ESSENTIAL) {
			refused = probe;
			has_others = false;
			break;
		} else if (!refused) {
			refused = probe;
		}
	}
	if (!refused || has_others)
		return 0;
	struct summary summary = sum_up(plan, refused);

	tapline_error_set(error, EINVAL, "cannot probe %.200s:%s", refused->spec->text,
	                  spell_reasons(plan, &summary));
	return tapline_fail_hint(error, "try a function that calls it, or one that it calls");
}

void plan_refuse_site(struct plan *plan, uint32_t site, const char *reason)
{
	if (site >= plan->offered.count)
		return;
	plan_site(plan, site)->refusal = arena_string(plan->arena, reason ? reason : "refused");
	/* Calls can now leave that code unseen. */
	LIST_EACH (each, &plan_site(plan, site)->actions) {
		const struct action *action = *each;
		const struct exit *exit = action->point ? action->point->exit : NULL;
		struct body *body = exit ? exit->body : action->body;

		if (body)
			body->leaks = true;
	}
}

location_list plan_unarmed_locations(struct plan *plan, size_t probe)
{
	location_list locations = { 0 };

	LIST_EACH (event, &plan->events)
		LIST_EACH (report, &(*event)->reports)
			if ((*event)->probe == &plan->request.probes[probe] &&
			    (*report)->site->refusal)
				LIST_ADD(plan->arena, &locations, &(*report)->location);
	return locations;
}

static void warn_of_guards(struct plan *plan)
{
	size_t count = 0;

	LIST_EACH (site, &plan->sites)
		LIST_EACH (action, &(*site)->actions)
			count += (*site)->refusal && !(*site)->actions.items[0]->event &&
			         ((*action)->kind == ACTION_ALLOW ||
			          (*action)->kind == ACTION_SUPPRESS);
	if (count > 0)
		report_warning(
			resolver_reporter(&plan->resolver),
			"%zu hidden site%s not armed, so a pass through a loop may be miscounted",
			count, count == 1 ? " is" : "s are");
}

int plan_check_armed(struct plan *plan, struct tapline_error *error)
{
	if (plan_check_sites(plan, error) != 0)
		return -1;
	for (size_t i = 0; i < plan->request.probe_count; i++) {
		const struct plan_probe *probe = &plan->request.probes[i];
		struct summary summary = sum_up(plan, probe);

		if (summary.refused == 0 || probe->need == PROBE_OPTIONAL)
			continue;
		if (summary.refused == summary.total)
			report_warning(resolver_reporter(&plan->resolver), "%s is not traced:%s",
			               probe->spec->text, spell_reasons(plan, &summary));
		else
			report_warning(resolver_reporter(&plan->resolver),
			               "%s: %zu of %zu sites are not armed:%s", probe->spec->text,
			               summary.refused, summary.total,
			               spell_reasons(plan, &summary));
	}
	warn_of_guards(plan);
	return 0;
}
