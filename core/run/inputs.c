/* SPDX-License-Identifier: MIT */
#include "run/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "debug/source.h"
#include "plan/request.h"
#include "run/descriptors.h"

static bool is_at(const struct stat *file, const char *path)
{
	struct stat status;

	return path && stat(path, &status) == 0 && is_same_inode(file, &status);
}

static bool is_standard_input(const struct stat *file)
{
	struct stat status;

	return fstat(STDIN_FILENO, &status) == 0 && is_same_inode(file, &status);
}

/*
 * Which programs and libraries the command will load, or stacks will lead to, is not known yet. But
 * no format writes ELF, so such a file is never an old output.
 */
static bool is_elf(const char *path)
{
	char magic[SELFMAG];
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	bool matches = file >= 0 && pread(file, magic, SELFMAG, 0) == SELFMAG &&
	               memcmp(magic, ELFMAG, SELFMAG) == 0;

	if (file >= 0)
		close(file);
	return matches;
}

/* The command's words, and the ids given with -p, then name nothing here. */
static bool is_remote(const struct inputs *inputs)
{
	return target_system(inputs->request->target)->is_remote;
}

static const char *use_by_command(const struct inputs *inputs, const struct stat *file)
{
	char *const *words = inputs->request->command;

	if (!is_remote(inputs) && is_at(file, inputs->command_path))
		return "the command";
	if (file->st_size == 0)
		return NULL;
	for (size_t i = 1; !is_remote(inputs) && words[i]; i++) {
		const char *equals = strchr(words[i], '=');

		if (is_at(file, words[i]) || (equals && is_at(file, equals + 1)))
			return "an argument of the command";
	}
	return is_standard_input(file) ? "the command's standard input" : NULL;
}

static const char *use_by_name(const struct inputs *inputs, const struct stat *file)
{
	const struct run_request *request = inputs->request;

	if (text_equal(request->recording, "-") ? is_standard_input(file)
	                                        : is_at(file, request->recording))
		return "the recording";
	LIST_EACH (path, &request->config_files)
		if (is_at(file, *path))
			return "an INI file in use";
	if (is_at(file, target_options(request->target)->kernel_path))
		return "the kernel's image";
	const struct plan_probe *probes = inputs->plan_request->probes;

	for (size_t i = 0; i < inputs->plan_request->probe_count; i++)
		if ((i == 0 || probes[i].object != probes[i - 1].object) &&
		    is_at(file, object_describe(probes[i].object)->path))
			return "a traced file";
	return NULL;
}

static bool is_source(const struct inputs *inputs, const struct identity *identity)
{
	MAP_EACH (entry, &inputs->resolver->debugs)
		if (debug_has_source(entry->value, identity->path, &identity->status))
			return true;
	return false;
}

/* The device that is listed is not what stat() says on btrfs or overlayfs. */
static bool process_maps_file(int32_t pid, const struct stat *file)
{
	PROC_EACH_MAPPING (maps, pid)
		if (maps.mapping.inode == file->st_ino &&
		    is_at(file, proc_mapped_file(maps.mapping.record.tid, maps.mapping.start,
		                                 maps.mapping.length)
		                        .text))
			return true;
	return false;
}

/* Cutting a file short kills those who have it mapped. Returns one of them, or 0. */
static int32_t find_mapper(const struct inputs *inputs, const struct stat *file)
{
	const struct run_request *request = inputs->request;

	if (process_maps_file(getpid(), file))
		return getpid();
	if (is_remote(inputs))
		return 0;
	LIST_EACH (pid, &request->pids)
		if (process_maps_file(*pid, file))
			return *pid;
	if (request->pids.count || request->recording || (request->command && !request->all))
		return 0;
	PROC_EACH (processes, 0, NULL)
		if (process_maps_file(processes.id, file))
			return processes.id;
	return 0;
}

/* What else the file is, or NULL. Standard output is the shell's doing, and is only added to. */
static const char *other_use(const struct inputs *inputs, const struct identity *identity,
                             bool is_replaced)
{
	const struct stat *file = &identity->status;

	if (!identity->exists || !S_ISREG(file->st_mode))
		return NULL;
	const char *use = use_by_name(inputs, file);

	if (!use && is_replaced && inputs->request->command)
		use = use_by_command(inputs, file);
	if (use || file->st_size == 0)
		return use;
	if (is_elf(identity->path))
		return "a program, a library or debuginfo";
	if (!is_replaced)
		return NULL;
	if (is_source(inputs, identity))
		return "a source file of what is traced";
	int32_t pid = find_mapper(inputs, file);

	return pid ? arena_format(inputs->arena, "mapped by process %d", pid) : NULL;
}

int inputs_check(const struct inputs *inputs, const struct outputs *outputs,
                 struct tapline_error *error)
{
	for (size_t i = 0; i < outputs->count; i++) {
		const struct destination *destination = &outputs->items[i].destination;
		const char *use =
			other_use(inputs, &destination->identity, destination->path != NULL);
		struct identity backup;

		if (use)
			tapline_error_set(error, EINVAL, "%s is both read and written: it is %s",
			                  destination->name, use);
		else if (destination_backup(destination, &backup) &&
		         (use = other_use(inputs, &backup, true)))
			tapline_error_set(error, EINVAL,
			                  "%s is both read and written: it is %s, and the old %s "
			                  "would be kept under that name",
			                  backup.path, use, destination->name);
		if (use)
			return tapline_fail_hint(error, "give another file with -o");
	}
	return 0;
}
