/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "spec/filter.h"
#include "spec/spec.h"
#include "unit/unit.h"

static struct arena arena;

static int release(void **state)
{
	(void)state;
	arena_release(&arena);
	return 0;
}

static struct probe_spec parse(const char *text)
{
	struct probe_spec spec;
	struct tapline_error error;

	if (spec_parse(&arena, text, &spec, &error) != 0)
		fail_msg("%s: %s", text, error.message);
	return spec;
}

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

/* KIND FUNCTION FILE NUMBER EXTRA */
static const char *show_point(const struct probe_point *point)
{
	static const char *const kinds[] = { "entry",   "return", "call",    "offset", "line",
		                             "pattern", "steps",  "address", "marker" };

	return arena_format(&arena, "%s %s%s %s %" PRIu64 " %s", kinds[point->kind],
	                    point->is_glob ? "glob:" : "", or_dash(point->function),
	                    or_dash(point->file), point->line + point->offset,
	                    or_dash(point->pattern ? point->pattern : point->provider));
}

/* In the language itself, with brackets around every operator. */
static const char *show(const struct expression *e)
{
	const char *operand = e->operand ? show(e->operand) : "";
	int64_t number = e->number;

	switch (e->kind) {
	case EXPRESSION_NAME:
		return e->file ? arena_format(&arena, "(%s@%s)", e->name, e->file) : e->name;
	case EXPRESSION_NUMBER:
		return arena_format(&arena, "(%" PRId64 ")", number);
	case EXPRESSION_MEMBER:
		return arena_format(&arena, "(%s.%s)", operand, e->name);
	case EXPRESSION_ARROW:
		return arena_format(&arena, "(%s->%s)", operand, e->name);
	case EXPRESSION_INDEX:
		return arena_format(&arena, "(%s[%s])", operand, show(e->other));
	case EXPRESSION_SUM:
	case EXPRESSION_DIFFERENCE:
		return arena_format(&arena, "(%s %c %s)", operand,
		                    e->kind == EXPRESSION_SUM ? '+' : '-', show(e->other));
	case EXPRESSION_CONTAINER_OF:
		return arena_format(&arena, "container_of(%s, %s)", operand, show(e->other));
	case EXPRESSION_DEREFERENCE:
		return arena_format(&arena, "(*%s)", operand);
	case EXPRESSION_ADDRESS_OF:
		return arena_format(&arena, "(&%s)", operand);
	case EXPRESSION_CAST:
		return arena_format(&arena, "((%s%.*s)%s)", e->name, (int)e->pointer_depth, "****",
		                    operand);
	case EXPRESSION_STACK_SLOT:
		return arena_format(&arena, "$stack%" PRId64, number);
	case EXPRESSION_ARGUMENT:
		return arena_format(&arena, "$arg%" PRId64, number);
	case EXPRESSION_REGISTER:
		return arena_format(&arena, "%%%s", e->name);
	case EXPRESSION_SYMBOL:
		return arena_format(&arena, "@%s%+" PRId64, e->name, number);
	case EXPRESSION_ABSOLUTE:
		return arena_format(&arena, "@%#" PRIx64, (uint64_t)number);
	case EXPRESSION_FILE_OFFSET:
		return arena_format(&arena, "@+%" PRId64, number);
	case EXPRESSION_FETCH:
		return arena_format(&arena, "%c%s%lld(%s)", number < 0 ? '-' : '+',
		                    e->user ? "u" : "", llabs(number), operand);
	case EXPRESSION_TEXT:
		return arena_format(&arena, "\\\"%s\"", e->name);
	case EXPRESSION_THIS_CPU:
		return arena_format(&arena, "this_cpu_ptr(%s)", operand);
	case EXPRESSION_CURRENT:
		return "$current";
	case EXPRESSION_RETVAL:
		return "$retval";
	case EXPRESSION_UID:
		return "$uid";
	case EXPRESSION_CGROUP:
		return "$cgroup";
	case EXPRESSION_COMM:
		return "$comm";
	case EXPRESSION_STACK:
		return "$stack";
	case EXPRESSION_PARAMS:
		return "$params";
	case EXPRESSION_VARS:
		return "$vars";
	}
	return "?";
}

