/* SPDX-License-Identifier: MIT */
#include "symbolize/reach.h"

#include <ctype.h>
#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_VDSO (1U << 20)

uint32_t file_build_id(int descriptor, unsigned char id[BUILD_ID_ROOM])
{
	const void *bytes;

	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
	ssize_t length = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	if (length <= 0 || length > BUILD_ID_ROOM)
		length = 0;
	else
		memcpy(id, bytes, (size_t)length);
	elf_end(elf);
	return (uint32_t)length;
}

static bool has_build_id(int descriptor, const struct binary *binary)
{
	unsigned char id[BUILD_ID_ROOM] = { 0 };
	uint32_t length = file_build_id(descriptor, id);

	return length > 0 && binary_has_build_id(binary, id, length);
}

static int open_if_same(const struct binary *binary, const char *path)
{
	struct stat status;

	/* Opening a device or a pipe could have effects, or block. */
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return -1;
	if (!binary->build_id_length && binary->inode && binary->inode != status.st_ino)
		return -1;
	int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (descriptor < 0 || !binary->build_id_length || has_build_id(descriptor, binary))
		return descriptor;
	close(descriptor);
	return -1;
}

int reach_here(const struct binary *binary)
{
	return open_if_same(binary, binary->path);
}

int reach_through(const struct binary *binary, int32_t pid, const struct region *region)
{
	char path[PATH_MAX + 64];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/root%s", pid, binary->path);
	int descriptor = open_if_same(binary, path);

	if (descriptor >= 0 || !region)
		return descriptor;
	snprintf(path, sizeof(path), "/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64, pid,
	         region->start, region->end);
	return open_if_same(binary, path);
}

int reach_anywhere(const struct binary *binary)
{
	/* Among many containers, an inode's number alone would prove too little. */
	DIR *processes = binary->build_id_length ? opendir("/proc") : NULL;
	int descriptor = -1;

	if (!processes)
		return -1;
	for (const struct dirent *entry; descriptor < 0 && (entry = readdir(processes));)
		if (isdigit((unsigned char)entry->d_name[0]))
			descriptor = reach_through(binary, (int32_t)strtol(entry->d_name, NULL, 10),
			                           NULL);
	closedir(processes);
	return descriptor;
}

static int file_of_bytes(const void *bytes, size_t length)
{
	int descriptor = memfd_create("vdso", MFD_CLOEXEC);

	if (descriptor < 0 || write(descriptor, bytes, length) == (ssize_t)length)
		return descriptor;
	close(descriptor);
	return -1;
}

int reach_own_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return -1;
	/* The whole file is mapped, and the section headers end it. */
	return file_of_bytes(header,
	                     header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

int reach_memory(int32_t pid, const struct region *region)
{
	size_t length = (size_t)LESSER(region->end - region->start, LARGEST_VDSO);
	char path[64];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/mem", pid);
	int memory = open(path, O_RDONLY | O_CLOEXEC);

	if (memory < 0)
		return -1;
	char *bytes = heap_alloc(length + SELFMAG, 1);
	bool whole = pread(memory, bytes, length, (off_t)region->start) == (ssize_t)length;
	int descriptor =
		whole && memcmp(bytes, ELFMAG, SELFMAG) == 0 ? file_of_bytes(bytes, length) : -1;

	free(bytes);
	close(memory);
	return descriptor;
}
