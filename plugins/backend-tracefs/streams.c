/* SPDX-License-Identifier: MIT */
#include "backend-tracefs/streams.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backend-tracefs/attributes.h"
#include "backend-tracefs/tasks.h"
#include "backend-tracefs/tethers.h"

#define SIDE_RING_SIZE ((size_t)256 * 1024)
/* There are many more of those, and the host may be busy reading a file that one names. */
#define MAPPINGS_FACTOR 4
/* Later threads have inherited our events, unless their parents were as late. */
#define ATTACH_PASSES 8

int streams_add_source(struct streams *streams, const struct source *source,
                       struct tapline_error *error)
{
	if (APPEND(streams->sources, streams->source_count, *source))
		return 0;
	free(source->filter);
	return fail_for_memory(error);
}

int streams_open_idle(uint32_t trace_id, int32_t pid)
{
	struct perf_event_attr attr = attributes_plain(PERF_TYPE_TRACEPOINT, trace_id);

	return perf_open(&attr, pid, -1);
}

bool streams_is_general_failure(int code)
{
	return code == EACCES || code == EPERM || code == ENOSYS || code == EMFILE ||
	       code == ENFILE || code == ENOMEM;
}

int streams_fail_to_open(struct tapline_error *error, int code, const char *what)
{
	tapline_error_set(error, code, "cannot open a perf event for %s: %s", what, strerror(code));
	if (code == EACCES || code == EPERM)
		tapline_error_hint(error,
		                   "tracing needs root: run it with sudo, and in a container "
		                   "allow CAP_SYS_ADMIN and perf_event_open");
	else if (code == ENOSYS)
		tapline_error_hint(error, "use a kernel built with CONFIG_PERF_EVENTS");
	else if (code == EMFILE)
		tapline_error_hint(error, "each thread takes a descriptor for each CPU and event: "
		                          "raise `ulimit -Hn`, or trace with -a");
	return -1;
}

