/* SPDX-License-Identifier: MIT */
#include "backend-replay/inflater.h"

#include <errno.h>
#include <stdlib.h>

#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

struct inflater {
	const struct input *input;
	void *stream;
	const unsigned char *packed;
	size_t packed_length;
	bool may_hold_more; /* the stream filled the buffer last time */
	size_t start, end;
	_Alignas(8) unsigned char buffer[INPUT_CAPACITY];
};

#ifdef HAVE_ZSTD

struct inflater *inflater_create(const struct input *input, struct tapline_error *error)
{
	struct inflater *inflater = calloc(1, sizeof(*inflater));

	if (inflater) {
		inflater->input = input;
		inflater->stream = ZSTD_createDStream();
		if (inflater->stream)
			return inflater;
	}
	free(inflater);
	tapline_error_set(error, ENOMEM, "out of memory");
	return NULL;
}

void inflater_destroy(struct inflater *inflater)
{
	if (inflater)
		ZSTD_freeDStream(inflater->stream);
	free(inflater);
}

static bool inflate_more(struct inflater *inflater)
{
	ZSTD_inBuffer from = { inflater->packed, inflater->packed_length, 0 };
	ZSTD_outBuffer to = { inflater->buffer, sizeof(inflater->buffer), inflater->end };

	if (ZSTD_isError(ZSTD_decompressStream(inflater->stream, &to, &from)))
		return false;
	inflater->packed += from.pos;
	inflater->packed_length -= from.pos;
	inflater->end = to.pos;
	inflater->may_hold_more = to.pos == to.size;
	return true;
}

#else

struct inflater *inflater_create(const struct input *input, struct tapline_error *error)
{
	tapline_error_set(error, ENOTSUP, "%s is compressed, and tapline was built without libzstd",
	                  input->name);
	tapline_error_hint(error, "install libzstd-dev and build again, or record without -z");
	return NULL;
}

void inflater_destroy(struct inflater *inflater)
{
	free(inflater);
}

static bool inflate_more(struct inflater *inflater)
{
	(void)inflater;
	return false;
}

#endif

void inflater_feed(struct inflater *inflater, const void *bytes, size_t length)
{
	inflater->packed = bytes;
	inflater->packed_length = length;
}

enum step inflater_next(struct inflater *inflater, struct raw_record *record,
                        struct tapline_error *error)
{
	const struct input *input = inflater->input;

	for (;;) {
		size_t held = inflater->end - inflater->start;

		if (held >= PERF_RECORD_HEADER_SIZE) {
			*record = raw_record_at(inflater->buffer + inflater->start,
			                        input->big_endian);
			if (record->size < PERF_RECORD_HEADER_SIZE)
				return fail_corrupt(input, "a compressed record has no size",
				                    error);
			if (record->size <= held) {
				inflater->start += record->size;
				return STEP_OK;
			}
		}
		if (inflater->packed_length == 0 && !inflater->may_hold_more)
			return STEP_END;
		memmove(inflater->buffer, inflater->buffer + inflater->start, held);
		inflater->start = 0;
		inflater->end = held;
		if (!inflate_more(inflater))
			return fail_corrupt(input, "compressed records cannot be unpacked", error);
	}
}

bool inflater_holds_partial_record(const struct inflater *inflater)
{
	return inflater && inflater->start < inflater->end;
}
