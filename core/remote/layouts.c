/* SPDX-License-Identifier: MIT */
/*
 * Every member of every structure that crosses the link, in the order of its declaration.
 *
 * If the build fails here with "missing initializer for field", a structure has grown: add the new
 * member at the end of its list. wire.h has the kinds. Both ends use these lists, so that is all.
 */
#include "remote/layouts.h"

#include "host/config.h"
#include "system/system.h"

#pragma GCC diagnostic error "-Wmissing-field-initializers"

#define DESCRIBE(member_kind, member, ...)                                                         \
	{ .name = #member,                                                                         \
	  .kind = WIRE_##member_kind,                                                              \
	  .offset = offsetof(described, member),                                                   \
	  .size = sizeof(__typeof__(zero.member)),                                                 \
	  __VA_ARGS__ },
#define COPY(member_kind, member, ...) zero.member,

/* An initialiser that goes by position is what makes the compiler miss a member. */
#define LAYOUT(short_name, type, MEMBERS, ...)                                                     \
	const struct wire_layout *wire_##short_name(void)                                          \
	{                                                                                          \
		typedef type described;                                                            \
		static const described zero;                                                       \
		static const struct wire_member members[] = { MEMBERS(DESCRIBE) };                 \
		static const struct wire_layout layout = { .name = #short_name,                    \
			                                   .size = sizeof(described),              \
			                                   .members = members,                     \
			                                   .member_count = COUNT_OF(members),      \
			                                   __VA_ARGS__ };                          \
		__attribute__((unused)) described whole = { MEMBERS(COPY) };                       \
                                                                                                   \
		return &layout;                                                                    \
	}

#define OF(short_name) .layout = wire_##short_name
#define BY(member) .count_offset = offsetof(described, member)
#define STRIDE(member) .stride_offset = offsetof(described, member)
#define EACH(type) .element_size = sizeof(type)
#define REQUIRED .is_required = true
#define SHARED .is_shared = true

/* What the lengths of a sample's arrays depend on. */

static const struct tapline_site *site_at(const struct wire_context *context, uint32_t site)
{
	const struct tapline_request *request = context ? context->request : NULL;

	return request && site < request->site_count ? request->sites[site] : NULL;
}

static size_t count_captured(const struct wire_context *context, const void *structure)
{
	const struct tapline_sample *sample = structure;
	const struct tapline_site *site = sample->type ? NULL : site_at(context, sample->site);

	return site ? site->capture_count : 0;
}

static size_t count_values(const struct wire_context *context, const void *structure)
{
	const struct tapline_sample *sample = structure;

	(void)context;
	return sample->type ? sample->type->field_count : 0;
}

static size_t count_registers(const struct wire_context *context, const void *structure)
{
	const struct tapline_sample *sample = structure;

	(void)context;
	return (size_t)__builtin_popcountll(sample->user_register_mask);
}

static const struct tapline_aggregation *aggregation_of(const struct wire_context *context,
                                                        const struct tapline_counts *counts)
{
	static const struct tapline_aggregation none;
	const struct tapline_site *site = site_at(context, counts->site);

	return site && site->aggregation ? site->aggregation : &none;
}

static size_t count_keys(const struct wire_context *context, const void *structure)
{
	return aggregation_of(context, structure)->key_count;
}

static size_t count_measures(const struct wire_context *context, const void *structure)
{
	return aggregation_of(context, structure)->measure_count;
}

static size_t count_string_bytes(const struct wire_context *context, const void *structure)
{
	const struct tapline_value *value = structure;

	(void)context;
	return value->kind == TAPLINE_VALUE_STRING ? value->length : 0;
}

static size_t count_children(const struct wire_context *context, const void *structure)
{
	const struct tapline_value *value = structure;

	(void)context;
	return value->kind == TAPLINE_VALUE_ARRAY || value->kind == TAPLINE_VALUE_STRUCT
	               ? value->length
	               : 0;
}

static size_t count_frames(const struct wire_context *context, const void *structure)
{
	(void)context;
	return ((const struct tapline_stack *)structure)->frame_count;
}

static size_t count_id_bytes(const struct wire_context *context, const void *structure)
{
	(void)context;
	return ((const struct build_id *)structure)->length;
}

