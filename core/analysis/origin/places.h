/* SPDX-License-Identifier: MIT */
/* From the instructions that an error has passed to their functions, lines and text. */
#ifndef ANALYSIS_ORIGIN_PLACES_H
#define ANALYSIS_ORIGIN_PLACES_H

#include "analysis/origin/causes.h"

struct source_place {
	const char *function;
	const char *file; /* NULL without debuginfo */
	uint32_t line, last_line;
	struct instance *instance; /* NULL likewise */
};

typedef LIST_OF(struct source_place) source_place_list;

/* The compiled function first, then those inlined into it. Never empty. */
source_place_list places_of(struct routines *routines, const struct op *op);
/* The same, of the instruction that best shows where in the source a cause is. */
source_place_list places_of_cause(struct routines *routines, const struct cause *cause);
/*
 * Of a cause's places, the one that made the error. Those after it only gave their verdict, as a
 * function that returns a bool does.
 */
size_t places_find_maker(struct routines *routines, const source_place_list *places,
                         const struct cause *cause);

enum making { MAKES_ERROR, PASSES_ERROR_ON, MAY_DO_EITHER };

/* Whether the source around a test gives this error anew, after an earlier instruction. */
enum making places_make_error(struct routines *routines, const struct op *earlier,
                              const struct op *test, int64_t error);
/* Widens a place to the whole condition around it, if the source is at hand. */
void place_widen(struct source_place *place);
/* True also if the source is not at hand. */
bool place_is_condition(struct source_place place);
/* On one line. NULL if the source is missing, or is not what was compiled. */
const char *place_text(struct arena *arena, const struct source_place *place);
/* A test next to this one, whose code the compiler may have merged with it; else the line is 0. */
struct source_place place_twin(const struct source_place *place, const struct op *test);
/*
 * A compiler that knows how a test will end, from an earlier one, leaves it out on that path. So if
 * the test at this place cannot itself give the error, these are the later ones that do. If the
 * place is no test at all, they are all that do.
 */
source_place_list place_later_guards(struct arena *arena, const struct source_place *place,
                                     int64_t error);
/* What the place's text reads, such as "file->f_mode" or "name:string", in the probe language. */
string_list place_values(struct arena *arena, const struct source_place *place,
                         const struct op *op);

#endif
