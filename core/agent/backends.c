/* SPDX-License-Identifier: MIT */
/* The instances of backends that the host has asked for, and the flow of their records to it. */
#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "agent/agent.h"
#include "base/text.h"

#pragma GCC diagnostic error "-Wmissing-field-initializers"

enum {
	DRAIN_MILLISECONDS = 10,
	IDLE_MILLISECONDS = 50,
	/* With no records, the host still needs to know that time has passed. */
	WATERMARK_PERIOD = 50 * MILLISECOND,
	TIME_TO_FINISH = 2 * SECOND,
	LARGE_BATCH = 32, /* more is probably waiting */
	LARGEST_BATCH = 256 << 10,
	LARGEST_WINDOW = 2 << 20,
	READER_PRIORITY = -10,
};

struct hosted_backend {
	struct hosted_backend *next;
	struct agent *agent;
	uint64_t number;
	struct plugin_instance *instance;
	const struct tapline_backend *hooks;
	struct wire_context context;

	struct tapline_setup setup;
	struct wire_writer *arm_reply; /* while it arms */
	uint32_t type_count;
	bool is_armed, is_started, is_stopped, has_finished, has_raised_priority;

	struct tapline_sink sink;
	struct wire_writer batch;
	struct send_window window;
	size_t batch_room, delivered;
	uint64_t sent_at, heard_at;
	struct tapline_lost dropped; /* by the agent itself, in a hurry */
};

static const union descriptor *find_named(struct exchange *exchange)
{
	const union descriptor *found =
		registry_find(exchange->agent->services.registry, TAPLINE_PLUGIN_BACKEND,
	                      wire_take_text(&exchange->in), &exchange->error);

	if (!found)
		error_prefix(&exchange->error, "the agent");
	return found;
}

int serve_find_backend(struct exchange *exchange)
{
	const union descriptor *found = find_named(exchange);

	if (found)
		wire_put(&exchange->out, wire_backend, &found->backend);
	return found ? 0 : -1;
}

int serve_create(struct exchange *exchange)
{
	struct agent *agent = exchange->agent;
	const union descriptor *found = find_named(exchange);
	struct plugin_instance *instance =
		found ? instance_create(&agent->services, found, &exchange->error) : NULL;

	if (!instance)
		return -1;
	struct hosted_backend *hosted = heap_alloc(1, sizeof(*hosted));

	*hosted = (struct hosted_backend){ agent->backends,
		                           agent,
		                           ++agent->backends_made,
		                           instance,
		                           &found->backend,
		                           .context.registry = agent->services.registry,
		                           .batch.context = &hosted->context,
		                           .window.largest = LARGEST_WINDOW };
	agent->backends = hosted;
	wire_put_number(&exchange->out, hosted->number);
	return 0;
}

static struct hosted_backend *take_hosted(struct agent *agent, struct wire_reader *in)
{
	uint64_t number = wire_take_number(in);
	struct hosted_backend *hosted = agent->backends;

	while (hosted && hosted->number != number)
		hosted = hosted->next;
	return hosted;
}

/* The instance that a request is for; NULL after a failure. */
static struct hosted_backend *addressed(struct exchange *exchange)
{
	struct hosted_backend *hosted = take_hosted(exchange->agent, &exchange->in);

	if (!hosted || hosted->arm_reply)
		wire_fault(&exchange->in, "it is for no instance that is ready");
	if (exchange_check(exchange) < 0 || !hosted)
		return NULL;
	exchange->in.context = exchange->out.context = &hosted->context;
	return hosted;
}

static int out_of_turn(struct exchange *exchange)
{
	wire_fault(&exchange->in, "it is out of turn");
	return exchange_check(exchange);
}

static void destroy(struct agent *agent, struct hosted_backend *hosted)
{
	struct hosted_backend **place = &agent->backends;
	struct tapline_error ignored;

	while (*place != hosted)
		place = &(*place)->next;
	*place = hosted->next;
	if (hosted->is_started && !hosted->is_stopped)
		hosted->hooks->stop(hosted->instance->state, &ignored);
	instance_destroy(hosted->instance);
	/* The next command must not inherit it. */
	if (hosted->has_raised_priority)
		setpriority(PRIO_PROCESS, 0, 0);
	queue_release(&hosted->batch.body);
	wire_context_release(&hosted->context);
	free(hosted);
}

int serve_destroy(struct exchange *exchange)
{
	struct hosted_backend *hosted = addressed(exchange);

	if (hosted)
		destroy(exchange->agent, hosted);
	return hosted ? 0 : -1;
}

void backends_destroy(struct agent *agent)
{
	while (agent->backends)
		destroy(agent, agent->backends);
}

int serve_check_system(struct exchange *exchange)
{
	struct hosted_backend *hosted = addressed(exchange);

	if (!hosted)
		return -1;
	return hosted->hooks->check_system
	               ? hosted->hooks->check_system(hosted->instance->state, &exchange->error)
	               : 0;
}

