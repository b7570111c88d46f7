/* SPDX-License-Identifier: MIT */
/*
 * Kernel events. Opening and closing one is slow, so many probes share each. Their fields must
 * match, so each is padded to the event's layout, and an id in the first field tells them apart.
 */
#ifndef TRACEFS_LAYOUT_H
#define TRACEFS_LAYOUT_H

#include "common/tracefs/recipe.h"
#include "common/tracefs/support.h"

#define ID_FIELD "id"
/* Set in the id of a primer, whose records are filtered out. */
#define PRIMER_BIT 0x80000000U
#define LAYOUT_MAX_RUNS 24

/* Fields of one type. */
struct field_run {
	struct slot_type type;
	uint32_t count;
};

struct layout {
	struct field_run runs[LAYOUT_MAX_RUNS];
	uint32_t run_count;
};

/* Probes that may share an event. */
struct event_class {
	const struct tapline_object *program; /* its probes may have to go before the others' */
	uint32_t handler;                     /* its group; 0 if it has none */
	bool in_program, is_return, has_stack;
	bool in_switch; /* see `struct source` */
	bool is_extra;  /* its parts are not main ones */
	uint8_t alone_width;
	uint8_t bulk; /* keeps small records from being padded to large ones */
};

struct probe_event {
	struct event_class class;
	struct layout layout;
	struct part **parts;
	uint32_t part_count;
	uint32_t fields_start, fields_end; /* in a payload */

	const struct program *program; /* the file of `class.program`, once it is defined */
	char name[48];
	bool is_defined;
	uint32_t trace_id;
	int trial; /* a perf event that keeps it registered while arming, or -1 */
};

struct event_list {
	struct probe_event **items;
	uint32_t count;
};

/* Puts each part of the recipe into an event. */
int layout_place(struct event_list *events, struct recipe *recipe, struct tapline_error *error);
/* Once all are placed: fixes the offsets of the event's fields, and of its parts' slots. */
void layout_finish(struct probe_event *event);
/* Moves the second half of a finished event's parts to a new one. */
int layout_split(struct event_list *events, struct probe_event *event, struct tapline_error *error);
void layout_release(struct event_list *events);

/* The arguments of a part's probe, or of the primer that fires before it. */
void layout_write_arguments(const struct part *part, bool primer, struct line *line);
/* How filters call a slot. */
void layout_write_name(const struct slot *slot, struct line *line);

#endif
