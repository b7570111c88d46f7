/* SPDX-License-Identifier: MIT */
/* The other machine's kernel, files and processes: each question is one call. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "remote/link.h"
#include "system/consumers.h"

#pragma GCC diagnostic error "-Wmissing-field-initializers"

enum {
	/* Pieces grow, as the first lines are often enough. */
	FIRST_PIECE = 16 << 10,
	LARGEST_KERNEL_FILE = 16 << 20,
	LARGEST_FILE = 1 << 30,
};

/* A file that is read from start to end. */
struct download {
	struct remote *remote;
	const char *path;
	size_t limit;
	size_t offset;
	bool is_complete;
	struct byte_queue bytes;
};

static struct tapline_system describe(const struct system *system, struct arena *arena)
{
	(void)arena;
	return *remote_of(system)->machine;
}

static uint64_t ask_number(struct remote *remote, enum message_kind kind, struct link_call *call)
{
	int result = link_call(remote, kind, call, NULL);
	uint64_t number = wire_take_number(&call->in);

	link_end_call(remote, call, result, NULL);
	return number;
}

static uint64_t now(const struct system *system)
{
	struct remote *remote = remote_of(system);
	/* If the link is lost, what has come before is still right. */
	uint64_t time =
		remote->has_failed ? 0 : ask_number(remote, MESSAGE_NOW, &(struct link_call){ 0 });

	return remote->has_failed ? INT64_MAX : time;
}

struct program_answer {
	const struct program_file *file; /* or else: */
	const struct tapline_error *error;
};

/* The planner asks for a library again at each call into it, so the answers are kept. */
static int find_program(const struct system *system, struct arena *arena,
                        const struct program_query *query, struct program_file *file,
                        struct tapline_error *error)
{
	struct remote *remote = remote_of(system);
	struct link_call call = { 0 };

	(void)arena;
	wire_put(&call.out, wire_program_query, query);
	uint64_t hash = hash_bytes(call.out.body.bytes, call.out.body.length);
	struct program_answer *answer = map_get(&remote->programs, hash, 0);

	if (answer) {
		queue_release(&call.out.body);
	} else {
		int result = link_call(remote, MESSAGE_FIND_PROGRAM, &call, error);

		call.in.arena = &remote->arena;
		answer = ARENA_NEW(&remote->arena, struct program_answer);
		answer->file = wire_take(&call.in, wire_program_file);
		if (link_end_call(remote, &call, result, error) < 0)
			answer->error = arena_copy(&remote->arena, error, sizeof(*error));
		map_put(&remote->programs, hash, 0, answer);
	}
	if (answer->error)
		*error = *answer->error;
	else
		*file = *answer->file;
	return answer->error ? -1 : 0;
}

/* Adds the next piece to `bytes`. Fails with errno set. */
static int download_piece(struct download *download)
{
	struct remote *remote = download->remote;
	size_t wanted = MIN(MAX(download->offset * 3, FIRST_PIECE), LARGEST_FILE_PIECE), length;
	struct link_call call = { 0 };

	errno = download->offset > download->limit ? EFBIG : ENOTCONN;
	if (download->offset > download->limit)
		return -1;
	wire_put_text(&call.out, download->path);
	wire_put_number(&call.out, download->offset);
	wire_put_number(&call.out, wanted);
	int result = link_call(remote, MESSAGE_READ_FILE, &call, NULL);
	const void *bytes = wire_take_bytes(&call.in, &length);

	queue_add(&download->bytes, bytes, length);
	download->offset += length;
	download->is_complete = length < wanted;
	if (download->offset > FIRST_PIECE)
		report_progress(remote->services.reporter,
		                arena_format(&call.arena, "bytes fetched of %s", download->path),
		                download->offset, download->is_complete ? download->offset : 0);
	return link_end_call(remote, &call, result, NULL);
}

static int open_file(const struct system *system, const char *path)
{
	struct download download = { remote_of(system), path, .limit = LARGEST_FILE };
	int file = file_in_memory(NULL, 0);

	link_allow_hurry(download.remote);
	while (file >= 0 && !download.is_complete) {
		int code = download_piece(&download) < 0
		                   ? errno ?: EIO
		                   : descriptor_write(file, (const char *)download.bytes.bytes,
		                                      download.bytes.length);

		queue_release(&download.bytes);
		if (!code && !download.is_complete && link_is_out_of_time(download.remote))
			code = EINTR;
		if (code) {
			close(file);
			errno = code;
			return -1;
		}
	}
	return file;
}

static char *read_kernel_file(const struct system *system, struct arena *arena, const char *path,
                              size_t *length)
{
	struct download download = { remote_of(system), path, .limit = LARGEST_KERNEL_FILE };
	int result = 0;

	while (result == 0 && !download.is_complete)
		result = download_piece(&download);
	char *text = result < 0 ? NULL
	                        : arena_substring(arena, (const char *)download.bytes.bytes,
	                                          download.bytes.length);

	if (text && length)
		*length = download.bytes.length;
	queue_release(&download.bytes);
	return text;
}

