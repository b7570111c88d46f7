/* SPDX-License-Identifier: MIT */
#include "backend-bpf/groups.h"

#include <errno.h>
#include <stdlib.h>

#include "backend-bpf/kernel.h"
#include "backend-bpf/stacks.h"
#include "common/tracefs/support.h"

#define PAGE_MASK 0xfff
/* How far past its site a handler's address can be: after a breakpoint, or a landing pad. */
#define AFTER_BREAKPOINT 1
#define AFTER_START 15
/* A jump reaches 32,767 instructions, and the verifier's time grows with the square. */
#define MAX_INSTRUCTIONS 12000
#define INSTRUCTIONS_PER_CHOICE 10
/* The verifier goes through each turn of its loops. */
#define INSTRUCTIONS_PER_STACK 600
#define ADDRESS R8

struct choice {
	const struct site *site;
	uint64_t first, last; /* the addresses that stand for it */
	bool is_alone;        /* there are none */
};

static const struct tapline_site *public_of(const struct choice *choice)
{
	return choice->site->graph.site;
}

static bool is_kernel_return(const struct choice *choice)
{
	return (public_of(choice)->flags & TAPLINE_SITE_RETURN) &&
	       !graph_is_in_program(&choice->site->graph);
}

static bool is_by_page(const struct choice *choice)
{
	return public_of(choice)->place->object->kind != TAPLINE_OBJECT_KERNEL;
}

bool groups_leave_alone(const struct tapline_site *site, bool names_returns)
{
	bool in_program = site->place->object->kind == TAPLINE_OBJECT_PROGRAM;

	return (!in_program && site->place->run_time_address == 0) ||
	       ((site->flags & TAPLINE_SITE_RETURN) && (in_program || !names_returns));
}

static struct choice choice_of(const struct site *site, bool names_returns)
{
	const struct tapline_site *public = site->graph.site;
	bool in_program = graph_is_in_program(&site->graph);
	struct choice choice = { site, .first = in_program ? public->place->file_offset
		                                           : public->place->run_time_address };

	choice.is_alone = groups_leave_alone(public, names_returns);
	if (is_by_page(&choice))
		choice.first &= PAGE_MASK;
	choice.last = choice.first;
	if (!in_program)
		choice.last += public->flags & TAPLINE_SITE_FUNCTION_START ? AFTER_START
		                                                           : AFTER_BREAKPOINT;
	choice.is_alone |= is_by_page(&choice) && choice.last > PAGE_MASK;
	return choice;
}

static int compare_choices(const void *a, const void *b)
{
	const struct choice *left = a, *right = b;

	return (left->first > right->first) - (left->first < right->first);
}

static const struct code *code_of(const struct choice *choice, bool is_pager)
{
	return is_pager ? &choice->site->paging : &choice->site->body;
}

/* The first of a group's choices with the same instructions, or their count. */
static uint32_t find_twin(const struct group *group, const struct choice *choice, bool is_pager)
{
	uint32_t i = 0;

	while (i < group->count &&
	       !code_equal(code_of(&group->choices[i], is_pager), code_of(choice, is_pager)))
		i++;
	return i;
}

static uint32_t cost_in(const struct group *group, const struct choice *choice)
{
	if (find_twin(group, choice, false) < group->count)
		return INSTRUCTIONS_PER_CHOICE;
	return INSTRUCTIONS_PER_CHOICE + MAX(choice->site->body.count, choice->site->paging.count) +
	       (stack_key_of(choice->site->aggregation) ? INSTRUCTIONS_PER_STACK : 0);
}

static bool can_join(const struct group *group, const struct choice *choice)
{
	const struct choice *last = &group->choices[group->count - 1];

	return !choice->is_alone && !last->is_alone && last->last < choice->first &&
	       public_of(last)->place->object == public_of(choice)->place->object &&
	       is_kernel_return(last) == is_kernel_return(choice) &&
	       group->instruction_count + cost_in(group, choice) <= MAX_INSTRUCTIONS;
}

