/* SPDX-License-Identifier: MIT */
/*
 * A backend of the agent's, as if it were a plugin here. Each hook is one call, except drain(): the
 * agent sends batches unasked, and is told how much has been taken. It sends no more while too much
 * is on its way, so behind a slow link hits wait in the real backend, which counts those it drops.
 */
#include <errno.h>
#include <stdlib.h>

#include "remote/link.h"

#pragma GCC diagnostic error "-Wmissing-field-initializers"

enum { TAKEN_TO_TELL = 4 << 10, MOST_QUEUED = LONGEST_MESSAGE };

struct proxy_descriptor {
	union descriptor descriptor;
	struct remote *remote;
};

struct proxy {
	struct proxy *next;
	struct remote *remote;
	const struct tapline_backend *backend;
	uint64_t number; /* the agent's for this instance */
	struct wire_context context;
	const struct tapline_setup *setup;
	struct map verdicts; /* on captures, by object and hash */
	struct map added_types;

	struct message *first, **last; /* batches */
	size_t queued, taken;
	uint64_t watermark;
	uint64_t announced_losses, late_records;
	bool is_stopped;
};

static struct link_call begin_call(struct proxy *proxy)
{
	struct link_call call = { .out.context = &proxy->context };

	wire_put_number(&call.out, proxy->number);
	return call;
}

static int call_plainly(struct proxy *proxy, enum message_kind kind, struct tapline_error *error)
{
	struct link_call call = begin_call(proxy);
	int result = link_call(proxy->remote, kind, &call, error);

	return link_end_call(proxy->remote, &call, result, error);
}

static int create(const struct tapline_host *host, void **instance, struct tapline_error *error)
{
	const union descriptor *own = CONTAINER_OF(host, struct plugin_instance, host)->descriptor;
	struct remote *remote = CONTAINER_OF(own, struct proxy_descriptor, descriptor)->remote;
	struct link_call call = { 0 };

	wire_put_text(&call.out, own->plugin.name);
	int result = link_call(remote, MESSAGE_CREATE, &call, error);
	uint64_t number = wire_take_number(&call.in);

	if (link_end_call(remote, &call, result, error) < 0)
		return -1;
	struct proxy *proxy = heap_alloc(1, sizeof(*proxy));

	*proxy = (struct proxy){ remote->proxies, remote, &own->backend, number,
		                 .last = &proxy->first };
	*instance = remote->proxies = proxy;
	return 0;
}

static struct message *take_batch(struct proxy *proxy)
{
	struct message *batch = proxy->first;

	proxy->first = batch->next;
	if (!proxy->first)
		proxy->last = &proxy->first;
	proxy->queued -= FRAME_OVERHEAD + batch->length;
	proxy->taken += FRAME_OVERHEAD + batch->length;
	return batch;
}

static void destroy(void *instance)
{
	struct proxy *proxy = instance;
	struct proxy **place = &proxy->remote->proxies;

	call_plainly(proxy, MESSAGE_DESTROY, NULL);
	while (*place != proxy)
		place = &(*place)->next;
	*place = proxy->next;
	while (proxy->first)
		free(take_batch(proxy));
	map_release(&proxy->verdicts);
	map_release(&proxy->added_types);
	wire_context_release(&proxy->context);
	free(proxy);
}

static int check_system(void *instance, struct tapline_error *error)
{
	return call_plainly(instance, MESSAGE_CHECK_SYSTEM, error);
}

/*
 * A round trip for each capture of each site would take too long, so equal captures in one object
 * share a verdict. A backend that minds the address as well can still refuse the site.
 */
static int check_capture(void *instance, const struct tapline_place *place,
                         const struct tapline_capture *capture, struct tapline_error *error)
{
	static const struct tapline_error none;
	struct proxy *proxy = instance;
	struct link_call call = begin_call(proxy);

	wire_put(&call.out, wire_capture, capture);
	uint64_t hash = hash_bytes(call.out.body.bytes, call.out.body.length);
	const struct tapline_error *verdict =
		map_get(&proxy->verdicts, (uintptr_t)place->object, hash);

	if (!verdict) {
		wire_put(&call.out, wire_place, place);
		verdict = link_call(proxy->remote, MESSAGE_CHECK_CAPTURE, &call, error) < 0
		                  ? arena_copy(&proxy->context.lasting, error, sizeof(*error))
		                  : &none;
		map_put(&proxy->verdicts, (uintptr_t)place->object, hash, (void *)verdict);
	}
	if (verdict != &none)
		*error = *verdict;
	return link_end_call(proxy->remote, &call, verdict == &none ? 0 : -1, error);
}

