/* SPDX-License-Identifier: MIT */
/* This machine as the traced system, and its kernel. */
#include "system/local.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"

static struct tapline_system describe(const struct system *system, struct arena *arena)
{
	struct utsname names = { 0 };
	long cpus = sysconf(_SC_NPROCESSORS_CONF);

	(void)system;
	uname(&names);
	return (struct tapline_system){
		.size = sizeof(struct tapline_system),
		.cpu_count = cpus > 0 ? (uint32_t)cpus : 1,
		.host_name = arena_string(arena, names.nodename),
		.kernel_release = arena_string(arena, names.release),
		.machine_name = arena_string(arena, names.machine),
		.has_wall_clock = true,
		.wall_clock_offset = (int64_t)(clock_read(CLOCK_REALTIME) - clock_now()),
	};
}

static char *read_kernel_file(const struct system *system, struct arena *arena, const char *path,
                              size_t *length)
{
	(void)system;
	return file_read(arena, path, length);
}

static const char *find_btf(const struct system *system, struct arena *arena, const char *name)
{
	const char *path = arena_format(arena, "/sys/kernel/btf/%s", name);

	(void)system;
	return file_is_regular(path) ? path : NULL;
}

/* A line is "ADDRESS TYPE NAME", then perhaps a tab and "[MODULE]". */
static bool parse_line(char *line, struct kernel_symbol *symbol)
{
	char *rest;

	symbol->address = strtoull(line, &rest, 16);
	if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return false;
	symbol->type = rest[1];
	rest += 3;
	symbol->name = strsep(&rest, "\t\n");
	symbol->module = rest && *rest++ == '[' ? strsep(&rest, "]") : NULL;
	return true;
}

static void each_kernel_symbol(const struct system *system, kernel_symbol_visitor *visit,
                               void *context)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024];
	struct kernel_symbol symbol;

	(void)system;
	if (!file)
		return;
	while (fgets(line, sizeof(line), file))
		if (parse_line(line, &symbol) && !visit(context, symbol))
			break;
	fclose(file);
}

static size_t read_kernel_memory(const struct system *system, uint64_t address, void *bytes,
                                 size_t length)
{
	int file = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	ssize_t count = 0;
	GElf_Phdr segment;

	(void)system;
	if (file < 0)
		return 0;
	Elf *elf = elf_begin(file, ELF_C_READ, NULL);

	for (int i = 0; count <= 0 && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			count = pread(file, bytes, length,
			              (off_t)(segment.p_offset + address - segment.p_vaddr));
	elf_end(elf);
	close(file);
	return count > 0 ? (size_t)count : 0;
}

const struct system local_system = {
	.describe = describe,
	.read_kernel_file = read_kernel_file,
	.find_btf = find_btf,
	.each_kernel_symbol = each_kernel_symbol,
	.read_kernel_memory = read_kernel_memory,
	.find_process = local_find_process,
	.name_thread = local_name_thread,
	.describe_process = local_describe_process,
	.find_command = local_find_command,
	.prepare_command = local_prepare_command,
	.release_command = local_release_command,
	.command_has_ended = local_command_has_ended,
	.finish_command = local_finish_command,
};
