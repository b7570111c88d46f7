/* SPDX-License-Identifier: MIT */
/*
 * Replays what scripted.py wrote: events that no real trace would give on demand. A script is
 * words: numbers, and texts in hex after an x, or - for NULL.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <tapline/backend.h>

enum { MOST_ITEMS = 1 << 16 };

struct script {
	FILE *file;
	struct block {
		struct block *next;
		max_align_t bytes[];
	} * blocks;
	const void *items[MOST_ITEMS]; /* types, locations and frames, in the script's order */
	size_t item_count;
	struct tapline_system system;
	struct tapline_totals totals;
};

static void *allocate(struct script *script, size_t size)
{
	struct block *block = calloc(1, sizeof(*block) + size);

	if (!block)
		abort();
	block->next = script->blocks;
	script->blocks = block;
	return block->bytes;
}

static const char *read_word(struct script *script)
{
	char *word = NULL;
	size_t capacity = 0;
	ssize_t length = getdelim(&word, &capacity, ' ', script->file);
	char *kept = allocate(script, length > 0 ? (size_t)length : 1);

	if (length > 0)
		memcpy(kept, word, (size_t)length - 1);
	free(word);
	return kept;
}

static uint64_t read_number(struct script *script)
{
	return strtoull(read_word(script), NULL, 10);
}

static const char *read_bytes(struct script *script, uint32_t *length)
{
	const char *word = read_word(script);
	size_t count = strlen(word) / 2;
	char *bytes = allocate(script, count + 1);

	for (size_t i = 0; i < count; i++)
		bytes[i] = (char)strtoul((char[]){ word[1 + 2 * i], word[2 + 2 * i], 0 }, NULL, 16);
	*length = (uint32_t)count;
	return *word == 'x' ? bytes : NULL;
}

static const char *read_text(struct script *script)
{
	uint32_t length;

	return read_bytes(script, &length);
}

static const void *read_item(struct script *script)
{
	uint64_t position = read_number(script);

	return position < script->item_count ? script->items[position] : NULL;
}

static struct tapline_event_type *read_type(struct script *script)
{
	struct tapline_event_type *type = allocate(script, sizeof(*type));

	type->size = sizeof(*type);
	type->kind = (uint32_t)read_number(script);
	type->group = read_text(script);
	type->name = read_text(script);
	type->field_count = (uint32_t)read_number(script);
	const struct tapline_field **fields = allocate(script, type->field_count * sizeof(void *));

	for (uint32_t i = 0; i < type->field_count; i++) {
		struct tapline_field *field = allocate(script, sizeof(*field));

		*field = (struct tapline_field){ .size = sizeof(*field), .width = 8 };
		field->name = read_text(script);
		field->kind = (uint32_t)read_number(script);
		fields[i] = field;
	}
	type->fields = fields;
	return type;
}

static const struct tapline_location *read_location(struct script *script)
{
	struct tapline_location *location = allocate(script, sizeof(*location));

	location->size = sizeof(*location);
	location->text = read_text(script);
	location->function = read_text(script);
	location->file = read_text(script);
	location->line = (uint32_t)read_number(script);
	location->source = read_text(script);
	return location;
}

static const struct tapline_frame *read_frame(struct script *script)
{
	struct tapline_frame *frame = allocate(script, sizeof(*frame));

	frame->size = sizeof(*frame);
	frame->function = read_text(script);
	frame->offset = read_number(script);
	frame->address = read_number(script);
	frame->object = read_text(script);
	frame->file = read_text(script);
	frame->line = (uint32_t)read_number(script);
	frame->context = (uint16_t)read_number(script);
	frame->inlined = read_number(script);
	return frame;
}

static const struct tapline_value *const *read_values(struct script *script, uint32_t count)
{
	const struct tapline_value **values = allocate(script, count * sizeof(void *));

	for (uint32_t i = 0; i < count; i++) {
		struct tapline_value *value = allocate(script, sizeof(*value));

		value->size = sizeof(*value);
		value->name = read_text(script);
		value->status = (uint16_t)read_number(script);
		value->kind = (uint16_t)read_number(script);
		value->width = (uint32_t)read_number(script);
		value->label = read_text(script);
		if (value->kind == TAPLINE_VALUE_STRING) {
			value->bytes = read_bytes(script, &value->length);
		} else if (value->kind > TAPLINE_VALUE_STRING) {
			value->length = (uint32_t)read_number(script);
			value->children = read_values(script, value->length);
		} else {
			value->number = read_number(script);
		}
		values[i] = value;
	}
	return values;
}

