/* SPDX-License-Identifier: MIT */
/* --hist without a table: the events go to the outputs, and the histograms close the run. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/table/distribution.h"
#include "analysis/table/table.h"
#include "base/text.h"
#include "host/format.h"

struct histogram {
	struct distribution distribution;
	uint64_t weight;    /* of all its values */
	uint64_t unweighed; /* events left out */
};

struct histograms {
	struct analysis analysis;
	struct arena arena;
	string_list names;
	const char *weight_name;
	type_list types;
	struct selector *selectors; /* by name */
	struct selector weight;
	struct map found; /* by the positions of the name and the type */
};

static struct histograms *histograms_of(struct analysis *analysis)
{
	return CONTAINER_OF(analysis, struct histograms, analysis);
}

static int bind(struct analysis *analysis, const type_list *types, struct tapline_error *error)
{
	struct histograms *all = histograms_of(analysis);

	all->types = *types;
	all->selectors = ARENA_ARRAY(&all->arena, struct selector, all->names.count);
	for (size_t i = 0; i < all->names.count; i++)
		if (selector_bind(&all->selectors[i], &all->arena, all->names.items[i], types,
		                  error) < 0)
			return error_prefix(error, "--hist");
	if (all->weight_name &&
	    selector_bind_number(&all->weight, &all->arena, all->weight_name, types, error) < 0)
		return error_prefix(error, "--weight");
	return 0;
}

static bool weigh(const struct histograms *all, const struct tapline_event *event, uint64_t *weight)
{
	struct tapline_value spare;
	const struct tapline_value *value = selector_value(&all->weight, event, &spare);
	long double number = 0;

	if (!value || !value_as_number(value, &number) || number < 0 || number >= 0x1p63L)
		return false;
	*weight = value->kind >= TAPLINE_VALUE_FLOAT ? (uint64_t)(number + 0.5L) : value->number;
	return true;
}

static void take(struct analysis *analysis, const struct tapline_event *event, bool is_chosen,
                 const struct repeats *repeats)
{
	struct histograms *all = histograms_of(analysis);

	(void)is_chosen;
	for (size_t i = 0; i < all->names.count; i++) {
		struct tapline_value spare;
		const struct tapline_value *value =
			selector_value(&all->selectors[i], event, &spare);
		struct histogram *histogram = map_get(&all->found, i, event->type->id);
		uint64_t weight = repeats ? repeats->count : 1;

		if (!value)
			continue;
		if (!histogram) {
			histogram = ARENA_NEW(&all->arena, struct histogram);
			map_put(&all->found, i, event->type->id, histogram);
		}
		if ((all->weight_name && !weigh(all, event, &weight)) ||
		    weight > UINT64_MAX - histogram->weight) {
			histogram->unweighed++;
			continue;
		}
		histogram->weight += weight;
		distribution_add(&histogram->distribution, &all->arena, all->names.items[i], value,
		                 weight, repeats);
	}
}

static const char *draw(const struct histograms *all, const struct histogram *histogram,
                        const char *name, const char *type_name, struct arena *arena)
{
	const char *about = distribution_describe(&histogram->distribution, arena, name);
	bar_list bars = distribution_bars(&histogram->distribution, arena, name);
	char escaped[256];

	escape_text(type_name, strlen(type_name), escaped, sizeof(escaped));
	if (all->weight_name)
		about = arena_format(arena, "%s; weighed by %s, %" PRIu64 " in all", about,
		                     all->weight_name, histogram->weight);
	if (histogram->unweighed)
		about = arena_format(
			arena, "%s; left out %s whose weight was missing, negative or too large",
			about, text_counted(arena, histogram->unweighed, "event"));
	return arena_format(arena, "%s of %s: %s\n%s", name, escaped, about,
	                    bars_draw(&bars, arena));
}

static struct summary summarize(struct analysis *analysis, struct arena *arena)
{
	struct histograms *all = histograms_of(analysis);
	string_list sections = { 0 };

	for (size_t i = 0; i < all->names.count; i++) {
		const char *name = all->names.items[i];
		string_list drawn = { 0 };

		LIST_EACH (type, &all->types) {
			const struct histogram *histogram = map_get(&all->found, i, (*type)->id);

			if (histogram)
				LIST_ADD(arena, &drawn,
				         draw(all, histogram, name, (*type)->name, arena));
		}
		LIST_ADD(arena, &sections,
		         drawn.count ? text_join(arena, &drawn, "")
		                     : arena_format(arena, "%s: no values\n", name));
	}
	return (struct summary){ .text = text_join(arena, &sections, "\n") };
}

static void destroy(struct analysis *analysis)
{
	struct histograms *all = histograms_of(analysis);

	MAP_EACH (entry, &all->found)
		distribution_release(&((struct histogram *)entry->value)->distribution);
	map_release(&all->found);
	arena_release(&all->arena);
	free(all);
}

struct analysis *histograms_create(const string_list *names, const char *weight)
{
	static const struct analysis_ops ops = {
		.bind = bind, .take = take, .summarize = summarize, .destroy = destroy
	};
	struct histograms *all = heap_alloc(1, sizeof(*all));

	*all = (struct histograms){ .analysis.ops = &ops, .names = *names, .weight_name = weight };
	return &all->analysis;
}
