/* SPDX-License-Identifier: MIT */
/* The kmod backend: probes the kernel and programs through tapline's own module. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <tapline/backend.h>
#include <unistd.h>

#include "backend-kmod/compile.h"
#include "backend-kmod/device.h"
#include "backend-kmod/reader.h"
#include "backend-kmod/sample.h"
#include "common/optimizer.h"
#include "common/perf-ring.h"
#include "common/tracefs/programs.h"

#define MIB ((uint64_t)1024 * 1024)
#define DEFAULT_RING (2 * MIB)
#define DEFAULT_RING_WITH_STACKS (16 * MIB)
/* For all CPUs. A 32-bit kernel has about 240 MiB of addresses for everything of this kind. */
#define DEFAULT_RINGS_TOTAL (sizeof(long) == 4 ? 32 * MIB : 256 * MIB)

/* Slots of return probes are allocated in advance, so many such sites share a budget. */
#define DEFAULT_ACTIVE 4096
#define MIN_DEFAULT_ACTIVE 256
#define ACTIVE_BUDGET 131072

struct kmod {
	const struct tapline_host *host;
	const struct tapline_request *request;
	const struct tapline_setup *setup; /* while arming */
	int device;
	struct reader *reader;
	struct optimizer_pause optimizer;
	uint32_t max_active;
	uint32_t string_size;
	bool *added;              /* for each site */
	struct programs programs; /* while arming */
	struct compiled_site compiled;
};

static int kmod_create(const struct tapline_host *host, void **instance,
                       struct tapline_error *error)
{
	uint64_t string_size = host->option_number(host, "string_size");

	if (string_size == 0 || string_size > KMOD_MAX_TEXT)
		return tapline_fail(error, EINVAL,
		                    "string_size in [backend.kmod] must be from 1 to %d",
		                    KMOD_MAX_TEXT);

	struct kmod *kmod = calloc(1, sizeof(*kmod));

	if (!kmod)
		return tapline_fail(error, ENOMEM, "out of memory");
	kmod->host = host;
	kmod->device = -1;
	kmod->string_size = (uint32_t)string_size;
	*instance = kmod;
	return 0;
}

static void kmod_destroy(void *instance)
{
	struct kmod *kmod = instance;

	if (kmod->device >= 0)
		close(kmod->device);
	reader_destroy(kmod->reader);
	optimizer_release(&kmod->optimizer);
	programs_release(&kmod->programs);
	free(kmod->added);
	free(kmod);
}

static int kmod_check_capture(void *instance, const struct tapline_place *place,
                              const struct tapline_capture *capture, struct tapline_error *error)
{
	struct kmod *kmod = instance;
	const struct tapline_site site = {
		.size = sizeof(site), .place = place, .captures = &capture, .capture_count = 1
	};

	return compile_site(&site, kmod->string_size, &kmod->compiled, error);
}

static int call(const struct kmod *kmod, unsigned long command, void *argument, const char *what,
                struct tapline_error *error)
{
	if (ioctl(kmod->device, command, argument) == 0)
		return 0;
	return tapline_fail(error, errno, "the tapline module cannot %s: %s", what,
	                    strerror(errno));
}

static uint32_t ring_size(const struct kmod *kmod, uint32_t cpu_count)
{
	uint64_t wanted = kmod->host->option_number(kmod->host, "ring_size");
	uint64_t size = (uint64_t)sysconf(_SC_PAGESIZE);

	if (wanted == 0) {
		wanted = kmod->request->user_stack_size > 1024 ? DEFAULT_RING_WITH_STACKS
		                                               : DEFAULT_RING;
		while (wanted > MIB / 2 && wanted * cpu_count > DEFAULT_RINGS_TOTAL)
			wanted /= 2;
	}
	while (size < wanted && size < KMOD_MAX_RING)
		size *= 2;
	return (uint32_t)size;
}

static uint32_t smaller(uint64_t a, uint32_t b)
{
	return a < b ? (uint32_t)a : b;
}

