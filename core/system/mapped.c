/* SPDX-License-Identifier: MIT */
#include "system/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/elf-file.h"
#include "base/files.h"
#include "base/text.h"
#include "host/trust.h"
#include "lib/proc.h"

#define DELETED " (deleted)"

/* A path by name is best, as the debuginfo may lie beside the file. */
static const char *best_path(struct arena *arena, int pid, const char *link, const char *path)
{
	const char *in_root = arena_format(arena, "/proc/%d/root%s", pid, path);

	return file_is_same(link, path) ? path : file_is_same(link, in_root) ? in_root : link;
}

void mapped_by_process(struct arena *arena, int pid, mapped_list *files)
{
	PROC_EACH_MAPPING (maps, pid) {
		const struct tapline_mapping *mapping = &maps.mapping;
		struct proc_path link =
			proc_mapped_file(mapping->record.tid, mapping->start, mapping->length);

		if (!maps.is_code || !file_is_regular(link.text))
			continue;

		char *path = arena_string(arena, mapping->path);

		if (text_ends_with(path, DELETED))
			path[strlen(path) - strlen(DELETED)] = '\0';
		LIST_ADD(arena, files,
		         { path_last_component(path),
		           best_path(arena, pid, arena_string(arena, link.text), path) });
	}
}

/* It will be run as root, perhaps in a dry run, so it must be a loader that root installed. */
static const char *trusted_loader(struct arena *arena, const char *program)
{
	struct tapline_error ignored;
	const char *loader = elf_outline_of(arena, program).interpreter;
	const char *real = loader ? path_resolve(arena, "", loader) : NULL;
	struct stat status;

	return real &&
	                       text_matches_any("/lib*/ld*.so*|/usr/lib*/ld*.so*|/usr/lib*/libc.so",
	                                        real) &&
	                       stat(real, &status) == 0 && status.st_uid == 0 &&
	                       trust_check(real, &ignored) == 0
	               ? loader
	               : NULL;
}

static char *output_of(struct arena *arena, const char *const *words)
{
	int output = file_in_memory("", 0);
	posix_spawn_file_actions_t actions;
	char *text = NULL;
	pid_t pid;

	if (output < 0)
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	if (posix_spawn(&pid, words[0], &actions, NULL, (char *const *)words, environ) == 0) {
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
		text = file_read(arena, arena_format(arena, "/proc/self/fd/%d", output), NULL);
	}
	posix_spawn_file_actions_destroy(&actions);
	close(output);
	return text;
}

/* Asked for a list, glibc's and musl's loaders run no code, and print "[NAME => ]PATH (0x...)". */
void mapped_by_loader(struct arena *arena, const char *program, mapped_list *files)
{
	const char *loader = trusted_loader(arena, program);
	char *rest = loader ? output_of(arena, (const char *[]){ loader, "--list", program, NULL })
	                    : NULL;

	for (char *line; (line = strsep(&rest, "\n"));) {
		char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
		char *start = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t ");

		if (!address || address <= start)
			continue;
		address[-1] = '\0';

		const char *path = strchr(start, '/') ? path_resolve(arena, "", start) : NULL;

		if (path)
			LIST_ADD(arena, files, { path_last_component(path), path });
	}
}
