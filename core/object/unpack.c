/* SPDX-License-Identifier: MIT */
/* Files compressed as a whole, as modules often are, and sections that libelf cannot unpack. */
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

#include "base/files.h"
#include "object/image.h"
#include "object/optional.h"

enum { SECTION_IS_ZSTD = 2 };

/* libdw knows xz and gzip. */
static int unpack_with_libdw(int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = dwelf_elf_begin(fd);
	size_t size = 0;
	const char *bytes = elf && elf_kind(elf) == ELF_K_ELF ? elf_rawfile(elf, &size) : NULL;
	int unpacked = bytes ? file_in_memory(bytes, size) : -1;

	elf_end(elf);
	return unpacked;
}

#ifdef HAVE_ZSTD
enum { CHUNK = 1 << 17 };
#define LARGEST_UNPACKED (UINT64_C(4) << 30)

struct zstd {
	OPTIONAL_FUNCTION(ZSTD_createDStream);
	OPTIONAL_FUNCTION(ZSTD_freeDStream);
	OPTIONAL_FUNCTION(ZSTD_decompressStream);
	OPTIONAL_FUNCTION(ZSTD_isError);
};

static bool run_zstd(const struct zstd *zstd, ZSTD_DStream *stream, ZSTD_inBuffer in, int to)
{
	char *buffer = heap_alloc(CHUNK, 1);
	size_t wanted = 1;

	/* The decoder keeps back a frame's last byte until all its output is out. */
	for (uint64_t total = 0; in.pos < in.size;) {
		ZSTD_outBuffer out = { buffer, CHUNK, 0 };

		wanted = zstd->ZSTD_decompressStream(stream, &out, &in);
		total += out.pos;
		if (zstd->ZSTD_isError(wanted) || total > LARGEST_UNPACKED ||
		    write(to, buffer, out.pos) != (ssize_t)out.pos) {
			wanted = 1;
			break;
		}
	}
	free(buffer);
	return wanted == 0;
}

/* Returns 0, ENOTSUP if there is no libzstd, or ENOEXEC. */
static int append_zstd(int to, const void *bytes, size_t length)
{
	void *library = optional_library("libzstd.so.1");
	struct zstd zstd;

	if (!OPTIONAL_BIND(library, &zstd, ZSTD_createDStream) ||
	    !OPTIONAL_BIND(library, &zstd, ZSTD_freeDStream) ||
	    !OPTIONAL_BIND(library, &zstd, ZSTD_decompressStream) ||
	    !OPTIONAL_BIND(library, &zstd, ZSTD_isError))
		return ENOTSUP;
	ZSTD_DStream *stream = zstd.ZSTD_createDStream();
	bool done = stream && run_zstd(&zstd, stream, (ZSTD_inBuffer){ bytes, length, 0 }, to);

	zstd.ZSTD_freeDStream(stream);
	return done ? 0 : ENOEXEC;
}
#else
static int append_zstd(int to, const void *bytes, size_t length)
{
	(void)to, (void)bytes, (void)length;
	return ENOTSUP;
}
#endif

/* Unless `code` tells of a failure, the image goes on with the unpacked file. */
static int conclude(struct image *image, int unpacked, int code, struct tapline_error *error)
{
	if (code == 0) {
		close(image->fd);
		image->fd = unpacked;
		return 0;
	}
	if (unpacked >= 0)
		close(unpacked);
	if (code != ENOTSUP)
		return tapline_fail(error, code,
		                    "%s is truncated or corrupt: it cannot be unpacked",
		                    image->path);
	tapline_error_set(error, code, "%s is compressed with zstd", image->path);
	return tapline_fail_hint(error, "install libzstd1, and build tapline with libzstd-dev");
}

int image_unpack_file(struct image *image, struct tapline_error *error)
{
	size_t size = (size_t)image->status.st_size;
	char magic[4];

	if (pread(image->fd, magic, sizeof(magic), 0) != sizeof(magic))
		return 0;
	if (memcmp(magic, "\3757zX", 4) == 0 || memcmp(magic, "\x1f\x8b", 2) == 0) {
		int unpacked = unpack_with_libdw(image->fd);

		return conclude(image, unpacked, unpacked < 0 ? ENOEXEC : 0, error);
	}
	if (memcmp(magic, "\x28\xb5\x2f\xfd", 4) != 0)
		return 0;
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, image->fd, 0);

	if (bytes == MAP_FAILED)
		return tapline_fail(error, errno, "cannot read %s: %s", image->path,
		                    strerror(errno));
	int unpacked = file_in_memory(NULL, 0);
	int code = append_zstd(unpacked, bytes, size);

	munmap(bytes, size);
	return conclude(image, unpacked, code, error);
}

/* The compressed bytes, if the section is compressed with zstd. */
static struct tapline_cursor zstd_content(const struct image *image, const struct section *section)
{
	struct tapline_cursor bytes = image_read_section(image, section);

	if (!(section->flags & SHF_COMPRESSED) ||
	    tapline_take_unsigned(&bytes, 4) != SECTION_IS_ZSTD)
		return tapline_cursor_over(NULL, 0, false);
	tapline_take_bytes(&bytes, gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT) - 4);
	return bytes;
}

bool image_has_zstd_sections(const struct image *image)
{
	LIST_EACH (section, &image->sections)
		if (zstd_content(image, section).left > 0)
			return true;
	return false;
}

/* A section's header has a name and a type, then words: flags, address, offset and size. */
static bool write_header_word(const struct image *image, int fd, const struct section *section,
                              unsigned word, uint64_t value)
{
	unsigned width = image_word_size(image);
	uint64_t header =
		image->header.e_shoff + (uint64_t)(section - image->sections.items) *
						gelf_fsize(image->elf, ELF_T_SHDR, 1, EV_CURRENT);
	unsigned char bytes[sizeof(value)];

	for (unsigned i = 0; i < width; i++)
		bytes[image_is_big_endian(image) ? width - 1 - i : i] =
			(unsigned char)(value >> 8 * i);
	return pwrite(fd, bytes, width, (off_t)(header + 8 + (uint64_t)word * width)) ==
	       (ssize_t)width;
}

int image_unpack_sections(struct image *image, struct tapline_error *error)
{
	int copy = file_in_memory(image->bytes, image->size);

	LIST_EACH (section, &image->sections) {
		struct tapline_cursor content = zstd_content(image, section);

		if (content.left == 0)
			continue;
		off_t start = lseek(copy, (lseek(copy, 0, SEEK_END) + 7) & ~(off_t)7, SEEK_SET);
		int code = append_zstd(copy, content.at, content.left);

		if (code != 0 ||
		    !write_header_word(image, copy, section, 0,
		                       section->flags & ~(uint64_t)SHF_COMPRESSED) ||
		    !write_header_word(image, copy, section, 2, (uint64_t)start) ||
		    !write_header_word(image, copy, section, 3,
		                       (uint64_t)(lseek(copy, 0, SEEK_CUR) - start)))
			return conclude(image, copy, code ? code : ENOEXEC, error);
	}
	return conclude(image, copy, 0, error);
}
