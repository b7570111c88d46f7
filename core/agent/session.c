/* SPDX-License-Identifier: MIT */
/*
 * The agent's loop. Requests are served one at a time. Notices are taken at any moment, even when
 * a backend asks in the middle of long work whether it should stop.
 */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/text.h"
#include "cli/signals.h"

enum { PROGRESS_PERIOD = 100 * MILLISECOND, COMMAND_MILLISECONDS = 10 };

void session_fail(struct agent *agent, const struct tapline_error *error)
{
	struct wire_writer out = { 0 };

	if (agent->is_over)
		return;
	agent->is_over = true;
	agent->status = EXIT_FAILURE;
	wire_put_error(&out, error);
	host_send(agent, MESSAGE_FATAL, &out);
}

int exchange_check(struct exchange *exchange)
{
	if (!exchange->in.fault)
		return 0;
	tapline_error_set(&exchange->error, EPROTO, "the agent cannot take this %s: %s",
	                  exchange->in.place ?: "request", exchange->in.fault);
	return tapline_fail_hint(&exchange->error,
	                         "it is version " PACKAGE_VERSION
	                         ": install the same one, with its plugins, on both machines");
}

static void take_notice(struct agent *agent, const struct message *message)
{
	struct wire_reader in = wire_read(message, NULL, NULL);

	if (message->kind == MESSAGE_INTERRUPT)
		agent->is_interrupted = true;
	else if (message->kind == MESSAGE_HURRY)
		agent->is_hurried = true;
	else if (message->kind == MESSAGE_RECORDS_TAKEN)
		backends_take_notice(agent, &in);
	else
		relayed_take_notice(agent, message->kind, &in);
}

static void listen_to_host(struct agent *agent)
{
	struct tapline_error error;

	for (struct message *message; !agent->request && (message = host_receive(agent));) {
		if (message->kind >= FIRST_REQUEST || message->kind == MESSAGE_REPLY) {
			agent->request = message;
			continue;
		}
		take_notice(agent, message);
		free(message);
	}
	if (!signals_caught())
		return;
	tapline_error_set(&error, EINTR, "the agent was told to end: %s",
	                  strsignal(signals_caught()));
	session_fail(agent, &error);
}

static struct agent *agent_of(const struct reporter *reporter)
{
	return CONTAINER_OF(reporter, struct agent, reporter);
}

static void pass_text(const struct reporter *reporter, enum message_kind kind, const char *text)
{
	struct wire_writer out = { 0 };

	wire_put_text(&out, text);
	host_send(agent_of(reporter), kind, &out);
}

static void pass_warning(const struct reporter *reporter, const char *message)
{
	pass_text(reporter, MESSAGE_WARNING, message);
}

static void pass_alert(const struct reporter *reporter, const char *message)
{
	pass_text(reporter, MESSAGE_ALERT, message);
}

static void pass_progress(const struct reporter *reporter, const char *what, uint64_t done,
                          uint64_t total)
{
	struct agent *agent = agent_of(reporter);
	struct wire_writer out = { 0 };

	if (clock_now() < agent->next_progress && (!total || done < total))
		return;
	agent->next_progress = clock_now() + PROGRESS_PERIOD;
	wire_put_text(&out, what);
	wire_put_number(&out, done);
	wire_put_number(&out, total);
	host_send(agent, MESSAGE_PROGRESS, &out);
}

static bool is_interrupted(const struct reporter *reporter)
{
	struct agent *agent = agent_of(reporter);

	listen_to_host(agent);
	return agent->is_interrupted || agent->is_over;
}

static int serve_hello(struct exchange *exchange)
{
	struct agent *agent = exchange->agent;
	struct tapline_system system = local_system.describe(&local_system, exchange->in.arena);

	agent->link.timeout = wire_take_number(&exchange->in);
	for (const struct setting *setting;
	     wire_has_more(&exchange->in) && (setting = wire_take(&exchange->in, wire_setting));)
		config_add(&agent->config, setting);
	if (exchange_check(exchange) < 0)
		return -1;
	string_list asked = config_search_path(&agent->config, "tapline", "plugin_path");
	string_list folders = { 0 };

	/* The host's folders may be for its own plugins only. */
	LIST_EACH (folder, &asked)
		if (**folder == '/' && access(*folder, F_OK) == 0)
			LIST_ADD(&agent->arena, &folders, *folder);
	LIST_EACH (folder, &agent->plugin_folders)
		LIST_ADD(&agent->arena, &folders, *folder);
	agent->services.registry = registry_create(&folders, &agent->reporter);
	wire_put_number(&exchange->out, local_system.big_endian);
	wire_put_number(&exchange->out, local_system.word_size);
	wire_put_number(&exchange->out, (uint64_t)getpid());
	wire_put(&exchange->out, wire_system, &system);
	return 0;
}

