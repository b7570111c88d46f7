/* SPDX-License-Identifier: MIT */
#include "base/checksum.h"

#include <pthread.h>

static uint32_t table[256];

static void fill_table(void)
{
	for (uint32_t i = 0; i < 256; i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
	}
}

uint32_t checksum_of(const void *bytes, size_t length)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	uint32_t sum = UINT32_MAX;

	pthread_once(&once, fill_table);
	for (size_t i = 0; i < length; i++)
		sum = sum >> 8 ^ table[(sum ^ ((const unsigned char *)bytes)[i]) & 0xff];
	return ~sum;
}
