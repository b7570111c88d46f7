/* SPDX-License-Identifier: MIT */
#include "host/instance.h"

#include <stdlib.h>
#include <string.h>

#include "host/format.h"

static const struct plugin_instance *instance_of(const struct tapline_host *host)
{
	return CONTAINER_OF(host, const struct plugin_instance, host);
}

const char *option_section(const struct config *config, const union descriptor *descriptor,
                           const char *own, const char *key, char buffer[SECTION_SIZE])
{
	if (descriptor->plugin.kind != TAPLINE_PLUGIN_BACKEND || !descriptor->backend.options_from)
		return own;
	snprintf(buffer, SECTION_SIZE, "backend.%s", descriptor->backend.options_from);

	const struct setting *first = config_find(config, own, key);
	const struct setting *second = config_find(config, buffer, key);

	return second && (!first || second->layer > first->layer) ? buffer : own;
}

static const char *section_for(const struct plugin_instance *instance, const char *key,
                               char buffer[SECTION_SIZE])
{
	return option_section(instance->services.config, instance->descriptor, instance->section,
	                      key, buffer);
}

static const char *option_text(const struct tapline_host *host, const char *key)
{
	const struct plugin_instance *instance = instance_of(host);
	char buffer[SECTION_SIZE];

	return config_option_text(instance->services.config, section_for(instance, key, buffer),
	                          option_named(instance->descriptor->plugin.options, key));
}

static uint64_t option_number(const struct tapline_host *host, const char *key)
{
	const struct plugin_instance *instance = instance_of(host);
	char buffer[SECTION_SIZE];

	return config_option_number(instance->services.config, section_for(instance, key, buffer),
	                            option_named(instance->descriptor->plugin.options, key));
}

static void pass_warning(const struct tapline_host *host, const char *message)
{
	report_warning(instance_of(host)->services.reporter, "%s", message);
}

static void pass_alert(const struct tapline_host *host, const char *message)
{
	report_alert(instance_of(host)->services.reporter, "%s", message);
}

static void pass_progress(const struct tapline_host *host, const char *what, uint64_t done,
                          uint64_t total)
{
	report_progress(instance_of(host)->services.reporter, what, done, total);
}

static bool is_interrupted(const struct tapline_host *host)
{
	return report_interrupted(instance_of(host)->services.reporter);
}

static const struct tapline_arch *find_arch(const struct tapline_host *host,
                                            const char *machine_name)
{
	struct tapline_error ignored;

	if (!machine_name)
		return NULL;
	return registry_arch_of_machine(instance_of(host)->services.registry, machine_name,
	                                &ignored);
}

static size_t host_format_value(const struct tapline_host *host, const struct tapline_value *value,
                                uint32_t style, char *buffer, size_t capacity)
{
	(void)host;
	return format_value(value, style, buffer, capacity);
}

static size_t host_escape_text(const struct tapline_host *host, const char *text, size_t length,
                               char *buffer, size_t capacity)
{
	(void)host;
	return escape_text(text, length, buffer, capacity);
}

struct plugin_instance *instance_create(const struct services *services,
                                        const union descriptor *descriptor,
                                        struct tapline_error *error)
{
	const struct tapline_plugin *plugin = &descriptor->plugin;
	const char *kind = plugin_kind_name(plugin->kind);
	size_t section_size = strlen(kind) + strlen(plugin->name) + sizeof(".");
	struct plugin_instance *instance = heap_alloc(1, sizeof(*instance) + section_size);

	instance->host = (struct tapline_host){
		.size = sizeof(instance->host),
		.version = PACKAGE_VERSION,
		.option_text = option_text,
		.option_number = option_number,
		.warn = pass_warning,
		.alert = pass_alert,
		.progress = pass_progress,
		.interrupted = is_interrupted,
		.find_arch = find_arch,
		.format_value = host_format_value,
		.escape_text = host_escape_text,
	};
	instance->services = *services;
	instance->descriptor = descriptor;
	snprintf(instance->section, section_size, "%s.%s", kind, plugin->name);
	if (plugin->create && plugin->create(&instance->host, &instance->state, error) < 0) {
		free(instance);
		return NULL;
	}
	return instance;
}

void instance_destroy(struct plugin_instance *instance)
{
	if (instance && instance->descriptor->plugin.destroy)
		instance->descriptor->plugin.destroy(instance->state);
	free(instance);
}