static char *read_event_format(const struct system *system, struct arena *arena, const char *event)
{
	struct link_call call = { 0 };

	wire_put_text(&call.out, event);
	int result = link_call(remote_of(system), MESSAGE_READ_EVENT_FORMAT, &call, NULL);
	const char *text = wire_take_text(&call.in);
	char *format = *text ? arena_string(arena, text) : NULL;

	link_end_call(remote_of(system), &call, result, NULL);
	return format;
}

static const char *find_btf(const struct system *system, struct arena *arena, const char *name)
{
	struct remote *remote = remote_of(system);
	int file = open_file(system, arena_format(arena, KERNEL_BTF_FOLDER "/%s", name));

	if (file < 0)
		return NULL;
	LIST_ADD(&remote->arena, &remote->fetched, file);
	return arena_format(arena, "/proc/self/fd/%d", file);
}

static ssize_t read_download(void *context, char *buffer, size_t size)
{
	struct download *download = context;

	if (!download->bytes.length && !download->is_complete && download_piece(download) < 0)
		return -1;
	size = MIN(size, download->bytes.length);
	if (size)
		memcpy(buffer, download->bytes.bytes, size);
	queue_drop(&download->bytes, size);
	return (ssize_t)size;
}

static void each_kernel_symbol(const struct system *system, kernel_symbol_visitor *visit,
                               void *context)
{
	struct download download = { remote_of(system), KERNEL_SYMBOLS_PATH,
		                     .limit = LARGEST_FILE };

	kernel_symbols_read(
		fopencookie(&download, "r", (cookie_io_functions_t){ .read = read_download }),
		visit, context);
	queue_release(&download.bytes);
}

static size_t read_kernel_memory(const struct system *system, uint64_t address, void *bytes,
                                 size_t length)
{
	struct link_call call = { 0 };
	size_t count;

	wire_put_number(&call.out, address);
	wire_put_number(&call.out, length);
	int result = link_call(remote_of(system), MESSAGE_READ_KERNEL_MEMORY, &call, NULL);
	const void *read = wire_take_bytes(&call.in, &count);

	count = MIN(count, length);
	if (count)
		memcpy(bytes, read, count);
	link_end_call(remote_of(system), &call, result, NULL);
	return count;
}

static int32_t own_pid(const struct system *system)
{
	return remote_of(system)->agent_pid;
}

/* Wherever the outputs are here, the events leave that machine through the link. */
static void find_consumers(const struct system *system, const string_list *paths,
                           struct consumers *consumers)
{
	struct link_call call = { 0 };
	int result = link_call(remote_of(system), MESSAGE_FIND_CONSUMERS, &call, NULL);

	(void)paths;
	call.in.arena = &consumers->arena;
	while (wire_has_more(&call.in)) {
		LIST_ADD(&consumers->arena, &consumers->pids, (int32_t)wire_take_number(&call.in));
		LIST_ADD(&consumers->arena, &consumers->names, wire_take_text(&call.in));
	}
	link_end_call(remote_of(system), &call, result, NULL);
}

static int32_t find_process(const struct system *system, int32_t tid)
{
	struct remote *remote = remote_of(system);
	struct link_call call = { 0 };

	wire_put_number(&call.out, (uint64_t)tid);
	int32_t pid = (int32_t)ask_number(remote, MESSAGE_FIND_PROCESS, &call);

	/* The end of the link must not pass for the end of the process. */
	return remote->has_failed ? tid : pid;
}

static struct proc_name name_thread(const struct system *system, int32_t tid)
{
	struct link_call call = { 0 };
	struct proc_name name;

	wire_put_number(&call.out, (uint64_t)tid);
	int result = link_call(remote_of(system), MESSAGE_NAME_THREAD, &call, NULL);

	snprintf(name.text, sizeof(name.text), "%s", wire_take_text(&call.in));
	link_end_call(remote_of(system), &call, result, NULL);
	return name;
}

static void describe_process(const struct system *system, int32_t pid, bool mappings,
                             const struct tapline_sink *sink)
{
	struct link_call call = { 0 };

	wire_put_number(&call.out, (uint64_t)pid);
	wire_put_number(&call.out, mappings);
	int result = link_call(remote_of(system), MESSAGE_DESCRIBE_PROCESS, &call, NULL);

	for (; wire_has_more(&call.in); arena_reset(&call.arena)) {
		const struct tapline_record *record = wire_take_record(&call.in);

		if (record &&
		    (record->kind == TAPLINE_RECORD_COMM || record->kind == TAPLINE_RECORD_MAPPING))
			sink->deliver(sink, record);
	}
	link_end_call(remote_of(system), &call, result, NULL);
}

/* By position, so that a new member cannot be forgotten. */
struct system remote_system_table(bool big_endian, uint8_t word_size)
{
	return (struct system){
		true,
		big_endian,
		word_size,
		describe,
		now,
		find_program,
		open_file,
		read_kernel_file,
		read_event_format,
		find_btf,
		each_kernel_symbol,
		read_kernel_memory,
		own_pid,
		find_consumers,
		find_process,
		name_thread,
		describe_process,
		remote_find_command,
		remote_prepare_command,
		remote_release_command,
		remote_command_has_ended,
		remote_finish_command,
	};
}
