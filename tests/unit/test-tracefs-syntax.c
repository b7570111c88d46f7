/* SPDX-License-Identifier: MIT */
/* What the tracefs backend says to the kernel: definitions, layouts and filters. */
#include "common/tracefs/filter.h"
#include "common/tracefs/owner.h"
#include "common/tracefs/render.h"
#include "unit/tracefs-sites.h"

static struct made_site made, other;
static struct tapline_error error;

static const char *rendered(void)
{
	static struct line line;
	struct tapline_definition definition = { sizeof(definition), "probe", "f", &made.site };

	return render_definition(&definition, &line, &error) == 0 ? line.text : error.message;
}

static struct tapline_capture *named(struct tapline_capture *capture, const char *name,
                                     uint32_t notation, uint32_t length)
{
	capture->name = name;
	capture->notation = notation;
	capture->length = length;
	return capture;
}

static void a_kernel_definition_is_laid_out_as_perf_does(void **state)
{
	struct tapline_capture *capture;

	make_site(&made, arch_named(state, "x86_64"), TAPLINE_OBJECT_KERNEL);
	named(add_capture(&made, TAPLINE_STORE_NUMBER, "dx"), "count", TAPLINE_NOTATION_UNSIGNED,
	      8);
	capture = add_load(add_capture(&made, TAPLINE_STORE_STRING, "di"), -24, 8);
	named(capture, "name", TAPLINE_NOTATION_STRING, 0)->space = TAPLINE_SPACE_USER;
	capture =
		named(add_capture(&made, TAPLINE_STORE_BYTES, "si"), "a", TAPLINE_NOTATION_HEX, 8);
	capture->element_count = 4;
	capture = add_load(add_capture(&made, TAPLINE_STORE_NUMBER, "si"), 4, 4);
	named(capture, "b", TAPLINE_NOTATION_BITFIELD, 4)->bit_width = 3;
	add_op(add_capture(&made, TAPLINE_STORE_NUMBER, NULL), TAPLINE_OP_STACK_SLOT, 2);
	add_capture(&made, TAPLINE_STORE_COMM, NULL);
	assert_string_equal(rendered(), "p:probe/f _stext+4096 count=%dx:u64 "
	                                "name=+u0(-24(%di)):string a=+0(%si):x16[4] "
	                                "b=+4(%si):b3@0/32 $stack2 $comm");
}

static void a_global_of_a_program_is_found_from_the_site(void **state)
{
	make_site(&made, arch_named(state, "x86_64"), TAPLINE_OBJECT_PROGRAM);

	struct tapline_place global = { .object = &made.object, .address = 0x404000 };
	struct tapline_capture *capture = add_capture(&made, TAPLINE_STORE_NUMBER, NULL);

	add_op(capture, TAPLINE_OP_ADDRESS, 0)->place = &global;
	named(add_load(capture, 4, 4), "g", TAPLINE_NOTATION_SIGNED, 4);
	made.site.semaphore_offset = 0x3000;
	assert_string_equal(rendered(), "p:probe/f /app:0x1130(0x3000) g=@+16388:s32");
	made.object.path = "/my app";
	assert_non_null(strstr(rendered(), "no space"));
}

static void what_the_syntax_lacks_is_refused(void **state)
{
	const struct tapline_arch *arch = arch_named(state, "x86_64");
	struct tapline_capture *capture;

	make_site(&made, arch, TAPLINE_OBJECT_KERNEL);
	add_load(add_load(add_capture(&made, TAPLINE_STORE_NUMBER, "di"), 0, 4), 0, 4);
	assert_non_null(strstr(rendered(), "only whole pointers"));

	make_site(&made, arch, TAPLINE_OBJECT_KERNEL);
	capture = add_capture(&made, TAPLINE_STORE_NUMBER, "di");
	for (int i = 0; i < 9; i++)
		add_load(capture, 1000, 8);
	assert_non_null(strstr(rendered(), "63 characters"));
	for (int i = 0; i < 6; i++)
		add_load(capture, 0, 8);
	assert_non_null(strstr(rendered(), "14 nested loads"));

	make_site(&made, arch, TAPLINE_OBJECT_KERNEL);
	add_op(add_capture(&made, TAPLINE_STORE_NUMBER, "di"), TAPLINE_OP_ADD, 0);
	assert_non_null(strstr(rendered(), "must be computed"));

	make_site(&made, arch, TAPLINE_OBJECT_KERNEL);
	for (int i = 0; i < 129; i++)
		add_capture(&made, TAPLINE_STORE_NUMBER, "di");
	assert_non_null(strstr(rendered(), "the kernel takes 128"));
}

