/* SPDX-License-Identifier: MIT */
/* A recording's header and its records, read from a file or a pipe through one small buffer. */
#ifndef REPLAY_INPUT_H
#define REPLAY_INPUT_H

#include <tapline/plugin.h>

#include "common/perf-file.h"

enum { INPUT_CAPACITY = 256 * 1024 };

struct input {
	const struct tapline_host *host;
	char *name; /* for messages */
	int descriptor;
	bool seekable;
	bool ended;  /* read() has nothing more */
	int failure; /* an errno value */

	bool big_endian;
	bool pipe_layout;
	struct perf_file_header header; /* in this machine's byte order */
	uint64_t data_end;              /* UINT64_MAX if the header does not tell */
	uint64_t sections_end;          /* of the last that was read out of turn */

	uint64_t position;      /* in the file, of the next byte to take */
	uint64_t record_offset; /* of what was taken last, for messages */
	uint64_t size;          /* if it is seekable */
	size_t start, end;      /* of what is not yet taken in `buffer` */
	_Alignas(8) unsigned char buffer[INPUT_CAPACITY];
};

/* It lives until the next call on its source. */
struct raw_record {
	const unsigned char *bytes;
	uint32_t type;
	uint16_t misc, size;
};

enum step {
	STEP_FAILED = -1,
	STEP_OK = 0,
	STEP_END = 1,
	STEP_CUT = 2,  /* the file ends in a record, or before the header says */
	STEP_WAIT = 3, /* a pipe has nothing yet */
};

/* "-" is standard input. Reads the header. Close the input even if this fails. */
int input_open(struct input *input, const char *path, struct tapline_error *error);
void input_close(struct input *input);

/* The next bytes, at most INPUT_CAPACITY, without taking them. NULL if there are fewer. */
const unsigned char *input_peek(struct input *input, size_t length);
/* Takes the next bytes; `copy` may be NULL. False if there are fewer. */
bool input_take(struct input *input, void *copy, uint64_t length);
/* Reads elsewhere in a seekable file. False if the bytes are not all there. */
bool input_read_at(struct input *input, uint64_t offset, void *bytes, size_t length);

/* Only with `patient` does it wait for a pipe for longer than a moment. */
enum step input_next(struct input *input, bool patient, struct raw_record *record,
                     struct tapline_error *error);

/* Once all has been read: fails if another recording follows. */
int input_check_end(struct input *input, struct tapline_error *error);

static inline struct raw_record raw_record_at(const unsigned char *bytes, bool big_endian)
{
	struct tapline_cursor cursor =
		tapline_cursor_over(bytes, PERF_RECORD_HEADER_SIZE, big_endian);
	struct raw_record record = { .bytes = bytes };

	record.type = (uint32_t)tapline_take_unsigned(&cursor, 4);
	record.misc = (uint16_t)tapline_take_unsigned(&cursor, 2);
	record.size = (uint16_t)tapline_take_unsigned(&cursor, 2);
	return record;
}

/* Over what follows the record's header. */
static inline struct tapline_cursor raw_record_body(const struct raw_record *record,
                                                    bool big_endian)
{
	return tapline_cursor_over(record->bytes + PERF_RECORD_HEADER_SIZE,
	                           (size_t)record->size - PERF_RECORD_HEADER_SIZE, big_endian);
}

static inline struct perf_section take_section(struct tapline_cursor *cursor)
{
	uint64_t offset = tapline_take_unsigned(cursor, 8);

	return (struct perf_section){ offset, tapline_take_unsigned(cursor, 8) };
}

/* These describe a failure. Use them through the macros, which have the value -1. */
void input_describe_corruption(const struct input *input, const char *what,
                               struct tapline_error *error);
void input_describe_early_end(const struct input *input, struct tapline_error *error);

#define fail_corrupt(input, what, error) (input_describe_corruption(input, what, error), -1)
#define fail_early_end(input, error) (input_describe_early_end(input, error), -1)
#define fail_memory(error) tapline_fail(error, ENOMEM, "out of memory")

#endif
