/* SPDX-License-Identifier: MIT */
/* The architectures' own steps: by frame pointer, by ARM's tables, and over signals. */
#include "base/memory.h"
#include "unit/arches.h"
#include "unit/made-up-memory.h"

enum { FUNCTION = MADE_UP_CODE + 0x100, CALLER = 0x1804, GRANDCALLER = 0x1904 };
enum { ARM_SP = 13, ARM_PC = 15 };

static uint32_t role(const struct tapline_arch *arch, uint32_t wanted)
{
	return (uint32_t)tapline_register_with_role(arch, wanted);
}

static uint64_t value_of(const struct made_up *memory, const struct tapline_arch *arch,
                         uint32_t wanted)
{
	return memory->registers.values[role(arch, wanted)];
}

static void stand_at(struct made_up *memory, const struct tapline_arch *arch, uint64_t pc,
                     uint64_t fp)
{
	memory->registers.known = 0;
	tapline_register_set(&memory->registers, role(arch, TAPLINE_REGISTER_PC), pc);
	tapline_register_set(&memory->registers, role(arch, TAPLINE_REGISTER_SP), MADE_UP_STACK);
	tapline_register_set(&memory->registers, role(arch, TAPLINE_REGISTER_FRAME), fp);
}

static void each_compilers_frame_record_is_followed(void **state)
{
	static const struct {
		const char *machine;
		int saved_fp, saved_pc; /* in words from the frame pointer */
	} layouts[] = { { "x86_64", 0, 1 },  { "i686", 0, 1 },     { "aarch64", 0, 1 },
		        { "armv7l", -1, 0 }, { "armv7l", -3, -1 }, { "armv7l", 0, 1 } };
	static struct made_up memory;
	const int fp = MADE_UP_STACK + 0x40;

	for (size_t i = 0; i < COUNT_OF(layouts); i++) {
		const struct tapline_arch *arch = arch_named(state, layouts[i].machine);
		int word = arch->word_size;

		made_up_open(&memory);
		made_up_write(&memory, fp + layouts[i].saved_fp * word, word, fp + 0x40);
		made_up_write(&memory, fp + layouts[i].saved_pc * word, word, CALLER);
		stand_at(&memory, arch, FUNCTION + 32, fp);
		assert_true(arch->step(&memory.walk));
		assert_int_equal(value_of(&memory, arch, TAPLINE_REGISTER_PC), CALLER);
		assert_int_equal(value_of(&memory, arch, TAPLINE_REGISTER_FRAME), fp + 0x40);
		assert_false(arch->step(&memory.walk));
	}
}

static void x86_finds_the_caller_all_through_a_prologue(void **state)
{
	const struct tapline_arch *arch = arch_named(state, "x86_64");
	static struct made_up memory;

	for (unsigned offset = 0; offset <= 5; offset += offset ? 1 : 4) {
		made_up_open(&memory);
		made_up_write(&memory, FUNCTION, 8, 0xe5894855fa1e0ff3); /* endbr64; push; mov */
		made_up_write(&memory, MADE_UP_STACK + 0x48, 8, GRANDCALLER);
		made_up_write(&memory, MADE_UP_STACK, 8,
		              offset == 5 ? MADE_UP_STACK + 0x40 : CALLER);
		made_up_write(&memory, MADE_UP_STACK + 8, 8, offset == 5 ? CALLER : 0);
		stand_at(&memory, arch, FUNCTION + offset, MADE_UP_STACK + 0x40);
		memory.walk.function = FUNCTION;
		memory.walk.innermost = true;
		assert_true(arch->step(&memory.walk));
		assert_int_equal(value_of(&memory, arch, TAPLINE_REGISTER_PC), CALLER);
		memory.walk.innermost = false;
		assert_true(arch->step(&memory.walk));
		assert_int_equal(value_of(&memory, arch, TAPLINE_REGISTER_PC), GRANDCALLER);
	}
}

static void a_leaf_returns_by_the_link_register(void **state)
{
	const struct tapline_arch *arch = arch_named(state, "aarch64");
	static const uint64_t links[][2] = { { CALLER, CALLER }, { FUNCTION + 8, GRANDCALLER } };
	static struct made_up memory;

	for (size_t i = 0; i < COUNT_OF(links); i++) {
		made_up_open(&memory);
		made_up_write(&memory, MADE_UP_STACK + 0x48, 8, GRANDCALLER);
		stand_at(&memory, arch, FUNCTION + 16, MADE_UP_STACK + 0x40);
		tapline_register_set(&memory.registers, role(arch, TAPLINE_REGISTER_LINK),
		                     links[i][0]);
		memory.walk.function = FUNCTION;
		memory.walk.innermost = true;
		assert_true(arch->step(&memory.walk));
		assert_int_equal(value_of(&memory, arch, TAPLINE_REGISTER_PC), links[i][1]);
	}
}

static void write_index(struct made_up *memory, uint32_t entry)
{
	made_up_write(memory, MADE_UP_INDEX, 4, (FUNCTION - MADE_UP_INDEX) & 0x7fffffff);
	made_up_write(memory, MADE_UP_INDEX + 4, 4, entry);
	memory->index_length = 8;
}