static void only_our_own_groups_are_taken_for_traces(void **state)
{
	(void)state;
	assert_true(owner_is_trace_group("tapline_42_0badcafe"));
	assert_false(owner_is_trace_group("tapline_42"));
	assert_false(owner_is_trace_group("tapline__0badcafe"));
	assert_false(owner_is_trace_group("tapline_42_0badcafe_mine"));
	assert_false(owner_is_trace_group("probe_tapline"));
}

struct laid_out {
	struct recipe recipes[2];
	struct event_list events;
	struct line line;
};

static void lay_out(struct laid_out *out, const struct tapline_arch *kernel)
{
	struct recipe_options options = { kernel, 256, true, true, NULL };
	const struct tapline_site *sites[] = { &made.site, &other.site };

	out->events = (struct event_list){ 0 };
	for (uint32_t i = 0; i < 2; i++) {
		assert_int_equal(recipe_make(&out->recipes[i], sites[i], NULL, &options, &error),
		                 0);
		filter_prepare(&out->recipes[i]);
		out->recipes[i].parts[0].id = i;
		assert_int_equal(layout_place(&out->events, &out->recipes[i], &error), 0);
	}
	for (uint32_t i = 0; i < out->events.count; i++)
		layout_finish(out->events.items[i]);
}

static void release(struct laid_out *out)
{
	layout_release(&out->events);
	recipe_release(&out->recipes[0]);
	recipe_release(&out->recipes[1]);
}

static const char *arguments_of(struct laid_out *out, const struct part *part, bool primer)
{
	line_clear(&out->line);
	layout_write_arguments(part, primer, &out->line);
	assert_false(out->line.overflowed);
	return out->line.text;
}

static const char *filter_of(struct laid_out *out)
{
	line_clear(&out->line);
	filter_write(out->events.items[0], &out->line);
	return out->line.text;
}

static const struct tapline_arch *make_both(void **state, const char *machine, uint32_t kind)
{
	const struct tapline_arch *arch = arch_named(state, machine);

	make_site(&made, arch, kind);
	make_site(&other, arch, kind);
	return arch;
}

static void unlike_sites_are_padded_into_one_event(void **state)
{
	const struct tapline_arch *arch = make_both(state, "x86_64", TAPLINE_OBJECT_PROGRAM);
	struct laid_out out;

	add_load(add_capture(&made, TAPLINE_STORE_NUMBER, "di"), 12, 4);
	add_load(add_capture(&other, TAPLINE_STORE_NUMBER, "sp"), 8, 2);
	other.place.object = &made.object;
	lay_out(&out, arch);
	assert_int_equal(out.events.count, 1);
	assert_string_equal(arguments_of(&out, out.recipes[0].parts, false),
	                    " id=\\0:u32 f4=%di:u64 fc=+999999999(+8(%di)):u64 f14=+0(@8):u64 "
	                    "f1c=+12(%di):u32 f20=\\0:u16 f22=\\0:u16");
	assert_string_equal(
		arguments_of(&out, out.recipes[0].parts, true),
		" id=\\2147483648:u32 f4=\\0:u64 fc=\\0x7ab1c5e9d2f0486b:u64 f14=%di:u64 "
		"f1c=\\0:u32 f20=\\0:u16 f22=\\0:u16");
	assert_string_equal(
		arguments_of(&out, out.recipes[1].parts, false),
		" id=\\1:u32 f4=\\0:u64 fc=\\0:u64 f14=\\0:u64 f1c=\\0:u32 f20=+8(%sp):u16 "
		"f22=\\0:u16");
	assert_false(out.recipes[1].parts[0].needs_primer);
	assert_string_equal(filter_of(&out), "id<2147483648");
	release(&out);
}

static unsigned occurrences(const char *text, const char *piece)
{
	unsigned count = 0;

	for (; (text = strstr(text, piece)); text++)
		count++;
	return count;
}

static void add_random_captures(struct made_site *site, uint64_t *seed)
{
	for (uint64_t left = next_random(seed) % MAX_CAPTURES; left > 0; left--) {
		uint32_t store = TAPLINE_STORE_NUMBER + (uint32_t)(next_random(seed) % 8 / 3);
		struct tapline_capture *capture = add_capture(site, store, "r12");
		uint64_t longest = next_random(seed) % 4 ? 40 : MAX_CAPTURE_BYTES;

		for (uint64_t depth = next_random(seed) % 6; depth > 0; depth--)
			add_load(capture, (int64_t)(next_random(seed) % 2000), 8);
		if (store == TAPLINE_STORE_BYTES)
			capture->length = 1 + (uint32_t)(next_random(seed) % longest);
	}
}