/* What the core takes for granted of a backend. */

static bool is_valid_captured(const struct wire_context *context, const void *structure)
{
	(void)context;
	return ((const struct tapline_captured *)structure)->status <= TAPLINE_ABSENT;
}

static bool is_valid_value(const struct wire_context *context, const void *structure)
{
	const struct tapline_value *value = structure;

	(void)context;
	return value->status <= TAPLINE_ABSENT && value->kind <= TAPLINE_VALUE_STRUCT;
}

static bool is_valid_sample(const struct wire_context *context, const void *structure)
{
	const struct tapline_sample *sample = structure, *entry = sample->entry;

	if (sample->record.kind != TAPLINE_RECORD_SAMPLE ||
	    (sample->user_register_mask && sample->user_word_size != sizeof(uint32_t) &&
	     sample->user_word_size != sizeof(uint64_t)))
		return false;
	return !entry || (!entry->entry && !entry->type && site_at(context, entry->site) &&
	                  (entry->captured || count_captured(context, entry) == 0));
}

static bool is_valid_option(const struct wire_context *context, const void *structure)
{
	const struct tapline_option *option = structure;

	(void)context;
	return option->type != TAPLINE_OPTION_CHOICE || option->choices;
}

// clang-format off

/* plugin.h and backend.h */

#define OPTION(M) M(SIZE, size) M(NUMBER, type) M(TEXT, key, REQUIRED) M(TEXT, default_value)      \
	M(TEXT, help) M(TEXT, choices)
static LAYOUT(option, struct tapline_option, OPTION, .is_valid = is_valid_option)

#define PLUGIN(M) M(SIZE, size) M(NUMBER, kind) M(NUMBER, abi_version) M(TEXT, name, REQUIRED)     \
	M(TEXT, summary) M(POINTERS, options, OF(option), .ends_with_null = true)                  \
	M(HOOK, create) M(HOOK, destroy)
static LAYOUT(plugin, struct tapline_plugin, PLUGIN)

/* A new hook also needs a message, in protocol.h, proxy.c and core/agent/backends.c. */
#define BACKEND(M) M(INLINE, plugin, OF(plugin)) M(NUMBER, abilities) M(NUMBER, max_captures)      \
	M(NUMBER, max_capture_bytes) M(HOOK, check_capture) M(HOOK, arm) M(HOOK, start)            \
	M(HOOK, stop) M(LOCAL, open) M(HOOK, descriptor) M(HOOK, drain) M(HOOK, count)             \
	M(LOCAL, render) M(LOCAL, define) M(LOCAL, list) M(LOCAL, undefine)                        \
	M(NUMBER, max_nested_returns) M(HOOK, collect) M(HOOK, check_system) M(TEXT, options_from) \
	M(LOCAL, learn_stack) M(LOCAL, forget_stacks)
LAYOUT(backend, struct tapline_backend, BACKEND)

/* expression.h */

#define EXPRESSION(M) M(SIZE, size) M(NUMBER, kind) M(POINTER, left, OF(expression))               \
	M(POINTER, right, OF(expression)) M(NUMBER, number) M(TEXT, text) M(NUMBER, capture)       \
	M(NUMBER, width) M(FLAG, at_entry) M(FLAG, is_signed)
static LAYOUT(expression, struct tapline_expression, EXPRESSION, SHARED)

#define PAIRING(M) M(SIZE, size) M(NUMBER, entry_site) M(POINTER, frame, OF(expression))
static LAYOUT(pairing, struct tapline_pairing, PAIRING, SHARED)

#define AGGREGATION(M) M(SIZE, size) M(NUMBER, key_count)                                          \
	M(POINTERS, keys, OF(expression), BY(key_count))                                           \
	M(POINTERS, measures, OF(expression), BY(measure_count)) M(NUMBER, measure_count)          \
	M(FLAG, has_histogram)
static LAYOUT(aggregation, struct tapline_aggregation, AGGREGATION, SHARED)

/* site.h */

#define OBJECT(M) M(SIZE, size) M(NUMBER, kind) M(TEXT, name) M(TEXT, path)                        \
	M(BYTES, build_id, BY(build_id_length)) M(NUMBER, build_id_length) M(ARCH, arch, REQUIRED)
