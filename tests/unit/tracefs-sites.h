/* SPDX-License-Identifier: MIT */
/* Sites made by hand, for the tests of the tracefs backend. */
#ifndef TESTS_TRACEFS_SITES_H
#define TESTS_TRACEFS_SITES_H

#include <string.h>
#include <tapline/site.h>

#include "unit/arches.h"

#define MAX_CAPTURES 300
#define MAX_OPS 20

struct made_site {
	struct tapline_object object;
	struct tapline_place place;
	struct tapline_site site;
	struct tapline_capture captures[MAX_CAPTURES];
	const struct tapline_capture *list[MAX_CAPTURES];
	struct tapline_op ops[MAX_CAPTURES][MAX_OPS];
};

static inline void make_site(struct made_site *made, const struct tapline_arch *arch, uint32_t kind)
{
	memset(made, 0, sizeof(*made));
	made->object = (struct tapline_object){ .size = sizeof(made->object),
		                                .kind = kind,
		                                .name = "app",
		                                .path = "/app",
		                                .arch = arch };
	made->place = (struct tapline_place){ .size = sizeof(made->place),
		                              .object = &made->object,
		                              .address = 0x401130,
		                              .file_offset = 0x1130,
		                              .anchor = "_stext",
		                              .anchor_offset = 4096 };
	made->site = (struct tapline_site){ .size = sizeof(made->site),
		                            .place = &made->place,
		                            .captures = made->list };
}

static inline struct tapline_op *add_op(struct tapline_capture *capture, uint16_t code,
                                        int64_t operand)
{
	struct tapline_op *op = (struct tapline_op *)&capture->ops[capture->op_count++];

	*op = (struct tapline_op){ .code = code, .operand = operand };
	return op;
}

static inline struct tapline_capture *add_load(struct tapline_capture *capture, int64_t offset,
                                               uint8_t width)
{
	add_op(capture, TAPLINE_OP_LOAD, offset)->width = width;
	capture->length = capture->store == TAPLINE_STORE_NUMBER ? width : capture->length;
	return capture;
}

/* It starts with the register, unless that is NULL. */
static inline struct tapline_capture *add_capture(struct made_site *made, uint32_t store,
                                                  const char *probe_name)
{
	const struct tapline_arch *arch = made->object.arch;
	uint32_t index = made->site.capture_count++;
	struct tapline_capture *capture = &made->captures[index];

	*capture = (struct tapline_capture){ .size = sizeof(*capture),
		                             .store = store,
		                             .ops = made->ops[index],
		                             .op_stride = sizeof(struct tapline_op) };
	made->list[index] = capture;
	for (uint32_t i = 0; probe_name && i < arch->register_count; i++) {
		const char *own = tapline_register_at(arch, i)->probe_name;

		if (own && strcmp(own, probe_name) == 0)
			add_op(capture, TAPLINE_OP_REGISTER, i);
	}
	assert_int_equal(capture->op_count, probe_name != NULL);
	return capture;
}

#endif
