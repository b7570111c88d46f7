/* SPDX-License-Identifier: MIT */
#include "backend-bpf/stacks.h"

#include <string.h>

#include "backend-bpf/expressions.h"
#include "backend-bpf/kernel.h"
#include "common/tracefs/support.h"

/* Enough to find a function's caller. */
#define FEW_STEPS 16
#define MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)
#define BUCKET_SIZE ((int32_t)(SLOTS_PER_BUCKET * sizeof(struct step_slot)))

#define HASH R8
#define CURSOR R9
#define IN_BASES(kind) (IN_LANE(bases) + (int32_t)((kind) * sizeof(uint64_t)))
#define IN_SLOT(index, member)                                                                     \
	((int32_t)((index) * sizeof(struct step_slot) + offsetof(struct step_slot, member)))

const struct tapline_expression *stack_key_of(const struct tapline_aggregation *aggregation)
{
	for (uint32_t i = 0; aggregation && i < aggregation->key_count; i++)
		if (aggregation->keys[i]->kind == TAPLINE_EXPRESSION_STACK)
			return aggregation->keys[i];
	return NULL;
}

static bool wants_whole_stack(const struct site *site)
{
	return stack_key_of(site->aggregation)->number == 0;
}

/* If not, all processes share the site's steps. */
static bool is_by_process(const struct site *site)
{
	return graph_is_in_program(&site->graph) || wants_whole_stack(site);
}

static uint32_t chain_limit(const struct site *site)
{
	uint64_t wanted = stack_key_of(site->aggregation)->number;

	return wanted ? (uint32_t)MIN(wanted, LONGEST_CHAIN) : LONGEST_CHAIN;
}

static void emit_user_registers(struct code *code)
{
	emit_call(code, HELPER_GET_CURRENT_TASK_BTF);
	emit_alu(code, BPF_MOV, R1, R0);
	emit_call(code, HELPER_TASK_PT_REGS);
}

static bool must_reach_program(const struct tapline_site *site)
{
	const struct tapline_expression *key =
		TAPLINE_HAS(site, aggregation) ? stack_key_of(site->aggregation) : NULL;

	return key && key->number == 0 && site->place->object->kind != TAPLINE_OBJECT_PROGRAM;
}

/* It takes Linux 5.15, with BTF. */
bool stacks_reach_programs(const struct tapline_request *request)
{
	struct code code = { 0 };
	bool is_needed = false;

	for (uint32_t i = 0; i < request->site_count; i++)
		is_needed |= must_reach_program(request->sites[i]);
	if (!is_needed)
		return false;
	emit_user_registers(&code);
	emit_return(&code, 0);

	int program = kernel_load(&code, BPF_PROG_TYPE_KPROBE, 0, NULL);
	bool is_loaded = program >= 0;

	kernel_close(&program);
	return is_loaded;
}

bool stacks_can_count(const struct tapline_site *site, const struct tapline_arch *kernel,
                      bool reaches_programs)
{
	const uint32_t fragile =
		TAPLINE_ARCH_PARTIAL_RETURN_REGISTERS | TAPLINE_ARCH_NO_CHAIN_THROUGH_OPTPROBE;

	return !stack_key_of(site->aggregation) ||
	       (kernel->word_size == sizeof(uint64_t) && !(kernel->flags & fragile) &&
	        (reaches_programs || !must_reach_program(site)));
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * MULTIPLIER;
	return hash ^ hash >> 32;
}

/* The same, of the word at an address. Spoils R1. */
static void emit_mix(struct code *code, uint32_t width, enum reg base, int32_t offset)
{
	emit_load(code, width, R1, base, offset);
	emit_alu(code, BPF_XOR, HASH, R1);
	emit_constant(code, R1, MULTIPLIER);
	emit_alu(code, BPF_MUL, HASH, R1);
	emit_alu(code, BPF_MOV, R1, HASH);
	emit_alu_with(code, BPF_RSH, R1, 32);
	emit_alu(code, BPF_XOR, HASH, R1);
}

/* The name all but always changes at an exec, which the host hears of a moment later. */
static void emit_process(struct code *code)
{
	emit_mix(code, 4, LANE, IN_LANE(pid));
	emit_comm(code, FP, SCRATCH);
	emit_mix(code, 8, FP, SCRATCH);
	emit_mix(code, 8, FP, SCRATCH + 8);
}

static void emit_chain(const struct compiler *compiler)
{
	int32_t room = (int32_t)(chain_limit(compiler->site) * sizeof(uint64_t));
	struct code *code = compiler->code;
	label next = code_label(code), done = code_label(code);

	emit_map_call(code, BPF_FUNC_map_lookup_elem, compiler->memory->chain_map, LANE,
	              IN_LANE(number));
	emit_if(code, R0, BPF_JEQ, 0, compiler->deliver);
	emit_alu(code, BPF_MOV, CURSOR, R0);
	emit_alu(code, BPF_MOV, R1, REGISTERS);
	emit_alu(code, BPF_MOV, R2, CURSOR);
	emit_constant(code, R3, (uint64_t)room);
	emit_constant(code, R4, 0);
	emit_call(code, BPF_FUNC_get_stack);
	emit_if(code, R0, BPF_JSLE, 0, compiler->deliver);
	emit_constant(code, R2, 0);
	code_place(code, next);
	emit_mix(code, 8, CURSOR, 0);
	emit_alu_with(code, BPF_ADD, CURSOR, sizeof(uint64_t));
	emit_alu_with(code, BPF_ADD, R2, sizeof(uint64_t));
	emit_if(code, R2, BPF_JEQ, room, done);
	emit_if_register(code, R2, BPF_JLT, R0, next);
	code_place(code, done);
}

