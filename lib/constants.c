/* SPDX-License-Identifier: MIT */
#include "lib/constants.h"

#include <inttypes.h>
#include <stdio.h>
#include <tapline/cursor.h>

struct constants constants_of_table(struct arena *arena, const struct c_expression *entries,
                                    unsigned bits)
{
	size_t room = 1;
	size_t count = 0;

	for (const struct c_expression *entry = entries; entry; entry = entry->next)
		room++;
	struct tapline_constant *items = arena_try_alloc(arena, room, sizeof(*items));

	for (const struct c_expression *entry = entries; items && entry; entry = entry->next) {
		const struct c_expression *value = entry->kind == C_LIST ? entry->first : NULL;

		if (value && value->kind == C_INTEGER && value->next &&
		    value->next->kind == C_STRING)
			items[count++] = (struct tapline_constant){
				value->next->text, tapline_low_bits(value->integer.value, bits)
			};
	}
	return (struct constants){ items, count };
}

static size_t append(char *buffer, size_t capacity, size_t length, const char *text)
{
	for (; *text; text++, length++)
		if (length < capacity)
			buffer[length] = *text;
	if (capacity > 0)
		buffer[length < capacity ? length : capacity - 1] = '\0';
	return length;
}

size_t constants_spell_flags(struct constants flags, uint64_t number, const char *separator,
                             char *buffer, size_t capacity)
{
	size_t length = append(buffer, capacity, 0, "");
	const char *before = "";
	char rest[sizeof("0x") + 16];

	for (size_t i = 0; i < flags.count && number; i++) {
		const struct tapline_constant *flag = &flags.items[i];

		if (flag->value == 0 || (number & flag->value) != flag->value)
			continue;
		length = append(buffer, capacity, append(buffer, capacity, length, before),
		                flag->name);
		before = separator;
		number &= ~flag->value;
	}
	if (number == 0)
		return length;
	snprintf(rest, sizeof(rest), "%#" PRIx64, number);
	return append(buffer, capacity, append(buffer, capacity, length, before), rest);
}
