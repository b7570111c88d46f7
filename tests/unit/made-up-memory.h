/* SPDX-License-Identifier: MIT */
/* A program for architectures' walkers to step through: a stack, unwind tables and code. */
#ifndef TESTS_MADE_UP_MEMORY_H
#define TESTS_MADE_UP_MEMORY_H

#include <tapline/arch.h>
#include <tapline/cursor.h>

enum {
	MADE_UP_CODE = 0x1000, /* up to the index */
	MADE_UP_INDEX = 0x2000,
	MADE_UP_TABLES = 0x2100,
	MADE_UP_STACK = 0x3000,
	MADE_UP_END = 0x4000,
};

struct made_up {
	struct tapline_walk walk;
	struct tapline_registers registers;
	size_t index_length;
	unsigned char bytes[MADE_UP_END];
};

static inline bool made_up_read(const struct tapline_walk *walk, uint64_t address, uint32_t width,
                                uint64_t *value)
{
	if (address < MADE_UP_CODE || address > MADE_UP_END - width)
		return false;
	struct tapline_cursor cursor =
		tapline_cursor_over(((const struct made_up *)walk)->bytes + address, width, false);

	*value = tapline_take_unsigned(&cursor, width);
	return true;
}

static inline bool made_up_is_code(const struct tapline_walk *walk, uint64_t address)
{
	(void)walk;
	return address >= MADE_UP_CODE && address < MADE_UP_INDEX;
}

static inline const unsigned char *made_up_section(const struct tapline_walk *walk,
                                                   const char *name, uint64_t *address,
                                                   size_t *length)
{
	const struct made_up *memory = (const struct made_up *)walk;

	*address = MADE_UP_INDEX;
	*length = memory->index_length;
	return strcmp(name, ".ARM.exidx") == 0 ? memory->bytes + MADE_UP_INDEX : NULL;
}

static inline void made_up_open(struct made_up *memory)
{
	memset(memory, 0, sizeof(*memory));
	memory->walk = (struct tapline_walk){ .size = sizeof(memory->walk),
		                              .registers = &memory->registers,
		                              .read = made_up_read,
		                              .is_code = made_up_is_code,
		                              .is_return = made_up_is_code,
		                              .section = made_up_section };
}

static inline void made_up_write(struct made_up *memory, uint64_t address, uint32_t width,
                                 uint64_t value)
{
	for (uint32_t i = 0; i < width; i++)
		memory->bytes[address + i] = (unsigned char)(value >> 8 * i);
}

#endif
