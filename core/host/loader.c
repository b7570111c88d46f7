/* SPDX-License-Identifier: MIT */
#include "host/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/trust.h"

const char *plugin_kind_name(unsigned kind)
{
	static const char *const names[] = {
		[TAPLINE_PLUGIN_ARCH] = "arch",
		[TAPLINE_PLUGIN_BACKEND] = "backend",
		[TAPLINE_PLUGIN_OUTPUT] = "output",
	};

	return kind < COUNT_OF(names) ? names[kind] : NULL;
}

static bool fits(uint64_t offset, uint64_t length, uint64_t size)
{
	return offset <= size && length <= size - offset;
}

/* The dynamic linker maps segments unchecked, and dies of SIGBUS on a file that was cut short. */
static const char *fault_of_file(int descriptor)
{
	struct stat status;
	ElfW(Ehdr) header;

	if (fstat(descriptor, &status) < 0 || !S_ISREG(status.st_mode) ||
	    pread(descriptor, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return "it is not a shared object";
	if (header.e_ident[EI_CLASS] != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32))
		return "it was built for another kind of machine";
	uint64_t size = (uint64_t)status.st_size;
	bool whole = fits(header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize, size);

	for (unsigned i = 0; whole && i < header.e_phnum; i++) {
		ElfW(Phdr) segment;
		off_t offset = (off_t)(header.e_phoff + i * sizeof(segment));

		whole = pread(descriptor, &segment, sizeof(segment), offset) == sizeof(segment) &&
		        fits(segment.p_offset, segment.p_filesz, size);
	}
	return whole ? NULL : "the file is truncated or corrupt";
}

static const char *fault_of_arch(const struct tapline_arch *arch)
{
	if (!arch->machine_names || (arch->word_size != 4 && arch->word_size != 8))
		return "needs machine_names, and a word_size of 4 or 8";
	if (!arch->registers || arch->register_count > TAPLINE_MAX_REGISTERS ||
	    arch->register_stride < offsetof(struct tapline_register, roles) + sizeof(uint32_t))
		return "needs a table of at most 64 registers, with its stride";
	for (uint32_t i = 0; i < arch->register_count; i++)
		if (!tapline_register_at(arch, i)->name)
			return "has a register with no name";
	return NULL;
}

static const char *fault_of_backend(const struct tapline_backend *backend)
{
	int persistent =
		!!backend->render + !!backend->define + !!backend->list + !!backend->undefine;

	if (!backend->arm && !backend->open)
		return "has neither arm() nor open()";
	if (backend->arm && (!backend->start || !backend->stop))
		return "has arm(), but lacks start() or stop()";
	if (!backend->drain || !backend->count)
		return "lacks drain() or count()";
	if (persistent != 0 && persistent != 4)
		return "needs all of render(), define(), list() and undefine(), or none";
	return NULL;
}

static const char *fault_of_descriptor(const union descriptor *copy)
{
	const struct tapline_output *output = &copy->output;

	for (const struct tapline_option *const *at = copy->plugin.options; at && *at; at++) {
		if (!TAPLINE_HAS(*at, choices) || !(*at)->key)
			return "has an option with no size or no key";
		if ((*at)->type == TAPLINE_OPTION_CHOICE && !(*at)->choices)
			return "has an option with no choices";
	}
	if (copy->plugin.kind == TAPLINE_PLUGIN_ARCH)
		return fault_of_arch(&copy->arch);
	if (copy->plugin.kind == TAPLINE_PLUGIN_BACKEND)
		return fault_of_backend(&copy->backend);
	return output->begin && output->record && output->end ? NULL
	                                                      : "lacks begin(), record() or end()";
}

static int refuse(const struct plugin_file *file, const char *reason, struct tapline_error *error)
{
	tapline_error_set(error, ENOEXEC, "cannot load the plugin %s: %s", file->path, reason);
	return tapline_fail_hint(error, "reinstall or remove it, or rebuild it against the SDK of "
	                                "this tapline (" PACKAGE_VERSION ")");
}

static int add_plugin(struct plugin_file *file, struct arena *arena,
                      const struct tapline_plugin *plugin, struct tapline_error *error)
{
	if (plugin->abi_version != TAPLINE_ABI_VERSION)
		return refuse(file,
		              arena_format(arena, "it has ABI version %u, and tapline has %u",
		                           plugin->abi_version, TAPLINE_ABI_VERSION),
		              error);
	if (plugin->size < sizeof(*plugin) || !plugin->name || !*plugin->name)
		return refuse(file, "a descriptor has no size or no name", error);
	if (!plugin_kind_name(plugin->kind))
		return 0;
	union descriptor *copy = ARENA_NEW(arena, union descriptor);

	memcpy(copy, plugin, MIN(plugin->size, sizeof(*copy)));
	const char *fault = fault_of_descriptor(copy);

	if (fault)
		return refuse(file,
		              arena_format(arena, "the %s '%s' %s", plugin_kind_name(plugin->kind),
		                           plugin->name, fault),
		              error);
	LIST_ADD(arena, &file->plugins, copy);
	return 0;
}

static int load(struct plugin_file *file, struct arena *arena, struct tapline_error *error)
{
	if (trust_check(file->path, error) < 0)
		return -1;
	int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (descriptor < 0)
		return refuse(file, strerror(errno), error);
	const char *fault = fault_of_file(descriptor);

	close(descriptor);
	if (fault)
		return refuse(file, fault, error);
	file->handle = dlopen(file->path, RTLD_NOW | RTLD_LOCAL);
	if (!file->handle)
		return refuse(file, dlerror(), error);
	__typeof__(tapline_plugins) *list = dlsym(file->handle, "tapline_plugins");

	if (!list)
		return refuse(file, "it does not export tapline_plugins()", error);
	for (const struct tapline_plugin *const *plugin = list(); plugin && *plugin; plugin++)
		if (add_plugin(file, arena, *plugin, error) < 0)
			return -1;
	return 0;
}

void plugin_file_load(struct plugin_file *file, struct arena *arena)
{
	struct tapline_error error;

	file->tried = true;
	if (load(file, arena, &error) == 0)
		return;
	file->failure = arena_copy(arena, &error, sizeof(error));
	plugin_file_unload(file);
}

void plugin_file_unload(struct plugin_file *file)
{
	/* A sanitizer reports at exit, and can name only code that is still mapped. */
#ifndef __SANITIZE_ADDRESS__
	if (file->handle)
		dlclose(file->handle);
#endif
	file->handle = NULL;
	file->plugins.count = 0;
}
