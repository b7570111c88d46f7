/* SPDX-License-Identifier: MIT */
#include "common/tracefs/function-tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tapline/cursor.h>
#include <unistd.h>

#include "common/tracefs/attributes.h"
#include "common/tracefs/tasks.h"

/* In kilobytes. A call takes 28 bytes. When a ring is full, the oldest calls go. */
#define RING_SIZE 16384U
#define ALL_RINGS_SIZE 262144U

/* A page has a time and a length, with these flags. Then come its records. */
#define PAGE_FOLLOWS_LOSS (UINT64_C(1) << 31)
#define PAGE_COUNTS_LOSS (UINT64_C(1) << 30)

/* A record starts with its length in words, or one of these, and the time since the last. */
enum { LONG_RECORD = 0, PADDING = 29, TIME_STEP = 30, TIME_STAMP = 31 };
enum { KIND_BITS = 5, DELTA_BITS = 27, STAMP_BITS = 59 };
enum { TYPE_OF_CALLS = 1, IN_INTERRUPT = 0x08 | 0x40 };

struct call_feed {
	int descriptor;
	int32_t cpu;
	unsigned char *page;
	struct tapline_cursor rest; /* of the page */
	struct tapline_cursor call; /* the next one; empty if it has not been found */
	uint64_t time;
	uint64_t empty_at; /* when the ring was last found so */
	uint64_t lost;     /* before the next call */
};

/* Returns 0 or an errno value. */
static int set(const struct function_tracer *tracer, const char *file, const char *value)
{
	char path[128];

	snprintf(path, sizeof(path), "%s/%s", tracer->folder, file);

	int descriptor = openat(tracer->tracefs->root, path, O_WRONLY | O_APPEND | O_CLOEXEC);
	int code = descriptor < 0 || write(descriptor, value, strlen(value)) < 0 ? errno : 0;

	if (descriptor >= 0)
		close(descriptor);
	return code;
}

static int set_number(const struct function_tracer *tracer, const char *file, uint32_t number)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", number);
	return set(tracer, file, text);
}

static int choose_threads(const struct function_tracer *tracer, const struct streams *streams)
{
	const struct tapline_request *request = streams->request;
	int code = set(tracer, "options/function-fork", "1");

	for (uint32_t i = 0; code == 0 && i < streams->first_members.count; i++)
		code = set_number(tracer, "set_ftrace_pid",
		                  (uint32_t)streams->first_members.items[i].tid);
	for (uint32_t i = 0; request->scope == TAPLINE_SCOPE_ALL && i < request->excluded_pid_count;
	     i++)
		PROC_EACH (threads, request->excluded_pids[i], "task")
			if (code == 0)
				code = set_number(tracer, "set_ftrace_notrace_pid",
				                  (uint32_t)threads.id);
	return code;
}