static request_handler *const handlers[] = {
	[MESSAGE_HELLO] = serve_hello,
	[MESSAGE_NOW] = serve_now,
	[MESSAGE_FIND_PROGRAM] = serve_find_program,
	[MESSAGE_READ_FILE] = serve_read_file,
	[MESSAGE_READ_KERNEL_MEMORY] = serve_read_kernel_memory,
	[MESSAGE_FIND_CONSUMERS] = serve_find_consumers,
	[MESSAGE_FIND_PROCESS] = serve_find_process,
	[MESSAGE_NAME_THREAD] = serve_name_thread,
	[MESSAGE_DESCRIBE_PROCESS] = serve_describe_process,
	[MESSAGE_READ_EVENT_FORMAT] = serve_read_event_format,
	[MESSAGE_FIND_COMMAND] = serve_find_command,
	[MESSAGE_PREPARE_COMMAND] = serve_prepare_command,
	[MESSAGE_RELEASE_COMMAND] = serve_release_command,
	[MESSAGE_FINISH_COMMAND] = serve_finish_command,
	[MESSAGE_FIND_BACKEND] = serve_find_backend,
	[MESSAGE_CREATE] = serve_create,
	[MESSAGE_DESTROY] = serve_destroy,
	[MESSAGE_CHECK_SYSTEM] = serve_check_system,
	[MESSAGE_CHECK_CAPTURE] = serve_check_capture,
	[MESSAGE_SET_PROBES] = serve_arm,
	[MESSAGE_START] = serve_start,
	[MESSAGE_STOP] = serve_stop,
	[MESSAGE_COLLECT] = serve_collect,
	[MESSAGE_COUNT] = serve_count,
};

static void serve(struct agent *agent, struct message *request)
{
	struct arena arena = { 0 };
	struct exchange exchange = { agent, .in = wire_read(request, NULL, &arena) };
	request_handler *handler =
		request->kind < COUNT_OF(handlers) ? handlers[request->kind] : NULL;

	if (!handler || (handler == serve_hello) != !agent->services.registry)
		wire_fault(&exchange.in, "it is unknown, or out of turn");
	int result = exchange_check(&exchange) < 0 || !handler ? -1 : handler(&exchange);

	if (result == 0 && exchange.out.body.length > LONGEST_MESSAGE)
		result = tapline_fail(&exchange.error, E2BIG,
		                      "the agent's answer is too long to send");
	if (result < 0) {
		queue_release(&exchange.out.body);
		wire_put_error(&exchange.out, &exchange.error);
	}
	if (!agent->is_over)
		host_send(agent, result < 0 ? MESSAGE_FAILURE : MESSAGE_REPLY, &exchange.out);
	queue_release(&exchange.out.body);
	arena_release(&arena);
	free(request);
}

void session_step(struct agent *agent)
{
	enum { LINK = 0, COMMAND = 2, BACKEND = 5, WAITED_COUNT };
	struct pollfd waited[WAITED_COUNT];
	int milliseconds = backends_watch(agent, &waited[BACKEND]);

	if (agent->command.command.pid)
		milliseconds = MIN(milliseconds, COMMAND_MILLISECONDS);
	host_link_watch(agent, &waited[LINK]);
	relayed_watch(agent, &waited[COMMAND]);
	/* More may have been read together with the last request. */
	listen_to_host(agent);
	if (!agent->request && !agent->is_over)
		poll(waited, WAITED_COUNT, milliseconds);
	listen_to_host(agent);
	if (agent->is_over)
		return;
	relayed_work(agent);
	backends_work(agent);
}

/* Returns a reply, or NULL once the session is over. */
static struct message *serve_until_reply(struct agent *agent)
{
	while (!agent->is_over) {
		struct message *request = agent->request;

		agent->request = NULL;
		if (request && request->kind == MESSAGE_REPLY)
			return request;
		if (request)
			serve(agent, request);
		session_step(agent);
	}
	return NULL;
}

struct message *session_ask(struct agent *agent, enum message_kind kind, struct wire_writer *out)
{
	host_send(agent, kind, out);
	return serve_until_reply(agent);
}

void session_run(struct agent *agent)
{
	agent->reporter = (struct reporter){ .warn = pass_warning,
		                             .progress = pass_progress,
		                             .interrupted = is_interrupted,
		                             .alert = pass_alert };
	agent->services = (struct services){ &agent->config, .reporter = &agent->reporter };
	agent->open_file = -1;
	free(serve_until_reply(agent));
	agent->is_over = true;
	backends_destroy(agent);
	relayed_end(agent);
	registry_destroy(agent->services.registry);
	config_release(&agent->config);
	free(agent->request);
}
