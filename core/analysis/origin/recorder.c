/* SPDX-License-Identifier: MIT */
#include "analysis/origin/recorder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tapline/cursor.h>

#include "base/errno-names.h"
#include "base/text.h"
#include "host/format.h"

enum { MOST_IN_THREAD = 1 << 20, MOST_VALUES = 1 << 20, LONGEST_TEXT = 200 };

/* One of these runs as each system call ends, while its tracepoint is on, and is given pt_regs. */
static const char *const exit_functions[] = { "syscall_exit_work", "syscall_trace_exit",
	                                      "trace_syscall_exit",
	                                      "syscall_exit_to_user_mode_prepare" };

struct recorded_thread {
	observation_list seen; /* on the heap */
	uint64_t cut_at;       /* when the older ones were last dropped */
	uint64_t began;        /* its system call; 0 outside one */
	int64_t syscall;
	uint64_t arguments[MAX_ARGUMENTS];
	char texts[MAX_ARGUMENTS][LONGEST_TEXT + 8]; /* each may be empty */
	int64_t reply;
	char message[LONGEST_TEXT + 8];
	bool has_passed; /* the function in question */
};

#define FIELD(field, kind)                                                                         \
	&(const struct tapline_field)                                                              \
	{                                                                                          \
		sizeof(struct tapline_field), TAPLINE_VALUE_##kind, 8, .name = (field)             \
	}

static const struct tapline_field *const syscall_fields[] = {
	FIELD("syscall", STRING),       FIELD("path", STRING),   FIELD("arg1", UNSIGNED),
	FIELD("arg2", UNSIGNED),        FIELD("arg3", UNSIGNED), FIELD("arg4", UNSIGNED),
	FIELD("arg5", UNSIGNED),        FIELD("arg6", UNSIGNED), FIELD("retval", SIGNED),
	FIELD("duration_ns", UNSIGNED),
};

const struct tapline_event_type syscall_type = {
	sizeof(syscall_type),    0, TAPLINE_EVENT_CALL, "why", "syscall", syscall_fields,
	COUNT_OF(syscall_fields)
};

static void add_probe(struct recorder *recorder, probe_list *probes, enum recorded_probe which,
                      struct plan_probe probe)
{
	LIST_ADD(&recorder->arena, probes, probe);
	recorder->probes[which] = probes->count;
}

static bool add_kernel_probe(struct recorder *recorder, probe_list *probes,
                             enum recorded_probe which, const char *function, const char *arguments)
{
	struct arena *arena = &recorder->arena;
	struct probe_spec *spec = ARENA_NEW(arena, struct probe_spec);
	symbol_list symbols = { 0 };
	struct tapline_error ignored;

	object_find_symbols(recorder->kernel, function, false, arena, &symbols);
	if (symbols.count != 1 ||
	    spec_parse(arena, arena_format(arena, "%s=%s %s", function, function, arguments), spec,
	               &ignored) < 0)
		return false;
	/* By its address, since only the compiled copy has its argument in the usual register. */
	if (which == TEXTS_PROBE)
		spec->point = (struct probe_point){ POINT_ADDRESS, .offset = symbols.items->address,
			                            .is_file_address = true };
	add_probe(recorder, probes, which,
	          (struct plan_probe){ spec, recorder->kernel, .need = PROBE_OPTIONAL });
	return true;
}

/* Only as the call ends is their memory sure to be resident. */
static void add_texts_probe(struct recorder *recorder, probe_list *probes)
{
	const uint32_t *offsets = object_describe(recorder->kernel)->arch->syscall_argument_offsets;
	const char *texts = "";

	for (size_t i = 0; offsets && i < MAX_ARGUMENTS - 1; i++)
		texts = arena_format(&recorder->arena,
		                     "%s text%zu=+0(+%" PRIu32 "($arg1)):ustring(%d)", texts, i,
		                     offsets[i], LONGEST_TEXT);
	for (size_t i = 0; offsets && i < COUNT_OF(exit_functions); i++)
		if (add_kernel_probe(recorder, probes, TEXTS_PROBE, exit_functions[i], texts))
			break;
}

static void add_function_probe(struct recorder *recorder, probe_list *probes,
                               enum recorded_probe which)
{
	static const struct expression parameters = { .kind = EXPRESSION_PARAMS };
	struct probe_spec *spec =
		arena_copy(&recorder->arena, recorder->function->spec, sizeof(*spec));