static bool join(struct groups *groups, const struct choice *choice, struct handling *handling)
{
	uint32_t i = 0;

	while (i < groups->count && !can_join(&groups->items[i], choice))
		i++;
	if (i == groups->count &&
	    !APPEND(groups->items, groups->count, (struct group){ .handler = -1, .pager = -1 }))
		return false;
	handling->group = i + 1;
	groups->items[i].instruction_count += cost_in(&groups->items[i], choice);
	return APPEND(groups->items[i].choices, groups->items[i].count, *choice);
}

int groups_form(struct groups *groups, const struct site *sites, struct handling *handlings,
                uint32_t site_count, struct tapline_error *error)
{
	struct choice *choices = calloc(site_count, sizeof(*choices));
	bool has_room = choices != NULL, names_returns = kernel_names_returns();
	uint32_t count = 0;

	for (uint32_t i = 0; has_room && i < site_count; i++)
		if (sites[i].graph.site)
			choices[count++] = choice_of(&sites[i], names_returns);
	if (has_room)
		qsort(choices, count, sizeof(*choices), compare_choices);
	for (uint32_t i = 0; has_room && i < count; i++)
		has_room = join(groups, &choices[i], &handlings[choices[i].site->position]);
	free(choices);
	return has_room ? 0 : fail_for_memory(error);
}

static bool group_is_in_program(const struct group *group)
{
	return graph_is_in_program(&group->choices[0].site->graph);
}

struct dispatch {
	struct code *code;
	const struct group *group;
	bool is_pager;
	label first_body; /* each choice has the next label */
	label unknown;
};

static void emit_if_address(struct code *code, uint8_t test, uint64_t address, label target)
{
	if (address <= INT32_MAX) {
		emit_if(code, ADDRESS, test, (int32_t)address, target);
	} else {
		emit_constant(code, R1, address);
		emit_if_register(code, ADDRESS, test, R1, target);
	}
}

static void emit_search(const struct dispatch *dispatch, uint32_t from, uint32_t until)
{
	const struct choice *choice = &dispatch->group->choices[from + (until - from) / 2];
	struct code *code = dispatch->code;

	if (until - from > 1) {
		label higher = code_label(code);

		emit_if_address(code, BPF_JGE, choice->first, higher);
		emit_search(dispatch, from, from + (until - from) / 2);
		code_place(code, higher);
		emit_search(dispatch, from + (until - from) / 2, until);
		return;
	}
	if (!dispatch->is_pager) {
		if (dispatch->group->count > 1 && from == 0)
			emit_if_address(code, BPF_JLT, choice->first, dispatch->unknown);
		if (dispatch->group->count > 1)
			emit_if_address(code, BPF_JGT, choice->last, dispatch->unknown);
		emit_store_constant(code, 4, LANE, IN_LANE(record.start.site),
		                    (int32_t)choice->site->position);
	}
	emit_goto(code,
	          dispatch->first_body + find_twin(dispatch->group, choice, dispatch->is_pager));
}

static void emit_address(struct code *code, const struct choice *choice)
{
	const struct tapline_arch *kernel = choice->site->graph.kernel;
	int counter = tapline_register_with_role(kernel, TAPLINE_REGISTER_PC);

	if (is_kernel_return(choice)) {
		emit_alu(code, BPF_MOV, R1, REGISTERS);
		emit_call(code, HELPER_GET_FUNC_IP);
		emit_alu(code, BPF_MOV, ADDRESS, R0);
		emit_cut(code, ADDRESS, kernel->word_size);
	} else {
		emit_load(code, kernel->word_size, ADDRESS, REGISTERS,
		          tapline_register_at(kernel, (uint32_t)counter)->pt_regs_offset);
	}
	if (is_by_page(choice))
		emit_alu_with(code, BPF_AND, ADDRESS, PAGE_MASK);
}

static void emit_dispatch(struct code *code, const struct group *group, bool is_pager,
                          label unknown)
{
	struct dispatch dispatch = { code, group, is_pager, code_label(code), unknown };

	for (uint32_t i = 1; i < group->count; i++)
		code_label(code);
	if (group->count > 1)
		emit_address(code, group->choices);
	emit_search(&dispatch, 0, group->count);
	for (uint32_t i = 0; i < group->count; i++) {
		code_place(code, dispatch.first_body + i);
		code_append(code, code_of(&group->choices[i], is_pager));
	}
}