static LAYOUT(object, struct tapline_object, OBJECT, SHARED)

#define PLACE(M) M(SIZE, size) M(POINTER, object, OF(object), REQUIRED) M(NUMBER, address)         \
	M(TEXT, anchor) M(NUMBER, anchor_offset) M(NUMBER, run_time_address)                       \
	M(NUMBER, file_offset) M(TEXT, function)
LAYOUT(place, struct tapline_place, PLACE)

#define OP(M) M(NUMBER, code) M(NUMBER, width) M(NUMBER, space) M(NUMBER, flags)                   \
	M(NUMBER, operand) M(POINTER, place, OF(place))
static LAYOUT(op, struct tapline_op, OP)

#define CAPTURE(M) M(SIZE, size) M(NUMBER, store)                                                  \
	M(STRUCTURES, ops, OF(op), BY(op_count), STRIDE(op_stride)) M(NUMBER, op_count)            \
	M(LOCAL, op_stride) M(NUMBER, offset) M(NUMBER, length) M(NUMBER, space) M(TEXT, name)     \
	M(TEXT, text) M(NUMBER, notation) M(NUMBER, element_count) M(NUMBER, bit_offset)           \
	M(NUMBER, bit_width)
LAYOUT(capture, struct tapline_capture, CAPTURE)

#define CONDITION(M) M(SIZE, size) M(NUMBER, test) M(POINTER, left, OF(condition))                 \
	M(POINTER, right, OF(condition)) M(NUMBER, subject) M(NUMBER, capture) M(NUMBER, width)    \
	M(FLAG, is_signed) M(NUMBER, number) M(TEXT, text)
static LAYOUT(condition, struct tapline_condition, CONDITION, SHARED)

#define SITE(M) M(SIZE, size) M(NUMBER, flags) M(POINTER, place, OF(place), REQUIRED)              \
	M(POINTERS, captures, OF(capture), BY(capture_count)) M(NUMBER, capture_count)             \
	M(NUMBER, group) M(POINTER, condition, OF(condition)) M(NUMBER, semaphore_offset)          \
	M(POINTER, filter, OF(expression)) M(POINTER, pairing, OF(pairing))                        \
	M(POINTER, aggregation, OF(aggregation))
static LAYOUT(site, struct tapline_site, SITE)

#define REQUEST(M) M(SIZE, size) M(ARCH, arch, REQUIRED)                                           \
	M(POINTERS, sites, OF(site), BY(site_count)) M(NUMBER, site_count)                         \
	M(TEXTS, tracepoints, BY(tracepoint_count)) M(NUMBER, tracepoint_count) M(NUMBER, scope)   \
	M(NUMBERS, pids, EACH(int32_t), BY(pid_count)) M(NUMBER, pid_count)                        \
	M(NUMBERS, excluded_pids, EACH(int32_t), BY(excluded_pid_count))                           \
	M(NUMBER, excluded_pid_count) M(NUMBER, stack_mode) M(NUMBER, stack_depth)                 \
	M(NUMBER, user_stack_size) M(FLAG, wants_mappings) M(LOCAL, saves_memory)
LAYOUT(request, struct tapline_request, REQUEST)

/* event.h */

#define VALUE(M) M(SIZE, size) M(NUMBER, status) M(NUMBER, kind) M(NUMBER, width)                  \
	M(NUMBER, length) M(NUMBER, number) M(BYTES, bytes, .count = count_string_bytes, REQUIRED) \
	M(POINTERS, children, OF(value), .count = count_children, REQUIRED) M(TEXT, name)          \
	M(TEXT, label)
static LAYOUT(value, struct tapline_value, VALUE, .is_valid = is_valid_value)

#define CONSTANT(M) M(TEXT, name, REQUIRED) M(NUMBER, value)
static LAYOUT(constant, struct tapline_constant, CONSTANT)

#define FIELD(M) M(SIZE, size) M(NUMBER, kind) M(NUMBER, width) M(TEXT, name, REQUIRED)            \
	M(NUMBER, traits) M(NUMBER, flag_count) M(STRUCTURES, flags, OF(constant), BY(flag_count))
static LAYOUT(field, struct tapline_field, FIELD)

