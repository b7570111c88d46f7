/* SPDX-License-Identifier: MIT */
/*
 * Any messages from an agent, to a host that asks each kind of question and then traces. The input
 * is a run of messages, each as its kind, its length and its body, which get good checksums here.
 * With the kind 0 the body is sent bare.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/records.h"
#include "host/format.h"
#include "remote/link.h"
#include "system/consumers.h"

enum { CAPTURE_COUNT = 2, MOST_DRAINS = 100 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void require(bool condition)
{
	if (!condition)
		abort();
}

/* A packet for each message, so that a reply is not read before its request. */
static int open_link(const uint8_t *bytes, size_t length)
{
	struct tapline_cursor input = tapline_cursor_over(bytes, length, false);
	int ends[2];

	require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
	while (input.left) {
		struct byte_queue packet = { 0 };
		unsigned kind = (unsigned)tapline_take_unsigned(&input, 1);
		size_t wanted = (size_t)tapline_take_unsigned(&input, 1);
		size_t size = MIN(wanted, input.left);
		const void *body = tapline_take_bytes(&input, size);

		if (kind)
			frame_add(&packet, kind, body, size);
		else
			queue_add(&packet, body, size);
		queue_write(&packet, ends[1]);
		queue_release(&packet);
	}
	close(ends[1]);
	return ends[0];
}

/* Copying a record reads all that it points to. */
static bool take_record(const struct tapline_sink *sink, const struct tapline_record *record)
{
	static uint64_t room[8192];
	const struct tapline_sample *sample = (const struct tapline_sample *)record;
	bool is_sample = record->kind == TAPLINE_RECORD_SAMPLE;
	size_t size = sizeof(room);
	char text[256];

	(void)sink;
	if (record->kind == TAPLINE_RECORD_COUNTS)
		return true;
	record_copy(record, is_sample && sample->captured && sample->site == 0 ? CAPTURE_COUNT : 0,
	            room, &size);
	for (uint32_t i = 0; is_sample && sample->values && i < sample->type->field_count; i++)
		format_value(sample->values[i], 0, text, sizeof(text));
	return true;
}

static const struct tapline_sink sink = { sizeof(sink), take_record };

static bool take_symbol(void *context, struct kernel_symbol symbol)
{
	(void)context;
	return strlen(symbol.name) < 100;
}

static void ask_about_system(const struct system *system, struct arena *arena)
{
	struct consumers consumers = { 0 };
	struct program_file file = { 0 };
	struct tapline_error error;
	char memory[16];

	require(system->describe(system, arena).host_name);
	system->now(system);
	if (system->find_program(system, arena, &(struct program_query){ .name = "app" }, &file,
	                         &error) == 0)
		require(file.path && build_id_text(arena, file.build_id));
	system->read_kernel_file(system, arena, "/proc/modules", NULL);
	system->read_event_format(system, arena, "sched/sched_switch");
	system->find_btf(system, arena, "vmlinux");
	system->each_kernel_symbol(system, take_symbol, NULL);
	require(system->read_kernel_memory(system, 0, memory, sizeof(memory)) <= sizeof(memory));
	system->find_consumers(system, NULL, &consumers);
	system->find_process(system, 1);
	system->name_thread(system, 1);
	system->describe_process(system, 1, true, &sink);
	system->find_command(system, arena, "app", &error);
	consumers_release(&consumers);
}

static void refuse_site(const struct tapline_setup *setup, uint32_t site, const char *reason)
{
	(void)setup, (void)site;
	require(reason);
}

static void add_type(const struct tapline_setup *setup, struct tapline_event_type *type)
{
	(void)setup;
	for (uint32_t i = 0; i < type->field_count; i++)
		require(type->fields[i]->name);
}

static uint32_t find_inlined_calls(const struct tapline_setup *setup, const char *function,
                                   uint64_t *addresses, uint32_t room)
{
	(void)setup, (void)function;
	memset(addresses, 0, room * sizeof(*addresses));
	return room;
}

static void trace(const struct tapline_backend *backend, void *state)
{
	const struct tapline_capture capture = { .size = sizeof(capture) };
	const struct tapline_capture *captures[CAPTURE_COUNT] = { &capture, &capture };
	const struct tapline_expression term = { .size = sizeof(term) }, *terms[] = { &term };
	const struct tapline_aggregation aggregation = { sizeof(aggregation), 1, terms, terms,
		                                         .measure_count = 1 };
	const struct tapline_site site = { sizeof(site), .captures = captures,
		                           .capture_count = CAPTURE_COUNT,
		                           .aggregation = &aggregation };
	const struct tapline_site *sites[] = { &site };
	const struct tapline_request request = { sizeof(request), .sites = sites, .site_count = 1 };
	const struct tapline_setup setup = { sizeof(setup), refuse_site, add_type,
		                             .find_inlined_calls = find_inlined_calls };
	struct tapline_totals totals;
	struct tapline_error error;
	uint64_t watermark = 0;

	if (!backend->arm || backend->arm(state, &request, &setup, &error) < 0 ||
	    backend->start(state, &error) < 0 || backend->stop(state, &error) < 0)
		return;
	for (int i = 0; i < MOST_DRAINS && watermark != TAPLINE_FINISHED; i++)
		if (backend->drain(state, &sink, &watermark, &error) < 0)
			break;
	if (backend->collect)
		backend->collect(state, &sink, &error);
	backend->count(state, &totals, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct transport transport = { .from_agent = open_link(bytes, length),
		                       .to_agent = open("/dev/null", O_WRONLY),
		                       .unread_end = -1 };
	struct config config = { 0 };
	struct services services = { &config,
		                     .registry = registry_create(&(string_list){ 0 }, NULL) };
	struct tapline_error error = { 0 };
	struct arena arena = { 0 };
	struct remote *remote = remote_adopt(&transport, 0, &services, &error);

	if (remote) {
		ask_about_system(remote_system(remote), &arena);
		const union descriptor *found =
			registry_find(services.registry, TAPLINE_PLUGIN_BACKEND, "any", &error);
		struct plugin_instance *instance =
			found ? instance_create(&services, found, &error) : NULL;

		if (instance)
			trace(&found->backend, instance->state);
		instance_destroy(instance);
	}
	remote_close(remote);
	registry_destroy(services.registry);
	arena_release(&arena);
	return 0;
}
