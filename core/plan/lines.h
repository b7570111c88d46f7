/* SPDX-License-Identifier: MIT */
/* The lines of one copy of a function, and where passes through them begin. */
#ifndef PLAN_LINES_H
#define PLAN_LINES_H

#include "debug/source.h"
#include "plan/points.h"
#include "syntax/cfg.h"

struct line {
	uint32_t number;
	bool has_statement; /* a probe on it has somewhere to go */
	/* False if it was optimised away, and all that is left is a row at another line's code. */
	bool has_code;
};

typedef LIST_OF(struct line) line_list;

/* In order, each once. */
line_list lines_of(struct resolver *resolver, struct instance *instance);
/* Those of all its instances, merged. */
line_list lines_of_all(struct resolver *resolver, const struct file_code *code);
bool line_can_be_probed(const struct line *line);
void points_add_line(struct resolver *resolver, struct instance *instance, uint32_t line,
                     point_list *points);

/* By the rule that suits the function's compiler. */
guard_list find_line_passes(struct resolver *resolver, struct function *function,
                            pass_row_list *marks);

/* included.c: lines from a file other than the instance's own. The list is not merged. */
line_list included_lines_of(struct resolver *resolver, struct instance *instance, const char *file);
void points_add_included_line(struct resolver *resolver, struct instance *instance,
                              struct source_point at, point_list *points);

/* joins.c: whether only control that falls into a statement's address passes it, and no jump. */
bool row_precedes_label(struct resolver *resolver, struct instance *instance, struct row *row);
/* The first instruction of the line in the straight run of code from here, or NULL. */
struct node *line_code_ahead(struct instance *instance, struct node *node, uint32_t line);

/* folded.c: after the test on one line, another may run with no hit. Only the source shows that. */
struct fold {
	uint32_t test, unseen;
};

typedef LIST_OF(struct fold) fold_list;

struct source_flow {
	fold_list folds;
	const struct source *source;
	const struct cfg *cfg; /* NULL if the source is missing or does not fit */
};

const struct source_flow *source_flow_of(struct resolver *resolver, struct instance *instance);

/* hidden-returns.c */
struct hidden_return {
	const char *macro; /* one that may hold a `return`; may be NULL */
	bool is_sure;      /* some statement holds one, or a `goto` */
};

struct hidden_return hidden_return_of(struct resolver *resolver, struct instance *instance);

/* last-return.c */
enum lost_paths {
	NO_LOST_PATHS,
	EXITS_ARE_THE_LINE,    /* it is the function's only return */
	EXITS_MAY_BE_THE_LINE, /* some are; the source would tell if all are */
	SOME_EXITS_ARE_THE_LINE,
};

/* gcc drops the row of a last `return` from paths on which it needs no code. */
enum lost_paths line_lost_paths(struct resolver *resolver, struct instance *instance,
                                uint32_t line);
/* The line of the closing brace, if the epilogue is put there; else 0. */
uint32_t closing_line_of(struct instance *instance);
/* Whether a row starts a statement of this instance, and not of one inlined into it. */
bool row_is_statement_of(struct row *row, struct instance *instance);

#endif
