/* SPDX-License-Identifier: MIT */
/* INI files as people type them, the layers of settings, and numbers with units. */
#include <string.h>

#include "base/quantity.h"
#include "host/config-file.h"
#include "unit/unit.h"

static int set_up(void **state)
{
	*state = test_calloc(1, sizeof(struct config));
	return 0;
}

static int tear_down(void **state)
{
	config_release(*state);
	test_free(*state);
	return 0;
}

static void read_text(struct config *config, const char *text, enum config_layer layer)
{
	struct tapline_error error;

	if (config_read_bytes(config, text, strlen(text), "/usr/t.ini", layer, &error) < 0)
		fail_msg("%s", error.message);
}

static void untidy_files_mean_the_same(void **state)
{
	static const char *const files[] = {
		"[output.text]\nline_ending = a b\n",
		"\xef\xbb\xbf[output.text]\r\nline_ending = a b\r\n",
		"[output.text]\rother = 1\rline_ending = a b",
		"[Output.TEXT]\nLine-Ending=a b\n",
		"  [ output text ]  ; why\n\tother = 1\n\t\tline ending : a b \t\n",
		"[output \"text\"]\nline_ending = \"a b\" # why\n",
		"[output.text]\nline_ending = 'a b'\n",
		"[output.text]\nline_ending\xc2\xa0=\xc2\xa0"
		"a b ; it's so, isn't it\n",
		"# one\n; two\n\n[output.text]\n  # line_ending = no\nline_ending = x\nline_ending "
		"= a b",
	};

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		config_release(*state);
		read_text(*state, files[i], CONFIG_GIVEN);
		assert_string_equal(config_text(*state, "output.text", "line_ending", ""), "a b");
	}
}

static void utf16_is_read(void **state)
{
	static const char file[] = "\xff\xfe[\0a\0]\0\n\0k\0=\0\xe9\0";
	struct tapline_error error;

	assert_int_equal(
		config_read_bytes(*state, file, sizeof(file) - 1, "t.ini", CONFIG_GIVEN, &error),
		0);
	assert_string_equal(config_text(*state, "a", "k", ""), "\xc3\xa9");
}

static void values_stay_whole(void **state)
{
	static const char *const pairs[][2] = {
		{ "work;total*=*; n", "work;total*=*; n" },
		{ "work;a\\ ;b ; why", "work;a\\ ;b" },
		{ "\"work ;x # y\" ; why", "work ;x # y" },
		{ "name == \"a ; b\" ; why", "name == \"a ; b\"" },
		{ "\"a\" == b || c == \"d\"", "\"a\" == b || c == \"d\"" },
		{ "\"comm == \\\"dd\\\"\"", "comm == \"dd\"" },
		{ "f n=x:u32 %ax", "f n=x:u32 %ax" },
	};
	struct config *config = *state;

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		read_text(config, arena_format(&config->arena, "[a]\nk = %s\n", pairs[i][0]),
		          CONFIG_GIVEN);
		assert_string_equal(config_text(config, "a", "k", ""), pairs[i][1]);
	}
}

static void long_lines_are_not_cut(void **state)
{
	struct config *config = *state;
	const char *name = arena_format(&config->arena, "probe.%0300d", 1);
	const char *value = arena_format(&config->arena, "%020000d", 2);

	read_text(config,
	          arena_format(&config->arena, "# %s\n[%.60s]\nk = %s\nnext = 3\n", value, name,
	                       value),
	          CONFIG_GIVEN);
	name = arena_substring(&config->arena, name, 60);
	assert_string_equal(config_text(config, name, "k", ""), value);
	assert_string_equal(config_find(config, name, "next")->origin, "/usr/t.ini:4");
}

static void bad_files_name_the_line(void **state)
{
	static const char *const pairs[][2] = {
		{ "[a]\nk = 1\n  more\n", "t.ini:3: this line is neither" },
		{ "\r\n[a\r\nk = 1\r\n", "t.ini:2: this line is neither" },
		{ "# top\nk = 1\n", "t.ini:2: this key is in no section" },
		{ "\xff\xfe[", "t.ini is not a text file" },
	};
	struct tapline_error error;

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		assert_int_equal(config_read_bytes(*state, pairs[i][0], strlen(pairs[i][0]),
		                                   "t.ini", CONFIG_GIVEN, &error),
		                 -1);
		assert_memory_equal(error.message, pairs[i][1], strlen(pairs[i][1]));
	}
}

static void higher_layers_win_in_any_order(void **state)
{
	config_add_flag(*state, "-s", "a", "path", "x:y");
	read_text(*state, "[a]\nk = user\nmany = 1\nmany = 2\npath = /u:near\n", CONFIG_USER);
	read_text(*state, "[a]\nk = system\nmany = 0\npath = /s\n", CONFIG_SYSTEM);
	setting_list many = config_all(*state, "a", "many");
	string_list path = config_search_path(*state, "a", "path");

	assert_string_equal(config_text(*state, "a", "k", ""), "user");
	assert_int_equal(many.count, 2);
	assert_string_equal(many.items[1]->value, "2");
	assert_int_equal(path.count, 4);
	assert_string_equal(path.items[0], "x:y");
	assert_string_equal(path.items[2], "/usr/near");
	assert_string_equal(path.items[3], "/s");
}

static void sizes_and_times_take_units(void **state)
{
	static const char *const bad[] = {
		"",    "-1", "1x",   "K",           "1.5K", "18446744073709551616", "17179869184G",
		"1Kx", ".s", "1e3s", "99999999999h"
	};
	uint64_t number = 0;

	(void)state;
	assert_true(parse_size("010", &number) && number == 10);
	assert_true(parse_size("0x10k", &number) && number == 16384);
	assert_true(parse_size("3 GiB", &number) && number == UINT64_C(3) << 30);
	assert_true(parse_duration("1.5m", &number) && number == UINT64_C(90000000000));
	assert_true(parse_duration(".25 ms", &number) && number == 250000);
	assert_false(parse_duration("5", &number));
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(parse_size(bad[i], &number) || parse_duration(bad[i], &number));
}

#define CONFIG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CONFIG_TEST(untidy_files_mean_the_same),
		CONFIG_TEST(utf16_is_read),
		CONFIG_TEST(values_stay_whole),
		CONFIG_TEST(long_lines_are_not_cut),
		CONFIG_TEST(bad_files_name_the_line),
		CONFIG_TEST(higher_layers_win_in_any_order),
		cmocka_unit_test(sizes_and_times_take_units),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
