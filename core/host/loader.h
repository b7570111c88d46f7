/* SPDX-License-Identifier: MIT */
/* Loads one shared object, and checks the plugins that it describes. */
#ifndef HOST_LOADER_H
#define HOST_LOADER_H

#include <tapline/backend.h>
#include <tapline/output.h>

#include "base/memory.h"

/* As much of a plugin's descriptor as this version knows; the rest is zero. */
union descriptor {
	struct tapline_plugin plugin;
	struct tapline_arch arch;
	struct tapline_backend backend;
	struct tapline_output output;
};

struct plugin_file {
	const char *path;
	bool tried;
	void *handle;
	const struct tapline_error *failure; /* why it did not load; else NULL */
	LIST_OF(const union descriptor *) plugins;
};

/* Leaves either plugins or a failure in the file. Plugins of unknown kinds are left out. */
void plugin_file_load(struct plugin_file *file, struct arena *arena);
void plugin_file_unload(struct plugin_file *file);

/* "arch", "backend" or "output"; NULL for any other kind. */
const char *plugin_kind_name(unsigned kind);

#endif
