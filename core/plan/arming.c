/* SPDX-License-Identifier: MIT */
#include "plan/arming.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "object/run-time.h"

struct tapline_site
site_copy(struct arena *arena, const struct tapline_site *site,
          const struct tapline_place *(*copy_place)(struct arena *arena,
                                                    const struct tapline_place *place))
{
	const struct tapline_capture **captures =
		ARENA_ARRAY(arena, const struct tapline_capture *, site->capture_count);
	struct tapline_site copy = *site;

	for (uint32_t i = 0; i < site->capture_count; i++) {
		struct tapline_capture *capture =
			arena_copy(arena, site->captures[i], sizeof(*capture));
		struct tapline_op *ops = ARENA_ARRAY(arena, struct tapline_op, capture->op_count);

		for (uint32_t op = 0; op < capture->op_count; op++) {
			ops[op] = capture->ops[op];
			ops[op].place = ops[op].place ? copy_place(arena, ops[op].place) : NULL;
		}
		capture->ops = ops;
		captures[i] = capture;
	}
	copy.place = copy_place(arena, site->place);
	copy.captures = captures;
	return copy;
}

static const struct tapline_place *place_now(struct arena *arena, const struct tapline_place *place)
{
	struct tapline_place *copy = arena_copy(arena, place, sizeof(*place));

	copy->run_time_address = object_run_time_address(place->object, place->address);
	return copy;
}

struct arming *arming_create(const struct plan *plan, const struct offload *offload)
{
	struct arming *arming = heap_alloc(1, sizeof(*arming));
	struct arena *arena = &arming->arena;

	arming->plan = plan;
	arming->sites = ARENA_ARRAY(arena, const struct tapline_site *, plan->sites.count);
	arming->refusals = ARENA_ARRAY(arena, const char *, plan->sites.count);
	arming->addresses = ARENA_ARRAY(arena, uint64_t, plan->addresses.count);
	for (size_t i = 0; i < plan->sites.count; i++) {
		struct tapline_site site =
			site_copy(arena, &plan->sites.items[i]->public, place_now);

		if (offload) {
			site.condition = offload->sites[i].condition;
			site.filter = offload->sites[i].filter;
			site.pairing = offload->sites[i].pairing;
			site.aggregation = offload->sites[i].aggregation;
		}
		arming->sites[i] = arena_copy(arena, &site, sizeof(site));
	}
	LIST_EACH (each, &plan->addresses)
		arming->addresses[each - plan->addresses.items] =
			object_run_time_address(each->object, each->address);
	return arming;
}

void arming_destroy(struct arming *arming)
{
	if (!arming)
		return;
	map_release(&arming->leaks);
	arena_release(&arming->arena);
	free(arming);
}

void arming_refuse_site(struct arming *arming, uint32_t site, const char *reason)
{
	if (site >= arming->plan->sites.count || arming->refusals[site])
		return;
	arming->refusals[site] = arena_string(&arming->arena, reason ? reason : "refused");
	arming->refused_count++;
	LIST_EACH (action, &arming->plan->sites.items[site]->actions)
		if ((*action)->body)
			map_first_sight(&arming->leaks, (uintptr_t)(*action)->body, 0);
}

static const char *refusal_of_site(const struct arming *arming, const struct plan_site *site)
{
	return site->refusal || !arming->refusals ? site->refusal : arming->refusals[site->index];
}

static const char *refusal_of(const struct arming *arming, const struct plan_action *report)
{
	const char *own = refusal_of_site(arming, report->site);

	if (own || report->kind != ACTION_REPORT_FOLLOWED)
		return own;
	return report->entry.memo ? refusal_of_site(arming, report->entry.memo->site)
	                          : "the function's entry cannot be probed";
}

struct refusals {
	size_t total, refused;
	const char *reasons;
};

struct reason {
	const char *text, *example;
	size_t count;
};

