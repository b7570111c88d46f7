/* SPDX-License-Identifier: MIT */
#include "common/tracefs/tracepoints.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <tapline/cursor.h>
#include <unistd.h>

#include "common/tracefs/breakpoints.h"
#include "common/tracefs/function-tracer.h"
#include "common/tracefs/streams.h"
#include "common/tracepoint-format.h"

#define MAX_NAMES_SHOWN 6

struct search {
	struct tracepoints *found;
	const struct tracefs *tracefs;
	const struct tapline_host *host;
	const struct tapline_arch *arch;
	char group[NAME_MAX + 1], event[NAME_MAX + 1]; /* patterns */
	uint32_t matches;
	struct line names;
	uint32_t refused;
	struct line refusals;
	struct tapline_error *error;
};

typedef int (*visitor)(struct search *search, const char *group, const char *event);

static int is_folder(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && entry->d_name[0] != '.';
}

/* Other traces' probes would be kept busy, and ftrace's own events are not tracepoints. */
static bool is_off_limits(const char *group)
{
	return owner_is_trace_group(group) || strcmp(group, "ftrace") == 0;
}

/* Visits the matching events of a group, or with no group, of every matching group. */
static int walk(struct search *search, const char *group, visitor visit)
{
	struct dirent **entries = NULL;
	char path[NAME_MAX + 16];
	int result = 0;

	snprintf(path, sizeof(path), "events/%s", group ? group : "");

	int count = scandirat(search->tracefs->root, path, &entries, is_folder, alphasort);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (result == 0 && fnmatch(group ? search->event : search->group, name, 0) == 0) {
			if (group)
				result = visit(search, group, name);
			else if (!is_off_limits(name))
				result = walk(search, name, visit);
		}
		free(entries[i]);
	}
	free(entries);
	return result;
}

static bool is_listed(const struct tracepoints *found, const char *group, const char *event)
{
	for (uint32_t i = 0; i < found->count; i++) {
		const struct tapline_event_type *type =
			tracepoint_format_type(found->items[i].format);

		if (strcmp(type->name, event) == 0 && strcmp(type->group, group) == 0)
			return true;
	}
	return false;
}

static void read_strings(const struct search *search)
{
	size_t length;
	char *text = read_whole_file(search->tracefs->root, "printk_formats", &length);

	if (text)
		search->found->strings = print_format_strings(&search->found->arena, text);
	free(text);
}

static int open_tracepoint(const struct search *search, const char *group, const char *event,
                           struct tracepoint *tracepoint)
{
	char name[2 * NAME_MAX + 2];
	size_t length;
	char *text = tracefs_event_file(search->tracefs, group, event, "format", &length);

	snprintf(name, sizeof(name), "%s:%s", group, event);
	if (!text)
		return tapline_fail(search->error, errno, "cannot read the format of %s: %s", name,
		                    strerror(errno));
	tracepoint->format = tracepoint_format_parse(group, text, length, search->arch->word_size,
	                                             TAPLINE_HOST_IS_BIG_ENDIAN, search->error);
	free(text);
	if (!tracepoint->format)
		return -1;
	if (tracepoint_format_use_strings(tracepoint->format, &search->found->strings) &&
	    !search->found->strings.items)
		read_strings(search);
	tracepoint->trial = streams_open_idle(tracepoint_format_id(tracepoint->format), 0);
	if (tracepoint->trial < 0)
		return streams_fail_to_open(search->error, errno, name);
	if (!APPEND(search->found->items, search->found->count, *tracepoint)) {
		close(tracepoint->trial);
		return fail_for_memory(search->error);
	}
	return 0;
}

