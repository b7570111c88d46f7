/* SPDX-License-Identifier: MIT */
/* What one run has shown of a failure: the calls under it, and the probes that each one passed. */
#ifndef ANALYSIS_ORIGIN_ACTIVATIONS_H
#define ANALYSIS_ORIGIN_ACTIVATIONS_H

#include "analysis/calls/tree.h"
#include "analysis/origin/facts.h"

struct code_address {
	struct callee *callee;
	uint64_t offset;
};

enum { READ_RESULT, READ_FLAGS, READ_EXTRA, READ_COUNT };

/* An instruction with a probe, which reads the result register, the flags and one more. */
struct checkpoint {
	struct op *op;
	int32_t registers[READ_COUNT]; /* each may be TAPLINE_NONE */
};

struct checkpoint checkpoint_at(struct op *op);

enum observation_kind {
	SAW_TRACED_CALL,
	SAW_ENTRY,
	SAW_CHECKPOINT,
	SAW_TARGET,  /* of a call through a pointer */
	SAW_VALUE,   /* of the source, at a test */
	SAW_FAILURE, /* of a program's system call */
};

/* One thing that a thread was seen to do. */
struct observation {
	uint64_t time;
	enum observation_kind kind;
	uint32_t known; /* of a checkpoint: a bit for each number */
	union {
		struct {
			const struct code_address *callee;
			const struct code_address *return_address;
			struct op *instruction; /* of a target */
		};
		struct {
			const struct checkpoint *checkpoint;
			uint64_t numbers[READ_COUNT];
		};
		struct {
			const struct wanted_value *wanted;
			const char *text;
		};
		const struct failure *failure;
	};
};

typedef LIST_OF(struct observation) observation_list;

/* What a run would have shown, had it happened. */
struct coverage {
	bool has_all_calls;     /* but those of notrace functions */
	struct map entries;     /* by callee */
	struct map checkpoints; /* by op */
};

/* A checkpoint that was passed, or a call. */
struct seen_step {
	struct op *op; /* NULL for a call whose instruction is not known */
	const struct observation *hit;
	struct activation *child;
	bool is_tail_call;
};

/* A call, with the evidence for its path. A child that is no step is a stray, like an interrupt. */
struct activation {
	struct call call; /* first */
	struct routine *routine;
	LIST_OF(struct seen_step) steps;
	LIST_OF(const struct observation *) notes; /* values, and failed system calls */
	/* No probe saw it begin, so it may stand for several calls in a row. */
	bool is_implied;
	struct facts arguments;

	struct op *returns_to;
	const struct code_address *return_address;
};

/* The call may be NULL. */
static inline struct activation *activation_of(const struct call *call)
{
	return (struct activation *)call;
}

static inline struct activation *activation_parent(const struct activation *activation)
{
	return activation_of(activation->call.parent);
}

struct tree_request {
	struct routines *routines;
	struct arena *arena;
	struct coverage *coverage; /* it loses the checkpoints whose hits fit no call */
};

/* The root is the first entry whose routine `is_root` accepts. NULL if there is none. */
struct activation *activations_build(const struct tree_request *request,
                                     const observation_list *seen,
                                     bool (*is_root)(const void *context, const struct callee *),
                                     const void *context);
struct activation *activation_create(struct arena *arena, struct routine *routine,
                                     struct activation *parent);
/* Whether each call of it would have been seen. */
bool coverage_sees(const struct coverage *coverage, struct routines *routines,
                   struct callee *callee);

#endif