	spec->point.kind = which == CALL_PROBE ? POINT_CALL : POINT_ENTRY;
	if (which == PASS_PROBE)
		*spec = (struct probe_spec){ spec->text, .event = "passed", .point = spec->point };
	else if (spec->arguments.count == 0)
		LIST_ADD(&recorder->arena, &spec->arguments,
		         { "$params", .expression = &parameters });
	add_probe(recorder, probes, which,
	          (struct plan_probe){ spec, recorder->function->object, .need = PROBE_ESSENTIAL });
}

void recorder_add_probes(struct recorder *recorder, probe_list *probes)
{
	if (recorder->function && recorder->copies->count)
		add_function_probe(recorder, probes, CALL_PROBE);
	if (!recorder->kernel)
		return;
	if (recorder->function)
		add_function_probe(recorder, probes, PASS_PROBE);
	add_texts_probe(recorder, probes);
	add_kernel_probe(recorder, probes, REPLY_PROBE, REPLY_FUNCTION,
	                 "err message=extack->_msg:string");
}

void recorder_begin(struct recorder *recorder, const struct arming *arming,
                    const struct tapline_trace *trace)
{
	for (size_t i = 0; i < RECORDED_PROBES; i++)
		if (recorder->probes[i])
			LIST_EACH (event,
			           &arming->plan->probes.items[recorder->probes[i] - 1].events)
				recorder->types[i] = &(*event)->type;
	for (uint32_t i = 0; i < trace->type_count; i++) {
		const struct tapline_event_type *type = trace->types[i];

		if (type->kind != TAPLINE_EVENT_TRACEPOINT || type->field_count < 2)
			continue;
		if (text_equal(type->name, "sys_enter"))
			recorder->entry_type = type;
		else if (text_equal(type->name, "sys_exit"))
			recorder->exit_type = type;
		else if (text_equal(type->name, "function"))
			recorder->call_type = type;
	}
	recorder->watch->coverage.has_all_calls = recorder->call_type != NULL;
}

static void free_thread(struct recorded_thread *thread)
{
	if (thread)
		free(thread->seen.items);
	free(thread);
}

void recorder_release(struct recorder *recorder)
{
	MAP_EACH (entry, &recorder->threads)
		free_thread(entry->value);
	map_release(&recorder->threads);
	map_release(&recorder->addresses);
	arena_release(&recorder->arena);
	arena_release(&recorder->scratch);
	*recorder = (struct recorder){ 0 };
}

static struct recorded_thread *thread_of(struct recorder *recorder, int32_t tid)
{
	struct recorded_thread *thread = map_get(&recorder->threads, (uint64_t)tid, 0);

	if (!thread)
		map_put(&recorder->threads, (uint64_t)tid, 0,
		        thread = heap_alloc(1, sizeof(*thread)));
	return thread;
}

static void observe(struct recorded_thread *thread, struct observation seen)
{
	observation_list *list = &thread->seen;

	if (list->count == MOST_IN_THREAD) {
		list->count /= 2;
		thread->cut_at = list->items[list->count].time;
		memmove(list->items, list->items + list->count, list->count * sizeof(seen));
	} else if (list->count == list->capacity) {
		list->capacity = MAX(2 * list->capacity, 64U);
		list->items = heap_resize(list->items, list->capacity, sizeof(seen));
	}
	list->items[list->count++] = seen;
}

/* At once, since a module or a process may be gone by the end of the run. */
static const struct code_address *locate(struct recorder *recorder,
                                         const struct tapline_event *event, uint64_t address)
{
	struct tapline_record record = event->record;
	uint64_t space = recorder->kernel ? 0 : (uint64_t)record.pid;
	struct code_address *found = map_get(&recorder->addresses, address, space);

	if (found)
		return found;
	record.context = recorder->kernel ? TAPLINE_CONTEXT_KERNEL : TAPLINE_CONTEXT_USER;
	found = ARENA_NEW(&recorder->arena, struct code_address);
	found->callee = callee_at_run_time(&recorder->watch->routines->callees,
	                                   recorder->symbolizer, &record, address, &found->offset);
	map_put(&recorder->addresses, address, space, found);
	return found;
}

