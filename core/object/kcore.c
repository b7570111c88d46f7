/* SPDX-License-Identifier: MIT */
#include "object/kcore.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

size_t kcore_read(uint64_t run_time_address, void *bytes, size_t length)
{
	int file = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	ssize_t count = 0;
	GElf_Phdr segment;

	if (file < 0)
		return 0;
	Elf *elf = elf_begin(file, ELF_C_READ, NULL);

	for (int i = 0; count <= 0 && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD &&
		    run_time_address - segment.p_vaddr < segment.p_filesz)
			count = pread(
				file, bytes, length,
				(off_t)(segment.p_offset + run_time_address - segment.p_vaddr));
	elf_end(elf);
	close(file);
	return count > 0 ? (size_t)count : 0;
}
