/* SPDX-License-Identifier: MIT */
/* Files compressed as a whole, as modules often are. */
#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

#include "object/files.h"
#include "object/image.h"
#include "object/optional.h"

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

static bool copy_zstd(const struct zstd *zstd, ZSTD_DStream *stream, int from, int to)
{
	char *buffer = heap_alloc(2, CHUNK);
	ZSTD_inBuffer in = { buffer, 0, 0 };
	uint64_t total = 0;
	size_t wanted = 1;

	for (off_t offset = 0; total < LARGEST_UNPACKED;) {
		ZSTD_outBuffer out = { buffer + CHUNK, CHUNK, 0 };

		/* The decoder keeps back a frame's last byte until all its output is out. */
		if (in.pos == in.size) {
			ssize_t count = pread(from, buffer, CHUNK, offset);

			if (count <= 0)
				break;
			in = (ZSTD_inBuffer){ buffer, (size_t)count, 0 };
			offset += count;
		}
		wanted = zstd->ZSTD_decompressStream(stream, &out, &in);
		if (zstd->ZSTD_isError(wanted) || write(to, out.dst, out.pos) != (ssize_t)out.pos) {
			wanted = 1;
			break;
		}
		total += out.pos;
	}
	free(buffer);
	return wanted == 0;
}

/* Returns false if there is no libzstd. */
static bool unpack_zstd(int fd, int *unpacked)
{
	void *library = optional_library("libzstd.so.1");
	struct zstd zstd;

	if (!OPTIONAL_BIND(library, &zstd, ZSTD_createDStream) ||
	    !OPTIONAL_BIND(library, &zstd, ZSTD_freeDStream) ||
	    !OPTIONAL_BIND(library, &zstd, ZSTD_decompressStream) ||
	    !OPTIONAL_BIND(library, &zstd, ZSTD_isError))
		return false;
	ZSTD_DStream *stream = zstd.ZSTD_createDStream();

	*unpacked = stream ? file_in_memory(NULL, 0) : -1;
	if (*unpacked >= 0 && !copy_zstd(&zstd, stream, fd, *unpacked)) {
		close(*unpacked);
		*unpacked = -1;
	}
	zstd.ZSTD_freeDStream(stream);
	return true;
}
#else
static bool unpack_zstd(int fd, int *unpacked)
{
	(void)fd;
	*unpacked = -1;
	return false;
}
#endif

int unpack_file(int *fd, const char *path, struct tapline_error *error)
{
	char magic[4];
	int unpacked;

	if (pread(*fd, magic, sizeof(magic), 0) != sizeof(magic))
		return 0;
	if (memcmp(magic, "\x28\xb5\x2f\xfd", 4) == 0) {
		if (!unpack_zstd(*fd, &unpacked)) {
			tapline_error_set(error, ENOTSUP, "%s is compressed with zstd", path);
			return tapline_fail_hint(error, "install libzstd1, and build tapline with "
			                                "libzstd-dev; or unpack the file");
		}
	} else if (memcmp(magic, "\3757zX", 4) == 0 || memcmp(magic, "\x1f\x8b", 2) == 0) {
		unpacked = unpack_with_libdw(*fd);
	} else {
		return 0;
	}
	if (unpacked < 0)
		return tapline_fail(error, ENOEXEC,
		                    "%s is truncated or corrupt: it does not unpack to an ELF file",
		                    path);
	close(*fd);
	*fd = unpacked;
	return 0;
}
