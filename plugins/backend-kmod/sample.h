/* SPDX-License-Identifier: MIT */
/* Turns the module's records into samples. */
#ifndef KMOD_SAMPLE_H
#define KMOD_SAMPLE_H

#include <tapline/backend.h>

#include "backend-kmod/module/abi.h"

#define MAX_CAPTURES 1024

/* Large: keep one, and reuse it. It points into the record that it was decoded from. */
struct decoded_sample {
	struct tapline_sample sample;
	struct tapline_captured captured[MAX_CAPTURES];
	uint64_t registers[TAPLINE_MAX_REGISTERS];
};

/* `record->size` bytes must be readable. False if they do not fit the request's sites. */
bool sample_decode(const struct tapline_request *request, const struct kmod_record *record,
                   int32_t cpu, struct decoded_sample *decoded);

#endif