#define EVENT_TYPE(M) M(SIZE, size) M(LOCAL, id) M(NUMBER, kind) M(TEXT, group, REQUIRED)          \
	M(TEXT, name, REQUIRED) M(POINTERS, fields, OF(field), BY(field_count))                    \
	M(NUMBER, field_count)
LAYOUT(event_type, struct tapline_event_type, EVENT_TYPE, SHARED)

#define LOCATION(M) M(SIZE, size) M(NUMBER, line) M(TEXT, text, REQUIRED) M(TEXT, function)        \
	M(TEXT, file) M(TEXT, source)
static LAYOUT(location, struct tapline_location, LOCATION, SHARED)

#define FRAME(M) M(SIZE, size) M(NUMBER, context) M(FLAG, inlined) M(NUMBER, address)              \
	M(TEXT, function) M(NUMBER, offset) M(TEXT, object) M(TEXT, file) M(NUMBER, line)
static LAYOUT(frame, struct tapline_frame, FRAME, SHARED)

#define STACK(M) M(SIZE, size) M(NUMBER, frame_count)                                              \
	M(POINTERS, frames, OF(frame), BY(frame_count)) M(FLAG, cut)                               \
	M(NUMBERS, addresses, EACH(uint64_t), .count = count_frames)
static LAYOUT(stack, struct tapline_stack, STACK)

/* record.h */

#define RECORD(M) M(SIZE, size) M(NUMBER, kind) M(NUMBER, time) M(NUMBER, pid) M(NUMBER, tid)      \
	M(NUMBER, cpu) M(NUMBER, context)
static LAYOUT(record, struct tapline_record, RECORD)

#define CAPTURED(M) M(NUMBER, status) M(NUMBER, length) M(NUMBER, number)                          \
	M(BYTES, bytes, BY(length))
static LAYOUT(captured, struct tapline_captured, CAPTURED, .is_valid = is_valid_captured)

#define SAMPLE(M) M(INLINE, record, OF(record)) M(TEXT, comm) M(NUMBER, address) M(NUMBER, site)   \
	M(LOCAL, captured_stride)                                                                  \
	M(STRUCTURES, captured, OF(captured), .count = count_captured, STRIDE(captured_stride))    \
	M(POINTER, type, OF(event_type)) M(POINTERS, values, OF(value), .count = count_values)     \
	M(POINTER, location, OF(location)) M(NUMBERS, chain, EACH(uint64_t), BY(chain_length))     \
	M(NUMBER, chain_length) M(FLAG, chain_cut) M(NUMBER, user_word_size)                       \
	M(NUMBER, user_register_mask)                                                              \
	M(NUMBERS, user_registers, EACH(uint64_t), .count = count_registers, REQUIRED)             \
	M(BYTES, user_stack, BY(user_stack_length)) M(NUMBER, user_stack_length)                   \
	M(POINTER, stack, OF(stack)) M(NUMBER, link_register) M(NUMBER, kernel_stack_pointer)      \
	M(NUMBER, kernel_frame_pointer) M(BYTES, kernel_stack, BY(kernel_stack_length))            \
	M(NUMBER, kernel_stack_length) M(POINTER, entry, OF(sample))
static LAYOUT(sample, struct tapline_sample, SAMPLE, .is_valid = is_valid_sample)

#define MEASURE(M) M(NUMBER, sum_low) M(NUMBER, sum_high) M(NUMBER, least) M(NUMBER, most)
static LAYOUT(measure, struct tapline_measure, MEASURE)

#define COUNTS(M) M(INLINE, record, OF(record)) M(NUMBER, count) M(NUMBER, site)                   \
	M(LOCAL, key_stride)                                                                       \
	M(STRUCTURES, keys, OF(captured), .count = count_keys, STRIDE(key_stride), REQUIRED)       \
	M(STRUCTURES, measures, OF(measure), .count = count_measures, REQUIRED)
static LAYOUT(counts, struct tapline_counts, COUNTS)

#define LOST(M) M(INLINE, record, OF(record)) M(NUMBER, count) M(NUMBER, until) M(FLAG, of_tasks)
static LAYOUT(lost, struct tapline_lost, LOST)

