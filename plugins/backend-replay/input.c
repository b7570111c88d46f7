/* SPDX-License-Identifier: MIT */
#include "backend-replay/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOMENT_MS = 50 };

static void describe_failure(const struct input *input, struct tapline_error *error)
{
	tapline_error_set(error, input->failure, "cannot read %s: %s", input->name,
	                  strerror(input->failure));
}

void input_describe_corruption(const struct input *input, const char *what,
                               struct tapline_error *error)
{
	tapline_error_set(error, EBADMSG, "%s is corrupt at byte %" PRIu64 ": %s", input->name,
	                  input->record_offset, what);
	tapline_error_hint(error, "if it is a copy, copy it again, as binary data");
}

void input_describe_early_end(const struct input *input, struct tapline_error *error)
{
	if (input->failure)
		describe_failure(input, error);
	else
		tapline_error_set(error, ENODATA, "%s was cut before its first event", input->name);
}

/* False if nothing came within a moment, or nothing more will. */
static bool read_more(struct input *input)
{
	struct pollfd readable = { .fd = input->descriptor, .events = POLLIN };

	if (!input->seekable && poll(&readable, 1, MOMENT_MS) <= 0)
		return false;
	memmove(input->buffer, input->buffer + input->start, input->end - input->start);
	input->end -= input->start;
	input->start = 0;

	ssize_t count =
		read(input->descriptor, input->buffer + input->end, INPUT_CAPACITY - input->end);

	if (count > 0) {
		input->end += (size_t)count;
	} else if (count == 0 || (errno != EINTR && errno != EAGAIN)) {
		input->failure = count == 0 ? 0 : errno;
		input->ended = true;
	}
	return count > 0;
}

static inline bool fill(struct input *input, size_t length, bool patient)
{
	while (input->end - input->start < length) {
		if (input->ended)
			return false;
		if (read_more(input))
			continue;
		if (!patient)
			return false;
		if (input->host->interrupted(input->host)) {
			input->failure = EINTR;
			input->ended = true;
		}
	}
	return true;
}

const unsigned char *input_peek(struct input *input, size_t length)
{
	return fill(input, length, true) ? input->buffer + input->start : NULL;
}

bool input_take(struct input *input, void *copy, uint64_t length)
{
	for (uint64_t done = 0; done < length;) {
		if (!fill(input, 1, true))
			return false;

		size_t held = input->end - input->start;
		size_t count = length - done < held ? (size_t)(length - done) : held;

		if (copy)
			memcpy((char *)copy + done, input->buffer + input->start, count);
		input->start += count;
		input->position += count;
		done += count;
	}
	return true;
}

bool input_read_at(struct input *input, uint64_t offset, void *bytes, size_t length)
{
	input->record_offset = offset;
	if (offset > input->size || length > input->size - offset)
		return false;

	ssize_t count = pread(input->descriptor, bytes, length, (off_t)offset);

	if (count < 0)
		input->failure = errno;
	return count == (ssize_t)length;
}

/* Each has its own machine, clock and events, so two cannot be told as one. */
static int refuse_second(const struct input *input, const unsigned char *bytes, uint64_t offset,
                         struct tapline_error *error)
{
	if (!bytes || (memcmp(bytes, "PERFILE2", 8) != 0 && memcmp(bytes, "2ELIFREP", 8) != 0))
		return 0;
	tapline_error_set(error, EBADMSG,
	                  "%s holds another recording from byte %" PRIu64 " on, which was not read",
	                  input->name, offset);
	return tapline_fail_hint(error,
	                         "report each by itself; to split it off: tail -c +%" PRIu64
	                         " FILE > next.data",
	                         offset + 1);
}

int input_check_end(struct input *input, struct tapline_error *error)
{
	unsigned char bytes[8];

	if (input->sections_end <= input->position)
		return refuse_second(input, input_peek(input, sizeof(bytes)), input->position,
		                     error);
	if (!input_read_at(input, input->sections_end, bytes, sizeof(bytes)))
		return 0;
	return refuse_second(input, bytes, input->sections_end, error);
}

static enum step fall_short(const struct input *input, struct tapline_error *error)
{
	if (input->failure) {
		describe_failure(input, error);
		return STEP_FAILED;
	}
	if (!input->ended)
		return STEP_WAIT;
	return input->pipe_layout && input->start == input->end ? STEP_END : STEP_CUT;
}

enum step input_next(struct input *input, bool patient, struct raw_record *record,
                     struct tapline_error *error)
{
	input->record_offset = input->position;
	if (input->position >= input->data_end)
		return STEP_END;
	if (!fill(input, PERF_RECORD_HEADER_SIZE, patient))
		return fall_short(input, error);
	if (refuse_second(input, input->buffer + input->start, input->position, error) != 0)
		return STEP_FAILED;
	*record = raw_record_at(input->buffer + input->start, input->big_endian);
	/* After a crash, a file system may show zeros for what it never wrote. */
	if (record->size == 0 && record->type == 0 && input->data_end == UINT64_MAX)
		return STEP_CUT;
	if (record->size < PERF_RECORD_HEADER_SIZE ||
	    record->size > input->data_end - input->position)
		return fail_corrupt(input, "a record has an impossible size", error);
	if (!fill(input, record->size, patient))
		return fall_short(input, error);
	record->bytes = input->buffer + input->start;
	input->start += record->size;
	input->position += record->size;
	return STEP_OK;
}

