/* SPDX-License-Identifier: MIT */
/*
 * The table by which handlers know stacks; stacks.h tells how. We write it while they read it, with
 * no lock: a slot is found by the exclusive or of its two words, so a half-written one is not.
 */
#ifndef BPF_STEPS_H
#define BPF_STEPS_H

#include <stdint.h>

#define STEP_BUCKETS 16384
#define SLOTS_PER_BUCKET 4
/* A step has its kind above this many bits. */
#define STEP_NUMBER_BITS 56
/* What perf gives by default. */
#define LONGEST_CHAIN 127U

/* All but the last read a word: at their base, which the lane has, plus the step's number. */
enum step_kind {
	STEP_MEMORY,
	STEP_REGISTER,
	STEP_USER_REGISTER,
	STEP_FRAME, /* its base is the word before the one that was last read */
	STEP_END,   /* its number is the stack's id */
};

struct step_slot {
	uint64_t step; /* 0 if it is free */
	uint64_t seal; /* the step, xor the hash that leads to it */
};

struct steps {
	struct step_slot slots[STEP_BUCKETS * SLOTS_PER_BUCKET];
	/* Only we use these. */
	int32_t owners[STEP_BUCKETS * SLOTS_PER_BUCKET]; /* a process, or TAPLINE_NONE */
	uint32_t evictions;
};

#endif
