/* SPDX-License-Identifier: MIT */
/* The handlers of one trace: from its sites to programs in the kernel, and on to its events. */
#ifndef BPF_HANDLERS_H
#define BPF_HANDLERS_H

#include "backend-bpf/groups.h"

struct bpf_handlers {
	struct handlers public;
	struct site *sites; /* one for each of the request's */
	struct handling *handlings;
	uint32_t site_count;
	struct memory memory;
	struct scope scope;
	struct groups groups;
	struct saved_layout saved;
	struct switcher switcher;
	bool has_kprobes;
	struct attachment *attachments;
	uint32_t attachment_count;
	struct tapline_sample entry;
	struct tapline_captured *entry_captured;
};

void handlers_init(struct bpf_handlers *handlers);
/* Compiles and loads. Nothing runs at a probe until the engine attaches it. */
int handlers_load(struct bpf_handlers *handlers, const struct tapline_request *request,
                  uint32_t string_size, struct tapline_error *error);
void handlers_release(struct bpf_handlers *handlers);

/* Hits that a handler ran for and could not pass on. */
uint64_t handlers_missed(const struct bpf_handlers *handlers);
/* Hits that the kernel did not run a handler for, as far as it counts them. */
uint64_t handlers_skipped(const struct bpf_handlers *handlers);

#endif