static struct refusals sum_up(struct arming *arming, const struct planned_probe *probe)
{
	LIST_OF(struct reason) reasons = { 0 };
	struct refusals summary = { .reasons = "" };

	LIST_EACH (event, &probe->events) {
		LIST_EACH (report, &(*event)->reports) {
			const char *text = refusal_of(arming, *report);
			size_t index = 0;

			summary.total++;
			if (!text)
				continue;
			while (index < reasons.count &&
			       strcmp(reasons.items[index].text, text) != 0)
				index++;
			if (index == reasons.count)
				LIST_ADD(&arming->arena, &reasons,
				         { text, (*report)->site_name, 0 });
			reasons.items[index].count++;
			summary.refused++;
		}
	}
	LIST_EACH (reason, &reasons)
		summary.reasons =
			summary.total == 1
				? arena_format(&arming->arena, " %s", reason->text)
				: arena_format(&arming->arena, "%s\n  %zu: %s (%s%s)",
		                               summary.reasons, reason->count, reason->text,
		                               reason->count > 1 ? "such as " : "",
		                               reason->example);
	return summary;
}

static int check_probes(struct arming *arming, struct tapline_error *error)
{
	const struct planned_probe *refused = NULL;
	bool has_others = arming->plan->has_other_events;

	LIST_EACH (probe, &arming->plan->probes) {
		if (probe->need == PROBE_OPTIONAL)
			continue;
		struct refusals summary = sum_up(arming, probe);

		has_others |= summary.refused < summary.total;
		if (summary.refused == summary.total &&
		    (!refused || probe->need == PROBE_ESSENTIAL))
			refused = probe;
		if (refused && refused->need == PROBE_ESSENTIAL)
			break;
	}
	if (!refused || (has_others && refused->need != PROBE_ESSENTIAL))
		return 0;
	tapline_error_set(error, EINVAL, "cannot probe %.200s:%s", refused->text,
	                  sum_up(arming, refused).reasons);
	return tapline_fail_hint(error, "try a function that calls it, or one that it calls");
}

int plan_check(const struct plan *plan, struct tapline_error *error)
{
	struct arming unarmed = { .plan = plan };
	int result = check_probes(&unarmed, error);

	arena_release(&unarmed.arena);
	return result;
}

location_list arming_unarmed_locations(struct arming *arming, size_t probe)
{
	location_list locations = { 0 };

	LIST_EACH (event, &arming->plan->probes.items[probe].events)
		LIST_EACH (report, &(*event)->reports)
			if (refusal_of(arming, *report))
				LIST_ADD(&arming->arena, &locations, &(*report)->location);
	return locations;
}

size_t count_guards(const struct plan_site *site)
{
	size_t count = 0;

	LIST_EACH (action, &site->actions)
		count += !site->actions.items[0]->event &&
		         ((*action)->kind == ACTION_ALLOW || (*action)->kind == ACTION_SUPPRESS);
	return count;
}

int arming_check(struct arming *arming, const struct reporter *reporter,
                 struct tapline_error *error)
{
	size_t guards = arming->plan->refused_guards;

	if (check_probes(arming, error) != 0)
		return -1;
	LIST_EACH (probe, &arming->plan->probes) {
		struct refusals summary = sum_up(arming, probe);

		if (summary.refused == 0 || probe->need == PROBE_OPTIONAL)
			continue;
		if (summary.refused == summary.total)
			report_warning(reporter, "%s is not traced:%s", probe->text,
			               summary.reasons);
		else
			report_warning(reporter, "%s: %zu of %zu sites are not armed:%s",
			               probe->text, summary.refused, summary.total,
			               summary.reasons);
	}
	LIST_EACH (site, &arming->plan->sites)
		guards += refusal_of_site(arming, *site) ? count_guards(*site) : 0;
	if (guards > 0)
		report_warning(
			reporter,
			"%zu hidden site%s not armed, so a pass through a loop may be miscounted",
			guards, guards == 1 ? " is" : "s are");
	return 0;
}
