/* SPDX-License-Identifier: MIT */
#include "host/registry.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/trust.h"

struct registry {
	struct arena arena;
	const struct reporter *reporter;
	string_list folders;
	LIST_OF(size_t) folder_ends; /* each folder's files end before this one */
	LIST_OF(struct plugin_file) files;
	string_list passed_over; /* the broken files that have been warned of */
	const char *volatile loading;
	backend_finder *find_backend;
	void *finder_context;
};

struct lookup_key {
	enum tapline_plugin_kind kind;
	const char *likely_name; /* KIND-NAME.so is tried first; may be NULL */
	bool (*matches)(const struct lookup_key *query, const union descriptor *descriptor);
	const char *text;
	unsigned elf_machine, word_size;
	bool big_endian;
};

enum likeness { SAME_NAME, SAME_KIND, UNLIKE };

static int is_shared_object(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && text_ends_with(entry->d_name, ".so");
}

static void add_folder(struct registry *registry, const char *folder)
{
	struct arena *arena = &registry->arena;
	struct dirent **entries = NULL;
	struct tapline_error error;

	if (trust_check(folder, &error) < 0) {
		report_warning(registry->reporter, "skipping a plugin folder: %s", error.message);
		return;
	}
	int count = scandir(folder, &entries, is_shared_object, alphasort);

	if (count < 0)
		report_warning(registry->reporter, "skipping a plugin folder: cannot read %s: %s",
		               folder, strerror(errno));
	for (int i = 0; i < count; i++) {
		const char *path = arena_format(arena, "%s/%s", folder, entries[i]->d_name);

		LIST_ADD(arena, &registry->files, { .path = path });
		free(entries[i]);
	}
	free(entries);
	LIST_ADD(arena, &registry->folders, arena_string(arena, folder));
	LIST_ADD(arena, &registry->folder_ends, registry->files.count);
}

struct registry *registry_create(const string_list *folders, const struct reporter *reporter)
{
	struct registry *registry = heap_alloc(1, sizeof(*registry));

	registry->reporter = reporter;
	LIST_EACH (folder, folders)
		if (!string_list_has(&registry->folders, *folder))
			add_folder(registry, *folder);
	return registry;
}

void registry_destroy(struct registry *registry)
{
	if (!registry)
		return;
	LIST_EACH (file, &registry->files)
		plugin_file_unload(file);
	arena_release(&registry->arena);
	free(registry);
}

static void load(struct registry *registry, struct plugin_file *file)
{
	if (file->tried)
		return;
	registry->loading = file->path;
	plugin_file_load(file, &registry->arena);
	registry->loading = NULL;
	if (file->failure)
		report_detail(registry->reporter, "%s", file->failure->message);
	else
		report_detail(registry->reporter, "loaded %s", file->path);
}

const char *registry_loading(const struct registry *registry)
{
	return registry ? registry->loading : NULL;
}

const struct plugin_file *registry_files(struct registry *registry, size_t *count)
{
	LIST_EACH (file, &registry->files)
		load(registry, file);
	*count = registry->files.count;
	return registry->files.items;
}

static enum likeness likeness_of(const struct plugin_file *file, const struct lookup_key *query)
{
	const char *kind = plugin_kind_name(query->kind);
	const char *name = path_last_component(file->path);

	if (!text_starts_with(name, kind) || name[strlen(kind)] != '-')
		return UNLIKE;
	if (!query->likely_name)
		return SAME_KIND;
	name += strlen(kind) + 1;
	/* A dot in the plugin's name may be left out of the file's. */
	for (const char *wanted = query->likely_name; *wanted; wanted++) {
		if (tolower((unsigned char)*name) == tolower((unsigned char)*wanted))
			name++;
		else if (*wanted != '.')
			return SAME_KIND;
	}
	return strcmp(name, ".so") == 0 ? SAME_NAME : SAME_KIND;
}

static const union descriptor *search_files(struct registry *registry, size_t first, size_t end,
                                            const struct lookup_key *query)
{
	for (enum likeness likeness = SAME_NAME; likeness <= UNLIKE; likeness++) {
		for (size_t i = first; i < end; i++) {
			struct plugin_file *file = &registry->files.items[i];

			if (likeness_of(file, query) != likeness)
				continue;
			load(registry, file);
			LIST_EACH (found, &file->plugins)
				if ((*found)->plugin.kind == query->kind &&
				    query->matches(query, *found))
					return *found;
		}
	}
	return NULL;
}

/* A broken file that was meant to replace a plugin must not be passed over in silence. */
static void warn_of_fallback(struct registry *registry, const struct tapline_plugin *found)
{
	struct lookup_key query = { found->kind, .likely_name = found->name };

	LIST_EACH (file, &registry->files) {
		if (!file->failure || likeness_of(file, &query) != SAME_NAME ||
		    string_list_has(&registry->passed_over, file->path))
			continue;
		LIST_ADD(&registry->arena, &registry->passed_over, file->path);
		report_warning(registry->reporter,
		               "%s\nanother plugin called '%s' is used in its place",
		               file->failure->message, found->name);
	}
}