int serve_check_capture(struct exchange *exchange)
{
	struct hosted_backend *hosted = addressed(exchange);
	const struct tapline_capture *capture = wire_take(&exchange->in, wire_capture);
	const struct tapline_place *place = wire_take(&exchange->in, wire_place);

	/* The host would take this for a verdict on the capture. */
	if (exchange_check(exchange) < 0 || !hosted) {
		session_fail(exchange->agent, &exchange->error);
		return -1;
	}
	return hosted->hooks->check_capture
	               ? hosted->hooks->check_capture(hosted->instance->state, place, capture,
	                                              &exchange->error)
	               : 0;
}

static struct hosted_backend *hosted_of(const struct tapline_setup *setup)
{
	return CONTAINER_OF(setup, struct hosted_backend, setup);
}

static void refuse_site(const struct tapline_setup *setup, uint32_t site, const char *reason)
{
	struct wire_writer *out = hosted_of(setup)->arm_reply;

	if (!out || site == (uint32_t)TAPLINE_NONE)
		return;
	wire_put_number(out, site);
	wire_put_text(out, reason ? reason : "refused");
}

static void add_type(const struct tapline_setup *setup, struct tapline_event_type *type)
{
	struct hosted_backend *hosted = hosted_of(setup);

	if (!hosted->arm_reply)
		return;
	type->id = hosted->type_count++;
	wire_put_number(hosted->arm_reply, (uint64_t)TAPLINE_NONE);
	wire_put(hosted->arm_reply, wire_event_type, type);
}

static void describe(const struct tapline_setup *setup, const struct tapline_system *system,
                     bool has_stacks)
{
	(void)setup, (void)system, (void)has_stacks;
}

static uint32_t find_inlined_calls(const struct tapline_setup *setup, const char *function,
                                   uint64_t *addresses, uint32_t room)
{
	struct wire_writer out = { 0 };
	uint32_t count = 0;

	wire_put_text(&out, function);
	wire_put_number(&out, room);
	struct message *reply =
		session_ask(hosted_of(setup)->agent, MESSAGE_FIND_INLINED_CALLS, &out);

	if (!reply)
		return 0;
	for (struct wire_reader in = wire_read(reply, NULL, NULL);
	     wire_has_more(&in) && count < room;)
		addresses[count++] = wire_take_number(&in);
	free(reply);
	return count;
}

int serve_arm(struct exchange *exchange)
{
	struct hosted_backend *hosted = addressed(exchange);

	if (!hosted)
		return -1;
	if (hosted->is_armed || !hosted->hooks->arm)
		return out_of_turn(exchange);
	exchange->in.arena = &hosted->context.lasting;
	struct tapline_request *request = wire_take(&exchange->in, wire_request);

	if (exchange_check(exchange) < 0)
		return -1;
	request->saves_memory = true;
	hosted->context.request = request;
	/* By position, so that a new member cannot be forgotten. */
	hosted->setup = (struct tapline_setup){ sizeof(hosted->setup), refuse_site, add_type,
		                                describe, find_inlined_calls };
	hosted->is_armed = true;
	hosted->arm_reply = &exchange->out;
	int result = hosted->hooks->arm(hosted->instance->state, hosted->context.request,
	                                &hosted->setup, &exchange->error);

	hosted->arm_reply = NULL;
	return result;
}

bool backends_are_armed(const struct agent *agent)
{
	for (const struct hosted_backend *hosted = agent->backends; hosted; hosted = hosted->next)
		if (hosted->is_armed && !hosted->is_stopped)
			return true;
	return false;
}

static bool is_dropping(const struct hosted_backend *hosted)
{
	return hosted->is_stopped && hosted->agent->is_hurried;
}

static void drop(struct hosted_backend *hosted, const struct tapline_record *record)
{
	struct tapline_lost *dropped = &hosted->dropped;

	if (record->kind != TAPLINE_RECORD_SAMPLE)
		return;
	if (dropped->count++ == 0)
		dropped->record = (struct tapline_record){ sizeof(*dropped), TAPLINE_RECORD_LOST,
			                                   record->time,     TAPLINE_NONE,
			                                   TAPLINE_NONE,     .cpu = TAPLINE_NONE };
	dropped->until = MAX(dropped->until, record->time);
}

static bool deliver(const struct tapline_sink *sink, const struct tapline_record *record)
{
	struct hosted_backend *hosted = CONTAINER_OF(sink, struct hosted_backend, sink);

	hosted->delivered++;
	if (is_dropping(hosted))
		drop(hosted, record);
	else
		wire_put_record(&hosted->batch, record);
	return hosted->batch.body.length < hosted->batch_room;
}

int serve_start(struct exchange *exchange)
{
	struct hosted_backend *hosted = addressed(exchange);

	if (!hosted)
		return -1;
	if (!hosted->is_armed || hosted->is_started)
		return out_of_turn(exchange);
	/* Or busy threads would starve the reading of their own hits. */
	hosted->has_raised_priority = getpriority(PRIO_PROCESS, 0) == 0 &&
	                              setpriority(PRIO_PROCESS, 0, READER_PRIORITY) == 0;
	hosted->sink = (struct tapline_sink){ sizeof(hosted->sink), deliver };
	hosted->is_started = hosted->hooks->start(hosted->instance->state, &exchange->error) == 0;
	return hosted->is_started ? 0 : -1;
}