static int configure(struct kmod *kmod, uint32_t cpu_count, struct tapline_error *error)
{
	const struct tapline_request *request = kmod->request;
	struct kmod_configuration wanted = {
		.pids = (uintptr_t)request->pids,
		.excluded_pids = (uintptr_t)request->excluded_pids,
		.pid_count = request->scope == TAPLINE_SCOPE_ALL ? 0 : request->pid_count,
		.excluded_count = smaller(request->excluded_pid_count, KMOD_MAX_EXCLUDED),
		.scope = request->scope == TAPLINE_SCOPE_ALL       ? KMOD_SCOPE_ALL
		         : request->scope == TAPLINE_SCOPE_COMMAND ? KMOD_SCOPE_COMMAND
		                                                   : KMOD_SCOPE_PROCESSES,
		.site_count = request->site_count,
		.ring_size = ring_size(kmod, cpu_count),
		.stack_depth = smaller(request->stack_depth, KMOD_MAX_CHAIN),
		.user_stack_size = smaller(request->user_stack_size, KMOD_MAX_USER_STACK),
		.follow_user_frames = request->stack_mode == TAPLINE_STACK_FRAME_POINTERS &&
		                      !(request->arch->flags & TAPLINE_ARCH_NO_USER_CHAIN),
	};
	bool is_default = kmod->host->option_number(kmod->host, "ring_size") == 0;

	while (call(kmod, KMOD_CONFIGURE, &wanted, "set up the trace", error)) {
		if (error->code == ESRCH)
			return tapline_fail(error, ESRCH, "a process to be traced does not exist");
		if (error->code != ENOMEM)
			return -1;
		if (!is_default || wanted.ring_size <= MIB / 4)
			return tapline_fail_hint(error, "lower ring_size in [backend.kmod]");
		wanted.ring_size /= 2;
	}
	return 0;
}

static uint32_t choose_max_active(const struct kmod *kmod)
{
	uint64_t wanted = kmod->host->option_number(kmod->host, "max_active");
	uint32_t returns = 0;

	if (wanted > 0)
		return smaller(wanted, KMOD_MAX_ACTIVE);
	for (uint32_t i = 0; i < kmod->request->site_count; i++)
		returns += (kmod->request->sites[i]->flags & TAPLINE_SITE_RETURN) != 0;
	wanted = DEFAULT_ACTIVE;
	while (wanted > MIN_DEFAULT_ACTIVE && wanted * returns > ACTIVE_BUDGET)
		wanted /= 2;
	return (uint32_t)wanted;
}

static bool is_accepted(const struct kmod *kmod, const struct kmod_outcome *outcome)
{
	if (outcome->refusal)
		kmod->setup->refuse_site(kmod->setup, outcome->site, device_refusal_text(outcome));
	return !outcome->refusal;
}

static int open_program(struct kmod *kmod, const struct tapline_object *object, int32_t *file,
                        struct tapline_error *error)
{
	if (object->arch != kmod->request->arch)
		return tapline_fail(error, ENOTSUP, "kmod probes only %s programs here; try -b bpf",
		                    kmod->request->arch->plugin.name);

	const struct program *program = programs_open(&kmod->programs, object, kmod->request);

	if (!program)
		return tapline_fail(error, errno, "%s",
		                    errno == ESTALE ? "the file has changed" : strerror(errno));
	*file = program->file;
	return 0;
}

static void add_site(struct kmod *kmod, uint32_t number)
{
	const struct tapline_site *site = kmod->request->sites[number];
	struct kmod_site *definition = &kmod->compiled.site;
	struct tapline_error error;
	int result = site->capture_count > MAX_CAPTURES
	                     ? tapline_fail(&error, E2BIG, "more than %d values", MAX_CAPTURES)
	                     : compile_site(site, kmod->string_size, &kmod->compiled, &error);

	if (result == 0 && (definition->flags & KMOD_SITE_PROGRAM))
		result = open_program(kmod, site->place->object, &definition->file, &error);
	definition->outcome.site = number;
	definition->max_active = kmod->max_active;
	if (kmod->request->stack_mode == TAPLINE_STACK_NONE)
		definition->flags &= ~KMOD_SITE_STACK;
	if (result || call(kmod, KMOD_ADD_SITE, definition, "take the site", &error))
		kmod->setup->refuse_site(kmod->setup, number, error.message);
	else
		kmod->added[number] = is_accepted(kmod, &definition->outcome);
}

static int note_progress(const struct kmod *kmod, uint64_t *steps, struct tapline_error *error)
{
	kmod->host->progress(kmod->host, "arming sites", ++*steps / 2, kmod->request->site_count);
	if (kmod->host->interrupted(kmod->host))
		return tapline_fail(error, EINTR, "interrupted while arming");
	return 0;
}

/*
 * Of two probes at one address, the later runs first. So returns are added first, and an entry
 * sees the return address before it is replaced.
 */
static int arm_sites(struct kmod *kmod, struct tapline_error *error)
{
	static const uint32_t order[] = { TAPLINE_SITE_RETURN, 0 };
	const struct tapline_request *request = kmod->request;
	uint64_t steps = 0;

	for (size_t pass = 0; pass < 2; pass++) {
		for (uint32_t i = 0; i < request->site_count; i++) {
			if ((request->sites[i]->flags & TAPLINE_SITE_RETURN) != order[pass])
				continue;
			add_site(kmod, i);
			if (note_progress(kmod, &steps, error))
				return -1;
		}
	}
	programs_release(&kmod->programs);
	for (uint32_t i = 0; i < request->site_count; i++) {
		struct kmod_outcome outcome = { .site = i };

		if (kmod->added[i] && call(kmod, KMOD_ENABLE_SITE, &outcome, "arm a site", error))
			return -1;
		is_accepted(kmod, &outcome);
		if (note_progress(kmod, &steps, error))
			return -1;
	}
	return 0;
}