static const char *value_text(struct arena *arena, const struct tapline_value *value)
{
	size_t size = format_value(value, TAPLINE_STYLE_READABLE, NULL, 0) + 1;
	char *text = arena_alloc(arena, size, 1);

	format_value(value, TAPLINE_STYLE_READABLE, text, size);
	return text;
}

/* As a byte of UTF-8. */
static bool is_printable(unsigned char byte)
{
	return (byte >= ' ' && byte != 0x7f && byte < 0xf8) || byte == '\n' || byte == '\t';
}

/* Any argument may point at anything, so only what is printable counts. */
static void keep_text(char room[LONGEST_TEXT + 8], const struct tapline_value *value,
                      bool is_quoted)
{
	uint32_t length = value->status <= TAPLINE_TRUNCATED && value->kind == TAPLINE_VALUE_STRING
	                          ? MIN(value->length, (uint32_t)LONGEST_TEXT)
	                          : 0;
	uint32_t good = 0;

	while (good < length && is_printable((unsigned char)value->bytes[good]))
		good++;
	*room = '\0';
	if (value->status <= TAPLINE_TRUNCATED && good == length)
		snprintf(room, LONGEST_TEXT + 8, is_quoted ? "\"%.*s\"%s" : "%.*s%s", (int)length,
		         length ? value->bytes : "",
		         value->status == TAPLINE_TRUNCATED ? "..." : "");
}

static void take_entry(struct recorder *recorder, struct recorded_thread *thread,
                       const struct tapline_event *event)
{
	const struct tapline_value *arguments = event->values[1];
	const char *name =
		recorder->knows_numbers ? syscall_name((int64_t)event->values[0]->number) : NULL;

	if (recorder->kernel)
		thread->seen.count = 0;
	thread->began = event->record.time;
	thread->syscall = (int64_t)event->values[0]->number;
	thread->reply = 0;
	thread->has_passed = false;
	for (uint32_t i = 0; i < MAX_ARGUMENTS; i++) {
		thread->arguments[i] =
			arguments->kind == TAPLINE_VALUE_ARRAY && i < arguments->length
				? arguments->children[i]->number
				: 0;
		*thread->texts[i] = '\0';
	}
	if (text_equal(name, "exit_group"))
		failures_note_exit(recorder->failures, event->record.pid,
		                   thread->arguments[0] != 0);
}

static const char *error_text(struct arena *arena, int64_t result)
{
	const char *name = errno_name((uint64_t)-result);

	return name ? arena_format(arena, "-%s", name) : arena_format(arena, "%" PRId64, result);
}

static void name_syscall(struct recorder *recorder, struct failure *failure)
{
	const char *known = map_get(recorder->names, (uint64_t)failure->syscall, 0);

	for (size_t i = 0; recorder->kernel && !failure->entry && i < failure->seen.count; i++)
		if (failure->seen.items[i].kind <= SAW_ENTRY &&
		    syscall_name_in(failure->seen.items[i].callee->callee->symbol))
			failure->entry = failure->seen.items[i].callee->callee;
	failure->name = recorder->knows_numbers ? syscall_name(failure->syscall) : known;
	if (failure->entry &&
	    (!failure->name || syscall_entry_is_foreign(failure->entry->symbol))) {
		failure->name = syscall_name_in(failure->entry->symbol);
		map_put(recorder->names, (uint64_t)failure->syscall, 0, (void *)failure->name);
	}
	if (!failure->name)
		failure->name =
			arena_format(&recorder->scratch, "syscall_%" PRId64, failure->syscall);
}