static int open_feeds(struct function_tracer *tracer, const struct streams *streams)
{
	char path[128];

	tracer->feeds = calloc(streams->cpu_count, sizeof(*tracer->feeds));
	for (uint32_t i = 0; tracer->feeds && i < streams->cpu_count; i++) {
		struct call_feed *feed = &tracer->feeds[tracer->feed_count];

		feed->cpu = streams->cpus[i].number;
		snprintf(path, sizeof(path), "%s/per_cpu/cpu%d/trace_pipe_raw", tracer->folder,
		         (int)feed->cpu);
		feed->descriptor =
			openat(tracer->tracefs->root, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		/* A CPU that has never been online has no ring. */
		if (feed->descriptor < 0)
			continue;
		tracer->feed_count++;
		feed->page = malloc(tracer->page_size);
		if (!feed->page)
			return ENOMEM;
	}
	return !tracer->feeds ? ENOMEM : tracer->feed_count ? 0 : ENOENT;
}

static int set_up(struct function_tracer *tracer, const struct streams *streams)
{
	size_t kilobytes = MIN(RING_SIZE, ALL_RINGS_SIZE / streams->cpu_count);
	int code = set(tracer, "tracing_on", "0");

	code = code ? code : set(tracer, "trace_clock", "mono");
	code = code ? code
	            : set_number(tracer, "buffer_size_kb",
	                         (uint32_t)(attributes_affordable(streams, kilobytes << 10) >> 10));
	code = code ? code : choose_threads(tracer, streams);
	/* An instance starts with the options of the whole, whatever others have made of them. */
	set(tracer, "options/overwrite", "1");
	set(tracer, "options/func-args", "0");
	/* The tracer cannot be changed once a ring is open. */
	code = code ? code : set(tracer, "current_tracer", "function");
	return code ? code : open_feeds(tracer, streams);
}

static bool is_wanted(const struct tapline_request *request)
{
	for (uint32_t i = 0; i < request->tracepoint_count; i++)
		if (strcmp(request->tracepoints[i], FUNCTION_EVENT) == 0)
			return true;
	return false;
}

int function_tracer_arm(struct function_tracer *tracer, const struct tracefs *tracefs,
                        struct owner *owner, const struct streams *streams,
                        const struct tapline_setup *setup, struct tapline_error *error)
{
	static const struct tapline_field ip = { sizeof(ip), TAPLINE_VALUE_HEX, 8, .name = "ip" };
	static const struct tapline_field parent = { sizeof(ip), TAPLINE_VALUE_HEX, 8,
		                                     .name = "parent_ip" };
	static const struct tapline_field irq = { sizeof(ip), TAPLINE_VALUE_UNSIGNED, 1,
		                                  .name = "in_irq" };
	static const struct tapline_field *const fields[] = { &ip, &parent, &irq };
	const struct tapline_host *host = streams->host;

	if (!is_wanted(streams->request))
		return 0;
	if (!tasks_ids_are_global()) {
		host_warn(host,
		          "going on without the function tracer, which knows no pid namespaces");
		return 0;
	}
	if (owner->lock < 0 && owner_claim(owner, tracefs, error) != 0)
		return -1;
	*tracer = (struct function_tracer){
		.type = { sizeof(tracer->type), 0, TAPLINE_EVENT_TRACEPOINT, "ftrace", "function",
		          fields, COUNT_OF(fields) },
		.word_size = streams->request->arch->word_size,
		.page_size = (size_t)sysconf(_SC_PAGESIZE),
		.clock_offset = tasks_clock_offset(),
	};
	snprintf(tracer->folder, sizeof(tracer->folder), "instances/%s", owner->group);
	host->progress(host, "starting the function tracer", 0, 0);

	int code = mkdirat(tracefs->root, tracer->folder, 0700) == 0 ? 0 : errno;

	tracer->tracefs = code ? NULL : tracefs;
	code = code ? code : set_up(tracer, streams);
	if (code == 0) {
		setup->add_type(setup, &tracer->type);
		return 0;
	}
	function_tracer_release(tracer);
	host_warn(host, "going on without the function tracer, which the kernel refused: %s",
	          strerror(code));
	return 0;
}

void function_tracer_switch(const struct function_tracer *tracer, bool on)
{
	if (tracer->tracefs)
		set(tracer, "tracing_on", on ? "1" : "0");
}

static struct tapline_cursor take_part(struct tapline_cursor *cursor, size_t length)
{
	const unsigned char *bytes = tapline_take_bytes(cursor, length);

	return tapline_cursor_over(bytes, bytes ? length : 0, TAPLINE_HOST_IS_BIG_ENDIAN);
}

static bool read_page(const struct function_tracer *tracer, struct call_feed *feed)
{
	uint64_t now = monotonic_now();
	ssize_t length = TEMP_FAILURE_RETRY(read(feed->descriptor, feed->page, tracer->page_size));

	if (length <= 0) {
		feed->empty_at = now;
		return false;
	}

	struct tapline_cursor page =
		tapline_cursor_over(feed->page, (size_t)length, TAPLINE_HOST_IS_BIG_ENDIAN);

	feed->time = tapline_take_unsigned(&page, 8);

	uint64_t used = tapline_take_unsigned(&page, tracer->word_size);

	feed->rest = take_part(&page, used & (PAGE_COUNTS_LOSS - 1));
	if (used & PAGE_FOLLOWS_LOSS)
		feed->lost += used & PAGE_COUNTS_LOSS
		                      ? tapline_take_unsigned(&page, tracer->word_size)
		                      : 1;
	return true;
}

static void take_record(struct call_feed *feed)
{
	struct tapline_cursor *rest = &feed->rest;
	uint64_t header = tapline_take_unsigned(rest, 4);
	uint64_t kind = TAPLINE_HOST_IS_BIG_ENDIAN ? header >> DELTA_BITS
	                                           : tapline_low_bits(header, KIND_BITS);
	uint64_t delta = TAPLINE_HOST_IS_BIG_ENDIAN ? tapline_low_bits(header, DELTA_BITS)
	                                            : header >> KIND_BITS;
	uint64_t more = kind == LONG_RECORD || kind >= PADDING ? tapline_take_unsigned(rest, 4) : 0;

	if (kind == TIME_STAMP) {
		feed->time = (feed->time >> STAMP_BITS << STAMP_BITS) | more << DELTA_BITS | delta;
	} else if (kind == TIME_STEP) {
		feed->time += more << DELTA_BITS | delta;
	} else if (kind == PADDING) {
		tapline_take_bytes(rest, delta && more >= 4 ? more - 4 : rest->left);
	} else {
		feed->time += delta;
		feed->call = take_part(rest, kind == LONG_RECORD ? MAX(more, 4U) - 4 : 4 * kind);
		if (tapline_take_unsigned(&feed->call, 2) != TYPE_OF_CALLS)
			feed->call.left = 0;
	}
	if (rest->overrun)
		rest->left = 0;
}

static bool has_call(const struct function_tracer *tracer, struct call_feed *feed, uint64_t until)
{
	while (feed->call.left == 0) {
		if (feed->rest.left > 0)
			take_record(feed);
		else if (feed->empty_at > until || !read_page(tracer, feed))
			return false;
	}
	return feed->time + (uint64_t)tracer->clock_offset <= until;
}

static void announce_loss(struct function_tracer *tracer, struct call_feed *feed,
                          const struct tapline_sink *sink)
{
	struct tapline_lost lost = {
		{ sizeof(lost), TAPLINE_RECORD_LOST, tracer->watermark, TAPLINE_NONE, TAPLINE_NONE,
		  .cpu = feed->cpu },
		feed->lost,
		.until = MAX(tracer->watermark, feed->time + (uint64_t)tracer->clock_offset),
	};

	tracer->lost += feed->lost;
	feed->lost = 0;
	sink->deliver(sink, &lost.record);
}

static void deliver_call(struct function_tracer *tracer, struct call_feed *feed,
                         const struct tapline_sink *sink)
{
	struct tapline_cursor *call = &feed->call;
	struct tapline_value ip = { sizeof(ip), .kind = TAPLINE_VALUE_HEX,
		                    .width = tracer->word_size };
	struct tapline_value parent = ip;
	struct tapline_value irq = { sizeof(irq), .kind = TAPLINE_VALUE_UNSIGNED, .width = 1 };
	const struct tapline_value *values[] = { &ip, &parent, &irq };

	tracer->watermark = MAX(tracer->watermark, feed->time + (uint64_t)tracer->clock_offset);

	struct tapline_sample sample = {
		{ sizeof(sample), TAPLINE_RECORD_SAMPLE, tracer->watermark, TAPLINE_NONE,
		  .cpu = feed->cpu, .context = TAPLINE_CONTEXT_KERNEL },
		.type = &tracer->type,
		.values = values,
	};

	irq.number = (tapline_take_unsigned(call, 1) & IN_INTERRUPT) != 0;
	tapline_take_bytes(call, 1);
	sample.record.tid = (int32_t)tapline_take_unsigned(call, 4);
	sample.address = ip.number = tapline_take_unsigned(call, tracer->word_size);
	parent.number = tapline_take_unsigned(call, tracer->word_size);
	call->left = 0;
	sink->deliver(sink, &sample.record);
}

void function_tracer_drain(struct function_tracer *tracer, uint64_t until,
                           const struct tapline_sink *sink)
{
	for (struct call_feed *first = tracer->feeds; first;) {
		first = NULL;
		for (struct call_feed *feed = tracer->feeds;
		     feed < tracer->feeds + tracer->feed_count; feed++) {
			bool is_due = has_call(tracer, feed, until);

			if (feed->lost)
				announce_loss(tracer, feed, sink);
			if (is_due && (!first || feed->time < first->time))
				first = feed;
		}
		if (first)
			deliver_call(tracer, first, sink);
	}
	tracer->watermark = MAX(tracer->watermark, until);
}

void function_tracer_release(struct function_tracer *tracer)
{
	for (uint32_t i = 0; i < tracer->feed_count; i++) {
		close(tracer->feeds[i].descriptor);
		free(tracer->feeds[i].page);
	}
	free(tracer->feeds);
	if (tracer->tracefs)
		unlinkat(tracer->tracefs->root, tracer->folder, AT_REMOVEDIR);
	*tracer = (struct function_tracer){ 0 };
}
