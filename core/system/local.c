/* SPDX-License-Identifier: MIT */
/* This machine as the traced system, and its kernel. */
#include "system/local.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "lib/event-format.h"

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

static uint64_t now(const struct system *system)
{
	(void)system;
	return clock_now();
}

static int32_t own_pid(const struct system *system)
{
	(void)system;
	return getpid();
}

static int open_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return -1;
	/* The whole file is mapped, and the section headers end it. */
	return file_in_memory(header,
	                      header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

static int open_file(const struct system *system, const char *path)
{
	(void)system;
	errno = ENOENT;
	if (strcmp(path, VDSO_PATH) == 0)
		return open_vdso();
	/* Opening a device could have effects. */
	return file_is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

static char *read_kernel_file(const struct system *system, struct arena *arena, const char *path,
                              size_t *length)
{
	(void)system;
	return file_read(arena, path, length);
}

static char *read_event_format(const struct system *system, struct arena *arena, const char *event)
{
	(void)system;
	return file_read_and_close(arena, event_format_open(event), NULL);
}

static const char *find_btf(const struct system *system, struct arena *arena, const char *name)
{
	const char *path = arena_format(arena, KERNEL_BTF_FOLDER "/%s", name);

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

void kernel_symbols_read(FILE *file, kernel_symbol_visitor *visit, void *context)
{
	char line[1024];
	struct kernel_symbol symbol;

	if (!file)
		return;
	while (fgets(line, sizeof(line), file))
		if (parse_line(line, &symbol) && !visit(context, symbol))
			break;
	fclose(file);
}

static void each_kernel_symbol(const struct system *system, kernel_symbol_visitor *visit,
                               void *context)
{
	(void)system;
	kernel_symbols_read(fopen(KERNEL_SYMBOLS_PATH, "re"), visit, context);
}

static size_t read_kernel_memory(const struct system *system, uint64_t address, void *bytes,
                                 size_t length)
{
	int file = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	struct arena arena = { 0 };
	ssize_t count = 0;

	(void)system;
	if (file < 0)
		return 0;
	struct elf_outline core = elf_outline_read(&arena, file);

	LIST_EACH (segment, &core.segments)
		if (count <= 0 && segment->type == PT_LOAD &&
		    address - segment->address < segment->length)
			count = pread(file, bytes, length,
			              (off_t)(segment->offset + address - segment->address));
	arena_release(&arena);
	close(file);
	return count > 0 ? (size_t)count : 0;
}

const struct system local_system = {
	.big_endian = TAPLINE_HOST_IS_BIG_ENDIAN,
	.word_size = sizeof(void *),
	.describe = describe,
	.now = now,
	.find_program = local_find_program,
	.open_file = open_file,
	.read_kernel_file = read_kernel_file,
	.read_event_format = read_event_format,
	.find_btf = find_btf,
	.each_kernel_symbol = each_kernel_symbol,
	.read_kernel_memory = read_kernel_memory,
	.own_pid = own_pid,
	.find_consumers = local_find_consumers,
	.find_process = local_find_process,
	.name_thread = local_name_thread,
	.describe_process = local_describe_process,
	.find_command = local_find_command,
	.prepare_command = local_prepare_command,
	.release_command = local_release_command,
	.command_has_ended = local_command_has_ended,
	.finish_command = local_finish_command,
};
