/* SPDX-License-Identifier: MIT */
#include "cli/backend.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char *const candidates[] = { AUTO_CANDIDATES };

/* Returns why it cannot run here, or NULL. A bad setting is for the trace itself to report. */
static const char *objection_to(struct cli *cli, const union descriptor *descriptor, bool is_advice)
{
	struct tapline_error error;
	struct plugin_instance *instance =
		descriptor->backend.check_system
			? instance_create(&cli->services, descriptor, &error)
			: NULL;
	bool can_run = !instance ||
	               descriptor->backend.check_system(instance->state, &error) == 0 ||
	               (is_advice && error.code == EPERM && geteuid() != 0);

	instance_destroy(instance);
	return can_run ? NULL : arena_string(&cli->arena, error.message);
}

static int choose_by_itself(struct cli *cli, bool is_advice, struct backend_choice *choice,
                            struct tapline_error *error)
{
	const char *passed_over = "";

	for (size_t i = 0; i < COUNT_OF(candidates); i++) {
		const union descriptor *found = registry_find(
			cli->services.registry, TAPLINE_PLUGIN_BACKEND, candidates[i], error);
		const char *objection = found ? objection_to(cli, found, is_advice)
		                              : arena_string(&cli->arena, error->message);

		if (!objection) {
			*choice = (struct backend_choice){
				found, arena_format(&cli->arena, "%s: %s%s", candidates[i],
				                    i ? "the best that can run here"
				                      : "this kernel has all that it needs",
				                    passed_over)
			};
			return 0;
		}
		passed_over = arena_format(&cli->arena, "%s (not %s: %s)", passed_over,
		                           candidates[i], objection);
	}
	return -1;
}

int backend_choose(struct cli *cli, const char *name, bool is_advice, struct backend_choice *choice,
                   struct tapline_error *error)
{
	name = name ? name : config_text(&cli->config, "tapline", "backend", AUTO_BACKEND);
	if (strcasecmp(name, AUTO_BACKEND) == 0)
		return choose_by_itself(cli, is_advice, choice, error);
	*choice = (struct backend_choice){
		registry_find(cli->services.registry, TAPLINE_PLUGIN_BACKEND, name, error),
		arena_format(&cli->arena, "%s: it was asked for", name),
	};
	return choice->descriptor ? 0 : -1;
}
