/* SPDX-License-Identifier: MIT */
/*
 * A backend built outside the tree. It probes the first thread of one process through perf's
 * uprobe event source, which needs no tracefs and leaves nothing behind, but yields only registers.
 */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <tapline/backend.h>
#include <time.h>
#include <unistd.h>

#define SOURCE_TYPE_FILE "/sys/bus/event_source/devices/uprobe/type"

enum { RING_BYTES = 1 << 20, MAX_CAPTURES = 32, MAX_SITES = 256 };

/* What the kernel writes for the sample type that open_probe() asks for. */
struct raw_sample {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t time, id;
	uint32_t cpu, reserved;
	uint64_t register_abi;
	uint64_t registers[64];
};

struct raw_comm {
	struct perf_event_header header;
	uint32_t pid, tid;
	char comm[16];
};

struct raw_lost {
	struct perf_event_header header;
	uint64_t id, count;
	uint32_t pid, tid;
	uint64_t time;
};

union raw_record {
	struct perf_event_header header;
	struct raw_sample sample;
	struct raw_comm comm;
	struct raw_lost lost;
};

struct probe {
	int descriptor;
	uint32_t site;
	uint64_t id;
	uint64_t register_mask;
};

struct tracer {
	const struct tapline_host *host;
	const struct tapline_request *request;
	struct probe probes[MAX_SITES];
	uint32_t probe_count;
	struct perf_event_mmap_page *ring; /* one for all probes, so that records come in order */
	size_t mapped_size;
	char comm[17]; /* empty until the thread takes a new name */
	uint64_t last_time, samples;
	bool stopped;
};

static int thread_create(const struct tapline_host *host, void **instance,
                         struct tapline_error *error)
{
	struct tracer *tracer = calloc(1, sizeof(*tracer));

	if (!tracer)
		return tapline_fail(error, ENOMEM, "out of memory");
	tracer->host = host;
	*instance = tracer;
	return 0;
}

/* Closing a descriptor removes its probe, so even SIGKILL leaves none. */
static void thread_destroy(void *instance)
{
	struct tracer *tracer = instance;

	if (tracer->ring)
		munmap(tracer->ring, tracer->mapped_size);
	for (uint32_t i = 0; i < tracer->probe_count; i++)
		close(tracer->probes[i].descriptor);
	free(tracer);
}

/* The perf index of the register that is the whole capture, or TAPLINE_NONE. */
static int register_of(const struct tapline_place *place, const struct tapline_capture *capture)
{
	if (capture->store != TAPLINE_STORE_NUMBER || capture->op_count != 1 ||
	    capture->ops->code != TAPLINE_OP_REGISTER)
		return TAPLINE_NONE;
	return tapline_register_at(place->object->arch, (uint32_t)capture->ops->operand)
	        ->perf_index;
}

static int thread_check_capture(void *instance, const struct tapline_place *place,
                                const struct tapline_capture *capture, struct tapline_error *error)
{
	(void)instance;
	if (register_of(place, capture) == TAPLINE_NONE)
		return tapline_fail(error, ENOTSUP, "the thread backend reads only registers");
	return 0;
}

static int read_source_type(uint32_t *type, struct tapline_error *error)
{
	FILE *file = fopen(SOURCE_TYPE_FILE, "re");
	char text[32];
	bool found = file && fgets(text, sizeof(text), file);

	if (file)
		fclose(file);
	if (!found) {
		tapline_error_set(error, ENOENT, "cannot read " SOURCE_TYPE_FILE);
		return tapline_fail_hint(error, "the kernel needs CONFIG_UPROBE_EVENTS");
	}
	*type = (uint32_t)strtoul(text, NULL, 10);
	return 0;
}

static int open_probe(const struct tracer *tracer, uint32_t source_type, struct probe *probe)
{
	const struct tapline_request *request = tracer->request;
	const struct tapline_site *site = request->sites[probe->site];

	/* The kernel wants at least one register. */
	probe->register_mask = 1;
	for (uint32_t i = 0; i < site->capture_count; i++) {
		int index = register_of(site->place, site->captures[i]);

		if (index != TAPLINE_NONE)
			probe->register_mask |= UINT64_C(1) << index;
	}
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = source_type,
		.config = site->semaphore_offset << 32 | !!(site->flags & TAPLINE_SITE_RETURN),
		.uprobe_path = (uintptr_t)site->place->object->path,
		.probe_offset = site->place->file_offset,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
		               PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER,
		.sample_regs_user = probe->register_mask,
		.disabled = 1,
		.enable_on_exec = request->scope == TAPLINE_SCOPE_COMMAND,
		.comm = tracer->probe_count == 0,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};

	probe->descriptor = (int)syscall(SYS_perf_event_open, &attributes, request->pids[0], -1, -1,
	                                 PERF_FLAG_FD_CLOEXEC);
	return probe->descriptor;
}

