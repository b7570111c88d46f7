/* SPDX-License-Identifier: MIT */
/*
 * The agent's end of the link. Writing never waits, so that a stalled link cannot keep probes
 * armed. A thread sends heartbeats, since arming or removing probes can take minutes.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/files.h"

enum {
	BEAT_MILLISECONDS = 500,
	STACK_SIZE = 256 << 10,
	/* Silence is counted only while we listen, not while we are kept from running. */
	LONGEST_STEP = 100 * MILLISECOND,
	/* With no probes, it only keeps an agent from outliving its host. */
	IDLE_SECONDS = 120,
	LAST_WORDS_MILLISECONDS = 500,
};

/* How the link's files were, as a shell may use them next. */
static struct {
	int flags[2];
	bool is_terminal;
	struct termios terminal;
} before;

/* A serial line or `ssh -t` would change the bytes. */
static void make_raw(int descriptor)
{
	before.is_terminal = tcgetattr(descriptor, &before.terminal) == 0;
	struct termios raw = before.terminal;

	cfmakeraw(&raw);
	if (before.is_terminal)
		tcsetattr(descriptor, TCSANOW, &raw);
}

static int greet(struct agent *agent, struct tapline_error *error)
{
	const char *own =
		arena_format(&agent->arena, AGENT_GREETING GREETING_REST, PROTOCOL_VERSION);
	size_t start = strlen(HOST_GREETING), length = 0;
	char line[128] = "";

	descriptor_write(agent->link.output, own, strlen(own));
	while (length + 1 < sizeof(line) && read(agent->link.input, &line[length], 1) == 1 &&
	       line[length] != '\n' && (length >= start || line[length] == HOST_GREETING[length]))
		length++;
	if (length <= start) {
		tapline_error_set(error, EPROTO, "there is no tapline at the other end");
		return tapline_fail_hint(error,
		                         "run it from another machine: tapline trace --ssh HOST");
	}
	if (strtol(line + start, NULL, 10) == PROTOCOL_VERSION)
		return 0;
	return tapline_fail(error, EPROTO, "%.*s, but this %.*s", (int)length, line,
	                    (int)strlen(own) - 1, own);
}

/* Under the lock. What a closed link cannot take is dropped. */
static void flush(struct host_link *link)
{
	ssize_t count = queue_write(&link->unsent, link->output);

	link->has_sent |= count > 0;
	if (count < 0 && errno != EAGAIN && errno != EINTR)
		queue_drop(&link->unsent, link->unsent.length);
}

static void *beat(void *context)
{
	struct host_link *link = context;

	for (bool goes_on = true; goes_on;) {
		poll(NULL, 0, BEAT_MILLISECONDS);
		pthread_mutex_lock(&link->lock);
		goes_on = link->output >= 0;
		if (goes_on && !link->has_sent && !link->unsent.length)
			frame_add(&link->unsent, MESSAGE_HEARTBEAT, NULL, 0);
		flush(link);
		link->has_sent = false;
		pthread_mutex_unlock(&link->lock);
	}
	return NULL;
}

static int start_heartbeats(struct host_link *link, struct tapline_error *error)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all, own;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_sigmask(SIG_SETMASK, &all, &own);
	int code = pthread_create(&thread, &attributes, beat, link);

	pthread_sigmask(SIG_SETMASK, &own, NULL);
	pthread_attr_destroy(&attributes);
	return code ? tapline_fail(error, code, "cannot start a thread: %s", strerror(code)) : 0;
}

/* The link leaves the standard streams, so that nothing that a plugin prints can damage it. */
int host_link_open(struct agent *agent, struct tapline_error *error)
{
	struct host_link *link = &agent->link;
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	pthread_mutex_init(&link->lock, NULL);
	link->input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	link->output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	before.flags[0] = fcntl(link->input, F_GETFL);
	before.flags[1] = fcntl(link->output, F_GETFL);
	if (null <= STDERR_FILENO || link->input < 0 || link->output < 0 ||
	    dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
		return tapline_fail(error, EBADF,
		                    "the standard streams and /dev/null must be open");
	close(null);
	make_raw(link->input);
	fcntl(link->input, F_SETFL, before.flags[0] & ~O_NONBLOCK);
	if (greet(agent, error) < 0)
		return -1;
	fcntl(link->input, F_SETFL, before.flags[0] | O_NONBLOCK);
	fcntl(link->output, F_SETFL, before.flags[1] | O_NONBLOCK);
	return start_heartbeats(link, error);
}

void host_link_close(struct agent *agent)
{
	struct host_link *link = &agent->link;
	uint64_t deadline = clock_now() + LAST_WORDS_MILLISECONDS * (uint64_t)MILLISECOND;

	pthread_mutex_lock(&link->lock);
	for (flush(link); link->unsent.length && clock_now() < deadline; flush(link))
		poll(&(struct pollfd){ .fd = link->output, .events = POLLOUT }, 1, 10);
	fcntl(link->input, F_SETFL, before.flags[0]);
	fcntl(link->output, F_SETFL, before.flags[1]);
	if (before.is_terminal)
		tcsetattr(link->input, TCSANOW, &before.terminal);
	link->output = -1;
	queue_release(&link->unsent);
	queue_release(&link->received);
	pthread_mutex_unlock(&link->lock);
}

void host_send(struct agent *agent, enum message_kind kind, struct wire_writer *out)
{
	struct host_link *link = &agent->link;

	pthread_mutex_lock(&link->lock);
	frame_add(&link->unsent, kind, out->body.bytes, out->body.length);
	flush(link);
	pthread_mutex_unlock(&link->lock);
	queue_release(&out->body);
}

void host_link_watch(struct agent *agent, struct pollfd *waited)
{
	struct host_link *link = &agent->link;

	pthread_mutex_lock(&link->lock);
	flush(link);
	waited[0] = (struct pollfd){ .fd = link->input, .events = POLLIN };
	waited[1] =
		(struct pollfd){ .fd = link->unsent.length ? link->output : -1, .events = POLLOUT };
	pthread_mutex_unlock(&link->lock);
}

static void watch_silence(struct agent *agent, bool has_heard)
{
	struct host_link *link = &agent->link;
	uint64_t now = clock_now(), limit = link->timeout;
	struct tapline_error error;

	link->silence =
		has_heard ? 0 : link->silence + MIN(now - link->looked_at, (uint64_t)LONGEST_STEP);
	link->looked_at = now;
	if (!backends_are_armed(agent))
		limit = MAX(limit, IDLE_SECONDS * (uint64_t)SECOND);
	if (link->silence <= limit)
		return;
	tapline_error_set(&error, ETIMEDOUT,
	                  "the agent heard nothing for %.1f s, so it has removed its probes",
	                  (double)limit / SECOND);
	tapline_error_hint(&error, "if the link stalls at times, allow more: --link-timeout 10s");
	session_fail(agent, &error);
}

struct message *host_receive(struct agent *agent)
{
	struct host_link *link = &agent->link;
	struct message *message = NULL;
	struct tapline_error error;

	for (ssize_t count = 1; !agent->is_over && count > 0;) {
		if (!frame_take(&link->received, &message)) {
			tapline_error_set(&error, EPROTO,
			                  "what came to the agent was damaged on its way");
			session_fail(agent, &error);
		}
		if (message || agent->is_over)
			break;
		count = queue_read(&link->received, link->input);
		if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
			agent->is_over = true;
		else
			watch_silence(agent, count > 0);
	}
	return message;
}
