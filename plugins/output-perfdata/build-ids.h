/* SPDX-License-Identifier: MIT */
/* The list by which perf finds each mapped file, and refuses another build of it. */
#ifndef PERFDATA_BUILD_IDS_H
#define PERFDATA_BUILD_IDS_H

#include "common/writer.h"
#include "output-perfdata/numbering.h"

/* A zeroed list is empty. */
struct build_ids {
	struct writer entries;
	struct numbering files;    /* that have an entry */
	struct writer module_list; /* the text of modules.dep, once a module has come */
};

void build_ids_add(struct build_ids *list, const struct tapline_system *system,
                   const struct tapline_mapping *mapping);
void build_ids_release(struct build_ids *list);

#endif
