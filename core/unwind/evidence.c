/* SPDX-License-Identifier: MIT */
#include "unwind/evidence.h"

#include <tapline/cursor.h>

#include "base/text.h"
#include "unwind/backtrace.h"

#define ENTRIES_TO_CALLER 2

static struct stack_evidence *open_evidence(const struct backtrace *trace)
{
	struct stack_evidence *evidence = trace->evidence;

	if (!evidence || (evidence->ends_at_caller && trace->count >= ENTRIES_TO_CALLER))
		return NULL;
	return evidence->is_enough ? evidence : NULL;
}

static void add(struct stack_evidence *evidence, struct tapline_stack_check check)
{
	if (evidence->count < COUNT_OF(evidence->checks))
		evidence->checks[evidence->count++] = check;
	else
		evidence->is_enough = false;
}

void evidence_add(struct backtrace *trace, enum tapline_check_kind kind, uint64_t where,
                  uint64_t value)
{
	if (open_evidence(trace))
		add(trace->evidence, (struct tapline_stack_check){ kind, where, value });
}

void evidence_spoil(struct backtrace *trace)
{
	if (open_evidence(trace))
		trace->evidence->is_enough = false;
}

void evidence_use_chain(struct backtrace *trace, uint32_t length)
{
	if (length > CHAIN_TO_CALLER && open_evidence(trace) && trace->evidence->ends_at_caller)
		evidence_spoil(trace);
}

void evidence_begin_program(struct backtrace *trace, const struct tapline_registers *registers)
{
	struct stack_evidence *evidence = open_evidence(trace);

	if (!evidence)
		return;
	evidence->untraceable = 0;
	for (uint32_t i = 0; i < TAPLINE_MAX_REGISTERS; i++)
		evidence->sources[i] = (struct tapline_stack_check){
			tapline_register_is_known(registers, i) ? TAPLINE_CHECK_USER_REGISTER : 0,
			i, registers->values[i]
		};
}

void evidence_use_register(struct backtrace *trace, int index)
{
	struct stack_evidence *evidence = open_evidence(trace);

	if (!evidence)
		return;
	evidence->is_enough &= !(evidence->untraceable >> index & 1);
	if (evidence->sources[index].kind)
		add(evidence, evidence->sources[index]);
	evidence->sources[index].kind = 0;
}

void evidence_use_rules(struct backtrace *trace, const struct cfi *rules)
{
	if (!open_evidence(trace))
		return;
	if (rules->signal || rules->frame.kind != RULE_REGISTER ||
	    rules->registers[0].kind > RULE_REGISTER)
		evidence_spoil(trace);
	evidence_use_register(trace, rules->frame.base);
	for (uint32_t i = 0; i < rules->count; i++)
		if (rules->registers[i].kind == RULE_REGISTER)
			evidence_use_register(trace, rules->registers[i].base);
}

void evidence_follow_rules(struct backtrace *trace, const struct cfi *rules, uint64_t old_sp,
                           const struct tapline_registers *registers)
{
	struct stack_evidence *evidence = open_evidence(trace);
	uint64_t frame = registers->values[rules->sp] + rules->arch->return_frame_offset;

	for (uint32_t i = 0; evidence && i < rules->count; i++) {
		const struct cfi_rule *rule = &rules->registers[i];
		uint64_t address = frame + (uint64_t)rule->offset;
		uint64_t bit = UINT64_C(1) << rule->target;

		/* One that has been popped already keeps its value. */
		if (rule->kind == RULE_SAVED && i > 0 && address < old_sp)
			continue;
		evidence->untraceable &= ~bit;
		evidence->untraceable |= rule->kind > RULE_REGISTER ? bit : 0;
		evidence->sources[rule->target] =
			(struct tapline_stack_check){ rule->kind == RULE_SAVED &&
			                                              (registers->known & bit)
			                                      ? TAPLINE_CHECK_USER_WORD
			                                      : 0,
			                              address, registers->values[rule->target] };
	}
	evidence_use_register(trace, rules->pc);
	evidence_use_register(trace, rules->sp);
}

/* A program, its C library and its dynamic linker stay until the next exec. */
static bool can_be_unloaded(const struct pc_info *pc)
{
	uint64_t address;
	size_t length;

	return object_section(pc->object, ".dynamic", &address, &length) &&
	       !object_section(pc->object, ".interp", &address, &length) &&
	       !text_starts_with(path_last_component(pc->binary->path), "ld-");
}

/* Of no kind if the object has none. */
static struct tapline_stack_check check_of_build_id(struct object *object)
{
	enum { NOTE_HEADER = 16 };
	uint64_t address = 0;
	size_t length = 0;
	const unsigned char *note = object_section(object, ".note.gnu.build-id", &address, &length);
	struct tapline_cursor cursor = tapline_cursor_over(
		note, note ? length : 0, object_describe(object)->arch->big_endian);

	tapline_take_bytes(&cursor, NOTE_HEADER);
	uint64_t start = tapline_take_unsigned(&cursor, sizeof(start));

	return (struct tapline_stack_check){ cursor.overrun ? 0 : TAPLINE_CHECK_USER_WORD,
		                             address + NOTE_HEADER, start };
}

/* Another library may come to lie where this one is, before the host hears of it. */
static void add_library(struct stack_evidence *evidence, const struct backtrace_entry *entry,
                        struct unwind_info *info)
{
	if (info->can_be_unloaded == ANSWER_UNKNOWN) {
		info->can_be_unloaded = can_be_unloaded(entry->pc) ? ANSWER_YES : ANSWER_NO;
		info->build_id = check_of_build_id(entry->pc->object);
	}
	struct tapline_stack_check check = info->build_id;

	check.where += entry->address - entry->pc->address;
	if (info->can_be_unloaded == ANSWER_YES) {
		add(evidence, check);
		evidence->is_enough &= check.kind != 0;
	}
}

void evidence_finish(struct backtrace *trace, struct pc_cache *cache)
{
	struct stack_evidence *evidence = trace->evidence;

	if (!evidence)
		return;
	uint32_t count = evidence->ends_at_caller ? ENTRIES_TO_CALLER : trace->count;

	evidence->is_enough &= count <= trace->count;
	for (uint32_t i = 0; evidence->is_enough && i < count; i++) {
		const struct backtrace_entry *entry = &trace->entries[i];
		const struct binary *binary = entry->pc->binary;

		if (!binary || binary->kind == BINARY_ANONYMOUS ||
		    (binary->kind == BINARY_FILE && !entry->pc->object))
			evidence->is_enough = false;
		else if (binary->kind == BINARY_MODULE)
			evidence->has_met_module = true;
		else if (binary->kind == BINARY_FILE && (i == 0 || entry[-1].pc->binary != binary))
			add_library(evidence, entry, unwind_info_of(cache, entry->pc));
	}
}
