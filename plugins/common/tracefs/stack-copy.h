/* SPDX-License-Identifier: MIT */
/* How much of a program's stack the kernel can be asked to copy into a sample. */
#ifndef TRACEFS_STACK_COPY_H
#define TRACEFS_STACK_COPY_H

#include <tapline/backend.h>

/* A sample's size has 16 bits; the kernel shortens the copy to make the rest fit. */
#define LARGEST_STACK_COPY 65528U

/* A multiple of 8. It warns if that is less than the request wants, for the kernel's sake. */
uint32_t stack_copy_size(const struct tapline_host *host, const struct tapline_request *request);

#endif
