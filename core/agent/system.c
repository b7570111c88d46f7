/* SPDX-License-Identifier: MIT */
/* Answers about this machine. */
#include <errno.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/files.h"
#include "system/consumers.h"

int serve_now(struct exchange *exchange)
{
	wire_put_number(&exchange->out, local_system.now(&local_system));
	return 0;
}

int serve_find_program(struct exchange *exchange)
{
	const struct program_query *query = wire_take(&exchange->in, wire_program_query);
	struct program_file file = { 0 };

	if (exchange_check(exchange) < 0 ||
	    local_system.find_program(&local_system, exchange->in.arena, query, &file,
	                              &exchange->error) < 0)
		return -1;
	wire_put(&exchange->out, wire_program_file, &file);
	return 0;
}

/* The file stays open between pieces, so that all are of the same one. */
int serve_read_file(struct exchange *exchange)
{
	struct agent *agent = exchange->agent;
	const char *path = wire_take_text(&exchange->in);
	off_t offset = (off_t)wire_take_number(&exchange->in);
	uint64_t wanted = wire_take_number(&exchange->in);
	size_t room = (size_t)MIN(wanted, LARGEST_FILE_PIECE), length = 0;
	char *bytes = arena_alloc(exchange->in.arena, room, 1);
	ssize_t count = 1;

	if (exchange_check(exchange) < 0)
		return -1;
	if (offset == 0) {
		descriptor_close(&agent->open_file);
		agent->open_file = local_system.open_file(&local_system, path);
	}
	for (; agent->open_file >= 0 && length < room && count > 0; length += (size_t)MAX(count, 0))
		count = pread(agent->open_file, bytes + length, room - length,
		              offset + (off_t)length);
	if (agent->open_file < 0 || count < 0)
		return tapline_fail(&exchange->error, errno, "cannot read %s: %s", path,
		                    strerror(errno));
	if (length < room)
		descriptor_close(&agent->open_file);
	wire_put_bytes(&exchange->out, bytes, length);
	return 0;
}

int serve_read_event_format(struct exchange *exchange)
{
	wire_put_text(&exchange->out,
	              local_system.read_event_format(&local_system, exchange->in.arena,
	                                             wire_take_text(&exchange->in)));
	return 0;
}

int serve_read_kernel_memory(struct exchange *exchange)
{
	uint64_t address = wire_take_number(&exchange->in);
	uint64_t wanted = wire_take_number(&exchange->in);
	size_t room = (size_t)MIN(wanted, LARGEST_FILE_PIECE);
	char *bytes = arena_alloc(exchange->in.arena, room, 1);

	wire_put_bytes(&exchange->out, bytes,
	               local_system.read_kernel_memory(&local_system, address, bytes, room));
	return 0;
}

int serve_find_consumers(struct exchange *exchange)
{
	struct arena *arena = exchange->in.arena;
	struct consumers consumers = { 0 };
	string_list paths = { 0 };

	LIST_ADD(arena, &paths,
	         arena_format(arena, "/proc/self/fd/%d", exchange->agent->link.output));
	local_system.find_consumers(&local_system, &paths, &consumers);
	for (size_t i = 0; i < consumers.pids.count; i++) {
		wire_put_number(&exchange->out, (uint64_t)consumers.pids.items[i]);
		wire_put_text(&exchange->out, consumers.names.items[i]);
	}
	consumers_release(&consumers);
	return 0;
}

int serve_find_process(struct exchange *exchange)
{
	int32_t tid = (int32_t)wire_take_number(&exchange->in);

	wire_put_number(&exchange->out, (uint64_t)local_system.find_process(&local_system, tid));
	return 0;
}

int serve_name_thread(struct exchange *exchange)
{
	int32_t tid = (int32_t)wire_take_number(&exchange->in);

	wire_put_text(&exchange->out, local_system.name_thread(&local_system, tid).text);
	return 0;
}

static bool collect_record(const struct tapline_sink *sink, const struct tapline_record *record)
{
	wire_put_record(CONTAINER_OF(sink, struct record_collector, sink)->out, record);
	return true;
}

struct record_collector record_collector(struct wire_writer *out)
{
	return (struct record_collector){ { sizeof(struct tapline_sink), collect_record }, out };
}

int serve_describe_process(struct exchange *exchange)
{
	struct record_collector collector = record_collector(&exchange->out);
	int32_t pid = (int32_t)wire_take_number(&exchange->in);

	local_system.describe_process(&local_system, pid, wire_take_number(&exchange->in),
	                              &collector.sink);
	return 0;
}
