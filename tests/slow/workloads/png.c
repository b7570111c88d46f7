/* SPDX-License-Identifier: MIT */
/* Deflates a picture and inflates it again. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_PNG
#include "picture.h"

int main(void)
{
	paint();
	stbi_write_png_to_func(append, NULL, WIDTH, HEIGHT, 3, pixels, 3 * WIDTH);
	return !load(4) || !load(1);
}
