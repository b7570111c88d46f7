/* SPDX-License-Identifier: MIT */
/* From a probe point as written to the places in the code where it fires. */
#ifndef PLAN_POINTS_H
#define PLAN_POINTS_H

#include "debug/position.h"
#include "plan/copies.h"
#include "plan/exits.h"
#include "plan/neighbours.h"
#include "plan/passes.h"

struct point {
	struct position pos; /* of a return: where the call's arguments are read */
	const char *function;
	uint64_t start;         /* of the compiled function or symbol around it */
	struct source_point at; /* the file is NULL if it is not known */
	/* The site is this many bytes on, past instructions that do nothing. */
	uint32_t padding;
	struct neighbour neighbour; /* the site, if its address is not 0 */
	bool is_return;
	/* Of a traced program's return: how its calls end, and one of those ways, if any. */
	const struct exit_map *exit_map;
	const struct exit *exit;
	/* It was named by address, so the functions that it is inlined into count too. */
	bool sees_callers;
	/* NULL: every hit counts. Points that share guards share the list. */
	const guard_list *guards;
	const struct marker *marker;
	struct resolver *resolver;
};

typedef LIST_OF(struct point) point_list;

static inline bool point_takes_return_probe(const struct point *point)
{
	return point->is_return && !point->exit_map;
}

/* Whether every hit is a return of the point's function. */
static inline bool point_has_own_exit(const struct point *point)
{
	return point->exit && point->exit->body == point->exit_map->bodies.items[0] &&
	       point->exit->body->is_private;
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
/* Tells an address in a function as backends need it. Returns any reason against it. */
const char *place_for_probe(struct arena *arena, struct object *object, uint64_t start,
                            uint64_t address, struct tapline_place *place);
/* The control flow of the point's function, around an address. */
struct flow *point_flow(struct resolver *resolver, const struct point *point, uint64_t address);
/* What to probe in place of an address in the point's function. None if it is safe itself. */
neighbour_list point_neighbours(struct resolver *resolver, const struct point *point,
                                uint64_t address);
/* Moves the points that are on unsafe instructions to their neighbours. */
void points_avoid_unsafe(struct resolver *resolver, point_list *points);
/* "vfs_read+4" */
const char *address_symbol_text(struct arena *arena, struct object *object, uint64_t address);
/* For a return that is seen outside the function's own code, this is the function's start. */
const char *point_symbol_text(struct arena *arena, const struct point *point);

/* line-points.c: lines, patterns and steps. */
int points_find_in_functions(struct resolver *resolver, struct object *object,
                             const struct probe_point *wanted, const copy_list *copies,
                             point_list *points, struct tapline_error *error);
int points_find_in_file(struct resolver *resolver, struct object *object,
                        const struct probe_point *wanted, point_list *points,
                        struct tapline_error *error);

/* exits.c: replaces each of a program's returns with a point for each of its exits. */
void points_find_exits(struct resolver *resolver, point_list *points);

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