static int attach_to_ring(struct tracer *tracer, struct probe *probe)
{
	if (ioctl(probe->descriptor, PERF_EVENT_IOC_ID, &probe->id) < 0)
		return -1;
	if (tracer->ring)
		return ioctl(probe->descriptor, PERF_EVENT_IOC_SET_OUTPUT,
		             tracer->probes[0].descriptor);
	tracer->mapped_size = RING_BYTES + (size_t)sysconf(_SC_PAGESIZE);
	void *ring = mmap(NULL, tracer->mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED,
	                  probe->descriptor, 0);

	if (ring == MAP_FAILED)
		return -1;
	tracer->ring = ring;
	return 0;
}

static int thread_arm(void *instance, const struct tapline_request *request,
                      const struct tapline_setup *setup, struct tapline_error *error)
{
	struct tracer *tracer = instance;
	uint32_t source_type;

	if (request->scope == TAPLINE_SCOPE_ALL || request->pid_count != 1) {
		tapline_error_set(error, EINVAL, "the thread backend traces one process");
		return tapline_fail_hint(error, "give one -p PID, or -- COMMAND");
	}
	if (read_source_type(&source_type, error) < 0)
		return -1;
	tracer->request = request;
	for (uint32_t site = 0; site < request->site_count; site++) {
		if (tracer->probe_count == MAX_SITES) {
			setup->refuse_site(setup, site, "too many sites");
			continue;
		}
		struct probe *probe = &tracer->probes[tracer->probe_count];

		probe->site = site;
		if (open_probe(tracer, source_type, probe) < 0) {
			setup->refuse_site(setup, site, strerror(errno));
			continue;
		}
		tracer->probe_count++;
		if (attach_to_ring(tracer, probe) < 0)
			return tapline_fail(error, errno, "cannot map a ring: %s", strerror(errno));
	}
	tracer->host->warn(tracer->host, "the thread backend follows no other thread or child");
	return 0;
}

static int control_all(const struct tracer *tracer, unsigned long command,
                       struct tapline_error *error)
{
	for (uint32_t i = 0; i < tracer->probe_count; i++)
		if (ioctl(tracer->probes[i].descriptor, command, 0) < 0)
			return tapline_fail(error, errno, "cannot switch a probe: %s",
			                    strerror(errno));
	return 0;
}

static int thread_start(void *instance, struct tapline_error *error)
{
	const struct tracer *tracer = instance;

	/* A command's probes start by themselves, at its exec. */
	if (tracer->request->scope == TAPLINE_SCOPE_COMMAND)
		return 0;
	return control_all(tracer, PERF_EVENT_IOC_ENABLE, error);
}

static int thread_stop(void *instance, struct tapline_error *error)
{
	struct tracer *tracer = instance;

	tracer->stopped = true;
	return control_all(tracer, PERF_EVENT_IOC_DISABLE, error);
}

static bool deliver_sample(struct tracer *tracer, const struct probe *probe,
                           const struct raw_sample *raw, const struct tapline_sink *sink)
{
	const struct tapline_site *site = tracer->request->sites[probe->site];
	struct tapline_captured captured[MAX_CAPTURES] = { 0 };
	const struct tapline_sample sample = {
		.record = { .size = sizeof(sample),
		            .kind = TAPLINE_RECORD_SAMPLE,
		            .time = raw->time,
		            .pid = (int32_t)raw->pid,
		            .tid = (int32_t)raw->tid,
		            .cpu = (int32_t)raw->cpu,
		            .context = TAPLINE_CONTEXT_USER },
		.comm = *tracer->comm ? tracer->comm : NULL,
		.site = probe->site,
		.captured = captured,
		.captured_stride = sizeof(*captured),
	};

	for (uint32_t i = 0; i < site->capture_count; i++) {
		int index = register_of(site->place, site->captures[i]);

		if (index == TAPLINE_NONE || raw->register_abi == PERF_SAMPLE_REGS_ABI_NONE) {
			captured[i].status = TAPLINE_UNAVAILABLE;
			continue;
		}
		uint64_t earlier = probe->register_mask & ((UINT64_C(1) << index) - 1);

		captured[i].number = raw->registers[__builtin_popcountll(earlier)];
	}
	tracer->last_time = raw->time;
	tracer->samples++;
	return sink->deliver(sink, &sample.record);
}

