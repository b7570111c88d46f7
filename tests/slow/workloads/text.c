/* SPDX-License-Identifier: MIT */
/* Formats numbers, splits the text into C's tokens, and counts those in a hash table. */
#define STB_SPRINTF_IMPLEMENTATION
#define STB_C_LEXER_IMPLEMENTATION
#define STB_DS_IMPLEMENTATION
#include <stdlib.h>

#include <stb/stb_c_lexer.h>
#include <stb/stb_ds.h>
#include <stb/stb_sprintf.h>

int main(int count, char **arguments)
{
	struct {
		long key;
		int value;
	} *seen = NULL;
	char text[512], store[256];
	stb_lexer lexer;

	(void)arguments;
	for (int i = count; i < 12; i++) {
		int length = stbsp_snprintf(
			text, sizeof(text),
			"x%d <<= %#x + %'lld * %.*f - %e; /* %g */ \"%-9s\\n\" '%c' ;", -i,
			i * 4099, -987654321987LL * i, i, i / 7.0, i * 1e11, 1e-5 / i, "ab",
			'a' + i);

		stb_c_lexer_init(&lexer, text, text + length, store, sizeof(store));
		while (stb_c_lexer_get_token(&lexer))
			hmput(seen, lexer.token * i, length);
		(void)hmdel(seen, (long)'+' * i);
	}
	return hmlen(seen) == 0;
}