/* Leaves the step in VALUE, or 0. It takes no jump, to spare the verifier. */
static void emit_step_lookup(const struct compiler *compiler)
{
	struct code *code = compiler->code;

	emit_map_value(code, R0, compiler->memory->step_map);
	emit_alu(code, BPF_MOV, R1, HASH);
	emit_alu_with(code, BPF_AND, R1, (STEP_BUCKETS - 1) * BUCKET_SIZE);
	emit_alu(code, BPF_ADD, R0, R1);
	emit_constant(code, VALUE, 0);
	for (size_t i = 0; i < SLOTS_PER_BUCKET; i++) {
		emit_load(code, 8, R4, R0, IN_SLOT(i, step));
		emit_load(code, 8, R1, R0, IN_SLOT(i, seal));
		emit_alu(code, BPF_XOR, R1, R4);
		emit_alu(code, BPF_XOR, R1, HASH);
		/* Only 0 has a clear top bit, and gets a set one by losing 1. */
		emit_alu(code, BPF_MOV, R2, R1);
		emit_alu_with(code, BPF_ADD, R2, -1);
		emit_alu_with(code, BPF_XOR, R1, -1);
		emit_alu(code, BPF_AND, R1, R2);
		emit_alu_with(code, BPF_RSH, R1, 63);
		emit_alu(code, BPF_MUL, R4, R1);
		emit_alu(code, BPF_OR, VALUE, R4);
	}
}

/* By way of the lane, pointers become plain numbers. So one read serves every kind of step. */
static void emit_bases(const struct compiler *compiler)
{
	struct code *code = compiler->code;

	emit_store(code, 8, LANE, IN_BASES(STEP_REGISTER), REGISTERS);
	if (graph_is_in_program(&compiler->site->graph)) {
		emit_store(code, 8, LANE, IN_BASES(STEP_USER_REGISTER), REGISTERS);
	} else if (wants_whole_stack(compiler->site)) {
		emit_user_registers(code);
		emit_store(code, 8, LANE, IN_BASES(STEP_USER_REGISTER), R0);
	}
}

void emit_stack_search(const struct compiler *compiler)
{
	const struct site *site = compiler->site;
	struct code *code = compiler->code;
	label next = code_label(code), found = code_label(code);

	emit_bases(compiler);
	emit_constant(code, HASH, MULTIPLIER);
	emit_mix(code, 4, LANE, IN_LANE(record.start.site));
	if (is_by_process(site))
		emit_process(code);
	if (!graph_is_in_program(&site->graph))
		emit_chain(compiler);
	emit_constant(code, CURSOR,
	              wants_whole_stack(site) ? TAPLINE_MAX_STACK_CHECKS + 1 : FEW_STEPS);
	code_place(code, next);
	emit_step_lookup(compiler);
	emit_if(code, VALUE, BPF_JEQ, 0, compiler->deliver);
	emit_store(code, 8, LANE, IN_LANE(stack), VALUE);
	emit_mix(code, 8, LANE, IN_LANE(stack));
	emit_alu(code, BPF_MOV, R1, VALUE);
	emit_alu_with(code, BPF_RSH, R1, STEP_NUMBER_BITS);
	emit_alu_with(code, BPF_LSH, VALUE, 64 - STEP_NUMBER_BITS);
	emit_alu_with(code, BPF_RSH, VALUE, 64 - STEP_NUMBER_BITS);
	emit_if(code, R1, BPF_JGE, STEP_END, found);
	emit_alu_with(code, BPF_LSH, R1, 3);
	emit_alu(code, BPF_ADD, R1, LANE);
	emit_load(code, 8, R1, R1, IN_BASES(0));
	emit_alu(code, BPF_ADD, VALUE, R1);
	emit_alu_with(code, BPF_ADD, VALUE, -(int32_t)sizeof(uint64_t));
	/* The word before comes to lie in the last base, and the word itself after that. */
	emit_pointer(code, R1, LANE, IN_BASES(STEP_FRAME));
	emit_constant(code, R2, 2 * sizeof(uint64_t));
	emit_call(code, BPF_FUNC_probe_read);
	emit_if(code, R0, BPF_JNE, 0, compiler->deliver);
	emit_mix(code, 8, LANE, IN_LANE(stack));
	emit_alu_with(code, BPF_ADD, CURSOR, -1);
	emit_if(code, CURSOR, BPF_JNE, 0, next);
	emit_goto(code, compiler->deliver);
	code_place(code, found);
	emit_store(code, 8, LANE, IN_LANE(stack), VALUE);
}

