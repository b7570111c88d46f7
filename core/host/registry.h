/* SPDX-License-Identifier: MIT */
/* The plugins that can be found. Descriptors are zero-filled copies that live as long as it does.
 */
#ifndef HOST_REGISTRY_H
#define HOST_REGISTRY_H

#include <tapline/arch.h>

struct registry;

const struct tapline_arch *registry_arch_of_elf(struct registry *registry, unsigned elf_machine,
                                                unsigned word_size, bool big_endian,
                                                struct tapline_error *error);
/* By what `uname -m` prints. */
const struct tapline_arch *registry_arch_of_machine(struct registry *registry,
                                                    const char *machine_name,
                                                    struct tapline_error *error);

#endif
