/* SPDX-License-Identifier: MIT */
/* Any bytes as a perf.data file. */
#include <sanitizer/lsan_interface.h>
#include <stdlib.h>

#include "common/perf-file.h"
#include "unit/replayed.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* libtraceevent leaks a token when it refuses a malformed format. */
const char *__lsan_default_suppressions(void) /* NOLINT: the sanitizer chose the name */
{
	return "leak:libtraceevent";
}

/* Without this, no changed record of tapline's would get past its checksum. */
static void reseal(unsigned char *bytes, size_t length)
{
	struct perf_file_header file;
	struct perf_event_header header;

	if (length < sizeof(file))
		return;
	memcpy(&file, bytes, sizeof(file));
	for (uint64_t at = file.data.offset; at < length - sizeof(header); at += header.size) {
		memcpy(&header, bytes + at, sizeof(header));
		if (header.size == 0 || header.size % 8 != 0 || header.size > length - at ||
		    (at == file.data.offset && header.type != PERF_TOOL_ROUND))
			return;

		size_t offset = recording_checksum_offset(header.type, header.size);

		if (offset < header.size) {
			uint32_t checksum = recording_checksum(bytes + at, header.size, offset);

			memcpy(bytes + at + offset, &checksum, sizeof(checksum));
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	unsigned char *copy = malloc(length + 1);
	struct replayed replayed;

	if (!copy)
		abort();
	memcpy(copy, bytes, length);
	reseal(copy, length);
	replay_bytes((const struct tapline_backend *)tapline_plugins()[0], copy, length, &replayed);
	if (replayed.result != 0 && replayed.error.message[0] == '\0')
		abort();
	free(replayed.text);
	free(copy);
	return 0;
}