static int check_request(const struct tapline_request *request, struct tapline_error *error)
{
	if (request->tracepoint_count > 0) {
		tapline_error_set(error, ENOTSUP, "the kmod backend has no static tracepoints");
		return tapline_fail_hint(error, "record them with -b tracefs");
	}
	if (request->site_count > KMOD_MAX_SITES)
		return tapline_fail(error, E2BIG, "the kmod backend arms at most %d sites, not %u",
		                    KMOD_MAX_SITES, request->site_count);
	return 0;
}

static int kmod_arm(void *instance, const struct tapline_request *request,
                    const struct tapline_setup *setup, struct tapline_error *error)
{
	struct kmod *kmod = instance;
	uint32_t cpu_count = 0;

	if (perf_check_kernel(error) || check_request(request, error) ||
	    optimizer_pause(&kmod->optimizer, request, error))
		return -1;
	kmod->request = request;
	kmod->setup = setup;
	kmod->max_active = choose_max_active(kmod);
	kmod->added = calloc(request->site_count + 1, sizeof(*kmod->added));
	if (!kmod->added)
		return tapline_fail(error, ENOMEM, "out of memory");
	kmod->device =
		device_open(kmod->host->option_text(kmod->host, "module"), &cpu_count, error);
	if (kmod->device < 0 || configure(kmod, cpu_count, error))
		return -1;
	kmod->reader = reader_create(kmod->host, request, kmod->device, cpu_count, error);
	return kmod->reader ? arm_sites(kmod, error) : -1;
}

static int kmod_start(void *instance, struct tapline_error *error)
{
	return call(instance, KMOD_START, NULL, "start", error);
}

static int kmod_stop(void *instance, struct tapline_error *error)
{
	struct kmod *kmod = instance;

	if (call(kmod, KMOD_STOP, NULL, "stop", error))
		return -1;
	reader_finish(kmod->reader);
	return 0;
}

static int kmod_descriptor(void *instance)
{
	return ((const struct kmod *)instance)->device;
}

static int kmod_drain(void *instance, const struct tapline_sink *sink, uint64_t *watermark,
                      struct tapline_error *error)
{
	return reader_drain(((struct kmod *)instance)->reader, sink, watermark, error);
}

static int kmod_count(void *instance, struct tapline_totals *totals, struct tapline_error *error)
{
	struct kmod *kmod = instance;
	struct kmod_misses misses = { 0 };

	if (call(kmod, KMOD_COUNT_MISSES, &misses, "count", error))
		return -1;
	reader_count(kmod->reader, totals);
	totals->missed_returns = misses.returns;
	totals->missed_hits = misses.hits;
	return 0;
}

#define OPTION(kind, name, usual, text)                                                            \
	(&(const struct tapline_option){ .size = sizeof(struct tapline_option),                    \
	                                 .type = TAPLINE_OPTION_##kind,                            \
	                                 .key = (name),                                            \
	                                 .default_value = (usual),                                 \
	                                 .help = (text) })

static const struct tapline_option *const options[] = {
	OPTION(NUMBER, "ring_size", "0",
	       "bytes of ring for each CPU; 0 picks 2M, or 16M with DWARF stacks"),
	OPTION(NUMBER, "string_size", "4095", "bytes read of a string, up to 32K"),
	OPTION(NUMBER, "max_active", "0",
	       "calls in progress for each return probe; 0 picks up to 4096"),
	OPTION(TEXT, "module", NULL, "the tapline.ko to load, if none is loaded"),
	NULL,
};

static const struct tapline_backend backend = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_backend, TAPLINE_PLUGIN_BACKEND),
	            .name = "kmod", .summary = "kprobes and uprobes through tapline's own module",
	            .options = options, .create = kmod_create, .destroy = kmod_destroy },
	.abilities = TAPLINE_CAN_PROBE_KERNEL | TAPLINE_CAN_PROBE_PROGRAMS | TAPLINE_CAN_COMPUTE |
	             TAPLINE_CAN_STACKS | TAPLINE_CAN_ORDER | TAPLINE_CAN_READ_STATE,
	.max_captures = MAX_CAPTURES,
	.max_capture_bytes = KMOD_MAX_FIXED / 2,
	.check_capture = kmod_check_capture,
	.arm = kmod_arm,
	.start = kmod_start,
	.stop = kmod_stop,
	.descriptor = kmod_descriptor,
	.drain = kmod_drain,
	.count = kmod_count,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &backend.plugin, NULL };

	return plugins;
}
