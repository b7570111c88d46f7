/* SPDX-License-Identifier: MIT */
/* The files that probes are in: those that the request names, and copies that turned up. */
#ifndef TRACEFS_PROGRAMS_H
#define TRACEFS_PROGRAMS_H

#include <sys/stat.h>
#include <tapline/backend.h>

enum program_state {
	PROGRAM_ARMED,
	PROGRAM_ALIAS,    /* an armed file, seen through another overlay */
	PROGRAM_UNTRACED, /* the user has been told */
	PROGRAM_RETIRED,  /* it was opened for writing, and its probes are gone */
};

struct program {
	struct program *next;
	const struct tapline_object *object;
	_Atomic enum program_state state;
	bool is_named; /* by the request */
	bool is_leased;
	uint64_t digest; /* of a named one: of the code at its sites */
	int file;        /* -1 unless it is armed */
	struct stat status;
	char alias[32]; /* a path to `file` */
	/* The kernel checks an instruction only once it is mapped, and later would say nothing. */
	void *mapping; /* may be NULL */
};

/* A zeroed one is empty. Other threads may read the list while one adds to it. */
struct programs {
	struct program *_Atomic first;
};

/* Takes the descriptor. NULL, with errno set, on failure. */
struct program *program_create(int file);
/* A path that the probe syntax takes. */
const char *program_path(const struct program *program);
/* Whether it is the same build as a named one, with the sites at the same offsets. */
bool program_is_copy(struct program *program, const struct program *named,
                     const struct tapline_request *request);

void programs_add(struct programs *programs, struct program *program);
/* Finds or adds a named one. Sets errno on failure: ESTALE if it is no longer that build. */
struct program *programs_open(struct programs *programs, const struct tapline_object *object,
                              const struct tapline_request *request);
void programs_unmap(struct programs *programs);
void programs_release(struct programs *programs);

#endif
