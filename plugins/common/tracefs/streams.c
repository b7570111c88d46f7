/* SPDX-License-Identifier: MIT */
#include "common/tracefs/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/tracefs/attributes.h"
#include "common/tracefs/tasks.h"

#define SIDE_RING_SIZE ((size_t)256 * 1024)
/* There are many more of those, and the host may be busy reading a file that one names. */
#define MAPPINGS_FACTOR 4
#define MAX_CPUS 8192
#define SPOOL_SIZE ((size_t)sizeof(long) * 16 << 20)
/* The sooner the spooler wakes, the longer it may take to get a CPU. */
#define SPOOL_WAKE_SHARE 16

int streams_add_source(struct streams *streams, const struct source *source, struct binding binding,
                       struct tapline_error *error)
{
	binding.source = streams->source_count;
	if (APPEND(streams->bindings, streams->binding_count, binding) &&
	    APPEND(streams->sources, streams->source_count, *source))
		return 0;
	free(source->filter);
	return fail_for_memory(error);
}

/* Root may go beyond the hard limit, up to the kernel's own. */
void streams_allow_many_descriptors(void)
{
	char *most = read_whole_file(AT_FDCWD, "/proc/sys/fs/nr_open", NULL);
	struct rlimit limit = { .rlim_max = most ? strtoul(most, NULL, 10) : 0 };

	free(most);
	limit.rlim_cur = limit.rlim_max;
	if ((limit.rlim_max == 0 || setrlimit(RLIMIT_NOFILE, &limit) != 0) &&
	    getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int streams_open_idle(uint32_t trace_id, int32_t pid)
{
	struct perf_event_attr attr = attributes_plain(PERF_TYPE_TRACEPOINT, trace_id);

	/* A tracepoint may allow counting, and refuse sampling. */
	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_RAW;
	return perf_open(&attr, pid, -1);
}

bool streams_is_general_failure(int code)
{
	if (code == EPERM)
		return !attributes_open(attributes_plain(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY));
	return code == EACCES || code == ENOSYS || code == EMFILE || code == ENFILE ||
	       code == ENOMEM;
}

int streams_fail_to_open(struct tapline_error *error, int code, const char *what)
{
	tapline_error_set(error, code, "cannot open a perf event for %s: %s", what, strerror(code));
	if ((code == EACCES || code == EPERM) && streams_is_general_failure(code))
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
	bool is_spooled = spooler_is_running(&streams->spooler);

	attr.watermark = 1;
	attr.wakeup_watermark =
		kind == WATCH_RING ? 1 : (uint32_t)(size / (is_spooled ? SPOOL_WAKE_SHARE : 4));
	cpu->owners[kind] = perf_open(&attr, 0, cpu->number);
	if (cpu->owners[kind] < 0)
		return streams_fail_to_open(error, errno, "a ring");
	if (perf_ring_map(&cpu->rings[kind], cpu->owners[kind], size, error) != 0)
		return tapline_fail_hint(error,
		                         "try smaller rings: --set backend.tracefs.ring_size=256K");
	if (kind == WATCH_RING)
		return 0;
	/* Side records wait behind the samples that came before them, so they need a spool too. */
	if (is_spooled) {
		size_t wanted = kind == SAMPLE_RING ? SPOOL_SIZE : SPOOL_SIZE / 8;

		cpu->spools[kind] = spool_new(&cpu->rings[kind], largest_record(kind),
		                              attributes_affordable(streams, wanted));
		if (!cpu->spools[kind])
			return fail_for_memory(error);
	}

	struct epoll_event interest = { .events = EPOLLIN, .data.ptr = cpu->spools[kind] };

	if (epoll_ctl(is_spooled ? streams->spooler.poller : streams->poller, EPOLL_CTL_ADD,
	              cpu->owners[kind], &interest) != 0)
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
			.number = numbers.items[i], .owners = { -1, -1, -1 }, .witness = -1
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
		    open_ring(streams, &streams->cpus[i], SIDE_RING, side_size, error) != 0 ||
		    (streams->is_watched &&
		     open_ring(streams, &streams->cpus[i], WATCH_RING, SIDE_RING_SIZE, error) != 0))
			return -1;
	return 0;
}

int streams_open_rings(struct streams *streams, uint64_t ring_size, struct tapline_error *error)
{
	attributes_survey(streams);
	for (uint32_t i = 0; i < streams->source_count; i++) {
		struct perf_event_attr attr = attributes_of_source(streams, i);

		streams->sources[i].layout = attributes_layout(&attr);
	}
	return find_cpus(streams, error) != 0 ? -1 : open_rings(streams, ring_size, error);
}

/* Returns 0 or an errno value. */
static int connect_stream(struct streams *streams, struct stream *stream)
{
	const struct source *source = &streams->sources[stream->source];
	int owner = streams->cpus[stream->cpu].owners[source->ring];
	/* The host is about to look at what runs, and must hear of each change after that. */
	bool flows =
		streams->is_running || source->is_output ||
		(source->ring != SAMPLE_RING && streams->request->scope != TAPLINE_SCOPE_COMMAND);

	if (ioctl(stream->descriptor, PERF_EVENT_IOC_ID, &stream->id) != 0 ||
	    ioctl(stream->descriptor, PERF_EVENT_IOC_SET_OUTPUT, owner) != 0)
		return errno;
	int code = source->is_output ? streams->handlers->connect(streams->handlers,
	                                                          streams->cpus[stream->cpu].number,
	                                                          stream->descriptor)
	                             : 0;

	if (code != 0)
		return code;
	/* A filter only saves work: all that it tests is tested again. */
	if (source->filter &&
	    ioctl(stream->descriptor, PERF_EVENT_IOC_SET_FILTER, source->filter) != 0 &&
	    !streams->is_running) {
		host_warn(streams->host, "the kernel refused the filter %s: %s", source->filter,
		          strerror(errno));
		free(source->filter);
		streams->sources[stream->source].filter = NULL;
	}
	pthread_mutex_lock(&streams->lock);
	code = APPEND(streams->items, streams->count, *stream) ? 0 : ENOMEM;

	if (code == 0 && flows && ioctl(stream->descriptor, PERF_EVENT_IOC_ENABLE, 0) != 0) {
		code = errno;
		streams->count--;
	}
	pthread_mutex_unlock(&streams->lock);
	return code;
}

int streams_open_one(struct streams *streams, const struct binding *binding, int32_t tid,
                     uint32_t cpu)
{
	struct perf_event_attr attr = attributes_of_source(streams, binding->source);
	struct stream stream = { .source = binding->source,
		                 .trace_id = binding->trace_id,
		                 .cpu = cpu };

	if (attr.type == PERF_TYPE_TRACEPOINT)
		attr.config = binding->trace_id;
	stream.descriptor = perf_open(&attr, tid, streams->cpus[cpu].number);
	if (stream.descriptor < 0)
		return errno;

	int code = connect_stream(streams, &stream);

	if (code != 0) {
		close(stream.descriptor);
	} else if (tid == -1 && (binding->source == SIDE_SOURCE ||
	                         streams->sources[binding->source].is_output)) {
		streams->cpus[cpu].witness = stream.descriptor;
		streams->cpus[cpu].witness_time = 0;
	}
	return code;
}

/* Returns 0 or an errno value. */
static int switch_some(const struct streams *streams, enum ring_kind ring, bool extras, bool on)
{
	for (uint32_t i = 0; i < streams->count; i++) {
		const struct stream *stream = &streams->items[i];
		const struct source *source = &streams->sources[stream->source];
		bool awaits_exec = on && streams->request->scope == TAPLINE_SCOPE_COMMAND &&
		                   !streams_is_for_cpus(streams, source);

		if (source->ring == ring && source->is_extra == extras && !awaits_exec &&
		    !source->is_output && stream->descriptor >= 0 &&
		    ioctl(stream->descriptor, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		          0) != 0)
			return errno;
	}
	return 0;
}

/* Extra parts start first and stop last, so that no main part lacks them. */
int streams_switch(struct streams *streams, bool on, struct tapline_error *error)
{
	pthread_mutex_lock(&streams->attaching);
	streams->is_running = on;

	int code = switch_some(streams, SAMPLE_RING, on, on);

	code = code ? code : switch_some(streams, SAMPLE_RING, !on, on);
	if (!on)
		switch_some(streams, SIDE_RING, false, false);
	pthread_mutex_unlock(&streams->attaching);
	if (code != 0)
		return tapline_fail(error, code, "cannot %s the perf events: %s",
		                    on ? "start" : "stop", strerror(code));
	return 0;
}

/* Position 0 has an event's count, and the others what its read_format adds. */
static uint64_t read_value(int descriptor, size_t position)
{
	uint64_t values[3] = { 0 };

	return read(descriptor, values, sizeof(values)) > 0 ? values[position] : 0;
}

bool streams_cpu_is_traced(struct streams *streams, uint32_t cpu)
{
	struct cpu_rings *own = &streams->cpus[cpu];
	uint64_t time = own->witness >= 0 ? read_value(own->witness, 1) : 0;

	if (time <= own->witness_time)
		own->witness = -1;
	own->witness_time = time;
	return own->witness >= 0;
}

static int compare_streams(const void *id, const void *stream)
{
	uint64_t wanted = *(const uint64_t *)id;
	uint64_t own = ((const struct stream *)stream)->id;

	return (wanted > own) - (wanted < own);
}

static bool find_stream(struct streams *streams, uint64_t id, struct stream *found)
{
	pthread_mutex_lock(&streams->lock);

	const struct stream *stream = bsearch(&id, streams->items, streams->count,
	                                      sizeof(*streams->items), compare_streams);

	if (stream)
		*found = *stream;
	pthread_mutex_unlock(&streams->lock);
	return stream != NULL;
}

bool streams_decode_sample(struct streams *streams, const struct perf_event_header *record,
                           struct stream *stream, struct perf_decoded *decoded)
{
	const uint64_t *id = (const uint64_t *)(record + 1);

	return record->size > sizeof(*record) &&
	       (stream->id == *id || find_stream(streams, *id, stream)) &&
	       perf_decode(&streams->sources[stream->source].layout, record, record->size,
	                   decoded) == PERF_DECODED;
}

static void add_counts(const struct streams *streams, const struct stream *stream,
                       struct stream_counts *counts)
{
	const struct source *source = &streams->sources[stream->source];

	if (source->ring != SAMPLE_RING || stream->descriptor < 0)
		return;
	if (streams->counts_losses && !source->is_extra)
		counts->lost += read_value(stream->descriptor, source->is_output ? 2 : 1);
	else if (!streams->counts_losses && source->is_extra)
		counts->extras += read_value(stream->descriptor, 0);
}

struct stream_counts streams_count(struct streams *streams, uint32_t cpu)
{
	pthread_mutex_lock(&streams->lock);

	struct stream_counts counts = streams->cpus[cpu].closed;

	for (uint32_t i = 0; i < streams->count; i++)
		if (streams->items[i].cpu == cpu)
			add_counts(streams, &streams->items[i], &counts);
	pthread_mutex_unlock(&streams->lock);
	return counts;
}

/* Renaming this thread makes a record, on the CPU where it runs. */
void streams_flush_losses(const struct streams *streams, uint32_t cpu)
{
	const struct cpu_rings *rings = &streams->cpus[cpu];
	struct perf_event_attr attr = attributes_of_names();
	int descriptor = perf_open(&attr, 0, rings->number);
	cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];
	char name[16];

	if (descriptor < 0)
		return;
	if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, rings->owners[SAMPLE_RING]) == 0 &&
	    ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0) == 0 && prctl(PR_GET_NAME, name) == 0 &&
	    sched_getaffinity(0, sizeof(allowed), allowed) == 0 &&
	    tasks_move_to_cpu(rings->number)) {
		prctl(PR_SET_NAME, name);
		sched_setaffinity(0, sizeof(allowed), allowed);
	}
	close(descriptor);
}

