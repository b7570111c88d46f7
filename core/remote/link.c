/* SPDX-License-Identifier: MIT */
/*
 * This end of the link. There is no thread: whoever waits for a reply, or drains a backend, also
 * takes in the agent's notices. Those only fill queues or go to the reporter, so a call is safe
 * anywhere, even from a sink.
 */
#include "remote/link.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

enum {
	WAIT_MILLISECONDS = 20,
	/* Silence is counted only while we listen, not while we are stopped or busy. */
	LONGEST_STEP = 200 * MILLISECOND,
	SECONDS_TO_WARN = 5,
	SECONDS_TO_GIVE_UP = 30,
	/* After Ctrl-C: of silence, of waiting for what the agent has left, and of any waiting. */
	SECONDS_INTERRUPTED_TO_GIVE_UP = 3,
	SECONDS_INTERRUPTED_TO_HURRY = 5,
	SECONDS_INTERRUPTED_AT_MOST = 120,
};

static uint64_t seconds(unsigned count)
{
	return (uint64_t)count * SECOND;
}

void link_fail(struct remote *remote, const char *format, ...)
{
	va_list arguments;

	if (remote->has_failed)
		return;
	va_start(arguments, format);
	tapline_error_set(&remote->failure, ENOTCONN, "%s",
	                  arena_vformat(&remote->arena, format, arguments));
	va_end(arguments);
	remote->has_failed = true;
	transport_hang_up(&remote->transport);
}

void link_check(struct remote *remote, const struct wire_reader *reader)
{
	if (reader->fault)
		link_fail(remote, "the agent sent a bad %s: %s", reader->place ?: "message",
		          reader->fault);
}

int link_status(struct remote *remote, struct tapline_error *error)
{
	if (!remote->has_failed)
		return 0;
	if (error)
		*error = remote->failure;
	else if (!remote->has_told_failure)
		report_alert(remote->services.reporter, "%s", remote->failure.message);
	remote->has_told_failure = true;
	return -1;
}

static void take_words(struct remote *remote, const struct message *message)
{
	const struct reporter *reporter = remote->services.reporter;
	struct arena arena = { 0 };
	struct wire_reader in = wire_read(message, NULL, &arena);

	if (message->kind == MESSAGE_FATAL) {
		struct tapline_error error;

		wire_take_error(&in, &error);
		link_fail(remote, "%s", error.message);
		tapline_error_hint(&remote->failure, "%s", error.hint);
	} else if (message->kind == MESSAGE_WARNING) {
		report_warning(reporter, "%s", wire_take_text(&in));
	} else if (message->kind == MESSAGE_ALERT) {
		report_alert(reporter, "%s", wire_take_text(&in));
	} else {
		const char *what = wire_take_text(&in);
		uint64_t done = wire_take_number(&in);

		report_progress(reporter, what, done, wire_take_number(&in));
	}
	link_check(remote, &in);
	arena_release(&arena);
}

static void keep(struct remote *remote, struct message **place, struct message *message)
{
	if (*place)
		link_fail(remote, "the agent spoke out of turn");
	free(*place);
	*place = message;
}

static void take_message(struct remote *remote, struct message *message)
{
	switch (message->kind) {
	case MESSAGE_REPLY:
	case MESSAGE_FAILURE:
		keep(remote, &remote->reply, message);
		return;
	case MESSAGE_FIND_INLINED_CALLS:
		keep(remote, &remote->question, message);
		return;
	case MESSAGE_RECORDS:
		proxy_take_records(remote, message);
		return;
	case MESSAGE_FATAL:
	case MESSAGE_WARNING:
	case MESSAGE_ALERT:
	case MESSAGE_PROGRESS:
		take_words(remote, message);
		break;
	case MESSAGE_OUTPUT:
	case MESSAGE_INPUT_TAKEN:
	case MESSAGE_ENDED:
		command_take_notice(remote, message);
		break;
	case MESSAGE_HEARTBEAT:
		break;
	default:
		link_fail(remote, "the agent sent a message of the unknown kind %u", message->kind);
	}
	free(message);
}

static void watch_silence(struct remote *remote, bool has_heard, bool has_waited)
{
	bool is_interrupted = report_interrupted(remote->services.reporter);
	uint64_t now = clock_now(), step = MIN(now - remote->looked_at, (uint64_t)LONGEST_STEP);

	remote->looked_at = now;
	remote->silence = has_heard ? 0 : remote->silence + step;
	remote->time_interrupted += is_interrupted && has_waited ? step : 0;
	if (remote->silence > (is_interrupted ? seconds(SECONDS_INTERRUPTED_TO_GIVE_UP)
	                                      : remote->longest_silence) ||
	    remote->time_interrupted > seconds(SECONDS_INTERRUPTED_AT_MOST))
		link_fail(remote, "the agent no longer answers");
	if (remote->silence > seconds(SECONDS_TO_WARN) && !remote->has_warned_of_silence) {
		remote->has_warned_of_silence = true;
		report_warning(remote->services.reporter,
		               "nothing has come from the agent for %d s", SECONDS_TO_WARN);
	}
}

static void read_messages(struct remote *remote, bool waits)
{
	struct transport *transport = &remote->transport;

	if (remote->has_failed)
		return;
	if (waits)
		poll(&(struct pollfd){ .fd = transport->from_agent, .events = POLLIN }, 1,
		     WAIT_MILLISECONDS);
	ssize_t count = queue_read(&transport->received, transport->from_agent);
	bool has_ended = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);

	for (struct message *message; !remote->has_failed; take_message(remote, message)) {
		if (!frame_take(&transport->received, &message)) {
			link_fail(remote, "what came from the agent was damaged on its way");
			tapline_error_hint(&remote->failure,
			                   "the link must carry all bytes unchanged, and nothing "
			                   "else may write to it");
		}
		if (!message)
			break;
	}
	if (has_ended)
		link_fail(remote, "the link to the agent was closed");
	watch_silence(remote, count > 0, waits);
}