static bool is_wanted_syscall(struct recorder *recorder, const struct failure *failure,
                              uint64_t duration)
{
	struct tapline_value values[COUNT_OF(syscall_fields)];
	const struct tapline_value *pointers[COUNT_OF(values)];
	struct tapline_event event = { failure->record, failure->comm, 0, &syscall_type,
		                       .values = pointers };
	const char *path = failure->arguments.texts[0] ? failure->arguments.texts[0]
	                                               : failure->arguments.texts[1];

	for (size_t i = 0; i < COUNT_OF(values); i++) {
		values[i] = (struct tapline_value){
			sizeof(*values), .kind = (uint16_t)syscall_fields[i]->kind, .width = 8,
			.number = i >= 2 && i < 2 + MAX_ARGUMENTS
			                  ? failure->arguments.numbers[i - 2]
			                  : duration
		};
		pointers[i] = &values[i];
	}
	values[0] = text_as_value(failure->name);
	values[1] = text_as_value(path ? arena_substring(&recorder->scratch, path + 1,
	                                                 (size_t)(strrchr(path, '"') - path - 1))
	                               : "");
	values[2 + MAX_ARGUMENTS].number = (uint64_t)failure->result;
	values[2 + MAX_ARGUMENTS].label = failure->result_text;
	return recorder->is_wanted(recorder->context, failure, &event);
}

static void take_exit(struct recorder *recorder, struct recorded_thread *thread,
                      const struct tapline_event *event)
{
	int64_t result = tapline_sign_extend(event->values[1]->number, 8 * event->values[1]->width);
	uint64_t began = thread->began;
	struct failure failure = { event->record, event->comm, .syscall = thread->syscall,
		                   .seen = thread->seen,
		                   .is_reply = !is_negative_errno(result) && thread->reply };

	thread->began = 0;
	failure.result = failure.is_reply ? thread->reply : result;
	/* The result of a signal's return is whatever the register held before. */
	if (!began || (int32_t)event->values[0]->number != (int32_t)thread->syscall)
		return;
	recorder->calls += !recorder->function;
	if (!is_negative_errno(failure.result)) {
		failures_note_success(recorder->failures, event->record.tid, thread->syscall);
		if (thread->arguments[0] - 1 < 2 && *thread->texts[1])
			failures_note_output(recorder->failures, thread->texts[1]);
		return;
	}
	for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
		failure.arguments.numbers[i] = thread->arguments[i];
		failure.arguments.texts[i] = *thread->texts[i] ? thread->texts[i] : NULL;
	}
	failure.message = failure.is_reply && *thread->message ? thread->message : NULL;
	failure.result_text = error_text(&recorder->scratch, failure.result);
	name_syscall(recorder, &failure);
	if (strstr(failure.name, "sigreturn"))
		return;
	if (MAX(recorder->lost_until, thread->cut_at) >= began)
		failure.seen.count = 0;
	failure.is_routine = failure_is_routine(&failure);
	failure.is_eligible = recorder->kernel && (!recorder->function || thread->has_passed) &&
	                      is_wanted_syscall(recorder, &failure, event->record.time - began);
	const struct failure *kept = failures_add(recorder->failures, &failure);

	if (kept && !recorder->kernel)
		observe(thread,
		        (struct observation){ event->record.time, SAW_FAILURE, .failure = kept });
}

static bool is_copy(const struct recorder *recorder, const struct observation *seen)
{
	LIST_EACH (copy, recorder->copies)
		if (seen->kind == SAW_ENTRY && seen->callee->callee == *copy)
			return true;
	return false;
}

static void take_call(struct recorder *recorder, struct recorded_thread *thread,
                      const struct tapline_event *event)
{
	struct arena *arena = &recorder->scratch;
	uint32_t count = event->type->field_count;
	const struct tapline_value *duration = event->values[count - 1];
	const struct tapline_value *result =
		count > 1 && text_equal(event->type->fields[count - 2]->name, "retval")
			? event->values[count - 2]
			: NULL;
	uint64_t began = event->record.time - duration->number;
	size_t first = thread->seen.count;
	string_list arguments = { 0 };

	recorder->calls++;
	if (!result || result->status != TAPLINE_OK || duration->status != TAPLINE_OK)
		return;
	while (first > 0 && (thread->seen.items[first - 1].time > began ||
	                     !is_copy(recorder, &thread->seen.items[first - 1])))
		first--;
	struct failure failure = { event->record, event->comm,
		                   recorder->function->spec->point.function, TAPLINE_NONE,
		                   .result =
		                           tapline_sign_extend(result->number, 8 * result->width) };

	failure.entry =
		first ? thread->seen.items[first - 1].callee->callee : recorder->copies->items[0];
	failure.is_eligible = recorder->is_wanted(recorder->context, &failure, event);
	if (failure.is_eligible) {
		if (first && recorder->lost_until < began)
			failure.seen = (observation_list){ thread->seen.items + first - 1,
				                           thread->seen.count - first + 1, 0 };
		for (uint32_t i = 0; i + 2 < count; i++)
			LIST_ADD(arena, &arguments,
			         arena_format(arena, "%s=%s", event->type->fields[i]->name,
			                      value_text(arena, event->values[i])));
		failure.call = arena_format(arena, "%s(%s)", failure.name,
		                            text_join(arena, &arguments, ", "));
		failure.result_text = recorder->kernel && is_negative_errno(failure.result)
		                              ? error_text(arena, failure.result)
		                              : value_text(arena, result);
		failures_add(recorder->failures, &failure);
	}
}

