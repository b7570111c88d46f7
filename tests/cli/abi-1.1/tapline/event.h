/* SPDX-License-Identifier: MIT */
/* Events as outputs see them: typed values, a location and a stack. */
#ifndef TAPLINE_EVENT_H
#define TAPLINE_EVENT_H

#include <tapline/plugin.h>

enum tapline_status {
	TAPLINE_OK = 0,
	TAPLINE_TRUNCATED = 1,     /* what is there is right, but there was more */
	TAPLINE_OPTIMIZED_OUT = 2, /* from here on there is no value */
	TAPLINE_FAULT = 3,
	TAPLINE_UNAVAILABLE = 4,
	TAPLINE_ABSENT = 5, /* not part of this event: leave it out */
};

enum tapline_value_kind {
	TAPLINE_VALUE_SIGNED = 1,   /* number, sign-extended */
	TAPLINE_VALUE_UNSIGNED = 2, /* number */
	TAPLINE_VALUE_HEX = 3,      /* number: a pointer, or an integer asked for in hex */
	TAPLINE_VALUE_FLOAT = 4,    /* number: the bits of a double */
	TAPLINE_VALUE_STRING = 5,   /* bytes, in no known encoding and with no NUL at the end */
	TAPLINE_VALUE_ARRAY = 6,    /* children */
	TAPLINE_VALUE_STRUCT = 7,   /* children, with names */
};

struct tapline_value {
	uint32_t size;
	uint16_t status; /* enum tapline_status */
	uint16_t kind;   /* enum tapline_value_kind */
	uint32_t width;  /* of a number in the traced program, in bytes */
	uint32_t length; /* how many bytes or children */
	uint64_t number;
	const char *bytes;
	const struct tapline_value *const *children;
	const char *name;  /* of a structure's member */
	const char *label; /* the number as people read it: true, -EINVAL, O_RDWR; or NULL */
};

/* Of an unavailable value, the label is any closer reason, such as "<out of range>". */
static inline const char *tapline_value_reason(const struct tapline_value *value)
{
	return value->status == TAPLINE_UNAVAILABLE && value->label && *value->label == '<'
	               ? value->label
	               : NULL;
}

/* A number that has a name. It never grows. */
struct tapline_constant {
	const char *name;
	uint64_t value;
};

enum tapline_field_trait {
	/* Its labels are worth having beside its numbers, in outputs for programs too. */
	TAPLINE_FIELD_LABELLED = 1 << 0,
	/* Its numbers are addresses in the kernel. The host labels them by their symbols. */
	TAPLINE_FIELD_KERNEL_CODE = 1 << 1,
};

struct tapline_field {
	uint32_t size;
	uint32_t kind;  /* what its values mostly are; a value's own kind is what counts */
	uint32_t width; /* the widest of its numbers */
	const char *name;
	uint32_t traits; /* enum tapline_field_trait */
	uint32_t flag_count;
	const struct tapline_constant *flags; /* the names of its bits */
};

/* Whether it has any of these traits. */
static inline bool tapline_field_is(const struct tapline_field *field, uint32_t traits)
{
	return TAPLINE_HAS(field, flags) && (field->traits & traits);
}

enum tapline_event_kind {
	TAPLINE_EVENT_PROBE = 0,
	TAPLINE_EVENT_RETURN = 1,
	TAPLINE_EVENT_CALL = 2, /* arguments, then retval (unless void) and duration_ns */
	TAPLINE_EVENT_STEP = 3, /* a line has run; values that did not change are absent */
	TAPLINE_EVENT_TRACEPOINT = 4,
	/* A call that failed: arguments, retval, then `calls`: how many took the same trail. */
	TAPLINE_EVENT_FAILURE = 5,
	/* A line on the trail of the failure before it. Its `note` is absent on most lines. */
	TAPLINE_EVENT_TRAIL = 6,
	TAPLINE_EVENT_OUTER_CALL = 7, /* the outermost call of a graph, with its arguments */
	TAPLINE_EVENT_INNER_CALL = 8, /* a call under that one; they come in order of entry */
};