static void points_are_understood(void **state)
{
	static const char *const cases[][2] = {
		{ "  vfs_read  ", "entry vfs_read - 0 -" },
		{ "f:0", "entry f - 0 -" },
		{ "f:010", "line f - 10 -" },
		{ "f+0x10", "offset f - 16 -" },
		{ "f%return", "return f - 0 -" },
		{ "f+0%return", "return f - 0 -" },
		{ "f@a.c%call", "call f a.c 0 -" },
		{ "f:*", "steps f - 0 -" },
		{ "f@fs/open.c:3", "line f fs/open.c 3 -" },
		{ "f:3@fs/open.c", "line f fs/open.c 3 -" },
		{ "f@c++/a.cc+4", "offset f c++/a.cc 4 -" },
		{ "fs/open.c:120", "line - fs/open.c 120 -" },
		{ "@fs/open.c:120", "line - fs/open.c 120 -" },
		{ "foo\\+bar.c:4", "line - foo+bar.c 4 -" },
		{ "main\\.run:4", "line main.run - 4 -" },
		{ "bake.isra.0:2", "line bake.isra.0 - 2 -" },
		{ "bake.cold", "entry bake.cold - 0 -" },
		{ "a.c;x=y+1;*", "pattern - a.c 0 x=y+1;*" },
		{ "f;\"a = b*\" n", "pattern f - 0 a = b*" },
		{ "f;a\\ =* n", "pattern f - 0 a\\ =*" },
		{ "vfs_[rw]*", "entry glob:vfs_[rw]* - 0 -" },
		{ "a\\*b", "entry a*b - 0 -" },
		{ "a\\*\\@*", "entry glob:a\\*@* - 0 -" },
		{ "malloc\\@GLIBC_2.2.5", "entry malloc@GLIBC_2.2.5 - 0 -" },
		{ "farm\\:\\:Silo\\:\\:fill", "entry farm::Silo::fill - 0 -" },
		{ "farm::Silo::fill:2", "line farm::Silo::fill - 2 -" },
		{ "farm::*", "entry glob:farm::* - 0 -" },
		{ "pour(char *, int) n", "entry pour(char *, int) - 0 -" },
		{ "Box<a::b, 2>::get%return", "return Box<a::b, 2>::get - 0 -" },
		{ "Box<*>::get", "entry glob:Box<*>::get - 0 -" },
		{ "V::operator+=%return", "return V::operator+= - 0 -" },
		{ "V::operator==", "entry V::operator== - 0 -" },
		{ "V::operator[]:1", "line V::operator[] - 1 -" },
		{ "V::operator<<+4", "offset V::operator<< - 4 -" },
		{ "0xffffffff81000000", "address - - 18446744071578845184 -" },
		{ "%sdt_libc:setjmp", "marker setjmp - 0 libc" },
		{ "sdt_libc:setjmp", "marker setjmp - 0 libc" },
		{ "%libc:mem*", "marker glob:mem* - 0 libc" },
		{ "%setjmp", "marker setjmp - 0 -" },
		{ "sdt_init:3", "line sdt_init - 3 -" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct probe_spec spec = parse(cases[i][0]);

		assert_string_equal(show_point(&spec.point), cases[i][1]);
		assert_null(spec.event);
	}
}

static void events_are_named(void **state)
{
	struct probe_spec spec = parse("sdt_io:rd=vfs_read:2 n=count");

	(void)state;
	assert_string_equal(spec.group, "sdt_io");
	assert_string_equal(spec.event, "rd");
	assert_string_equal(show_point(&spec.point), "line vfs_read - 2 -");
	assert_string_equal(spec.arguments.items[0].name, "n");
	assert_string_equal(spec.arguments.items[0].text, "n=count");
	spec = parse("eq=V::operator==");
	assert_null(spec.group);
	assert_string_equal(spec.event, "eq");
	assert_string_equal(spec.point.function, "V::operator==");
}

static void expressions_bind_as_in_c(void **state)
{
	static const char *const cases[][2] = {
		{ "a->b.c[2][i]", "((((a->b).c)[(2)])[i])" },
		{ "*a->b", "(*(a->b))" },
		{ "(*a).b", "((*a).b)" },
		{ "&a[-1]", "(&(a[(-1)]))" },
		{ "a[ p->n ]", "(a[(p->n)])" },
		{ "((struct sockaddr_in *)uaddr)->sin_port",
		  "(((struct sockaddr_in*)uaddr)->sin_port)" },
		{ "(const char * const *) p", "((char**)p)" },
		{ "(unsigned long)p->n", "((unsigned long)(p->n))" },
		{ "(u32)%di", "((u32)%di)" },
		{ "(p)->n", "(p->n)" },
		{ "farm::count", "farm::count" },
		{ "n@fs/a.c->x", "((n@fs/a.c)->x)" },
		{ "+8(-u0x10($stack))", "+8(-u16($stack))" },
		{ "@count.1-4", "@count.1-4" },
		{ "@jiffies", "@jiffies+0" },
		{ "@0xffffffff81000000", "@0xffffffff81000000" },
		{ "@+64", "@+64" },
		{ "+0(\\4096)", "+0((4096))" },
		{ "\\-1", "(-1)" },
		{ "\\\"a b\"", "\\\"a b\"" },
		{ "$retval->len", "($retval->len)" },
		{ "$current->pid", "($current->pid)" },
		{ "a+b-*c->d", "((a + b) - (*(c->d)))" },
		{ "a + -1", "(a + (-1))" },
		{ "a[i -1].0", "((a[(i - (1))]).__0)" },
		{ "(u8 *)(a+ 1)", "((u8*)(a + (1)))" },
		{ "container_of( p + 1, struct a , b.c[1] )->d",
		  "(container_of((p + (1)), (((((struct a*)(0))->b).c)[(1)]))->d)" },
		{ "this_cpu_ptr(p)[0]", "(this_cpu_ptr(p)[(0)])" },
		{ "$stack3", "$stack3" },
		{ "$arg2", "$arg2" },
		{ "$COMM", "$comm" },
		{ "$arg*", "$params" },
		{ "$vars", "$vars" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct probe_spec spec = parse(arena_format(&arena, "f%%return %s z", cases[i][0]));

		assert_int_equal(spec.arguments.count, 2);
		assert_string_equal(show(spec.arguments.items[0].expression), cases[i][1]);
	}
	assert_int_equal(parse("f (a) b").arguments.count, 2);
	assert_int_equal(parse("f a +8(%di) -1").arguments.count, 3);
}

static void types_are_understood(void **state)
{
	const struct argument_spec *a =
		parse("f a:x16[8] b:b3@4/32 c:ustring(9) d:string@user e@user:s g@user")
			.arguments.items;

	(void)state;
	assert_true(a[0].type.display == DISPLAY_HEX && a[0].type.width == 2);
	assert_int_equal(a[0].type.element_count, 8);
	assert_true(a[1].type.display == DISPLAY_BITFIELD && a[1].type.width == 4);
	assert_true(a[1].type.bit_width == 3 && a[1].type.bit_offset == 4);
	assert_true(a[2].type.display == DISPLAY_STRING && a[2].type.user && !a[2].user);
	assert_true(a[2].type.string_limit == 9 && a[3].type.string_limit == 0);
	assert_true(a[3].type.display == DISPLAY_STRING && !a[3].type.user && a[3].user);
	assert_true(a[4].type.display == DISPLAY_SIGNED && a[4].type.width == 0 && a[4].user);
	assert_true(a[5].type.display == DISPLAY_NATURAL && a[5].user && !a[5].expression->file);
}

static struct tapline_error refuse(const char *text)
{
	struct probe_spec spec;
	struct tapline_error error;

	if (spec_parse(&arena, text, &spec, &error) == 0)
		fail_msg("%s was accepted", text);
	return error;
}

static void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' lacks '%s'", text, part);
}

static void errors_point_at_the_column(void **state)
{
	static const char *const cases[][2] = {
		{ "", "column 1: expected a function" },
		{ "f:", "column 3: expected a line number" },
		{ "f:3x", "column 4: expected a digit" },
		{ "f:4294967297", "column 3: a line number can be at most" },
		{ "f:3+4", "column 4: only one of" },
		{ "f%ret", "column 2: expected %return or %call" },
		{ "f@a.c@b.c", "column 6: only one @FILE" },
		{ "f;", "column 3: expected a pattern" },
		{ "f\\", "column 3: expected a character" },
		{ "open.c", "column 7: a source file needs" },
		{ "open.c:0", "column 8: a file's lines count from 1" },
		{ "my-event=f", "column 3: the event's name" },
		{ ":e=f", "column 1: the group's name is empty" },
		{ "f a->", "column 6: expected a member" },
		{ "f a[1", "column 6: expected ']'" },
		{ "f a+", "column 5: expected a variable" },
		{ "f container_of(a,b)", "column 19: expected ','" },
		{ "f a:flags()", "column 11: expected the start of" },
		{ "f a,b", "column 4: expected the end" },
		{ "f a:u33", "column 5: there is no type" },
		{ "f a:b9@0/8", "column 5: the bitfield" },
		{ "f a:string(0)", "column 12: a string's limit" },
		{ "f a:u8[0]", "column 8: an array's length" },
		{ "f $retval", "column 3: there is no $retval" },
		{ "f $arg0", "column 3: arguments count from" },
		{ "f x=$vars", "column 5: $vars and $params must stand alone" },
		{ "f x=a x=b", "column 7: two arguments are named x" },
		{ "f \\\"a", "column 6: expected a closing quote" },
		{ "f 18446744073709551616", "column 3: a number can be at most" },
		{ "f \xc3\xa9 !", "column 5: expected a variable" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_contains(refuse(cases[i][0]).message, cases[i][1]);
	assert_string_equal(refuse("f\ta->").hint, "f a->\n     ^");
	assert_contains(refuse("f a:strng").hint, "did you mean string");
}

static const char *repeat(const char *start, const char *part, size_t count)
{
	string_list parts = { 0 };

	LIST_ADD(&arena, &parts, start);
	while (count-- > 0)
		LIST_ADD(&arena, &parts, part);
	return text_join(&arena, &parts, "");
}

static void limits_are_exact(void **state)
{
	(void)state;
	parse(repeat("f", " a", SPEC_MOST_ARGUMENTS));
	assert_contains(refuse(repeat("f", " a", SPEC_MOST_ARGUMENTS + 1)).message, "at most 256");
	parse(repeat("f a", "->b", SPEC_MOST_PARTS - 1));
	assert_contains(refuse(repeat("f a", "->b", SPEC_MOST_PARTS)).message, "at most 64");
	assert_contains(refuse(repeat("f ", "(", 9000)).message, "at most 64");
	parse(repeat("", "f", SPEC_MOST_BYTES));
	assert_contains(refuse(repeat("", "f", SPEC_MOST_BYTES + 1)).message, "limit of 16384");
}

static void line_ranges_are_checked(void **state)
{
	static const char *const cases[][2] = {
		{ "f", "f - 0 2147483647" },
		{ "f:3", "f - 3 2147483647" },
		{ "f@a.c:10+20", "f a.c 10 29" },
		{ "a.c:100-120", "- a.c 100 120" },
		{ "a::b:1-1", "a::b - 1 1" },
		{ "a.c:2147483647+1", "- a.c 2147483647 2147483647" },
		{ "a.c:2147483647+2", "the range goes beyond" },
		{ "a.c:1-4294967298", "can be at most" },
		{ "f:5-4", "ends before it starts" },
		{ "f:5+0", "ends before it starts" },
		{ "f%return", "expected FUNCTION or FILE" },
		{ ":3", "expected a function" },
	};
	struct line_range range;
	struct tapline_error error;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		if (spec_parse_line_range(&arena, cases[i][0], &range, &error) != 0)
			assert_contains(error.message, cases[i][1]);
		else
			assert_string_equal(
				arena_format(&arena, "%s %s %u %u", or_dash(range.function),
			                     or_dash(range.file), range.first, range.last),
				cases[i][1]);
}

static bool matches(const char *pattern, const char *line)
{
	return spec_pattern_matches(pattern, line, strcspn(line, "\n"));
}

static void patterns_ignore_white_space(void **state)
{
	(void)state;
	assert_true(matches("a=*", "\ta == b;"));
	assert_true(matches("r q\\ = cpu_rq*", "  rq=cpu_rq(cpu);"));
	assert_true(matches("x\\[[0-9]\\]=\\*p;", "x[3] = *p;\r\nnext"));
	assert_false(matches("a=*", "ba = 1;"));
	assert_false(matches("a=1", "a = 1;"));
	assert_false(matches("x=\\*p;", "x = up;"));
}

/* Which of four names pass. */
static const char *filtered(const char *text)
{
	static const char *const names[] = { "foo", "bar", "foobar", "fizzbar" };
	struct tapline_error error;
	const struct filter *filter = filter_parse(&arena, text, &error);
	string_list passed = { 0 };

	if (!filter)
		return arena_string(&arena, error.message);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (filter_matches(filter, names[i]))
			LIST_ADD(&arena, &passed, names[i]);
	return text_join(&arena, &passed, " ");
}

static void filters_combine_globs(void **state)
{
	(void)state;
	assert_string_equal(filtered("!foo* & *bar"), "bar fizzbar");
	assert_string_equal(filtered("foo|f*&*bar"), "foo foobar fizzbar");
	assert_string_equal(filtered(" ( bar | foo* ) & !!f[!i]? "), "foo");
	assert_string_equal(filtered("!(foo|bar)"), "foobar fizzbar");
	assert_contains(filtered("(foo"), "column 5: expected ')'");
	assert_contains(filtered("foo bar"), "column 5: expected '&' or '|'");
	assert_contains(filtered(repeat("", "!", 100)), "at most 64 deep");
}

static unsigned pick(unsigned *seed, size_t count)
{
	return (unsigned)rand_r(seed) / 16 % (unsigned)count;
}

static const char *random_expression(unsigned *seed, unsigned depth)
{
	static const char *const leaves[] = { "a",     "$retval",     "%ax",    "(-7)",
		                              "$arg3", "(n@dir/a.c)", "@sym+8", "$stack2" };
	static const char *const forms[][2] = {
		{ "(", ".m)" },  { "(", "->m)" },          { "(*", ")" },    { "(&", ")" },
		{ "(a[", "])" }, { "((struct s**)", ")" }, { "((u8)", ")" }, { "-u4(", ")" },
	};

	if (depth == 0)
		return leaves[pick(seed, COUNT_OF(leaves))];
	const char *const *form = forms[pick(seed, COUNT_OF(forms))];

	return arena_format(&arena, "%s%s%s", form[0], random_expression(seed, depth - 1), form[1]);
}

static void random_expressions_survive_a_round_trip(void **state)
{
	(void)state;
	for (unsigned round = 0, seed = 1; round < 3000; round++) {
		const char *text = random_expression(&seed, round % 12);
		struct probe_spec spec = parse(arena_format(&arena, "f%%call %s", text));

		assert_int_equal(spec.arguments.count, 1);
		assert_string_equal(show(spec.arguments.items[0].expression), text);
		arena_reset(&arena);
	}
}

static void damaged_probes_are_parsed_or_pointed_at(void **state)
{
	static const char alphabet[] = " \\:;@+%=*&()[]<>\"$.-0xa\xc3";
	struct probe_spec spec;
	struct tapline_error error;

	(void)state;
	for (unsigned round = 0, seed = 2; round < 20000; round++) {
		char text[] =
			"g:e=V::f@a.c:3 n=((struct s *)p)->a[i].b:b3@4/32 +u8(%di):string@user";

		for (unsigned edits = round % 4; edits > 0; edits--)
			text[pick(&seed, sizeof(text) - 1)] =
				alphabet[pick(&seed, sizeof(alphabet))];
		if (spec_parse(&arena, text, &spec, &error) != 0)
			assert_contains(error.hint, "^");
		else
			assert_true(spec.point.function || spec.point.file);
		arena_reset(&arena);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(points_are_understood),
		cmocka_unit_test(events_are_named),
		cmocka_unit_test(expressions_bind_as_in_c),
		cmocka_unit_test(types_are_understood),
		cmocka_unit_test(errors_point_at_the_column),
		cmocka_unit_test(limits_are_exact),
		cmocka_unit_test(line_ranges_are_checked),
		cmocka_unit_test(patterns_ignore_white_space),
		cmocka_unit_test(filters_combine_globs),
		cmocka_unit_test(random_expressions_survive_a_round_trip),
		cmocka_unit_test(damaged_probes_are_parsed_or_pointed_at),
	};

	return cmocka_run_group_tests(tests, NULL, release);
}
