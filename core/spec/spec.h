/* SPDX-License-Identifier: MIT */
/* The probe language: text in, a tree out. It knows nothing of any target. */
#ifndef SPEC_SPEC_H
#define SPEC_SPEC_H

#include "base/memory.h"

/* The limits of one probe. */
enum {
	SPEC_MOST_BYTES = 16384,
	SPEC_MOST_ARGUMENTS = 256,
	SPEC_MOST_PARTS = 64, /* names, operators and brackets in one argument */
	SPEC_MOST_ELEMENTS = 4096,
	SPEC_LAST_LINE = INT32_MAX, /* also the end of a range that states none */
};

enum point_kind {
	POINT_ENTRY,   /* FUNC */
	POINT_RETURN,  /* FUNC%return */
	POINT_CALL,    /* FUNC%call */
	POINT_OFFSET,  /* FUNC+OFFSET */
	POINT_LINE,    /* FUNC:LINE, counted from the declaration; SRC:LINE */
	POINT_PATTERN, /* FUNC;PATTERN, SRC;PATTERN */
	POINT_STEPS,   /* FUNC:* */
	POINT_ADDRESS, /* 0xADDRESS, in `offset` */
	POINT_MARKER,  /* %PROVIDER:NAME, %sdt_PROVIDER:NAME, sdt_PROVIDER:NAME */
};

struct probe_point {
	enum point_kind kind;
	/* Without escapes; in a glob, those that fnmatch() needs stay. A marker's name too. */
	const char *function;
	bool is_glob;
	const char *file; /* may be NULL */
	uint32_t line;
	uint64_t offset;
	bool is_file_address; /* as against one in the running kernel; no text says so */
	const char *pattern;
	const char *provider; /* of a marker, without "sdt_"; may be NULL */
};

enum expression_kind {
	EXPRESSION_NAME,       /* name, or name@FILE for a global of one unit: file */
	EXPRESSION_NUMBER,     /* number: 12, or \12 */
	EXPRESSION_MEMBER,     /* operand.name */
	EXPRESSION_ARROW,      /* operand->name */
	EXPRESSION_INDEX,      /* operand[other] */
	EXPRESSION_SUM,        /* operand + other */
	EXPRESSION_DIFFERENCE, /* operand - other */
	/* container_of(operand, TYPE, MEMBER); other is ((TYPE *)0)->MEMBER, and name is TYPE. */
	EXPRESSION_CONTAINER_OF,
	EXPRESSION_THIS_CPU,    /* this_cpu_ptr(operand) */
	EXPRESSION_DEREFERENCE, /* *operand */
	EXPRESSION_ADDRESS_OF,  /* &operand */
	EXPRESSION_CAST,       /* (name *...)operand; name is like "struct foo" or "unsigned int" */
	EXPRESSION_RETVAL,     /* $retval */
	EXPRESSION_CURRENT,    /* $current */
	EXPRESSION_COMM,       /* $comm */
	EXPRESSION_UID,        /* $uid */
	EXPRESSION_CGROUP,     /* $cgroup */
	EXPRESSION_STACK,      /* $stack */
	EXPRESSION_STACK_SLOT, /* $stackN: number */
	EXPRESSION_ARGUMENT,   /* $argN: number */
	EXPRESSION_REGISTER,   /* %name */
	EXPRESSION_SYMBOL,     /* @name+number: the memory there */
	EXPRESSION_ABSOLUTE,   /* @number: the memory there */
	EXPRESSION_FILE_OFFSET, /* @+number: the memory there */
	EXPRESSION_FETCH,       /* +number(operand), or +unumber(operand): user */
	EXPRESSION_TEXT,        /* \"name" */
	EXPRESSION_PARAMS,      /* $params */
	EXPRESSION_VARS,        /* $vars */
};

struct expression {
	enum expression_kind kind;
	size_t column; /* in the probe's text, from 0 */
	const char *name;
	const char *file;
	int64_t number;
	const struct expression *operand, *other;
	unsigned pointer_depth; /* of a cast */
	bool user;
};

enum display {
	DISPLAY_NATURAL, /* no type was given */
	DISPLAY_UNSIGNED,
	DISPLAY_SIGNED,
	DISPLAY_HEX,
	DISPLAY_CHAR,
	DISPLAY_STRING, /* :ustring sets `user` too */
	DISPLAY_SYMBOL,
	DISPLAY_SYMBOL_STRING,
	DISPLAY_BITFIELD,
	DISPLAY_ERRNO,
	DISPLAY_IPV4,
	DISPLAY_IPV6,
	DISPLAY_BIG_ENDIAN, /* :be16, :be32, :be64 */
	DISPLAY_FLOAT,      /* :f32, :f64 */
	DISPLAY_FLAGS,
};

/* What follows the colon. */
struct display_type {
	enum display display;
	const char *name; /* such as "u32"; NULL for a bitfield, or if no type was given */
	uint32_t width;   /* bytes; 0 for :u, :s and :x. A bitfield's container */
	uint32_t bit_width, bit_offset; /* bWIDTH@OFFSET/CONTAINER */
	uint32_t element_count;         /* TYPE[N]; else 0 */
	uint32_t string_limit;          /* string(N); else 0 */
	bool user;                      /* the string is in user memory */
	const char *prefix;             /* flags(PREFIX); "" if none is given */
};

struct argument_spec {
	const char *text; /* as typed */
	const char *name; /* given with NAME=; else NULL */
	const struct expression *expression;
	struct display_type type;
	bool user; /* @user */
};

struct probe_spec {
	const char *text;
	const char *group, *event; /* NULL unless given */
	struct probe_point point;
	LIST_OF(struct argument_spec) arguments;
};

/* What `tapline probe -L` takes: FUNC[@SRC][:RANGE] or SRC[:RANGE]. */
struct line_range {
	const char *function, *file; /* one may be NULL */
	uint32_t first, last;        /* counted from the function's declaration, if it is given */
	bool is_glob;
};

/* Results live in the arena. An error's hint points at the column. */
int spec_parse(struct arena *arena, const char *text, struct probe_spec *spec,
               struct tapline_error *error);
int spec_parse_line_range(struct arena *arena, const char *text, struct line_range *range,
                          struct tapline_error *error);

/*
 * If the name is uid or cgroup, with or without its $, a probe that has a value of that name: the
 * task's, unless it has one of its own. By the time that /proc could be asked, they may have
 * changed.
 */
const struct probe_spec *spec_with_task_id(struct arena *arena, const struct probe_spec *spec,
                                           const char *name);

/* The last member's or the variable's name. NULL for the kernel's own fetches. */
const char *spec_source_name(const struct expression *expression);
bool spec_contains(const struct expression *expression, enum expression_kind kind);
/* Whether a line of source matches a lazy pattern: a glob that ignores white space. */
bool spec_pattern_matches(const char *pattern, const char *line, size_t length);

#endif
