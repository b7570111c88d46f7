/* SPDX-License-Identifier: MIT */
/* A small picture, and a file in memory to hold it. */
#define STB_IMAGE_STATIC
#define STB_IMAGE_WRITE_STATIC
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum { WIDTH = 19, HEIGHT = 13 };

static unsigned char pixels[3 * WIDTH * HEIGHT], file[8192];
static int file_length;

static void paint(void)
{
	for (unsigned i = 0; i < sizeof(pixels); i++)
		pixels[i] = (unsigned char)(i * i / 97 + (i % 5 ? 0 : i * 37));
}

static void append(void *context, void *bytes, int length)
{
	(void)context;
	memcpy(file + file_length, bytes, (size_t)length);
	file_length += length;
}

static int load(int wanted_channels)
{
	int width, height, channels;

	return stbi_load_from_memory(file, file_length, &width, &height, &channels,
	                             wanted_channels) != NULL;
}
