/* SPDX-License-Identifier: MIT */
#include "backend-bpf/rows.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "backend-bpf/expressions.h"
#include "backend-bpf/kernel.h"
#include "backend-bpf/stacks.h"
#include "common/tracefs/support.h"

/* With its NUL. A hit with a longer one is delivered. */
#define LONGEST_KEY_TEXT 128
#define MAX_KEYS 16
#define LARGEST_ERRNO 4095
#define BATCH_ROWS 1024
#define SIGN_BIT (UINT64_C(1) << 63)

/* Then come a histogram's number, and the keys. */
struct key_header {
	uint32_t lane;
	uint16_t site;
	uint8_t generation;
	int8_t bucket; /* 0 unless the row is for many numbers */
};

#define IN_KEY(member) (IN_LANE(key) + (int32_t)offsetof(struct key_header, member))
#define NUMBER_AT (IN_LANE(key) + (int32_t)sizeof(struct key_header))
#define IN_ROW(member) ((int32_t)offsetof(struct row_value, member))
#define IN_MEASURE(index, member)                                                                  \
	(IN_ROW(measures) + (int32_t)((index) * sizeof(struct measure_value) +                     \
	                              offsetof(struct measure_value, member)))

/* While counting, these hold the measures. */
static const enum reg measure_registers[MAX_MEASURES] = { R8, R9 };

static uint32_t size_of_key(const struct site *site, const struct tapline_expression *key)
{
	if (!expression_is_text(key))
		return sizeof(uint64_t);
	return (MIN(text_limit(site, key) + 1, LONGEST_KEY_TEXT) + 7) / 8 * 8;
}

static uint32_t keys_start(const struct tapline_aggregation *aggregation)
{
	return sizeof(struct key_header) + (aggregation->has_histogram ? sizeof(uint64_t) : 0);
}

uint32_t rows_key_size(const struct site *site, const struct tapline_aggregation *aggregation)
{
	uint32_t size = keys_start(aggregation);

	for (uint32_t i = 0; i < aggregation->key_count; i++)
		size += size_of_key(site, aggregation->keys[i]);
	if (size > MAX_KEY_SIZE || aggregation->key_count > MAX_KEYS ||
	    aggregation->measure_count > MAX_MEASURES || site->position > UINT16_MAX)
		return 0;
	return size;
}

static void emit_zeros(struct code *code, int32_t from, int32_t until)
{
	for (; from < until; from += 8)
		emit_store_constant(code, 8, LANE, from, 0);
}

static void emit_text_key(const struct compiler *compiler, const struct tapline_expression *key,
                          int32_t at)
{
	int32_t size = (int32_t)size_of_key(compiler->site, key);
	struct code *code = compiler->code;

	if (key->kind == TAPLINE_EXPRESSION_COMM) {
		emit_comm(code, LANE, at);
		return;
	}
	emit_zeros(code, at, at + size);
	emit_text(compiler, key, compiler->deliver);
	emit_if(code, R4, BPF_JGT, size, compiler->deliver);
	emit_pointer(code, R1, LANE, at);
	emit_constant(code, R2, (uint64_t)size);
	emit_call(code, BPF_FUNC_probe_read_kernel_str);
}

static void emit_key(const struct compiler *compiler)
{
	const struct tapline_aggregation *aggregation = compiler->site->aggregation;
	int32_t at = IN_LANE(key) + (int32_t)keys_start(aggregation);
	struct code *code = compiler->code;

	emit_map_value(code, R1, compiler->memory->control_map);
	emit_load(code, 4, R1, R1, IN_CONTROL(generation));
	emit_if(code, R1, BPF_JEQ, 0, compiler->deliver);
	emit_store(code, 1, LANE, IN_KEY(generation), R1);
	emit_store_constant(code, 1, LANE, IN_KEY(bucket), 0);
	emit_load(code, 4, R1, LANE, IN_LANE(number));
	emit_store(code, 4, LANE, IN_KEY(lane), R1);
	emit_load(code, 4, R1, LANE, IN_LANE(record.start.site));
	emit_store(code, 2, LANE, IN_KEY(site), R1);
	for (uint32_t i = 0; i < aggregation->key_count; i++) {
		const struct tapline_expression *key = aggregation->keys[i];

		if (expression_is_text(key)) {
			emit_text_key(compiler, key, at);
		} else {
			if (key->kind == TAPLINE_EXPRESSION_STACK)
				emit_load(code, 8, VALUE, LANE, IN_LANE(stack));
			else
				emit_known_number(compiler, key);
			emit_store(code, 8, LANE, at, VALUE);
		}
		at += (int32_t)size_of_key(compiler->site, key);
	}
	emit_zeros(code, at, IN_LANE(key) + (int32_t)compiler->memory->key_size);
}

/* Jumps with the row in R0, if there is one. */
static void emit_lookup(const struct compiler *compiler, label found)
{
	emit_map_call(compiler->code, BPF_FUNC_map_lookup_elem, compiler->memory->row_map, LANE,
	              IN_LANE(key));
	emit_if(compiler->code, R0, BPF_JNE, 0, found);
}

