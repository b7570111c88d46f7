/* SPDX-License-Identifier: MIT */
#ifndef OBJECT_KCORE_H
#define OBJECT_KCORE_H

#include <stddef.h>
#include <stdint.h>

/* Reads the running kernel's memory, if it lets us. Returns how many bytes that gave. */
size_t kcore_read(uint64_t run_time_address, void *bytes, size_t length);

#endif
