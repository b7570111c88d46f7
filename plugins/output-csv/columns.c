/* SPDX-License-Identifier: MIT */
#include "output-csv/columns.h"

#include <stdlib.h>

#include "common/render.h"

static bool is_fixed(const struct columns *columns, const char *name)
{
	static const char *const fixed[] = { "time",  "cpu",      "pid",   "tid", "comm",
		                             "event", "location", "stack", NULL };

	for (const char *const *heading = fixed; *heading; heading++)
		if (strcmp(*heading, name) == 0)
			return true;
	return columns->has_source && strcmp(name, "source") == 0;
}

static bool any_type_has(const struct tapline_trace *trace, const char *name)
{
	for (uint32_t i = 0; i < trace->type_count; i++)
		if (field_position(trace->types[i], name) >= 0)
			return true;
	return false;
}

/* Puts arg_ before a name until no fixed column and no other field has it. */
static char *choose_heading(const struct columns *columns, const struct tapline_trace *trace,
                            const struct tapline_event_type *type, uint32_t field)
{
	const char *name = type->fields[field]->name;
	char *heading = strdup(name);
	/* A variable may be called retval, like the result that follows it. */
	bool taken = is_fixed(columns, name) || field_position(type, name) != (int)field;

	while (heading && taken) {
		char *longer;

		if (asprintf(&longer, "arg_%s", heading) < 0)
			longer = NULL;
		free(heading);
		heading = longer;
		taken = heading && any_type_has(trace, heading);
	}
	return heading;
}

/* Takes over the heading. */
static uint32_t column_headed(struct columns *columns, char *heading)
{
	for (uint32_t i = 0; i < columns->count; i++) {
		if (strcmp(columns->headings[i], heading) == 0) {
			free(heading);
			return i;
		}
	}
	columns->headings[columns->count] = heading;
	return columns->count++;
}

/* Notes each field's column in `positions`, which has the fields of all types in a row. */
static int place_fields(struct columns *columns, const struct tapline_trace *trace, bool results,
                        uint32_t *positions)
{
	for (uint32_t i = 0; i < trace->type_count; i++) {
		const struct tapline_event_type *type = trace->types[i];
		uint32_t arguments = argument_count(type);
		uint32_t end = results ? type->field_count : arguments;

		for (uint32_t field = results ? arguments : 0; field < end; field++) {
			char *heading = choose_heading(columns, trace, type, field);

			if (!heading)
				return -1;
			positions[field] = column_headed(columns, heading);
			columns->is_labelled[positions[field]] |=
				tapline_field_is(type->fields[field], TAPLINE_FIELD_LABELLED);
		}
		positions += type->field_count;
	}
	return 0;
}

static int index_fields(struct columns *columns, const struct tapline_trace *trace,
                        const uint32_t *positions)
{
	for (uint32_t i = 0; i < trace->type_count; i++) {
		int32_t *fields = calloc(columns->count + 1, sizeof(*fields));

		if (!fields)
			return -1;
		columns->fields[columns->type_count++] = fields;
		for (uint32_t column = 0; column < columns->count; column++)
			fields[column] = -1;
		for (uint32_t field = 0; field < trace->types[i]->field_count; field++)
			fields[*positions++] = (int32_t)field;
	}
	return 0;
}

int columns_lay_out(struct columns *columns, const struct tapline_trace *trace)
{
	size_t field_count = 0;

	for (uint32_t i = 0; i < trace->type_count; i++) {
		field_count += trace->types[i]->field_count;
		columns->has_source |= tapline_event_is(trace->types[i], TAPLINE_TRAIT_LINE);
	}
	uint32_t *positions = calloc(field_count + 1, sizeof(*positions));

	columns->headings = calloc(field_count + 1, sizeof(*columns->headings));
	columns->fields = calloc((size_t)trace->type_count + 1, sizeof(*columns->fields));
	columns->is_labelled = calloc(field_count + 1, sizeof(*columns->is_labelled));
	bool failed = !positions || !columns->is_labelled || !columns->headings ||
	              !columns->fields || place_fields(columns, trace, false, positions) < 0 ||
	              place_fields(columns, trace, true, positions) < 0 ||
	              index_fields(columns, trace, positions) < 0;

	free(positions);
	return failed ? -1 : 0;
}

void columns_release(struct columns *columns)
{
	for (uint32_t i = 0; i < columns->count; i++)
		free(columns->headings[i]);
	for (uint32_t i = 0; i < columns->type_count; i++)
		free(columns->fields[i]);
	free(columns->is_labelled);
	free(columns->headings);
	free(columns->fields);
}
