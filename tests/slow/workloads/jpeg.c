/* SPDX-License-Identifier: MIT */
/* Encodes a picture as JPEG and decodes it again. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_NO_SIMD
#include "picture.h"

int main(void)
{
	paint();
	stbi_write_jpg_to_func(append, NULL, WIDTH, HEIGHT, 3, pixels, 80);
	return !load(3);
}
