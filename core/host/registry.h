/* SPDX-License-Identifier: MIT */
/*
 * The plugins that can be found. A file is loaded only once it may hold what is asked for.
 * Descriptors are zero-filled copies that live as long as the registry.
 */
#ifndef HOST_REGISTRY_H
#define HOST_REGISTRY_H

#include "base/reporter.h"
#include "host/loader.h"

struct registry;

/* The first folder that has a plugin wins. A missing or unsafe one is a warning. */
struct registry *registry_create(const string_list *folders, const struct reporter *reporter);
void registry_destroy(struct registry *registry);

const struct tapline_arch *registry_arch_of_elf(struct registry *registry, unsigned elf_machine,
                                                unsigned word_size, bool big_endian,
                                                struct tapline_error *error);
/* By what `uname -m` prints. */
const struct tapline_arch *registry_arch_of_machine(struct registry *registry,
                                                    const char *machine_name,
                                                    struct tapline_error *error);
/* Letter case does not matter. If there is none, the error's code is ENOENT. */
const union descriptor *registry_find(struct registry *registry, enum tapline_plugin_kind kind,
                                      const char *name, struct tapline_error *error);
typedef const union descriptor *backend_finder(void *context, const char *name,
                                               struct tapline_error *error);
/* From now on, registry_find() asks this for backends; or the folders again, if it is NULL. */
void registry_take_backends_from(struct registry *registry, backend_finder *find, void *context);
/* The output that a file's ending chooses, or NULL. */
const struct tapline_output *registry_output_of_path(struct registry *registry, const char *path);

/* Loads every file. They come in the order of the search. */
const struct plugin_file *registry_files(struct registry *registry, size_t *count);
/* The file that is being loaded right now, or NULL. Safe in a signal handler. */
const char *registry_loading(const struct registry *registry);

#endif