static void take_point(struct recorder *recorder, struct recorded_thread *thread,
                       const struct tapline_event *event, const struct watched *watched)
{
	const struct tapline_value *const *values = event->values + CODE_FIELD_TERMS;
	struct observation seen = { event->record.time, .kind = watched->kind };

	if (watched->kind == SAW_CHECKPOINT) {
		seen.checkpoint = &watched->checkpoint;
		for (unsigned i = 0; i < READ_COUNT; i++) {
			seen.known |= (uint32_t)(values[i]->status == TAPLINE_OK) << i;
			seen.numbers[i] = values[i]->number;
		}
	} else {
		const struct code_address *address = locate(
			recorder, event, values[0]->status == TAPLINE_OK ? values[0]->number : 0);

		seen.callee = watched->kind == SAW_ENTRY ? &watched->entry : address;
		seen.return_address = address;
		seen.instruction = watched->checkpoint.op;
	}
	observe(thread, seen);
}

void recorder_take(struct recorder *recorder, const struct tapline_event *event)
{
	struct recorded_thread *thread = thread_of(recorder, event->record.tid);
	const struct tapline_event_type *type = event->type;
	const struct tapline_value *const *values = event->values;
	const struct watched *watched;
	const struct wanted_value *wanted;
	struct observation hit;

	if (type == recorder->call_type) {
		if (!values[2]->number && (thread->began || recorder->function))
			observe(thread,
			        (struct observation){
					event->record.time, SAW_TRACED_CALL,
					.callee = locate(recorder, event, values[0]->number),
					.return_address =
						locate(recorder, event, values[1]->number) });
		return;
	}
	if (type == recorder->entry_type) {
		take_entry(recorder, thread, event);
	} else if (type == recorder->exit_type) {
		take_exit(recorder, thread, event);
	} else if (type == recorder->types[CALL_PROBE]) {
		take_call(recorder, thread, event);
	} else if (type == recorder->types[PASS_PROBE]) {
		thread->has_passed = true;
	} else if (type == recorder->types[TEXTS_PROBE]) {
		for (uint32_t i = 0; i < type->field_count; i++)
			keep_text(thread->texts[i], values[i], true);
	} else if (type == recorder->types[REPLY_PROBE] && type->field_count == 2 &&
	           !thread->reply && values[0]->status == TAPLINE_OK &&
	           is_negative_errno((int32_t)values[0]->number)) {
		thread->reply = (int32_t)values[0]->number;
		keep_text(thread->message, values[1], false);
	} else if (breakpoints_observe(&recorder->watch->breakpoints, event, &hit)) {
		observe(thread, hit);
	} else if ((watched = watch_meaning(recorder->watch, event))) {
		take_point(recorder, thread, event, watched);
	} else if ((wanted = watch_value(recorder->watch, event)) && type->field_count) {
		bool is_had = values[0]->status <= TAPLINE_TRUNCATED &&
		              recorder->value_count++ < MOST_VALUES;

		observe(thread,
		        (struct observation){
				event->record.time, SAW_VALUE, .wanted = wanted,
				.text = is_had ? value_text(&recorder->arena, values[0]) : NULL });
	}
	arena_reset(&recorder->scratch);
}

void recorder_note(struct recorder *recorder, const struct tapline_record *record)
{
	if (record->kind == TAPLINE_RECORD_EXIT)
		free_thread(map_remove(&recorder->threads, (uint64_t)record->tid, 0));
	if (record->kind == TAPLINE_RECORD_LOST)
		recorder->lost_until =
			MAX(recorder->lost_until,
		            MAX(((const struct tapline_lost *)record)->until, record->time));
}
