/* SPDX-License-Identifier: MIT */
/*
 * Backends. A trace calls: create, arm, start, drain many times, stop, drain until it has
 * finished, count, destroy. A replay calls open in place of arm, start and stop. destroy() may
 * come at any point, and removes whatever was armed.
 */
#ifndef TAPLINE_BACKEND_H
#define TAPLINE_BACKEND_H

#include <tapline/record.h>
#include <tapline/site.h>

enum tapline_ability {
	TAPLINE_CAN_PROBE_KERNEL = 1 << 0, /* modules too */
	TAPLINE_CAN_PROBE_PROGRAMS = 1 << 1,
	TAPLINE_CAN_TRACEPOINTS = 1 << 2,
	TAPLINE_CAN_COMPUTE = 1 << 3, /* arithmetic before a load */
	TAPLINE_CAN_STACKS = 1 << 4,
	/* Records come in order of time, so the host need not copy and sort them. */
	TAPLINE_CAN_ORDER = 1 << 5,
	TAPLINE_CAN_EVALUATE = 1 << 6, /* see expression.h */
	/* Operations from TAPLINE_OP_UID on; check_capture() refuses those that it lacks. */
	TAPLINE_CAN_READ_STATE = 1 << 7,
};

enum tapline_scope {
	TAPLINE_SCOPE_ALL = 0,
	TAPLINE_SCOPE_PROCESSES = 1, /* running ones: all threads, and what they start */
	/* One that waits to exec: from the exec on, and what it starts. */
	TAPLINE_SCOPE_COMMAND = 2,
};

enum tapline_stack_mode {
	TAPLINE_STACK_NONE = 0,
	TAPLINE_STACK_FRAME_POINTERS = 1,
	TAPLINE_STACK_DWARF = 2,
};

/* Lives, with all that it points to, until destroy(). */
struct tapline_request {
	uint32_t size;
	const struct tapline_arch *arch; /* the kernel's */
	const struct tapline_site *const *sites;
	uint32_t site_count;
	const char *const *tracepoints; /* GROUP:EVENT, as globs */
	uint32_t tracepoint_count;

	uint32_t scope; /* enum tapline_scope */
	const int32_t *pids;
	uint32_t pid_count;
	/* Processes never to trace: the host, and those that carry its output. */
	const int32_t *excluded_pids;
	uint32_t excluded_pid_count;

	uint32_t stack_mode;      /* enum tapline_stack_mode */
	uint32_t stack_depth;     /* at most this many addresses in a chain */
	uint32_t user_stack_size; /* bytes to copy, with the user registers; a multiple of 8 */
	bool wants_mappings;      /* even without stacks */
	/* The machine may be small: let hits wait only in the rings, and drop what does not fit. */
	bool saves_memory;
};

/* What arm() and open() tell the host. */
struct tapline_setup {
	uint32_t size;
	/* This site is not armed. Give equal causes equal words: the host counts by them. */
	void (*refuse_site)(const struct tapline_setup *setup, uint32_t site, const char *reason);
	/*
	 * Brings a type of the backend's own: a tracepoint's, or a recording's. The backend keeps
	 * it alive until destroy(); the host sets its id.
	 */
	void (*add_type)(const struct tapline_setup *setup, struct tapline_event_type *type);
	/*
	 * For open(): where the recording was made, which lives until destroy(), and if it has
	 * stacks.
	 */
	void (*describe)(const struct tapline_setup *setup, const struct tapline_system *system,
	                 bool has_stacks);
	/*
	 * Gives the run-time addresses of up to `room` indirect calls in the kernel's inlined
	 * copies of a function, and returns how many: none without debuginfo. For
	 * TAPLINE_ARCH_NO_TRACEPOINT_CHAIN.
	 */
	uint32_t (*find_inlined_calls)(const struct tapline_setup *setup, const char *function,
	                               uint64_t *addresses, uint32_t room);
};

struct tapline_sink {
	uint32_t size;
	/* False: the host wants no more for now, and drain() should return. */
	bool (*deliver)(const struct tapline_sink *sink, const struct tapline_record *record);
};

/* The watermark after the last record. */
#define TAPLINE_FINISHED UINT64_MAX

/* A probe that outlives the command, for other tools. Sites of one event repeat its name. */
struct tapline_definition {
	uint32_t size;
	const char *group;
	const char *event;
	const struct tapline_site *site;
};