static void emit_insertion(const struct compiler *compiler, label found, label full)
{
	struct code *code = compiler->code;

	emit_map_value(code, R3, compiler->memory->control_map);
	emit_alu_with(code, BPF_ADD, R3, IN_CONTROL(empty_row));
	emit_constant(code, R4, BPF_NOEXIST);
	emit_map_call(code, BPF_FUNC_map_update_elem, compiler->memory->row_map, LANE,
	              IN_LANE(key));
	emit_lookup(compiler, found);
	emit_goto(code, full);
}

/* R2 becomes the number of bits in R1, which is spoilt. It takes no jump, to spare the verifier. */
static void emit_bit_count(struct code *code)
{
	emit_constant(code, R2, 1);
	for (int32_t half = 32; half > 0; half /= 2) {
		emit_alu(code, BPF_MOV, R4, R1);
		emit_alu_with(code, BPF_RSH, R4, half);
		emit_alu_with(code, BPF_NEG, R4, 0);
		emit_alu_with(code, BPF_ARSH, R4, 63);
		emit_alu_with(code, BPF_AND, R4, half);
		emit_alu(code, BPF_RSH, R1, R4);
		emit_alu(code, BPF_ADD, R2, R4);
	}
}

/* Turns the key into that of the number's bucket. Jumps if the number is never in one. */
static void emit_bucket_key(struct code *code, bool is_signed, label is_errno)
{
	label is_positive = code_label(code);

	emit_alu(code, BPF_MOV, R1, R8);
	emit_constant(code, R5, 1);
	if (is_signed) {
		emit_if(code, R8, BPF_JSGE, 0, is_positive);
		emit_if(code, R8, BPF_JSGE, -LARGEST_ERRNO, is_errno);
		emit_alu_with(code, BPF_NEG, R1, 0);
		emit_alu_with(code, BPF_NEG, R5, 0);
	}
	code_place(code, is_positive);
	emit_bit_count(code);
	emit_alu(code, BPF_MUL, R2, R5);
	emit_store(code, 1, LANE, IN_KEY(bucket), R2);
	emit_store_constant(code, 8, LANE, NUMBER_AT, 0);
}

/* Raises a maximum in the row at R0 to R2. */
static void emit_maximum(struct code *code, int32_t at)
{
	label is_less = code_label(code);

	emit_load(code, 8, R1, R0, at);
	emit_if_register(code, R2, BPF_JLE, R1, is_less);
	emit_store(code, 8, R0, at, R2);
	code_place(code, is_less);
}

static void emit_addition(struct code *code, int32_t at)
{
	emit_load(code, 8, R1, R0, at);
	emit_alu(code, BPF_ADD, R1, R2);
	emit_store(code, 8, R0, at, R1);
}

/* With its sign bit flipped, a signed number compares as an unsigned one does. */
static void emit_measure(struct code *code, uint32_t index, bool is_signed)
{
	enum reg number = measure_registers[index];

	emit_alu(code, BPF_MOV, R2, number);
	emit_cut(code, R2, sizeof(uint32_t));
	emit_addition(code, IN_MEASURE(index, low_sum));
	emit_alu(code, BPF_MOV, R2, number);
	emit_alu_with(code, is_signed ? BPF_ARSH : BPF_RSH, R2, 32);
	emit_addition(code, IN_MEASURE(index, high_sum));
	emit_constant(code, R2, is_signed ? SIGN_BIT : 0);
	emit_alu(code, BPF_XOR, R2, number);
	emit_maximum(code, IN_MEASURE(index, most));
	emit_alu_with(code, BPF_XOR, R2, -1);
	emit_maximum(code, IN_MEASURE(index, inverted_least));
}

/* For a number that has no row of its own yet. */
static void emit_new_number(const struct compiler *compiler, label found, label full)
{
	struct code *code = compiler->code;
	label has_bucket = code_label(code), is_errno = code_label(code);
	label has_own = code_label(code);

	emit_bucket_key(code, compiler->site->aggregation->measures[0]->is_signed, is_errno);
	emit_lookup(compiler, has_bucket);
	emit_insertion(compiler, has_bucket, full);
	code_place(code, has_bucket);
	emit_load(code, 8, R1, R0, IN_ROW(exact_rows));
	emit_if(code, R1, BPF_JGE, TAPLINE_EXACT_NUMBERS, found);
	emit_store(code, 8, FP, SCRATCH, R0);
	emit_store_constant(code, 1, LANE, IN_KEY(bucket), 0);
	emit_store(code, 8, LANE, NUMBER_AT, R8);
	emit_insertion(compiler, has_own, full);
	code_place(code, has_own);
	emit_load(code, 8, R2, FP, SCRATCH);
	emit_increment(code, R2, IN_ROW(exact_rows));
	emit_goto(code, found);
	code_place(code, is_errno);
}

