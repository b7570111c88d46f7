/* SPDX-License-Identifier: MIT */
#ifndef BASE_CHECKSUM_H
#define BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* CRC-32, as zlib and a debuglink have it. */
uint32_t checksum_of(const void *bytes, size_t length);

#endif