static void no_probe_exceeds_a_limit_of_the_kernel(void **state)
{
	uint64_t seed = 1;
	struct laid_out out;

	for (int round = 0; round < 20; round++) {
		bool in_program = round % 2;
		const struct tapline_arch *arch =
			make_both(state, "x86_64",
		                  in_program ? TAPLINE_OBJECT_PROGRAM : TAPLINE_OBJECT_KERNEL);

		add_random_captures(&made, &seed);
		add_random_captures(&other, &seed);
		lay_out(&out, arch);
		for (uint32_t i = 0; i < out.recipes[0].part_count; i++) {
			const struct part *part = &out.recipes[0].parts[i];
			const char *text = arguments_of(&out, part, false);

			assert_in_range(occurrences(text, "="), 1, FETCH_MAX_ARGUMENTS);
			assert_in_range(occurrences(text, ":string"), 0, !in_program);
			assert_in_range(strlen(text), 1, LINE_LIMIT - 400);
			assert_in_range(part->event->fields_end - part->event->fields_start, 4,
			                FETCH_MAX_BYTES);
		}
		release(&out);
	}
}

static void an_arm_return_probe_uses_no_leftover_register(void **state)
{
	const struct tapline_arch *arch = make_both(state, "armv7l", TAPLINE_OBJECT_KERNEL);
	struct laid_out out;

	made.site.flags = TAPLINE_SITE_RETURN | TAPLINE_SITE_STACK;
	other.site.flags = TAPLINE_SITE_STACK;
	add_capture(&made, TAPLINE_STORE_NUMBER, "r0");
	add_load(add_capture(&made, TAPLINE_STORE_NUMBER, "sp"), 0, 4);
	add_capture(&made, TAPLINE_STORE_NUMBER, "lr");
	lay_out(&out, arch);
	assert_false(out.recipes[0].parts[0].event->class.has_stack);
	assert_true(out.recipes[1].parts[0].event->class.has_stack);
	assert_string_equal(arguments_of(&out, out.recipes[0].parts, false),
	                    " id=\\0:u32 f4=%r0:u32 f8=\\0:u32");
	release(&out);
}

static void a_filter_never_drops_what_it_cannot_test(void **state)
{
	const struct tapline_arch *arch = make_both(state, "x86_64", TAPLINE_OBJECT_KERNEL);
	struct tapline_condition less = {
		.test = TAPLINE_TEST_LESS, .width = 4, .is_signed = true, .number = (uint64_t)-5
	};
	struct tapline_condition second = { .test = TAPLINE_TEST_GLOB,
		                            .subject = TAPLINE_SUBJECT_COMM,
		                            .text = "dd*" };
	struct tapline_condition both = { .test = TAPLINE_TEST_OR,
		                          .left = &less,
		                          .right = &second };
	struct laid_out out;

	add_capture(&made, TAPLINE_STORE_NUMBER, "di");
	add_capture(&other, TAPLINE_STORE_NUMBER, "si");
	made.site.condition = other.site.condition = &both;
	lay_out(&out, arch);
	assert_string_equal(filter_of(&out), "(fc<-5||COMM~\"dd*\")");
	other.site.condition = NULL;
	assert_string_equal(filter_of(&out), "(id!=0||(fc<-5||COMM~\"dd*\"))");
	second.text = "*dd";
	assert_string_equal(filter_of(&out), "");
	both.test = TAPLINE_TEST_AND;
	assert_string_equal(filter_of(&out), "(id!=0||(fc<-5))");
	less.number = UINT64_C(1) << 31;
	assert_string_equal(filter_of(&out), "");
	release(&out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kernel_definition_is_laid_out_as_perf_does),
		cmocka_unit_test(a_global_of_a_program_is_found_from_the_site),
		cmocka_unit_test(what_the_syntax_lacks_is_refused),
		cmocka_unit_test(only_our_own_groups_are_taken_for_traces),
		cmocka_unit_test(unlike_sites_are_padded_into_one_event),
		cmocka_unit_test(no_probe_exceeds_a_limit_of_the_kernel),
		cmocka_unit_test(an_arm_return_probe_uses_no_leftover_register),
		cmocka_unit_test(a_filter_never_drops_what_it_cannot_test),
	};

	return cmocka_run_group_tests(tests, open_registry, close_registry);
}
