/* SPDX-License-Identifier: MIT */
/* The calls that failed in one run, and which of them stopped the command. */
#ifndef ANALYSIS_ORIGIN_FAILURES_H
#define ANALYSIS_ORIGIN_FAILURES_H

#include <tapline/record.h>

#include "analysis/origin/activations.h"
#include "analysis/origin/syscalls.h"

struct failure {
	struct tapline_record record;
	const char *comm;
	const char *name;     /* of the system call or the function */
	int64_t syscall;      /* its number; TAPLINE_NONE for a function */
	struct callee *entry; /* NULL if it was not seen */
	struct syscall_arguments arguments;
	const char *call; /* of a function: with its arguments */
	int64_t result;
	const char *result_text;
	bool is_reply;         /* the call succeeded, and left the error in a netlink reply */
	const char *message;   /* that came with that; may be NULL */
	observation_list seen; /* empty if that was lost, or has been dropped */
	bool is_eligible;
	bool is_routine;          /* programs expect it, and go on */
	bool was_retried;         /* the thread's next call of the kind succeeded */
	bool was_told, was_named; /* the program has printed its error, or its path */
	bool ended_process;
};

/* A zeroed one is empty and ready. */
struct failures {
	struct arena arena;
	LIST_OF(struct failure *) all;
	size_t first_kept; /* those before it have lost their observations */
	size_t kept_observations;
	uint64_t left_out;
};

void failures_release(struct failures *failures);
/* Copies it, with all that it points to. NULL if there is no more room. */
struct failure *failures_add(struct failures *failures, const struct failure *failure);
/* By its error and its paths, as a missing locale is. */
bool failure_is_routine(const struct failure *failure);

void failures_note_success(struct failures *failures, int32_t tid, int64_t syscall);
void failures_note_output(struct failures *failures, const char *text);
void failures_note_exit(struct failures *failures, int32_t pid, bool has_failed);

/* The likeliest to have stopped the command; or with `like`, to be that one again. May be NULL. */
struct failure *failures_choose(const struct failures *failures, const struct failure *like);
/* Such as "openat -ENOENT (12), ioctl -ENOTTY"; empty if there are no others. */
const char *failures_list(const struct failures *failures, const struct failure *chosen,
                          struct arena *arena);

#endif
