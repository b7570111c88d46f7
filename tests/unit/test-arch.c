/* SPDX-License-Identifier: MIT */
/* Register tables, calling conventions, decoders and site checks. */
#include <elf.h>
#include <string.h>

#include "base/memory.h"
#include "debug/floats.h"
#include "unit/arches.h"

static const char *const machines[] = { "x86_64", "i686", "armv7l", "aarch64" };

static void registers_are_told_apart(void **state)
{
	for (size_t m = 0; m < COUNT_OF(machines); m++) {
		const struct tapline_arch *arch = arch_named(state, machines[m]);

		for (uint32_t i = 0; i < arch->register_count; i++) {
			const struct tapline_register *a = tapline_register_at(arch, i);

			assert_int_equal(a->pt_regs_offset % arch->word_size, 0);
			for (uint32_t j = 0; j < i; j++) {
				const struct tapline_register *b = tapline_register_at(arch, j);

				assert_string_not_equal(a->probe_name, b->probe_name);
				assert_int_not_equal(a->pt_regs_offset, b->pt_regs_offset);
				assert_true(a->dwarf_number < 0 ||
				            a->dwarf_number != b->dwarf_number);
				assert_true(a->perf_index < 0 || a->perf_index != b->perf_index);
			}
		}
	}
}

/* The kernel refuses a mask with any other bit. */
static void perf_indexes_are_those_that_kernels_sample(void **state)
{
	static const uint64_t masks[] = { 0xff0fff, 0xfff, 0xffff, 0x1ffffffff };

	for (size_t m = 0; m < COUNT_OF(machines); m++) {
		const struct tapline_arch *arch = arch_named(state, machines[m]);
		uint64_t mask = 0;

		for (uint32_t i = 0; i < arch->register_count; i++)
			if (tapline_register_at(arch, i)->perf_index >= 0)
				mask |= UINT64_C(1) << tapline_register_at(arch, i)->perf_index;
		assert_int_equal(mask, masks[m]);
	}
}

/*
 * Types are spelt i (int), l (8 bytes), f (float), d (double), e (long double), and for structures
 * s {int, int}, S {24 bytes}, m {double, long}, h {float, float, float} and r (by reference).
 */
static struct tapline_parameter parameter_of(char letter)
{
	enum { WHOLE = TAPLINE_SCALAR_INTEGER, REAL = TAPLINE_SCALAR_FLOAT };
	static const struct {
		char letter;
		uint32_t width, count;
		struct tapline_scalar scalars[3];
	} types[] = {
		{ 'i', 4, 1, { { 0, 4, WHOLE } } },
		{ 'l', 8, 1, { { 0, 8, WHOLE } } },
		{ 'f', 4, 1, { { 0, 4, REAL } } },
		{ 'd', 8, 1, { { 0, 8, REAL } } },
		{ 'e', 16, 1, { { 0, 16, TAPLINE_SCALAR_LONG_DOUBLE } } },
		{ 's', 8, 2, { { 0, 4, WHOLE }, { 4, 4, WHOLE } } },
		{ 'S', 24, 2, { { 0, 4, WHOLE }, { 20, 4, WHOLE } } },
		{ 'm', 16, 2, { { 0, 8, REAL }, { 8, 8, WHOLE } } },
		{ 'h', 12, 3, { { 0, 4, REAL }, { 4, 4, REAL }, { 8, 4, REAL } } },
		{ 'r', 8, 2, { { 0, 4, WHOLE }, { 4, 4, WHOLE } } },
	};
	size_t i = 0;

	while (types[i].letter != letter)
		i++;
	return (struct tapline_parameter){
		types[i].count > 1                ? TAPLINE_PARAMETER_AGGREGATE
		: types[i].scalars->kind == WHOLE ? TAPLINE_PARAMETER_INTEGER
						  : TAPLINE_PARAMETER_FLOAT,
		types[i].width,
		.follows_c = letter != 'r',
		.is_by_reference = letter == 'r',
		.is_naturally_aligned = letter != 's',
		.scalar_count = types[i].count,
		.scalars = types[i].scalars,
	};
}