static void arm_tables_are_interpreted(void **state)
{
	enum { OUT_OF_LINE = MADE_UP_TABLES - MADE_UP_INDEX - 4 };
	static const struct {
		uint32_t entry, table[3];
		uint32_t frame_size; /* 0: no step is possible */
	} cases[] = {
		{ 0x80a8b0b0, { 0 }, 8 },                           /* pop {r4, lr} */
		{ 0x8002aab0, { 0 }, 28 },                          /* sp += 12; pop {r4-r6, lr} */
		{ 0x809b8480, { 0 }, 0x48 },                        /* sp = fp; pop {fp, lr} */
		{ OUT_OF_LINE, { 0x8101b201, 0xc9818400 }, 0x21c }, /* 0x208 bytes; 2 doubles; lr */
		{ OUT_OF_LINE, { 0x1234, 0x01b10884, 0x00b0b0b0 }, 8 }, /* GCC's: pop {r3}, {lr} */
		{ 1, { 0 }, 0 },                                        /* cannot unwind */
		{ 0x808000b0, { 0 }, 0 },                               /* refuses to */
		{ 0x80ffb0b0, { 0 }, 0 },                               /* a spare code */
	};
	const struct tapline_arch *arch = arch_named(state, "armv7l");
	static struct made_up memory;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		made_up_open(&memory);
		write_index(&memory, cases[i].entry);
		for (size_t word = 0; word < COUNT_OF(cases[i].table); word++)
			made_up_write(&memory, MADE_UP_TABLES + 4 * word, 4, cases[i].table[word]);
		made_up_write(&memory, MADE_UP_STACK + cases[i].frame_size - 4, 4, CALLER | 1);
		stand_at(&memory, arch, FUNCTION + 9, MADE_UP_STACK + 0x40);
		assert_int_equal(arch->step_by_table(&memory.walk), cases[i].frame_size != 0);
		assert_int_equal(memory.registers.values[ARM_SP],
		                 MADE_UP_STACK + cases[i].frame_size);
		assert_int_equal(memory.registers.values[ARM_PC],
		                 cases[i].frame_size ? CALLER | 1 : FUNCTION + 9);
	}
}

/* Mostly what a stack holds, so that walks go some way before they meet nonsense. */
static uint64_t random_word(uint64_t *seed)
{
	switch (next_random(seed) % 8) {
	case 0:
		return next_random(seed) << 8;
	case 1:
		return -(next_random(seed) % 64);
	case 2 ... 4:
		return MADE_UP_CODE + next_random(seed) % 0x1000;
	default:
		return MADE_UP_STACK + next_random(seed) % 0x200 * 8;
	}
}

static void scramble(struct made_up *memory, const struct tapline_arch *arch, uint64_t *seed)
{
	made_up_open(memory);
	for (uint32_t at = MADE_UP_STACK; at < MADE_UP_END; at += arch->word_size)
		made_up_write(memory, at, arch->word_size, random_word(seed));
	for (uint32_t i = 0; i < arch->register_count; i++)
		tapline_register_set(&memory->registers, i, random_word(seed));
	memory->registers.values[role(arch, TAPLINE_REGISTER_SP)] = MADE_UP_STACK;
	memory->walk.function = next_random(seed) % 2 ? FUNCTION : 0;
	memory->walk.in_vdso = next_random(seed) % 8 == 0;
	memory->walk.innermost = true;
}

static void frame_pointer_walks_end_on_random_stacks(void **state)
{
	static const char *const machines[] = { "x86_64", "i686", "armv7l", "aarch64" };
	static struct made_up memory;
	unsigned steps[COUNT_OF(machines)] = { 0 };
	uint64_t seed = 2;

	for (unsigned round = 0; round < 8000; round++) {
		const struct tapline_arch *arch = arch_named(state, machines[round % 4]);
		uint64_t sp = MADE_UP_STACK;

		scramble(&memory, arch, &seed);
		for (; arch->step(&memory.walk); memory.walk.innermost = false) {
			uint64_t next_sp = value_of(&memory, arch, TAPLINE_REGISTER_SP);

			assert_in_range(next_sp, sp + !memory.walk.innermost, MADE_UP_END);
			assert_in_range(value_of(&memory, arch, TAPLINE_REGISTER_PC), MADE_UP_CODE,
			                MADE_UP_INDEX - 1);
			sp = next_sp;
			steps[round % 4]++;
		}
	}
	for (size_t i = 0; i < COUNT_OF(steps); i++)
		assert_true(steps[i] > 200);
}

static void a_failed_step_by_random_tables_changes_nothing(void **state)
{
	const struct tapline_arch *arch = arch_named(state, "armv7l");
	static struct made_up memory;
	unsigned steps = 0;
	uint64_t seed = 3;

	for (unsigned round = 0; round < 4000; round++) {
		scramble(&memory, arch, &seed);
		write_index(&memory, round % 2 ? 0x80000000 | (next_random(&seed) & 0xffffff)
		                               : MADE_UP_TABLES - MADE_UP_INDEX - 4);
		for (uint32_t at = MADE_UP_TABLES; at < MADE_UP_TABLES + 64; at += 4)
			made_up_write(&memory, at, 4, next_random(&seed) & 0x81ffffff);
		memory.registers.values[ARM_PC] = FUNCTION + 8;

		struct tapline_registers before = memory.registers;

		if (arch->step_by_table(&memory.walk))
			steps++;
		else
			assert_memory_equal(&before, &memory.registers, sizeof(before));
	}
	assert_in_range(steps, 100, 3900);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_compilers_frame_record_is_followed),
		cmocka_unit_test(x86_finds_the_caller_all_through_a_prologue),
		cmocka_unit_test(a_leaf_returns_by_the_link_register),
		cmocka_unit_test(arm_tables_are_interpreted),
		cmocka_unit_test(frame_pointer_walks_end_on_random_stacks),
		cmocka_unit_test(a_failed_step_by_random_tables_changes_nothing),
	};

	return cmocka_run_group_tests(tests, open_registry, close_registry);
}