static bool wait_to_send(void *context)
{
	struct remote *remote = context;

	read_messages(remote, false);
	return !remote->has_failed;
}

void link_send(struct remote *remote, enum message_kind kind, struct wire_writer *out)
{
	if (out->body.length > LONGEST_MESSAGE)
		link_fail(remote, "the trace is too large to send to the agent");
	if (!remote->has_failed &&
	    !transport_send(remote->transport.to_agent, kind, &out->body, wait_to_send, remote))
		link_fail(remote, "the link to the agent was closed");
	queue_release(&out->body);
}

void link_receive(struct remote *remote, bool waits)
{
	read_messages(remote, waits);
	if (!remote->has_told_interrupt && report_interrupted(remote->services.reporter)) {
		remote->has_told_interrupt = true;
		link_send(remote, MESSAGE_INTERRUPT, &(struct wire_writer){ 0 });
	}
	if (!remote->has_told_hurry && link_is_out_of_time(remote)) {
		remote->has_told_hurry = true;
		link_send(remote, MESSAGE_HURRY, &(struct wire_writer){ 0 });
	}
}

void link_allow_hurry(struct remote *remote)
{
	remote->hurry_at =
		remote->time_interrupted +
		(remote->has_told_hurry ? SECOND : seconds(SECONDS_INTERRUPTED_TO_HURRY));
}

bool link_is_out_of_time(const struct remote *remote)
{
	return remote->time_interrupted > remote->hurry_at;
}

void link_pause(struct remote *remote)
{
	poll(NULL, 0, 1);
	if (report_interrupted(remote->services.reporter))
		remote->time_interrupted += MILLISECOND;
}

int link_call(struct remote *remote, enum message_kind kind, struct link_call *call,
              struct tapline_error *error)
{
	struct tapline_error ignored;

	if (remote->reply)
		link_fail(remote, "the agent spoke out of turn");
	link_send(remote, kind, &call->out);
	while (!remote->reply && !remote->has_failed) {
		struct message *question = remote->question;

		remote->question = NULL;
		if (question)
			proxy_answer(remote, question);
		else
			link_receive(remote, true);
		free(question);
	}
	call->in.arena = &call->arena;
	if (!remote->reply)
		return link_status(remote, error);
	call->reply = remote->reply;
	remote->reply = NULL;
	call->in = wire_read(call->reply, call->out.context, &call->arena);
	if (call->reply->kind == MESSAGE_REPLY)
		return 0;
	error = error ? error : &ignored;
	wire_take_error(&call->in, error);
	call->in.rest.left = 0;
	errno = error->code;
	return -1;
}

int link_end_call(struct remote *remote, struct link_call *call, int result,
                  struct tapline_error *error)
{
	int code = errno;

	if (result == 0 && call->in.fault) {
		link_check(remote, &call->in);
		result = link_status(remote, error);
	}
	free(call->reply);
	queue_release(&call->out.body);
	arena_release(&call->arena);
	errno = code;
	return result;
}

static int say_hello(struct remote *remote, uint64_t timeout, struct tapline_error *error)
{
	struct link_call call = { 0 };

	wire_put_number(&call.out, timeout);
	LIST_EACH (setting, &remote->services.config->settings)
		if (text_starts_with((*setting)->section, "backend.") ||
		    text_equal((*setting)->key, "plugin_path"))
			wire_put(&call.out, wire_setting, *setting);
	int result = link_call(remote, MESSAGE_HELLO, &call, error);

	call.in.arena = &remote->arena;
	bool big_endian = wire_take_number(&call.in);

	remote->system = remote_system_table(big_endian, (uint8_t)wire_take_number(&call.in));
	remote->agent_pid = (int32_t)wire_take_number(&call.in);
	remote->machine = wire_take(&call.in, wire_system);
	return link_end_call(remote, &call, result, error);
}

struct remote *remote_adopt(const struct transport *transport, uint64_t timeout,
                            const struct services *services, struct tapline_error *error)
{
	struct remote *remote = heap_alloc(1, sizeof(*remote));

	remote->services = *services;
	remote->transport = *transport;
	remote->longest_silence = MAX(timeout, seconds(SECONDS_TO_GIVE_UP));
	remote->hurry_at = UINT64_MAX;
	if (say_hello(remote, timeout, error) < 0) {
		remote_close(remote);
		return NULL;
	}
	registry_take_backends_from(services->registry, proxy_find_backend, remote);
	return remote;
}

struct remote *remote_connect(const char *command, uint64_t timeout,
                              const struct services *services, struct tapline_error *error)
{
	struct transport transport;

	if (transport_open(&transport, command, services->reporter, error) == 0)
		return remote_adopt(&transport, timeout, services, error);
	transport_close(&transport, true);
	return NULL;
}

void remote_close(struct remote *remote)
{
	if (!remote)
		return;
	registry_take_backends_from(remote->services.registry, NULL, NULL);
	command_end_deputy(remote);
	transport_close(&remote->transport, remote->has_failed);
	LIST_EACH (descriptor, &remote->fetched)
		close(*descriptor);
	map_release(&remote->programs);
	free(remote->reply);
	free(remote->question);
	arena_release(&remote->arena);
	free(remote);
}

const struct system *remote_system(const struct remote *remote)
{
	return &remote->system;
}