/* `types` starts with the result's. */
static const char *places_of(struct arena *arena, const struct tapline_arch *arch, bool in_kernel,
                             const char *types)
{
	struct tapline_parameter parameters[16];
	const struct tapline_parameter *pointers[16];
	struct tapline_signature signature = { .size = sizeof(signature),
		                               .in_kernel = in_kernel,
		                               .elf_flags = EF_ARM_ABI_FLOAT_HARD,
		                               .result = parameters,
		                               .parameters = pointers + 1,
		                               .parameter_count = (uint32_t)strlen(types) - 1 };
	const char *text = "";

	for (size_t i = 0; types[i]; i++) {
		parameters[i] = parameter_of(types[i]);
		pointers[i] = &parameters[i];
	}
	for (uint32_t i = 0; i < signature.parameter_count; i++) {
		struct tapline_argument_place place = { .size = sizeof(place) };

		if (!arch->locate_argument(&signature, i, &place))
			text = arena_format(arena, "%s ?", text);
		else if (place.part_count == 0)
			text = arena_format(arena, "%s +%d", text, (int)place.stack_offset);
		else
			for (const struct tapline_part *part = place.parts;
			     part < place.parts + place.part_count; part++)
				text = arena_format(
					arena, "%s%c%s%s", text, part > place.parts ? ':' : ' ',
					place.is_indirect ? "*" : "",
					part->is_float
						? float_register_name(arena, arch, part->number) + 1
						: tapline_register_at(arch, part->number)->name);
	}
	return text + 1;
}

static void arguments_are_where_compilers_put_them(void **state)
{
	static const struct {
		const char *machine;
		bool in_kernel;
		const char *types, *places;
	} cases[] = {
		{ "x86_64", true, "iiliiiili", "rdi rsi rdx rcx r8 r9 +8 +16" },
		{ "x86_64", true, "Sis", "rsi rdx" },
		{ "x86_64", false, "iidi", "rdi xmm0 rsi" },
		{ "x86_64", false, "iisi", "rdi rsi rdx" },
		{ "x86_64", false, "mmhrf", "xmm0:rdi xmm1:xmm2 *rsi xmm3" },
		{ "x86_64", false, "riSe", "rsi +8 +40" },
		{ "x86_64", false, "edddddddhdd",
		  "xmm0 xmm1 xmm2 xmm3 xmm4 xmm5 xmm6 +8 xmm7 +24" },
		{ "i686", true, "iiiii", "eax edx ecx +4" },
		{ "i686", true, "iili", "eax edx:ecx +4" },
		{ "i686", true, "iiili", "eax edx +4 +12" },
		{ "i686", false, "iildi", "+4 +8 +16 +24" },
		{ "i686", false, "Si", "+8" },
		{ "armv7l", true, "iilii", "r0 r2:r3 +0 +4" },
		{ "armv7l", true, "iiiili", "r0 r1 r2 +0 +8" },
		{ "armv7l", true, "iiiiiil", "r0 r1 r2 r3 +0 +8" },
		{ "armv7l", true, "sl", "r2:r3" },
		{ "armv7l", true, "iisi", "r0 ? ?" },
		{ "armv7l", false, "ifdfi", "d0 d1 s1 r0" },
		{ "armv7l", false, "hihm", "r0 d0:s1:d1 r2:r3" },
		{ "aarch64", true, "Siliiiiiili", "x0 x1 x2 x3 x4 x5 x6 x7 +0 +8" },
		{ "aarch64", false, "idihSme", "v0 x0 v1:v2:v3 *x1 x2:x3 v4" },
	};
	struct arena arena = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(places_of(&arena, arch_named(state, cases[i].machine),
		                              cases[i].in_kernel, cases[i].types),
		                    cases[i].places);
	arena_release(&arena);
}

#define CODE(kernel, at, symbol, text)                                                             \
	{                                                                                          \
		.size = sizeof(struct tapline_code), .in_kernel = (kernel), .address = (at),       \
		.symbol_value = (symbol), .bytes = (const unsigned char *)(text),                  \
		.length = sizeof(text) - 1                                                         \
	}

