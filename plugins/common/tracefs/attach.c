/* SPDX-License-Identifier: MIT */
#include "common/tracefs/attach.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/tracefs/layout.h"
#include "common/tracefs/tasks.h"
#include "common/tracepoint-format.h"

/* Later threads have inherited our events, unless their parents were as late. */
#define ATTACH_PASSES 8

static void give_up(struct streams *streams, struct binding *binding, int code)
{
	struct tracepoint_format *format = streams->sources[binding->source].format;

	if (format)
		notices_alert(&streams->notices, "%s:%s is not traced: %s",
		              tracepoint_format_type(format)->group,
		              tracepoint_format_type(format)->name, strerror(code));
	else
		notices_alert(&streams->notices, "some probes are not armed: %s", strerror(code));
	binding->is_dropped = true;
}

/* Returns 0 or an errno value. It must be there before the event's first sample. */
static int attach_handler(struct streams *streams, struct binding *binding)
{
	const struct probe_event *event = streams->sources[binding->source].event;

	if (!event || !event->class.handler || binding->has_handler)
		return 0;
	binding->has_handler = true;
	return streams->handlers->attach(streams->handlers, event->class.handler,
	                                 binding->trace_id);
}

/* Returns 0 or an errno value. One event that is refused fails no other. */
static int attach_binding(struct streams *streams, struct binding *binding, int32_t tid,
                          uint32_t cpu)
{
	int code = binding->is_dropped ? 0 : attach_handler(streams, binding);

	if (code != 0)
		give_up(streams, binding, code);
	code = binding->is_dropped ? 0 : streams_open_one(streams, binding, tid, cpu);
	if (code == 0 || code == ESRCH || code == ENODEV || streams_is_general_failure(code) ||
	    streams->sources[binding->source].ring != SAMPLE_RING ||
	    streams->sources[binding->source].is_output)
		return code;
	give_up(streams, binding, code);
	return 0;
}

/* Opening a program's probes can sleep, and a thread in mid-exec then runs on in the kernel. */
static int attach_kind(struct streams *streams, int32_t tid, uint32_t first, bool in_program)
{
	bool is_for_cpus = tid == EVERY_THREAD;

	for (uint32_t i = first; i < streams->binding_count; i++) {
		const struct source *source = &streams->sources[streams->bindings[i].source];

		if (source->in_program != in_program ||
		    streams_is_for_cpus(streams, source) != is_for_cpus)
			continue;
		for (uint32_t cpu = 0; cpu < streams->cpu_count; cpu++) {
			int code = attach_binding(streams, &streams->bindings[i], tid, cpu);

			if (code != 0 && code != ENODEV)
				return code;
		}
	}
	return 0;
}

int attach_thread(struct streams *streams, int32_t tid, uint32_t first)
{
	int code = attach_kind(streams, tid, first, false);

	return code ? code : attach_kind(streams, tid, first, true);
}

static int attach_new_threads(struct streams *streams, int32_t pid, struct tapline_error *error)
{
	const struct tapline_host *host = streams->host;
	uint32_t total = (uint32_t)proc_status_number(pid, "Threads"), done = 0;
	char name[32];

	snprintf(name, sizeof(name), "process %d", (int)pid);
	PROC_EACH (threads, pid, "task") {
		if (members_find(&streams->first_members, threads.id))
			continue;
		if (host->interrupted(host))
			return tapline_fail(error, EINTR, "interrupted while attaching");
		done += done < total;
		host->progress(host, "attaching to threads", done, total);

		int code = attach_thread(streams, threads.id, 0);

		if (code == 0 && !members_add(&streams->first_members, pid, threads.id))
			return fail_for_memory(error);
		if (code != 0 && code != ESRCH)
			return streams_fail_to_open(error, code, name);
	}
	return 0;
}

static int attach_processes(struct streams *streams, struct tapline_error *error)
{
	const struct tapline_request *request = streams->request;

	for (int pass = 0; pass < ATTACH_PASSES; pass++) {
		uint32_t before = streams->first_members.count;

		for (uint32_t i = 0; i < request->pid_count; i++)
			if (attach_new_threads(streams, request->pids[i], error) != 0)
				return -1;
		if (streams->first_members.count == before)
			break;
		/* Any but the first may have started, and so inherited, while we attached. */
		streams->may_repeat = streams->first_members.count > 1;
	}
	if (streams->first_members.count == 0)
		return tapline_fail(error, ESRCH, "there is no process %d",
		                    request->pid_count ? (int)request->pids[0] : 0);
	return 0;
}

int attach_scope(struct streams *streams, struct tapline_error *error)
{
	uint32_t scope = streams->request->scope;

	if (scope > TAPLINE_SCOPE_COMMAND)
		return tapline_fail(error, ENOTSUP, "scope %u is unknown to this backend", scope);

	int code = attach_thread(streams, EVERY_THREAD, 0);

	if (code != 0)
		return streams_fail_to_open(error, code, "all processes");
	return scope == TAPLINE_SCOPE_ALL ? 0 : attach_processes(streams, error);
}

/* The kernel drops a CPU's own events when it goes offline. Those of tasks come back with it. */
void attach_new_cpus(struct streams *streams)
{
	bool has_own_events = streams->request->scope == TAPLINE_SCOPE_ALL ||
	                      (streams->handlers && streams->handlers->sites);

	if (!streams->is_running || !has_own_events ||
	    pthread_mutex_trylock(&streams->attaching) != 0)
		return;
	for (uint32_t cpu = 0; cpu < streams->cpu_count; cpu++) {
		int code = 0;

		if (streams_cpu_is_traced(streams, cpu))
			continue;
		for (uint32_t i = 0; code == 0 && i < streams->binding_count; i++)
			if (streams_is_for_cpus(streams,
			                        &streams->sources[streams->bindings[i].source]))
				code = attach_binding(streams, &streams->bindings[i], EVERY_THREAD,
				                      cpu);
		if (code == 0)
			host_warn(streams->host,
			          "CPU %d has come online; its first moments were not traced",
			          (int)streams->cpus[cpu].number);
	}
	pthread_mutex_unlock(&streams->attaching);
}
