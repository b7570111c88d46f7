/* SPDX-License-Identifier: MIT */
/* One use of a backend or an output, with its table of the host's services. */
#ifndef HOST_INSTANCE_H
#define HOST_INSTANCE_H

#include "host/config.h"
#include "host/registry.h"

/* All three must outlive the instances. */
struct services {
	const struct config *config;
	struct registry *registry;
	const struct reporter *reporter;
};

struct plugin_instance {
	struct tapline_host host;
	struct services services;
	const union descriptor *descriptor;
	void *state; /* what the plugin's hooks take */
	char section[];
};

enum { SECTION_SIZE = 128 };

/* The section whose setting counts for an option: `own`, or that of its `options_from`. */
const char *option_section(const struct config *config, const union descriptor *descriptor,
                           const char *own, const char *key, char buffer[SECTION_SIZE]);

/* Calls the plugin's create(). Its section of the configuration must have been checked. */
struct plugin_instance *instance_create(const struct services *services,
                                        const union descriptor *descriptor,
                                        struct tapline_error *error);
/* Takes NULL too. */
void instance_destroy(struct plugin_instance *instance);

#endif