static void harmful_sites_are_refused_with_the_reason(void **state)
{
	static const struct {
		const char *machine;
		struct tapline_code code;
		const char *reason;
	} cases[] = {
		{ "armv7l", CODE(false, 0x1000, 0x1001, "\x80\xb5"), "Thumb" },
		{ "armv7l", CODE(false, 0x1002, 0x1001, "\x80\xb5"), "Thumb" },
		{ "armv7l", CODE(true, 0x1002, 0x1001, "\x80\xb5"), NULL },
		{ "armv7l", CODE(false, 0x1004, 0x1000, "\x10\x40\x2d\xe9"), NULL },
		{ "armv7l", CODE(true, 0x1002, 0x1000, ""), "boundary" },
		{ "aarch64", CODE(true, 0x1004, 0x1000, ""), "ftrace" },
		{ "aarch64", CODE(true, 0x1004, 0x1000, "\x1f\x20\x03\xd5\x3f\x23\x03\xd5"),
		  "ftrace" },
		{ "aarch64", CODE(true, 0x1004, 0x1000, "\x1f\x20\x03\xd5\x1f\x20\x03\xd5"), NULL },
		{ "aarch64", CODE(false, 0x1004, 0x1000, "\x1f\x20\x03\xd5\x3f\x23\x03\xd5"),
		  NULL },
		{ "aarch64", CODE(false, 0x1008, 0x1000, "\x20\x7c\x5f\x88"), "exclusive" },
		{ "x86_64", CODE(false, 0x1000, 0x1000, "\xf0\xff\x07"), "lock" },
		{ "x86_64", CODE(true, 0x1000, 0x1000, "\xf0\xff\x07"), NULL },
		{ "x86_64", CODE(false, 0x1000, 0x1000, "\xc5\xfe\x7f\x07"), "AVX" },
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\xc5\xfe\x6f\x07"),
		  "never fires" },                                                   /* vmovdqu */
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\xc5\xfe\x10\x07"), NULL }, /* vmovss */
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\xc5\xf8\xc2\xc1\x00"),
		  "AVX" }, /* vcmpps */
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\x0f\x1f\x44\x00\x00"),
		  "red zone" },                                                        /* nopl */
		{ "i686", CODE(false, 0x1010, 0x1000, "\x0f\x1f\x44\x00\x00"), NULL }, /* nopl */
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\x0f\x1f\x40\x00"), NULL },   /* nopl */
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\x0f\x05"), "system call" },  /* syscall */
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\xf3\xa4"), "repeat" },   /* rep movsb */
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\xf3\xc3"), NULL },       /* repz ret */
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\x49\x90"), "exchange" }, /* xchg */
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\x9c"), "trap flag" },    /* pushf */
		{ "x86_64", CODE(false, 0x1010, 0x1000, "\x66\x66\x48\xe8\x00\x00\x00\x00"),
		  "never fires" }, /* call */
		{ "x86_64", CODE(true, 0x1010, 0x1000, "\x2e\xe8\x00\x00\x00\x00"),
		  "middle" },                                                   /* cs call */
		{ "x86_64", CODE(true, 0x1010, 0x1000, "\xff\xd0"), "middle" }, /* call *%rax */
		{ "x86_64", CODE(true, 0x1010, 0x1000, "\xe8\x00\x00\x00\x00"), NULL }, /* call */
		{ "x86_64", CODE(true, 0x1010, 0x1000, "\xc5\xf8\x77"), "AVX" },  /* vzeroupper */
		{ "x86_64", CODE(true, 0x1010, 0x1000, "\xe2\xfe"), "loop" },     /* loop */
		{ "x86_64", CODE(true, 0x1010, 0x1000, "\xfb\xf4"), "wait" },     /* sti; hlt */
		{ "x86_64", CODE(true, 0x1010, 0x1000, "\xfb\xc3"), NULL },       /* sti; ret */
		{ "x86_64", CODE(true, 0x1010, 0x1000, "\x0f\x0b"), "trap" },     /* ud2 */
		{ "i686", CODE(true, 0x1010, 0x1000, "\xc2\x04\x00"), "return" }, /* ret $4 */
		{ "armv7l", CODE(true, 0x1010, 0x1000, "\x01\x20\x82\xe2\x92\x1f\x83\xe1"),
		  "exclusive" }, /* add; strex */
		{ "armv7l", CODE(true, 0x1010, 0x1000, "\x01\x20\x82\xe2\x9f\x2f\x93\xe1"),
		  NULL }, /* add; ldrex */
		{ "armv7l", CODE(false, 0x1010, 0x1000, "\x02\x8b\x2d\xed"), "cannot" }, /* vpush */
		{ "armv7l", CODE(false, 0x1010, 0x1000, "\x10\x80\xbd\xe8"), NULL },     /* pop */
		{ "armv7l", CODE(false, 0x1010, 0x1000, "\x04\xfc\xbc\xe5"), NULL },    /* ldr pc */
		{ "armv7l", CODE(true, 0x1010, 0x1000, "\x5b\xf0\x7f\xf5"), "cannot" }, /* dmb */
		{ "armv7l", CODE(true, 0x1010, 0x1000, "\x00\xf0\x20\xe3"), NULL },     /* nop */
		{ "aarch64", CODE(false, 0x1010, 0x1000, "\x00\x04\x00\x11\x20\x7c\x02\x88"),
		  "exclusive" }, /* add; stxr */
		{ "aarch64", CODE(false, 0x1010, 0x1000, "\x40\x00\x00\x58"),
		  "change" }, /* ldr x0,literal */
		{ "aarch64", CODE(true, 0x1010, 0x1000, "\x40\x00\x00\x58"),
		  NULL }, /* ldr x0,literal */
		{ "aarch64", CODE(false, 0x1010, 0x1000, "\xbf\x23\x03\xd5"),
		  "cannot" },                                                         /* autiasp */
		{ "aarch64", CODE(false, 0x1010, 0x1000, "\x3f\x23\x03\xd5"), NULL }, /* paciasp */
		{ "aarch64", CODE(false, 0x1010, 0x1000, "\xff\x0b\x5f\xd6"),
		  "cannot" },                                                         /* retaa */
		{ "aarch64", CODE(false, 0x1010, 0x1000, "\xc0\x03\x5f\xd6"), NULL }, /* ret */
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct tapline_error error = { 0 };
		int result =
			arch_named(state, cases[i].machine)->check_site(&cases[i].code, &error);

		assert_int_equal(result, cases[i].reason ? -1 : 0);
		if (cases[i].reason)
			assert_non_null(strstr(error.message, cases[i].reason));
	}
}