/* Lives, with all that it points to, until the trace has ended. */
/* How to show an event, whatever made it. */
enum tapline_event_trait {
	TAPLINE_TRAIT_CALL =
		1 << 0, /* its fields end with retval and duration_ns, if it has those */
	TAPLINE_TRAIT_LINE = 1 << 1, /* it is about the source line of its location */
	/* It heads a group, and stands for as many events as its last field, `calls`, says. */
	TAPLINE_TRAIT_HEAD = 1 << 2,
	/* It belongs to the head before it, and has that one's task and stack. It ends with `note`.
	 */
	TAPLINE_TRAIT_MEMBER = 1 << 3,
	/*
	 * A call in a graph. It has the time of its entry, and its fields end with `depth`,
	 * `function`, `retval`, `duration_ns`, `failed`, `partial` and `note`, never `calls`.
	 */
	TAPLINE_TRAIT_NESTED = 1 << 4,
};

struct tapline_event_type {
	uint32_t size;
	uint32_t id;   /* its position among the trace's types */
	uint32_t kind; /* enum tapline_event_kind */
	const char *group;
	const char *name;
	const struct tapline_field *const *fields;
	uint32_t field_count;
};

/* Whether it has any of these traits. */
static inline bool tapline_event_is(const struct tapline_event_type *type, uint32_t traits)
{
	switch (type->kind) {
	case TAPLINE_EVENT_CALL:
		return traits & TAPLINE_TRAIT_CALL;
	case TAPLINE_EVENT_STEP:
		return traits & TAPLINE_TRAIT_LINE;
	case TAPLINE_EVENT_FAILURE:
		return traits & (TAPLINE_TRAIT_CALL | TAPLINE_TRAIT_HEAD);
	case TAPLINE_EVENT_TRAIL:
		return traits & (TAPLINE_TRAIT_LINE | TAPLINE_TRAIT_MEMBER);
	case TAPLINE_EVENT_OUTER_CALL:
		return traits & (TAPLINE_TRAIT_NESTED | TAPLINE_TRAIT_CALL | TAPLINE_TRAIT_HEAD);
	case TAPLINE_EVENT_INNER_CALL:
		return traits & (TAPLINE_TRAIT_NESTED | TAPLINE_TRAIT_CALL | TAPLINE_TRAIT_MEMBER);
	default:
		return false;
	}
}

/* Lives until the trace has ended. Any text but `text` may be NULL, and `line` may be 0. */
struct tapline_location {
	uint32_t size;
	uint32_t line;
	const char *text; /* all in one, such as "vfs_read+4 fs/read_write.c:450" */
	const char *function;
	const char *file;
	const char *source; /* the text of the line, where it was asked for and found */
};

enum tapline_context {
	TAPLINE_CONTEXT_UNKNOWN = 0,
	TAPLINE_CONTEXT_KERNEL = 1,
	TAPLINE_CONTEXT_USER = 2,
	TAPLINE_CONTEXT_HYPERVISOR = 3,
	TAPLINE_CONTEXT_GUEST = 4,
	TAPLINE_CONTEXT_GUEST_KERNEL = 5,
	TAPLINE_CONTEXT_GUEST_USER = 6,
};

/* Lives until the trace has ended, so its address can key a cache. What is unknown is NULL or 0. */
struct tapline_frame {
	uint32_t size;
	uint16_t context; /* enum tapline_context */
	bool inlined;     /* into the next frame, which has the same address */
	/*
	 * In a program's file, as the file has it, so that all processes share the frame. Else, as
	 * it is at run time.
	 */
	uint64_t address;
	const char *function;
	uint64_t offset;    /* from the start of the function, unless inlined */
	const char *object; /* a path, [kernel] or [MODULE] */
	const char *file;
	uint32_t line;
};

struct tapline_stack {
	uint32_t size;
	uint32_t frame_count;
	const struct tapline_frame *const *frames; /* the innermost first */
	bool cut;                                  /* it goes on beyond the last frame */
	/* Each frame's at run time; NULL if no more is known than its own. */
	const uint64_t *addresses;
};

#endif
