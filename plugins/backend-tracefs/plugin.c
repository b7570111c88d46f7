/* SPDX-License-Identifier: MIT */
/* The backend in which the kernel's probes fetch the values. It also makes persistent probes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "backend-tracefs/persistent.h"
#include "common/tracefs/engine.h"
#include "common/tracefs/render.h"

static int create(const struct tapline_host *host, void **instance, struct tapline_error *error)
{
	struct engine *engine = malloc(sizeof(*engine));

	if (!engine)
		return fail_for_memory(error);
	if (engine_init(engine, host, NULL, error) != 0) {
		free(engine);
		return -1;
	}
	engine->options.guards = host->option_number(host, "guards");
	*instance = engine;
	return 0;
}

static void destroy(void *instance)
{
	engine_release(instance);
	free(instance);
}

static int check_capture(void *instance, const struct tapline_place *place,
                         const struct tapline_capture *capture, struct tapline_error *error)
{
	struct line line;

	if (!capture->name && !capture->notation && capture->store != TAPLINE_STORE_TEXT)
		return engine_check_capture(instance, place, capture, error);
	line_clear(&line);
	return render_argument(place, capture, &line, error);
}

static int render(void *instance, const struct tapline_definition *definition, char *buffer,
                  size_t capacity, struct tapline_error *error)
{
	struct line line;

	(void)instance;
	if (render_definition(definition, &line, error) != 0)
		return -1;
	if (line.length >= capacity)
		return tapline_fail(error, ERANGE, "the definition of %s does not fit in %zu bytes",
		                    definition->event, capacity);
	memcpy(buffer, line.text, line.length + 1);
	return 0;
}

static int define(void *instance, const struct tapline_definition *const *definitions,
                  uint32_t definition_count, struct tapline_error *error)
{
	struct engine *engine = instance;

	if (engine_open(engine, error) != 0)
		return -1;
	return persistent_define(&engine->tracefs, engine->host, definitions, definition_count,
	                         error);
}

static int list(void *instance, void (*visit)(void *context, const struct tapline_listed *listed),
                void *context, struct tapline_error *error)
{
	struct engine *engine = instance;

	if (engine_open(engine, error) != 0)
		return -1;
	return persistent_list(&engine->tracefs, visit, context, error);
}

static int undefine(void *instance, const char *group, const char *event,
                    struct tapline_error *error)
{
	struct engine *engine = instance;

	if (engine_open(engine, error) != 0)
		return -1;
	return persistent_undefine(&engine->tracefs, group, event, error);
}

static const struct tapline_option guards_option = {
	sizeof(guards_option), TAPLINE_OPTION_SWITCH, "guards", "yes",
	.help = "tell a zero from a failed read, at some cost; if not, it is unavailable"
};

static const struct tapline_option *const options[] = { ENGINE_OPTIONS, &guards_option, NULL };

static const struct tapline_backend tracefs_backend = {
	.plugin = { TAPLINE_DESCRIBE(struct tapline_backend, TAPLINE_PLUGIN_BACKEND),
	            .name = "tracefs",
	            .summary = "kprobes, uprobes and tracepoints, through tracefs and perf rings",
	            .options = options, .create = create, .destroy = destroy },
	.abilities = ENGINE_ABILITIES,
	.max_capture_bytes = MAX_CAPTURE_BYTES,
	.check_capture = check_capture,
	.arm = engine_arm,
	.start = engine_start,
	.stop = engine_stop,
	.descriptor = engine_descriptor,
	.drain = engine_drain,
	.count = engine_count,
	.render = render,
	.define = define,
	.list = list,
	.undefine = undefine,
};

const struct tapline_plugin *const *tapline_plugins(void)
{
	static const struct tapline_plugin *const plugins[] = { &tracefs_backend.plugin, NULL };

	return plugins;
}
