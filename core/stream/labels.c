/* SPDX-License-Identifier: MIT */
/* Numbers as people read them. */
#include <inttypes.h>
#include <tapline/cursor.h>

#include "base/errno-names.h"
#include "lib/constants.h"
#include "stream/finish.h"

static const char *label_errno(const struct finisher *finisher, const struct shape *shape,
                               uint64_t number)
{
	int64_t value = tapline_sign_extend(number, 8 * shape->width);

	if (value >= 0)
		return shape->label == LABEL_ERRNO ? errno_name(number) : NULL;
	const char *name = errno_name(-(uint64_t)value);

	if (!name)
		return NULL;
	char *label = arena_alloc(finisher->arena, strlen(name) + 2, 1);

	stpcpy(stpcpy(label, "-"), name);
	return label;
}

static const char *label_enum(const struct shape *shape, uint64_t number)
{
	LIST_EACH (enumerator, &shape->enumeration->enumerators)
		if (tapline_low_bits(enumerator->value ^ number, 8 * shape->width) == 0)
			return enumerator->name;
	return NULL;
}

static const char *label_flags(const struct finisher *finisher, const struct shape *shape,
                               uint64_t number)
{
	const constant_list *names = &shape->enumeration->enumerators;
	struct constants flags = { names->items, names->count };

	if (number == 0 || flags.count == 0)
		return label_enum(shape, number);
	size_t size = constants_spell_flags(flags, number, "|", NULL, 0) + 1;
	char *label = arena_alloc(finisher->arena, size, 1);

	constants_spell_flags(flags, number, "|", label, size);
	return label;
}

static const char *label_char(const struct finisher *finisher, uint64_t number)
{
	if (number < ' ' || number > '~')
		return NULL;
	return arena_format(finisher->arena, "'%c'", (int)number);
}

const char *name_address(const struct finisher *finisher, uint64_t address)
{
	bool is_program = finisher->object->kind == TAPLINE_OBJECT_PROGRAM;

	if (address == 0)
		return NULL;
	const struct tapline_frame *frame = symbolizer_frame_at(
		finisher->symbolizer, is_program ? TAPLINE_CONTEXT_USER : TAPLINE_CONTEXT_KERNEL,
		finisher->record->pid, address);

	if (!frame->function || frame->offset == 0)
		return frame->function;
	return arena_format(finisher->arena, "%s+%#" PRIx64, frame->function, frame->offset);
}

const char *label_number(const struct finisher *finisher, const struct shape *shape,
                         uint64_t number)
{
	switch (shape->label) {
	case LABEL_BOOL:
		return number > 1 ? NULL : (const char *[]){ "false", "true" }[number];
	case LABEL_CHAR:
		return label_char(finisher, number);
	case LABEL_ENUM:
		return label_enum(shape, number);
	case LABEL_FLAGS:
		return label_flags(finisher, shape, number);
	case LABEL_FUNCTION:
		return name_address(finisher, number);
	default:
		return label_errno(finisher, shape, number);
	}
}

const struct tapline_value *const *label_kernel_code(struct arena *arena,
                                                     struct symbolizer *symbolizer,
                                                     const struct tapline_sample *sample)
{
	const struct tapline_value **values = NULL;
	uint32_t count = sample->type->field_count;

	for (uint32_t i = 0; i < count; i++) {
		if (!tapline_field_is(sample->type->fields[i], TAPLINE_FIELD_KERNEL_CODE) ||
		    sample->values[i]->status != TAPLINE_OK)
			continue;
		struct tapline_value *named = arena_copy(arena, sample->values[i], sizeof(*named));

		named->label =
			symbolizer_kernel_symbol(symbolizer, named->number, sample->record.time);
		values = values ? values
		                : arena_copy(arena, sample->values, count * sizeof(*values));
		values[i] = named;
	}
	return values ? values : sample->values;
}