void streams_close_one(struct streams *streams, struct stream *stream)
{
	int descriptor = stream->descriptor;

	if (descriptor < 0)
		return;
	ioctl(descriptor, PERF_EVENT_IOC_DISABLE, 0);
	pthread_mutex_lock(&streams->lock);
	add_counts(streams, stream, &streams->cpus[stream->cpu].closed);
	stream->descriptor = -1;
	pthread_mutex_unlock(&streams->lock);
	close(descriptor);
}

void streams_drop(struct streams *streams, struct binding *binding)
{
	binding->is_dropped = true;
	for (uint32_t i = 0; i < streams->count; i++)
		if (streams->items[i].trace_id == binding->trace_id)
			streams_close_one(streams, &streams->items[i]);
	if (binding->has_handler)
		streams->handlers->detach(streams->handlers, binding->trace_id);
}

void streams_drop_all(struct streams *streams)
{
	for (uint32_t i = 0; i < streams->count; i++)
		if (streams->items[i].trace_id)
			streams_close_one(streams, &streams->items[i]);
	if (streams->handlers)
		streams->handlers->detach(streams->handlers, EVERY_EVENT);
}

void streams_close(struct streams *streams)
{
	spooler_stop(&streams->spooler);
	for (uint32_t i = 0; i < streams->count; i++)
		if (streams->items[i].descriptor >= 0)
			close(streams->items[i].descriptor);
	for (uint32_t i = 0; i < streams->cpu_count; i++) {
		for (int kind = 0; kind < RING_KINDS; kind++) {
			spool_free(streams->cpus[i].spools[kind]);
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
	free(streams->bindings);
	members_release(&streams->first_members);
	notices_free(streams->notices.alerts);
	notices_free(streams->notices.records);
}