static void branches_tell_whether_they_may_fall_through(void **state)
{
	static const struct {
		const char *machine;
		struct tapline_code code;
		uint32_t flow;
		bool conditional;
		uint64_t target;
	} cases[] = {
		{ "x86_64", CODE(false, 0x1000, 0, "\x74\xfc"), TAPLINE_FLOW_JUMP, true, 0xffe },
		{ "x86_64", CODE(false, 0x1000, 0, "\x3e\xff\xe0"), TAPLINE_FLOW_JUMP, false, 0 },
		{ "x86_64", CODE(false, 0, 0, "\x0f\x1f\x44\0\0"), TAPLINE_FLOW_NOP, false, 0 },
		{ "x86_64", CODE(false, 0, 0, "\xf3\x90"), TAPLINE_FLOW_NEXT, false, 0 },
		{ "i686", CODE(false, 0, 0, "\xe9\xf0\xff\xff\xff"), TAPLINE_FLOW_JUMP, false,
		  0xfffffff5 },
		{ "armv7l", CODE(false, 0, 0, "\x10\x80\xbd\x08"), TAPLINE_FLOW_RETURN, true, 0 },
		{ "armv7l", CODE(false, 0x1000, 1, "\x08\xb1"), TAPLINE_FLOW_JUMP, true, 0x1006 },
		{ "aarch64", CODE(false, 0x1000, 0, "\x40\0\0\x36"), TAPLINE_FLOW_JUMP, true,
		  0x1008 },
		{ "aarch64", CODE(false, 0, 0, "\xff\x0b\x5f\xd6"), TAPLINE_FLOW_RETURN, false, 0 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct tapline_instruction instruction = { .size = sizeof(instruction) };

		assert_true(
			arch_named(state, cases[i].machine)->decode(&cases[i].code, &instruction));
		assert_int_equal(instruction.length, cases[i].code.length);
		assert_int_equal(instruction.flow, cases[i].flow);
		assert_int_equal(instruction.conditional, cases[i].conditional);
		assert_int_equal(instruction.has_target ? instruction.target : 0, cases[i].target);
	}
}

/* The names of the registers written, then "memory"; or "?". */
static const char *effects_of(struct arena *arena, const struct tapline_arch *arch,
                              const struct tapline_instruction *instruction)
{
	const char *text = "";

	if (!instruction->knows_effects)
		return "?";
	for (uint32_t i = 0; i < arch->register_count; i++)
		if (instruction->writes >> i & 1)
			text = arena_format(arena, "%s %s", text,
			                    tapline_register_at(arch, i)->name);
	text = arena_format(arena, "%s%s", text, instruction->writes_memory ? " memory" : "");
	return text + (*text == ' ');
}

static void arm_tells_which_floats_change(void **state)
{
	static const struct {
		struct tapline_code code;
		uint32_t singles;
		const char *effects;
	} cases[] = {
		/* vmov s14, r0 */
		{ CODE(false, 0x1000, 0x1000, "\x10\x0a\x07\xee"), 0x4000, "" },
		/* vmov r2, s3 */
		{ CODE(false, 0x1000, 0x1000, "\x90\x2a\x11\xee"), 0x0, "r2" },
		/* vcvt.f64.f32 d1, s2 */
		{ CODE(false, 0x1000, 0x1000, "\xc1\x1a\xb7\xee"), 0xc, "" },
		/* vcvt.f32.f64 s3, d7 */
		{ CODE(false, 0x1000, 0x1000, "\xc7\x1b\xf7\xee"), 0x8, "" },
		/* vcvt.s32.f64 s1, d2 */
		{ CODE(false, 0x1000, 0x1000, "\xc2\x0b\xfd\xee"), 0x2, "" },
		/* vcvt.f64.s32 d2, s1 */
		{ CODE(false, 0x1000, 0x1000, "\xe0\x2b\xb8\xee"), 0x30, "" },
		/* vmla.f64 d1, d7, d0 */
		{ CODE(false, 0x1000, 0x1000, "\x00\x1b\x07\xee"), 0xc, "" },
		/* vadd.f32 s5, s0, s1 */
		{ CODE(false, 0x1000, 0x1000, "\x20\x2a\x70\xee"), 0x20, "" },
		/* vmov.f64 d17, d0 */
		{ CODE(false, 0x1000, 0x1000, "\x40\x1b\xf0\xee"), 0x80000000, "" },
		/* vcmpe.f64 d0, d1 */
		{ CODE(false, 0x1000, 0x1000, "\xc1\x0b\xb4\xee"), 0x0, "" },
		/* vmrs APSR_nzcv, fpscr */
		{ CODE(false, 0x1000, 0x1000, "\x10\xfa\xf1\xee"), 0x0, "" },
		/* vmov d1, r0, r1 */
		{ CODE(false, 0x1000, 0x1000, "\x11\x0b\x41\xec"), 0xc, "" },
		/* vmov r0, r1, d3 */
		{ CODE(false, 0x1000, 0x1000, "\x13\x0b\x51\xec"), 0x0, "r0 r1" },
		/* vldr s7, [r1, #4] */
		{ CODE(false, 0x1000, 0x1000, "\x01\x3a\xd1\xed"), 0x80, "" },
		/* vstr d0, [r1] */
		{ CODE(false, 0x1000, 0x1000, "\x00\x0b\x81\xed"), 0x0, "memory" },
		/* vpop {d8-d9} */
		{ CODE(false, 0x1000, 0x1000, "\x04\x8b\xbd\xec"), 0xf0000, "sp" },
	};
	const struct tapline_arch *arch = arch_named(state, "armv7l");
	struct arena arena = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct tapline_instruction instruction = { .size = sizeof(instruction) };

		assert_true(arch->decode(&cases[i].code, &instruction));
		assert_int_equal(~instruction.keeps_floats, cases[i].singles);
		assert_string_equal(effects_of(&arena, arch, &instruction), cases[i].effects);
	}
	arena_release(&arena);
}

