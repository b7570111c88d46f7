/* SPDX-License-Identifier: MIT */
/* Hashes of many lengths: deep inlining, and 64-bit arithmetic that the compiler folds away. */
#define XXH_STATIC_LINKING_ONLY
#define XXH_IMPLEMENTATION
#define XXH_VECTOR 0
#include <xxhash.h>

static unsigned char bytes[1500];
static volatile unsigned long long sum;

int main(int count, char **arguments)
{
	(void)arguments;
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (unsigned char)(i * 131 + i / 7);
	for (size_t length = (size_t)count; length < sizeof(bytes); length += 1 + length / 2) {
		XXH32_state_t narrow;
		XXH64_state_t wide;

		XXH32_reset(&narrow, 5);
		XXH64_reset(&wide, length);
		for (int i = 0; i < 3; i++) {
			XXH32_update(&narrow, bytes, length);
			XXH64_update(&wide, bytes, length);
		}
		sum += XXH32_digest(&narrow) + XXH64_digest(&wide);
		sum += XXH32(bytes, length, 7) + XXH64(bytes, length, sum);
		sum += XXH3_64bits_withSeed(bytes, length, sum) +
		       XXH3_128bits(bytes, length).high64;
	}
	return 0;
}
