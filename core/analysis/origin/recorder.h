/* SPDX-License-Identifier: MIT */
/* Keeps what each thread does until its call ends, and hands that on with each failure. */
#ifndef ANALYSIS_ORIGIN_RECORDER_H
#define ANALYSIS_ORIGIN_RECORDER_H

#include "analysis/origin/watch.h"

/* The events of the probes that the recorder has added. */
enum recorded_probe { CALL_PROBE, PASS_PROBE, TEXTS_PROBE, REPLY_PROBE, RECORDED_PROBES };

/* Set the first part, and zero the rest. It serves one run. */
struct recorder {
	struct watch *watch;
	struct failures *failures;
	struct object *kernel;             /* NULL if a program's function is in question */
	const struct plan_probe *function; /* may be NULL */
	const callee_list *copies;         /* of that; the compiled ones */
	bool knows_numbers;                /* of the traced machine's system calls */
	struct map *names;                 /* of those that have been seen, by number */
	/* Whether it may be the one to explain. `event` is what --where sees, and is short-lived.
	 */
	bool (*is_wanted)(void *context, const struct failure *failure,
	                  const struct tapline_event *event);
	void *context;

	struct symbolizer *symbolizer;
	struct arena arena, scratch;
	size_t probes[RECORDED_PROBES]; /* positions, plus 1 */
	const struct tapline_event_type *types[RECORDED_PROBES];
	const struct tapline_event_type *entry_type, *exit_type, *call_type;
	struct map threads, addresses;
	uint64_t lost_until;
	size_t value_count;
	uint64_t calls;
};

/* What --where sees of a system call. */
extern const struct tapline_event_type syscall_type;

void recorder_add_probes(struct recorder *recorder, probe_list *probes);
/* The arming may be NULL. `trace` has the backend's types. */
void recorder_begin(struct recorder *recorder, const struct arming *arming,
                    const struct tapline_trace *trace);
void recorder_take(struct recorder *recorder, const struct tapline_event *event);
void recorder_note(struct recorder *recorder, const struct tapline_record *record);
/* The failures' observations point into it. */
void recorder_release(struct recorder *recorder);

#endif