/* A persistent definition that exists, whoever made it. */
struct tapline_listed {
	uint32_t size;
	bool is_return;
	const char *group;
	const char *event;
	const char *path;   /* of a program; else NULL */
	const char *module; /* may be NULL */
	const char *symbol; /* NULL: `offset` is a file offset, or an address in the kernel */
	uint64_t offset;
	const char *const *arguments; /* each as NAME=FETCH */
	uint32_t argument_count;
};

enum tapline_check_kind {
	/* `where` is a position among the architecture's registers. */
	TAPLINE_CHECK_REGISTER = 1,
	TAPLINE_CHECK_USER_REGISTER = 2,
	TAPLINE_CHECK_USER_WORD = 3, /* at the address `where` */
	/* The word before the one last checked is a frame pointer: the return address there. */
	TAPLINE_CHECK_NEXT_FRAME = 4,
};

#define TAPLINE_MAX_STACK_CHECKS 128

/* A word of 64 bits that a hit must have. It never grows. */
struct tapline_stack_check {
	uint64_t kind; /* enum tapline_check_kind */
	uint64_t where, value;
};

/*
 * A hit has the stack `id` if it has this sample's site and kernel chain, and passes the checks. If
 * any check is of a program, or the whole chain matters, it must have this process and name too.
 */
struct tapline_stack_lesson {
	uint32_t size;
	uint32_t id;
	const struct tapline_sample *sample;
	const char *comm;
	const struct tapline_stack_check *checks; /* each follows from the values before it */
	uint32_t check_count;
};

struct tapline_backend {
	struct tapline_plugin plugin;
	uint32_t abilities;         /* enum tapline_ability */
	uint32_t max_captures;      /* at one site; 0: no limit */
	uint32_t max_capture_bytes; /* in one capture of bytes; 0: no limit */

	/*
	 * Optional; needs no privilege. Fails, with the reason, if this capture is beyond the
	 * backend. `place` is the site's.
	 */
	int (*check_capture)(void *instance, const struct tapline_place *place,
	                     const struct tapline_capture *capture, struct tapline_error *error);

	/* One bad site must not fail the others: refuse it through `setup`. */
	int (*arm)(void *instance, const struct tapline_request *request,
	           const struct tapline_setup *setup, struct tapline_error *error);
	int (*start)(void *instance, struct tapline_error *error);
	int (*stop)(void *instance, struct tapline_error *error);
	/* Reads a recording; "-" is standard input. */
	int (*open)(void *instance, const char *path, const struct tapline_setup *setup,
	            struct tapline_error *error);

	/*
	 * Optional. Readable when draining is urgent; the host drains every few milliseconds
	 * anyway.
	 */
	int (*descriptor)(void *instance);
	/*
	 * Delivers a bounded batch of what is at hand. Sets the watermark: no later record will be
	 * older. The host itself finds what was running and mapped before a live trace began.
	 */
	int (*drain)(void *instance, const struct tapline_sink *sink, uint64_t *watermark,
	             struct tapline_error *error);
	/* Fills in all but `events`, exactly: losses that no record has announced count too. */
	int (*count)(void *instance, struct tapline_totals *totals, struct tapline_error *error);

	/* Persistent definitions: all four, or none. render() needs no privilege and no kernel. */
	int (*render)(void *instance, const struct tapline_definition *definition, char *buffer,
	              size_t capacity, struct tapline_error *error);
	/* Adds all, or leaves nothing behind. */
	int (*define)(void *instance, const struct tapline_definition *const *definitions,
	              uint32_t count, struct tapline_error *error);
	/* Leaves out the probes of running traces. */
	int (*list)(void *instance,
	            void (*visit)(void *context, const struct tapline_listed *listed),
	            void *context, struct tapline_error *error);
	int (*undefine)(void *instance, const char *group, const char *event,
	                struct tapline_error *error);

	uint32_t max_nested_returns;

	/*
	 * With TAPLINE_CAN_EVALUATE: delivers all that has been counted since the last call. The
	 * last call comes after stop().
	 */
	int (*collect)(void *instance, const struct tapline_sink *sink,
	               struct tapline_error *error);
	/* Optional. Fails, with the reason, if this system or this user lacks what it needs. */
	int (*check_system)(void *instance, struct tapline_error *error);
	/* Another backend, whose settings hold where this one's are not set. May be NULL. */
	const char *options_from; /* unused: a trace has no return sites in programs */

	/* Both or neither, for TAPLINE_EXPRESSION_STACK. A backend may ignore or forget any lesson.
	 */
	void (*learn_stack)(void *instance, const struct tapline_stack_lesson *lesson);
	/* Of one process, or with TAPLINE_NONE of all. */
	void (*forget_stacks)(void *instance, int32_t pid);
};

#endif
