/* SPDX-License-Identifier: MIT */
/* What stands before and after the records: the header, the attributes and perf's "features". */
#ifndef PERFDATA_FEATURES_H
#define PERFDATA_FEATURES_H

#include "common/perf-file.h"
#include "common/writer.h"
#include "output-perfdata/build-ids.h"

/* A zeroed structure is ready. */
struct features {
	struct perf_file_header header;
	struct build_ids build_ids;
	bool has_kernel; /* an event or a mapping is the kernel's */
};

/* All up to the first record. Before features_put_back(), it says that the file is unfinished. */
void features_put_front(struct features *features, struct writer *out,
                        const struct tapline_trace *trace);

/* All after the last record. The caller then writes the front again. */
void features_put_back(struct features *features, struct writer *out,
                       const struct tapline_trace *trace);

#endif