/* The owner is an event on ourselves, so the ring outlives any traced task and any offline CPU. */
static int open_ring(struct streams *streams, struct cpu_rings *cpu, enum ring_kind kind,
                     size_t size, struct tapline_error *error)
{
	struct perf_event_attr attr = attributes_plain(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	struct epoll_event interest = { .events = EPOLLIN };

	attr.watermark = 1;
	attr.wakeup_watermark =
		kind == SIDE_RING && tethers_are_needed(streams) ? 1 : (uint32_t)(size / 4);
	cpu->owners[kind] = perf_open(&attr, 0, cpu->number);
	if (cpu->owners[kind] < 0)
		return streams_fail_to_open(error, errno, "a ring");
	if (perf_ring_map(&cpu->rings[kind], cpu->owners[kind], size, error) != 0)
		return tapline_fail_hint(error,
		                         "try smaller rings: --set backend.tracefs.ring_size=256K");
	if (epoll_ctl(streams->poller, EPOLL_CTL_ADD, cpu->owners[kind], &interest) != 0)
		return tapline_fail(error, errno, "cannot watch a ring: %s", strerror(errno));
	return 0;
}

static int find_cpus(struct streams *streams, struct tapline_error *error)
{
	struct id_list numbers = { 0 };

	if (tasks_present_cpus(&numbers))
		streams->cpus = calloc(numbers.count, sizeof(*streams->cpus));
	for (uint32_t i = 0; streams->cpus && i < numbers.count; i++)
		streams->cpus[streams->cpu_count++] = (struct cpu_rings){
			.number = numbers.items[i], .owners = { -1, -1 }, .witness = -1
		};
	free(numbers.items);
	return streams->cpus ? 0 : fail_for_memory(error);
}

static int open_rings(struct streams *streams, uint64_t wanted, struct tapline_error *error)
{
	size_t size = attributes_ring_size(streams, wanted);
	size_t side_size = SIDE_RING_SIZE *
	                   (attributes_of_source(streams, SIDE_SOURCE).mmap ? MAPPINGS_FACTOR : 1);

	streams->poller = epoll_create1(EPOLL_CLOEXEC);
	if (streams->poller < 0)
		return tapline_fail(error, errno, "cannot watch the rings: %s", strerror(errno));
	for (uint32_t i = 0; i < streams->cpu_count; i++)
		if (open_ring(streams, &streams->cpus[i], SAMPLE_RING, size, error) != 0 ||
		    open_ring(streams, &streams->cpus[i], SIDE_RING, side_size, error) != 0)
			return -1;
	return 0;
}

/* Returns 0 or an errno value. */
static int connect_stream(struct streams *streams, struct stream *stream)
{
	const char *filter = streams->sources[stream->source].filter;
	bool is_side = stream->source == SIDE_SOURCE;
	int owner = streams->cpus[stream->cpu].owners[is_side ? SIDE_RING : SAMPLE_RING];
	/* The host is about to look at what runs, and must hear of each change after that. */
	bool flows = streams->is_running ||
	             (is_side && streams->request->scope != TAPLINE_SCOPE_COMMAND);

	if (ioctl(stream->descriptor, PERF_EVENT_IOC_ID, &stream->id) != 0 ||
	    ioctl(stream->descriptor, PERF_EVENT_IOC_SET_OUTPUT, owner) != 0)
		return errno;
	/* A filter only saves work: all that it tests is tested again. */
	if (filter && ioctl(stream->descriptor, PERF_EVENT_IOC_SET_FILTER, filter) != 0) {
		host_warn(streams->host, "the kernel refused the filter %s: %s", filter,
		          strerror(errno));
		free(streams->sources[stream->source].filter);
		streams->sources[stream->source].filter = NULL;
	}
	if (flows && ioctl(stream->descriptor, PERF_EVENT_IOC_ENABLE, 0) != 0)
		return errno;
	return APPEND(streams->items, streams->count, *stream) ? 0 : ENOMEM;
}

/* Opens every source. Returns 0 or an errno value. */
static int attach(struct streams *streams, int32_t tid, uint32_t cpu)
{
	for (uint32_t i = 0; i < streams->source_count; i++) {
		struct perf_event_attr attr = attributes_of_source(streams, i);
		struct stream stream = { .source = i, .cpu = cpu };

		stream.descriptor = perf_open(&attr, tid, streams->cpus[cpu].number);
		if (stream.descriptor < 0)
			return errno;

		int code = connect_stream(streams, &stream);

		if (code != 0) {
			close(stream.descriptor);
			return code;
		}
		if (i == SIDE_SOURCE && tid == -1) {
			streams->cpus[cpu].witness = stream.descriptor;
			streams->cpus[cpu].witness_time = 0;
		}
	}
	return 0;
}

static int attach_everything(struct streams *streams, struct tapline_error *error)
{
	for (uint32_t i = 0; i < streams->cpu_count; i++) {
		int code = attach(streams, -1, i);

		if (code != 0 && code != ENODEV)
			return streams_fail_to_open(error, code, "all processes");
	}
	return 0;
}

static int attach_thread(struct streams *streams, int32_t tid, struct tapline_error *error)
{
	char name[32];
	int code = 0;

	for (uint32_t i = 0; code == 0 && i < streams->cpu_count; i++)
		code = attach(streams, tid, i);
	if (code == 0 || code == ESRCH)
		return 0;
	snprintf(name, sizeof(name), "thread %d", (int)tid);
	return streams_fail_to_open(error, code, name);
}

static int compare_ids(const void *a, const void *b)
{
	return *(const int32_t *)a - *(const int32_t *)b;
}

/* Attaches to the threads that are not in `known`, a sorted list that it then replaces. */
static int attach_new_threads(struct streams *streams, struct id_list *known,
                              struct tapline_error *error)
{
	const struct tapline_request *request = streams->request;
	const struct tapline_host *host = streams->host;
	struct id_list now = { 0 };
	int result = 0;

	for (uint32_t i = 0; result == 0 && i < request->pid_count; i++)
		if (!tasks_threads_of(request->pids[i], &now))
			result = fail_for_memory(error);
	if (now.count > 0)
		qsort(now.items, now.count, sizeof(*now.items), compare_ids);
	for (uint32_t i = 0; result == 0 && i < now.count; i++) {
		const int32_t *tid = &now.items[i];

		if ((i > 0 && tid[-1] == *tid) ||
		    (known->count &&
		     bsearch(tid, known->items, known->count, sizeof(*tid), compare_ids)))
			continue;
		host->progress(host, "attaching to threads", i + 1, now.count);
		result = host->interrupted(host)
		                 ? tapline_fail(error, EINTR, "interrupted while attaching")
		                 : attach_thread(streams, *tid, error);
	}
	free(known->items);
	*known = now;
	return result;
}

static int attach_processes(struct streams *streams, struct tapline_error *error)
{
	struct id_list known = { 0 };
	int result = 0;

	for (int pass = 0; result == 0 && pass < ATTACH_PASSES; pass++) {
		uint32_t before = streams->count;

		result = attach_new_threads(streams, &known, error);
		if (streams->count == before)
			break;
		streams->may_repeat = pass > 0;
	}
	free(known.items);
	return result;
}

static int attach_scope(struct streams *streams, struct tapline_error *error)
{
	const struct tapline_request *request = streams->request;

	if (request->scope == TAPLINE_SCOPE_ALL)
		return attach_everything(streams, error);
	if (request->scope == TAPLINE_SCOPE_PROCESSES) {
		if (attach_processes(streams, error) != 0)
			return -1;
	} else if (request->scope == TAPLINE_SCOPE_COMMAND) {
		for (uint32_t i = 0; i < request->pid_count; i++)
			if (attach_thread(streams, request->pids[i], error) != 0)
				return -1;
	} else {
		return tapline_fail(error, ENOTSUP, "scope %u is unknown to tracefs",
		                    request->scope);
	}
	if (streams->count == 0)
		return tapline_fail(error, ESRCH, "there is no process %d",
		                    request->pid_count ? (int)request->pids[0] : 0);
	return 0;
}

static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int streams_open(struct streams *streams, uint64_t ring_size, struct tapline_error *error)
{
	allow_many_descriptors();
	attributes_survey(streams);
	for (uint32_t i = 0; i < streams->source_count; i++) {
		struct perf_event_attr attr = attributes_of_source(streams, i);

		streams->sources[i].layout = attributes_layout(&attr);
	}
	if (find_cpus(streams, error) != 0 || open_rings(streams, ring_size, error) != 0)
		return -1;
	return attach_scope(streams, error);
}

static int switch_some(const struct streams *streams, bool extras, bool on)
{
	for (uint32_t i = 0; i < streams->count; i++) {
		const struct stream *stream = &streams->items[i];

		if (stream->source != SIDE_SOURCE &&
		    streams->sources[stream->source].is_extra == extras &&
		    ioctl(stream->descriptor, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		          0) != 0)
			return -1;
	}
	return 0;
}

/* Extra parts start first and stop last, so that no main part lacks them. */
int streams_switch(struct streams *streams, bool on, struct tapline_error *error)
{
	streams->is_running = on;
	if (on && streams->request->scope == TAPLINE_SCOPE_COMMAND)
		return 0;
	if (switch_some(streams, on, on) != 0 || switch_some(streams, !on, on) != 0)
		return tapline_fail(error, errno, "cannot %s the perf events: %s",
		                    on ? "start" : "stop", strerror(errno));
	for (uint32_t i = 0; !on && i < streams->count; i++)
		if (streams->items[i].source == SIDE_SOURCE)
			ioctl(streams->items[i].descriptor, PERF_EVENT_IOC_DISABLE, 0);
	return 0;
}

/* What read_format adds to an event's count. */
static uint64_t read_extra(int descriptor)
{
	uint64_t values[2];

	return read(descriptor, values, sizeof(values)) == sizeof(values) ? values[1] : 0;
}

/* The kernel drops a CPU's own events when it goes offline. Those of tasks come back with it. */
void streams_check_cpus(struct streams *streams)
{
	if (!streams->is_running || streams->request->scope != TAPLINE_SCOPE_ALL)
		return;
	for (uint32_t i = 0; i < streams->cpu_count; i++) {
		struct cpu_rings *cpu = &streams->cpus[i];
		uint64_t time = cpu->witness >= 0 ? read_extra(cpu->witness) : 0;

		if (time > cpu->witness_time) {
			cpu->witness_time = time;
			continue;
		}
		cpu->witness = -1;
		if (attach(streams, -1, i) == 0)
			host_warn(streams->host,
			          "CPU %d has come online; its first moments were not traced",
			          (int)cpu->number);
	}
}

static int compare_streams(const void *id, const void *stream)
{
	uint64_t wanted = *(const uint64_t *)id;
	uint64_t own = ((const struct stream *)stream)->id;

	return (wanted > own) - (wanted < own);
}

const struct stream *streams_find(const struct streams *streams, uint64_t id)
{
	return bsearch(&id, streams->items, streams->count, sizeof(*streams->items),
	               compare_streams);
}

uint64_t streams_lost(const struct streams *streams, uint32_t cpu)
{
	uint64_t lost = 0;

	for (uint32_t i = 0; streams->counts_losses && i < streams->count; i++) {
		const struct stream *stream = &streams->items[i];

		if (stream->cpu == cpu && stream->source != SIDE_SOURCE &&
		    !streams->sources[stream->source].is_extra)
			lost += read_extra(stream->descriptor);
	}
	return lost;
}

void streams_close(struct streams *streams)
{
	for (uint32_t i = 0; i < streams->count; i++)
		close(streams->items[i].descriptor);
	for (uint32_t i = 0; i < streams->cpu_count; i++) {
		for (int kind = 0; kind < RING_KINDS; kind++) {
			perf_ring_unmap(&streams->cpus[i].rings[kind]);
			if (streams->cpus[i].owners[kind] >= 0)
				close(streams->cpus[i].owners[kind]);
		}
	}
	if (streams->poller >= 0)
		close(streams->poller);
	for (uint32_t i = 0; i < streams->source_count; i++)
		free(streams->sources[i].filter);
	free(streams->sources);
	free(streams->cpus);
	free(streams->items);
}