_Static_assert(IN_BASES(STEP_FRAME + 1) == IN_LANE(stack), "one read fills both");

static uint64_t mix_process(uint64_t hash, int32_t pid, const char *comm)
{
	uint64_t name[COMM_SIZE / sizeof(uint64_t)] = { 0 };

	memcpy(name, comm, strnlen(comm, COMM_SIZE - 1));
	return mix(mix(mix(hash, (uint32_t)pid), name[0]), name[1]);
}

/* False if the handler may see the same of a longer chain. A sample with less never matches. */
static bool mix_chain(uint64_t *hash, const struct site *site, const struct tapline_sample *sample)
{
	uint32_t count = 0, limit = chain_limit(site);
	uint64_t context = 0;

	for (uint32_t i = 0; i < sample->chain_length; i++) {
		if (sample->chain[i] >= TAPLINE_CHAIN_FIRST_MARKER)
			context = sample->chain[i];
		else if (context == TAPLINE_CHAIN_KERNEL && count++ < limit)
			*hash = mix(*hash, sample->chain[i]);
	}
	if (count >= limit)
		return !wants_whole_stack(site);
	/* Nor must a chain that was cut pass for one that ends there. */
	return !sample->chain_cut || context != TAPLINE_CHAIN_KERNEL;
}

static uint64_t make_step(enum step_kind kind, uint64_t number)
{
	return number >> STEP_NUMBER_BITS ? 0 : (uint64_t)kind << STEP_NUMBER_BITS | number;
}

/* 0 if the site's handler cannot make this check. */
static uint64_t step_of(const struct site *site, const struct tapline_stack_check *check)
{
	const struct tapline_arch *kernel = site->graph.kernel;
	bool is_kernels = check->kind == TAPLINE_CHECK_REGISTER;

	if (!is_kernels && !is_by_process(site))
		return 0;
	if (check->kind == TAPLINE_CHECK_USER_WORD)
		return make_step(STEP_MEMORY, check->where);
	if (check->kind == TAPLINE_CHECK_NEXT_FRAME)
		return make_step(STEP_FRAME, sizeof(uint64_t));
	if ((!is_kernels && check->kind != TAPLINE_CHECK_USER_REGISTER) ||
	    check->where >= kernel->register_count)
		return 0;
	return make_step(
		is_kernels ? STEP_REGISTER : STEP_USER_REGISTER,
		(uint64_t)tapline_register_at(kernel, (uint32_t)check->where)->pt_regs_offset);
}

/* In a full bucket it takes another's place, whose hits are then delivered and taught anew. */
static void put_step(struct steps *steps, uint64_t hash, uint64_t step, int32_t owner)
{
	uint32_t first = (uint32_t)(hash / BUCKET_SIZE % STEP_BUCKETS) * SLOTS_PER_BUCKET;
	volatile struct step_slot *bucket = &steps->slots[first];
	uint32_t chosen = SLOTS_PER_BUCKET;

	for (uint32_t i = 0; i < SLOTS_PER_BUCKET; i++) {
		if ((bucket[i].step ^ bucket[i].seal) == hash) {
			chosen = i;
			break;
		}
		chosen = bucket[i].step ? chosen : i;
	}
	if (chosen == SLOTS_PER_BUCKET)
		chosen = steps->evictions++ % SLOTS_PER_BUCKET;
	if (bucket[chosen].step == step && bucket[chosen].seal == (step ^ hash))
		return;
	bucket[chosen].step = step;
	bucket[chosen].seal = step ^ hash;
	steps->owners[first + chosen] = owner;
}

void stacks_learn(struct steps *steps, const struct site *site, bool ids_are_global,
                  const struct tapline_stack_lesson *lesson)
{
	uint64_t hash = mix(MULTIPLIER, site->position);
	int32_t owner = TAPLINE_NONE;

	if (!stack_key_of(site->aggregation))
		return;
	if (is_by_process(site)) {
		owner = lesson->sample->record.pid;
		/* To a handler, every task of another namespace has the id 0. */
		if (owner < (ids_are_global ? 0 : 1) || !lesson->comm)
			return;
		hash = mix_process(hash, owner, lesson->comm);
	}
	if (!graph_is_in_program(&site->graph) && !mix_chain(&hash, site, lesson->sample))
		return;
	for (uint32_t i = 0; i < lesson->check_count; i++) {
		uint64_t step = step_of(site, &lesson->checks[i]);

		if (!step)
			return;
		put_step(steps, hash, step, owner);
		hash = mix(mix(hash, step), lesson->checks[i].value);
	}
	put_step(steps, hash, make_step(STEP_END, lesson->id), owner);
}

void stacks_forget(struct steps *steps, int32_t pid)
{
	volatile struct step_slot *slots = steps->slots;

	for (size_t i = 0; i < (size_t)STEP_BUCKETS * SLOTS_PER_BUCKET; i++)
		if (pid == TAPLINE_NONE || steps->owners[i] == pid)
			slots[i].step = slots[i].seal = 0;
}