void emit_counting(const struct compiler *compiler)
{
	const struct tapline_aggregation *aggregation = compiler->site->aggregation;
	struct code *code = compiler->code;
	label found = code_label(code), full = code_label(code);

	if (stack_key_of(aggregation))
		emit_stack_search(compiler);
	for (uint32_t i = 0; i < MIN(aggregation->measure_count, MAX_MEASURES); i++) {
		emit_known_number(compiler, aggregation->measures[i]);
		emit_alu(code, BPF_MOV, measure_registers[i], VALUE);
	}
	emit_key(compiler);
	if (aggregation->has_histogram)
		emit_store(code, 8, LANE, NUMBER_AT, R8);
	emit_lookup(compiler, found);
	if (aggregation->has_histogram)
		emit_new_number(compiler, found, full);
	emit_insertion(compiler, found, full);
	code_place(code, found);
	emit_increment(code, R0, IN_ROW(count));
	for (uint32_t i = 0; i < MIN(aggregation->measure_count, MAX_MEASURES); i++)
		emit_measure(code, i, aggregation->measures[i]->is_signed);
	emit_goto(code, compiler->drop);
	code_place(code, full);
	emit_increment(code, LANE, IN_LANE(uncounted));
}

static struct tapline_captured decode_key(const struct site *site,
                                          const struct tapline_expression *key,
                                          const unsigned char *bytes)
{
	struct tapline_captured captured = { 0 };

	if (!expression_is_text(key)) {
		memcpy(&captured.number, bytes, sizeof(captured.number));
		return captured;
	}
	captured.bytes = bytes;
	captured.length = (uint32_t)strnlen((const char *)bytes, size_of_key(site, key));
	if (text_is_cut(site, key, captured.length))
		captured.status = TAPLINE_TRUNCATED;
	return captured;
}

static struct tapline_measure decode_measure(const struct measure_value *value, bool is_signed)
{
	uint64_t flip = is_signed ? SIGN_BIT : 0;
	uint64_t low = (value->high_sum << 32) + value->low_sum;
	uint64_t high =
		is_signed ? (uint64_t)((int64_t)value->high_sum >> 32) : value->high_sum >> 32;

	return (struct tapline_measure){ low, high + (low < value->low_sum),
		                         ~value->inverted_least ^ flip, value->most ^ flip };
}

static void deliver_row(const struct site *site, const unsigned char *key,
                        const struct row_value *value, const struct tapline_sink *sink)
{
	const struct tapline_aggregation *aggregation = site->aggregation;
	struct tapline_captured keys[MAX_KEYS];
	struct tapline_measure measures[MAX_MEASURES];
	struct tapline_counts row = {
		.record = { sizeof(row), TAPLINE_RECORD_COUNTS, monotonic_now(), TAPLINE_NONE,
		            TAPLINE_NONE, .cpu = TAPLINE_NONE },
		.site = site->position,
		.count = value->count,
		.key_stride = sizeof(*keys),
		.keys = keys,
		.measures = measures,
	};

	key += keys_start(aggregation);
	for (uint32_t i = 0; i < aggregation->key_count; i++) {
		keys[i] = decode_key(site, aggregation->keys[i], key);
		key += size_of_key(site, aggregation->keys[i]);
	}
	for (uint32_t i = 0; i < MIN(aggregation->measure_count, MAX_MEASURES); i++)
		measures[i] =
			decode_measure(&value->measures[i], aggregation->measures[i]->is_signed);
	sink->deliver(sink, &row.record);
}

/* Returns 0 or an errno value. */
static int take_rows(const struct memory *memory, const struct site *sites, uint32_t generation,
                     unsigned char *keys, struct row_value *values, const struct tapline_sink *sink)
{
	uint64_t position = 0;

	for (void *from = NULL;; from = &position) {
		uint32_t count = BATCH_ROWS, taken = 0;
		bool is_end = bpf_map_lookup_batch(memory->row_map, from, &position, keys, values,
		                                   &count, NULL) != 0;

		if (is_end && errno != ENOENT)
			return errno;
		for (uint32_t i = 0; i < count; i++) {
			const unsigned char *key = keys + (size_t)i * memory->key_size;
			const struct key_header *header = (const struct key_header *)key;

			if (header->generation != generation)
				continue;
			if (values[i].count > 0)
				deliver_row(&sites[header->site], key, &values[i], sink);
			memmove(keys + (size_t)taken++ * memory->key_size, key, memory->key_size);
		}
		if (taken > 0 && bpf_map_delete_batch(memory->row_map, keys, &taken, NULL) != 0)
			return errno;
		if (is_end)
			return 0;
	}
}

int rows_collect(const struct memory *memory, const struct site *sites, bool is_last,
                 const struct tapline_sink *sink, struct tapline_error *error)
{
	uint32_t generation = memory->row_map >= 0 ? memory->control->generation : 0;

	if (generation == 0)
		return 0;
	memory->control->generation = is_last ? 0 : generation % 2 + 1;
	if (kernel_await_programs(error) != 0)
		return -1;

	unsigned char *keys = calloc(BATCH_ROWS, memory->key_size);
	struct row_value *values = calloc(BATCH_ROWS, sizeof(*values));
	int code =
		keys && values ? take_rows(memory, sites, generation, keys, values, sink) : ENOMEM;

	free(keys);
	free(values);
	return code ? tapline_fail(error, code, "cannot read the kernel's counts: %s",
	                           strerror(code))
	            : 0;
}