#define MAPPING(M) M(INLINE, record, OF(record)) M(NUMBER, start) M(NUMBER, length)                \
	M(NUMBER, file_offset) M(TEXT, path) M(BYTES, build_id, BY(build_id_length))               \
	M(NUMBER, build_id_length) M(NUMBER, inode) M(TEXT, reference)                             \
	M(NUMBER, reference_address)
static LAYOUT(mapping, struct tapline_mapping, MAPPING)

#define COMM(M) M(INLINE, record, OF(record)) M(TEXT, comm) M(FLAG, exec)
static LAYOUT(comm, struct tapline_comm, COMM)

#define FORK(M) M(INLINE, record, OF(record)) M(NUMBER, parent_pid) M(NUMBER, parent_tid)
static LAYOUT(fork, struct tapline_fork, FORK)

#define SYSTEM(M) M(SIZE, size) M(NUMBER, cpu_count) M(TEXT, host_name, REQUIRED)                  \
	M(TEXT, kernel_release, REQUIRED) M(TEXT, machine_name, REQUIRED) M(FLAG, has_wall_clock)  \
	M(NUMBER, wall_clock_offset)
LAYOUT(system, struct tapline_system, SYSTEM)

#define TOTALS(M) M(SIZE, size) M(FLAG, cut) M(NUMBER, events) M(NUMBER, lost)                     \
	M(NUMBER, missed_returns) M(NUMBER, missed_hits) M(NUMBER, unpaired_returns)               \
	M(NUMBER, task_gaps) M(NUMBER, untraced) M(FLAG, misses_are_bounds)
LAYOUT(totals, struct tapline_totals, TOTALS)

/* The core's own. */

#define SETTING(M) M(TEXT, section, REQUIRED) M(TEXT, key, REQUIRED) M(TEXT, value, REQUIRED)      \
	M(NUMBER, layer) M(TEXT, origin) M(LOCAL, folder)
LAYOUT(setting, struct setting, SETTING)

#define PROGRAM_QUERY(M) M(TEXT, name, REQUIRED) M(TEXT, command)                                  \
	M(NUMBERS, pids, EACH(int32_t), BY(pid_count)) M(NUMBER, pid_count)                        \
	M(NUMBER, namespace_pid) M(LOCAL, root)
LAYOUT(program_query, struct program_query, PROGRAM_QUERY)

#define BUILD_ID(M) M(BYTES, bytes, .count = count_id_bytes, REQUIRED) M(NUMBER, length)
static LAYOUT(build_id, struct build_id, BUILD_ID)

#define PROGRAM_FILE(M) M(TEXT, path, REQUIRED) M(TEXT, stand_in)                                  \
	M(INLINE, build_id, OF(build_id)) M(NUMBER, layout) M(NUMBER, inode)
LAYOUT(program_file, struct program_file, PROGRAM_FILE)

	// clang-format on

	static wire_layout_getter *layout_of_record(uint64_t kind)
{
	static wire_layout_getter *const layouts[] = {
		[TAPLINE_RECORD_SAMPLE] = wire_sample,   [TAPLINE_RECORD_LOST] = wire_lost,
		[TAPLINE_RECORD_MAPPING] = wire_mapping, [TAPLINE_RECORD_COMM] = wire_comm,
		[TAPLINE_RECORD_FORK] = wire_fork,       [TAPLINE_RECORD_EXIT] = wire_record,
		[TAPLINE_RECORD_COUNTS] = wire_counts,
	};

	return kind < COUNT_OF(layouts) ? layouts[kind] : NULL;
}

void wire_put_record(struct wire_writer *writer, const struct tapline_record *record)
{
	if (!layout_of_record(record->kind) || record->size < sizeof(*record))
		return;
	wire_put_number(writer, record->kind);
	wire_put(writer, layout_of_record(record->kind), record);
}

const struct tapline_record *wire_take_record(struct wire_reader *reader)
{
	uint64_t kind = wire_take_number(reader);
	const struct tapline_record *record =
		layout_of_record(kind) ? wire_take(reader, layout_of_record(kind)) : NULL;

	if (record && record->kind == kind)
		return record;
	wire_fault(reader, "a record is of no known kind");
	return NULL;
}
