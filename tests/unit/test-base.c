/* SPDX-License-Identifier: MIT */
#include <tapline/cursor.h>

#include "base/map.h"
#include "base/text.h"
#include "unit/unit.h"

static void lists_keep_their_items_as_they_grow(void **state)
{
	struct arena arena = { 0 };
	LIST_OF(size_t) list = { 0 };

	(void)state;
	for (size_t i = 0; i < 100000; i++)
		LIST_ADD(&arena, &list, i * 3);
	assert_int_equal(list.count, 100000);
	LIST_EACH (item, &list)
		assert_int_equal(*item, (size_t)(item - list.items) * 3);
	arena_release(&arena);
}

static void maps_find_what_is_left_after_removals(void **state)
{
	static char values[5000];
	struct map map = { 0 };

	(void)state;
	for (size_t i = 0; i < sizeof(values); i++)
		map_put(&map, i / 7, i % 7, &values[i]);
	for (size_t i = 0; i < sizeof(values); i += 3)
		assert_ptr_equal(map_remove(&map, i / 7, i % 7), &values[i]);
	for (size_t i = 0; i < sizeof(values); i++)
		assert_ptr_equal(map_get(&map, i / 7, i % 7), i % 3 ? &values[i] : NULL);
	map_release(&map);
}

static void suggestions_put_the_nearest_first(void **state)
{
	static const char *const names[] = { "vfs_readv", "kmalloc", "vfs_read", "vfs_write" };
	struct suggestions suggestions = { .wanted = "vfs_raed" };
	struct tapline_error error;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		suggestions_offer(&suggestions, names[i]);
	assert_true(suggestions_hint(&suggestions, &error));
	assert_string_equal(error.hint, "did you mean vfs_read or vfs_readv?");

	suggestions = (struct suggestions){ .wanted = "sys_getpid" };
	suggestions_offer(&suggestions, "do_getpgid");
	suggestions_offer(&suggestions, "__x64_sys_getpid");
	assert_string_equal(suggestions.best[0].name, "__x64_sys_getpid");
}

static void cursors_stop_at_the_end(void **state)
{
	struct tapline_cursor cursor = tapline_cursor_over("\x01\x02z\0abc", 7, true);

	(void)state;
	assert_int_equal(tapline_take_unsigned(&cursor, 2), 0x0102);
	assert_string_equal(tapline_take_string(&cursor), "z");
	assert_false(cursor.overrun);
	assert_null(tapline_take_string(&cursor));
	assert_true(cursor.overrun);
	assert_int_equal(tapline_sign_extend(0x1fe, 8), -2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_keep_their_items_as_they_grow),
		cmocka_unit_test(maps_find_what_is_left_after_removals),
		cmocka_unit_test(suggestions_put_the_nearest_first),
		cmocka_unit_test(cursors_stop_at_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