static int open_descriptor(struct input *input, const char *path, struct tapline_error *error)
{
	bool standard = strcmp(path, "-") == 0;
	struct stat status;

	input->name = strdup(standard ? "standard input" : path);
	if (!input->name)
		return fail_memory(error);
	input->descriptor = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
	                             : open(path, O_RDONLY | O_CLOEXEC);
	if (input->descriptor < 0 || fstat(input->descriptor, &status) != 0) {
		input->failure = errno;
		describe_failure(input, error);
		if (input->failure == EACCES)
			tapline_error_hint(error, "a recording is private to whoever made it: use "
			                          "sudo, or chown it");
		else if (input->failure == ENOENT)
			tapline_error_hint(error, "name a recording with -i FILE, or make one with "
			                          "tapline trace -o perf.data");
		return -1;
	}
	if (S_ISDIR(status.st_mode)) {
		tapline_error_set(error, EISDIR, "%s is a folder, not a recording", input->name);
		return tapline_fail_hint(error, "folders made by perf record --threads or --kcore "
		                                "are not supported: record without them");
	}
	input->seekable = S_ISREG(status.st_mode) && lseek(input->descriptor, 0, SEEK_CUR) == 0;
	input->size = input->seekable ? (uint64_t)status.st_size : 0;
	return 0;
}

static int read_magic(struct input *input, struct tapline_error *error)
{
	const unsigned char *magic = input_peek(input, 8);
	size_t held = magic ? 8 : input->end;

	if (input->failure)
		return fail_early_end(input, error);
	if (held == 0)
		return tapline_fail(error, ENODATA,
		                    "%s is empty: it was cut before its first event", input->name);
	input->big_endian = memcmp(input->buffer, "2ELIFREP", held) == 0;
	if (input->big_endian || memcmp(input->buffer, "PERFILE2", held) == 0)
		return 0;
	if (magic && memcmp(magic, "PERFFILE", 8) == 0)
		return tapline_fail(
			error, ENOTSUP,
			"%s is in the format of perf before 3.4, which is not supported",
			input->name);
	tapline_error_set(error, EINVAL, "%s is not a perf.data recording", input->name);
	return tapline_fail_hint(error, "make one with tapline trace -o perf.data, or perf record");
}

/* The bitmap is an array of the writer's longs, and every perf sets the host name's bit. */
static void take_feature_bits(struct tapline_cursor *cursor, struct perf_file_header *header)
{
	bool swap_halves = false;

	for (size_t i = 0; i < PERF_FEATURE_COUNT / 64; i++) {
		uint64_t word = tapline_take_unsigned(cursor, 8);

		if (i == 0)
			swap_halves = cursor->big_endian && !(word >> PERF_FEATURE_HOST_NAME & 1) &&
			              (word >> (32 + PERF_FEATURE_HOST_NAME) & 1);
		header->features[i] = swap_halves ? word << 32 | word >> 32 : word;
	}
}

static int read_file_header(struct input *input, struct tapline_error *error)
{
	struct perf_file_header *header = &input->header;
	unsigned char rest[sizeof(*header) - PERF_PIPE_HEADER_SIZE];
	struct tapline_cursor cursor = tapline_cursor_over(rest, sizeof(rest), input->big_endian);

	if (!input_take(input, rest, sizeof(rest)))
		return fail_early_end(input, error);
	header->attr_entry_size = tapline_take_unsigned(&cursor, 8);
	header->attrs = take_section(&cursor);
	header->data = take_section(&cursor);
	header->unused = take_section(&cursor);
	take_feature_bits(&cursor, header);
	if (header->data.offset < input->position || header->data.offset > INT64_MAX / 2 ||
	    header->data.size > INT64_MAX / 2)
		return fail_corrupt(input, "the header puts the records in an impossible place",
		                    error);
	if (header->data.size != 0)
		input->data_end = header->data.offset + header->data.size;
	if (!input_take(input, NULL, header->data.offset - input->position))
		return fail_early_end(input, error);
	return 0;
}

int input_open(struct input *input, const char *path, struct tapline_error *error)
{
	unsigned char start[PERF_PIPE_HEADER_SIZE];

	input->data_end = UINT64_MAX;
	if (open_descriptor(input, path, error) != 0 || read_magic(input, error) != 0)
		return -1;
	if (!input_take(input, start, sizeof(start)))
		return fail_early_end(input, error);

	struct tapline_cursor cursor = tapline_cursor_over(start, sizeof(start), input->big_endian);

	input->header.magic = tapline_take_unsigned(&cursor, 8);
	input->header.size = tapline_take_unsigned(&cursor, 8);
	input->pipe_layout = input->header.size == PERF_PIPE_HEADER_SIZE;
	if (input->pipe_layout)
		return 0;
	if (input->header.size < sizeof(input->header))
		return fail_corrupt(input, "the header has an impossible size", error);
	return read_file_header(input, error);
}

void input_close(struct input *input)
{
	if (input->name && input->descriptor >= 0)
		close(input->descriptor);
	free(input->name);
}