static int add_tracepoint(struct search *search, const char *group, const char *event)
{
	struct tracepoint tracepoint = { 0 };

	if (search->host->interrupted(search->host))
		return tapline_fail(search->error, EINTR, "interrupted while opening tracepoints");
	search->matches++;
	if (is_listed(search->found, group, event) ||
	    open_tracepoint(search, group, event, &tracepoint) == 0)
		return 0;
	tracepoint_format_free(tracepoint.format);
	if (search->error->code == ENOTSUP || streams_is_general_failure(search->error->code))
		return -1;
	if (search->refused++ < MAX_NAMES_SHOWN)
		line_add(&search->refusals, "\n%s", search->error->message);
	return 0;
}

static int add_name(struct search *search, const char *group, const char *event)
{
	if (search->matches++ < MAX_NAMES_SHOWN)
		line_add(&search->names, "%s%s:%s", search->names.length ? ", " : "", group, event);
	return 0;
}

/* Tries the name in other groups, then ever shorter starts of it in this one. */
static int fail_with_near_names(struct search *search, const char *pattern)
{
	char group[sizeof(search->group)];

	memcpy(group, search->group, sizeof(group));
	line_clear(&search->names);
	snprintf(search->group, sizeof(search->group), "*");
	if (strcmp(search->event, "*") != 0)
		walk(search, NULL, add_name);
	memcpy(search->group, group, sizeof(group));
	for (size_t length = strlen(search->event); search->matches == 0 && length-- > 0;) {
		memcpy(search->event + length, "*", 2);
		walk(search, NULL, add_name);
	}
	tapline_error_set(search->error, ENOENT, "no tracepoint matches %s", pattern);
	if (search->matches == 0)
		return tapline_fail_hint(search->error,
		                         "/sys/kernel/tracing/available_events lists them all");
	return tapline_fail_hint(search->error, "did you mean %s%s?", search->names.text,
	                         search->matches > MAX_NAMES_SHOWN ? ", ..." : "");
}

static int find_pattern(struct search *search, const char *pattern)
{
	const char *colon = strpbrk(pattern, ":/");

	/* A bare name is looked for in every group. */
	snprintf(search->group, sizeof(search->group), "%.*s", colon ? (int)(colon - pattern) : 1,
	         colon ? pattern : "*");
	snprintf(search->event, sizeof(search->event), "%s", colon ? colon + 1 : pattern);
	search->matches = 0;
	if (walk(search, NULL, add_tracepoint) != 0)
		return -1;
	return search->matches ? 0 : fail_with_near_names(search, pattern);
}

int tracepoints_find(struct tracepoints *tracepoints, const struct tracefs *tracefs,
                     const struct tapline_host *host, const struct tapline_request *request,
                     struct tapline_error *error)
{
	struct search search = { .found = tracepoints,
		                 .tracefs = tracefs,
		                 .host = host,
		                 .arch = request->arch,
		                 .error = error };

	for (uint32_t i = 0; i < request->tracepoint_count; i++)
		if (strcmp(request->tracepoints[i], FUNCTION_EVENT) != 0 &&
		    fnmatch(BREAKPOINT_PREFIX "*", request->tracepoints[i], 0) != 0 &&
		    find_pattern(&search, request->tracepoints[i]) != 0)
			return -1;
	/* The error is that of the last refusal. */
	if (search.refused > 0 && tracepoints->count == 0 && request->site_count == 0)
		return -1;
	if (search.refused > 0)
		host_warn(host, "going on without %u tracepoint%s that the kernel refused:%s",
		          search.refused, search.refused == 1 ? "" : "s", search.refusals.text);
	return 0;
}

void tracepoints_end_trials(struct tracepoints *tracepoints)
{
	for (uint32_t i = 0; i < tracepoints->count; i++) {
		if (tracepoints->items[i].trial >= 0)
			close(tracepoints->items[i].trial);
		tracepoints->items[i].trial = -1;
	}
}

void tracepoints_release(struct tracepoints *tracepoints)
{
	tracepoints_end_trials(tracepoints);
	for (uint32_t i = 0; i < tracepoints->count; i++)
		tracepoint_format_free(tracepoints->items[i].format);
	free(tracepoints->items);
	arena_release(&tracepoints->arena);
}