static void instructions_tell_what_they_change(void **state)
{
#define AT(text) CODE(false, 0x1000, 0x1000, text)
	static const struct {
		const char *machine;
		struct tapline_code code;
		const char *effects;
		uint32_t pops;
		uint64_t data_address;
	} cases[] = {
		{ "x86_64", AT("\x48\x39\xc7"), "", 0, 0 },                   /* cmp */
		{ "x86_64", AT("\x49\x89\xfc"), "r12", 0, 0 },                /* mov %rdi,%r12 */
		{ "x86_64", AT("\x88\xc4"), "rax", 0, 0 },                    /* mov %al,%ah */
		{ "x86_64", AT("\x40\x88\xc6"), "rsi", 0, 0 },                /* mov %al,%sil */
		{ "x86_64", AT("\x41\x5d"), "rsp r13", 0, 0 },                /* pop */
		{ "x86_64", AT("\xff\x37"), "rsp memory", 0, 0 },             /* push */
		{ "x86_64", AT("\xf0\xff\x07"), "memory", 0, 0 },             /* lock incl */
		{ "x86_64", AT("\x48\x8d\x05\x10\0\0\0"), "rax", 0, 0x1017 }, /* lea */
		{ "x86_64", AT("\xc5\xfe\x6f\x07"), "", 0, 0 },               /* vmovdqu, a load */
		{ "x86_64", AT("\xc5\xfe\x7f\x07"), "memory", 0, 0 },         /* and a store */
		{ "x86_64", AT("\xc5\x7d\xd7\xc1"), "r8", 0, 0 },             /* vpmovmskb */
		{ "x86_64", AT("\x0f\x05"), "?", 0, 0 },                      /* syscall */
		{ "x86_64", AT("\xf3\xc3"), "", 8, 0 },                       /* repz ret */
		{ "i686", AT("\xc2\x04\0"), "", 4, 0 },                       /* ret $4 */
		{ "armv7l", AT("\x1e\xff\x2f\xe1"), "", 0, 0 },               /* bx lr */
		{ "armv7l", AT("\x11\x80\xbd\xe8"), "r0 r4", 12, 0 },         /* pop {r0,r4,pc} */
		{ "armv7l", AT("\x04\xf0\x9d\xe4"), "", 4, 0 },               /* ldr pc,[sp],#4 */
		{ "armv7l", AT("\x00\xa8\x9d\xe8"), "fp sp", 0, 0 },       /* ldm sp,{fp,sp,pc} */
		{ "armv7l", AT("\x10\x40\x2d\xe9"), "sp memory", 0, 0 },   /* push */
		{ "armv7l", AT("\x04\x30\x9f\xe5"), "r3", 0, 0x100c },     /* ldr r3,[pc,#4] */
		{ "aarch64", AT("\xfd\x7b\xc1\xa8"), "x29 x30 sp", 0, 0 }, /* ldp */
		{ "aarch64", AT("\x1f\x00\x00\xf1"), "", 0, 0 },           /* cmp */
		{ "aarch64", AT("\xff\x43\x00\x91"), "sp", 0, 0 },         /* add sp */
		{ "aarch64", AT("\x40\x00\x00\x10"), "x0", 0, 0x1008 },    /* adr */
	};
	struct arena arena = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const struct tapline_arch *arch = arch_named(state, cases[i].machine);
		struct tapline_instruction instruction = { .size = sizeof(instruction) };

		assert_true(arch->decode(&cases[i].code, &instruction));
		assert_string_equal(effects_of(&arena, arch, &instruction), cases[i].effects);
		assert_int_equal(instruction.pops, cases[i].pops);
		assert_int_equal(instruction.data_address, cases[i].data_address);
	}
	arena_release(&arena);
}

