/* SPDX-License-Identifier: MIT */
/* From a probe point as written to the places in the code where it fires. */
#ifndef PLAN_POINTS_H
#define PLAN_POINTS_H

#include "debug/spot.h"
#include "plan/copies.h"
#include "plan/passes.h"

struct point {
	struct spot spot; /* of a return: where the call's arguments are read */
	const char *function;
	uint64_t start;         /* of the compiled function or symbol around it */
	struct source_point at; /* the file is NULL if it is not known */
	/* The site is this many bytes on, past instructions that do nothing. */
	uint32_t padding;
	bool is_return;
	uint64_t exit; /* of a return: the instruction to probe; 0 if it takes a return probe */
	/* It was named by address, so the functions that it is inlined into count too. */
	bool sees_callers;
	/* NULL: every hit counts. Points that share guards share the list. */
	const guard_list *guards;
	const struct marker *marker;
	struct resolver *resolver; /* set where no function is described, to ask BTF */
};

typedef LIST_OF(struct point) point_list;

static inline bool point_takes_return_probe(const struct point *point)
{
	return point->is_return && !point->exit;
}

/* Fails if there is none. Warns of copies that it has to leave out. */
int points_find(struct resolver *resolver, struct object *object, const struct probe_point *wanted,
                point_list *points, struct tapline_error *error);

/* The instruction at an address, with the names that it sees. */
struct point point_at_address(struct resolver *resolver, struct object *object, uint64_t address);
/* Where to arm for an address of the point: a call's start is its symbol's, as kernels demand. */
uint64_t point_arming_address(const struct point *point, uint64_t address, bool is_return);
/* Where to arm for the point itself. */
uint64_t point_site_address(const struct point *point);
/* Tells an address in the point's function as backends need it. Returns any reason against it. */
const char *point_place(struct arena *arena, const struct point *point, uint64_t address,
                        struct tapline_place *place);
/* "vfs_read+4" */
const char *point_symbol_text(struct arena *arena, const struct point *point);

/* line-points.c: lines, patterns and steps. */
int points_find_in_functions(struct resolver *resolver, struct object *object,
                             const struct probe_point *wanted, const copy_list *copies,
                             point_list *points, struct tapline_error *error);
int points_find_in_file(struct resolver *resolver, struct object *object,
                        const struct probe_point *wanted, point_list *points,
                        struct tapline_error *error);

/* exits.c: replaces a program's returns with their return instructions, where it can. */
void points_prefer_exits(struct resolver *resolver, point_list *points);

/* predicates.c: adds sites for when a point's instruction is skipped. */
void points_cover_predicates(struct resolver *resolver, point_list *points);

/* entries.c */
struct point point_in_instance(struct resolver *resolver, struct instance *instance,
                               uint64_t address, uint32_t view);
void points_add_entries(struct resolver *resolver, struct instance *instance, point_list *points);
/* Moves the site past padding that the kernel will not probe. */
void point_skip_padding(struct resolver *resolver, struct point *point);
/* Guards for an address just inside a function that a loop also comes back to; or NULL. */
const guard_list *guards_of_entry(struct resolver *resolver, struct function *function,
                                  uint64_t address);

#endif
