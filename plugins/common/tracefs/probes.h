/* SPDX-License-Identifier: MIT */
/* The probes of one trace: from its sites to events in the kernel, and away again. */
#ifndef TRACEFS_PROBES_H
#define TRACEFS_PROBES_H

#include <tapline/backend.h>

#include "common/tracefs/layout.h"
#include "common/tracefs/notices.h"
#include "common/tracefs/owner.h"
#include "common/tracefs/programs.h"
#include "common/tracefs/refusal.h"

/* The most calls in progress that the kernel lets a return probe have room for. */
#define MAX_ACTIVE 4096

struct probes {
	const struct tapline_host *host;
	struct tracefs *tracefs;
	struct owner owner;
	struct recipe *recipes; /* one for each site */
	uint32_t recipe_count;
	struct part **parts; /* by id */
	uint32_t part_count;
	struct event_list events;
	uint32_t name_count;
	uint32_t copy_count; /* the last names are those of events in copies of programs */
	struct programs programs;
	struct refusals refusals;
};

struct probe_counts {
	uint64_t missed_returns, missed_hits;
	uint64_t handled; /* hits of the kprobes that have handlers */
	bool are_bounds;
};

/*
 * Afterwards each event that is defined is known to work, and has a trial open. `max_active` may be
 * 0 for a default.
 */
int probes_arm(struct probes *probes, const struct tapline_request *request,
               const struct recipe_options *options, uint32_t max_active,
               const struct tapline_setup *setup, struct tapline_error *error);
/* This is quick while other perf events keep the probes registered. */
void probes_end_trials(struct probes *probes);
/* Defines a program's event again, in a copy of its file. Returns 0 or an errno value. */
int probes_define_copy(struct probes *probes, const struct probe_event *event,
                       const struct program *copy, uint32_t *trace_id);
/* Whether the kernel takes this file for an armed one, as it does a file beneath two overlays. */
bool probes_are_in_file(struct probes *probes, const struct program *program);
/* Alerts to the probes that the kernel has refused since, as their modules were loaded. */
void probes_check_modules(struct probes *probes, struct notices *notices);
/* The kernel's counts so far, from all processes. */
struct probe_counts probes_counted(const struct probes *probes);
/* Every other perf event on them must be closed first. */
void probes_remove(struct probes *probes);

#endif