static const union descriptor *search(struct registry *registry, const struct lookup_key *query)
{
	const union descriptor *found = NULL;
	size_t first = 0;

	LIST_EACH (end, &registry->folder_ends) {
		if (!found)
			found = search_files(registry, first, *end, query);
		first = *end;
	}
	if (found)
		warn_of_fallback(registry, &found->plugin);
	return found;
}

/* Completes the error of a search in vain, which has tried every file. */
static void explain_absence(struct registry *registry, const struct lookup_key *query,
                            struct tapline_error *error)
{
	struct suggestions near = { .wanted = query->text ? query->text : "" };
	struct arena *arena = &registry->arena;
	string_list names = { 0 };
	string_list lines = { 0 };

	LIST_EACH (file, &registry->files) {
		if (file->failure && likeness_of(file, query) == SAME_NAME) {
			*error = *file->failure;
			return;
		}
		if (file->failure)
			LIST_ADD(arena, &lines, file->failure->message);
		LIST_EACH (found, &file->plugins) {
			const struct tapline_plugin *plugin = &(*found)->plugin;

			if (plugin->kind != query->kind || string_list_has(&names, plugin->name))
				continue;
			suggestions_offer(&near, plugin->name);
			LIST_ADD(arena, &names, plugin->name);
		}
	}
	if (suggestions_hint(&near, error))
		LIST_ADD(arena, &lines, arena_string(arena, error->hint));
	if (names.count)
		LIST_ADD(arena, &lines,
		         arena_format(arena, "there are: %s", text_join(arena, &names, ", ")));
	tapline_error_hint(error, "%s%sinstall the plugin in %s, or set plugin_path in [tapline]",
	                   text_join(arena, &lines, "\n"), lines.count ? "\n" : "",
	                   registry->folders.count ? text_join(arena, &registry->folders, " or ")
	                                           : "a folder of your own");
}

static bool has_elf_machine(const struct lookup_key *query, const union descriptor *descriptor)
{
	const struct tapline_arch *arch = &descriptor->arch;

	return arch->elf_machine == query->elf_machine && arch->word_size == query->word_size &&
	       arch->big_endian == query->big_endian;
}

const struct tapline_arch *registry_arch_of_elf(struct registry *registry, unsigned elf_machine,
                                                unsigned word_size, bool big_endian,
                                                struct tapline_error *error)
{
	struct lookup_key query = {
		.kind = TAPLINE_PLUGIN_ARCH,
		.matches = has_elf_machine,
		.elf_machine = elf_machine,
		.word_size = word_size,
		.big_endian = big_endian,
	};
	const union descriptor *found = search(registry, &query);

	if (found)
		return &found->arch;
	tapline_error_set(error, ENOENT, "no arch plugin knows ELF machine %u (%u-bit, %s-endian)",
	                  elf_machine, word_size * 8, big_endian ? "big" : "little");
	explain_absence(registry, &query, error);
	return NULL;
}

static bool has_machine_name(const struct lookup_key *query, const union descriptor *descriptor)
{
	return text_matches_any(descriptor->arch.machine_names, query->text);
}

const struct tapline_arch *registry_arch_of_machine(struct registry *registry,
                                                    const char *machine_name,
                                                    struct tapline_error *error)
{
	struct lookup_key query = { TAPLINE_PLUGIN_ARCH, .matches = has_machine_name,
		                    .text = machine_name };
	const union descriptor *found = search(registry, &query);

	if (found)
		return &found->arch;
	tapline_error_set(error, ENOENT, "no arch plugin knows the machine %s", machine_name);
	explain_absence(registry, &query, error);
	return NULL;
}

static bool has_name(const struct lookup_key *query, const union descriptor *descriptor)
{
	return strcasecmp(descriptor->plugin.name, query->text) == 0;
}

void registry_take_backends_from(struct registry *registry, backend_finder *find, void *context)
{
	registry->find_backend = find;
	registry->finder_context = context;
}

const union descriptor *registry_find(struct registry *registry, enum tapline_plugin_kind kind,
                                      const char *name, struct tapline_error *error)
{
	if (kind == TAPLINE_PLUGIN_BACKEND && registry->find_backend)
		return registry->find_backend(registry->finder_context, name, error);
	struct lookup_key query = { kind, name, has_name, .text = name };
	const union descriptor *found = search(registry, &query);

	if (found)
		return found;
	tapline_error_set(error, ENOENT, "there is no %s plugin called '%s'",
	                  plugin_kind_name(kind), name);
	explain_absence(registry, &query, error);
	return NULL;
}

static bool has_extension(const struct lookup_key *query, const union descriptor *descriptor)
{
	const char *endings = descriptor->output.extensions;
	size_t path_length = strlen(query->text);

	while (endings && *endings) {
		size_t length = strcspn(endings, "|");

		if (length > 0 && length <= path_length &&
		    strncasecmp(query->text + path_length - length, endings, length) == 0)
			return true;
		endings += length + (endings[length] == '|');
	}
	return false;
}

const struct tapline_output *registry_output_of_path(struct registry *registry, const char *path)
{
	const char *dot = strrchr(path_last_component(path), '.');
	struct lookup_key query = { TAPLINE_PLUGIN_OUTPUT, dot ? dot + 1 : NULL, has_extension,
		                    .text = path };
	const union descriptor *found = search(registry, &query);

	return found ? &found->output : NULL;
}