/* Of the lane whose number is in R8. */
static void emit_lane_lookup(struct code *code, const struct memory *memory, label none)
{
	emit_store(code, 4, FP, SCRATCH, R8);
	emit_map_call(code, BPF_FUNC_map_lookup_elem, memory->lane_map, FP, SCRATCH);
	emit_if(code, R0, BPF_JEQ, 0, none);
	emit_alu(code, BPF_MOV, LANE, R0);
}

/* Whoever raises a lane's count to 1 has it. A run stays on its CPU, so no barrier is needed. */
static void emit_lane_claim(struct code *code, const struct memory *memory, label none)
{
	label next = code_label(code), claimed = code_label(code);

	emit_constant(code, R9, 1);
	code_place(code, next);
	emit_alu_with(code, BPF_ADD, R8, 1);
	emit_lane_lookup(code, memory, none);
	emit_atomic_add(code, LANE, IN_LANE(users), 1);
	emit_load(code, 4, R1, LANE, IN_LANE(users));
	emit_if(code, R1, BPF_JEQ, 1, claimed);
	emit_atomic_add(code, LANE, IN_LANE(users), -1);
	emit_alu_with(code, BPF_ADD, R9, 1);
	emit_if(code, R9, BPF_JLT, (int32_t)memory->lanes_per_cpu, next);
	emit_map_value(code, R2, memory->control_map);
	emit_atomic_add(code, R2, IN_CONTROL(without_lane), 1);
	emit_goto(code, none);
	code_place(code, claimed);
}

static void emit_handler(struct code *code, const struct group *group, const struct memory *memory,
                         const struct scope *scope)
{
	label no_lane = code_label(code), unknown = code_label(code), drop = code_label(code);
	bool in_program = group_is_in_program(group);

	emit_alu(code, BPF_MOV, REGISTERS, R1);
	emit_call(code, BPF_FUNC_get_smp_processor_id);
	emit_alu(code, BPF_MOV, R8, R0);
	emit_alu_with(code, BPF_MUL, R8, (int32_t)memory->lanes_per_cpu);
	if (in_program)
		emit_lane_claim(code, memory, no_lane);
	else
		emit_lane_lookup(code, memory, no_lane);
	emit_scope_test(code, scope, in_program, drop);
	emit_map_value(code, R1, memory->control_map);
	emit_load(code, 4, R1, R1, IN_CONTROL(is_open));
	emit_if(code, R1, BPF_JEQ, 0, drop);
	emit_dispatch(code, group, false, unknown);
	code_place(code, unknown);
	emit_increment(code, LANE, IN_LANE(missed));
	code_place(code, drop);
	emit_leave(code, in_program, false);
	code_place(code, no_lane);
	emit_return(code, 0);
}

static bool needs_pager(const struct group *group)
{
	for (uint32_t i = 0; i < group->count; i++)
		if (group->choices[i].site->has_paging)
			return true;
	return false;
}

int group_load(struct group *group, const struct memory *memory, const struct scope *scope,
               struct tapline_error *error)
{
	struct code code = { 0 };

	emit_handler(&code, group, memory, scope);
	group->handler = kernel_load(&code, BPF_PROG_TYPE_KPROBE, 0, error);
	if (group->handler < 0)
		return -1;
	if (!needs_pager(group))
		return 0;
	emit_alu(&code, BPF_MOV, REGISTERS, R1);
	emit_dispatch(&code, group, true, 0);
	group->pager = kernel_load(&code, BPF_PROG_TYPE_KPROBE, BPF_F_SLEEPABLE, error);
	return group->pager < 0 ? -1 : 0;
}

void groups_release(struct groups *groups)
{
	for (uint32_t i = 0; i < groups->count; i++) {
		kernel_close(&groups->items[i].handler);
		kernel_close(&groups->items[i].pager);
		free(groups->items[i].choices);
	}
	free(groups->items);
	*groups = (struct groups){ 0 };
}
