/* SPDX-License-Identifier: MIT */
#include "backend-replay/deferred.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#define CHAIN_USER_DEFERRED ((uint64_t)-640)

/* The kernel's room for one is about a page, so one this long has probably filled it. */
enum { FULL_CHAIN = 510 };

struct chain {
	uint64_t cookie; /* first, so that a cookie will do as a key */
	uint32_t length;
	uint64_t addresses[];
};

static int compare_cookies(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a;
	uint64_t right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static struct chain *find(const struct deferred *deferred, uint64_t cookie)
{
	struct chain *const *found = tfind(&cookie, &deferred->chains, compare_cookies);

	return found ? *found : NULL;
}

bool deferred_has(const struct deferred *deferred, uint64_t cookie)
{
	return find(deferred, cookie) != NULL;
}

int deferred_add(struct deferred *deferred, const struct raw_record *raw, bool big_endian)
{
	struct tapline_cursor body = raw_record_body(raw, big_endian);
	uint64_t cookie = tapline_take_unsigned(&body, 8);
	uint64_t length = tapline_take_unsigned(&body, 8);

	if (body.overrun || length > body.left / 8)
		return EBADMSG;
	if (deferred_has(deferred, cookie))
		return 0;
	struct chain *chain = malloc(sizeof(*chain) + (size_t)length * sizeof(uint64_t));

	if (!chain)
		return ENOMEM;
	chain->cookie = cookie;
	chain->length = (uint32_t)length;
	for (uint32_t i = 0; i < length; i++)
		chain->addresses[i] = tapline_take_unsigned(&body, 8);
	if (tsearch(chain, &deferred->chains, compare_cookies))
		return 0;
	free(chain);
	return ENOMEM;
}

void deferred_forget(struct deferred *deferred, const struct raw_record *raw, bool big_endian)
{
	struct tapline_cursor body = raw_record_body(raw, big_endian);
	struct chain *chain = find(deferred, tapline_take_unsigned(&body, 8));

	if (chain)
		tdelete(chain, &deferred->chains, compare_cookies);
	free(chain);
}

void deferred_release(struct deferred *deferred)
{
	tdestroy(deferred->chains, free);
	deferred->chains = NULL;
}

bool deferred_join(const struct deferred *deferred, struct perf_decoded *decoded, uint64_t *cookie)
{
	struct tapline_sample *sample = &decoded->sample;
	uint32_t kept = 0;

	while (kept < sample->chain_length && sample->chain[kept] != CHAIN_USER_DEFERRED)
		kept++;
	if (kept == sample->chain_length)
		return true;
	/* The kernel's own frames may have left no room for the cookie. */
	bool has_cookie = kept + 1 < sample->chain_length;

	*cookie = has_cookie ? sample->chain[kept + 1] : 0;
	const struct chain *chain = has_cookie ? find(deferred, *cookie) : NULL;

	sample->chain_length = kept;
	sample->chain_cut = !chain || chain->length >= FULL_CHAIN;
	if (!chain)
		return !has_cookie;
	memmove(decoded->chain, sample->chain, kept * sizeof(uint64_t));
	sample->chain = decoded->chain;
	decoded->chain[sample->chain_length++] = TAPLINE_CHAIN_USER;
	for (uint32_t i = 0; i < chain->length; i++) {
		if (sample->chain_length == sizeof(decoded->chain) / sizeof(uint64_t)) {
			sample->chain_cut = true;
			break;
		}
		decoded->chain[sample->chain_length++] = chain->addresses[i];
	}
	return true;
}
