/* SPDX-License-Identifier: MIT */
/* One event with a value of every sort, for the tests of --where and --hist. */
#ifndef TESTS_SAMPLE_EVENT_H
#define TESTS_SAMPLE_EVENT_H

#include "filter/selector.h"

struct sample_event {
	struct tapline_event event;
	struct tapline_event_type type;
	type_list types;
};

#define SAMPLE_NUMBER(field, sort, bytes, ...)                                                     \
	{                                                                                          \
		.name = field, .kind = TAPLINE_VALUE_##sort, .width = bytes,                       \
		.number = (uint64_t)__VA_ARGS__                                                    \
	}
#define SAMPLE_TEXT(field, text, state)                                                            \
	{                                                                                          \
		.name = field, .kind = TAPLINE_VALUE_STRING, .bytes = text,                        \
		.length = sizeof(text) - 1, .status = state                                        \
	}

static inline struct sample_event *sample_event_create(struct arena *arena)
{
	static const struct tapline_value known[] = {
		SAMPLE_NUMBER("count", UNSIGNED, 8, 4096),
		SAMPLE_NUMBER("retval", SIGNED, 4, -22, .label = "-EINVAL"),
		SAMPLE_NUMBER("restart", SIGNED, 4, -512, .label = "-ERESTARTSYS"),
		SAMPLE_NUMBER("huge", UNSIGNED, 8, UINT64_MAX),
		SAMPLE_NUMBER("file", HEX, 4, 0xfffffffe),
		SAMPLE_NUMBER("state", UNSIGNED, 4, 2, .label = "STATE_DONE"),
		SAMPLE_NUMBER("letter", SIGNED, 1, 'x'),
		SAMPLE_NUMBER("ratio", FLOAT, 8, 0x3ff8000000000000), /* 1.5 */
		SAMPLE_NUMBER("duration_ns", UNSIGNED, 8, 1500000),
		SAMPLE_NUMBER("tid", SIGNED, 4, 5),
		SAMPLE_NUMBER("broken", SIGNED, 4, 0, .status = TAPLINE_FAULT),
		SAMPLE_TEXT("name", "a[1].txt", TAPLINE_OK),
		SAMPLE_TEXT("empty", "", TAPLINE_OK),
		SAMPLE_TEXT("path", "/usr/li", TAPLINE_TRUNCATED),
	};
	struct sample_event *sample = ARENA_NEW(arena, struct sample_event);
	LIST_OF(const struct tapline_field *) fields = { 0 };
	LIST_OF(const struct tapline_value *) values = { 0 };

	for (const struct tapline_value *value = known; value < known + COUNT_OF(known); value++) {
		struct tapline_field field = { sizeof(field), value->kind, value->width,
			                       .name = value->name };

		LIST_ADD(arena, &fields, arena_copy(arena, &field, sizeof(field)));
		LIST_ADD(arena, &values, arena_copy(arena, value, sizeof(*value)));
	}
	sample->type = (struct tapline_event_type){ sizeof(sample->type), .name = "work",
		                                    .fields = fields.items,
		                                    .field_count = COUNT_OF(known) };
	sample->event = (struct tapline_event){ { .pid = 100, .tid = 101, .cpu = TAPLINE_NONE },
		                                "dd",
		                                .type = &sample->type,
		                                .values = values.items };
	LIST_ADD(arena, &sample->types, &sample->type);
	return sample;
}

#endif