void proxy_answer(struct remote *remote, const struct message *question)
{
	enum { MOST_CALLS = 256 };
	struct proxy *proxy = remote->arming;
	struct arena arena = { 0 };
	struct wire_reader in = wire_read(question, NULL, &arena);
	struct wire_writer out = { 0 };
	const char *function = wire_take_text(&in);
	uint64_t room = wire_take_number(&in), addresses[MOST_CALLS];

	if (!proxy)
		wire_fault(&in, "it is out of turn");
	link_check(remote, &in);
	/* The answer may need calls of its own, but no more questions. */
	remote->arming = NULL;
	uint32_t count =
		proxy && !in.fault
			? proxy->setup->find_inlined_calls(proxy->setup, function, addresses,
	                                                   (uint32_t)MIN(room, MOST_CALLS))
			: 0;

	remote->arming = proxy;
	for (uint32_t i = 0; i < count; i++)
		wire_put_number(&out, addresses[i]);
	link_send(remote, MESSAGE_REPLY, &out);
	arena_release(&arena);
}

static int arm(void *instance, const struct tapline_request *request,
               const struct tapline_setup *setup, struct tapline_error *error)
{
	struct proxy *proxy = instance;
	struct link_call call = begin_call(proxy);

	proxy->context.request = request;
	proxy->setup = setup;
	proxy->remote->arming = proxy;
	wire_put(&call.out, wire_request, request);
	int result = link_call(proxy->remote, MESSAGE_SET_PROBES, &call, error);

	proxy->remote->arming = NULL;
	while (wire_has_more(&call.in)) {
		uint32_t site = (uint32_t)wire_take_number(&call.in);
		struct tapline_event_type *type;

		if (site != (uint32_t)TAPLINE_NONE)
			setup->refuse_site(setup, site, wire_take_text(&call.in));
		else if ((type = wire_take(&call.in, wire_event_type)) &&
		         map_first_sight(&proxy->added_types, (uintptr_t)type, 0))
			setup->add_type(setup, type);
	}
	return link_end_call(proxy->remote, &call, result, error);
}

static int start(void *instance, struct tapline_error *error)
{
	return call_plainly(instance, MESSAGE_START, error);
}

static int stop(void *instance, struct tapline_error *error)
{
	struct proxy *proxy = instance;
	int result = call_plainly(proxy, MESSAGE_STOP, error);

	proxy->is_stopped = true;
	link_allow_hurry(proxy->remote);
	return result;
}

static int descriptor(void *instance)
{
	return ((struct proxy *)instance)->remote->transport.from_agent;
}

void proxy_take_records(struct remote *remote, struct message *message)
{
	struct wire_reader in = wire_read(message, NULL, NULL);
	uint64_t number = wire_take_number(&in);
	struct proxy *proxy = remote->proxies;

	while (proxy && proxy->number != number)
		proxy = proxy->next;
	if (!proxy || proxy->queued > MOST_QUEUED) {
		link_fail(remote, "the agent sent records that it was not allowed to");
		free(message);
		return;
	}
	proxy->queued += FRAME_OVERHEAD + message->length;
	*proxy->last = message;
	proxy->last = &message->next;
}

/* Returns how many there were. The arena is reset after each. */
static size_t deliver_all(struct proxy *proxy, struct wire_reader *in,
                          const struct tapline_sink *sink)
{
	size_t count = 0;

	for (; wire_has_more(in); arena_reset(in->arena), count++) {
		const struct tapline_record *record = wire_take_record(in);

		if (!record)
			break;
		if (record->kind == TAPLINE_RECORD_SAMPLE &&
		    ((const struct tapline_sample *)record)->entry &&
		    !(proxy->backend->abilities & TAPLINE_CAN_ORDER)) {
			wire_fault(in, "it pairs calls, and its backend cannot");
			break;
		}
		if (record->kind == TAPLINE_RECORD_LOST)
			proxy->announced_losses += ((const struct tapline_lost *)record)->count;
		sink->deliver(sink, record);
	}
	return count;
}

static size_t deliver_batch(struct proxy *proxy, const struct tapline_sink *sink)
{
	struct message *batch = take_batch(proxy);
	struct arena arena = { 0 };
	struct wire_reader in = wire_read(batch, &proxy->context, &arena);

	wire_take_number(&in);
	uint64_t watermark = wire_take_number(&in);
	size_t count = deliver_all(proxy, &in, sink);

	link_check(proxy->remote, &in);
	/* What follows a bad record would be paired with the wrong calls. */
	while (in.fault && proxy->first)
		free(take_batch(proxy));
	if (!in.fault)
		proxy->watermark = watermark;
	arena_release(&arena);
	free(batch);
	return count;
}