static bool deliver_loss(const struct tracer *tracer, const struct raw_lost *raw,
                         const struct tapline_sink *sink)
{
	const struct tapline_lost lost = {
		.record = { .size = sizeof(lost),
		            .kind = TAPLINE_RECORD_LOST,
		            .time = tracer->last_time,
		            .pid = TAPLINE_NONE,
		            .tid = TAPLINE_NONE,
		            .cpu = TAPLINE_NONE },
		.count = raw->count,
		.until = raw->time,
	};

	return sink->deliver(sink, &lost.record);
}

static bool deliver(struct tracer *tracer, const union raw_record *raw,
                    const struct tapline_sink *sink)
{
	if (raw->header.type == PERF_RECORD_LOST)
		return deliver_loss(tracer, &raw->lost, sink);
	if (raw->header.type == PERF_RECORD_COMM)
		memcpy(tracer->comm, raw->comm.comm, sizeof(raw->comm.comm));
	for (uint32_t i = 0; raw->header.type == PERF_RECORD_SAMPLE && i < tracer->probe_count; i++)
		if (tracer->probes[i].id == raw->sample.id)
			return deliver_sample(tracer, &tracer->probes[i], &raw->sample, sink);
	return true;
}

/* A record may wrap around the ring's end. */
static void copy_from_ring(const struct perf_event_mmap_page *ring, void *to, size_t length)
{
	const char *data = (const char *)ring + ring->data_offset;

	for (size_t i = 0; i < length; i++)
		((char *)to)[i] = data[(ring->data_tail + i) % RING_BYTES];
}

static int thread_drain(void *instance, const struct tapline_sink *sink, uint64_t *watermark,
                        struct tapline_error *error)
{
	struct tracer *tracer = instance;
	struct perf_event_mmap_page *ring = tracer->ring;
	uint64_t head = ring ? __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) : 0;
	bool wanted = true;

	(void)error;
	while (ring && wanted && ring->data_tail != head) {
		union raw_record raw = { 0 };

		copy_from_ring(ring, &raw, sizeof(raw.header));
		size_t size = raw.header.size;

		copy_from_ring(ring, &raw, size < sizeof(raw) ? size : sizeof(raw));
		__atomic_store_n(&ring->data_tail, ring->data_tail + size, __ATOMIC_RELEASE);
		wanted = deliver(tracer, &raw, sink);
	}
	*watermark = tracer->stopped && wanted ? TAPLINE_FINISHED : tracer->last_time;
	return 0;
}

/* The kernel counts every hit, so this includes losses at the very end. */
static int thread_count(void *instance, struct tapline_totals *totals, struct tapline_error *error)
{
	const struct tracer *tracer = instance;
	uint64_t all_hits = 0;

	for (uint32_t i = 0; i < tracer->probe_count; i++) {
		uint64_t hits;

		if (read(tracer->probes[i].descriptor, &hits, sizeof(hits)) != sizeof(hits))
			return tapline_fail(error, errno, "cannot count hits: %s", strerror(errno));
		all_hits += hits;
	}
	totals->lost = all_hits - tracer->samples;
	return 0;
}

static const struct tapline_backend thread_backend = {
	.plugin = {
		TAPLINE_DESCRIBE(struct tapline_backend, TAPLINE_PLUGIN_BACKEND),
		.name = "thread",
		.summary = "registers of one thread, through perf's uprobe source",
		.create = thread_create,
		.destroy = thread_destroy,
	},
	.abilities = TAPLINE_CAN_PROBE_PROGRAMS | TAPLINE_CAN_ORDER,
	.max_captures = MAX_CAPTURES,
	.check_capture = thread_check_capture,
	.arm = thread_arm,
	.start = thread_start,
	.stop = thread_stop,
	.drain = thread_drain,
	.count = thread_count,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &thread_backend.plugin, NULL };

	return plugins;
}