static const struct tapline_stack *read_stack(struct script *script)
{
	if (!read_number(script))
		return NULL;
	struct tapline_stack *stack = allocate(script, sizeof(*stack));

	stack->size = sizeof(*stack);
	stack->cut = read_number(script);
	stack->frame_count = (uint32_t)read_number(script);
	const struct tapline_frame **frames = allocate(script, stack->frame_count * sizeof(void *));

	for (uint32_t i = 0; i < stack->frame_count; i++)
		frames[i] = read_item(script);
	stack->frames = frames;
	return stack;
}

static struct tapline_record read_header(struct script *script, uint32_t kind, uint32_t size)
{
	struct tapline_record record = { .size = size, .kind = kind };

	record.context = TAPLINE_CONTEXT_USER;
	record.time = read_number(script);
	record.cpu = (int32_t)read_number(script);
	record.pid = (int32_t)read_number(script);
	record.tid = (int32_t)read_number(script);
	return record;
}

static void deliver_sample(struct script *script, const struct tapline_sink *sink)
{
	struct tapline_sample sample = {
		.record = read_header(script, TAPLINE_RECORD_SAMPLE, sizeof(sample)),
	};

	sample.comm = read_text(script);
	sample.type = read_item(script);
	sample.location = read_item(script);
	sample.values = read_values(script, sample.type ? sample.type->field_count : 0);
	sample.stack = read_stack(script);
	sink->deliver(sink, &sample.record);
}

static void deliver_loss(struct script *script, const struct tapline_sink *sink)
{
	struct tapline_lost lost = { .record = read_header(script, TAPLINE_RECORD_LOST,
		                                           sizeof(lost)) };

	lost.count = read_number(script);
	lost.until = lost.record.time;
	script->totals.lost += lost.count;
	sink->deliver(sink, &lost.record);
}

static int scripted_open(void *instance, const char *path, const struct tapline_setup *setup,
                         struct tapline_error *error)
{
	struct script *script = instance;

	script->file = fopen(path, "re");
	if (!script->file)
		return tapline_fail(error, errno, "cannot open %s", path);
	script->system = (struct tapline_system){ .size = sizeof(script->system), .cpu_count = 2 };
	script->system.host_name = read_text(script);
	script->system.kernel_release = "6.1.0-scripted";
	script->system.machine_name = "x86_64";
	script->system.wall_clock_offset = (int64_t)read_number(script);
	script->system.has_wall_clock = script->system.wall_clock_offset != 0;
	script->totals.cut = read_number(script);
	setup->describe(setup, &script->system, read_number(script));
	for (uint64_t count = read_number(script); count && script->item_count < MOST_ITEMS;
	     count--) {
		const char *word = read_word(script);
		const void **item = &script->items[script->item_count++];

		if (strcmp(word, "type") == 0) {
			struct tapline_event_type *type = read_type(script);

			setup->add_type(setup, type);
			*item = type;
		} else if (strcmp(word, "location") == 0) {
			*item = read_location(script);
		} else {
			*item = read_frame(script);
		}
	}
	return 0;
}

static int scripted_drain(void *instance, const struct tapline_sink *sink, uint64_t *watermark,
                          struct tapline_error *error)
{
	struct script *script = instance;
	const char *word = read_word(script);

	(void)error;
	*watermark = *word ? 0 : TAPLINE_FINISHED;
	if (strcmp(word, "event") == 0)
		deliver_sample(script, sink);
	else if (strcmp(word, "lost") == 0)
		deliver_loss(script, sink);
	return 0;
}

static int scripted_count(void *instance, struct tapline_totals *totals,
                          struct tapline_error *error)
{
	const struct script *script = instance;

	(void)error;
	totals->lost = script->totals.lost;
	totals->cut = script->totals.cut;
	return 0;
}

static int scripted_create(const struct tapline_host *host, void **instance,
                           struct tapline_error *error)
{
	(void)host;
	*instance = calloc(1, sizeof(struct script));
	return *instance ? 0 : tapline_fail(error, ENOMEM, "out of memory");
}

static void scripted_destroy(void *instance)
{
	struct script *script = instance;

	while (script->blocks) {
		struct block *block = script->blocks;

		script->blocks = block->next;
		free(block);
	}
	if (script->file)
		fclose(script->file);
	free(script);
}

static const struct tapline_backend scripted_backend = {
	.plugin = {
		TAPLINE_DESCRIBE(struct tapline_backend, TAPLINE_PLUGIN_BACKEND),
		.name = "scripted",
		.summary = "replays a test's script",
		.create = scripted_create,
		.destroy = scripted_destroy,
	},
	.abilities = TAPLINE_CAN_ORDER | TAPLINE_CAN_STACKS,
	.open = scripted_open,
	.drain = scripted_drain,
	.count = scripted_count,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &scripted_backend.plugin, NULL };

	return plugins;
}