static void tell_taken(struct proxy *proxy)
{
	struct wire_writer out = { 0 };

	if (proxy->taken < TAKEN_TO_TELL)
		return;
	wire_put_number(&out, proxy->number);
	wire_put_number(&out, proxy->taken);
	proxy->taken = 0;
	link_send(proxy->remote, MESSAGE_RECORDS_TAKEN, &out);
}

/* After stop() it waits for a record, since the host takes a pause for a fault of the backend. */
static int drain(void *instance, const struct tapline_sink *sink, uint64_t *watermark,
                 struct tapline_error *error)
{
	struct proxy *proxy = instance;
	struct remote *remote = proxy->remote;
	size_t count = 0;

	do {
		link_receive(remote, proxy->is_stopped && !proxy->first);
		for (size_t left = proxy->queued; proxy->first && left; tell_taken(proxy)) {
			left -= MIN(left, FRAME_OVERHEAD + proxy->first->length);
			count += deliver_batch(proxy, sink);
		}
	} while (proxy->is_stopped && !count && !remote->has_failed &&
	         proxy->watermark != TAPLINE_FINISHED);
	*watermark = proxy->watermark;
	if (proxy->is_stopped) {
		proxy->late_records += count;
		report_progress(remote->services.reporter, "records received since the end",
		                proxy->late_records,
		                *watermark == TAPLINE_FINISHED ? proxy->late_records : 0);
	}
	return proxy->first ? 0 : link_status(remote, error);
}

static int collect(void *instance, const struct tapline_sink *sink, struct tapline_error *error)
{
	struct proxy *proxy = instance;
	struct link_call call = begin_call(proxy);
	int result = link_call(proxy->remote, MESSAGE_COLLECT, &call, error);

	deliver_all(proxy, &call.in, sink);
	return link_end_call(proxy->remote, &call, result, error);
}

static int count(void *instance, struct tapline_totals *totals, struct tapline_error *error)
{
	struct proxy *proxy = instance;
	struct link_call call = begin_call(proxy);
	int result = link_call(proxy->remote, MESSAGE_COUNT, &call, error);
	const struct tapline_totals *counted = wire_take(&call.in, wire_totals);

	*totals = counted ? *counted
	                  : (struct tapline_totals){ sizeof(*totals), .cut = true,
		                                     .lost = proxy->announced_losses };
	return link_end_call(proxy->remote, &call, result, error);
}

/* By position, so that a new hook cannot be forgotten. */
static struct tapline_backend proxy_of(const struct tapline_backend *real)
{
	struct tapline_plugin plugin = real->plugin;

	plugin.kind = TAPLINE_PLUGIN_BACKEND;
	plugin.create = create;
	plugin.destroy = destroy;
	return (struct tapline_backend){
		plugin,
		real->abilities & ~(real->collect ? 0U : TAPLINE_CAN_EVALUATE),
		real->max_captures,
		real->max_capture_bytes,
		real->check_capture ? check_capture : NULL,
		real->arm ? arm : NULL,
		start,
		stop,
		NULL, /* recordings are read here */
		descriptor,
		drain,
		count,
		NULL, /* and persistent probes are defined there */
		NULL,
		NULL,
		NULL,
		real->max_nested_returns,
		real->collect ? collect : NULL,
		real->check_system ? check_system : NULL,
		real->options_from,
		NULL, /* a lesson for each hit would cost the link more than the hit does */
		NULL,
	};
}

const union descriptor *proxy_find_backend(void *context, const char *name,
                                           struct tapline_error *error)
{
	struct remote *remote = context;
	struct proxy_descriptor *proxy = ARENA_NEW(&remote->arena, struct proxy_descriptor);
	struct link_call call = { 0 };

	wire_put_text(&call.out, name);
	int result = link_call(remote, MESSAGE_FIND_BACKEND, &call, error);

	call.in.arena = &remote->arena;
	const struct tapline_backend *real = wire_take(&call.in, wire_backend);

	if (link_end_call(remote, &call, result, error) < 0 || !real)
		return NULL;
	proxy->descriptor.backend = proxy_of(real);
	proxy->remote = remote;
	return &proxy->descriptor;
}