int serve_stop(struct exchange *exchange)
{
	struct hosted_backend *hosted = addressed(exchange);

	if (!hosted)
		return -1;
	if (!hosted->is_started || hosted->is_stopped)
		return out_of_turn(exchange);
	hosted->is_stopped = true;
	int result = hosted->hooks->stop(hosted->instance->state, &exchange->error);

	hosted->heard_at = clock_now();
	return result;
}

int serve_collect(struct exchange *exchange)
{
	struct record_collector collector = record_collector(&exchange->out);
	struct hosted_backend *hosted = addressed(exchange);

	if (!hosted)
		return -1;
	if (!hosted->is_armed || !hosted->hooks->collect)
		return out_of_turn(exchange);
	return hosted->hooks->collect(hosted->instance->state, &collector.sink, &exchange->error);
}

int serve_count(struct exchange *exchange)
{
	struct tapline_totals totals = { .size = sizeof(totals) };
	struct hosted_backend *hosted = addressed(exchange);

	if (!hosted)
		return -1;
	if (!hosted->is_armed)
		return out_of_turn(exchange);
	if (hosted->hooks->count(hosted->instance->state, &totals, &exchange->error) < 0)
		return -1;
	totals.lost += hosted->dropped.count;
	wire_put(&exchange->out, wire_totals, &totals);
	return 0;
}

void backends_take_notice(struct agent *agent, struct wire_reader *in)
{
	struct hosted_backend *hosted = take_hosted(agent, in);

	if (hosted)
		window_note_taken(&hosted->window, wire_take_number(in));
}

static bool may_drain(const struct hosted_backend *hosted)
{
	return hosted->is_started && !hosted->has_finished &&
	       (window_room(&hosted->window) || is_dropping(hosted));
}

int backends_watch(struct agent *agent, struct pollfd *waited)
{
	int milliseconds = IDLE_MILLISECONDS;

	*waited = (struct pollfd){ .fd = -1, .events = POLLIN };
	for (struct hosted_backend *hosted = agent->backends; hosted; hosted = hosted->next) {
		if (!may_drain(hosted))
			continue;
		milliseconds = MIN(milliseconds, hosted->delivered >= LARGE_BATCH ? 0
		                                 : hosted->is_stopped ? !hosted->delivered
		                                                      : DRAIN_MILLISECONDS);
		if (hosted->hooks->descriptor)
			waited->fd = hosted->hooks->descriptor(hosted->instance->state);
	}
	/* One that has hung up would never let us rest. */
	if (poll(waited, 1, 0) > 0 && !(waited->revents & POLLIN))
		waited->fd = -1;
	return milliseconds;
}

static void send_batch(struct hosted_backend *hosted, uint64_t watermark)
{
	struct wire_writer out = { 0 };

	wire_put_number(&out, hosted->number);
	wire_put_number(&out, watermark);
	queue_add(&out.body, hosted->batch.body.bytes, hosted->batch.body.length);
	queue_drop(&hosted->batch.body, hosted->batch.body.length);
	hosted->window.in_flight += FRAME_OVERHEAD + out.body.length;
	host_send(hosted->agent, MESSAGE_RECORDS, &out);
}

static int drain(struct hosted_backend *hosted, struct tapline_error *error)
{
	uint64_t watermark = 0;

	hosted->delivered = 0;
	hosted->batch_room = MIN(window_room(&hosted->window) + 1, LARGEST_BATCH);
	if (hosted->hooks->drain(hosted->instance->state, &hosted->sink, &watermark, error) < 0)
		return -1;
	uint64_t now = clock_now();

	hosted->has_finished = watermark == TAPLINE_FINISHED;
	if (hosted->has_finished && hosted->dropped.count)
		wire_put_record(&hosted->batch, &hosted->dropped.record);
	if (hosted->delivered)
		hosted->heard_at = now;
	if (hosted->batch.body.length || hosted->has_finished ||
	    (!hosted->is_stopped && now - hosted->sent_at >= WATERMARK_PERIOD)) {
		hosted->sent_at = now;
		send_batch(hosted, watermark);
	}
	if (hosted->is_stopped && !hosted->has_finished && now - hosted->heard_at > TIME_TO_FINISH)
		return tapline_fail(error, ETIMEDOUT, "the backend %s never finished draining",
		                    hosted->hooks->plugin.name);
	return 0;
}

void backends_work(struct agent *agent)
{
	struct tapline_error error;

	for (struct hosted_backend *hosted = agent->backends; hosted; hosted = hosted->next)
		if (!may_drain(hosted))
			hosted->heard_at = clock_now();
		else if (drain(hosted, &error) < 0)
			session_fail(agent, &error);
}
