/* SPDX-License-Identifier: MIT */
/* The perf.data output: a recording that both stock perf and `tapline report` read. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/render.h"
#include "output-perfdata/features.h"
#include "output-perfdata/notes.h"
#include "output-perfdata/payload.h"
#include "output-perfdata/records.h"

enum {
	NAMED_TASKS = 4096,
	COMM_ROOM = 16,
	/* With the largest payload and the longest chain, a sample still fits in a record. */
	LARGEST_INNER_BODY = 16000,
};

struct recorder {
	const struct tapline_host *host;
	const struct tapline_trace *trace;
	struct writer out;
	struct notes notes;
	struct features features;
	/* The names that perf is known to have. Forgetting one costs a record. */
	struct named_task {
		int32_t tid;
		char comm[COMM_ROOM];
	} named[NAMED_TASKS];
};

static int create(const struct tapline_host *host, void **instance, struct tapline_error *error)
{
	struct recorder *recorder = render_allocate(sizeof(*recorder), error);

	if (!recorder)
		return -1;
	recorder->host = host;
	*instance = recorder;
	return 0;
}

static void destroy(void *instance)
{
	struct recorder *recorder = instance;

	writer_release(&recorder->out);
	notes_release(&recorder->notes);
	build_ids_release(&recorder->features.build_ids);
	free(recorder);
}

static int begin(void *instance, const struct tapline_trace *trace, struct tapline_error *error)
{
	struct recorder *recorder = instance;

	if (trace->type_count > LARGEST_TYPE_COUNT)
		return tapline_fail(error, E2BIG, "a recording holds at most %d events, not %u",
		                    LARGEST_TYPE_COUNT, trace->type_count);
	recorder->trace = trace;
	writer_open(&recorder->out, trace);
	features_put_front(&recorder->features, &recorder->out, trace);
	notes_put_start(&recorder->notes, &recorder->out, trace);
	return writer_flush(&recorder->out, error);
}

static struct named_task *named_task(struct recorder *recorder, int32_t tid)
{
	return &recorder->named[(uint32_t)tid % NAMED_TASKS];
}

static void name_task(struct recorder *recorder, const struct tapline_comm *comm)
{
	struct named_task *task = named_task(recorder, comm->record.tid);

	task->tid = comm->record.tid;
	snprintf(task->comm, sizeof(task->comm), "%s", comm->comm ? comm->comm : "");
	put_comm(&recorder->out, comm);
}

/* perf takes names from side records only, which a backend need not give. */
static void ensure_named(struct recorder *recorder, const struct tapline_event *event)
{
	const struct named_task *task = named_task(recorder, event->record.tid);

	if (event->comm && (task->tid != event->record.tid ||
	                    strncmp(task->comm, event->comm, COMM_ROOM - 1) != 0))
		name_task(recorder,
		          &(struct tapline_comm){ .record = event->record, .comm = event->comm });
}

static void put_event(struct recorder *recorder, const struct tapline_event *event)
{
	struct writer *out = &recorder->out;
	const struct writer *body = &recorder->notes.body;

	ensure_named(recorder, event);
	notes_encode_event(&recorder->notes, out, event);

	bool inner = body->length <= LARGEST_INNER_BODY;

	if (!inner)
		notes_put_body(&recorder->notes, out);

	size_t start = sample_begin(out, event, recorder->trace->has_stacks);

	put_u32(out, 0);

	size_t payload = out->length;

	payload_put(out, recorder->host, event);
	if (inner) {
		patch_u32(out, payload + RECORDING_BODY_POINTER, (uint32_t)(out->length - payload));
		writer_bytes(out, body->bytes, body->length);
	}
	put_padding(out, start);
	patch_u32(out, payload - sizeof(uint32_t), (uint32_t)(out->length - payload));
	record_seal(out, start);
}

static void put_record(struct recorder *recorder, const struct tapline_record *record)
{
	struct writer *out = &recorder->out;

	recorder->features.has_kernel |=
		record->context == TAPLINE_CONTEXT_KERNEL &&
		(record->kind == TAPLINE_RECORD_EVENT || record->kind == TAPLINE_RECORD_MAPPING);
	switch (record->kind) {
	case TAPLINE_RECORD_EVENT:
		put_event(recorder, (const struct tapline_event *)record);
		break;
	case TAPLINE_RECORD_LOST:
		put_lost(out, (const struct tapline_lost *)record);
		break;
	case TAPLINE_RECORD_MAPPING:
		build_ids_add(&recorder->features.build_ids, recorder->trace->system,
		              (const struct tapline_mapping *)record);
		put_mapping(out, (const struct tapline_mapping *)record);
		break;
	case TAPLINE_RECORD_COMM:
		name_task(recorder, (const struct tapline_comm *)record);
		break;
	case TAPLINE_RECORD_FORK:
		named_task(recorder, record->tid)->comm[0] = '\0';
		put_fork(out, (const struct tapline_fork *)record);
		break;
	case TAPLINE_RECORD_EXIT:
		named_task(recorder, record->tid)->comm[0] = '\0';
		put_exit(out, record);
		break;
	default:
		break;
	}
}

static int flush(void *instance, struct tapline_error *error)
{
	struct writer *out = &((struct recorder *)instance)->out;

	/* perf holds records in memory, to sort them, until a round ends. */
	if (out->length > 0)
		record_end(out, record_begin(out, PERF_TOOL_ROUND, 0));
	return writer_flush(out, error);
}

static int record(void *instance, const struct tapline_record *record, struct tapline_error *error)
{
	struct recorder *recorder = instance;

	put_record(recorder, record);
	if (recorder->out.length < WRITER_BATCH && !recorder->out.failure)
		return 0;
	return flush(recorder, error);
}

static int end(void *instance, const struct tapline_totals *totals, struct tapline_error *error)
{
	struct recorder *recorder = instance;
	struct writer *out = &recorder->out;

	if (totals->lost > 0)
		put_lost_total(out, totals->lost);
	notes_put_totals(&recorder->notes, out, totals);
	features_put_back(&recorder->features, out, recorder->trace);
	if (writer_flush(out, error) != 0)
		return -1;
	if (lseek(out->descriptor, 0, SEEK_SET) < 0)
		return tapline_fail(error, errno, "cannot finish %s: %s", out->name,
		                    strerror(errno));
	features_put_front(&recorder->features, out, recorder->trace);
	int result = writer_flush(out, error);

	/* Standard output shares its position with the shell. */
	lseek(out->descriptor, 0, SEEK_END);
	return result;
}

static const struct tapline_output output = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_output, TAPLINE_PLUGIN_OUTPUT),
	            .name = "perf.data",
	            .summary = "a recording, for tapline report, perf script and perf report",
	            .create = create, .destroy = destroy },
	.needs = TAPLINE_NEEDS_SIDE_RECORDS | TAPLINE_NEEDS_FILE | TAPLINE_NEEDS_PRIVACY |
	         TAPLINE_NEEDS_BACKUP,
	.extensions = ".data|.perf",
	.begin = begin,
	.record = record,
	.flush = flush,
	.end = end,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &output.plugin, NULL };

	return plugins;
}