static void stubs_name_the_pointer_that_they_jump_through(void **state)
{
	static const struct {
		const char *machine;
		struct tapline_code code;
		uint64_t slot;
	} cases[] = {
		{ "x86_64", AT("\xff\x25\x02\x20\0\0"), 0x3008 },
		{ "x86_64", AT("\xf3\x0f\x1e\xfa\xf2\xff\x25\x05\x20\0\0"), 0x3010 },
		{ "x86_64", AT("\xff\x15\x02\x20\0\0"), 0 },
		{ "i686", AT("\xff\x25\x08\x30\0\0"), 0x3008 },
		{ "i686", AT("\xff\xa3\x0c\0\0\0"), 0 },
		{ "armv7l", AT("\x00\xc6\x8f\xe2\x10\xca\x8c\xe2\x04\xfc\xbc\xe5"), 0x11c0c },
		{ "armv7l", AT("\x04\xfc\xbc\xe5"), 0 },
		{ "aarch64", AT("\x10\x01\0\x90\x11\x06\x40\xf9\x10\x22\0\x91\x20\x02\x1f\xd6"),
		  0x21008 },
		{ "aarch64", AT("\x20\x02\x1f\xd6"), 0 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		uint64_t slot;
		bool is_stub =
			arch_named(state, cases[i].machine)->jump_slot(&cases[i].code, &slot);

		assert_int_equal(is_stub ? slot : 0, cases[i].slot);
	}
}

static void flags_decide_conditional_jumps(void **state)
{
	const struct tapline_arch *arch = arch_named(state, "x86_64");
	const struct tapline_code not_equal = AT("\x75\x10"), less = AT("\x0f\x8c\0\0\0\0"),
				  loop = AT("\xe2\x10");
	bool taken;

	assert_true(arch->jump_is_taken(&not_equal, 0x202, &taken) && taken);
	assert_true(arch->jump_is_taken(&not_equal, 0x246, &taken) && !taken);
	assert_true(arch->jump_is_taken(&less, 0x282, &taken) && taken);
	assert_true(arch->jump_is_taken(&less, 0xa82, &taken) && !taken);
	assert_false(arch->jump_is_taken(&loop, 0, &taken));
}

static void decoders_stay_within_any_bytes(void **state)
{
	uint64_t seed = 1;

	for (unsigned round = 0; round < 200000; round++) {
		const struct tapline_arch *arch = arch_named(state, machines[round % 4]);
		size_t length = next_random(&seed) % 18;
		unsigned char *bytes = heap_alloc(length, 1);
		struct tapline_code code = { .size = sizeof(code),
			                     .symbol_value = round / 4 % 2,
			                     .bytes = bytes,
			                     .length = length };
		struct tapline_instruction instruction = { .size = sizeof(instruction) };

		for (size_t i = 0; i < length; i++)
			bytes[i] = (unsigned char)next_random(&seed);
		arch->ends_with_call(&code);
		if (arch->decode(&code, &instruction)) {
			assert_in_range(instruction.length, 1, length);
			code.length = instruction.length - 1;
			assert_false(arch->decode(&code, &instruction));
		}
		free(bytes);
	}
}

static void code_addresses_lose_mode_bits_and_signatures(void **state)
{
	const struct tapline_arch *arm64 = arch_named(state, "aarch64");

	assert_int_equal(arch_named(state, "armv7l")->code_address(0x1235), 0x1234);
	assert_int_equal(arm64->strip_signature(0x002faaaa12345678, 48), 0xaaaa12345678);
	assert_int_equal(arm64->strip_signature(0x002fab7f12345678, 39), 0x7f12345678);
	assert_int_equal(arm64->strip_signature(0x007faaaa12345678, 52), 0xfaaaa12345678);
	assert_int_equal(arm64->strip_signature(0x31c5800008123456, 47), 0xffff800008123456);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(registers_are_told_apart),
		cmocka_unit_test(perf_indexes_are_those_that_kernels_sample),
		cmocka_unit_test(arguments_are_where_compilers_put_them),
		cmocka_unit_test(harmful_sites_are_refused_with_the_reason),
		cmocka_unit_test(branches_tell_whether_they_may_fall_through),
		cmocka_unit_test(instructions_tell_what_they_change),
		cmocka_unit_test(arm_tells_which_floats_change),
		cmocka_unit_test(stubs_name_the_pointer_that_they_jump_through),
		cmocka_unit_test(flags_decide_conditional_jumps),
		cmocka_unit_test(decoders_stay_within_any_bytes),
		cmocka_unit_test(code_addresses_lose_mode_bits_and_signatures),
	};

	return cmocka_run_group_tests(tests, open_registry, close_registry);
}
